//! A contender's Gram matrices, one bandwidth at a time.

use std::ops::RangeInclusive;

use ndarray::{Array3, ArrayView2, Axis};

use super::contender::Source;
use super::protocol::in_three_digits;
use super::{Contender, ContenderKind, EvaluationError, LeftOut, Protocol, Setting, subtree};
use crate::config::Options;
use crate::limits::MAX_GRID;
use crate::memory::Budget;
use crate::train::Trainer;
use crate::{Attribute, Caution, Computed, Error, Graph, Kernel, KernelBuilder, Monitor, Series};

/// How far a given matrix may be from symmetric, once normalised. Some tools' solvers are this rough.
const ASYMMETRY: f64 = 1e-2;
/// A normalised entry of a kernel is at most 1. One past this is no matter of rounding.
const LARGEST_ENTRY: f64 = 2.0;
/// The share of a bandwidth's time that its Gram run is taken to have, for showing progress.
const GRAM_SHARE: f64 = 0.2;

/// The most rounds of the subtree kernel.
const MOST_ROUNDS: u32 = 5;
/// The paper's values of λ suit a kernel whose geometric series begins to diverge in this range.
const USUAL_BOUNDS: RangeInclusive<f64> = 2e-5..=2.0;

/// How a contender will be scored.
pub(super) enum Plan<'a> {
    Grid(Grid<'a>),
    Model(&'a Trainer),
}

pub(super) struct Grid<'a> {
    graphs: &'a [Graph],
    candidates: Candidates<'a>,
    normalize: bool,
    /// The largest so many values of λ that converge are tried.
    most_lambdas: usize,
    found: Found,
}

enum Candidates<'a> {
    Kernels(Vec<Kernel>),
    Matrices(&'a Array3<f64>),
    Subtree,
}

/// Matrices that are in memory together, and what each stands for.
pub(super) struct Stack {
    pub matrices: Array3<f64>,
    pub settings: Vec<Setting>,
    /// What they leave for the fits.
    pub budget: Budget,
}

/// What came to light about a grid.
#[derive(Default)]
pub(super) struct Found {
    pub name: String,
    pub kind: ContenderKind,
    pub left_out: Vec<LeftOut>,
    pub merged_bandwidths: Vec<u64>,
    pub cautions: Vec<Caution>,
}

impl<'a> Plan<'a> {
    /// Checks all that is cheap to check, so that no contender is refused after another's long run.
    pub fn of(contender: &'a Contender, graphs: &'a [Graph], protocol: &Protocol) -> Result<Self, EvaluationError> {
        let mut found = Found { name: contender.name.clone(), ..Found::default() };
        let mut most_lambdas = usize::MAX;
        let candidates = match &contender.source {
            Source::Model(trainer) => return Ok(Self::Model(trainer)),
            Source::Subtree => Candidates::Subtree,
            Source::Matrices(matrices) => check_matrices(matrices, graphs.len())
                .map(|()| Candidates::Matrices(matrices))
                .map_err(|problem| EvaluationError::InvalidMatrix { name: contender.name.clone(), problem })?,
            Source::Kernel(builder) => {
                let mut builder = builder
                    .clone()
                    .normalize(contender.normalize)
                    .skip_refused(false)
                    .monitor(protocol.monitor.clone());
                let options = &mut builder.options;
                let attribute = *options.attribute.get_or_insert(Attribute::Core);
                let mut has_usual_grid = false;
                if options.lambdas.is_none() && options.marginalized.is_none() && !contender.automatic_lambda {
                    let exponential = options.series == Some(Series::Exponential);
                    let grid = if exponential { &protocol.exponential_lambdas } else { &protocol.geometric_lambdas };
                    options.lambdas = Some(grid.clone());
                    has_usual_grid = Protocol::is_usual_grid(grid);
                    most_lambdas =
                        protocol.most_geometric_lambdas.filter(|_| !exponential).map_or(usize::MAX, usize::from);
                }
                if let Some(lambdas) = &mut options.lambdas {
                    lambdas.sort_by(f64::total_cmp);
                    lambdas.dedup();
                }
                let bandwidths = match &contender.bandwidths {
                    Some(given) => given.clone(),
                    None if attribute.is_ordered() && options.bandwidth.is_none() && options.shape.is_none() => {
                        protocol.bandwidths.clone()
                    }
                    None => vec![options.band(false).1.into()],
                };
                let narrowest = bandwidths.iter().copied().min().filter(|_| has_usual_grid);
                let builder = narrowest.into_iter().try_fold(builder, |builder, band| to_scale(builder, band, graphs));
                let merged = &mut found.merged_bandwidths;
                let kernels = builder.and_then(|builder| by_bandwidth(builder, bandwidths, graphs, merged));
                Candidates::Kernels(kernels.map_err(|error| refusal(&contender.name, error))?)
            }
        };
        found.kind = match candidates {
            Candidates::Kernels(_) => ContenderKind::Kernel,
            Candidates::Matrices(_) => ContenderKind::Matrices,
            Candidates::Subtree => ContenderKind::Subtree,
        };
        Ok(Self::Grid(Grid { graphs, candidates, normalize: contender.normalize, most_lambdas, found }))
    }
}

impl Grid<'_> {
    /// `take` gets a monitor for its share of the work.
    pub fn for_each(
        mut self,
        monitor: &Monitor,
        mut take: impl FnMut(&Stack, &Monitor) -> Result<(), Error>,
    ) -> Result<Found, EvaluationError> {
        let (name, found) = (self.found.name.clone(), &mut self.found);
        let stage =
            |index: usize, count: usize| monitor.part(index as f64 / count as f64..(index + 1) as f64 / count as f64);
        let outcome = match self.candidates {
            Candidates::Subtree => {
                let sum = Budget::default().zeroed((1, self.graphs.len(), self.graphs.len()));
                sum.and_then(|(mut sum, _held)| {
                    (0..=MOST_ROUNDS).try_for_each(|round| {
                        subtree::add_round(self.graphs, round as usize, sum.index_axis_mut(Axis(0), 0));
                        let setting = Setting { depth: Some(round), ..Setting::default() };
                        let stack = Stack::of(sum.index_axis(Axis(0), 0), setting, self.normalize)?;
                        take(&stack, &stage(round as usize, MOST_ROUNDS as usize + 1))
                    })
                })
            }
            Candidates::Matrices(matrices) => matrices.outer_iter().enumerate().try_for_each(|(index, matrix)| {
                let setting = Setting { matrix: Some(index), ..Setting::default() };
                take(&Stack::of(matrix, setting, self.normalize)?, &stage(index, matrices.len_of(Axis(0))))
            }),
            Candidates::Kernels(kernels) => {
                let (count, mut any, mut last_refusal) = (kernels.len(), false, None);
                let outcome = kernels.into_iter().enumerate().try_for_each(|(index, mut kernel)| {
                    kernel.runtime.monitor = stage(index, count).part(0.0..GRAM_SHARE);
                    match compute(kernel, self.graphs, self.most_lambdas, found) {
                        Err(error) if refused_lambdas(&error).is_some() => last_refusal = Some(error),
                        stack => any = take(&stack?, &stage(index, count).part(GRAM_SHARE..1.0)).map(|()| true)?,
                    }
                    Ok(())
                });
                outcome.and(last_refusal.filter(|_| !any).map_or(Ok(()), Err))
            }
        };
        outcome.map(|()| self.found).map_err(|error| refusal(&name, error))
    }
}

pub(super) fn refusal(name: &str, error: Error) -> EvaluationError {
    match error {
        Error::Cancelled => EvaluationError::Cancelled,
        error => EvaluationError::Kernel { name: name.into(), error },
    }
}

/// Weights and linear factors can put a kernel on any scale. Where its bound on λ is unusual, the values of λ move by
/// the power of ten that brings the bound nearest to their 0.1.
fn to_scale(mut builder: KernelBuilder, bandwidth: u64, graphs: &[Graph]) -> Result<KernelBuilder, Error> {
    let radius = builder.clone().bandwidth(bandwidth).build()?.spectral_radius(graphs)?;
    if let Some(bound) = radius.map(|largest| largest.radius.recip()).filter(|bound| !USUAL_BOUNDS.contains(bound)) {
        let moved = |lambda: &mut f64| *lambda = in_three_digits(*lambda * 10f64.powf(bound.log10().round() + 1.0));
        builder.options.lambdas.iter_mut().flatten().for_each(moved);
    }
    Ok(builder)
}

/// A kernel for each bandwidth that gives another matrix. Those below the least gap between two attribute values
/// all match equal values and no others; any two others weigh that gap differently.
fn by_bandwidth(
    builder: KernelBuilder,
    mut bandwidths: Vec<u64>,
    graphs: &[Graph],
    merged: &mut Vec<u64>,
) -> Result<Vec<Kernel>, Error> {
    bandwidths.sort_unstable();
    bandwidths.dedup();
    let Some(&widest) = bandwidths.last().filter(|_| bandwidths.len() <= MAX_GRID) else {
        return Err(Error::option(crate::OptionName::Bandwidth, format!("give 1 to {MAX_GRID} values")));
    };
    let shared = builder.clone().bandwidth(widest).build()?;
    let mut mildest = shared.options.clone();
    mildest.bandwidth = Some(bandwidths[0]);
    mildest.lambdas.iter_mut().for_each(|lambdas| lambdas.truncate(1));
    // What the narrowest band refuses at the smallest λ, all refuse.
    KernelBuilder { options: mildest, ..builder.clone() }.build()?.fit(graphs)?;
    let mut values = Vec::new();
    for (graph, attributes) in graphs.iter().zip(shared.attributes(graphs)?) {
        // Only per-visit matching compares a vertex that no walk passes.
        let counts =
            |vertex: usize| shared.options.is_per_visit() || graph.directed || !graph.arcs_of(vertex).is_empty();
        values.extend((0..attributes.len()).filter(|&vertex| counts(vertex)).map(|vertex| attributes[vertex]));
    }
    values.sort_unstable();
    values.dedup();
    let least_gap = values.windows(2).map(|pair| pair[0].abs_diff(pair[1])).min().unwrap_or(u64::MAX);
    let narrow = bandwidths.partition_point(|&bandwidth| bandwidth < least_gap && shared.options.shape.is_none());
    merged.extend(bandwidths.drain(1..narrow.max(1)));
    let at =
        |bandwidth| builder.clone().bandwidth(bandwidth).build().map(|checked| shared.with_options(checked.options));
    bandwidths.into_iter().map(at).collect()
}

/// The values of λ for which a refusal holds, if another may be accepted.
fn refused_lambdas(error: &Error) -> Option<RangeInclusive<f64>> {
    match *error {
        Error::Underflow { lambda, .. } => Some(0.0..=lambda),
        Error::Diverges { lambda, bound, .. } => Some(lambda.min(bound)..=f64::INFINITY),
        Error::Inaccurate { lambda, .. }
        | Error::TermsCancel { lambda, .. }
        | Error::Overflow { lambda, .. }
        | Error::NotConverged { lambda, .. }
        | Error::Stalled { lambda, .. } => Some(lambda..=f64::INFINITY),
        _ => None,
    }
}

/// All values of λ in one run, without those that are refused.
fn compute(mut kernel: Kernel, graphs: &[Graph], most_lambdas: usize, found: &mut Found) -> Result<Stack, Error> {
    loop {
        let mut largest = kernel.clone();
        largest.options.lambdas.iter_mut().for_each(|all| drop(all.drain(..all.len().saturating_sub(most_lambdas))));
        let error = match largest.fit(graphs).and_then(|fitted| fitted.per_lambda().gram()) {
            Ok(Computed { mut values, report, .. }) => {
                if !kernel.options.normalize {
                    values.outer_iter_mut().for_each(|mut matrix| matrix *= mean_normaliser(matrix.view()).powi(2));
                }
                // A grid reaches degenerate values of λ on purpose.
                for caution in report.cautions {
                    if !caution.is_degeneracy() && !found.cautions.contains(&caution) {
                        found.cautions.push(caution);
                    }
                }
                let setting = |&lambda| Setting {
                    attribute: Some(report.settings.attribute),
                    series: Some(report.settings.series),
                    bandwidth: Some(report.settings.bandwidth.into()),
                    lambda: Some(lambda),
                    ..Setting::default()
                };
                let settings = report.settings.lambdas.iter().map(setting).collect();
                let budget = kernel.runtime.budget.beside(values.len() * size_of::<f64>());
                return Ok(Stack { matrices: values, settings, budget });
            }
            Err(error) => error,
        };
        let Options { lambdas: Some(lambdas), bandwidth: Some(bandwidth), .. } = &mut kernel.options else {
            return Err(error);
        };
        let Some(range) = refused_lambdas(&error) else { return Err(error) };
        let mut refused: Vec<f64> = lambdas.extract_if(.., |lambda| range.contains(lambda)).collect();
        if refused.is_empty() {
            return Err(error);
        }
        let bound = if let Error::Diverges { bound, .. } = error { Some(bound) } else { None };
        // A λ right at the bound is refused only in a second round.
        let same = |last: &mut LeftOut| {
            let is_same_end = range.contains(&last.lambdas[0]);
            last.bandwidth == *bandwidth && last.bound.is_some() == bound.is_some() && is_same_end
        };
        refused.extend(found.left_out.pop_if(same).into_iter().flat_map(|last| last.lambdas));
        refused.sort_by(f64::total_cmp);
        found.left_out.push(LeftOut { bandwidth: *bandwidth, lambdas: refused, bound, reason: error.message() });
        if lambdas.is_empty() {
            return Err(error);
        }
    }
}

fn normaliser(own: f64) -> f64 {
    if own > 0.0 { own.sqrt().recip() } else { 0.0 }
}

fn mean_normaliser(matrix: ArrayView2<'_, f64>) -> f64 {
    normaliser(matrix.diag().iter().map(|own| own / matrix.nrows() as f64).sum())
}

impl Stack {
    /// One matrix, made symmetric, and normalised or else divided by the mean of its diagonal.
    fn of(matrix: ArrayView2<'_, f64>, setting: Setting, normalize: bool) -> Result<Self, Error> {
        let shared = mean_normaliser(matrix);
        let scales = matrix.diag().mapv(|own| if normalize { normaliser(own) } else { shared });
        let (mut matrices, _held) = Budget::default().zeroed((1, scales.len(), scales.len()))?;
        for ((_, row, column), entry) in matrices.indexed_iter_mut() {
            let (low, high) = (row.min(column), row.max(column));
            *entry = (matrix[(low, high)] / 2.0 + matrix[(high, low)] / 2.0) * scales[low] * scales[high];
        }
        Ok(Self { matrices, settings: vec![setting], budget: Budget::default() })
    }
}

fn check_matrices(matrices: &Array3<f64>, graphs: usize) -> Result<(), String> {
    let (count, rows, columns) = matrices.dim();
    if count == 0 {
        return Err("holds no matrix".into());
    }
    if (rows, columns) != (graphs, graphs) {
        return Err(format!(
            "is {rows} × {columns}, and there are {graphs} graphs; give their Gram matrix, in their order"
        ));
    }
    for (index, matrix) in matrices.outer_iter().enumerate() {
        let of = if count > 1 { format!(" of matrix {index}") } else { String::new() };
        if let Some((place, value)) = matrix.indexed_iter().find(|(_, value)| !value.is_finite()) {
            return Err(format!("entry {place:?}{of} is {value}; every entry must be finite"));
        }
        let roots = matrix.diag().mapv(|own| own.max(0.0).sqrt());
        for ((row, column), &value) in matrix.indexed_iter() {
            let (size, mirrored) = (roots[row] * roots[column], matrix[(column, row)]);
            if value.abs() > LARGEST_ENTRY * size {
                return Err(format!(
                    "entry ({row}, {column}){of} is {value}, with {} and {} on the diagonal, which no kernel has. \
                     If these are distances, give exp(−γ · distance)",
                    matrix[(row, row)],
                    matrix[(column, column)]
                ));
            }
            if (value - mirrored).abs() > ASYMMETRY * size {
                return Err(format!(
                    "entry ({row}, {column}){of} is {value} and its mirror image {mirrored}; give a symmetric matrix"
                ));
            }
        }
    }
    Ok(())
}
