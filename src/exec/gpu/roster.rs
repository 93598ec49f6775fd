//! Who has which work, and what a free thread is to do next.

use std::collections::VecDeque;
use std::thread::JoinHandle;

use super::feed::{Feed, Pace, Pending, Received};
use crate::config::Device;
use crate::error::Error;
use crate::exec::queue::{Queue, Task};
use crate::exec::stats::RunStats;
use crate::gpu::{GpuFault, Opened, Running, open_for_process};
use crate::plan::{GpuUse, postpone_gpu_trial};
use crate::report::Caution;
use crate::routes::gpu::Program;

/// To stay in a run, a GPU must do the work of one core, and at least this share of all cores'. A slower one gains too
/// little to repay the memory traffic, the heat and the threads of its driver.
const LEAST_SHARE: f64 = 0.1;
/// No batch is filled while this many jobs wait for the CPU, so that the queue keeps its order.
pub(super) const MOST_FOR_CPU: usize = 64;

pub(super) enum Action {
    /// A batch for the GPU with this index.
    Fill(usize),
    /// A batch that has come back from it.
    Receive(usize, Pending),
    Accept(Received),
    Solve(Task),
    /// For a GPU.
    Wait,
    /// For what other threads may yet pass on.
    Linger,
    Leave,
}

pub(super) struct Roster<'a> {
    queue: &'a Queue<'a>,
    pub opening: Option<JoinHandle<Opened>>,
    pub feeds: Vec<Feed>,
    /// Jobs that are out of the queue, with their program if one has been tried.
    pub for_gpu: VecDeque<(Task, Option<Program>)>,
    pub for_cpu: VecDeque<Task>,
    pub received: VecDeque<Received>,
    /// Batches whose results are no longer wanted.
    pub stopped: Vec<Running>,
    /// The memory of results that have been finished.
    pub spare: Vec<Vec<u64>>,
    /// Threads that are filling a batch, or dealing with its results.
    pub busy: usize,
    /// That of one core, and the tasks that it is from.
    pub cpu: Pace,
    pub cpu_tasks: usize,
    all_entries: f64,
    pub stats: RunStats,
}

impl<'a> Roster<'a> {
    pub fn new(queue: &'a Queue<'a>, gpus: GpuUse) -> Self {
        let all_entries = queue.tasks.iter().map(|task| queue.grid.entries(task) as f64).sum();
        let (opening, feeds, for_gpu, for_cpu, received, stopped, spare, busy, cpu, cpu_tasks, stats) =
            Default::default();
        let mut roster = Self {
            queue,
            opening,
            feeds,
            for_gpu,
            for_cpu,
            received,
            stopped,
            spare,
            busy,
            cpu,
            cpu_tasks,
            all_entries,
            stats,
        };
        let with_software = queue.context.runtime.admits_software();
        match gpus {
            GpuUse::FromTheStart(opened) => roster.admit(opened),
            _ => roster.opening = std::thread::Builder::new().spawn(move || open_for_process(with_software)).ok(),
        }
        roster
    }

    fn admit(&mut self, opened: Opened) {
        match opened {
            Ok(gpus) => self.feeds.extend(gpus.into_iter().map(Feed::new)),
            Err(error) => {
                postpone_gpu_trial();
                let cause = if let Error::NoGpu(cause) = error { cause } else { error.to_string() };
                self.stats.cautions.push(Caution::GpuUnavailable { cause });
            }
        }
    }

    /// Whether GPUs must earn their place, and the CPU takes work back from them.
    pub fn is_automatic(&self) -> bool {
        self.queue.context.runtime.device == Device::Auto
    }

    /// Passes a job that a GPU has had to the CPU.
    pub fn redo(&mut self, job: Task) {
        self.stats.redone += self.queue.grid.count(&job);
        self.for_cpu.push_back(job);
    }

    /// Takes a GPU out of the run. The jobs of its batches are redone.
    pub fn fail(&mut self, index: usize, fault: &GpuFault) {
        let feed = &mut self.feeds[index];
        if !std::mem::replace(&mut feed.is_out, true) {
            feed.gpu.note_failure();
            self.stats.cautions.push(Caution::GpuFailed { cause: format!("{}: {fault}", feed.gpu.summary().name) });
        }
        self.withdraw(index).into_iter().for_each(|job| self.redo(job));
    }

    /// Stops a GPU's batches, and returns their jobs.
    fn withdraw(&mut self, index: usize) -> Vec<Task> {
        let mut all = Vec::new();
        for Pending { running, jobs, .. } in std::mem::take(&mut self.feeds[index].pending) {
            self.stop(running);
            all.extend(jobs.into_iter().map(|(job, _)| job));
        }
        all
    }

    fn stop(&mut self, running: Running) {
        running.control.stop();
        self.stopped.push(running);
    }

    /// Admits the GPUs that have opened, and gives up those that hang or are too slow.
    pub fn review(&mut self) {
        if let Some(Ok(opened)) = self.opening.take_if(|thread| thread.is_finished()).map(JoinHandle::join) {
            self.admit(opened);
        }
        let patience = self.queue.context.runtime.tuning.patience;
        let cores = (LEAST_SHARE * rayon::current_num_threads() as f64).max(1.0);
        let least_rate = self.cpu.rate().filter(|_| self.is_automatic()).map(|rate| rate * cores);
        for index in 0..self.feeds.len() {
            if self.feeds[index].silence() > patience {
                self.fail(index, &format!("it gave no answer for {} s", patience.as_secs_f64()));
            }
            let (feed, Some(least_rate)) = (&mut self.feeds[index], least_rate) else { continue };
            if feed.is_out || feed.is_slower_than(least_rate) {
                feed.is_out = true;
                feed.gpu.note_speed(false);
                let jobs = self.withdraw(index);
                self.for_gpu.extend(jobs.into_iter().map(|job| (job, None)));
            } else if feed.pace.rate().is_some_and(|rate| rate >= least_rate) {
                feed.gpu.note_speed(true);
            }
        }
    }

    /// Whether a core would finish one more task before the GPUs finish all.
    fn cpu_helps(&self) -> bool {
        let fast = self.feeds.iter().filter(|feed| !feed.is_out && feed.gpu.was_fast());
        let left = self.all_entries - self.cpu.entries - self.feeds.iter().map(|feed| feed.pace.entries).sum::<f64>();
        let rate: f64 = fast.filter_map(|feed| feed.pace.rate()).sum();
        left.max(0.0) * self.cpu_tasks as f64 >= rate * self.cpu.seconds
    }

    /// Takes a job from the batch that will come back last.
    fn take_back(&mut self) -> Option<Task> {
        let feed =
            self.feeds.iter_mut().filter(|feed| !feed.pending.is_empty()).min_by_key(|feed| feed.gpu.was_fast())?;
        let (job, _) = feed.pending.last_mut()?.jobs.pop()?;
        if let Some(batch) = feed.pending.pop_if(|batch| batch.jobs.is_empty()) {
            self.stop(batch.running);
        }
        Some(job)
    }

    pub fn next_action(&mut self) -> Action {
        self.review();
        let (is_automatic, has_work) = (self.is_automatic(), !(self.for_gpu.is_empty() && self.queue.is_empty()));
        let wanting = (0..self.feeds.len()).filter(|&index| self.feeds[index].wants_batch(is_automatic));
        let wanting = wanting.min_by_key(|&index| self.feeds[index].pending.len() + self.feeds[index].filling);
        if let Some(index) = wanting.filter(|_| has_work && self.for_cpu.len() < MOST_FOR_CPU) {
            self.feeds[index].filling += 1;
            self.busy += 1;
            return Action::Fill(index);
        }
        // Before any other batch is received, so that results cannot pile up.
        if let Some(received) = self.received.pop_front() {
            self.busy += 1;
            return Action::Accept(received);
        }
        for (index, feed) in self.feeds.iter_mut().enumerate() {
            if let Some(at) = feed.pending.iter().position(|batch| batch.running.is_finished()) {
                self.busy += 1;
                return Action::Receive(index, feed.pending.remove(at));
            }
        }
        let shares = is_automatic || self.queue.context.runtime.tuning.cpu_beside_gpu;
        let mut task = self.for_cpu.pop_front();
        if self.feeds.iter().all(|feed| feed.is_out) || shares && self.cpu_helps() {
            task = task.or_else(|| self.queue.take().cloned()).or_else(|| Some(self.for_gpu.pop_front()?.0));
            task = task.or_else(|| is_automatic.then(|| self.take_back())?);
        }
        match task {
            Some(task) => Action::Solve(task),
            None if self.feeds.iter().any(|feed| !feed.pending.is_empty()) => Action::Wait,
            None if self.busy > 0 => Action::Linger,
            None => Action::Leave,
        }
    }
}
