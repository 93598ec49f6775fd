//! The plan for one request: the routes that serve it as a whole.

use std::borrow::Cow;

use ndarray::{Array2, s};

use super::iteration::MAX_SINGLE_STEPS;
use super::method::{Method, for_many, prescribed_route};
use super::side::Side;
use super::words::WordTables;
use crate::config::Route;
use crate::context::Context;
use crate::error::Result;
use crate::memory::Held;
use crate::prepare::{Form, Precision};
use crate::routes::closed_form::Basis;
use crate::routes::{Cost, Pairs, closed_form};

/// Two sides, and which of their pairs are wanted.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Sides<'a> {
    pub rows: &'a Side,
    pub columns: &'a Side,
    /// Row i against column i only, instead of all against all.
    pub listed: bool,
}

impl<'a> Sides<'a> {
    /// Whether one triangle is enough.
    pub fn is_mirrored(&self) -> bool {
        !self.listed && std::ptr::eq(self.rows, self.columns)
    }

    /// A block of rows against a block of columns.
    pub fn pairs(&self, row: usize, column: usize) -> Pairs<'a> {
        Pairs { rows: &self.rows.graphs.blocks[row], columns: &self.columns.graphs.blocks[column] }
    }

    /// The distinct pairs in all.
    pub fn count(&self) -> u64 {
        let (rows, columns) = (self.rows.graphs.all.len() as u64, self.columns.graphs.all.len() as u64);
        match self.listed {
            true => self.rows.graphs.len() as u64,
            false if self.is_mirrored() => rows * (rows + 1) / 2,
            false => rows * columns,
        }
    }

    /// Estimated nanoseconds of one core, on the packed or the sparse route, and the precision there.
    pub(super) fn time_by_pairs(&self, context: Context<'_>) -> (f64, Precision) {
        let all = Pairs { rows: &self.rows.graphs.all, columns: &self.columns.graphs.all };
        let (_, precision, cost) =
            for_many(context, all, Pairs { rows: &self.rows.typical, columns: &self.columns.typical });
        (cost.time() * self.count() as f64 / all.len().max(1) as f64, precision)
    }
}

/// Each side's vectors for the closed form, by λ. An entry is the inner product of a row of each.
pub(crate) struct ClosedForm<'a> {
    rows: Option<Vec<Array2<f64>>>,
    columns: Cow<'a, [Array2<f64>]>,
    /// Whether every graph has its vector.
    pub serves_all: bool,
    pub cost: Cost,
    _held: Held,
}

impl<'a> ClosedForm<'a> {
    fn new(context: Context<'_>, sides: Sides<'a>, time_by_pairs: f64) -> Result<Option<Self>> {
        let Sides { rows, columns, .. } = sides;
        if [rows, columns].iter().any(|side| side.terms.contains(&0)) {
            return Ok(None);
        }
        let bases_for = |sides: &[&Side]| {
            let graphs = Vec::from_iter(sides.iter().map(|side| &side.graphs));
            let powers = |index: usize| sides.iter().map(|side| side.terms[index]).max().unwrap_or(0);
            let basis = |(index, &lambda): (usize, &f64)| Basis::choose(context, &graphs, lambda, powers(index));
            context.series.lambdas.iter().enumerate().map(basis).collect::<Vec<_>>()
        };
        // A fitted set keeps its vectors, which serve unless a new graph needs another basis.
        let bases = bases_for(&[rows, columns]);
        let is_their_own = sides.is_mirrored() || bases == bases_for(&[columns]);
        let kept = columns.vectors.get().filter(|_| is_their_own);
        let missing = [(!sides.is_mirrored()).then_some(&rows.graphs), kept.is_none().then_some(&columns.graphs)];
        let terms = || bases.iter().map(|basis| basis.len());
        let cost = closed_form::estimate(terms().sum(), sides.count() as f64, missing.into_iter().flatten());
        // Where W is not self-adjoint, pairs take a step for each term.
        let is_general = rows.graphs.all.form.max(columns.graphs.all.form) == Form::General;
        let steps = terms().max().filter(|_| is_general).unwrap_or(0);
        let margin = CLOSED_FORM_MARGIN.max(steps as f64 / MAX_SINGLE_STEPS as f64);
        let pays = context.runtime.tuning.route.is_some() || cost.time() <= (margin * time_by_pairs).max(MOMENT);
        context.runtime.monitor.check()?;
        let Some(held) = pays.then(|| context.runtime.budget.hold(cost.scratch).ok()).flatten() else {
            return Ok(None);
        };

        let vectors = |side: &Side| {
            let vectors = closed_form::vectors(context, &side.graphs, &bases);
            context.runtime.monitor.check().map(|()| vectors)
        };
        let column_vectors: Cow<'a, [Array2<f64>]> = match kept {
            Some(kept) => kept.into(),
            None if is_their_own => {
                // Not inside `get_or_init`: a thread that blocked there could be one that this work waits for.
                let fresh = vectors(columns)?;
                columns.vectors.get_or_init(|| fresh).into()
            }
            None => vectors(columns)?.into(),
        };
        let mut row_vectors = (!sides.is_mirrored()).then(|| vectors(rows)).transpose()?;
        if context.spec.is_cartesian() {
            let coupled = |rows: &Array2<f64>| {
                let coupled = rows.dot(&closed_form::coupling(context.series, rows.ncols()).slice(s![..;-1, ..;-1]));
                coupled.as_standard_layout().into_owned()
            };
            row_vectors = Some(row_vectors.as_deref().unwrap_or(&column_vectors).iter().map(coupled).collect());
        }
        let serves_all =
            [rows, columns].iter().all(|side| side.graphs.all.graphs.last().is_some_and(|last| last.has_closed_form()));
        Ok(Some(Self { rows: row_vectors, columns: column_vectors, serves_all, cost, _held: held }))
    }

    /// Whether it is for the GPU that the user has asked for. Short vectors take less time to multiply than to bring back.
    pub fn is_for_gpu(&self, context: Context<'_>) -> bool {
        let is_long = self.columns.iter().any(|vectors| vectors.ncols() >= LONG_VECTORS);
        let is_wanted = is_long || context.runtime.tuning.route == Some(Route::GpuProduct);
        is_wanted && prescribed_route(context).is_none() && context.runtime.asks_for_gpus_with_f64()
    }

    /// The rows' and the columns' vectors at the λ with this index.
    pub fn at(&self, lambda: usize) -> (&Array2<f64>, &Array2<f64>) {
        (&self.rows.as_deref().unwrap_or(&self.columns)[lambda], &self.columns[lambda])
    }
}

/// How many times the pair routes' estimate the closed form may take. Theirs assumes at most a few dozen steps.
const CLOSED_FORM_MARGIN: f64 = 4.0;
/// Terms whose product takes a core about as long as checking and placing a GPU's result does.
const LONG_VECTORS: usize = 400;
/// Nanoseconds that are not worth weighing.
const MOMENT: f64 = 1e6;

pub(crate) struct Plan<'a> {
    pub sides: Sides<'a>,
    /// Whether all must be done on the CPU in f64, by pair solves.
    pub force_f64: bool,
    pub closed_form: Option<ClosedForm<'a>>,
    pub words: Option<WordTables<'a>>,
    /// Estimated nanoseconds of one core.
    pub time: f64,
    #[cfg(feature = "gpu")]
    pub learnt_steps: super::learnt_steps::LearntSteps,
}

impl<'a> Plan<'a> {
    pub fn new(context: Context<'_>, sides: Sides<'a>, force_f64: bool) -> Result<Self> {
        let (by_pairs, _) = sides.time_by_pairs(context);
        let closed_form = match closed_form::applies(context) && !force_f64 {
            true => ClosedForm::new(context, sides, by_pairs)?,
            false => None,
        };
        let both = ((!sides.is_mirrored()).then_some(&sides.rows.graphs), &sides.columns.graphs);
        let words = sides.columns.words.as_ref().filter(|_| !force_f64);
        let words = words.and_then(|plan| plan.tables(context, both, sides.count() as f64, by_pairs));
        let whole = closed_form.as_ref().map(|closed| closed.cost).or(words.as_ref().map(|words| words.cost));
        Ok(Self {
            sides,
            force_f64,
            closed_form,
            words,
            time: whole.map_or(by_pairs, |cost| cost.time()),
            #[cfg(feature = "gpu")]
            learnt_steps: Default::default(),
        })
    }

    /// Whether the closed form serves a block of rows against a block of columns.
    pub fn has_closed_form(&self, pairs: Pairs<'_>) -> bool {
        let (a, b) = pairs.get(0);
        self.closed_form.is_some() && a.has_closed_form() && b.has_closed_form()
    }

    /// The way to try first for them on the CPU, where they have no closed form.
    pub fn method(&self, context: Context<'_>, row: usize, column: usize) -> Method {
        let (pairs, has_words) =
            (self.sides.pairs(row, column), self.words.as_ref().and_then(|words| words.of(row, column)));
        let by_words = has_words.and_then(|_| Method::in_f32(context, pairs, Route::Words));
        by_words.unwrap_or_else(|| Method::choose(context, pairs, self.force_f64))
    }
}
