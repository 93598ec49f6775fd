//! Writes a file beside its destination and moves it there whole.

use std::fs;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use super::FileError;

/// A path that is known to be writable. Until [`write`](Self::write) has succeeded, a file that is already
/// there is untouched; dropping this leaves nothing behind.
#[derive(Debug)]
pub struct Destination {
    pub(super) given: PathBuf,
    pub(super) path: PathBuf,
    temporary: NamedTempFile,
}

impl Destination {
    /// Call it before computing.
    pub fn create(given: impl AsRef<Path>) -> Result<Self, FileError> {
        let given = given.as_ref().to_owned();
        let failed = |problem: String| FileError::new(given.display(), problem);
        // A link keeps pointing where it did.
        let path = fs::canonicalize(&given).unwrap_or_else(|_| given.clone());
        let existing = fs::metadata(&path).ok();
        if existing.as_ref().is_some_and(|existing| !existing.is_file() || existing.permissions().readonly()) {
            return Err(failed("exists and is not a file that can be replaced; choose another output".into()));
        }
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
        let created =
            builder.prefix(".susan-").suffix(".unfinished").tempfile_in(folder_of(&path)).and_then(|temporary| {
                existing
                    .map_or(Ok(()), |existing| temporary.as_file().set_permissions(existing.permissions()))
                    .map(|()| temporary)
            });
        let temporary =
            created.map_err(|error| failed(format!("cannot be written ({}); choose another output", error.kind())))?;
        Ok(Self { given, path, temporary })
    }

    /// The file that is being written, for a signal handler to remove.
    pub fn temporary_path(&self) -> &Path {
        self.temporary.path()
    }

    /// Lets `fill` write the whole file, and then puts it in place.
    pub fn write(self, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), FileError> {
        self.stage(fill)?.commit()
    }

    /// The first half of [`write`](Self::write), for files that must appear together or not at all.
    pub fn stage(self, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<Staged, FileError> {
        let write = || {
            let mut file = BufWriter::new(self.temporary.as_file());
            fill(&mut file).and_then(|()| file.flush())?;
            // The old file must outlast a crash that the new one has not reached the disk before.
            if self.path.exists() { self.temporary.as_file().sync_all() } else { Ok(()) }
        };
        write().map_err(|error| unwritten(&self.given, error))?;
        Ok(Staged(self))
    }

    /// Gives up the temporary file for one that is written under a lasting name, and returns the permissions that it had.
    pub(super) fn release(self) -> io::Result<fs::Permissions> {
        Ok(self.temporary.as_file().metadata()?.permissions())
    }
}

/// A whole file that is not yet in its place. Dropping this leaves nothing behind.
#[derive(Debug)]
#[must_use]
pub struct Staged(Destination);

impl Staged {
    /// Puts it in place.
    pub fn commit(self) -> Result<(), FileError> {
        let Destination { given, path, temporary } = self.0;
        temporary.persist(&path).map(drop).map_err(|failed| unwritten(&given, failed.error))
    }
}

fn unwritten(file: &Path, cause: io::Error) -> FileError {
    FileError::new(file.display(), format!("cannot be written ({cause}); nothing was changed"))
}

pub(super) fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
