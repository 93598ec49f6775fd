//! A fitted kernel's derivatives by its parameters.

use ndarray::{Array2, Array3, ArrayView2, Axis, Ix1};

use crate::computed::Computed;
use crate::config::{KernelBuilder, Parameter};
use crate::error::{Error, Result};
use crate::exec;
use crate::fitted::{Fitted, Refusal};
use crate::graph::Graph;
use crate::message::OptionName;
use crate::report::Report;
use crate::tiles::Tiles;

/// Kernel values with their derivatives. The entries of a refused graph are NaN.
///
/// With s the geometric mean of the two graphs' values with themselves, a derivative d of an unnormalised entry is
/// within 100 · tolerance · (|d| + s).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Gradient {
    /// The values.
    pub values: Array2<f64>,
    /// Their derivatives by parameter, row and column.
    pub derivatives: Array3<f64>,
    /// The parameters, in that order.
    pub parameters: Vec<Parameter>,
    /// The run's report. Its routes and pairs are those of the derivatives.
    pub report: Report,
    /// As in [`Computed::refused`].
    pub refused: Vec<Refusal>,
}

impl Fitted {
    /// The numbers that derivatives are taken by. See [`KernelSpec::parameters`](crate::KernelSpec::parameters).
    pub fn parameters(&self) -> Vec<Parameter> {
        self.spec().parameters()
    }

    /// The same graphs fitted with these values of the [`parameters`](Self::parameters). It fails as fitting would.
    pub fn with_parameters(&self, values: &[f64]) -> Result<Self> {
        let builder = KernelBuilder { options: self.spec().with_parameters(values)?.into(), ..self.builder() };
        builder.build()?.fit_iter(self.graphs())
    }

    /// The Gram matrix and its derivatives.
    ///
    /// ```
    /// use susan_kernel::{Graph, Kernel};
    ///
    /// // For one edge with itself, k = 4 / (1 − λ).
    /// let fitted = Kernel::builder().lambda(0.2).build()?.fit(&[Graph::from_edges(2, [(0, 1)])?])?;
    /// let gradient = fitted.gradient()?;
    /// assert_eq!(gradient.parameters[0].name, "lambda");
    /// assert!((gradient.derivatives[(0, 0, 0)] - 6.25).abs() < 1e-3);
    /// # Ok::<(), susan_kernel::Error>(())
    /// ```
    pub fn gradient(&self) -> Result<Gradient> {
        self.tiles(None, .., ..)?.gradient()
    }

    /// The cross matrix of new graphs and its derivatives.
    pub fn cross_gradient(&self, new: &[Graph]) -> Result<Gradient> {
        self.tiles(Some(new), .., ..)?.gradient()
    }

    /// See [`Tiles::weighted_gradient`]. `weights` has the shape of the Gram matrix.
    pub fn weighted_gradient(&self, weights: ArrayView2<'_, f64>) -> Result<Computed<Ix1>> {
        self.tiles(None, .., ..)?.weighted_gradient(weights)
    }
}

impl Tiles<'_> {
    /// The whole result and its derivatives. The kernel must have a single λ.
    pub fn gradient(&self) -> Result<Gradient> {
        let (fitted, context) = (self.fitted(), self.fitted().expect_one_lambda()?);
        self.with_request(|request| {
            let (values, counted) = exec::answer(context, request)?;
            let (derivatives, mut stats) = exec::gradient(context, request, values.index_axis(Axis(0), 0))?;
            stats.merge_checks(counted);
            Ok(Gradient {
                values: self.with_refused(request, values)?.index_axis_move(Axis(0), 0),
                derivatives: self.with_refused(request, derivatives)?,
                parameters: fitted.parameters(),
                report: fitted.report(stats, self.new.as_ref()),
                refused: self.refused(),
            })
        })
    }

    /// Σ `weights` · derivative over all entries, for each parameter, as the gradient of a likelihood needs it. No
    /// matrix of derivatives is formed. The entries of a refused graph are left out.
    pub fn weighted_gradient(&self, weights: ArrayView2<'_, f64>) -> Result<Computed<Ix1>> {
        let (context, shape) = (self.fitted().expect_one_lambda()?, (self.rows.len(), self.columns.len()));
        if weights.dim() != shape {
            return Err(Error::option(
                OptionName::Weights,
                format!("has the shape {:?}, and the result {shape:?}", weights.dim()),
            ));
        }
        self.with_request(|request| {
            let mut weights = ndarray::CowArray::from(weights);
            if request.shape() != shape {
                let [rows, columns] = self.places_of(request);
                weights = weights.select(Axis(0), &rows).select(Axis(1), &columns).into();
            }
            if let Some(weight) = weights.iter().find(|weight| !weight.is_finite()) {
                return Err(Error::option(OptionName::Weights, format!("holds {weight}; all must be finite")));
            }
            let (values, stats) = exec::weighted_gradient(context, request, weights.view())?;
            Ok(Computed { values, report: self.fitted().report(stats, self.new.as_ref()), refused: self.refused() })
        })
    }
}
