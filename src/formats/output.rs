//! Writes a result beside its destination and moves it there whole.

use std::borrow::Cow;
use std::fs;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use ndarray::{ArrayView1, ArrayView2, ArrayView3, Axis};
use ndarray_npy::WriteNpyExt;
use rayon::prelude::*;
use tempfile::NamedTempFile;

use super::FileError;

/// Entries that are turned into text at a time.
const TEXT_BATCH: usize = 1 << 20;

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

/// A destination that is known to be writable. Until [`write`](Self::write) has succeeded, a file that is
/// already there is untouched; dropping this leaves nothing behind.
#[derive(Debug)]
pub struct Output {
    path: PathBuf,
    format: OutputFormat,
    temporary: NamedTempFile,
}

impl Output {
    /// Call it before computing. Without a `format`, the extension decides: .npy, .csv, .libsvm or .svm.
    pub fn create(path: impl AsRef<Path>, format: Option<OutputFormat>) -> Result<Self, FileError> {
        let given = path.as_ref();
        let failed = |problem: String| FileError::new(given.display(), problem);
        let format =
            match (format, given.extension().map(|extension| extension.to_string_lossy().to_lowercase()).as_deref()) {
                (Some(format), _) => format,
                (_, Some("npy")) => OutputFormat::Npy,
                (_, Some("csv")) => OutputFormat::Csv,
                (_, Some("libsvm" | "svm")) => OutputFormat::Libsvm,
                _ => return Err(failed("name the output .npy, .csv or .libsvm, or give --format".into())),
            };
        // A link keeps pointing where it did.
        let path = fs::canonicalize(given).unwrap_or_else(|_| given.to_owned());
        let existing = fs::metadata(&path).ok();
        if existing.as_ref().is_some_and(|existing| !existing.is_file() || existing.permissions().readonly()) {
            return Err(failed("exists and is not a file that can be replaced; choose another output".into()));
        }
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let created = builder.prefix(".susan-").suffix(".unfinished").tempfile_in(folder).and_then(|temporary| {
            existing
                .map_or(Ok(()), |existing| temporary.as_file().set_permissions(existing.permissions()))
                .map(|()| temporary)
        });
        let temporary =
            created.map_err(|error| failed(format!("cannot be written ({}); choose another output", error.kind())))?;
        Ok(Self { path, format, temporary })
    }

    /// The file that is being written, for a signal handler to remove.
    pub fn temporary_path(&self) -> &Path {
        self.temporary.path()
    }

    /// Whether the format can hold this many matrices.
    pub fn check_matrices(&self, count: usize) -> Result<(), FileError> {
        match count == 1 || self.format == OutputFormat::Npy {
            true => Ok(()),
            false => Err(FileError::new(self.path.display(), "holds one matrix; write several values of λ as .npy")),
        }
    }

    /// Writes the values by λ, row and column. A single λ has no axis of its own.
    pub fn write(self, values: ArrayView3<'_, f64>, headings: Headings<'_>) -> Result<(), FileError> {
        self.check_matrices(values.len_of(Axis(0)))?;
        let Self { path, format, temporary } = self;
        let write = || {
            let (mut file, first) = (BufWriter::new(temporary.as_file()), values.index_axis(Axis(0), 0));
            match format {
                OutputFormat::Npy if values.len_of(Axis(0)) == 1 => {
                    first.write_npy(&mut file).map_err(io::Error::other)?
                }
                OutputFormat::Npy => values.write_npy(&mut file).map_err(io::Error::other)?,
                OutputFormat::Csv => write_csv(&mut file, first, headings)?,
                OutputFormat::Libsvm => write_libsvm(&mut file, first, headings)?,
            }
            file.flush()?;
            drop(file);
            // The old file must outlast a crash that the new one has not reached the disk before.
            if path.exists() {
                temporary.as_file().sync_all()?;
            }
            temporary.persist(&path).map(drop).map_err(|failed| failed.error)
        };
        write().map_err(|error| {
            FileError::new(path.display(), format!("cannot be written ({error}); nothing was changed"))
        })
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
fn write_libsvm(file: &mut impl Write, matrix: ArrayView2<'_, f64>, headings: Headings<'_>) -> io::Result<()> {
    let targets = headings.targets.unwrap_or_default();
    let mut words: Vec<&String> = targets.iter().collect();
    words.sort_unstable();
    words.dedup();
    let numeric = words.iter().all(|target| target.parse::<f64>().is_ok_and(f64::is_finite));
    let indices: Vec<String> = (1..=matrix.ncols()).map(|column| format!(" {column}:")).collect();
    write_rows(file, matrix, |row, values, text| {
        match targets.get(row) {
            Some(target) if numeric => write!(text, "{target} 0:{}", row + 1)?,
            target => write!(
                text,
                "{} 0:{}",
                target.map_or(0, |target| words.partition_point(|word| *word < target)),
                row + 1
            )?,
        }
        for (index, &value) in indices.iter().zip(values) {
            text.extend_from_slice(index.as_bytes());
            text.extend_from_slice(zmij::Buffer::new().format(value).as_bytes());
        }
        text.write_all(b"\n")
    })
}
