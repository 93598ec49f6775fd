//! What is evaluated.

use ndarray::Array3;

use crate::KernelBuilder;
use crate::train::Trainer;

/// A kernel with its grid, Gram matrices from elsewhere, or a trained model.
#[derive(Clone, Debug)]
#[must_use]
pub struct Contender {
    pub(super) name: String,
    pub(super) source: Source,
    pub(super) bandwidths: Option<Vec<u64>>,
    pub(super) automatic_lambda: bool,
    pub(super) normalize: bool,
}

/// Which constructor of [`Contender`] made one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(rename_all = "kebab-case"))]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum ContenderKind {
    #[default]
    Kernel,
    Matrices,
    Subtree,
    Model,
}

#[derive(Clone, Debug)]
pub(super) enum Source {
    Kernel(Box<KernelBuilder>),
    Matrices(Array3<f64>),
    Subtree,
    Model(Box<Trainer>),
}

impl Contender {
    /// The normalised form of a kernel, on coreness unless it names an attribute. Its own λ and bandwidth take the
    /// place of the protocol's grids. Labels and colours have no order, and are tried at bandwidth 0 alone.
    pub fn kernel(name: impl Into<String>, builder: KernelBuilder) -> Self {
        Self::of(name.into(), Source::Kernel(Box::new(builder)))
    }

    /// Gram matrices by candidate, row and column. They are normalised, and cross-validation chooses among them.
    pub fn matrices(name: impl Into<String>, matrices: Array3<f64>) -> Self {
        Self::of(name.into(), Source::Matrices(matrices))
    }

    /// The Weisfeiler–Lehman subtree kernel on the vertex labels, if there are any. Cross-validation chooses from 0 to 5
    /// rounds.
    pub fn subtree(name: impl Into<String>) -> Self {
        Self::of(name.into(), Source::Subtree)
    }

    /// The model that `trainer` makes of each training part. It uses no folds and no grid.
    pub fn model(name: impl Into<String>, trainer: Trainer) -> Self {
        Self::of(name.into(), Source::Model(Box::new(trainer)))
    }

    /// Whether its matrices are normalised, as they are by default. If not, each is divided by the mean of its diagonal,
    /// so that the same values of C suit it.
    pub fn normalize(self, on: bool) -> Self {
        Self { normalize: on, ..self }
    }

    fn of(name: String, source: Source) -> Self {
        Self { name, source, bandwidths: None, automatic_lambda: false, normalize: true }
    }

    /// Tries a kernel at these bandwidths.
    pub fn bandwidths(self, bandwidths: impl Into<Option<Vec<u64>>>) -> Self {
        Self { bandwidths: bandwidths.into(), ..self }
    }

    /// Takes a kernel's automatic λ at each bandwidth, in place of the protocol's grid.
    pub fn automatic_lambda(self, on: bool) -> Self {
        Self { automatic_lambda: on, ..self }
    }
}
