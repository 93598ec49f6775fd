//! Catches what a device reports.

use std::panic::{AssertUnwindSafe, catch_unwind};

use pollster::block_on;
use wgpu::ErrorFilter;

/// What went wrong on the device. The work goes to the CPU, and the report says why.
pub(crate) type GpuFault = String;

/// Runs device calls so that no error reaches the owner's handlers. wgpu reports some driver
/// faults only by panicking, and those are caught too.
pub(super) fn guarded<T>(device: &wgpu::Device, calls: impl FnOnce() -> Result<T, GpuFault>) -> Result<T, GpuFault> {
    let filters = [ErrorFilter::Internal, ErrorFilter::OutOfMemory, ErrorFilter::Validation];
    let scopes = filters.map(|filter| device.push_error_scope(filter));
    let outcome = catch_unwind(AssertUnwindSafe(calls)).unwrap_or_else(|_| Err("the driver failed".into()));
    let errors: Vec<_> = scopes.into_iter().rev().filter_map(|scope| block_on(scope.pop())).collect();
    match errors.last() {
        Some(error) => Err(error.to_string().split_whitespace().collect::<Vec<_>>().join(" ")),
        None => outcome,
    }
}
