//! `--on-refusal`: whether a graph that cannot be used ends the run, or costs only its own values.

use std::collections::BTreeMap;
use std::ops::RangeBounds;

use serde::Serialize;
use susan_kernel::formats::Dataset;
use susan_kernel::ndarray::{Axis, Ix3};
use susan_kernel::{Computed, Error, Graph, GraphId, Kernel};

use super::Span;
use crate::Failure;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum OnRefusal {
    /// End the run
    Fail,
    /// Fill its row or column with NaN, and list it
    Skip,
}

/// A data set from which graphs can be struck. An empty graph keeps the place of each, so no index moves.
pub struct Screened {
    pub data: Dataset,
    reasons: BTreeMap<usize, String>,
}

#[derive(Serialize)]
pub struct Skipped<'a> {
    /// `DATA` or `DATA2`.
    pub set: &'static str,
    pub index: usize,
    pub name: &'a str,
    pub reason: &'a str,
}

impl Screened {
    pub fn new(data: Dataset) -> Self {
        let reasons = data.unreadable.iter().map(|graph| (graph.index, graph.error.to_string())).collect();
        Self { data, reasons }
    }

    pub fn skipped(&self, set: &'static str) -> impl Iterator<Item = Skipped<'_>> {
        let name = |index: usize| self.data.graphs[index].name().unwrap_or_default();
        self.reasons.iter().map(move |(&index, reason)| Skipped { set, index, name: name(index), reason })
    }

    /// Fails if that gains nothing, or leaves nothing.
    fn strike(&mut self, index: usize, error: &Error) -> Result<(), Failure> {
        if self.reasons.insert(index, error.to_string()).is_some() {
            return Err(error.clone().into());
        }
        let graph = &mut self.data.graphs[index];
        *graph = Graph::from_edges(0, [])?.with_name(graph.name().unwrap_or_default());
        match self.reasons.len() < self.data.graphs.len() {
            true => Ok(()),
            false => Err(format!("{error}. Every other graph of its set is refused too").into()),
        }
    }

    /// Fitting names one offender at a time. A kernel fitted on one sound graph names them all at once.
    fn strike_all_offenders(&mut self, kernel: &Kernel) -> Result<(), Failure> {
        let labelled = self.data.graphs.iter().any(|graph| graph.labels().is_some());
        let typical = |graph: &&Graph| graph.labels().is_some() == labelled && graph.edges().next().is_some();
        let mut candidates = self.data.graphs.iter().filter(typical);
        let Some(fitted) = candidates.find_map(|graph| kernel.fit(std::slice::from_ref(graph)).ok()) else {
            return Ok(());
        };
        let refused = fitted.per_lambda().cross_block(&self.data.graphs, .., 0..0).map(|computed| computed.refused);
        for mut refusal in refused.unwrap_or_default() {
            // An automatic λ for the whole set will be another one.
            if !fitted.settings().automatic_lambda || matches!(refusal.error, Error::UnsuitableGraph { .. }) {
                culprit(&mut refusal.error).into_iter().for_each(|graph| graph.new = false);
                self.strike(refusal.index, &refusal.error)?;
            }
        }
        Ok(())
    }

    fn blank(&self, computed: &mut Computed<Ix3>, axis: Axis, span: Span) {
        let shown = (0..self.data.graphs.len()).filter(|index| span.contains(index));
        for (position, _) in shown.enumerate().filter(|(_, index)| self.reasons.contains_key(index)) {
            computed.values.index_axis_mut(axis, position).fill(f64::NAN);
        }
    }
}

/// The graph without which the error would not have come.
fn culprit(error: &mut Error) -> Option<&mut GraphId> {
    match error {
        Error::UnsuitableGraph { graph, .. }
        | Error::Diverges { graph, .. }
        | Error::Inaccurate { graph, .. }
        | Error::Overflow { graph, .. }
        | Error::NotConverged { graph, .. } => Some(graph),
        _ => None,
    }
}

/// The block of the Gram matrix of `fitted`, or of the cross matrix of `new` against it.
pub fn compute(
    kernel: &Kernel,
    fitted: &mut Screened,
    mut new: Option<&mut Screened>,
    (rows, columns): (Span, Span),
    on_refusal: OnRefusal,
) -> Result<Computed<Ix3>, Failure> {
    let mut swept = false;
    let mut computed = loop {
        let outcome = kernel.fit(&fitted.data.graphs).and_then(|kernel| match &new {
            Some(new) => kernel.per_lambda().cross_block(&new.data.graphs, rows, columns),
            None => kernel.per_lambda().block(rows, columns),
        });
        let mut error = match outcome {
            Ok(computed) => break computed,
            Err(error) => error,
        };
        match (culprit(&mut error).filter(|_| on_refusal == OnRefusal::Skip).cloned(), &mut new) {
            (None, _) => return Err(error.into()),
            (Some(graph), Some(new)) if graph.new => new.strike(graph.index, &error)?,
            (Some(graph), _) => {
                fitted.strike(graph.index, &error)?;
                if !std::mem::replace(&mut swept, true) {
                    fitted.strike_all_offenders(kernel)?;
                }
            }
        }
    };
    if let ([first, others @ ..], OnRefusal::Fail) = (&computed.refused[..], on_refusal) {
        let others =
            if others.is_empty() { String::new() } else { format!(" ({} more graphs are refused)", others.len()) };
        return Err(format!("{}{others}. --on-refusal skip computes the other rows", first.error).into());
    }
    if let Some(new) = &mut new {
        new.reasons.extend(computed.refused.iter().map(|refusal| (refusal.index, refusal.error.to_string())));
    }
    new.as_deref().unwrap_or(fitted).blank(&mut computed, Axis(1), rows);
    fitted.blank(&mut computed, Axis(2), columns);
    Ok(computed)
}
