//! Feeds the GPU. Each thread keeps two batches submitted, so that one runs while the other is finished.
//! Whatever the GPU cannot take or gets wrong goes to the CPU.

use std::collections::VecDeque;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Instant;

use super::queue::{Queue, Task};
use super::stats::RunStats;
use super::thread_state::ThreadState;
use crate::config::{Device, Fault, Route};
use crate::error::Result;
use crate::gpu::{Gpu, GpuFault};
use crate::plan::{GpuUse, MAX_SINGLE_STEPS, Method, Side};
use crate::report::Caution;
use crate::routes::gpu::{Batch, ResultRange, Session, Submission, Upload};
use crate::series::Verdict;

/// Entries that a thread may claim for the CPU while it fills one batch. More would keep them from idle threads.
const MOST_LEFT_TO_CPU: usize = 1 << 20;

pub(super) struct GpuScheduler<'a> {
    queue: &'a Queue<'a>,
    session: OnceLock<Option<Session<'a>>>,
    fault: OnceLock<GpuFault>,
    hook_spent: AtomicBool,
}

/// A task in a batch, with the method and the results' place for each block of pairs that the GPU took.
type Claim = (Task, Vec<Option<(Method, ResultRange)>>);

struct Pending {
    submission: Option<Submission>,
    claims: Vec<Claim>,
    hook: Option<Fault>,
}

impl<'a> GpuScheduler<'a> {
    pub fn new(queue: &'a Queue<'a>) -> Result<Self> {
        let scheduler = Self { queue, session: OnceLock::new(), fault: OnceLock::new(), hook_spent: false.into() };
        match queue.plan.gpu_use(queue.context) {
            GpuUse::Never => drop(scheduler.session.set(None)),
            GpuUse::FromTheStart => scheduler.open()?,
            GpuUse::OnceOpen => {}
        }
        Ok(scheduler)
    }

    fn open(&self) -> Result<()> {
        let (context, sides) = (self.queue.context, self.queue.plan.sides);
        let open = |gpu: &'a Gpu| {
            let upload = |side: &'a Side| {
                // Not `get_or_init`: a thread that blocked there could be one that the upload waits for.
                if side.upload.get().is_none() {
                    let graphs: Vec<_> = side.graphs.all.graphs.iter().map(|graph| &**graph).collect();
                    drop(side.upload.set(Upload::new(gpu, context, &graphs)));
                }
                side.upload.wait().as_ref().map_err(Clone::clone)
            };
            Session::new(gpu, context, upload(sides.rows)?, upload(sides.columns)?)
        };
        let session = context.runtime.gpu()?.and_then(|gpu| open(gpu).map_err(|fault| self.fault.set(fault)).ok());
        self.session.get_or_init(|| session);
        Ok(())
    }

    /// One thread's whole share. If the GPU is not open yet, the first thread opens it while the others begin.
    pub fn work(&self, state: &mut ThreadState<'_>, thread: usize) -> Result<()> {
        if thread == 0 && self.session.get().is_none() {
            self.open()?;
        }
        state.work_while(|| self.session.get().is_none())?;
        if let Some(Some(session)) = self.session.get() {
            self.feed(session, state)?;
        }
        state.work_while(|| true)
    }

    pub fn report(&self, stats: &mut RunStats) {
        if let Some(Some(_)) = self.session.get() {
            stats.gpu = self.queue.context.runtime.gpu().ok().flatten().map(|gpu| gpu.summary().name);
        }
        stats.cautions.extend(self.fault.get().map(|cause| Caution::GpuFailed { cause: cause.clone() }));
    }

    fn feed(&self, session: &Session<'_>, state: &mut ThreadState<'_>) -> Result<()> {
        let runtime = self.queue.context.runtime;
        let (mut pending, mut again, mut results) = (VecDeque::new(), Vec::new(), Vec::new());
        loop {
            while pending.len() < 2
                && let Some(submitted) = self.submit(session, state, &mut again)?
            {
                pending.push_back(submitted);
            }
            let Some(Pending { mut submission, claims, hook }) = pending.pop_front() else { return Ok(()) };
            let cpu_works_too = runtime.device == Device::Auto || runtime.tuning.cpu_beside_gpu;
            if let Some(submission) = submission.as_mut().filter(|_| cpu_works_too) {
                state.work_while(|| !session.is_done(submission))?;
            }
            let returned = submission
                .map(|submission| session.wait(submission, &mut results).map_err(|fault| self.fault.set(fault)));
            hook.into_iter().for_each(|hook| corrupt(session, hook, &claims, &mut results));
            for claim in claims {
                self.finish(session, state, claim, matches!(returned, Some(Ok(()))).then_some(&results), &mut again)?;
            }
        }
    }

    /// Fills and submits a batch, first from the blocks that go round `again` with more steps.
    fn submit(
        &self,
        session: &Session<'_>,
        state: &mut ThreadState<'_>,
        again: &mut Vec<(Task, usize)>,
    ) -> Result<Option<Pending>> {
        let Queue { context, plan, .. } = *self.queue;
        if self.fault.get().is_some() {
            return again.drain(..).try_for_each(|(task, _)| state.solve(&task, false)).map(|()| None);
        }
        let (began, tuning) = (Instant::now(), &context.runtime.tuning);
        let (mut batch, mut claims, mut left_to_cpu) = (Batch::default(), Vec::new(), 0);
        while !batch.is_full(tuning.batch_pairs) && left_to_cpu < MOST_LEFT_TO_CPU {
            let (task, steps) = match again.pop() {
                Some((task, steps)) => (task, Some(steps)),
                None if let Some(task) = self.queue.take()? => (task.clone(), None),
                None => break,
            };
            let claim = |column: usize| {
                let ((rows, columns), method) =
                    (task.only(column).positions(plan.sides), plan.gpu_method(context, task.row, column));
                let range =
                    method.and_then(|method| session.add(&mut batch, rows, columns, steps.unwrap_or(method.steps)));
                if range.is_none() {
                    left_to_cpu += plan.sides.pairs(task.row, column).entries() + 1;
                    state.stats.too_large += if method.is_some() { plan.sides.count_in(task.row, column) } else { 0 };
                }
                method.zip(range)
            };
            let blocks = task.columns.clone().map(claim).collect();
            claims.push((task, blocks));
        }
        state.stats.gpu_host_seconds += began.elapsed().as_secs_f64();
        let hook = tuning.fault.filter(|_| !batch.is_empty() && !self.hook_spent.swap(true, Relaxed));
        let submission =
            (!batch.is_empty()).then(|| session.submit(&batch, hook).map_err(|fault| self.fault.set(fault)).ok());
        Ok((!claims.is_empty()).then_some(Pending { submission: submission.flatten(), claims, hook }))
    }

    /// Checks and delivers a task's blocks, and passes on those that are not settled.
    fn finish(
        &self,
        session: &Session<'_>,
        state: &mut ThreadState<'_>,
        (task, blocks): Claim,
        results: Option<&[f32]>,
        again: &mut Vec<(Task, usize)>,
    ) -> Result<()> {
        let (Queue { context, plan, .. }, began, mut for_cpu) = (self.queue, Instant::now(), Vec::new());
        for (column, block) in task.columns.clone().zip(blocks) {
            let Some((method, range)) = block else {
                for_cpu.push(task.only(column));
                continue;
            };
            let (pairs, solver) = (plan.sides.pairs(task.row, column), &mut state.solver);
            solver.krylov.reset(pairs.len(), method.recurrence, pairs.form());
            let is_whole = results.is_some_and(|results| session.read(results, &range, &mut solver.krylov));
            match is_whole.then(|| solver.check_given(*context, pairs)) {
                Some(Verdict::Settled) => {
                    state.finish(
                        &task,
                        column,
                        Method { route: if range.stored { Route::GpuStorage } else { Route::GpuResident }, ..method },
                    );
                }
                // Half as many steps again bounds both the rounds and the steps that are wasted.
                Some(Verdict::Open { .. }) if range.steps < MAX_SINGLE_STEPS => {
                    again.push((task.only(column), MAX_SINGLE_STEPS.min(range.steps + 1 + range.steps / 2)));
                }
                _ => {
                    if !is_whole {
                        self.fault.get_or_init(|| "it returned unfinished work".into());
                    }
                    state.stats.redone += plan.sides.count_in(task.row, column);
                    for_cpu.push(task.only(column));
                }
            }
        }
        state.deliver(&task);
        state.stats.gpu_host_seconds += began.elapsed().as_secs_f64();
        for_cpu.iter().try_for_each(|task| state.solve(task, false))
    }
}

/// The faults that a test can provoke after the results have come back.
fn corrupt(session: &Session<'_>, hook: Fault, claims: &[Claim], results: &mut [f32]) {
    // A slightly different operator gives consistent moments, which only the reference can fault.
    const SLIGHTLY_OFF: f32 = 0.999;
    let (blocks, pairs, factor) = match hook {
        Fault::WrongResult => (1, 1, SLIGHTLY_OFF),
        Fault::WrongBatch => (usize::MAX, usize::MAX, SLIGHTLY_OFF),
        Fault::NotANumber => (1, 1, f32::NAN),
        _ => return,
    };
    let ranges = claims.iter().flat_map(|(_, blocks)| blocks).flatten();
    ranges.rev().take(blocks).for_each(|(_, range)| session.corrupt(results, range, pairs, factor));
}
