//! Matrices as .npy, CSV and LIBSVM files.

use std::borrow::Cow;
use std::io::{self, Write};

use ndarray::{ArrayView1, ArrayView2, ArrayView3, Axis};
use ndarray_npy::WriteNpyExt;
use rayon::prelude::*;

use super::partial::npy_header;
use super::{Destination, FileError};
use crate::message::{Message, OptionName, message};

/// Entries that are turned into text at a time.
const TEXT_BATCH: usize = 1 << 18;

/// The kinds of file that a matrix can be written as.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[non_exhaustive]
pub enum OutputFormat {
    /// NumPy's format: f64, with a leading axis for several λ
    Npy,
    /// A table with the graphs' names in its first row and column
    Csv,
    /// LIBSVM's precomputed kernel (`svm-train -t 4`)
    Libsvm,
}

/// What the text formats say about rows and columns.
#[derive(Clone, Copy, Debug)]
pub struct Headings<'a> {
    /// The names of the rows' graphs.
    pub rows: &'a [String],
    /// The names of the columns' graphs.
    pub columns: &'a [String],
    /// The rows' classes or numeric targets.
    pub targets: Option<&'a [String]>,
}

/// A destination for a matrix.
#[derive(Debug)]
pub struct Output {
    pub(super) destination: Destination,
    format: OutputFormat,
    pub(super) single: bool,
}

impl Output {
    /// Without a `format`, the extension decides: .npy, .csv, .libsvm or .svm.
    pub fn new(destination: Destination, format: Option<OutputFormat>) -> Result<Self, FileError> {
        let extension = destination.given.extension().map(|extension| extension.to_string_lossy().to_lowercase());
        let format = match (format, extension.as_deref()) {
            (Some(format), _) => format,
            (_, Some("npy")) => OutputFormat::Npy,
            (_, Some("csv")) => OutputFormat::Csv,
            (_, Some("libsvm" | "svm")) => OutputFormat::Libsvm,
            _ => {
                return Err(FileError::new(
                    destination.given.display(),
                    message!["name the output .npy, .csv or .libsvm, or give ", OptionName::Format],
                ));
            }
        };
        Ok(Self { destination, format, single: false })
    }

    /// Rounds the values of a .npy file to f32. One outside its range is refused.
    pub fn in_f32(self) -> Result<Self, FileError> {
        self.require_npy(message![dtype("f32"), " is for .npy"]).map(|()| Self { single: true, ..self })
    }

    /// The format.
    pub fn format(&self) -> OutputFormat {
        self.format
    }

    /// Whether the format can hold this many matrices.
    pub fn check_matrices(&self, count: usize) -> Result<(), FileError> {
        if count == 1 { Ok(()) } else { self.require_npy("holds one matrix; write several values of λ as .npy") }
    }

    pub(super) fn require_npy(&self, problem: impl Into<Message>) -> Result<(), FileError> {
        if self.format == OutputFormat::Npy {
            Ok(())
        } else {
            Err(FileError::new(self.destination.given.display(), problem))
        }
    }

    /// Writes kernel values by λ, row and column. A single λ has no axis of its own.
    pub fn write(self, values: ArrayView3<'_, f64>, headings: Headings<'_>) -> Result<(), FileError> {
        self.write_matrices(values, headings, true)
    }

    /// Writes one matrix of features. LIBSVM's format is then its ordinary one, without the row's number.
    pub fn write_features(self, values: ArrayView3<'_, f64>, headings: Headings<'_>) -> Result<(), FileError> {
        self.write_matrices(values, headings, false)
    }

    /// Writes a table in place of a matrix. The format must be CSV.
    pub fn write_table(self, rows: impl IntoIterator<Item: AsRef<[String]>>) -> Result<(), FileError> {
        match self.format {
            OutputFormat::Csv => self.destination.write(|file| write_table(file, rows)),
            _ => Err(FileError::new(self.destination.given.display(), "will hold a table; name it .csv")),
        }
    }

    fn write_matrices(
        self,
        values: ArrayView3<'_, f64>,
        headings: Headings<'_>,
        precomputed: bool,
    ) -> Result<(), FileError> {
        self.check_matrices(values.len_of(Axis(0)))?;
        check_range(values, self.single)
            .map_err(|problem| FileError::new(self.destination.given.display(), problem))?;
        let first = values.index_axis(Axis(0), 0);
        let array = if values.len_of(Axis(0)) == 1 { first.into_dyn() } else { values.into_dyn() };
        self.destination.write(|mut file| match self.format {
            OutputFormat::Npy if self.single => {
                // Row by row: there may be no room for a copy of the whole.
                file.write_all(&npy_header(values.dim(), true))?;
                let bytes = |row: ArrayView1<'_, f64>| {
                    row.iter().map(|&value| (value as f32).to_ne_bytes()).collect::<Vec<_>>()
                };
                values.rows().into_iter().try_for_each(|row| file.write_all(bytes(row).as_flattened()))
            }
            OutputFormat::Npy => array.write_npy(file).map_err(io::Error::other),
            OutputFormat::Csv => write_csv(&mut file, first, headings),
            OutputFormat::Libsvm => write_libsvm(&mut file, first, headings, precomputed),
        })
    }
}

pub(super) fn dtype(name: &str) -> Message {
    OptionName::Dtype.chosen(name, name).into()
}

/// For f32: a value that would overflow, or a whole matrix that would lose its digits.
pub(super) fn check_range(values: ArrayView3<'_, f64>, single: bool) -> Result<(), Message> {
    let largest = |matrix: ArrayView2<'_, f64>| {
        matrix.fold(0.0, |most, value| if value.abs() > most { value.abs() } else { most })
    };
    let unfit = |largest: &f64| *largest != 0.0 && !(1e-30..f32::MAX.into()).contains(largest);
    match values.outer_iter().filter(|_| single).map(largest).find(unfit) {
        Some(largest) => Err(message![
            "cannot hold {largest:.1e} as f32; use ",
            dtype("f64"),
            " or ",
            OptionName::Normalize.switched(true)
        ]),
        None => Ok(()),
    }
}

fn write_rows(
    file: &mut impl Write,
    matrix: ArrayView2<'_, f64>,
    line: impl Fn(usize, ArrayView1<'_, f64>, &mut Vec<u8>) -> io::Result<()> + Sync,
) -> io::Result<()> {
    let rows: Vec<usize> = (0..matrix.nrows()).collect();
    for batch in rows.chunks(1 + TEXT_BATCH / matrix.ncols().max(1)) {
        let text = |&row: &usize| {
            let mut text = Vec::with_capacity(24 * matrix.ncols());
            line(row, matrix.row(row), &mut text).map(|()| text)
        };
        batch.par_iter().map(text).collect::<io::Result<Vec<_>>>()?.iter().try_for_each(|text| file.write_all(text))?;
    }
    Ok(())
}

/// Keeps a spreadsheet from running a name as a formula.
fn as_text(name: &str) -> Cow<'_, str> {
    let formula =
        name.trim_start_matches(' ').starts_with(['=', '+', '-', '@', '\t', '\r']) && name.parse::<f64>().is_err();
    if formula { format!("'{name}").into() } else { name.into() }
}

/// Writes rows of equal length as CSV. Text that a spreadsheet would run as a formula gets an apostrophe before it.
pub fn write_table(writer: impl Write, rows: impl IntoIterator<Item: AsRef<[String]>>) -> io::Result<()> {
    let mut table = csv::Writer::from_writer(writer);
    for row in rows {
        table.write_record(row.as_ref().iter().map(|cell| as_text(cell).into_owned())).map_err(|error| {
            let kind = if let csv::ErrorKind::Io(cause) = error.kind() { cause.kind() } else { io::ErrorKind::Other };
            io::Error::new(kind, error)
        })?;
    }
    table.flush()
}

fn write_csv(file: &mut impl Write, matrix: ArrayView2<'_, f64>, headings: Headings<'_>) -> io::Result<()> {
    let mut header = csv::Writer::from_writer(&mut *file);
    header.write_field("graph")?;
    header.write_record(headings.columns.iter().map(|name| as_text(name).into_owned()))?;
    header.flush()?;
    drop(header);
    write_rows(file, matrix, |row, values, text| {
        let mut name = csv::WriterBuilder::new().buffer_capacity(64).from_writer(&mut *text);
        name.write_record([as_text(&headings.rows[row]).as_ref()])?;
        name.flush()?;
        drop(name);
        // Numbers need no quoting, so they go straight in before the end of the line.
        text.pop();
        for &value in values {
            text.push(b',');
            text.extend_from_slice(zmij::Buffer::new().format(value).as_bytes());
        }
        text.write_all(b"\n")
    })
}

/// LIBSVM takes numbers only, so classes that are words are numbered in alphabetical order.
fn write_libsvm(
    file: &mut impl Write,
    matrix: ArrayView2<'_, f64>,
    headings: Headings<'_>,
    precomputed: bool,
) -> io::Result<()> {
    let targets = headings.targets.unwrap_or_default();
    let mut words: Vec<&String> = targets.iter().collect();
    words.sort_unstable();
    words.dedup();
    let numeric = words.iter().all(|target| target.parse::<f64>().is_ok_and(f64::is_finite));
    let indices: Vec<String> = (1..=matrix.ncols()).map(|column| format!(" {column}:")).collect();
    write_rows(file, matrix, |row, values, text| {
        match targets.get(row) {
            Some(target) if numeric => write!(text, "{target}")?,
            target => write!(text, "{}", target.map_or(0, |target| words.partition_point(|word| *word < target)))?,
        }
        if precomputed {
            write!(text, " 0:{}", row + 1)?;
        }
        for (index, &value) in indices.iter().zip(values) {
            text.extend_from_slice(index.as_bytes());
            text.extend_from_slice(zmij::Buffer::new().format(value).as_bytes());
        }
        text.write_all(b"\n")
    })
}
