//! Start and stop weights.

use std::fmt;
use std::str::FromStr;

use super::parse::{Cursor, Mistake};
use super::tree::{FieldName, number, quoted};
use crate::error::Error;
use crate::graph::label;
use crate::limits::{MAX_FACTORS, MAX_MAGNITUDE};
use crate::message::OptionName;

/// The weight of starting, or of stopping, at each vertex. It parses from and prints as its text.
///
/// ```
/// use susan_kernel::EndWeights;
///
/// let table = EndWeights::table("element", [("C", 1.0), ("N", 1.5)], Some(0.5));
/// assert_eq!(table, "table(element, C: 1, N: 1.5, *: 0.5)".parse()?);
/// # Ok::<(), susan_kernel::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum EndWeights {
    /// `ones`: 1.
    #[default]
    Ones,
    /// `uniform`: 1/n.
    Uniform,
    /// `given`: the weights that a program attached to each graph.
    Given,
    /// `field(NAME)`: the number that a field holds.
    Field(FieldName),
    /// `table(NAME, VALUE: X, …, *: X)`: a number for each value of a field. Each has a derivative.
    Table {
        /// The field.
        field: FieldName,
        /// Its values, as text or numbers, and their weights.
        entries: Vec<(String, f64)>,
        /// The weight of every other value. Without it, a graph that has one is refused.
        other: Option<f64>,
    },
}

impl EndWeights {
    /// A number for each value of a field.
    pub fn table<V: ToString>(
        field: impl Into<FieldName>,
        entries: impl IntoIterator<Item = (V, f64)>,
        other: Option<f64>,
    ) -> Self {
        let entries = entries.into_iter().map(|(value, weight)| (value.to_string(), weight)).collect();
        Self::Table { field: field.into(), entries, other }
    }

    /// The field that it reads, if any.
    pub fn field(&self) -> Option<&FieldName> {
        match self {
            Self::Field(field) | Self::Table { field, .. } => Some(field),
            _ => None,
        }
    }

    /// A table's values as its text has them, with their weights.
    pub(crate) fn rows(&self) -> Vec<(String, f64)> {
        let Self::Table { entries, other, .. } = self else { return Vec::new() };
        entries
            .iter()
            .map(|(value, weight)| (quoted(value), *weight))
            .chain(other.map(|weight| ("*".into(), weight)))
            .collect()
    }

    /// The place among a table's [`rows`](Self::rows) of a value, given as a label and, if it is one, as a number.
    pub(crate) fn row_finder(&self) -> impl Fn(i64, Option<f64>) -> Option<usize> + use<> {
        let (values, has_other): (Vec<_>, _) = match self {
            Self::Table { entries, other, .. } => {
                (entries.iter().map(|(value, _)| label_and_number(value)).collect(), other.is_some())
            }
            _ => Default::default(),
        };
        move |label, number| {
            values
                .iter()
                .position(|value| value.0 == label || number.is_some() && value.1 == number)
                .or(has_other.then_some(values.len()))
        }
    }

    /// Replaces a table's weights, in their order, for as long as `values` has any.
    pub(crate) fn set_numbers(&mut self, values: &mut impl Iterator<Item = f64>) {
        if let Self::Table { entries, other, .. } = self {
            entries
                .iter_mut()
                .map(|(_, weight)| weight)
                .chain(other)
                .for_each(|weight| *weight = values.next().unwrap_or(*weight));
        }
    }

    pub(crate) fn check(&self, option: OptionName) -> Result<(), Error> {
        let Self::Table { entries, .. } = self else { return Ok(()) };
        let (rows, find) = (self.rows(), self.row_finder());
        let problem = if !(1..=MAX_FACTORS).contains(&rows.len()) {
            format!("a table takes 1 to {MAX_FACTORS} values")
        } else if let Some((value, weight)) =
            rows.iter().find(|(_, weight)| !(0.0..=MAX_MAGNITUDE).contains(&weight.abs()))
        {
            format!("the weight of {value} is {weight:e}; its magnitude must be at most {MAX_MAGNITUDE:e}")
        } else if let Some(twice) = (0..entries.len()).find(
            |&row| matches!(label_and_number(&entries[row].0), (label, number) if find(label, number) != Some(row)),
        ) {
            format!("the table lists {} twice; keep one", rows[twice].0)
        } else {
            return Ok(());
        };
        Err(Error::option(option, problem))
    }

    /// Like [`str::parse`], with an error that names `option`.
    pub fn parse_for(option: OptionName, text: &str) -> Result<Self, Error> {
        let mut cursor = Cursor::new(text);
        let parsed = Self::read(&mut cursor).and_then(|weights| cursor.expect_end("the end").map(|()| weights));
        parsed.map_err(|mistake| Error::option(option, mistake))
    }

    fn read(cursor: &mut Cursor<'_>) -> Result<Self, Mistake> {
        let start = cursor.place();
        let is_table = match cursor.word() {
            "ones" => return Ok(Self::Ones),
            "uniform" => return Ok(Self::Uniform),
            "given" => return Ok(Self::Given),
            kind @ ("field" | "table") => kind == "table",
            _ => {
                return Err(
                    cursor.mistake(start, "expected ones, uniform, field(NAME) or table(NAME, VALUE: X, …, *: X)")
                );
            }
        };
        cursor.expect('(', "( and the name of a field")?;
        let field = cursor.field()?;
        if !is_table {
            return cursor.expect(')', ")").map(|()| Self::Field(field));
        }
        let (mut entries, mut other) = (Vec::new(), None);
        while other.is_none() && cursor.takes(',') {
            let value =
                (!cursor.takes('*')).then(|| cursor.name("a value of the field, or * for all others")).transpose()?;
            cursor.expect(':', "a colon and the weight, as in C: 1.5")?;
            match (value, cursor.number()?) {
                (Some(value), weight) => entries.push((value, weight)),
                (None, weight) => other = Some(weight),
            }
        }
        cursor.expect(')', if other.is_some() { "), since * comes last" } else { "a comma or )" })?;
        Ok(Self::Table { field, entries, other })
    }
}

/// A table's value. A whole number too long for f64 is only a label.
fn label_and_number(value: &str) -> (i64, Option<f64>) {
    (label::code(value), value.parse().ok().filter(|number: &f64| number.abs() < 1e15 || value.parse::<i64>().is_err()))
}

impl FromStr for EndWeights {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        Self::parse_for(OptionName::Start, text)
    }
}

impl fmt::Display for EndWeights {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ones => f.write_str("ones"),
            Self::Uniform => f.write_str("uniform"),
            Self::Given => f.write_str("given"),
            Self::Field(field) => write!(f, "field({field})"),
            Self::Table { field, .. } => {
                write!(f, "table({field}")?;
                self.rows().into_iter().try_for_each(|(value, weight)| write!(f, ", {value}: {}", number(weight)))?;
                f.write_str(")")
            }
        }
    }
}

#[cfg(feature = "serde")]
impl serde::Serialize for EndWeights {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

#[cfg(feature = "serde")]
impl<'de> serde::Deserialize<'de> for EndWeights {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}
