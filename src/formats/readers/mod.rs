//! One reader for each format.

mod classes;
mod edge_table;
mod graphml;
mod matrices;
mod ogb;
mod sdf;
mod smiles;
mod tu;

pub(super) use matrices::npy::Stack;
pub(super) use smiles::has_smiles_column;

use super::ReadOptions;
use super::dataset::{Found, Item};
use super::error::Result;
use super::layout::{Format, Layout};
use super::room::GRAPH_BYTES;
use classes::Classes;

pub(super) fn read(layout: &Layout, options: &ReadOptions) -> Result<Found> {
    let classes = layout.class_table.as_ref().map(|table| Classes::read(table, options)).transpose()?;
    // The class field is the class table's, if there is one.
    let options =
        &ReadOptions { class_field: options.class_field.clone().filter(|_| classes.is_none()), ..options.clone() };
    let mut found = match layout.format {
        Format::Tu => tu::read(layout, options),
        Format::Ogb => ogb::read(layout, options),
        Format::EdgeTable => edge_table::read(layout, classes.as_ref(), options),
        Format::Matrices => matrices::read(layout, options),
        Format::Sdf => sdf::read(layout, options),
        Format::Smiles => smiles::read(layout, options),
        Format::GraphMl => graphml::read(layout, options),
    }?;
    // Names and classes are copied, the list is made anew, and empty graphs stand in for unreadable ones.
    let finished = |item: &Item| match item.built {
        Ok(_) => GRAPH_BYTES / 4 + 3 * item.target.as_ref().map_or(0, String::len),
        Err(_) => GRAPH_BYTES,
    };
    layout.room.claim(found.graphs.iter().map(finished).sum())?;
    if let Some(classes) = classes {
        found.graphs.iter_mut().for_each(|item| item.target = classes.of(&item.name).map(String::from));
    }
    Ok(found)
}
