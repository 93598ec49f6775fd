//! The Weisfeiler–Lehman subtree kernel (Shervashidze et al. 2011), as a baseline for the walk kernels.

use ndarray::ArrayViewMut2;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::Graph;
use crate::prepare::{Simple, label_colours};

/// For each round of refinement from 0 on, the graph's colours and how many vertices have each.
pub(crate) fn colour_counts(graph: &Graph) -> impl Iterator<Item = Vec<(u64, usize)>> {
    let simple = Simple::of(graph);
    std::iter::successors(Some(label_colours(graph)), move |colours| Some(simple.refined(colours, false))).map(
        |mut colours| {
            colours.sort_unstable();
            colours.chunk_by(|a, b| a == b).map(|same| (same[0], same.len())).collect()
        },
    )
}

/// Adds the pairs of vertices that have the same colour after so many rounds. The matrix is in standard layout.
pub(super) fn add_round(graphs: &[Graph], round: usize, mut gram: ArrayViewMut2<'_, f64>) {
    let counts: Vec<_> = graphs.par_iter().map(|graph| colour_counts(graph).nth(round).unwrap_or_default()).collect();
    let mut owners = FxHashMap::<u64, Vec<(usize, f64)>>::default();
    for (graph, counts) in counts.iter().enumerate() {
        counts.iter().for_each(|&(colour, count)| owners.entry(colour).or_default().push((graph, count as f64)));
    }
    let rows = gram.as_slice_mut().expect("the layout is standard").par_chunks_mut(graphs.len());
    rows.zip(&counts).for_each(|(row, counts)| {
        for (colour, count) in counts {
            owners[colour].iter().for_each(|&(other, others_count)| row[other] += *count as f64 * others_count);
        }
    });
}
