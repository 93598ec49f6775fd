//! Seeded splits, by class or by group, and the user's own.

use std::collections::BTreeMap;

use fastrand::Rng;

use super::{EvaluationError, Metric, Protocol, Targets};
use crate::limits::{MAX_FOLDS, MAX_REPEATS};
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
    /// For [`Protocol::splits`]. A single fold is the whole training part, and none stands for all other graphs. The
    /// protocol then deals those into its own number of folds.
    pub fn new(test: Vec<usize>, folds: Vec<Vec<usize>>) -> Self {
        Self { test, folds }.sorted()
    }

    fn sorted(mut self) -> Self {
        self.folds.iter_mut().chain([&mut self.test]).for_each(|graphs| graphs.sort_unstable());
        self
    }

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
    if let Some(groups) = protocol.groups.as_ref().filter(|groups| groups.len() != targets.values.len()) {
        let problem = format!("{} were given for {} graphs", groups.len(), targets.values.len());
        return Err(EvaluationError::InvalidProtocol { option: OptionName::Groups, problem });
    }
    let invalid = |problem| EvaluationError::InvalidProtocol { option: OptionName::Splits, problem };
    let splits: Vec<Split> = match (&protocol.splits, &protocol.groups) {
        (Some(given), _) => completed(given, targets, protocol, &mut rng).map_err(invalid)?,
        (_, Some(groups)) => (0..protocol.repeats).map(|_| draw_by_group(groups, protocol, &mut rng)).collect(),
        _ => (0..protocol.repeats).map(|_| draw_one(targets, protocol, &mut rng)).collect(),
    };
    let classes = |graphs: &[usize]| targets.strata(graphs.iter().copied()).iter().filter(|of| !of.is_empty()).count();
    let can_score = |graphs: &Vec<usize>| match metric {
        Metric::RocAuc => classes(graphs) >= 2,
        Metric::R2 => graphs.len() >= 2,
        _ => !graphs.is_empty(),
    };
    let can_fit = |graphs: Vec<usize>| classes(&graphs) >= targets.class_count().clamp(1, 2);
    let usable = |split: &Split| {
        split.folds.iter().chain([&split.test]).all(can_score)
            && (0..split.folds.len()).all(|fold| can_fit(split.without(fold)))
    };
    let Some(unusable) = splits.iter().position(|split| !usable(split)) else { return Ok(splits) };
    if protocol.splits.is_some() || protocol.groups.is_some() {
        let (test, train) = (splits[unusable].test.len(), splits[unusable].train().len());
        return Err(EvaluationError::UnsuitableTargets(message![
            "split {unusable}, with {train} training and {test} test graphs, has a part with too few graphs or classes \
             to measure {metric}; divide the graphs more evenly, or take fewer ",
            OptionName::Folds
        ]));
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
    split.sorted()
}

/// Some graphs by group, in a random order.
fn grouped(groups: &[usize], graphs: impl IntoIterator<Item = usize>, rng: &mut Rng) -> Vec<Vec<usize>> {
    let mut members = BTreeMap::<usize, Vec<usize>>::new();
    graphs.into_iter().for_each(|graph| members.entry(groups[graph]).or_default().push(graph));
    let mut members = Vec::from_iter(members.into_values());
    rng.shuffle(&mut members);
    members
}

/// Each group goes whole to the fold that is smallest so far, the largest group first.
fn dealt(mut groups: Vec<Vec<usize>>, count: usize) -> Vec<Vec<usize>> {
    let mut folds = vec![Vec::new(); count];
    groups.sort_by_key(|members| std::cmp::Reverse(members.len()));
    for members in groups {
        folds.iter_mut().min_by_key(|fold| fold.len()).into_iter().for_each(|fold| fold.extend(&members));
    }
    folds
}

/// The test part takes each group in turn that brings it nearer to its share.
fn draw_by_group(groups: &[usize], protocol: &Protocol, rng: &mut Rng) -> Split {
    let (wanted, mut test, mut train) = (groups.len() as f64 * protocol.test_share, Vec::new(), Vec::new());
    for members in grouped(groups, 0..groups.len(), rng) {
        let is_nearer = test.len() as f64 + members.len() as f64 / 2.0 < wanted;
        if test.is_empty() || is_nearer { test.extend(members) } else { train.push(members) }
    }
    Split::new(test, dealt(train, protocol.folds))
}

/// The given splits, checked and with their folds.
fn completed(given: &[Split], targets: &Targets, protocol: &Protocol, rng: &mut Rng) -> Result<Vec<Split>, String> {
    let (count, mut splits) = (targets.values.len(), Vec::<Split>::new());
    if !(1..=MAX_REPEATS).contains(&given.len()) {
        return Err(format!("give 1 to {MAX_REPEATS} splits, not {}", given.len()));
    }
    for (number, split) in given.iter().enumerate() {
        let mut seen = vec![false; count];
        for &graph in split.folds.iter().flatten().chain(&split.test) {
            match seen.get_mut(graph) {
                None => {
                    return Err(format!("{graph} in split {number} is outside the {count} graphs, which count from 0"));
                }
                Some(true) => return Err(format!("split {number} has graph {graph} twice; keep it in one part")),
                Some(seen) => *seen = true,
            }
        }
        let train =
            if split.folds.is_empty() { (0..count).filter(|&graph| !seen[graph]).collect() } else { split.train() };
        let folds = match &protocol.groups {
            _ if split.folds.len() > 1 => split.folds.clone(),
            Some(groups) => dealt(grouped(groups, train, rng), protocol.folds),
            None => {
                let mut strata = targets.strata(train);
                strata.iter_mut().for_each(|members| rng.shuffle(members));
                dealt(strata.into_iter().flatten().map(|graph| vec![graph]).collect(), protocol.folds)
            }
        };
        if folds.len() > MAX_FOLDS || splits.first().is_some_and(|first| first.folds.len() != folds.len()) {
            return Err(format!("split {number} has {} folds; give all as many, and at most {MAX_FOLDS}", folds.len()));
        }
        splits.push(Split::new(split.test.clone(), folds));
    }
    Ok(splits)
}
