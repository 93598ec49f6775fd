//! The walk kernel that training starts from: what the user gave, and the rest by the fields that the graphs have.

use std::collections::BTreeMap;

use super::knob;
use crate::config::Options;
use crate::error::round_down;
use crate::prepare::{FieldView, Owner};
use crate::{
    Attribute, EndWeights, Error, Expression, FieldName, Graph, KernelBuilder, KernelSpec, Matching, Matrix,
    OptionName, ParameterKind, Result, Series, label_code,
};

/// A field with more columns gets one factor for all of them.
const MOST_COLUMNS: usize = 64;
/// The commonest labels get a start weight each, and all others share one.
const WEIGHTED_LABELS: usize = 8;
/// A table of start weights spells these out, and any other element by its code.
const ELEMENTS: [&str; 14] = ["C", "N", "O", "S", "F", "Cl", "Br", "I", "P", "B", "Si", "Se", "Na", "H"];
/// λ starts at this share of its limit.
const LAMBDA_START: f64 = 0.5;

/// A kernel to start from.
pub(super) struct Recipe {
    pub spec: KernelSpec,
    /// The largest λ to try, unless λ was given.
    pub lambda_limit: Option<f64>,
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
            // In this form W is symmetric and its radius at most 1, for any graph that may come.
            options.matrix.get_or_insert(Matrix::Normalized);
            options.matching = options.matching.or((!options.is_cartesian()).then_some(Matching::PerVisit));
            options.start = options.start.or(options.stop.clone()).or_else(|| start_weights(graphs));
            options.stop = options.stop.or(options.start.clone());
        }
        let tunes_lambda = options.lambdas.is_none() && options.marginalized.is_none();
        let lambda_limit = tunes_lambda.then(|| lambda_limit(given, &options, graphs)).transpose()?;
        options.lambdas = options.lambdas.or(lambda_limit.map(|limit| vec![round_down(knob("L0", LAMBDA_START) * limit, 2)]));
        let fitted = KernelBuilder { options, ..given.clone() }.build()?.fit(graphs)?;
        Ok(Self { spec: fitted.spec().clone(), lambda_limit })
    }
}

/// A λ at which the series converges quickly, wherever tuning takes the other numbers.
fn lambda_limit(given: &KernelBuilder, options: &Options, graphs: &[Graph]) -> Result<f64> {
    let converges_anyway = options.series == Some(Series::Exponential) || options.max_length.is_some();
    // Past this λρ the series takes many more steps, for walks that are longer than most molecules.
    let lambda_rho = if converges_anyway { 8.0 } else { knob("LMAX", 0.9) };
    let leaves = options.vertex_kernel.iter().chain(&options.edge_kernel).flat_map(Expression::factors);
    let is_at_most_1 = |factor: &Expression| matches!(factor, Expression::Delta { .. } | Expression::Rbf { .. });
    let is_stochastic = matches!(options.matrix, Some(Matrix::Normalized | Matrix::Transition));
    if is_stochastic && leaves.into_iter().all(is_at_most_1) && options.shape.is_none() && !options.is_cartesian() {
        return Ok(lambda_rho);
    }
    let spec = KernelSpec::resolve(&Options { lambdas: Some(vec![1.0]), ..options.clone() }, false);
    let most_alike = spec.parameters().into_iter().map(|parameter| match parameter.kind {
        ParameterKind::Mismatch => 1.0,
        ParameterKind::Gamma => 1e-30 * parameter.value,
        ParameterKind::Number => parameter.value.max(1.0),
        _ => parameter.value,
    });
    let kernel = given.clone().spec(&spec.with_parameters(&most_alike.collect::<Vec<_>>())?).build()?;
    Ok(lambda_rho / kernel.spectral_radius(graphs)?.map_or(1.0, |largest| largest.radius))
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
    // A molecule has its labels as named fields too.
    let is_molecule = names.contains(&"hybridization") || names.contains(&"conjugated");
    names.extend((!is_molecule).then_some("label").into_iter().chain(["attributes"]));
    let of_field = |name: &&str| views(owner, graphs, name).map(|views| factors(name, &views));
    let mut all: Vec<Expression> = names.iter().filter_map(of_field).flatten().collect();
    if owner == Owner::Vertex {
        let structural = ["degree", "wl1", "wl2", "wl3"].into_iter().filter(|name| !names.contains(name));
        all.extend(structural.map(|name| Expression::soft_delta(name, knob("HS", 0.9))));
        // Degrees that range widely are seldom equal, and often close.
        let degrees = views(owner, graphs, "degree").filter(|_| !is_molecule && !names.contains(&"degree"));
        all.extend(degrees.and_then(|views| gaussian("degree".into(), variance(&views, 0))));
    }
    all.into_iter().reduce(|product, factor| product * factor)
}

fn factors(name: &str, views: &[(FieldView<'_>, usize)]) -> Vec<Expression> {
    let (whole, width) = (FieldName::from(name), views[0].0.width());
    let column = |column: usize| if width == 1 { whole.clone() } else { whole.clone().column(column) };
    let mismatch = if ["element", "label"].contains(&name) { knob("HL", 0.5) } else { knob("HF", 0.8) };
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
    (1e-50..1e100).contains(&variance).then(|| Expression::rbf(field, round_down(knob("G0", 0.3) / variance, 2)))
}

fn variance(views: &[(FieldView<'_>, usize)], column: usize) -> f64 {
    let values = views.iter().flat_map(|(view, count)| (0..*count).filter_map(move |row| view.number(row, column)));
    let values = ndarray::Array1::from_iter(values);
    if values.is_empty() { 0.0 } else { values.var(0.0) }
}

/// A table by element or label, with every weight 1.
fn start_weights(graphs: &[Graph]) -> Option<EndWeights> {
    let has_labels = |views: &Vec<(FieldView<'_>, usize)>| {
        views.iter().all(|(view, _)| matches!(view, FieldView::Labels(_)) && view.width() == 1)
    };
    let found = |name| Some((name, views(Owner::Vertex, graphs, name).filter(has_labels)?));
    let (name, views) = ["element", "label"].into_iter().find_map(found)?;
    let mut counts = BTreeMap::new();
    for (view, count) in &views {
        (0..*count).for_each(|row| *counts.entry(view.label(row, 0)).or_insert(0_usize) += 1);
    }
    let mut labels = Vec::from_iter(counts);
    labels.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
    let spelled = |code: i64| {
        ELEMENTS.into_iter().find(|symbol| label_code(symbol) == code).map_or_else(|| code.to_string(), String::from)
    };
    let entries = labels.iter().take(WEIGHTED_LABELS).map(|&(code, _)| (spelled(code), 1.0));
    (labels.len() > 1).then(|| EndWeights::table(name, entries, Some(1.0)))
}
