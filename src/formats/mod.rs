//! Data sets in, matrices out.
//!
//! ```
//! use susan_kernel::formats::{self, ReadOptions};
//!
//! let data = formats::read(concat!(env!("CARGO_MANIFEST_DIR"), "/samples/solvents"), &ReadOptions::default())?;
//! assert_eq!(data.graphs.len(), 8);
//! # Ok::<(), formats::FileError>(())
//! ```

mod output;
mod source;
mod table;
mod tu;

use std::fmt;
use std::path::Path;

pub use output::{Headings, Output, OutputFormat};

use crate::Graph;

/// Graphs in the order of their file.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Dataset {
    /// The graphs, each named as the file names it.
    pub graphs: Vec<Graph>,
    /// Each graph's class or numeric target, as the file spells it.
    pub targets: Option<Vec<String>>,
}

/// How to read what a file leaves open.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct ReadOptions {
    /// Whether edges go one way. By default they do not, and a file in which only some edges
    /// have their reverse is refused as ambiguous.
    pub directed: Option<bool>,
}

/// A file that cannot be read or written, with the place and the remedy.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub struct FileError {
    /// The file; inside an archive, `archive/entry`.
    pub file: String,
    /// The line, from 1.
    pub line: Option<usize>,
    /// What is wrong, and what to do.
    pub problem: String,
}

impl FileError {
    fn new(file: impl fmt::Display, problem: impl fmt::Display) -> Self {
        Self { file: file.to_string(), line: None, problem: problem.to_string() }
    }

    fn at(self, line: usize) -> Self {
        Self { line: Some(line), ..self }
    }
}

impl fmt::Display for FileError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "{}, line {line}: {}", self.file, self.problem),
            None => write!(f, "{}: {}", self.file, self.problem),
        }
    }
}

/// Reads a TU data set from a folder or a zip archive.
pub fn read(path: impl AsRef<Path>, options: &ReadOptions) -> Result<Dataset, FileError> {
    tu::read(&source::Source::open(path.as_ref())?, options)
}
