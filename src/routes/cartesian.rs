//! The Cartesian product, W = A′ ⊗ I + I ⊗ A″, where its closed form does not serve: one pair at a time, in f64.

use super::block::Pairs;
use super::flat::{FlatIterate, Proceed, Weights};
use crate::config::Monitor;
use crate::memory::Shortage;
use crate::prepare::{GraphOperator, Precision};
use crate::series::KrylovScalars;

pub(crate) fn scratch(pair: Pairs<'_>) -> f64 {
    pair.entries() as f64 * FlatIterate::ENTRY_BYTES
}

/// Steps a single pair for as long as the host asks.
pub(crate) fn run(
    pair: Pairs<'_>,
    monitor: &Monitor,
    krylov: &mut KrylovScalars,
    proceed: Proceed<'_>,
) -> Result<(), Shortage> {
    let (a, b) = pair.get(0);
    let (unit, a, b) = (a.unit(Precision::Double) + b.unit(Precision::Double), a.operator(), b.operator());
    let ends = |operator: &GraphOperator, v: usize| [operator.stop[v], operator.mass[v], operator.start[v]];
    let mut flat = FlatIterate::default();
    flat.clear(pair.entries(), krylov.recurrence)?;
    for i in 0..a.len() {
        (0..b.len()).for_each(|j| flat.push(Weights::ONE, ends(a, i), ends(b, j), 0));
    }
    let apply = |z: &[f64], next: &mut [f64]| {
        let row = |i: usize| &z[i * b.len()..][..b.len()];
        for (i, next) in next.chunks_mut(b.len().max(1)).enumerate().take_while(|_| !monitor.is_cancelled()) {
            b.multiply(row(i), next, |weight| weight);
            for link in a.links_of(i) {
                next.iter_mut().zip(row(link.target as usize)).for_each(|(next, z)| *next += link.weight * z);
            }
        }
    };
    flat.run(krylov, unit, apply, proceed);
    Ok(())
}
