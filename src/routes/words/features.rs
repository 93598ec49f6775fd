//! Moments from each graph's counts of words. [`Alphabet`] extends this to a band.
//!
//! At bandwidth 0, two walks match exactly when they spell the same word of labels, so the moment ν is the inner product
//! of the two graphs' counts of words with ν + 1 letters. A molecule has about a thousand short words, and most
//! of those that two share are common to the whole set. So the common words form a small dense matrix product,
//! and the few others are looked up.

use std::ops::Range;

use bytemuck::{Zeroable, cast_slice, cast_slice_mut};
use rustc_hash::FxHashMap;

use super::alphabet::Alphabet;
use super::word::{Hashes, MOST_WORDS, Use, Word};
use crate::config::InstructionSet;
use crate::hash::mix;
use crate::prepare::{Form, Precision, UniqueGraph};
use crate::routes::block::GraphBlock;
use crate::routes::costs::{Cost, Work};
use crate::routes::vectors::{Real, Vectors, WithVectors, dispatch};
use crate::series::KrylovScalars;

/// Graphs in a block at most: four AVX2 vectors of counts.
pub(crate) const MOST_GRAPHS: usize = 32;
/// Lumped vertices in a graph at most, so that a set of them is one integer.
const MOST_VERTICES: usize = 128;
/// A word that this share of the graphs has is cheaper in the matrix than looked up.
const COMMON: f64 = 0.08;
/// Common words that are multiplied at a time. They stay in cache, and their f32 sums stay short.
const BLOCK: usize = 96;
/// Our graphs that are multiplied at a time.
const ROWS: usize = 4;
/// A block has some thousand rare words. The filter then passes one stranger in fifty, and a bucket of the directory
/// holds a word or two.
const FILTER_BITS: u32 = 18;
const DIRECTORY_BITS: u32 = 12;

pub(crate) fn applies_to(graph: &UniqueGraph) -> bool {
    graph.operator().form == Form::Symmetric && !graph.operator().signed && graph.len() <= MOST_VERTICES
}

/// For counting the words of `graphs` that have `words` each, and for solving `pairs` from them.
pub(crate) fn estimate(words: f64, graphs: f64, pairs: f64) -> Cost {
    let work = [(Work::WordCounted, graphs * words), (Work::WordsPair, pairs), (Work::WordCompared, pairs * words)];
    // A block's filter and directory, and for each word its count or, for about one in two, its hash and use.
    let tables = ((1 << FILTER_BITS) / 8 + (4 << DIRECTORY_BITS)) / MOST_GRAPHS;
    Cost::new(work, graphs * (tables as f64 + 12.0 * words))
}

/// A word in the making, and where its walks end.
struct Prefix {
    hashes: Hashes,
    ends: Range<usize>,
}

/// The graph's words up to `longest` steps, or `None` if it is too large or has too many.
pub(crate) fn count_words(graph: &UniqueGraph, longest: usize, band: Option<&Alphabet>) -> Option<Vec<Word>> {
    if let Some(alphabet) = band {
        return alphabet.count_words(graph, longest);
    }
    let (prepared, operator, shrink) = (&graph.prepared, graph.operator(), 1.0 / graph.unit(Precision::Single));
    if operator.len() > MOST_VERTICES {
        return None;
    }
    let (mut letters, mut weights) = ([0; MOST_VERTICES], [0.0; MOST_VERTICES]);
    prepared.classes.iter().for_each(|class| letters[class.vertices()].fill(mix(class.key.group)));
    weights[..operator.len()].copy_from_slice(&operator.start);
    let mut words = Vec::with_capacity(1024);
    let (mut prefixes, mut ends) = (vec![Prefix { hashes: Hashes::EMPTY, ends: 0..0 }], Vec::<(usize, f64)>::new());
    let (mut longer, mut longer_ends) = (Vec::new(), Vec::new());
    for length in 0..=longest {
        for prefix in prefixes.drain(..) {
            let mut reached =
                if length == 0 { u128::MAX.unbounded_shr((MOST_VERTICES - operator.len()) as u32) } else { 0 };
            for &(vertex, weight) in &ends[prefix.ends] {
                for link in operator.links_of(vertex) {
                    weights[link.target as usize] += weight * link.weight;
                    reached |= 1 << link.target;
                }
            }
            // Vertices are sorted by class, so each next letter is one run of the bits.
            while reached != 0 {
                let (letter, first, mut count) = (letters[reached.trailing_zeros() as usize], longer_ends.len(), 0.0);
                while reached != 0 && letters[reached.trailing_zeros() as usize] == letter {
                    let vertex = reached.trailing_zeros() as usize;
                    let weight = std::mem::take(&mut weights[vertex]);
                    count += weight * operator.stop[vertex];
                    longer_ends.push((vertex, weight * shrink));
                    reached &= reached - 1;
                }
                let hashes = prefix.hashes.then(letter);
                words.extend(hashes.word(count, length));
                longer.push(Prefix { hashes, ends: first..longer_ends.len() });
            }
        }
        if words.len() > MOST_WORDS {
            return None;
        }
        std::mem::swap(&mut prefixes, &mut longer);
        std::mem::swap(&mut ends, &mut longer_ends);
        longer_ends.clear();
    }
    Some(words)
}

/// The common words of a set.
#[derive(Debug)]
pub(crate) struct Vocabulary {
    /// The products that the words stand in for: they reach to twice this length.
    pub steps: usize,
    rows: FxHashMap<u64, usize>,
    /// Rows of words with one length and one multiplicity.
    pub blocks: Vec<(Range<usize>, usize, f64)>,
}

impl Vocabulary {
    pub fn new(sample: &[Vec<Word>], steps: usize) -> Self {
        let mut seen = FxHashMap::<u64, (Word, usize)>::default();
        sample.iter().flatten().for_each(|word| seen.entry(word.0).or_insert((*word, 0)).1 += 1);
        let mut common: Vec<_> =
            seen.into_values().filter(|&(_, graphs)| graphs as f64 >= COMMON * sample.len() as f64).collect();
        // The rarest first: their counts are the smallest, and sums round less that way.
        common.sort_unstable_by_key(|&((hash, used), graphs)| (used.length, used.twice, graphs, hash));
        let kind = |((_, used), _): &(Word, usize)| (usize::from(used.length), 1.0 + f64::from(used.twice));
        let (mut blocks, mut end) = (Vec::new(), 0);
        for block in common.chunk_by(|a, b| kind(a) == kind(b)).flat_map(|alike| alike.chunks(BLOCK)) {
            end += block.len();
            blocks.push((end - block.len()..end, kind(&block[0]).0, kind(&block[0]).1));
        }
        Self { steps, rows: common.iter().enumerate().map(|(row, (word, _))| (word.0, row)).collect(), blocks }
    }
}

#[derive(Clone, Copy, Debug, bytemuck::Pod, Zeroable)]
#[repr(C, align(64))]
struct Counts([f32; MOST_GRAPHS]);

/// A block's words under one vocabulary.
#[derive(Debug)]
pub(crate) struct WordFeatures {
    graph_count: usize,
    common: Vec<Counts>,
    /// For a block of one graph, the rows of `common` that are not zero.
    few_common: Vec<(usize, Use)>,
    /// The distinct rare words' hashes in order, with a bit for the leading bits of each, and the first
    /// index for fewer leading bits.
    rare: Vec<u64>,
    filter: Vec<u64>,
    directory: Vec<u32>,
    /// Where each one's uses start, and an end marker.
    starts: Vec<u32>,
    uses: Vec<Use>,
}

fn leading(hash: u64, bits: u32) -> usize {
    (hash >> (64 - bits)) as usize
}

impl WordFeatures {
    pub fn new(block: &GraphBlock, vocabulary: &Vocabulary, band: Option<&Alphabet>) -> Option<Self> {
        let (mut common, mut others) = (vec![Counts::zeroed(); vocabulary.rows.len()], Vec::new());
        let mut few_common = Vec::new();
        for (index, graph) in block.graphs.iter().enumerate() {
            for (hash, used) in count_words(graph, 2 * vocabulary.steps, band)? {
                match vocabulary.rows.get(&hash) {
                    Some(&row) => {
                        common[row].0[index] = used.count;
                        few_common.extend((block.len() == 1).then_some((row, used)));
                    }
                    None => others.push((hash, Use { graph: index as u8, ..used })),
                }
            }
        }
        few_common.sort_unstable_by_key(|&(row, _)| row);
        others.sort_unstable_by_key(|&(hash, _)| hash);
        let (mut filter, mut directory) = (vec![0; 1 << (FILTER_BITS - 6)], vec![0; (1 << DIRECTORY_BITS) + 1]);
        let (mut rare, mut starts) = (Vec::new(), vec![0]);
        for same in others.chunk_by(|a, b| a.0 == b.0) {
            let hash = same[0].0;
            filter[leading(hash, FILTER_BITS) / 64] |= 1 << (leading(hash, FILTER_BITS) % 64);
            directory[leading(hash, DIRECTORY_BITS) + 1] += 1;
            starts.push(starts[rare.len()] + same.len() as u32);
            rare.push(hash);
        }
        (1..directory.len()).for_each(|bucket| directory[bucket] += directory[bucket - 1]);
        let uses = others.iter().map(|&(_, used)| used).collect();
        Some(Self { graph_count: block.len(), common, few_common, rare, filter, directory, starts, uses })
    }

    fn uses_of(&self, word: usize) -> &[Use] {
        &self.uses[self.starts[word] as usize..self.starts[word + 1] as usize]
    }

    /// Fills the freshly reset `krylov` with the moments of these graphs against `columns`.
    pub fn record_moments(
        &self,
        columns: &Self,
        vocabulary: &Vocabulary,
        set: InstructionSet,
        krylov: &mut KrylovScalars,
    ) {
        (0..=vocabulary.steps).for_each(|_| krylov.begin_step());
        dispatch(set, Precision::Single, CommonWords { rows: self, columns, vocabulary, krylov });
        self.add_rare_words(columns, krylov);
    }

    /// The counts of the common words, each for [`MOST_GRAPHS`] graphs.
    #[cfg(feature = "gpu")]
    pub fn common(&self) -> &[u8] {
        cast_slice(&self.common)
    }

    /// Completes moments that have only the common words.
    pub fn add_rare_words(&self, columns: &Self, krylov: &mut KrylovScalars) {
        // Few words get through each stage, at random. Stages without branches also let their cache misses overlap.
        let mut suspects = [(0, 0); 1024];
        for (first, hashes) in (0..).step_by(suspects.len()).zip(self.rare.chunks(suspects.len())) {
            let (mut found, mut shared) = (0, 0);
            for (word, &hash) in (first..).zip(hashes) {
                let bit = leading(hash, FILTER_BITS);
                suspects[found].0 = word;
                found += (columns.filter[bit / 64] >> (bit % 64) & 1) as usize;
            }
            for at in 0..found {
                let (word, hash) = (suspects[at].0, self.rare[suspects[at].0]);
                let mut theirs = columns.directory[leading(hash, DIRECTORY_BITS)] as usize;
                let precedes = |theirs: usize| columns.rare.get(theirs).is_some_and(|&other| other < hash);
                theirs += (theirs..theirs + 3).filter(|&near| precedes(near)).count();
                while precedes(theirs) {
                    theirs += 1;
                }
                suspects[shared] = (word, theirs);
                shared += usize::from(columns.rare.get(theirs) == Some(&hash));
            }
            for (ours, theirs) in
                suspects[..shared].iter().map(|&(ours, theirs)| (self.uses_of(ours), columns.uses_of(theirs)))
            {
                let (moments, factor) = (krylov.record_moment(ours[0].length.into()), 1.0 + f64::from(ours[0].twice));
                for used in ours {
                    let (moments, count) =
                        (&mut moments[usize::from(used.graph) * columns.graph_count..], factor * f64::from(used.count));
                    theirs.iter().for_each(|other| moments[usize::from(other.graph)] += count * f64::from(other.count));
                }
            }
        }
    }
}

struct CommonWords<'a> {
    rows: &'a WordFeatures,
    columns: &'a WordFeatures,
    vocabulary: &'a Vocabulary,
    krylov: &'a mut KrylovScalars,
}

impl WithVectors for CommonWords<'_> {
    type Output = ();

    fn run<S: Vectors>(self, s: S) {
        let Self { rows, columns, vocabulary, krylov } = self;
        s.enable(
            #[inline(always)]
            || {
                // A single query has few of the common words, and reading the others' counts would take most of its time.
                for words in rows.few_common.chunk_by(|a, b| a.1.length == b.1.length) {
                    let mut sums = [0.0; MOST_GRAPHS];
                    for &(word, used) in words {
                        add(&mut sums, f64::from(used.count) * (1.0 + f64::from(used.twice)), &columns.common[word]);
                    }
                    krylov.record_moment(words[0].1.length.into()).copy_from_slice(&sums[..columns.graph_count]);
                }
                for (words, length, factor) in vocabulary.blocks.iter().filter(|_| rows.graph_count > 1) {
                    let (ours, theirs) = (&rows.common[words.clone()], &columns.common[words.clone()]);
                    for (first, moments) in
                        (0..).step_by(ROWS).zip(krylov.record_moment(*length).chunks_mut(ROWS * columns.graph_count))
                    {
                        for (moments, products) in
                            moments.chunks_mut(columns.graph_count).zip(&multiply(s, ours, first, theirs))
                        {
                            add(moments, *factor, products);
                        }
                    }
                }
            },
        );
    }
}

#[inline(always)]
fn add(moments: &mut [f64], factor: f64, counts: &Counts) {
    for (moment, &count) in moments.iter_mut().zip(&counts.0) {
        *moment += factor * f64::from(count);
    }
}

/// The inner products of `ROWS` of our graphs, from `first` on, with all of theirs.
#[inline(always)]
fn multiply<S: Vectors>(s: S, ours: &[Counts], first: usize, theirs: &[Counts]) -> [Counts; ROWS] {
    let (first, mut products) = (first.min(MOST_GRAPHS - ROWS), [Counts::zeroed(); ROWS]);
    for part in 0..size_of::<Counts>() / size_of::<[S::Vector; 2]>() {
        let mut sums = [[S::Vector::zeroed(); 2]; ROWS];
        for (ours, theirs) in ours.iter().zip(theirs) {
            let theirs = cast_slice::<_, [S::Vector; 2]>(&theirs.0)[part];
            for (row, sums) in sums.iter_mut().enumerate() {
                let count = s.splat(S::Real::of(ours.0[first + row].into()));
                *sums = [s.mul_add(count, theirs[0], sums[0]), s.mul_add(count, theirs[1], sums[1])];
            }
        }
        for (products, sums) in products.iter_mut().zip(sums) {
            cast_slice_mut(&mut products.0)[part] = sums;
        }
    }
    products
}
