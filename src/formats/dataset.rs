//! From what a reader found to a data set: the decisions that concern all graphs at once.

use std::collections::BTreeSet;
use std::path::PathBuf;

use rustc_hash::FxHashMap;
use unicode_normalization::UnicodeNormalization;

use super::error::{FileError, Result, listed, quoted};
use super::layout::Layout;
use super::listing::Built;
use super::{ReadOptions, Reading, remarks};
use crate::Graph;
use crate::graph::ask_for_direction;
use crate::message::{Message, OptionName, message};

/// Graphs in the order of their file.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Dataset {
    /// The graphs, each named as the file names it.
    pub graphs: Vec<Graph>,
    /// Each graph's class or numeric target, as the file spells it. That of an unreadable graph may be empty,
    /// as may any under [`ReadOptions::keep_missing_targets`].
    pub targets: Option<Vec<String>>,
    /// Under [`ReadOptions::skip_unreadable`], the graphs that could not be read, by ascending index.
    /// A graph with no vertices keeps the place and name of each.
    pub unreadable: Vec<Unreadable>,
    /// The columns or data items that [`ReadOptions::class_field`] could name.
    pub graph_fields: Vec<String>,
    /// The line of each graph, where the set is one file of SMILES.
    pub lines: Option<Vec<usize>>,
    /// What the user should know about how the files were understood.
    pub notes: Vec<Message>,
    /// The files on disk that the set consists of, outside any archive.
    pub files: Vec<PathBuf>,
    /// How it was read, for a [`SavedModel`](super::SavedModel).
    pub reading: Option<Reading>,
}

/// A graph that was skipped.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Unreadable {
    /// Its position in [`Dataset::graphs`].
    pub index: usize,
    /// Why.
    pub error: FileError,
}

/// One graph of a file, readable or not.
pub(super) struct Item {
    pub name: String,
    pub target: Option<String>,
    pub built: Result<Built>,
}

#[derive(Default)]
pub(super) struct Found {
    pub graphs: Vec<Item>,
    /// The fields that `class_field` could name.
    pub graph_fields: Vec<String>,
    /// The line of each graph, in a format that has one for each.
    pub lines: Vec<usize>,
    pub notes: Vec<Message>,
}

impl Found {
    pub fn of(graphs: Vec<Item>) -> Self {
        Self { graphs, ..Self::default() }
    }

    /// Ends the reading early if a graph from `first` on is unreadable, and none may be.
    pub fn stop_at_failure(&self, first: usize, options: &ReadOptions) -> Result<()> {
        let failure = self.graphs[first..].iter().find_map(|item| item.built.as_ref().err());
        failure.filter(|_| !options.skip_unreadable).map_or(Ok(()), |error| Err(error.clone()))
    }

    /// A field with an unusual name may be the weight or label that its owner expects to count.
    pub fn note_unused(&mut self, file: &str, fields: impl IntoIterator<Item: AsRef<[u8]>>) {
        let mut fields = fields.into_iter().peekable();
        if fields.peek().is_some() {
            let fields = listed(fields);
            self.notes.push(message![
                "{file}: left unread: {fields}; ",
                OptionName::WeightField,
                ", ",
                OptionName::GraphField,
                " and their like choose fields"
            ]);
        }
    }

    pub fn note_look_alikes<'a>(&mut self, file: &str, what: &str, names: impl Iterator<Item = &'a str>) {
        let note = |pair| format!("{file}: {} count as two {what}; if they are one, spell them alike", listed(pair));
        self.notes.extend(look_alikes(names).map(note).map(Message::from));
    }

    pub fn finish(mut self, layout: &Layout, options: &ReadOptions) -> Result<Dataset> {
        self.graphs.iter_mut().filter(|_| options.ignore_targets).for_each(|item| item.target = None);
        let classes = self.require_classes(layout, options);
        self.check(layout, options)?;
        self.notes.extend(remarks::notes(&layout.path, &self.graphs));
        if !layout.passed_over.is_empty() {
            let (path, files) = (&layout.path, listed(&layout.passed_over));
            self.notes.push(message![
                "{path}: these files were not read: {files}; rename or convert any that belong to the set"
            ]);
        }
        let words = self.graphs.iter().filter_map(|item| item.target.clone());
        let words: BTreeSet<String> = words.filter(|target| target.parse::<f64>().is_err()).collect();
        let file = layout.class_table.as_ref().map_or(&layout.path, |table| &table.file);
        self.note_look_alikes(file, "classes", words.iter().map(String::as_str));
        let mut unreadable = Vec::new();
        let mut targets = classes.then(Vec::new);
        let finish = |(index, Item { name, target, built }): (usize, Item)| {
            targets.iter_mut().for_each(|targets| targets.push(target.clone().unwrap_or_default()));
            let graph = built.map(|built| built.graph).unwrap_or_else(|error| {
                unreadable.push(Unreadable { index, error });
                Graph::from_edges(0, []).expect("no edges have no flaws")
            });
            graph.with_name(name)
        };
        let graphs: Vec<Graph> = self.graphs.into_iter().enumerate().map(finish).collect();
        let reading = Some(Reading::new(layout.format, options, &graphs));
        let (graph_fields, notes, files) = (self.graph_fields, self.notes, layout.files_on_disk());
        let lines = Some(self.lines).filter(|lines| !lines.is_empty() && layout.files.len() == 1);
        Ok(Dataset { graphs, targets, unreadable, graph_fields, lines, notes, files, reading })
    }

    /// Whether the set has classes. Where they were asked for, a graph without one is unreadable.
    fn require_classes(&mut self, layout: &Layout, options: &ReadOptions) -> bool {
        let any = self.graphs.iter().any(|item| item.target.is_some());
        if options.keep_missing_targets || options.ignore_targets {
            return any;
        }
        let asked = layout.class_table.is_some() || any && options.class_field.is_some();
        for item in self.graphs.iter_mut().filter(|item| item.built.is_ok() && item.target.is_none()) {
            let problem = format!("gives no class for graph {}", quoted(&item.name));
            if !asked {
                self.notes.extend(any.then(|| format!("{} {problem}, so no classes are read", layout.path).into()));
                return false;
            }
            let file = layout.class_table.as_ref().map_or(&layout.path, |table| &table.file);
            item.built = Err(FileError::new(file, format!("{problem}; add one")));
        }
        any
    }

    fn check(&self, layout: &Layout, options: &ReadOptions) -> Result<()> {
        let readable = || self.graphs.iter().filter_map(|item| item.built.as_ref().ok());
        let none_readable = readable().next().is_none();
        match self.graphs.iter().find_map(|item| item.built.as_ref().err()) {
            Some(error) if none_readable || !options.skip_unreadable => return Err(error.clone()),
            None if none_readable => return Err(layout.error("holds no graphs")),
            _ => {}
        }
        match readable().find_map(|built| built.one_way.as_deref()).filter(|_| readable().any(|built| built.two_way)) {
            Some(edge) => Err(FileError {
                problem: message![&edge.problem, ", though other edges do. ", ask_for_direction()],
                ..edge.clone()
            }),
            None => Ok(()),
        }
    }
}

/// Two different names that a person would take for one.
fn look_alikes<'a>(names: impl Iterator<Item = &'a str>) -> Option<[&'a str; 2]> {
    let mut seen = FxHashMap::default();
    names.filter(|name| name.parse::<i64>().is_err()).find_map(|name| {
        let plain: String = name.trim_end_matches('.').nfkc().filter(|letter| !letter.is_control()).collect();
        seen.insert(plain.to_lowercase(), name).filter(|&other| other != name).map(|other| [other, name])
    })
}
