//! The memory that reading may take. A few compressed bytes can stand for more than the machine holds, and an
//! allocation that fails aborts the process, so readers claim memory before they take it.
//!
//! A claim is a generous estimate. Claims only use up a credit, and when that is spent the system is asked what is
//! really left. So estimates do not add up to a refusal, and what was freed counts again.

use std::io::Read;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::error::{FileError, Result};
use crate::error::Bytes;
use crate::memory;

/// Asking the system takes longer than reading a file whose claims stay below this.
const FIRST_CREDIT: u64 = 64 << 20;
/// Left free for what nobody claims: buffers, messages and the allocator's own slack.
const RESERVE: u64 = 64 << 20;
/// A credit is this part of what is free, which leaves room for claims that other threads have not yet taken.
const CREDIT_DIVISOR: u64 = 4;
/// A graph with no edges, with its name and class or the reason why it is unreadable.
pub(super) const GRAPH_BYTES: usize = 1024;
/// An edge while its graph is built: its row, its ends, and both arcs in two sorted orders.
const EDGE_BYTES: usize = 80;
/// A vertex meanwhile: its row and three offsets.
const VERTEX_BYTES: usize = 32;
/// A weight, label or attribute meanwhile: as listed, for both arcs, and for both again under a threshold.
const VALUE_BYTES: usize = 40;
/// A whole file is read in pieces that fit the processor's cache.
const PIECE_BYTES: usize = 1 << 17;

/// The claims of one data set or model.
pub(crate) struct Room {
    path: String,
    credit: AtomicU64,
    growth_credit: AtomicU64,
    /// All claims for growth so far.
    grown: AtomicU64,
    /// Claims for work that is under way.
    lent: AtomicU64,
    free_at_first: OnceLock<u64>,
    refusal: OnceLock<FileError>,
}

/// The bytes that building a graph takes. Each part is a number of rows, with the values that each row has.
pub(super) fn to_build(vertices: (usize, usize), edges: (usize, usize)) -> usize {
    let part = |(rows, values): (usize, usize), bytes: usize| rows.saturating_mul(bytes + values * VALUE_BYTES);
    part(vertices, VERTEX_BYTES).saturating_add(part(edges, EDGE_BYTES)).saturating_add(GRAPH_BYTES)
}

impl Room {
    pub fn new(path: impl ToString) -> Self {
        Self {
            path: path.to_string(),
            credit: FIRST_CREDIT.into(),
            growth_credit: FIRST_CREDIT.into(),
            grown: 0.into(),
            lent: 0.into(),
            free_at_first: OnceLock::new(),
            refusal: OnceLock::new(),
        }
    }

    /// Claims memory whose size is known.
    pub fn claim(&self, bytes: usize) -> Result<()> {
        self.spend(bytes as u64, false)
    }

    /// Claims memory for collections that grow as a file goes on. Any of them may double, so as much must stay free
    /// as has been taken.
    pub fn grow(&self, bytes: usize) -> Result<()> {
        self.grown.fetch_add(bytes as u64, Relaxed);
        self.spend(bytes as u64, true)
    }

    /// Claims memory for as long as `work` runs, beside the work of other threads.
    pub fn lend<T>(&self, bytes: usize, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.claim(bytes)?;
        self.lent.fetch_add(bytes as u64, Relaxed);
        let outcome = work();
        self.lent.fetch_sub(bytes as u64, Relaxed);
        outcome
    }

    /// Makes room for `more` values, at least doubling the vector if it has to grow.
    #[inline]
    pub fn reserve<T>(&self, values: &mut Vec<T>, more: usize) -> Result<()> {
        if values.capacity() - values.len() >= more {
            return Ok(());
        }
        let more = more.max(values.len());
        let bytes = more.saturating_mul(size_of::<T>());
        self.claim(bytes)?;
        values.try_reserve_exact(more).map_err(|_| self.refuse(bytes as u64, memory::available()))
    }

    /// All the bytes of `file`, of which `expected` are reserved at once.
    pub fn read_to_end(&self, file: &str, mut reader: impl Read, expected: usize) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.reserve(&mut bytes, expected.saturating_add(PIECE_BYTES))?;
        loop {
            self.reserve(&mut bytes, PIECE_BYTES)?;
            let piece = reader.by_ref().take(PIECE_BYTES as u64).read_to_end(&mut bytes);
            if piece.map_err(|error| FileError::unreadable(file, error))? < PIECE_BYTES {
                return Ok(bytes);
            }
        }
    }

    /// A refused claim ends the whole read, even where a reader took it for one graph's fault and went on.
    pub fn unless_refused<T>(&self, outcome: Result<T>) -> Result<T> {
        self.refusal.get().map_or(outcome, |refusal| Err(refusal.clone()))
    }

    /// Fails once any claim has been refused.
    pub fn check(&self) -> Result<()> {
        self.unless_refused(Ok(()))
    }

    fn spend(&self, bytes: u64, may_double: bool) -> Result<()> {
        self.check()?;
        let credit = if may_double { &self.growth_credit } else { &self.credit };
        if credit.try_update(Relaxed, Relaxed, |left| left.checked_sub(bytes)).is_ok() {
            return Ok(());
        }
        let free = memory::available();
        // Other processes take memory too, so what is gone counts only as far as it was claimed.
        let doubling = self.taken(free).min(self.grown.load(Relaxed));
        let needed = bytes.saturating_add(self.lent.load(Relaxed) + RESERVE);
        let asked = needed.saturating_add(if may_double { doubling } else { 0 });
        if asked > free {
            return Err(self.refuse(asked, free));
        }
        self.credit.store((free - needed) / CREDIT_DIVISOR, Relaxed);
        self.growth_credit.store((free - needed).saturating_sub(doubling) / CREDIT_DIVISOR, Relaxed);
        Ok(())
    }

    fn taken(&self, free: u64) -> u64 {
        self.free_at_first.get_or_init(|| free).saturating_sub(free)
    }

    #[cold]
    fn refuse(&self, asked: u64, free: u64) -> FileError {
        let taken = u128::from(self.taken(free));
        let (needed, available) = (Bytes(taken + u128::from(asked)), Bytes(taken + u128::from(free)));
        let problem = format!(
            "needs {needed} of memory or more to be read, and {available} is available; split it, leave out \
             what it repeats, or raise the limit that the system sets"
        );
        self.refusal.get_or_init(|| FileError::new(&self.path, problem)).clone()
    }
}
