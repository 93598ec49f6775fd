//! A graph's matrix as links: the weights, the normalisation and the layers of an edge kernel.

use std::borrow::Cow;

use super::operator::{Form, GraphOperator, Link};
use super::tables::{Problem, Widths, arc_table, label_codes, largest_magnitude};
use crate::config::{EdgeKernel, EdgeWeight, KernelSpec, Matrix};
use crate::graph::Graph;
use crate::message::{OptionName, message};

/// One weight for each arc, or none if all are 1. `width` is that of the fitted graphs' edge attributes.
fn arc_weights(graph: &Graph, source: EdgeWeight, width: Option<usize>) -> Result<Option<Cow<'_, [f64]>>, Problem> {
    match source {
        EdgeWeight::Given => Ok(graph.weights.as_deref().map(Cow::Borrowed)),
        EdgeWeight::Column(column) if !graph.targets.is_empty() => {
            let attributes = arc_table(&graph.arc_attributes, "edge attribute", OptionName::EdgeWeight, width)?;
            let count = attributes.ncols();
            if column >= count {
                return Err(message!["has {count} edge attributes; ", OptionName::EdgeWeight, " counts them from 0"]);
            }
            let weights = attributes.column(column).to_vec();
            match one_way_arc(graph, |arc, back| weights[arc] != weights[back]).filter(|_| !graph.directed) {
                Some((u, v)) => Err(message![
                    "has two weights on the edge between its vertices {u} and {v}, one each way. Use ",
                    OptionName::Directed.switched(true)
                ]),
                None => Ok(Some(Cow::Owned(weights))),
            }
        }
        _ => Ok(None),
    }
}

/// Fills in the operator's links, each multiplied by `factor`, and the mass under which they are self-adjoint.
pub(super) fn link(
    spec: &KernelSpec,
    widths: Widths,
    graph: &Graph,
    factor: f64,
    operator: &mut GraphOperator,
) -> Result<(), Problem> {
    let (n, matrix) = (graph.vertex_count(), spec.matrix);
    let weights = arc_weights(graph, spec.edge_weight, widths.edge_attributes)?;
    let weight = |arc: usize| weights.as_ref().map_or(1.0, |weights| weights[arc]);
    let edge_kernel = spec.edge_kernel.filter(|_| !graph.targets.is_empty());
    let (mut labels, mut attributes) = (None, None);
    match edge_kernel {
        None => operator.layers = vec![0],
        Some(kernel @ EdgeKernel::Delta) => {
            let table = arc_table(&graph.arc_labels, "edge label", kernel, widths.edge_labels)?;
            operator.layers.extend(labels.insert(label_codes(table).collect::<Vec<_>>()).iter());
            operator.layers.sort_unstable();
            operator.layers.dedup();
        }
        Some(kernel @ EdgeKernel::Linear) => {
            let table = arc_table(&graph.arc_attributes, "edge attribute", kernel, widths.edge_attributes)?;
            operator.layers.extend(0..attributes.insert(table).ncols() as u64);
        }
    }
    let differs = |arc: usize, back: usize| {
        weight(arc) != weight(back)
            || labels.as_ref().is_some_and(|labels| labels[arc] != labels[back])
            || attributes.is_some_and(|table| table.row(arc) != table.row(back))
    };
    if (graph.directed || edge_kernel.is_some()) && one_way_arc(graph, differs).is_some() {
        operator.form = Form::General;
    }

    let degrees: Vec<f64> = match matrix {
        Matrix::Adjacency => Vec::new(),
        _ => (0..n).map(|u| graph.arcs_of(u).map(|arc| weight(arc).abs()).sum()).collect(),
    };
    let heaviest = largest_magnitude("weighted degree", degrees.iter().copied())?;
    let over = |value: f64, divisor: f64| if divisor == 0.0 { 0.0 } else { value / divisor };
    let entry = |u: usize, v: usize, value: f64| match matrix {
        Matrix::Adjacency | Matrix::Laplacian => value,
        Matrix::Transition => over(value, degrees[u]),
        Matrix::Normalized | Matrix::NormalizedLaplacian => over(value, degrees[u].sqrt() * degrees[v].sqrt()),
    };
    operator.links.reserve(graph.targets.len());
    operator.offsets.reserve(n + 1);
    operator.offsets.push(0);
    for u in 0..n {
        let mut push = |v: usize, layer: usize, weight: f64| {
            if weight != 0.0 {
                operator.links.push(Link { target: v as u32, layer: layer as u32, weight: weight * factor });
            }
        };
        for arc in graph.arcs_of(u) {
            let v = graph.targets[arc] as usize;
            let value = entry(u, v, weight(arc));
            match (&labels, attributes) {
                (Some(labels), _) => push(v, operator.layers.partition_point(|&layer| layer < labels[arc]), value),
                (_, Some(table)) => table.row(arc).iter().enumerate().for_each(|(f, x)| push(v, f, value * x)),
                _ => push(v, 0, value),
            }
        }
        if let (Matrix::Laplacian | Matrix::NormalizedLaplacian, Some(degree)) = (matrix, degrees.get(u)) {
            push(u, 0, entry(u, u, -degree));
        }
        operator.offsets.push(operator.links.len() as u32);
    }
    largest_magnitude("edge weight", operator.links.iter().map(|link| link.weight))?;
    operator.signed = operator.links.iter().any(|link| link.weight < 0.0);
    operator.mass = match matrix {
        Matrix::Transition => {
            degrees.iter().map(|&degree| if degree == 0.0 { 1.0 } else { degree / heaviest }).collect()
        }
        _ => vec![1.0; n],
    };
    Ok(())
}

/// An arc whose reverse is missing or `differs` from it.
fn one_way_arc(graph: &Graph, differs: impl Fn(usize, usize) -> bool) -> Option<(usize, usize)> {
    graph.arcs().find(|&(u, v, arc)| graph.arc(v, u).is_none_or(|back| differs(arc, back))).map(|(u, v, _)| (u, v))
}
