//! Everything that is fixed for the length of a run.

use crate::config::{KernelSpec, Runtime};
use crate::prepare::{Preparer, Similarity};
use crate::series::SeriesSpec;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Context<'a> {
    pub spec: &'a KernelSpec,
    pub preparer: &'a Preparer,
    pub series: &'a SeriesSpec,
    pub runtime: &'a Runtime,
}

impl<'a> Context<'a> {
    #[inline]
    pub fn similarity(&self) -> &'a Similarity {
        &self.preparer.similarity
    }

    /// What preparing a graph needs.
    pub fn for_preparing(&self) -> (&'a KernelSpec, &'a Preparer, &'a Runtime) {
        (self.spec, self.preparer, self.runtime)
    }
}
