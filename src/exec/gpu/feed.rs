//! One GPU in a run: the batches that it has, and how fast it has been.

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::config::Fault;
use crate::exec::queue::Task;
use crate::gpu::{Gpu, Running};
use crate::memory::Held;
use crate::routes::gpu::Placed;

/// The multiply-adds of a batch, and of one submission. The first takes a laptop's GPU a millisecond, and the most is
/// far below the two seconds after which Windows resets any GPU that has earned it.
const BATCH_WORK: Range<f64> = (1u64 << 25) as f64..(1u64 << 33) as f64;
/// Seconds from a batch's start to its end, with the others that are under way beside it.
const BATCH_SECONDS: f64 = 0.05;
/// Batches under way: one runs, one waits behind it, and one is on its way there or back.
const DEPTH: usize = 3;
/// A GPU has this long to show its speed, since drivers do some of their compiling in the first dispatch.
const TRIAL_SECONDS: f64 = 0.15;

/// Work and the time that it took.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Pace {
    pub entries: f64,
    pub seconds: f64,
}

impl Pace {
    pub fn add(&mut self, entries: f64, time: Duration) {
        (self.entries, self.seconds) = (self.entries + entries, self.seconds + time.as_secs_f64());
    }

    /// Entries a second, once there are any.
    pub fn rate(self) -> Option<f64> {
        (self.seconds > 0.0).then(|| self.entries / self.seconds)
    }
}

/// A batch that is under way.
pub(super) struct Pending {
    pub running: Running,
    /// Those that the CPU has not taken back.
    pub jobs: Vec<(Task, Placed)>,
    pub entries: f64,
    pub work: f64,
    pub fault: Option<Fault>,
    pub _held: Vec<Held>,
}

/// The results of a batch, while some of its jobs still need them.
pub(super) struct Outcome {
    pub feed: usize,
    pub results: Vec<Vec<u64>>,
    pub fault: Option<Fault>,
    pub _held: Vec<Held>,
}

/// Some jobs of a batch that has come back, with their numbers in it.
pub(super) struct Received {
    pub outcome: Arc<Outcome>,
    pub jobs: Vec<(usize, (Task, Placed))>,
}

pub(super) struct Feed {
    pub gpu: Gpu,
    pub pending: Vec<Pending>,
    /// Batches that threads are filling for it.
    pub filling: usize,
    /// Whether it has failed or been found too slow.
    pub is_out: bool,
    /// Whether it has begun any work, and whether any of that has been delivered.
    pub was_tried: bool,
    pub was_used: bool,
    pub batch_work: f64,
    pub pace: Pace,
    /// The end of the time that `pace` has counted.
    counted_until: Instant,
}

impl Feed {
    pub fn new(gpu: Gpu) -> Self {
        let (pending, filling, is_out, was_tried, was_used, pace) = Default::default();
        let (batch_work, counted_until) = (BATCH_WORK.start, Instant::now());
        Self { gpu, pending, filling, is_out, was_tried, was_used, batch_work, pace, counted_until }
    }

    /// One that is `on_trial` gets a single batch at a time.
    pub fn wants_batch(&self, on_trial: bool) -> bool {
        !self.is_out && self.pending.len() + self.filling < if on_trial && !self.gpu.was_fast() { 1 } else { DEPTH }
    }

    /// Counts a batch that has come back, and sizes the next by it.
    pub fn count(&mut self, entries: f64, work: f64, time: &Range<Instant>) {
        self.pace.add(entries, time.end - time.start.max(self.counted_until));
        (self.counted_until, self.was_tried) = (self.counted_until.max(time.end), true);
        let seconds = (time.end - time.start).as_secs_f64().max(1e-6);
        self.batch_work = (work / seconds * BATCH_SECONDS).clamp(BATCH_WORK.start, BATCH_WORK.end);
    }

    /// Whether it falls short of this rate even if all that it has were to come back now.
    pub fn is_slower_than(&mut self, rate: f64) -> bool {
        let mut at_best = self.pace;
        if let Some(began) = self.pending.iter().filter_map(|batch| batch.running.control.began()).min() {
            at_best.add(self.pending.iter().map(|batch| batch.entries).sum(), began.max(self.counted_until).elapsed());
            self.was_tried = true;
        }
        at_best.seconds > TRIAL_SECONDS && at_best.entries < rate * at_best.seconds
    }

    /// How long the driver has answered none of its batches.
    pub fn silence(&self) -> Duration {
        self.pending.iter().map(|batch| batch.running.control.progressed().elapsed()).min().unwrap_or_default()
    }
}
