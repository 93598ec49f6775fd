//! The graphs of a data set that can be learnt from, and their targets.

use std::path::Path;

use susan_kernel::evaluate::{EvaluationError, Targets, Task};
use susan_kernel::formats::{self, Dataset, ReadOptions};
use susan_kernel::{Graph, Message};

use crate::{Failure, flags, terminal};

/// Unreadable graphs, and columns, that a message names.
const NAMED: usize = 12;

pub struct Labelled {
    /// All of it.
    pub data: Dataset,
    /// The readable graphs that have a target.
    pub graphs: Vec<Graph>,
    pub targets: Targets,
    /// Where each of them stands among all.
    pub places: Vec<usize>,
    pub without_target: usize,
}

/// What a set is read for.
#[derive(Clone, Copy)]
pub enum Use<'a> {
    /// Molecules get their fields, from SDF too.
    Training,
    /// The graphs are those of `susan gram`. A column may be taken for splitting them.
    Evaluation { taken: Option<&'a String> },
}

impl Labelled {
    /// A graph without a target is left out. Passes on the notes.
    pub fn read(path: &Path, mut options: ReadOptions, task: Option<Task>, used: Use<'_>) -> Result<Self, Failure> {
        options.keep_missing_targets = true;
        let mut data = formats::read(path, &options)?;
        let (first, is_sdf) = (options.clone(), data.reading.as_ref().is_some_and(|reading| reading.is_sdf()));
        let taken = if let Use::Evaluation { taken } = used { taken } else { None };
        let free: Vec<&String> = data.graph_fields.iter().filter(|&name| Some(name) != taken).collect();
        if let (None, &[only]) = (&data.targets, &free[..])
            && (is_sdf || taken.is_some())
        {
            options.class_field = Some(only.clone());
        }
        options.perceive |= is_sdf && matches!(used, Use::Training);
        if options != first {
            data = formats::read(path, &options)?;
        }
        let texts = targets_of(path, &data)?;
        let is_readable = |place: &usize| data.unreadable.binary_search_by_key(place, |graph| graph.index).is_err();
        let has_target = |place: &usize| !Targets::is_missing(&texts[*place]);
        let places: Vec<usize> = (0..texts.len()).filter(is_readable).filter(has_target).collect();
        let (graphs, texts): (Vec<_>, Vec<_>) =
            places.iter().map(|&place| (data.graphs[place].clone(), texts[place].clone())).unzip();
        let source = options.class_table.as_deref().unwrap_or(path).display();
        let targets = Targets::parse(&graphs, &texts, task).map_err(|mut error| {
            let mut line = String::new();
            if let EvaluationError::InvalidTarget { graph, .. } = &mut error {
                graph.index = places[graph.index];
                line.extend(options.class_table.is_none().then(|| line_of(&data, graph.index)));
            }
            format!("{source}{line}: {}", flags::spelled(&error.message()))
        })?;

        let without_target = data.graphs.len() - data.unreadable.len() - graphs.len();
        if graphs.is_empty() {
            return Err(format!("{source}: no graph has a target; fill them in, or give --class-field").into());
        }
        let left_out = |count: usize, why: &str| {
            (count > 0).then(|| Message::from(format!("left out {count} of {} graphs, {why}", data.graphs.len())))
        };
        let reasons = data.unreadable.iter().take(NAMED).map(|graph| graph.error.message());
        let notes = reasons.chain(left_out(data.unreadable.len(), "which cannot be read"));
        data.notes.extend(Vec::from_iter(notes.chain(left_out(without_target, "which have no target"))));
        data.notes.iter().for_each(terminal::note);
        Ok(Self { data, graphs, targets, places, without_target })
    }

    /// For a message that has named the file.
    pub fn line_of(&self, place: usize) -> String {
        line_of(&self.data, place)
    }
}

fn line_of(data: &Dataset, place: usize) -> String {
    data.lines.as_ref().map(|lines| format!(", line {}", lines[place])).unwrap_or_default()
}

/// The targets as the file spells them.
fn targets_of<'a>(path: &Path, data: &'a Dataset) -> Result<&'a [String], Failure> {
    data.targets.as_deref().ok_or_else(|| {
        let names: Vec<String> = data.graph_fields.iter().take(NAMED).map(|name| format!("{name:?}")).collect();
        let among = if names.is_empty() { String::new() } else { format!(", as one of {}", names.join(", ")) };
        format!("{} has no classes or numeric targets; give --class-table or --class-field{among}", path.display())
            .into()
    })
}
