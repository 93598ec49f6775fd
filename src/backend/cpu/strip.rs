//! Several graphs as one block-diagonal matrix, with all their vertices sorted by key.

use std::ops::Range;
use std::sync::OnceLock;

use super::sparse::LinkIndex;
use super::vectors::Real;
use crate::backend::Group;
use crate::prepare::{Class, Key, Similarity};

/// Vectors across a panel. Three accumulators for each must fit AVX2's sixteen registers.
pub(super) const PANEL_VECTORS: usize = 4;
/// Rows whose products are summed in working precision before the sum moves to f64.
const RUN_ROWS: usize = 48;

/// With more classes than this, the first product is an ordinary one.
const FEW_CLASSES: usize = 64;

/// A group's strips, built on first use.
#[derive(Debug, Default)]
pub(crate) struct Strips {
    pub single: OnceLock<Strip<f32>>,
    pub double: OnceLock<Strip<f64>>,
    pub index: OnceLock<LinkIndex>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Edge<R> {
    pub source: u32,
    pub weight: R,
}

/// Each row's range of the edges, for each layer in turn, and the edges.
pub(super) type Layered<R> = (Vec<Range<u32>>, Vec<Edge<R>>);

/// A vertex as a row of the iterate.
#[derive(Clone, Debug)]
pub(super) struct Row<R> {
    /// Its edges of all layers. A source is layer · size + vertex.
    pub edges: Range<u32>,
    pub mass: R,
    pub stop: R,
    pub probe: R,
}

/// Neighbouring vertices of one graph and one class.
#[derive(Clone, Debug)]
pub(super) struct Segment {
    pub class: usize,
    pub rows: Range<usize>,
    /// Σ mass · stop² and Σ probe · stop over them.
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
pub(super) struct Run {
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
    /// Under a feature kernel every vertex is a class of its own.
    pub(super) classes: Vec<Class>,
    pub(super) layers: Vec<u64>,
    pub(super) rows: Vec<Row<R>>,
    pub(super) edges: Vec<Edge<R>>,
    /// With several layers, the edges again, by layer and then by vertex.
    pub(super) layered: Option<Layered<R>>,
    pub(super) by_class: Option<ByClass<R>>,
    pub(super) segments: Vec<Segment>,
    pub(super) runs: Vec<Run>,
    pub(super) panels: Vec<Panel>,
    pub(super) owners: Vec<(usize, Range<usize>)>,
    /// The vertices as columns. The features stand by vertex, and again by vector, dimension and lane.
    pub(super) owner: Vec<u32>,
    pub(super) groups: Vec<u64>,
    pub(super) positions: Vec<f64>,
    pub(super) features: Vec<f64>,
    pub(super) features_by_vector: Vec<f64>,
    pub(super) mass: Vec<f64>,
    pub(super) stop: Vec<R>,
    pub(super) probe_per_mass: Vec<R>,
}

impl<R: Real> Strip<R> {
    pub(super) fn of<'a>(group: &'a Group, similarity: &Similarity, lanes: usize) -> &'a Self {
        R::strip(&group.strips).get_or_init(|| Self::new(group, similarity, lanes))
    }

    fn new(group: &Group, similarity: &Similarity, lanes: usize) -> Self {
        let walker = |owner: usize| &group.members[owner].graph.walker;
        let size = group.vertices.next_multiple_of(lanes);
        let mut blocks: Vec<(usize, Class)> = Vec::new();
        for (owner, member) in group.members.iter().enumerate() {
            blocks.extend(member.graph.classes.iter().map(|&class| (owner, class)));
        }
        blocks.sort_by_key(|(_, class)| class.key);
        let mut order = Vec::with_capacity(group.vertices);
        order.extend(blocks.iter().flat_map(|&(owner, class)| class.vertices().map(move |v| (owner, v))));
        let mut starts = vec![0; group.len() + 1];
        (0..group.len()).for_each(|owner| starts[owner + 1] = starts[owner] + walker(owner).len());
        let mut place = vec![0; group.vertices];
        order.iter().enumerate().for_each(|(at, &(owner, v))| place[starts[owner] + v] = at);

        let mut layers: Vec<u64> = (0..group.len()).flat_map(|owner| &walker(owner).layers).copied().collect();
        layers.sort_unstable();
        layers.dedup();
        let (mut rows, mut edges) = (Vec::with_capacity(size), Vec::with_capacity(group.links));
        for &(owner, v) in &order {
            let (walker, first) = (walker(owner), edges.len() as u32);
            let shrink = 1.0 / group.members[owner].unit(R::PRECISION);
            let (place, same_layers) = (&place[starts[owner]..], layers.len() == walker.layers.len());
            edges.extend(walker.links_of(v).iter().map(|link| {
                let own = link.layer as usize;
                let layer = if same_layers { own } else { layers.partition_point(|&layer| layer < walker.layers[own]) };
                let source = layer * size + place[link.target as usize];
                Edge { source: source as u32, weight: R::of(link.weight * shrink) }
            }));
            let [mass, stop, probe] = [walker.mass[v], walker.stop[v], walker.probe[v]].map(R::of);
            rows.push(Row { edges: first..edges.len() as u32, mass, stop, probe });
        }
        rows.resize(size, Row { edges: 0..0, mass: R::of(0.0), stop: R::of(0.0), probe: R::of(0.0) });

        let keys: Vec<Key> = order.iter().map(|&(owner, v)| walker(owner).keys[v]).collect();
        let by_key = Class::runs(&keys);
        let (panels, owners) = cut_panels(&by_key, &order, &keys, lanes);
        let classes = match similarity.features {
            Some(_) => (0..).zip(&keys).map(|(start, &key)| Class { key, start, end: start + 1 }).collect(),
            None => by_key,
        };
        let (mut segments, runs) = cut_runs(&classes, &starts, &place);
        for segment in &mut segments {
            for &(owner, v) in &order[segment.rows.clone()] {
                let walker = walker(owner);
                segment.ends[0] += walker.mass[v] * walker.stop[v] * walker.stop[v];
                segment.ends[1] += walker.probe[v] * walker.stop[v];
            }
        }
        let few_classes =
            classes.len() <= FEW_CLASSES.min(size / 2) && layers.len() == 1 && similarity.features.is_none();
        fn padded<T: Clone>(size: usize, values: impl Iterator<Item = T>, padding: T) -> Vec<T> {
            let mut all = Vec::with_capacity(size);
            all.extend(values);
            all.resize(size, padding);
            all
        }

        let d = similarity.dimensions;
        let features =
            padded(size * d, order.iter().flat_map(|&(owner, v)| walker(owner).features_of(v, d)).copied(), 0.0);
        Self {
            layered: (layers.len() > 1).then(|| by_layer(&rows, &edges, layers.len())),
            by_class: few_classes.then(|| by_class(&rows, &edges, &classes)),
            owner: order.iter().map(|&(owner, _)| owner as u32).collect(),
            groups: padded(size, keys.iter().map(|key| key.group), 0),
            positions: padded(size, keys.iter().map(|key| key.position as f64), f64::INFINITY),
            features_by_vector: (0..size * d)
                .map(|at| features[(at / (lanes * d) * lanes + at % lanes) * d + at / lanes % d])
                .collect(),
            features,
            mass: padded(size, order.iter().map(|&(owner, v)| walker(owner).mass[v]), 0.0),
            stop: rows.iter().map(|row| row.stop).collect(),
            probe_per_mass: padded(size, rows[..order.len()].iter().map(|row| row.probe / row.mass), R::of(0.0)),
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

fn cut_runs(classes: &[Class], starts: &[usize], place: &[usize]) -> (Vec<Segment>, Vec<Run>) {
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
            runs.push(Run { owner, segments: first..segments.len() });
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

fn by_layer<R: Real>(rows: &[Row<R>], edges: &[Edge<R>], layers: usize) -> Layered<R> {
    let size = rows.len() as u32;
    let (mut ranges, mut sorted) = (Vec::new(), Vec::with_capacity(edges.len()));
    for layer in 0..layers as u32 {
        for row in rows {
            let first = sorted.len() as u32;
            let own = edges[row.edges.start as usize..row.edges.end as usize]
                .iter()
                .filter(|edge| edge.source / size == layer);
            sorted.extend(own.map(|edge| Edge { source: edge.source % size, ..*edge }));
            ranges.push(first..sorted.len() as u32);
        }
    }
    (ranges, sorted)
}
