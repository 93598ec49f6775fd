//! Finds the field that an expression names in a graph.

use ndarray::{Array1, ArrayView2, Axis, CowArray, Ix2, s};

use super::attribute::Simple;
use super::tables::Problem;
use crate::expression::FieldName;
use crate::graph::{Field, Graph, label};
use crate::hash;
use crate::message::{Message, message};

/// Whose fields are meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Owner {
    Vertex,
    Edge,
}

/// A field as the graph was given it, with a row for each vertex or arc.
#[derive(Debug)]
pub(crate) enum FieldView<'a> {
    Labels(CowArray<'a, i64, Ix2>),
    Reals(ArrayView2<'a, f64>),
    Lists(&'a [Vec<i64>]),
}

impl Owner {
    fn noun(self) -> &'static str {
        if self == Self::Vertex { "vertex" } else { "edge" }
    }

    pub fn count(self, graph: &Graph) -> usize {
        if self == Self::Vertex { graph.vertex_count() } else { graph.targets.len() }
    }

    /// The field's name in a sentence.
    pub fn describe(self, field: &FieldName) -> String {
        match field.name.as_str() {
            "label" => format!("{} labels", self.noun()),
            "attributes" => format!("{} attributes", self.noun()),
            name => format!("{} field {name:?}", self.noun()),
        }
    }

    fn names(self, graph: &Graph) -> Vec<String> {
        let (has_labels, has_attributes, named): (_, _, Vec<&String>) = match self {
            Self::Vertex => (graph.labels.is_some(), graph.attributes.is_some(), graph.fields.keys().collect()),
            Self::Edge => {
                (graph.arc_labels.is_some(), graph.arc_attributes.is_some(), graph.arc_fields.keys().collect())
            }
        };
        let structural =
            FieldName::STRUCTURAL.map(|name| (name, self == Self::Vertex && !graph.fields.contains_key(name)));
        let own = [("label", has_labels), ("attributes", has_attributes)]
            .into_iter()
            .chain(structural)
            .filter(|&(_, has)| has);
        own.map(|(name, _)| name)
            .chain(named.into_iter().map(String::as_str))
            .map(|name| FieldName::from(name).to_string())
            .collect()
    }
}

impl<'a> FieldView<'a> {
    /// `needed_by` is the option that names the field.
    pub fn of(
        graph: &'a Graph,
        owner: Owner,
        field: &FieldName,
        needed_by: impl Into<Message>,
    ) -> Result<Self, Problem> {
        let described = || owner.describe(field);
        let Some((whole, conflict)) = Self::whole(graph, owner, &field.name) else {
            let (described, noun, names) = (described(), owner.noun(), owner.names(graph).join(", "));
            let others = if names.is_empty() {
                format!("It has no {noun} fields")
            } else {
                format!("Its {noun} fields are {names}")
            };
            return Err(message!["has no {described}, which ", needed_by, " needs. {others}"]);
        };
        if let Some((u, v)) = conflict {
            return Err(format!(
                "lists the edge from its vertex {u} to {v} twice with different {}. Keep one",
                described()
            )
            .into());
        }
        match (whole, field.column) {
            (whole, None) => Ok(whole),
            (Self::Labels(rows), Some(column)) if column < rows.ncols() => {
                Ok(Self::Labels(rows.slice_move(s![.., column..=column])))
            }
            (Self::Reals(rows), Some(column)) if column < rows.ncols() => {
                Ok(Self::Reals(rows.slice_move(s![.., column..=column])))
            }
            (Self::Lists(_), _) => Err(format!("has lists in its {}, and a list has no columns", described()).into()),
            (whole, Some(column)) => Err(format!(
                "has no column {column} in its {}: there are {}, counted from 0",
                described(),
                whole.width()
            )
            .into()),
        }
    }

    /// With an arc that was listed twice with different values.
    fn whole(graph: &'a Graph, owner: Owner, name: &str) -> Option<(Self, Option<(usize, usize)>)> {
        let named = |field: &'a Field| match field {
            Field::Labels(rows) => Self::Labels(rows.view().into()),
            Field::Reals(rows) => Self::Reals(rows.view()),
            Field::Lists(lists) => Self::Lists(lists),
        };
        let structural =
            |values: Vec<i64>| Some((Self::Labels(Array1::from(values).insert_axis(Axis(1)).into()), None));
        match (owner, name) {
            (Owner::Vertex, "label") => Some((Self::Labels(graph.labels.as_ref()?.view().into()), None)),
            (Owner::Vertex, "attributes") => Some((Self::Reals(graph.attributes.as_ref()?.view()), None)),
            (Owner::Vertex, _) if let Some(field) = graph.fields.get(name) => Some((named(field), None)),
            (Owner::Vertex, "degree") => structural(Simple::of(graph).degrees()),
            (Owner::Vertex, "core") => structural(Simple::of(graph).coreness()),
            (Owner::Vertex, "wl1") => structural(Simple::of(graph).labelled_colours(graph, 1)),
            (Owner::Vertex, "wl2") => structural(Simple::of(graph).labelled_colours(graph, 2)),
            (Owner::Vertex, "wl3") => structural(Simple::of(graph).labelled_colours(graph, 3)),
            (Owner::Vertex, _) => None,
            (Owner::Edge, "label") => {
                graph.arc_labels.as_ref().map(|table| (Self::Labels(table.rows.view().into()), table.conflict))
            }
            (Owner::Edge, "attributes") => {
                graph.arc_attributes.as_ref().map(|table| (Self::Reals(table.rows.view()), table.conflict))
            }
            (Owner::Edge, _) => graph.arc_fields.get(name).map(|field| (named(&field.values), field.conflict)),
        }
    }

    /// Its columns. A list counts as one.
    pub fn width(&self) -> usize {
        match self {
            Self::Labels(rows) => rows.ncols(),
            Self::Reals(rows) => rows.ncols(),
            Self::Lists(_) => 1,
        }
    }

    /// One cell as a label. A real number is the label of the same whole number, if it is one.
    #[inline]
    pub fn label(&self, row: usize, column: usize) -> i64 {
        match self {
            Self::Labels(rows) => rows[(row, column)],
            Self::Reals(rows) if rows[(row, column)] as i64 as f64 == rows[(row, column)] => rows[(row, column)] as i64,
            Self::Reals(rows) => hash::mix(rows[(row, column)].to_bits()) as i64,
            Self::Lists(lists) => lists[row].first().copied().unwrap_or(0),
        }
    }

    /// One cell as a number, unless the field holds text or lists.
    #[inline]
    pub fn number(&self, row: usize, column: usize) -> Option<f64> {
        match self {
            Self::Labels(rows) => {
                Some(rows[(row, column)]).filter(|&code| !label::is_text(code)).map(|whole| whole as f64)
            }
            Self::Reals(rows) => Some(rows[(row, column)]),
            Self::Lists(_) => None,
        }
    }
}
