//! The classic solvers on dense matrices (Vishwanathan, Schraudolph, Kondor and Borgwardt 2010).
//! Each returns the walk part of one pair, without the scales.

use faer::linalg::solvers::Solve;
use faer::{Col, Mat, Scale, Side};

use super::block::Pairs;
use super::flat::SMALLEST_MASK;
use crate::config::{Series, Solver};
use crate::context::Context;
use crate::prepare::{GraphOperator, Precision, UniqueGraph};
use crate::series::times_power_of_two;

/// The bytes that a solver needs for a single pair. It is never weighed against another route, so it states no time.
pub(crate) fn scratch(solver: Solver, pair: Pairs<'_>) -> f64 {
    let (a, b) = (pair.rows.vertices as f64, pair.columns.vertices as f64);
    // The matrix, its factors and the library's workspace.
    let side = if solver == Solver::Direct { pair.rows.band_entries * pair.columns.band_entries } else { a.max(b) };
    let matrices = if solver == Solver::Direct { 2.0 } else { 7.0 };
    (matrices * side * side + a * b) * Precision::Double.bytes()
}

/// A graph's eigenvalues, each with its weight (pᵀu)(uᵀq).
type Spectrum = Vec<(f64, f64)>;

fn matrix(operator: &GraphOperator, entry: impl Fn(usize, usize, f64) -> f64) -> Mat<f64> {
    let mut matrix = Mat::zeros(operator.len(), operator.len());
    for (source, link) in operator.all_links() {
        matrix[(source, link.target as usize)] += entry(source, link.target as usize, link.weight);
    }
    matrix
}

fn spectrum(graph: &UniqueGraph) -> Option<&Spectrum> {
    let decompose = || {
        let operator = graph.operator();
        let roots: Vec<f64> = operator.mass.iter().map(|mass| mass.sqrt()).collect();
        let eigen =
            matrix(operator, |u, v, weight| weight * roots[u] / roots[v]).self_adjoint_eigen(Side::Lower).ok()?;
        let starts = eigen.U().transpose() * Col::from_fn(operator.len(), |v| operator.start[v] / roots[v]);
        let stops = eigen.U().transpose() * Col::from_fn(operator.len(), |v| operator.stop[v] * roots[v]);
        Some((0..operator.len()).map(|k| (eigen.S()[k], starts[k] * stops[k])).collect())
    };
    // Not inside `get_or_init`: faer may run on the pool, whose next job could wait for this very cell.
    let fresh = graph.spectrum.get().is_none().then(decompose);
    graph.spectrum.get_or_init(|| fresh.flatten()).as_ref()
}

/// One eigendecomposition a graph, O(n³), then O(n′n″) a pair. The result is divided by 2^shift.
pub(crate) fn spectral(
    context: Context<'_>,
    (a, b): (&UniqueGraph, &UniqueGraph),
    series: Series,
    lambda: f64,
    shift: f64,
) -> f64 {
    let (Some(these), Some(those)) = (spectrum(a), spectrum(b)) else { return f64::NAN };
    let unshifted = |x: f64| if series == Series::Exponential { x.exp_m1() } else { x / (1.0 - x) };
    let term = |x: f64| match series {
        Series::Exponential if shift > 0.0 => (x - shift * std::f64::consts::LN_2).exp(),
        _ => times_power_of_two(unshifted(x), -shift),
    };
    let eigenvalue = |x: f64, y: f64| if context.spec.is_cartesian() { x + y } else { x * y };
    let row = |x: f64| those.iter().map(|&(y, weight)| weight * term(lambda * eigenvalue(x, y))).sum::<f64>();
    these.iter().map(|&(x, weight)| weight * row(x)).sum()
}

/// Solves X = λ A X Bᵀ + λ A q q′ᵀ Bᵀ by Smith's doubling: O(n³) for each doubling of the walk length.
pub(crate) fn sylvester(context: Context<'_>, (a, b): (&UniqueGraph, &UniqueGraph), lambda: f64) -> f64 {
    // Walks of 2⁶⁰ steps are past any λ that f64 can tell from its bound.
    const DOUBLINGS: usize = 60;
    let balance = (lambda * a.unit(Precision::Double) * b.unit(Precision::Double)).sqrt();
    let scaled =
        |graph: &UniqueGraph| matrix(graph.operator(), |_, _, weight| weight * balance / graph.unit(Precision::Double));
    let column = |values: &[f64]| Col::from_fn(values.len(), |v| values[v]);
    let (mut left, mut right) = (scaled(a), scaled(b));
    let (a, b) = (a.operator(), b.operator());
    let mut solution = (&left * column(&a.stop)) * (&right * column(&b.stop)).transpose();
    for _ in (0..DOUBLINGS).take_while(|_| !context.runtime.monitor.is_cancelled()) {
        if left.norm_l2() * right.norm_l2() <= f64::EPSILON {
            return column(&a.start).transpose() * solution * column(&b.start);
        }
        solution = &solution + &left * &solution * right.transpose();
        (left, right) = (&left * &left, &right * &right);
    }
    f64::NAN
}

/// LU factorisation of I − λW on the τ in-band entries, O(τ³).
pub(crate) fn direct(context: Context<'_>, (a, b): (&UniqueGraph, &UniqueGraph), lambda: f64) -> f64 {
    let (similarity, t) = (context.similarity(), a.prepared.similarities(&b.prepared, context.similarity()));
    let by_layers = a.prepared.layer_similarities(&b.prepared, similarity);
    let (a, b) = (a.operator(), b.operator());
    let place = |entry: usize| (entry / b.len(), entry % b.len());
    let in_band: Vec<usize> =
        (0..t.len()).filter(|&entry| similarity.mask(t[place(entry)]).abs() >= SMALLEST_MASK).collect();
    let mut system = Mat::<f64>::zeros(in_band.len(), in_band.len());
    for (row, &entry) in in_band.iter().enumerate() {
        let (i, j) = place(entry);
        let mut add = |u: usize, v: usize, weight: f64| {
            if let Ok(column) = in_band.binary_search(&(u * b.len() + v)) {
                system[(row, column)] += lambda * similarity.mask(t[(i, j)]) * weight;
            }
        };
        if context.spec.is_cartesian() {
            a.links_of(i).iter().for_each(|link| add(link.target as usize, j, link.weight));
            b.links_of(j).iter().for_each(|link| add(i, link.target as usize, link.weight));
            continue;
        }
        for link in a.links_of(i) {
            for other in b.links_of(j) {
                let similar = by_layers[(link.layer as usize, other.layer as usize)];
                add(link.target as usize, other.target as usize, link.weight * other.weight * similar);
            }
        }
    }

    let by_entry = |value: &dyn Fn(f64, usize, usize) -> f64| {
        Col::from_fn(in_band.len(), |row| {
            let (i, j) = place(in_band[row]);
            value(t[(i, j)], i, j)
        })
    };
    let first_step = &system * by_entry(&|t, i, j| t * a.stop[i] * b.stop[j]);
    system *= Scale(-1.0);
    (0..in_band.len()).for_each(|row| system[(row, row)] += 1.0);
    by_entry(&|t, i, j| t / similarity.mask(t) * a.start[i] * b.start[j]).transpose()
        * system.partial_piv_lu().solve(first_step)
}
