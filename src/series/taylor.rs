//! Any series term by term from the moments, cut where a norm bound on the rest meets the tolerance.

use super::estimate::Estimate;
use super::lanes::{Lanes, ONE, ZERO, all};
use super::scalars::{KrylovScalars, Scalar};
use super::scaled::Scaled;
use super::spec::SeriesSpec;
use crate::prepare::Form;

/// `bounds` are the goals `StartNorm`, `Envelope` and `Sensitivity`.
#[inline(always)]
pub(super) fn sum(
    series: &SeriesSpec,
    krylov: &KrylovScalars,
    first: usize,
    bounds: [Lanes; 3],
    estimate: &mut Estimate,
) {
    match estimate.shift.is_some() || krylov.exponents(krylov.steps()).is_some() {
        true => sum_terms::<true>(series, krylov, first, bounds, estimate),
        false => sum_terms::<false>(series, krylov, first, bounds, estimate),
    }
}

/// If `SCALED`, the powers of λ and the moments each come as a mantissa and an exponent.
#[inline(always)]
fn sum_terms<const SCALED: bool>(
    series: &SeriesSpec,
    krylov: &KrylovScalars,
    first: usize,
    [start_norm, mut envelope, sensitivity]: [Lanes; 3],
    estimate: &mut Estimate,
) {
    let symmetric = krylov.form == Form::Symmetric;
    let (mut walk, mut power, mut exponent, mut length) = (ZERO, ONE, ZERO - estimate.shift.unwrap_or(ZERO), 0);
    let growth = estimate.s / estimate.x.max(all(f64::MIN_POSITIVE));
    macro_rules! unscaled {
        ($value:expr, $exponent:expr) => {
            if SCALED { $value.times_power_of_two($exponent) } else { $value }
        };
    }
    for k in 1..=krylov.steps() {
        // A symmetric moment holds the iterate twice.
        let lacking = match krylov.exponents(k).filter(|_| SCALED) {
            Some(lacking) => Lanes::load(&lacking[first..]) * all(if symmetric { 2.0 } else { 1.0 }),
            None => ZERO,
        };
        for _ in 0..1 + usize::from(symmetric) {
            length += 1;
            power = power * estimate.x * all(series.ratio(length));
            if SCALED {
                let (mantissa, more) = power.split();
                (power, exponent) = (mantissa, exponent + more);
            }
            let moment =
                if symmetric { krylov.moment(length, first) } else { krylov.lanes(k, Scalar::WithStart, first) };
            if series.weight(length) != 0.0 {
                walk = walk + unscaled!(all(series.weight(length)) * power * moment, exponent + lacking);
            }
        }
        // No later moment exceeds `size` times a power of the radius.
        let even = krylov.lanes(k, Scalar::Even, first);
        envelope = envelope * growth;
        let size = match krylov.form {
            Form::Symmetric => even,
            Form::UnequalEnds => start_norm * even.sqrt(),
            Form::General => even.at_most(ZERO).pick(ZERO, sensitivity * even.sqrt()),
        };
        let decay = estimate.s * all(series.decay_after(length));
        let rest = power * decay / (ONE - decay);
        let mut tail = unscaled!(size * rest, exponent + lacking);
        if krylov.form == Form::General {
            tail = unscaled!(envelope * rest, exponent).min(tail);
        }
        let tail = size.at_most(ZERO).pick(ZERO, decay.below(ONE).pick(tail, all(f64::INFINITY)));
        let settled = match estimate.tolerances.signed {
            true => estimate.offer(walk, tail, ZERO),
            // The rest lies between 0 and the bound. Taking the middle only after a walk has been
            // seen keeps an exact zero exact.
            false => {
                let middle = ZERO.below(walk).pick(all(0.5) * tail, ZERO);
                estimate.offer(walk + middle, (tail - middle).max(middle), ZERO)
            }
        };
        if settled {
            return;
        }
    }
    estimate.hopeful = walk.is_finite() & krylov.lanes(krylov.steps(), Scalar::Even, first).is_finite();
}

/// The power of two of the largest counted term that the scalars of one pair show, where `x` is λ times the unit.
/// Until there is one, it is that of the latest iterate, so that the rest of the series never looks negligible.
pub(crate) fn leading_exponent(series: &SeriesSpec, krylov: &KrylovScalars, x: f64) -> f64 {
    let per_step = if krylov.form == Form::Symmetric { 2 } else { 1 };
    let (mut power, mut largest, mut latest) = (Scaled::from(1.0), None, None);
    for length in 1..=per_step * krylov.steps() {
        let step = length.div_ceil(per_step);
        let lacking = krylov.exponents(step).map_or(0.0, |lacking| lacking[0] * per_step as f64);
        let even = krylov.get(step, Scalar::Even)[0];
        let (moment, size) = match per_step {
            2 => (krylov.moment(length, 0).0[0], even),
            _ => (krylov.get(step, Scalar::WithStart)[0], even.sqrt()),
        };
        power = power * x * series.ratio(length);
        let term = power * Scaled::new(moment, lacking) * series.weight(length);
        largest = largest.into_iter().chain(term.exponent()).reduce(f64::max);
        if length <= series.min_length {
            latest = (power * Scaled::new(size, lacking)).exponent().or(latest);
        }
    }
    largest.or(latest).unwrap_or(0.0)
}
