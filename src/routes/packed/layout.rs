//! Two strips on the packed route, and the passes over it.
//!
//! The iterate Z has a column for each vertex of the strip `a` and a row for each vertex of `b`.
//! The left product forms Y = A Zᵀ and the right one Z ← mask ∘ (B Yᵀ). Each pass writes panels that no
//! other panel of that pass reads, so one large pair can be shared among threads.

use std::ops::Range;

use bytemuck::{Zeroable, cast_slice, cast_slice_mut};
use ndarray::ArrayView2;
use rayon::prelude::*;

use super::layers::{add_layers, add_weighted_layers};
use super::masks::{self, INITIAL};
use super::panel::{self, ClassMatch, PanelValues, Span, halfway_panels};
use crate::config::Monitor;
use crate::prepare::{Class, Evaluation, Similarity, WIDEST};
use crate::routes::strip::{Panel, RowRun, Strip};
use crate::routes::vectors::{Buffer, Real, Vectors};
use crate::series::{KrylovScalars, Scalar};

/// What a panel needs while it is worked on.
#[derive(Debug, Default)]
pub(super) struct Local {
    pub transposed: Buffer,
    dots: Buffer,
    pub by_slot: Buffer,
    pub evaluation: Evaluation,
}

/// Runs `$body` with the constant `$k` set to `$width`, and the instruction set enabled.
macro_rules! with_width {
    ($s:expr, $width:expr, $k:ident => $body:expr) => {
        with_width!($s, $width, $k in [1, 2, 3, 4] => $body)
    };
    ($s:expr, $width:expr, $k:ident in [$($known:literal),+] => $body:expr) => {
        match $width {
            $($known => {
                const $k: usize = $known;
                $s.enable(
                    #[inline(always)]
                    || $body,
                )
            })+
            width => unreachable!("no panel is {width} vectors wide"),
        }
    };
}

pub(super) use with_width;

/// What a sweep over the iterate does to it before measuring it.
#[derive(Clone, Copy)]
pub(super) enum Update<'a, V> {
    Initialise,
    /// Measures Z₀ without storing it.
    Imagine,
    Keep,
    /// Multiplies it by a factor for each pair.
    Rescale(&'a [f64]),
    /// Adds another iterate, times a factor for each pair.
    Add(&'a [f64], &'a [V]),
}

/// A pass over the iterate.
#[derive(Clone, Copy)]
pub(super) enum Pass<'a, V> {
    /// The right product, which gives the odd and even scalars.
    FromHalfway(&'a [V]),
    /// The right product of the `latest` iterate, which gives the odd scalar. The iterate that is passed over becomes
    /// the sum of that product and itself, with two weights for each pair.
    Lanczos { halfway: &'a [V], weights: &'a [[f64; 2]], latest: &'a [V] },
    /// The whole first product.
    FromClasses(&'a [ClassMatch]),
    /// An update, which gives the squared norm and, if asked, the start.
    Sweep(Update<'a, V>, bool),
}

/// The fixed facts of two strips.
pub(super) struct Layout<'a, S: Vectors> {
    pub s: S,
    pub a: &'a Strip<S::Real>,
    pub b: &'a Strip<S::Real>,
    pub similarity: &'a Similarity,
    pub spans: &'a [Span],
    /// From [`weigh_layers`](super::layers::weigh_layers).
    pub layer_weights: &'a [S::Vector],
    /// Graphs in `b`.
    pub columns: usize,
    /// Sums for each graph of `a`: two for each run of `b`, padded to whole vectors.
    pub sums_each: usize,
    pub threaded: bool,
    pub monitor: &'a Monitor,
}

/// Finds each panel's in-band rows, and returns the vectors in the iterate and in the masks.
pub(super) fn lay_out<S: Vectors>(
    a: &Strip<S::Real>,
    b: &Strip<S::Real>,
    similarity: &Similarity,
    spans: &mut Vec<Span>,
) -> (usize, usize) {
    let (mut values, mut masks) = (0..0, 0..0);
    spans.clear();
    for panel in &a.panels {
        let classes = b.classes_near(panel.keys, similarity);
        let rows = Class::span(&b.classes, classes.clone());
        let rows = rows.start / S::LANES * S::LANES..rows.end.next_multiple_of(S::LANES);
        values = values.end..values.end + rows.len() * panel.vectors;
        masks = masks.end..masks.end + 4 * classes.len() * panel.vectors;
        spans.push(Span { classes, rows, values: values.clone(), masks: masks.clone() });
    }
    (values.end, masks.end)
}

impl<S: Vectors> Layout<'_, S> {
    /// Cuts `all` into parts of the given lengths and works on each, in parallel for a large pair.
    fn each_part(
        &self,
        mut all: &mut [S::Vector],
        lengths: impl Iterator<Item = usize>,
        (local, sums): (&mut Local, &mut [f64]),
        work: impl Fn(usize, &mut [S::Vector], &mut Local, &mut [f64]) + Sync,
    ) {
        let parts = lengths.map(|len| all.split_off_mut(..len).expect("the lengths add up")).enumerate();
        // The host throws away whatever a cancelled run returns.
        let work = |index: usize, part: &mut [S::Vector], local: &mut Local, sums: &mut [f64]| {
            if !self.monitor.is_cancelled() {
                work(index, part, local, sums);
            }
        };
        if !self.threaded {
            return parts.for_each(|(index, part)| work(index, part, local, sums));
        }
        let own_sums = |local: &mut Local, (index, part)| {
            let mut own = vec![0.0; sums.len()];
            work(index, part, local, &mut own);
            own
        };
        let all_sums: Vec<_> = parts.collect::<Vec<_>>().into_par_iter().map_init(Local::default, own_sums).collect();
        all_sums.iter().for_each(|own| sums.iter_mut().zip(own).for_each(|(sum, own)| *sum += own));
    }

    /// Unless `matched` is empty, it gets Σ t · start · stop over each graph of `a`, for each class of `b`.
    pub fn fill_masks(&self, masks: &mut [S::Vector], local: &mut Local, matched: &mut [f64]) {
        let (a, b, lengths) = (self.a, self.b, self.spans.iter().map(|span| span.masks.len()));
        self.each_part(masks, lengths, (local, matched), |index, masks, local, matched| {
            let (panel, classes) = (&a.panels[index], self.spans[index].classes.clone());
            with_width!(self.s, panel.vectors, K => {
                let mut t = [0.0; WIDEST];
                for (class, masks) in classes.zip(cast_slice_mut(masks)) {
                    masks::similarities(self.similarity, (a, panel.first), (b, &b.classes[class]), &mut local.evaluation, &mut t[..K * S::LANES]);
                    masks::fill::<S, K>(self.similarity, (a, panel.first), &t, masks);
                    if !matched.is_empty() {
                        t.iter_mut().zip(&a.ends[panel.first..][..K * S::LANES]).for_each(|(t, ends)| *t *= ends);
                        for (owner, columns) in &a.owners[panel.owners.clone()] {
                            matched[owner * b.classes.len() + class] += t[columns.clone()].iter().sum::<f64>();
                        }
                    }
                }
            });
        });
    }

    /// Each pair's walks of length 0 under per-visit matching, from what [`Self::fill_masks`] has `matched`.
    pub fn length_0(&self, matched: &[f64], pairs: &mut [f64]) {
        pairs.fill(0.0);
        for (pairs, matched) in pairs.chunks_mut(self.columns).zip(matched.chunks(self.b.classes.len().max(1))) {
            for run in &self.b.runs {
                pairs[run.owner] += self.b.segments[run.segments.clone()]
                    .iter()
                    .map(|segment| segment.ends[1] * matched[segment.class])
                    .sum::<f64>();
            }
        }
    }

    /// Zeroes the rows that are stored only to fill a vector. Nothing writes to them afterwards.
    pub fn clear_margins(&self, z: &mut [S::Vector]) {
        for (panel, span) in self.a.panels.iter().zip(self.spans) {
            let (used, values) = (Class::span(&self.b.classes, span.classes.clone()), &mut z[span.values.clone()]);
            values[..(used.start - span.rows.start) * panel.vectors].fill(Zeroable::zeroed());
            values[(used.end - span.rows.start) * panel.vectors..].fill(Zeroable::zeroed());
        }
    }

    /// Lists the classes in band, and says whether the first product is cheaper by them.
    pub fn match_classes(&self, matches: &mut Vec<ClassMatch>) -> bool {
        let (a, b) = (self.a, self.b);
        matches.clear();
        if a.by_class.is_none() || b.by_class.is_none() {
            return false;
        }
        for (index, band) in Class::bands(&b.classes, &a.classes, self.similarity).enumerate() {
            let t = |other: usize| self.similarity.of_keys(a.classes[other].key, b.classes[index].key);
            matches.extend(band.map(|other| ClassMatch { a: other, b: index, t: t(other) }));
        }
        matches.len() <= 3 * b.size
    }

    /// The left product, which fills Y.
    pub fn left_product(&self, z: &[S::Vector], y: &mut [S::Vector], local: &mut Local) {
        let (s, a, b) = (self.s, self.a, self.b);
        let lengths = halfway_panels::<S>(self.a, self.b).map(|columns| a.size * columns.len() / S::LANES);
        self.each_part(y, lengths, (local, &mut []), |index, y, local, _| {
            let Range { start: first, end } = halfway_panels::<S>(self.a, self.b).nth(index).unwrap_or_default();
            if let Some((ours, theirs)) = a.layered.as_ref().zip(b.layered.as_ref()) {
                let slots = &theirs.slots[first..end.min(theirs.slots.len())];
                return with_width!(s, (end - first) / S::LANES, K in [1, 2, 3, 4, 8] => {
                    let transposed = self.transpose_slots::<K>(z, slots, local);
                    match self.layer_weights.get(a.layers.len() * first / S::LANES..a.layers.len() * end / S::LANES) {
                        Some(weights) if ours.fields.is_some() => add_weighted_layers(s, ours, cast_slice(weights), transposed, cast_slice_mut(y)),
                        _ => add_layers(s, (a, b), ours, slots, transposed, cast_slice_mut(y)),
                    }
                });
            }
            let reaches = |(_, span): &(&Panel, &Span)| span.rows.start < end && first < span.rows.end;
            let mut near = a.panels.iter().zip(self.spans).filter(reaches).map(|(panel, _)| columns_of::<S>(panel));
            let live = near.next().map_or(0..0, |near_first| near_first.start..near.next_back().unwrap_or(near_first).end);
            with_width!(s, (end - first) / S::LANES, K in [1, 2, 3, 4, 8] => {
                let transposed: &mut [[S::Vector; K]] = cast_slice_mut(local.transposed.take::<S::Vector>(a.size * K));
                for (panel, span) in a.panels.iter().zip(self.spans) {
                    let from = (&z[span.values.clone()], span.rows.clone());
                    panel::transpose(s, from, first, &mut transposed[columns_of::<S>(panel)]);
                }
                for (y, row) in cast_slice_mut::<_, [S::Vector; K]>(y).iter_mut().zip(&a.rows) {
                    *y = panel::row_sum(s, &a.edges[row.edges.start as usize..row.edges.end as usize], transposed, &live);
                }
            });
        });
    }

    /// Zᵀ with a column for each of these slots of `b`.
    #[inline(always)]
    pub fn transpose_slots<'l, const K: usize>(
        &self,
        z: &[S::Vector],
        slots: &[(u32, u32)],
        local: &'l mut Local,
    ) -> &'l [[S::Vector; K]] {
        let transposed: &mut [[S::Vector; K]] = cast_slice_mut(local.transposed.take::<S::Vector>(self.a.size * K));
        for (panel, span) in self.a.panels.iter().zip(self.spans) {
            let rows = local.by_slot.take::<S::Vector>(K * S::LANES * panel.vectors);
            macro_rules! pick_rows {
                ($($width:literal),+) => {
                    match panel.vectors {
                        $($width => panel::pick_rows::<_, $width>((&z[span.values.clone()], span.rows.start), slots, rows),)+
                        width => unreachable!("no panel is {width} vectors wide"),
                    }
                };
            }
            pick_rows!(1, 2, 3, 4);
            panel::transpose(self.s, (rows, 0..K * S::LANES), 0, &mut transposed[columns_of::<S>(panel)]);
        }
        transposed
    }

    /// Works on each panel of the iterate, and adds the two sums that this gives to `sums`.
    pub fn pass(
        &self,
        pass: Pass<'_, S::Vector>,
        masks: &[S::Vector],
        z: &mut [S::Vector],
        local: &mut Local,
        sums: &mut [f64],
    ) {
        let (s, b) = (self.s, self.b);
        self.each_part(z, self.spans.iter().map(|span| span.values.len()), (local, sums), |index, z, local, sums| {
            let (panel, span) = (&self.a.panels[index], &self.spans[index]);
            if span.classes.is_empty() {
                return;
            }
            let width = panel.vectors;
            let transposed = local.transposed.take::<S::Vector>(b.slot_count.max(b.classes.len()).max(S::LANES) * width);
            let (dots, masks) = (local.dots.take::<S::Vector>(self.sums_each * width), &masks[span.masks.clone()]);
            // Each arm is compiled by itself, so that its loop has all the registers.
            macro_rules! with_block {
                (|$block:ident, $transposed:pat_param, $dots:ident| $body:expr) => {
                    with_width!(s, width, K => {
                        let mut $block = PanelValues::<S, K> { b, span, masks: cast_slice(masks), values: cast_slice_mut(z) };
                        let $transposed: &mut [[S::Vector; K]] = cast_slice_mut(transposed);
                        let $dots: &mut [[[S::Vector; K]; 2]] = cast_slice_mut(&mut dots[..2 * b.runs.len() * K]);
                        $body
                    })
                };
            }
            match pass {
                Pass::FromClasses(matches) => with_block!(|block, transposed, dots| {
                    panel::left_product_by_class(s, (self.a, panel.first), matches, &mut transposed[..b.classes.len()]);
                    block.right_product::<true>(s, transposed, dots);
                }),
                Pass::FromHalfway(y) => with_block!(|block, transposed, dots| {
                    self.transpose_halfway(y, panel, transposed);
                    block.right_product::<false>(s, transposed, dots);
                }),
                Pass::Lanczos { halfway, weights, latest } => with_block!(|block, transposed, dots| {
                    self.transpose_halfway(halfway, panel, transposed);
                    for (run, dots) in b.runs.iter().zip(dots) {
                        let weights = self.by_column(weights, panel, run);
                        *dots = block.lanczos_product(s, run, transposed, cast_slice(&latest[span.values.clone()]), &weights);
                    }
                }),
                Pass::Sweep(update, unequal_ends) => with_block!(|block, _, dots| {
                    for (run, dots) in b.runs.iter().zip(dots) {
                        *dots = self.sweep_run(update, unequal_ends, panel, &mut block, run);
                    }
                }),
            }
            dots[2 * b.runs.len() * width..].fill(Zeroable::zeroed());
            with_width!(s, width, K => panel::reduce::<S, K>(s, (self.a, panel), cast_slice(dots), cast_slice_mut(transposed), sums));
        });
    }

    /// Brings the rows of Y that belong to a panel into its columns.
    #[inline(always)]
    pub fn transpose_halfway<const K: usize>(
        &self,
        mut y: &[S::Vector],
        panel: &Panel,
        transposed: &mut [[S::Vector; K]],
    ) {
        for columns in halfway_panels::<S>(self.a, self.b) {
            let part = y.split_off(..self.a.size * columns.len() / S::LANES).expect("Y holds every part");
            panel::transpose(self.s, (part, 0..self.a.size), panel.first, &mut transposed[columns]);
        }
    }

    /// Each pair's coefficients in the columns of a panel, for the rows of one run.
    #[inline(always)]
    fn by_column<const K: usize, const N: usize>(
        &self,
        coefficients: &[[f64; N]],
        panel: &Panel,
        run: &RowRun,
    ) -> [[S::Vector; K]; N] {
        let mut by_column = [[S::Vector::zeroed(); K]; N];
        for (column, &owner) in self.a.owner[panel.first..].iter().take(K * S::LANES).enumerate() {
            for (row, &coefficient) in
                by_column.iter_mut().zip(&coefficients[owner as usize * self.columns + run.owner])
            {
                cast_slice_mut(row)[column] = S::Real::of(coefficient);
            }
        }
        by_column
    }

    #[inline(always)]
    fn sweep_run<const K: usize>(
        &self,
        update: Update<'_, S::Vector>,
        unequal_ends: bool,
        panel: &Panel,
        block: &mut PanelValues<'_, S, K>,
        run: &RowRun,
    ) -> [[S::Vector; K]; 2] {
        let s = self.s;
        macro_rules! measure {
            (|$at:pat_param, $row:pat_param, $masks:pat_param, $values:pat_param| $body:expr) => {
                match unequal_ends {
                    true => block.measure::<true>(
                        s,
                        run,
                        #[inline(always)]
                        |$at, $row, $masks, $values| $body,
                    ),
                    false => block.measure::<false>(
                        s,
                        run,
                        #[inline(always)]
                        |$at, $row, $masks, $values| $body,
                    ),
                }
            };
        }
        match update {
            Update::Imagine => block.measure_initial(s, run),
            Update::Keep => measure!(|_, _, _, _| ()),
            Update::Initialise => measure!(|_, row, masks, values| for k in 0..K {
                values[k] = s.mul(s.splat(row.stop), masks[INITIAL][k]);
            }),
            Update::Rescale(factors) => {
                let [factors] = self.by_column::<K, 1>(factors.as_chunks().0, panel, run);
                measure!(|_, _, _, values| for k in 0..K {
                    values[k] = s.mul(factors[k], values[k]);
                })
            }
            Update::Add(factors, other) => {
                let other: &[[S::Vector; K]] = cast_slice(&other[block.span.values.clone()]);
                let [factors] = self.by_column::<K, 1>(factors.as_chunks().0, panel, run);
                measure!(|at, _, _, values| for k in 0..K {
                    values[k] = s.mul_add(factors[k], other[at][k], values[k]);
                })
            }
        }
    }

    /// Moves the two sums of every run into the open step of the krylov.
    pub fn collect(&self, sums: &mut [f64], krylov: &mut KrylovScalars, scalars: [Option<Scalar>; 2]) {
        for (slot, scalar) in scalars.into_iter().enumerate() {
            let Some(scalar) = scalar.filter(|_| self.sums_each > 0) else { continue };
            for (pairs, sums) in krylov.record(scalar).chunks_mut(self.columns).zip(sums.chunks(self.sums_each)) {
                for (run, sums) in self.b.runs.iter().zip(sums.as_chunks::<2>().0) {
                    pairs[run.owner] += sums[slot];
                }
            }
        }
        sums.fill(0.0);
    }

    /// Visits the in-band blocks of a single pair, as (vertex of `a`, vertex of `b`, entry).
    pub fn each_entry(&self, z: &mut [S::Vector], mut visit: impl FnMut(usize, usize, &mut S::Real)) {
        let vertices = self.a.classes.last().map_or(0, |class| class.end as usize);
        for (panel, span) in self.a.panels.iter().zip(self.spans) {
            let (values, columns) = (cast_slice_mut(&mut z[span.values.clone()]), columns_of::<S>(panel));
            for j in Class::span(&self.b.classes, span.classes.clone()) {
                let row = &mut values[(j - span.rows.start) * columns.len()..];
                (columns.start..columns.end.min(vertices)).zip(row).for_each(|(i, entry)| visit(i, j, entry));
            }
        }
    }

    pub fn load(&self, z: &mut [S::Vector], matrix: ArrayView2<'_, f64>) {
        z.fill(Zeroable::zeroed());
        self.each_entry(z, |i, j, entry| *entry = S::Real::of(matrix[(i, j)]));
    }

    pub fn load_identity(&self, z: &mut [S::Vector]) {
        let diagonal = self.similarity.vertex_kernel.as_ref().map(|kernel| kernel.diagonal(&self.a.fields));
        z.fill(Zeroable::zeroed());
        self.each_entry(z, |i, j, entry| {
            if i == j {
                let t = diagonal.as_ref().map_or(1.0, |diagonal| diagonal[i]);
                *entry = S::Real::of(self.similarity.mask(t).sqrt() / self.a.mass[i]);
            }
        });
    }
}

#[inline(always)]
pub(super) fn columns_of<S: Vectors>(panel: &Panel) -> Range<usize> {
    panel.first..panel.first + panel.vectors * S::LANES
}
