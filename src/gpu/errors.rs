//! Catches what a device reports.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe, catch_unwind};
use std::sync::Once;

use pollster::block_on;
use wgpu::ErrorFilter;

/// What went wrong on the device. The work goes elsewhere, and the report says why.
pub(crate) type GpuFault = String;

thread_local! {
    static IS_GUARDED: Cell<bool> = const { Cell::new(false) };
}

/// Runs device calls so that no error reaches the owner's handlers. wgpu reports a lost device only by panicking.
/// Such a panic is caught and not printed, while all others go on to the program's own hook.
pub(super) fn guarded<T>(device: &wgpu::Device, calls: impl FnOnce() -> Result<T, GpuFault>) -> Result<T, GpuFault> {
    static QUIET: Once = Once::new();
    QUIET.call_once(|| {
        let hook = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if !IS_GUARDED.get() {
                hook(info);
            }
        }));
    });
    let filters = [ErrorFilter::Internal, ErrorFilter::OutOfMemory, ErrorFilter::Validation];
    let (scopes, was_guarded) = (filters.map(|filter| device.push_error_scope(filter)), IS_GUARDED.replace(true));
    let outcome = catch_unwind(AssertUnwindSafe(calls)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Err(text.unwrap_or("the driver failed").into())
    });
    IS_GUARDED.set(was_guarded);
    let errors: Vec<_> = scopes.into_iter().rev().filter_map(|scope| block_on(scope.pop())).collect();
    let outcome = errors.last().map_or(outcome, |error| Err(error.to_string()));
    outcome.map_err(|fault| fault.split_whitespace().collect::<Vec<_>>().join(" "))
}
