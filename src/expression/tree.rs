//! The typed form of a kernel expression.

use std::fmt;
use std::ops::{Add, Mul};

use crate::limits::MAX_MAGNITUDE;

/// A field of the vertices or of the edges: `label`, `attributes`, one of [`STRUCTURAL`](Self::STRUCTURAL), or a name
/// that the graphs were given.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct FieldName {
    /// The name.
    pub name: String,
    /// One of its columns, from 0, or else all.
    pub column: Option<usize>,
}

impl FieldName {
    /// The vertex fields that every graph has, unless it was given others of these names: the degree, the coreness, and
    /// the Weisfeiler–Lehman colour after one, two and three rounds from the vertices' and edges' labels.
    pub const STRUCTURAL: [&str; 5] = ["degree", "core", "wl1", "wl2", "wl3"];

    /// Only this column of the field.
    #[must_use]
    pub fn column(self, column: usize) -> Self {
        Self { column: Some(column), ..self }
    }
}

impl From<&str> for FieldName {
    fn from(name: &str) -> Self {
        name.to_owned().into()
    }
}

impl From<String> for FieldName {
    fn from(name: String) -> Self {
        Self { name, column: None }
    }
}

/// Whether a character can stand in a name without quotes.
pub(super) fn is_plain(character: char) -> bool {
    character.is_alphanumeric() || matches!(character, '_' | '.' | '-')
}

/// A name or a label as the text has it: in double quotes unless it is plain.
pub(super) fn quoted(text: &str) -> String {
    if !text.is_empty() && text.chars().all(is_plain) {
        text.into()
    } else {
        format!("\"{}\"", text.replace('"', "\"\""))
    }
}

/// A number that reads back the same, without hundreds of zeros.
pub(super) fn number(value: f64) -> String {
    if value == 0.0 || (1e-5..1e15).contains(&value.abs()) { value.to_string() } else { format!("{value:e}") }
}

impl fmt::Display for FieldName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&quoted(&self.name))?;
        self.column.map_or(Ok(()), |column| write!(f, "[{column}]"))
    }
}

/// How two vertices, or two edges, are compared. Every expression is positive semi-definite.
///
/// It parses from and prints as its text, and `*` and `+` join expressions and numbers.
///
/// ```
/// use susan_kernel::Expression;
///
/// let kernel = Expression::soft_delta("element", 0.3) * (Expression::rbf("charge", 2.0) * 0.5 + 0.5);
/// assert_eq!(kernel, "delta(element, 0.3) * (rbf(charge, 2) * 0.5 + 0.5)".parse()?);
/// assert_eq!(kernel.numbers(), [0.3, 2.0, 0.5, 0.5]);
/// # Ok::<(), susan_kernel::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Expression {
    /// A constant that is not negative.
    Number(f64),
    /// 1 where the field is equal, and otherwise `mismatch`, from 0 to 1. For lists of labels it is the mean over all
    /// pairs from the two lists. Without a `mismatch` it is 0, and has no derivative.
    Delta {
        field: FieldName,
        mismatch: Option<f64>,
    },
    /// exp(−γ‖x − y‖²).
    Rbf {
        field: FieldName,
        gamma: f64,
    },
    /// ⟨x, y⟩.
    Linear {
        field: FieldName,
    },
    Product(Vec<Expression>),
    Sum(Vec<Expression>),
}

impl Expression {
    /// 1 where the field is equal, otherwise 0.
    pub fn delta(field: impl Into<FieldName>) -> Self {
        Self::Delta { field: field.into(), mismatch: None }
    }

    /// 1 where the field is equal, otherwise `mismatch`.
    pub fn soft_delta(field: impl Into<FieldName>, mismatch: f64) -> Self {
        Self::Delta { field: field.into(), mismatch: Some(mismatch) }
    }

    /// exp(−γ‖x − y‖²).
    pub fn rbf(field: impl Into<FieldName>, gamma: f64) -> Self {
        Self::Rbf { field: field.into(), gamma }
    }

    /// ⟨x, y⟩.
    pub fn linear(field: impl Into<FieldName>) -> Self {
        Self::Linear { field: field.into() }
    }

    /// Its numbers and factors, in the order written.
    pub fn leaves(&self) -> Vec<&Self> {
        match self {
            Self::Product(parts) | Self::Sum(parts) => parts.iter().flat_map(Self::leaves).collect(),
            leaf => vec![leaf],
        }
    }

    /// The fields that it reads, in the order written.
    pub fn fields(&self) -> Vec<&FieldName> {
        self.leaves().into_iter().filter_map(Self::field).collect()
    }

    /// The numbers written in it, in their order. Each has a derivative.
    pub fn numbers(&self) -> Vec<f64> {
        self.leaves().into_iter().filter_map(Self::number).collect()
    }

    /// That of a single factor.
    pub(crate) fn field(&self) -> Option<&FieldName> {
        match self {
            Self::Delta { field, .. } | Self::Rbf { field, .. } | Self::Linear { field } => Some(field),
            _ => None,
        }
    }

    /// That of a leaf.
    pub(crate) fn number(&self) -> Option<f64> {
        match *self {
            Self::Number(value) | Self::Rbf { gamma: value, .. } => Some(value),
            Self::Delta { mismatch, .. } => mismatch,
            _ => None,
        }
    }

    /// Replaces its numbers, in their order, for as long as `values` has any.
    pub(crate) fn set_numbers(&mut self, values: &mut impl Iterator<Item = f64>) {
        match self {
            Self::Number(value) | Self::Rbf { gamma: value, .. } | Self::Delta { mismatch: Some(value), .. } => {
                *value = values.next().unwrap_or(*value);
            }
            Self::Product(parts) | Self::Sum(parts) => parts.iter_mut().for_each(|part| part.set_numbers(values)),
            _ => {}
        }
    }

    /// Itself, or the factors of a product.
    pub(crate) fn factors(&self) -> Vec<&Self> {
        match self {
            Self::Product(parts) => parts.iter().flat_map(Self::factors).collect(),
            other => vec![other],
        }
    }

    /// What is wrong with a leaf's number, if anything is.
    pub(crate) fn range_problem(&self) -> Option<String> {
        let value = self.number()?;
        let (holds, rule) = match self {
            Self::Delta { .. } => ((0.0..=1.0).contains(&value), "the value of a mismatch must be from 0 to 1"),
            Self::Rbf { .. } => {
                (value > 0.0 && value <= MAX_MAGNITUDE, "the γ of rbf must be positive, and at most 1e60")
            }
            _ => (
                (0.0..=MAX_MAGNITUDE).contains(&value),
                "a number must be from 0 to 1e60, or the kernel is not positive semi-definite",
            ),
        };
        (!holds).then(|| format!("{rule}, not {}", number(value)))
    }

    /// The text, and the bytes of it that each leaf takes.
    pub(crate) fn text_with_places(&self) -> (String, Vec<std::ops::Range<usize>>) {
        let mut written = Default::default();
        self.write(&mut written);
        written
    }

    fn write(&self, written: &mut (String, Vec<std::ops::Range<usize>>)) {
        let leaf = match self {
            Self::Number(value) => number(*value),
            Self::Delta { field, mismatch: None } => format!("delta({field})"),
            Self::Delta { field, mismatch: Some(mismatch) } => format!("delta({field}, {})", number(*mismatch)),
            Self::Rbf { field, gamma } => format!("rbf({field}, {})", number(*gamma)),
            Self::Linear { field } => format!("linear({field})"),
            Self::Product(parts) | Self::Sum(parts) => {
                let is_product = matches!(self, Self::Product(_));
                for (index, part) in parts.iter().enumerate() {
                    let (open, close) = if is_product && matches!(part, Self::Sum(_)) { ("(", ")") } else { ("", "") };
                    written.0 += if index == 0 {
                        ""
                    } else if is_product {
                        " * "
                    } else {
                        " + "
                    };
                    written.0 += open;
                    part.write(written);
                    written.0 += close;
                }
                return;
            }
        };
        written.1.push(written.0.len()..written.0.len() + leaf.len());
        written.0 += &leaf;
    }

    /// Whether a sum or product anywhere in it has no parts.
    pub(crate) fn has_empty_part(&self) -> bool {
        matches!(self, Self::Product(parts) | Self::Sum(parts) if parts.is_empty() || parts.iter().any(Self::has_empty_part))
    }
}

impl fmt::Display for Expression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.text_with_places().0)
    }
}

impl From<f64> for Expression {
    fn from(value: f64) -> Self {
        Self::Number(value)
    }
}

macro_rules! join {
    ($trait:ident, $method:ident, $variant:ident) => {
        impl<T: Into<Expression>> $trait<T> for Expression {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                let parts = |whole: Self| if let Self::$variant(parts) = whole { parts } else { vec![whole] };
                Self::$variant([self, other.into()].into_iter().flat_map(parts).collect())
            }
        }

        impl $trait<Expression> for f64 {
            type Output = Expression;

            fn $method(self, other: Expression) -> Expression {
                Expression::Number(self).$method(other)
            }
        }
    };
}

join!(Mul, mul, Product);
join!(Add, add, Sum);
