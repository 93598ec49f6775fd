//! The banded product as it is defined: f64, one pair, every vertex, every entry.

use ndarray::{Array2, ArrayView2, ArrayViewMut2};

use super::flat::{Entry, Flat};
use super::{Origin, Proceed};
use crate::prepare::{Model, Walker};
use crate::series::Trace;

/// Two graphs and their similarity matrix T, which has a row for each vertex of `a`.
pub(crate) struct Pair<'a> {
    model: &'a Model,
    pub a: &'a Walker,
    pub b: &'a Walker,
    pub t: Array2<f64>,
}

impl<'a> Pair<'a> {
    pub fn new(model: &'a Model, a: &'a Walker, b: &'a Walker) -> Self {
        let (similarity, d) = (&model.similarity, model.similarity.dimensions);
        let t = Array2::from_shape_fn((a.len(), b.len()), |(i, j)| {
            similarity.of_keys(a.keys[i], b.keys[j]) * similarity.of_features(a.features_of(i, d), b.features_of(j, d))
        });
        Self { model, a, b, t }
    }

    /// out = Σ_f A_f Z B_fᵀ, or A Z + Z Bᵀ for the Cartesian product.
    pub fn spread(&self, z: ArrayView2<'_, f64>, mut out: ArrayViewMut2<'_, f64>) {
        let cartesian = self.model.options.is_cartesian();
        let mut left = ndarray::Array1::zeros(self.b.len());
        out.fill(0.0);
        for (layer, feature) in self.a.layers.iter().enumerate() {
            let Ok(other_layer) = self.b.layers.binary_search(feature) else { continue };
            let links = self.b.all_links().filter(|(_, link)| link.layer as usize == other_layer);
            let right: Vec<_> = links.map(|(j, link)| (j, link.target as usize, link.weight)).collect();
            for (i, mut out) in out.rows_mut().into_iter().enumerate() {
                left.fill(0.0);
                for link in self.a.links_of(i).iter().filter(|link| link.layer as usize == layer) {
                    left.scaled_add(link.weight, &z.row(link.target as usize));
                }
                let source = if cartesian { z.row(i) } else { left.view() };
                for &(j, v, weight) in &right {
                    out[j] += weight * source[v];
                }
                if cartesian {
                    out += &left;
                }
            }
        }
    }

    /// The start vector and the weights of the two inner products.
    pub fn vectors(&self) -> Flat {
        let mut flat = Flat::default();
        flat.entries.reserve(self.t.len());
        flat.iterate.reserve(self.t.len());
        for ((i, j), &t) in self.t.indexed_iter() {
            let ends = |walker: &Walker, v: usize| [walker.stop[v], walker.mass[v], walker.probe[v]];
            flat.push(Entry::new(&self.model.similarity, t), ends(self.a, i), ends(self.b, j), 0);
        }
        flat
    }

    /// Iterates with W divided by `unit`.
    pub fn run(&self, unit: f64, origin: Origin, trace: &mut Trace, proceed: Proceed<'_>) {
        let mut flat = self.vectors();
        if origin == Origin::Identity {
            flat.start_at_identity((0..self.a.len()).map(|i| i * self.b.len() + i));
        }
        let apply = |z: &[f64], next: &mut [f64]| {
            let z = ArrayView2::from_shape(self.t.dim(), z).expect("the iterate has T's shape");
            self.spread(z, ArrayViewMut2::from_shape(self.t.dim(), next).expect("the iterate has T's shape"));
        };
        flat.run(trace, unit, apply, proceed);
    }
}
