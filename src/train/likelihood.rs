//! The marginal likelihood of one block of graphs, with its gradient and curvature.

use ndarray::{Array1, Array2, Array3, ArrayView2, Axis, s};

use super::covariance::{Covariance, Diagonal};
use super::factor::{Factor, entries};
use crate::Result;

/// The walk kernel among some graphs, and their outputs.
pub(super) struct Block {
    pub gram: Array2<f64>,
    /// By parameter, row and column. It may have no parameters.
    pub derivatives: Array3<f64>,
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
        let ((outputs, size), gram) = (self.responses.dim(), &self.gram);
        let own: Vec<Diagonal> = gram.diag().iter().copied().map(Diagonal::of).collect();
        let errors: Vec<f64> = own.iter().map(|&own| covariance.error(own, self.tolerance)).collect();
        let square = || Array2::zeros((size, size));
        let (mut matrix, mut by_kernel, mut by_first) = (square(), square(), square());
        let mut by_parameter = [(); 4].map(|()| square());
        for ((i, j), &kernel) in gram.indexed_iter() {
            let slopes = covariance.slopes(kernel, own[i], own[j]);
            (matrix[(i, j)], by_kernel[(i, j)], by_first[(i, j)]) = (slopes.value, slopes.by_kernel, slopes.by_first);
            by_parameter.iter_mut().zip(slopes.by_parameter).for_each(|(all, slope)| all[(i, j)] = slope);
        }
        matrix.diag_mut().iter_mut().zip(&errors).for_each(|(entry, error)| *entry += covariance.noise + error);
        let factor = Factor::of(matrix, &errors)?;
        let (weights, mut inverse) = (factor.solve(self.responses.clone()), factor.inverse());
        // Against a symmetric matrix, this triangle then gives the trace of the product.
        inverse *= 2.0;
        inverse.diag_mut().mapv_inplace(|entry| entry / 2.0);

        let count = Covariance::NAMES.len() + if with_kernel { self.derivatives.len_of(Axis(0)) } else { 0 };
        let (mut gradient, mut moved) = (Vec::new(), Array2::zeros((count * outputs, size)));
        let mut add = |slopes: ArrayView2<'_, f64>| {
            let mut moved = moved.slice_mut(s![gradient.len() * outputs.., ..]);
            let mut twice = 0.0;
            for (weights, mut moved) in weights.outer_iter().zip(moved.outer_iter_mut()) {
                moved.assign(&slopes.dot(&weights));
                twice -= moved.dot(&weights);
            }
            let trace: f64 = slopes.outer_iter().zip(inverse.outer_iter()).map(|(a, b)| a.dot(&b)).sum();
            gradient.push(twice + outputs as f64 * trace);
        };
        by_parameter.iter().for_each(|slopes| add(slopes.view()));
        add(Array2::ones((size, size)).view());
        add(Array2::eye(size).view());
        let (by_second, mut slopes) = (by_first.t().as_standard_layout().into_owned(), square());
        for derivatives in self.derivatives.outer_iter().filter(|_| with_kernel) {
            let of_own = derivatives.diag().to_owned();
            for (i, row) in entries(&mut slopes).chunks_mut(size).enumerate() {
                (ndarray::Zip::from(row).and(derivatives.row(i)).and(&of_own))
                    .and(by_kernel.row(i))
                    .and(by_first.row(i))
                    .and(by_second.row(i))
                    .for_each(|slope, of_pair, of_other, by_kernel, by_first, by_second| {
                        *slope = by_kernel * of_pair + by_first * of_own[i] + by_second * of_other;
                    });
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
        Block { derivatives: Array3::from_shape_fn((1, 12, 12), slope), gram, responses, tolerance: 0.0 }
    }

    #[test]
    fn the_gradient_is_that_of_the_value() {
        for seed in 0..6 {
            let loss = |at: [f64; 7]| {
                block(seed, at[6]).loss(&Covariance::of(std::array::from_fn(|place| at[place])), true).unwrap()
            };
            let at = [0.3, 0.8, 1.5, 0.7, 0.4, 0.1, 2.0];
            for (parameter, &slope) in loss(at).gradient.iter().enumerate() {
                let moved = |by: f64| loss(std::array::from_fn(|i| at[i] + by * f64::from(i == parameter))).value;
                approx::assert_relative_eq!(slope, (moved(1e-6) - moved(-1e-6)) / 2e-6, max_relative = 1e-4);
            }
        }
    }
}
