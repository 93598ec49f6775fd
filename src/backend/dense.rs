//! The classic solvers on dense matrices (Vishwanathan, Schraudolph, Kondor and Borgwardt 2010).
//! Each returns the walk part of one pair, without the gains.

use faer::linalg::solvers::Solve;
use faer::{Col, Mat, Scale, Side};

use super::reference::Pair;
use super::{Member, Precision};
use crate::Series;
use crate::prepare::{Model, Walker};

/// A graph's eigenvalues, each with its weight (pᵀu)(uᵀq).
pub(super) type Spectrum = Vec<(f64, f64)>;

fn matrix(walker: &Walker, entry: impl Fn(usize, usize, f64) -> f64) -> Mat<f64> {
    let mut matrix = Mat::zeros(walker.len(), walker.len());
    for (source, link) in walker.all_links() {
        matrix[(source, link.target as usize)] += entry(source, link.target as usize, link.weight);
    }
    matrix
}

fn spectrum(member: &Member) -> Option<&Spectrum> {
    let decompose = || {
        let walker = &member.graph.walker;
        let roots: Vec<f64> = walker.mass.iter().map(|mass| mass.sqrt()).collect();
        let eigen = matrix(walker, |u, v, weight| weight * roots[u] / roots[v]).self_adjoint_eigen(Side::Lower).ok()?;
        let starts = eigen.U().transpose() * Col::from_fn(walker.len(), |v| walker.probe[v] / roots[v]);
        let stops = eigen.U().transpose() * Col::from_fn(walker.len(), |v| walker.stop[v] * roots[v]);
        Some((0..walker.len()).map(|k| (eigen.S()[k], starts[k] * stops[k])).collect())
    };
    // Not inside `get_or_init`: faer may run on the pool, whose next job could wait for this very cell.
    let fresh = member.spectrum.get().is_none().then(decompose);
    member.spectrum.get_or_init(|| fresh.flatten()).as_ref()
}

/// One eigendecomposition a graph, O(n³), then O(n′n″) a pair. The result is divided by e^shift.
pub(crate) fn spectral(model: &Model, (a, b): (&Member, &Member), series: Series, lambda: f64, shift: f64) -> f64 {
    let (Some(these), Some(those)) = (spectrum(a), spectrum(b)) else { return f64::NAN };
    let term = |x: f64| match series {
        Series::Exponential if shift > 0.0 => (x - shift).exp(),
        Series::Exponential => x.exp_m1(),
        _ => x / (1.0 - x),
    };
    let eigenvalue = |x: f64, y: f64| if model.options.is_cartesian() { x + y } else { x * y };
    let row = |x: f64| those.iter().map(|&(y, weight)| weight * term(lambda * eigenvalue(x, y))).sum::<f64>();
    these.iter().map(|&(x, weight)| weight * row(x)).sum()
}

/// Solves X = λ A X Bᵀ + λ A q q′ᵀ Bᵀ by Smith's doubling: O(n³) for each doubling of the walk length.
pub(crate) fn sylvester((a, b): (&Member, &Member), lambda: f64) -> f64 {
    const DOUBLINGS: usize = 60;
    let balance = (lambda * a.unit(Precision::Double) * b.unit(Precision::Double)).sqrt();
    let scaled = |member: &Member| {
        matrix(&member.graph.walker, |_, _, weight| weight * balance / member.unit(Precision::Double))
    };
    let column = |values: &[f64]| Col::from_fn(values.len(), |v| values[v]);
    let (mut left, mut right) = (scaled(a), scaled(b));
    let (a, b) = (&a.graph.walker, &b.graph.walker);
    let mut solution = (&left * column(&a.stop)) * (&right * column(&b.stop)).transpose();
    for _ in 0..DOUBLINGS {
        if left.norm_l2() * right.norm_l2() <= f64::EPSILON {
            return column(&a.probe).transpose() * solution * column(&b.probe);
        }
        solution = &solution + &left * &solution * right.transpose();
        (left, right) = (&left * &left, &right * &right);
    }
    f64::NAN
}

/// LU factorisation of I − λW on the τ in-band entries, O(τ³).
pub(crate) fn direct(model: &Model, (a, b): (&Member, &Member), lambda: f64) -> f64 {
    let (a, b) = (&a.graph.walker, &b.graph.walker);
    let pair = Pair::new(model, a, b);
    let vectors = pair.vectors();
    let in_band: Vec<usize> = (0..pair.t.len()).filter(|&entry| vectors.entries[entry].gate != 0.0).collect();
    let mut system = Mat::<f64>::zeros(in_band.len(), in_band.len());
    for (row, entry) in in_band.iter().enumerate() {
        let (i, j) = (entry / b.len(), entry % b.len());
        let mut add = |u: usize, v: usize, weight: f64| {
            if let Ok(column) = in_band.binary_search(&(u * b.len() + v)) {
                system[(row, column)] += lambda * model.similarity.gate(pair.t[(i, j)]) * weight;
            }
        };
        if model.options.is_cartesian() {
            a.links_of(i).iter().for_each(|link| add(link.target as usize, j, link.weight));
            b.links_of(j).iter().for_each(|link| add(i, link.target as usize, link.weight));
            continue;
        }
        for link in a.links_of(i) {
            for other in
                b.links_of(j).iter().filter(|other| b.layers[other.layer as usize] == a.layers[link.layer as usize])
            {
                add(link.target as usize, other.target as usize, link.weight * other.weight);
            }
        }
    }

    let first_step = &system * Col::from_fn(in_band.len(), |row| vectors.iterate[in_band[row]]);
    system *= Scale(-1.0);
    (0..in_band.len()).for_each(|row| system[(row, row)] += 1.0);
    Col::from_fn(in_band.len(), |row| vectors.entries[in_band[row]].probe).transpose()
        * system.partial_piv_lu().solve(first_step)
}
