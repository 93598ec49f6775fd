//! 64-bit hashes that stand for colours and compound labels. They are the same in every process,
//! so separately prepared sets agree on them without a shared dictionary.

/// The SplitMix64 step: a bijection in which every output bit depends on every input bit.
#[inline]
pub(crate) fn mix(value: u64) -> u64 {
    let value = value.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let value = (value ^ (value >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let value = (value ^ (value >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    value ^ (value >> 31)
}

/// A hash of an ordered pair.
#[inline]
pub(crate) fn chain(first: u64, second: u64) -> u64 {
    mix(mix(first) ^ second)
}

/// One number for a row of label columns. A single column stands for itself.
pub(crate) fn label(columns: impl IntoIterator<Item = i64>) -> u64 {
    columns.into_iter().map(|value| value as u64).reduce(chain).unwrap_or(0)
}
