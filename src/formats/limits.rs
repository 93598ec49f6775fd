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
