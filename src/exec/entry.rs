//! From a pair's value to its entry in the result.

use crate::prepare::UniqueGraph;

/// `value` is shifted by the two self-kernels' shifts.
#[inline]
pub(super) fn normalised(value: f64, (a, b): (&UniqueGraph, &UniqueGraph), lambda: usize) -> f64 {
    let factor = a.self_kernels()[lambda].normaliser * b.self_kernels()[lambda].normaliser;
    match factor > 0.0 {
        true if std::ptr::eq(a, b) => 1.0,
        true => (value * factor).clamp(-1.0, 1.0),
        false => 0.0,
    }
}

#[inline]
pub(super) fn unnormalised(value: f64, (a, b): (&UniqueGraph, &UniqueGraph), lambda: usize) -> f64 {
    if a.self_kernels()[lambda].vanishes || b.self_kernels()[lambda].vanishes { 0.0 } else { value }
}
