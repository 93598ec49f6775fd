//! Reads what the shaders have found for one job.

use bytemuck::cast_slice;
use ndarray::Array2;

use super::batch::{Placed, place_in_blocks};
use super::factors::SIDE;
use super::program::Computation;
use super::shader::Shares;
use crate::context::Context;
use crate::prepare::Precision;
use crate::routes::block::Pairs;
use crate::routes::slopes::{Wanted, complete_slopes};
use crate::series::{KrylovScalars, Recurrence, Scalar};

/// The shaders do not scale their iterates. A squared norm that falls from below the first of these to below the second
/// may have underflowed, where the CPU's would not have.
const UNDERFLOWING: [f64; 2] = [1e-40, 1e-200];

#[derive(Clone, Copy)]
pub(crate) struct Results<'a> {
    pub placed: &'a Placed,
    /// Those of its whole launch.
    pub all: &'a [u64],
    /// A fault for tests: the first so many reals of each row are multiplied by this.
    pub distortion: (usize, f64),
}

impl Results<'_> {
    #[inline]
    fn read_row(&self, row: usize, to: &mut [f64]) {
        let first = self.placed.first + row * self.placed.stride;
        match self.placed.program.precision {
            Precision::Single => {
                to.iter_mut().zip(&cast_slice::<_, f32>(self.all)[first..]).for_each(|(to, &from)| *to = from.into())
            }
            Precision::Double => to.copy_from_slice(&cast_slice(self.all)[first..][..to.len()]),
        }
        to.iter_mut().take(self.distortion.0).for_each(|real| *real *= self.distortion.1);
    }

    /// A pair whose iterate underflows in the first `watched` steps gets NaN from there on.
    pub fn read_scalars(&self, pairs: Pairs<'_>, watched: usize, krylov: &mut KrylovScalars) {
        let Computation::Values { recurrence, steps } = self.placed.program.computation else { return };
        let scalars = self.placed.variant.scalars();
        krylov.reset(pairs.len(), recurrence, pairs.form());
        for step in 0..=steps {
            krylov.begin_step();
            self.read_row(step * scalars, krylov.record(Scalar::Even));
            if scalars > 2 {
                self.read_row(step * scalars + 1, krylov.record(Scalar::WithStart));
            }
            if step == 0 {
                continue;
            }
            self.read_row(step * scalars - 1, krylov.record(Scalar::Odd));
            for pair in (0..pairs.len()).take_while(|_| recurrence == Recurrence::ScaledPowers) {
                let [before, now] = [step - 1, step].map(|step| krylov.get(step, Scalar::Even)[pair]);
                if before.is_nan()
                    || step <= watched && 0.0 < before && before < UNDERFLOWING[0] && now < UNDERFLOWING[1]
                {
                    for scalar in [Scalar::Odd, Scalar::Even, Scalar::WithStart] {
                        krylov.record(scalar)[pair] = f64::NAN;
                    }
                }
            }
        }
    }

    /// Into the zeroed `slopes`.
    pub fn read_slopes(&self, context: Context<'_>, pairs: Pairs<'_>, wanted: &Wanted, slopes: &mut [f64]) {
        let mut row = vec![0.0; self.placed.stride];
        match wanted {
            Wanted::Parameters(places) => {
                let parameters = Shares::of(context).parameters(context);
                for (pair, slopes) in slopes.chunks_mut(places.count()).enumerate() {
                    self.read_row(pair, &mut row);
                    parameters.iter().zip(&row).for_each(|(&(at, factor), share)| slopes[at] += factor * share);
                }
            }
            Wanted::Starts => {
                for column in 0..pairs.columns.len() {
                    self.read_row(column, &mut row);
                    let mut first = 0;
                    for places in &self.placed.strips[0].places {
                        let own = slopes[first + column * places.len()..].iter_mut();
                        own.zip(places).for_each(|(slope, &place)| *slope = row[place as usize]);
                        first += pairs.columns.len() * places.len();
                    }
                }
            }
        }
        complete_slopes(context, pairs, wanted, slopes);
    }

    /// One matrix of inner products, with so many columns.
    pub fn read_matrix(&self, matrix: usize, columns: usize, to: &mut [f64]) {
        to.chunks_mut(columns).enumerate().for_each(|(row, to)| self.read_row(matrix * SIDE + row, to));
    }

    pub fn read_product(&self, product: &mut Array2<f64>) {
        let [a, b] = &self.placed.strips;
        let mut blocks = vec![0.0; 16 * a.quads * b.quads];
        self.read_row(0, &mut blocks);
        product.indexed_iter_mut().for_each(|(at, entry)| *entry = blocks[place_in_blocks([a, b], at)]);
    }
}
