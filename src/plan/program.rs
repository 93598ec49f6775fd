//! The program that a GPU runs on one group of graphs against another, if it can take them.

use super::derivation::Derivation;
use super::iteration::{Given, Iteration, MAX_SINGLE_GROWTH, MAX_SINGLE_STEPS, ROUNDING_SHARE, lambda_rho, rounding};
use super::method::Method;
use crate::config::Route;
use crate::context::Context;
use crate::gpu::Gpu;
use crate::prepare::{FieldKernel, Form, Precision, UniqueGraph};
use crate::routes::gpu::{Computation, Coverage, Program, SIDE, holds_fields};
use crate::routes::{GraphBlock, Pairs, SHORT_ROW, Wanted};
use crate::series::Recurrence;

/// The most steps in f64. All their scalars come back at once, which is 50 MB for a job.
const MAX_GPU_STEPS: usize = 2048;

/// What the shaders' f32 rounds beyond the CPU's, which evaluates most expressions in f64.
fn rounding_of_expressions(context: Context<'_>, pairs: Pairs<'_>) -> f64 {
    // The rounding of each node, which adds up like a random walk's steps. It covers products and sums of up to nine
    // factors on molecules.
    const EACH_NODE: f64 = 0.1;
    let similarity = context.similarity();
    let root = |kernel: Option<&FieldKernel>| kernel.map_or(0.0, |kernel| (kernel.nodes.len() as f64 - 1.0).sqrt());
    let of_vertices = root(similarity.vertex_kernel.as_ref()) * if similarity.per_visit { 1.0 } else { 2.0 };
    let per_step = EACH_NODE * of_vertices.hypot(root(similarity.edge_kernel.as_ref()));
    Precision::Single.roundoff() * per_step * context.series.mean_length(lambda_rho(context, pairs))
}

/// What taking the walks of length 0 from f32 costs, as a share of the longer walks, which the promise goes by.
fn rounding_of_length_0(context: Context<'_>, pairs: Pairs<'_>) -> f64 {
    // T, the two ends and the sum. Their errors are independent from entry to entry, and largely cancel.
    const ROUNDINGS: f64 = 2.5;
    let of_graph = |graph: &UniqueGraph| {
        let ratios = graph.self_kernels().iter().map(|own| (own.total - own.walks) / own.walks.abs());
        ratios.fold(0.0, f64::max)
    };
    let largest = |group: &GraphBlock| group.graphs.iter().map(|graph| of_graph(graph)).fold(0.0, f64::max);
    match context.series.weight(0) {
        0.0 => 0.0,
        _ => Precision::Single.roundoff() * ROUNDINGS * largest(pairs.rows).sqrt() * largest(pairs.columns).sqrt(),
    }
}

impl Given {
    pub fn by_shaders(context: Context<'_>, pairs: Pairs<'_>, precision: Precision) -> Self {
        let per_visit = context.spec.is_per_visit();
        if precision == Precision::Double {
            return Self { precision, more_rounding: 0.0, has_length_0: per_visit };
        }
        let without = Self { more_rounding: rounding_of_expressions(context, pairs), ..Self::IN_F32 };
        let with = |more: f64| Self { more_rounding: without.more_rounding + more, has_length_0: true, precision };
        let with = per_visit.then(|| with(rounding_of_length_0(context, pairs)));
        with.filter(|with| with.rounds_little(context, pairs)).unwrap_or(without)
    }

    fn rounds_little(self, context: Context<'_>, pairs: Pairs<'_>) -> bool {
        rounding(context, pairs, self.precision) + self.more_rounding <= ROUNDING_SHARE * context.series.tolerance
    }
}

/// The first of f32 and f64 that is allowed and that the shaders can take these pairs in.
fn precision(context: Context<'_>, pairs: Pairs<'_>, [in_f32, in_f64]: [bool; 2]) -> Option<Precision> {
    // Under an edge kernel the shaders take each pair of links by itself, and sum no row in two levels.
    let widest =
        [pairs.rows, pairs.columns].map(|group| group.widest_row * usize::from(context.similarity().has_layers));
    let is_dense = [pairs.rows, pairs.columns].iter().all(|group| group.links > SHORT_ROW * group.vertices);
    if is_dense && context.similarity().has_layers {
        return None;
    }
    let allowed = [(Precision::Single, in_f32 && widest[0].max(widest[1]) <= SHORT_ROW), (Precision::Double, in_f64)];
    let holds =
        |&(precision, is_allowed): &(_, bool)| is_allowed && holds_fields(context.similarity(), pairs, precision);
    allowed.into_iter().find(holds).map(|(precision, _)| precision)
}

/// The coverage that takes the least work.
fn coverage(context: Context<'_>, pairs: Pairs<'_>) -> Coverage {
    // In multiples of one link, from AMD's compiler: what a block takes beside its links in each pass, and a pair of links.
    const BESIDE_LINKS: [f64; 2] = [3.2, 7.0];
    const PAIR_OF_LINKS: f64 = 4.6;
    // A link of the left pass that must be looked for in the band.
    const LINK_INTO_BAND: f64 = 1.4;
    // Quads that are sorted by key have this many more slots, and their bands are about so many vertices wider.
    const PADDING: f64 = 1.3;
    const OVERHANG: usize = 10;
    // Smaller graphs are mostly resident, which is worth more.
    const LEAST_VERTICES: usize = 96;
    let (Pairs { rows, columns }, has_layers) = (pairs, context.similarity().has_layers);
    let is_large = rows.vertices >= LEAST_VERTICES * rows.len();
    let forced = context.runtime.tuning.route.map(|route| route == Route::GpuBand);
    if !forced.unwrap_or(is_large) {
        return Coverage::Whole;
    }
    let [a, b] = [rows, columns].map(|group| group.links as f64 / group.vertices.max(1) as f64);
    let widths = rows.graphs.iter().map(|graph| graph.prepared.widest_band + OVERHANG);
    let ([left, right], fill) = (BESIDE_LINKS, widths.sum::<usize>() as f64 / rows.vertices.max(1) as f64);
    let whole = left + right + if has_layers { PAIR_OF_LINKS * a * b } else { a + b };
    let is_short = has_layers || rows.widest_row.max(columns.widest_row) <= SHORT_ROW;
    let ways = [
        (Coverage::Whole, whole, forced.is_none()),
        (Coverage::Band, left + LINK_INTO_BAND * PADDING * a + fill * (right + PADDING * b), !has_layers),
        (Coverage::BandByLinks, fill * (left + right + PAIR_OF_LINKS * PADDING * PADDING * a * b), is_short),
    ];
    let allowed = ways.into_iter().filter(|(.., is_allowed)| *is_allowed);
    allowed.min_by(|a, b| a.1.total_cmp(&b.1)).map_or(Coverage::Whole, |(coverage, ..)| coverage)
}

/// For pairs that have words or a closed form, if the GPU is to multiply those.
pub(crate) fn product_program(context: Context<'_>, pairs: Pairs<'_>, route: Route, gpu: &Gpu) -> Option<Program> {
    // The shader multiplies whole squares.
    let fills_enough = 4 * pairs.len() >= SIDE * SIDE;
    let (precision, pays) = match route {
        Route::ClosedForm => (Precision::Double, true),
        // Words leave the host twice the work of a pair solve, and the GPU a small part. A discrete one has power to spare.
        _ => (Precision::Single, fills_enough && !gpu.is_discrete()),
    };
    let is_wanted = pays || context.runtime.tuning.route == Some(Route::GpuProduct);
    let program = Program { precision, computation: Computation::InnerProducts, coverage: Coverage::Whole };
    (is_wanted && pairs.rows.len().max(pairs.columns.len()) <= SIDE).then_some(program)
}

/// The first steps, in which an iterate that underflows could spoil the sum. The shaders never scale theirs, but once the
/// first counted term is there, only a series that grows can miss those that are lost.
pub(crate) fn steps_that_must_not_underflow(context: Context<'_>, pairs: Pairs<'_>) -> usize {
    match context.series.min_length {
        _ if context.series.log_growth(lambda_rho(context, pairs)) > MAX_SINGLE_GROWTH => usize::MAX,
        0 | 1 => 0,
        first => first,
    }
}

/// For values. `allowed` says so of f32 and of f64.
pub(crate) fn values_program(context: Context<'_>, pairs: Pairs<'_>, allowed: [bool; 2]) -> Option<Program> {
    let (Iteration { steps, fits_f32, in_f64 }, similarity) = (Iteration::of(context, pairs), context.similarity());
    let serves = |given: Given| {
        // The host would evaluate all of T for that term, which is slower than f64 on any GPU.
        let leaves_t_to_host = similarity.per_visit && similarity.vertex_kernel.is_some() && !given.has_length_0;
        given.rounds_little(context, pairs) && !(leaves_t_to_host && allowed[1])
    };
    let in_f32 = allowed[0] && fits_f32 && serves(Given::by_shaders(context, pairs, Precision::Single));
    // The general form stops by a bound alone, so its steps are known.
    let ends_in_time = pairs.form() != Form::General
        || context.series.moments_needed(lambda_rho(context, pairs), false, MAX_GPU_STEPS / 2).is_some();
    let precision = precision(context, pairs, [in_f32, allowed[1] && ends_in_time])?;
    let recurrence = if precision == Precision::Single { Recurrence::Powers } else { in_f64 };
    Some(Program {
        precision,
        computation: Computation::Values { recurrence, steps },
        coverage: coverage(context, pairs),
    })
}

/// The steps of another try after so many were too few. Half as many again bounds both the tries and the waste.
pub(super) fn more_steps(steps: usize) -> usize {
    steps + 1 + steps / 2
}

/// What to try on a GPU after a program has left some values open, or stuck.
pub(crate) fn next_program(context: Context<'_>, pairs: Pairs<'_>, last: Program, is_open: bool) -> Option<Program> {
    let Program { precision, computation: Computation::Values { recurrence, steps }, .. } = last else { return None };
    let most = if precision == Precision::Single { MAX_SINGLE_STEPS } else { MAX_GPU_STEPS };
    let computation = match precision {
        _ if is_open && steps < most => Computation::Values { recurrence, steps: more_steps(steps).min(most) },
        Precision::Single => return values_program(context, pairs, [false, true]),
        Precision::Double => {
            let method = Method { route: Route::Packed, precision, recurrence, steps, scratch: 0.0 };
            let next = method.escalate(context, pairs).filter(|_| !is_open)?;
            Computation::Values { recurrence: next.recurrence, steps }
        }
    };
    Some(Program { computation, ..last })
}

pub(crate) fn slopes_program(
    context: Context<'_>,
    pairs: Pairs<'_>,
    wanted: &Wanted,
    allowed: [bool; 2],
) -> Option<Program> {
    let way = Derivation::choose(context, pairs, !allowed[0]).filter(|way| way.summation.steps() <= MAX_GPU_STEPS)?;
    let (precision, by_starts) = (
        precision(context, pairs, [way.precision == Precision::Single, allowed[1]])?,
        matches!(wanted, Wanted::Starts),
    );
    // The sums for each vertex of the row graph need all its quads in every column.
    let coverage = if by_starts { Coverage::Whole } else { coverage(context, pairs) };
    Some(Program { precision, computation: Computation::Slopes { summation: way.summation, by_starts }, coverage })
}
