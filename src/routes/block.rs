//! Graphs as the routes receive them: in blocks, and block against block.

use std::any::Any;
use std::sync::{Arc, OnceLock};

use super::adjoint_strip::AdjointStrip;
use super::link_index::LinkIndex;
use super::strip::Strip;
use super::vectors::Real;
use crate::prepare::{Form, Similarity, UniqueGraph};

/// What is kept for f32 and for f64.
type ByPrecision<Single, Double> = (OnceLock<Single>, OnceLock<Double>);

/// Graphs that are solved together, with the sums and extremes that estimates read.
#[derive(Debug, Default)]
pub(crate) struct GraphBlock {
    pub graphs: Vec<Arc<UniqueGraph>>,
    pub vertices: usize,
    pub links: usize,
    pub slots: usize,
    pub classes: usize,
    pub layers: usize,
    pub band_entries: f64,
    pub band_links: f64,
    pub widest_row: usize,
    pub root: f64,
    pub form: Form,
    pub signed: bool,
    pub needs_f64: bool,
    /// Whether any self-kernel is shifted or vanishes.
    pub is_extreme: bool,
    /// The graphs laid out for the packed and sparse routes, on first use.
    strips: ByPrecision<Strip<f32>, Strip<f64>>,
    link_index: OnceLock<LinkIndex>,
    /// For derivatives. A block serves those at one λ only.
    adjoint_strips: ByPrecision<Box<AdjointStrip<f32>>, Box<AdjointStrip<f64>>>,
    #[cfg(feature = "gpu")]
    pub(super) for_gpu: super::gpu::StripCache,
}

impl GraphBlock {
    pub fn of(graphs: impl IntoIterator<Item = Arc<UniqueGraph>>) -> Self {
        let mut block = Self::default();
        for graph in graphs {
            let (prepared, operator) = (&graph.prepared, graph.operator());
            block.vertices += graph.len();
            block.links += operator.links.len();
            block.slots += prepared.slots;
            block.classes += prepared.classes.len();
            block.layers += operator.layers.len();
            block.band_entries += prepared.band_entries;
            block.band_links += prepared.band_links;
            block.widest_row = block.widest_row.max(prepared.widest_row);
            block.root = block.root.max(graph.radius.root);
            block.form = block.form.max(operator.form);
            block.signed |= operator.signed;
            block.needs_f64 |= graph.needs_f64();
            block.is_extreme |= graph.self_kernels().iter().any(|own| own.shift != 0.0 || own.vanishes);
            block.graphs.push(graph);
        }
        block
    }

    pub fn len(&self) -> usize {
        self.graphs.len()
    }

    pub(super) fn strip<R: Real>(&self, similarity: &Similarity, lanes: usize) -> &Strip<R> {
        let in_units =
            || self.graphs.iter().map(|graph| (&*graph.prepared, 1.0 / graph.unit(R::PRECISION))).collect::<Vec<_>>();
        of_precision(&self.strips).get_or_init(|| Strip::new(&in_units(), similarity, lanes))
    }

    pub(super) fn adjoint_strip<R: Real>(
        &self,
        similarity: &Similarity,
        lambda: f64,
        lanes: usize,
    ) -> &AdjointStrip<R> {
        of_precision::<Box<_>>(&self.adjoint_strips)
            .get_or_init(|| Box::new(AdjointStrip::new(&self.graphs, similarity, lambda, lanes)))
    }

    pub(super) fn link_index(&self, strip: &Strip<f64>) -> &LinkIndex {
        self.link_index.get_or_init(|| LinkIndex::new(strip))
    }
}

/// The one of two caches that holds this type.
fn of_precision<T: Any>(both: &ByPrecision<impl Any, impl Any>) -> &OnceLock<T> {
    let both: [&dyn Any; 2] = [&both.0, &both.1];
    both.into_iter().find_map(<dyn Any>::downcast_ref).expect("a real is f32 or f64")
}

/// Every graph of `rows` against every graph of `columns`, numbered row by row.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Pairs<'a> {
    pub rows: &'a GraphBlock,
    pub columns: &'a GraphBlock,
}

impl<'a> Pairs<'a> {
    pub fn within(block: &'a GraphBlock) -> Self {
        Self { rows: block, columns: block }
    }

    pub fn len(&self) -> usize {
        self.rows.len() * self.columns.len()
    }

    /// Those of all the pairs' iterates, in the band or not.
    pub fn entries(&self) -> usize {
        self.rows.vertices * self.columns.vertices
    }

    pub fn form(&self) -> Form {
        self.rows.form.max(self.columns.form)
    }

    pub fn get(&self, index: usize) -> (&'a UniqueGraph, &'a UniqueGraph) {
        (&self.rows.graphs[index / self.columns.len()], &self.columns.graphs[index % self.columns.len()])
    }

    pub fn iter(&self) -> impl Iterator<Item = (&'a UniqueGraph, &'a UniqueGraph)> + use<'a> {
        let (rows, columns) = (&self.rows.graphs, &self.columns.graphs);
        rows.iter().flat_map(move |row| columns.iter().map(move |column| (&**row, &**column)))
    }
}
