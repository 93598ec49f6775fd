//! Every summation on operators whose spectrum is known, with the bound that it reports held to its true error.

use std::f64::consts::LN_2;

use fastrand::Rng;

use super::*;
use crate::config::{KernelSpec, Options, Series, Solver};
use crate::prepare::Form;

const TOLERANCES: [f64; 3] = [1e-3, 1e-6, 1e-10];
/// What these tests allow for rounding, here and in the exact sums.
const ROUNDING: f64 = 2e-12;

/// A diagonal W, and the start and stop vectors in its eigenbasis.
#[derive(Clone, Debug)]
struct Spectrum {
    eigenvalues: Vec<f64>,
    start: Vec<f64>,
    stop: Vec<f64>,
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

impl Spectrum {
    /// Within ±1: even, crowded at an end, bipartite, far inside the bound, and with so few values that the Krylov
    /// space is exhausted. As in a graph, the largest eigenvalue has much of the weight, so every moment is positive.
    fn all(form: Form) -> Vec<Self> {
        let rng = &mut Rng::with_seed(1);
        let spread = |value: fn(f64) -> f64| (0..60).map(|k| value(f64::from(k) / 59.0)).collect::<Vec<_>>();
        let lists = [
            spread(|t| 1.0 - 2.0 * t),
            spread(|t| 1.0 - t.powi(4)),
            spread(|t| (std::f64::consts::PI * t).cos()),
            spread(|t| 0.9 - 1.1 * t),
            vec![1.0],
            vec![1.0, -1.0],
            vec![0.97, 0.2, -0.6],
        ];
        let weighted = |eigenvalues: Vec<f64>| {
            let mut weights = || (0..eigenvalues.len()).map(|k| if k == 0 { 8.0 } else { 0.1 + rng.f64() }).collect();
            let stop: Vec<f64> = weights();
            Self { start: if form == Form::Symmetric { stop.clone() } else { weights() }, stop, eigenvalues }
        };
        lists.into_iter().map(weighted).collect()
    }

    fn sum(&self, function: impl Fn(f64) -> f64) -> f64 {
        (0..self.stop.len()).map(|k| self.start[k] * self.stop[k] * function(self.eigenvalues[k])).sum()
    }

    /// Does what a route does, for as long as `proceed` asks.
    fn run(&self, recurrence: Recurrence, form: Form, mut proceed: impl FnMut(&KrylovScalars) -> bool) {
        let (mut krylov, mut factors) = (KrylovScalars::default(), Vec::new());
        let (mut x, mut before) = (self.stop.clone(), vec![0.0; self.stop.len()]);
        krylov.reset(1, recurrence, form);
        krylov.begin_step();
        loop {
            krylov.record(Scalar::Even)[0] = dot(&x, &x);
            krylov.record(Scalar::WithStart)[0] = dot(&self.start, &x);
            if krylov.steps() > 0 && !proceed(&krylov) {
                return;
            }
            assert!(krylov.steps() < 5000, "the series does not settle");
            if krylov.rescale(&mut factors) {
                x.iter_mut().for_each(|x| *x *= factors[0]);
            }
            let product: Vec<f64> = x.iter().zip(&self.eigenvalues).map(|(x, value)| x * value).collect();
            krylov.begin_step();
            krylov.record(Scalar::Odd)[0] = dot(&x, &product);
            let [a, b, c] =
                if recurrence == Recurrence::Lanczos { krylov.lanczos_coefficients(0) } else { [1.0, 0.0, 0.0] };
            let next = (0..x.len()).map(|k| a * product[k] + b * x[k] + c * before[k]).collect();
            before = std::mem::replace(&mut x, next);
        }
    }

    /// The walk part divided by 2^shift, its relative error bound, and the steps taken.
    fn settle(&self, series: &SeriesSpec, (recurrence, form): (Recurrence, Form), shift: f64) -> (f64, f64, usize) {
        let (mut check, total, mut steps) = (ConvergenceCheck::default(), series.tolerance, 0);
        let (truncation, roundoff) = (total / 2.0, f64::EPSILON / 2.0);
        check.reset(1, 1, Tolerances { truncation, total, rounding: ROUNDING, roundoff, signed: false });
        let [start, stop] = [&self.start, &self.stop].map(|vector| dot(vector, vector).sqrt());
        let sizes = [(Goal::StartNorm, start), (Goal::Envelope, start * stop), (Goal::Sensitivity, start)];
        // The engine's bounds on the radius leave room for rounding too.
        for (goal, value) in
            [(Goal::Radius, 1.0 + 1e-13), (Goal::Unit, 1.0), (Goal::Scale, 1.0)].into_iter().chain(sizes)
        {
            check.goal(goal)[0] = value;
        }
        check.ceilings(0)[0] = f64::INFINITY;
        if shift != 0.0 {
            check.shifts(0)[0] = shift;
        }
        self.run(recurrence, form, |krylov| {
            // Looks are spaced out, as the solver's are.
            if krylov.steps() <= steps + steps / 8 {
                return true;
            }
            steps = krylov.steps();
            let verdict = check.examine(series, krylov);
            assert!(!matches!(verdict, Verdict::Stuck { .. }), "stuck at step {steps} of {series:?} on {self:?}");
            verdict != Verdict::Settled
        });
        (check.walks(0)[0], check.largest_bound(), steps)
    }
}

fn series(options: Options, lambda: f64, tolerance: f64) -> SeriesSpec {
    let options = Options { lambdas: Some(vec![lambda]), tolerance: Some(tolerance), ..options };
    SeriesSpec::new(&KernelSpec::resolve(&options, false))
}

fn exponential() -> Options {
    Options { series: Some(Series::Exponential), ..Options::default() }
}

/// `exact` gives the walk part of one eigenvalue at a λ, divided by 2^shift. Returns the steps of each case.
#[track_caller]
fn assert_bounded(
    options: Options,
    way: (Recurrence, Form),
    (lambdas, shift): (&[f64], f64),
    exact: impl Fn(f64) -> f64,
) -> Vec<usize> {
    let mut taken = Vec::new();
    for (spectrum, &lambda) in
        Spectrum::all(way.1).iter().flat_map(|spectrum| lambdas.iter().map(move |l| (spectrum, l)))
    {
        for tolerance in TOLERANCES {
            let (found, bound, steps) = spectrum.settle(&series(options.clone(), lambda, tolerance), way, shift);
            let exact = spectrum.sum(|eigenvalue| exact(lambda * eigenvalue));
            assert!(
                exact.is_normal() && (found - exact).abs() <= bound * found.abs() && bound <= tolerance,
                "{found} for {exact}, bound {bound:e}, at λ = {lambda} and {tolerance:e} by {way:?} on {spectrum:?}"
            );
            taken.push(steps);
        }
    }
    taken
}

fn resolvent(x: f64) -> f64 {
    x / (1.0 - x)
}

#[test]
fn conjugate_gradients_from_moments() {
    let way = (Recurrence::Powers, Form::Symmetric);
    // The plain series takes 27 steps at the largest of these.
    let taken = assert_bounded(Options::default(), way, (&[1e-12, 0.01, 0.3, 0.5, 0.65], 0.0), resolvent);
    assert!(taken.iter().all(|&steps| steps <= 13), "{taken:?}");
}

#[test]
fn conjugate_gradients_by_lanczos_with_equal_and_unequal_ends() {
    for form in [Form::Symmetric, Form::UnequalEnds] {
        let lambdas = [1e-12, 0.3, 0.9, 0.999];
        let taken = assert_bounded(Options::default(), (Recurrence::Lanczos, form), (&lambdas, 0.0), resolvent);
        assert!(taken.iter().all(|&steps| steps < 300), "{taken:?}");
    }
}

#[test]
fn the_exponential_by_gauss_rule_from_moments() {
    let (way, lambdas) = ((Recurrence::Powers, Form::Symmetric), [1e-12, 0.1, 1.0, 2.0, 2.5]);
    let plain = Options { solver: Some(Solver::Taylor), ..exponential() };
    let [by_rule, by_terms] =
        [exponential(), plain].map(|options| assert_bounded(options, way, (&lambdas, 0.0), f64::exp_m1));
    assert!(by_rule.iter().sum::<usize>() < by_terms.iter().sum(), "{by_rule:?} against {by_terms:?}");
}

#[test]
fn the_exponential_by_lanczos_within_and_beyond_the_range_of_f64() {
    let way = (Recurrence::Lanczos, Form::Symmetric);
    assert_bounded(exponential(), way, (&[1e-9, 1.0, 5.0, 30.0, 600.0], 0.0), f64::exp_m1);
    assert_bounded(exponential(), way, (&[2000.0], 2800.0), |x| (x - 2800.0 * LN_2).exp());
}

#[test]
fn term_by_term_in_every_form() {
    let fixed_point = Options { solver: Some(Solver::FixedPoint), ..Options::default() };
    let taylor = Options { solver: Some(Solver::Taylor), ..exponential() };
    let late = Options { min_length: Some(3), ..Options::default() };
    let finite = Options { max_length: Some(5), ..late.clone() };
    let given = Options { coefficients: Some(vec![1.0, 0.0, 3.0, 0.0, 0.0, 0.5]), ..Options::default() };
    for form in [Form::Symmetric, Form::UnequalEnds, Form::General] {
        for way in [(Recurrence::Powers, form), (Recurrence::ScaledPowers, form)] {
            assert_bounded(fixed_point.clone(), way, (&[1e-9, 0.5, 0.9], 0.0), resolvent);
            assert_bounded(taylor.clone(), way, (&[1e-9, 2.0, 20.0], 0.0), f64::exp_m1);
            assert_bounded(late.clone(), way, (&[1e-9, 0.7], 0.0), |x| x * x * resolvent(x));
            assert_bounded(finite.clone(), way, (&[0.1, 1e6], 0.0), |x| x.powi(3) + x.powi(4) + x.powi(5));
            assert_bounded(given.clone(), way, (&[0.1, 50.0], 0.0), |x| 3.0 * x * x + 0.5 * x.powi(5));
        }
    }
}

#[test]
fn term_by_term_beyond_the_range_of_f64() {
    let lengths = |min_length, max_length| Options { min_length: Some(min_length), max_length, ..Options::default() };
    for way in [Form::Symmetric, Form::UnequalEnds, Form::General].map(|form| (Recurrence::ScaledPowers, form)) {
        assert_bounded(lengths(1200, None), way, (&[0.25], -2400.0), |x| (4.0 * x).powi(1200) / (1.0 - x));
        let huge = 2f64.powi(100);
        assert_bounded(lengths(40, Some(40)), way, (&[huge], 4000.0), |x| (x / huge).powi(40));
        let taylor = Options { solver: Some(Solver::Taylor), ..exponential() };
        assert_bounded(taylor, way, (&[900.0], 1250.0), |x| (x - 1250.0 * LN_2).exp());
    }
}

#[test]
fn iterates_that_fade_under_a_loose_bound_keep_their_leading_term() {
    let spectrum = Spectrum { eigenvalues: vec![2f64.powi(-20)], start: vec![1.0], stop: vec![1.0] };
    let long = series(Options { min_length: Some(200), max_length: Some(200), ..Options::default() }, 0.5, 1e-6);
    for way @ (recurrence, form) in [Form::Symmetric, Form::UnequalEnds].map(|form| (Recurrence::ScaledPowers, form)) {
        let mut leading = 0.0;
        spectrum.run(recurrence, form, |krylov| {
            leading = leading_exponent(&long, krylov, 0.5);
            krylov.steps() < 200
        });
        assert_eq!((leading, spectrum.settle(&long, way, leading).0), (-4200.0, 1.0));
    }
}

#[test]
fn scalars_that_are_not_finite_are_stuck() {
    let spectrum = Spectrum { eigenvalues: vec![0.5, f64::NAN], start: vec![1.0; 2], stop: vec![1.0; 2] };
    let ways = [(Recurrence::Powers, Form::General), (Recurrence::Lanczos, Form::UnequalEnds)];
    let symmetric = [Recurrence::Powers, Recurrence::Lanczos].map(|recurrence| (recurrence, Form::Symmetric));
    for (recurrence, form) in ways.into_iter().chain(symmetric) {
        for options in [Options::default(), exponential()] {
            let mut check = ConvergenceCheck::default();
            check.reset(1, 1, Tolerances { truncation: 5e-7, total: 1e-6, ..Tolerances::default() });
            [Goal::Radius, Goal::Unit, Goal::Scale].into_iter().for_each(|goal| check.goal(goal)[0] = 1.0);
            check.ceilings(0)[0] = 1.0;
            spectrum.run(recurrence, form, |krylov| {
                let verdict = check.examine(&series(options.clone(), 0.5, 1e-6), krylov);
                assert_eq!(verdict, Verdict::Stuck { pair: 0, lambda: 0 }, "{recurrence:?}, {form:?}, {options:?}");
                false
            });
        }
    }
}

#[test]
fn the_radius_stays_enclosed_as_the_enclosure_narrows() {
    for mut spectrum in Spectrum::all(Form::Symmetric) {
        // The least component that the upper bound relies on.
        spectrum.stop[0] = 1.0;
        spectrum.eigenvalues.iter_mut().for_each(|eigenvalue| *eigenvalue *= 0.7);
        let (radius, mut lower, mut upper) = (spectrum.eigenvalues[0], 0.0, 1.0);
        spectrum.run(Recurrence::Lanczos, Form::Symmetric, |krylov| {
            (lower, upper) = enclose_radius(krylov, lower, upper);
            assert!(lower <= radius + 1e-14 && radius <= upper + 1e-14, "{lower} to {upper} for {spectrum:?}");
            upper - lower > 1e-6
        });
    }
}

#[test]
fn powers_of_two_are_exact_to_both_ends_of_the_range() {
    assert_eq!(times_power_of_two(3.0, -1074.0), f64::from_bits(3));
    assert_eq!(times_power_of_two(f64::from_bits(1), 2097.0), 2f64.powi(1023));
    assert_eq!([-1e9, 1e9].map(|exponent| times_power_of_two(-1.5, exponent)), [0.0, f64::NEG_INFINITY]);
    assert_eq!(times_power_of_two(0.0, 1e9), 0.0);
}

#[test]
fn scaled_numbers_multiply_add_and_compare_far_outside_the_range() {
    let (huge, tiny, zero) = (Scaled::new(3.0, 50_000.0), Scaled::new(5.0, -50_000.0), Scaled::from(0.0));
    assert_eq!([huge * tiny, huge * -2.0 * tiny].map(|product| product.shifted(0.0)), [15.0, -30.0]);
    assert_eq!([huge + huge, huge + tiny, zero + huge].map(|sum| sum.shifted(50_000.0)), [6.0, 3.0, 3.0]);
    assert_eq!((tiny + zero).shifted(-50_000.0), 5.0);
    assert_eq!([huge, zero, huge + huge * -1.0].map(Scaled::exponent), [Some(50_001.0), None, None]);
    assert!(tiny.is_at_most(huge) && zero.is_at_most(tiny) && tiny.is_at_most(tiny));
    assert!(!huge.is_at_most(tiny) && !tiny.is_at_most(zero));
}
