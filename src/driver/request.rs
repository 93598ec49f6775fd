//! From the graphs asked for to verified values: refusals, the sum over cores, and repair.

use ndarray::{Array3, Axis};

use super::lineup::Lineup;
use super::run::Job;
use super::{Context, Set, Tally, assemble, cautions, closed, own, verify};
use crate::memory::zeroed;
use crate::{Caution, Error, Result};

/// Some graphs of a set, in the order of the result.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Side<'a> {
    pub set: &'a Set,
    pub graphs: &'a [usize],
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Request<'a> {
    pub rows: Side<'a>,
    pub columns: Side<'a>,
    /// Row i against column i only, which gives a single column of values.
    pub listed: bool,
}

impl Set {
    /// Refuses those of `graphs` whose own values cannot be had, so that they cost only their own rows.
    pub(crate) fn screen(&mut self, context: Context<'_>, graphs: &[usize]) -> Result<()> {
        let admitted = graphs.iter().filter(|graph| !self.refused.contains_key(graph));
        own::ensure(
            context,
            self,
            admitted.flat_map(|&graph| self.parts_of(graph)).map(|part| self.member_index(part)),
        )?;
        let refusals: Vec<Option<Error>> =
            self.members.iter().map(|member| member.own.get()?.as_ref().err().cloned()).collect();
        self.refuse(|member, graph| refusals[member].clone().map(|refusal| refusal.about(graph())));
        Ok(())
    }
}

/// The values by λ, row and column.
pub(crate) fn answer(context: Context<'_>, request: Request<'_>) -> Result<(Array3<f64>, Tally)> {
    context.runtime.monitor.check()?;
    #[cfg(feature = "gpu")]
    if context.runtime.device == crate::Device::Gpu {
        context.runtime.gpu()?;
    }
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
    for Side { set, graphs } in sides {
        let parts = || graphs.iter().flat_map(|&graph| set.parts_of(graph));
        own::ensure(context, set, parts().map(|part| set.member_index(part)))?;
        parts().try_for_each(|part| set.member(part).own.wait().as_ref().map(drop).map_err(Clone::clone))?;
    }
    let weight = |side: usize, index: usize, level: usize, lambda: usize| {
        let Side { set, graphs } = sides[side];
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
    match values.indexed_iter().find(|(_, value)| !value.is_finite()) {
        Some(((lambda, row, _), _)) => {
            let graph = request.rows.set.id(request.rows.set.parts_of(request.rows.graphs[row]).start);
            Err(Error::Overflow { lambda: context.sum.lambdas[lambda], graph })
        }
        None => Ok(values.mapv_inplace(|value| if normalize { value.clamp(-1.0, 1.0) } else { value })),
    }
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
    for ((side, chosen), temporary) in sides.iter().zip(chosen).zip(&mut temporary).take(if mirrored { 1 } else { 2 }) {
        // A whole set's lineup is kept, with its strips and its upload, for the requests to come.
        let whole = !listed && side.graphs.iter().copied().eq(0..side.set.len());
        let kept = &side.set.whole[level];
        lineups.push(match kept.get().filter(|_| whole) {
            Some(lineup) => lineup,
            None => {
                let parts = chosen.iter().map(|&index| side.set.parts_of(side.graphs[index]).start + level).collect();
                let lineup = Lineup::new(context, side.set, parts, !listed)?;
                if whole { kept.get_or_init(|| lineup) } else { temporary.insert(lineup) }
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
