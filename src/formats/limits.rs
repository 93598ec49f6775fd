//! Stated limits on files, beside those on graphs in [`crate::limits`].

/// Bytes in one file after unpacking.
pub const MAX_FILE_BYTES: u64 = 8 << 30;
/// Bytes in one line of a table or an SDF file.
pub const MAX_LINE_BYTES: usize = 64 << 20;
/// Elements of a GraphML file within one another.
pub const MAX_XML_DEPTH: usize = 64;
/// Graphs without vertices that the ids of a TU set can skip, where no class file counts them.
pub const MAX_EMPTY_GRAPHS: usize = 1_000_000;
/// Bytes in the header of a .npy file.
pub const MAX_NPY_HEADER_BYTES: usize = 4096;
/// Characters of a SMILES.
pub const MAX_SMILES_BYTES: usize = 100_000;
/// Atoms of a molecule whose fields are perceived, listed hydrogens included.
pub const MAX_ATOMS: usize = 5000;
/// Its rings, counted as the bonds beyond those of a tree on all its atoms.
pub const MAX_RINGS: usize = 200;
/// The bonds of one of its atoms.
pub const MAX_BONDS_OF_AN_ATOM: usize = 24;
