//! The HTML report.

use maud::{DOCTYPE, Html, html};
use rayon::prelude::*;

use super::text::p_value;
use super::{HeatMap, charts};
use crate::evaluate::{ContenderKind, Evaluation, KernelOutcome, Task};

/// The level at which a p-value is set in bold.
const SIGNIFICANT: f64 = 0.05;

impl Evaluation {
    /// One page that needs no other file, no network and no script.
    pub fn html(&self, title: &str) -> String {
        let sections: Vec<Html> =
            self.kernels.par_iter().enumerate().map(|(place, kernel)| self.section(place, kernel)).collect();
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    link rel="icon" href="data:,";
                    title { (title) }
                    style { (Html::from_already_escaped_const(include_str!("page.css"))) }
                }
                body {
                    h1 { (title) }
                    p { (self.description()) "." }
                    @for caution in &self.caution_texts { p.note { "Note: " (caution) "." } }
                    h2 { "Test " (self.metric.title()) " by kernel" }
                    p.note { "Each small dot is a split, and the bar is the mean ± one deviation. The dashed line is the " (self.baseline_name()) "." }
                    div.scrolls { (charts::scores(self)) }
                    @if !self.comparisons.is_empty() { (self.tests()) }
                    @for section in sections { (section) }
                }
            }
        };
        page.into_string()
    }

    fn tests(&self) -> Html {
        let count = self.kernels.len();
        html! {
            h2 { "Welch’s t-test" }
            p.note {
                "Two-sided p-values; ▲ means that the row’s kernel has the higher mean. The splits share graphs, so a "
                "small p is weaker evidence than it looks."
            }
            div.scrolls { table #tests {
                thead { tr { th {} @for column in 1..count { th { (column) } } } }
                tbody { @for (row, kernel) in self.kernels.iter().enumerate() {
                    tr {
                        th { (row + 1) ". " (kernel.name) }
                        @for pair in self.comparisons.iter().filter(|pair| pair.second == row) {
                            td.significant[pair.p < SIGNIFICANT] {
                                @if pair.difference < 0.0 { "▲ " } @else if pair.difference > 0.0 { "▽ " }
                                (p_value(pair.p))
                            }
                        }
                    }
                } }
            } }
        }
    }

    fn section(&self, place: usize, kernel: &KernelOutcome) -> Html {
        let has_grid = kernel.kind != ContenderKind::Model;
        html! {
            section id={ "kernel-" (place) } {
                h2 { (kernel.name) }
                @if has_grid {
                    p { "Best at " b { (kernel.settings) } ", on average over the training parts." }
                } @else {
                    p { "This is " (kernel.verdict()) "." }
                }
                @if let Some(command) = &kernel.command { pre { code { (command) } } }
                @if has_grid {
                    h3 { "Cross-validated " (self.metric.title()) ", at the best C" }
                    div.scrolls { (charts::grid(kernel, self.metric, &self.cs)) }
                    ul.note { @for remark in kernel.remarks(&self.cs) { li { (remark) } } }
                }
                div.figures {
                    @if self.task == Task::Regression {
                        figure {
                            h3 { "Held-out predictions against the targets" }
                            (charts::parity(self, kernel))
                        }
                    }
                    @if has_grid {
                        figure {
                            h3 { "The best Gram matrix" }
                            (HeatMap::new(&self.sample, &self.sample, |place| kernel.gram[place]).markup())
                        }
                        figure {
                            h3 { "Its kernel PCA" }
                            (charts::principal_components(&kernel.gram, &self.sample, &self.names))
                        }
                    }
                }
            }
        }
    }
}
