//! The words route, for few labels, and for a band on few values.

mod alphabet;
mod features;
mod word;

pub(crate) use alphabet::Alphabet;
pub(crate) use features::{MOST_GRAPHS, Vocabulary, WordFeatures, applies_to, count_words, estimate};
