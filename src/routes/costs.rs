//! What each kind of work costs. Every estimate that the planner compares is a sum of these.
//!
//! The figures are nanoseconds of one Zen 3 core with AVX2. Only their ratios matter, and a wrong one costs time,
//! never a value. `cargo bench --bench costs` measures them on the machine at hand.

macro_rules! kinds_of_work {
    ($($(#[$doc:meta])* $kind:ident = $nanoseconds:literal,)+) => {
        /// One unit of some route's work.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        #[non_exhaustive]
        pub enum Work {
            $($(#[$doc])* $kind,)+
        }

        impl Work {
            /// What the planner takes it to cost.
            #[inline]
            pub fn nanoseconds(self) -> f64 {
                match self {
                    $(Self::$kind => $nanoseconds,)+
                }
            }
        }
    };
}

kinds_of_work! {
    /// Checking and finishing a pair on the packed route.
    PackedPair = 20.0,
    /// Transposing one f32 entry of the left product.
    PackedEntry = 0.3,
    /// Masking, measuring and transposing one in-band f32 entry.
    PackedBandEntry = 0.3,
    /// One f32 multiply-add of a row sum.
    PackedAddition = 0.07,
    /// Checking and finishing a pair on the sparse route.
    SparsePair = 40.0,
    /// Finding a link's partners.
    SparseLink = 10.0,
    /// Listing an in-band entry.
    SparseEntry = 3.0,
    /// Masking and measuring one in a step.
    SparseEntryStep = 2.0,
    /// Following one edge of the product graph.
    SparseEdgeStep = 2.0,
    /// Counting one word of a graph and filing it.
    WordCounted = 70.0,
    /// Checking and finishing a pair on the words route.
    WordsPair = 40.0,
    /// Multiplying one word's counts in a pair.
    WordCompared = 0.14,
    /// Writing an entry of the closed form.
    ClosedFormPair = 10.0,
    /// One term of its inner product.
    ClosedFormTerm = 0.07,
    /// One link or vertex in a step on a single graph.
    ClosedFormLinkStep = 1.5,
    /// Setting a pair up on the reference.
    ReferencePair = 1e4,
    /// One entry of it, over a usual number of steps.
    ReferenceEntry = 30.0,
    /// One multiply-add of each of those steps.
    ReferenceAddition = 4.0,
}

/// Nanoseconds of CPU work, on all threads, from which `auto` opens a GPU: about twice what loading a driver and
/// compiling the shaders take.
#[cfg(feature = "gpu")]
pub(crate) const WORTH_OPENING_GPU: f64 = 8e8;
/// The same on one core: ten times what loading, compiling and a trial take from it, which a weak GPU never repays.
#[cfg(feature = "gpu")]
pub(crate) const WORTH_TRYING_GPU: f64 = 8e9;
/// On all threads, for a GPU that has proved fast, where a round trip is all there is to repay.
#[cfg(feature = "gpu")]
pub(crate) const WORTH_USING_GPU: f64 = 5e6;

/// A route's estimate for some pairs.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Cost {
    work: [(Work, f64); 5],
    /// Bytes that it needs while it runs.
    pub scratch: f64,
}

impl Cost {
    #[inline]
    pub fn new<const N: usize>(counts: [(Work, f64); N], scratch: f64) -> Self {
        let mut work = [(Work::PackedPair, 0.0); 5];
        work[..N].copy_from_slice(&counts);
        Self { work, scratch }
    }

    /// Nanoseconds of one core.
    #[inline]
    pub fn time(&self) -> f64 {
        self.work.iter().map(|(kind, count)| kind.nanoseconds() * count).sum()
    }

    pub fn work(&self) -> impl Iterator<Item = (Work, f64)> {
        self.work.into_iter().filter(|&(_, count)| count > 0.0)
    }
}
