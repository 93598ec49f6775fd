//! `susan vertices`

use std::path::PathBuf;

use susan_kernel::formats::{Headings, Output, OutputFormat};
use susan_kernel::ndarray::Axis;
use susan_kernel::{EdgeWeight, Laplacian, Size, VertexSimilarity};

use crate::{Failure, flags, input, terminal};

#[derive(Clone, Copy, clap::ValueEnum)]
enum Kind {
    /// exp(λA)
    Diffusion,
    /// exp(−λL)
    Heat,
    /// (I + σ²L)⁻¹
    RegularizedLaplacian,
    /// (I − λL)^p
    PStep,
}

#[derive(clap::Args)]
pub struct Arguments {
    /// The graphs
    data: PathBuf,
    /// Which of them, from 0; needed if there are several
    #[arg(long, value_name = "INDEX")]
    graph: Option<usize>,
    /// The file to write: .npy, .csv or .libsvm
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    /// The output's format, whatever its name
    #[arg(long)]
    format: Option<OutputFormat>,
    /// The function of the adjacency matrix A or the Laplacian L = D − A
    #[arg(long)]
    kernel: Kind,
    /// λ, for diffusion, heat and p-step
    #[arg(long, allow_negative_numbers = true)]
    lambda: Option<f64>,
    /// σ, for regularized-laplacian
    #[arg(long, allow_negative_numbers = true)]
    sigma: Option<f64>,
    /// p, for p-step
    #[arg(long, value_name = "P")]
    steps: Option<u32>,
    /// Take D^-½ A D^-½ or D^-½ L D^-½ instead
    #[arg(long)]
    normalized: bool,
    /// The column of the edge attributes that holds the weight, from 0
    #[arg(long, value_name = "COLUMN|given|none", default_value = "given", value_parser = flags::parse::<EdgeWeight>)]
    edge_weight: EdgeWeight,
    /// The most memory for the matrices, such as 500M or 2G [default: what the system and its limits leave]
    #[arg(long, value_name = "SIZE", allow_hyphen_values = true, value_parser = flags::parse::<Size>)]
    memory: Option<Size>,
    #[command(flatten)]
    input: input::Arguments,
}

pub fn run(arguments: &Arguments) -> Result<(), Failure> {
    let &Arguments { kernel, lambda, sigma, steps, normalized, .. } = arguments;
    let laplacian = if normalized { Laplacian::Normalized } else { Laplacian::Plain };
    let similarity = match (kernel, lambda, sigma, steps) {
        (Kind::Diffusion, Some(lambda), None, None) => VertexSimilarity::Diffusion { lambda, normalized },
        (Kind::Heat, Some(lambda), None, None) => VertexSimilarity::Heat { lambda, laplacian },
        (Kind::RegularizedLaplacian, None, Some(sigma), None) => {
            VertexSimilarity::RegularizedLaplacian { sigma, laplacian }
        }
        (Kind::PStep, Some(lambda), None, Some(steps)) => VertexSimilarity::PStep { lambda, steps, laplacian },
        (Kind::Diffusion | Kind::Heat, ..) => {
            return Err("this --kernel takes --lambda, and neither --sigma nor --steps".into());
        }
        (Kind::RegularizedLaplacian, ..) => {
            return Err("this --kernel takes --sigma, and neither --lambda nor --steps".into());
        }
        (Kind::PStep, ..) => return Err("this --kernel takes --lambda and --steps, and no --sigma".into()),
    };
    terminal::protect(&[&arguments.output], [&arguments.data])?;
    let output = Output::new(terminal::destination(&arguments.output)?, arguments.format)?;

    let graphs = arguments.input.read(&arguments.data, &[])?.graphs;
    let index = arguments.graph.or((graphs.len() == 1).then_some(0)).filter(|&index| index < graphs.len());
    let index = index.ok_or_else(|| format!("--graph: choose one of the {} graphs, counting from 0", graphs.len()))?;
    let memory = arguments.memory.map(|size| size.0);
    let matrix = similarity.matrix_within(&graphs[index], arguments.edge_weight, memory).map_err(|mut error| {
        error.graph_mut().into_iter().for_each(|graph| graph.index = index);
        error
    })?;
    let names: Vec<String> = (0..matrix.nrows()).map(|vertex| vertex.to_string()).collect();
    output.write(matrix.view().insert_axis(Axis(0)), Headings { rows: &names, columns: &names, targets: None })?;
    terminal::say(format_args!("wrote {} ({1} × {1})", arguments.output.display(), names.len()));
    Ok(())
}
