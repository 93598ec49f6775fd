//! One side of a request: its distinct graphs, sorted so that those packed together converge alike.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use super::closed::Features;
use super::method::Costs;
use super::{Context, Set, own};
use crate::Result;
use crate::backend::{Group, Member};

/// Graphs in a strip, however small they are.
const MOST_PACKED: usize = 24;
/// Graphs and vertices in a group for the sparse route, where grouping only shares the host's work.
const MOST_SPARSE: (usize, usize) = (8, 512);

#[derive(Debug)]
pub(super) struct Lineup {
    /// The parts asked for, in the order of the result.
    pub parts: Vec<usize>,
    /// Each one's position among the sorted members.
    pub positions: Vec<usize>,
    /// For each position, the first of `parts` that has it.
    pub firsts: Vec<usize>,
    pub groups: Vec<Group>,
    /// The first position of each group, and an end marker.
    starts: Vec<usize>,
    /// All members as one group, for estimates.
    pub all: Group,
    /// The terms of the closed form at each λ, if it serves every member.
    pub terms: Option<Vec<usize>>,
    pub features: OnceLock<Features>,
    #[cfg(feature = "gpu")]
    pub upload: OnceLock<Result<crate::backend::gpu::Upload, crate::backend::gpu::Trouble>>,
}

impl Lineup {
    /// Without `packed`, every member is a group of its own.
    pub fn new(context: Context<'_>, set: &Set, parts: Vec<usize>, packed: bool) -> Result<Self> {
        own::ensure(context, set, parts.iter().map(|&part| set.member_index(part)))?;
        if let Some(Err(refusal)) = parts.iter().filter_map(|&part| set.member(part).own.get()).find(|own| own.is_err())
        {
            return Err(refusal.clone());
        }
        let rank = |&index: &usize| {
            let member = set.member(parts[index]);
            let kind = (
                member.graph.walker.form,
                member.graph.walker.signed,
                member.len() > context.runtime.tuning.strip_vertices,
            );
            (kind, member.growth.root.to_bits(), set.member_index(parts[index]))
        };
        let mut order: Vec<usize> = (0..parts.len()).collect();
        order.sort_by_cached_key(rank);
        let (mut positions, mut firsts) = (vec![0; parts.len()], Vec::new());
        for same in order.chunk_by(|&a, &b| set.member_index(parts[a]) == set.member_index(parts[b])) {
            same.iter().for_each(|&index| positions[index] = firsts.len());
            firsts.push(same[0]);
        }
        let all = Group::of(firsts.iter().map(|&index| set.member(parts[index]).clone()));
        let terms_at = |lambda: usize| {
            all.members.iter().try_fold(1, |most, member| member.own()[lambda].terms.map(|terms| terms.max(most)))
        };
        let terms = (0..context.sum.lambdas.len()).map(terms_at).collect();

        let costs = Costs::of(&all, &all, 3);
        let (most_members, most_vertices) = match packed && context.pairwise_route().is_none() {
            false => (1, 0),
            true if costs.sparse < costs.packed => MOST_SPARSE,
            true => (MOST_PACKED, context.runtime.tuning.strip_vertices),
        };
        let (mut groups, mut starts, mut rest) = (Vec::new(), vec![0], &all.members[..]);
        while !rest.is_empty() {
            let mut vertices = 0;
            let fits = |member: &&Arc<Member>| {
                vertices += member.len();
                vertices <= most_vertices
            };
            let count = rest.iter().take(most_members).take_while(fits).count().max(1);
            groups.push(Group::of(rest[..count].iter().cloned()));
            starts.push(starts[groups.len() - 1] + count);
            rest = &rest[count..];
        }
        Ok(Self {
            parts,
            positions,
            firsts,
            groups,
            starts,
            all,
            terms,
            features: OnceLock::new(),
            #[cfg(feature = "gpu")]
            upload: OnceLock::new(),
        })
    }

    /// The positions of a range of groups.
    pub fn span(&self, groups: Range<usize>) -> Range<usize> {
        self.starts[groups.start]..self.starts[groups.end]
    }

    /// The member behind one row or column of the result.
    pub fn member(&self, index: usize) -> &Arc<Member> {
        &self.all.members[self.positions[index]]
    }
}
