//! Decides whether a large request is taken from a low-rank factor. The rank is the unknown, and a trial predicts it.

use std::sync::Arc;

use super::method::prescribed_route;
use super::request::Sides;
use crate::config::{Device, Route};
use crate::context::Context;
use crate::prepare::{Precision, UniqueGraph};
use crate::routes::{closed_form, low_rank};

/// With fewer rows or columns, not even the lowest rank would repay a trial.
const FEWEST_GRAPHS: usize = 512;
/// A factor's columns need five more digits than entries do. That takes so many times the steps, and f64.
const MORE_STEPS: f64 = 1.6;
/// Fitting a graph again and solving it with itself, in entries of a column.
const SETUP: f64 = 30.0;
/// The factor must promise this share of the other routes' time, since the prediction of its rank is rough.
const PROMISED_SHARE: f64 = 0.8;
/// The share of that time that a trial may waste, and the graphs that it takes.
const TRIAL_SHARE: f64 = 0.015;
const TRIAL_GRAPHS: std::ops::RangeInclusive<usize> = 48..=512;
/// The rank grows as a power of the graphs. On molecules and social graphs, the exponent from the trial to the whole set is
/// about the first of these, plus the second times the exponent within the trial.
const EXPONENT: (f64, f64) = (0.2, 0.35);
/// A trial whose rank is nearly its size shows only that the rank is larger.
const NEARLY_FULL: f64 = 0.9;

#[derive(Clone, Copy, Debug)]
pub(crate) struct LowRankPlan {
    /// The graphs of the trial, or 0 where the route is forced.
    pub trial: usize,
    /// The rank at which the factor takes as long as the other routes.
    break_even: f64,
    /// The distinct graphs among the columns.
    graphs: usize,
}

impl LowRankPlan {
    /// What can be told without a look at the graphs.
    pub fn applies(context: Context<'_>, (height, width): (usize, usize)) -> bool {
        let (runtime, shorter) = (context.runtime, height.min(width));
        let is_wanted = match runtime.tuning.route {
            Some(route) => route == Route::LowRank && shorter > 0,
            None => shorter >= FEWEST_GRAPHS && runtime.device != Device::Gpu && !closed_form::applies(context),
        };
        is_wanted && context.series.lambdas.len() == 1 && prescribed_route(context).is_none()
    }

    pub fn new(context: Context<'_>, sides: Sides<'_>) -> Option<Self> {
        let (rows, columns) = (&sides.rows.graphs.all, &sides.columns.graphs.all);
        let is_shifted = |graph: &Arc<UniqueGraph>| graph.self_kernels()[0].shift != 0.0;
        if !context.spec.normalize && rows.graphs.iter().chain(&columns.graphs).any(is_shifted) {
            return None;
        }
        if context.runtime.tuning.route.is_some() {
            return Some(Self { trial: 0, break_even: f64::INFINITY, graphs: columns.len() });
        }
        let (pairs, (by_pairs, precision)) = (sides.count() as f64, sides.time_by_pairs(context));
        let graphs = (columns.len() + if sides.is_mirrored() { 0 } else { rows.len() }) as f64;
        let without = sides.columns.words.as_ref().map_or(by_pairs, |words| words.time(graphs, pairs).min(by_pairs));
        let entry = by_pairs / pairs * MORE_STEPS * Precision::Double.bytes() / precision.bytes();
        // The product does not know which graphs are alike.
        let all =
            sides.rows.graphs.len() as f64 * sides.columns.graphs.len() as f64 / (1.0 + f64::from(sides.is_mirrored()));
        let time = |rank: f64| (SETUP + rank) * graphs * entry + low_rank::estimate(rank, all).time();
        let break_even = (without - time(0.0)) / (time(1.0) - time(0.0));
        let trial = ((2.0 * TRIAL_SHARE * without / entry).sqrt() as usize).min(*TRIAL_GRAPHS.end()).min(columns.len());
        (break_even > 1.0 && trial >= *TRIAL_GRAPHS.start()).then_some(Self {
            trial,
            break_even,
            graphs: columns.len(),
        })
    }

    /// From the ranks of half the trial and of all of it: the rank at which to stop, unless the factor would not pay.
    pub fn most_rank(&self, [half, whole]: [usize; 2]) -> Option<usize> {
        let exponent = EXPONENT.0 + EXPONENT.1 * (whole.max(1) as f64 / half.max(1) as f64).log2().max(0.0);
        let predicted = whole as f64 * (self.graphs as f64 / self.trial as f64).powf(exponent);
        let pays = (whole as f64) < NEARLY_FULL * self.trial as f64 && predicted <= PROMISED_SHARE * self.break_even;
        // What is left after far more than the prediction is a few odd graphs, which are cheaper solved directly.
        pays.then(|| self.break_even.min(2.0 * predicted + self.trial as f64) as usize)
    }
}
