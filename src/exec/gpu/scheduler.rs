//! Each thread fills batches, finishes those that are back, or solves tasks on the CPU, as the roster says.
//! Whatever a GPU cannot take or gets wrong goes to the CPU.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::feed::{Feed, Outcome, Pending, Received};
use super::roster::{Action, MOST_FOR_CPU, Roster};
use crate::config::Fault;
use crate::error::Result;
use crate::exec::queue::{Queue, Task};
use crate::exec::stats::RunStats;
use crate::exec::worker::{Acceptance, Worker};
use crate::gpu::{Launch, Running, thread_time};
use crate::plan::{GpuUse, postpone_gpu_trial};
use crate::prepare::Precision;
use crate::routes::gpu::{Batch, Program, Results};

/// A thread lingers no longer than this, since rayon may be running it inside the very call that it waits for.
const LINGERING: Duration = Duration::from_millis(100);
/// Naps grow to this length, since waking thousands of times a second costs a tenth of a core.
const LONGEST_NAP: Duration = Duration::from_millis(2);
/// A run that is over waits this long for drivers to return, or a third of it if it was cancelled. A process that exits
/// while one works may crash.
const GRACE: Duration = Duration::from_secs(3);
/// The jobs that a thread accepts at a time. They take it about a millisecond, so all threads can share a batch.
const ACCEPTED_TOGETHER: usize = 8;

pub(in crate::exec) struct Scheduler<'a> {
    queue: &'a Queue<'a>,
    roster: Mutex<Roster<'a>>,
    has_provoked: AtomicBool,
}

impl<'a> Scheduler<'a> {
    pub fn new(queue: &'a Queue<'a>, gpus: GpuUse) -> Self {
        Self { queue, roster: Roster::new(queue, gpus).into(), has_provoked: false.into() }
    }

    fn roster(&self) -> MutexGuard<'_, Roster<'a>> {
        self.roster.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// One thread's whole share.
    pub fn work(&self, worker: &mut dyn Worker) -> Result<()> {
        let (mut lingered, mut nap) = (Duration::ZERO, Running::NAP);
        while self.queue.goes_on()? && lingered < LINGERING {
            let action = self.roster().next_action();
            lingered = if matches!(action, Action::Linger) { lingered + nap } else { Duration::ZERO };
            match action {
                Action::Fill(index) => self.as_host(|| self.fill(worker, index)),
                Action::Receive(index, batch) => self.as_host(|| self.receive(index, batch)),
                Action::Accept(received) => self.as_host(|| self.accept(worker, received))?,
                Action::Solve(task) => {
                    let began = Instant::now();
                    worker.solve(&task)?;
                    let mut roster = self.roster();
                    roster.cpu.add(self.queue.grid.entries(&task) as f64, began.elapsed());
                    roster.cpu_tasks += 1;
                }
                Action::Wait | Action::Linger => {
                    std::thread::sleep(nap);
                    nap = LONGEST_NAP.min(nap + nap / 4);
                    continue;
                }
                Action::Leave => break,
            }
            nap = Running::NAP;
        }
        Ok(())
    }

    /// Does what the roster has counted a thread as busy for.
    fn as_host<T>(&self, work: impl FnOnce() -> T) -> T {
        let (before, outcome, mut roster) = (thread_time(), work(), self.roster());
        roster.busy -= 1;
        roster.stats.gpu_host_seconds += (thread_time() - before).as_secs_f64();
        outcome
    }

    fn next_job(&self) -> Option<(Task, Option<Program>)> {
        let mut roster = self.roster();
        if roster.for_gpu.is_empty() {
            let task = self.queue.take()?;
            let groups = self.queue.grid.sides[1].groups_in(task.columns.clone());
            roster.for_gpu.extend(groups.map(|columns| (Task { columns, ..task.clone() }, None)));
        }
        if roster.for_cpu.len() < MOST_FOR_CPU { roster.for_gpu.pop_front() } else { None }
    }

    fn fill(&self, worker: &dyn Worker, index: usize) {
        let (Queue { context, grid, .. }, roster) = (self.queue, self.roster());
        let (gpu, most_work) = (
            roster.feeds[index].gpu.clone(),
            roster.feeds[index].batch_work.max(context.runtime.tuning.least_batch_work as f64),
        );
        drop(roster);
        let (mut batch, mut jobs, has_f64) = (Batch::new(*context, &gpu.limits, most_work), Vec::new(), gpu.has_f64());
        while !batch.is_full()
            && let Some((job, again)) = self.next_job()
        {
            let program = again.or_else(|| worker.program(&job, &gpu));
            let program = program.filter(|program| has_f64 || program.precision == Precision::Single);
            match program.map(|program| worker.add((&job, grid.pairs(&job)), program, &mut batch)) {
                Some(Some(placed)) => jobs.push((job, placed)),
                // It may fit a batch of its own.
                Some(None) if !jobs.is_empty() => {
                    self.roster().for_gpu.push_front((job, again));
                    break;
                }
                None if again.is_some() => self.roster().redo(job),
                refused => {
                    let mut roster = self.roster();
                    roster.stats.too_large += refused.map_or(0, |_| grid.count(&job));
                    roster.for_cpu.push_back(job);
                }
            }
        }
        let pending = (!jobs.is_empty()).then(|| {
            let (work, (mut launches, _held)) = (batch.work, batch.into_launches());
            launches.iter_mut().for_each(|launch| launch.spare = self.roster().spare.pop().unwrap_or_default());
            let fault = context.runtime.tuning.fault.filter(|_| !self.has_provoked.swap(true, Relaxed));
            let (first, entries) =
                (provoke(fault, &mut launches), jobs.iter().map(|(job, _)| grid.entries(job) as f64).sum());
            Pending { running: Running::start(&gpu, launches, first), jobs, entries, work, fault, _held }
        });
        let feed = &mut self.roster().feeds[index];
        feed.filling -= 1;
        feed.pending.extend(pending);
    }

    fn receive(&self, index: usize, Pending { running, jobs, entries, work, fault, _held }: Pending) {
        let (returned, mut roster) = (running.join(), self.roster());
        let Ok(returned) = returned.inspect_err(|fault| roster.fail(index, fault)) else {
            return jobs.into_iter().for_each(|(job, _)| roster.redo(job));
        };
        roster.feeds[index].count(entries, work, &returned.time);
        roster.stats.gpu_host_seconds += returned.host_time.as_secs_f64();
        let outcome = Arc::new(Outcome { feed: index, results: returned.results, fault, _held });
        let mut jobs = jobs.into_iter().enumerate();
        while jobs.len() > 0 {
            let jobs = jobs.by_ref().take(ACCEPTED_TOGETHER).collect();
            roster.received.push_back(Received { outcome: outcome.clone(), jobs });
        }
    }

    fn accept(&self, worker: &mut dyn Worker, Received { outcome, jobs }: Received) -> Result<()> {
        for (number, (job, placed)) in jobs {
            let (all, distortion) = (&outcome.results[placed.launch][..], distortion(outcome.fault, number));
            match worker.accept(&job, Results { placed: &placed, all, distortion })? {
                Acceptance::Delivered => self.roster().feeds[outcome.feed].was_used = true,
                Acceptance::Again(None) => self.roster().redo(job),
                Acceptance::Again(program) => self.roster().for_gpu.push_back((job, program)),
            }
        }
        if let Some(Outcome { results, .. }) = Arc::into_inner(outcome) {
            self.roster().spare.extend(results);
        }
        Ok(())
    }

    /// Waits for the drivers' threads, and returns what is to be said of the GPUs.
    pub fn finish(&self) -> RunStats {
        let (mut roster, runtime, began) = (self.roster(), self.queue.context.runtime, Instant::now());
        let Roster { feeds, stopped, opening, .. } = &mut *roster;
        stopped.extend(feeds.iter_mut().flat_map(|feed| feed.pending.drain(..)).map(|batch| batch.running));
        stopped.iter().for_each(|running| running.control.stop());
        let grace = || if runtime.monitor.is_cancelled() { GRACE / 3 } else { GRACE.min(runtime.tuning.patience) };
        let is_quiet = || stopped.iter().all(Running::is_finished) && opening.iter().all(|thread| thread.is_finished());
        while !is_quiet() && began.elapsed() < grace() {
            std::thread::sleep(Running::NAP);
        }
        let is_late = !is_quiet();
        roster.review();
        let is_wanting = |feed: &Feed| (feed.was_tried || feed.is_out) && !feed.gpu.was_fast();
        if roster.is_automatic() && (is_late || roster.feeds.iter().any(is_wanting)) {
            postpone_gpu_trial();
        }
        let used = roster.feeds.iter().filter(|feed| feed.was_used).map(|feed| feed.gpu.summary().name);
        RunStats { gpus: used.collect(), ..std::mem::take(&mut roster.stats) }
    }
}

/// Spoils a batch as a test asks, and returns what its thread is to do first.
fn provoke(fault: Option<Fault>, launches: &mut [Launch]) -> fn() {
    match fault {
        Some(Fault::Panic) => return || panic!("the device is lost"),
        Some(Fault::Hang) => return || std::thread::sleep(Duration::MAX),
        Some(Fault::OutOfMemory) => launches[0].scratch_bytes = usize::MAX / 4 * 2 + 2,
        Some(Fault::Unfinished) => {
            let empty = |entry| format!("@compute @workgroup_size(1) fn {entry}() {{}}").into();
            launches[0].stages.iter_mut().for_each(|stage| stage.source = empty(stage.entry));
        }
        _ => {}
    }
    || ()
}

/// The same for the results of the job with this number in its batch.
fn distortion(fault: Option<Fault>, job: usize) -> (usize, f64) {
    // A slightly different operator gives consistent moments, which only the reference can fault.
    const SLIGHTLY_OFF: f64 = 0.999;
    match (fault, job) {
        (Some(Fault::WrongResult), 0) => (1, SLIGHTLY_OFF),
        (Some(Fault::WrongBatch), _) => (usize::MAX, SLIGHTLY_OFF),
        (Some(Fault::NotANumber), 0) => (1, f64::NAN),
        _ => (0, 1.0),
    }
}
