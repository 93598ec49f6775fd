//! Two graphs' similarity matrix and product, straight from their definitions.

use std::collections::BTreeMap;

use ndarray::{Array1, Array2, ArrayView2, ArrayViewMut2};

use super::dual::Dual;
use super::expression::{Value, evaluate};
use super::graph::{DefinedGraph, MatrixEntry};
use crate::config::{Attribute, KernelSpec, Monitor};
use crate::expression::Expression;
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
    pub(super) spec: &'a KernelSpec,
    pub(super) a: DefinedGraph<'a>,
    pub(super) b: DefinedGraph<'a>,
    /// T, with a row for each vertex of `a`, and its slope if a direction was given.
    pub t: Array2<f64>,
    pub(super) t_slope: Array2<f64>,
    terms: KroneckerTerms,
}

/// The product of the two graphs is Σ κ(f, g) A_f ⊗ B_g.
struct KroneckerTerms {
    /// The A_f and the B_g.
    matrices: [Vec<Vec<MatrixEntry>>; 2],
    /// For each f, the g for which κ or its slope is not 0.
    partners: Vec<Vec<(usize, Dual)>>,
}

impl<'a> DefinedPair<'a> {
    /// `None` if a graph lacks data, for which fitting would have refused it.
    pub fn new(spec: &'a KernelSpec, a: &'a Graph, b: &'a Graph) -> Option<Self> {
        Self::moving(spec, (a, b), [&[], &[]])
    }

    /// With slopes, for the numbers of the vertex and of the edge expression moving at these rates.
    pub(super) fn moving(spec: &'a KernelSpec, (a, b): (&'a Graph, &'a Graph), rates: [&[f64]; 2]) -> Option<Self> {
        let (a, b) = (DefinedGraph::new(spec, a)?, DefinedGraph::new(spec, b)?);
        let mut t = Array2::zeros((a.start.len(), b.start.len()));
        let mut t_slope = Array2::zeros(if rates[0].is_empty() { (0, 0) } else { t.dim() });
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
            let similarity = evaluate(spec.vertex_kernel.as_ref(), (&a.vertices[i], &b.vertices[j]), rates[0]) * band;
            *t = similarity.value;
            t_slope.get_mut((i, j)).into_iter().for_each(|slope| *slope = similarity.slope);
        }
        Some(Self { terms: KroneckerTerms::new(spec.edge_kernel.as_ref(), [&a, &b], rates[1]), spec, a, b, t, t_slope })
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
        self.add_product(|similar| similar.value, z, out, monitor);
    }

    /// Adds Σ A_f Z B_gᵀ to `out`, each term times this `part` of κ(f, g).
    pub(super) fn add_product(
        &self,
        part: fn(Dual) -> f64,
        z: ArrayView2<'_, f64>,
        mut out: ArrayViewMut2<'_, f64>,
        monitor: &Monitor,
    ) {
        // Rows of A Z that meet B together, so that a dense B is not read again for each.
        const ROWS: usize = 8;
        let (mut left, mut theirs) = (Array1::zeros(z.ncols()), Vec::new());
        let [mut halfway, mut sums] = [(); 2].map(|()| vec![[0.0; ROWS]; z.ncols()]);
        for (ours, partners) in self.terms.matrices[0].iter().zip(&self.terms.partners) {
            theirs.clear();
            for &(other, similar) in partners.iter().filter(|&&(_, similar)| part(similar) != 0.0) {
                theirs.extend(
                    self.terms.matrices[1][other]
                        .iter()
                        .map(|entry| MatrixEntry { value: entry.value * part(similar), ..*entry }),
                );
            }
            let rows = Vec::from_iter(ours.chunk_by(|a, b| a.row == b.row));
            for rows in rows.chunks(ROWS).take_while(|_| !monitor.is_cancelled()) {
                // With few entries on the right, whole rows of A Z would be wasted.
                if theirs.len() < z.ncols() / 4 {
                    for (row, entry) in rows.iter().flat_map(|row| theirs.iter().map(move |entry| (row, entry))) {
                        let left: f64 = row.iter().map(|own| own.value * z[(own.column, entry.column)]).sum();
                        out[(row[0].row, entry.row)] += entry.value * left;
                    }
                    continue;
                }
                for (place, row) in rows.iter().enumerate() {
                    left.fill(0.0);
                    row.iter().for_each(|entry| left.scaled_add(entry.value, &z.row(entry.column)));
                    halfway.iter_mut().zip(&left).for_each(|(column, &value)| column[place] = value);
                }
                sums.fill([0.0; ROWS]);
                for entry in &theirs {
                    let terms = sums[entry.row].iter_mut().zip(halfway[entry.column]);
                    terms.for_each(|(sum, value)| *sum += entry.value * value);
                }
                for (place, row) in rows.iter().enumerate() {
                    out.row_mut(row[0].row).iter_mut().zip(&sums).for_each(|(out, sums)| *out += sums[place]);
                }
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

impl KroneckerTerms {
    fn new(expression: Option<&Expression>, graphs: [&DefinedGraph<'_>; 2], rates: &[f64]) -> Self {
        // An inner product is a term for each column, however many different edges there are.
        if let Some(Expression::Linear { .. }) = expression {
            let columns = graphs
                .iter()
                .map(|graph| graph.arcs.first().map_or(0, |arc| arc[0].numbers().count()))
                .min()
                .unwrap_or(0);
            let matrix = |graph: &DefinedGraph<'_>, column: usize| {
                let number = |entry: &MatrixEntry| graph.arcs[entry.arc][0].numbers().nth(column).unwrap_or(0.0);
                graph.entries.iter().map(|entry| MatrixEntry { value: entry.value * number(entry), ..*entry }).collect()
            };
            return Self {
                matrices: graphs.map(|graph| (0..columns).map(|column| matrix(graph, column)).collect()),
                partners: (0..columns).map(|column| vec![(column, Dual::from(1.0))]).collect(),
            };
        }
        let [ours, theirs] = graphs.map(|graph| {
            let mut by_values = BTreeMap::<&[Value], Vec<MatrixEntry>>::new();
            for &entry in &graph.entries {
                by_values.entry(graph.arcs.get(entry.arc).map_or(&[], Vec::as_slice)).or_default().push(entry);
            }
            by_values
        });
        let partners = |own: &&[Value]| {
            let all = theirs.keys().map(|other| evaluate(expression, (own, other), rates));
            all.enumerate().filter(|&(_, similar)| similar != Dual::default()).collect()
        };
        Self {
            partners: ours.keys().map(partners).collect(),
            matrices: [ours, theirs].map(|by_values| by_values.into_values().collect()),
        }
    }
}
