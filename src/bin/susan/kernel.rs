//! The options that define a kernel and say where it runs.

use susan_kernel::{
    Attribute, Device, EdgeWeight, EndWeights, Expression, Kernel, KernelBuilder, Matching, Matrix, OptionName,
    Product, Series, Size, Solver, Verify,
};

use crate::{Failure, flags};

/// The options that shape the operator W, and so its spectral radius.
#[derive(clap::Args)]
#[command(next_help_heading = "Kernel")]
pub struct Operator {
    /// The integer by which vertices are compared [default: label if the graphs have labels and neither
    /// --bandwidth nor --vertex-kernel is given, otherwise core]
    #[arg(long)]
    attribute: Option<Attribute>,
    /// The largest difference δ at which attributes still match [default: 1; 0 for label and wl]
    #[arg(long, value_name = "δ", allow_negative_numbers = true, value_delimiter = ',', action = clap::ArgAction::Set)]
    pub bandwidth: Option<Vec<u64>>,
    /// Rounds for --attribute wl and morgan [default: 2]
    #[arg(long, value_name = "H")]
    depth: Option<u32>,
    /// ⌊δ/2⌋ + 1 numbers that shape the attribute kernel [default: the triangle]
    #[arg(long, value_name = "S1,S2,…", value_delimiter = ',', action = clap::ArgAction::Set, allow_hyphen_values = true)]
    shape: Option<Vec<f64>>,
    /// A kernel on the vertices, on top of the band: numbers, delta(FIELD, h), rbf(FIELD, γ) and linear(FIELD),
    /// joined by * and +. A FIELD is label, attributes, degree, core, a molecule's field, or a column or key of the input.
    /// delta, linear and rbf:γ alone compare the labels or attributes
    #[arg(long, value_name = "EXPRESSION")]
    #[arg(value_parser = flags::parse_for(OptionName::VertexKernel, Expression::parse_for))]
    vertex_kernel: Option<Expression>,
    /// A kernel on the edges, written like --vertex-kernel
    #[arg(long, value_name = "EXPRESSION")]
    #[arg(value_parser = flags::parse_for(OptionName::EdgeKernel, Expression::parse_for))]
    edge_kernel: Option<Expression>,
    /// The column of the edge attributes that holds the weight, from 0 [default: given, the file's own weights]
    #[arg(long, value_name = "COLUMN|given|none", value_parser = flags::parse::<EdgeWeight>)]
    edge_weight: Option<EdgeWeight>,
    /// The matrix that stands for a graph [default: adjacency]
    #[arg(long)]
    matrix: Option<Matrix>,
    /// How often a visited pair's similarity weighs a walk [default: per-edge]
    #[arg(long = "match", value_name = "MATCH")]
    matching: Option<Matching>,
    /// The product graph [default: direct]
    #[arg(long)]
    product: Option<Product>,
    /// Sum the kernel over the graphs' k-cores
    #[arg(long)]
    core_framework: bool,
    /// Threads [default: all cores]
    #[arg(long, value_name = "N", help_heading = "Running")]
    threads: Option<usize>,
    /// The most memory for results and scratch, such as 500M or 2G [default: what the system and its limits leave]
    #[arg(long, value_name = "SIZE", allow_hyphen_values = true, value_parser = flags::parse::<Size>, help_heading = "Running")]
    memory: Option<Size>,
}

#[derive(clap::Args)]
#[group(id = "kernel")]
pub struct Arguments {
    #[command(flatten)]
    pub operator: Operator,
    /// The weight of a walk by its length [default: geometric]
    #[arg(long, help_heading = "Series")]
    series: Option<Series>,
    /// The decay λ. Several values share one run [default: auto]
    #[arg(long, value_name = "auto|X[,X…]", allow_hyphen_values = true, help_heading = "Series")]
    pub lambda: Option<String>,
    /// Start weights: ones, uniform, field(FIELD) or table(FIELD, VALUE: X, …, *: X) [default: ones]
    #[arg(long, value_name = "WEIGHTS", help_heading = "Series")]
    #[arg(value_parser = flags::parse_for(OptionName::Start, EndWeights::parse_for))]
    start: Option<EndWeights>,
    /// Stop weights, written like --start [default: ones]
    #[arg(long, value_name = "WEIGHTS", help_heading = "Series")]
    #[arg(value_parser = flags::parse_for(OptionName::Stop, EndWeights::parse_for))]
    stop: Option<EndWeights>,
    /// Count only walks of at least this length
    #[arg(long, value_name = "A", help_heading = "Series")]
    min_length: Option<usize>,
    /// Count only walks of at most this length; any λ then converges
    #[arg(long, value_name = "B", help_heading = "Series")]
    max_length: Option<usize>,
    /// Kashima's marginalized kernel with stop probability Q
    #[arg(long, value_name = "Q", allow_negative_numbers = true, help_heading = "Series")]
    marginalized: Option<f64>,
    /// Divide each entry by √(k(G′,G′) k(G″,G″))
    #[arg(long, help_heading = "Series")]
    normalize: bool,
    /// The relative error allowed in every entry [default: 1e-6]
    #[arg(long, value_name = "X", allow_negative_numbers = true, help_heading = "Running")]
    tolerance: Option<f64>,
    /// The method that sums the series [default: auto]
    #[arg(long, help_heading = "Running")]
    solver: Option<Solver>,
    /// Where pairs are solved
    #[arg(long, default_value_t, help_heading = "Running")]
    device: Device,
    /// Which results the reference recomputes
    #[arg(long, default_value_t, help_heading = "Running")]
    verify: Verify,
}

/// The default options. It sizes the process's pool, so that reading and writing keep to `--threads` too.
pub fn with_threads(threads: Option<usize>) -> Result<KernelBuilder, Failure> {
    if let Some(threads) = threads {
        Kernel::builder().threads(threads).build()?;
        rayon::ThreadPoolBuilder::new().num_threads(threads).build_global()?;
    }
    Ok(Kernel::builder())
}

impl Operator {
    pub fn builder(&self) -> Result<KernelBuilder, Failure> {
        let bandwidth = match self.bandwidth.as_deref() {
            Some([_, _, ..]) => return Err("--bandwidth: give one value; only susan evaluate takes several".into()),
            one => one.and_then(<[u64]>::first).copied(),
        };
        Ok(with_threads(self.threads)?
            .attribute(self.attribute)
            .bandwidth(bandwidth)
            .depth(self.depth)
            .shape(self.shape.clone())
            .vertex_expression(self.vertex_kernel.clone())
            .edge_expression(self.edge_kernel.clone())
            .edge_weight(self.edge_weight)
            .matrix(self.matrix)
            .matching(self.matching)
            .product(self.product)
            .core_framework(self.core_framework)
            .memory(self.memory.map(|size| size.0)))
    }
}

impl Arguments {
    pub fn lambdas(&self) -> Result<Option<Vec<f64>>, Failure> {
        let number = |text: &str| {
            text.trim().parse().map_err(|_| format!("--lambda: {text:?} is not a number; give auto or X[,X…]").into())
        };
        self.lambda
            .as_deref()
            .filter(|text| *text != "auto")
            .map(|list| list.split(',').map(number).collect())
            .transpose()
    }

    pub fn builder(&self) -> Result<KernelBuilder, Failure> {
        Ok(self
            .operator
            .builder()?
            .series(self.series)
            .lambdas(self.lambdas()?)
            .start_weights(self.start.clone())
            .stop_weights(self.stop.clone())
            .min_length(self.min_length)
            .max_length(self.max_length)
            .marginalized(self.marginalized)
            .normalize(self.normalize)
            .tolerance(self.tolerance)
            .solver(self.solver)
            .device(self.device)
            .verify(self.verify))
    }
}
