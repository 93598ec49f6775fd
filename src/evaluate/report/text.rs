//! The summary, and the phrases that it shares with the report.

use std::fmt;

use crate::error::round_down;
use crate::evaluate::{Choice, ContenderKind, Evaluation, KernelOutcome, Metric, Summary, Task};

/// Up to four significant digits.
pub(super) fn number(value: f64) -> String {
    let rounded: f64 = format!("{value:.3e}").parse().unwrap_or(value);
    if rounded == 0.0 || (1e-4..1e6).contains(&rounded.abs()) { rounded.to_string() } else { format!("{rounded:e}") }
}

/// A user's text on one line, and without the characters that XML forbids or a terminal obeys.
pub(super) fn printable(text: &str) -> String {
    text.replace(|character: char| character.is_control() || matches!(character, '\u{fffe}' | '\u{ffff}'), " ")
}

pub(super) fn shortened(text: &str, most: usize) -> String {
    match printable(text) {
        text if text.chars().count() <= most => text,
        _ if most < 3 => String::new(),
        text => text.chars().take(most - 1).chain(['…']).collect(),
    }
}

pub(super) fn p_value(p: f64) -> String {
    if p < 1e-3 { format!("{p:.1e}") } else { format!("{p:.3}") }
}

impl Metric {
    /// A score as the summary writes it.
    pub fn show(self, score: f64) -> String {
        match self {
            Self::Accuracy | Self::BalancedAccuracy => format!("{:.1}%", 100.0 * score),
            Self::RocAuc | Self::R2 if score > -10.0 => format!("{score:.3}"),
            _ => number(score),
        }
    }

    pub(super) fn show_summary(self, summary: &Summary) -> String {
        match summary.deviation {
            _ if summary.mean.is_nan() => "none".into(),
            Some(deviation) => format!("{} ± {}", self.show(summary.mean), self.show(deviation).trim_end_matches('%')),
            None => self.show(summary.mean),
        }
    }
}

impl fmt::Display for Choice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.setting.matrix.map_or(Ok(()), |matrix| write!(f, "matrix {matrix}, "))?;
        self.setting.depth.map_or(Ok(()), |depth| write!(f, "depth {depth}, "))?;
        self.setting.bandwidth.map_or(Ok(()), |bandwidth| write!(f, "δ = {bandwidth}, "))?;
        self.setting.lambda.map_or(Ok(()), |lambda| write!(f, "λ = {}, ", number(lambda)))?;
        write!(f, "C = {}", number(self.c))
    }
}

fn listed(items: impl IntoIterator<Item: ToString>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

impl KernelOutcome {
    /// How its settings came about.
    pub(super) fn verdict(&self) -> String {
        match self.kind {
            ContenderKind::Model => "a Gaussian process, tuned on each training part".into(),
            _ => format!("best at {}", self.settings),
        }
    }

    /// What was not tried or did not work, a sentence each.
    pub(super) fn remarks(&self, cs: &[f64]) -> Vec<String> {
        let mut remarks = Vec::new();
        if self.kind == ContenderKind::Model {
            return remarks;
        }
        if cs.len() > 1 && cs.last() == Some(&self.settings.c) {
            remarks.push("the best C is the largest that was tried; a larger one may do better".into());
        }
        for alike in self.left_out.chunk_by(|a, b| a.lambdas == b.lambdas && a.bound.is_some() == b.bound.is_some()) {
            let bounds = alike.iter().filter_map(|left_out| left_out.bound);
            let why = bounds.reduce(f64::max).map_or(alike[0].reason.to_string(), |bound| {
                format!("the series diverges from {} on", number(round_down(bound, 4)))
            });
            let (lambdas, bandwidths) =
                (alike[0].lambdas.iter().map(|&lambda| number(lambda)), alike.iter().map(|at| at.bandwidth));
            remarks.push(format!(
                "left out at δ = {}: λ = {} ({})",
                listed(bandwidths),
                listed(lambdas),
                printable(&why)
            ));
        }
        if !self.merged_bandwidths.is_empty() {
            remarks.push(format!("the same matrix as the narrowest band: δ = {}", listed(&self.merged_bandwidths)));
        }
        remarks.push(match self.unconverged_fits {
            0 => format!("all {} fits converged", self.fits),
            count => format!("{count} of {} fits did not converge, and were scored as they stood", self.fits),
        });
        remarks
    }
}

impl Evaluation {
    pub(super) fn baseline_name(&self) -> &'static str {
        if self.task == Task::Classification { "majority class" } else { "training mean" }
    }

    /// The evaluation's own metric, and then the task's others.
    pub(super) fn metrics(&self) -> impl Iterator<Item = Metric> {
        [self.metric]
            .into_iter()
            .chain(Metric::all_for(self.task).iter().copied().filter(|&other| other != self.metric))
    }

    pub(super) fn description(&self) -> String {
        let sizes = || self.splits.iter().map(|split| split.test.len());
        let (least, most) = (sizes().min().unwrap_or(0), sizes().max().unwrap_or(0));
        let has_grid = self.kernels.iter().any(|kernel| kernel.kind != ContenderKind::Model);
        let by = if self.task == Task::Regression { ", by kernel ridge regression" } else { ", by a C-SVM" };
        format!(
            "{} graphs {}{}; {}{} splits with {} test graphs, {} folds, seed {}",
            self.graphs,
            match self.classes.len() {
                0 => "with numeric targets".into(),
                count @ ..=6 => {
                    let sizes = self.classes.iter().map(|(name, size)| format!("{size} of {name:?}"));
                    format!("in {count} classes ({})", listed(sizes))
                }
                count => format!("in {count} classes"),
            },
            if has_grid { by } else { "" },
            self.splits.len(),
            if self.has_given_splits { " given" } else { "" },
            if least == most { least.to_string() } else { format!("{least} to {most}") },
            self.splits[0].folds.len(),
            self.seed
        )
    }
}

fn table(f: &mut fmt::Formatter<'_>, rows: Vec<Vec<String>>) -> fmt::Result {
    let width = |column: usize| rows.iter().filter_map(|row| row.get(column)).map(|cell| cell.chars().count()).max();
    rows.iter().try_for_each(|row| {
        let cells = row.iter().enumerate().map(|(column, cell)| format!("  {cell:0$}", width(column).unwrap_or(0)));
        write!(f, "\n{}", cells.collect::<String>().trim_end())
    })
}

impl fmt::Display for Evaluation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.description())?;
        let name = |place: usize| printable(&self.kernels[place].name);
        let mut rows =
            vec![["kernel"].into_iter().chain(self.metrics().map(Metric::title)).map(str::to_owned).collect()];
        for (place, kernel) in self.kernels.iter().enumerate() {
            let scores = self.metrics().map(|metric| metric.show_summary(&kernel.metrics[&metric]));
            rows.push([name(place)].into_iter().chain(scores).collect());
        }
        rows.push(vec![self.baseline_name().into(), self.metric.show_summary(&self.baseline)]);
        table(f, rows)?;
        if !self.comparisons.is_empty() {
            write!(f, "\n\nWelch's t-test on {}, two-sided", self.metric.title())?;
            let rows = self.comparisons.iter().map(|pair| {
                let difference =
                    format!("{}{}", if pair.difference < 0.0 { "" } else { "+" }, self.metric.show(pair.difference));
                vec![
                    name(pair.first),
                    "against".into(),
                    name(pair.second),
                    difference,
                    format!("p = {}", p_value(pair.p)),
                ]
            });
            table(f, rows.collect())?;
        }
        for (place, kernel) in self.kernels.iter().enumerate() {
            write!(f, "\n\n{}: {}", name(place), kernel.verdict())?;
            kernel.command.iter().chain(&kernel.remarks(&self.cs)).try_for_each(|line| write!(f, "\n  {line}"))?;
        }
        Ok(())
    }
}
