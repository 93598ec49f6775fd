//! A .npy file that is not yet whole.
//!
//! It grows under a name of its own, and a journal stands where its header will: a fingerprint of the data and
//! options, and the number of tiles that have reached the disk. So no reader takes it for a matrix, and only the same
//! run takes it up again. Behind the entries, each finished tile has a record of its place and checksum.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;

use bytemuck::{cast_slice, cast_slice_mut};
use flate2::Crc;
use ndarray::{Array2, ArrayView2, s};

use super::FileError;
use super::output::dtype;
use crate::Tile;
use crate::message::{OptionName, message};

/// NumPy pads its header to a multiple of 64 bytes, and any shape fits in this many.
const HEADER: usize = 192;
const JOURNAL: &[u8] = b"unfinished susan matrix\n";
/// Rows that are made contiguous at a time.
const BAND: usize = 64;

/// A tile's number, its first and end row, its first and end column, and whether it is mirrored.
type Place = [u64; 6];
/// A place, and the CRC-32 of that and the tile's bytes.
type Record = [u64; 7];

pub(super) struct Partial {
    pub file: File,
    pub fingerprint: [u8; 32],
    pub shape: (usize, usize, usize),
    pub single: bool,
    pub tiles: usize,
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

    fn record_at(&self, tile: usize) -> u64 {
        self.at(self.shape.0, 0, 0) + tile as u64 * size_of::<Record>() as u64
    }

    /// What the journal claims, or 0 if it is not this run's.
    pub fn finished_tiles(&mut self) -> usize {
        let (mut found, ours) = (self.journal(0), self.journal(0));
        match self.read_at(0, &mut found).ok().and(found.split_last_chunk()) {
            Some((start, &count)) if ours.starts_with(start) => u64::from_le_bytes(count) as usize,
            _ => 0,
        }
    }

    /// How many tiles from the first on are still as they were written, among the `finished`.
    pub fn sound_tiles(&mut self, finished: usize) -> usize {
        (0..finished.min(self.tiles)).take_while(|&tile| self.is_sound(tile).unwrap_or(false)).count()
    }

    fn is_sound(&mut self, tile: usize) -> io::Result<bool> {
        let mut record = Record::default();
        self.read_at(self.record_at(tile), cast_slice_mut(&mut record))?;
        let [place @ .., expected] = record;
        let [number, top, bottom, left, right, mirrored] = place.map(|value| value as usize);
        let blocks = [(top..bottom, left..right), (left..right, top..bottom)];
        let blocks = &blocks[..1 + mirrored.min(1)];
        let (lambdas, height, width) = self.shape;
        if number != tile
            || blocks.iter().any(|(rows, columns)| columns.is_empty() || rows.end > height || columns.end > width)
        {
            return Ok(false);
        }
        let (mut checksum, mut bytes) = (begin_checksum(place), Vec::new());
        for (lambda, (rows, columns)) in (0..lambdas).flat_map(|lambda| blocks.iter().map(move |block| (lambda, block)))
        {
            bytes.resize((self.at(0, 0, columns.end) - self.at(0, 0, columns.start)) as usize, 0);
            for row in rows.clone() {
                self.read_at(self.at(lambda, row, columns.start), &mut bytes)?;
                checksum.update(&bytes);
            }
        }
        Ok(u64::from(checksum.sum()) == expected)
    }

    /// Turns it into the matrix.
    pub fn finish(&mut self) -> io::Result<()> {
        self.write_at(0, &npy_header(self.shape, self.single))?;
        self.file.set_len(self.record_at(0))?;
        self.file.sync_all()
    }

    pub fn reserve(&mut self, path: &Path, finished_tiles: usize) -> Result<(), FileError> {
        let needed = self.record_at(self.tiles);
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

    fn read_at(&mut self, offset: u64, bytes: &mut [u8]) -> io::Result<()> {
        self.file.seek(SeekFrom::Start(offset))?;
        self.file.read_exact(bytes)
    }

    fn write_at(&mut self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.file.seek(SeekFrom::Start(offset))?;
        self.file.write_all(bytes)
    }

    pub fn put(&mut self, tile: &Tile, blank: [&[usize]; 2]) -> io::Result<()> {
        let Tile { index, rows, columns, mirrored, .. } = tile;
        let place = [*index, rows.start, rows.end, columns.start, columns.end, usize::from(*mirrored)];
        let place = place.map(|value| value as u64);
        let mut checksum = begin_checksum(place);
        for (lambda, values) in tile.values.outer_iter().enumerate() {
            self.put_block(lambda, (rows.start, columns.start), values, blank, &mut checksum)?;
            if *mirrored {
                self.put_block(lambda, (columns.start, rows.start), values.t(), blank, &mut checksum)?;
            }
        }
        self.write_at(self.record_at(*index), cast_slice(&[&place[..], &[checksum.sum().into()]].concat()))?;
        // The count may claim only what a power cut could not take back.
        self.file.sync_data()?;
        self.write_at(0, &self.journal(index + 1))
    }

    fn put_block(
        &mut self,
        lambda: usize,
        (top, left): (usize, usize),
        values: ArrayView2<'_, f64>,
        blank: [&[usize]; 2],
        checksum: &mut Crc,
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
                checksum.update(bytes);
                self.write_at(self.at(lambda, row, left), bytes)?;
            }
        }
        Ok(())
    }
}

fn begin_checksum(place: Place) -> Crc {
    let mut checksum = Crc::new();
    checksum.update(cast_slice(&place));
    checksum
}

/// Version 1.0 of NumPy's header, at the fixed length that the journal has kept free.
pub(super) fn npy_header((lambdas, rows, columns): (usize, usize, usize), single: bool) -> Vec<u8> {
    let shape = if lambdas == 1 { format!("({rows}, {columns})") } else { format!("({lambdas}, {rows}, {columns})") };
    let order = if cfg!(target_endian = "little") { '<' } else { '>' };
    let fields =
        format!("{{'descr': '{order}f{}', 'fortran_order': False, 'shape': {shape}}}", if single { 4 } else { 8 });
    let length = HEADER - 10;
    [b"\x93NUMPY\x01\x00", &(length as u16).to_le_bytes()[..], format!("{fields:0$}\n", length - 1).as_bytes()].concat()
}
