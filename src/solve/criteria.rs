//! What each pair of a block must meet under the accuracy promise, and its value once it has.

use std::f64::consts::LN_2;

use crate::config::Matrix;
use crate::context::Context;
use crate::plan::{lanczos_applies, rounding};
use crate::prepare::{Form, Precision, SelfKernel, UniqueGraph};
use crate::routes::Pairs;
use crate::series::{ConvergenceCheck, Goal, KrylovScalars, Scaled, Tolerances, leading_exponent, times_power_of_two};

/// Values beyond 2 to this power, or below its reciprocal, are kept shifted. Two of them multiply to a normal f64.
const SHIFT_FROM: f64 = 430.0;
/// The share of the tolerance for truncation: in an entry, and in a value that entries are measured by.
const TRUNCATION_SHARE: f64 = 0.5;
const STRICT_TRUNCATION_SHARE: f64 = 1.0 / 16.0;
/// Stands for a Cauchy–Schwarz bound that says nothing, and still makes finite products with the tolerance.
const NO_CEILING: f64 = 1e300;
/// A shift that makes any sum 0. It is for terms that cancel exactly, whose rounding alone could overflow.
const OUT_OF_SIGHT: f64 = 1e9;

/// What a solve is for, which sets how close it must be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Purpose {
    Entry,
    /// An entry that another is held to.
    Verification,
    /// A graph with itself, before anything is known of its value.
    SelfKernel,
}

/// The shift of a self-kernel of about 2 to this power.
pub(crate) fn shift_for(exponent: f64) -> f64 {
    if exponent.abs() > SHIFT_FROM && exponent.is_finite() { (exponent / 2.0).round() } else { 0.0 }
}

/// About the natural logarithm of the factor by which a graph's terms with itself grow.
pub(crate) fn log_growth(context: Context<'_>, graph: &UniqueGraph, lambda: f64) -> f64 {
    let Context { spec, series, .. } = context;
    // Heat on a Cartesian product only decays, and Lanczos's form of it has no terms that cancel.
    let is_heat = spec.is_cartesian() && matches!(spec.matrix, Matrix::Laplacian | Matrix::NormalizedLaplacian);
    if is_heat && graph.operator().form == Form::Symmetric && lanczos_applies(context, Form::Symmetric) {
        return 0.0;
    }
    series.log_growth(lambda * spec.pair_radius(graph.radius.root, graph.radius.root))
}

#[derive(Debug, Default)]
pub(crate) struct Criteria {
    pub check: ConvergenceCheck,
    /// The length-0 term of each pair.
    pub length_0: Vec<f64>,
    column_values: Vec<f64>,
}

/// Fills a row-major table with `combine` of each row's and each column's value.
#[inline(always)]
fn tabulate(
    table: &mut [f64],
    (pairs, scratch): (Pairs<'_>, &mut Vec<f64>),
    value: impl Fn(&UniqueGraph) -> f64,
    combine: impl Fn(f64, f64) -> f64,
) {
    scratch.clear();
    scratch.extend(pairs.columns.graphs.iter().map(|graph| value(graph)));
    for (row, graph) in table.chunks_mut(scratch.len()).zip(&pairs.rows.graphs) {
        let own = value(graph);
        row.iter_mut().zip(&*scratch).for_each(|(cell, &other)| *cell = combine(own, other));
    }
}

fn product(a: f64, b: f64) -> f64 {
    a * b
}

impl Criteria {
    /// `length_0` has each pair's walks of length 0 without the scales, if the route has found them in f64.
    pub fn set(
        &mut self,
        context: Context<'_>,
        pairs: Pairs<'_>,
        precision: Precision,
        purpose: Purpose,
        length_0: Option<&[f64]>,
    ) {
        let (spec, series) = (context.spec, context.series);
        let signed = pairs.rows.signed || pairs.columns.signed || spec.is_cartesian();
        let rounding = rounding(context, pairs, precision);
        let truncation =
            series.tolerance * if purpose == Purpose::Entry { TRUNCATION_SHARE } else { STRICT_TRUNCATION_SHARE };
        let total = series.tolerance.min(2.0 * truncation + rounding);
        let tolerances = Tolerances { truncation, total, rounding, roundoff: precision.roundoff(), signed };
        self.check.reset(pairs.len(), series.lambdas.len(), tolerances);
        self.set_bounds(context, pairs, precision);
        self.set_length_0(context, pairs, length_0);

        // Signed and normalised entries are measured against the two self-kernels alone.
        let has_own_size = purpose == Purpose::SelfKernel || !(signed || spec.normalize);
        let is_walks_alone = purpose == Purpose::SelfKernel && !signed;
        // The promise allows f64's rounding of the result. A self-kernel's walks bound entries by their root.
        let unresolved = if is_walks_alone { SelfKernel::UNRESOLVED_WALKS } else { f64::EPSILON };
        let (sizes, share) = (|| self.length_0.iter().map(|length_0| length_0.abs()), unresolved / series.tolerance);
        self.check.goal(Goal::Slack).iter_mut().zip(sizes()).for_each(|(slack, size)| *slack = size * share);
        let floors = &mut self.check.goal(Goal::Floor)[..pairs.len()];
        match has_own_size {
            true if is_walks_alone => {}
            true => floors.iter_mut().zip(sizes()).for_each(|(floor, size)| *floor = size),
            false => floors.fill(f64::INFINITY),
        }
        for lambda in 0..series.lambdas.len() {
            match purpose {
                Purpose::SelfKernel => self.expect_self_kernel(context, pairs.get(0).0, lambda),
                _ => self.set_ceilings(context, pairs, lambda),
            }
        }
    }

    fn set_bounds(&mut self, context: Context<'_>, pairs: Pairs<'_>, precision: Precision) {
        let (Self { check, column_values, .. }, radius) = (self, |a, b| context.spec.pair_radius(a, b));
        tabulate(check.goal(Goal::Radius), (pairs, column_values), |graph| graph.radius.root, radius);
        tabulate(check.goal(Goal::Unit), (pairs, column_values), |graph| graph.unit(precision), radius);
        tabulate(check.goal(Goal::Scale), (pairs, column_values), |graph| graph.operator().scale, product);
        if pairs.form() != Form::Symmetric {
            let envelope =
                |graph: &UniqueGraph| graph.prepared.start_norm * graph.prepared.stop_norm * graph.radius.transient;
            tabulate(check.goal(Goal::StartNorm), (pairs, column_values), |graph| graph.prepared.start_norm, product);
            tabulate(check.goal(Goal::Envelope), (pairs, column_values), envelope, product);
            // Per visit, the transient holds for any vector only if each vertex matches itself by 1.
            let similarity = context.similarity();
            let is_unknown =
                similarity.per_visit && similarity.vertex_kernel.iter().any(|kernel| kernel.factor_at.is_some());
            let sensitivity = |graph: &UniqueGraph| match is_unknown {
                true => f64::INFINITY,
                false => graph.prepared.start_norm * graph.radius.transient,
            };
            tabulate(check.goal(Goal::Sensitivity), (pairs, column_values), sensitivity, product);
        }
    }

    fn set_length_0(&mut self, context: Context<'_>, pairs: Pairs<'_>, found: Option<&[f64]>) {
        let (Self { check, length_0, column_values }, weight) = (self, context.series.weight(0));
        length_0.clear();
        length_0.resize(pairs.len(), 0.0);
        if weight == 0.0 {
            return;
        }
        if found.is_none() && !context.spec.is_per_visit() {
            let ends = |graph: &UniqueGraph| graph.operator().scale * graph.prepared.ends;
            return tabulate(length_0, (pairs, column_values), ends, |a, b| a * b * weight);
        }
        for (pair, (a, b)) in pairs.iter().enumerate() {
            let matched =
                found.map_or_else(|| a.prepared.matched_ends(&b.prepared, context.similarity()), |found| found[pair]);
            length_0[pair] = matched * check.goal(Goal::Scale)[pair] * weight;
        }
    }

    /// By Cauchy–Schwarz no entry exceeds the geometric mean of two self-kernels, and the promise is measured by it.
    fn set_ceilings(&mut self, context: Context<'_>, pairs: Pairs<'_>, lambda: usize) {
        let signed = self.check.tolerances.signed;
        let root = |own: &SelfKernel| if signed { own.total_root } else { own.walks_root };
        let Self { check, column_values, .. } = self;
        if !(pairs.rows.is_extreme || pairs.columns.is_extreme) {
            return tabulate(
                check.ceilings(lambda),
                (pairs, column_values),
                |graph| root(&graph.self_kernels()[lambda]),
                product,
            );
        }
        for (pair, (a, b)) in pairs.iter().enumerate() {
            let cancels = [a, b].iter().any(|graph| graph.operator().signed && graph.self_kernels()[lambda].vanishes);
            let (a, b) = (&a.self_kernels()[lambda], &b.self_kernels()[lambda]);
            // Only a normalised entry may stay shifted.
            let (kept, undone) =
                if context.spec.normalize { (a.shift + b.shift, 0.0) } else { (0.0, a.shift + b.shift) };
            let ceiling =
                if a.vanishes || b.vanishes { NO_CEILING } else { times_power_of_two(root(a) * root(b), undone) };
            check.ceilings(lambda)[pair] = ceiling.min(NO_CEILING);
            if cancels || a.shift != 0.0 || b.shift != 0.0 {
                check.shifts(lambda)[pair] = if cancels { OUT_OF_SIGHT } else { kept };
            }
        }
    }

    /// Shifts a self-kernel by what the bound on the radius says of its size.
    fn expect_self_kernel(&mut self, context: Context<'_>, graph: &UniqueGraph, index: usize) {
        let (lambda, root) = (context.series.lambdas[index], graph.radius.root);
        let first_step =
            if context.series.min_length > 0 && root > 0.0 { (lambda * root * root).min(1.0) } else { 1.0 };
        let exponent =
            2.0 * graph.prepared.ends_norm().log2() + first_step.log2() + log_growth(context, graph, lambda) / LN_2;
        self.check.ceilings(index)[0] = f64::INFINITY;
        self.shift_self_kernel(index, exponent);
    }

    /// Shifts a self-kernel by its largest term so far, which a bound can miss by any factor in a long series.
    pub fn follow_terms(&mut self, context: Context<'_>, krylov: &KrylovScalars) {
        let (unit, scale) = (self.check.goal(Goal::Unit)[0], Scaled::from(self.check.goal(Goal::Scale)[0]));
        for (index, &lambda) in context.series.lambdas.iter().enumerate() {
            let walks = leading_exponent(context.series, krylov, lambda * unit) + scale.exponent().unwrap_or(0.0);
            self.shift_self_kernel(
                index,
                Scaled::from(self.length_0[0]).exponent().map_or(walks, |own| own.max(walks)),
            );
        }
    }

    fn shift_self_kernel(&mut self, lambda: usize, exponent: f64) {
        if shift_for(exponent) != 0.0 || self.check.is_shifted() {
            self.check.shifts(lambda)[0] = 2.0 * shift_for(exponent);
        }
    }

    /// The first pair whose settled walks break Cauchy–Schwarz, which no positive semi-definite kernel does.
    pub fn first_inconsistent(&self, context: Context<'_>) -> Option<usize> {
        // The entry and each self-kernel may be off by the tolerance, and a sum by some ulps of its length-0 term.
        let (room, of_length_0) =
            (1.0 + 4.0 * context.series.tolerance, f64::from(self.check.tolerances.signed) + 1e-14);
        let obeys = |walks: f64, ceiling: f64, length_0: f64| {
            walks.abs() <= ceiling * room + length_0.abs() * of_length_0 + 1e-290 || ceiling >= NO_CEILING
        };
        (0..context.series.lambdas.len()).find_map(|lambda| {
            let (walks, ceilings) = (self.check.walks(lambda), self.check.ceilings_of(lambda));
            let unshifted = walks.iter().zip(ceilings).zip(&self.length_0);
            if !self.check.is_shifted()
                && unshifted.fold(true, |all, ((&walks, &ceiling), &length_0)| all & obeys(walks, ceiling, length_0))
            {
                return None;
            }
            (0..self.length_0.len())
                .find(|&pair| !obeys(walks[pair], ceilings[pair], self.shifted_length_0(lambda, pair)))
        })
    }

    #[inline]
    fn shifted_length_0(&self, lambda: usize, pair: usize) -> f64 {
        match self.check.is_shifted() {
            true => times_power_of_two(self.length_0[pair], -self.check.shift(lambda, pair)),
            false => self.length_0[pair],
        }
    }

    /// The settled value of one pair, shifted and not normalised.
    #[inline]
    pub fn value(&self, lambda: usize, pair: usize) -> f64 {
        self.check.walks(lambda)[pair] + self.shifted_length_0(lambda, pair)
    }
}
