//! From the graphs asked for to verified values: refusals, the sum over cores, and repair.

use std::ops::Range;
use std::sync::Arc;

use ndarray::{Array3, Axis};

use super::lineup::Lineup;
use super::run::Job;
use super::{Context, Kept, Set, Tally, assemble, cautions, closed, own, verify};
use crate::backend::{Member, Own};
use crate::memory::zeroed;
use crate::{Caution, Error, Result};

/// Some graphs of a set, in the order of the result.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Side<'a> {
    pub set: &'a Set,
    pub graphs: &'a [usize],
    /// Where earlier requests for the same graphs have left their lineups.
    pub kept: Option<&'a Kept>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Request<'a> {
    pub rows: Side<'a>,
    pub columns: Side<'a>,
    /// Row i against column i only, which gives a single column of values.
    pub listed: bool,
}

impl Set {
    pub(crate) fn side<'a>(&'a self, graphs: &'a [usize]) -> Side<'a> {
        let whole = graphs.len() + self.refused.len() == self.len() && graphs.is_sorted_by(|a, b| a < b);
        Side { set: self, graphs, kept: whole.then_some(&self.whole) }
    }

    /// Refuses those of `graphs` whose own values cannot be had, so that they cost only their own rows.
    pub(crate) fn screen(&mut self, context: Context<'_>, graphs: Range<usize>) -> Result<()> {
        own::ensure(context, self, self.members_of(&self.admitted(graphs)))?;
        let refusal = |member: &Arc<Member>| match member.own.get()? {
            Err(refusal) => Some(refusal.clone()),
            Ok(_) if context.model.options.normalize => None,
            Ok(all) => {
                let overflows = |own: &Own| own.total.ln() + 2.0 * own.shift >= f64::MAX.ln();
                all.iter()
                    .position(overflows)
                    .map(|at| Error::Overflow { lambda: context.sum.lambdas[at], graph: self.id(member.first) })
            }
        };
        let refusals: Vec<Option<Error>> = self.members.iter().map(refusal).collect();
        self.refuse(|member, graph| refusals[member].clone().map(|refusal| refusal.about(graph())));
        Ok(())
    }

    /// Computes the own values of `graphs`, and fails if one cannot be had.
    pub(crate) fn require_own(&self, context: Context<'_>, graphs: &[usize]) -> Result<()> {
        own::ensure(context, self, self.members_of(graphs))?;
        let refusal = self.members_of(graphs).find_map(|member| self.members[member].own.get()?.as_ref().err());
        refusal.map_or(Ok(()), |refusal| Err(refusal.clone()))
    }

    fn members_of(&self, graphs: &[usize]) -> impl Iterator<Item = usize> {
        graphs.iter().flat_map(|&graph| self.parts_of(graph)).map(|part| self.member_index(part))
    }
}

/// The values by λ, row and column.
pub(crate) fn answer(context: Context<'_>, request: Request<'_>) -> Result<(Array3<f64>, Tally)> {
    context.runtime.monitor.check()?;
    #[cfg(feature = "gpu")]
    if context.runtime.device == crate::Device::Gpu {
        context.runtime.gpu()?;
    }
    [request.rows, request.columns].iter().try_for_each(|side| side.set.require_own(context, side.graphs))?;
    let every = |side: Side<'_>| (0..side.graphs.len()).collect::<Vec<_>>();
    let (mut values, mut tally) = answer_level(context, request, 0, [&every(request.rows), &every(request.columns)])?;
    if context.model.options.core_framework {
        add_cores(context, request, &mut values, &mut tally)?;
    }
    Ok((values, tally))
}

/// Adds the kernels of the c-cores for c ≥ 1 to that of the whole graphs. Each level is normalised by
/// itself, which cannot overflow, and is weighted by its share of each graph's value.
fn add_cores(context: Context<'_>, request: Request<'_>, values: &mut Array3<f64>, tally: &mut Tally) -> Result<()> {
    let (sides, normalize) = ([request.rows, request.columns], context.model.options.normalize);
    let depth = |side: usize, index: usize| sides[side].set.parts_of(sides[side].graphs[index]).len();
    let weight = |side: usize, index: usize, level: usize, lambda: usize| {
        let Side { set, graphs, .. } = sides[side];
        let cores = || set.parts_of(graphs[index]).map(|part| set.member(part).own()[lambda]);
        let shift = cores().map(|own| own.shift).fold(0.0, f64::max);
        let totals: Vec<f64> = cores().map(|own| own.total.max(0.0) * (2.0 * (own.shift - shift)).exp()).collect();
        if normalize { (totals[level] / totals.iter().sum::<f64>().max(f64::MIN_POSITIVE)).sqrt() } else { 1.0 }
    };
    let mut level_values = values.clone();
    values.fill(0.0);
    for level in 0.. {
        let reaches = |side: usize, index: usize| {
            depth(side, index) > level && (!request.listed || depth(1 - side, index) > level)
        };
        let [rows, columns] =
            [0, 1].map(|side| (0..sides[side].graphs.len()).filter(|&index| reaches(side, index)).collect::<Vec<_>>());
        if rows.is_empty() || columns.is_empty() {
            break;
        }
        if level > 0 {
            let (more, counted) = answer_level(context, request, level, [&rows, &columns])?;
            level_values = more;
            tally.merge(counted);
        }
        for (lambda, (mut total, part)) in values.outer_iter_mut().zip(level_values.outer_iter()).enumerate() {
            let column_weights: Vec<f64> = columns.iter().map(|&column| weight(1, column, level, lambda)).collect();
            for (at, (&row, entries)) in rows.iter().zip(part.rows()).enumerate() {
                let row_weight = weight(0, row, level, lambda);
                for (other, entry) in entries.iter().enumerate() {
                    let (column, other) = if request.listed { (0, at) } else { (columns[other], other) };
                    total[(row, column)] += entry * (row_weight * column_weights[other]);
                }
            }
        }
    }
    if let Some(((lambda, row, _), _)) = values.indexed_iter().find(|(_, value)| !value.is_finite()) {
        let graph = request.rows.set.id(request.rows.set.parts_of(request.rows.graphs[row]).start);
        return Err(Error::Overflow { lambda: context.sum.lambdas[lambda], graph });
    }
    if normalize {
        values.mapv_inplace(|value| value.clamp(-1.0, 1.0));
    }
    Ok(())
}

/// The kernel between the `level`-cores of the rows and columns at the `chosen` places.
fn answer_level(
    context: Context<'_>,
    request: Request<'_>,
    level: usize,
    chosen: [&[usize]; 2],
) -> Result<(Array3<f64>, Tally)> {
    let (sides, listed) = ([request.rows, request.columns], request.listed);
    let mut values = zeroed((context.sum.lambdas.len(), chosen[0].len(), if listed { 1 } else { chosen[1].len() }))?;
    if values.is_empty() {
        return Ok((values, Tally::default()));
    }
    let mirrored = !listed && std::ptr::eq(sides[0].set, sides[1].set) && sides[0].graphs == sides[1].graphs;
    let mut temporary = [None, None];
    let mut lineups = Vec::new();
    for ((side, chosen), temporary) in sides.iter().zip(chosen).zip(&mut temporary).skip(usize::from(mirrored)) {
        let kept = side.kept.filter(|_| !listed).map(|kept| &kept.0[level]);
        lineups.push(match kept.and_then(|kept| kept.get()) {
            Some(lineup) => lineup,
            None => {
                let parts = chosen.iter().map(|&index| side.set.parts_of(side.graphs[index]).start + level).collect();
                let lineup = Lineup::new(context, side.set, parts, !listed);
                match kept {
                    Some(kept) => kept.get_or_init(|| lineup),
                    None => temporary.insert(lineup),
                }
            }
        });
    }
    let job = Job { sets: sides.map(|side| side.set), rows: lineups[0], columns: lineups[lineups.len() - 1], listed };

    let mut tally = match closed::terms(job).filter(|_| context.may_use_closed_form()) {
        Some(terms) => closed::solve_into(context, job, &terms, &mut values)?,
        None => assemble::solve_into(context, job, false, &mut values)?,
    };
    let wrong = verify::verify(context, job, &values, &mut tally)?;
    if !wrong.is_empty() {
        // One wrong entry discredits all that were made in the same way.
        let mut redone = assemble::solve_into(context, job, true, &mut values)?;
        if let Some(&(row, column)) = verify::verify(context, job, &values, &mut redone)?.first() {
            let problem =
                format!("its entry with {} differs from the reference's", job.sets[1].id(job.columns.parts[column]));
            return Err(Error::Verification { graph: job.sets[0].id(job.rows.parts[row]), problem });
        }
        redone.redone = redone.pairs();
        redone.verified += tally.verified;
        redone.cautions.extend(tally.cautions.into_iter().chain([Caution::Mismatch { entries: wrong.len() as u64 }]));
        tally = redone;
    }
    if level == 0 && values.len_of(Axis(1)) > 0 {
        tally.cautions.extend(cautions::degeneracy(context, job, &values));
    }
    Ok((values, tally))
}
