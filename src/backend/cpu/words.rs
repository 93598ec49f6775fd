//! The words route, for bandwidth 0 and few labels.
//!
//! Two walks then match exactly when they spell the same word of labels, so the moment ν is the inner product
//! of the two graphs' counts of words with ν + 1 letters. A molecule has about a thousand short words, and most
//! of those that two share are common to the whole set. So the common words form a small dense matrix product,
//! and the few others are looked up.

use std::ops::Range;

use bytemuck::{Zeroable, cast_slice, cast_slice_mut};
use rustc_hash::FxHashMap;

use super::vectors::{Real, Vectors, WithVectors, dispatch};
use crate::InstructionSet;
use crate::backend::{Group, Member, Precision};
use crate::hash::mix;
use crate::series::Trace;

/// Graphs in a group at most, and lumped vertices in a graph.
pub(crate) const GROUP: usize = 32;
pub(crate) const MOST_VERTICES: usize = 128;
/// A graph with more words than this is left to the packed route.
const MOST_WORDS: usize = 20_000;
/// A word that this share of the graphs has is cheaper in the matrix than looked up.
const COMMON: f64 = 0.12;
/// Common words that are multiplied at a time. They stay in cache, and their f32 sums stay short.
const BLOCK: usize = 96;
const FILTER_BITS: u32 = 18;
const DIRECTORY_BITS: u32 = 11;

/// A word, and the weight of one graph's walks that spell it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Word {
    hash: u64,
    count: f32,
    /// The length of its walks.
    length: u8,
    /// A word has the same count as its reverse, and stands for both unless it is its own.
    twice: bool,
    member: u8,
}

/// A word in the making: its hashes forwards and backwards, and where its walks end.
struct Prefix {
    hashes: [u64; 2],
    ends: Range<usize>,
}

/// The graph's words up to `longest` steps, or `None` if it is too large or has too many.
pub(crate) fn spell(member: &Member, longest: usize) -> Option<Vec<Word>> {
    const BASE: u64 = 0x9e37_79b9_7f4a_7c15;
    let (graph, walker, shrink) = (&member.graph, &member.graph.walker, 1.0 / member.unit(Precision::Single));
    if walker.len() > MOST_VERTICES {
        return None;
    }
    let (mut letters, mut weights) = ([0; MOST_VERTICES], [0.0; MOST_VERTICES]);
    graph.classes.iter().for_each(|class| letters[class.vertices()].fill(mix(class.key.group)));
    weights[..walker.len()].copy_from_slice(&walker.probe);
    let (mut words, mut power) = (Vec::with_capacity(1024), 1u64);
    let (mut prefixes, mut ends) = (vec![Prefix { hashes: [0; 2], ends: 0..0 }], Vec::<(usize, f64)>::new());
    let (mut longer, mut longer_ends) = (Vec::new(), Vec::new());
    for length in 0..=longest {
        for prefix in prefixes.drain(..) {
            let mut reached =
                if length == 0 { u128::MAX.unbounded_shr((MOST_VERTICES - walker.len()) as u32) } else { 0 };
            for &(vertex, weight) in &ends[prefix.ends] {
                for link in walker.links_of(vertex) {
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
                    count += weight * walker.stop[vertex];
                    longer_ends.push((vertex, weight * shrink));
                    reached &= reached - 1;
                }
                let forwards = prefix.hashes[0].wrapping_mul(BASE).wrapping_add(letter);
                let backwards = prefix.hashes[1].wrapping_add(letter.wrapping_mul(power));
                if forwards <= backwards {
                    words.push(Word {
                        hash: mix(forwards),
                        count: count as f32,
                        length: length as u8,
                        twice: forwards != backwards,
                        member: 0,
                    });
                }
                longer.push(Prefix { hashes: [forwards, backwards], ends: first..longer_ends.len() });
            }
        }
        if words.len() > MOST_WORDS {
            return None;
        }
        std::mem::swap(&mut prefixes, &mut longer);
        std::mem::swap(&mut ends, &mut longer_ends);
        longer_ends.clear();
        power = power.wrapping_mul(BASE);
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
    blocks: Vec<(Range<usize>, usize, f64)>,
}

impl Vocabulary {
    pub fn new(sample: &[Vec<Word>], steps: usize) -> Self {
        let mut seen = FxHashMap::<u64, (Word, usize)>::default();
        sample.iter().flatten().for_each(|word| seen.entry(word.hash).or_insert((*word, 0)).1 += 1);
        let mut common: Vec<_> =
            seen.into_values().filter(|&(_, graphs)| graphs as f64 >= COMMON * sample.len() as f64).collect();
        // The rarest first: their counts are the smallest, and sums round less that way.
        common.sort_unstable_by_key(|&(word, graphs)| (word.length, word.twice, graphs, word.hash));
        let (mut blocks, mut end) = (Vec::new(), 0);
        for block in common
            .chunk_by(|a, b| (a.0.length, a.0.twice) == (b.0.length, b.0.twice))
            .flat_map(|alike| alike.chunks(BLOCK))
        {
            end += block.len();
            blocks.push((end - block.len()..end, block[0].0.length.into(), 1.0 + f64::from(block[0].0.twice)));
        }
        Self { steps, rows: common.iter().enumerate().map(|(row, (word, _))| (word.hash, row)).collect(), blocks }
    }
}

#[derive(Clone, Copy, Debug, bytemuck::Pod, Zeroable)]
#[repr(C, align(64))]
struct Counts([f32; GROUP]);

/// A group's words under one vocabulary.
#[derive(Debug)]
pub(crate) struct Spelled {
    members: usize,
    common: Vec<Counts>,
    /// Sorted by hash, with a bit for the leading bits of each, and the first index for fewer leading bits.
    rare: Vec<Word>,
    filter: Vec<u64>,
    directory: Vec<u32>,
}

fn leading(hash: u64, bits: u32) -> usize {
    (hash >> (64 - bits)) as usize
}

impl Spelled {
    pub fn new(group: &Group, vocabulary: &Vocabulary) -> Option<Self> {
        let (mut common, mut rare) = (vec![Counts::zeroed(); vocabulary.rows.len()], Vec::new());
        for (index, member) in group.members.iter().enumerate() {
            for word in spell(member, 2 * vocabulary.steps)? {
                match vocabulary.rows.get(&word.hash) {
                    Some(&row) => common[row].0[index] = word.count,
                    None => rare.push(Word { member: index as u8, ..word }),
                }
            }
        }
        rare.sort_unstable_by_key(|word| word.hash);
        rare.shrink_to_fit();
        let (mut filter, mut directory) = (vec![0; 1 << (FILTER_BITS - 6)], vec![0; (1 << DIRECTORY_BITS) + 1]);
        for word in &rare {
            filter[leading(word.hash, FILTER_BITS) / 64] |= 1 << (leading(word.hash, FILTER_BITS) % 64);
            directory[leading(word.hash, DIRECTORY_BITS) + 1] += 1;
        }
        (1..directory.len()).for_each(|bucket| directory[bucket] += directory[bucket - 1]);
        Some(Self { members: group.len(), common, rare, filter, directory })
    }

    /// Fills the freshly reset `trace` with the moments of these graphs against `columns`.
    pub fn moments(&self, columns: &Self, vocabulary: &Vocabulary, set: InstructionSet, trace: &mut Trace) {
        (0..=vocabulary.steps).for_each(|_| trace.begin_step());
        dispatch(set, Precision::Single, CommonWords { rows: self, columns, vocabulary, trace });
        let mut suspects = [0; 256];
        for words in self.rare.chunks(suspects.len()) {
            // Few get through the filter, at random, so it is read without a branch.
            let mut found = 0;
            for (index, word) in words.iter().enumerate() {
                let bit = leading(word.hash, FILTER_BITS);
                suspects[found] = index as u8;
                found += (columns.filter[bit / 64] >> (bit % 64) & 1) as usize;
            }
            for word in suspects[..found].iter().map(|&index| &words[usize::from(index)]) {
                let bucket = leading(word.hash, DIRECTORY_BITS);
                let near = &columns.rare[columns.directory[bucket] as usize..columns.directory[bucket + 1] as usize];
                let moments =
                    &mut trace.record_moment(word.length.into())[usize::from(word.member) * columns.members..];
                let count = f64::from(word.count) * (1.0 + f64::from(word.twice));
                for other in near.iter().filter(|other| other.hash == word.hash) {
                    moments[usize::from(other.member)] += count * f64::from(other.count);
                }
            }
        }
    }
}

struct CommonWords<'a> {
    rows: &'a Spelled,
    columns: &'a Spelled,
    vocabulary: &'a Vocabulary,
    trace: &'a mut Trace,
}

impl WithVectors for CommonWords<'_> {
    type Output = ();

    fn run<S: Vectors>(self, s: S) {
        let Self { rows, columns, vocabulary, trace } = self;
        s.enable(
            #[inline(always)]
            || {
                let mut products = [Counts::zeroed(); 4];
                for (words, length, factor) in &vocabulary.blocks {
                    let (ours, theirs) = (&rows.common[words.clone()], &columns.common[words.clone()]);
                    for (first, moments) in
                        (0..).step_by(4).zip(trace.record_moment(*length).chunks_mut(4 * columns.members))
                    {
                        match rows.members - first {
                            1 => multiply::<S, 1>(s, ours, first, theirs, &mut products),
                            _ => multiply::<S, 4>(s, ours, first, theirs, &mut products),
                        }
                        for (moments, products) in moments.chunks_mut(columns.members).zip(&products) {
                            for (moment, &product) in moments.iter_mut().zip(&products.0) {
                                *moment += factor * f64::from(product);
                            }
                        }
                    }
                }
            },
        );
    }
}

/// The inner products of `ROWS` of our graphs, from `first` on, with all of theirs.
#[inline(always)]
fn multiply<S: Vectors, const ROWS: usize>(
    s: S,
    ours: &[Counts],
    first: usize,
    theirs: &[Counts],
    products: &mut [Counts; 4],
) {
    let first = first.min(GROUP - ROWS);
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
}
