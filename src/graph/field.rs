//! Named data of the vertices or of the edges, which kernel expressions compare.

use ndarray::{Array1, Array2, Axis};

use super::label;

/// One value for each vertex, or for each edge.
///
/// ```
/// use susan_kernel::{Field, Graph};
///
/// let water = Graph::from_edges(3, [(0, 1), (0, 2)])?
///     .with_field("element", Field::text(["O", "H", "H"]))?
///     .with_field("charge", Field::reals([-0.8, 0.4, 0.4]))?;
/// assert_eq!(water.fields().map(|(name, _)| name).collect::<Vec<_>>(), ["charge", "element"]);
/// # Ok::<(), susan_kernel::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Field {
    /// A row of integers each. Text stands as its [`label_code`](crate::label_code).
    Labels(Array2<i64>),
    /// A row of real numbers each.
    Reals(Array2<f64>),
    /// Any number of labels each, in no order. An empty list matches only another empty one.
    Lists(Vec<Vec<i64>>),
}

impl Field {
    /// An integer each.
    pub fn labels(values: impl IntoIterator<Item = i64>) -> Self {
        Self::Labels(Array1::from_iter(values).insert_axis(Axis(1)))
    }

    /// A text each. See [`Graph::with_text_labels`](crate::Graph::with_text_labels).
    pub fn text(values: impl IntoIterator<Item: AsRef<str>>) -> Self {
        Self::labels(values.into_iter().map(|text| label::code(text.as_ref())))
    }

    /// A real number each.
    pub fn reals(values: impl IntoIterator<Item = f64>) -> Self {
        Self::Reals(Array1::from_iter(values).insert_axis(Axis(1)))
    }

    /// A list of labels each.
    pub fn lists(values: impl IntoIterator<Item: IntoIterator<Item = i64>>) -> Self {
        Self::Lists(values.into_iter().map(Vec::from_iter).collect())
    }

    pub(crate) fn len(&self) -> usize {
        match self {
            Self::Labels(rows) => rows.nrows(),
            Self::Reals(rows) => rows.nrows(),
            Self::Lists(lists) => lists.len(),
        }
    }

    /// The values at these places.
    pub(crate) fn select(&self, places: &[usize]) -> Self {
        match self {
            Self::Labels(rows) => Self::Labels(rows.select(Axis(0), places)),
            Self::Reals(rows) => Self::Reals(rows.select(Axis(0), places)),
            Self::Lists(lists) => Self::Lists(places.iter().map(|&place| lists[place].clone()).collect()),
        }
    }

    pub(super) fn differs(&self, first: usize, other: usize) -> bool {
        match self {
            Self::Labels(rows) => rows.row(first) != rows.row(other),
            Self::Reals(rows) => rows.row(first) != rows.row(other),
            Self::Lists(lists) => lists[first] != lists[other],
        }
    }

    /// What keeps it from being the field `name` of `count` vertices or edges.
    pub(super) fn problem(&self, name: &str, count: usize, owners: &str) -> Option<String> {
        let infinite = if let Self::Reals(rows) = self { rows.iter().find(|value| !value.is_finite()) } else { None };
        if matches!(name, "label" | "attributes") {
            Some(format!("{name:?} names the graph's own {name} of the {owners}; give the field another name"))
        } else if self.len() != count {
            Some(format!("the field {name:?} has {} values for {count} {owners}", self.len()))
        } else {
            infinite.map(|value| format!("the field {name:?} holds {value}; it must be finite"))
        }
    }
}

/// A field with a value for each arc.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ArcField {
    pub values: Field,
    /// An arc that was listed twice with different values. That matters only to a kernel that reads them.
    pub conflict: Option<(usize, usize)>,
}
