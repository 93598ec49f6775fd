//! What is to be predicted for each graph.

use std::collections::BTreeMap;

use super::EvaluationError;
use crate::config::choice;
use crate::limits::MAX_MAGNITUDE;
use crate::message::{Message, OptionName, message};
use crate::{Graph, GraphId};

/// More whole numbers than this, some of them unique, are measurements such as ages.
const MOST_NUMBERED_CLASSES: usize = 20;

choice! {
    /// What kind of target is predicted.
    Task for Task {
        /// Classes
        Classification = "classification",
        /// Numbers
        Regression = "regression",
    }
}

/// A class or a number for each graph.
#[derive(Clone, Debug, PartialEq)]
pub struct Targets {
    /// The numbers, or each graph's place in `names`.
    pub(crate) values: Vec<f64>,
    /// The classes in ascending order.
    pub(crate) names: Option<Vec<String>>,
}

impl Targets {
    /// Classes by name. If all are numbers, they are compared by value, so that 1 and 1.0 are one class.
    pub fn classes(classes: impl IntoIterator<Item: ToString>) -> Self {
        let texts: Vec<String> = classes.into_iter().map(|class| class.to_string()).collect();
        let numbers: Option<Vec<f64>> = texts.iter().map(|text| number(text)).collect();
        let order = |a: &usize, b: &usize| match &numbers {
            Some(numbers) => numbers[*a].total_cmp(&numbers[*b]),
            None => texts[*a].cmp(&texts[*b]),
        };
        let mut sorted: Vec<usize> = (0..texts.len()).collect();
        sorted.sort_by(order);
        let (mut values, mut names) = (vec![0.0; texts.len()], Vec::new());
        for members in sorted.chunk_by(|a, b| order(a, b).is_eq()) {
            members.iter().for_each(|&graph| values[graph] = names.len() as f64);
            names.push(texts[members[0]].clone());
        }
        Self { values, names: Some(names) }
    }

    /// Numbers, for regression.
    pub fn numbers(values: impl IntoIterator<Item = f64>) -> Self {
        Self { values: values.into_iter().collect(), names: None }
    }

    /// Targets as a file spells them. Without a `task`, they are numbers if any has a fraction, or if there are more
    /// than 20 values and one occurs only once. Otherwise they are classes. A word among numbers, such as NA, is refused.
    pub fn parse(graphs: &[Graph], texts: &[String], task: Option<Task>) -> Result<Self, EvaluationError> {
        let classes = Self::classes(texts);
        let numbers = || texts.iter().filter_map(|text| number(text));
        let sizes = Self::classes(numbers()).class_sizes();
        let measured = numbers().any(|value| value.fract() != 0.0)
            || sizes.len() > MOST_NUMBERED_CLASSES && sizes.values().any(|&size| size == 1);
        let regression = task.map_or(measured, |task| task == Task::Regression);
        // With marks for thousands, most measurements are no numbers at all.
        let numeric = |text: &&String| number(&text.replace([',', '.', ' ', '\''], "")).is_some();
        let need_numbers = task.map_or(2 * texts.iter().filter(numeric).count() > texts.len(), |_| regression);
        let is_missing = Self::is_missing;
        match texts.iter().position(|text| is_missing(text) || need_numbers && number(text).is_none()) {
            Some(index) if is_missing(&texts[index]) => {
                Err(invalid(graphs, index, "has no target; give it one, or remove the graph".into()))
            }
            Some(index) => {
                let text = &texts[index];
                let problem =
                    message!["has the target {text:?}, which is no number; mend it, or give ", Task::Classification];
                Err(invalid(graphs, index, problem))
            }
            None => Ok(if regression && need_numbers { Self::numbers(numbers()) } else { classes }),
        }
    }

    /// Whether a file's text says that a graph has no target.
    pub fn is_missing(text: &str) -> bool {
        text.is_empty() || text.eq_ignore_ascii_case("nan")
    }

    /// Whether these are classes or numbers.
    pub fn task(&self) -> Task {
        if self.names.is_some() { Task::Classification } else { Task::Regression }
    }

    /// The numbers, or the place of each graph's class among the classes in ascending order.
    pub fn values(&self) -> &[f64] {
        &self.values
    }

    /// A number as text, or the name of the class at that place.
    pub fn spelled(&self, value: f64) -> String {
        self.names.as_ref().and_then(|names| names.get(value as usize).cloned()).unwrap_or_else(|| value.to_string())
    }

    /// Those of some graphs. All classes remain, whether any of these graphs has them or not.
    pub(crate) fn select(&self, graphs: &[usize]) -> Self {
        Self { values: graphs.iter().map(|&graph| self.values[graph]).collect(), names: self.names.clone() }
    }

    pub(crate) fn class_count(&self) -> usize {
        self.names.as_ref().map_or(0, Vec::len)
    }

    pub(super) fn class_sizes(&self) -> BTreeMap<String, usize> {
        let sizes = self.strata(0..self.values.len()).into_iter().map(|members| members.len());
        self.names.iter().flatten().cloned().zip(sizes).collect()
    }

    /// The graphs by class. Numbers make one stratum.
    pub(crate) fn strata(&self, graphs: impl IntoIterator<Item = usize>) -> Vec<Vec<usize>> {
        let mut strata = vec![Vec::new(); self.class_count().max(1)];
        graphs.into_iter().for_each(|graph| strata[self.stratum(graph)].push(graph));
        strata
    }

    pub(super) fn stratum(&self, graph: usize) -> usize {
        if self.names.is_some() { self.values[graph] as usize } else { 0 }
    }

    pub(crate) fn check(&self, graphs: &[Graph]) -> Result<(), EvaluationError> {
        let (count, unsuitable) = (self.values.len(), |problem| Err(EvaluationError::UnsuitableTargets(problem)));
        if count != graphs.len() {
            return unsuitable(format!("{count} targets were given for {} graphs", graphs.len()).into());
        }
        if let Some(index) = self.values.iter().position(|value| value.is_nan() || value.abs() > MAX_MAGNITUDE) {
            let problem = format!("has the target {:e}; the limit is ±{MAX_MAGNITUDE:e}", self.values[index]);
            return Err(invalid(graphs, index, problem.into()));
        }
        if self.values.iter().all(|value| *value == self.values[0]) {
            return unsuitable("all graphs have the same target, so there is nothing to learn".into());
        }
        match self.class_count() {
            classes if 2 * classes > count => unsuitable(message![
                "{count} graphs in {classes} classes are too few to learn from; choose another ",
                OptionName::ClassField,
                ", or ",
                Task::Regression
            ]),
            _ => Ok(()),
        }
    }
}

/// Adding 0 makes −0 and 0 one number.
fn number(text: &str) -> Option<f64> {
    text.trim().parse().ok().filter(|value: &f64| value.is_finite()).map(|value| value + 0.0)
}

fn invalid(graphs: &[Graph], index: usize, problem: Message) -> EvaluationError {
    let name = graphs.get(index).and_then(|graph| graph.name.clone());
    EvaluationError::InvalidTarget { graph: GraphId { index, name, new: false }, problem }
}

pub(super) fn name_of(graphs: &[Graph], index: usize) -> String {
    graphs[index].name.clone().unwrap_or_else(|| index.to_string())
}
