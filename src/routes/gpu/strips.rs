//! Packs a group of graphs into strips, laid out as tile.wgsl reads them.

use std::cmp::Reverse;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use super::fields::{FieldRanges, Fields, Histograms};
use super::sizes::Extent;
use super::table::{Place, Table, extend_with_reals, quad_bytes};
use crate::context::Context;
use crate::limits::MAX_ATTRIBUTE;
use crate::prepare::{Form, GraphOperator, Key, Precision, Similarity, TabledEnds, UniqueGraph};

/// How a group is to be laid out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Shape {
    pub precision: Precision,
    pub capacity: Extent,
    /// Whether the links have √λ in them and are there both ways, instead of being divided by the unit.
    pub for_slopes: bool,
    /// Whether each graph is a strip of its own and stays sorted by key.
    pub is_banded: bool,
}

/// What a group keeps for the GPU from one request to the next.
#[derive(Debug, Default)]
pub(crate) struct StripCache {
    strips: Mutex<Vec<(Shape, Arc<Strips>)>>,
    ranges: OnceLock<FieldRanges>,
}

impl StripCache {
    pub(super) fn strips(&self, context: Context<'_>, graphs: &[Arc<UniqueGraph>], shape: Shape) -> Arc<Strips> {
        let mut all = self.strips.lock().unwrap_or_else(PoisonError::into_inner);
        let at = all.iter().position(|(known, _)| *known == shape).unwrap_or_else(|| {
            all.push((shape, Arc::new(Strips::new(context, graphs, shape))));
            all.len() - 1
        });
        all[at].1.clone()
    }

    pub(super) fn ranges(&self, similarity: &Similarity, graphs: &[Arc<UniqueGraph>]) -> &FieldRanges {
        self.ranges.get_or_init(|| FieldRanges::new(similarity, graphs))
    }
}

#[derive(Clone, Debug)]
pub(super) struct Strip {
    /// Where it begins among the group's words and reals.
    pub at: Place,
    pub extent: Extent,
    /// The quads of each of its graphs.
    pub graphs: Vec<u32>,
    /// For each quad in the order of the invocations: its slots, and its first and last key.
    pub quads: Vec<(u32, [Key; 2])>,
}

#[derive(Debug, Default)]
pub(super) struct Strips {
    pub words: Vec<[u32; 4]>,
    pub reals: Vec<u8>,
    pub all: Vec<Strip>,
    pub quads: usize,
    /// For each graph and vertex: four times the rank of its quad among all strips, plus its place in the quad.
    pub places: Vec<Vec<u32>>,
}

/// A graph cut into quads.
struct Quads<'a> {
    index: usize,
    operator: &'a GraphOperator,
    turned: Option<GraphOperator>,
    /// The factor for its links.
    factor: f64,
    /// Its vertices by key if that is asked for, and then by falling degree, so that a quad's have about as many links each.
    order: Vec<u32>,
    /// For each quad, the slots of its links and of those turned round.
    slots: Vec<[usize; 2]>,
}

impl<'a> Quads<'a> {
    fn new(context: Context<'_>, index: usize, graph: &'a UniqueGraph, shape: Shape) -> Self {
        let operator = graph.operator();
        let turned = (shape.for_slopes && operator.form == Form::General).then(|| operator.transposed());
        let mut order: Vec<u32> = (0..operator.len() as u32).collect();
        let key = |v: usize| shape.is_banded.then(|| operator.keys[v]);
        order.sort_by_key(|&v| (key(v as usize), Reverse(operator.links_of(v as usize).len())));
        let widest = |operator: &GraphOperator, quad: &[u32]| {
            quad.iter().map(|&v| operator.links_of(v as usize).len()).max().unwrap_or(0)
        };
        let slots = |quad| [widest(operator, quad), turned.as_ref().map_or(0, |turned| widest(turned, quad))];
        let factor =
            if shape.for_slopes { context.series.lambdas[0].sqrt() } else { 1.0 / graph.unit(shape.precision) };
        Self { slots: order.chunks(4).map(slots).collect(), index, operator, turned, factor, order }
    }

    fn size(&self) -> Extent {
        Extent { quads: self.slots.len(), slots: self.slots.as_flattened().iter().sum() }
    }
}

/// Fills one strip at a time as well as it can be: the largest graph that is left, and the others that add up best.
fn pack(mut graphs: Vec<Quads<'_>>, capacity: Extent) -> Vec<Vec<Quads<'_>>> {
    graphs.sort_by_key(|graph| graph.slots.len());
    let (mut sizes, mut strips) = (graphs.iter().map(Quads::size).collect::<Vec<_>>(), Vec::new());
    while let Some((largest, size)) = graphs.pop().zip(sizes.pop()) {
        // For each number of quads that can be added: the graphs that do it, from the last on, and the strip's slots.
        let mut ways: Vec<Option<(Vec<usize>, usize)>> = vec![None; 1 + capacity.quads.saturating_sub(size.quads)];
        ways[0] = Some((Vec::new(), size.slots));
        for (index, other) in sizes.iter().enumerate().rev() {
            for total in (other.quads..ways.len()).rev() {
                if let (None, Some((chosen, slots))) = (&ways[total], &ways[total - other.quads])
                    && slots + other.slots <= capacity.slots
                {
                    ways[total] = Some(([&chosen[..], &[index]].concat(), slots + other.slots));
                }
            }
        }
        let mut strip = vec![largest];
        for index in ways.into_iter().flatten().last().map(|(chosen, _)| chosen).unwrap_or_default() {
            sizes.remove(index);
            strip.push(graphs.remove(index));
        }
        strips.push(strip);
    }
    strips
}

impl Strips {
    fn new(context: Context<'_>, graphs: &[Arc<UniqueGraph>], shape: Shape) -> Self {
        let mut strips = Self { places: vec![Vec::new(); graphs.len()], ..Self::default() };
        // An empty graph's results stay zero.
        let filled = graphs.iter().enumerate().filter(|(_, graph)| graph.len() > 0);
        let fields = Fields::of(context.similarity());
        for members in
            pack(filled.map(|(index, graph)| Quads::new(context, index, graph, shape)).collect(), shape.capacity)
        {
            let at = [strips.words.len(), strips.reals.len() / quad_bytes(shape.precision)];
            let (table, strip) =
                Writer::new(context.similarity(), &fields, &members, shape.is_banded).write(at, &mut strips);
            strips.words.extend(table.words);
            extend_with_reals(&mut strips.reals, &table.reals, shape.precision);
            strips.quads += strip.extent.quads;
            strips.all.push(strip);
        }
        strips
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.words[..]) + self.reals.len()
    }
}

/// Writes one strip.
struct Writer<'a> {
    similarity: &'a Similarity,
    fields: &'a [Fields<'a>; 2],
    graphs: &'a [Quads<'a>],
    /// Each quad's graph and its number there. They are usually sorted by their links, so that a warp's loops end together.
    quads: Vec<(usize, usize)>,
    /// For each graph and vertex, its row of the iterate.
    rows: Vec<Vec<u32>>,
    table: Table,
    histograms: Histograms,
    slots: usize,
}

impl<'a> Writer<'a> {
    fn new(similarity: &'a Similarity, fields: &'a [Fields<'a>; 2], graphs: &'a [Quads<'a>], is_banded: bool) -> Self {
        let of_graph = |graph: usize| (0..graphs[graph].slots.len()).map(move |quad| (graph, quad));
        let mut quads: Vec<_> = (0..graphs.len()).flat_map(of_graph).collect();
        if !is_banded {
            quads.sort_by_key(|&(graph, quad)| Reverse(graphs[graph].slots[quad]));
        }
        let mut rows: Vec<_> = graphs.iter().map(|graph| vec![0; graph.order.len()]).collect();
        for (at, &(graph, quad)) in quads.iter().enumerate() {
            for (member, &v) in graphs[graph].order[4 * quad..].iter().take(4).enumerate() {
                let row = if similarity.has_layers || is_banded { 4 * at + member } else { member * quads.len() + at };
                rows[graph][v as usize] = row as u32;
            }
        }
        let (table, histograms) = Default::default();
        Self { similarity, fields, graphs, quads, rows, table, histograms, slots: 0 }
    }

    /// Where the item lies that comes after so many quads and slots.
    fn place(&self, quads: usize, slots: usize) -> Place {
        let [quad, slot] = self.fields.each_ref().map(|fields| fields.size);
        [1 + self.graphs.len() + quads * quad[0] + slots * slot[0], quads * quad[1] + slots * slot[1]]
    }

    fn write(mut self, at: Place, strips: &mut Strips) -> (Table, Strip) {
        let (quads, slots) = (self.quads.len(), self.graphs.iter().map(|graph| graph.size().slots).sum());
        self.table = Table::zeroed(self.place(quads, slots));
        self.table.words[0] = [quads, self.graphs.len(), slots, strips.quads].map(|count| count as u32);
        let mut rank = 0;
        for (word, graph) in self.table.words[1..].iter_mut().zip(self.graphs) {
            *word = [rank, graph.slots.len(), graph.index, 0].map(|count| count as u32);
            strips.places[graph.index] = vec![0; graph.order.len()];
            for (place, &v) in (4 * (strips.quads + rank) as u32..).zip(&graph.order) {
                strips.places[graph.index][v as usize] = place;
            }
            rank += graph.slots.len();
        }
        (0..quads).for_each(|quad| self.write_quad(quad));
        let summary = |&(graph, quad): &(usize, usize)| {
            let Quads { operator, order, slots, .. } = &self.graphs[graph];
            let ends = [4 * quad, (4 * quad + 3).min(order.len() - 1)];
            (slots[quad][0] as u32, ends.map(|at| operator.keys[order[at] as usize]))
        };
        let graphs = self.graphs.iter().map(|graph| graph.slots.len() as u32).collect();
        let strip =
            Strip { at, graphs, extent: Extent { quads, slots }, quads: self.quads.iter().map(summary).collect() };
        (self.table, strip)
    }

    fn write_quad(&mut self, at: usize) {
        let ((index, quad), [word, real]) = (self.quads[at], self.place(at, 0));
        let (graph, first_rank) = (&self.graphs[index], self.table.words[1 + index][0]);
        let (operator, vertices) = (graph.operator, graph.order.chunks(4).nth(quad).unwrap_or_default());
        let own = self.write_slots(index, operator, vertices, graph.slots[quad][0]);
        let turned =
            graph.turned.as_ref().map_or(own, |turned| self.write_slots(index, turned, vertices, graph.slots[quad][1]));
        self.table.words[word] = [own[0], own[1], first_rank + quad as u32, first_rank];
        self.table.words[word + 1] = [turned[0], turned[1], 0, 0];
        for member in 0..4 {
            // Padding has the last vertex's key and fields, and no weight of any kind.
            let (v, table) = (vertices[member.min(vertices.len() - 1)] as usize, &mut self.table);
            table.set_halves(word + 2, member, operator.keys[v].group);
            table.words[word + 4][member] = (operator.keys[v].position + MAX_ATTRIBUTE) as u32;
            let tabled = [0, 1].map(|end| operator.tabled_end(v, end).unwrap_or((TabledEnds::NO_ROW, [0.0; 2])));
            table.words[word + 5][member] = u32::from(tabled[0].0) | u32::from(tabled[1].0) << 16;
            let weights = [
                operator.start[v] / operator.mass[v],
                operator.stop[v],
                operator.mass[v],
                tabled[0].1[0],
                tabled[1].1[0],
            ];
            if member < vertices.len() {
                (real..).zip(weights).for_each(|(real, weight)| table.reals[real][member] = weight);
            }
            self.fields[0].write(operator.vertex_fields(v), ([word, real], member), (table, &mut self.histograms));
        }
    }

    /// Writes the links of a quad's vertices to the next `count` slots, and returns the range of those.
    fn write_slots(&mut self, graph: usize, operator: &GraphOperator, vertices: &[u32], count: usize) -> [u32; 2] {
        for slot in 0..count {
            let item = self.place(self.quads.len(), self.slots + slot);
            for member in 0..4 {
                let link = vertices.get(member).and_then(|&v| operator.links_of(v as usize).get(slot));
                // Padding leads into its own graph, so that no other pair's overflow can reach it.
                self.table.words[item[0]][member] =
                    self.rows[graph][link.map_or(vertices[0], |link| link.target) as usize];
                let Some(link) = link else { continue };
                self.table.reals[item[1]][member] = link.weight * self.graphs[graph].factor;
                if self.similarity.has_layers {
                    let (layer, name) = (link.layer as usize, [f64::from_bits(operator.layers[link.layer as usize])]);
                    let is_soft = self.similarity.edge_kernel.is_some();
                    let values = if is_soft { operator.layer_fields(layer) } else { (&name[..], &operator.lists) };
                    self.fields[1].write(values, (item, member), (&mut self.table, &mut self.histograms));
                }
            }
        }
        self.slots += count;
        [self.slots - count, self.slots].map(|slot| slot as u32)
    }
}
