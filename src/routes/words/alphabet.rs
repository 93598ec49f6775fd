//! Words for a band, where the attribute takes only a few values.
//!
//! The similarity of two values is the inner product of their rows in its Cholesky factor. So each vertex spells
//! a weighted mixture of letters, the factor's columns, and moments are again inner products of counts of words.

use super::word::{Hashes, MOST_WORDS, Word};
use crate::hash::chain;
use crate::prepare::{Class, Key, Precision, Similarity, UniqueGraph};
use crate::routes::block::GraphBlock;

/// Values of the attribute, from the lowest on, that have letters. With more, words are too many to pay.
const VALUES: usize = 6;

/// By value and letter.
type Factor = [[f64; VALUES]; VALUES];

#[derive(Clone, Debug)]
pub(crate) struct Alphabet {
    /// The lowest value has one letter and each next one more, so this must be as high as it can.
    lowest: i64,
    /// For the ends of a walk, and for its inner vertices.
    ends: Factor,
    inner: Factor,
}

/// `None` if an entry is negative: sums of counts must not cancel.
fn factor(entry: impl Fn(usize) -> f64) -> Option<Factor> {
    let factor = faer::Mat::from_fn(VALUES, VALUES, |a, b| entry(a.abs_diff(b))).llt(faer::Side::Lower).ok()?;
    let factor: Factor =
        std::array::from_fn(|a| std::array::from_fn(|b| if b <= a { factor.L()[(a, b)] } else { 0.0 }));
    factor.iter().flatten().all(|&entry| entry >= 0.0).then_some(factor)
}

/// A vertex without links is on no walk, and needs no letter.
fn linked_classes(graph: &UniqueGraph) -> impl Iterator<Item = &Class> {
    let offsets = &graph.operator().offsets;
    graph.prepared.classes.iter().filter(|class| offsets[class.start as usize] < offsets[class.end as usize])
}

impl Alphabet {
    pub fn new(similarity: &Similarity, all: &GraphBlock) -> Option<Self> {
        let t = |gap: usize| similarity.of_keys(Key::default(), Key { group: 0, position: gap as i64 });
        Some(Self {
            lowest: all.graphs.iter().flat_map(|graph| linked_classes(graph)).map(|class| class.key.position).min()?,
            ends: factor(t)?,
            inner: factor(|gap| similarity.mask(t(gap)))?,
        })
    }

    /// The graph's letters as (group, column), unless it has a value without any.
    fn letters(&self, graph: &UniqueGraph) -> Option<Vec<(u64, usize)>> {
        let mut letters = Vec::new();
        for class in linked_classes(graph) {
            let value = usize::try_from(class.key.position - self.lowest).ok().filter(|&value| value < VALUES)?;
            let used = (0..=value).filter(|&column| self.ends[value][column] + self.inner[value][column] > 0.0);
            letters.extend(used.map(|column| (class.key.group, column)));
        }
        letters.sort_unstable();
        letters.dedup();
        Some(letters)
    }

    /// About how many words [`count_words`](Self::count_words) would give, if it gives any.
    pub fn expected_words(&self, graph: &UniqueGraph, longest: usize) -> Option<usize> {
        let letters = self.letters(graph)?.len();
        let all =
            (1..=longest as u32).try_fold(2usize, |sum, length| sum.checked_add(letters.checked_pow(length + 1)?))?;
        Some(all / 2).filter(|&words| words <= MOST_WORDS)
    }

    /// The graph's words up to `longest` steps. All prefixes of one length take their step together.
    pub fn count_words(&self, graph: &UniqueGraph, longest: usize) -> Option<Vec<Word>> {
        let (operator, shrink) = (graph.operator(), 1.0 / graph.unit(Precision::Single));
        let (mut words, letters) = (Vec::with_capacity(self.expected_words(graph, longest)?), self.letters(graph)?);
        let share = |factor: &Factor, vertex: usize, (group, column): (u64, usize)| {
            let key = operator.keys[vertex];
            let row = usize::try_from(key.position - self.lowest).ok().and_then(|value| factor.get(value));
            row.filter(|_| key.group == group).map_or(0.0, |row| row[column])
        };
        // The pairs in the band are no inner product, so moment 0 counts all pairs. Those outside it only add
        // weight at the eigenvalue 0, which changes no other moment.
        words.extend(Hashes::EMPTY.word(graph.prepared.ends, 0));

        // A row for each vertex, with the weight of the walks that spell each prefix and go on to it.
        let (mut reached, mut prefixes, mut leaving) = (operator.start.clone(), vec![Hashes::EMPTY], Vec::new());
        for length in 0..=longest {
            let count = prefixes.len();
            let hashes = letters.iter().map(|&(group, column)| chain(group, column as u64));
            prefixes = hashes.flat_map(|letter| prefixes.iter().map(move |prefix| prefix.then(letter))).collect();
            if prefixes.is_empty() {
                break;
            }
            let mut counts = vec![0.0; if length > 0 { prefixes.len() } else { 0 }];
            for (counts, &letter) in counts.chunks_mut(count).zip(&letters) {
                for (vertex, row) in reached.chunks(count).enumerate() {
                    add(counts, share(&self.ends, vertex, letter) * operator.stop[vertex], row);
                }
            }
            words.extend(prefixes.iter().zip(counts).filter_map(|(hashes, count)| hashes.word(count, length)));
            if length == longest {
                break;
            }
            std::mem::swap(&mut reached, &mut leaving);
            reached.clear();
            reached.resize(operator.len() * prefixes.len(), 0.0);
            let factor = if length == 0 { &self.ends } else { &self.inner };
            for (vertex, row) in leaving.chunks(count).enumerate() {
                for (place, &letter) in letters.iter().enumerate() {
                    let weight = share(factor, vertex, letter) * shrink;
                    for link in operator.links_of(vertex) {
                        let first = link.target as usize * prefixes.len() + place * count;
                        add(&mut reached[first..][..count], weight * link.weight, row);
                    }
                }
            }
        }
        Some(words)
    }
}

#[inline]
fn add(sums: &mut [f64], weight: f64, row: &[f64]) {
    if weight != 0.0 {
        sums.iter_mut().zip(row).for_each(|(sum, entry)| *sum += weight * entry);
    }
}
