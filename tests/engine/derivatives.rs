//! Derivatives are held to differences of the definition, and shares to its walks from single vertices.

use std::assert_matches;

use approx::{assert_abs_diff_eq, assert_relative_eq};
use fastrand::Rng;
use ndarray::{Array2, Axis, s};
use proptest::prelude::*;
use susan_kernel::{
    Attribute, Device, EndWeights, Error, Expression, Fitted, Graph, InstructionSet, Kernel, KernelBuilder, Matching,
    Route, Series, Verify, VertexKernel,
};

use crate::devices::{assert_unrepaired, on_cpu, on_gpu, on_gpu_at_times, routes, tuned};
use crate::kronecker::{Definition, Dense};
use crate::properties::{to_graphs, with_lambda};
use crate::random::{self, Style, cases, molecules};
use crate::routes::with_edge_data;

/// A random kernel and graphs, fitted on each way that derivatives can take.
struct Case {
    kernel: Definition,
    dense: Vec<Dense>,
    lambda: f64,
    fitted: Vec<Fitted>,
}

impl Case {
    fn new(seed: u64) -> Option<Self> {
        let rng = &mut Rng::with_seed(seed);
        let (mut kernel, style) = (random::soft_kernel(rng), Style::random(rng));
        // Differences are no closer than this.
        kernel.tolerance = kernel.tolerance.max(1e-8);
        if let Some(VertexKernel::Rbf(gamma)) = kernel.vertex_kernel {
            (kernel.vertex_kernel, kernel.expressions[0]) = (None, Some(Expression::rbf("attributes", gamma)));
        }
        let dense = random::graphs(rng, 2, 5, style);
        let graphs = to_graphs(&dense);
        let (builder, lambda) = with_lambda(rng, &kernel, &graphs, true)?;
        let portable = tuned(|tuning| tuning.instruction_set = InstructionSet::Portable);
        let builders = [on_cpu(&builder), on_cpu(&builder).tuning(portable), builder.clone().device(Device::Reference)];
        let builders = builders.into_iter().chain(on_gpu_at_times(rng, &builder).map(|(builder, _)| builder));
        let fitted = builders.map(|builder| builder.build().unwrap().fit(&graphs).unwrap()).collect();
        // A value that is 0, or what is left after cancellation, gives the promise nothing to go by.
        let is_sound = |graph: &Dense| matches!(kernel.entry(graph, graph, lambda), [length_0, walks, size] if graph.len() == 0 || length_0 + walks > 1e-3 * size);
        dense.iter().all(is_sound).then_some(Self { kernel, dense, lambda, fitted })
    }

    /// The unnormalised matrix with one parameter moved by `step` times its size, and that size.
    fn moved(&self, parameter: usize, step: f64) -> (Array2<f64>, f64) {
        fn numbers(expression: &mut Expression) -> Vec<&mut f64> {
            match expression {
                Expression::Number(value)
                | Expression::Rbf { gamma: value, .. }
                | Expression::Delta { mismatch: Some(value), .. } => vec![value],
                Expression::Product(parts) | Expression::Sum(parts) => parts.iter_mut().flat_map(numbers).collect(),
                _ => Vec::new(),
            }
        }
        let (mut kernel, mut lambda) = (self.kernel.clone(), self.lambda);
        let mut all = vec![kernel.marginalized.as_mut().unwrap_or(&mut lambda)];
        all.extend(kernel.expressions.iter_mut().flatten().flat_map(numbers));
        all.extend(kernel.tables.iter_mut().flatten().flatten());
        let size = if *all[parameter] == 0.0 { 0.1 } else { *all[parameter] };
        *all[parameter] += step * size;
        let lambda = kernel.marginalized.map_or(lambda, |stop| (1.0 - stop).powi(2));
        let entry = |(i, j): (usize, usize)| kernel.entry(&self.dense[i], &self.dense[j], lambda);
        (Array2::from_shape_fn([self.dense.len(); 2], |at| entry(at)[0] + entry(at)[1]), size)
    }

    /// The geometric mean of two graphs' values with themselves.
    fn means(&self) -> Array2<f64> {
        let roots = self.moved(0, 0.0).0.diag().sqrt();
        &roots * &roots.view().insert_axis(Axis(1))
    }

    /// The derivatives by one parameter, and the error that the promise and the differences allow.
    fn expected(&self, parameter: usize) -> (Array2<f64>, Array2<f64>) {
        const STEP: f64 = 2e-4;
        let ((k, size), means) = (self.moved(parameter, 0.0), self.means());
        let difference =
            |step: f64| (self.moved(parameter, step).0 - self.moved(parameter, -step).0) / (2.0 * step * size);
        let slopes = (4.0 * difference(STEP) - difference(2.0 * STEP)) / 3.0;
        let allowed = 100.0 * self.kernel.tolerance * (slopes.abs() + &means) + 1e-13 * &means / (STEP * size.abs());
        if !self.kernel.normalize {
            return (slopes, allowed);
        }
        let normalised = |of: &Array2<f64>, sign: f64| {
            Array2::from_shape_fn(k.dim(), |(i, j)| match means[(i, j)] {
                0.0 => 0.0,
                mean => {
                    (of[(i, j)] + sign * k[(i, j)] / 2.0 * (of[(i, i)] / k[(i, i)] + of[(j, j)] / k[(j, j)])) / mean
                }
            })
        };
        (
            normalised(&slopes, -1.0),
            normalised(&allowed, 1.0).abs() + 2.0 * (allowed / means).mapv(|share| share.max(0.0)),
        )
    }
}

proptest! {
    #![proptest_config(cases(150))]

    #[test]
    fn derivatives_equal_differences_of_the_definition(seed: u64) {
        let Some(case) = Case::new(seed) else { return Ok(()) };
        let expected: Vec<_> = (0..case.fitted[0].parameters().len()).map(|parameter| case.expected(parameter)).collect();
        let weights = Array2::from_shape_fn([case.dense.len(); 2], |(i, j)| (3 * i + j) as f64 - 2.5);
        for fitted in &case.fitted {
            let (found, weighted) = (fitted.gradient().unwrap(), fitted.weighted_gradient(weights.view()).unwrap());
            let cross = fitted.cross_gradient(&to_graphs(&case.dense)).unwrap();
            assert_unrepaired(&found.report);
            for (parameter, (slopes, allowed)) in expected.iter().enumerate() {
                let what = format!("{:?} at {}\n{:?}\n{:?}", found.parameters[parameter], case.lambda, case.kernel, found.report);
                for found in [&found, &cross].map(|found| found.derivatives.index_axis(Axis(0), parameter)) {
                    prop_assert!(((&found - slopes).abs() - allowed).iter().all(|&excess| excess <= 0.0), "{found}\nis not\n{slopes}\nfor {what}");
                }
                prop_assert!((weighted.values[parameter] - (slopes * &weights).sum()).abs() <= (allowed * weights.abs()).sum(), "{what}");
            }
        }
    }

    #[test]
    fn shares_are_the_walks_that_start_at_each_vertex(seed: u64) {
        let Some(case) = Case::new(seed) else { return Ok(()) };
        let (means, graphs) = (case.means(), to_graphs(&case.dense));
        // The walks from one vertex of a graph, or from all.
        let only = |graph: usize, vertex: Option<usize>| {
            let mut graph = case.dense[graph].clone();
            graph.counted = (0..graph.len()).map(|v| f64::from(vertex.is_none_or(|vertex| v == vertex))).collect();
            graph
        };
        let assert_holds = |found: f64, (i, u): (usize, usize), (j, v): (usize, Option<usize>)| {
            let [length_0, walks, _] = case.kernel.entry(&only(i, Some(u)), &only(j, v), case.lambda);
            let found = found * if case.kernel.normalize { means[(i, j)] } else { 1.0 };
            assert!((found - length_0 - walks).abs() <= 100.0 * case.kernel.tolerance * means[(i, j)], "{found} is not {length_0} + {walks}: {:?}", case.kernel);
        };
        for fitted in &case.fitted {
            let found = fitted.by_vertex().unwrap();
            assert_unrepaired(&found.report);
            for ((i, j), value) in found.values.indexed_iter() {
                let shares = found.shares.slice(s![found.starts[i]..found.starts[i + 1], j]);
                assert_abs_diff_eq!(shares.sum(), value, epsilon = 1e-14 * shares.abs().sum());
                shares.indexed_iter().for_each(|(u, &share)| assert_holds(share, (i, u), (j, None)));
            }
        }
        let alignment = case.fitted[0].alignment(&graphs[2], &graphs[1]).unwrap();
        alignment.indexed_iter().for_each(|((u, v), &share)| assert_holds(share, (2, u), (1, Some(v))));
    }
}

fn soft() -> KernelBuilder {
    let [vertices, edges] =
        ["delta(label, 0.3) * delta(degree, 0.8)", "delta(label, 0.5)"].map(|text| text.parse::<Expression>().unwrap());
    on_cpu(&Kernel::builder().attribute(Attribute::None).vertex_expression(vertices).edge_expression(edges))
}

#[test]
fn blocks_of_many_graphs_and_large_graphs_agree_with_the_reference() {
    let graphs = with_edge_data(&molecules(9, (0..14).map(|index| 4 + 2 * index).chain([150]), 4));
    let table = EndWeights::table("label", [(0, 0.5), (2, 3.0)], Some(1.0));
    let continuous = soft()
        .vertex_expression(Expression::rbf("attributes", 0.8))
        .edge_expression(Expression::rbf("attributes", 3.0));
    let kernels = [
        soft(),
        soft().attribute(Attribute::Degree).bandwidth(1).series(Series::Exponential).stop_weights(table.clone()),
        continuous.attribute(Attribute::Label).matching(Matching::PerVisit).start_weights(table),
        soft().marginalized(0.2),
    ];
    let on_shaders = kernels.iter().filter_map(on_gpu).map(|builder| (builder, true));
    for (builder, is_on_gpu) in kernels.clone().map(|builder| (builder, false)).into_iter().chain(on_shaders) {
        let fitted = builder.verify(Verify::All).build().unwrap().fit(&graphs).unwrap();
        let ones = Array2::ones((15, 15));
        for report in [
            fitted.weighted_gradient(ones.view()).unwrap().report,
            fitted.tiles(None, 9.., ..5).unwrap().by_vertex().unwrap().report,
        ] {
            assert_unrepaired(&report);
            assert!(report.verified >= report.pairs && report.f64_pairs == 0, "{report:?}");
            assert_eq!(routes(&report).contains(&Route::Packed), !is_on_gpu, "{report:?}");
        }
    }
}

#[test]
fn the_weighted_gradient_is_the_same_for_any_number_of_threads() {
    let graphs = with_edge_data(&molecules(2, (0..60).map(|index| 5 + index % 20), 3));
    let weights = Array2::from_shape_fn((60, 60), |(i, j)| ((i * j) as f64).sin());
    let on = |threads: usize| {
        soft().threads(threads).build().unwrap().fit(&graphs).unwrap().weighted_gradient(weights.view()).unwrap().values
    };
    assert_eq!(on(1), on(3));
}

#[test]
fn a_refused_graph_costs_only_its_own_entries() {
    let mut graphs = with_edge_data(&molecules(4, [5, 6, 7], 3));
    let whole = soft().lambda(0.05).build().unwrap().fit(&graphs).unwrap();
    graphs.insert(1, Graph::from_edges(2, [(0, 1)]).unwrap());
    let fitted = soft().lambda(0.05).skip_refused(true).build().unwrap().fit(&graphs).unwrap();
    let (gradient, shares) = (fitted.gradient().unwrap(), fitted.by_vertex().unwrap());
    assert_eq!(
        gradient.derivatives.select(Axis(1), &[0, 2, 3]).select(Axis(2), &[0, 2, 3]),
        whole.gradient().unwrap().derivatives
    );
    assert_eq!(shares.shares.slice(s![7.., 2..]), whole.by_vertex().unwrap().shares.slice(s![5.., 1..]));
    let lost = [
        gradient.derivatives.slice(s![.., 1, ..]),
        shares.shares.slice(s![5..7, ..]),
        shares.shares.slice(s![.., 1..2]),
    ];
    assert!(lost.iter().flatten().all(|entry| entry.is_nan()));
    let weighted = fitted.weighted_gradient(gradient.values.view()).unwrap().values;
    assert_relative_eq!(
        weighted[1],
        (whole.gradient().unwrap().derivatives.index_axis_move(Axis(0), 1) * whole.gram().unwrap().values).sum(),
        max_relative = 1e-5
    );
}

#[test]
fn other_parameters_give_the_kernel_that_they_describe() {
    let graphs = with_edge_data(&molecules(4, [5, 9], 3));
    let fitted = soft().lambda(0.05).build().unwrap().fit(&graphs).unwrap();
    let names: Vec<String> = fitted.parameters().into_iter().map(|parameter| parameter.name).collect();
    assert_eq!(names, ["lambda", "vertex delta(label)", "vertex delta(degree)", "edge delta(label)"]);
    let other = soft()
        .lambda(0.02)
        .edge_expression(Expression::soft_delta("label", 0.1))
        .build()
        .unwrap()
        .fit(&graphs)
        .unwrap();
    assert_eq!(
        fitted.with_parameters(&[0.02, 0.3, 0.8, 0.1]).unwrap().gram().unwrap().values,
        other.gram().unwrap().values
    );
    assert!(fitted.with_parameters(&[0.02, 1.3, 0.8, 0.1]).unwrap_err().to_string().contains("1.3"));
    assert!(fitted.with_parameters(&[0.02]).unwrap_err().to_string().contains("has 4"));
}

#[test]
fn what_has_no_derivatives_is_refused() {
    let graphs = with_edge_data(&molecules(4, [5, 90], 3));
    let fit = |builder: KernelBuilder| builder.build().unwrap().fit(&graphs).unwrap();
    assert!(fit(soft().lambdas(vec![0.01, 0.02])).gradient().unwrap_err().to_string().contains("one value"));
    let huge = fit(soft().series(Series::Exponential).lambda(200.0).normalize(true));
    assert!(huge.by_vertex().unwrap_err().to_string().contains("smaller λ"));
    for weights in [Array2::zeros((2, 3)), Array2::from_elem((2, 2), f64::NAN)] {
        assert!(fit(soft()).weighted_gradient(weights.view()).unwrap_err().to_string().contains("weights"));
    }
    let tight = fit(soft().max_length(200).memory(1_000_000));
    assert!(tight.gram().is_ok());
    assert_matches!(tight.gradient(), Err(Error::OutOfMemory { .. }));
}

#[test]
fn unlike_graphs_take_fewer_steps_than_their_own_bounds_ask_for() {
    let ring = |n: usize| {
        Graph::from_edges(n, (0..n).map(|v| (v, (v + 1) % n))).unwrap().with_labels(vec![n as i64 / 6; n]).unwrap()
    };
    let graphs: Vec<Graph> = (3..9).map(ring).collect();
    let fitted = soft().edge_kernel(None).marginalized(0.01).verify(Verify::All).build().unwrap().fit(&graphs).unwrap();
    let [own, apart] = [0..3, 3..6].map(|rows| fitted.tiles(None, rows, ..3).unwrap().gradient().unwrap().report);
    assert_unrepaired(&apart);
    assert!(2 * apart.most_steps < own.most_steps, "{apart:?} {own:?}");
}
