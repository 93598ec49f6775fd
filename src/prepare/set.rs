//! A set of graphs, prepared and with its duplicates merged.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::attribute::Simple;
use super::lump::{merges, reduce};
use super::operator::{Form, GraphOperator};
use super::prepared::PreparedGraph;
use super::preparer::Preparer;
use super::tables::Problem;
use super::unique::UniqueGraph;
use crate::config::{KernelSpec, Runtime};
use crate::error::{Error, GraphId, Result};
use crate::graph::Graph;

/// Bytes that a prepared graph takes for each vertex and each link, its strips included.
const VERTEX_BYTES: usize = 200;
const LINK_BYTES: usize = 48;
/// Sizing fewer graphs than this takes less time than waking a thread.
const LEAST_SIZED: usize = 512;

/// The engine works on parts. A graph is one part, or under the core framework one for each core.
#[derive(Clone, Debug)]
pub(crate) struct GraphSet {
    new: bool,
    /// The first part of each graph, and an end marker.
    starts: Vec<usize>,
    parts: Vec<Graph>,
    unique_of: Vec<usize>,
    pub unique: Vec<Arc<UniqueGraph>>,
    /// Graphs that cannot be compared.
    pub refused: BTreeMap<usize, Error>,
    /// Those of them that no λ would admit.
    unsuitable: BTreeMap<usize, Error>,
}

impl GraphSet {
    /// `admit` finds what stands in the way of solving a prepared graph.
    pub fn prepare(
        (spec, preparer, runtime): (&KernelSpec, &Preparer, &Runtime),
        graphs: &[Graph],
        new: bool,
        admit: impl Fn(&PreparedGraph) -> Result<(), Problem> + Sync,
    ) -> Result<Self> {
        let id = |index: usize| GraphId { index, name: graphs[index].name().map(str::to_owned), new };
        let sizes = graphs.par_iter().with_min_len(LEAST_SIZED).map(|graph| prepared_bytes(spec, preparer, graph));
        let largest = || (0..graphs.len()).max_by_key(|&index| prepared_bytes(spec, preparer, &graphs[index]));
        let _held = runtime
            .budget
            .hold(sizes.sum::<usize>() as f64)
            .map_err(|shortage| shortage.of_graph(id(largest().unwrap_or(0))))?;

        let prepare_part = |part: &Graph| {
            let operator = preparer.operator(spec, part)?;
            let prepared = PreparedGraph::new(reduce(&operator, runtime).0, &preparer.similarity);
            admit(&prepared).map(|()| Arc::new(prepared))
        };
        let prepare_graph = |graph: &Graph| {
            let parts = if spec.core_framework { cores(graph) } else { vec![(graph.clone(), 1)] };
            let prepared = |(part, levels): (Graph, usize)| std::iter::repeat_n((prepare_part(&part), part), levels);
            runtime.monitor.check().map(|()| parts.into_iter().flat_map(prepared).collect::<Vec<_>>())
        };
        let prepared = graphs.par_iter().map(prepare_graph).collect::<Result<Vec<_>>>()?;
        let mut set = Self {
            new,
            starts: vec![0],
            parts: Vec::with_capacity(graphs.len()),
            unique_of: Vec::with_capacity(graphs.len()),
            unique: Vec::new(),
            refused: BTreeMap::new(),
            unsuitable: BTreeMap::new(),
        };
        let mut known = FxHashMap::with_capacity_and_hasher(graphs.len(), Default::default());
        for (index, parts) in prepared.into_iter().enumerate() {
            for (prepared, part) in parts {
                let prepared = prepared.unwrap_or_else(|problem| {
                    set.unsuitable.entry(index).or_insert(Error::UnsuitableGraph { graph: id(index), problem });
                    Arc::new(PreparedGraph::new(GraphOperator::empty(), &preparer.similarity))
                });
                let mut add = |prepared: Arc<PreparedGraph>| {
                    // An empty operator may stand in for a graph that has none.
                    let source = if prepared.operator.len() == 0 { part.induced(&[]) } else { part.clone() };
                    set.unique.push(Arc::new(UniqueGraph::new(prepared, set.parts.len(), source)));
                    set.unique.len() - 1
                };
                let unique = if merges(runtime) {
                    *known.entry(prepared.clone()).or_insert_with(|| add(prepared))
                } else {
                    add(prepared)
                };
                set.unique_of.push(unique);
                set.parts.push(part);
            }
            set.starts.push(set.parts.len());
        }
        Ok(Self { refused: set.unsuitable.clone(), ..set })
    }

    /// The same prepared graphs, without all that depended on λ.
    pub fn for_other_lambdas(&self) -> Self {
        let forget = |graph: &Arc<UniqueGraph>| {
            Arc::new(match graph.operator().form {
                // Its bound was traded against its transient for the λ at hand.
                Form::General => UniqueGraph::new(graph.prepared.clone(), graph.first, graph.source.clone()),
                _ => graph.with_radius(graph.radius),
            })
        };
        Self { unique: self.unique.iter().map(forget).collect(), refused: self.unsuitable.clone(), ..self.clone() }
    }

    pub fn len(&self) -> usize {
        self.starts.len() - 1
    }

    /// The most parts that a graph has.
    pub fn levels(&self) -> usize {
        self.starts.windows(2).map(|parts| parts[1] - parts[0]).max().unwrap_or(1)
    }

    pub fn admitted(&self, graphs: Range<usize>) -> Vec<usize> {
        graphs.filter(|graph| !self.refused.contains_key(graph)).collect()
    }

    pub fn graph(&self, graph: usize) -> &Graph {
        &self.parts[self.starts[graph]]
    }

    pub fn graphs(&self) -> impl ExactSizeIterator<Item = &Graph> + Clone {
        (0..self.len()).map(|graph| self.graph(graph))
    }

    pub fn parts_of(&self, graph: usize) -> Range<usize> {
        self.starts[graph]..self.starts[graph + 1]
    }

    /// A graph's part at one level, and the graph's number for each of its vertices.
    pub fn core(&self, spec: &KernelSpec, graph: usize, level: usize) -> (&Graph, Vec<usize>) {
        let (whole, part) = (self.graph(graph), &self.parts[self.starts[graph] + level]);
        let coreness = spec.core_framework.then(|| Simple::of(whole).coreness());
        (
            part,
            (0..whole.vertex_count())
                .filter(|&v| coreness.iter().all(|coreness| coreness[v] >= level as i64))
                .collect(),
        )
    }

    pub fn unique_index(&self, part: usize) -> usize {
        self.unique_of[part]
    }

    pub fn unique_of(&self, part: usize) -> &Arc<UniqueGraph> {
        &self.unique[self.unique_of[part]]
    }

    /// What each part of a graph lumps to.
    pub fn cores_of(&self, graph: usize) -> impl Iterator<Item = &Arc<UniqueGraph>> + Clone {
        self.parts_of(graph).map(|part| self.unique_of(part))
    }

    pub fn id(&self, graph: usize) -> GraphId {
        GraphId { index: graph, name: self.graph(graph).name().map(str::to_owned), new: self.new }
    }

    /// The graph that a part belongs to.
    pub fn id_of_part(&self, part: usize) -> GraphId {
        self.id(self.starts.partition_point(|&start| start <= part) - 1)
    }

    /// Refuses every graph with a part whose unique graph has a refusal in `by_unique`.
    pub fn refuse(&mut self, by_unique: &[Option<Error>]) {
        for graph in 0..self.len() {
            if let Some(error) = self.parts_of(graph).find_map(|part| by_unique[self.unique_of[part]].as_ref()) {
                let error = error.clone().about(self.id(graph));
                self.refused.entry(graph).or_insert(error);
            }
        }
    }
}

fn prepared_bytes(spec: &KernelSpec, preparer: &Preparer, graph: &Graph) -> usize {
    let by_attribute = graph.arc_attributes.as_ref().filter(|_| spec.edge_kernel.is_some());
    let (vertices, arcs) =
        if spec.core_framework { size_of_cores(graph) } else { (graph.vertex_count(), graph.targets.len()) };
    let links = arcs * by_attribute.map_or(1, |table| table.rows.ncols());
    vertices * (VERTEX_BYTES + 3 * size_of::<f64>() * preparer.similarity.dimensions()) + links * LINK_BYTES
}

/// The vertices and the arcs of all the distinct cores together.
fn size_of_cores(graph: &Graph) -> (usize, usize) {
    let coreness = Simple::of(graph).coreness();
    let levels = Vec::from_iter(BTreeSet::from_iter(&coreness));
    let copies: Vec<usize> = coreness.iter().map(|own| levels.partition_point(|&level| level <= own)).collect();
    (copies.iter().sum(), graph.arcs().map(|(u, v, _)| copies[u].min(copies[v])).sum())
}

/// The distinct c-cores for c = 0 up to the degeneracy, each with the number of levels that it is the core of.
fn cores(graph: &Graph) -> Vec<(Graph, usize)> {
    let coreness = Simple::of(graph).coreness();
    let mut levels: BTreeSet<i64> = coreness.iter().copied().collect();
    levels.extend(coreness.is_empty().then_some(0));
    let mut below = -1;
    let core = |level: i64| {
        let kept: Vec<usize> = (0..coreness.len()).filter(|&v| coreness[v] >= level).collect();
        (graph.induced(&kept), (level - std::mem::replace(&mut below, level)) as usize)
    };
    levels.into_iter().map(core).collect()
}
