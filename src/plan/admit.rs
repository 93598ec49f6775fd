//! Refuses the graphs that no route would take.

use crate::config::Solver;
use crate::context::Context;
use crate::limits::{MAX_DIRECT_UNKNOWNS, MAX_PAIR_VERTICES};
use crate::message::{Message, message};
use crate::prepare::{Form, PreparedGraph};
use crate::routes::closed_form;

/// The error completes the sentence "The graph …".
pub(crate) fn admit(context: Context<'_>, graph: &PreparedGraph) -> Result<(), Message> {
    let solver = context.spec.solver;
    if !closed_form::applies(context) {
        expect_pair_size(graph.operator.len())?;
    }
    if graph.operator.form == Form::General && matches!(solver, Solver::ConjugateGradients | Solver::Spectral) {
        return Err(message!["has a matrix that is not symmetric, which ", solver, " needs. Use ", Solver::Auto]);
    }
    let unknowns = graph.band_entries.powi(2).round();
    if solver == Solver::Direct && unknowns > MAX_DIRECT_UNKNOWNS as f64 {
        return Err(message![
            "has {unknowns} unknowns with itself; ",
            solver,
            " takes {MAX_DIRECT_UNKNOWNS}. Use ",
            Solver::Auto
        ]);
    }
    Ok(())
}

pub(crate) fn expect_pair_size(vertices: usize) -> Result<(), Message> {
    match vertices {
        0..=MAX_PAIR_VERTICES => Ok(()),
        _ => Err(message![
            "has {vertices} vertices that walks tell apart; a pair solve takes at most {MAX_PAIR_VERTICES}. Leave it out"
        ]),
    }
}
