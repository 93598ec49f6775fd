//! One side of a request: its distinct graphs, sorted so that those packed together converge alike.

use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, OnceLock};

use super::closed::Features;
use super::lexicon::{Spelling, Words, can_be_spelled};
use super::method::Costs;
use super::{Context, Set};
use crate::backend::cpu::words::GROUP;
use crate::backend::{Group, Member, Precision, Tile};

/// The square root of a sparse tile's in-band entries, as a share of a packed strip. They then stay in cache.
const SPARSE_SIDE: f64 = 0.5;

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
    pub spelling: Option<Spelling>,
    pub words: OnceLock<Words>,
    /// Estimated nanoseconds of the jobs against this lineup that were too small to spell it for.
    pub spent_without_words: AtomicU64,
    #[cfg(feature = "gpu")]
    pub upload: OnceLock<Result<crate::backend::gpu::Upload, crate::backend::gpu::Trouble>>,
}

impl Lineup {
    /// The parts' own values must be there. Without `packed`, every member is a group of its own.
    pub fn new(context: Context<'_>, set: &Set, parts: Vec<usize>, packed: bool) -> Self {
        let kind = |member: &Member| {
            let (walker, delicate) = (&member.graph.walker, member.own().iter().any(|own| own.delicate));
            (
                walker.form,
                walker.signed,
                delicate,
                !can_be_spelled(member),
                member.len() > context.runtime.tuning.strip_vertices,
            )
        };
        let rank = |&index: &usize| {
            let member = set.member(parts[index]);
            (kind(member), member.growth.root.to_bits(), set.member_index(parts[index]))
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
        let sparse = costs.sparse < costs.packed && context.model.similarity.features.is_none();
        let most_members = if packed && context.pairwise_route().is_none() { GROUP } else { 1 };
        // In f64 a strip half as long has as many vectors a row, and its iterates still fit the cache.
        let typical = Group::of(all.members.get(all.len() / 2).cloned());
        let single =
            context.method(Tile { rows: &typical, columns: &typical }, true, true).precision == Precision::Single;
        let strip_vertices = context.runtime.tuning.strip_vertices as f64 * if single { 1.0 } else { 0.5 };
        let spelling = packed.then(|| Spelling::plan(context, &all)).flatten();
        let share = |member: &Member| match sparse {
            _ if spelling.is_some() && can_be_spelled(member) => 0.0,
            true => member.graph.band_entries / (SPARSE_SIDE * context.runtime.tuning.strip_vertices as f64),
            false => member.len() as f64 / strip_vertices,
        };
        let (mut groups, mut starts, mut rest) = (Vec::new(), vec![0], &all.members[..]);
        while !rest.is_empty() {
            let mut filled = 0.0;
            let fits = |member: &&Arc<Member>| {
                filled += share(member);
                filled <= 1.0
            };
            // Signed graphs have a looser promise, and other forms need more steps: neither may spread to a neighbour.
            let alike = rest.iter().take(most_members).take_while(|member| kind(member) == kind(&rest[0]));
            let count = alike.take_while(fits).count().max(1);
            groups.push(Group::of(rest[..count].iter().cloned()));
            starts.push(starts[groups.len() - 1] + count);
            rest = &rest[count..];
        }
        Self {
            parts,
            positions,
            firsts,
            groups,
            starts,
            all,
            terms,
            features: OnceLock::new(),
            spelling,
            words: OnceLock::new(),
            spent_without_words: 0.into(),
            #[cfg(feature = "gpu")]
            upload: OnceLock::new(),
        }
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
