//! The marginal likelihood of one block of graphs, with its gradient and curvature.

use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, MatRef, Par};
use ndarray::{Array1, Array2, Array3, Axis, Zip, aview1, s};

use super::cholesky::{Cholesky, entries, transposed};
use super::covariance::{Covariance, Profile};
use crate::Result;

/// The walk kernel among some graphs, and their outputs.
pub(super) struct Block {
    pub gram: Array2<f64>,
    /// By parameter, row and column. It may have no parameters.
    pub derivatives: Array3<f64>,
    pub profiles: Vec<Profile>,
    pub responses: Array2<f64>,
    pub tolerance: f64,
}

/// Minus the logarithm of the likelihood, up to a constant. The parameters are the covariance's, and then the kernel's.
pub(super) struct Loss {
    pub value: f64,
    pub gradient: Array1<f64>,
    /// The mean of the observed and the expected information (Gilmour, Thompson and Cullis 1995). It is never
    /// indefinite, and takes no product of two matrices.
    pub information: Array2<f64>,
}

impl Loss {
    pub fn plus(self, other: Self) -> Self {
        Self {
            value: self.value + other.value,
            gradient: self.gradient + other.gradient,
            information: self.information + other.information,
        }
    }
}

impl Block {
    /// With the kernel's own parameters, or else only the covariance's.
    pub fn loss(&self, covariance: &Covariance, with_kernel: bool) -> Result<Loss> {
        let ((outputs, size), profiles) = (self.responses.dim(), &self.profiles);
        let errors: Vec<f64> = profiles.iter().map(|graph| covariance.error(graph, self.tolerance)).collect();
        // Only the triangle from the diagonal to the right is filled, and its diagonal counts half.
        let square = || Array2::zeros((size, size));
        let (mut matrix, mut by_parameter) = (square(), Array3::zeros((Covariance::NAMES.len(), size, size)));
        let mut by_kernel = Array3::zeros((if with_kernel { 3 } else { 0 }, size, size));
        for (i, j) in (0..size).flat_map(|i| (i..size).map(move |j| (i, j))) {
            let slopes = covariance.slopes(self.gram[(i, j)], &profiles[i], &profiles[j]);
            let share = if i == j { 0.5 } else { 1.0 };
            (matrix[(i, j)], matrix[(j, i)]) = (slopes.value, slopes.value);
            (0..).zip(slopes.by_parameter).for_each(|(place, slope)| by_parameter[(place, i, j)] = share * slope);
            let of_kernel = [slopes.by_kernel, slopes.by_own[0], slopes.by_own[1]];
            (0..by_kernel.dim().0).zip(of_kernel).for_each(|(place, slope)| by_kernel[(place, i, j)] = share * slope);
        }
        for (i, graph) in profiles.iter().enumerate() {
            matrix[(i, i)] += covariance.noise_of(graph) + errors[i];
            // The noise's two numbers come last.
            by_parameter.slice_mut(s![-2.., i, i]).assign(&aview1(&[0.5, 0.5 * graph.own]));
            if with_kernel {
                // The noise grows with the graph's own kernel, and so with the kernel's parameters.
                by_kernel[(1, i, i)] += 0.5 * covariance.size_noise;
            }
        }
        let factor = Cholesky::of(matrix, &errors)?;
        let (weights, inverse) = (factor.solve(self.responses.clone()), factor.inverse());

        let count = Covariance::NAMES.len() + if with_kernel { self.derivatives.len_of(Axis(0)) } else { 0 };
        let (mut gradient, mut moved) = (Vec::new(), Array2::zeros((count * outputs, size)));
        // For the derivative D of the covariance K, this forms D α and the trace of K⁻¹D.
        let mut add = |triangle: ndarray::ArrayView2<'_, f64>| {
            let rows = triangle.outer_iter().zip(inverse.outer_iter()).enumerate();
            let trace: f64 =
                rows.map(|(i, (row, inverse))| 2.0 * row.slice(s![i..]).dot(&inverse.slice(s![i..]))).sum();
            let moved = &mut entries(&mut moved)[gradient.len() * outputs * size..][..outputs * size];
            let lower =
                MatRef::from_column_major_slice(triangle.to_slice().expect("the layout is standard"), size, size);
            for half in [lower, lower.transpose()] {
                let sum = MatMut::from_column_major_slice_mut(moved, size, outputs);
                matmul(sum, Accum::Add, half, transposed(&weights), 1.0, Par::Seq);
            }
            gradient.push(
                outputs as f64 * trace
                    - aview1(moved).dot(&aview1(weights.as_slice().expect("the layout is standard"))),
            );
        };
        by_parameter.outer_iter().for_each(&mut add);
        let mut slopes = square();
        for derivatives in self.derivatives.outer_iter().filter(|_| with_kernel) {
            let of_own = derivatives.diag().to_owned();
            for (i, row) in slopes.outer_iter_mut().enumerate() {
                let by = |place: usize| by_kernel.slice(s![place, i, ..]);
                Zip::from(row).and(derivatives.row(i)).and(&of_own).and(by(0)).and(by(1)).and(by(2)).for_each(
                    |slope, of_pair, of_other, by_pair, by_first, by_second| {
                        *slope = by_pair * of_pair + by_first * of_own[i] + by_second * of_other;
                    },
                );
            }
            add(slopes.view());
        }
        factor.whiten(&mut moved);
        let moved = moved.into_shape_with_order((count, outputs * size)).expect("the layout is standard");
        // The outputs of classes add up to 0, so one of them tells nothing new.
        let half = 0.5 * (outputs - 1).max(1) as f64 / outputs as f64;
        Ok(Loss {
            value: half * ((&weights * &self.responses).sum() + outputs as f64 * factor.log_determinant()),
            gradient: half * Array1::from(gradient),
            information: half * moved.dot(&moved.t()),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The kernel is a Gaussian times the product of two sizes, and its parameter is the Gaussian's γ.
    fn block(seed: u64, gamma: f64) -> Block {
        let mut rng = fastrand::Rng::with_seed(seed);
        let points: Vec<(f64, f64)> = (0..12).map(|_| (rng.f64(), 0.5 + rng.f64())).collect();
        let gap = |i: usize, j: usize| (points[i].0 - points[j].0).powi(2);
        let gram = Array2::from_shape_fn((12, 12), |(i, j)| {
            (points[i].1 * points[j].1).powf(gamma) * (-gamma * gap(i, j)).exp()
        });
        let slope = |(_, i, j)| gram[(i, j)] * ((points[i].1 * points[j].1).ln() - gap(i, j));
        let responses = Array2::from_shape_simple_fn((1 + seed as usize % 3, 12), || rng.f64() - 0.5);
        let profiles = gram.diag().iter().map(|&own| Profile::new(own, std::array::from_fn(|_| rng.f64()))).collect();
        Block { derivatives: Array3::from_shape_fn((1, 12, 12), slope), gram, profiles, responses, tolerance: 0.0 }
    }

    #[test]
    fn the_gradient_is_that_of_the_value() {
        for seed in 0..6 {
            let loss = |at: [f64; 10]| {
                block(seed, at[9]).loss(&Covariance::of(std::array::from_fn(|place| at[place])), true).unwrap()
            };
            let at = [0.3, 0.8, 1.5, 0.7, 0.6, 0.9, 0.4, 0.1, 0.05, 2.0];
            for (parameter, &slope) in loss(at).gradient.iter().enumerate() {
                let moved = |by: f64| loss(std::array::from_fn(|i| at[i] + by * f64::from(i == parameter))).value;
                approx::assert_relative_eq!(slope, (moved(1e-6) - moved(-1e-6)) / 2e-6, max_relative = 1e-4);
            }
        }
    }
}
