//! How to read what a file leaves open, and which formats each choice applies to.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::dataset::Found;
use super::error::{Result, listed, quoted};
use super::layout::{Format, Layout};
use super::molecule;
use super::syntax::field;
use crate::config::{Options, choice};
use crate::message::{Message, OptionName, message};
use crate::{Attribute, EndWeights, Expression, FieldName, KernelBuilder};

/// How to read what a file leaves open. A field is a table's column, a GraphML key or an SDF data item.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct ReadOptions {
    /// Whether edges go one way. By default the file says so, as GraphML and Gephi's tables do. Elsewhere they do not,
    /// and a file in which only some edges have their reverse is refused as ambiguous.
    pub directed: Option<bool>,
    /// What a table is, where its cells leave that open.
    pub read_as: Option<ReadAs>,
    /// The column that says which graph a row of an edge or vertex table belongs to.
    pub graph_field: Option<String>,
    /// A table of an edge table's vertices.
    pub vertex_table: Option<PathBuf>,
    /// A table of the graphs' names and classes, for any format.
    pub class_table: Option<PathBuf>,
    /// The field that holds the class or numeric target; for TU and OGB sets, its column from 0.
    pub class_field: Option<String>,
    /// The SDF field that names a molecule in place of its title line, or the column that does in a table of SMILES.
    pub name_field: Option<String>,
    /// The column that holds the SMILES. By default it is found by its heading.
    pub smiles_field: Option<String>,
    /// The field that holds the vertex label.
    pub vertex_label_field: Option<String>,
    /// The field that holds the edge label.
    pub edge_label_field: Option<String>,
    /// The field that holds the edge weight.
    pub weight_field: Option<String>,
    /// The fields that hold real vertex attributes.
    pub vertex_attribute_fields: Vec<String>,
    /// The fields that hold real edge attributes.
    pub edge_attribute_fields: Vec<String>,
    /// The columns or keys that become the vertices' named [`Field`](crate::Field)s. A vertex table or a GraphML file
    /// must have each, except those that [every graph can supply](FieldName::STRUCTURAL). Molecules have their own.
    pub vertex_fields: Vec<String>,
    /// The columns or keys that become the edges' named fields. An edge table or a GraphML file must have each.
    pub edge_fields: Vec<String>,
    /// Whether each vertex's id is its label.
    pub label_by_id: bool,
    /// Whether vertex labels are element symbols, to be read as atomic numbers.
    pub elements: bool,
    /// Edges whose weight is smaller than this in magnitude are left out.
    pub threshold: Option<f64>,
    /// What becomes of negative weights. They are kept by default.
    pub negative_weights: Option<NegativeWeights>,
    /// Whether a matrix's diagonal gives self-loops.
    pub keep_diagonal: bool,
    /// Whether a matrix's empty cells and NaN are no edges.
    pub missing_as_zero: bool,
    /// How a matrix's mirrored entries become one weight.
    pub symmetrize: Option<Symmetrize>,
    /// Whether the kernel reads vertex labels, as [`with_fields_of`](Self::with_fields_of) finds. Unless it is known
    /// not to, a graph in which only some vertices have a label is refused.
    pub needs_labels: Option<bool>,
    /// Whether the hydrogen atoms that an SDF file lists are left out.
    pub drop_hydrogens: bool,
    /// Whether an SDF record becomes the [graph that its SMILES would](super::Molecule::graph), with named fields.
    /// Asking for any of those fields has the same effect.
    pub perceive: bool,
    /// Whether a graph may lack a target where others have one. Its target is then empty.
    pub keep_missing_targets: bool,
    /// Whether the set gets no targets, whatever its files hold.
    pub ignore_targets: bool,
    /// Whether a graph that cannot be read is listed in [`Dataset::unreadable`](super::Dataset::unreadable),
    /// instead of failing the whole set.
    pub skip_unreadable: bool,
    /// Whether edges go one way in a table that does not say, because those of a model's graphs do.
    pub(super) assume_directed: bool,
}

choice! {
    /// What a table is.
    ReadAs for ReadAs {
        /// Each row is an edge
        EdgeList = "edge-list",
        /// An adjacency matrix
        Matrix = "matrix",
        /// An adjacency matrix whose first row and first column name or number its vertices
        NamedMatrix = "named-matrix",
    }
}

choice! {
    /// How the entries (u, v) and (v, u) of a matrix become the weight of one edge.
    Symmetrize for Symmetrize {
        /// Their mean
        Mean = "mean",
        /// The larger
        Max = "max",
        /// The smaller
        Min = "min",
        /// Their sum
        Sum = "sum",
    }
}

choice! {
    /// What becomes of an edge whose weight is negative.
    NegativeWeights for NegativeWeights {
        /// It keeps its sign
        Keep = "keep",
        /// It takes the weight's magnitude
        Abs = "abs",
        /// It is left out
        Drop = "drop",
    }
}

/// The inputs that an option is for.
#[derive(Clone, Copy)]
struct Scope {
    described: &'static str,
    covers: fn(&Layout) -> bool,
}

const NOT_MOLECULES: Scope =
    Scope { described: "formats other than SDF and SMILES", covers: |input| !input.format.has_molecules() };
const MOLECULES: Scope = Scope { described: "SDF and SMILES", covers: |input| input.format.has_molecules() };
const SMILES: Scope = Scope { described: "tables of SMILES", covers: |input| input.format == Format::Smiles };
const MATRICES: Scope = Scope { described: "adjacency matrices", covers: |input| input.format == Format::Matrices };
const EDGE_TABLES: Scope = Scope { described: "edge tables", covers: |input| input.format == Format::EdgeTable };
const TABLES: Scope = Scope {
    described: "edge tables and adjacency matrices",
    covers: |input| matches!(input.format, Format::EdgeTable | Format::Matrices),
};
const EDGE_FIELDS: Scope = Scope { described: "edge tables and GraphML", covers: |input| input.format.has_fields() };
const VERTEX_FIELDS: Scope = Scope {
    described: "GraphML and edge tables with a vertex table",
    covers: |input| input.format == Format::GraphMl || !input.vertex_tables.is_empty(),
};
const WEIGHTS: Scope =
    Scope { described: "adjacency matrices, edge tables and GraphML", covers: |input| input.format.has_weights() };
const CLASS_NAMES: Scope = Scope {
    described: "class tables, edge tables, SMILES, SDF and GraphML, and as a column's number to TU and OGB sets",
    covers: |input| input.class_table.is_some() || (MOLECULES.covers)(input) || (EDGE_FIELDS.covers)(input),
};
const CLASS_COLUMNS: Scope =
    Scope { covers: |input| input.class_table.is_some() || input.format != Format::Matrices, ..CLASS_NAMES };

impl ReadOptions {
    /// Also reads the named fields that this kernel compares, or takes its start and stop weights from.
    #[must_use]
    pub fn with_fields_of(self, kernel: &KernelBuilder) -> Self {
        self.with_fields_for(&kernel.options)
    }

    pub(super) fn with_fields_for(mut self, kernel: &Options) -> Self {
        let ends = kernel.start.iter().chain(&kernel.stop).filter_map(EndWeights::field);
        let of_vertices = kernel.vertex_kernel.iter().flat_map(Expression::fields).chain(ends);
        let of_edges = kernel.edge_kernel.iter().flat_map(Expression::fields);
        self.vertex_fields.extend(of_vertices.map(|field| field.name.clone()));
        self.edge_fields.extend(of_edges.map(|field| field.name.clone()));
        let reads_labels =
            kernel.band(true).0 == Attribute::Label || self.vertex_fields.iter().any(|name| name == "label");
        self.needs_labels = Some(reads_labels || self.needs_labels == Some(true));
        self
    }

    /// Whether a graph is refused if only some of its vertices have a label.
    pub(super) fn requires_labels(&self) -> bool {
        self.needs_labels != Some(false) || self.vertex_label_field.is_some()
    }

    /// The same for its edges, whose labels count only in an edge kernel.
    pub(super) fn requires_edge_labels(&self) -> bool {
        self.edge_fields.iter().any(|name| name == "label")
    }

    /// The vertex fields to look for in a file that has these `present`.
    pub(super) fn wanted_vertex_fields(&self, present: &[impl AsRef<str>]) -> Vec<String> {
        let is_present = |name: &str| present.iter().any(|field| field.as_ref() == name);
        named(
            self.vertex_fields
                .iter()
                .filter(|name| !FieldName::STRUCTURAL.contains(&name.as_str()) || is_present(name)),
        )
    }

    pub(super) fn wanted_edge_fields(&self) -> Vec<String> {
        named(&self.edge_fields)
    }

    /// Whether SDF records get the fields of molecules.
    pub(super) fn perceives(&self) -> bool {
        self.perceive || self.vertex_fields.iter().chain(&self.edge_fields).any(|name| molecule::is_field(name))
    }

    pub(super) fn class_column(&self) -> Option<usize> {
        self.class_field.as_ref()?.parse().ok()
    }

    fn class_scope(&self) -> Scope {
        if self.class_column().is_some() { CLASS_COLUMNS } else { CLASS_NAMES }
    }

    /// Refuses what is out of range or applies to none of the inputs, before any is read.
    pub(super) fn check(&self, own: &Layout, all: &[Layout]) -> Result<()> {
        if let Some(threshold) = self.threshold.filter(|threshold| !(0.0..f64::INFINITY).contains(threshold)) {
            return Err(own.error(message![
                OptionName::Threshold.set(threshold),
                " is no magnitude; give a finite number from 0"
            ]));
        }
        if self.label_by_id && self.vertex_label_field.is_some() {
            return Err(own.error(message![
                OptionName::LabelById,
                " and ",
                OptionName::VertexLabelField,
                " both choose the label; give one"
            ]));
        }
        let scopes: [(Message, bool, Scope); _] = [
            (OptionName::Directed.switched(true).into(), self.directed == Some(true), NOT_MOLECULES),
            (OptionName::Directed.switched(false).into(), self.directed == Some(false), NOT_MOLECULES),
            (OptionName::ClassField.into(), self.class_field.is_some(), self.class_scope()),
            (OptionName::ReadAs.into(), self.read_as.is_some(), TABLES),
            (OptionName::GraphField.into(), self.graph_field.is_some(), EDGE_TABLES),
            (OptionName::MissingAsZero.into(), self.missing_as_zero, MATRICES),
            (OptionName::Symmetrize.into(), self.symmetrize.is_some(), MATRICES),
            (OptionName::NameField.into(), self.name_field.is_some(), MOLECULES),
            (OptionName::SmilesField.into(), self.smiles_field.is_some(), SMILES),
            (OptionName::VertexLabelField.into(), self.vertex_label_field.is_some(), VERTEX_FIELDS),
            (OptionName::EdgeLabelField.into(), self.edge_label_field.is_some(), EDGE_FIELDS),
            (OptionName::WeightField.into(), self.weight_field.is_some(), EDGE_FIELDS),
            (OptionName::VertexAttributeFields.into(), !self.vertex_attribute_fields.is_empty(), VERTEX_FIELDS),
            (OptionName::EdgeAttributeFields.into(), !self.edge_attribute_fields.is_empty(), EDGE_FIELDS),
            (OptionName::LabelById.into(), self.label_by_id, EDGE_FIELDS),
            (OptionName::Elements.into(), self.elements, VERTEX_FIELDS),
            (OptionName::Threshold.into(), self.threshold.is_some(), WEIGHTS),
            (OptionName::NegativeWeights.into(), self.negative_weights.is_some(), WEIGHTS),
            (OptionName::KeepDiagonal.into(), self.keep_diagonal, MATRICES),
            (OptionName::DropHydrogens.into(), self.drop_hydrogens, MOLECULES),
            (OptionName::Perceive.into(), self.perceive, MOLECULES),
        ];
        match scopes.into_iter().find(|(_, given, scope)| *given && !all.iter().any(scope.covers)) {
            Some((option, _, scope)) => Err(own.misplaced(option, scope.described)),
            None => Ok(()),
        }
    }

    /// Refuses what turned out to have nothing to act on in any of the inputs.
    pub(super) fn check_found(&self, layout: &Layout, own: &Found, all: &[(&Layout, &Found)]) -> Result<()> {
        let names_graphs =
            |field: &str, found: &Found| field::GRAPH.position(Some(field), &found.graph_fields).is_some();
        if let Some(name) = self
            .graph_field
            .as_ref()
            .filter(|_| !own.graph_fields.is_empty() || own.graphs.iter().any(|item| item.built.is_ok()))
            && !all.iter().any(|(_, found)| names_graphs(name, found))
        {
            field::GRAPH.find(Some(name), &own.graph_fields).map_err(|problem| layout.error(problem))?;
        }
        let graphs = || all.iter().flat_map(|(_, found)| &found.graphs);
        let readable = || graphs().filter_map(|item| item.built.as_ref().ok());
        if readable().next().is_none() {
            // The graphs' own errors say more.
            return Ok(());
        }
        let has_it = |(layout, found): &(&Layout, &Found)| {
            (self.class_scope().covers)(layout) && found.graphs.iter().any(|item| item.target.is_some())
        };
        if let Some(field) = self.class_field.as_ref().filter(|_| !all.iter().any(has_it)) {
            let (field, fields) = (quoted(field), listed(&own.graph_fields));
            return Err(layout.error(message![
                "has no field {field} for ",
                OptionName::ClassField,
                "; it has {fields}"
            ]));
        }
        let reweighting = self
            .threshold
            .map(|_| OptionName::Threshold)
            .or(self.negative_weights.map(|_| OptionName::NegativeWeights));
        match reweighting.filter(|_| readable().all(|built| built.graph.weights.is_none())) {
            Some(option) => {
                Err(layout.error(message!["has no weights for ", option, "; name them with ", OptionName::WeightField]))
            }
            None => Ok(()),
        }
    }
}

/// Each name once, without the two that other options fill.
fn named<'a>(names: impl IntoIterator<Item = &'a String>) -> Vec<String> {
    let names = names.into_iter().filter(|name| !matches!(name.as_str(), "label" | "attributes"));
    BTreeSet::from_iter(names).into_iter().cloned().collect()
}
