//! The user's own splits and groups, and the files that record splits and predictions.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use susan_kernel::evaluate::{Evaluation, Protocol, Split, Targets};
use susan_kernel::formats::{self, ReadOptions};

use crate::labelled::Labelled;
use crate::{Failure, flags, job};

#[derive(clap::Args)]
#[command(next_help_heading = "Protocol")]
#[group(id = "own-splits", multiple = false)]
pub struct Arguments {
    /// Use these splits: a JSON list of objects with the positions of the `test` graphs, and perhaps those of `train`
    /// or the `folds` that --save-splits writes
    #[arg(long, value_name = "FILE", conflicts_with_all = ["repeats", "test_share"])]
    pub splits: Option<PathBuf>,
    /// The column or field that splits the graphs: those marked `test` against the rest, or else each value in turn
    #[arg(long, value_name = "NAME", conflicts_with_all = ["repeats", "test_share"])]
    split_field: Option<String>,
    /// The column or field whose equal values, such as a scaffold or a patient, stay on one side of every split
    #[arg(long, value_name = "NAME")]
    group_field: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct GivenSplit {
    test: Vec<usize>,
    train: Option<Vec<usize>>,
    folds: Option<Vec<Vec<usize>>>,
}

impl Arguments {
    /// The column that is not the target, however few there are.
    pub fn field(&self) -> Option<&String> {
        self.split_field.as_ref().or(self.group_field.as_ref())
    }

    pub fn apply(
        &self,
        protocol: &mut Protocol,
        path: &Path,
        options: &ReadOptions,
        set: &Labelled,
    ) -> Result<(), Failure> {
        if let Some(file) = &self.splits {
            let splits = from_file(file, set).map_err(|problem| format!("{}: {problem}", file.display()))?;
            protocol.splits = Some(splits);
        }
        let Some(name) = self.field() else { return Ok(()) };
        let flag = if self.split_field.is_some() { "--split-field" } else { "--group-field" };
        let mut options = options.clone();
        (options.class_field, options.keep_missing_targets) = (Some(name.clone()), true);
        let data = formats::read(path, &options)
            .map_err(|error| flags::spelled(&error.message()).replace("--class-field", flag))?;
        let (texts, mut members) = (data.targets.unwrap_or_default(), BTreeMap::<&str, Vec<usize>>::new());
        for (graph, &place) in set.places.iter().enumerate() {
            let Some(text) = texts.get(place).filter(|text| !Targets::is_missing(text)) else {
                let (line, graph) = (set.line_of(place), set.graphs[graph].name().unwrap_or_default());
                return Err(format!(
                    "{}{line}: graph {graph:?} has nothing under {name:?}; fill it in",
                    path.display()
                )
                .into());
            };
            members.entry(if text.eq_ignore_ascii_case("test") { "test" } else { text }).or_default().push(graph);
        }
        if self.group_field.is_some() {
            let mut groups = vec![0; set.graphs.len()];
            members
                .values()
                .enumerate()
                .for_each(|(group, graphs)| graphs.iter().for_each(|&graph| groups[graph] = group));
            protocol.groups = Some(groups);
        } else {
            let tests = members.remove("test").map_or_else(|| members.into_values().collect(), |test| vec![test]);
            protocol.splits = Some(tests.into_iter().map(|test| Split::new(test, Vec::new())).collect());
        }
        Ok(())
    }
}

/// The file counts all graphs, and the result only those that are learnt from.
fn from_file(file: &Path, set: &Labelled) -> Result<Vec<Split>, String> {
    let text = std::fs::read_to_string(file).map_err(|error| format!("cannot be read: {error}"))?;
    let given: Vec<GivenSplit> = serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .map_err(|error| format!("{error}; write it as [{{\"train\": [0, 1, 2], \"test\": [3]}}]"))?;
    let count = set.data.graphs.len();
    let kept = |places: Vec<usize>| match places.iter().find(|&&place| place >= count) {
        Some(place) => Err(format!("{place} is outside the {count} graphs, which count from 0")),
        None => Ok(places.iter().filter_map(|place| set.places.binary_search(place).ok()).collect()),
    };
    let split = |GivenSplit { test, train, folds }| {
        let folds = folds.unwrap_or_else(|| Vec::from_iter(train));
        Ok(Split::new(kept(test)?, folds.into_iter().map(kept).collect::<Result<_, _>>()?))
    };
    given.into_iter().map(split).collect()
}

/// With the positions that the graphs have in DATA.
pub fn as_in_data(splits: &[Split], set: &Labelled) -> Vec<Split> {
    let places = |graphs: &Vec<usize>| graphs.iter().map(|&graph| set.places[graph]).collect();
    splits.iter().map(|split| Split::new(places(&split.test), split.folds.iter().map(places).collect())).collect()
}

/// A row for each contender, split and test graph.
pub fn prediction_rows(evaluation: &Evaluation, set: &Labelled) -> Vec<[String; 7]> {
    let (names, targets) = (job::names(&set.graphs, ..), &set.targets);
    let mut rows = vec![["kernel", "split", "row", "graph", "target", "prediction", "deviation"].map(String::from)];
    for kernel in &evaluation.kernels {
        for (number, (split, predictions)) in evaluation.splits.iter().zip(&kernel.predictions).enumerate() {
            rows.extend(split.test.iter().zip(predictions).enumerate().map(|(place, (&graph, &prediction))| {
                [
                    kernel.name.clone(),
                    number.to_string(),
                    set.places[graph].to_string(),
                    names[graph].clone(),
                    targets.spelled(targets.values()[graph]),
                    targets.spelled(prediction),
                    kernel.deviations.get(number).map(|all| all[place].to_string()).unwrap_or_default(),
                ]
            }));
        }
    }
    rows
}
