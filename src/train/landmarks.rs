//! Which graphs of a large set become landmarks, and which are scored.

use fastrand::Rng;

use crate::evaluate::Targets;

/// The training graphs whose rows are kept for cross-validation, at most.
const MOST_SCORED: usize = 8192;

pub(super) struct Landmarks {
    /// All graphs, in a random order.
    pub order: Vec<usize>,
    /// So many of the first are scored.
    pub scored: usize,
    /// All graphs, by their claim to be a landmark.
    ranked: Vec<usize>,
}

impl Landmarks {
    /// At random, with as many from each class as it can give, so that a rare class is not lost.
    ///
    /// The scored graphs come last, since no new graph is a landmark. Were the rare class's all among them and few of the
    /// others, its scores would differ from theirs for that reason alone.
    pub fn draw(targets: &Targets, count: usize, rng: &mut Rng) -> Self {
        let mut order = Vec::from_iter(0..targets.values.len());
        rng.shuffle(&mut order);
        // Numbers have no rare class, so any graph may be both.
        if targets.class_count() == 0 {
            let ranked = order.clone();
            rng.shuffle(&mut order);
            return Self { scored: order.len().min(MOST_SCORED), order, ranked };
        }
        let scored = ((order.len() - count) / 2).max(order.len().div_ceil(4)).min(MOST_SCORED);
        let by_turns = |graphs: &[usize]| {
            let strata = targets.strata(graphs.iter().copied());
            let mut ranked: Vec<_> = strata.into_iter().flat_map(|members| members.into_iter().enumerate()).collect();
            ranked.sort_by_key(|&(turn, _)| turn);
            ranked.into_iter().map(|(_, graph)| graph)
        };
        Self { ranked: by_turns(&order[scored..]).chain(by_turns(&order[..scored])).collect(), order, scored }
    }

    /// Those with the best claim, ascending.
    pub fn first(&self, count: usize) -> Vec<usize> {
        let mut chosen = self.ranked[..count.min(self.ranked.len())].to_vec();
        chosen.sort_unstable();
        chosen
    }
}
