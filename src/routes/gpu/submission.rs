//! A batch from its submission to its read-back.

use std::ops::Range;
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use bytemuck::cast_slice;
use ndarray::Array2;
use wgpu::BufferUsages;

use super::batch::{Batch, CELL_BYTES, Session};
use crate::config::Fault;
use crate::gpu::GpuFault;
use crate::gpu::pipeline::{Params, Stage};

/// A device that takes longer than this over one batch is given up.
const PATIENCE: Duration = Duration::from_secs(300);

#[derive(Debug)]
pub(crate) struct Submission {
    readback: wgpu::Buffer,
    submission: Option<wgpu::SubmissionIndex>,
    mapped: Receiver<Result<(), wgpu::BufferAsyncError>>,
    outcome: Option<Result<(), wgpu::BufferAsyncError>>,
}

struct Dispatch {
    pipeline: wgpu::ComputePipeline,
    params: Params,
    workgroups: u32,
}

impl Session<'_> {
    pub fn submit(&self, batch: &Batch, fault: Option<Fault>) -> Result<Submission, GpuFault> {
        let (tasks, mut dispatches) = self.dispatches(batch, true)?;
        let mut cells = batch.waves.iter().map(|wave| wave.cells * CELL_BYTES).max().unwrap_or(0);
        match fault {
            Some(Fault::Unfinished) => dispatches.clear(),
            Some(Fault::OutOfMemory) => cells = usize::MAX / 4 * 2 + 2,
            _ => {}
        }
        self.gpu.guarded(|| {
            let cells = self.gpu.buffer(BufferUsages::STORAGE, cells);
            Ok(self.launch(&tasks, &dispatches, batch.results, &cells, None))
        })
    }

    /// The tasks of all routes end to end, and the dispatches that work through them.
    fn dispatches(&self, batch: &Batch, with_start: bool) -> Result<(Vec<[u32; 4]>, Vec<Dispatch>), GpuFault> {
        let (mut tasks, mut dispatches) = (Vec::new(), Vec::new());
        let most = self.gpu.limits.max_compute_workgroups_per_dimension as usize;
        let mut add = |stage, lanes, step, first: usize, count: usize, words: usize| {
            for done in (0..count).step_by(most) {
                dispatches.push(Dispatch {
                    pipeline: self.gpu.pipelines.get(&self.gpu.device, self.variant, stage, lanes)?,
                    params: Params { first_task: (first + done * words) as u32, step, ..self.params },
                    workgroups: most.min(count - done) as u32,
                });
            }
            Ok::<(), GpuFault>(())
        };
        for (class, (lanes, cells)) in batch.resident.iter().zip(self.classes) {
            add(Stage::Resident { cells }, lanes, 0, tasks.len(), class.len(), 1)?;
            tasks.extend_from_slice(class);
        }
        for wave in &batch.waves {
            let steps = (1..=wave.steps).flat_map(|step| [(Stage::LeftProduct, step), (Stage::RightProduct, step)]);
            for (stage, step) in with_start.then_some((Stage::Start, 0)).into_iter().chain(steps) {
                add(stage, self.storage_lanes, step, tasks.len(), wave.tasks.len() / 2, 2)?;
            }
            tasks.extend_from_slice(&wave.tasks);
        }
        Ok((tasks, dispatches))
    }

    /// Submits the dispatches. What comes back is the results, then the first `cells_back` bytes of the cells.
    fn launch(
        &self,
        tasks: &[[u32; 4]],
        dispatches: &[Dispatch],
        results: usize,
        cells: &wgpu::Buffer,
        cells_back: Option<usize>,
    ) -> Submission {
        let gpu = self.gpu;
        let spacing = (gpu.limits.min_uniform_buffer_offset_alignment as usize).max(size_of::<Params>());
        let mut params = vec![0; spacing * dispatches.len().max(1)];
        for (slot, dispatch) in params.chunks_mut(spacing).zip(dispatches) {
            slot[..size_of::<Params>()].copy_from_slice(bytemuck::bytes_of(&dispatch.params));
        }
        let params = gpu.filled(BufferUsages::UNIFORM, &params);
        let tasks = gpu.filled(BufferUsages::STORAGE, cast_slice(tasks));
        let result_bytes = results * size_of::<f32>();
        // New buffers are zero, which no done marker is.
        let results = gpu.buffer(BufferUsages::STORAGE | BufferUsages::COPY_SRC, result_bytes);
        let readback =
            gpu.buffer(BufferUsages::MAP_READ | BufferUsages::COPY_DST, result_bytes + cells_back.unwrap_or(0));

        let one_params =
            wgpu::BufferBinding { buffer: &params, offset: 0, size: wgpu::BufferSize::new(size_of::<Params>() as u64) };
        let storage = [&self.rows.buffer, &self.columns.buffer, &self.by_gap, &tasks, &results, cells];
        let resources =
            [wgpu::BindingResource::Buffer(one_params)].into_iter().chain(storage.map(wgpu::Buffer::as_entire_binding));
        let entries: Vec<_> =
            (0..).zip(resources).map(|(binding, resource)| wgpu::BindGroupEntry { binding, resource }).collect();
        let bindings = gpu.device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout: gpu.pipelines.layout(&gpu.device),
            entries: &entries,
        });

        let mut encoder = gpu.device.create_command_encoder(&Default::default());
        let mut pass = encoder.begin_compute_pass(&Default::default());
        for (index, dispatch) in dispatches.iter().enumerate() {
            pass.set_pipeline(&dispatch.pipeline);
            pass.set_bind_group(0, &bindings, &[(index * spacing) as u32]);
            pass.dispatch_workgroups(dispatch.workgroups, 1, 1);
        }
        drop(pass);
        encoder.copy_buffer_to_buffer(&results, 0, &readback, 0, result_bytes as u64);
        if let Some(bytes) = cells_back {
            encoder.copy_buffer_to_buffer(cells, 0, &readback, result_bytes as u64, bytes as u64);
        }
        let submission = gpu.queue.submit([encoder.finish()]);
        let (sender, mapped) = channel();
        readback.map_async(wgpu::MapMode::Read, .., move |outcome| drop(sender.send(outcome)));
        Submission { readback, submission, mapped, outcome: None }
    }

    /// Whether [`Self::wait`] would return at once.
    pub fn is_done(&self, submitted: &mut Submission) -> bool {
        let polled = self.gpu.guarded(|| self.gpu.device.poll(wgpu::PollType::Poll).map_err(|error| error.to_string()));
        submitted.outcome = submitted.outcome.take().or_else(|| submitted.mapped.try_recv().ok());
        polled.is_err() || submitted.outcome.is_some()
    }

    /// Waits for the batch and copies what came back into `results`.
    pub fn wait(&self, submitted: Submission, results: &mut Vec<f32>) -> Result<(), GpuFault> {
        let Submission { readback, submission, mapped, outcome } = submitted;
        self.gpu.guarded(|| {
            let outcome = match outcome {
                Some(outcome) => outcome,
                None => {
                    let wait = wgpu::PollType::Wait { submission_index: submission, timeout: Some(PATIENCE) };
                    self.gpu.device.poll(wait).map_err(|error| error.to_string())?;
                    // Another thread's poll may be the one that runs the callback.
                    mapped.recv_timeout(PATIENCE).map_err(|_| "the device did not answer")?
                }
            };
            outcome.map_err(|_| "the device was lost")?;
            results.clear();
            results.extend_from_slice(cast_slice(&readback.get_mapped_range(..).map_err(|error| error.to_string())?));
            Ok(())
        })
    }

    /// Z ← mask ∘ (A Z Bᵀ) / unit for the graphs at each position of the two uploads. The session must
    /// be on the storage route. Returns which matrices were done; the others are untouched.
    pub fn apply(&self, matrices: &mut [Array2<f64>]) -> Result<Vec<bool>, GpuFault> {
        let (mut done, mut next, mut returned) = (vec![false; matrices.len()], 0, Vec::new());
        while next < matrices.len() {
            let (mut batch, mut cells, mut claims) = (Batch::default(), Vec::<f32>::new(), Vec::new());
            // One wave at a time, since a second would reuse the cells.
            while next < matrices.len() && self.fits_one_wave(&batch, next) {
                let first = batch.waves.first().map_or(0, |wave| 4 * wave.cells);
                let first_result = batch.results;
                if self.add(&mut batch, next..next + 1, next..next + 1, 1).is_some() {
                    let stride = matrices[next].ncols().next_multiple_of(4);
                    cells.resize(4 * batch.waves[0].cells, 0.0);
                    matrices[next].indexed_iter().for_each(|((i, j), &z)| cells[first + i * stride + j] = z as f32);
                    claims.push((next, first_result..batch.results, first, stride));
                }
                next += 1;
            }
            let (tasks, dispatches) = self.dispatches(&batch, false)?;
            let submitted = self.gpu.guarded(|| {
                let buffer = self.gpu.filled(BufferUsages::STORAGE | BufferUsages::COPY_SRC, cast_slice(&cells));
                Ok(self.launch(&tasks, &dispatches, batch.results, &buffer, Some(size_of_val(&cells[..]))))
            })?;
            self.wait(submitted, &mut returned)?;
            let (results, cells) = returned.split_at(batch.results);
            // Without `start`, each task's marker counts two dispatches.
            let marker = 2.0 * self.storage_lanes as f32;
            let finished =
                |own: &Range<usize>| results[own.clone()].chunks(2 * self.scalars()).all(|task| task[0] == marker);
            for (index, _, first, stride) in claims.into_iter().filter(|(_, own, ..)| finished(own)) {
                matrices[index]
                    .indexed_iter_mut()
                    .for_each(|((i, j), z)| *z = f64::from(cells[first + i * stride + j]));
                done[index] = true;
            }
        }
        Ok(done)
    }
}
