//! Messages, the progress bar and Ctrl-C.

use std::fmt::Display;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use susan_kernel::formats::Destination;
use susan_kernel::{Message, Monitor};

use crate::{Failure, flags};

/// A message on standard error. If nobody is listening, that is no reason to fail.
pub fn say(message: impl Display) {
    let _ = writeln!(io::stderr(), "{message}");
}

pub fn note(message: &Message) {
    say(format_args!("note: {}", flags::spelled(message)));
}

/// A result on standard output, whose reader may stop early, as `head` does.
pub fn print(text: impl Display) -> Result<(), Failure> {
    unless_unread(writeln!(io::stdout(), "{text}"))
}

/// The failure of a write, unless its reader has stopped.
pub fn unless_unread(written: io::Result<()>) -> Result<(), Failure> {
    match written {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

/// A bar that shows only on a terminal, and the monitor that moves it. `count` is a template of indicatif's.
pub fn progress(count: &str) -> (ProgressBar, Monitor) {
    let style =
        ProgressStyle::with_template(&format!("{{wide_bar}} {count}, {{eta}} left")).expect("the template is valid");
    let bar = ProgressBar::no_length().with_style(style).with_finish(ProgressFinish::AndClear);
    let moved = bar.downgrade();
    let monitor = Monitor::new().on_progress(move |progress| {
        if let Some(bar) = moved.upgrade().filter(|bar| !bar.is_hidden()) {
            if bar.length() != Some(progress.total) {
                bar.set_length(progress.total);
            }
            bar.set_position(progress.done);
        }
    });
    (bar, monitor)
}

/// A destination whose unfinished file Ctrl-C or a polite kill removes again.
pub fn destination(path: &Path) -> Result<Destination, Failure> {
    static UNFINISHED: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());
    // Held until the file's name is known, so that no signal falls between.
    let mut unfinished = UNFINISHED.lock().map_err(|error| error.to_string())?;
    if unfinished.is_empty() {
        ctrlc::set_handler(|| {
            UNFINISHED.lock().iter().flat_map(|paths| paths.iter()).for_each(|path| drop(std::fs::remove_file(path)));
            say("\ninterrupted");
            std::process::exit(130);
        })?;
    }
    let destination = Destination::create(path)?;
    unfinished.push(destination.temporary_path().to_owned());
    Ok(destination)
}

/// A [`destination`] for CSV.
pub fn table_destination(path: &Path) -> Result<Destination, Failure> {
    match path.extension().is_none_or(|extension| extension.eq_ignore_ascii_case("csv")) {
        true => destination(path),
        false => Err(format!("{} will hold a table with commas; name it .csv", path.display()).into()),
    }
}

/// Refuses outputs that would replace an input or each other.
pub fn protect<'a>(outputs: &[&PathBuf], inputs: impl IntoIterator<Item = &'a PathBuf>) -> Result<(), Failure> {
    let resolved = |path: &Path| {
        let whole = std::path::absolute(path).ok()?;
        path.canonicalize().ok().or_else(|| Some(whole.parent()?.canonicalize().ok()?.join(whole.file_name()?)))
    };
    let mut targets = Vec::new();
    for (output, target) in outputs.iter().filter_map(|output| Some((output, resolved(output)?))) {
        if targets.contains(&target) {
            return Err(format!("two outputs name the same file, {}; give each its own", output.display()).into());
        }
        targets.push(target);
    }
    match inputs.into_iter().find(|input| input.canonicalize().is_ok_and(|input| targets.contains(&input))) {
        Some(input) => Err(format!("{} is an input; choose another output", input.display()).into()),
        None => Ok(()),
    }
}
