//! Large allocations.

use ndarray::Array3;

use crate::{Error, Result};

/// Asking the system how much memory is free takes longer than filling a smaller result.
const CHECK_FROM: u128 = 1 << 28;

/// A zeroed result, or a refusal if memory cannot hold it.
pub(crate) fn zeroed(shape: (usize, usize, usize)) -> Result<Array3<f64>> {
    let needed = shape.0 as u128 * shape.1 as u128 * shape.2 as u128 * size_of::<f64>() as u128;
    let available = if needed < CHECK_FROM { u64::MAX } else { available() };
    let values = (needed <= available.into()).then(|| bytemuck::try_zeroed_vec(shape.0 * shape.1 * shape.2).ok());
    let mut values = values.flatten().ok_or(Error::TooLarge { needed, available })?;
    ask_for_huge_pages::<f64>(&mut values);
    Ok(Array3::from_shape_vec(shape, values).expect("the vector has the shape's length"))
}

/// Bytes that this process can still take.
pub(crate) fn available() -> u64 {
    let number = |file: &str, name: &str| -> Option<u64> {
        let text = std::fs::read_to_string(file).ok()?;
        text.lines().find_map(|line| line.strip_prefix(name))?.split_whitespace().next()?.parse().ok()
    };
    let limit = number("/proc/self/limits", "Max address space").zip(number("/proc/self/status", "VmSize:"));
    limit.map_or(u64::MAX, |(limit, used)| limit.saturating_sub(used << 10)).min(available_memory())
}

fn available_memory() -> u64 {
    let Ok(mut system) = sysinfo::System::new() else { return u64::MAX };
    system.refresh_memory();
    // A container's page cache can be reclaimed, so its limit counts less only what is resident.
    let in_container = system.cgroup_limits().map_or(u64::MAX, |limits| limits.total_memory.saturating_sub(limits.rss));
    match system.available_memory() {
        0 => u64::MAX,
        free => (free + system.free_swap()).min(in_container),
    }
}

/// Faulting fresh memory in by small pages can cost more than the arithmetic that fills it.
pub(crate) fn ask_for_huge_pages<T>(_values: &mut [T]) {
    #[cfg(target_os = "linux")]
    {
        const HUGE_PAGE: usize = 2 << 20;
        let start = _values.as_mut_ptr().cast::<u8>();
        let skipped = start.align_offset(HUGE_PAGE);
        let whole_pages = size_of_val(_values).saturating_sub(skipped) / HUGE_PAGE;
        if whole_pages > 0 {
            // SAFETY: the range lies inside the slice, and this advice changes neither its contents nor its mapping.
            unsafe { libc::madvise(start.add(skipped).cast(), whole_pages * HUGE_PAGE, libc::MADV_HUGEPAGE) };
        }
    }
}
