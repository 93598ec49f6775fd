//! The options that say how to read a data set.

use std::path::Path;

use susan_kernel::formats::{self, Dataset, ReadOptions};

use crate::Failure;

#[derive(clap::Args)]
#[command(next_help_heading = "Input")]
#[group(id = "input")]
pub struct Arguments {
    /// Edges go one way, as listed
    #[arg(long, conflicts_with = "undirected")]
    directed: bool,
    /// Every edge goes both ways, whether or not its reverse is listed
    #[arg(long)]
    undirected: bool,
}

impl Arguments {
    pub fn read(&self, path: &Path) -> Result<Dataset, Failure> {
        let mut options = ReadOptions::default();
        options.directed = (self.directed || self.undirected).then_some(self.directed);
        Ok(formats::read(path, &options)?)
    }
}
