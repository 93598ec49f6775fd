//! Turns a graph into its operator, in the same way for the fitted graphs and for all that come later.

use ndarray::Array2;
use rustc_hash::FxHashMap;

use super::attribute::Simple;
use super::links::link;
use super::operator::{Form, GraphOperator};
use super::similarity::{FeatureKernel, Key, Similarity};
use super::tables::{Problem, Widths, expect_width, label_codes, largest_magnitude};
use crate::config::{Attribute, Ends, KernelSpec, VertexKernel};
use crate::graph::Graph;
use crate::hash;
use crate::limits::MAX_ATTRIBUTE;
use crate::message::{Message, OptionName, message};

/// Graphs that are looked at to find the commonest group. A wrong guess costs only a little speed.
const GROUP_SAMPLE: usize = 8;

/// What fitting learns about the graphs' data. Every method takes the specification that it was made for.
#[derive(Clone, Debug)]
pub(crate) struct Preparer {
    pub similarity: Similarity,
    /// The attribute kernel at gap 0, which [`Similarity`] leaves out.
    peak: f64,
    widths: Widths,
    /// The commonest group. It is renamed 0, so that its large block lies at the start of a strip.
    first_group: u64,
}

impl Preparer {
    pub fn new(spec: &KernelSpec, graphs: &[Graph]) -> Self {
        let filled = || graphs.iter().filter(|graph| graph.vertex_count() > 0);
        let linked = || graphs.iter().filter(|graph| !graph.targets.is_empty());
        let (by_gap, peak) = spec.shape.as_ref().map(|shape| Similarity::shaped(shape, spec.bandwidth)).unzip();
        let features = match spec.vertex_kernel {
            Some(VertexKernel::Linear) => Some(FeatureKernel::Linear),
            Some(VertexKernel::Rbf(gamma)) => Some(FeatureKernel::Gaussian(gamma)),
            _ => None,
        };
        let example = features.and(filled().find_map(|graph| graph.attributes.as_ref()));
        let centre = example.filter(|_| features != Some(FeatureKernel::Linear)).map(|rows| rows.row(0).to_vec());
        let mut preparer = Self {
            similarity: Similarity {
                bandwidth: spec.bandwidth,
                by_gap,
                features,
                dimensions: example.map_or(0, Array2::ncols),
                centre: centre.unwrap_or_default(),
                per_visit: spec.is_per_visit(),
                has_edge_kernel: spec.edge_kernel.is_some(),
            },
            peak: peak.unwrap_or(1.0),
            widths: Widths {
                labels: filled().find_map(|graph| graph.labels.as_ref().map(Array2::ncols)),
                edge_labels: linked().find_map(|graph| graph.arc_labels.as_ref().map(|table| table.rows.ncols())),
                edge_attributes: linked()
                    .find_map(|graph| graph.arc_attributes.as_ref().map(|table| table.rows.ncols())),
            },
            first_group: 0,
        };
        if spec.reads_labels() {
            let mut counts = FxHashMap::<u64, usize>::default();
            let sample = filled().take(GROUP_SAMPLE).flat_map(|graph| preparer.keys(spec, graph).unwrap_or_default());
            sample.for_each(|key| *counts.entry(key.group).or_default() += 1);
            let commonest = counts.into_iter().max_by_key(|&(group, count)| (count, group));
            preparer.first_group = commonest.map_or(0, |(group, _)| group);
        }
        preparer
    }

    pub fn operator(&self, spec: &KernelSpec, graph: &Graph) -> Result<GraphOperator, Problem> {
        if graph.vertex_count() == 0 {
            return Ok(GraphOperator::empty());
        }
        let (features, feature_size) = self.features(spec, graph)?;
        // t is scaled to at most 1. What that takes out of each visit goes into the links.
        let visit = feature_size * self.peak.sqrt();
        let mut operator = GraphOperator { keys: self.keys(spec, graph)?, features, ..GraphOperator::default() };
        link(spec, self.widths, graph, self.similarity.mask(visit), &mut operator)?;
        let (start, start_size) = ends(graph, spec.start, graph.start.as_deref(), "start")?;
        let (stop, stop_size) = match spec.marginalized {
            Some(stop) => {
                let probability = |v: usize| if graph.arcs_of(v).is_empty() { 1.0 } else { stop };
                by_largest((0..graph.vertex_count()).map(probability).collect())?
            }
            None => ends(graph, spec.stop, graph.stop.as_deref(), "stop")?,
        };
        operator.scale = start_size * stop_size * if self.similarity.per_visit { visit } else { 1.0 };
        operator.signed |= self.similarity.can_be_negative() || start.iter().chain(&stop).any(|&weight| weight < 0.0);
        if operator.form == Form::General || self.similarity.has_negative_masks() {
            operator.form = Form::General;
            operator.mass.fill(1.0);
        } else if (0..operator.len()).any(|v| start[v] != operator.mass[v] * stop[v]) {
            operator.form = Form::UnequalEnds;
        }
        Ok(GraphOperator { start, stop, ..operator })
    }

    fn labels<'a>(&self, graph: &'a Graph, needed_by: impl Into<Message>) -> Result<&'a Array2<i64>, Problem> {
        let labels = graph.labels.as_ref().ok_or_else(|| {
            message!["has no vertex labels, which ", needed_by, " needs. Label it, or compare by ", Attribute::Core]
        })?;
        expect_width("label", labels.ncols(), self.widths.labels).map(|()| labels)
    }

    pub fn attribute_values(&self, spec: &KernelSpec, graph: &Graph) -> Result<Vec<i64>, Problem> {
        let depth = spec.depth.unwrap_or(0);
        Ok(match spec.attribute {
            Attribute::None => vec![0; graph.vertex_count()],
            Attribute::Core => Simple::of(graph).coreness(),
            Attribute::Degree => Simple::of(graph).degrees(),
            Attribute::WeisfeilerLehman => Simple::of(graph).weisfeiler_lehman(depth),
            Attribute::Morgan => Simple::of(graph)
                .morgan(depth)
                .ok_or_else(|| message!["has more walks than 64 bits can count. Take a smaller ", OptionName::Depth])?,
            Attribute::Custom => graph.custom_attribute.clone().ok_or("has no custom attribute")?,
            Attribute::Label => {
                let (labels, no_band) = (self.labels(graph, Attribute::Label)?, || OptionName::Bandwidth.set(0));
                if spec.bandwidth > 0 && labels.ncols() > 1 {
                    return Err(message!["has labels of several columns, which have no order. Use ", no_band()]);
                }
                if spec.bandwidth > 0 && graph.has_text_labels() {
                    return Err(message!["has text labels, which have no order. Use ", no_band(), ", or number them"]);
                }
                label_codes(labels).map(|code| code as i64).collect()
            }
        })
    }

    fn keys(&self, spec: &KernelSpec, graph: &Graph) -> Result<Vec<Key>, Problem> {
        let (values, ordered) = (self.attribute_values(spec, graph)?, spec.bandwidth > 0);
        if let Some(value) = values.iter().find(|value| ordered && value.unsigned_abs() > MAX_ATTRIBUTE as u64) {
            return Err(message![
                "has the attribute {value}; the limit is ±{MAX_ATTRIBUTE} unless ",
                OptionName::Bandwidth,
                " is 0"
            ]);
        }
        let key =
            |value| if ordered { Key { group: 0, position: value } } else { Key { group: value as u64, position: 0 } };
        let mut keys: Vec<Key> = values.into_iter().map(key).collect();
        if let Some(kernel @ VertexKernel::Delta) = spec.vertex_kernel {
            for (key, label) in keys.iter_mut().zip(label_codes(self.labels(graph, kernel)?)) {
                key.group = hash::chain(key.group, label);
            }
        }
        keys.iter_mut().for_each(|key| key.group ^= self.first_group);
        Ok(keys)
    }

    /// The features, and the factor by which the linear kernel's were shrunk into the unit ball.
    fn features(&self, spec: &KernelSpec, graph: &Graph) -> Result<(Vec<f64>, f64), Problem> {
        let Some(kernel) = spec.vertex_kernel.filter(|_| self.similarity.features.is_some()) else {
            return Ok((Vec::new(), 1.0));
        };
        let attributes = graph.attributes.as_ref();
        let attributes = attributes.ok_or_else(|| message!["has no vertex attributes, which ", kernel, " needs"])?;
        expect_width("attribute", attributes.ncols(), Some(self.similarity.dimensions))?;
        let largest = largest_magnitude("vertex attribute", attributes.iter().copied())?;
        let size = match kernel {
            VertexKernel::Linear if largest > 0.0 => {
                attributes.rows().into_iter().map(|row| row.dot(&row)).fold(0.0, f64::max).sqrt()
            }
            _ => 1.0,
        };
        Ok((attributes.iter().map(|value| value / size).collect(), size))
    }
}

/// The start or stop weights divided by the largest, and the largest.
fn ends(graph: &Graph, ends: Ends, given: Option<&[f64]>, end: &str) -> Result<(Vec<f64>, f64), Problem> {
    let n = graph.vertex_count();
    match ends {
        Ends::Ones => Ok((vec![1.0; n], 1.0)),
        Ends::Uniform => Ok((vec![1.0; n], 1.0 / n as f64)),
        Ends::Given => by_largest(given.ok_or_else(|| message!["has no {end} weights"])?.to_vec()),
    }
}

fn by_largest(mut weights: Vec<f64>) -> Result<(Vec<f64>, f64), Problem> {
    let largest = largest_magnitude("start or stop weight", weights.iter().copied())?;
    weights.iter_mut().for_each(|weight| *weight /= largest.max(f64::MIN_POSITIVE));
    Ok((weights, largest))
}
