//! Scratch folders, and ways to read and run on them.

use std::fs;
use std::io::{Cursor, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use ndarray::Array2;
use susan_kernel::formats::{self, Dataset, FileError, ReadOptions};
use susan_kernel::{Device, Graph, Kernel, KernelBuilder};
use tempfile::TempDir;

/// Names with contents.
pub type Files = Vec<(String, Vec<u8>)>;

pub fn files(texts: &[(&str, &str)]) -> Files {
    texts.iter().map(|(name, text)| (name.to_string(), text.as_bytes().to_vec())).collect()
}

pub fn options(set: impl FnOnce(&mut ReadOptions)) -> ReadOptions {
    let mut options = ReadOptions::default();
    set(&mut options);
    options
}

pub struct Folder(TempDir);

impl Folder {
    pub fn of(files: &Files) -> Self {
        let folder = Self(TempDir::new().unwrap());
        files.iter().for_each(|(name, bytes)| folder.write(name, bytes));
        folder
    }

    pub fn with(texts: &[(&str, &str)]) -> Self {
        Self::of(&files(texts))
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), bytes).unwrap();
    }

    pub fn text(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn read(&self, name: &str, options: &ReadOptions) -> Result<Dataset, FileError> {
        formats::read(self.path(name), options)
    }

    /// The whole folder, with no options.
    pub fn data(&self) -> Dataset {
        self.data_with(|_| {})
    }

    pub fn data_with(&self, set: impl FnOnce(&mut ReadOptions)) -> Dataset {
        self.read("", &options(set)).unwrap_or_else(|error| panic!("{error}"))
    }

    /// Standard output and error together, as `Ok` if the command succeeded.
    pub fn susan(&self, arguments: &str) -> Result<String, String> {
        let mut command = Command::new(env!("CARGO_BIN_EXE_susan"));
        let output =
            command.args(arguments.split(' ')).args(["--device", "cpu"]).current_dir(&self.0).output().unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(matches!(output.status.code(), Some(0 | 1)), "{text}");
        if output.status.success() { Ok(text) } else { Err(text) }
    }

    /// The matrix that `susan gram` writes.
    pub fn gram(&self, arguments: &str) -> Array2<f64> {
        self.susan(&format!("gram {arguments} -o out.npy")).unwrap();
        ndarray_npy::read_npy(self.path("out.npy")).unwrap()
    }
}

pub fn zipped(files: &Files) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in files {
        archive.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(bytes).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

pub fn gzipped(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

pub fn names(data: &Dataset) -> Vec<&str> {
    data.graphs.iter().map(|graph| graph.name().unwrap()).collect()
}

pub fn edges(graph: &Graph) -> Vec<(usize, usize, f64)> {
    graph.edges().collect()
}

pub fn labels(graph: &Graph) -> Vec<i64> {
    graph.labels().unwrap().iter().copied().collect()
}

pub fn gram(kernel: KernelBuilder, graphs: &[Graph]) -> Array2<f64> {
    let kernel: Kernel = kernel.device(Device::Cpu).tolerance(1e-11).build().unwrap();
    kernel.fit(graphs).unwrap().gram().unwrap().values
}

#[track_caller]
pub fn assert_close(found: &Array2<f64>, expected: &Array2<f64>, tolerance: f64) {
    assert_eq!(found.dim(), expected.dim());
    let close = |(a, b): (&f64, &f64)| (a - b).abs() <= tolerance * b.abs();
    assert!(found.iter().zip(expected).all(close), "{found}\nis not\n{expected}");
}

#[track_caller]
pub fn assert_says(message: impl ToString, parts: &[&str]) {
    let message = message.to_string();
    assert!(parts.iter().all(|part| message.contains(part)), "{message:?} lacks one of {parts:?}");
}

/// The folder of published data sets. Without one, says that the test is skipped.
pub fn published(test: &str) -> Option<PathBuf> {
    let folder = std::env::var_os("SUSAN_DATA").map(PathBuf::from);
    if folder.is_none() {
        // Straight to the stream, which the test harness does not capture.
        let notice = format!("{test}: skipped, since SUSAN_DATA names no folder of data sets\n");
        std::io::stderr().write_all(notice.as_bytes()).unwrap();
    }
    folder
}

pub fn read(path: impl AsRef<Path>) -> Dataset {
    formats::read(path, &ReadOptions::default()).unwrap_or_else(|error| panic!("{error}"))
}

/// A seeded stream of numbers below a bound.
pub struct Dice(pub u64);

impl Dice {
    pub fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) as usize % bound
    }
}
