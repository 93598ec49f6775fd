//! The packed route's estimate.

use crate::prepare::{Precision, Similarity};
use crate::routes::block::Pairs;
use crate::routes::costs::{Cost, Work};
use crate::series::Recurrence;

/// Panels and vectors round the band outwards, by about this share of all entries.
const MARGIN: f64 = 0.15;
/// The first product works from class sums, which saves this much of a step.
const FIRST_STEP_SAVING: f64 = 0.3;
/// The most columns that padding adds to a strip.
const PADDING: f64 = 16.0;

pub(crate) fn estimate(
    similarity: &Similarity,
    pairs: Pairs<'_>,
    steps: usize,
    (precision, recurrence): (Precision, Recurrence),
) -> Cost {
    let Pairs { rows, columns } = pairs;
    let (a, b, slots) = (rows.vertices as f64, columns.vertices as f64, columns.slots as f64);
    let fill = (rows.band_entries * columns.band_entries / (a * b).max(1.0) + MARGIN).min(1.0);
    // A vector holds half as many f64.
    let steps = (steps as f64 - FIRST_STEP_SAVING).max(1.0) * precision.bytes() / 4.0;
    let work = [
        (Work::PackedPair, pairs.len() as f64 * precision.bytes() / 4.0),
        (Work::PackedEntry, steps * a * slots),
        (Work::PackedBandEntry, steps * fill * a * b),
        (Work::PackedAddition, steps * (rows.links as f64 * b + fill * a * columns.links as f64)),
    ];
    let iterates = if recurrence == Recurrence::Lanczos { 2.0 } else { 1.0 };
    let classes = if similarity.vertex_kernel.is_some() { b } else { columns.classes as f64 };
    let layers = if similarity.edge_kernel.is_some() { rows.layers as f64 } else { 0.0 };
    let values =
        (a + PADDING) * fill * (iterates * (b + PADDING) + 4.0 * classes) + (a + PADDING + layers) * (slots + PADDING);
    Cost::new(work, values * precision.bytes())
}
