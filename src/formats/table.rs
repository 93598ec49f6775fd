//! Files of numbers, one row a line.

use std::str::FromStr;

use ndarray::{Array2, Axis};

use super::FileError;
use super::source::Text;

pub(super) trait Number: FromStr + Copy {
    const KIND: &'static str;

    fn read(field: &str) -> Option<Self>;
}

impl Number for i64 {
    const KIND: &'static str = "a whole number";

    #[inline]
    fn read(field: &str) -> Option<Self> {
        // NumPy and spreadsheets save whole numbers as 3.0 or 3.000e+00.
        let as_real =
            || field.parse().ok().filter(|real: &f64| real.fract() == 0.0 && real.abs() < 9e15).map(|real| real as i64);
        field.parse().ok().or_else(as_real)
    }
}

impl Number for f64 {
    const KIND: &'static str = "a finite number";

    fn read(field: &str) -> Option<Self> {
        field.parse().ok().filter(|real: &f64| real.is_finite())
    }
}

#[derive(Debug)]
pub(super) struct Table<T> {
    text: Text,
    pub rows: Array2<T>,
}

impl Text {
    /// The lines that are not blank, each with its number.
    pub fn lines(&self) -> impl Iterator<Item = (usize, &str)> {
        (1..).zip(self.content.lines().map(str::trim_ascii)).filter(|(_, line)| !line.is_empty())
    }
}

impl<T: Number> Table<T> {
    /// Fields are separated by commas, semicolons or white space.
    pub fn parse(text: Text) -> Result<Self, FileError> {
        let (mut values, mut width, mut height) = (Vec::new(), 0, 0);
        for (number, line) in text.lines() {
            let failed = |problem: String| FileError::new(&text.file, problem).at(number);
            for field in line.split([',', ';', ' ', '\t']).filter(|field| !field.is_empty()) {
                values.push(
                    T::read(field).ok_or_else(|| failed(format!("{:.40} is not {}", format!("{field:?}"), T::KIND)))?,
                );
            }
            if height == 0 {
                width = values.len();
            }
            height += 1;
            if values.len() != width * height {
                return Err(failed(format!(
                    "has {} values where the first line has {width}",
                    values.len() - width * (height - 1)
                )));
            }
        }
        Ok(Self { rows: Array2::from_shape_vec((height, width), values).expect("every row has the width"), text })
    }

    pub fn len(&self) -> usize {
        self.rows.nrows()
    }

    pub fn error(&self, problem: impl std::fmt::Display) -> FileError {
        FileError::new(&self.text.file, problem)
    }

    pub fn error_at(&self, row: usize, problem: impl std::fmt::Display) -> FileError {
        self.error(problem).at(self.text.lines().nth(row).map_or(0, |(number, _)| number))
    }

    pub fn expect_width(&self, width: usize, meaning: &str) -> Result<(), FileError> {
        if self.len() == 0 || self.rows.ncols() == width {
            Ok(())
        } else {
            Err(self.error_at(0, format!("should hold {meaning}")))
        }
    }

    /// Requires a row for each row of `other`.
    pub fn expect_rows_of<U: Number>(&self, other: &Table<U>) -> Result<(), FileError> {
        if self.len() == other.len() {
            return Ok(());
        }
        let problem =
            format!("has {} rows, but needs one for each of the {} in {}", self.len(), other.len(), other.text.file);
        Err(if self.len() == 0 { self.error(problem) } else { self.error_at(other.len().min(self.len() - 1), problem) })
    }

    pub fn select(&self, rows: &[usize]) -> Array2<T> {
        Array2::from_shape_fn((rows.len(), self.rows.len_of(Axis(1))), |(row, column)| self.rows[(rows[row], column)])
    }
}
