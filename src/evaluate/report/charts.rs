//! The report's figures.

use faer::{Mat, Side};
use maud::{Html, html};
use ndarray::{Array2, Axis};

use super::Sample;
use super::text::{number, printable, shortened};
use crate::evaluate::{ContenderKind, Evaluation, GridPoint, KernelOutcome, Metric, Summary};

/// Classes that a legend names.
const NAMED: usize = 30;
/// The most graphs in a parity plot. More would hide each other.
const MOST_POINTS: usize = 2000;

/// Places values along a length, with a margin at both ends.
struct Scale {
    low: f64,
    high: f64,
}

impl Scale {
    fn of(values: impl IntoIterator<Item = f64>) -> Self {
        let (low, high) =
            values.into_iter().fold((f64::MAX, f64::MIN), |(low, high), value| (low.min(value), high.max(value)));
        let margin = if high > low { 0.05 * (high - low) } else { 0.05 * high.abs().max(1e-9) };
        Self { low: low - margin, high: high + margin }
    }

    fn share(&self, value: f64) -> f64 {
        (value - self.low) / (self.high - self.low)
    }

    fn percent(&self, value: f64) -> String {
        format!("{:.2}%", 100.0 * self.share(value))
    }

    /// Three to seven round values.
    fn ticks(&self) -> impl Iterator<Item = f64> {
        let least = (self.high - self.low) / 7.0;
        let power = 10f64.powf(least.log10().floor());
        let step =
            [1.0, 2.0, 5.0].into_iter().map(|digit| digit * power).find(|&step| step >= least).unwrap_or(10.0 * power);
        let first = (self.low / step).ceil();
        (0..8).map(move |tick| (first + f64::from(tick)) * step + 0.0).filter(|&value| value <= self.high)
    }
}

/// Every kernel's score in each split, with their mean and deviation, against the baseline.
pub(super) fn scores(evaluation: &Evaluation) -> Html {
    let (metric, baseline) = (evaluation.metric, &evaluation.baseline);
    let spread = |of: &Summary| [-1.0, 1.0].map(|sign| of.mean + sign * of.deviation.unwrap_or(0.0));
    let summaries = evaluation.kernels.iter().map(|kernel| &kernel.score).chain([baseline]);
    let scale = Scale::of(summaries.flat_map(|of| of.scores.iter().copied().chain(spread(of))));
    let strip = |of: &Summary| {
        let ([low, high], guess) = (spread(of).map(|end| scale.percent(end)), scale.percent(baseline.mean));
        html! {
            svg.strip width="100%" height="34" role="img" aria-label=(metric.show_summary(of)) {
                @for tick in scale.ticks() { line.rule x1=(scale.percent(tick)) x2=(scale.percent(tick)) y2="34" {} }
                line.guess x1=(guess) x2=(guess) y2="34" {}
                @for (split, &score) in of.scores.iter().enumerate() {
                    circle.split cx=(scale.percent(score)) cy=(7 + split * 13 % 21) r="2" {
                        title { "split " (split) ": " (metric.show(score)) }
                    }
                }
                line.spread x1=(low) x2=(high) y1="17" y2="17" {}
                circle.mean cx=(scale.percent(of.mean)) cy="17" r="5" {}
            }
        }
    };
    html! {
        table #scores {
            thead { tr { th { "kernel" } th.wide {} @for metric in evaluation.metrics() { th { (metric.title()) } } } }
            tbody {
                @for (place, kernel) in evaluation.kernels.iter().enumerate() {
                    tr {
                        th { a href={ "#kernel-" (place) } { (kernel.name) } }
                        td.wide { (strip(&kernel.score)) }
                        @for metric in evaluation.metrics() { td { (metric.show_summary(&kernel.metrics[&metric])) } }
                    }
                }
                tr.baseline { th { (evaluation.baseline_name()) } td.wide { (strip(baseline)) } td { (metric.show_summary(baseline)) } }
            }
            tfoot { tr { td {} td.wide { svg width="100%" height="18" {
                @for tick in scale.ticks() {
                    text x=(scale.percent(tick)) y="14" text-anchor="middle" { (metric.show(tick).replace(".0%", "%")) }
                }
            } } } }
        }
    }
}

/// The cross-validation score at the best C, by bandwidth and λ or by given matrix.
pub(super) fn grid(kernel: &KernelOutcome, metric: Metric, cs: &[f64]) -> Html {
    let best = |point: &GridPoint| {
        let by_c = point.validation.iter().copied().zip(cs.iter().copied());
        by_c.reduce(|best, next| if metric.beats(next.0, best.0) { next } else { best }).unwrap_or_default()
    };
    let scale = Scale::of(kernel.grid.iter().map(|point| best(point).0));
    let column = |&GridPoint { setting, .. }: &GridPoint| {
        setting.lambda.or(setting.matrix.map(|matrix| matrix as f64)).or(setting.depth.map(f64::from))
    };
    let refused = kernel.left_out.iter().flat_map(|left_out| left_out.lambdas.iter().copied());
    let mut columns: Vec<f64> = kernel.grid.iter().filter_map(column).chain(refused).collect();
    columns.sort_by(f64::total_cmp);
    columns.dedup();
    let cell = |point: &GridPoint| {
        let (score, c) = best(point);
        let good = if metric == Metric::Rmse { 1.0 - scale.share(score) } else { scale.share(score) };
        let style = format!(
            "background: #{:x}; color: {}",
            colorous::BLUES.eval_continuous(good),
            if good > 0.6 { "white" } else { "black" }
        );
        html! {
            td.best[point.setting == kernel.settings.setting] style=(style) title={ "C = " (number(c)) } {
                (metric.show(score).trim_end_matches('%'))
            }
        }
    };
    html! {
        table.grid {
            thead { tr {
                th { @match kernel.kind { ContenderKind::Matrices => "matrix", ContenderKind::Subtree => "depth", _ => "λ" } }
                @for &value in &columns { th { (number(value)) } }
            } }
            tbody {
                @for row in kernel.grid.chunk_by(|a, b| a.setting.bandwidth == b.setting.bandwidth) {
                    tr {
                        th { @if let Some(bandwidth) = row[0].setting.bandwidth { "δ = " (bandwidth) } }
                        @for &value in &columns {
                            @match row.iter().find(|point| column(point) == Some(value)) {
                                Some(point) => (cell(point)),
                                None => td.absent title="not tried" { "·" },
                            }
                        }
                    }
                }
            }
        }
    }
}

/// Each graph's target, against the mean of its predictions in the splits that held it out.
pub(super) fn parity(evaluation: &Evaluation, kernel: &KernelOutcome) -> Html {
    let (targets, mut sums) = (&evaluation.targets, vec![(0.0, 0.0); evaluation.graphs]);
    for (split, predictions) in evaluation.splits.iter().zip(&kernel.predictions) {
        for (&graph, prediction) in split.test.iter().zip(predictions) {
            sums[graph] = (sums[graph].0 + prediction, sums[graph].1 + 1.0);
        }
    }
    let held_out = sums.iter().enumerate().filter(|(_, sum)| sum.1 > 0.0).map(|(graph, sum)| (graph, sum.0 / sum.1));
    let all: Vec<(usize, f64)> = held_out.collect();
    let points: Vec<_> = all.iter().copied().step_by(all.len().div_ceil(MOST_POINTS).max(1)).collect();
    let scale = Scale::of(points.iter().flat_map(|&(graph, prediction)| [targets[graph], prediction]));
    let across = |value: f64| format!("{:.1}", 64.0 + 400.0 * scale.share(value));
    let up = |value: f64| format!("{:.1}", 426.0 - 400.0 * scale.share(value));
    html! {
        svg.parity viewBox="0 0 480 470" width="480" role="img" aria-label="Parity plot" font-size="12" {
            @for tick in scale.ticks() {
                line.rule x1=(across(tick)) x2=(across(tick)) y1="26" y2="426" {}
                line.rule y1=(up(tick)) y2=(up(tick)) x1="64" x2="464" {}
                text x=(across(tick)) y="442" text-anchor="middle" { (number(tick)) }
                text x="59" y=(up(tick)) dy="4" text-anchor="end" { (number(tick)) }
            }
            rect.frame x="64" y="26" width="400" height="400" {}
            line.guess x1="64" y1="426" x2="464" y2="26" {}
            @for &(graph, prediction) in &points {
                circle cx=(across(targets[graph])) cy=(up(prediction)) r="2.5" {
                    title {
                        "graph " (printable(&evaluation.names[graph])) ": " (number(targets[graph]))
                        ", predicted as " (number(prediction))
                    }
                }
            }
            text x="264" y="464" text-anchor="middle" { "target, for " (points.len()) " of " (targets.len()) " graphs" }
            text transform="translate(12 226) rotate(-90)" text-anchor="middle" { "mean held-out prediction" }
        }
    }
}

/// The two leading principal components in the kernel's feature space, each with its share of the variance.
fn components(gram: &Array2<f64>) -> [(Vec<f64>, f64); 2] {
    let (n, means) = (gram.nrows(), gram.mean_axis(Axis(0)).unwrap_or_default());
    let grand_mean = means.mean().unwrap_or(0.0);
    let centred = Mat::from_fn(n, n, |i, j| gram[(i, j)] - (means[i] + means[j]) + grand_mean);
    let found = centred.self_adjoint_eigen(Side::Lower).ok();
    [1, 2].map(|rank| match &found {
        // Below this, a component is the rounding of entries that are at most 1.
        Some(found) if n >= rank && found.S()[n - rank] > 1e-14 * n as f64 => {
            let (variance, all) = (found.S()[n - rank], (0..n).map(|i| found.S()[i].max(0.0)).sum::<f64>());
            (found.U().col(n - rank).iter().map(|entry| entry * variance.sqrt()).collect(), variance / all)
        }
        _ => (vec![0.0; n], 0.0),
    })
}

pub(super) fn principal_components(gram: &Array2<f64>, sample: &Sample, names: &[String]) -> Html {
    let [(across, first), (up, second)] = components(gram);
    let (x, y) = (Scale::of(across.iter().copied()), Scale::of(up.iter().copied()));
    let count = sample.groups.len();
    let colour = |group: usize| {
        let colour = match colorous::TABLEAU10.get(group) {
            _ if sample.graded => colorous::VIRIDIS.eval_rational(group, count + 1),
            Some(&colour) if count <= 10 => colour,
            _ => colorous::SINEBOW.eval_rational(group, count + 1),
        };
        format!("#{colour:x}")
    };
    // Drawn class after class, the last would hide the others.
    let groups = sample.groups.iter().enumerate();
    let mut points: Vec<_> =
        groups.flat_map(|(group, (_, places))| places.clone().map(move |place| (group, place))).collect();
    fastrand::Rng::with_seed(0).shuffle(&mut points);
    html! {
        svg.components viewBox="0 0 470 470" width="470" role="img" aria-label="Kernel PCA" font-size="12" {
            rect.frame x="34" y="26" width="420" height="420" {}
            @for (group, place) in points {
                circle cx=(format!("{:.1}", 34.0 + 420.0 * x.share(across[place])))
                    cy=(format!("{:.1}", 446.0 - 420.0 * y.share(up[place]))) r="3.5" fill=(colour(group)) {
                    title { "graph " (printable(&names[sample.graphs[place]])) ": " (printable(&sample.groups[group].0)) }
                }
            }
            text x="244" y="464" text-anchor="middle" { (format!("first component, {:.1}% of the variance", 100.0 * first)) }
            text transform="translate(24 236) rotate(-90)" text-anchor="middle" { (format!("second component, {:.1}%", 100.0 * second)) }
        }
        ul.legend {
            @for (group, (name, _)) in sample.groups.iter().enumerate().take(NAMED) {
                li { i style={ "background: " (colour(group)) } {} (shortened(name, 40)) }
            }
            @if count > NAMED { li { "and " (count - NAMED) " more" } }
        }
    }
}
