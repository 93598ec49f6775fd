//! How a data set was read, and how another is read alike.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::error::{FileError, Result};
use super::layout::{Format, Layout};
use super::{Dataset, NegativeWeights, ReadAs, ReadOptions, Symmetrize, readers};
use crate::Graph;
use crate::message::{Message, OptionName, message};

/// The format of a data set, and the options that decided its graphs. A [`SavedModel`](super::SavedModel) applies
/// them to new graphs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Reading {
    format: Format,
    /// Whether any graph came out directed. A file can say so without an option.
    directed_graphs: bool,
    #[serde(with = "SavedOptions")]
    options: ReadOptions,
}

/// Those that are skipped belong to one run, or follow from the kernel. One that is added needs a default, and a line
/// in [`Reading::merged`].
#[derive(Serialize, Deserialize)]
#[serde(remote = "ReadOptions", deny_unknown_fields)]
struct SavedOptions {
    directed: Option<bool>,
    vertex_label_field: Option<String>,
    edge_label_field: Option<String>,
    weight_field: Option<String>,
    vertex_attribute_fields: Vec<String>,
    edge_attribute_fields: Vec<String>,
    label_by_id: bool,
    elements: bool,
    threshold: Option<f64>,
    negative_weights: Option<NegativeWeights>,
    keep_diagonal: bool,
    drop_hydrogens: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    perceive: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    smiles_field: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    graph_field: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    missing_as_zero: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    symmetrize: Option<Symmetrize>,
    #[serde(skip)]
    read_as: Option<ReadAs>,
    #[serde(skip)]
    needs_labels: Option<bool>,
    #[serde(skip)]
    assume_directed: bool,
    #[serde(skip)]
    keep_missing_targets: bool,
    #[serde(skip)]
    ignore_targets: bool,
    #[serde(skip)]
    vertex_fields: Vec<String>,
    #[serde(skip)]
    edge_fields: Vec<String>,
    #[serde(skip)]
    vertex_table: Option<PathBuf>,
    #[serde(skip)]
    class_table: Option<PathBuf>,
    #[serde(skip)]
    class_field: Option<String>,
    #[serde(skip)]
    name_field: Option<String>,
    #[serde(skip)]
    skip_unreadable: bool,
}

/// The options for a new set.
struct Merged {
    all: ReadOptions,
    /// Those that the model does not have. Only these must find something to act on.
    own: ReadOptions,
}

impl Reading {
    pub(super) fn new(format: Format, options: &ReadOptions, graphs: &[Graph]) -> Self {
        let options = ReadOptions {
            vertex_fields: Vec::new(),
            edge_fields: Vec::new(),
            vertex_table: None,
            class_table: None,
            class_field: None,
            name_field: None,
            read_as: None,
            needs_labels: None,
            assume_directed: false,
            skip_unreadable: false,
            keep_missing_targets: false,
            ignore_targets: false,
            perceive: format == Format::Smiles || format == Format::Sdf && options.perceives(),
            ..options.clone()
        };
        Self { format, directed_graphs: graphs.iter().any(Graph::is_directed), options }
    }

    /// The options that decided the graphs, without those that name tables, classes, names or named fields.
    pub fn options(&self) -> &ReadOptions {
        &self.options
    }

    /// Whether the set is SDF, whose molecules have fields only under [`ReadOptions::perceive`].
    pub fn is_sdf(&self) -> bool {
        self.format == Format::Sdf
    }

    /// The model's column of SMILES counts where the new file has one of that name.
    pub(super) fn read(&self, path: &Path, given: &ReadOptions) -> Result<Dataset> {
        if given.smiles_field.is_some() || self.options.smiles_field.is_none() {
            return self.read_with(path, given);
        }
        let lacks_it = |error: &FileError| error.problem.mentions().any(|it| it.option == OptionName::SmilesField);
        match self.read_with(path, &ReadOptions { smiles_field: self.options.smiles_field.clone(), ..given.clone() }) {
            Err(error) if lacks_it(&error) => self.read_with(path, given),
            outcome => outcome,
        }
    }

    fn read_with(&self, path: &Path, given: &ReadOptions) -> Result<Dataset> {
        let layout = Layout::of(path, given)?;
        let Merged { all, own } = self.merged(given, &layout)?;
        own.check(&layout, std::slice::from_ref(&layout))?;
        let found = layout.room.unless_refused(readers::read(&layout, &all));
        let checked = found.and_then(|found| own.check_found(&layout, &found, &[(&layout, &found)]).map(|()| found));
        let mut data =
            checked.and_then(|found| found.finish(&layout, &all)).map_err(|error| explained(error, &all, &own))?;
        for option in self.unapplied(layout.format, &data.graphs) {
            data.notes.push(message![
                "the model's graphs were read with ",
                option,
                format!(", which cannot be applied to {}; see that its graphs are prepared alike", layout.path)
            ]);
        }
        Ok(data)
    }

    /// An option that shaped the model's graphs is binding. Field names bind only files of the same format.
    fn merged(&self, given: &ReadOptions, layout: &Layout) -> Result<Merged> {
        let (mut saved, unset) = (self.options.clone(), ReadOptions::default());
        let same_format = self.format == layout.format;
        let chooses_label = given.label_by_id || given.vertex_label_field.is_some();
        if chooses_label && !same_format {
            (saved.label_by_id, saved.vertex_label_field) = (false, None);
        }
        // Where an option only spells out what happened without it, it is no contradiction.
        if given.directed.is_some() || self.directed_graphs && !layout.format.has_fields() {
            saved.directed.get_or_insert(self.directed_graphs);
        }
        saved.threshold = saved.threshold.or(given.threshold.filter(|&least| least == 0.0));
        saved.negative_weights =
            saved.negative_weights.or(given.negative_weights.filter(|&rule| rule == NegativeWeights::Keep));

        let mut merged = Merged { all: given.clone(), own: given.clone() };
        merged.all.assume_directed = self.directed_graphs;
        macro_rules! merge {
            ($($field:ident as $option:ident if $binding:expr;)+) => {$(
                if given.$field == unset.$field || given.$field == saved.$field {
                    (merged.all.$field, merged.own.$field) = (saved.$field.clone(), unset.$field.clone());
                } else if $binding {
                    let before = match self.options.$field == unset.$field {
                        true => "without it".into(),
                        false => message!["with ", self.options.$field.shown(OptionName::$option)],
                    };
                    return Err(layout.error(message![
                        given.$field.shown(OptionName::$option),
                        " contradicts the model, whose graphs were read ",
                        before,
                        "; leave it out, or fit again"
                    ]));
                }
            )+};
        }
        merge! {
            directed as Directed if !self.format.has_molecules();
            vertex_label_field as VertexLabelField if same_format && self.format.has_fields();
            edge_label_field as EdgeLabelField if same_format && self.format.has_fields();
            weight_field as WeightField if same_format && self.format.has_fields();
            vertex_attribute_fields as VertexAttributeFields if same_format && self.format.has_fields();
            edge_attribute_fields as EdgeAttributeFields if same_format && self.format.has_fields();
            label_by_id as LabelById if same_format && self.format.has_fields();
            elements as Elements if same_format && self.format.has_fields();
            threshold as Threshold if self.format.has_weights();
            negative_weights as NegativeWeights if self.format.has_weights();
            keep_diagonal as KeepDiagonal if self.format == Format::Matrices;
            graph_field as GraphField if false;
            missing_as_zero as MissingAsZero if false;
            symmetrize as Symmetrize if self.options.symmetrize.is_some();
            drop_hydrogens as DropHydrogens if self.format == Format::Sdf;
            perceive as Perceive if self.format == Format::Sdf;
        }
        Ok(merged)
    }

    /// The options that changed the model's graphs, and had nothing to act on in these.
    fn unapplied(&self, format: Format, graphs: &[Graph]) -> impl Iterator<Item = Message> {
        let saved = &self.options;
        let lacks_weights = self.format.has_weights() && graphs.iter().all(|graph| graph.weights.is_none());
        let candidates = [
            (saved.directed.shown(OptionName::Directed), saved.directed == Some(true) && format.has_molecules()),
            (saved.threshold.shown(OptionName::Threshold), saved.threshold.is_some() && lacks_weights),
            (
                saved.negative_weights.shown(OptionName::NegativeWeights),
                saved.negative_weights.is_some_and(|rule| rule != NegativeWeights::Keep) && lacks_weights,
            ),
            (OptionName::DropHydrogens.switched(true).into(), saved.drop_hydrogens && !format.has_molecules()),
        ];
        candidates.into_iter().filter_map(|(option, unapplied)| unapplied.then_some(option))
    }
}

/// Says where a field's name came from, if the user did not give it.
fn explained(error: FileError, all: &ReadOptions, own: &ReadOptions) -> FileError {
    let is_saved = |option| match option {
        OptionName::VertexLabelField => all.vertex_label_field != own.vertex_label_field,
        OptionName::EdgeLabelField => all.edge_label_field != own.edge_label_field,
        OptionName::WeightField => all.weight_field != own.weight_field,
        OptionName::VertexAttributeFields => all.vertex_attribute_fields != own.vertex_attribute_fields,
        OptionName::EdgeAttributeFields => all.edge_attribute_fields != own.edge_attribute_fields,
        _ => false,
    };
    if !error.problem.mentions().any(|mention| is_saved(mention.option)) {
        return error;
    }
    let origin = ". The name is the model's; rename the field or, in a file of another format, give its own name";
    error.saying(origin)
}

/// The value of a reading option.
trait Value {
    fn shown(&self, option: OptionName) -> Message;
}

impl<T: Value> Value for Option<T> {
    fn shown(&self, option: OptionName) -> Message {
        self.as_ref().map_or_else(|| option.into(), |value| value.shown(option))
    }
}

impl Value for bool {
    fn shown(&self, option: OptionName) -> Message {
        option.switched(*self).into()
    }
}

impl Value for f64 {
    fn shown(&self, option: OptionName) -> Message {
        option.set(self).into()
    }
}

impl Value for String {
    fn shown(&self, option: OptionName) -> Message {
        option.chosen(self, format!("{self:?}")).into()
    }
}

impl Value for Vec<String> {
    fn shown(&self, option: OptionName) -> Message {
        option.chosen(self.join(","), format!("{self:?}")).into()
    }
}

impl Value for Symmetrize {
    fn shown(&self, _: OptionName) -> Message {
        (*self).into()
    }
}

impl Value for NegativeWeights {
    fn shown(&self, _: OptionName) -> Message {
        (*self).into()
    }
}
