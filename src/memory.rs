//! The memory budget, and large allocations that can fail.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use ndarray::Array3;

use crate::error::{Error, GraphId};

/// The system is not asked about less than this: asking takes longer than filling it.
const UNMEASURED: u64 = 32 << 20;
/// Small allocations are not counted. This share of the system's memory is left to them.
const RESERVE_SHARE: u64 = 16;
/// A thread keeps scratch of up to this many bytes from one block to the next, and gives larger scratch back.
pub(crate) const KEPT_SCRATCH: f64 = (4 << 20) as f64;

/// Bytes that were wanted and could not be had.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Shortage {
    pub needed: u128,
    pub available: u64,
}

impl Shortage {
    /// For an allocation that failed although the budget had room for it.
    pub fn refused_by_system(needed: usize) -> Self {
        Self { needed: needed as u128, available: available().min(needed as u64) }
    }

    pub fn of_result(self) -> Error {
        Error::TooLarge { needed: self.needed, available: self.available }
    }

    pub fn of_graph(self, graph: GraphId) -> Error {
        Error::OutOfMemory { needed: self.needed, available: self.available, graph }
    }
}

/// What all threads and requests of one kernel may hold at a time. Clones share it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Budget {
    limit: Option<u64>,
    account: Arc<Mutex<Account>>,
}

#[derive(Debug, Default)]
struct Account {
    held: u64,
    /// What the system had before anything large was held. It is measured anew whenever nothing is.
    system: Option<u64>,
}

/// Bytes that count against a budget until this is dropped.
#[derive(Debug)]
#[must_use]
pub(crate) struct Held {
    budget: Budget,
    bytes: u64,
}

impl Budget {
    pub fn new(limit: Option<u64>) -> Self {
        Self { limit, account: Arc::default() }
    }

    fn account(&self) -> MutexGuard<'_, Account> {
        self.account.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The whole budget, as far as it matters to someone who wants so many bytes of it.
    fn total(&self, account: &mut Account, wanted: u128) -> u64 {
        let system = match account.system {
            None if wanted <= UNMEASURED.into() => u64::MAX,
            None => available() / RESERVE_SHARE * (RESERVE_SHARE - 1),
            Some(known) => known,
        };
        account.system = Some(system).filter(|&system| account.held > 0 && system < u64::MAX);
        system.min(self.limit.unwrap_or(u64::MAX))
    }

    /// So many bytes, or the caller's limit if that is less. The system has no say, so that the answer never changes.
    pub fn share(&self, bytes: usize) -> usize {
        self.limit.map_or(bytes, |limit| limit.min(bytes as u64) as usize)
    }

    /// A budget of its own, for what the caller's limit leaves beside so many bytes that are in use already.
    #[cfg(feature = "evaluate")]
    pub fn beside(&self, bytes: usize) -> Self {
        Self::new(self.limit.map(|limit| limit.saturating_sub(bytes as u64)))
    }

    /// Whether so many bytes could be had if nothing else were held. Plans rest on this, and so on no race of threads.
    pub fn has_room_for(&self, bytes: f64) -> bool {
        bytes <= self.limit.unwrap_or(u64::MAX).min(UNMEASURED) as f64
            || bytes <= self.total(&mut self.account(), bytes as u128) as f64
    }

    pub fn hold(&self, bytes: f64) -> Result<Held, Shortage> {
        let (mut account, needed) = (self.account(), bytes as u128);
        let wanted = needed.saturating_add(account.held.into());
        let total = self.total(&mut account, wanted);
        if wanted > total.into() {
            return Err(Shortage { needed, available: total.saturating_sub(account.held) });
        }
        account.held += needed as u64;
        account.system = account.system.or((wanted > UNMEASURED.into()).then_some(total));
        Ok(Held { budget: self.clone(), bytes: needed as u64 })
    }

    /// A zeroed result, which counts against the budget for as long as the second value lives.
    pub fn zeroed(&self, shape: (usize, usize, usize)) -> Result<(Array3<f64>, Held), Error> {
        let bytes = shape.0 as f64 * shape.1 as f64 * shape.2 as f64 * size_of::<f64>() as f64;
        let held = self.hold(bytes).map_err(Shortage::of_result)?;
        let mut values = bytemuck::try_zeroed_vec(shape.0 * shape.1 * shape.2)
            .map_err(|()| Shortage::refused_by_system(bytes as usize).of_result())?;
        ask_for_huge_pages::<f64>(&mut values);
        Ok((Array3::from_shape_vec(shape, values).expect("the vector has the shape's length"), held))
    }
}

impl Held {
    pub fn bytes(&self) -> f64 {
        self.bytes as f64
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        let mut account = self.budget.account();
        account.held -= self.bytes;
        account.system = account.system.filter(|_| account.held > 0);
    }
}

/// Empties `values` and makes room for `count` of them.
pub(crate) fn clear_and_reserve<T>(values: &mut Vec<T>, count: usize) -> Result<(), Shortage> {
    values.clear();
    if values.capacity() < count {
        // Freeing first halves the peak.
        *values = Vec::new();
        values
            .try_reserve_exact(count)
            .map_err(|_| Shortage::refused_by_system(count.saturating_mul(size_of::<T>())))?;
    }
    Ok(())
}

/// The bytes that this process can still have, under the limits of its container and of `ulimit`.
pub(crate) fn available() -> u64 {
    let Ok(mut system) = sysinfo::System::new() else { return under_ulimit() };
    system.refresh_memory();
    // A batch system limits the job's own group, and a container the group at its root.
    let own = sysinfo::Pid::from_u32(std::process::id());
    let nothing = sysinfo::ProcessRefreshKind::nothing();
    let _ = system.refresh_processes_specifics(sysinfo::ProcessesToUpdate::Some(&[own]), false, nothing);
    let groups =
        system.process(own).and_then(sysinfo::Process::cgroup_limits).into_iter().chain(system.cgroup_limits());
    // A container's page cache can be reclaimed, so its limit counts less only what is resident.
    let in_container = groups.map(|limits| limits.total_memory.saturating_sub(limits.rss)).min().unwrap_or(u64::MAX);
    let free = match system.available_memory() {
        0 => u64::MAX,
        free => free + system.free_swap(),
    };
    free.min(in_container).min(under_ulimit())
}

/// What `ulimit -v` and `ulimit -d` leave. Only Linux enforces them.
fn under_ulimit() -> u64 {
    let number_after = |file: &str, heading: &str| {
        let text = std::fs::read_to_string(file).ok()?;
        text.lines().find_map(|line| line.strip_prefix(heading))?.split_whitespace().next()?.parse::<u64>().ok()
    };
    let left = |(limit, used): (&str, &str)| {
        Some(number_after("/proc/self/limits", limit)?.saturating_sub(1024 * number_after("/proc/self/status", used)?))
    };
    [("Max address space", "VmSize:"), ("Max data size", "VmData:")]
        .into_iter()
        .filter_map(left)
        .min()
        .unwrap_or(u64::MAX)
}

/// After gigabytes in smaller pieces are freed. glibc would keep their pages, and not use them for one large piece.
pub(crate) fn give_back_free_pages() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it takes the allocator's own locks, and touches only memory that is free.
    unsafe {
        libc::malloc_trim(0);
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
