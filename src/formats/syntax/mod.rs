//! Lines, cells and numbers: what the formats share below the level of graphs.

pub(super) mod cell;
mod edge_list;
pub(super) mod field;
mod grid;
mod header;
mod numbers;
mod records;
mod rows;
mod text;
pub(super) mod value;

pub(super) use grid::Grid;
pub(super) use header::Header;
pub(super) use numbers::{Number, Numbers};
pub(super) use records::Records;
pub(super) use rows::{Grouping, Groups, LineNumbers};
pub(super) use text::Text;
