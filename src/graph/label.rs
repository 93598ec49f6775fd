//! Text as an integer label. The code depends on the text alone, so data sets need no shared dictionary.

use crate::hash;

/// The three leading bits of every code for text. They lie far above any integer label in real use.
const TEXT_TAG: u64 = 0b010;
const HASH_BITS: u32 = 61;

/// The integer label that stands for `text`, as in [`Graph::with_text_labels`](crate::Graph::with_text_labels).
pub fn code(text: &str) -> i64 {
    whole_number(text).unwrap_or_else(|| text_code(text))
}

/// The code of a text as such, even if it could be read as a number.
pub(crate) fn text_code(text: &str) -> i64 {
    (TEXT_TAG << HASH_BITS | hash_of(text.as_bytes()) >> (64 - HASH_BITS)) as i64
}

pub(crate) fn hash_of(text: &[u8]) -> u64 {
    let (words, rest) = text.as_chunks();
    let rest = rest.iter().fold(0, |word, &byte| word << 8 | u64::from(byte));
    words.iter().map(|&word| u64::from_be_bytes(word)).chain([rest]).fold(text.len() as u64, hash::chain)
}

pub(crate) fn is_text(code: i64) -> bool {
    code as u64 >> HASH_BITS == TEXT_TAG
}

/// NumPy and spreadsheets save whole numbers as 3.0 or 3.000e+00. Without a point, 3E1 is a name.
pub(crate) fn whole_number(text: &str) -> Option<i64> {
    if text.starts_with(|first: char| first.is_ascii_alphabetic()) {
        return None;
    }
    text.parse().ok().or_else(|| {
        let real: f64 = text.contains(['.', '+']).then(|| text.parse().ok())??;
        (real.fract() == 0.0 && real.abs() < 9e15).then_some(real as i64)
    })
}
