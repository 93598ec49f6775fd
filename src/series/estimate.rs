//! The sum of a series so far, and whether it is close enough.

use super::lanes::{Flags, Lanes, all};

/// How close a result must be, as fractions of the promise's scale.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Tolerances {
    pub truncation: f64,
    pub total: f64,
    /// What rounding in the products is expected to cost.
    pub rounding: f64,
    /// The unit roundoff of the route.
    pub roundoff: f64,
    /// Whether any term can be negative.
    pub signed: bool,
}

/// One λ for eight pairs: collects the first estimate that is good enough for each.
///
/// Taking the first, not the best, makes an entry independent of the steps that its neighbours needed.
pub(super) struct Estimate {
    /// λ times the unit, and λ times the radius.
    pub x: Lanes,
    pub s: Lanes,
    /// The walk part is wanted divided by 2^shift.
    pub shift: Option<Lanes>,
    pub scale: Lanes,
    pub tolerances: Tolerances,
    pub floor: Lanes,
    pub ceiling: Lanes,
    pub slack: Lanes,
    pub settled: Flags,
    /// Pairs for which another step can help.
    pub hopeful: Flags,
    pub walk: Lanes,
    pub error: Lanes,
    pub magnitude: Lanes,
}

impl Estimate {
    /// Offers an estimate with its truncation error and any error beyond ordinary rounding, all
    /// without the scale. Returns whether every pair is now settled.
    #[inline(always)]
    pub fn offer(&mut self, walk: Lanes, truncation: Lanes, noise: Lanes) -> bool {
        let (walk, truncation) = (walk * self.scale, truncation * self.scale);
        let error = truncation + noise * self.scale;
        let magnitude = self.magnitude_at(walk);
        let good = truncation.at_most(all(self.tolerances.truncation) * magnitude)
            & error.at_most(all(self.tolerances.total - self.tolerances.rounding) * magnitude)
            & walk.is_finite();
        let fresh = good & self.hopeful & !self.settled;
        self.walk = fresh.pick(walk, self.walk);
        self.error = fresh.pick(error, self.error);
        self.magnitude = fresh.pick(magnitude, self.magnitude);
        self.settled = self.settled | fresh;
        self.settled.all()
    }

    #[inline(always)]
    pub fn magnitude_at(&self, walk: Lanes) -> Lanes {
        (self.floor + walk.abs()).min(self.ceiling) + self.slack
    }
}
