//! The similarity t of two vertices, scaled so that |t| ≤ 1.

use std::ops::RangeInclusive;

use super::field_kernel::{FeatureKernel, FieldKernel};

/// What the band knows of a vertex. Two vertices are in band when their groups are equal and their
/// positions at most δ apart. Sorted by key, the in-band partners of any vertex are contiguous.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Key {
    pub group: u64,
    pub position: i64,
}

#[derive(Clone, Debug)]
pub(crate) struct Similarity {
    pub bandwidth: u32,
    /// The attribute kernel by gap, where it is not the triangle.
    pub by_gap: Option<Vec<f64>>,
    /// Whether a key has a group beside a position.
    pub has_groups: bool,
    /// What is left of the two expressions once the keys and the layers have taken their hard factors.
    pub vertex_kernel: Option<FieldKernel>,
    pub edge_kernel: Option<FieldKernel>,
    pub per_visit: bool,
    /// Whether links lie in layers, as under any edge expression.
    pub has_layers: bool,
}

impl Similarity {
    /// The attribute kernel of a shape vector by gap, divided by its value at gap 0, and that value.
    pub fn shaped(shape: &[f64], bandwidth: u32) -> (Vec<f64>, f64) {
        let skipped = usize::from(bandwidth.is_multiple_of(2));
        let window: Vec<f64> = shape.iter().rev().chain(&shape[skipped..]).copied().collect();
        let overlap = |gap: usize| window.iter().zip(&window[gap..]).map(|(a, b)| a * b).sum::<f64>();
        let peak = overlap(0);
        ((0..window.len()).map(|gap| overlap(gap) / peak).collect(), peak)
    }

    /// The keys that are in band with some key from `first` to `last`.
    #[inline]
    pub fn band(&self, first: Key, last: Key) -> RangeInclusive<Key> {
        let reach = i64::from(self.bandwidth);
        Key { position: first.position - reach, ..first }..=Key { position: last.position + reach, ..last }
    }

    #[inline]
    pub fn of_keys(&self, a: Key, b: Key) -> f64 {
        let (gap, width) = (a.position.abs_diff(b.position), u64::from(self.bandwidth) + 1);
        match &self.by_gap {
            _ if a.group != b.group || gap >= width => 0.0,
            Some(by_gap) => by_gap[gap as usize],
            None => (width - gap) as f64 / width as f64,
        }
    }

    /// Values that each vertex has for the vertex kernel.
    #[inline]
    pub fn dimensions(&self) -> usize {
        self.vertex_kernel.as_ref().map_or(0, |kernel| kernel.dimensions)
    }

    /// The vertex kernel, if it is one factor on real features.
    pub fn feature_kernel(&self) -> Option<FeatureKernel> {
        self.vertex_kernel.as_ref()?.as_feature_kernel()
    }

    /// The factor that a walk picks up at each inner vertex.
    #[inline(always)]
    pub fn mask(&self, t: f64) -> f64 {
        if self.per_visit { t } else { t * t }
    }

    /// The smallest magnitude of a mask times an edge kernel that is not zero, or 0 where features leave it open.
    pub fn faintest_step(&self) -> f64 {
        let shaped = self.by_gap.iter().flatten().filter(|&&t| t != 0.0).map(|t| t.abs()).reduce(f64::min);
        let of_band = shaped.unwrap_or(1.0 / (f64::from(self.bandwidth) + 1.0));
        self.mask(of_band * self.vertex_kernel.as_ref().map_or(1.0, FieldKernel::faintest))
            * self.edge_kernel.as_ref().map_or(1.0, FieldKernel::faintest)
    }

    pub fn can_be_negative(&self) -> bool {
        self.vertex_kernel.as_ref().is_some_and(FieldKernel::can_be_negative)
            || self.by_gap.iter().flatten().any(|&t| t < 0.0)
    }

    /// Whether a mask can be negative, which leaves the operator without an inner product.
    pub fn has_negative_masks(&self) -> bool {
        self.per_visit && self.can_be_negative()
    }
}
