//! The last field of a saved model: a SHA-256 of the text before it.
//!
//! It covers the text and not the parsed values, so it holds whatever fields later releases add. White space does
//! not count, so a file may be indented or have its line ends changed.

use std::io::{self, Write};

use sha2::{Digest, Sha256};

const KEY: &str = "\"checksum\"";

/// The text from the key to the end of the object.
fn ending(before: &[u8]) -> String {
    let mut hash = Sha256::new();
    before.split(u8::is_ascii_whitespace).for_each(|word| hash.update(word));
    let digits: String = hash.finalize().iter().map(|byte| format!("{byte:02x}")).collect();
    format!("{KEY}:\"{digits}\"}}")
}

/// Writes a JSON object that has fields, with the checksum as one more.
pub(super) fn write(mut object: Vec<u8>, mut writer: impl Write) -> io::Result<()> {
    object.pop();
    object.push(b',');
    writer.write_all(&object)?;
    writer.write_all(ending(&object).as_bytes())
}

pub(super) fn holds(text: &[u8]) -> bool {
    text.windows(KEY.len()).rposition(|word| word == KEY.as_bytes()).is_some_and(|at| {
        text[at..].iter().copied().filter(|byte| !byte.is_ascii_whitespace()).eq(ending(&text[..at]).bytes())
    })
}
