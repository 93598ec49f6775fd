//! Whether a kernel separates the classes, and with which settings.
//!
//! [`evaluate`] holds out a test part of the graphs, chooses λ, the bandwidth and C by cross-validation on the rest,
//! scores the choice on the test part, and repeats. `docs/evaluate.md` has the details.
//!
//! ```
//! use susan_kernel::evaluate::{Contender, Protocol, Targets, evaluate};
//! use susan_kernel::{Graph, Kernel};
//!
//! let path_or_ring = |n: usize| Graph::from_edges(n, (n % 2..n).map(|v| (v, (v + n - 1) % n)));
//! let graphs: Vec<Graph> = (4..24).map(path_or_ring).collect::<Result<_, _>>()?;
//! let targets = Targets::classes((4..24).map(|n| if n % 2 == 0 { "ring" } else { "path" }));
//!
//! let found = evaluate(&graphs, &targets, &[Contender::kernel("SUSAN", Kernel::builder())], &Protocol::quick())?;
//! assert_eq!((found.kernels[0].score.mean, found.baseline.mean), (1.0, 0.5));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod contender;
mod error;
mod grid;
mod learn;
mod model;
mod outcome;
mod protocol;
mod report;
mod score;
mod search;
mod splits;
pub(crate) mod subtree;
mod targets;
mod welch;

pub use contender::{Contender, ContenderKind};
pub use error::EvaluationError;
pub use outcome::{Choice, Evaluation, GridPoint, KernelOutcome, LeftOut, Setting, Summary};
pub use protocol::Protocol;
pub use report::{HeatMap, Sample};
pub use score::Metric;
pub use splits::Split;
pub use targets::{Targets, Task};
pub use welch::Comparison;

use crate::Graph;
use grid::Plan;
pub(crate) use learn::Prediction;
use search::{Search, Trial};

/// Scores every contender on the same splits. It runs in the rayon pool that it is called from, and its result
/// does not depend on the number of threads.
///
/// It costs one Gram run for each bandwidth, and repeats × folds fits for each λ, bandwidth and C.
pub fn evaluate(
    graphs: &[Graph],
    targets: &Targets,
    contenders: &[Contender],
    protocol: &Protocol,
) -> Result<Evaluation, EvaluationError> {
    targets.check(graphs)?;
    let metric = protocol.check(targets.task())?;
    let splits = splits::draw(targets, protocol, metric)?;
    let plan = |contender| Plan::of(contender, graphs, protocol);
    let plans = contenders.iter().map(plan).collect::<Result<Vec<_>, _>>()?;

    let mut cs = protocol.cs.clone();
    cs.sort_by(f64::total_cmp);
    cs.dedup();
    let trial = Trial { targets, splits: &splits, cs: &cs, metric, max_iterations: protocol.max_iterations };
    let sample = Sample::of(0..graphs.len(), Some(targets));
    let (mut kernels, count) = (Vec::new(), plans.len() as f64);
    for (place, (plan, Contender { name, .. })) in (0..).zip(plans.into_iter().zip(contenders)) {
        let monitor = protocol.monitor.part(f64::from(place) / count..f64::from(place + 1) / count);
        kernels.push(match plan {
            Plan::Model(trainer) => {
                model::outcome(name, trainer, graphs, trial, &monitor).map_err(|error| grid::refusal(name, error))?
            }
            Plan::Grid(grid) => {
                let mut search = Search::new(trial, &sample);
                let found = grid.for_each(&monitor, |stack, monitor| search.take(stack, monitor))?;
                search.finish(found)
            }
        });
    }

    let guess =
        |split: &Split| metric.score(targets, &split.test, &Prediction::usual(targets, &split.train(), &split.test));
    let cautions = outcome::shared_cautions(&kernels);
    Ok(Evaluation {
        task: targets.task(),
        metric,
        graphs: graphs.len(),
        classes: targets.class_sizes(),
        seed: protocol.seed,
        cs: cs.clone(),
        baseline: Summary::of(splits.iter().map(guess).collect()),
        comparisons: Comparison::all(&kernels),
        caution_texts: cautions.iter().map(ToString::to_string).collect(),
        cautions,
        names: (0..graphs.len()).map(|graph| targets::name_of(graphs, graph)).collect(),
        targets: targets.values.clone(),
        has_given_splits: protocol.splits.is_some(),
        kernels,
        sample,
        splits,
    })
}
