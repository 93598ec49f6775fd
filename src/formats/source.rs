//! The files of a folder or a zip archive, as text.

use std::fs::{self, File};
use std::io::{BufReader, Read};
use std::path::{Path, PathBuf};

use zip::ZipArchive;

use super::FileError;

/// Bytes in one unpacked file.
const MAX_FILE_BYTES: u64 = 8 << 30;

#[derive(Debug)]
pub(super) struct Source {
    pub path: PathBuf,
    zipped: bool,
    /// Paths within the folder or archive, sorted.
    pub names: Vec<String>,
}

/// A file's text, with the name by which errors call it.
#[derive(Debug)]
pub(super) struct Text {
    pub file: String,
    pub content: String,
}

impl Source {
    pub fn open(path: &Path) -> Result<Self, FileError> {
        let zipped = !fs::metadata(path).map_err(|error| FileError::new(path.display(), error))?.is_dir();
        let mut names =
            if zipped { archive(path)?.file_names().flatten().map(String::from).collect() } else { list(path, 2)? };
        // macOS adds a hidden twin of every file.
        names.retain(|name| !name.split('/').any(|part| part == "__MACOSX" || part.starts_with("._")));
        names.sort();
        Ok(Self { path: path.to_owned(), zipped, names })
    }

    pub fn text(&self, name: &str) -> Result<Text, FileError> {
        let file = self.path.join(name).display().to_string();
        let failed = |error: &dyn std::fmt::Display| FileError::new(&file, format!("cannot be read: {error}"));
        let read = |reader: &mut dyn Read, size: u64| {
            if size > MAX_FILE_BYTES {
                return Err(FileError::new(&file, format!("is past the limit of {} GiB a file", MAX_FILE_BYTES >> 30)));
            }
            let mut bytes = Vec::with_capacity(size.min(1 << 28) as usize + 1);
            reader.take(size + 1).read_to_end(&mut bytes).map_err(|error| failed(&error)).map(|_| bytes)
        };
        let bytes = if self.zipped {
            let mut archive = archive(&self.path)?;
            let mut entry = archive.by_name(name).map_err(|error| failed(&error))?;
            let size = entry.size();
            read(&mut entry, size)?
        } else {
            let mut opened = File::open(&file).map_err(|error| failed(&error))?;
            let size = opened.metadata().map_err(|error| failed(&error))?.len();
            read(&mut opened, size)?
        };
        Ok(Text { content: encoding_rs::UTF_8.decode(&bytes).0.into_owned(), file })
    }
}

fn archive(path: &Path) -> Result<ZipArchive<BufReader<File>>, FileError> {
    let file = File::open(path).map_err(|error| FileError::new(path.display(), error))?;
    ZipArchive::new(BufReader::new(file)).map_err(|error| {
        FileError::new(path.display(), format!("is neither a folder nor a whole zip archive ({error})"))
    })
}

/// The files in a folder and, to `depth`, in its subfolders.
fn list(folder: &Path, depth: usize) -> Result<Vec<String>, FileError> {
    let failed = |error| FileError::new(folder.display(), error);
    let mut names = Vec::new();
    for entry in fs::read_dir(folder).map_err(failed)? {
        let entry = entry.map_err(failed)?;
        let name = entry.file_name().to_string_lossy().into_owned();
        if !entry.path().is_dir() {
            names.push(name);
        } else if depth > 0 && !name.starts_with('.') {
            names.extend(list(&entry.path(), depth - 1)?.into_iter().map(|inner| format!("{name}/{inner}")));
        }
    }
    Ok(names)
}
