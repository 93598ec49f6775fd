//! A block of graphs laid out for derivatives: its strip both ways, and the groups that share a similarity.

use std::ops::Range;
use std::sync::Arc;

use super::strip::{Edge, Layered, Strip};
use super::vectors::Real;
use crate::prepare::{FieldColumns, FieldKernel, Form, Key, PreparedGraph, Similarity, UniqueGraph};

/// Vertices, or links, of one graph with equal fields. They are listed graph by graph.
#[derive(Debug)]
pub(super) struct Groups {
    pub owner: Vec<usize>,
    /// The group of each vertex of the strip, or of each slot.
    pub of_member: Vec<usize>,
    /// Empty for links, which have no band.
    pub keys: Vec<Key>,
    pub fields: FieldColumns,
    /// The groups of all graphs that have the same key and fields.
    pub alike: Vec<Vec<usize>>,
}

#[derive(Debug)]
pub(super) struct LinkGroups<R> {
    pub groups: Groups,
    /// The group of each of [`Layered::rows`].
    pub of_row: Vec<usize>,
    /// For each slot, its range of `edges`: the vertices that lead to it, with the link's weight times their mass.
    pub into_slot: Vec<Range<usize>>,
    pub edges: Vec<Edge<R>>,
}

#[derive(Debug)]
pub(super) struct AdjointStrip<R> {
    /// Its links have √λ in them.
    pub forward: Strip<R>,
    /// With the links turned round, unless the mass makes them self-adjoint.
    turned: Option<Strip<R>>,
    /// One for each segment, where the vertex expression has numbers.
    pub vertices: Option<Groups>,
    /// Where the edge expression has.
    pub links: Option<LinkGroups<R>>,
}

impl<R: Real> AdjointStrip<R> {
    /// Either all the graphs have the general form, or none has.
    pub fn new(graphs: &[Arc<UniqueGraph>], similarity: &Similarity, lambda: f64, lanes: usize) -> Self {
        let strip = |graphs: Vec<&PreparedGraph>| {
            Strip::new(&Vec::from_iter(graphs.into_iter().map(|graph| (graph, lambda.sqrt()))), similarity, lanes)
        };
        let forward = strip(graphs.iter().map(|graph| &*graph.prepared).collect());
        let general = graphs.iter().filter(|graph| graph.operator().form == Form::General);
        let turned: Vec<_> =
            general.map(|graph| PreparedGraph::new(graph.operator().transposed(), similarity)).collect();
        let [of_vertices, of_edges] = [&similarity.vertex_kernel, &similarity.edge_kernel]
            .map(|kernel| kernel.as_ref().filter(|kernel| kernel.parameter_count() > 0));
        Self {
            turned: (!turned.is_empty()).then(|| strip(turned.iter().collect())),
            vertices: of_vertices.map(|kernel| vertex_groups(kernel, graphs, &forward)),
            links: of_edges
                .zip(forward.layered.as_ref())
                .map(|(kernel, layered)| link_groups(kernel, graphs, &forward, layered)),
            forward,
        }
    }

    /// The strip of the adjoint product, whose vectors are kept divided by the mass.
    pub fn backward(&self) -> &Strip<R> {
        self.turned.as_ref().unwrap_or(&self.forward)
    }
}

/// The places at which each of the values below `count` stands.
fn places_by_value(values: impl Iterator<Item = usize>, count: usize) -> Vec<Vec<usize>> {
    let mut places = vec![Vec::new(); count];
    values.enumerate().for_each(|(place, value)| places[value].push(place));
    places
}

fn vertex_groups<R: Real>(kernel: &FieldKernel, graphs: &[Arc<UniqueGraph>], strip: &Strip<R>) -> Groups {
    let firsts = strip.segments.iter().map(|segment| segment.rows.start);
    let fields = |row: usize| graphs[strip.owner[row] as usize].operator().vertex_fields(strip.vertex[row] as usize);
    let mut of_member = vec![0; strip.owner.len()];
    strip.segments.iter().enumerate().for_each(|(group, segment)| of_member[segment.rows.clone()].fill(group));
    Groups {
        of_member,
        owner: firsts.clone().map(|row| strip.owner[row] as usize).collect(),
        keys: strip.segments.iter().map(|segment| strip.classes[segment.class].key).collect(),
        fields: kernel.columns(firsts.map(fields)),
        alike: places_by_value(strip.segments.iter().map(|segment| segment.class), strip.classes.len()),
    }
}

fn link_groups<R: Real>(
    kernel: &FieldKernel,
    graphs: &[Arc<UniqueGraph>],
    strip: &Strip<R>,
    layered: &Layered<R>,
) -> LinkGroups<R> {
    let name = |&(layer, vertex): &(u32, u32)| (strip.owner[vertex as usize] as usize, layer as usize);
    let mut names: Vec<(usize, usize)> = layered.slots.iter().map(name).collect();
    names.sort_unstable();
    names.dedup();
    let group = |slot: &(u32, u32)| names.partition_point(|&other| other < name(slot));
    let fields = |&(owner, layer): &(usize, usize)| {
        let operator = graphs[owner].operator();
        operator.layer_fields(operator.layers.partition_point(|&other| other < strip.layers[layer]))
    };
    let rows_of = |layer: usize| {
        layered.rows[layered.starts[layer]..layered.starts[layer + 1]]
            .iter()
            .map(move |&(vertex, _)| (layer as u32, vertex))
    };

    let mut arriving: Vec<(usize, Edge<R>)> = Vec::with_capacity(strip.edges.len());
    for (source, row) in (0..).zip(&strip.rows) {
        let edges = &strip.edges[row.edges.start as usize..row.edges.end as usize];
        arriving
            .extend(edges.iter().map(|edge| (edge.source as usize, Edge { source, weight: edge.weight * row.mass })));
    }
    arriving.sort_by_key(|&(slot, _)| slot);
    let first_into = |slot: usize| arriving.partition_point(|&(other, _)| other < slot);
    let mut alike = places_by_value(names.iter().map(|&(_, layer)| layer), strip.layers.len());
    // A layer whose links all weigh 0 has none.
    alike.retain(|groups| !groups.is_empty());
    LinkGroups {
        groups: Groups {
            owner: names.iter().map(|&(owner, _)| owner).collect(),
            of_member: layered.slots.iter().map(group).collect(),
            keys: Vec::new(),
            fields: kernel.columns(names.iter().map(fields)),
            alike,
        },
        of_row: (0..strip.layers.len()).flat_map(rows_of).map(|row| group(&row)).collect(),
        into_slot: (0..layered.slots.len()).map(|slot| first_into(slot)..first_into(slot + 1)).collect(),
        edges: arriving.iter().map(|&(_, edge)| edge).collect(),
    }
}
