//! A block of pairs from their words, and pair solves for the few whose words are too short.

use super::{ValuesWorker, write};
use crate::exec::queue::Task;
use crate::plan::{Given, Method};
use crate::routes::{GraphBlock, Pairs};
use crate::solve::Purpose;

impl ValuesWorker<'_> {
    /// `None` if the whole block must be solved in another way.
    pub(super) fn solve_by_words(&mut self, task: &Task, block: &Task, method: Method) -> Option<()> {
        let (context, pairs, words) = (self.queue.context, self.queue.grid.pairs(block), self.plan.words.as_ref()?);
        let (rows, columns) = words.of(block.rows.start, block.columns.start)?;
        self.solver.krylov.reset(pairs.len(), method.recurrence, pairs.form());
        rows.record_moments(columns, words.vocabulary, context.runtime.tuning.instruction_set, &mut self.solver.krylov);
        let verdict = self.solver.check_given(context, pairs, Given::IN_F32);
        let open = self.solver.settle_the_rest(context, verdict)?;
        if open.is_empty() {
            self.finish(task, block, (method.route, method.precision));
            return Some(());
        }
        self.finish_with_solves(task, block, method, &open)
    }

    /// Solves the rows that have an `open` pair against the columns that have one. The solver holds all other values.
    fn finish_with_solves(&mut self, task: &Task, block: &Task, by_words: Method, open: &[usize]) -> Option<()> {
        let (context, grid, pairs) = (self.queue.context, self.queue.grid, self.queue.grid.pairs(block));
        let (width, lambdas) = (pairs.columns.len(), 0..context.series.lambdas.len());
        let (criteria, word_steps) = (&self.solver.criteria, self.solver.krylov.steps());
        let of_lambda = |lambda: usize| Vec::from_iter((0..pairs.len()).map(|pair| criteria.value(lambda, pair)));
        let (mut values, word_bound) = (Vec::from_iter(lambdas.map(of_lambda)), criteria.check.largest_bound());

        let rows = Vec::from_iter((0..pairs.rows.len()).filter(|&row| open.iter().any(|pair| pair / width == row)));
        let columns = Vec::from_iter((0..width).filter(|&column| open.iter().any(|pair| pair % width == column)));
        let part = |all: &GraphBlock, chosen: &[usize]| GraphBlock::of(chosen.iter().map(|&at| all.graphs[at].clone()));
        let redone = Pairs { rows: &part(pairs.rows, &rows), columns: &part(pairs.columns, &columns) };
        let method = self.solver.solve(context, redone, Method::choose(context, redone, false), Purpose::Entry).ok()?;
        let places = Vec::from_iter(rows.iter().flat_map(|row| columns.iter().map(move |column| row * width + column)));
        for (lambda, values) in values.iter_mut().enumerate() {
            (0..).zip(&places).for_each(|(pair, &place)| values[place] = self.solver.criteria.value(lambda, pair));
        }
        write(self.queue, &mut self.entries, [task, block], |lambda, row, column| values[lambda][row * width + column]);

        let is_triangle = grid.count(block) < pairs.len() as u64;
        let solved = places.iter().filter(|&place| !is_triangle || place / width <= place % width).count() as u64;
        let (others, steps) = (grid.count(block) - solved, self.solver.krylov.steps());
        self.stats.add_steps(others * word_steps as u64 + solved * steps as u64, steps);
        if others > 0 {
            self.record_some(block, (by_words.route, by_words.precision), word_bound, others, |turn| {
                turn % pairs.len()
            });
        }
        let bound = self.solver.criteria.check.largest_bound();
        self.record_some(block, (method.route, method.precision), bound, solved, |turn| places[turn % places.len()]);
        Some(())
    }
}
