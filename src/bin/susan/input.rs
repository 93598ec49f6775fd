//! The options that say how to read a data set.

use std::path::{Path, PathBuf};

use susan_kernel::KernelBuilder;
use susan_kernel::formats::{self, Dataset, NegativeWeights, ReadAs, ReadOptions, Symmetrize};

use crate::{Failure, terminal};

#[derive(clap::Args)]
#[command(next_help_heading = "Input")]
#[group(id = "input")]
pub struct Arguments {
    /// Edges go one way, as listed
    #[arg(long, conflicts_with = "undirected")]
    directed: bool,
    /// Every edge goes both ways, whether or not its reverse is listed
    #[arg(long)]
    undirected: bool,
    /// What a table is, where its cells leave that open
    #[arg(long, value_name = "KIND")]
    read_as: Option<ReadAs>,
    /// The column that says which graph an edge or vertex belongs to [default: graph, or else a file is one graph]
    #[arg(long, value_name = "NAME")]
    graph_field: Option<String>,
    /// The vertices of the edge table DATA: graph, vertex and perhaps label
    #[arg(long, value_name = "FILE")]
    vertex_table: Option<PathBuf>,
    /// The classes of DATA's graphs: graph and class
    #[arg(long, value_name = "FILE")]
    class_table: Option<PathBuf>,
    /// The column, GraphML key or SDF field that holds the class or numeric target [default: class]
    #[arg(long, value_name = "NAME")]
    class_field: Option<String>,
    /// The column that holds the SMILES [default: smiles, or a heading with that word in it]
    #[arg(long, value_name = "NAME")]
    smiles_field: Option<String>,
    /// The column or SDF field that names a molecule [default: name or id, or else its SMILES or title line]
    #[arg(long, value_name = "NAME")]
    name_field: Option<String>,
    /// The column or GraphML key that holds the vertex label [default: label]
    #[arg(long, value_name = "NAME")]
    vertex_label_field: Option<String>,
    /// The column or GraphML key that holds the edge label [default: label]
    #[arg(long, value_name = "NAME")]
    edge_label_field: Option<String>,
    /// The column or GraphML key that holds the weight [default: weight]
    #[arg(long, value_name = "NAME")]
    weight_field: Option<String>,
    /// The columns or GraphML keys that hold real vertex attributes
    #[arg(long, value_name = "NAME,…", value_delimiter = ',')]
    vertex_attribute_fields: Vec<String>,
    /// The columns or GraphML keys that hold real edge attributes
    #[arg(long, value_name = "NAME,…", value_delimiter = ',')]
    edge_attribute_fields: Vec<String>,
    /// Each vertex's id is its label, as where ids are brain regions
    #[arg(long)]
    label_by_id: bool,
    /// Vertex labels are element symbols; read them as atomic numbers, as SDF and OGB have them
    #[arg(long)]
    elements: bool,
    /// Leave out edges whose |weight| is below X
    #[arg(long, value_name = "X", allow_negative_numbers = true)]
    threshold: Option<f64>,
    /// What becomes of an edge whose weight is negative [default: keep]
    #[arg(long, value_name = "RULE")]
    negative_weights: Option<NegativeWeights>,
    /// A matrix's diagonal gives self-loops
    #[arg(long)]
    keep_diagonal: bool,
    /// A matrix's empty cells, NA and NaN are no edges
    #[arg(long)]
    missing_as_zero: bool,
    /// How a matrix's two entries for an edge become one weight
    #[arg(long, value_name = "RULE")]
    symmetrize: Option<Symmetrize>,
    /// Leave out the hydrogen atoms that an SDF file lists
    #[arg(long)]
    drop_hydrogens: bool,
    /// Read an SDF record as its SMILES would be read: heavy atoms, aromatic bonds and named fields
    #[arg(long)]
    perceive: bool,
}

impl Arguments {
    pub fn options(&self) -> ReadOptions {
        let mut options = ReadOptions::default();
        options.directed = (self.directed || self.undirected).then_some(self.directed);
        options.vertex_table = self.vertex_table.clone();
        options.class_table = self.class_table.clone();
        options.class_field = self.class_field.clone();
        options.smiles_field = self.smiles_field.clone();
        options.perceive = self.perceive;
        options.name_field = self.name_field.clone();
        options.vertex_label_field = self.vertex_label_field.clone();
        options.edge_label_field = self.edge_label_field.clone();
        options.weight_field = self.weight_field.clone();
        options.vertex_attribute_fields = self.vertex_attribute_fields.clone();
        options.edge_attribute_fields = self.edge_attribute_fields.clone();
        options.label_by_id = self.label_by_id;
        options.elements = self.elements;
        options.threshold = self.threshold;
        options.negative_weights = self.negative_weights;
        options.keep_diagonal = self.keep_diagonal;
        options.read_as = self.read_as;
        options.graph_field = self.graph_field.clone();
        options.missing_as_zero = self.missing_as_zero;
        options.symmetrize = self.symmetrize;
        options.drop_hydrogens = self.drop_hydrogens;
        options
    }

    /// With the named fields that any of the `kernels` reads.
    pub fn read(&self, path: &Path, kernels: &[KernelBuilder]) -> Result<Dataset, Failure> {
        read_together([(path, &kernels.iter().fold(self.options(), ReadOptions::with_fields_of))]).map(|[data]| data)
    }
}

/// Reads the sets, and passes on their notes.
pub fn read_together<const N: usize>(inputs: [(&Path, &ReadOptions); N]) -> Result<[Dataset; N], Failure> {
    let sets = formats::read_together(inputs)?;
    sets.iter().flat_map(|set| &set.notes).for_each(terminal::note);
    Ok(sets)
}
