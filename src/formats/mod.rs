//! Data sets in, matrices out.
//!
//! [`read`] recognises TU sets, edge tables, adjacency matrices, SMILES, SDF, GraphML and OGB's raw layout by
//! their names or layout. `docs/formats.md` gives an example of each.
//!
//! ```
//! use susan_kernel::formats::{self, ReadOptions};
//!
//! let data = formats::read(concat!(env!("CARGO_MANIFEST_DIR"), "/samples/solvents"), &ReadOptions::default())?;
//! assert_eq!(data.graphs.len(), 8);
//! # Ok::<(), formats::FileError>(())
//! ```

mod checksum;
mod dataset;
mod destination;
mod error;
mod layout;
pub mod limits;
mod listing;
mod model;
mod molecule;
mod options;
mod output;
mod partial;
mod readers;
mod reading;
mod room;
mod source;
mod stored_graph;
mod stored_map;
#[cfg(feature = "evaluate")]
mod stored_predictor;
mod stream;
mod syntax;

use std::path::Path;

pub use dataset::{Dataset, Unreadable};
pub use destination::{Destination, Staged};
pub use error::FileError;
use layout::Layout;
pub use model::{Model, SavedModel};
pub use molecule::{Atom, BondOrder, Molecule, MoleculeError};
pub use options::{NegativeWeights, ReadOptions};
pub use output::{Headings, Output, OutputFormat, write_table};
pub use reading::Reading;
#[cfg(feature = "evaluate")]
pub use stored_predictor::SavedPredictor;
pub use stream::{StreamError, Streamed};

use crate::message::{OptionName, message};

/// Reads a data set from a file, a folder or a zip archive. An option that does not apply to it is refused.
pub fn read(path: impl AsRef<Path>, options: &ReadOptions) -> Result<Dataset, FileError> {
    read_together([(path.as_ref(), options)]).map(|[data]| data)
}

/// Reads a .npy file that holds one square matrix or a stack of them, such as another tool's Gram matrices.
pub fn read_matrices(path: impl AsRef<Path>) -> Result<ndarray::Array3<f64>, FileError> {
    let file = source::Entry::on_disk(path.as_ref(), &room::Room::new(path.as_ref().display()).into());
    let stack = readers::Stack::read(&file)?;
    let bytes = (stack.len() + 1).saturating_mul(stack.matrix_bytes());
    file.room.lend(bytes, || stack.whole().map_err(|problem| file.error(problem)))
}

/// Reads data sets that will be compared, each under its options. An option is refused only if it applies
/// to none of them, and a set that shares no vertex label with the last one gets a note.
pub fn read_together<const N: usize>(inputs: [(&Path, &ReadOptions); N]) -> Result<[Dataset; N], FileError> {
    let layouts = inputs.iter().map(|(path, options)| Layout::of(path, options)).collect::<Result<Vec<_>, _>>()?;
    let jobs = || layouts.iter().zip(inputs.map(|(_, options)| options));
    jobs().try_for_each(|(layout, options)| options.check(layout, &layouts))?;
    let found = jobs()
        .map(|(layout, options)| layout.room.unless_refused(readers::read(layout, options)))
        .collect::<Result<Vec<_>, _>>()?;
    let all: Vec<_> = layouts.iter().zip(&found).collect();
    jobs().zip(&found).try_for_each(|((layout, options), own)| options.check_found(layout, own, &all))?;
    let finished = jobs().zip(found).map(|((layout, options), found)| found.finish(layout, options));
    let mut sets = finished.collect::<Result<Vec<_>, _>>()?;
    if let Some((last, others)) = sets.split_last_mut() {
        for (set, layout) in others.iter_mut().zip(&layouts).filter(|(set, _)| set.has_other_labels_than(&last.graphs))
        {
            let (own, other) = (&layout.path, &layouts[N - 1].path);
            set.notes.push(message![
                "{own} shares no vertex label with {other}; if one of them spells out element symbols, use ",
                OptionName::Elements.switched(true)
            ]);
        }
    }
    Ok(std::array::from_fn(|index| std::mem::take(&mut sets[index])))
}
