//! A graph as the operator sees it.

use super::field_columns::Lists;
use super::similarity::Key;
use crate::hash::{chain, mix};

/// What is known of a graph's matrix and ends, from the most to the least convenient.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Form {
    /// Self-adjoint, and walks start as they stop: j products give 2j moments.
    #[default]
    Symmetric,
    /// Self-adjoint, with other start than stop weights: each iterate is multiplied with the starts.
    UnequalEnds,
    /// Not self-adjoint.
    General,
}

/// One non-zero entry of the matrix A_f of one edge feature f.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Link {
    pub target: u32,
    /// An index into [`GraphOperator::layers`].
    pub layer: u32,
    pub weight: f64,
}

/// Which number of the kernel each vertex's start and stop weight is.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct TabledEnds {
    /// Each vertex's row in the start table and in the stop table, or [`Self::NO_ROW`].
    pub rows: Vec<[u16; 2]>,
    /// The vertices that each stands for after lumping.
    pub counts: Vec<f64>,
    /// What the two kinds of weight were divided by.
    pub sizes: [f64; 2],
}

impl TabledEnds {
    pub const NO_ROW: u16 = u16::MAX;
}

/// With Z₀ = T ∘ (stop stop′ᵀ), V_ν = Σ_f A_f Z_{ν−1} A′_fᵀ and Z_ν = mask(T) ∘ V_ν, the walks of
/// length ν weigh scale · scale′ · ⟨T ∘ (start start′ᵀ), V_ν⟩.
///
/// Unless the form is general, the A_f are self-adjoint under the inner product weighted by `mass`.
/// Keeping that weight apart, instead of symmetrising with square roots, leaves the links of an
/// unweighted graph whole numbers after lumping, so that f32 iterates start out exact.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct GraphOperator {
    pub keys: Vec<Key>,
    /// One row a vertex, of the vertex kernel's dimensions.
    pub features: Vec<f64>,
    pub offsets: Vec<u32>,
    pub links: Vec<Link>,
    /// The edge features that occur, ascending.
    pub layers: Vec<u64>,
    /// One row a layer, of the edge kernel's dimensions.
    pub layer_features: Vec<f64>,
    /// The lists that either kind of row names.
    pub lists: Lists,
    /// Where start or stop weights have derivatives.
    pub tabled: Option<TabledEnds>,
    pub mass: Vec<f64>,
    pub stop: Vec<f64>,
    pub start: Vec<f64>,
    pub scale: f64,
    pub form: Form,
    /// Whether a walk can have a negative weight.
    pub signed: bool,
}

impl GraphOperator {
    pub fn empty() -> Self {
        Self { offsets: vec![0], ..Self::default() }
    }

    pub fn len(&self) -> usize {
        self.keys.len()
    }

    #[inline]
    pub fn links_of(&self, vertex: usize) -> &[Link] {
        &self.links[self.offsets[vertex] as usize..self.offsets[vertex + 1] as usize]
    }

    /// Every link with its source.
    pub fn all_links(&self) -> impl Iterator<Item = (usize, &Link)> {
        (0..self.len()).flat_map(move |vertex| self.links_of(vertex).iter().map(move |link| (vertex, link)))
    }

    #[inline]
    pub fn features_of(&self, vertex: usize, dimensions: usize) -> &[f64] {
        &self.features[vertex * dimensions..][..dimensions]
    }

    /// What the vertex kernel reads of a vertex.
    pub fn vertex_fields(&self, vertex: usize) -> (&[f64], &Lists) {
        (self.features_of(vertex, self.features.len() / self.len()), &self.lists)
    }

    /// What the edge kernel reads of a layer.
    pub fn layer_fields(&self, layer: usize) -> (&[f64], &Lists) {
        let dimensions = self.layer_features.len() / self.layers.len();
        (&self.layer_features[layer * dimensions..][..dimensions], &self.lists)
    }

    /// A vertex's row in the table of starts (0) or of stops (1), if it has one. With it come the factors that turn the
    /// walks at the vertex, and the other graph's walks of length 0, into derivatives by that row.
    pub fn tabled_end(&self, v: usize, end: usize) -> Option<(u16, [f64; 2])> {
        let tabled = self.tabled.as_ref().filter(|tabled| tabled.rows[v][end] != TabledEnds::NO_ROW)?;
        let factors =
            if end == 0 { [tabled.counts[v], tabled.counts[v] * self.stop[v]] } else { [self.mass[v], self.start[v]] };
        Some((tabled.rows[v][end], factors.map(|factor| factor / tabled.sizes[end])))
    }

    /// The same with every link turned round.
    pub fn transposed(&self) -> Self {
        let mut turned: Vec<(u32, Link)> =
            self.all_links().map(|(source, link)| (link.target, Link { target: source as u32, ..*link })).collect();
        turned.sort_by_key(|&(source, _)| source);
        let offsets =
            (0..=self.len() as u32).map(|v| turned.partition_point(|&(source, _)| source < v) as u32).collect();
        Self { offsets, links: turned.into_iter().map(|(_, link)| link).collect(), ..self.clone() }
    }

    /// A hash of a vertex's features, or 0 if there are none.
    #[inline]
    pub fn kind(&self, vertex: usize) -> u64 {
        let dimensions = self.features.len() / self.len();
        self.features_of(vertex, dimensions).iter().fold(0, |hash, value| chain(hash, value.to_bits()))
    }

    /// y = A x, with every layer added in and each weight passed through `weight`.
    #[inline]
    pub fn multiply(&self, x: &[f64], y: &mut [f64], weight: impl Fn(f64) -> f64) {
        for (y, row) in y.iter_mut().zip(self.offsets.windows(2)) {
            let links = &self.links[row[0] as usize..row[1] as usize];
            *y = links.iter().map(|link| weight(link.weight) * x[link.target as usize]).sum();
        }
    }

    /// The same with every weight moved at random by up to the share `size`, as rounding might move it.
    pub fn perturbed(&self, size: f64) -> Self {
        let moved = |seed: u64| 1.0 + size * (mix(seed) as i64 as f64 / i64::MAX as f64);
        let mut other = self.clone();
        for v in 0..self.len() {
            // Start and stop move alike, and so do the two directions of an edge, which keeps the form.
            (other.start[v], other.stop[v]) = (self.start[v] * moved(v as u64), self.stop[v] * moved(v as u64));
            for link in &mut other.links[self.offsets[v] as usize..self.offsets[v + 1] as usize] {
                let (u, v) = (u64::from(link.target), v as u64);
                link.weight *= moved(chain(u.min(v), u.max(v)) ^ u64::from(link.layer));
            }
        }
        other
    }

    /// The norm of `x` in the inner product weighted by mass.
    pub fn norm(&self, x: &[f64]) -> f64 {
        x.iter().zip(&self.mass).map(|(x, mass)| x * x * mass).sum::<f64>().sqrt()
    }
}
