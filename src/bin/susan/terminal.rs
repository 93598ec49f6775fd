//! Messages, the progress bar and Ctrl-C.

use std::fmt::Display;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use susan_kernel::Monitor;
use susan_kernel::formats::{Output, OutputFormat};

use crate::Failure;

/// A message on standard error. If nobody is listening, that is no reason to fail.
pub fn say(message: impl Display) {
    let _ = writeln!(io::stderr(), "{message}");
}

/// A result on standard output, whose reader may stop early, as `head` does.
pub fn print(text: impl Display) -> Result<(), Failure> {
    match writeln!(io::stdout(), "{text}") {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

/// A bar that shows only on a terminal, and the monitor that moves it.
pub fn progress() -> (ProgressBar, Monitor) {
    let style = ProgressStyle::with_template("{wide_bar} {human_pos}/{human_len} pairs, {eta} left")
        .expect("the template is valid");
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

/// The output, which Ctrl-C or a polite kill removes again while it is unfinished.
pub fn create_output(path: &Path, format: Option<OutputFormat>) -> Result<Output, Failure> {
    static UNFINISHED: Mutex<Option<PathBuf>> = Mutex::new(None);
    // Held until the file's name is known, so that no signal falls between.
    let mut unfinished = UNFINISHED.lock().map_err(|error| error.to_string())?;
    ctrlc::set_handler(|| {
        if UNFINISHED.lock().is_ok_and(|path| path.as_ref().is_some_and(|path| std::fs::remove_file(path).is_ok())) {
            say("\ninterrupted; nothing was written");
        }
        std::process::exit(130);
    })?;
    let output = Output::create(path, format)?;
    *unfinished = Some(output.temporary_path().to_owned());
    Ok(output)
}

/// Refuses an output that would replace one of the inputs.
pub fn protect_inputs<'a>(output: &Path, inputs: impl IntoIterator<Item = &'a Path>) -> Result<(), Failure> {
    let target = output.canonicalize().ok();
    match inputs.into_iter().find(|input| target.is_some() && input.canonicalize().ok() == target) {
        Some(input) => Err(format!("{} is an input; choose another output", input.display()).into()),
        None => Ok(()),
    }
}
