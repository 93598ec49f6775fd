//! Turns a graph into its operator, in the same way for the fitted graphs and for all that come later.

use ndarray::Array2;
use rustc_hash::FxHashMap;

use super::attribute::Simple;
use super::ends::ends;
use super::field_reader::{FieldReader, Read};
use super::field_view::Owner;
use super::links::link;
use super::operator::{Form, GraphOperator};
use super::similarity::{Key, Similarity};
use super::tables::{Problem, Widths, expect_width, label_codes};
use crate::config::{Attribute, KernelSpec};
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
    vertices: Option<FieldReader>,
    edges: Option<FieldReader>,
    /// The commonest group. It is renamed 0, so that its large block lies at the start of a strip.
    first_group: u64,
}

impl Preparer {
    pub fn new(spec: &KernelSpec, graphs: &[Graph]) -> Self {
        let filled = || graphs.iter().filter(|graph| graph.vertex_count() > 0);
        let linked = || graphs.iter().filter(|graph| !graph.targets.is_empty());
        let (by_gap, peak) = spec.shape.as_ref().map(|shape| Similarity::shaped(shape, spec.bandwidth)).unzip();
        let vertices = spec.vertex_kernel.as_ref().map(|kernel| FieldReader::new(Owner::Vertex, kernel, graphs));
        let edges = spec.edge_kernel.as_ref().map(|kernel| FieldReader::new(Owner::Edge, kernel, graphs));
        let mut preparer = Self {
            similarity: Similarity {
                bandwidth: spec.bandwidth,
                by_gap,
                has_groups: vertices.as_ref().is_some_and(FieldReader::has_groups),
                vertex_kernel: vertices.as_ref().and_then(|reader| reader.kernel.clone()),
                edge_kernel: edges.as_ref().and_then(|reader| reader.kernel.clone()),
                per_visit: spec.is_per_visit(),
                has_layers: edges.is_some(),
            },
            peak: peak.unwrap_or(1.0),
            widths: Widths {
                labels: filled().find_map(|graph| graph.labels.as_ref().map(Array2::ncols)),
                edge_attributes: linked()
                    .find_map(|graph| graph.arc_attributes.as_ref().map(|table| table.rows.ncols())),
            },
            vertices,
            edges,
            first_group: 0,
        };
        if spec.attribute == Attribute::Label || preparer.similarity.has_groups {
            let mut counts = FxHashMap::<u64, usize>::default();
            let sample = filled().take(GROUP_SAMPLE).filter_map(|graph| preparer.vertices(spec, graph).ok());
            sample.flat_map(|(operator, _)| operator.keys).for_each(|key| *counts.entry(key.group).or_default() += 1);
            let commonest = counts.into_iter().max_by_key(|&(group, count)| (count, group));
            preparer.first_group = commonest.map_or(0, |(group, _)| group);
        }
        preparer
    }

    /// An operator with only the vertices' keys and features, and the root of the vertex kernel's largest value.
    fn vertices(&self, spec: &KernelSpec, graph: &Graph) -> Result<(GraphOperator, f64), Problem> {
        let mut operator = GraphOperator::default();
        let read = self.vertices.as_ref().map(|reader| reader.read(graph, &mut operator.lists)).transpose()?;
        let Read { groups, values, size, .. } = read.unwrap_or(Read { size: 1.0, ..Read::default() });
        Ok((GraphOperator { keys: self.keys(spec, graph, &groups)?, features: values, ..operator }, size))
    }

    pub fn operator(&self, spec: &KernelSpec, graph: &Graph) -> Result<GraphOperator, Problem> {
        if graph.vertex_count() == 0 {
            return Ok(GraphOperator::empty());
        }
        let (mut operator, size) = self.vertices(spec, graph)?;
        // t is scaled to at most 1. What that takes out of each visit goes into the links.
        let visit = size * self.peak.sqrt();
        link(spec, (self.widths, self.edges.as_ref()), graph, self.similarity.mask(visit), &mut operator)?;
        let ([start, stop], tabled) = ends(spec, graph)?;
        operator.scale = start.size * stop.size * if self.similarity.per_visit { visit } else { 1.0 };
        let (start, stop) = (start.weights, stop.weights);
        operator.signed |= self.similarity.can_be_negative() || start.iter().chain(&stop).any(|&weight| weight < 0.0);
        if operator.form == Form::General || self.similarity.has_negative_masks() {
            operator.form = Form::General;
            operator.mass.fill(1.0);
        } else if (0..operator.len()).any(|v| start[v] != operator.mass[v] * stop[v]) {
            operator.form = Form::UnequalEnds;
        }
        Ok(GraphOperator { start, stop, tabled, ..operator })
    }

    fn labels<'a>(&self, graph: &'a Graph, needed_by: impl Into<Message>) -> Result<&'a Array2<i64>, Problem> {
        let labels = graph.labels.as_ref().ok_or_else(|| {
            message!["has no vertex labels, which ", needed_by, " needs. Label it, or compare by ", Attribute::Core]
        })?;
        expect_width(|| "label".into(), labels.ncols(), self.widths.labels).map(|()| labels)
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

    fn keys(&self, spec: &KernelSpec, graph: &Graph, groups: &[u64]) -> Result<Vec<Key>, Problem> {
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
        keys.iter_mut().zip(groups).for_each(|(key, &group)| key.group = hash::chain(key.group, group));
        keys.iter_mut().for_each(|key| key.group ^= self.first_group);
        Ok(keys)
    }
}
