//! With no vertex or edge kernel, walk counts factor by graph: pᵀ(A′ ⊗ A″)^ν q = c′_ν c″_ν with
//! c_ν = pᵀA^ν q. Each graph becomes a short vector and the Gram matrix a thin matrix product.

use ndarray::Array2;

use crate::backend::flat::{Entry, Flat};
use crate::backend::{Member, Precision, Proceed};
use crate::prepare::Form;
use crate::series::{Sum, Trace};

/// Past this many terms, λ is so near its bound that solving pairs is the better way.
const MAX_TERMS: usize = 400;
/// Larger terms come too near overflow.
const MAX_LOG_GROWTH: f64 = 100.0;
/// The share of the tolerance spent on truncation. Terms are cheap here.
pub(crate) const TRUNCATION: f64 = 1.0 / 8.0;

/// A graph's c_ν / unit^ν for ν = 0, 1, …, each with a bound on all later ones.
fn counts(member: &Member) -> impl Iterator<Item = (f64, f64)> {
    let (graph, shrink) = (&member.graph, 1.0 / member.unit(Precision::Double));
    let walker = &graph.walker;
    let (mut x, mut next) = (walker.stop.clone(), vec![0.0; walker.len()]);
    std::iter::repeat_with(move || {
        let count = x.iter().zip(&walker.probe).map(|(x, p)| x * p).sum::<f64>();
        let norm = match walker.norm(&x) {
            norm if norm > 0.0 && walker.form == Form::General => graph.stop_norm * member.growth.transient,
            norm => norm,
        };
        walker.multiply(&x, &mut next, |weight| weight * shrink);
        std::mem::swap(&mut x, &mut next);
        (walker.gain * count, walker.gain * graph.probe_norm * norm)
    })
}

/// The terms that this graph needs in any pair at `lambda`, or `None` if the closed form does not serve.
///
/// By Cauchy–Schwarz a pair's tail is at most the geometric mean of its graphs' own. Each of those is
/// held below the graph's walk part and below its first counted term, which k is at least.
pub(crate) fn terms_needed(member: &Member, sum: &Sum, lambda: f64, cartesian: bool) -> Option<usize> {
    let (root, goal) = (member.growth.root, TRUNCATION * sum.tolerance);
    let s = lambda * if cartesian { 2.0 * root } else { root * root };
    if sum.log_growth(s) > MAX_LOG_GROWTH {
        return None;
    }
    let (mut power, mut walks, mut first) = (1.0, 0.0, None);
    for (length, (count, bound)) in counts(member).enumerate().take(MAX_TERMS) {
        if length > 0 {
            power *= s * sum.ratio(length);
        }
        if cartesian {
            // Terms can cancel here, so sum to the last digit and see that enough digits are left.
            walks += power;
            let (start, end) = *first.get_or_insert((count, bound));
            if power * sum.tail_after(length, s) <= f64::EPSILON {
                return (64.0 * f64::EPSILON * walks * end * end <= goal * start * start).then_some(length + 1);
            }
            continue;
        }
        let term = sum.weight(length) * power * count * count;
        walks += if length > 0 { term } else { 0.0 };
        let least = if length >= sum.min_length { walks.min(first.get_or_insert((term, 0.0)).0) } else { 0.0 };
        let tail = if bound == 0.0 { 0.0 } else { power * bound * bound * sum.tail_after(length, s) };
        if tail <= goal * least {
            return Some(length + 1);
        }
    }
    None
}

/// The graph's vector. For the direct product, k is the inner product of two of them; for the
/// Cartesian product, the form that [`coupling`] gives. Entry 0 carries the length-0 term.
pub(crate) fn features(member: &Member, sum: &Sum, lambda: f64, cartesian: bool, features: &mut [f64]) {
    let (root, mut power) = (member.growth.root, 1.0);
    for (length, (feature, (count, _))) in features.iter_mut().zip(counts(member)).enumerate() {
        *feature = count * power * if cartesian { 1.0 } else { sum.weight(length).sqrt() };
        power *= root * if cartesian { lambda } else { (lambda * sum.ratio(length + 1)).sqrt() };
    }
}

/// (A′ ⊗ I + I ⊗ A″)^ν expands by the binomial theorem: entry (i, j) is μ(i + j) C(i + j, i) without λ.
pub(crate) fn coupling(sum: &Sum, terms: usize) -> Array2<f64> {
    let mut coupling = Array2::zeros((terms, terms));
    for length in 0..terms {
        for (i, j) in (0..=length).map(|i| (i, length - i)) {
            let above = if i > 0 { coupling[(i - 1, j)] } else { 0.0 };
            let left = if j > 0 { coupling[(i, j - 1)] } else { 0.0 };
            coupling[(i, j)] = if length == 0 { 1.0 } else { (above + left) * sum.ratio(length) };
        }
    }
    coupling
}

/// Lanczos on A itself from the all-ones vector, for the radius of a non-negative self-adjoint A.
pub(crate) fn run_alone(member: &Member, trace: &mut Trace, proceed: Proceed<'_>) {
    let (walker, mut flat) = (&member.graph.walker, Flat::default());
    for &mass in &walker.mass {
        flat.push(Entry::ONE, [1.0 / mass.sqrt(), mass, 0.0], [1.0; 3], 0);
    }
    flat.run(trace, member.unit(Precision::Double), |x, next| walker.multiply(x, next, |weight| weight), proceed);
}
