//! One distinct lumped graph, with what is found out about it as requests come.

use std::sync::{Arc, OnceLock};

use super::operator::GraphOperator;
use super::prepared::PreparedGraph;
use crate::error::Result;
use crate::graph::Graph;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Precision {
    Single,
    Double,
}

impl Precision {
    pub fn roundoff(self) -> f64 {
        match self {
            Self::Single => f64::from(f32::EPSILON) / 2.0,
            Self::Double => f64::EPSILON / 2.0,
        }
    }

    pub fn bytes(self) -> f64 {
        if self == Self::Single { 4.0 } else { 8.0 }
    }
}

/// How fast a graph's walks with itself multiply. A pair's radius is at most the product of the two roots.
#[derive(Clone, Copy, Debug)]
pub(crate) struct RadiusBound {
    /// The square root of an upper bound on the spectral radius of the pair (G, G).
    pub root: f64,
    /// The square root of a lower bound, or for the general form of an estimate.
    pub lower_root: f64,
    /// How far powers of an operator that is not self-adjoint can outrun the radius, as a square root.
    pub transient: f64,
}

/// A graph's kernel value with itself at one λ. It is kept divided by 4^shift, so that it neither overflows nor
/// underflows, and a pair's value is on the same footing when it is divided by 2 to the sum of the two shifts.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct SelfKernel {
    /// A whole number, and 0 for any value of ordinary size.
    pub shift: f64,
    /// Without the length-0 term, and with it.
    pub walks: f64,
    pub total: f64,
    /// A bound on their relative error.
    pub error: f64,
    /// √walks, √total and the latter's reciprocal, which is 0 where the total is.
    pub walks_root: f64,
    pub total_root: f64,
    pub normaliser: f64,
    /// Whether its terms cancel exactly. Every entry of the graph is then 0, whatever rounding leaves of it.
    pub vanishes: bool,
    /// Whether cancellation or faint terms would cost f32 the digits that the promise asks for, or it has too few steps.
    pub needs_f64: bool,
    /// The terms that the closed form needs, where it serves.
    pub terms: Option<usize>,
}

impl SelfKernel {
    /// The walks are known to within this share of the total, whose root is f64's rounding.
    pub const UNRESOLVED_WALKS: f64 = f64::EPSILON * f64::EPSILON;

    /// The base-2 logarithm of the value itself.
    pub fn log2(&self) -> f64 {
        self.total.max(0.0).log2() + 2.0 * self.shift
    }

    pub fn overflows(&self) -> bool {
        self.log2() >= f64::from(f64::MAX_EXP)
    }

    /// The sum of several, such as a graph's cores, as a multiple of 4^shift, and that shift.
    pub fn sum(parts: impl Iterator<Item = Self> + Clone) -> (f64, f64) {
        let parts = parts.filter(|part| part.total > 0.0);
        let shift = parts.clone().map(|part| part.shift).reduce(f64::max).unwrap_or(0.0);
        (parts.map(|part| part.total_at(shift)).sum(), shift)
    }

    /// The value as a multiple of 4^shift.
    pub fn total_at(&self, shift: f64) -> f64 {
        if self.total > 0.0 { self.total * (2.0 * (self.shift - shift)).exp2() } else { 0.0 }
    }
}

/// A graph's matrix A, divided by its root, in the basis of Lanczos's vectors from Aq.
#[derive(Debug)]
pub(crate) struct JacobiMatrix {
    /// pᵀAq.
    pub first_count: f64,
    /// The diagonal entry, the one to its right, and ‖Aq‖ times the vector's inner product with Ap.
    pub rows: Vec<[f64; 3]>,
}

#[derive(Debug)]
pub(crate) struct UniqueGraph {
    pub prepared: Arc<PreparedGraph>,
    pub radius: RadiusBound,
    /// The first part of its set that lumps to it, and that part as it was given, for the reference.
    pub first: usize,
    pub source: Graph,
    /// By λ, once some request has needed them.
    pub self_kernels: OnceLock<Result<Vec<SelfKernel>>>,
    /// The eigenvalues with their weights, once the spectral solver has needed them.
    pub spectrum: OnceLock<Option<Vec<(f64, f64)>>>,
    /// Once the closed form has needed it.
    pub jacobi: OnceLock<Option<Box<JacobiMatrix>>>,
}

impl UniqueGraph {
    pub fn new(prepared: Arc<PreparedGraph>, first: usize, source: Graph) -> Self {
        let radius = RadiusBound { root: prepared.norm_bound, lower_root: 0.0, transient: 1.0 };
        let (self_kernels, spectrum, jacobi) = Default::default();
        Self { prepared, radius, first, source, self_kernels, spectrum, jacobi }
    }

    /// The same graph, with nothing known of it but this bound.
    pub fn with_radius(&self, radius: RadiusBound) -> Self {
        Self { radius, ..Self::new(self.prepared.clone(), self.first, self.source.clone()) }
    }

    #[inline]
    pub fn operator(&self) -> &GraphOperator {
        &self.prepared.operator
    }

    pub fn len(&self) -> usize {
        self.operator().len()
    }

    /// Empty until they have been computed.
    #[inline]
    pub fn self_kernels(&self) -> &[SelfKernel] {
        self.self_kernels.get().and_then(|all| all.as_deref().ok()).unwrap_or(&[])
    }

    pub fn needs_f64(&self) -> bool {
        self.self_kernels().iter().any(|own| own.needs_f64)
    }

    /// Whether the closed form serves it at every λ.
    pub fn has_closed_form(&self) -> bool {
        self.self_kernels().iter().all(|own| own.terms.is_some())
    }

    /// Routes divide the links by this, so that iterates neither overflow nor vanish. For f32 it is
    /// a power of two, which costs no rounding; the long series of f64 need the root itself.
    #[inline]
    pub fn unit(&self, precision: Precision) -> f64 {
        let root = if self.radius.root > 0.0 { self.radius.root } else { 1.0 };
        match precision {
            Precision::Double => root,
            Precision::Single => f64::from_bits((root * std::f64::consts::SQRT_2).to_bits() & f64::INFINITY.to_bits()),
        }
    }
}
