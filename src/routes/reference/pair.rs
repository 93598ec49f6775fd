//! Two graphs' similarity matrix and product, straight from their definitions.

use std::collections::BTreeMap;

use ndarray::{Array1, Array2, ArrayView2, ArrayViewMut2};

use super::graph::{DefinedGraph, MatrixEntry};
use crate::config::{Attribute, EdgeKernel, KernelSpec, Monitor, VertexKernel};
use crate::graph::Graph;
use crate::memory::Shortage;
use crate::prepare::{Form, Precision};
use crate::routes::costs::{Cost, Work};
use crate::routes::flat::{FlatIterate, Proceed, Weights};
use crate::series::KrylovScalars;

/// For one pair of graphs as they were given.
pub(crate) fn estimate(a: &Graph, b: &Graph) -> Cost {
    let [(n, e), (m, f)] = [a, b].map(|graph| (graph.vertex_count() as f64, graph.targets.len() as f64));
    let work = [(Work::ReferencePair, 1.0), (Work::ReferenceEntry, n * m), (Work::ReferenceAddition, e * m + n * f)];
    Cost::new(work, n * m * (FlatIterate::ENTRY_BYTES + Precision::Double.bytes()))
}

pub(crate) struct DefinedPair<'a> {
    spec: &'a KernelSpec,
    a: DefinedGraph<'a>,
    b: DefinedGraph<'a>,
    /// T, with a row for each vertex of `a`.
    pub t: Array2<f64>,
    /// The matrices A_f and B_f whose Kronecker products add up to that of the two graphs.
    terms: Vec<[Vec<MatrixEntry>; 2]>,
}

impl<'a> DefinedPair<'a> {
    /// `None` if a graph lacks data, for which fitting would have refused it.
    pub fn new(spec: &'a KernelSpec, a: &'a Graph, b: &'a Graph) -> Option<Self> {
        let (a, b) = (DefinedGraph::new(spec, a)?, DefinedGraph::new(spec, b)?);
        let mut t = Array2::zeros((a.start.len(), b.start.len()));
        let by_gap = spec.shape.as_ref().map(|shape| shaped_band(shape, spec.bandwidth as usize));
        for ((i, j), t) in t.indexed_iter_mut() {
            let gap = a.attribute[i].abs_diff(b.attribute[j]);
            let same_label = || Some(a.given.labels.as_ref()?.row(i) == b.given.labels.as_ref()?.row(j));
            if gap > spec.bandwidth.into()
                || spec.attribute == Attribute::Label && spec.bandwidth == 0 && !same_label()?
            {
                continue;
            }
            let width = f64::from(spec.bandwidth) + 1.0;
            let band = by_gap.as_ref().map_or((width - gap as f64) / width, |by_gap| by_gap[gap as usize]);
            let attributes =
                || Some(a.given.attributes.as_ref()?.row(i).into_iter().zip(b.given.attributes.as_ref()?.row(j)));
            *t = band
                * match spec.vertex_kernel {
                    None => 1.0,
                    Some(VertexKernel::Delta) => f64::from(same_label()?),
                    Some(VertexKernel::Linear) => attributes()?.map(|(x, y)| x * y).sum(),
                    Some(VertexKernel::Rbf(gamma)) => {
                        (-gamma * attributes()?.map(|(x, y)| (x - y).powi(2)).sum::<f64>()).exp()
                    }
                };
        }
        Some(Self { terms: kronecker_terms(spec, [&a, &b])?, spec, a, b, t })
    }

    /// The most convenient form that the pair really has.
    pub fn form(&self) -> Form {
        let has_inner_product = !self.spec.is_per_visit() || self.t.iter().all(|&t| t >= 0.0);
        if has_inner_product { self.a.form.max(self.b.form) } else { Form::General }
    }

    /// The walks of length 0.
    pub fn length_0(&self) -> f64 {
        let ends =
            |graph: &DefinedGraph<'_>| Array1::from_iter(graph.start.iter().zip(&graph.stop).map(|(p, q)| p * q));
        let (a, b) = (ends(&self.a), ends(&self.b));
        if self.spec.is_per_visit() { a.dot(&self.t.dot(&b)) } else { a.sum() * b.sum() }
    }

    /// out = Σ_f A_f Z B_fᵀ, or A Z + Z Bᵀ for the Cartesian product.
    pub fn multiply(&self, z: ArrayView2<'_, f64>, mut out: ArrayViewMut2<'_, f64>, monitor: &Monitor) {
        out.fill(0.0);
        if self.spec.is_cartesian() {
            self.a
                .entries
                .iter()
                .for_each(|entry| out.row_mut(entry.row).scaled_add(entry.value, &z.row(entry.column)));
            for (mut out, z) in out.rows_mut().into_iter().zip(z.rows()) {
                self.b.entries.iter().for_each(|entry| out[entry.row] += entry.value * z[entry.column]);
            }
            return;
        }
        let mut left = Array1::zeros(z.ncols());
        for [ours, theirs] in &self.terms {
            for row in ours.chunk_by(|a, b| a.row == b.row).take_while(|_| !monitor.is_cancelled()) {
                let mut out = out.row_mut(row[0].row);
                // With few entries on the right, a whole row of A Z would be wasted.
                if theirs.len() < z.ncols() / 4 {
                    let left =
                        |column: usize| row.iter().map(|entry| entry.value * z[(entry.column, column)]).sum::<f64>();
                    theirs.iter().for_each(|entry| out[entry.row] += entry.value * left(entry.column));
                    continue;
                }
                left.fill(0.0);
                row.iter().for_each(|entry| left.scaled_add(entry.value, &z.row(entry.column)));
                theirs.iter().for_each(|entry| out[entry.row] += entry.value * left[entry.column]);
            }
        }
    }

    /// The vectors of the iteration in this form. Its scalars come out divided by `scale`, which may be any number.
    pub fn vectors(&self, krylov: &KrylovScalars, scale: f64) -> Result<FlatIterate, Shortage> {
        // The stop weights are brought to at most 1, and the start weights and the mass make up for it.
        let ends = |graph: &DefinedGraph<'_>, scale: f64| {
            let largest = graph.stop.iter().fold(f64::MIN_POSITIVE, |most, stop| most.max(stop.abs()));
            let mass_factor = match krylov.form {
                Form::Symmetric => graph.start_per_stop() * largest / scale * largest,
                _ => 1.0,
            };
            let mass = |v: usize| if krylov.form == Form::General { 1.0 } else { graph.mass[v] * mass_factor };
            (0..graph.stop.len())
                .map(|v| [graph.stop[v] / largest, mass(v), graph.start[v] * largest / scale])
                .collect::<Vec<_>>()
        };
        let root = if scale > 0.0 { scale.sqrt() } else { 1.0 };
        let (a, b, mut flat) = (ends(&self.a, root), ends(&self.b, root), FlatIterate::default());
        flat.clear(self.t.len(), krylov.recurrence)?;
        for ((i, j), &t) in self.t.indexed_iter() {
            flat.push(Weights::new(t, if self.spec.is_per_visit() { t } else { t * t }), a[i], b[j], 0);
        }
        Ok(flat)
    }

    /// Steps `vectors` for as long as the host asks, with W divided by `unit`.
    pub fn run(
        &self,
        mut vectors: FlatIterate,
        unit: f64,
        monitor: &Monitor,
        krylov: &mut KrylovScalars,
        proceed: Proceed<'_>,
    ) {
        let apply = |z: &[f64], next: &mut [f64]| {
            let z = ArrayView2::from_shape(self.t.dim(), z).expect("the iterate has T's shape");
            self.multiply(
                z,
                ArrayViewMut2::from_shape(self.t.dim(), next).expect("the iterate has T's shape"),
                monitor,
            );
        };
        vectors.run(krylov, unit, apply, proceed);
    }
}

/// The overlap of the shape's window with itself, by the gap between two attributes.
fn shaped_band(shape: &[f64], bandwidth: usize) -> Vec<f64> {
    // The distance from the window's middle picks the entry of the shape.
    let window = |at: usize| shape[(2 * at).abs_diff(bandwidth) / 2];
    (0..=bandwidth).map(|gap| (gap..=bandwidth).map(|at| window(at) * window(at - gap)).sum()).collect()
}

fn kronecker_terms(spec: &KernelSpec, graphs: [&DefinedGraph<'_>; 2]) -> Option<Vec<[Vec<MatrixEntry>; 2]>> {
    let mut terms = BTreeMap::<Vec<i64>, [Vec<MatrixEntry>; 2]>::new();
    for (side, graph) in graphs.into_iter().enumerate() {
        let mut add = |feature: Vec<i64>, entry: MatrixEntry| terms.entry(feature).or_default()[side].push(entry);
        for &entry in &graph.entries {
            match spec.edge_kernel {
                None => add(Vec::new(), entry),
                Some(EdgeKernel::Delta) => add(graph.given.arc_labels.as_ref()?.rows.row(entry.arc).to_vec(), entry),
                Some(EdgeKernel::Linear) => {
                    let attributes = (0..).zip(graph.given.arc_attributes.as_ref()?.rows.row(entry.arc));
                    attributes
                        .for_each(|(column, x)| add(vec![column], MatrixEntry { value: entry.value * x, ..entry }));
                }
            }
        }
    }
    Some(terms.into_values().filter(|[ours, theirs]| !ours.is_empty() && !theirs.is_empty()).collect())
}
