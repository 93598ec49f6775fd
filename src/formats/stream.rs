//! Writes a .npy file tile by tile, so that it may be larger than memory and a killed run can go on.
//!
//! The file grows under a name of its own, and a journal stands where its header will: a fingerprint of
//! the data and options, and the number of tiles that have reached the disk. So no reader takes it for a
//! matrix, and only the same run takes it up again.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use bytemuck::cast_slice;
use ndarray::{Array2, ArrayView2, s};
use sha2::{Digest, Sha256};

use super::model::StoredGraph;
use super::output::{check_range, dtype};
use super::{FileError, Output};
use crate::message::{Message, OptionName, message};
use crate::{Error, Report, Tile, Tiles};

/// NumPy pads its header to a multiple of 64 bytes, and any shape fits in this many.
const HEADER: usize = 192;
const JOURNAL: &[u8] = b"unfinished susan matrix\n";
/// Rows that are made contiguous at a time.
const BAND: usize = 64;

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
    /// Unfinished files for the same output, left by runs with other data or options.
    pub abandoned: Vec<PathBuf>,
}

struct Partial {
    file: File,
    fingerprint: [u8; 32],
    shape: (usize, usize, usize),
    single: bool,
}

impl Output {
    /// Computes the tiles into the output, which must be .npy. The given ascending rows and columns of the result are NaN.
    ///
    /// If the run is cut short by anything but a refusal, `OUT.<fingerprint>.partial` stays, and the next call
    /// with the same graphs and options goes on from its last tile.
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
        let mut partial = Partial { file, fingerprint, shape: tiles.shape(), single };
        let resumed_tiles = partial.finished_tiles();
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
        partial
            .write_at(0, &npy_header(partial.shape, partial.single))
            .and_then(|()| partial.file.sync_all())
            .map_err(failed)?;
        partial.file.set_permissions(permissions).and_then(|()| fs::rename(&path, &output)).map_err(failed)?;
        let abandoned = others(&output, &path);
        Ok(Streamed { report, resumed_tiles, abandoned })
    }
}

impl Partial {
    fn journal(&self, tiles: usize) -> Vec<u8> {
        [JOURNAL, &self.fingerprint, &(tiles as u64).to_le_bytes()].concat()
    }

    /// The offset of an entry.
    fn at(&self, lambda: usize, row: usize, column: usize) -> u64 {
        let entry = (lambda as u64 * self.shape.1 as u64 + row as u64) * self.shape.2 as u64 + column as u64;
        HEADER as u64 + entry * if self.single { 4 } else { 8 }
    }

    /// 0, unless the journal is this run's and the file has its whole length.
    fn finished_tiles(&mut self) -> usize {
        let (mut found, ours) = (self.journal(0), self.journal(0));
        let whole = self.file.metadata().is_ok_and(|metadata| metadata.len() == self.at(self.shape.0, 0, 0));
        match self.file.rewind().and_then(|()| self.file.read_exact(&mut found)).ok().and(found.split_last_chunk()) {
            Some((start, &count)) if whole && ours.starts_with(start) => u64::from_le_bytes(count) as usize,
            _ => 0,
        }
    }

    fn reserve(&mut self, path: &Path, finished_tiles: usize) -> Result<(), FileError> {
        let needed = self.at(self.shape.0, 0, 0);
        let available = fs4::available_space(path).unwrap_or(u64::MAX);
        if finished_tiles == 0 && needed > available {
            let (needed, available) = (needed as f64 / 1e9, available as f64 / 1e9);
            return Err(FileError::new(
                path.display(),
                message![
                    "needs {needed:.1} GB, and the disk has {available:.1} GB. Use ",
                    dtype("f32"),
                    ", ",
                    OptionName::Rows,
                    " and ",
                    OptionName::Columns,
                    ", or susan embed"
                ],
            ));
        }
        let reserved = self.write_at(0, &self.journal(finished_tiles)).and_then(|()| self.file.set_len(needed));
        reserved.map_err(|error| FileError::new(path.display(), format!("cannot be written ({error})")))
    }

    fn write_at(&mut self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.file.seek(SeekFrom::Start(offset))?;
        self.file.write_all(bytes)
    }

    fn put(&mut self, tile: &Tile, blank: [&[usize]; 2]) -> io::Result<()> {
        for (lambda, values) in tile.values.outer_iter().enumerate() {
            self.put_block(lambda, (tile.rows.start, tile.columns.start), values, blank)?;
            if tile.mirrored {
                self.put_block(lambda, (tile.columns.start, tile.rows.start), values.t(), blank)?;
            }
        }
        // The count may claim only what a power cut could not take back.
        self.file.sync_data()?;
        self.write_at(0, &self.journal(tile.index + 1))
    }

    fn put_block(
        &mut self,
        lambda: usize,
        (top, left): (usize, usize),
        values: ArrayView2<'_, f64>,
        blank: [&[usize]; 2],
    ) -> io::Result<()> {
        let (height, width) = values.dim();
        let (mut band, mut rounded) = (Array2::zeros((BAND, width)), Vec::new());
        for first in (0..height).step_by(BAND) {
            let rows = BAND.min(height - first);
            // In squares, so that a transposed tile is read a cache line at a time too.
            for columns in (0..width).step_by(BAND).map(|start| start..width.min(start + BAND)) {
                band.slice_mut(s![..rows, columns.clone()]).assign(&values.slice(s![first..first + rows, columns]));
            }
            blank[1]
                .iter()
                .filter(|column| (left..left + width).contains(column))
                .for_each(|column| band.column_mut(column - left).fill(f64::NAN));
            for (row, mut entries) in (top + first..).zip(band.outer_iter_mut().take(rows)) {
                if blank[0].binary_search(&row).is_ok() {
                    entries.fill(f64::NAN);
                }
                let entries = entries.as_slice().expect("the band is in standard layout");
                rounded.clear();
                if self.single {
                    rounded.extend(entries.iter().map(|&entry| entry as f32));
                }
                let bytes = if self.single { cast_slice(&rounded) } else { cast_slice(entries) };
                self.write_at(self.at(lambda, row, left), bytes)?;
            }
        }
        Ok(())
    }
}

/// Version 1.0 of NumPy's header, at the fixed length that the journal has kept free.
fn npy_header((lambdas, rows, columns): (usize, usize, usize), single: bool) -> Vec<u8> {
    let shape = if lambdas == 1 { format!("({rows}, {columns})") } else { format!("({lambdas}, {rows}, {columns})") };
    let order = if cfg!(target_endian = "little") { '<' } else { '>' };
    let fields =
        format!("{{'descr': '{order}f{}', 'fortran_order': False, 'shape': {shape}}}", if single { 4 } else { 8 });
    let length = HEADER - 10;
    [b"\x93NUMPY\x01\x00", &(length as u16).to_le_bytes()[..], format!("{fields:0$}\n", length - 1).as_bytes()].concat()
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
