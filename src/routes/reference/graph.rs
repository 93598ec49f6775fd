//! One graph's attribute, matrix and ends, straight from their definitions.

use crate::config::{Attribute, EdgeKernel, EdgeWeight, Ends, KernelSpec, Matrix};
use crate::graph::Graph;
use crate::prepare::Form;
use crate::prepare::attribute::Simple;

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

        let ends = |ends: Ends, own: &Option<Vec<f64>>| match ends {
            Ends::Given if n > 0 => own.clone(),
            Ends::Uniform => Some(vec![1.0 / n as f64; n]),
            _ => Some(vec![1.0; n]),
        };
        let stop = match spec.marginalized {
            Some(stop) => (0..n).map(|v| if given.arcs_of(v).is_empty() { 1.0 } else { stop }).collect(),
            None => ends(spec.stop, &given.stop)?,
        };
        let same_edge_data = |arc: usize, back: usize| match spec.edge_kernel {
            Some(EdgeKernel::Delta) => given.arc_labels.iter().all(|table| table.rows.row(arc) == table.rows.row(back)),
            Some(EdgeKernel::Linear) => {
                given.arc_attributes.iter().all(|table| table.rows.row(arc) == table.rows.row(back))
            }
            None => true,
        };
        let has_reverse = |(u, v, arc): (usize, usize, usize)| {
            given.arc(v, u).is_some_and(|back| weights[arc] == weights[back] && same_edge_data(arc, back))
        };
        let heaviest = degrees.iter().copied().fold(0.0, f64::max);
        let mass =
            |&degree: &f64| if spec.matrix == Matrix::Transition && degree > 0.0 { degree / heaviest } else { 1.0 };
        let mut graph = Self {
            given,
            attribute: if n == 0 { Vec::new() } else { attribute(spec, given)? },
            entries,
            start: ends(spec.start, &given.start)?,
            stop,
            mass: degrees.iter().map(mass).collect(),
            form: Form::General,
        };
        if given.arcs().all(has_reverse) {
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
