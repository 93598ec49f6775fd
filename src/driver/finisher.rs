//! Both ends of a tile's solve: what each pair must meet, and the entries that its walk parts become.

use super::Context;
use super::worker::{Failure, Purpose};
use crate::backend::{Member, Precision, Tile};
use crate::prepare::Form;
use crate::series::{Goal, Judge, Scalar, Standard, Trace, Verdict};

#[derive(Debug, Default)]
pub(super) struct Finisher {
    pub judge: Judge,
    /// The length-0 term of each pair.
    pub bases: Vec<f64>,
    column_values: Vec<f64>,
}

/// Fills a row-major table with `combine` of each row's and each column's value.
#[inline(always)]
fn tabulate(
    table: &mut [f64],
    (tile, scratch): (Tile<'_>, &mut Vec<f64>),
    value: impl Fn(&Member) -> f64,
    combine: impl Fn(f64, f64) -> f64,
) {
    scratch.clear();
    scratch.extend(tile.columns.members.iter().map(|member| value(member)));
    for (row, member) in table.chunks_mut(scratch.len()).zip(&tile.rows.members) {
        let own = value(member);
        row.iter_mut().zip(&*scratch).for_each(|(cell, &other)| *cell = combine(own, other));
    }
}

impl Finisher {
    /// `strict` asks for the accuracy of a check. `start` is a trace that has its step 0.
    pub fn set_goals(
        &mut self,
        context: Context<'_>,
        tile: Tile<'_>,
        precision: Precision,
        purpose: Purpose<'_>,
        strict: bool,
        start: Option<&Trace>,
    ) {
        let (sum, options, similarity) = (context.sum, &context.model.options, &context.model.similarity);
        let signed = tile.rows.signed || tile.columns.signed || options.is_cartesian();
        let rounding = context.rounding(tile, precision);
        let truncation = sum.tolerance * if strict || matches!(purpose, Purpose::Own(_)) { 1.0 / 16.0 } else { 0.5 };
        let total = sum.tolerance.min(2.0 * truncation + rounding);
        let has_norm = !similarity.has_negative_gates();
        let standard = Standard { truncation, total, rounding, roundoff: precision.roundoff(), signed, has_norm };
        let Self { judge, bases, column_values } = self;
        judge.reset(tile.len(), sum.lambdas.len(), standard);
        macro_rules! fill {
            ($table:expr, |$member:ident| $value:expr) => {
                fill!($table, |$member| $value, |a, b| a * b)
            };
            ($table:expr, |$member:ident| $value:expr, $combine:expr) => {
                tabulate($table, (tile, column_values), |$member| $value, $combine)
            };
        }
        fill!(judge.goal(Goal::Radius), |member| member.growth.root, |a, b| context.radius(a, b));
        fill!(judge.goal(Goal::Unit), |member| member.unit(precision), |a, b| context.radius(a, b));
        fill!(judge.goal(Goal::Gain), |member| member.graph.walker.gain);
        if tile.form() != Form::Symmetric {
            fill!(judge.goal(Goal::ProbeNorm), |member| member.graph.probe_norm);
            fill!(judge.goal(Goal::Envelope), |member| member.graph.probe_norm
                * member.graph.stop_norm
                * member.growth.transient);
        }

        bases.clear();
        bases.resize(tile.len(), 0.0);
        if sum.weight(0) != 0.0 && !similarity.per_visit {
            fill!(bases, |member| member.graph.walker.gain * member.graph.ends, |a, b| a * b * sum.weight(0));
        } else if sum.weight(0) != 0.0 {
            // This term can dwarf the walks, so it never comes from f32.
            let scalar = if tile.form() == Form::Symmetric { Scalar::Even } else { Scalar::Probe };
            let measured = start.filter(|_| precision == Precision::Double).map(|trace| trace.get(0, scalar));
            for (pair, (a, b)) in tile.pairs().enumerate() {
                let matched =
                    measured.map_or_else(|| a.graph.matched_ends(&b.graph, similarity), |measured| measured[pair]);
                bases[pair] = matched * judge.goal(Goal::Gain)[pair] * sum.weight(0);
            }
        }
        let absolute = signed || options.normalize;
        for (pair, base) in bases.iter().enumerate() {
            // The promise allows f64's rounding of the result; and no bound reaches an exact zero.
            judge.goal(Goal::Slack)[pair] =
                base.abs() * (f64::EPSILON / sum.tolerance) + 1e-150 * judge.goal(Goal::Gain)[pair];
            judge.goal(Goal::Floor)[pair] = match purpose {
                Purpose::Entry if absolute => f64::INFINITY,
                Purpose::Own(own) if !signed || own.iter().any(|own| own.shift > 0.0) => 0.0,
                _ => base.abs(),
            };
        }

        for lambda in 0..sum.lambdas.len() {
            if let Purpose::Own(own) = purpose {
                judge.ceilings(lambda)[0] = f64::INFINITY;
                if own[lambda].shift > 0.0 {
                    judge.shifts(lambda)[0] = 2.0 * own[lambda].shift;
                }
                continue;
            }
            let root = |member: &Member| {
                if signed { member.own()[lambda].total_root } else { member.own()[lambda].walks_root }
            };
            let shift = |member: &Member| member.own()[lambda].shift;
            if !tile.rows.members.iter().chain(&tile.columns.members).any(|member| shift(member) > 0.0) {
                fill!(judge.ceilings(lambda), |member| root(member));
            } else if options.normalize {
                fill!(judge.ceilings(lambda), |member| root(member));
                fill!(judge.shifts(lambda), |member| shift(member), |a, b| a + b);
            } else {
                fill!(judge.ceilings(lambda), |member| (root(member) * shift(member).exp()).min(1e150));
            }
        }
    }

    /// Judges a whole trace in f32 that came from elsewhere than a stepped backend.
    pub fn judge_all(&mut self, context: Context<'_>, tile: Tile<'_>, trace: &Trace) -> Verdict {
        self.set_goals(context, tile, Precision::Single, Purpose::Entry, false, None);
        match self.judge.examine(context.sum, trace) {
            Verdict::Settled if self.check(context, tile.len()).is_err() => Verdict::Stuck { pair: 0, lambda: 0 },
            verdict => verdict,
        }
    }

    /// Cauchy–Schwarz, which every entry of a positive semi-definite kernel obeys.
    pub fn check(&self, context: Context<'_>, pairs: usize) -> Result<(), Failure> {
        let (room, signed) = (1.0 + 4.0 * context.sum.tolerance, f64::from(self.judge.standard.signed));
        for lambda in 0..context.sum.lambdas.len() {
            let entries = self.judge.walks(lambda)[..pairs].iter().zip(self.judge.ceilings_of(lambda)).zip(&self.bases);
            let obeys = |((walks, ceiling), base): ((&f64, &f64), &f64)| {
                walks.abs() <= ceiling * room + base.abs() * (signed + 1e-14) + 1e-140 || *ceiling >= 1e140
            };
            if !entries.clone().fold(true, |all, entry| all & obeys(entry)) {
                return Err(Failure::Inconsistent { pair: entries.take_while(|&entry| obeys(entry)).count() });
            }
        }
        Ok(())
    }

    /// The settled value of one pair, divided by e^shift and not normalised.
    #[inline]
    pub fn value(&self, lambda: usize, pair: usize) -> f64 {
        let shift = self.judge.shift(lambda, pair);
        self.judge.walks(lambda)[pair] + if shift > 0.0 { self.bases[pair] * (-shift).exp() } else { self.bases[pair] }
    }

    /// Writes the tile's entries at one λ into rows that are `stride` apart.
    pub fn write(&self, context: Context<'_>, tile: Tile<'_>, lambda: usize, entries: &mut [f64], stride: usize) {
        let columns = &tile.columns.members;
        for (row, (a, entries)) in tile.rows.members.iter().zip(entries.chunks_mut(stride)).enumerate() {
            for (column, (b, entry)) in columns.iter().zip(entries).enumerate() {
                let value = self.value(lambda, row * columns.len() + column);
                *entry = match context.model.options.normalize {
                    true => normalised(value, (a, b), lambda),
                    false => value,
                };
            }
        }
    }
}

#[inline]
pub(super) fn normalised(value: f64, (a, b): (&Member, &Member), lambda: usize) -> f64 {
    let factor = a.own()[lambda].normaliser * b.own()[lambda].normaliser;
    if std::ptr::eq(a, b) && factor > 0.0 { 1.0 } else { (value * factor).clamp(-1.0, 1.0) }
}
