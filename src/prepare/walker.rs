//! A graph as the operator sees it.

use super::Key;

/// What is known of a graph's matrix and ends, from the most to the least convenient.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Form {
    /// Self-adjoint, and walks start as they stop: j products give 2j moments.
    #[default]
    Symmetric,
    /// Self-adjoint, with other start than stop weights: each iterate is probed with the starts.
    Probed,
    /// Not self-adjoint.
    General,
}

/// One non-zero entry of the matrix A_f of one edge feature f.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Link {
    pub target: u32,
    /// An index into [`Walker::layers`].
    pub layer: u32,
    pub weight: f64,
}

/// With Z₀ = T ∘ (stop stop′ᵀ), V_ν = Σ_f A_f Z_{ν−1} A′_fᵀ and Z_ν = gate(T) ∘ V_ν, the walks of
/// length ν weigh gain · gain′ · ⟨T ∘ (probe probe′ᵀ), V_ν⟩.
///
/// Unless the form is general, the A_f are self-adjoint under the inner product weighted by `mass`.
/// Keeping that weight apart, instead of symmetrising with square roots, leaves the links of an
/// unweighted graph whole numbers after lumping, so that f32 iterates start out exact.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Walker {
    pub keys: Vec<Key>,
    /// One row a vertex.
    pub features: Vec<f64>,
    pub offsets: Vec<u32>,
    pub links: Vec<Link>,
    /// The edge features that occur, ascending.
    pub layers: Vec<u64>,
    pub mass: Vec<f64>,
    pub stop: Vec<f64>,
    pub probe: Vec<f64>,
    pub gain: f64,
    pub form: Form,
    /// Whether a walk can have a negative weight.
    pub signed: bool,
}

impl Walker {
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

    /// y = A x, with every layer added in and each weight passed through `weight`.
    #[inline]
    pub fn multiply(&self, x: &[f64], y: &mut [f64], weight: impl Fn(f64) -> f64) {
        for (y, row) in y.iter_mut().zip(self.offsets.windows(2)) {
            let links = &self.links[row[0] as usize..row[1] as usize];
            *y = links.iter().map(|link| weight(link.weight) * x[link.target as usize]).sum();
        }
    }

    /// The norm of `x` in the inner product weighted by mass.
    pub fn norm(&self, x: &[f64]) -> f64 {
        x.iter().zip(&self.mass).map(|(x, mass)| x * x * mass).sum::<f64>().sqrt()
    }
}
