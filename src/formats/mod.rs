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
mod file_names;
mod foreign;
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
mod remarks;
mod room;
mod source;
mod stored_graph;
mod stored_map;
#[cfg(feature = "evaluate")]
mod stored_predictor;
mod stream;
mod syntax;
mod table_kind;

use std::path::Path;

pub use dataset::{Dataset, Unreadable};
pub use destination::{Destination, Staged};
pub use error::FileError;
use layout::Layout;
pub use model::{Model, SavedModel};
pub use molecule::{Atom, BondOrder, Molecule, MoleculeError};
pub use options::{NegativeWeights, ReadAs, ReadOptions, Symmetrize};
pub use output::{Headings, Output, OutputFormat, write_table};
pub use reading::Reading;
#[cfg(feature = "evaluate")]
pub use stored_predictor::SavedPredictor;
pub use stream::{StreamError, Streamed};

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
/// to none of them.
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
    Ok(std::array::from_fn(|index| std::mem::take(&mut sets[index])))
}
