//! The numbers of a kernel that have derivatives.

use super::options::Options;
use super::spec::KernelSpec;
use crate::error::{Error, Result};
use crate::expression::{EndWeights, Expression};
use crate::message::OptionName;

/// A number of the kernel.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Parameter {
    /// Such as `lambda`, `vertex delta(element)` or `start element=C`. No two of a kernel have the same.
    pub name: String,
    /// Its value.
    pub value: f64,
    /// What it is, which says what values it can take.
    pub kind: ParameterKind,
}

/// What a [`Parameter`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(rename_all = "kebab-case"))]
#[non_exhaustive]
pub enum ParameterKind {
    /// λ, which is positive.
    Lambda,
    /// The marginalized kernel's Q, between 0 and 1.
    StopProbability,
    /// A number by itself in an expression, from 0.
    Number,
    /// The value of a mismatch in `delta`, from 0 to 1.
    Mismatch,
    /// The γ of `rbf`, which is positive.
    Gamma,
    /// A start or stop weight in a table.
    EndWeight,
}

impl KernelSpec {
    /// The numbers that derivatives are taken by, in their order: λ, or Q for the marginalized kernel; each number
    /// written in the vertex expression, and then in the edge expression; the start table's; and the stop table's.
    pub fn parameters(&self) -> Vec<Parameter> {
        let mut all = vec![match self.marginalized {
            Some(value) => Parameter { name: "marginalized".into(), value, kind: ParameterKind::StopProbability },
            None => Parameter {
                name: "lambda".into(),
                value: self.lambdas.first().copied().unwrap_or(f64::NAN),
                kind: ParameterKind::Lambda,
            },
        }];
        for (owner, kernel) in [("vertex", &self.vertex_kernel), ("edge", &self.edge_kernel)] {
            for leaf in kernel.iter().flat_map(Expression::leaves) {
                let (name, kind) = match leaf {
                    Expression::Delta { field, .. } => (format!("{owner} delta({field})"), ParameterKind::Mismatch),
                    Expression::Rbf { field, .. } => (format!("{owner} rbf({field})"), ParameterKind::Gamma),
                    _ => (format!("{owner} number"), ParameterKind::Number),
                };
                all.extend(leaf.number().map(|value| Parameter { name, value, kind }));
            }
        }
        for (end, weights) in [("start", &self.start), ("stop", &self.stop)] {
            let EndWeights::Table { field, .. } = weights else { continue };
            let parameter = |(label, value)| Parameter {
                name: format!("{end} {field}={label}"),
                value,
                kind: ParameterKind::EndWeight,
            };
            all.extend(weights.rows().into_iter().map(parameter));
        }
        // From the back, so that each repeated name still sees the earlier ones as they were.
        for index in (0..all.len()).rev() {
            let earlier = all[..index].iter().filter(|other| other.name == all[index].name).count();
            if earlier > 0 {
                all[index].name += &format!(" #{}", earlier + 1);
            }
        }
        all
    }

    /// The same kernel with these values of its [`parameters`](Self::parameters), checked.
    pub fn with_parameters(&self, values: &[f64]) -> Result<Self> {
        let count = self.parameters().len();
        let Some((&first, others)) = values.split_first().filter(|_| values.len() == count) else {
            return Err(Error::option(OptionName::Parameters, format!("the kernel has {count}, not {}", values.len())));
        };
        let (mut options, others) = (Options::from(self.clone()), &mut others.iter().copied());
        match &mut options.marginalized {
            Some(stop) => *stop = first,
            None => options.lambdas = Some(vec![first]),
        }
        options.vertex_kernel.iter_mut().chain(&mut options.edge_kernel).for_each(|kernel| kernel.set_numbers(others));
        options.start.iter_mut().chain(&mut options.stop).for_each(|weights| weights.set_numbers(others));
        options.try_into()
    }
}
