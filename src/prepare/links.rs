//! A graph's matrix as links: the weights, the normalisation and the layers of an edge kernel.

use std::borrow::Cow;

use super::field_reader::FieldReader;
use super::operator::{Form, GraphOperator, Link};
use super::tables::{Problem, Widths, arc_table, largest_magnitude};
use crate::config::{EdgeWeight, KernelSpec, Matrix};
use crate::graph::Graph;
use crate::hash::chain;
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

/// The layers that each arc lies in under an edge expression, and its weight in each.
struct ArcLayers {
    each: usize,
    layers: Vec<(usize, f64)>,
}

impl ArcLayers {
    /// Also names the operator's layers. Where the expression must be evaluated, arcs with equal fields share one.
    fn new(reader: &FieldReader, graph: &Graph, operator: &mut GraphOperator) -> Result<Self, Problem> {
        let (read, arcs) = (reader.read(graph, &mut operator.lists)?, 0..graph.targets.len());
        let (row, group) = (
            |arc: usize| &read.values[arc * read.width..][..read.width],
            |arc: usize| read.groups.get(arc).copied().unwrap_or(0),
        );
        let named: Vec<(u64, f64)> = match reader.kernel {
            Some(_) => arcs
                .map(|arc| (row(arc).iter().fold(0, |hash, value| chain(hash, value.to_bits())), read.size))
                .collect(),
            None if reader.has_layer_columns() => arcs
                .flat_map(|arc| (0..).zip(row(arc)).map(move |(column, &x)| (chain(group(arc), column), x)))
                .collect(),
            None => arcs.map(|arc| (group(arc), 1.0)).collect(),
        };
        let mut firsts: Vec<(u64, usize)> = named.iter().enumerate().map(|(at, &(name, _))| (name, at)).collect();
        firsts.sort_unstable();
        firsts.dedup_by_key(|&mut (name, _)| name);
        operator.layers = firsts.iter().map(|&(name, _)| name).collect();
        if reader.kernel.is_some() {
            operator.layer_features = firsts.iter().flat_map(|&(_, arc)| row(arc)).copied().collect();
        }
        let layers = named
            .iter()
            .map(|&(name, share)| (operator.layers.partition_point(|&layer| layer < name), share))
            .collect();
        Ok(Self { each: named.len() / graph.targets.len(), layers })
    }

    fn of_arc(&self, arc: usize) -> &[(usize, f64)] {
        &self.layers[arc * self.each..][..self.each]
    }
}

/// Fills in the operator's links, each multiplied by `factor`, and the mass under which they are self-adjoint.
pub(super) fn link(
    spec: &KernelSpec,
    (widths, edges): (Widths, Option<&FieldReader>),
    graph: &Graph,
    factor: f64,
    operator: &mut GraphOperator,
) -> Result<(), Problem> {
    let (n, matrix) = (graph.vertex_count(), spec.matrix);
    let weights = arc_weights(graph, spec.edge_weight, widths.edge_attributes)?;
    let weight = |arc: usize| weights.as_ref().map_or(1.0, |weights| weights[arc]);
    let edges = edges.filter(|_| !graph.targets.is_empty());
    let layered = edges.map(|reader| ArcLayers::new(reader, graph, operator)).transpose()?;
    if spec.edge_kernel.is_none() {
        operator.layers = vec![0];
    }
    let differs = |arc: usize, back: usize| {
        weight(arc) != weight(back)
            || layered.as_ref().is_some_and(|layered| layered.of_arc(arc) != layered.of_arc(back))
    };
    if (graph.directed || layered.is_some()) && one_way_arc(graph, differs).is_some() {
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
            match &layered {
                Some(layered) => layered.of_arc(arc).iter().for_each(|&(layer, share)| push(v, layer, value * share)),
                None => push(v, 0, value),
            }
        }
        if let (Matrix::Laplacian | Matrix::NormalizedLaplacian, Some(degree)) = (matrix, degrees.get(u)) {
            push(u, 0, entry(u, u, -degree));
        }
        operator.offsets.push(operator.links.len() as u32);
    }
    largest_magnitude("edge weight", operator.links.iter().map(|link| link.weight))?;
    operator.signed = operator.links.iter().any(|link| link.weight < 0.0)
        || edges.and_then(|reader| reader.kernel.as_ref()).is_some_and(|kernel| kernel.can_be_negative());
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
