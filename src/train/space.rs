//! The numbers that are tuned, as functions of coordinates whose prior is the standard normal distribution.

use ndarray::{Array1, Array2};

use super::covariance::Covariance;
use super::recipe::Decay;
use crate::message::{OptionName, message};
use crate::{Error, Parameter, ParameterKind, Result};

/// The name that fixes all numbers of the walk kernel.
const WHOLE_KERNEL: &str = "kernel";
/// No coordinate goes further, so that every number stays well inside the range of f64.
const FURTHEST: f64 = 6.0;
/// The prior's deviations, in logarithms or logits. Little is known of the covariance beforehand, while end weights and
/// a field's columns are many, and would fit the noise if they were left free.
const COVARIANCE_SPREAD: f64 = 2.5;
const SPREAD: f64 = 1.2;
const LAMBDA_SPREAD: f64 = 1.0;
const COLUMN_SPREAD: f64 = 0.7;
const WEIGHT_SPREAD: f64 = 0.4;

/// One number. Its logarithm, or its logit between 0 and `limit`, is linear in the coordinates.
#[derive(Clone, Debug)]
struct Number {
    start: f64,
    limit: Option<f64>,
    /// The coordinates that move it, each with the prior's deviation. A fixed number has none.
    terms: Vec<(usize, f64)>,
}

/// The covariance's numbers, and then the kernel's. The covariance's coordinates come first too.
#[derive(Clone, Debug)]
pub(super) struct Space {
    numbers: Vec<Number>,
    pub dimensions: usize,
    pub covariance_dimensions: usize,
    /// It is added to the noise.
    least_noise: f64,
}

/// The numbers that the user has fixed, by name, each at a value or where it starts.
pub(super) struct Fixed<'a>(pub &'a [(String, Option<f64>)]);

impl Fixed<'_> {
    /// A start weight and the stop weight of the same value are one number.
    fn find(&self, name: &str) -> Option<Option<f64>> {
        let plain = |name: &str| name.replace(' ', "").replace('-', "_").replacen("stop", "start", 1);
        let is_of_kernel = !Covariance::NAMES.contains(&name);
        let own = self.0.iter().rev().find(|(given, _)| plain(given) == plain(name));
        own.or(self.0.iter().find(|(given, _)| given == WHOLE_KERNEL && is_of_kernel)).map(|&(_, value)| value)
    }

    /// Refuses what names no number, and a value that the covariance cannot take.
    pub fn check(&self, parameters: &[Parameter]) -> Result<()> {
        let names = || parameters.iter().map(|parameter| parameter.name.as_str()).chain(Covariance::NAMES);
        for one in self.0.chunks(1) {
            let ((name, value), names_it) = (&one[0], |own: &str| Fixed(one).find(own).is_some());
            let is_out_of_range = value.is_some_and(|value| !(0.0..=1e12).contains(&value));
            let problem = if name == WHOLE_KERNEL && value.is_some() {
                message!["{name:?} stands for all numbers of the kernel, and takes no value"]
            } else if !names().any(names_it) {
                let all = names().collect::<Vec<_>>().join("; ");
                message!["{name:?} is no parameter; give {WHOLE_KERNEL}, or one of: {all}"]
            } else if is_out_of_range && Covariance::NAMES.into_iter().any(names_it) {
                message!["{name} must be from 0 to 1e12"]
            } else {
                continue;
            };
            return Err(Error::option(OptionName::Fix, problem));
        }
        Ok(())
    }

    /// The parameters' values, with the fixed ones in place.
    pub fn applied(&self, parameters: &[Parameter]) -> Vec<f64> {
        parameters.iter().map(|parameter| self.find(&parameter.name).flatten().unwrap_or(parameter.value)).collect()
    }
}

impl Space {
    /// With `tied_ends`, the stop weights are the start weights.
    pub fn new(
        (covariance, least_noise): (Covariance, f64),
        parameters: &[Parameter],
        fixed: &Fixed<'_>,
        lambda: Decay,
        tied_ends: bool,
    ) -> Self {
        let least_noise = if fixed.find("noise").is_some() { 0.0 } else { least_noise };
        let mut space = Self { numbers: Vec::new(), dimensions: 0, covariance_dimensions: 0, least_noise };
        for (name, start) in Covariance::NAMES.into_iter().zip(covariance.values()) {
            match fixed.find(name) {
                Some(value) => space.keep(value.unwrap_or(start)),
                None => space.add(start, None, COVARIANCE_SPREAD),
            }
        }
        space.covariance_dimensions = space.dimensions;
        let mut fields: Vec<(&str, usize)> = Vec::new();
        for (place, Parameter { name, value, kind }) in parameters.iter().enumerate() {
            let is_twin = |other: &Parameter| name.strip_prefix("stop") == Some(other.name.trim_start_matches("start"));
            let twin = parameters[..place].iter().position(is_twin).filter(|_| tied_ends);
            match (kind, *value) {
                _ if let Some(twin) = twin => space.numbers.push(space.numbers[Covariance::NAMES.len() + twin].clone()),
                _ if fixed.find(name).is_some() => space.keep(*value),
                (ParameterKind::Lambda | ParameterKind::StopProbability, value) if lambda == Decay::Given => {
                    space.keep(value);
                }
                (ParameterKind::Lambda, value) => {
                    space.add(value, if let Decay::Below(limit) = lambda { Some(limit) } else { None }, LAMBDA_SPREAD);
                }
                (ParameterKind::StopProbability | ParameterKind::Mismatch, value) => {
                    space.add(value, Some(1.0), SPREAD);
                }
                (ParameterKind::Number, value) => space.add(value, Some(value.max(1.0)), SPREAD),
                (ParameterKind::EndWeight, value) => space.add(value, None, WEIGHT_SPREAD),
                // The columns of one field mostly move together.
                (ParameterKind::Gamma, value) => {
                    space.add(value, None, COLUMN_SPREAD);
                    let field = name.split('[').next().unwrap_or(name);
                    if fields.iter().all(|known| known.0 != field) {
                        fields.push((field, space.dimensions));
                        space.dimensions += 1;
                    }
                    let shared = fields.iter().filter(|known| known.0 == field).map(|known| (known.1, SPREAD));
                    space.numbers[Covariance::NAMES.len() + place].terms.extend(shared);
                }
            }
        }
        space
    }

    fn keep(&mut self, value: f64) {
        self.numbers.push(Number { start: value, limit: None, terms: Vec::new() });
    }

    fn add(&mut self, start: f64, limit: Option<f64>, deviation: f64) {
        // A logit cannot leave either end of its range.
        let start = limit.map_or(start, |limit| start.clamp(1e-3 * limit, 0.99 * limit));
        self.numbers.push(Number { start, limit, terms: vec![(self.dimensions, deviation)] });
        self.dimensions += 1;
    }

    pub fn covariance(&self, at: &Array1<f64>) -> Covariance {
        let covariance = Covariance::of(std::array::from_fn(|place| self.numbers[place].at(at).0));
        Covariance { noise: covariance.noise + self.least_noise, ..covariance }
    }

    /// The kernel's numbers. `finish` is applied to those that are tuned.
    pub fn kernel(&self, at: &Array1<f64>, finish: impl Fn(f64) -> f64) -> Vec<f64> {
        let value = |number: &Number| if number.terms.is_empty() { number.start } else { finish(number.at(at).0) };
        self.numbers[Covariance::NAMES.len()..].iter().map(value).collect()
    }

    /// The derivatives by number and coordinate.
    pub fn jacobian(&self, at: &Array1<f64>) -> Array2<f64> {
        let mut jacobian = Array2::zeros((self.numbers.len(), self.dimensions));
        for (number, mut row) in self.numbers.iter().zip(jacobian.outer_iter_mut()) {
            number.terms.iter().for_each(|&(coordinate, deviation)| row[coordinate] = deviation * number.at(at).1);
        }
        jacobian
    }

    /// The most that a step changes the logarithm or logit of any number.
    pub fn length(&self, step: &Array1<f64>) -> f64 {
        self.numbers.iter().map(|number| number.shift(step).abs()).fold(0.0, f64::max)
    }

    pub fn moved(at: &Array1<f64>, step: &Array1<f64>) -> Array1<f64> {
        (at + step).clamp(-FURTHEST, FURTHEST)
    }
}

impl Number {
    fn shift(&self, at: &Array1<f64>) -> f64 {
        self.terms.iter().map(|&(coordinate, deviation)| deviation * at[coordinate]).sum()
    }

    /// Its value, and the derivative of that by its logarithm or logit.
    fn at(&self, at: &Array1<f64>) -> (f64, f64) {
        let grown = self.start * self.shift(at).exp();
        let Some(limit) = self.limit else { return (grown, grown) };
        let share = grown / (grown + limit - self.start);
        (limit * share, limit * share * (1.0 - share))
    }
}
