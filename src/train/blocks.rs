//! Blocks of similar graphs. The likelihood of such blocks costs a small part of the whole set's, and keeps the close
//! pairs that decide predictions, which a random sample would lose.

use fastrand::Rng;
use rayon::prelude::*;

use crate::Graph;
use crate::evaluate::subtree;

/// The rounds of refinement whose colours describe a graph, and the number of places that they are hashed to.
const DEPTH: usize = 2;
const PLACES: usize = 4096;
/// The times that a cut is moved to lie between the means of its two sides.
const ROUNDS: usize = 5;

/// A sparse vector of length 1 for each graph.
pub(super) struct Fingerprints(Vec<Vec<(u16, f32)>>);

impl Fingerprints {
    pub fn of(graphs: &[Graph]) -> Self {
        let of_graph = |graph: &Graph| {
            let length = ((DEPTH + 1) * graph.vertex_count()) as f32;
            let counts = subtree::colour_counts(graph).take(DEPTH + 1).flatten();
            let place = |colour: u64| (crate::hash::mix(colour) % PLACES as u64) as u16;
            counts.map(|(colour, count)| (place(colour), (count as f32 / length).sqrt())).collect()
        };
        Self(graphs.par_iter().map(of_graph).collect())
    }

    /// All graphs, in blocks of nearly equal size and at most `size`, in a random order.
    pub fn blocks(&self, size: usize, rng: &mut Rng) -> Vec<Vec<usize>> {
        let (mut graphs, mut blocks) = (Vec::from_iter(0..self.0.len()), Vec::new());
        self.cut(&mut graphs, self.0.len().div_ceil(size), rng, &mut blocks);
        rng.shuffle(&mut blocks);
        blocks
    }

    fn cut(&self, graphs: &mut [usize], count: usize, rng: &mut Rng, blocks: &mut Vec<Vec<usize>>) {
        if count <= 1 {
            return blocks.push(graphs.to_vec());
        }
        let middle = graphs.len() * (count / 2) / count;
        rng.shuffle(graphs);
        for _ in 0..ROUNDS {
            let mut direction = vec![0.0; PLACES];
            for (side, sign) in [(&graphs[..middle], -1.0), (&graphs[middle..], 1.0)] {
                let entries = side.iter().flat_map(|&graph| &self.0[graph]);
                entries.for_each(|&(place, value)| direction[usize::from(place)] += sign * value / side.len() as f32);
            }
            let along =
                |graph: usize| self.0[graph].iter().map(|&(at, value)| direction[usize::from(at)] * value).sum();
            let mut placed: Vec<(f32, usize)> = graphs.iter().map(|&graph| (along(graph), graph)).collect();
            placed.select_nth_unstable_by(middle, |a, b| a.0.total_cmp(&b.0));
            graphs.iter_mut().zip(placed).for_each(|(to, (_, graph))| *to = graph);
        }
        let (first, second) = graphs.split_at_mut(middle);
        self.cut(first, count / 2, rng, blocks);
        self.cut(second, count - count / 2, rng, blocks);
    }
}
