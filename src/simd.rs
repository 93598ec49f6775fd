//! Loops that the compiler turns into vector instructions.

/// Adding this rounds to a whole number and leaves it in the low bits.
pub(crate) const ROUND: f64 = 6_755_399_441_055_744.0;

/// Runs `work` with the widest vector instructions enabled. Only what is inlined into it gets them.
#[inline(always)]
pub(crate) fn vectorized<T>(work: impl FnOnce() -> T) -> T {
    struct Work<F>(F);

    impl<T, F: FnOnce() -> T> pulp::WithSimd for Work<F> {
        type Output = T;

        #[inline(always)]
        fn with_simd<S: pulp::Simd>(self, _: S) -> T {
            (self.0)()
        }
    }

    pulp::Arch::new().dispatch(Work(work))
}

/// Replaces each x ≥ 0 by e^(−x), to the precision of f32 or of f64. With no library call, the loops vectorise.
#[inline(always)]
pub(crate) fn exp_of_negatives<const IN_F32: bool>(values: &mut [f64]) {
    const LN_2_HIGH: f64 = 0.693_147_180_369_123_8;
    const LN_2_LOW: f64 = 1.908_214_929_270_587_7e-10;
    const TAYLOR: [f64; 14] = {
        let (mut coefficients, mut order) = ([1.0; 14], 1);
        while order < 14 {
            coefficients[order] = coefficients[order - 1] / order as f64;
            order += 1;
        }
        coefficients
    };
    for value in values {
        let x = if *value < 700.0 { *value } else { 700.0 };
        let rounded = ROUND - x * std::f64::consts::LOG2_E;
        let halvings = ROUND - rounded;
        let rest = (halvings * LN_2_HIGH - x) + halvings * LN_2_LOW;
        // The rest is within ±0.35, where eight terms are enough for f32.
        let series = match IN_F32 {
            true => {
                TAYLOR[..7].iter().rev().fold(TAYLOR[7] as f32, |sum, &term| sum * rest as f32 + term as f32).into()
            }
            // Pairs of terms halve the chain of operations that wait for each other.
            false => {
                let pair = |terms: &[f64; 2]| terms[0] + terms[1] * rest;
                let (square, pairs) = (rest * rest, TAYLOR.as_chunks::<2>().0);
                pairs[..6].iter().rev().fold(pair(&pairs[6]), |sum, terms| sum * square + pair(terms))
            }
        };
        *value = series * f64::from_bits(rounded.to_bits().wrapping_add(1023) << 52);
    }
}

#[cfg(test)]
mod tests {
    use approx::assert_relative_eq;

    use super::exp_of_negatives;

    #[test]
    fn the_exponential_matches_the_library() {
        for x in (0..7000).map(|tenth| f64::from(tenth) / 10.0) {
            let (mut double, mut single) = ([x], [x]);
            exp_of_negatives::<false>(&mut double);
            exp_of_negatives::<true>(&mut single);
            assert_relative_eq!(double[0], (-x).exp(), epsilon = 0.0, max_relative = 1e-15);
            assert_relative_eq!(single[0], (-x).exp(), epsilon = 0.0, max_relative = 1.5e-7);
        }
    }
}
