//! Reading a graph's tables of data, with a reason where they cannot serve.

use ndarray::Array2;

use crate::graph::ArcTable;
use crate::hash;
use crate::limits::MAX_MAGNITUDE;
use crate::message::{Message, message};

/// Completes the sentence "The graph …".
pub(super) type Problem = Message;

/// Columns of the fitted graphs' tables, which new graphs must match.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Widths {
    pub labels: Option<usize>,
    pub edge_attributes: Option<usize>,
}

pub(super) fn label_codes(table: &Array2<i64>) -> impl Iterator<Item = u64> {
    (0..table.nrows()).map(|row| hash::label((0..table.ncols()).map(|column| table[(row, column)])))
}

pub(super) fn arc_table<'a, T>(
    table: &'a Option<ArcTable<T>>,
    what: &str,
    needed_by: impl Into<Message>,
    width: Option<usize>,
) -> Result<&'a Array2<T>, Problem> {
    let table = table.as_ref().ok_or_else(|| message!["has no {what}s, which ", needed_by, " needs"])?;
    match table.conflict {
        Some((u, v)) => {
            Err(message!["lists the edge from its vertex {u} to {v} twice with different {what}s. Keep one"])
        }
        None => expect_width(|| what.into(), table.rows.ncols(), width).map(|()| &table.rows),
    }
}

pub(super) fn expect_width(what: impl Fn() -> String, width: usize, fitted: Option<usize>) -> Result<(), Problem> {
    match fitted {
        Some(fitted) if fitted != width => {
            Err(format!("has {width} {} columns where the fitted graphs have {fitted}", what()).into())
        }
        _ => Ok(()),
    }
}

pub(super) fn largest_magnitude(what: &str, values: impl Iterator<Item = f64>) -> Result<f64, Problem> {
    let largest = values.fold(0.0, |largest, value| if value.abs() > largest { value.abs() } else { largest });
    if largest == 0.0 || (1.0 / MAX_MAGNITUDE..=MAX_MAGNITUDE).contains(&largest) {
        Ok(largest)
    } else {
        let smallest = 1.0 / MAX_MAGNITUDE;
        Err(message!["has a largest {what} of {largest:e}, outside {smallest:.0e} to {MAX_MAGNITUDE:e}. Rescale it"])
    }
}
