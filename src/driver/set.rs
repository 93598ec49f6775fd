//! A set of graphs, prepared and with its duplicates merged.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::Context;
use super::lineup::Lineup;
use crate::backend::Member;
use crate::limits::{MAX_DIRECT_UNKNOWNS, MAX_PAIR_VERTICES};
use crate::prepare::attribute::Simple;
use crate::prepare::{Form, Prepared, Walker, lump, sort};
use crate::{Device, Error, Graph, GraphId, Result, Solver};

/// The engine works on parts. A graph is one part, or under the core framework one for each core.
#[derive(Debug)]
pub(crate) struct Set {
    new: bool,
    /// The first part of each graph, and an end marker.
    starts: Vec<usize>,
    parts: Vec<Arc<Graph>>,
    member_of: Vec<usize>,
    pub members: Vec<Arc<Member>>,
    /// Graphs that cannot be compared.
    pub refused: BTreeMap<usize, Error>,
    /// The lineups of all the graphs.
    pub(super) whole: Kept,
}

/// The lineups of one selection of graphs, by level of cores, kept with their strips, words and upload.
#[derive(Debug)]
pub(crate) struct Kept(pub(super) Vec<OnceLock<Lineup>>);

impl Kept {
    fn new(levels: usize) -> Self {
        Self((0..levels).map(|_| OnceLock::new()).collect())
    }
}

impl Set {
    pub fn prepare(context: Context<'_>, graphs: &[Graph], new: bool) -> Result<Self> {
        let prepare_graph = |graph: &Graph| {
            let parts = if context.model.options.core_framework { cores(graph) } else { vec![(graph.clone(), 1)] };
            let prepared = |(part, levels): (Graph, usize)| {
                std::iter::repeat_n((prepare_part(context, &part), Arc::new(part)), levels)
            };
            context.runtime.monitor.check().map(|()| parts.into_iter().flat_map(prepared).collect::<Vec<_>>())
        };
        let prepared = graphs.par_iter().map(prepare_graph).collect::<Result<Vec<_>>>()?;
        let levels = prepared.iter().map(Vec::len).max().unwrap_or(1);
        let mut set = Self {
            new,
            starts: vec![0],
            parts: Vec::with_capacity(graphs.len()),
            member_of: Vec::with_capacity(graphs.len()),
            members: Vec::new(),
            refused: BTreeMap::new(),
            whole: Kept::new(levels),
        };
        let mut known = FxHashMap::with_capacity_and_hasher(graphs.len(), Default::default());
        for (index, parts) in prepared.into_iter().enumerate() {
            for (prepared, part) in parts {
                let prepared = prepared.unwrap_or_else(|problem| {
                    let graph = GraphId { index, name: part.name.clone(), new };
                    set.refused.entry(index).or_insert(Error::UnsuitableGraph { graph, problem: problem.into() });
                    Arc::new(Prepared::new(Walker::empty(), &context.model.similarity))
                });
                let mut add = |prepared| {
                    set.members.push(Arc::new(Member::new(prepared, set.parts.len())));
                    set.members.len() - 1
                };
                let member = match context.runtime.device {
                    Device::Reference => add(prepared),
                    _ => *known.entry(prepared.clone()).or_insert_with(|| add(prepared)),
                };
                set.member_of.push(member);
                set.parts.push(part);
            }
            set.starts.push(set.parts.len());
        }
        Ok(set)
    }

    pub fn len(&self) -> usize {
        self.starts.len() - 1
    }

    /// For a selection that several requests will share.
    pub fn keeper(&self) -> Kept {
        Kept::new(self.whole.0.len())
    }

    pub fn admitted(&self, graphs: Range<usize>) -> Vec<usize> {
        graphs.filter(|graph| !self.refused.contains_key(graph)).collect()
    }

    pub fn graphs(&self) -> impl ExactSizeIterator<Item = &Graph> {
        self.starts[..self.len()].iter().map(|&first| &*self.parts[first])
    }

    pub fn parts_of(&self, graph: usize) -> Range<usize> {
        self.starts[graph]..self.starts[graph + 1]
    }

    pub fn part(&self, part: usize) -> &Graph {
        &self.parts[part]
    }

    pub fn member_index(&self, part: usize) -> usize {
        self.member_of[part]
    }

    pub fn member(&self, part: usize) -> &Arc<Member> {
        &self.members[self.member_of[part]]
    }

    /// The graph that a part belongs to.
    pub fn id(&self, part: usize) -> GraphId {
        let index = self.starts.partition_point(|&start| start <= part) - 1;
        GraphId { index, name: self.parts[part].name.clone(), new: self.new }
    }

    /// Refuses every graph that has a part for which `problem`, given its member and name, finds one.
    pub fn refuse(&mut self, problem: impl Fn(usize, &dyn Fn() -> GraphId) -> Option<Error>) {
        for part in 0..self.parts.len() {
            if let Some(error) = problem(self.member_of[part], &|| self.id(part)) {
                let index = self.id(part).index;
                self.refused.entry(index).or_insert(error);
            }
        }
    }
}

/// The distinct c-cores for c = 0 up to the degeneracy, each with the number of levels that it is the core of.
fn cores(graph: &Graph) -> Vec<(Graph, usize)> {
    let coreness = Simple::of(graph).coreness();
    let mut levels: BTreeSet<i64> = coreness.iter().copied().collect();
    levels.extend(coreness.is_empty().then_some(0));
    let mut below = -1;
    let core = |level: i64| {
        let kept: Vec<usize> = (0..coreness.len()).filter(|&v| coreness[v] >= level).collect();
        (graph.induced(&kept), (level - std::mem::replace(&mut below, level)) as usize)
    };
    levels.into_iter().map(core).collect()
}

fn prepare_part(context: Context<'_>, part: &Graph) -> Result<Arc<Prepared>, String> {
    let (model, solver) = (context.model, context.sum.solver);
    let walker = model.walker(part)?;
    let walker = if context.runtime.device == Device::Reference { sort(&walker).0 } else { lump(&walker) };
    if !context.may_use_closed_form() || walker.signed || walker.form == Form::General {
        expect_pair_size(&walker)?;
    }
    if walker.form == Form::General && matches!(solver, Solver::ConjugateGradients | Solver::Spectral) {
        return Err(format!("has a matrix that is not symmetric, which --solver {solver} needs. Use --solver auto"));
    }
    let prepared = Prepared::new(walker, &model.similarity);
    let unknowns = prepared.band_entries.powi(2).round();
    if solver == Solver::Direct && unknowns > MAX_DIRECT_UNKNOWNS as f64 {
        return Err(format!(
            "has {unknowns} unknowns with itself; --solver direct takes {MAX_DIRECT_UNKNOWNS}. Use --solver auto"
        ));
    }
    Ok(Arc::new(prepared))
}

pub(super) fn expect_pair_size(walker: &Walker) -> Result<(), String> {
    match walker.len() {
        0..=MAX_PAIR_VERTICES => Ok(()),
        len => Err(format!(
            "has {len} vertices that walks tell apart; a pair solve takes at most {MAX_PAIR_VERTICES}. Leave it out"
        )),
    }
}
