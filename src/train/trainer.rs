//! From graphs and targets to a predictor.

use fastrand::Rng;
use ndarray::Array1;

use super::calibration::Calibration;
use super::error::TrainingError;
use super::landmarks::Landmarks;
use super::predictor::Predictor;
use super::process::Process;
use super::recipe::Recipe;
use super::responses;
use super::sample::{FINAL_BLOCKS, MOST_GRAPHS, Sampler, first_covariance};
use super::space::{Fixed, Space};
use super::totals::Totals;
use super::tuning::{tune, tune_covariance};
use super::validation::Validation;
use crate::error::round_down;
use crate::evaluate::Targets;
use crate::memory::Shortage;
use crate::{Error, Graph, Kernel, KernelBuilder, Monitor, OptionName, Result};

/// Up to so many graphs the process is exact. Its matrix then takes 800 MB.
const MOST_EXACT: usize = 10_000;
const LANDMARKS: usize = 3000;
/// Outputs that are 0 or 1 repeat exactly, and the likelihood would take that for a lack of noise.
const LEAST_NOISE_OF_CLASSES: f64 = 0.05;
/// For showing progress: tuning takes about so many times as long as its blocks' values alone.
const TUNING_COST: f64 = 15.0;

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
    /// [`Parameter`](crate::Parameter), one of [`Covariance::NAMES`](super::Covariance::NAMES), or `kernel` for all numbers of the walk kernel.
    pub fn fix(mut self, name: impl Into<String>, value: impl Into<Option<f64>>) -> Self {
        self.fixed.push((name.into(), value.into()));
        self
    }

    /// Tunes the kernel on about so many graphs. Default: 4096, or fewer if they are large.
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
        let landmarks = self.landmarks.or((graphs.len() > MOST_EXACT).then_some(LANDMARKS));
        let (kept, monitor) =
            (landmarks.map_or(graphs.len(), |count| count.min(graphs.len())), &builder.runtime.monitor);
        // A model that cannot be held is refused before it is tuned.
        drop(
            builder
                .runtime
                .budget
                .hold(size_of::<f64>() as f64 * (kept as f64).powi(2))
                .map_err(Shortage::of_result)?,
        );
        let (Recipe { spec, lambda }, fixed) = (Recipe::new(builder, graphs)?, Fixed(&self.fixed));
        fixed.check(&spec.parameters())?;
        let spec = spec.with_parameters(&fixed.applied(&spec.parameters()))?;
        let ((responses, scaling), totals) = (responses::standardised(targets), Totals::choose(graphs));
        let mut rng = Rng::with_seed(self.seed);
        let landmarks = (kept < graphs.len()).then(|| Landmarks::draw(targets, kept, &mut rng));
        // Tuning must see the graphs as sparsely as the landmarks stand, and needs a rare class as much as they do.
        let candidates =
            |count: usize| landmarks.as_ref().map_or_else(|| (0..graphs.len()).collect(), |drawn| drawn.first(count));
        let sampler_of = |count: usize| Sampler::new(graphs, candidates(count), &responses, &totals);
        let sampler = sampler_of(kept.max(self.sample.unwrap_or(MOST_GRAPHS)));
        let stages = sampler.stages(self.sample, kept, &mut rng);
        let tuning_work = TUNING_COST * sampler.work(&stages[stages.len() - 1]);
        let tuning_share = tuning_work / (1.0 + tuning_work + sampler.final_work(kept));

        let first = sampler.compute(&stages[0], (builder, spec.clone()), &monitor.part(0.0..0.0))?;
        let least_noise = if targets.class_count() > 0 { LEAST_NOISE_OF_CLASSES } else { 0.0 };
        let prior = (first_covariance(&first), least_noise);
        let space = Space::new(prior, &spec.parameters(), &fixed, lambda, spec.start == spec.stop);
        let (mut first, mut at) = (Some(first), Array1::zeros(space.dimensions));
        for (place, blocks) in stages.iter().enumerate() {
            let share = |done: usize| tuning_share * (done as f64 / stages.len() as f64).powi(2);
            let monitor = monitor.part(share(place)..share(place + 1));
            let compute = |values: &[f64], monitor: &Monitor| {
                sampler.compute(blocks, (builder, spec.with_parameters(values)?), monitor)
            };
            let again = || compute(&space.kernel(&at, |value| value), &monitor.part(0.0..0.0));
            at = tune(&space, (first.take().map_or_else(again, Ok)?, at.clone()), &monitor, compute)?;
        }

        // With three digits, the kernel that is shown is the kernel that is used.
        let short = |value: f64| if value == 0.0 { 0.0 } else { round_down(value.abs(), 3).copysign(value) };
        let kernel = builder.clone().spec(&spec.with_parameters(&space.kernel(&at, short))?).build()?;
        let (members, tuned_on) = (candidates(kept), stages[stages.len() - 1].iter().map(Vec::len).sum());
        let fitted =
            kernel.fit_iter(members.iter().map(|&graph| &graphs[graph])).map_err(|error| error.among(&members))?;
        // The landmarks' own matrix is a triangle, and all graphs are then compared with them.
        let gram_share = if landmarks.is_some() { kept as f64 / (kept + 2 * graphs.len()) as f64 } else { 1.0 };
        let gram_end = tuning_share + (1.0 - tuning_share) * gram_share;
        let gram = fitted.with_monitor(monitor.part(tuning_share..gram_end)).gram()?.values;
        if kept >= FINAL_BLOCKS.1.min(tuned_on) {
            at = tune_covariance(&space, &sampler_of(kept).cut_from(&gram, spec.tolerance, &mut rng), at, monitor)?;
        }
        let prior = (space.covariance(&at), totals);
        let (process, left_out) = match &landmarks {
            None => Process::exact(fitted, gram, prior, &responses, monitor)?,
            Some(drawn) => {
                let rest = monitor.part(gram_end..1.0);
                Process::through_landmarks((fitted, gram), prior, (graphs, &responses), drawn, &rest)?
            }
        };
        let calibration = Calibration::fit(targets, &scaling, &left_out);
        let validation =
            Validation::of(targets, &left_out.graphs, &calibration.apply(&scaling, &left_out.posterior), tuned_on);
        let (kernel, targets) = (process.kernel.clone(), targets.select(&members).into());
        Ok(Predictor { kernel, process: process.into(), targets, scaling, calibration, validation })
    }
}
