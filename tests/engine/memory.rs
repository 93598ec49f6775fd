//! Large graphs in little memory, and small budgets: the same values, or a refusal that names the size.

use std::assert_matches;

use approx::assert_relative_eq;
use fastrand::Rng;
use susan_kernel::{Attribute, Device, Error, Graph, Kernel, Series, Solver, VertexKernel};

use crate::devices::assert_unrepaired;
use crate::random::molecules;

type Arcs = Vec<(usize, usize, f64)>;

/// A connected graph with a mean degree of about 4, and its arcs.
fn sparse_graph(n: usize, directed: bool, signed: bool) -> (Graph, Arcs) {
    let mut rng = Rng::with_seed(n as u64);
    let mut edges: Vec<_> = (1..n).flat_map(|v| [(rng.usize(0..v), v), (rng.usize(0..v), v)]).collect();
    edges.dedup();
    let arc = |(u, v)| {
        let (u, v) = if rng.bool() { (u, v) } else { (v, u) };
        (u, v, if signed && rng.bool() { -1.0 } else { 1.0 })
    };
    let mut arcs: Arcs = edges.into_iter().map(arc).collect();
    let builder = Graph::builder(n, arcs.iter().map(|arc| (arc.0, arc.1))).weights(arcs.iter().map(|arc| arc.2));
    let graph = builder.directed(directed).build().unwrap();
    arcs.extend(arcs.clone().into_iter().filter(|_| !directed).map(|(u, v, weight)| (v, u, weight)));
    (graph, arcs)
}

/// The sums of x, Ax, A²x, …, each as its sign and the logarithm of its magnitude.
fn log_counts(arcs: &Arcs, mut x: Vec<f64>, count: usize) -> Vec<(f64, f64)> {
    let mut log_scale = 0.0;
    let step = |_| {
        let (sum, mut next) = (x.iter().sum::<f64>(), vec![0.0; x.len()]);
        let (found, largest) =
            ((sum.signum(), sum.abs().ln() + log_scale), x.iter().fold(1e-300, |a, b| b.abs().max(a)));
        arcs.iter().for_each(|&(u, v, weight)| next[u] += weight * x[v] / largest);
        (x, log_scale) = (next, log_scale + f64::ln(largest));
        found
    };
    (0..count).map(step).collect()
}

const STYLES: [(bool, bool); 3] = [(false, false), (true, false), (false, true)];
/// A pair of the large graphs would need a hundred times this.
const BUDGET: u64 = 100_000_000;

#[test]
fn thirty_thousand_vertices_under_the_marginalized_kernel() {
    for (directed, signed) in STYLES {
        let (graphs, arcs): (Vec<_>, Vec<_>) =
            [30_000, 40].map(|n| sparse_graph(n, directed, signed)).into_iter().unzip();
        let counts = |(graph, arcs): (&Graph, &Arcs)| {
            let (n, mut degrees) = (graph.vertex_count() as f64, vec![0.0; graph.vertex_count()]);
            arcs.iter().for_each(|arc| degrees[arc.0] += 1.0);
            let stops = degrees.iter().map(|&degree| if degree == 0.0 { 1.0 } else { 0.01 } / n).collect();
            let steps = arcs.iter().map(|&(u, v, weight)| (u, v, 0.99 * weight / degrees[u])).collect();
            log_counts(&steps, stops, 1100).into_iter().map(|(sign, log)| sign * log.exp()).collect()
        };
        let counts: Vec<ndarray::Array1<f64>> = graphs.iter().zip(&arcs).map(counts).collect();
        let builder = Kernel::builder().attribute(Attribute::None).marginalized(0.01).memory(BUDGET);
        let gram = builder.build().unwrap().fit(&graphs).unwrap().gram().unwrap();
        assert_unrepaired(&gram.report);
        let k = |a: usize, b: usize| counts[a].dot(&counts[b]);
        for ((a, b), &found) in gram.values.indexed_iter() {
            assert_relative_eq!(found, k(a, b), epsilon = 1e-6 * (k(a, a) * k(b, b)).sqrt());
        }
    }
}

#[test]
fn thirty_thousand_vertices_under_an_exponential_that_overflows() {
    for (directed, signed) in STYLES {
        let (large, arcs) = sparse_graph(30_000, directed, signed);
        let builder = Kernel::builder().attribute(Attribute::None).series(Series::Exponential).memory(BUDGET);
        let radius =
            builder.clone().build().unwrap().spectral_radius(std::slice::from_ref(&large)).unwrap().unwrap().radius;
        // A loop of nearly the same radius keeps the normalised entry far from 0 and from 1.
        let (lambda, weight) = (800.0 / radius, 0.97 * radius.sqrt());
        let looped = Graph::builder(1, [(0, 0)]).weights([weight]).directed(directed).build().unwrap();
        let counts = [log_counts(&arcs, vec![1.0; 30_000], 1100), log_counts(&vec![(0, 0, weight)], vec![1.0], 1100)];
        // Divided by e⁸⁰⁰.
        let k = |a: usize, b: usize| {
            let mut log_mu = -800.0;
            let term = |length: usize| {
                log_mu += if length > 0 { (lambda / length as f64).ln() } else { 0.0 };
                counts[a][length].0 * counts[b][length].0 * (log_mu + counts[a][length].1 + counts[b][length].1).exp()
            };
            (0..1100).map(term).sum::<f64>()
        };
        let gram =
            builder.lambda(lambda).normalize(true).build().unwrap().fit(&[large, looped]).unwrap().gram().unwrap();
        assert_unrepaired(&gram.report);
        assert_relative_eq!(gram.values[(0, 1)], k(0, 1) / (k(0, 0) * k(1, 1)).sqrt(), epsilon = 2e-6);
        assert!(signed || gram.values[(0, 1)] > 0.1);
    }
}

#[test]
fn automatic_lambda_on_large_directed_graphs_forms_only_the_pairs_in_the_band() {
    let labelled = |n: usize| {
        let mut rng = Rng::with_seed(1);
        sparse_graph(n, true, false).0.with_labels((0..n).map(|_| rng.i64(0..30))).unwrap()
    };
    let (graphs, kernel) = ([labelled(5000), labelled(5001)], Kernel::builder().memory(150_000_000));
    // All 25 million entries of one iterate would not fit. The pairs (v, v) alone grow as fast as a graph's own walks.
    let found = kernel.clone().build().unwrap().fit(&graphs).unwrap().settings().lambda_set_by.clone().unwrap();
    let plain = kernel.attribute(Attribute::None).build().unwrap().spectral_radius(&graphs).unwrap().unwrap();
    assert!((0.97..1.5).contains(&(found.radius / plain.radius.sqrt())), "{found:?} {plain:?}");
}

#[test]
fn any_budget_gives_the_same_values_or_names_the_size_on_any_number_of_threads() {
    let graphs = molecules(40, (0..24).map(|index| 5 + index).chain([130, 140]), 4);
    let cpu = Kernel::builder().device(Device::Cpu);
    let plain = cpu.clone().attribute(Attribute::None);
    for builder in [
        cpu.clone(),
        cpu.clone().vertex_kernel(VertexKernel::Rbf(1.0)).normalize(true),
        cpu.clone().attribute(Attribute::Degree).core_framework(true),
        cpu.device(Device::Reference),
        plain.clone().marginalized(0.05),
        plain.solver(Solver::Spectral),
    ] {
        let expected = builder.clone().build().unwrap().fit(&graphs).unwrap().gram().unwrap().values;
        let succeeds = |memory: u64, threads: usize| {
            let kernel = builder.clone().memory(memory).threads(threads).build().unwrap();
            match kernel.fit(&graphs).and_then(|fitted| fitted.gram()) {
                Ok(gram) => assert!((gram.values / &expected).iter().all(|ratio| (ratio - 1.0).abs() < 4e-6)),
                Err(Error::OutOfMemory { needed, available, .. } | Error::TooLarge { needed, available }) => {
                    assert!(needed > available.into() && available <= memory);
                    return false;
                }
                Err(error) => panic!("{error}"),
            }
            true
        };
        let outcomes =
            [1, 4].map(|threads| [1, 100, 300, 450, 700, 1200, 2000, 8000].map(|kb| succeeds(1000 * kb, threads)));
        assert_eq!(outcomes[0], outcomes[1], "{builder:?}");
        assert!(outcomes[0].is_sorted() && !outcomes[0][0] && outcomes[0][7], "{outcomes:?} for {builder:?}");
    }
}

#[test]
fn every_distinct_core_counts_against_the_budget() {
    // Each vertex of the upper half has one neighbour more than the last, so there are a hundred cores.
    let edges = (0..200).flat_map(|u| (0..u).map(move |v| (u, v))).filter(|(u, v)| u + v >= 200);
    let (graph, builder) = ([Graph::from_edges(200, edges).unwrap()], Kernel::builder().memory(20_000_000));
    assert!(builder.clone().build().unwrap().fit(&graph).is_ok());
    assert_matches!(builder.core_framework(true).build().unwrap().fit(&graph), Err(Error::OutOfMemory { .. }));
}
