//! A lumped, sorted graph with the figures that planning and error bounds need.

use std::hash::{Hash, Hasher};
use std::ops::Range;

use ndarray::{Array1, Array2};

use super::class::Class;
use super::field_columns::FieldColumns;
use super::field_kernel::{Evaluation, FieldKernel};
use super::operator::{Form, GraphOperator};
use super::similarity::Similarity;

#[derive(Debug)]
pub(crate) struct PreparedGraph {
    pub operator: GraphOperator,
    pub classes: Vec<Class>,
    /// ⟨start, stop⟩ without the scale, by class and in all.
    pub class_ends: Vec<f64>,
    pub ends: f64,
    /// The norms of the start and stop vectors, without the scale.
    pub start_norm: f64,
    pub stop_norm: f64,
    /// At least the norm of A, so that its square is at least that of W for the pair (G, G).
    pub norm_bound: f64,
    /// The distinct (layer, target) among the links, or the vertices where there is no edge kernel.
    pub slots: usize,
    /// The most links at one vertex.
    pub widest_row: usize,
    /// The square roots of the in-band entries and of the estimated edges of the pair (G, G).
    /// The product of two graphs' figures estimates their pair's.
    pub band_entries: f64,
    pub band_links: f64,
    /// The most vertices that are in band with one of its own.
    #[cfg_attr(not(feature = "gpu"), allow(dead_code))]
    pub widest_band: usize,
}

impl PreparedGraph {
    pub fn new(operator: GraphOperator, similarity: &Similarity) -> Self {
        let classes = Class::runs(&operator.keys);
        let class_ends: Vec<f64> =
            classes.iter().map(|class| class.vertices().map(|v| operator.start[v] * operator.stop[v]).sum()).collect();
        let links_in =
            |vertices: Range<usize>| f64::from(operator.offsets[vertices.end] - operator.offsets[vertices.start]);
        let (mut entries, mut link_ends, mut widest_band) = (0.0, 0.0, 0);
        for (class, band) in classes.iter().zip(Class::bands(&classes, &classes, similarity)) {
            let partners = Class::span(&classes, band);
            entries += (class.vertices().len() * partners.len()) as f64;
            widest_band = widest_band.max(partners.len());
            link_ends += links_in(class.vertices()) * links_in(partners);
        }
        Self {
            ends: class_ends.iter().sum(),
            start_norm: operator.start.iter().zip(&operator.mass).map(|(p, mass)| p * p / mass).sum::<f64>().sqrt(),
            stop_norm: operator.norm(&operator.stop),
            norm_bound: if operator.form == Form::General {
                operator_norm_bound(&operator)
            } else {
                perron_bound(&operator)
            },
            slots: if similarity.has_layers { distinct_slots(&operator) } else { operator.len() },
            widest_row: (0..operator.len()).map(|v| operator.links_of(v).len()).max().unwrap_or(0),
            band_entries: entries.sqrt(),
            band_links: link_ends / operator.links.len().max(1) as f64 * same_layer_share(&operator).sqrt(),
            widest_band,
            operator,
            classes,
            class_ends,
        }
    }

    /// The product of the norms of the start and stop vectors, with the scale. It bounds the root of every term.
    pub fn ends_norm(&self) -> f64 {
        self.operator.scale * self.start_norm * self.stop_norm
    }

    pub fn vertex_columns(&self, kernel: &FieldKernel) -> FieldColumns {
        kernel.columns((0..self.operator.len()).map(|v| self.operator.vertex_fields(v)))
    }

    /// T, with a row for each of this graph's vertices.
    pub fn similarities(&self, other: &Self, similarity: &Similarity) -> Array2<f64> {
        let (a, b) = (&self.operator, &other.operator);
        let mut t = Array2::from_shape_fn((a.len(), b.len()), |(i, j)| similarity.of_keys(a.keys[i], b.keys[j]));
        if let Some(kernel) = &similarity.vertex_kernel {
            multiply_by(kernel, [self.vertex_columns(kernel), other.vertex_columns(kernel)], &mut t);
        }
        t
    }

    /// The edge kernel between this graph's layers and the other's.
    pub fn layer_similarities(&self, other: &Self, similarity: &Similarity) -> Array2<f64> {
        let (a, b, kernel) = (&self.operator, &other.operator, similarity.edge_kernel.as_ref());
        let mut table = Array2::from_shape_fn((a.layers.len(), b.layers.len()), |(f, g)| {
            f64::from(kernel.is_some() || a.layers[f] == b.layers[g])
        });
        if let Some(kernel) = kernel {
            let columns =
                |graph: &GraphOperator| kernel.columns((0..graph.layers.len()).map(|layer| graph.layer_fields(layer)));
            multiply_by(kernel, [columns(a), columns(b)], &mut table);
        }
        table
    }

    /// Σ t · start · stop over all pairs of vertices, without the scales.
    pub fn matched_ends(&self, other: &Self, similarity: &Similarity) -> f64 {
        if similarity.vertex_kernel.is_some() {
            let ends =
                |graph: &GraphOperator| Array1::from_iter(graph.start.iter().zip(&graph.stop).map(|(p, q)| p * q));
            return ends(&self.operator).dot(&self.similarities(other, similarity).dot(&ends(&other.operator)));
        }
        let bands = Class::bands(&self.classes, &other.classes, similarity);
        let of_class = |((class, ends), band): ((&Class, &f64), Range<usize>)| {
            ends * band.map(|c| similarity.of_keys(class.key, other.classes[c].key) * other.class_ends[c]).sum::<f64>()
        };
        self.classes.iter().zip(&self.class_ends).zip(bands).map(of_class).sum()
    }
}

impl PartialEq for PreparedGraph {
    fn eq(&self, other: &Self) -> bool {
        self.operator == other.operator
    }
}

// A operator holds no NaN.
impl Eq for PreparedGraph {}

impl Hash for PreparedGraph {
    fn hash<H: Hasher>(&self, state: &mut H) {
        let figures = [self.norm_bound, self.stop_norm, self.band_links, self.operator.features.iter().sum()];
        figures.map(f64::to_bits).hash(state);
        self.classes.iter().for_each(|class| (class.key, class.end).hash(state));
    }
}

/// Multiplies each entry by the kernel of its row's and its column's item.
fn multiply_by(kernel: &FieldKernel, [rows, columns]: [FieldColumns; 2], table: &mut Array2<f64>) {
    let mut work = Evaluation::default();
    for (row, mut entries) in table.outer_iter_mut().enumerate() {
        kernel.each_range((&rows, row), &columns, &mut work, |range, values| {
            range.zip(values).for_each(|(column, value)| entries[column] *= value)
        });
    }
}

fn distinct_slots(operator: &GraphOperator) -> usize {
    let mut slots: Vec<(u32, u32)> = operator.links.iter().map(|link| (link.layer, link.target)).collect();
    slots.sort_unstable();
    slots.chunk_by(|a, b| a == b).count()
}

/// The share of all pairs of links that lie in one layer.
fn same_layer_share(operator: &GraphOperator) -> f64 {
    if operator.layers.len() <= 1 {
        return 1.0;
    }
    let mut counts = vec![0.0; operator.layers.len()];
    operator.links.iter().for_each(|link| counts[link.layer as usize] += 1.0);
    counts.iter().map(|count| count * count).sum::<f64>() / (operator.links.len().max(1) as f64).powi(2)
}

/// Collatz–Wielandt: for any x > 0, the largest (|A|x)ᵢ / xᵢ is at least the spectral radius.
/// A few shifted power steps make x good enough; the shift damps a bipartite graph's −ρ.
fn perron_bound(operator: &GraphOperator) -> f64 {
    // More steps tighten the bound by less than they cost on molecules.
    const STEPS: usize = 12;
    let (mut x, mut y) = (vec![1.0; operator.len()], vec![0.0; operator.len()]);
    let mut bound = f64::INFINITY;
    for step in 0..STEPS {
        operator.multiply(&x, &mut y, f64::abs);
        if step == 0 || step == STEPS - 1 {
            bound = y.iter().zip(&x).map(|(y, x)| y / x).fold(0.0, f64::max).min(bound);
        }
        if bound == 0.0 {
            break;
        }
        let growth = y.iter().sum::<f64>() / x.iter().sum::<f64>();
        let shrink = 1.0 / growth.max(f64::MIN_POSITIVE);
        x.iter_mut().zip(&y).for_each(|(x, y)| *x = 0.3 * *x + 0.7 * y * shrink);
    }
    bound * (1.0 + 1e-13)
}

/// ‖A‖₂² ≤ ‖A‖₁ ‖A‖∞.
fn operator_norm_bound(operator: &GraphOperator) -> f64 {
    let (mut rows, mut columns) = (vec![0.0; operator.len()], vec![0.0; operator.len()]);
    for (source, link) in operator.all_links() {
        rows[source] += link.weight.abs();
        columns[link.target as usize] += link.weight.abs();
    }
    (rows.into_iter().fold(0.0, f64::max) * columns.into_iter().fold(0.0, f64::max)).sqrt()
}
