//! One graph's attribute, matrix and ends, straight from their definitions.

use super::expression::{Value, values};
use crate::config::{Attribute, EdgeWeight, KernelSpec, Matrix};
use crate::expression::EndWeights;
use crate::graph::Graph;
use crate::prepare::attribute::Simple;
use crate::prepare::{FieldView, Form, Owner};

/// An entry of a graph's matrix.
#[derive(Clone, Copy, Debug)]
pub(super) struct MatrixEntry {
    pub row: usize,
    pub column: usize,
    pub value: f64,
    /// The arc that it stands for. A Laplacian's diagonal has none, and no edge kernel to ask for one.
    pub arc: usize,
}

#[derive(Debug)]
pub(super) struct DefinedGraph<'a> {
    pub given: &'a Graph,
    /// Of a label with several columns, this is the first.
    pub attribute: Vec<i64>,
    /// By row.
    pub entries: Vec<MatrixEntry>,
    /// What the two expressions read of each vertex and of each arc.
    pub vertices: Vec<Vec<Value>>,
    pub arcs: Vec<Vec<Value>>,
    /// For the start and the stop weight of each vertex, the number of its table or Q (as 0) that it is, if any.
    pub rows: [Vec<Option<usize>>; 2],
    pub start: Vec<f64>,
    pub stop: Vec<f64>,
    /// The weights under which the matrix is self-adjoint, if it is.
    pub mass: Vec<f64>,
    pub form: Form,
}

impl<'a> DefinedGraph<'a> {
    /// `None` if the graph lacks data, for which fitting would have refused it.
    pub fn new(spec: &KernelSpec, given: &'a Graph) -> Option<Self> {
        let n = given.vertex_count();
        let weight = |arc: usize| match spec.edge_weight {
            EdgeWeight::Given => Some(given.weights.as_ref().map_or(1.0, |weights| weights[arc])),
            EdgeWeight::Column(column) => given.arc_attributes.as_ref()?.rows.get((arc, column)).copied(),
            EdgeWeight::None => Some(1.0),
        };
        let weights: Vec<f64> = (0..given.targets.len()).map(weight).collect::<Option<_>>()?;
        let degrees: Vec<f64> =
            (0..n).map(|u| weights[given.arcs_of(u)].iter().map(|weight| weight.abs()).sum()).collect();
        let inverse = |u: usize| if degrees[u] == 0.0 { 0.0 } else { 1.0 / degrees[u] };
        let mut entries = Vec::with_capacity(weights.len());
        for (row, degree) in degrees.iter().enumerate() {
            let arcs = given.arcs_of(row).map(|arc| (given.targets[arc] as usize, weights[arc], arc));
            let is_laplacian = matches!(spec.matrix, Matrix::Laplacian | Matrix::NormalizedLaplacian);
            entries.extend(arcs.chain(is_laplacian.then_some((row, -degree, 0))).map(|(column, weight, arc)| {
                let factor = match spec.matrix {
                    Matrix::Adjacency | Matrix::Laplacian => 1.0,
                    Matrix::Transition => inverse(row),
                    Matrix::Normalized | Matrix::NormalizedLaplacian => inverse(row).sqrt() * inverse(column).sqrt(),
                };
                MatrixEntry { row, column, value: weight * factor, arc }
            }));
        }

        let (start, start_rows) = ends(&spec.start, given, given.start.as_deref())?;
        let (stop, stop_rows) = match spec.marginalized {
            Some(stop) => {
                (0..n).map(|v| if given.arcs_of(v).is_empty() { (1.0, None) } else { (stop, Some(0)) }).unzip()
            }
            None => ends(&spec.stop, given, given.stop.as_deref())?,
        };
        let arcs = values(spec.edge_kernel.as_ref(), given, Owner::Edge)?;
        let has_reverse = |(u, v, arc): (usize, usize, usize)| {
            given.arc(v, u).is_some_and(|back| weights[arc] == weights[back] && arcs[arc] == arcs[back])
        };
        let is_self_adjoint = given.arcs().all(has_reverse);
        let heaviest = degrees.iter().copied().fold(0.0, f64::max);
        let mass =
            |&degree: &f64| if spec.matrix == Matrix::Transition && degree > 0.0 { degree / heaviest } else { 1.0 };
        let mut graph = Self {
            given,
            attribute: if n == 0 { Vec::new() } else { attribute(spec, given)? },
            entries,
            vertices: values(spec.vertex_kernel.as_ref(), given, Owner::Vertex)?,
            arcs,
            rows: [start_rows, stop_rows],
            start,
            stop,
            mass: degrees.iter().map(mass).collect(),
            form: Form::General,
        };
        if is_self_adjoint {
            graph.form = if graph.starts_as_it_stops() { Form::Symmetric } else { Form::UnequalEnds };
        }
        Some(graph)
    }

    /// Whether the start weights are a multiple of the mass times the stop weights, up to rounding.
    fn starts_as_it_stops(&self) -> bool {
        let factor = self.start_per_stop();
        (0..self.start.len())
            .all(|v| (self.start[v] - factor * self.mass[v] * self.stop[v]).abs() <= 1e-14 * self.start[v].abs())
    }

    /// That multiple.
    pub fn start_per_stop(&self) -> f64 {
        let largest = (0..self.stop.len()).max_by(|&u, &v| self.stop[u].abs().total_cmp(&self.stop[v].abs()));
        largest.filter(|&v| self.stop[v] != 0.0).map_or(0.0, |v| self.start[v] / (self.mass[v] * self.stop[v]))
    }
}

/// The weights of one end, and each one's row of a table.
fn ends(source: &EndWeights, graph: &Graph, given: Option<&[f64]>) -> Option<(Vec<f64>, Vec<Option<usize>>)> {
    let n = graph.vertex_count();
    let view = source.field().and_then(|field| FieldView::of(graph, Owner::Vertex, field, "").ok());
    let (table, find) = (source.rows(), source.row_finder());
    let of_vertex = |v: usize| match source {
        EndWeights::Ones => Some((1.0, None)),
        EndWeights::Uniform => Some((1.0 / n as f64, None)),
        EndWeights::Given => Some((given?[v], None)),
        EndWeights::Field(_) => Some((view.as_ref()?.number(v, 0)?, None)),
        EndWeights::Table { .. } => {
            find(view.as_ref()?.label(v, 0), view.as_ref()?.number(v, 0)).map(|row| (table[row].1, Some(row)))
        }
    };
    (0..n).map(of_vertex).collect()
}

fn attribute(spec: &KernelSpec, graph: &Graph) -> Option<Vec<i64>> {
    match spec.attribute {
        Attribute::None => Some(vec![0; graph.vertex_count()]),
        Attribute::Core => Some(Simple::of(graph).coreness()),
        Attribute::Degree => Some(Simple::of(graph).degrees()),
        Attribute::WeisfeilerLehman => Some(Simple::of(graph).weisfeiler_lehman(spec.depth?)),
        Attribute::Morgan => Simple::of(graph).morgan(spec.depth?),
        Attribute::Custom => graph.custom_attribute.clone(),
        Attribute::Label => {
            Some(graph.labels.as_ref()?.outer_iter().map(|row| row.first().copied().unwrap_or(0)).collect())
        }
    }
}

/// The graphs whose kernels add up to this one's: itself, or its c-cores from c = 0 on.
pub(crate) fn cores(spec: &KernelSpec, graph: &Graph) -> Vec<Graph> {
    if !spec.core_framework {
        return vec![graph.clone()];
    }
    let coreness = Simple::of(graph).coreness();
    let core = |c: i64| graph.induced(&(0..coreness.len()).filter(|&v| coreness[v] >= c).collect::<Vec<_>>());
    (0..=coreness.iter().copied().max().unwrap_or(0)).map(core).collect()
}
