//! With no vertex or edge kernel, walk counts factor by graph: pᵀ(A′ ⊗ A″)^ν q = c′_ν c″_ν with
//! c_ν = pᵀA^ν q. Each graph becomes a vector and the Gram matrix a thin matrix product.

mod rational;

use ndarray::{Array1, Array2};
use rayon::prelude::*;

use super::costs::{Cost, Work};
use super::flat::{FlatIterate, Proceed, Weights};
use super::sorted::SortedGraphs;
use crate::config::Route;
use crate::context::Context;
use crate::prepare::{Form, Precision, UniqueGraph};
use crate::series::{KrylovScalars, Scaled, SeriesSpec};

/// A step on a pair costs about n steps on one of its graphs, and a hard pair takes about this many.
const TERMS_PER_VERTEX: usize = 50;
/// Below the first, even a tiny graph's vector is cheap beside its pairs. The second bounds the time for a huge one.
const MOST_TERMS: std::ops::RangeInclusive<usize> = 4000..=1_000_000;
/// The Cartesian product couples every term with every other, and its terms are not scaled.
const MOST_CARTESIAN_TERMS: usize = 400;
const MOST_CARTESIAN_GROWTH: f64 = 100.0;
/// The rest of a geometric series is left at zero from this share of its first term on. Subnormal numbers are slow.
const NEGLIGIBLE: f64 = 1e-40;

pub(crate) fn applies(context: Context<'_>) -> bool {
    let Context { spec, runtime, .. } = context;
    spec.factors()
        && spec.solver == crate::config::Solver::Auto
        && runtime.device != crate::config::Device::Reference
        && runtime.tuning.route.is_none_or(|route| route == Route::ClosedForm)
}

/// What the entries of the graphs' vectors stand for, at one λ.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Basis {
    /// The walks of each length below this.
    Powers(usize),
    /// Those of length 0 and 1, and a rational function for each of these zeros.
    Rational(&'static [f64]),
}

impl Basis {
    /// The shorter one for the graphs of these sides, which would need so many powers.
    pub fn choose(context: Context<'_>, sides: &[&SortedGraphs], lambda: f64, powers: usize) -> Self {
        let s = lambda * sides.iter().map(|side| side.all.root.powi(2)).fold(0.0, f64::max);
        let has_it =
            |graph: &UniqueGraph| !graph.has_closed_form() || rational::jacobi_matrix(context, graph).is_some();
        let shorter = rational::applies(context, s)
            .then(|| Self::Rational(rational::zeros(s, context.series.closed_form_error())));
        let shorter = shorter.filter(|basis| basis.len() < powers);
        let serves = |_: &Self| sides.iter().all(|side| side.all.graphs.par_iter().all(|graph| has_it(graph)));
        shorter.filter(serves).unwrap_or(Self::Powers(powers))
    }

    pub fn len(self) -> usize {
        match self {
            Self::Powers(terms) => terms,
            Self::Rational(zeros) => 2 + zeros.len(),
        }
    }
}

/// For `pairs` with so many `terms` over all λ, and for the vectors of these sides.
pub(crate) fn estimate<'a>(terms: usize, pairs: f64, sides: impl IntoIterator<Item = &'a SortedGraphs>) -> Cost {
    let (mut size, mut rows) = (0, 0);
    for side in sides {
        size += side.all.links + side.all.vertices;
        rows += side.len() + side.all.len();
    }
    let work = [
        (Work::ClosedFormPair, pairs),
        (Work::ClosedFormTerm, pairs * terms as f64),
        (Work::ClosedFormLinkStep, size as f64 * terms as f64),
    ];
    Cost::new(work, rows as f64 * terms as f64 * Precision::Double.bytes())
}

/// A graph's c_ν / unit^ν for ν = 0, 1, …, each with a bound on all later ones. It ends only if the run is cancelled.
fn counts<'a>(context: Context<'a>, graph: &'a UniqueGraph) -> impl Iterator<Item = (Scaled, Scaled)> {
    let (prepared, operator, shrink) = (&graph.prepared, graph.operator(), 1.0 / graph.unit(Precision::Double));
    let (mut x, mut next, mut scale) = (operator.stop.clone(), vec![0.0; operator.len()], Scaled::from(operator.scale));
    let step = move || {
        let (count, norm) = (x.iter().zip(&operator.start).map(|(x, p)| x * p).sum::<f64>(), operator.norm(&x));
        let bound = match norm > 0.0 && operator.form == Form::General {
            true => Scaled::from(prepared.ends_norm() * graph.radius.transient),
            false => scale * (prepared.start_norm * norm),
        };
        let count = scale * count;
        // Where the bound on the radius is loose, the iterate would fade away.
        let lacking = if norm < 1e-20 { Scaled::from(norm).exponent().unwrap_or(0.0) } else { 0.0 };
        let shrink = Scaled::from(shrink).shifted(lacking);
        scale = scale * Scaled::new(1.0, lacking);
        operator.multiply(&x, &mut next, |weight| weight * shrink);
        std::mem::swap(&mut x, &mut next);
        (count, bound)
    };
    std::iter::repeat_with(step).take_while(move |_| !context.runtime.monitor.is_cancelled())
}

/// A graph's kernel with itself, and the terms that it needs in any pair.
pub(crate) struct SelfSum {
    pub length_0: Scaled,
    pub walks: Scaled,
    pub terms: usize,
}

/// `None` if the closed form does not serve this graph at `lambda`.
///
/// By Cauchy–Schwarz a pair's tail is at most the geometric mean of its graphs' own. Each of those is held below the
/// graph's walk part and, unless entries are normalised, below its first counted term, which k is at least.
pub(crate) fn self_sum(context: Context<'_>, graph: &UniqueGraph, lambda: f64) -> Option<SelfSum> {
    if context.spec.is_cartesian() {
        return cartesian_self_sum(context, graph, lambda);
    }
    let (series, s) = (context.series, Scaled::from(lambda) * graph.radius.root * graph.radius.root);
    if let Some(sum) = rational_self_sum(context, graph, s.shifted(0.0)) {
        return Some(sum);
    }
    let most = (TERMS_PER_VERTEX * graph.len()).clamp(*MOST_TERMS.start(), *MOST_TERMS.end());
    let (mut power, mut sum) = (Scaled::from(1.0), SelfSum { length_0: 0.0.into(), walks: 0.0.into(), terms: 0 });
    let mut first = None;
    for (length, (count, bound)) in counts(context, graph).enumerate().take(most + series.min_length) {
        if length > 0 {
            power = power * s * series.ratio(length);
        }
        let term = power * count * count * series.weight(length);
        *if length == 0 { &mut sum.length_0 } else { &mut sum.walks } =
            if length == 0 { term } else { sum.walks + term };
        first = first.or((length >= series.min_length).then_some(term));
        let least = first.filter(|first| !context.spec.normalize && first.is_at_most(sum.walks)).unwrap_or(sum.walks);
        let rest = series.tail_after(length, s.shifted(0.0));
        let goal = least * series.closed_form_error();
        if bound.exponent().is_none() || rest.is_finite() && (power * bound * bound * rest).is_at_most(goal) {
            return Some(SelfSum { terms: length + 1, ..sum });
        }
    }
    None
}

fn rational_self_sum(context: Context<'_>, graph: &UniqueGraph, s: f64) -> Option<SelfSum> {
    let (series, scale) = (context.series, Scaled::from(graph.operator().scale));
    let jacobi = rational::applies(context, s).then(|| rational::jacobi_matrix(context, graph))??;
    let (walks, size) =
        (rational::walks(jacobi, s, rational::zeros(s, series.closed_form_error())), scale * graph.prepared.ends);
    Some(SelfSum {
        length_0: size * size * series.weight(0),
        walks: scale * scale * (s * walks.iter().map(|entry| entry * entry).sum::<f64>()),
        terms: rational::equivalent_terms(s, series.closed_form_error()),
    })
}

/// Terms can cancel here, so this sums to the last digit and sees that enough digits are left.
fn cartesian_self_sum(context: Context<'_>, graph: &UniqueGraph, lambda: f64) -> Option<SelfSum> {
    let (series, s) = (context.series, 2.0 * lambda * graph.radius.root);
    let (count, bound) = counts(context, graph).next().filter(|_| series.log_growth(s) <= MOST_CARTESIAN_GROWTH)?;
    let (mut power, mut magnitudes) = (1.0, 0.0);
    let terms = (1..=MOST_CARTESIAN_TERMS).find(|&terms| {
        power *= if terms > 1 { s * series.ratio(terms - 1) } else { 1.0 };
        magnitudes += power;
        power * series.tail_after(terms - 1, s) <= f64::EPSILON
    })?;
    let rounding = bound * bound * (64.0 * f64::EPSILON * magnitudes);
    rounding.is_at_most(count * count * series.closed_form_error()).then(|| {
        let (shift, mut vector) = (count.exponent().unwrap_or(0.0), vec![0.0; terms]);
        fill_vector(context, graph, lambda, shift, &mut vector);
        let (vector, mut coupling) = (Array1::from(vector), coupling(series, terms));
        coupling[(0, 0)] = 0.0;
        SelfSum { length_0: count * count, walks: Scaled::new(vector.dot(&coupling.dot(&vector)), 2.0 * shift), terms }
    })
}

/// Writes the graph's vector, divided by 2^shift, into zeros. For the direct product, k is the inner product of two of
/// them; for the Cartesian product, the form that [`coupling`] gives. Entry 0 carries the length-0 term.
fn fill_vector(context: Context<'_>, graph: &UniqueGraph, lambda: f64, shift: f64, vector: &mut [f64]) {
    let (series, cartesian) = (context.series, context.spec.is_cartesian());
    // The binomials of the Cartesian product make up for any fading.
    let fades = series.can_diverge() && !cartesian;
    let (mut power, mut negligible) = (Scaled::from(1.0), None);
    for (length, (entry, (count, bound))) in vector.iter_mut().zip(counts(context, graph)).enumerate() {
        if negligible.is_some_and(|negligible| (power * bound).shifted(shift) < negligible) {
            break;
        }
        *entry = (power * count * if cartesian { 1.0 } else { series.weight(length).sqrt() }).shifted(shift);
        negligible = negligible.or((length > 0 && *entry != 0.0 && fades).then(|| NEGLIGIBLE * entry.abs()));
        power = power * graph.radius.root * if cartesian { lambda } else { (lambda * series.ratio(length + 1)).sqrt() };
    }
}

/// The same in the rational basis with these zeros.
fn fill_rational(
    context: Context<'_>,
    graph: &UniqueGraph,
    (lambda, shift): (f64, f64),
    zeros: &[f64],
    vector: &mut [f64],
) {
    let Some(jacobi) = rational::jacobi_matrix(context, graph) else { return };
    let (scale, root) = (Scaled::from(graph.operator().scale), lambda.sqrt() * graph.radius.root);
    vector[0] = (scale * graph.prepared.ends * context.series.weight(0)).shifted(shift);
    let factor = (scale * root).shifted(shift);
    vector[1..].iter_mut().zip(rational::walks(jacobi, root * root, zeros)).for_each(|(to, from)| *to = factor * from);
}

/// For each λ, a row for each index of a side. The terms run backwards, so that the largest is added last.
/// A graph without a closed form has zeros.
pub(crate) fn vectors(context: Context<'_>, side: &SortedGraphs, bases: &[Basis]) -> Vec<Array2<f64>> {
    let of_lambda = |(index, (&lambda, &basis)): (usize, (&f64, &Basis))| {
        let terms = basis.len();
        let mut all = vec![0.0; side.all.len() * terms];
        // Waking a thread takes as long as a dozen small graphs.
        let least = (16 * 1000 / (terms * (1 + side.all.links / side.all.len()))).clamp(1, 16);
        all.par_chunks_mut(terms).zip(&side.all.graphs).with_min_len(least).for_each(|(row, graph)| {
            let own = graph.self_kernels()[index];
            let shift = if context.spec.normalize { own.shift } else { 0.0 };
            match basis {
                _ if !graph.has_closed_form() || own.vanishes => {}
                Basis::Powers(_) => fill_vector(context, graph, lambda, shift, row),
                Basis::Rational(zeros) => fill_rational(context, graph, (lambda, shift), zeros, row),
            }
        });
        Array2::from_shape_fn((side.len(), terms), |(index, term)| all[(side.positions[index] + 1) * terms - 1 - term])
    };
    context.series.lambdas.iter().zip(bases).enumerate().map(of_lambda).collect()
}

/// (A′ ⊗ I + I ⊗ A″)^ν expands by the binomial theorem: entry (i, j) is μ(i + j) C(i + j, i) without λ.
pub(crate) fn coupling(series: &SeriesSpec, terms: usize) -> Array2<f64> {
    let mut coupling = Array2::zeros((terms, terms));
    for length in 0..terms {
        for (i, j) in (0..=length).map(|i| (i, length - i)) {
            let above = if i > 0 { coupling[(i - 1, j)] } else { 0.0 };
            let left = if j > 0 { coupling[(i, j - 1)] } else { 0.0 };
            coupling[(i, j)] = if length == 0 { 1.0 } else { (above + left) * series.ratio(length) };
        }
    }
    coupling
}

/// Iterates on one graph alone, for its own radius. `initial` is a vertex's component in the norm that the mass
/// gives, and `apply` multiplies by a matrix whose radius is at most `unit`.
pub(crate) fn run_alone(
    graph: &UniqueGraph,
    initial: impl Fn(usize) -> f64,
    (unit, apply): (f64, impl FnMut(&[f64], &mut [f64])),
    krylov: &mut KrylovScalars,
    proceed: Proceed<'_>,
) {
    let mut flat = FlatIterate::default();
    for (v, &mass) in graph.operator().mass.iter().enumerate() {
        flat.push(Weights::ONE, [initial(v) / mass.sqrt(), mass, 0.0], [1.0; 3], 0);
    }
    flat.run(krylov, unit, apply, proceed);
}
