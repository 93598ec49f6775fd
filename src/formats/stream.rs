//! Writes a .npy file tile by tile, so that it may be larger than memory and a killed run can go on.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use super::output::check_range;
use super::partial::Partial;
use super::stored_graph::StoredGraph;
use super::{FileError, Output};
use crate::message::{Message, OptionName};
use crate::{Error, Report, Tiles};

/// Why a streamed run ended early.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum StreamError {
    #[error(transparent)]
    Kernel(#[from] Error),
    #[error(transparent)]
    File(#[from] FileError),
}

impl StreamError {
    /// The cause and the remedy, with the options that they name as data.
    pub fn message(&self) -> Message {
        match self {
            Self::Kernel(error) => error.message(),
            Self::File(error) => error.message(),
        }
    }
}

/// A streamed run that has ended.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Streamed {
    /// The report on the tiles that this run computed.
    pub report: Report,
    /// Tiles that an earlier run had finished.
    pub resumed_tiles: usize,
    /// Whether the tile after those had been damaged since, so that it and the later ones were computed again.
    pub damaged: bool,
    /// Unfinished files for the same output, left by runs with other data or options.
    pub abandoned: Vec<PathBuf>,
}

impl Output {
    /// Computes the tiles into the output, which must be .npy. The given ascending rows and columns of the result are NaN.
    ///
    /// If the run is cut short by anything but a refusal, `OUT.<fingerprint>.partial` stays, and the next call
    /// with the same graphs and options goes on from its last tile, or from the first whose checksum fails.
    pub fn stream(self, tiles: &Tiles<'_>, blank: [&[usize]; 2]) -> Result<Streamed, StreamError> {
        self.require_npy("only .npy is written in tiles")?;
        let fingerprint = fingerprint(tiles, blank, self.single);
        let tag: String = fingerprint[..6].iter().map(|byte| format!("{byte:02x}")).collect();
        let (output, single) = (self.destination.path.clone(), self.single);
        let path = output.with_added_extension(format!("{tag}.partial"));
        let failed = |error: io::Error| {
            FileError::new(
                path.display(),
                format!("cannot be written ({error}); the finished tiles are kept for the next run"),
            )
        };
        let permissions = self.destination.release().map_err(failed)?;
        let file = File::options().read(true).write(true).create(true).truncate(false).open(&path).map_err(failed)?;
        if matches!(file.try_lock(), Err(fs::TryLockError::WouldBlock)) {
            return Err(FileError::new(path.display(), "is being written by another run; wait for that one").into());
        }
        let mut partial = Partial { file, fingerprint, shape: tiles.shape(), single, tiles: tiles.count() };
        let claimed = partial.finished_tiles();
        let resumed_tiles = partial.sound_tiles(claimed);
        let outcome = partial.reserve(&path, resumed_tiles).map_err(StreamError::from).and_then(|()| {
            // One tile is written while the next is computed.
            let (sender, finished) = std::sync::mpsc::sync_channel(0);
            std::thread::scope(|scope| {
                let writer = scope.spawn(|| finished.into_iter().try_for_each(|tile| partial.put(&tile, blank)));
                let computed = tiles.for_each(resumed_tiles, move |tile| {
                    check_range(tile.values.view(), single)
                        .map_err(|problem| Error::option(OptionName::Dtype, problem))?;
                    // Only a writer that has failed hangs up, and its error comes first.
                    sender.send(tile).map_err(|_| Error::Cancelled)
                });
                writer.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)).map_err(failed)?;
                Ok(computed?)
            })
        });
        if matches!(&outcome, Err(StreamError::Kernel(error)) if *error != Error::Cancelled)
            || outcome.is_err() && partial.finished_tiles() == 0
        {
            fs::remove_file(&path).map_err(failed)?;
        }
        let report = outcome?;
        partial.finish().map_err(failed)?;
        partial.file.set_permissions(permissions).and_then(|()| fs::rename(&path, &output)).map_err(failed)?;
        let abandoned = others(&output, &path);
        Ok(Streamed { report, resumed_tiles, damaged: resumed_tiles < claimed, abandoned })
    }
}

/// Everything that decides a value or its place. The device does not: every device keeps the same promise.
fn fingerprint(tiles: &Tiles<'_>, blank: [&[usize]; 2], single: bool) -> [u8; 32] {
    let mut hash = Sha256::new();
    let mut add = |json: serde_json::Result<Vec<u8>>| hash.update(json.expect("plain data serialise"));
    let fitted = tiles.fitted();
    add(serde_json::to_vec(&(
        env!("CARGO_PKG_VERSION"),
        fitted.options(),
        &tiles.rows,
        &tiles.columns,
        tiles.side,
        blank,
        single,
    )));
    for set in [Some(fitted.set()), tiles.new.as_ref()] {
        add(serde_json::to_vec(&set.map(|set| (set.len(), set.refused.keys().collect::<Vec<_>>()))));
        set.iter().flat_map(|set| set.graphs()).for_each(|graph| add(serde_json::to_vec(&StoredGraph::of(graph))));
    }
    hash.finalize().into()
}

fn others(output: &Path, ours: &Path) -> Vec<PathBuf> {
    let neighbours =
        fs::read_dir(super::destination::folder_of(output)).into_iter().flatten().flatten().map(|entry| entry.path());
    let is_other = |path: &PathBuf| {
        let stem = path.file_stem().map(Path::new).and_then(Path::file_stem);
        path.extension() == ours.extension() && stem == output.file_name() && path.file_name() != ours.file_name()
    };
    neighbours.filter(is_other).collect()
}
