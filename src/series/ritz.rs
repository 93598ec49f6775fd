//! Two-sided bounds on a spectral radius from Lanczos's coefficients.

use super::scalars::{KrylovScalars, Scalar};

/// Narrows the enclosure `lower..=upper` of the largest eigenvalue behind the scalars of one pair.
///
/// The largest Ritz value is a lower bound. For the upper one the start vector must have a component
/// of at least 1 along the top eigenvector, which Perron–Frobenius theory grants the identity matrix
/// (under X ↦ T ∘ (A (T ∘ X) Aᵀ)) and the all-ones vector (under a non-negative A). The Christoffel
/// function then shows that no eigenvalue with so much weight lies beyond x.
pub(crate) fn enclose_radius(krylov: &KrylovScalars, mut lower: f64, mut upper: f64) -> (f64, f64) {
    let scalar = |step, scalar| krylov.get(step, scalar)[0];
    // Σ p_k(x)² over the orthonormal polynomials, if x lies above every Ritz value.
    let christoffel = |x: f64| {
        let (mut carry, mut square, mut total) = (0.0, 1.0, 1.0);
        for step in 1..=krylov.steps() {
            let pivot = x - scalar(step, Scalar::Odd) - carry;
            if pivot <= 0.0 {
                return None;
            }
            carry = scalar(step, Scalar::Even) / pivot;
            square *= pivot / carry;
            total += square;
        }
        Some(total)
    };
    let needed = 1.01 * scalar(0, Scalar::Even);
    let resolution = 1e-14 * upper;
    loop {
        let (mut above, before) = (upper, upper);
        for _ in 0..5 {
            let middle = (lower + above) / 2.0;
            *if christoffel(middle).is_some() { &mut above } else { &mut lower } = middle;
        }
        while upper - above > (above - lower).max(resolution) {
            let middle = (above + upper) / 2.0;
            if !christoffel(middle).is_some_and(|total| total >= needed) {
                break;
            }
            upper = middle;
        }
        if upper == before {
            return (lower, upper);
        }
    }
}
