//! Refuses values out of range and combinations that make no sense, so that no option is ignored.

use super::{Attribute, Device, KernelBuilder, Matrix, Options, Series, Solver, VertexKernel};
use crate::limits::*;
use crate::{Error, Result};

fn require(holds: bool, option: crate::OptionName, problem: impl Into<crate::Message>) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::option(option, problem)) }
}

impl KernelBuilder {
    pub(crate) fn check(&self) -> Result<()> {
        let options = &self.options;
        options.check_ranges()?;
        options.check_attribute()?;
        options.check_combinations()?;
        options.check_solver()?;
        if let Some(threads) = self.threads {
            require(
                (1..=MAX_THREADS).contains(&threads),
                crate::OptionName::Threads,
                format!("must be 1 to {MAX_THREADS}"),
            )?;
            require(
                self.runtime.pool.is_none(),
                crate::OptionName::Threads,
                "a thread pool was given too; give one of them",
            )?;
        }
        require(
            self.runtime.device != Device::Gpu || cfg!(feature = "gpu"),
            crate::OptionName::Device,
            "this build has no GPU support; enable the cargo feature `gpu`",
        )
    }
}

impl Options {
    fn check_ranges(&self) -> Result<()> {
        if let Some(lambdas) = &self.lambdas {
            require(
                (1..=MAX_LAMBDAS).contains(&lambdas.len()),
                crate::OptionName::Lambda,
                format!("give 1 to {MAX_LAMBDAS} values"),
            )?;
            for lambda in lambdas {
                require(
                    lambda.is_finite() && *lambda > 0.0,
                    crate::OptionName::Lambda,
                    format!("{lambda} is not a positive number"),
                )?;
            }
        }
        require(
            (MIN_TOLERANCE..=MAX_TOLERANCE).contains(&self.tolerance()),
            crate::OptionName::Tolerance,
            format!("must be from {MIN_TOLERANCE:e} to {MAX_TOLERANCE}"),
        )?;
        let bandwidth = self.bandwidth.unwrap_or(0);
        require(
            bandwidth <= MAX_BANDWIDTH.into(),
            crate::OptionName::Bandwidth,
            format!("must be at most {MAX_BANDWIDTH}"),
        )?;
        require(
            self.depth.unwrap_or(0) <= MAX_DEPTH,
            crate::OptionName::Depth,
            format!("must be at most {MAX_DEPTH}"),
        )?;
        let (shortest, longest) = (self.min_length.unwrap_or(0), self.max_length.unwrap_or(MAX_STEPS));
        require(longest <= MAX_STEPS, crate::OptionName::MaxLength, format!("must be at most {MAX_STEPS}"))?;
        require(
            shortest <= longest,
            crate::OptionName::MinLength,
            format!("must be at most the longest length, {longest}"),
        )?;
        if let Some(VertexKernel::Rbf(gamma)) = self.vertex_kernel {
            require(
                gamma > 0.0 && gamma <= MAX_MAGNITUDE,
                crate::OptionName::VertexKernel,
                "the γ of rbf:γ must be positive",
            )?;
        }
        if let Some(stop) = self.marginalized {
            require(
                stop > 0.0 && stop < 1.0,
                crate::OptionName::Marginalized,
                "the stop probability lies between 0 and 1",
            )?;
        }
        if let Some(coefficients) = &self.coefficients {
            require(
                (1..=MAX_STEPS).contains(&coefficients.len())
                    && coefficients.iter().all(|value| (0.0..=MAX_MAGNITUDE).contains(value)),
                crate::OptionName::Coefficients,
                format!("give 1 to {MAX_STEPS} numbers; a negative one would break positive semi-definiteness"),
            )?;
        }
        Ok(())
    }

    fn check_attribute(&self) -> Result<()> {
        let (attribute, bandwidth) = self.band(false);
        require(
            bandwidth == 0 || attribute != Attribute::WeisfeilerLehman,
            crate::OptionName::Bandwidth,
            "Weisfeiler–Lehman colours have no order, so the bandwidth must be 0",
        )?;
        require(
            bandwidth == 0 || attribute != Attribute::None,
            crate::OptionName::Bandwidth,
            "--attribute none has no band",
        )?;
        require(
            self.depth.is_none() || matches!(attribute, Attribute::WeisfeilerLehman | Attribute::Morgan),
            crate::OptionName::Depth,
            "applies only to --attribute wl and --attribute morgan",
        )?;
        if let Some(shape) = &self.shape {
            let needed = bandwidth as usize / 2 + 1;
            require(attribute != Attribute::None, crate::OptionName::Shape, "--attribute none has no band")?;
            require(shape.len() <= MAX_SHAPE, crate::OptionName::Shape, format!("takes at most {MAX_SHAPE} numbers"))?;
            require(
                shape.len() == needed,
                crate::OptionName::Shape,
                format!("bandwidth {bandwidth} takes {needed} numbers"),
            )?;
            let size: f64 = shape.iter().map(|value| value.abs()).sum();
            require(
                (1e-10..=1e10).contains(&size),
                crate::OptionName::Shape,
                "the magnitudes must sum to between 1e-10 and 1e10",
            )?;
        }
        Ok(())
    }

    fn check_combinations(&self) -> Result<()> {
        let refuse_beside = |option, others: &[(&str, bool)], why: &str| match others.iter().find(|other| other.1) {
            Some((other, _)) => Err(Error::option(option, format!("cannot be combined with {other}: {why}"))),
            None => Ok(()),
        };
        let lengths = [
            ("--min-length", self.min_length.is_some_and(|length| length > 0)),
            ("--max-length", self.max_length.is_some()),
        ];
        if self.marginalized.is_some() {
            let fixed = [
                ("--series", self.series.is_some()),
                ("coefficients", self.coefficients.is_some()),
                ("--lambda", self.lambdas.is_some()),
                ("--matrix", self.matrix.is_some()),
                ("--start", self.start.is_some()),
                ("--stop", self.stop.is_some()),
                ("--match", self.matching.is_some()),
            ];
            refuse_beside(crate::OptionName::Marginalized, &fixed, "the marginalized kernel sets that itself")?;
        }
        if self.coefficients.is_some() {
            let others = [("--series", self.series.is_some()), lengths[0], lengths[1]];
            refuse_beside(crate::OptionName::Coefficients, &others, "they are the whole series")?;
        }
        if self.is_cartesian() {
            let others = [
                ("an attribute other than --attribute none", self.attribute != Some(Attribute::None)),
                ("--vertex-kernel", self.vertex_kernel.is_some()),
                ("--edge-kernel", self.edge_kernel.is_some()),
                ("coefficients", self.coefficients.is_some()),
                lengths[0],
                lengths[1],
            ];
            refuse_beside(crate::OptionName::Product, &others, "the result need not be positive semi-definite")?;
        }
        require(
            self.edge_kernel.is_none() || !matches!(self.matrix, Some(Matrix::Laplacian | Matrix::NormalizedLaplacian)),
            crate::OptionName::EdgeKernel,
            "cannot be combined with a Laplacian --matrix, whose diagonal has no edge to compare",
        )
    }

    fn check_solver(&self) -> Result<()> {
        let solver = self.solver();
        let needs = |holds, what: &str| require(holds, crate::OptionName::Solver, format!("{solver} needs {what}"));
        let exponential = self.series == Some(Series::Exponential);
        let whole = self.coefficients.is_none() && self.max_length.is_none() && self.min_length.unwrap_or(0) <= 1;
        let factors =
            self.attribute == Some(Attribute::None) && self.vertex_kernel.is_none() && self.edge_kernel.is_none();
        match solver {
            Solver::Auto => return Ok(()),
            Solver::Taylor => return needs(exponential, "--series exponential"),
            Solver::Spectral => {}
            _ => needs(!exponential, "the geometric series, which is a linear system")?,
        }
        needs(whole || solver == Solver::FixedPoint, "walks of every length from 1 on")?;
        if matches!(solver, Solver::Spectral | Solver::Sylvester) {
            needs(factors, "a product that factors by graph: --attribute none and no vertex or edge kernel")?;
        }
        needs(solver != Solver::Sylvester || !self.is_cartesian(), "the direct product")
    }
}
