//! Refuses values out of range and combinations that make no sense, so that no option is ignored.

use super::choices::{Attribute, Matrix, Product, Series, Solver};
use super::options::Options;
use crate::error::{Error, Result};
use crate::limits::*;
use crate::message::{Message, OptionName, message};

pub(super) fn require(holds: bool, option: OptionName, problem: impl Into<Message>) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::option(option, problem)) }
}

impl Options {
    pub(super) fn check(&self) -> Result<()> {
        self.check_ranges()?;
        self.check_attribute()?;
        self.check_combinations()?;
        self.check_solver()
    }

    fn check_ranges(&self) -> Result<()> {
        if let Some(lambdas) = &self.lambdas {
            require(
                (1..=MAX_LAMBDAS).contains(&lambdas.len()),
                OptionName::Lambda,
                format!("give 1 to {MAX_LAMBDAS} values"),
            )?;
            for lambda in lambdas {
                require(
                    lambda.is_finite() && *lambda > 0.0,
                    OptionName::Lambda,
                    format!("{lambda} is not a positive number"),
                )?;
            }
        }
        require(
            (MIN_TOLERANCE..=MAX_TOLERANCE).contains(&self.tolerance()),
            OptionName::Tolerance,
            format!("must be from {MIN_TOLERANCE:e} to {MAX_TOLERANCE}"),
        )?;
        let bandwidth = self.bandwidth.unwrap_or(0);
        require(bandwidth <= MAX_BANDWIDTH.into(), OptionName::Bandwidth, format!("must be at most {MAX_BANDWIDTH}"))?;
        require(self.depth.unwrap_or(0) <= MAX_DEPTH, OptionName::Depth, format!("must be at most {MAX_DEPTH}"))?;
        let (shortest, longest) = (self.min_length.unwrap_or(0), self.max_length.unwrap_or(MAX_STEPS));
        require(longest <= MAX_STEPS, OptionName::MaxLength, format!("must be at most {MAX_STEPS}"))?;
        require(shortest <= longest, OptionName::MinLength, format!("must be at most the longest length, {longest}"))?;
        self.vertex_kernel.iter().try_for_each(|kernel| kernel.check(OptionName::VertexKernel))?;
        self.edge_kernel.iter().try_for_each(|kernel| kernel.check(OptionName::EdgeKernel))?;
        self.start.iter().try_for_each(|weights| weights.check(OptionName::Start))?;
        self.stop.iter().try_for_each(|weights| weights.check(OptionName::Stop))?;
        if let Some(stop) = self.marginalized {
            require(stop > 0.0 && stop < 1.0, OptionName::Marginalized, "the stop probability lies between 0 and 1")?;
        }
        if let Some(coefficients) = &self.coefficients {
            require(
                (1..=MAX_STEPS).contains(&coefficients.len())
                    && coefficients.iter().all(|value| (0.0..=MAX_MAGNITUDE).contains(value)),
                OptionName::Coefficients,
                format!("give 1 to {MAX_STEPS} numbers; a negative one would break positive semi-definiteness"),
            )?;
        }
        Ok(())
    }

    fn check_attribute(&self) -> Result<()> {
        let (attribute, bandwidth) = self.band(false);
        require(
            bandwidth == 0 || attribute != Attribute::WeisfeilerLehman,
            OptionName::Bandwidth,
            "Weisfeiler–Lehman colours have no order, so the bandwidth must be 0",
        )?;
        require(
            bandwidth == 0 || attribute != Attribute::None,
            OptionName::Bandwidth,
            message![Attribute::None, " has no band"],
        )?;
        require(
            self.depth.is_none() || attribute.has_depth(),
            OptionName::Depth,
            message!["applies only to ", Attribute::WeisfeilerLehman, " and ", Attribute::Morgan],
        )?;
        if let Some(shape) = &self.shape {
            let needed = bandwidth as usize / 2 + 1;
            require(attribute != Attribute::None, OptionName::Shape, message![Attribute::None, " has no band"])?;
            require(shape.len() <= MAX_SHAPE, OptionName::Shape, format!("takes at most {MAX_SHAPE} numbers"))?;
            require(shape.len() == needed, OptionName::Shape, format!("bandwidth {bandwidth} takes {needed} numbers"))?;
            let size: f64 = shape.iter().map(|value| value.abs()).sum();
            require(
                (1e-10..=1e10).contains(&size),
                OptionName::Shape,
                "the magnitudes must sum to between 1e-10 and 1e10",
            )?;
        }
        Ok(())
    }

    fn check_combinations(&self) -> Result<()> {
        let refuse_beside = |option, others: &[(OptionName, bool)], why: &str| match others.iter().find(|other| other.1)
        {
            Some((other, _)) => Err(Error::option(option, message!["cannot be combined with ", *other, ": {why}"])),
            None => Ok(()),
        };
        let lengths = [
            (OptionName::MinLength, self.min_length.is_some_and(|length| length > 0)),
            (OptionName::MaxLength, self.max_length.is_some()),
        ];
        if self.marginalized.is_some() {
            let fixed = [
                (OptionName::Series, self.series.is_some()),
                (OptionName::Coefficients, self.coefficients.is_some()),
                (OptionName::Lambda, self.lambdas.is_some()),
                (OptionName::Matrix, self.matrix.is_some()),
                (OptionName::Start, self.start.is_some()),
                (OptionName::Stop, self.stop.is_some()),
                (OptionName::Matching, self.matching.is_some()),
            ];
            refuse_beside(OptionName::Marginalized, &fixed, "the marginalized kernel sets that itself")?;
        }
        if self.coefficients.is_some() {
            let others = [(OptionName::Series, self.series.is_some()), lengths[0], lengths[1]];
            refuse_beside(OptionName::Coefficients, &others, "they are the whole series")?;
        }
        if self.is_cartesian() {
            let others = [
                (OptionName::VertexKernel, self.vertex_kernel.is_some()),
                (OptionName::EdgeKernel, self.edge_kernel.is_some()),
                (OptionName::Coefficients, self.coefficients.is_some()),
                lengths[0],
                lengths[1],
            ];
            let why = "the cartesian product need not be positive semi-definite then";
            require(
                self.attribute == Some(Attribute::None),
                OptionName::Product,
                message![
                    Product::Cartesian,
                    " needs ",
                    Attribute::None,
                    "; it need not be positive semi-definite otherwise"
                ],
            )?;
            refuse_beside(OptionName::Product, &others, why)?;
        }
        require(
            self.edge_kernel.is_none() || !matches!(self.matrix, Some(Matrix::Laplacian | Matrix::NormalizedLaplacian)),
            OptionName::EdgeKernel,
            message![
                "cannot be combined with a Laplacian ",
                OptionName::Matrix,
                ", whose diagonal has no edge to compare"
            ],
        )
    }

    fn check_solver(&self) -> Result<()> {
        let solver = self.solver();
        let needs = |holds, what: Message| require(holds, OptionName::Solver, message!["{solver} needs ", what]);
        let exponential = self.series == Some(Series::Exponential);
        let whole = self.coefficients.is_none() && self.max_length.is_none() && self.min_length.unwrap_or(0) <= 1;
        let factors =
            self.attribute == Some(Attribute::None) && self.vertex_kernel.is_none() && self.edge_kernel.is_none();
        match solver {
            Solver::Auto => return Ok(()),
            Solver::Taylor => return needs(exponential, Series::Exponential.into()),
            Solver::Spectral => {}
            _ => needs(!exponential, "the geometric series, which is a linear system".into())?,
        }
        needs(whole || solver == Solver::FixedPoint, "walks of every length from 1 on".into())?;
        if matches!(solver, Solver::Spectral | Solver::Sylvester) {
            needs(
                factors,
                message!["a product that factors by graph: ", Attribute::None, " and no vertex or edge kernel"],
            )?;
        }
        needs(solver != Solver::Sylvester || !self.is_cartesian(), "the direct product".into())
    }
}
