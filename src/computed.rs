//! Results as the caller gets them.

use ndarray::{Array, Axis, Dimension, RemoveAxis};

use crate::fitted::Refusal;
use crate::report::Report;

/// Kernel values and how they came about.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Computed<D: Dimension> {
    /// The values. The entries of a refused graph are NaN.
    pub values: Array<f64, D>,
    /// The run's report.
    pub report: Report,
    /// The graphs that could not be compared, by ascending index: among the new graphs if any were given, and
    /// otherwise among the fitted ones.
    pub refused: Vec<Refusal>,
}

impl<D: RemoveAxis> Computed<D> {
    pub(crate) fn of_only_lambda(self) -> Computed<D::Smaller> {
        Computed { values: self.values.index_axis_move(Axis(0), 0), report: self.report, refused: self.refused }
    }
}

/// How the values in the caller's array came about.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Written {
    /// The run's report.
    pub report: Report,
    /// As in [`Computed::refused`].
    pub refused: Vec<Refusal>,
}

/// A number that results can be written as: `f64` or `f32`.
pub trait Element: sealed::Element {}

impl Element for f64 {}
impl Element for f32 {}

pub(crate) mod sealed {
    use ndarray::ArrayViewMut3;

    pub trait Element: Copy + Send + Sync {
        /// `None` if it is out of range.
        fn rounded(value: f64) -> Option<Self>;
        /// The array itself, if the engine can work in it.
        fn in_place<'a>(values: &'a mut ArrayViewMut3<'_, Self>) -> Option<ArrayViewMut3<'a, f64>>;
    }

    impl Element for f64 {
        fn rounded(value: f64) -> Option<Self> {
            Some(value)
        }

        fn in_place<'a>(values: &'a mut ArrayViewMut3<'_, Self>) -> Option<ArrayViewMut3<'a, f64>> {
            values.is_standard_layout().then(|| values.view_mut())
        }
    }

    impl Element for f32 {
        fn rounded(value: f64) -> Option<Self> {
            Some(value as f32).filter(|rounded| !rounded.is_infinite())
        }

        fn in_place<'a>(_: &'a mut ArrayViewMut3<'_, Self>) -> Option<ArrayViewMut3<'a, f64>> {
            None
        }
    }
}
