//! The options that shape the operator, frozen at fit time, and their application to one graph.

use std::borrow::Cow;

use ndarray::Array2;
use rustc_hash::FxHashMap;

use super::attribute::Simple;
use super::{FeatureKernel, Form, Key, Link, Similarity, Walker};
use crate::config::Options;
use crate::graph::ArcTable;
use crate::limits::{MAX_ATTRIBUTE, MAX_MAGNITUDE};
use crate::{Attribute, EdgeKernel, EdgeWeight, Ends, Graph, Matrix, VertexKernel, hash};

/// Completes the sentence "The graph …".
type Problem = String;

#[derive(Clone, Debug)]
pub(crate) struct Model {
    pub options: Options,
    pub attribute: Attribute,
    pub similarity: Similarity,
    /// The attribute kernel at gap 0, which [`Similarity`] leaves out.
    peak: f64,
    /// Columns of the fitted graphs' labels, edge labels and edge attributes.
    widths: [Option<usize>; 3],
    /// The commonest group. It is renamed 0, so that its large block lies at the start of a strip.
    first_group: u64,
}

impl Model {
    pub fn new<'a>(options: &Options, graphs: impl IntoIterator<Item = &'a Graph> + Clone) -> Self {
        let filled = || graphs.clone().into_iter().filter(|graph| graph.vertex_count() > 0);
        let linked = || graphs.clone().into_iter().filter(|graph| !graph.targets.is_empty());
        let labels = filled().find_map(|graph| graph.labels.as_ref().map(Array2::ncols));
        let (attribute, bandwidth) = options.band(labels.is_some());
        let (by_gap, peak) = options.shape.as_ref().map(|shape| Similarity::shaped(shape, bandwidth)).unzip();
        let features = match options.vertex_kernel {
            Some(VertexKernel::Linear) => Some(FeatureKernel::Linear),
            Some(VertexKernel::Rbf(_)) => Some(FeatureKernel::Gaussian),
            _ => None,
        };
        let dimensions = features.and(filled().find_map(|graph| graph.attributes.as_ref())).map_or(0, Array2::ncols);
        let mut model = Self {
            options: options.clone(),
            attribute,
            similarity: Similarity { bandwidth, by_gap, features, dimensions, per_visit: options.is_per_visit() },
            peak: peak.unwrap_or(1.0),
            widths: [
                labels,
                linked().find_map(|graph| graph.arc_labels.as_ref().map(|table| table.rows.ncols())),
                linked().find_map(|graph| graph.arc_attributes.as_ref().map(|table| table.rows.ncols())),
            ],
            first_group: 0,
        };
        if model.reads_labels() {
            let mut counts = FxHashMap::<u64, usize>::default();
            let sample = filled().take(8).flat_map(|graph| model.keys(graph).unwrap_or_default());
            sample.for_each(|key| *counts.entry(key.group).or_default() += 1);
            model.first_group = counts.into_iter().max_by_key(|&(group, count)| (count, group)).map_or(0, |top| top.0);
        }
        model
    }

    pub fn reads_labels(&self) -> bool {
        self.attribute == Attribute::Label || self.options.vertex_kernel == Some(VertexKernel::Delta)
    }

    /// Whether W is A′ ⊗ A″ itself, so that walk counts factor by graph.
    pub fn factors(&self) -> bool {
        self.attribute == Attribute::None && self.options.vertex_kernel.is_none() && self.options.edge_kernel.is_none()
    }

    pub fn walker(&self, graph: &Graph) -> Result<Walker, Problem> {
        if graph.vertex_count() == 0 {
            return Ok(Walker::empty());
        }
        let (features, feature_size) = self.features(graph)?;
        // t is scaled to at most 1. What that takes out of each visit goes into the links.
        let visit = feature_size * self.peak.sqrt();
        let mut walker = Walker { keys: self.keys(graph)?, features, ..Walker::default() };
        self.link(graph, self.similarity.gate(visit), &mut walker)?;
        let (probe, probe_size) = self.ends(graph, self.options.start, &graph.start, "start")?;
        let (stop, stop_size) = self.ends(graph, self.options.stop, &graph.stop, "stop")?;
        walker.gain = probe_size * stop_size * if self.similarity.per_visit { visit } else { 1.0 };
        walker.signed |= self.similarity.can_be_negative() || probe.iter().chain(&stop).any(|&weight| weight < 0.0);
        if walker.form == Form::General || self.similarity.has_negative_gates() {
            walker.form = Form::General;
            walker.mass.fill(1.0);
        } else if (0..walker.len()).any(|v| probe[v] != walker.mass[v] * stop[v]) {
            walker.form = Form::Probed;
        }
        Ok(Walker { probe, stop, ..walker })
    }

    fn labels<'a>(&self, graph: &'a Graph, option: &str) -> Result<&'a Array2<i64>, Problem> {
        let labels = graph.labels.as_ref().ok_or_else(|| {
            format!("has no vertex labels, which {option} needs. Label it, or compare by --attribute core")
        })?;
        expect_width("label", labels.ncols(), self.widths[0]).map(|()| labels)
    }

    pub fn attribute_values(&self, graph: &Graph) -> Result<Vec<i64>, Problem> {
        let depth = self.options.depth.unwrap_or(2);
        Ok(match self.attribute {
            Attribute::None => vec![0; graph.vertex_count()],
            Attribute::Core => Simple::of(graph).coreness(),
            Attribute::Degree => Simple::of(graph).degrees(),
            Attribute::WeisfeilerLehman => Simple::of(graph).weisfeiler_lehman(depth),
            Attribute::Morgan => Simple::of(graph)
                .morgan(depth)
                .ok_or("has more walks than 64 bits can count. Take a smaller --depth")?,
            Attribute::Custom => graph.custom_attribute.clone().ok_or("has no custom attribute")?,
            Attribute::Label => {
                let labels = self.labels(graph, "--attribute label")?;
                if labels.ncols() > 1 && self.similarity.bandwidth > 0 {
                    return Err("has labels of several columns, which have no order. Use --bandwidth 0".into());
                }
                if self.similarity.bandwidth > 0 && graph.has_text_labels() {
                    return Err("has text labels, which have no order. Use --bandwidth 0, or number them".into());
                }
                label_codes(labels).map(|code| code as i64).collect()
            }
        })
    }

    fn keys(&self, graph: &Graph) -> Result<Vec<Key>, Problem> {
        let values = self.attribute_values(graph)?;
        let ordered = self.similarity.bandwidth > 0;
        if let Some(value) = values.iter().find(|value| ordered && value.unsigned_abs() > MAX_ATTRIBUTE as u64) {
            return Err(format!("has the attribute {value}; the limit is ±{MAX_ATTRIBUTE} unless --bandwidth is 0"));
        }
        let key =
            |value| if ordered { Key { group: 0, position: value } } else { Key { group: value as u64, position: 0 } };
        let mut keys: Vec<Key> = values.into_iter().map(key).collect();
        if self.options.vertex_kernel == Some(VertexKernel::Delta) {
            for (key, label) in keys.iter_mut().zip(label_codes(self.labels(graph, "--vertex-kernel delta")?)) {
                key.group = hash::chain(key.group, label);
            }
        }
        keys.iter_mut().for_each(|key| key.group ^= self.first_group);
        Ok(keys)
    }

    /// The features, and the factor by which the linear kernel's were shrunk into the unit ball.
    fn features(&self, graph: &Graph) -> Result<(Vec<f64>, f64), Problem> {
        let Some(kernel) = self.options.vertex_kernel.filter(|_| self.similarity.features.is_some()) else {
            return Ok((Vec::new(), 1.0));
        };
        let attributes = graph.attributes.as_ref();
        let attributes =
            attributes.ok_or_else(|| format!("has no vertex attributes, which --vertex-kernel {kernel} needs"))?;
        expect_width("attribute", attributes.ncols(), Some(self.similarity.dimensions))?;
        let largest = largest_magnitude("vertex attribute", attributes.iter().copied())?;
        let (factor, size) = match kernel {
            VertexKernel::Rbf(gamma) => (gamma.sqrt(), 1.0),
            _ if largest == 0.0 => (1.0, 1.0),
            _ => {
                let longest = attributes.rows().into_iter().map(|row| row.dot(&row)).fold(0.0, f64::max).sqrt();
                (1.0 / longest, longest)
            }
        };
        Ok((attributes.iter().map(|value| value * factor).collect(), size))
    }

    /// The start or stop weights divided by the largest, and the largest.
    fn ends(
        &self,
        graph: &Graph,
        ends: Option<Ends>,
        given: &Option<Vec<f64>>,
        end: &str,
    ) -> Result<(Vec<f64>, f64), Problem> {
        let n = graph.vertex_count();
        let mut weights = match (self.options.marginalized, ends.unwrap_or_default()) {
            (Some(stop), _) if end == "stop" => {
                (0..n).map(|v| if graph.arcs_of(v).is_empty() { 1.0 } else { stop }).collect()
            }
            (Some(_), _) | (_, Ends::Uniform) => return Ok((vec![1.0; n], 1.0 / n as f64)),
            (_, Ends::Ones) => return Ok((vec![1.0; n], 1.0)),
            (_, Ends::Given) => given.clone().ok_or_else(|| format!("has no {end} weights"))?,
        };
        let largest = largest_magnitude("start or stop weight", weights.iter().copied())?;
        weights.iter_mut().for_each(|weight| *weight /= largest.max(f64::MIN_POSITIVE));
        Ok((weights, largest))
    }

    fn arc_attributes<'a>(&self, graph: &'a Graph, option: &str) -> Result<&'a Array2<f64>, Problem> {
        arc_table(&graph.arc_attributes, "edge attribute", option, self.widths[2])
    }

    /// One weight for each arc, or none if all are 1.
    pub fn weights<'a>(&self, graph: &'a Graph) -> Result<Option<Cow<'a, [f64]>>, Problem> {
        match self.options.edge_weight.unwrap_or_default() {
            EdgeWeight::Given => Ok(graph.weights.as_deref().map(Cow::Borrowed)),
            EdgeWeight::Column(column) if !graph.targets.is_empty() => {
                let attributes = self.arc_attributes(graph, "--edge-weight")?;
                if column >= attributes.ncols() {
                    return Err(format!(
                        "has {} edge attributes; --edge-weight counts them from 0",
                        attributes.ncols()
                    ));
                }
                let weights = attributes.column(column).to_vec();
                match lopsided(graph, |arc, back| weights[arc] != weights[back]).filter(|_| !graph.directed) {
                    Some((u, v)) => Err(format!(
                        "has two weights on the edge between its vertices {u} and {v}, one each way. Use --directed"
                    )),
                    None => Ok(Some(Cow::Owned(weights))),
                }
            }
            _ => Ok(None),
        }
    }

    /// Fills in the walker's links, each multiplied by `factor`, and the mass under which they are self-adjoint.
    fn link(&self, graph: &Graph, factor: f64, walker: &mut Walker) -> Result<(), Problem> {
        let n = graph.vertex_count();
        let weights = self.weights(graph)?;
        let weight = |arc: usize| weights.as_ref().map_or(1.0, |weights| weights[arc]);
        let edge_kernel = self.options.edge_kernel.filter(|_| !graph.targets.is_empty());
        let (mut labels, mut attributes) = (None, None);
        match edge_kernel {
            None => walker.layers = vec![0],
            Some(EdgeKernel::Delta) => {
                let table = arc_table(&graph.arc_labels, "edge label", "--edge-kernel delta", self.widths[1])?;
                walker.layers.extend(labels.insert(label_codes(table).collect::<Vec<_>>()).iter());
                walker.layers.sort_unstable();
                walker.layers.dedup();
            }
            Some(EdgeKernel::Linear) => {
                let table = attributes.insert(self.arc_attributes(graph, "--edge-kernel linear")?);
                walker.layers.extend(0..table.ncols() as u64);
            }
        }
        let differs = |arc: usize, back: usize| {
            weight(arc) != weight(back)
                || labels.as_ref().is_some_and(|labels| labels[arc] != labels[back])
                || attributes.is_some_and(|table| table.row(arc) != table.row(back))
        };
        if (graph.directed || edge_kernel.is_some()) && lopsided(graph, differs).is_some() {
            walker.form = Form::General;
        }

        let matrix = if self.options.marginalized.is_some() {
            Matrix::Transition
        } else {
            self.options.matrix.unwrap_or_default()
        };
        let degrees: Vec<f64> = match matrix {
            Matrix::Adjacency => Vec::new(),
            _ => (0..n).map(|u| graph.arcs_of(u).map(|arc| weight(arc).abs()).sum()).collect(),
        };
        let heaviest = largest_magnitude("weighted degree", degrees.iter().copied())?;
        let over = |value: f64, divisor: f64| if divisor == 0.0 { 0.0 } else { value / divisor };
        let entry = |u: usize, v: usize, value: f64| match matrix {
            Matrix::Adjacency | Matrix::Laplacian => value,
            Matrix::Transition => over(value, degrees[u]),
            Matrix::Normalized | Matrix::NormalizedLaplacian => over(value, degrees[u].sqrt() * degrees[v].sqrt()),
        };
        walker.links.reserve(graph.targets.len());
        walker.offsets.reserve(n + 1);
        walker.offsets.push(0);
        for u in 0..n {
            let mut push = |v: usize, layer: usize, weight: f64| {
                if weight != 0.0 {
                    walker.links.push(Link { target: v as u32, layer: layer as u32, weight: weight * factor });
                }
            };
            for arc in graph.arcs_of(u) {
                let v = graph.targets[arc] as usize;
                let value = entry(u, v, weight(arc));
                match (&labels, attributes) {
                    (Some(labels), _) => push(v, walker.layers.partition_point(|&layer| layer < labels[arc]), value),
                    (_, Some(table)) => table.row(arc).iter().enumerate().for_each(|(f, x)| push(v, f, value * x)),
                    _ => push(v, 0, value),
                }
            }
            if let (Matrix::Laplacian | Matrix::NormalizedLaplacian, Some(degree)) = (matrix, degrees.get(u)) {
                push(u, 0, entry(u, u, -degree));
            }
            walker.offsets.push(walker.links.len() as u32);
        }
        largest_magnitude("edge weight", walker.links.iter().map(|link| link.weight))?;
        walker.signed = walker.links.iter().any(|link| link.weight < 0.0);
        walker.mass = match matrix {
            Matrix::Transition => {
                degrees.iter().map(|&degree| if degree == 0.0 { 1.0 } else { degree / heaviest }).collect()
            }
            _ => vec![1.0; n],
        };
        Ok(())
    }
}

fn label_codes(table: &Array2<i64>) -> impl Iterator<Item = u64> {
    (0..table.nrows()).map(|row| hash::label((0..table.ncols()).map(|column| table[(row, column)])))
}

/// An arc whose reverse is missing or `differs` from it.
fn lopsided(graph: &Graph, differs: impl Fn(usize, usize) -> bool) -> Option<(usize, usize)> {
    graph.arcs().find(|&(u, v, arc)| graph.arc(v, u).is_none_or(|back| differs(arc, back))).map(|(u, v, _)| (u, v))
}

fn arc_table<'a, T>(
    table: &'a Option<ArcTable<T>>,
    what: &str,
    option: &str,
    width: Option<usize>,
) -> Result<&'a Array2<T>, Problem> {
    let table = table.as_ref().ok_or_else(|| format!("has no {what}s, which {option} needs"))?;
    match table.conflict {
        Some((u, v)) => {
            Err(format!("lists the edge from its vertex {u} to {v} twice with different {what}s. Keep one"))
        }
        None => expect_width(what, table.rows.ncols(), width).map(|()| &table.rows),
    }
}

fn expect_width(what: &str, width: usize, fitted: Option<usize>) -> Result<(), Problem> {
    match fitted {
        Some(fitted) if fitted != width => {
            Err(format!("has {width} {what} columns where the fitted graphs have {fitted}"))
        }
        _ => Ok(()),
    }
}

fn largest_magnitude(what: &str, values: impl Iterator<Item = f64>) -> Result<f64, Problem> {
    let largest = values.fold(0.0, |largest, value| if value.abs() > largest { value.abs() } else { largest });
    if largest == 0.0 || (1.0 / MAX_MAGNITUDE..=MAX_MAGNITUDE).contains(&largest) {
        Ok(largest)
    } else {
        Err(format!("has a largest {what} of {largest:e}, outside {:e} to {MAX_MAGNITUDE:e}. Rescale it", 1e-60))
    }
}
