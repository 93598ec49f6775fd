//! Notices data that a kernel ignores, and matrices that say nothing.

use ndarray::Array3;

use super::Context;
use super::run::Job;
use crate::prepare::Model;
use crate::{Attribute, Caution, EdgeKernel, EdgeWeight, Ends, Graph, GraphData};

/// Below this share of the median graph's value, walks leave every normalised entry above 0.99.
const NEGLIGIBLE_SHARE: f64 = 0.01;
/// Normalised entries this close to 1 separate nothing.
const ALIKE: f64 = 1e-4;

pub(crate) fn unused_data(model: &Model, graphs: &[Graph]) -> Vec<GraphData> {
    let options = &model.options;
    let weight = options.edge_weight.unwrap_or_default();
    let reads_edge_attributes =
        options.edge_kernel == Some(EdgeKernel::Linear) || matches!(weight, EdgeWeight::Column(_));
    type Has = fn(&Graph) -> bool;
    let kinds: [(GraphData, bool, Has); 8] = [
        (GraphData::VertexLabels, model.reads_labels(), |graph| graph.labels.is_some()),
        (GraphData::VertexAttributes, model.similarity.features.is_some(), |graph| graph.attributes.is_some()),
        (GraphData::EdgeLabels, options.edge_kernel == Some(EdgeKernel::Delta), |graph| graph.arc_labels.is_some()),
        (GraphData::EdgeAttributes, reads_edge_attributes, |graph| graph.arc_attributes.is_some()),
        (GraphData::EdgeWeights, weight == EdgeWeight::Given, |graph| graph.weights.is_some()),
        (GraphData::CustomAttribute, model.attribute == Attribute::Custom, |graph| graph.custom_attribute.is_some()),
        (GraphData::StartWeights, options.start == Some(Ends::Given), |graph| graph.start.is_some()),
        (GraphData::StopWeights, options.stop == Some(Ends::Given), |graph| graph.stop.is_some()),
    ];
    kinds.into_iter().filter(|(_, read, has)| !read && graphs.iter().any(has)).map(|(kind, ..)| kind).collect()
}

/// Each kind of caution once, for the largest λ that has it.
pub(super) fn degeneracy(context: Context<'_>, job: Job<'_>, values: &Array3<f64>) -> Vec<Caution> {
    let (height, width) = job.shape();
    let of_lambda = |(index, &lambda): (usize, &f64)| {
        let own = |row: usize| job.rows.member(row).own()[index];
        let rows = (0..height).step_by(1 + height / 256).map(own).filter(|own| own.total > 0.0);
        let mut shares: Vec<f64> = rows.map(|own| own.walks.abs() / own.total).collect();
        let middle = shares.len().checked_sub(1)? / 2;
        let share = *shares.select_nth_unstable_by(middle, f64::total_cmp).1;
        // Under per-visit matching the length-0 term compares vertices, and says something by itself.
        if share < NEGLIGIBLE_SHARE && !context.model.similarity.per_visit {
            return Some(Caution::WalksNegligible { lambda, share });
        }
        let is_alike = |((row, column), &value): ((usize, usize), &f64)| {
            let (a, b) = (own(row), job.columns.member(column).own()[index]);
            let factor = a.normaliser * b.normaliser * (-a.shift - b.shift).exp();
            a.total * b.total == 0.0
                || value * if context.model.options.normalize { 1.0 } else { factor } >= 1.0 - ALIKE
        };
        let matrix = values.index_axis(ndarray::Axis(0), index);
        (!job.listed && height > 1 && width > 1 && matrix.indexed_iter().all(is_alike))
            .then_some(Caution::AllAlike { lambda })
    };
    let mut lambdas: Vec<_> = context.sum.lambdas.iter().enumerate().collect();
    lambdas.sort_by(|a, b| b.1.total_cmp(a.1));
    let mut cautions: Vec<Caution> = lambdas.into_iter().filter_map(of_lambda).collect();
    cautions.dedup_by_key(|caution| std::mem::discriminant(caution));
    cautions
}
