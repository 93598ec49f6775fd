//! Graphs as the backends receive them: singly, in groups, and group against group.

use std::sync::{Arc, OnceLock};

use super::Precision;
use super::cpu::Strips;
use super::dense::Spectrum;
use crate::Result;
use crate::prepare::{Form, Prepared};

/// How fast a graph's walks with itself multiply. A pair's radius is at most the product of the two roots.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Growth {
    /// The square root of an upper bound on the spectral radius of the pair (G, G).
    pub root: f64,
    /// The square root of a lower bound, or for the general form of an estimate.
    pub lower_root: f64,
    /// How far powers of an operator that is not self-adjoint can outrun the radius, as a square root.
    pub transient: f64,
}

/// A graph's kernel value with itself at one λ, divided by e^(2 · shift) so that it cannot overflow.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Own {
    pub shift: f64,
    pub walks: f64,
    pub total: f64,
    /// √walks, √total and the latter's reciprocal, which is 0 for an empty graph.
    pub walks_root: f64,
    pub total_root: f64,
    pub normaliser: f64,
    /// Whether cancellation or faint links would cost f32 the digits that the promise asks for.
    pub delicate: bool,
    /// The terms that the closed form needs, where it serves.
    pub terms: Option<usize>,
}

/// One distinct lumped graph.
#[derive(Debug)]
pub(crate) struct Member {
    pub graph: Arc<Prepared>,
    pub growth: Growth,
    /// The first graph of its set that lumps to it.
    pub first: usize,
    /// By λ, once some request has needed them.
    pub own: OnceLock<Result<Vec<Own>>>,
    pub(super) spectrum: OnceLock<Option<Spectrum>>,
}

impl Member {
    pub fn new(graph: Arc<Prepared>, first: usize) -> Self {
        let growth = Growth { root: graph.norm_bound, lower_root: 0.0, transient: 1.0 };
        Self { graph, growth, first, own: OnceLock::new(), spectrum: OnceLock::new() }
    }

    pub fn with_growth(&self, growth: Growth) -> Self {
        Self { growth, ..Self::new(self.graph.clone(), self.first) }
    }

    pub fn len(&self) -> usize {
        self.graph.walker.len()
    }

    /// Empty until they have been computed.
    #[inline]
    pub fn own(&self) -> &[Own] {
        self.own.get().and_then(|own| own.as_deref().ok()).unwrap_or(&[])
    }

    /// Backends divide the links by this, so that iterates neither overflow nor vanish. For f32 it is
    /// a power of two, which costs no rounding; the long series of f64 need the root itself.
    #[inline]
    pub fn unit(&self, precision: Precision) -> f64 {
        let root = if self.growth.root > 0.0 { self.growth.root } else { 1.0 };
        match precision {
            Precision::Double => root,
            Precision::Single => f64::from_bits((root * std::f64::consts::SQRT_2).to_bits() & f64::INFINITY.to_bits()),
        }
    }
}

/// Members that are solved together, with the sums and extremes that the planner reads.
#[derive(Debug, Default)]
pub(crate) struct Group {
    pub members: Vec<Arc<Member>>,
    pub vertices: usize,
    pub links: usize,
    pub band_entries: f64,
    pub band_links: f64,
    pub widest_row: usize,
    pub root: f64,
    pub form: Form,
    pub signed: bool,
    pub delicate: bool,
    pub(super) strips: Strips,
}

impl Group {
    pub fn of(members: impl IntoIterator<Item = Arc<Member>>) -> Self {
        let mut group = Self::default();
        for member in members {
            let graph = &member.graph;
            group.vertices += member.len();
            group.links += graph.walker.links.len();
            group.band_entries += graph.band_entries;
            group.band_links += graph.band_links;
            group.widest_row = group.widest_row.max(graph.widest_row);
            group.root = group.root.max(member.growth.root);
            group.form = group.form.max(graph.walker.form);
            group.signed |= graph.walker.signed;
            group.delicate |= member.own().iter().any(|own| own.delicate);
            group.members.push(member);
        }
        group
    }

    pub fn len(&self) -> usize {
        self.members.len()
    }
}

/// Every member of `rows` against every member of `columns`, numbered row by row.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Tile<'a> {
    pub rows: &'a Group,
    pub columns: &'a Group,
}

impl<'a> Tile<'a> {
    pub fn len(&self) -> usize {
        self.rows.len() * self.columns.len()
    }

    pub fn entries(&self) -> usize {
        self.rows.vertices * self.columns.vertices
    }

    pub fn form(&self) -> Form {
        self.rows.form.max(self.columns.form)
    }

    pub fn pair(&self, index: usize) -> (&'a Member, &'a Member) {
        (&self.rows.members[index / self.columns.len()], &self.columns.members[index % self.columns.len()])
    }

    pub fn pairs(&self) -> impl Iterator<Item = (&'a Member, &'a Member)> + use<'a> {
        let (rows, columns) = (&self.rows.members, &self.columns.members);
        rows.iter().flat_map(move |row| columns.iter().map(move |column| (&**row, &**column)))
    }
}
