//! From text to an [`Expression`], with the place of any mistake.

use std::ops::Range;
use std::str::FromStr;

use super::tree::{Expression, FieldName, is_plain};
use crate::error::Error;
use crate::limits::MAX_FACTORS;
use crate::message::OptionName;

/// Parentheses within parentheses, at most. It bounds the recursion.
const DEEPEST: usize = 32;

/// The text on a line of its own, with a mark under some of its bytes.
pub(crate) fn pointing_at(text: &str, place: Range<usize>) -> String {
    let (before, marked) = (text[..place.start].chars().count(), text[place].chars().count().max(1));
    let one_line: String = text.chars().map(|character| if character.is_control() { ' ' } else { character }).collect();
    format!("\n    {one_line}\n    {}{}", " ".repeat(before), "^".repeat(marked))
}

/// What is wrong, with the text and the mark.
pub(super) type Mistake = String;

pub(super) struct Cursor<'a> {
    text: &'a str,
    at: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, at: 0 }
    }

    /// The place of what comes next, after any blanks.
    pub fn place(&mut self) -> usize {
        self.at = self.text.len() - self.text[self.at..].trim_start().len();
        self.at
    }

    /// A mistake in what was read since `start`, or else in the next character.
    pub fn mistake(&self, start: usize, problem: impl std::fmt::Display) -> Mistake {
        let next = self.text[start..].chars().next().map_or(0, char::len_utf8);
        format!("{problem}:{}", pointing_at(self.text, start..self.at.max(start + next)))
    }

    pub fn takes(&mut self, wanted: char) -> bool {
        let found = self.text[self.place()..].starts_with(wanted);
        self.at += if found { wanted.len_utf8() } else { 0 };
        found
    }

    pub fn expect(&mut self, wanted: char, described: &str) -> Result<(), Mistake> {
        if self.takes(wanted) { Ok(()) } else { Err(self.mistake(self.at, format_args!("expected {described}"))) }
    }

    pub fn expect_end(&mut self, described: &str) -> Result<(), Mistake> {
        if self.place() == self.text.len() {
            Ok(())
        } else {
            Err(self.mistake(self.at, format_args!("expected {described}")))
        }
    }

    fn take_while(&mut self, mut wanted: impl FnMut(char) -> bool) -> &'a str {
        let rest = &self.text[self.place()..];
        let taken = &rest[..rest.find(|character| !wanted(character)).unwrap_or(rest.len())];
        self.at += taken.len();
        taken
    }

    pub fn word(&mut self) -> &'a str {
        self.take_while(char::is_alphabetic)
    }

    pub fn number(&mut self) -> Result<f64, Mistake> {
        let (start, mut last) = (self.place(), 'e');
        let digits = self.take_while(|character| {
            let follows_exponent = matches!(std::mem::replace(&mut last, character), 'e' | 'E');
            character.is_ascii_digit()
                || matches!(character, '.' | 'e' | 'E')
                || matches!(character, '+' | '-') && follows_exponent
        });
        digits.parse().map_err(|_| self.mistake(start, "expected a number, such as 0.5 or 1e-3"))
    }

    /// A name or a label: plain, or in quotes, inside which a quote is doubled.
    pub fn name(&mut self, described: &str) -> Result<String, Mistake> {
        let start = self.place();
        let Some(quote) = ['"', '\''].into_iter().find(|&quote| self.takes(quote)) else {
            let name = self.take_while(is_plain);
            return if name.is_empty() {
                Err(self.mistake(start, format_args!("expected {described}")))
            } else {
                Ok(name.into())
            };
        };
        let mut name = String::new();
        loop {
            let length =
                self.text[self.at..].find(quote).ok_or_else(|| self.mistake(start, "this quote is not closed"))?;
            name += &self.text[self.at..][..length];
            self.at += length + 1;
            if !self.text[self.at..].starts_with(quote) {
                return Ok(name);
            }
            name.push(quote);
            self.at += 1;
        }
    }

    pub fn field(&mut self) -> Result<FieldName, Mistake> {
        let field = FieldName::from(self.name("the name of a field, such as label")?);
        if !self.takes('[') {
            return Ok(field);
        }
        let start = self.place();
        let column = self
            .take_while(|digit| digit.is_ascii_digit())
            .parse()
            .map_err(|_| self.mistake(start, "expected a column, from 0"))?;
        self.expect(']', "]").map(|()| field.column(column))
    }

    fn sum(&mut self, depth: usize) -> Result<Expression, Mistake> {
        let mut sum = self.product(depth)?;
        while self.takes('+') {
            sum = sum + self.product(depth)?;
        }
        Ok(sum)
    }

    fn product(&mut self, depth: usize) -> Result<Expression, Mistake> {
        let mut product = self.factor(depth)?;
        while self.takes('*') {
            product = product * self.factor(depth)?;
        }
        Ok(product)
    }

    fn factor(&mut self, depth: usize) -> Result<Expression, Mistake> {
        let start = self.place();
        if self.takes('(') {
            if depth == DEEPEST {
                return Err(self.mistake(start, format_args!("parentheses go at most {DEEPEST} deep")));
            }
            let inner = self.sum(depth + 1)?;
            return self.expect(')', "*, + or )").map(|()| inner);
        }
        let leaf = match self.word() {
            "" => Expression::Number(
                self.number().map_err(|_| self.mistake(start, "expected a number, delta, rbf or linear"))?,
            ),
            kind @ ("delta" | "rbf" | "linear") if self.takes('(') => self.arguments(kind)?,
            "delta" => Expression::delta("label"),
            "linear" => Expression::linear("attributes"),
            "rbf" => {
                self.expect(':', "rbf(FIELD, γ) or rbf:γ")?;
                Expression::rbf("attributes", self.number()?)
            }
            other => return Err(self.mistake(start, format_args!("{other:?} is not delta, rbf or linear"))),
        };
        leaf.range_problem().map_or(Ok(leaf), |problem| Err(self.mistake(start, problem)))
    }

    /// What follows the opening parenthesis of a factor.
    fn arguments(&mut self, kind: &str) -> Result<Expression, Mistake> {
        let field = self.field()?;
        let leaf = match kind {
            "delta" => Expression::Delta { field, mismatch: self.takes(',').then(|| self.number()).transpose()? },
            "rbf" => {
                self.expect(',', "a comma and γ, as in rbf(attributes, 0.1)")?;
                Expression::rbf(field, self.number()?)
            }
            _ => Expression::linear(field),
        };
        self.expect(')', ")").map(|()| leaf)
    }
}

impl Expression {
    /// Like [`str::parse`], with an error that names `option`.
    pub fn parse_for(option: OptionName, text: &str) -> Result<Self, Error> {
        // Each factor is joined to all before it, so a text without limit would take long.
        if text.matches(['*', '+']).count() > 2 * MAX_FACTORS {
            return Err(Error::option(option, format!("takes at most {MAX_FACTORS} numbers and factors")));
        }
        let mut cursor = Cursor::new(text);
        let parsed = cursor.sum(0).and_then(|expression| cursor.expect_end("*, + or the end").map(|()| expression));
        parsed.map_err(|mistake| Error::option(option, mistake))
    }

    /// Refuses what the text could not have said.
    pub(crate) fn check(&self, option: OptionName) -> Result<(), Error> {
        let (leaves, (text, places)) = (self.leaves(), self.text_with_places());
        if leaves.len() > MAX_FACTORS || self.has_empty_part() {
            return Err(Error::option(
                option,
                format!("each sum and product takes 1 to {MAX_FACTORS} numbers and factors in all"),
            ));
        }
        match leaves.into_iter().zip(places).find_map(|(leaf, place)| Some((leaf.range_problem()?, place))) {
            Some((problem, place)) => Err(Error::option(option, format!("{problem}:{}", pointing_at(&text, place)))),
            None => Ok(()),
        }
    }
}

impl FromStr for Expression {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        Self::parse_for(OptionName::VertexKernel, text)
    }
}

#[cfg(feature = "serde")]
impl serde::Serialize for Expression {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

#[cfg(feature = "serde")]
impl<'de> serde::Deserialize<'de> for Expression {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(serde::Deserialize)]
        #[serde(untagged)]
        enum Stored {
            Text(String),
            /// As models of version 1 hold `rbf:γ`.
            Rbf {
                rbf: f64,
            },
        }

        match Stored::deserialize(deserializer)? {
            Stored::Text(text) => text.parse().map_err(serde::de::Error::custom),
            Stored::Rbf { rbf } => Ok(Self::rbf("attributes", rbf)),
        }
    }
}
