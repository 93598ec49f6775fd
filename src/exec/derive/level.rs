//! The levels of cores that a request for derivatives goes through, each with its graphs in blocks.

use super::on_reference::{self, Candidate};
use crate::accuracy::self_kernel;
use crate::context::Context;
use crate::error::{Error, GraphId, Result};
use crate::exec::selection::{Request, Selection};
use crate::exec::stats::RunStats;
use crate::plan::{admit_derivatives, derivative_blocks};
use crate::prepare::UniqueGraph;
use crate::report::Caution;
use crate::routes::{SortedGraphs, Wanted};

/// One level of the cores of a request.
pub(super) struct Level<'a> {
    request: Request<'a>,
    pub number: usize,
    /// The indices of the rows and of the columns that reach it.
    pub chosen: [Vec<usize>; 2],
    rows: SortedGraphs,
    /// Unless they are the rows.
    columns: Option<SortedGraphs>,
    /// Whether one triangle is enough.
    pub is_mirrored: bool,
    pub wanted: &'a Wanted,
    pub force_f64: bool,
}

/// Has `work` go through the levels of a request, and once more in f64 if the reference disagrees.
pub(super) fn with_levels<T>(
    context: Context<'_>,
    request: Request<'_>,
    wanted: &Wanted,
    mut work: impl FnMut(&mut dyn Iterator<Item = Level<'_>>, &mut RunStats) -> Result<T>,
) -> Result<(T, RunStats)> {
    for side in request.sides() {
        self_kernel::require(context, side.set, side.graphs)?;
        for &graph in side.graphs {
            side.set.cores_of(graph).try_for_each(|core| admit_derivatives(context, core, || side.set.id(graph)))?;
        }
    }
    let mut attempt = |force_f64: bool| {
        let (mut levels, mut stats) =
            ((0..).map_while(|number| Level::new(context, request, number, (wanted, force_f64))), RunStats::default());
        work(&mut levels, &mut stats).map(|found| (found, stats))
    };
    match attempt(false) {
        Err(Error::Verification { .. }) => attempt(true).map(|(found, mut stats)| {
            stats.cautions.push(Caution::Mismatch { entries: 1 });
            (found, stats)
        }),
        outcome => outcome,
    }
}

impl<'a> Level<'a> {
    /// A listed request must pair each graph with itself.
    fn new(
        context: Context<'_>,
        request: Request<'a>,
        number: usize,
        (wanted, force_f64): (&'a Wanted, bool),
    ) -> Option<Self> {
        let chosen = Some(request.reaching(number)).filter(|chosen| chosen.iter().all(|side| !side.is_empty()))?;
        let blocks = |side: Selection<'_>, chosen: &[usize]| {
            derivative_blocks(context, side.set, &side.parts(chosen, number), request.listed)
        };
        Some(Self {
            rows: blocks(request.rows, &chosen[0]),
            columns: (!request.is_mirrored() && !request.listed).then(|| blocks(request.columns, &chosen[1])),
            is_mirrored: request.is_mirrored() && matches!(wanted, Wanted::Parameters(_)),
            request,
            number,
            chosen,
            wanted,
            force_f64,
        })
    }

    pub fn sides(&self) -> [&SortedGraphs; 2] {
        [&self.rows, self.columns.as_ref().unwrap_or(&self.rows)]
    }

    /// For each position of one side, the indices in the request that have it.
    pub fn indices(&self, side: usize) -> Vec<Vec<usize>> {
        let mut indices = vec![Vec::new(); self.sides()[side].firsts.len()];
        self.sides()[side]
            .positions
            .iter()
            .zip(&self.chosen[side])
            .for_each(|(&position, &index)| indices[position].push(index));
        indices
    }

    pub fn id(&self, side: usize, graph: &UniqueGraph) -> GraphId {
        self.request.sides()[side].set.id_of_part(graph.first)
    }

    pub fn is_listed(&self) -> bool {
        self.request.listed
    }

    pub fn verify(&self, context: Context<'_>, candidate: &Candidate) -> Result<()> {
        let id = |side: usize| self.id(side, &candidate.graphs[side]);
        match on_reference::agrees(context, candidate, self.wanted, &|| id(0))? {
            true => Ok(()),
            false => Err(Error::Verification {
                graph: id(0),
                problem: format!("its derivatives with {} differ from the reference's", id(1)),
            }),
        }
    }
}
