//! A lumped, sorted graph with the figures that planning and error bounds need.

use std::hash::{Hash, Hasher};
use std::ops::Range;

use super::{Form, Key, Similarity, Walker};

/// A run of vertices with one key.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Class {
    pub key: Key,
    pub start: u32,
    pub end: u32,
}

impl Class {
    pub fn vertices(&self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    /// The runs of equal keys in the sorted `keys`.
    pub fn runs(keys: &[Key]) -> Vec<Self> {
        let mut end = 0;
        let class = |run: &[Key]| {
            end += run.len() as u32;
            Self { key: run[0], start: end - run.len() as u32, end }
        };
        keys.chunk_by(|a, b| a == b).map(class).collect()
    }

    /// The index of each vertex's class, for `size` vertices. Padding after the last class gets 0.
    pub fn by_vertex(classes: &[Self], size: usize) -> Vec<usize> {
        let mut class_of = vec![0; size];
        classes.iter().enumerate().for_each(|(index, class)| class_of[class.vertices()].fill(index));
        class_of
    }

    /// For each class of `these`, the classes of `those` in its band.
    #[inline]
    pub fn bands<'a>(
        these: &'a [Self],
        those: &'a [Self],
        similarity: &'a Similarity,
    ) -> impl Iterator<Item = Range<usize>> {
        let (mut first, mut end) = (0, 0);
        these.iter().map(move |class| {
            let band = similarity.band(class.key, class.key);
            while those.get(first).is_some_and(|other| other.key < *band.start()) {
                first += 1;
            }
            end = end.max(first);
            while those.get(end).is_some_and(|other| other.key <= *band.end()) {
                end += 1;
            }
            first..end
        })
    }

    /// The vertices of a range of classes.
    #[inline]
    pub fn span(classes: &[Self], range: Range<usize>) -> Range<usize> {
        if range.is_empty() { 0..0 } else { classes[range.start].start as usize..classes[range.end - 1].end as usize }
    }
}

#[derive(Debug)]
pub(crate) struct Prepared {
    pub walker: Walker,
    pub classes: Vec<Class>,
    /// ⟨start, stop⟩ without the gain, by class and in all.
    pub class_ends: Vec<f64>,
    pub ends: f64,
    /// The norms of the start and stop vectors, without the gain.
    pub probe_norm: f64,
    pub stop_norm: f64,
    /// At least the norm of A, so that its square is at least that of W for the pair (G, G).
    pub norm_bound: f64,
    /// The most links at one vertex.
    pub widest_row: usize,
    /// The square roots of the in-band entries and of the estimated edges of the pair (G, G).
    /// The product of two graphs' figures estimates their pair's.
    pub band_entries: f64,
    pub band_links: f64,
}

impl Prepared {
    pub fn new(walker: Walker, similarity: &Similarity) -> Self {
        let classes = Class::runs(&walker.keys);
        let class_ends: Vec<f64> =
            classes.iter().map(|class| class.vertices().map(|v| walker.probe[v] * walker.stop[v]).sum()).collect();
        let links_in =
            |vertices: Range<usize>| f64::from(walker.offsets[vertices.end] - walker.offsets[vertices.start]);
        let (mut entries, mut link_ends) = (0.0, 0.0);
        for (class, band) in classes.iter().zip(Class::bands(&classes, &classes, similarity)) {
            let partners = Class::span(&classes, band);
            entries += (class.vertices().len() * partners.len()) as f64;
            link_ends += links_in(class.vertices()) * links_in(partners);
        }
        Self {
            ends: class_ends.iter().sum(),
            probe_norm: walker.probe.iter().zip(&walker.mass).map(|(p, mass)| p * p / mass).sum::<f64>().sqrt(),
            stop_norm: walker.norm(&walker.stop),
            norm_bound: if walker.form == Form::General { operator_norm_bound(&walker) } else { perron_bound(&walker) },
            widest_row: (0..walker.len()).map(|v| walker.links_of(v).len()).max().unwrap_or(0),
            band_entries: entries.sqrt(),
            band_links: link_ends / walker.links.len().max(1) as f64,
            walker,
            classes,
            class_ends,
        }
    }

    /// Σ t · start · stop over all pairs of vertices, without the gains.
    pub fn matched_ends(&self, other: &Self, similarity: &Similarity) -> f64 {
        if similarity.features.is_some() {
            let (a, b, d) = (&self.walker, &other.walker, similarity.dimensions);
            let t = |i: usize, j: usize| {
                similarity.of_keys(a.keys[i], b.keys[j])
                    * similarity.of_features(a.features_of(i, d), b.features_of(j, d))
            };
            let row = |i: usize| (0..b.len()).map(|j| t(i, j) * b.probe[j] * b.stop[j]).sum::<f64>();
            return (0..a.len()).map(|i| row(i) * a.probe[i] * a.stop[i]).sum();
        }
        let bands = Class::bands(&self.classes, &other.classes, similarity);
        let of_class = |((class, ends), band): ((&Class, &f64), Range<usize>)| {
            ends * band.map(|c| similarity.of_keys(class.key, other.classes[c].key) * other.class_ends[c]).sum::<f64>()
        };
        self.classes.iter().zip(&self.class_ends).zip(bands).map(of_class).sum()
    }
}

impl PartialEq for Prepared {
    fn eq(&self, other: &Self) -> bool {
        self.walker == other.walker
    }
}

// A walker holds no NaN.
impl Eq for Prepared {}

impl Hash for Prepared {
    fn hash<H: Hasher>(&self, state: &mut H) {
        let figures = [self.norm_bound, self.stop_norm, self.band_links, self.walker.features.iter().sum()];
        figures.map(f64::to_bits).hash(state);
        self.classes.iter().for_each(|class| (class.key, class.end).hash(state));
    }
}

/// Collatz–Wielandt: for any x > 0, the largest (|A|x)ᵢ / xᵢ is at least the spectral radius.
/// A few shifted power steps make x good enough; the shift damps a bipartite graph's −ρ.
fn perron_bound(walker: &Walker) -> f64 {
    const STEPS: usize = 12;
    let (mut x, mut y) = (vec![1.0; walker.len()], vec![0.0; walker.len()]);
    let mut bound = f64::INFINITY;
    for step in 0..STEPS {
        walker.multiply(&x, &mut y, f64::abs);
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
fn operator_norm_bound(walker: &Walker) -> f64 {
    let (mut rows, mut columns) = (vec![0.0; walker.len()], vec![0.0; walker.len()]);
    for (source, link) in walker.all_links() {
        rows[source] += link.weight.abs();
        columns[link.target as usize] += link.weight.abs();
    }
    (rows.into_iter().fold(0.0, f64::max) * columns.into_iter().fold(0.0, f64::max)).sqrt()
}
