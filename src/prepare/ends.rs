//! A graph's start and stop weights.

use super::field_view::{FieldView, Owner};
use super::operator::TabledEnds;
use super::tables::{Problem, largest_magnitude};
use crate::config::KernelSpec;
use crate::expression::EndWeights;
use crate::graph::Graph;
use crate::message::{OptionName, message};

/// The weights of one end, divided by `size`.
pub(super) struct EndVector {
    pub weights: Vec<f64>,
    pub size: f64,
    /// Each vertex's row of a table, or none.
    rows: Vec<u16>,
}

/// The start and the stop vector, and their rows if either has a table.
pub(super) fn ends(spec: &KernelSpec, graph: &Graph) -> Result<([EndVector; 2], Option<TabledEnds>), Problem> {
    let n = graph.vertex_count();
    let start = vector(graph, &spec.start, graph.start.as_deref(), OptionName::Start)?;
    let stop = match spec.marginalized {
        // Q counts as a table of one row.
        Some(stop) => {
            let of_vertex = |v: usize| if graph.arcs_of(v).is_empty() { (1.0, TabledEnds::NO_ROW) } else { (stop, 0) };
            by_largest((0..n).map(of_vertex).unzip())?
        }
        None => vector(graph, &spec.stop, graph.stop.as_deref(), OptionName::Stop)?,
    };
    let rows = |v: usize| [&start, &stop].map(|end| end.rows.get(v).copied().unwrap_or(TabledEnds::NO_ROW));
    let has_table = !(start.rows.is_empty() && stop.rows.is_empty());
    let tabled = has_table.then(|| TabledEnds {
        rows: (0..n).map(rows).collect(),
        counts: vec![1.0; n],
        sizes: [start.size, stop.size],
    });
    Ok(([start, stop], tabled))
}

fn vector(graph: &Graph, source: &EndWeights, given: Option<&[f64]>, option: OptionName) -> Result<EndVector, Problem> {
    let n = graph.vertex_count();
    let Some(field) = source.field() else {
        return match source {
            EndWeights::Given => {
                by_largest((given.ok_or_else(|| format!("has no {} weights", option.as_str()))?.to_vec(), Vec::new()))
            }
            EndWeights::Uniform => Ok(EndVector { weights: vec![1.0; n], size: 1.0 / n as f64, rows: Vec::new() }),
            _ => Ok(EndVector { weights: vec![1.0; n], size: 1.0, rows: Vec::new() }),
        };
    };
    let (view, described) = (FieldView::of(graph, Owner::Vertex, field, option)?, || Owner::Vertex.describe(field));
    if view.width() != 1 || matches!(view, FieldView::Lists(_)) {
        let (described, first) = (described(), field.clone().column(0));
        return Err(message![
            "has several values a vertex in its {described}, and ",
            option,
            " takes one column, such as {first}"
        ]);
    }
    if let EndWeights::Field(_) = source {
        let weights = (0..n).map(|v| view.number(v, 0)).collect::<Option<_>>();
        let has_text =
            || message![format!("has text in its {}, and ", described()), option, " needs numbers or a table"];
        return by_largest((weights.ok_or_else(has_text)?, Vec::new()));
    }
    let (table, find) = (source.rows(), source.row_finder());
    let of_vertex = |v: usize| {
        let row = find(view.label(v, 0), view.number(v, 0)).ok_or_else(|| {
            let value = view.number(v, 0).map_or("a value".into(), |value| format!("the value {value}"));
            message![
                format!("has {value} in its {} at vertex {v} that the table of ", described()),
                option,
                " lacks. Add it, or *: X for all others"
            ]
        });
        row.map(|row| (table[row].1, row as u16))
    };
    by_largest((0..n).map(of_vertex).collect::<Result<_, _>>()?)
}

fn by_largest((mut weights, rows): (Vec<f64>, Vec<u16>)) -> Result<EndVector, Problem> {
    let size = Some(largest_magnitude("start or stop weight", weights.iter().copied())?)
        .filter(|&size| size > 0.0)
        .unwrap_or(1.0);
    weights.iter_mut().for_each(|weight| *weight /= size);
    Ok(EndVector { weights, size, rows })
}
