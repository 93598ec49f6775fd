//! Seeded, stratified splits.

use fastrand::Rng;

use super::{EvaluationError, Metric, Protocol, Targets};
use crate::message::{OptionName, message};

/// One division of the graphs. Every list holds ascending positions.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Split {
    /// The graphs that are scored, once all is chosen.
    pub test: Vec<usize>,
    /// The training part, in the folds that take turns at being held out.
    pub folds: Vec<Vec<usize>>,
}

impl Split {
    /// The graphs outside the test part.
    pub fn train(&self) -> Vec<usize> {
        self.without(self.folds.len())
    }

    pub(super) fn without(&self, held_out: usize) -> Vec<usize> {
        let others = self.folds.iter().enumerate().filter(|(fold, _)| *fold != held_out);
        let mut graphs: Vec<usize> = others.flat_map(|(_, graphs)| graphs).copied().collect();
        graphs.sort_unstable();
        graphs
    }
}

pub(super) fn draw(targets: &Targets, protocol: &Protocol, metric: Metric) -> Result<Vec<Split>, EvaluationError> {
    let mut rng = Rng::with_seed(protocol.seed);
    let splits: Vec<Split> = (0..protocol.repeats).map(|_| draw_one(targets, protocol, &mut rng)).collect();
    let classes = |graphs: &[usize]| targets.strata(graphs.iter().copied()).iter().filter(|of| !of.is_empty()).count();
    let can_score = |graphs: &Vec<usize>| match metric {
        Metric::RocAuc => classes(graphs) >= 2,
        Metric::R2 => graphs.len() >= 2,
        _ => !graphs.is_empty(),
    };
    let can_fit = |graphs: Vec<usize>| classes(&graphs) >= targets.class_count().clamp(1, 2);
    let usable = |split: &Split| {
        split.folds.iter().chain([&split.test]).all(can_score)
            && (0..protocol.folds).all(|fold| can_fit(split.without(fold)))
    };
    if splits.iter().all(usable) {
        return Ok(splits);
    }
    let mut sizes: Vec<usize> = targets.class_sizes().into_values().collect();
    sizes.sort_unstable_by(|a, b| b.cmp(a));
    let (graphs, share, folds) = (targets.values.len(), protocol.test_share, protocol.folds);
    let second = sizes.get(1).map_or_else(String::new, |size| format!(", {size} of them in the second largest class,"));
    Err(EvaluationError::UnsuitableTargets(message![
        "{graphs} graphs{second} are too few to measure {metric} on a test share of {share} and {folds} folds; \
         add graphs, or change ",
        OptionName::TestShare,
        " or ",
        OptionName::Folds
    ]))
}

fn draw_one(targets: &Targets, protocol: &Protocol, rng: &mut Rng) -> Split {
    let count = targets.values.len();
    // The margin keeps 0.2 × 35 from being rounded up to 8.
    let tested = (count as f64 * protocol.test_share - 1e-9).ceil() as usize;
    let mut strata = targets.strata(0..count);
    strata.iter_mut().for_each(|members| rng.shuffle(members));
    // Test places go by largest remainder, and ties by chance.
    rng.shuffle(&mut strata);
    strata.sort_by_key(|members| std::cmp::Reverse(members.len() * tested % count));
    let spare = tested - strata.iter().map(|members| members.len() * tested / count).sum::<usize>();

    let (mut split, mut dealt) = (Split { test: Vec::new(), folds: vec![Vec::new(); protocol.folds] }, 0);
    for (place, members) in strata.iter().enumerate() {
        let (test, train) = members.split_at(members.len() * tested / count + usize::from(place < spare));
        split.test.extend(test);
        for &graph in train {
            split.folds[dealt % protocol.folds].push(graph);
            dealt += 1;
        }
    }
    split.folds.iter_mut().chain([&mut split.test]).for_each(|graphs| graphs.sort_unstable());
    split
}
