//! Times one workload through the library and prints JSON. `benches/run` calls it for every row of
//! its tables; it takes the options of `susan gram`, and the planner's overrides for sweeps.

#[allow(dead_code)]
#[path = "../src/bin/susan/flags.rs"]
mod flags;
#[path = "../src/bin/susan/kernel.rs"]
mod kernel;

use std::path::PathBuf;
use std::time::Instant;

use clap::Parser;
use serde_json::json;
use susan_kernel::evaluate::Targets;
use susan_kernel::formats::{self, Dataset, ReadOptions};
use susan_kernel::train::Trainer;
use susan_kernel::{Graph, Route, Tuning};

type Failure = Box<dyn std::error::Error + Send + Sync>;

#[derive(Parser)]
struct Arguments {
    data: Option<PathBuf>,
    /// Read edges as directed
    #[arg(long)]
    directed: bool,
    /// Take only the first so many graphs
    #[arg(long)]
    first: Option<usize>,
    /// Take only these graphs
    #[arg(long, value_delimiter = ',')]
    only: Option<Vec<usize>>,
    /// Time explicit features of this error instead
    #[arg(long)]
    features: Option<f64>,
    /// Time training, and predicting and explaining the same graphs, instead
    #[arg(long, conflicts_with_all = ["first", "only", "label_edges"])]
    train: bool,
    /// Time the matrix tile by tile instead, without keeping it
    #[arg(long)]
    tiles: bool,
    /// Also time the matrix with its stack of derivatives, with their weighted sum or with the vertices' shares, or
    /// each graph's five nearest
    #[arg(long, value_parser = ["stack", "weighted", "shares", "nearest"])]
    also: Option<String>,
    /// Label the edges of a set that has no edge labels, by whether they end a chain and join equal vertex labels
    #[arg(long)]
    label_edges: bool,
    /// Repeat for this long, and report the median
    #[arg(long, default_value_t = 0.5)]
    seconds: f64,
    /// Leave out a first run, which opens the GPU and compiles its shaders
    #[arg(long)]
    warm_up: bool,
    /// Also time this many single graphs against the fitted set
    #[arg(long, default_value_t = 0)]
    queries: usize,
    /// Print the entries among these graphs
    #[arg(long, value_delimiter = ',')]
    show: Vec<usize>,
    #[arg(long)]
    route: Option<Route>,
    #[arg(long)]
    strip_vertices: Option<usize>,
    #[arg(long)]
    workgroup_size: Option<u32>,
    /// Have --device auto try a GPU however short the job is, and a software adapter too
    #[arg(long)]
    try_any_gpu: bool,
    #[arg(long)]
    batch_pairs: Option<usize>,
    #[arg(long, default_value_t = 0)]
    least_batch_work: u64,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
    #[command(flatten)]
    kernel: kernel::Arguments,
}

fn timed<T>(work: impl FnOnce() -> T) -> (T, f64) {
    let began = Instant::now();
    (work(), began.elapsed().as_secs_f64())
}

fn median(mut values: Vec<f64>) -> Option<f64> {
    values.sort_by(f64::total_cmp);
    values.get(values.len().saturating_sub(1) / 2).copied()
}

fn with_edge_labels(graph: &Graph) -> Result<Graph, Failure> {
    let (labels, mut degrees) =
        (graph.labels().ok_or("--label-edges needs vertex labels")?, vec![0; graph.vertex_count()]);
    let edges: Vec<_> = graph.edges().map(|(u, v, _)| (u, v)).collect();
    edges.iter().flat_map(|&(u, v)| [u, v]).for_each(|v| degrees[v] += 1);
    let label = |&(u, v): &(usize, usize)| {
        i64::from(degrees[u].min(degrees[v]) == 1) + 2 * i64::from(labels.row(u) == labels.row(v))
    };
    let builder = Graph::builder(graph.vertex_count(), edges.clone()).edge_labels(edges.iter().map(label));
    Ok(builder.build()?.with_label_columns(labels.to_owned())?)
}

fn main() -> Result<(), Failure> {
    let arguments = Arguments::parse();
    let builder = arguments.kernel.builder()?;
    let mut options = ReadOptions::default();
    options.directed = arguments.directed.then_some(true);
    let sample = PathBuf::from(concat!(env!("CARGO_MANIFEST_DIR"), "/samples/solvents"));
    let (data, load_seconds) = timed(|| formats::read(arguments.data.as_ref().unwrap_or(&sample), &options));
    let Dataset { mut graphs, targets, .. } = data?;
    if arguments.train {
        let targets = Targets::parse(&graphs, &targets.ok_or("--train needs targets")?, None)?;
        let (predictor, train) = timed(|| Trainer::new(builder).train(&graphs, &targets));
        let predictor = predictor?;
        let (predicted, predict) = timed(|| predictor.predict(&graphs));
        let (explained, explain) = timed(|| predictor.explain(&graphs, 3));
        predicted.and(explained)?;
        println!("{}", json!({ "load_seconds": load_seconds, "train": train, "predict": predict, "explain": explain }));
        return Ok(());
    }
    graphs.truncate(arguments.first.unwrap_or(usize::MAX));

    if let Some(only) = &arguments.only {
        graphs = only.iter().map(|&index| graphs[index].clone()).collect();
    }
    if arguments.label_edges {
        graphs = graphs.iter().map(with_edge_labels).collect::<Result<_, _>>()?;
    }

    let mut tuning = Tuning::default();
    tuning.route = arguments.route;
    tuning.workgroup_size = arguments.workgroup_size.unwrap_or(tuning.workgroup_size);
    tuning.strip_vertices = arguments.strip_vertices.unwrap_or(tuning.strip_vertices);
    tuning.least_batch_work = arguments.least_batch_work;
    tuning.tries_any_gpu = arguments.try_any_gpu;
    tuning.batch_pairs = arguments.batch_pairs.unwrap_or(tuning.batch_pairs);
    let kernel = builder.tuning(tuning).build()?;

    if let Some(error) = arguments.features {
        let (fitted, seconds) = timed(|| kernel.fit_features(&graphs, error, None));
        let (map, features) = fitted?;
        println!(
            "{}",
            json!({ "graphs": graphs.len(), "seconds": seconds, "rank": map.rank(), "report": features.report })
        );
        return Ok(());
    }
    if arguments.tiles {
        let tiles = || kernel.fit(&graphs)?.tiles(None, .., ..)?.for_each(0, |_| Ok::<(), susan_kernel::Error>(()));
        let (report, seconds) = timed(tiles);
        println!("{}", json!({ "graphs": graphs.len(), "seconds": seconds, "report": report? }));
        return Ok(());
    }
    let (mut began, [mut fits, mut grams, mut others]) = (Instant::now(), <[Vec<f64>; 3]>::default());
    let mut is_cold = arguments.warm_up;
    let (fitted, gram) = loop {
        let (fitted, fit_seconds) = timed(|| kernel.fit(&graphs));
        let fitted = fitted?;
        let (gram, gram_seconds) = timed(|| fitted.per_lambda().gram());
        fits.push(fit_seconds);
        grams.push(gram_seconds);
        if let Some(also) = arguments.also.as_deref() {
            let (done, seconds) = timed(|| match (also, kernel.fit(&graphs)?) {
                ("stack", fitted) => fitted.gradient().map(drop),
                ("weighted", fitted) => fitted.weighted_gradient(fitted.gram()?.values.view()).map(drop),
                ("nearest", fitted) => fitted.tiles(None, .., ..)?.nearest(5, &[]).map(drop),
                (_, fitted) => fitted.by_vertex().map(drop),
            });
            others.push(done.map(|()| seconds)?);
        }
        if std::mem::take(&mut is_cold) {
            (began, [fits, grams, others]) = (Instant::now(), Default::default());
        } else if began.elapsed().as_secs_f64() >= arguments.seconds || gram.is_err() {
            break (fitted, gram?);
        }
    };
    let mut queries = Vec::new();
    for graph in graphs.iter().step_by((graphs.len() / arguments.queries.max(1)).max(1)).take(arguments.queries) {
        let (row, seconds) = timed(|| fitted.per_lambda().cross(std::slice::from_ref(graph)));
        row?;
        queries.push(seconds);
    }
    let shown = |&row: &usize| arguments.show.iter().map(|&column| gram.values[(0, row, column)]).collect::<Vec<_>>();
    let result = json!({
        "graphs": graphs.len(),
        "seconds": median(fits.iter().zip(&grams).map(|(fit, gram)| fit + gram).collect()),
        "also_seconds": median(others),
        "load_seconds": load_seconds,
        "fit_seconds": median(fits),
        "gram_seconds": median(grams),
        "query_seconds": (!queries.is_empty()).then(|| queries.iter().sum::<f64>() / queries.len() as f64),
        "shown": arguments.show.iter().map(shown).collect::<Vec<_>>(),
        "report": gram.report,
    });
    println!("{result}");
    Ok(())
}
