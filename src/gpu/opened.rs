//! The GPUs that a process opens once and keeps, with their compiled shaders, for as long as it lives.

use std::ffi::OsString;
use std::sync::{Mutex, PoisonError};

use super::device::{Gpu, chosen_adapters, is_forked};
use crate::error::Result;

/// No GPU and no error means that the machine has none but software adapters.
pub(crate) type Opened = Result<Vec<Gpu>>;

struct Entry {
    environment: [Option<OsString>; 3],
    with_software: bool,
    gpus: Opened,
}

static OPENED: Mutex<Vec<Entry>> = Mutex::new(Vec::new());

fn environment() -> [Option<OsString>; 3] {
    ["SUSAN_GPU", "WGPU_ADAPTER_NAME", "WGPU_BACKEND"].map(std::env::var_os)
}

fn find(entries: &[Entry], with_software: bool) -> Option<Opened> {
    let (environment, is_hardware) = (environment(), |gpu: &Gpu| !gpu.summary().software);
    let serves = |entry: &&Entry| match &entry.gpus {
        Ok(gpus) if gpus.iter().any(Gpu::has_failed) => false,
        Ok(gpus) if !gpus.is_empty() && gpus.iter().all(is_hardware) => true,
        _ => entry.with_software == with_software,
    };
    entries.iter().filter(|entry| entry.environment == environment).find(serves).map(|entry| entry.gpus.clone())
}

/// What [`open_for_process`] would give, if that needs no waiting.
pub(crate) fn already_open(with_software: bool) -> Option<Opened> {
    match is_forked() {
        true => Some(open(with_software)),
        false => find(&OPENED.try_lock().ok()?, with_software),
    }
}

/// The best adapter, or those that `SUSAN_GPU` names. One that has failed is opened anew.
pub(crate) fn open_for_process(with_software: bool) -> Opened {
    // A forked process may have inherited the lock as taken.
    if is_forked() {
        return open(with_software);
    }
    let mut entries = OPENED.lock().unwrap_or_else(PoisonError::into_inner);
    find(&entries, with_software).unwrap_or_else(|| {
        let gpus = open(with_software);
        entries.push(Entry { environment: environment(), with_software, gpus: gpus.clone() });
        gpus
    })
}

fn open(with_software: bool) -> Opened {
    if is_forked() && !with_software {
        return Ok(Vec::new());
    }
    chosen_adapters(with_software)?.iter().map(Gpu::on).collect()
}
