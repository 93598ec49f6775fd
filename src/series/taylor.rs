//! Any series term by term from the moments, cut where a norm bound on the rest meets the tolerance.

use super::judge::Trial;
use super::lanes::{LANES, Lanes, ONE, ZERO, all};
use super::{Scalar, Sum, Trace};
use crate::prepare::Form;

/// `power` is kept below this by moving its excess into the shift that is still to be applied.
const RESCALE: f64 = 1e50;

#[inline(always)]
pub(super) fn sum(sum: &Sum, trace: &Trace, first: usize, probe_norm: Lanes, envelope: Lanes, trial: &mut Trial) {
    let symmetric = trace.form == Form::Symmetric;
    let (mut walk, mut power, mut envelope, mut length) = (ZERO, ONE, envelope, 0);
    let (mut pending, mut shrink) = (trial.shift, ONE);
    if let Some(pending) = pending {
        shrink = Lanes(pending.0.map(|shift| (-shift).exp()));
    }
    let growth = trial.s / trial.x.max(all(f64::MIN_POSITIVE));
    for k in 1..=trace.steps() {
        for _ in 0..1 + usize::from(symmetric) {
            length += 1;
            power = power * trial.x * all(sum.ratio(length));
            if let Some(pending) = &mut pending {
                for lane in 0..LANES {
                    while power.0[lane] > RESCALE && power.0[lane].is_finite() && pending.0[lane] > 0.0 {
                        power.0[lane] /= RESCALE;
                        pending.0[lane] -= RESCALE.ln();
                        shrink.0[lane] = (-pending.0[lane]).exp();
                    }
                }
            }
            let moment = if symmetric { trace.moment(length, first) } else { trace.lanes(k, Scalar::Probe, first) };
            if sum.weight(length) != 0.0 {
                walk = walk + all(sum.weight(length)) * (power * shrink) * moment;
            }
        }
        // No later moment exceeds `size` times a power of the radius.
        let even = trace.lanes(k, Scalar::Even, first);
        envelope = envelope * growth;
        let size = match trace.form {
            Form::Symmetric => even,
            Form::Probed => probe_norm * even.sqrt(),
            Form::General if trial.standard.has_norm => even.at_most(ZERO).pick(ZERO, envelope),
            Form::General => envelope,
        };
        let decay = trial.s * all(sum.decay_after(length));
        let tail = decay.below(ONE).pick(size * (power * shrink) * decay / (ONE - decay), all(f64::INFINITY));
        let tail = size.at_most(ZERO).pick(ZERO, tail);
        let settled = match trial.standard.signed {
            true => trial.offer(walk, tail, ZERO),
            // The rest lies between 0 and the bound. Taking the middle only after a walk has been
            // seen keeps an exact zero exact.
            false => {
                let middle = ZERO.below(walk).pick(all(0.5) * tail, ZERO);
                trial.offer(walk + middle, (tail - middle).max(middle), ZERO)
            }
        };
        if settled {
            return;
        }
    }
    trial.hopeful = walk.is_finite() & trace.lanes(trace.steps(), Scalar::Even, first).is_finite();
}
