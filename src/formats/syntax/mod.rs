//! Lines, cells and numbers: what the formats share below the level of graphs.

pub(super) mod cell;
pub(super) mod field;
mod numbers;
mod records;
mod rows;
mod sheet;
mod text;

pub(super) use numbers::{Number, Numbers};
pub(super) use records::Records;
pub(super) use rows::{Grouping, Groups, LineNumbers};
pub(super) use sheet::Sheet;
pub(super) use text::Text;
