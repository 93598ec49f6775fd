//! The part of a run for values that deals with GPUs.

use super::ValuesWorker;
use crate::config::Route;
use crate::exec::queue::{Queue, Task};
use crate::exec::worker::Acceptance;
use crate::gpu::Gpu;
use crate::plan::{ClosedForm, Given, next_program, product_program, steps_that_must_not_underflow, values_program};
use crate::prepare::Precision;
use crate::routes::Pairs;
use crate::routes::gpu::{Batch, Computation, Factors, PartialSum, Placed, Program, Results, SIDE};
use crate::routes::words::{Vocabulary, WordFeatures};
use crate::series::{Recurrence, Verdict};

impl<'a> ValuesWorker<'a> {
    fn closed_form(&self, pairs: Pairs<'_>) -> Option<&'a ClosedForm<'a>> {
        self.plan.closed_form.as_ref().filter(|_| self.plan.has_closed_form(pairs))
    }

    fn words(&self, job: &Task) -> Option<(&'a Vocabulary, [&'a WordFeatures; 2])> {
        let words = self.plan.words.as_ref().filter(|_| job.rows.len() * job.columns.len() == 1)?;
        Some((words.vocabulary, words.of(job.rows.start, job.columns.start)?.into()))
    }

    fn pair_solves(&self, pairs: Pairs<'_>, has_f64: bool) -> Option<Program> {
        let program = values_program(self.queue.context, pairs, [true, has_f64])?;
        Some(self.plan.learnt_steps.apply(self.queue.context, pairs, program))
    }

    pub(super) fn gpu_program(&self, job: &Task, gpu: &Gpu) -> Option<Program> {
        let (context, pairs) = (self.queue.context, self.queue.grid.pairs(job));
        if let Some(closed) = self.closed_form(pairs) {
            return product_program(context, pairs, Route::ClosedForm, gpu).filter(|_| closed.is_for_gpu(context));
        }
        let has_words = |_: &_| self.plan.method(context, job.rows.start, job.columns.start).route == Route::Words;
        let by_words =
            self.words(job).and_then(|_| product_program(context, pairs, Route::Words, gpu)).filter(has_words);
        by_words.or_else(|| self.pair_solves(pairs, gpu.has_f64()))
    }

    pub(super) fn add_to(
        &self,
        batch: &mut Batch<'_>,
        (job, pairs): (&Task, Pairs<'_>),
        program: Program,
    ) -> Option<Placed> {
        let Queue { context, grid, .. } = self.queue;
        if program.computation != Computation::InnerProducts {
            return batch.add(pairs, program, None);
        }
        if let Some(closed) = self.closed_form(pairs) {
            let (matrices, positions, mut end) = (context.series.lambdas.len(), <[_; 2]>::from(grid.positions(job)), 0);
            let sum = |matrix: usize| {
                let first = end;
                end += closed.at(matrix).0.ncols();
                PartialSum { elements: first..end, factor: 1, matrix }
            };
            let write = |side: usize, bytes: &mut Vec<u8>| {
                let indices = &grid.sides[side].firsts[positions[side].clone()];
                for term in (0..matrices).flat_map(|lambda| <[_; 2]>::from(closed.at(lambda))[side].columns()) {
                    let of_graphs: [f64; SIDE] =
                        std::array::from_fn(|at| indices.get(at).map_or(0.0, |&index| term[index]));
                    bytes.extend_from_slice(bytemuck::cast_slice(&of_graphs));
                }
            };
            return batch.add_inner_products(
                pairs,
                program,
                &Factors { sums: (0..matrices).map(sum).collect(), matrices, write: &write },
            );
        }
        let (vocabulary, features) = self.words(job)?;
        let sums = vocabulary.blocks.iter().cloned().map(|(elements, matrix, factor)| PartialSum {
            elements,
            factor: factor as u32,
            matrix,
        });
        let write = |side: usize, bytes: &mut Vec<u8>| bytes.extend_from_slice(features[side].common());
        batch.add_inner_products(
            pairs,
            program,
            &Factors { sums: sums.collect(), matrices: 2 * vocabulary.steps + 1, write: &write },
        )
    }

    pub(super) fn accept_results(&mut self, job: &Task, results: Results<'_>) -> Acceptance {
        let (context, pairs, program) = (self.queue.context, self.queue.grid.pairs(job), results.placed.program);
        if self.closed_form(pairs).is_some() {
            return self.accept_closed_form(job, results);
        }
        let words = self.words(job).filter(|_| program.computation == Computation::InnerProducts);
        let krylov = &mut self.solver.krylov;
        let given = match words {
            Some((vocabulary, [rows, columns])) => {
                krylov.reset(pairs.len(), Recurrence::Powers, pairs.form());
                (0..=vocabulary.steps).for_each(|_| krylov.begin_step());
                for length in 0..=2 * vocabulary.steps {
                    results.read_matrix(length, pairs.columns.len(), krylov.record_moment(length));
                }
                rows.add_rare_words(columns, krylov);
                Given::IN_F32
            }
            None => {
                results.read_scalars(pairs, steps_that_must_not_underflow(context, pairs), krylov);
                Given::by_shaders(context, pairs, program.precision)
            }
        };
        match self.solver.check_given(context, pairs, given) {
            Verdict::Settled => {}
            _ if words.is_some() => return Acceptance::Again(self.pair_solves(pairs, false)),
            verdict => {
                return Acceptance::Again(next_program(
                    context,
                    pairs,
                    program,
                    matches!(verdict, Verdict::Open { .. }),
                ));
            }
        }
        self.finish(job, job, (results.placed.route, program.precision));
        self.deliver(job);
        if words.is_none() {
            self.plan.learnt_steps.note(context, pairs, program, || self.solver.fewest_steps(context));
        }
        Acceptance::Delivered
    }

    fn accept_closed_form(&mut self, job: &Task, results: Results<'_>) -> Acceptance {
        let (series, pairs) = (self.queue.context.series, self.queue.grid.pairs(job));
        let (mut values, columns) = (vec![0.0; series.lambdas.len() * pairs.len()], pairs.columns.len());
        values
            .chunks_mut(pairs.len())
            .enumerate()
            .for_each(|(lambda, matrix)| results.read_matrix(lambda, columns, matrix));
        if values.iter().any(|value| value.is_nan()) {
            return Acceptance::Again(None);
        }
        super::write(self.queue, &mut self.entries, [job, job], |lambda, row, column| {
            values[lambda * pairs.len() + row * columns + column]
        });
        self.record(job, (results.placed.route, Precision::Double), series.closed_form_error());
        self.deliver(job);
        Acceptance::Delivered
    }
}
