//! From graphs and targets to a predictor.

use fastrand::Rng;
use ndarray::{Array1, Array2, Array3};
use rayon::prelude::*;

use super::blocks::Fingerprints;
use super::calibration::Calibration;
use super::covariance::Covariance;
use super::error::TrainingError;
use super::knob;
use super::likelihood::Block;
use super::predictor::Predictor;
use super::process::Process;
use super::recipe::Recipe;
use super::responses;
use super::space::{Fixed, Space};
use super::totals::Totals;
use super::tuning::{tune, tune_covariance};
use super::validation::Validation;
use crate::error::round_down;
use crate::evaluate::Targets;
use crate::{Error, Graph, Kernel, KernelBuilder, KernelSpec, Monitor, OptionName, Result, Verify};

/// Up to so many graphs the process is exact. Its matrix then takes 800 MB.
const MOST_EXACT: usize = 10_000;
const LANDMARKS: usize = 3000;
/// The pairs of vertices that one step of tuning may compare, unless the final matrix costs over 100 times as much.
const TUNING_WORK: f64 = 4e7;
const TUNING_SHARE: f64 = 0.01;
/// The covariance is tuned once more on the final matrix, in so many blocks of at most this size.
const FINAL_BLOCKS: (usize, usize) = (4, 512);

/// How a model is trained. The default needs nothing but the graphs.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Trainer {
    pub(crate) kernel: KernelBuilder,
    fixed: Vec<(String, Option<f64>)>,
    sample: Option<usize>,
    landmarks: Option<usize>,
    seed: u64,
}

impl Trainer {
    /// Takes the options that `kernel` gives and chooses the others. A λ that it gives is fixed, and the numbers in its
    /// expressions and tables are where tuning starts. It also says where the work runs.
    pub fn new(kernel: KernelBuilder) -> Self {
        Self { kernel, ..Self::default() }
    }

    /// Keeps a number from being tuned, at `value` or else where it would start. The name is that of a
    /// [`Parameter`](crate::Parameter), one of [`Covariance::NAMES`], or `kernel` for all numbers of the walk kernel.
    pub fn fix(mut self, name: impl Into<String>, value: impl Into<Option<f64>>) -> Self {
        self.fixed.push((name.into(), value.into()));
        self
    }

    /// Tunes the kernel on about so many graphs. Default: 2048, or fewer if they are large.
    pub fn sample(self, graphs: impl Into<Option<usize>>) -> Self {
        Self { sample: graphs.into(), ..self }
    }

    /// Predicts through so many of the graphs, if there are more. Default: 3000, where there are over 10,000.
    pub fn landmarks(self, graphs: impl Into<Option<usize>>) -> Self {
        Self { landmarks: graphs.into(), ..self }
    }

    /// Decides the sample and the landmarks. Default: 0.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Tunes the kernel, and fits a Gaussian process on it. The result does not depend on the number of threads.
    ///
    /// It costs the Gram matrix, or the cross matrix with the landmarks, and a few runs with derivatives on the sample.
    pub fn train(&self, graphs: &[Graph], targets: &Targets) -> Result<Predictor, TrainingError> {
        targets.check(graphs).map_err(TrainingError::Targets)?;
        self.train_unchecked(graphs, targets).map_err(TrainingError::Kernel)
    }

    /// For part of a set whose targets have been checked.
    pub(crate) fn train_unchecked(&self, graphs: &[Graph], targets: &Targets) -> Result<Predictor> {
        for (option, count) in [(OptionName::Sample, self.sample), (OptionName::Landmarks, self.landmarks)] {
            if count.is_some_and(|count| count < 2) {
                return Err(Error::option(option, "must be at least 2"));
            }
        }
        let Kernel { options, runtime } = self.kernel.clone().skip_refused(false).build()?;
        let builder = KernelBuilder { options, runtime: runtime.clone(), threads: None };
        runtime.install(|| self.run(&builder, graphs, targets))
    }

    fn run(&self, builder: &KernelBuilder, graphs: &[Graph], targets: &Targets) -> Result<Predictor> {
        let began = std::time::Instant::now();
        let trace = |what: &str| if knob("TRACE", 0.0) > 0.0 { eprintln!("{what} {:.2?}", began.elapsed()) };
        let (Recipe { spec, lambda }, fixed) = (Recipe::new(builder, graphs)?, Fixed(&self.fixed));
        fixed.check(&spec.parameters())?;
        let spec = spec.with_parameters(&fixed.applied(&spec.parameters()))?;
        let landmarks = self.landmarks.or((graphs.len() > MOST_EXACT).then_some(LANDMARKS));
        let kept = landmarks.map_or(graphs.len(), |count| count.min(graphs.len()));
        // A model that cannot be held is refused before it is tuned.
        drop(builder.runtime.budget.hold(8.0 * (kept as f64).powi(2)).map_err(|shortage| shortage.of_result())?);
        let ((responses, scaling), mut rng) = (responses::standardised(targets), Rng::with_seed(self.seed));
        let (fingerprints, totals) = (Fingerprints::of(graphs), Totals::choose(graphs));
        let sample = self.sample_of(graphs, kept, &fingerprints, &mut rng);
        let tuned_on = sample.iter().map(Vec::len).sum();
        trace("sample");

        // A step with derivatives costs about three matrices, and about six are taken.
        let tuning_work = 9.0 * sample.iter().map(|block| block.len().pow(2) as f64).sum::<f64>();
        let share = tuning_work / (tuning_work + kept as f64 * (graphs.len() as f64 - kept as f64 / 2.0));
        let (monitor, tuning) = (&builder.runtime.monitor, Tuning { builder, spec: &spec, graphs, sample, totals: &totals, responses: &responses });
        let first = tuning.blocks(&fixed.applied(&spec.parameters()), &monitor.part(0.0..0.0))?;
        trace("first");
        let space = Space::new(first_covariance(&first), &spec.parameters(), &fixed, lambda, spec.start == spec.stop);
        let at = tune(&space, first, &monitor.part(0.0..share), |values, monitor| tuning.blocks(values, monitor))?;
        trace("tuned");

        // With three digits, the kernel that is shown is the kernel that is used.
        let short = |value: f64| if value == 0.0 { 0.0 } else { round_down(value.abs(), 3).copysign(value) };
        let kernel = builder.clone().spec(&spec.with_parameters(&space.kernel(&at, short))?).build()?;
        let (mut order, rest) = (Vec::from_iter(0..graphs.len()), monitor.part(share..1.0));
        let (members, (process, left_out)) = if kept == graphs.len() {
            let fitted = kernel.fit(graphs)?;
            let gram = fitted.with_monitor(rest).gram()?.values;
            trace("gram");
            let blocks = fingerprints.blocks(FINAL_BLOCKS.1, &mut rng);
            let block = |members: &Vec<usize>| Block {
                gram: Array2::from_shape_fn((members.len(), members.len()), |(i, j)| gram[(members[i], members[j])]),
                derivatives: Array3::zeros((0, 0, 0)),
                profiles: totals.profiles(members.iter().map(|&graph| &graphs[graph]), members.iter().map(|&graph| gram[(graph, graph)])),
                responses: responses::of_graphs(&responses, members),
                tolerance: spec.tolerance,
            };
            let at = tune_covariance(&space, &Vec::from_iter(blocks.iter().take(FINAL_BLOCKS.0).map(block)), at, monitor)?;
            trace("retuned");
            (order, Process::exact(fitted, gram, (space.covariance(&at), totals), &responses, monitor)?)
        } else {
            rng.shuffle(&mut order);
            let members = choose_landmarks(targets, &order, kept, &mut rng);
            let fitted = kernel.fit_iter(members.iter().map(|&graph| &graphs[graph]))?;
            (members, Process::through_landmarks(fitted, (space.covariance(&at), totals), (graphs, &responses), &order, &rest)?)
        };
        trace("process");
        if knob("TRACE", 0.0) > 0.0 && targets.class_count() == 0 {
            let errors = &left_out.posterior.means.column(0) - &responses::of_graphs(&responses, &left_out.graphs).row(0);
            eprintln!("NLPD {:.4}", 0.5 * (errors.pow2() / &left_out.posterior.variances + left_out.posterior.variances.ln()).mean().unwrap());
        }
        let calibration = Calibration::fit(targets, &scaling, &left_out);
        let found = calibration.apply(&scaling, &left_out.posterior);
        Ok(Predictor {
            kernel: process.kernel.clone(),
            process: process.into(),
            targets: targets.select(&members).into(),
            validation: Validation::of(targets, &left_out.graphs, &found, tuned_on),
            scaling,
            calibration,
        })
    }

    /// The blocks to tune on. The final matrix has `kept` columns.
    fn sample_of(&self, graphs: &[Graph], kept: usize, fingerprints: &Fingerprints, rng: &mut Rng) -> Vec<Vec<usize>> {
        let vertices = |block: &[usize]| block.iter().map(|&graph| graphs[graph].vertex_count() as f64).sum::<f64>();
        let all = vertices(&Vec::from_iter(0..graphs.len()));
        let (mut work, mut count) = match self.sample {
            Some(count) => (f64::INFINITY, count),
            None => (TUNING_WORK.max(TUNING_SHARE * all * all / 2.0 * kept as f64 / graphs.len() as f64), knob("SAMPLE", 2048.0) as usize),
        };
        let mut blocks = fingerprints.blocks((knob("BLOCK", 128.0) as usize).min(count), rng);
        let mut is_first = true;
        blocks.retain(|block| {
            let cost = vertices(block).powi(2) / 2.0;
            let fits = std::mem::take(&mut is_first) || cost <= work && block.len() <= count;
            if fits {
                (work, count) = (work - cost, count.saturating_sub(block.len()));
            }
            fits
        });
        blocks
    }
}

/// What the steps of tuning share.
struct Tuning<'a> {
    builder: &'a KernelBuilder,
    spec: &'a KernelSpec,
    graphs: &'a [Graph],
    sample: Vec<Vec<usize>>,
    totals: &'a Totals,
    responses: &'a Array2<f64>,
}

impl Tuning<'_> {
    /// The sample's matrices and their derivatives, at these values of the kernel's numbers.
    fn blocks(&self, values: &[f64], monitor: &Monitor) -> Result<Vec<Block>> {
        let tolerance = knob("TOL", 1e-5).max(self.spec.tolerance);
        let builder = self.builder.clone().spec(&self.spec.with_parameters(values)?).tolerance(tolerance);
        // A wrong value here could only cost a worse choice. The final matrix is verified.
        let kernel = builder.verify(Verify::Off).monitor(monitor.clone()).build()?;
        let block = |members: &Vec<usize>| {
            let graphs = || members.iter().map(|&graph| &self.graphs[graph]);
            let found = kernel.fit_iter(graphs()).and_then(|fitted| fitted.gradient());
            let found = found.map_err(|mut error| {
                error.graph_mut().into_iter().for_each(|graph| graph.index = members[graph.index]);
                error
            })?;
            let responses = responses::of_graphs(self.responses, members);
            let profiles = self.totals.profiles(graphs(), found.values.diag().iter().copied());
            Ok(Block { gram: found.values, derivatives: found.derivatives, profiles, responses, tolerance })
        };
        self.sample.par_iter().with_max_len(1).map(block).collect()
    }
}

/// The middle of the prior, for the scale that the kernel has.
fn first_covariance(blocks: &[Block]) -> Covariance {
    let own = Array1::from_iter(blocks.iter().flat_map(|block| block.gram.diag().to_vec()));
    let scale = own.mean().filter(|&mean| mean > 0.0).unwrap_or(1.0);
    Covariance::of([0.3 / scale, 1.0, 1.0 / scale, 0.5, 0.3, 0.3, 0.5, 0.02, 0.02 / scale])
}

/// At random, with as many from each class as it can give, so that a rare class is not lost.
fn choose_landmarks(targets: &Targets, order: &[usize], count: usize, rng: &mut Rng) -> Vec<usize> {
    let mut strata = targets.strata(order.iter().copied());
    // The graphs that are validated come first in the order, and must be no likelier to be landmarks than any other.
    strata.iter_mut().for_each(|members| rng.shuffle(members));
    let mut ranked: Vec<(usize, usize)> = strata.into_iter().flat_map(|members| members.into_iter().enumerate()).collect();
    ranked.sort_unstable();
    let mut chosen: Vec<usize> = ranked[..count].iter().map(|&(_, graph)| graph).collect();
    chosen.sort_unstable();
    chosen
}
