//! Merges vertices that no walk can tell apart, and sorts the rest by key and features.

use super::operator::{Form, GraphOperator, Link, TabledEnds};
use crate::config::{Device, Runtime};
use crate::hash::{chain, mix};

/// Refinement can take n/2 rounds on a long path. Past this many, lumping would cost more than it saves.
const MAX_ROUNDS: usize = 48;

/// Whether equal vertices and equal graphs are merged. The reference must not rest on that.
pub(super) fn merges(runtime: &Runtime) -> bool {
    runtime.device != Device::Reference
}

/// The operator that the routes work on, and its vertex for each of the given one's.
pub(super) fn reduce(operator: &GraphOperator, runtime: &Runtime) -> (GraphOperator, Vec<u32>) {
    if merges(runtime) { lump(operator) } else { sort(operator) }
}

/// The quotient by the coarsest equitable partition that respects keys, features and stop weights.
/// Every iterate is constant on its cells, so the quotient has the same walk sums.
///
/// Cells are ordered by their colours, which depend on no vertex numbering: graphs with the same
/// quotient come out equal.
///
/// Also returns the cell of each vertex.
fn lump(operator: &GraphOperator) -> (GraphOperator, Vec<u32>) {
    let kinds = kinds(operator);
    let (colours, equitable) = refine(operator, &kinds);
    let mut order: Vec<u32> = (0..operator.len() as u32).collect();
    let rank = |v: usize| {
        (operator.keys[v], kinds.get(v).copied().unwrap_or(0), operator.links_of(v).len() as u32, colours[v])
    };
    order.sort_by_cached_key(|&v| rank(v as usize));
    // With negative weights the quotient can have a smaller spectral radius than the graph.
    let merge = equitable && !operator.signed;
    quotient(
        operator,
        &order.chunk_by(|u, v| merge && colours[*u as usize] == colours[*v as usize]).collect::<Vec<_>>(),
    )
}

/// The operator sorted like that with nothing merged, and the new place of each vertex.
pub(crate) fn sort(operator: &GraphOperator) -> (GraphOperator, Vec<u32>) {
    let (mut order, kinds): (Vec<u32>, _) = ((0..operator.len() as u32).collect(), kinds(operator));
    order.sort_by_key(|&v| (operator.keys[v as usize], kinds.get(v as usize)));
    quotient(operator, &order.chunks(1).collect::<Vec<_>>())
}

/// Empty where there are no features.
fn kinds(operator: &GraphOperator) -> Vec<u64> {
    if operator.features.is_empty() { Vec::new() } else { (0..operator.len()).map(|v| operator.kind(v)).collect() }
}

/// Colour refinement by hashing, and whether it came to rest.
fn refine(operator: &GraphOperator, kinds: &[u64]) -> (Vec<u64>, bool) {
    let first_colour = |v: usize| {
        // Equal weights from different rows of a table have different derivatives.
        let rows =
            operator.tabled.iter().map(|tabled| u64::from(tabled.rows[v][0]) << 16 | u64::from(tabled.rows[v][1]));
        let others = kinds.get(v).copied().into_iter().chain(rows).chain([operator.stop[v].to_bits()]);
        others.fold(chain(operator.keys[v].group, operator.keys[v].position as u64), chain)
    };
    let mut colours: Vec<u64> = (0..operator.len()).map(first_colour).collect();
    let kind = |link: &Link| (link.weight.to_bits(), link.layer);
    let uniform = operator.links.windows(2).all(|pair| kind(&pair[0]) == kind(&pair[1]));
    let mut next = colours.clone();
    let mut table = vec![0; (4 * operator.len()).next_power_of_two()];
    let mut cells = count_distinct(&colours, &mut table);
    for _ in 0..MAX_ROUNDS {
        if cells == operator.len() {
            return (colours, true);
        }
        for (v, next) in next.iter_mut().enumerate() {
            let around = operator.links_of(v).iter().map(|link| match colours[link.target as usize] {
                colour if uniform => colour,
                colour => chain(colour ^ u64::from(link.layer), link.weight.to_bits()),
            });
            *next = mix(around.fold(colours[v].rotate_left(29), u64::wrapping_add));
        }
        let finer = count_distinct(&next, &mut table);
        if finer == cells {
            return (colours, true);
        }
        cells = finer;
        std::mem::swap(&mut colours, &mut next);
    }
    (colours, false)
}

/// Colours are hashes already, so they index an open-addressed table as they are.
fn count_distinct(colours: &[u64], table: &mut [u64]) -> usize {
    table.fill(0);
    let mask = table.len() - 1;
    let insert = |&colour: &u64| {
        let (mut slot, colour) = ((colour >> 1) as usize & mask, colour | 1);
        while (table[slot] != 0) & (table[slot] != colour) {
            slot = (slot + 1) & mask;
        }
        usize::from(std::mem::replace(&mut table[slot], colour) == 0)
    };
    colours.iter().map(insert).sum()
}

fn quotient(operator: &GraphOperator, cells: &[&[u32]]) -> (GraphOperator, Vec<u32>) {
    let dimensions = operator.features.len().checked_div(operator.len()).unwrap_or(0);
    let mut cell_of = vec![0; operator.len()];
    for (cell, vertices) in cells.iter().enumerate() {
        vertices.iter().for_each(|&v| cell_of[v as usize] = cell as u32);
    }
    let firsts = || cells.iter().map(|vertices| vertices[0] as usize);
    let total = |values: &[f64]| cells.iter().map(|cell| cell.iter().map(|&v| values[v as usize]).sum()).collect();
    let mut offsets = Vec::with_capacity(cells.len() + 1);
    let mut links = Vec::with_capacity(firsts().map(|v| operator.links_of(v).len()).sum());
    let mut row = Vec::new();
    offsets.push(0);
    for v in firsts() {
        row.clear();
        row.extend(operator.links_of(v).iter().map(|link| Link { target: cell_of[link.target as usize], ..*link }));
        row.sort_unstable_by_key(|link| u64::from(link.target) << 32 | u64::from(link.layer));
        for parallel in row.chunk_by(|a, b| (a.target, a.layer) == (b.target, b.layer)) {
            links.push(Link { weight: parallel.iter().map(|link| link.weight).sum(), ..parallel[0] });
        }
        offsets.push(links.len() as u32);
    }
    links.shrink_to_fit();
    let quotient = GraphOperator {
        keys: firsts().map(|v| operator.keys[v]).collect(),
        features: firsts().flat_map(|v| operator.features_of(v, dimensions)).copied().collect(),
        offsets,
        links,
        layers: operator.layers.clone(),
        mass: if operator.form == Form::General { vec![1.0; cells.len()] } else { total(&operator.mass) },
        stop: firsts().map(|v| operator.stop[v]).collect(),
        start: total(&operator.start),
        layer_features: operator.layer_features.clone(),
        lists: operator.lists.clone(),
        tabled: operator.tabled.as_ref().map(|tabled| TabledEnds {
            rows: firsts().map(|v| tabled.rows[v]).collect(),
            counts: total(&tabled.counts),
            sizes: tabled.sizes,
        }),
        ..*operator
    };
    (quotient, cell_of)
}
