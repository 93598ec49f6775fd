//! The two arrays that the shaders read, four values to an element.

use crate::prepare::Precision;

/// A place or a length, among the words and among the reals.
pub(super) type Place = [usize; 2];

#[derive(Debug, Default)]
pub(super) struct Table {
    pub words: Vec<[u32; 4]>,
    pub reals: Vec<[f64; 4]>,
}

impl Table {
    pub fn zeroed([words, reals]: Place) -> Self {
        Self { words: vec![[0; 4]; words], reals: vec![[0.0; 4]; reals] }
    }

    /// Writes the low half of a value to one member of a word, and the high half to that of the next.
    pub fn set_halves(&mut self, at: usize, member: usize, value: u64) {
        (self.words[at][member], self.words[at + 1][member]) = (value as u32, (value >> 32) as u32);
    }
}

/// The bytes of four reals.
pub(super) fn quad_bytes(precision: Precision) -> usize {
    4 * precision.bytes() as usize
}

pub(super) fn extend_with_reals(bytes: &mut Vec<u8>, reals: &[[f64; 4]], precision: Precision) {
    match precision {
        Precision::Single => bytes.extend(reals.as_flattened().iter().flat_map(|&real| (real as f32).to_ne_bytes())),
        Precision::Double => bytes.extend_from_slice(bytemuck::cast_slice(reals)),
    }
}
