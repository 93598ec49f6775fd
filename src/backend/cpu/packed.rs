//! The packed route: a strip of graphs against a strip, in two sparse passes over cache-sized panels.

use bytemuck::Zeroable;
use ndarray::Array2;

use super::layout::{Layout, Local, Pass, Update, lay_out};
use super::panel::{ClassMatch, Span};
use super::strip::Strip;
use super::vectors::{Buffer, Vectors, WithVectors, dispatch};
use crate::Tuning;
use crate::backend::{Origin, Precision, Proceed, Tile};
use crate::prepare::{Form, Similarity};
use crate::series::{Recurrence, Scalar, Trace};

/// One thread's memory, kept from tile to tile.
#[derive(Debug, Default)]
pub(crate) struct Packed {
    iterate: Buffer,
    halfway: Buffer,
    gates: Buffer,
    history: [Buffer; 2],
    local: Local,
    spans: Vec<Span>,
    matches: Vec<ClassMatch>,
    sums: Vec<f64>,
    coefficients: Vec<[f64; 3]>,
}

enum Task<'a, 'b> {
    Iterate(Origin, &'a mut Trace, Proceed<'b>),
    Apply(&'a mut Array2<f64>),
}

struct Job<'a, 'b> {
    memory: &'a mut Packed,
    tile: Tile<'a>,
    similarity: &'a Similarity,
    threaded: bool,
    task: Task<'a, 'b>,
}

impl Packed {
    /// Steps the tile for as long as the host asks.
    pub fn run(
        &mut self,
        tile: Tile<'_>,
        (similarity, tuning): (&Similarity, &Tuning),
        precision: Precision,
        origin: Origin,
        trace: &mut Trace,
        proceed: Proceed<'_>,
    ) {
        self.start(tile, (similarity, tuning), precision, Task::Iterate(origin, trace, proceed));
    }

    /// Z ← gate ∘ (A Z Bᵀ) / unit for a tile of one pair, in f64.
    pub fn apply(&mut self, tile: Tile<'_>, settings: (&Similarity, &Tuning), z: &mut Array2<f64>) {
        self.start(tile, settings, Precision::Double, Task::Apply(z));
    }

    fn start(
        &mut self,
        tile: Tile<'_>,
        (similarity, tuning): (&Similarity, &Tuning),
        precision: Precision,
        task: Task<'_, '_>,
    ) {
        let threaded = tile.entries() > tuning.threaded_entries;
        dispatch(tuning.instruction_set, precision, Job { memory: self, tile, similarity, threaded, task });
    }
}

impl WithVectors for Job<'_, '_> {
    type Output = ();

    fn run<S: Vectors>(self, s: S) {
        let Self { memory, tile, similarity, threaded, task } = self;
        let Packed { iterate, halfway, gates, history, local, spans, matches, sums, coefficients } = memory;
        let (a, b) = (Strip::of(tile.rows, similarity, S::LANES), Strip::of(tile.columns, similarity, S::LANES));
        let (iterate_len, gates_len) = lay_out::<S>(a, b, similarity, spans);
        let slots = (2 * b.runs.len()).next_multiple_of(S::LANES);
        let layout = Layout { s, a, b, similarity, spans, columns: tile.columns.len(), slots, threaded };
        let (z, gates) = (iterate.take::<S::Vector>(iterate_len), gates.take::<S::Vector>(gates_len));
        let y = halfway.take::<S::Vector>(b.layers.len() * a.size * b.size / S::LANES);
        sums.clear();
        sums.resize(tile.rows.len() * slots, 0.0);
        layout.fill_gates(gates, local);
        layout.clear_margins(z);

        let (origin, trace, proceed) = match task {
            Task::Iterate(origin, trace, proceed) => (origin, trace, proceed),
            Task::Apply(matrix) => {
                layout.load(z, matrix.view());
                layout.spread(z, y, local);
                layout.pass(Pass::FromHalfway(y), gates, z, local, sums);
                matrix.fill(0.0);
                return layout.each_entry(z, |i, j, entry| matrix[(i, j)] = (*entry).into());
            }
        };
        let probed = trace.form != Form::Symmetric;
        let lanczos = trace.recurrence == Recurrence::Lanczos;
        let by_class = origin == Origin::Stops && !lanczos && layout.match_classes(matches);
        let update = match origin {
            Origin::Stops if by_class => Update::Imagine,
            Origin::Stops => Update::Start,
            Origin::Identity => {
                layout.load_identity(z, tile);
                Update::Keep
            }
        };
        trace.begin_step();
        layout.pass(Pass::Sweep(update, probed), gates, z, local, sums);
        layout.collect(sums, trace, [Some(Scalar::Even), Some(Scalar::Probe)]);

        let [mut current, mut previous] = history.each_mut().map(|old| old.take(if lanczos { iterate_len } else { 0 }));
        current.fill(Zeroable::zeroed());
        while proceed(trace) {
            trace.begin_step();
            if lanczos {
                std::mem::swap(&mut current, &mut previous);
                current.copy_from_slice(z);
            }
            if by_class && trace.steps() == 1 {
                layout.pass(Pass::FromClasses(matches), gates, z, local, sums);
            } else {
                layout.spread(z, y, local);
                layout.pass(Pass::FromHalfway(y), gates, z, local, sums);
            }
            layout.collect(sums, trace, [Some(Scalar::Odd), (!lanczos).then_some(Scalar::Even)]);
            if lanczos {
                coefficients.clear();
                coefficients.extend((0..trace.pairs()).map(|pair| trace.lanczos_coefficients(pair)));
                layout.pass(
                    Pass::Sweep(Update::Lanczos(coefficients, [current, previous]), probed),
                    gates,
                    z,
                    local,
                    sums,
                );
                layout.collect(sums, trace, [Some(Scalar::Even), Some(Scalar::Probe)]);
            } else if probed {
                layout.pass(Pass::Sweep(Update::Keep, probed), gates, z, local, sums);
                layout.collect(sums, trace, [None, Some(Scalar::Probe)]);
            }
        }
    }
}
