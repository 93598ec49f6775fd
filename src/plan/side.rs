//! Sorts one side of a request so that graphs which are packed together converge alike, and cuts it into blocks.

use std::sync::OnceLock;

use ndarray::Array2;

use super::method::{Method, for_many, prescribed_route};
use super::words::WordPlan;
use crate::config::Route;
use crate::context::Context;
use crate::prepare::{Form, GraphSet, Precision, UniqueGraph};
use crate::routes::{GraphBlock, Pairs, SortedGraphs, words};

/// The square root of a sparse block's in-band entries, as a share of a packed strip. They then stay in cache.
const SPARSE_SIDE: f64 = 0.5;

/// Sorted graphs, and what each route keeps of them from one request to the next.
#[derive(Debug)]
pub(crate) struct Side {
    pub graphs: SortedGraphs,
    /// The median graph, which stands for all in estimates.
    pub(super) typical: GraphBlock,
    /// The most terms that a graph's closed form has, at each λ.
    pub(super) terms: Vec<usize>,
    pub(super) vectors: OnceLock<Vec<Array2<f64>>>,
    pub(super) words: Option<WordPlan>,
}

/// The sides for one selection of graphs, by level of cores.
#[derive(Debug)]
pub(crate) struct SideCache(Vec<OnceLock<Side>>);

impl SideCache {
    pub fn new(set: &GraphSet) -> Self {
        Self((0..set.levels()).map(|_| OnceLock::new()).collect())
    }

    pub fn level(&self, level: usize) -> &OnceLock<Side> {
        &self.0[level]
    }
}

/// Graphs that differ in any of these share no block: each would make its neighbours slower or, if it is signed,
/// loosen their promise.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Kind {
    lacks_closed_form: bool,
    form: Form,
    signed: bool,
    needs_f64: bool,
    lacks_words: bool,
    fills_a_strip: bool,
}

impl Kind {
    fn of(context: Context<'_>, graph: &UniqueGraph) -> Self {
        Self {
            lacks_closed_form: !graph.has_closed_form(),
            form: graph.operator().form,
            signed: graph.operator().signed,
            needs_f64: graph.needs_f64(),
            lacks_words: !words::applies_to(graph),
            fills_a_strip: graph.len() > context.runtime.tuning.strip_vertices,
        }
    }
}

impl Side {
    /// The parts' self-kernels must be there. For a `listed` request every graph is a block of its own.
    /// `steps_taken` solves some pairs by a method, and says in how many steps if that method was enough.
    pub fn new(
        context: Context<'_>,
        set: &GraphSet,
        parts: &[usize],
        listed: bool,
        steps_taken: impl FnOnce(Pairs<'_>, Method) -> Option<usize>,
    ) -> Self {
        let mut graphs = SortedGraphs::new(set, parts, |graph| (Kind::of(context, graph), graph.radius.root.to_bits()));
        let all = &graphs.all;
        let typical = GraphBlock::of(all.graphs.get(all.len() / 2).cloned());
        let (route, precision, cost) = for_many(context, Pairs::within(all), Pairs::within(&typical));
        let words = (!listed).then(|| WordPlan::new(context, all, cost.time() / 2.0, steps_taken)).flatten();
        let closed = || all.graphs.iter().filter(|graph| graph.has_closed_form());
        let most_terms =
            |lambda: usize| closed().filter_map(|graph| graph.self_kernels()[lambda].terms).max().unwrap_or(0);
        let terms = (0..context.series.lambdas.len()).map(most_terms).collect();

        let strip = context.runtime.tuning.strip_vertices as f64;
        let share_of_block = |graph: &UniqueGraph| match (route, precision) {
            _ if words.is_some() && words::applies_to(graph) => 0.0,
            (Route::Sparse, _) => graph.prepared.band_entries / (SPARSE_SIDE * strip),
            // In f64 a strip half as long has as many vectors a row, and its iterates still fit the cache.
            (_, Precision::Double) => graph.len() as f64 / (strip / 2.0),
            (_, Precision::Single) => graph.len() as f64 / strip,
        };
        let most_graphs = if listed || prescribed_route(context).is_some() { 1 } else { words::MOST_GRAPHS };
        graphs.cut(|graph| Kind::of(context, graph), share_of_block, most_graphs);
        Self { graphs, typical, terms, vectors: OnceLock::new(), words }
    }
}
