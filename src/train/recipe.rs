//! The walk kernel that training starts from: what the user gave, and the rest by the fields that the graphs have.

use std::collections::BTreeMap;

use crate::config::Options;
use crate::error::round_down;
use crate::prepare::{FieldView, Owner};
use crate::{
    Attribute, EndWeights, Error, Expression, FieldName, Graph, KernelBuilder, KernelSpec, Matching, Matrix,
    OptionName, ParameterKind, Result, Series, label_code,
};

/// The fields of molecules that are compared.
const ATOM_FIELDS: [&str; 6] = ["element", "hydrogens", "charge", "rings", "hybridization", "partial_charge"];
const BOND_FIELDS: [&str; 2] = ["order", "in_ring"];
/// Where tuning starts, and the middle of its prior: unequal labels halve a match, and any other field counts for less,
/// since there are many. A real field's γ is this over its variance.
const LABEL_MISMATCH: f64 = 0.5;
const MISMATCH: f64 = 0.85;
const GAMMA: f64 = 0.3;
/// Degrees of more than this variance are seldom equal and often close, so they get a Gaussian too.
const WIDE_DEGREES: f64 = 4.0;
/// A field with more columns gets one factor for all of them.
const MOST_COLUMNS: usize = 64;
/// The commonest labels get a start weight each, and all others share one.
const WEIGHTED_LABELS: usize = 8;
/// A table of start weights spells these out, and any other element by its code.
const ELEMENTS: [&str; 14] = ["C", "N", "O", "S", "F", "Cl", "Br", "I", "P", "B", "Si", "Se", "Na", "H"];
/// The longest walks that are counted. A finite sum converges for any graph that may come, and takes three products.
const MAX_LENGTH: usize = 6;
/// λ times the spectral radius, where tuning starts.
const FIRST_LAMBDA_RHO: f64 = 0.5;
/// Its limit for a series that can diverge. Past it, a pair takes many more steps.
const LARGEST_LAMBDA_RHO: f64 = 0.9;
/// Where no λ diverges, the radius of so many graphs is enough to say where to start.
const RADIUS_SAMPLE: usize = 16;

/// A kernel to start from.
pub(super) struct Recipe {
    pub spec: KernelSpec,
    pub lambda: Decay,
}

/// What tuning may do with λ.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Decay {
    Given,
    Below(f64),
    Free,
}

impl Recipe {
    pub fn new(given: &KernelBuilder, graphs: &[Graph]) -> Result<Self> {
        given.check()?;
        let mut options = given.options.clone();
        if options.lambdas.as_ref().is_some_and(|all| all.len() > 1) {
            return Err(Error::option(OptionName::Lambda, "a model has one value; give one, or none to have it tuned"));
        }
        let is_plain = options.attribute.is_some() && options.vertex_kernel.is_none() || options.is_cartesian();
        if options.bandwidth.is_none() && options.shape.is_none() {
            options.attribute.get_or_insert(Attribute::None);
        }
        if !is_plain {
            options.vertex_kernel = options.vertex_kernel.or_else(|| expression(Owner::Vertex, graphs));
            options.edge_kernel = options.edge_kernel.or_else(|| expression(Owner::Edge, graphs));
        }
        if options.marginalized.is_none() {
            if options.series.is_none() && options.coefficients.is_none() && !options.is_cartesian() {
                options.max_length.get_or_insert(options.min_length.unwrap_or(0) + MAX_LENGTH);
            }
            // Without normalising, the walks through vertices of high degree would outweigh all others.
            options.matrix.get_or_insert(if has_molecules(graphs) { Matrix::Adjacency } else { Matrix::Normalized });
            // With equal ends W is then symmetric, and one solve gives every derivative.
            options.matching = options.matching.or((!options.is_cartesian()).then_some(Matching::PerVisit));
            options.start = options.start.or(options.stop.clone()).or_else(|| start_weights(graphs));
            options.stop = options.stop.or(options.start.clone());
        }
        let mut lambda = Decay::Given;
        if options.lambdas.is_none() && options.marginalized.is_none() {
            let is_finite = options.max_length.is_some() || options.coefficients.is_some();
            let can_diverge = !is_finite && options.series != Some(Series::Exponential);
            let step = if can_diverge { 1 } else { graphs.len().div_ceil(RADIUS_SAMPLE) };
            let radius = largest_radius(given, &options, &Vec::from_iter(graphs.iter().step_by(step).cloned()));
            // Fitting all graphs names the one at fault by its true place.
            let radius =
                radius.or_else(|error| if step > 1 && error != Error::Cancelled { Ok(1.0) } else { Err(error) })?;
            options.lambdas = Some(vec![round_down(FIRST_LAMBDA_RHO / radius, 2)]);
            lambda = if can_diverge { Decay::Below(LARGEST_LAMBDA_RHO / radius) } else { Decay::Free };
        }
        let fitted = KernelBuilder { options, ..given.clone() }.build()?.fit(graphs)?;
        Ok(Self { spec: fitted.spec().clone(), lambda })
    }
}

/// The spectral radius where tuning has made all vertices and edges as alike as it can.
fn largest_radius(given: &KernelBuilder, options: &Options, graphs: &[Graph]) -> Result<f64> {
    let mut options = Options { lambdas: Some(vec![1.0]), ..options.clone() };
    let is_at_most_1 = |factor: &Expression| matches!(factor, Expression::Delta { .. } | Expression::Rbf { .. });
    // Such a kernel is at most the plain one, whose radius takes no pairs.
    for kernel in [&mut options.vertex_kernel, &mut options.edge_kernel] {
        kernel.take_if(|kernel| kernel.factors().into_iter().all(is_at_most_1));
    }
    let spec = KernelSpec::resolve(&options, false);
    let most_alike = spec.parameters().into_iter().map(|parameter| match parameter.kind {
        ParameterKind::Mismatch => 1.0,
        ParameterKind::Gamma => 1e-30 * parameter.value,
        ParameterKind::Number => parameter.value.max(1.0),
        _ => parameter.value,
    });
    let kernel = given.clone().spec(&spec.with_parameters(&most_alike.collect::<Vec<_>>())?).build()?;
    Ok(kernel.spectral_radius(graphs)?.map_or(1.0, |largest| largest.radius))
}

/// Whether the graphs have the fields that the readers give molecules.
pub(super) fn has_molecules(graphs: &[Graph]) -> bool {
    let has_them = |graph: &Graph| ATOM_FIELDS.iter().all(|&name| graph.fields.contains_key(name));
    graphs.iter().find(|graph| graph.vertex_count() > 0).is_some_and(has_them)
}

/// A field in each graph that has vertices or edges, unless any of them lacks it.
fn views<'a>(owner: Owner, graphs: &'a [Graph], name: &str) -> Option<Vec<(FieldView<'a>, usize)>> {
    let view = |graph| Some((FieldView::of(graph, owner, &name.into(), "").ok()?, owner.count(graph)));
    let views: Vec<_> = graphs.iter().filter(|graph| owner.count(graph) > 0).map(view).collect::<Option<_>>()?;
    let width = views.first()?.0.width();
    views.iter().all(|(view, _)| view.width() == width).then_some(views)
}

/// A soft match on every field.
fn expression(owner: Owner, graphs: &[Graph]) -> Option<Expression> {
    let first = graphs.iter().find(|graph| owner.count(graph) > 0)?;
    let mut names: Vec<&str> = match owner {
        Owner::Vertex => first.fields().map(|(name, _)| name).collect(),
        Owner::Edge => first.edge_field_names().collect(),
    };
    let is_molecule = has_molecules(graphs);
    if is_molecule {
        // Each factor costs time, and the others say little that these do not.
        names.retain(|name| ATOM_FIELDS.contains(name) || BOND_FIELDS.contains(name));
    } else {
        names.extend(["label", "attributes"]);
    }
    let of_field = |name: &&str| views(owner, graphs, name).map(|views| factors(name, &views));
    let mut all: Vec<Expression> = names.iter().filter_map(of_field).flatten().collect();
    if owner == Owner::Vertex {
        let structural = if is_molecule { &["degree"][..] } else { &["degree", "wl1", "wl2", "wl3"] };
        let structural = structural.iter().filter(|name| !names.contains(name));
        all.extend(structural.map(|&name| Expression::soft_delta(name, MISMATCH)));
        let degrees = views(owner, graphs, "degree").filter(|_| !is_molecule && !names.contains(&"degree"));
        let wide = degrees.map(|views| variance(&views, 0)).filter(|&variance| variance > WIDE_DEGREES);
        all.extend(wide.and_then(|variance| gaussian("degree".into(), variance)));
    }
    all.into_iter().reduce(|product, factor| product * factor)
}

fn factors(name: &str, views: &[(FieldView<'_>, usize)]) -> Vec<Expression> {
    let (whole, width) = (FieldName::from(name), views[0].0.width());
    let column = |column: usize| if width == 1 { whole.clone() } else { whole.clone().column(column) };
    let mismatch = if ["element", "label"].contains(&name) { LABEL_MISMATCH } else { MISMATCH };
    let is_real = views.iter().any(|(view, _)| matches!(view, FieldView::Reals(_)));
    match (is_real, width <= MOST_COLUMNS) {
        (false, true) => (0..width).map(|at| Expression::soft_delta(column(at), mismatch)).collect(),
        (false, false) => vec![Expression::soft_delta(whole, mismatch)],
        (true, true) => (0..width).filter_map(|at| gaussian(column(at), width as f64 * variance(views, at))).collect(),
        (true, false) => Vec::from_iter(gaussian(whole, (0..width).map(|at| variance(views, at)).sum())),
    }
}

/// Dividing γ by the variance standardises the field, and leaves a kernel that reads the graphs as they are.
fn gaussian(field: FieldName, variance: f64) -> Option<Expression> {
    (1e-50..1e100).contains(&variance).then(|| Expression::rbf(field, round_down(GAMMA / variance, 2)))
}

fn variance(views: &[(FieldView<'_>, usize)], column: usize) -> f64 {
    let values = views.iter().flat_map(|(view, count)| (0..*count).filter_map(move |row| view.number(row, column)));
    let values = ndarray::Array1::from_iter(values);
    if values.is_empty() { 0.0 } else { values.var(0.0) }
}

/// The commonest values of a vertex field that has one label for each vertex, and more than one in all.
pub(super) fn commonest_labels(graphs: &[Graph], name: &str) -> Vec<i64> {
    let is_label = |(view, _): &(FieldView<'_>, usize)| matches!(view, FieldView::Labels(_)) && view.width() == 1;
    let mut counts = BTreeMap::new();
    for (view, count) in views(Owner::Vertex, graphs, name).into_iter().filter(|all| all.iter().all(is_label)).flatten()
    {
        (0..count).for_each(|row| *counts.entry(view.label(row, 0)).or_insert(0_usize) += 1);
    }
    let mut labels = Vec::from_iter(counts);
    labels.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
    labels.iter().filter(|_| labels.len() > 1).take(WEIGHTED_LABELS).map(|&(label, _)| label).collect()
}

/// A table by element or label, with every weight 1.
fn start_weights(graphs: &[Graph]) -> Option<EndWeights> {
    let found = ["element", "label"].into_iter().map(|name| (name, commonest_labels(graphs, name)));
    let (name, labels) = found.into_iter().find(|(_, labels)| !labels.is_empty())?;
    let spelled = |code: i64| {
        ELEMENTS.into_iter().find(|symbol| label_code(symbol) == code).map_or_else(|| code.to_string(), String::from)
    };
    Some(EndWeights::table(name, labels.into_iter().map(|code| (spelled(code), 1.0)), Some(1.0)))
}
