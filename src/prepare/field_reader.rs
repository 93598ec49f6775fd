//! Splits an expression into what the band can do and what must be evaluated, and reads its fields from a graph.

use super::field_columns::{Histogram, Lists};
use super::field_kernel::{FieldKernel, Node};
use super::field_view::{FieldView, Owner};
use super::tables::{Problem, expect_width, largest_magnitude};
use crate::expression::{Expression, FieldName, pointing_at};
use crate::graph::{Field, Graph};
use crate::hash::{self, chain, mix};
use crate::message::{Message, OptionName, message};

/// The one label of an empty list.
const NO_LABEL: u64 = 0x6e6f_206c_6162_656c;

/// What becomes of a field.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Use {
    /// A factor that is 1 or 0 and stands in no sum: only equal groups ever meet.
    Group,
    /// An edge's linear factor beside such groups: a layer for each column.
    Layers,
    Code,
    List,
    Numbers,
}

/// A field as the fitted graphs have it.
#[derive(Clone, Debug)]
struct Column {
    field: FieldName,
    /// The first of the expression's leaves that reads it.
    leaf: usize,
    used: Use,
    width: Option<usize>,
    /// Whether a field with a structural name, such as `degree`, came with the graphs.
    is_given: bool,
}

#[derive(Clone, Debug)]
pub(super) struct FieldReader {
    owner: Owner,
    expression: Expression,
    columns: Vec<Column>,
    /// All but the groups and layers, if anything is left.
    pub kernel: Option<FieldKernel>,
}

/// What an expression reads of one graph's vertices or arcs.
#[derive(Debug, Default)]
pub(super) struct Read {
    /// One for each item, or none.
    pub groups: Vec<u64>,
    /// A row for each item: the kernel's dimensions, or else the columns that become layers.
    pub values: Vec<f64>,
    pub width: usize,
    /// The root of the kernel's largest value on the graph, by which its factor divides.
    pub size: f64,
}

/// A hash as a value. Without the exponent's leading bit it is neither NaN nor infinite.
fn as_value(hash: u64) -> f64 {
    f64::from_bits(mix(hash) & !(1 << 62))
}

impl FieldReader {
    pub fn new(owner: Owner, expression: &Expression, graphs: &[Graph]) -> Self {
        let mut reader = Self { owner, expression: expression.clone(), columns: Vec::new(), kernel: None };
        let graphs: Vec<&Graph> = graphs.iter().filter(|graph| owner.count(graph) > 0).collect();
        let factors = expression.factors();
        let is_group = |factor: &&Expression| matches!(factor, Expression::Delta { field, mismatch: None } if !has_lists(owner, field, &graphs));
        let (mut groups, mut others): (Vec<&Expression>, Vec<&Expression>) =
            factors.iter().copied().partition(is_group);
        match (owner, &others[..]) {
            (Owner::Edge, &[linear @ Expression::Linear { .. }]) => {
                reader.column(linear, expression, Use::Layers, &graphs);
                others.clear();
            }
            // Layers of different groups would meet in the evaluation anyway.
            (Owner::Edge, [_, ..]) => (groups, others) = (Vec::new(), factors),
            _ => {}
        }
        for factor in groups {
            reader.column(factor, expression, Use::Group, &graphs);
        }
        if !others.is_empty() {
            let mut kernel = FieldKernel::default();
            let parts: Vec<usize> =
                others.iter().map(|factor| reader.compile(factor, expression, &graphs, &mut kernel)).collect();
            kernel.nodes.extend((parts.len() > 1).then_some(Node::Product(parts)));
            let is_at_most_1 = |node: &Node| !matches!(node, Node::Number(_) | Node::Linear { .. } | Node::Sum(_));
            kernel.factor_at = (!kernel.nodes.iter().all(is_at_most_1)).then_some(kernel.dimensions);
            kernel.dimensions += usize::from(kernel.factor_at.is_some());
            reader.kernel = Some(kernel);
        }
        reader
    }

    pub fn has_groups(&self) -> bool {
        self.columns.iter().any(|column| column.used == Use::Group)
    }

    pub fn has_layer_columns(&self) -> bool {
        self.columns.iter().any(|column| column.used == Use::Layers)
    }

    /// Notes that a leaf of `whole` reads its field in this way. Returns the field's first dimension in the kernel.
    fn column(&mut self, leaf: &Expression, whole: &Expression, used: Use, graphs: &[&Graph]) -> usize {
        let field = leaf.field().expect("only a factor reads a field");
        let known = self.columns.iter().position(|column| (&column.field, column.used) == (field, used));
        if known.is_none() {
            self.columns.push(Column {
                field: field.clone(),
                leaf: whole.leaves().into_iter().position(|other| std::ptr::eq(other, leaf)).unwrap_or(0),
                used,
                width: graphs
                    .iter()
                    .find_map(|graph| FieldView::of(graph, self.owner, field, "").ok())
                    .map(|view| view.width()),
                is_given: self.owner == Owner::Vertex
                    && graphs.iter().any(|graph| graph.fields.contains_key(&field.name)),
            });
        }
        self.columns[..known.unwrap_or(self.columns.len() - 1)].iter().map(Column::dimensions).sum()
    }

    /// Adds a part's nodes to the kernel, and returns the place of its last.
    fn compile(&mut self, part: &Expression, whole: &Expression, graphs: &[&Graph], kernel: &mut FieldKernel) -> usize {
        let node = match part {
            Expression::Number(value) => Node::Number(*value),
            Expression::Delta { field, mismatch } if has_lists(self.owner, field, graphs) => {
                let at = self.column(part, whole, Use::List, graphs);
                kernel.lists.extend((!kernel.lists.contains(&at)).then_some(at));
                Node::Lists {
                    list: kernel.lists.iter().take_while(|&&other| other != at).count(),
                    mismatch: mismatch.unwrap_or(0.0),
                }
            }
            Expression::Delta { mismatch, .. } => {
                Node::Delta { at: self.column(part, whole, Use::Code, graphs), mismatch: mismatch.unwrap_or(0.0) }
            }
            Expression::Rbf { field, .. } | Expression::Linear { field } => {
                let first = self.column(part, whole, Use::Numbers, graphs);
                let own = self.columns.iter().find(|column| (&column.field, column.used) == (field, Use::Numbers));
                let at = first..first + own.map_or(0, Column::dimensions);
                if let Expression::Rbf { gamma, .. } = *part { Node::Rbf { at, gamma } } else { Node::Linear { at } }
            }
            Expression::Product(parts) => {
                Node::Product(parts.iter().map(|part| self.compile(part, whole, graphs, kernel)).collect())
            }
            Expression::Sum(parts) => {
                Node::Sum(parts.iter().map(|part| self.compile(part, whole, graphs, kernel)).collect())
            }
        };
        kernel.dimensions = self.columns.iter().map(Column::dimensions).sum();
        kernel.parameters.extend(part.number().map(|_| kernel.nodes.len()));
        kernel.nodes.push(node);
        kernel.nodes.len() - 1
    }

    /// The graph must have vertices, or arcs. Its lists are added to `lists`.
    pub fn read(&self, graph: &Graph, lists: &mut Lists) -> Result<Read, Problem> {
        let count = self.owner.count(graph);
        let layers = self.columns.iter().find(|column| column.used == Use::Layers).and_then(|column| column.width);
        let width = self.kernel.as_ref().map_or(layers.unwrap_or(0), |kernel| kernel.dimensions);
        let (mut read, mut at) = (Read { groups: Vec::new(), values: vec![0.0; count * width], width, size: 1.0 }, 0);
        for column in &self.columns {
            self.read_column(graph, column, at, &mut read, lists).map_err(|problem| self.pointed(problem, column))?;
            at += column.dimensions();
        }
        if let Some((kernel, at)) = self.kernel.as_ref().and_then(|kernel| Some((kernel, kernel.factor_at?))) {
            read.values.iter_mut().skip(at).step_by(width).for_each(|factor| *factor = 1.0);
            let own = kernel.diagonal(&kernel.columns(read.values.chunks(width).map(|values| (values, &*lists))));
            if own.iter().any(|value| !value.is_finite()) {
                return Err(message!["has fields so large that ", self.option(), " overflows. Rescale them"]);
            }
            read.size = Some(own.into_iter().fold(0.0, f64::max).sqrt()).filter(|&size| size > 0.0).unwrap_or(1.0);
            read.values.iter_mut().skip(at).step_by(width).for_each(|factor| *factor = 1.0 / read.size);
        }
        Ok(read)
    }

    fn read_column(
        &self,
        graph: &Graph,
        column: &Column,
        at: usize,
        read: &mut Read,
        lists: &mut Lists,
    ) -> Result<(), Problem> {
        let (view, count) = (FieldView::of(graph, self.owner, &column.field, self.option())?, self.owner.count(graph));
        let described = || self.owner.describe(&column.field);
        if self.owner == Owner::Vertex && column.is_given != graph.fields.contains_key(&column.field.name) {
            let (has, others) = if column.is_given { ("no", "have") } else { ("a", "have none") };
            return Err(format!("has {has} {} of its own, where the fitted graphs {others}", described()).into());
        }
        // Where no fitted graph has the field, none has a value to be compared with, but the layout is fixed.
        let fitted_width = column.width.or(matches!(column.used, Use::Numbers | Use::Layers).then_some(0));
        expect_width(|| described().trim_end_matches('s').into(), view.width(), fitted_width)?;
        let code = |row: usize| hash::label((0..view.width()).map(|column| view.label(row, column)));
        let cells = read.values.chunks_mut(read.width.max(1));
        match (column.used, &view) {
            (Use::Group | Use::Code, FieldView::Lists(_)) => {
                return Err(
                    format!("has lists in its {}, where the fitted graphs have single values", described()).into()
                );
            }
            (Use::Group, _) => {
                read.groups.resize(count, 0);
                read.groups.iter_mut().enumerate().for_each(|(row, group)| *group = chain(*group, code(row)));
            }
            (Use::Code, _) => cells.enumerate().for_each(|(row, values)| values[at] = as_value(code(row))),
            (Use::List, _) => {
                for (row, values) in cells.enumerate() {
                    let labels = if let FieldView::Lists(all) = view {
                        all[row].iter().map(|&label| label as u64).collect()
                    } else {
                        vec![code(row)]
                    };
                    let histogram = histogram(labels);
                    values[at] = as_value(
                        histogram.iter().fold(0, |hash, &(label, share)| chain(chain(hash, label), share.to_bits())),
                    );
                    lists.entry(values[at].to_bits()).or_insert(histogram);
                }
            }
            (Use::Numbers | Use::Layers, _) => {
                for (row, values) in cells.enumerate() {
                    for (index, value) in values[at..at + view.width()].iter_mut().enumerate() {
                        *value = view.number(row, index).ok_or_else(|| {
                            format!("has text or lists in its {}, and only delta compares those", described())
                        })?;
                    }
                }
                let numbers = read.values.chunks(read.width.max(1)).flat_map(|values| &values[at..at + view.width()]);
                largest_magnitude(
                    if self.owner == Owner::Vertex { "vertex attribute" } else { "edge attribute" },
                    numbers.copied(),
                )?;
            }
        }
        Ok(())
    }

    fn option(&self) -> OptionName {
        if self.owner == Owner::Vertex { OptionName::VertexKernel } else { OptionName::EdgeKernel }
    }

    /// The problem, and the place in the expression that has it.
    fn pointed(&self, problem: Problem, column: &Column) -> Message {
        let (text, mut places) = self.expression.text_with_places();
        problem.then(":").then(pointing_at(&text, places.swap_remove(column.leaf)))
    }
}

impl Column {
    /// Those that it takes in the kernel.
    fn dimensions(&self) -> usize {
        match self.used {
            Use::Group | Use::Layers => 0,
            Use::Code | Use::List => 1,
            Use::Numbers => self.width.unwrap_or(0),
        }
    }
}

fn has_lists(owner: Owner, field: &FieldName, graphs: &[&Graph]) -> bool {
    let is_lists = |field: &Field| matches!(field, Field::Lists(_));
    graphs.iter().any(|graph| match owner {
        Owner::Vertex => graph.fields.get(&field.name).is_some_and(is_lists),
        Owner::Edge => graph.arc_fields.get(&field.name).is_some_and(|field| is_lists(&field.values)),
    })
}

fn histogram(mut labels: Vec<u64>) -> Histogram {
    labels.extend(labels.is_empty().then_some(NO_LABEL));
    labels.sort_unstable();
    labels.chunk_by(|a, b| a == b).map(|same| (same[0], same.len() as f64 / labels.len() as f64)).collect()
}
