//! One word of labels, and how often a graph's walks spell it.

use crate::hash::mix;

/// A graph with more words than this is left to the packed route.
pub(super) const MOST_WORDS: usize = 40_000;

/// A word's hash, and one graph's use of it.
pub(crate) type Word = (u64, Use);

#[derive(Clone, Copy, Debug)]
pub(crate) struct Use {
    /// The weight of the graph's walks that spell the word.
    pub count: f32,
    /// Their length.
    pub length: u8,
    /// A word has the same count as its reverse, and stands for both unless it is its own.
    pub twice: bool,
    pub graph: u8,
}

/// A word's hashes forwards and backwards.
#[derive(Clone, Copy)]
pub(super) struct Hashes {
    forwards: u64,
    backwards: u64,
    /// The base to the number of letters.
    power: u64,
}

impl Hashes {
    pub const EMPTY: Self = Self { forwards: 0, backwards: 0, power: 1 };

    #[inline]
    pub fn then(self, letter: u64) -> Self {
        const BASE: u64 = 0x9e37_79b9_7f4a_7c15;
        Self {
            forwards: self.forwards.wrapping_mul(BASE).wrapping_add(letter),
            backwards: self.backwards.wrapping_add(letter.wrapping_mul(self.power)),
            power: self.power.wrapping_mul(BASE),
        }
    }

    /// `None` for a word that does not occur, or that its reverse stands for.
    #[inline]
    pub fn word(self, count: f64, length: usize) -> Option<Word> {
        let used = Use { count: count as f32, length: length as u8, twice: self.forwards != self.backwards, graph: 0 };
        (self.forwards <= self.backwards && count != 0.0).then(|| (mix(self.forwards ^ length as u64), used))
    }
}
