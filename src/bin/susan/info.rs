//! `susan info`

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::path::PathBuf;

use serde::Serialize;
use susan_kernel::{Attribute, Graph, GraphId, Kernel};

use crate::{Failure, input, kernel, terminal};

const BANDWIDTHS: [u64; 8] = [0, 1, 2, 3, 4, 5, 10, 15];
/// With more distinct targets than this they are numbers, not classes.
const MOST_CLASSES: usize = 50;

#[derive(clap::Args)]
pub struct Arguments {
    /// The graphs
    data: PathBuf,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    input: input::Arguments,
    #[command(flatten)]
    operator: kernel::Operator,
}

#[derive(Serialize)]
struct Info {
    graphs: usize,
    vertices: Sizes,
    edges: Sizes,
    classes: Option<BTreeMap<String, usize>>,
    attributes: Vec<AttributeInfo>,
    /// The kernel that the bound is for.
    attribute: Attribute,
    bandwidth: u32,
    lambda_bound: Option<f64>,
    lambda_bound_set_by: Option<GraphId>,
    automatic_lambda: f64,
}

#[derive(Serialize)]
struct Sizes {
    least: usize,
    mean: f64,
    most: usize,
}

#[derive(Serialize)]
struct AttributeInfo {
    attribute: Attribute,
    /// None where the values have no order.
    range: Option<(i64, i64)>,
    distinct: usize,
    /// The share of all pairs of vertices that is in band, by bandwidth.
    fill: BTreeMap<u64, f64>,
}

pub fn run(arguments: &Arguments) -> Result<(), Failure> {
    let builder = arguments.operator.builder()?;
    let kernel = builder.clone().build()?;
    let data = arguments.input.read(&arguments.data, &[builder])?;
    let graphs = &data.graphs;
    let label_columns = graphs.iter().find_map(|graph| graph.labels().map(|labels| labels.ncols()));
    let kinds = [Attribute::Core, Attribute::Degree].into_iter().chain(label_columns.map(|_| Attribute::Label));
    let (largest, settings) = (kernel.spectral_radius(graphs)?, kernel.fit(graphs)?.settings().clone());
    let mut classes = BTreeMap::new();
    data.targets.iter().flatten().for_each(|target| *classes.entry(target.clone()).or_default() += 1);
    let info = Info {
        graphs: graphs.len(),
        vertices: Sizes::of(graphs.iter().map(Graph::vertex_count).collect()),
        edges: Sizes::of(graphs.iter().map(Graph::edge_count).collect()),
        classes: (1..=MOST_CLASSES).contains(&classes.len()).then_some(classes),
        attributes: kinds
            .map(|kind| {
                describe(
                    graphs,
                    kind,
                    kind != Attribute::Label || label_columns == Some(1) && !graphs.iter().any(Graph::has_text_labels),
                )
            })
            .collect::<Result<_, _>>()?,
        attribute: settings.attribute,
        bandwidth: settings.bandwidth,
        lambda_bound: largest.as_ref().map(|largest| 1.0 / largest.radius),
        lambda_bound_set_by: largest.map(|largest| largest.graph),
        automatic_lambda: settings.lambdas[0],
    };
    if arguments.json { terminal::print(serde_json::to_string_pretty(&info)?) } else { terminal::print(info) }
}

fn describe(graphs: &[Graph], attribute: Attribute, ordered: bool) -> Result<AttributeInfo, Failure> {
    let mut counts = BTreeMap::<i64, f64>::new();
    for value in Kernel::builder().attribute(attribute).build()?.attributes(graphs)?.into_iter().flatten() {
        *counts.entry(value).or_default() += 1.0;
    }
    let pairs = counts.values().sum::<f64>().powi(2).max(1.0);
    let fill = |bandwidth: u64| {
        let near = |value: i64| {
            counts.range(value.saturating_sub_unsigned(bandwidth)..=value.saturating_add_unsigned(bandwidth))
        };
        counts.iter().map(|(&value, count)| count * near(value).map(|(_, count)| count).sum::<f64>()).sum::<f64>()
            / pairs
    };
    Ok(AttributeInfo {
        attribute,
        range: counts.keys().next().copied().zip(counts.keys().next_back().copied()).filter(|_| ordered),
        distinct: counts.len(),
        fill: BANDWIDTHS
            .into_iter()
            .filter(|&bandwidth| ordered || bandwidth == 0)
            .map(|bandwidth| (bandwidth, fill(bandwidth)))
            .collect(),
    })
}

impl Sizes {
    fn of(counts: Vec<usize>) -> Self {
        let mean = counts.iter().sum::<usize>() as f64 / counts.len().max(1) as f64;
        Self { least: counts.iter().copied().min().unwrap_or(0), mean, most: counts.iter().copied().max().unwrap_or(0) }
    }
}

impl Display for Sizes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} to {}, mean {:.1}", self.least, self.most, self.mean)
    }
}

impl Display for Info {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "graphs    {}\nvertices  {}\nedges     {}", self.graphs, self.vertices, self.edges)?;
        if let Some(classes) = &self.classes {
            let classes: Vec<_> =
                classes.iter().map(|(class, count)| format!("{} ({count})", class.escape_debug())).collect();
            writeln!(f, "classes   {}", classes.join(", "))?;
        }
        write!(f, "\n{:35}band fill at bandwidth\n{:11}{:14}{:8}", "", "attribute", "range", "values")?;
        BANDWIDTHS.iter().try_for_each(|bandwidth| write!(f, "{bandwidth:>7}"))?;
        for info in &self.attributes {
            let range = info.range.map_or_else(|| "unordered".into(), |(least, most)| format!("{least} to {most}"));
            write!(f, "\n{:11}{range:14}{:<8}", info.attribute, info.distinct)?;
            info.fill.values().try_for_each(|fill| write!(f, "{fill:>7.3}"))?;
        }
        write!(
            f,
            "\n\nwith attribute {} and bandwidth {}, the geometric series converges ",
            self.attribute, self.bandwidth
        )?;
        match self.lambda_bound.zip(self.lambda_bound_set_by.as_ref()) {
            Some((bound, graph)) => write!(
                f,
                "for λ < {bound:.*}, a bound set by {graph}",
                (5.0 - bound.log10().floor()).max(0.0) as usize
            )?,
            None => write!(f, "for every λ")?,
        }
        write!(f, "\n--lambda auto takes {}", self.automatic_lambda)
    }
}
