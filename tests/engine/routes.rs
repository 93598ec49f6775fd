//! Every route, forced, on graphs large enough for all its loops, against the reference.

use ndarray::Array2;
use susan_kernel::{
    Attribute, EdgeKernel, Graph, InstructionSet, Kernel, KernelBuilder, Matching, Matrix, Report, Route, Series,
    Tuning, VertexKernel,
};

use crate::devices::{assert_unrepaired, on_cpu, on_gpu, routes, tuned};
use crate::examples::report_of;
use crate::random::molecules;

/// Small and large molecules, a hub whose leaves do not lump, and a dense graph.
fn mixed_graphs() -> Vec<Graph> {
    let mut graphs = molecules(3, [0, 1, 2, 9, 17, 23, 24, 31, 33, 70, 290], 5);
    let finish = |graph: Graph| {
        let n = graph.vertex_count();
        graph
            .with_labels((0..n as i64).map(|v| v % 7))
            .unwrap()
            .with_vertex_attributes(Array2::from_elem((n, 2), 0.5))
            .unwrap()
    };
    graphs.push(finish(Graph::from_edges(120, (1..120).flat_map(|v| [(0, v), (v, v * v % 120)])).unwrap()));
    graphs.push(finish(
        Graph::from_edges(45, (0..45).flat_map(|u| (0..u).map(move |v| (u, v))).filter(|(u, v)| u * v % 11 != 1))
            .unwrap(),
    ));
    graphs
}

fn kernels() -> Vec<KernelBuilder> {
    let label = Kernel::builder().attribute(Attribute::Label);
    vec![
        label.clone(),
        label.clone().bandwidth(2).series(Series::Exponential).normalize(true),
        Kernel::builder().attribute(Attribute::Degree).bandwidth(3),
        label.matrix(Matrix::Transition).lambda(0.3),
    ]
}

fn verified(builder: KernelBuilder, tuning: Tuning, graphs: &[Graph]) -> Report {
    let report = report_of(builder.tuning(tuning), graphs);
    assert_unrepaired(&report);
    assert_eq!(report.verified as usize, graphs.len() * (graphs.len() + 1) / 2);
    report
}

#[test]
fn the_packed_route_in_every_instruction_set_and_precision() {
    for instruction_set in [InstructionSet::Best, InstructionSet::Portable, InstructionSet::PortableWide] {
        for (builder, tolerance) in kernels().into_iter().zip([1e-6, 1e-5, 1e-11, 1e-6]) {
            let tuning =
                tuned(|tuning| (tuning.route, tuning.instruction_set) = (Some(Route::Packed), instruction_set));
            let report = verified(on_cpu(&builder).tolerance(tolerance), tuning, &mixed_graphs());
            assert_eq!(routes(&report), [Route::Packed]);
            assert_eq!(report.f64_pairs == report.pairs, tolerance < 1e-6);
        }
    }
}

#[test]
fn the_packed_route_with_threads_inside_each_pair() {
    let near_bound = Kernel::builder().matrix(Matrix::Normalized).lambda(0.98);
    for builder in kernels().into_iter().chain([near_bound, Kernel::builder().vertex_kernel(VertexKernel::Rbf(2.0))]) {
        let tuning = tuned(|tuning| (tuning.route, tuning.threaded_entries) = (Some(Route::Packed), 100));
        assert_eq!(routes(&verified(on_cpu(&builder), tuning, &mixed_graphs())), [Route::Packed]);
    }
}

#[test]
fn the_sparse_route() {
    for builder in kernels() {
        assert_eq!(
            routes(&verified(on_cpu(&builder), tuned(|tuning| tuning.route = Some(Route::Sparse)), &mixed_graphs())),
            [Route::Sparse]
        );
    }
}

#[test]
fn the_words_route_with_common_and_rare_words_and_graphs_that_it_leaves() {
    // Most labels are 0, as most atoms are carbon.
    let skew = |graph: Graph| {
        graph.clone().with_labels(graph.labels().unwrap().iter().map(|label| (label - 13).max(0))).unwrap()
    };
    let graphs: Vec<Graph> =
        molecules(24, (0..75).map(|index| index % 25).chain([200]), 20).into_iter().map(skew).collect();
    let instruction_sets = [InstructionSet::Best, InstructionSet::Portable, InstructionSet::PortableWide];
    for (series, instruction_set) in
        [Series::Geometric, Series::Exponential, Series::Geometric].into_iter().zip(instruction_sets)
    {
        let tuning = tuned(|tuning| (tuning.route, tuning.instruction_set) = (Some(Route::Words), instruction_set));
        let builder = on_cpu(&Kernel::builder().series(series).lambda(0.02)).tuning(tuning);
        let report = verified(builder.clone(), tuning, &graphs);
        assert!(
            report.routes.iter().any(|used| used.route == Route::Words && used.pairs > 2000)
                && routes(&report).len() > 1,
            "{report:?}"
        );
        let fitted = builder.build().unwrap().fit(&graphs[..65]).unwrap();
        for new in [&graphs[65..70], &graphs[69..70]] {
            let cross = fitted.cross(new).unwrap().report;
            assert_unrepaired(&cross);
            assert!(routes(&cross).contains(&Route::Words), "{cross:?}");
        }
    }
}

#[test]
fn only_the_pairs_whose_words_are_too_short_are_solved() {
    let mut graphs = molecules(29, [14; 100], 2);
    let clique = Graph::from_edges(7, (0..7).flat_map(|u| (0..u).map(move |v| (u, v))).skip(1)).unwrap();
    graphs.push(clique.with_labels([0, 0, 0, 0, 0, 1, 1]).unwrap());
    let report = verified(on_cpu(&Kernel::builder()), tuned(|tuning| tuning.route = Some(Route::Words)), &graphs);
    let solved: u64 = report.routes.iter().filter(|used| used.route != Route::Words).map(|used| used.pairs).sum();
    assert!((1..200).contains(&solved) && report.pairs == 101 * 102 / 2, "{report:?}");
}

#[test]
fn the_words_route_in_a_band() {
    let mut graphs = molecules(27, (0..70).map(|index| index % 25), 2);
    // Coreness 8 has no letter.
    let clique = Graph::from_edges(9, (0..9).flat_map(|u| (0..u).map(move |v| (u, v)))).unwrap();
    graphs.push(clique.with_labels([0; 9]).unwrap());
    let core = Kernel::builder().attribute(Attribute::Core).lambda(0.01);
    for builder in [
        core.clone(),
        core.clone().bandwidth(7).series(Series::Exponential).normalize(true),
        core.clone().matching(Matching::PerVisit).min_length(1),
        core.vertex_kernel(VertexKernel::Delta).lambda(0.002),
    ] {
        let tuning = tuned(|tuning| tuning.route = Some(Route::Words));
        let report = verified(on_cpu(&builder), tuning, &graphs);
        assert!(report.routes.iter().any(|used| used.route == Route::Words && used.pairs > 400), "{report:?}");
        assert!(routes(&report).len() > 1, "{report:?}");
    }
}

#[test]
fn the_planner_follows_the_fill() {
    let planned =
        |builder, labels| routes(&verified(on_cpu(&builder), Tuning::default(), &molecules(4, [90; 8], labels)));
    assert_eq!(planned(Kernel::builder(), 200), [Route::Sparse]);
    assert_eq!(planned(Kernel::builder(), 2), [Route::Packed]);
    assert_eq!(planned(Kernel::builder().attribute(Attribute::None), 2), [Route::ClosedForm]);
}

#[test]
fn a_fitted_set_is_spelled_once_enough_queries_have_asked() {
    let graphs = molecules(26, [24; 400], 2);
    let fitted =
        Kernel::builder().device(susan_kernel::Device::Cpu).lambda(0.01).build().unwrap().fit(&graphs).unwrap();
    let taken: Vec<_> = graphs.chunks(1).map(|query| routes(&fitted.cross(query).unwrap().report)).collect();
    assert!(taken[0] == [Route::Packed] && taken[399].contains(&Route::Words), "{:?}", taken[399]);
}

#[test]
fn graphs_that_lump_alike_are_solved_once() {
    let graphs = molecules(5, [12, 13, 14], 3);
    assert_eq!(verified(on_cpu(&Kernel::builder()), Tuning::default(), &[&graphs[..]; 4].concat()).pairs, 6);
}

#[test]
fn both_gpu_routes_in_every_workgroup_size() {
    for (builder, workgroup_size) in kernels().into_iter().zip([256, 64, 256, 128]) {
        let Some(builder) = on_gpu(&builder.tolerance(3e-6)) else { return };
        let tuning = |route| {
            tuned(|tuning| {
                (tuning.route, tuning.workgroup_size, tuning.strip_vertices, tuning.batch_pairs) =
                    (route, workgroup_size, 40, 9)
            })
        };
        let report = verified(builder.clone(), tuning(None), &mixed_graphs());
        let taken = routes(&report);
        assert!(
            taken.starts_with(&[Route::GpuResident, Route::GpuStorage]) && taken.iter().all(|route| route.is_on_gpu()),
            "{taken:?}"
        );
        assert_eq!(
            routes(&verified(builder, tuning(Some(Route::GpuStorage)), &mixed_graphs()[1..])),
            [Route::GpuStorage]
        );
    }
}

/// The same graphs with a label and two attributes on every edge.
pub fn with_edge_data(graphs: &[Graph]) -> Vec<Graph> {
    let rebuilt = |graph: &Graph| {
        let edges: Vec<_> = graph.edges().map(|(u, v, _)| (u, v)).collect();
        let attributes =
            Array2::from_shape_fn((edges.len(), 2), |(edge, column)| 0.4 + ((edge + column) % 3) as f64 / 8.0);
        Graph::builder(graph.vertex_count(), edges.clone())
            .edge_labels(edges.iter().map(|&(u, v)| ((u + v) % 3) as i64))
            .edge_attributes(attributes)
            .build()
            .and_then(|rebuilt| rebuilt.with_label_columns(graph.labels().unwrap().to_owned()))
            .and_then(|rebuilt| rebuilt.with_vertex_attributes(graph.vertex_attributes().unwrap().to_owned()))
            .unwrap()
    };
    graphs.iter().map(rebuilt).collect()
}

/// The CPU would put a broken variant right, so this insists that the shaders solved every pair.
#[test]
fn every_variant_of_the_shaders_solves_its_pairs_with_safeguards_and_as_it_ships() {
    let (graphs, degree) =
        (with_edge_data(&molecules(28, [5, 9, 14, 17], 3)), Kernel::builder().attribute(Attribute::Degree));
    let variants = [
        degree.clone(),
        degree.clone().vertex_kernel(VertexKernel::Rbf(0.7)),
        degree.clone().vertex_kernel(VertexKernel::Linear),
        degree.clone().vertex_kernel(VertexKernel::Delta),
        degree.clone().bandwidth(2).shape(vec![0.8, 0.4]),
        degree.clone().matching(Matching::PerVisit),
        degree.clone().matching(Matching::PerVisit).vertex_kernel(VertexKernel::Linear).lambda(0.005),
        degree.clone().edge_kernel(EdgeKernel::Delta),
        degree.clone().edge_kernel(EdgeKernel::Linear),
        degree.matrix(Matrix::Transition).lambda(0.2),
    ];
    for (index, builder) in variants.into_iter().enumerate() {
        let Some(builder) = on_gpu(&builder.tolerance(1e-5)) else { return };
        for (route, safeguards) in [Route::GpuResident, Route::GpuStorage, Route::GpuBand]
            .into_iter()
            .flat_map(|route| [(route, true), (route, false)])
            .skip(index % 2)
            .step_by(2)
            .chain([(Route::GpuResident, index % 2 == 1)])
        {
            let tuning = tuned(|tuning| (tuning.route, tuning.shader_safeguards) = (Some(route), safeguards));
            assert_eq!(routes(&verified(builder.clone(), tuning, &graphs)), [route], "variant {index}");
        }
    }
}

#[test]
fn large_graphs_with_many_labels_take_the_band_route_for_values_and_derivatives() {
    let Some(builder) = on_gpu(&Kernel::builder().attribute(Attribute::Label)) else { return };
    // With a label for nearly each vertex, the product goes by links.
    let kernels =
        [(builder.clone(), 12), (builder.clone().bandwidth(1).marginalized(0.3).tolerance(1e-5), 40), (builder, 300)];
    for (builder, labels) in kernels {
        let graphs = molecules(8, [150, 190, 290], labels);
        assert_eq!(routes(&verified(builder.clone(), Tuning::default(), &graphs)), [Route::GpuBand]);
        let report = builder
            .build()
            .unwrap()
            .fit(&graphs)
            .unwrap()
            .weighted_gradient(Array2::ones((3, 3)).view())
            .unwrap()
            .report;
        assert_unrepaired(&report);
        assert_eq!(routes(&report), [Route::GpuBand]);
    }
}

#[test]
fn words_and_the_closed_form_run_as_one_matrix_product_on_the_gpu() {
    let (graphs, tuning) =
        (molecules(6, (0..70).map(|index| 9 + index % 9), 3), tuned(|tuning| tuning.route = Some(Route::GpuProduct)));
    let Some(builder) = on_gpu(&Kernel::builder().lambdas(vec![0.01, 0.02])) else { return };
    let lambdas = |builder: KernelBuilder| {
        builder.tuning(tuning).build().unwrap().fit(&graphs).unwrap().per_lambda().gram().unwrap().report
    };
    let closed = builder.clone().attribute(Attribute::None);
    for (report, needs_f64) in [(lambdas(builder), false), (lambdas(closed), true)] {
        assert_unrepaired(&report);
        let expected = if needs_f64 && !crate::devices::gpu_has_f64() { Route::ClosedForm } else { Route::GpuProduct };
        assert!(report.routes.iter().any(|used| used.route == expected && 2 * used.pairs > report.pairs), "{report:?}");
    }
}

#[test]
fn the_cpu_can_work_beside_the_gpu() {
    let Some(builder) = on_gpu(&Kernel::builder()) else { return };
    let tuning = tuned(|tuning| (tuning.cpu_beside_gpu, tuning.strip_vertices, tuning.batch_pairs) = (true, 40, 20));
    let report = verified(builder, tuning, &molecules(6, (0..90).map(|index| 15 + index % 9), 3));
    assert!(routes(&report).contains(&Route::GpuResident) && report.redone_on_cpu == 0, "{report:?}");
    assert_eq!(report.pairs, 90 * 91 / 2);
}

#[test]
fn auto_never_takes_a_software_adapter_or_opens_a_gpu_for_a_short_job() {
    assert_eq!(routes(&report_of(Kernel::builder(), &molecules(7, 10..20, 3))), [Route::Packed]);
    #[cfg(feature = "gpu")]
    if let Some(gpu) = crate::devices::gpu() {
        let (software, builder) = (gpu.summary().software, Kernel::builder().attribute(Attribute::Degree).gpu(gpu));
        let report = report_of(builder, &molecules(7, [25; 400], 3));
        assert!(!(software && routes(&report).contains(&Route::GpuResident)), "{report:?}");
    }
}
