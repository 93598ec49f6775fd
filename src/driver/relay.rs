//! Feeds the GPU. Each thread keeps two batches in flight, so that one runs while the other is finished.
//! Whatever the GPU cannot take or gets wrong goes to the CPU.

use std::collections::VecDeque;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Instant;

use super::Tally;
use super::lineup::Lineup;
use super::method::{MAX_SINGLE_STEPS, Method};
use super::run::{Run, Shift, Unit};
use crate::backend::Precision;
use crate::backend::gpu::{Batch, Flight, Session, Ticket, Trouble, Upload};
use crate::config::Runtime;
use crate::series::{Recurrence, Verdict};
use crate::{Caution, Device, Fault, Gpu, Result, Route};

/// Estimated nanoseconds of CPU work, on all threads, from which `auto` opens a GPU: about twice
/// what loading a driver and compiling the shaders take.
const WORTH_OPENING: f64 = 8e8;
/// The same for a GPU that is open already, where a round trip is all there is to repay.
const WORTH_USING: f64 = 5e6;

impl Runtime {
    /// The GPU, opened on first use. Under `auto`, a missing or software one is no error.
    pub(crate) fn gpu(&self) -> Result<Option<&Gpu>> {
        match self.device {
            Device::Gpu => self.gpu.get_or_init(Gpu::open).as_ref().map(Some).map_err(Clone::clone),
            Device::Auto => {
                Ok(self.gpu.get_or_init(|| Gpu::open_best(false)).as_ref().ok().filter(|gpu| !gpu.summary().software))
            }
            _ => Ok(None),
        }
    }
}

pub(super) struct Relay<'a> {
    run: &'a Run<'a>,
    session: OnceLock<Option<Session<'a>>>,
    trouble: OnceLock<Trouble>,
    fault_spent: AtomicBool,
}

/// A unit in a batch, with a ticket for each tile that the GPU took.
type Claim = (Unit, Vec<Option<Ticket>>);

struct InFlight {
    flight: Option<Flight>,
    claims: Vec<Claim>,
    fault: Option<Fault>,
}

impl<'a> Relay<'a> {
    pub fn new(run: &'a Run<'a>) -> Result<Self> {
        let (context, runtime) = (run.context, run.context.runtime);
        let relay = Self { run, session: OnceLock::new(), trouble: OnceLock::new(), fault_spent: false.into() };
        let worth = if runtime.gpu.get().is_some() { WORTH_USING } else { WORTH_OPENING };
        let long = run.cost() / rayon::current_num_threads() as f64 > worth;
        let wanted = runtime.device == Device::Gpu || runtime.device == Device::Auto && long;
        let forced_away = matches!(runtime.tuning.route, Some(Route::Packed | Route::Sparse | Route::Words));
        if !wanted || forced_away || !run.single || context.pairwise_route().is_some() {
            relay.session.get_or_init(|| None);
        } else if runtime.device == Device::Gpu || runtime.gpu.get().is_some() {
            relay.open()?;
        }
        Ok(relay)
    }

    fn open(&self) -> Result<()> {
        let (context, job) = (self.run.context, self.run.job);
        let open = |gpu: &'a Gpu| {
            let upload = |lineup: &'a Lineup| {
                // Not `get_or_init`: a thread that blocked there could be one that the upload waits for.
                if lineup.upload.get().is_none() {
                    let members: Vec<_> = lineup.all.members.iter().map(|member| &**member).collect();
                    drop(lineup.upload.set(Upload::new(gpu, context.model, &members)));
                }
                lineup.upload.wait().as_ref().map_err(Clone::clone)
            };
            Session::new(gpu, context.model, &context.runtime.tuning, upload(job.rows)?, upload(job.columns)?)
        };
        let session =
            context.runtime.gpu()?.and_then(|gpu| open(gpu).map_err(|trouble| self.trouble.set(trouble)).ok());
        self.session.get_or_init(|| session);
        Ok(())
    }

    /// One thread's whole shift. Under `auto` the first thread opens the GPU while the others begin without it.
    pub fn work(&self, shift: &mut Shift<'_>, thread: usize) -> Result<()> {
        if thread == 0 && self.session.get().is_none() {
            self.open()?;
        }
        shift.work_while(|| self.session.get().is_none())?;
        if let Some(Some(session)) = self.session.get() {
            self.feed(session, shift)?;
        }
        shift.work_while(|| true)
    }

    pub fn report(&self, tally: &mut Tally) {
        if let Some(Some(_)) = self.session.get() {
            tally.gpu = self.run.context.runtime.gpu().ok().flatten().map(|gpu| gpu.summary().name);
        }
        tally.cautions.extend(self.trouble.get().map(|cause| Caution::GpuFailed { cause: cause.clone() }));
    }

    fn feed(&self, session: &Session<'_>, shift: &mut Shift<'_>) -> Result<()> {
        let runtime = self.run.context.runtime;
        let (mut flying, mut again, mut results) = (VecDeque::new(), Vec::new(), Vec::new());
        loop {
            while flying.len() < 2
                && let Some(launched) = self.launch(session, shift, &mut again)?
            {
                flying.push_back(launched);
            }
            let Some(InFlight { mut flight, claims, fault }) = flying.pop_front() else { return Ok(()) };
            if let Some(flight) =
                flight.as_mut().filter(|_| runtime.device == Device::Auto || runtime.tuning.cpu_beside_gpu)
            {
                shift.work_while(|| !session.has_landed(flight))?;
            }
            let landed =
                flight.map(|flight| session.wait(flight, &mut results).map_err(|trouble| self.trouble.set(trouble)));
            let mut tickets = claims.iter().flat_map(|(_, tickets)| tickets).flatten();
            match fault {
                Some(Fault::WrongResult) => {
                    tickets.next_back().into_iter().for_each(|ticket| session.corrupt(&mut results, ticket, 1))
                }
                Some(Fault::WrongBatch) => tickets.for_each(|ticket| session.corrupt(&mut results, ticket, usize::MAX)),
                _ => {}
            }
            for claim in claims {
                self.land(session, shift, claim, matches!(landed, Some(Ok(()))).then_some(&results), &mut again)?;
            }
        }
    }

    /// Fills and submits a batch, first from the tiles that go round `again` with more steps.
    fn launch(
        &self,
        session: &Session<'_>,
        shift: &mut Shift<'_>,
        again: &mut Vec<(Unit, usize)>,
    ) -> Result<Option<InFlight>> {
        let (context, job) = (self.run.context, &self.run.job);
        if self.trouble.get().is_some() {
            return again.drain(..).try_for_each(|(unit, _)| shift.solve(&unit)).map(|()| None);
        }
        let (began, tuning) = (Instant::now(), &context.runtime.tuning);
        let (mut batch, mut claims) = (Batch::default(), Vec::new());
        // Tiles that stay on the CPU fill no batch, and a thread must not hoard them.
        let mut left_to_cpu = 0;
        while !batch.is_full(tuning.batch_pairs) && left_to_cpu < 1 << 20 {
            let (unit, steps) = match again.pop() {
                Some((unit, steps)) => (unit, Some(steps)),
                None if let Some(unit) = self.run.next_unit()? => (unit.clone(), None),
                None => break,
            };
            let claim = |column: usize| {
                let tile = job.tile(unit.row, column);
                let method = context.method(tile, true, true);
                let (rows, columns) = (job.rows.span(unit.row..unit.row + 1), job.columns.span(column..column + 1));
                let single = method.precision == Precision::Single;
                let ticket =
                    single.then(|| session.add(&mut batch, rows, columns, steps.unwrap_or(method.budget))).flatten();
                if ticket.is_none() {
                    left_to_cpu += tile.entries() + 1;
                    shift.tally.too_large += if single { self.run.pairs_in(unit.row, column) } else { 0 };
                }
                ticket
            };
            let tickets = unit.columns.clone().map(claim).collect();
            claims.push((unit, tickets));
        }
        shift.tally.gpu_host_seconds += began.elapsed().as_secs_f64();
        let fault = tuning.fault.filter(|_| !batch.is_empty() && !self.fault_spent.swap(true, Relaxed));
        let flight = (!batch.is_empty())
            .then(|| session.submit(&batch, fault).map_err(|trouble| self.trouble.set(trouble)).ok());
        Ok((!claims.is_empty()).then_some(InFlight { flight: flight.flatten(), claims, fault }))
    }

    /// Judges and delivers a unit's tiles, and passes on those that are not settled.
    fn land(
        &self,
        session: &Session<'_>,
        shift: &mut Shift<'_>,
        (unit, tickets): Claim,
        results: Option<&[f32]>,
        again: &mut Vec<(Unit, usize)>,
    ) -> Result<()> {
        let (context, began, mut for_cpu) = (self.run.context, Instant::now(), Vec::new());
        for (column, ticket) in unit.columns.clone().zip(tickets) {
            let (tile, alone) = (self.run.job.tile(unit.row, column), Unit { columns: column..column + 1, ..unit });
            let Some(ticket) = ticket else {
                for_cpu.push(alone);
                continue;
            };
            let (trace, finisher) = (&mut shift.worker.trace, &mut shift.worker.finisher);
            trace.reset(tile.len(), Recurrence::Powers, tile.form());
            let verdict = results
                .filter(|results| session.read(results, &ticket, trace))
                .map(|_| finisher.judge_all(context, tile, trace));
            match verdict {
                Some(Verdict::Settled) => {
                    let route = if ticket.stored { Route::GpuStorage } else { Route::GpuResident };
                    let method = Method {
                        route,
                        precision: Precision::Single,
                        recurrence: Recurrence::Powers,
                        budget: ticket.steps,
                    };
                    shift.finish_tile(&unit, column, method);
                }
                Some(Verdict::Open { .. }) if ticket.steps < MAX_SINGLE_STEPS => {
                    again.push((alone, MAX_SINGLE_STEPS.min(ticket.steps + 1 + ticket.steps / 2)));
                }
                _ => {
                    if verdict.is_none() {
                        self.trouble.get_or_init(|| "it returned unfinished work".into());
                    }
                    shift.tally.redone += self.run.pairs_in(unit.row, column);
                    for_cpu.push(alone);
                }
            }
        }
        shift.deliver(&unit);
        shift.tally.gpu_host_seconds += began.elapsed().as_secs_f64();
        for_cpu.iter().try_for_each(|unit| shift.solve(unit))
    }
}
