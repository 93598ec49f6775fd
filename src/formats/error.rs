//! What is wrong with a file, and where.

use std::fmt;

use crate::message::{Message, message};

/// A file that cannot be read or written, with the place and the remedy.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub struct FileError {
    /// The file; inside an archive, `archive/entry`.
    pub file: String,
    /// The line, from 1.
    pub line: Option<usize>,
    /// What is wrong, and what to do.
    pub problem: Message,
}

pub(super) type Result<T, E = FileError> = std::result::Result<T, E>;

impl FileError {
    /// The place and the problem, with the options that it names as data.
    pub fn message(&self) -> Message {
        let line = self.line.map(|line| format!(", line {line}")).unwrap_or_default();
        message![self.file.as_str(), line, ": ", &self.problem]
    }

    pub(super) fn new(file: impl fmt::Display, problem: impl Into<Message>) -> Self {
        Self { file: file.to_string(), line: None, problem: problem.into() }
    }

    pub(super) fn unreadable(file: impl fmt::Display, cause: impl fmt::Display) -> Self {
        Self::new(file, format!("cannot be read: {cause}"))
    }

    /// With more words after the problem.
    pub(super) fn saying(self, more: impl Into<Message>) -> Self {
        Self { problem: self.problem.then(more), ..self }
    }

    pub(super) fn at(self, line: usize) -> Self {
        Self { line: Some(line), ..self }
    }
}

impl fmt::Display for FileError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.message().fmt(f)
    }
}

/// Part of a file as a message shows it: short, and with control characters escaped.
pub(super) fn quoted(text: impl AsRef<[u8]>) -> String {
    let text = text.as_ref();
    let shown = text.len().min(60);
    format!("{:?}{}", String::from_utf8_lossy(&text[..shown]), if shown < text.len() { "…" } else { "" })
}

/// The first few of some names.
pub(super) fn listed(names: impl IntoIterator<Item: AsRef<[u8]>>) -> String {
    let mut names = names.into_iter();
    let shown: Vec<String> = names.by_ref().take(12).map(quoted).collect();
    match names.count() {
        _ if shown.is_empty() => "none".into(),
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}
