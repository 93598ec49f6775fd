//! Several graphs as one block-diagonal matrix, with all their vertices sorted by key.

use std::ops::Range;

use super::vectors::Real;
use crate::prepare::{Class, FieldColumns, FieldKernel, Key, PreparedGraph, Similarity};

/// Vectors across a panel. Three accumulators for each must fit AVX2's sixteen registers.
pub(super) const PANEL_VECTORS: usize = 4;
/// Rows whose products are summed in working precision before the sum moves to f64.
const RUN_ROWS: usize = 48;

/// With more classes than this, the first product is an ordinary one.
const FEW_CLASSES: usize = 64;

/// Rows with more links than this are summed in two levels, so that a hub costs no more rounding than it must.
pub(crate) const SHORT_ROW: usize = 32;

#[derive(Clone, Copy, Debug)]
pub(super) struct Edge<R> {
    pub source: u32,
    pub weight: R,
}

/// A strip's links under an edge kernel. A *slot* is a vertex as the links of one layer lead to it. Only the slots
/// that occur are kept, so the left product grows with the links and not with layers × vertices.
#[derive(Debug)]
pub(super) struct Layered<R> {
    /// Each slot's layer and vertex, ascending.
    pub slots: Vec<(u32, u32)>,
    /// For each layer, its range of `rows`.
    pub starts: Vec<usize>,
    /// The vertices that links of a layer leave, with their range of `edges`, whose sources are vertices.
    pub rows: Vec<(u32, Range<u32>)>,
    pub edges: Vec<Edge<R>>,
    /// What the edge kernel reads of each layer, and of each slot, unless layers only meet their equals.
    pub fields: Option<[FieldColumns; 2]>,
}

/// A vertex as a row of the iterate.
#[derive(Clone, Debug)]
pub(super) struct Row<R> {
    /// Its edges of all layers. A source is a vertex, or under an edge kernel a slot.
    pub edges: Range<u32>,
    pub mass: R,
    pub stop: R,
    pub start: R,
}

/// Neighbouring vertices of one graph and one class.
#[derive(Clone, Debug)]
pub(super) struct Segment {
    pub class: usize,
    pub rows: Range<usize>,
    /// Σ mass · stop² and Σ start · stop over them.
    pub ends: [f64; 2],
}

/// The edges merged by the class that they lead to, each times the stop weight there. Z₀ is the same
/// for all vertices of a class up to that weight, so the first product needs no more, and no transposition.
#[derive(Debug)]
pub(super) struct ByClass<R> {
    pub rows: Vec<Range<u32>>,
    pub edges: Vec<Edge<R>>,
    /// The same as a dense matrix, with a row for each class.
    pub dense: Vec<R>,
}

/// Segments of one graph whose products share an accumulator.
#[derive(Clone, Debug)]
pub(super) struct RowRun {
    pub owner: usize,
    pub segments: Range<usize>,
}

/// Up to [`PANEL_VECTORS`] vectors of columns, which go through a pass together.
#[derive(Clone, Debug)]
pub(super) struct Panel {
    pub first: usize,
    pub vectors: usize,
    pub keys: (Key, Key),
    /// Which graph each stretch of its columns belongs to, as a range of [`Strip::owners`].
    pub owners: Range<usize>,
}

#[derive(Debug)]
pub(crate) struct Strip<R> {
    /// Vertices, padded to whole vectors with isolated ones of no mass.
    pub(super) size: usize,
    /// The slots, or else the vertices, padded likewise.
    pub(super) slot_count: usize,
    /// Runs of vertices that T does not tell apart.
    pub(super) classes: Vec<Class>,
    pub(super) layers: Vec<u64>,
    pub(super) rows: Vec<Row<R>>,
    pub(super) edges: Vec<Edge<R>>,
    pub(super) layered: Option<Layered<R>>,
    pub(super) by_class: Option<ByClass<R>>,
    pub(super) segments: Vec<Segment>,
    pub(super) runs: Vec<RowRun>,
    pub(super) panels: Vec<Panel>,
    pub(super) owners: Vec<(usize, Range<usize>)>,
    /// The vertices as columns: each one's graph, and its number there.
    pub(super) owner: Vec<u32>,
    pub(super) vertex: Vec<u32>,
    pub(super) groups: Vec<u64>,
    pub(super) positions: Vec<f64>,
    pub(super) fields: FieldColumns,
    /// start · stop.
    pub(super) ends: Vec<f64>,
    pub(super) mass: Vec<f64>,
    pub(super) stop: Vec<R>,
    pub(super) start_per_mass: Vec<R>,
}

impl<R: Real> Strip<R> {
    /// Each graph comes with a factor for its links.
    pub(super) fn new(graphs: &[(&PreparedGraph, f64)], similarity: &Similarity, lanes: usize) -> Self {
        let operator = |owner: usize| &graphs[owner].0.operator;
        let (order, kinds) = arrange(graphs, similarity);
        let (vertices, size) = (order.len(), order.len().next_multiple_of(lanes));
        let mut starts = vec![0; graphs.len() + 1];
        (0..graphs.len()).for_each(|owner| starts[owner + 1] = starts[owner] + operator(owner).len());
        let mut place = vec![0; vertices];
        order.iter().enumerate().for_each(|(at, &(owner, v))| place[starts[owner] + v] = at);

        let mut layers: Vec<u64> = (0..graphs.len()).flat_map(|owner| &operator(owner).layers).copied().collect();
        layers.sort_unstable();
        layers.dedup();
        let links = graphs.iter().map(|(graph, _)| graph.operator.links.len()).sum();
        let (mut rows, mut edges) = (Vec::with_capacity(size), Vec::with_capacity(links));
        let mut layer_of = Vec::new();
        for &(owner, v) in &order {
            let (operator, first) = (operator(owner), edges.len() as u32);
            let shrink = graphs[owner].1;
            let (place, links) = (&place[starts[owner]..], operator.links_of(v));
            edges.extend(
                links.iter().map(|link| Edge {
                    source: place[link.target as usize] as u32,
                    weight: R::of(link.weight * shrink),
                }),
            );
            if similarity.has_layers {
                let names = links.iter().map(|link| operator.layers[link.layer as usize]);
                layer_of.extend(names.map(|name| layers.partition_point(|&layer| layer < name) as u32));
            }
            let [mass, stop, start] = [operator.mass[v], operator.stop[v], operator.start[v]].map(R::of);
            rows.push(Row { edges: first..edges.len() as u32, mass, stop, start });
        }
        rows.resize(size, Row { edges: 0..0, mass: R::of(0.0), stop: R::of(0.0), start: R::of(0.0) });
        let mut layered = similarity.has_layers.then(|| by_layer(&rows, &mut edges, &layer_of, layers.len()));
        if let Some((layered, kernel)) = layered.as_mut().zip(similarity.edge_kernel.as_ref()) {
            layered.fields = Some(layer_fields(kernel, graphs, &layers, &layered.slots));
        }

        let keys: Vec<Key> = order.iter().map(|&(owner, v)| operator(owner).keys[v]).collect();
        let by_key = Class::runs(&keys);
        let (panels, owners) = cut_panels(&by_key, &order, &keys, lanes);
        let classes = match similarity.vertex_kernel {
            Some(_) => Class::runs_by(&keys, |a, b| kinds.as_ref().is_some_and(|kinds| kinds[a] == kinds[b])),
            None => by_key,
        };
        let (mut segments, runs) = cut_runs(&classes, &starts, &place);
        for segment in &mut segments {
            for &(owner, v) in &order[segment.rows.clone()] {
                let operator = operator(owner);
                segment.ends[0] += operator.mass[v] * operator.stop[v] * operator.stop[v];
                segment.ends[1] += operator.start[v] * operator.stop[v];
            }
        }
        let few_classes =
            classes.len() <= FEW_CLASSES.min(size / 2) && !similarity.has_layers && similarity.vertex_kernel.is_none();
        fn padded<T: Clone>(size: usize, values: impl Iterator<Item = T>, padding: T) -> Vec<T> {
            let mut all = Vec::with_capacity(size);
            all.extend(values);
            all.resize(size, padding);
            all
        }

        let fields =
            |kernel: &FieldKernel| kernel.columns(order.iter().map(|&(owner, v)| operator(owner).vertex_fields(v)));
        Self {
            slot_count: layered.as_ref().map_or(size, |layered| layered.slots.len().next_multiple_of(lanes)),
            layered,
            by_class: few_classes.then(|| by_class(&rows, &edges, &classes)),
            owner: order.iter().map(|&(owner, _)| owner as u32).collect(),
            vertex: order.iter().map(|&(_, v)| v as u32).collect(),
            groups: padded(size, keys.iter().map(|key| key.group), 0),
            positions: padded(size, keys.iter().map(|key| key.position as f64), f64::INFINITY),
            fields: similarity.vertex_kernel.as_ref().map(fields).unwrap_or_default(),
            ends: padded(size, order.iter().map(|&(owner, v)| operator(owner).start[v] * operator(owner).stop[v]), 0.0),
            mass: padded(size, order.iter().map(|&(owner, v)| operator(owner).mass[v]), 0.0),
            stop: rows.iter().map(|row| row.stop).collect(),
            start_per_mass: padded(size, rows[..order.len()].iter().map(|row| row.start / row.mass), R::of(0.0)),
            size,
            classes,
            layers,
            rows,
            edges,
            segments,
            runs,
            panels,
            owners,
        }
    }

    /// The classes in band with some key from `first` to `last`.
    pub(super) fn classes_near(&self, (first, last): (Key, Key), similarity: &Similarity) -> Range<usize> {
        let band = similarity.band(first, last);
        self.classes.partition_point(|class| class.key < *band.start())
            ..self.classes.partition_point(|class| class.key <= *band.end())
    }
}

/// The vertices as (graph, vertex) by key. Where that at least halves the classes, those with equal fields also stand
/// together, and the second value has a hash of each one's fields.
fn arrange(graphs: &[(&PreparedGraph, f64)], similarity: &Similarity) -> (Vec<(usize, usize)>, Option<Vec<u64>>) {
    let mut blocks: Vec<(usize, Class)> = Vec::new();
    for (owner, (graph, _)) in graphs.iter().enumerate() {
        blocks.extend(graph.classes.iter().map(|&class| (owner, class)));
    }
    blocks.sort_by_key(|(_, class)| class.key);
    let mut order = Vec::with_capacity(graphs.iter().map(|(graph, _)| graph.operator.len()).sum());
    order.extend(blocks.iter().flat_map(|&(owner, class)| class.vertices().map(move |v| (owner, v))));
    if similarity.vertex_kernel.is_none() {
        return (order, None);
    }
    let rank = |&(owner, v): &(usize, usize)| {
        ((graphs[owner].0.operator.keys[v], graphs[owner].0.operator.kind(v)), (owner, v))
    };
    let mut ranked: Vec<_> = order.iter().map(rank).collect();
    ranked.sort_unstable();
    if 2 * ranked.chunk_by(|a, b| a.0 == b.0).count() > order.len() {
        return (order, None);
    }
    let (order, kinds) = ranked.into_iter().map(|((_, kind), vertex)| (vertex, kind)).unzip();
    (order, Some(kinds))
}

fn layer_fields(
    kernel: &FieldKernel,
    graphs: &[(&PreparedGraph, f64)],
    layers: &[u64],
    slots: &[(u32, u32)],
) -> [FieldColumns; 2] {
    let mut items = vec![None; layers.len()];
    for (graph, _) in graphs {
        for (index, name) in graph.operator.layers.iter().enumerate() {
            items[layers.partition_point(|layer| layer < name)] = Some(graph.operator.layer_fields(index));
        }
    }
    let items: Vec<_> = items.into_iter().flatten().collect();
    [kernel.columns(items.iter().copied()), kernel.columns(slots.iter().map(|&(layer, _)| items[layer as usize]))]
}

/// Panels end where a large class ends, so that most of them meet few rows.
fn cut_panels(
    classes: &[Class],
    order: &[(usize, usize)],
    keys: &[Key],
    lanes: usize,
) -> (Vec<Panel>, Vec<(usize, Range<usize>)>) {
    let large = classes.iter().filter(|class| class.vertices().len() >= 3 * lanes);
    let cuts = large.map(|class| class.end as usize).chain([keys.len()]).map(|end| end.div_ceil(lanes));
    let (mut panels, mut owners, mut done) = (Vec::new(), Vec::new(), 0);
    for cut in cuts {
        while done < cut {
            let vectors = (cut - done).div_ceil((cut - done).div_ceil(PANEL_VECTORS));
            let columns = done * lanes..keys.len().min((done + vectors) * lanes);
            let (first_owner, mut end) = (owners.len(), 0);
            for stretch in order[columns.clone()].chunk_by(|a, b| a.0 == b.0) {
                end += stretch.len();
                owners.push((stretch[0].0, end - stretch.len()..end));
            }
            let keys = (keys[columns.start], keys[columns.end - 1]);
            panels.push(Panel { first: columns.start, vectors, keys, owners: first_owner..owners.len() });
            done += vectors;
        }
    }
    (panels, owners)
}

fn cut_runs(classes: &[Class], starts: &[usize], place: &[usize]) -> (Vec<Segment>, Vec<RowRun>) {
    let (mut segments, mut runs) = (Vec::<Segment>::new(), Vec::new());
    for (owner, vertices) in starts.windows(2).enumerate() {
        let mut class = 0;
        for rows in place[vertices[0]..vertices[1]].chunks(RUN_ROWS) {
            let first = segments.len();
            for &row in rows {
                while classes[class].end as usize <= row {
                    class += 1;
                }
                match segments[first..].last_mut() {
                    Some(last) if last.class == class => last.rows.end += 1,
                    _ => segments.push(Segment { class, rows: row..row + 1, ends: [0.0; 2] }),
                }
            }
            runs.push(RowRun { owner, segments: first..segments.len() });
        }
    }
    (segments, runs)
}

fn by_class<R: Real>(rows: &[Row<R>], edges: &[Edge<R>], classes: &[Class]) -> ByClass<R> {
    let class_of = Class::by_vertex(classes, rows.len());
    let dense = vec![R::of(0.0); classes.len() * rows.len()];
    let mut merged = ByClass { rows: Vec::with_capacity(rows.len()), edges: Vec::with_capacity(edges.len()), dense };
    for (vertex, row) in rows.iter().enumerate() {
        let (first, edges) = (merged.edges.len() as u32, &edges[row.edges.start as usize..row.edges.end as usize]);
        for same in edges.chunk_by(|a, b| class_of[a.source as usize] == class_of[b.source as usize]) {
            let weights = same.iter().map(|edge| edge.weight.into() * rows[edge.source as usize].stop.into());
            let edge = Edge { source: class_of[same[0].source as usize] as u32, weight: R::of(weights.sum::<f64>()) };
            merged.dense[edge.source as usize * rows.len() + vertex] = edge.weight;
            merged.edges.push(edge);
        }
        merged.rows.push(first..merged.edges.len() as u32);
    }
    merged
}

/// Also turns the sources of `edges` from vertices into slots.
fn by_layer<R: Real>(rows: &[Row<R>], edges: &mut [Edge<R>], layer_of: &[u32], layers: usize) -> Layered<R> {
    let mut order: Vec<(u32, u32, u32)> = Vec::with_capacity(edges.len());
    for (vertex, row) in (0..).zip(rows) {
        order.extend(row.edges.clone().map(|edge| (layer_of[edge as usize], vertex, edge)));
    }
    order.sort_unstable();
    let mut layered = Layered {
        slots: layer_of.iter().zip(&*edges).map(|(&layer, edge)| (layer, edge.source)).collect(),
        starts: vec![0; layers + 1],
        rows: Vec::new(),
        fields: None,
        edges: order.iter().map(|&(_, _, edge)| edges[edge as usize]).collect(),
    };
    let mut end = 0;
    for row in order.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1)) {
        end += row.len() as u32;
        layered.rows.push((row[0].1, end - row.len() as u32..end));
        layered.starts[row[0].0 as usize + 1] += 1;
    }
    (0..layers).for_each(|layer| layered.starts[layer + 1] += layered.starts[layer]);
    layered.slots.sort_unstable();
    layered.slots.dedup();
    for (edge, &layer) in edges.iter_mut().zip(layer_of) {
        edge.source = layered.slots.partition_point(|&slot| slot < (layer, edge.source)) as u32;
    }
    layered
}
