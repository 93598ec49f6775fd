//! Runs shaders on a thread of their own. A driver that compiles, hangs or fails then holds up nobody else.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use bytemuck::{Pod, Zeroable, cast_slice};
use wgpu::BufferUsages;

use super::clock::thread_time;
use super::device::Gpu;
use super::errors::{GpuFault, guarded};
use super::pipeline::Stage;

/// Submissions that may wait in the queue: one keeps the device busy while the next is written.
const QUEUED: usize = 2;
/// The most dispatches in one, since each takes some microseconds however little it does.
const MOST_DISPATCHES: usize = 1024;
/// Running out of staging memory loses the device, so large data go up in flushed pieces.
const UPLOAD_PIECE: usize = 16 << 20;

/// `Params` in bindings.wgsl.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Params {
    pub first: u32,
    pub step: u32,
    pub three: u32,
}

#[derive(Clone, Debug)]
pub(crate) struct Dispatch {
    /// Which of the launch's stages.
    pub stage: usize,
    pub workgroups: Range<usize>,
    pub step: u32,
    /// About its multiply-adds.
    pub work: f64,
}

/// The contents and sizes of the bindings, and the dispatches over them.
#[derive(Debug, Default)]
pub(crate) struct Launch {
    pub workgroups: Vec<[u32; 8]>,
    pub words: Vec<[u32; 4]>,
    pub reals: Vec<u8>,
    pub result_bytes: usize,
    /// Memory for the results. Fresh pages would cost the host more than copying into them does.
    pub spare: Vec<u64>,
    pub scratch_bytes: usize,
    pub stages: Vec<Stage>,
    pub dispatches: Vec<Dispatch>,
    /// The work of one submission, which must stay well inside the system's watchdog.
    pub most_work: f64,
}

#[derive(Debug)]
pub(crate) struct Returned {
    /// The results of each launch, aligned for either precision.
    pub results: Vec<Vec<u64>>,
    /// When the first upload began, after compiling, and when the last result was there.
    pub time: Range<Instant>,
    /// The thread's own work in that time.
    pub host_time: Duration,
}

/// What the thread and its owner know of each other.
#[derive(Debug)]
pub(crate) struct Control {
    is_stopped: AtomicBool,
    times: Mutex<Times>,
}

#[derive(Debug)]
struct Times {
    began: Option<Instant>,
    progressed: Instant,
}

impl Control {
    fn times(&self) -> MutexGuard<'_, Times> {
        self.times.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Asks for no more to be submitted.
    pub fn stop(&self) {
        self.is_stopped.store(true, Relaxed);
    }

    /// When the shaders were compiled, if they are.
    pub fn began(&self) -> Option<Instant> {
        self.times().began
    }

    /// When the driver last answered.
    pub fn progressed(&self) -> Instant {
        self.times().progressed
    }

    fn wait_for<T>(&self, call: impl FnOnce() -> Result<T, GpuFault>) -> Result<T, GpuFault> {
        let outcome = call();
        self.times().progressed = Instant::now();
        if self.is_stopped.load(Relaxed) { Err("its work was taken back".into()) } else { outcome }
    }
}

/// Launches that are under way. Dropping this stops them.
#[derive(Debug)]
pub(crate) struct Running {
    pub control: Arc<Control>,
    thread: Option<std::io::Result<JoinHandle<Result<Returned, GpuFault>>>>,
}

impl Running {
    /// How long to sleep between two looks. It is a small part of a batch's time.
    pub const NAP: Duration = Duration::from_micros(200);

    /// The thread calls `first` before it does anything else. Tests provoke faults there.
    pub fn start(gpu: &Gpu, launches: Vec<Launch>, first: fn()) -> Self {
        let times = Times { began: None, progressed: Instant::now() };
        let control = Arc::new(Control { is_stopped: false.into(), times: times.into() });
        let (gpu, theirs) = (gpu.clone(), control.clone());
        let run = move || {
            guarded(&gpu.device, || {
                first();
                run(&gpu, launches, &theirs)
            })
        };
        Self { control, thread: Some(std::thread::Builder::new().name("susan-gpu".into()).spawn(run)) }
    }

    pub fn is_finished(&self) -> bool {
        self.thread.iter().flatten().all(JoinHandle::is_finished)
    }

    /// Waits, unless it is finished.
    pub fn join(mut self) -> Result<Returned, GpuFault> {
        let thread = self.thread.take().expect("only this takes the thread").map_err(|error| error.to_string())?;
        thread.join().unwrap_or_else(|_| Err("the driver failed".into()))
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.control.stop();
    }
}

fn run(gpu: &Gpu, launches: Vec<Launch>, control: &Control) -> Result<Returned, GpuFault> {
    let compile = |stage| control.wait_for(|| gpu.shared.pipelines.get(&gpu.device, stage));
    let pipelines = launches.iter().map(|launch| launch.stages.iter().map(compile).collect());
    let pipelines: Vec<Vec<_>> = pipelines.collect::<Result<_, _>>()?;
    let (began, before) = (Instant::now(), thread_time());
    *control.times() = Times { began: Some(began), progressed: began };
    let run = |(launch, pipelines): (Launch, &Vec<_>)| Call { gpu, control }.run(launch, pipelines);
    let results = launches.into_iter().zip(&pipelines).map(run).collect::<Result<_, _>>()?;
    Ok(Returned { results, time: began..Instant::now(), host_time: thread_time() - before })
}

struct Call<'a> {
    gpu: &'a Gpu,
    control: &'a Control,
}

impl Call<'_> {
    fn buffer(&self, usage: BufferUsages, bytes: usize) -> wgpu::Buffer {
        // No binding may be shorter than one of its elements.
        let size = bytes.max(32).next_multiple_of(8) as u64;
        let descriptor = wgpu::BufferDescriptor { label: Some("susan"), size, usage, mapped_at_creation: false };
        self.gpu.device.create_buffer(&descriptor)
    }

    fn filled(&self, usage: BufferUsages, bytes: &[u8]) -> Result<wgpu::Buffer, GpuFault> {
        let buffer = self.buffer(usage | BufferUsages::COPY_DST, bytes.len());
        for (index, piece) in bytes.chunks(UPLOAD_PIECE).enumerate() {
            if index > 0 {
                self.wait(self.gpu.queue.submit([]))?;
            }
            self.gpu.queue.write_buffer(&buffer, (index * UPLOAD_PIECE) as u64, piece);
        }
        Ok(buffer)
    }

    fn wait(&self, submission_index: Option<wgpu::SubmissionIndex>) -> Result<(), GpuFault> {
        let wait = wgpu::PollType::Wait { submission_index, timeout: None };
        self.control.wait_for(|| self.gpu.device.poll(wait).map(drop).map_err(|error| error.to_string()))
    }

    fn readable_copy(&self, encoder: &mut wgpu::CommandEncoder, from: &wgpu::Buffer) -> wgpu::Buffer {
        let to = self.buffer(BufferUsages::MAP_READ | BufferUsages::COPY_DST, from.size() as usize);
        encoder.copy_buffer_to_buffer(from, 0, &to, 0, from.size());
        to
    }

    /// All submissions that use the buffer must be finished. No view outlives the call, since the device's owner could
    /// not destroy it meanwhile.
    fn read(&self, buffer: &wgpu::Buffer, mut to: Vec<u64>) -> Result<Vec<u64>, GpuFault> {
        let (sender, mapped) = mpsc::channel();
        buffer.map_async(wgpu::MapMode::Read, .., move |outcome| drop(sender.send(outcome)));
        self.gpu.device.poll(wgpu::PollType::Poll).map_err(|error| error.to_string())?;
        // Another thread's poll may be the one that runs the callback.
        self.control.wait_for(|| mapped.recv().ok().and_then(Result::ok).ok_or("the device was lost".into()))?;
        to.clear();
        to.extend_from_slice(cast_slice(&buffer.get_mapped_range(..).map_err(|error| error.to_string())?));
        Ok(to)
    }

    fn run(&self, launch: Launch, pipelines: &[wgpu::ComputePipeline]) -> Result<Vec<u64>, GpuFault> {
        let Gpu { device, queue, .. } = self.gpu;
        let spacing = (self.gpu.limits.min_uniform_buffer_offset_alignment as usize).max(size_of::<Params>());
        let mut params = vec![0; spacing * launch.dispatches.len()];
        for (slot, Dispatch { workgroups, step, .. }) in params.chunks_mut(spacing).zip(&launch.dispatches) {
            let own = Params { first: workgroups.start as u32, step: *step, three: 3 };
            slot[..size_of::<Params>()].copy_from_slice(bytemuck::bytes_of(&own));
        }
        let params = self.filled(BufferUsages::UNIFORM, &params)?;
        let given = |bytes| self.filled(BufferUsages::STORAGE, bytes);
        // New buffers are zero.
        let written = |bytes| self.buffer(BufferUsages::STORAGE | BufferUsages::COPY_SRC, bytes);
        let given = [given(cast_slice(&launch.workgroups))?, given(cast_slice(&launch.words))?, given(&launch.reals)?];
        let written = [launch.result_bytes, 0, launch.scratch_bytes].map(written);
        let one_params = wgpu::BufferBinding { buffer: &params, offset: 0, size: wgpu::BufferSize::new(16) };
        let storage = given.iter().chain(&written).map(wgpu::Buffer::as_entire_binding);
        let resources = [wgpu::BindingResource::Buffer(one_params)].into_iter().chain(storage);
        let entries: Vec<_> =
            (0..).zip(resources).map(|(binding, resource)| wgpu::BindGroupEntry { binding, resource }).collect();
        let layout = self.gpu.shared.pipelines.layout(device);
        let bindings = device.create_bind_group(&wgpu::BindGroupDescriptor { label: None, layout, entries: &entries });

        let (mut dispatches, mut queued) = (launch.dispatches.iter().enumerate().peekable(), VecDeque::new());
        let [results, markers] = loop {
            let (mut encoder, mut work) = (device.create_command_encoder(&Default::default()), 0.0);
            let mut pass = encoder.begin_compute_pass(&Default::default());
            for (index, dispatch) in dispatches.by_ref().take(MOST_DISPATCHES) {
                pass.set_pipeline(&pipelines[dispatch.stage]);
                pass.set_bind_group(0, &bindings, &[(index * spacing) as u32]);
                pass.dispatch_workgroups(dispatch.workgroups.len() as u32, 1, 1);
                work += dispatch.work;
                if work >= launch.most_work {
                    break;
                }
            }
            drop(pass);
            let copies =
                dispatches.peek().is_none().then(|| [0, 1].map(|at| self.readable_copy(&mut encoder, &written[at])));
            queued.push_back(queue.submit([encoder.finish()]));
            let may_stay = if copies.is_some() { 0 } else { QUEUED - 1 };
            queued.drain(..queued.len().saturating_sub(may_stay)).try_for_each(|submission| self.wait(submission))?;
            if let Some(copies) = copies {
                break copies;
            }
        };
        let dispatched: usize = launch.dispatches.iter().map(|dispatch| dispatch.workgroups.len()).sum();
        match cast_slice::<u64, u32>(&self.read(&markers, Vec::new())?) {
            [done, 0, ..] if *done == dispatched as u32 => self.read(&results, launch.spare),
            [_, 0, ..] => Err("it returned unfinished work".into()),
            _ => Err("its driver ends loops early, and needs an update".into()),
        }
    }
}
