//! Notices data that a kernel ignores, and matrices that say nothing.

use ndarray::{ArrayView2, ArrayView3};

use super::selection::{Request, Selection};
use crate::config::{Attribute, EdgeWeight};
use crate::context::Context;
use crate::expression::{EndWeights, FieldName};
use crate::graph::Graph;
use crate::hash;
use crate::prepare::SelfKernel;
use crate::report::{Caution, GraphData};
use crate::series::times_power_of_two;

/// Below this share of the median graph's value, walks leave every normalised entry above 0.99.
const NEGLIGIBLE_SHARE: f64 = 0.01;
/// Rows that this median is taken over, at most.
const MEDIAN_ROWS: usize = 256;
/// Normalised entries this close to 1 separate nothing.
const ALIKE: f64 = 1e-4;
/// Above this median, the entries fill a twentieth of their range.
const MOSTLY_ALIKE: f64 = 0.95;
/// Leaving out the length-0 term is advised if it takes the median this many times as far from 1.
const WORTHWHILE: f64 = 3.0;
/// Fewer rows or columns than this say nothing of a set.
const FEWEST_FOR_MEDIAN: usize = 8;
/// Entries that the median is taken over, at most. It then misses the true one by about 2% of the entries.
const MEDIAN_ENTRIES: usize = 1024;
/// Below this, an entry may come out as 0.
const UNDERFLOWING: f64 = 1e-280;

pub(crate) fn unused_data<'a>(context: Context<'_>, graphs: impl Iterator<Item = &'a Graph> + Clone) -> Vec<GraphData> {
    let spec = context.spec;
    let [of_vertices, of_edges] = spec.fields();
    // A reader may keep a column both under its own name and as the label or an attribute.
    let is_named = |field: &FieldName| !["label", "attributes", "degree", "core"].contains(&field.name.as_str());
    let reads = |fields: &[&FieldName], name: &str| fields.iter().any(|field| field.name == name || is_named(field));
    let reads_edge_attributes = reads(&of_edges, "attributes") || matches!(spec.edge_weight, EdgeWeight::Column(_));
    type Has = fn(&Graph) -> bool;
    let kinds: [(GraphData, bool, Has); 8] = [
        (GraphData::VertexLabels, spec.attribute == Attribute::Label || reads(&of_vertices, "label"), |graph| {
            graph.labels.is_some()
        }),
        (GraphData::VertexAttributes, reads(&of_vertices, "attributes"), |graph| graph.attributes.is_some()),
        (GraphData::EdgeLabels, reads(&of_edges, "label"), |graph| graph.arc_labels.is_some()),
        (GraphData::EdgeAttributes, reads_edge_attributes, |graph| graph.arc_attributes.is_some()),
        (GraphData::EdgeWeights, spec.edge_weight == EdgeWeight::Given, |graph| graph.weights.is_some()),
        (GraphData::CustomAttribute, spec.attribute == Attribute::Custom, |graph| graph.custom_attribute.is_some()),
        (GraphData::StartWeights, spec.start == EndWeights::Given, |graph| graph.start.is_some()),
        (GraphData::StopWeights, spec.stop == EndWeights::Given, |graph| graph.stop.is_some()),
    ];
    kinds.into_iter().filter(|(_, read, has)| !read && graphs.clone().any(has)).map(|(kind, ..)| kind).collect()
}

/// Each kind of caution once, for the largest λ that has it.
pub(super) fn of_values(context: Context<'_>, request: Request<'_>, values: ArrayView3<'_, f64>) -> Vec<Caution> {
    let mut lambdas: Vec<_> = context.series.lambdas.iter().copied().zip(values.outer_iter()).enumerate().collect();
    lambdas.sort_by(|(_, (a, _)), (_, (b, _))| b.total_cmp(a));
    let mut cautions: Vec<Caution> = Vec::new();
    for caution in lambdas
        .into_iter()
        .filter_map(|(index, (lambda, matrix))| degeneracy(context, request, (index, lambda), matrix))
    {
        if !cautions.iter().any(|known| std::mem::discriminant(known) == std::mem::discriminant(&caution)) {
            cautions.push(caution);
        }
    }
    cautions
}

fn degeneracy(
    context: Context<'_>,
    request: Request<'_>,
    (index, lambda): (usize, f64),
    matrix: ArrayView2<'_, f64>,
) -> Option<Caution> {
    let (Request { rows, columns, listed }, (height, width)) = (request, matrix.dim());
    let cores = |side: Selection<'_>, at: usize| {
        SelfKernel::sum(side.set.cores_of(side.graphs[at]).map(|core| core.self_kernels()[index]))
    };
    let underflows = |&row: &usize| {
        let (total, shift) = cores(rows, row);
        shift < 0.0 && times_power_of_two(total, 2.0 * shift) < UNDERFLOWING
    };
    if let Some(row) = (0..height).take_while(|_| !context.spec.normalize).find(underflows) {
        return Some(Caution::Underflow { lambda, graph: rows.set.id(rows.graphs[row]) });
    }
    let whole = |side: Selection<'_>, at: usize| {
        side.set.unique_of(side.set.parts_of(side.graphs[at]).start).self_kernels()[index]
    };
    let sampled =
        (0..height).step_by(1 + height / MEDIAN_ROWS).map(|row| whole(rows, row)).filter(|own| own.total > 0.0);
    let shares: Vec<f64> = sampled.map(|own| own.walks.abs() / own.total).collect();
    let share = median(shares)?;
    // Under per-visit matching the length-0 term compares vertices, and says something by itself.
    if share < NEGLIGIBLE_SHARE && !context.spec.is_per_visit() {
        return Some(Caution::WalksNegligible { lambda, share });
    }
    if listed || height < 2 || width < 2 {
        return None;
    }
    let normalised = |(row, column): (usize, usize)| {
        let ((a, a_shift), (b, b_shift)) = (cores(rows, row), cores(columns, column));
        match () {
            () if a == 0.0 || b == 0.0 => 0.0,
            () if context.spec.normalize => matrix[(row, column)],
            () => matrix[(row, column)] / times_power_of_two(a.sqrt() * b.sqrt(), a_shift + b_shift),
        }
    };
    // A graph without vertices stands in for one that could not be read, and a graph is always like itself.
    let compares = |&(row, column): &(usize, usize)| {
        let (a, b) = (rows.graphs[row], columns.graphs[column]);
        let is_itself = std::ptr::eq(rows.set, columns.set) && a == b;
        !is_itself && rows.set.graph(a).vertex_count() > 0 && columns.set.graph(b).vertex_count() > 0
    };
    let entries = || (0..height).flat_map(|row| (0..width).map(move |column| (row, column))).filter(compares);
    if entries().next().is_some() && entries().all(|entry| normalised(entry) >= 1.0 - ALIKE) {
        return Some(Caution::AllAlike { lambda });
    }
    // The advice needs a length-0 term that can be left out, and is a product of one number for each graph.
    let spec = context.spec;
    if height.min(width) < FEWEST_FOR_MEDIAN
        || spec.is_per_visit()
        || spec.core_framework
        || spec.is_cartesian()
        || spec.coefficients.is_some()
    {
        return None;
    }
    let of_walks = |(row, column): (usize, usize)| {
        let [a, b] = [whole(rows, row), whole(columns, column)].map(|own| (own.walks / own.total).clamp(0.0, 1.0));
        let walks = normalised((row, column)) - ((1.0 - a) * (1.0 - b)).sqrt();
        if a * b > 0.0 { walks / (a * b).sqrt() } else { 0.0 }
    };
    let scattered = |at: usize| (at * height / MEDIAN_ENTRIES, (hash::chain(1, at as u64) % width as u64) as usize);
    let sample: Vec<_> = match height * width <= MEDIAN_ENTRIES {
        true => entries().collect(),
        false => (0..MEDIAN_ENTRIES).map(scattered).filter(compares).collect(),
    };
    let middle = median(sample.iter().copied().map(normalised).collect()).filter(|&middle| middle > MOSTLY_ALIKE)?;
    let without = median(sample.into_iter().map(of_walks).collect())?;
    let helps = spec.min_length == 0 && 1.0 - without > (WORTHWHILE * (1.0 - middle)).max(1.0 - MOSTLY_ALIKE);
    helps.then_some(Caution::MostlyAlike { lambda, median: middle, without })
}

fn median(mut values: Vec<f64>) -> Option<f64> {
    let middle = values.len().checked_sub(1)? / 2;
    Some(*values.select_nth_unstable_by(middle, f64::total_cmp).1)
}
