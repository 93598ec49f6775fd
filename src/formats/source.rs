//! Files on disk or in a zip archive, unpacked as they are read.

use std::fs::{self, File};
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use flate2::read::MultiGzDecoder;
use zip::ZipArchive;

use super::error::{FileError, Result};
use super::limits::MAX_FILE_BYTES;
use super::room::{GRAPH_BYTES, Room};
use super::syntax::Text;
use crate::message::Message;

/// Levels of subfolders that are searched.
const DEPTH: usize = 3;

#[derive(Clone)]
pub(super) struct Entry {
    /// The name by which errors call it.
    pub file: String,
    /// Its path within the folder or archive, without `.gz`.
    pub name: String,
    /// Shared by the files of one data set.
    pub room: Arc<Room>,
    gzipped: bool,
    place: Place,
}

#[derive(Clone)]
enum Place {
    Disk(PathBuf),
    Zip(ZipArchive<Reopened>, usize),
}

impl Entry {
    fn new(file: &Path, name: &str, place: Place, room: &Arc<Room>) -> Self {
        let unpacked = name.rsplit_once('.').filter(|(_, extension)| extension.eq_ignore_ascii_case("gz"));
        let name = unpacked.map_or(name, |(name, _)| name).into();
        Self { file: file.display().to_string(), name, room: room.clone(), gzipped: unpacked.is_some(), place }
    }

    pub fn on_disk(path: &Path, room: &Arc<Room>) -> Self {
        Self::new(path, &path.file_name().unwrap_or_default().to_string_lossy(), Place::Disk(path.into()), room)
    }

    pub fn in_folder(folder: &Path, room: &Arc<Room>) -> Result<Vec<Self>> {
        let mut entries = Vec::new();
        list(folder, "", DEPTH, room, &mut entries).map(|()| entries)
    }

    pub fn in_archive(path: &Path, room: &Arc<Room>) -> Result<Vec<Self>> {
        let archive = ZipArchive::new(Reopened { path: path.into(), file: None }).map_err(|error| {
            FileError::new(path.display(), format!("is not a whole zip archive ({error}); copy or fetch it again"))
        })?;
        room.claim(archive.len().saturating_mul(GRAPH_BYTES))?;
        let names = archive.file_names().enumerate().filter_map(|(index, name)| Some((index, name.ok()?)));
        let entries = names.filter(|(_, name)| !name.ends_with(['/', '\\'])).filter_map(|(index, name)| {
            let parts: Vec<&str> = name.split(['/', '\\']).filter(|part| !["", "."].contains(part)).collect();
            let (name, place) = (parts.join("/"), Place::Zip(archive.clone(), index));
            (!parts.into_iter().any(is_hidden)).then(|| Self::new(&path.join(&name), &name, place, room))
        });
        Ok(entries.collect())
    }

    pub fn path_on_disk(&self) -> Option<&Path> {
        match &self.place {
            Place::Disk(path) => Some(path),
            Place::Zip(..) => None,
        }
    }

    /// The name without folders.
    pub fn base(&self) -> &str {
        self.name.rsplit('/').next().unwrap_or_default()
    }

    /// The name without its extension.
    pub fn stem(&self) -> &str {
        let extension = self.base().rfind('.').map_or(0, |dot| self.base().len() - dot);
        &self.name[..self.name.len() - extension]
    }

    /// Whether its name has none.
    pub fn lacks_extension(&self) -> bool {
        !self.base().contains('.')
    }

    pub fn has_extension(&self, extensions: &[&str]) -> bool {
        let own = self.name[self.stem().len()..].trim_start_matches('.');
        extensions.iter().any(|extension| own.eq_ignore_ascii_case(extension))
    }

    pub fn error(&self, problem: impl Into<Message>) -> FileError {
        FileError::new(&self.file, problem)
    }

    pub fn bytes(&self) -> Result<Vec<u8>> {
        self.open(|reader, size| self.room.read_to_end(&self.file, reader, size as usize))
    }

    /// The first bytes.
    pub fn start(&self, count: usize) -> Result<Vec<u8>> {
        self.open(|reader, _| self.room.read_to_end(&self.file, reader.take(count as u64), 0))
    }

    pub fn text<T>(&self, read: impl FnOnce(Text<'_>) -> Result<T>) -> Result<T> {
        self.open(|reader, _| read(Text::new(&self.file, reader, &self.room)))
    }

    /// `read` also gets the size that the file declares, before any gunzipping.
    fn open<T>(&self, read: impl FnOnce(&mut dyn Read, u64) -> Result<T>) -> Result<T> {
        let failed = |error: &dyn std::fmt::Display| FileError::unreadable(&self.file, error);
        let unpack = |reader: &mut dyn Read, size: u64| match self.gzipped {
            _ if size > MAX_FILE_BYTES => Err(failed(&too_large())),
            true => read(&mut Unpacked { reader: MultiGzDecoder::new(reader), left: MAX_FILE_BYTES }, size),
            false => read(&mut Unpacked { reader, left: MAX_FILE_BYTES }, size),
        };
        match &self.place {
            Place::Disk(path) => {
                let mut file = File::open(path).map_err(|error| failed(&error))?;
                let size = file.metadata().map_err(|error| failed(&error))?.len();
                unpack(&mut file, size)
            }
            Place::Zip(archive, index) => {
                let mut archive = archive.clone();
                let mut file = archive.by_index(*index).map_err(|error| failed(&error))?;
                let size = file.size();
                unpack(&mut file, size)
            }
        }
    }
}

/// macOS adds a hidden twin of every file, and editors leave theirs.
fn is_hidden(name: &str) -> bool {
    name == "__MACOSX" || name.starts_with('.') || name.starts_with("~$")
}

fn list(folder: &Path, prefix: &str, depth: usize, room: &Arc<Room>, entries: &mut Vec<Entry>) -> Result<()> {
    let failed = |error| FileError::unreadable(folder.display(), error);
    for found in fs::read_dir(folder).map_err(failed)? {
        let found = found.map_err(failed)?;
        let (path, name) = (found.path(), found.file_name());
        match name.to_string_lossy() {
            name if is_hidden(&name) => {}
            name if !path.is_dir() => {
                entries.push(Entry::new(&path, &format!("{prefix}{name}"), Place::Disk(path.clone()), room))
            }
            name if depth > 0 => list(&path, &format!("{prefix}{name}/"), depth - 1, room, entries)?,
            _ => {}
        }
    }
    Ok(())
}

fn too_large() -> io::Error {
    io::Error::other(format!("it is past the limit of {} GiB a file, unpacked; split it", MAX_FILE_BYTES >> 30))
}

/// Holds a stream to the limit, whatever size it declares.
struct Unpacked<R> {
    reader: R,
    left: u64,
}

impl<R: Read> Read for Unpacked<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.reader.read(buffer).map_err(|error| match error.kind() {
            io::ErrorKind::UnexpectedEof | io::ErrorKind::InvalidData | io::ErrorKind::InvalidInput => {
                io::Error::other(format!("it is damaged or cut short ({error}); copy or fetch it again"))
            }
            _ => error,
        })?;
        self.left = self.left.checked_sub(count as u64).ok_or_else(too_large)?;
        Ok(count)
    }
}

/// A file that each clone opens for itself, so that threads share an archive's index but no position.
struct Reopened {
    path: Arc<Path>,
    file: Option<BufReader<File>>,
}

impl Reopened {
    fn file(&mut self) -> io::Result<&mut BufReader<File>> {
        match &mut self.file {
            Some(file) => Ok(file),
            closed => Ok(closed.insert(BufReader::new(File::open(&self.path)?))),
        }
    }
}

impl Clone for Reopened {
    fn clone(&self) -> Self {
        Self { path: self.path.clone(), file: None }
    }
}

impl Read for Reopened {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file()?.read(buffer)
    }
}

impl Seek for Reopened {
    fn seek(&mut self, position: SeekFrom) -> io::Result<u64> {
        self.file()?.seek(position)
    }
}
