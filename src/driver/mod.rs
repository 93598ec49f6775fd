//! The host driver: fits λ, plans pairs into tiles, steps the backends, and finishes and verifies entries.

mod assemble;
mod cautions;
mod closed;
mod finisher;
pub(crate) mod growth;
mod lexicon;
mod lineup;
mod method;
mod own;
pub(crate) mod product;
#[cfg(feature = "gpu")]
mod relay;
mod request;
mod run;
mod set;
mod tally;
mod verify;
mod worker;

pub(crate) use cautions::unused_data;
pub(crate) use request::{Request, Side, answer};
pub(crate) use set::{Kept, Set};
pub(crate) use tally::Tally;

use crate::config::Runtime;
use crate::prepare::Model;
use crate::series::Sum;
use crate::{Device, Route, Solver};

/// Everything that is fixed for the length of a run.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Context<'a> {
    pub model: &'a Model,
    pub sum: &'a Sum,
    pub runtime: &'a Runtime,
}

impl Context<'_> {
    /// A bound on a pair's spectral radius from its two graphs' roots.
    #[inline]
    fn radius(&self, a: f64, b: f64) -> f64 {
        if self.model.options.is_cartesian() { a + b } else { a * b }
    }

    /// The route, if it is one that takes a single pair at a time.
    fn pairwise_route(&self) -> Option<Route> {
        if matches!(self.sum.solver, Solver::Spectral | Solver::Sylvester | Solver::Direct) {
            Some(Route::Dense)
        } else {
            (self.runtime.device == Device::Reference || self.model.options.is_cartesian()).then_some(Route::Reference)
        }
    }

    fn may_use_closed_form(&self) -> bool {
        self.model.factors()
            && self.sum.solver == Solver::Auto
            && self.runtime.device != Device::Reference
            && self.runtime.tuning.route.is_none_or(|route| route == Route::ClosedForm)
    }
}
