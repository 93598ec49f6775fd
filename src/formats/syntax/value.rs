//! The cells of a named field, and the one kind of field that a graph's cells make together.

use ndarray::Array2;

use super::cell::{self, Reals};
use crate::Field;
use crate::formats::error::quoted;
use crate::graph::label;

/// What a vertex or an edge has in one field.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Value {
    /// A whole number, or the code of a text.
    Label(i64),
    Real(f64),
    /// `[C, N]`
    List(Box<[i64]>),
    /// `(1, 2)` or `[0.5, 2]`
    Row(Box<[f64]>),
}

impl Value {
    /// As many of the eight-byte values that memory is claimed by, apart from any list.
    pub const WIDTH: usize = size_of::<Self>() / size_of::<f64>();
    /// The most that a list takes for a byte of its text.
    pub const EXPANSION: usize = 4;

    pub fn read(name: &str, cell: &[u8], reals: &mut Reals) -> Result<Self, String> {
        let text = cell::text(cell)?;
        if text.is_empty() {
            return Err(format!("has nothing under {}; fill it in, or write [] for an empty list", quoted(name)));
        }
        if let Some(items) = items(text, '[', ']') {
            let is_real = |item: &&str| item.parse::<i64>().is_err() && item.parse::<f64>().is_ok();
            return match items.iter().any(is_real) {
                true => row(&items),
                false => Ok(Self::List(items.iter().map(|item| label::code(item.trim_matches(['\'', '"']))).collect())),
            };
        }
        let is_numbers = |items: &Vec<&str>| !items.is_empty() && items.iter().all(|item| item.parse::<f64>().is_ok());
        if let Some(items) = items(text, '(', ')').filter(is_numbers) {
            return row(&items);
        }
        match label::whole_number(text) {
            Some(whole) => Ok(Self::Label(whole)),
            None if reals.any(text.as_bytes()).is_ok() => reals.finite(text.as_bytes()).map(Self::Real),
            None => Ok(Self::Label(label::code(text))),
        }
    }

    fn labels(&self) -> Option<&[i64]> {
        match self {
            Self::Label(code) => Some(std::slice::from_ref(code)),
            Self::List(codes) => Some(codes),
            Self::Real(_) | Self::Row(_) => None,
        }
    }

    /// Appends its numbers, unless it has text.
    fn append_to(&self, numbers: &mut Vec<f64>) -> Option<()> {
        match self {
            Self::Real(real) => numbers.push(*real),
            Self::Row(row) => numbers.extend(row),
            _ => {
                let whole = self.labels().filter(|codes| !codes.iter().copied().any(label::is_text))?;
                numbers.extend(whole.iter().map(|&whole| whole as f64));
            }
        }
        Some(())
    }
}

/// What stands between two brackets, apart at commas or else at spaces.
fn items(text: &str, open: char, close: char) -> Option<Vec<&str>> {
    let inner = text.strip_prefix(open)?.strip_suffix(close)?;
    let has_commas = inner.contains(',');
    let items = inner.split(|letter: char| if has_commas { letter == ',' } else { letter.is_whitespace() });
    Some(items.map(str::trim).filter(|item| !item.is_empty()).collect())
}

fn row(items: &[&str]) -> Result<Value, String> {
    items.iter().map(|item| Reals::default().finite(item.as_bytes())).collect::<Result<_, _>>().map(Value::Row)
}

/// The field `name` of one graph, or the position of a value that does not go with the others, and why.
pub(crate) fn field(name: &str, values: &[&Value]) -> Result<Field, (usize, String)> {
    let Some(first_real) = values.iter().find(|value| value.labels().is_none()) else {
        let labels = values.iter().filter_map(|value| value.labels());
        return Ok(match values.iter().any(|value| matches!(value, Value::List(_))) {
            true => Field::Lists(labels.map(Vec::from).collect()),
            false => Field::labels(labels.flatten().copied()),
        });
    };
    let (name, width) = (quoted(name), if let Value::Row(row) = first_real { row.len() } else { 1 });
    let mut numbers = Vec::with_capacity(values.len());
    for (place, value) in values.iter().enumerate() {
        if value.append_to(&mut numbers).is_none() {
            return Err((place, format!("has text under {name}, where its graph also has real numbers; correct it")));
        }
        if numbers.len() != (place + 1) * width {
            let count = numbers.len() - place * width;
            return Err((
                place,
                format!("has {count} numbers under {name}, where others have {width}; give all as many"),
            ));
        }
    }
    Ok(Field::Reals(Array2::from_shape_vec((values.len(), width), numbers).expect("every row has the width")))
}
