//! Matrices from a low-rank factor.

use ndarray::Array3;
use susan_kernel::{Attribute, Device, Graph, Kernel, KernelBuilder, Matching, Report, Route, Series};

use crate::devices::{assert_unrepaired, on_cpu, routes, tuned};
use crate::random::molecules;

fn forced(builder: &KernelBuilder) -> KernelBuilder {
    on_cpu(builder).tuning(tuned(|tuning| tuning.route = Some(Route::LowRank)))
}

fn share_of_factor(report: &Report) -> f64 {
    assert_unrepaired(report);
    let pairs = report.routes.iter().filter(|used| used.route == Route::LowRank).map(|used| used.pairs as f64);
    pairs.sum::<f64>() / report.pairs as f64
}

fn degree() -> KernelBuilder {
    Kernel::builder().attribute(Attribute::Degree)
}

#[test]
fn every_entry_keeps_the_promise_whatever_it_is_measured_by() {
    let graphs = molecules(1, (0..110).map(|index| index % 14), 2);
    for builder in [
        degree(),
        degree().series(Series::Exponential).normalize(true),
        degree().lambda(1e-7),
        degree().core_framework(true).normalize(true),
        degree().matching(Matching::PerVisit).min_length(2),
        Kernel::builder().marginalized(0.2),
    ] {
        let gram = forced(&builder).build().unwrap().fit(&graphs).unwrap().gram().unwrap();
        assert!(share_of_factor(&gram.report) > 0.5 && gram.report.verified == 110 * 111 / 2, "{:?}", gram.report);
        assert_eq!(gram.values, gram.values.t());
        let is_1 = |(graph, &entry): (&Graph, &f64)| entry == f64::from(graph.vertex_count() > 0);
        assert!(!gram.report.settings.normalize || graphs.iter().zip(gram.values.diag()).all(is_1));
    }
}

#[test]
fn new_graphs_that_the_factor_misses_are_solved_and_refused_ones_cost_their_row() {
    let fitted = forced(&degree().lambda(0.02)).build().unwrap().fit(&molecules(2, [9; 150], 1)).unwrap();
    let clique = |n: usize| Graph::from_edges(n, (0..n).flat_map(|u| (0..u).map(move |v| (u, v)))).unwrap();
    let mut new = molecules(3, [9; 30], 1);
    new.splice(10..10, [clique(12), clique(6)]);
    let cross = fitted.cross(&new).unwrap();
    assert!((0.5..1.0).contains(&share_of_factor(&cross.report)), "{:?}", cross.report);
    assert_eq!((cross.refused[0].index, cross.report.verified), (10, 31 * 150));
}

#[test]
fn tiles_and_blocks_share_one_factor() {
    let graphs = molecules(4, (0..90).map(|index| 3 + index % 9), 1);
    let fitted = forced(&degree().normalize(true)).build().unwrap().fit(&graphs).unwrap();
    for (rows, columns) in [(0..90, 0..90), (20..70, 5..45)] {
        let tiles = fitted.tiles(None, rows, columns).unwrap().with_side(32);
        let (whole, mut by_tiles) = (tiles.compute().unwrap(), Array3::<f32>::zeros(tiles.shape()));
        let report = tiles.compute_into(by_tiles.view_mut()).unwrap().report;
        assert!(share_of_factor(&report) > 0.5 && report.products < 2 * whole.report.products, "{report:?}");
        assert!((by_tiles.mapv(f64::from) - whole.values).iter().all(|gap| gap.abs() < 4e-6));
    }
}

#[test]
fn the_planner_takes_it_where_the_rank_is_low_and_there_is_room() {
    let planned = |builder: KernelBuilder, graphs: &[Graph]| {
        let report = builder.device(Device::Cpu).build().unwrap().fit(graphs).unwrap().gram().unwrap().report;
        assert_unrepaired(&report);
        routes(&report).contains(&Route::LowRank)
    };
    let (graphs, soft) = (molecules(5, [16; 900], 30), degree().bandwidth(6).lambda(0.01));
    assert!(planned(soft.clone(), &graphs));
    assert!(!planned(soft.clone().memory(900 * 900 * 8 + (1 << 20)), &graphs));
    assert!(!planned(soft.clone().tolerance(1e-11), &graphs) && !planned(soft, &graphs[..300]));
    assert!(!planned(Kernel::builder().bandwidth(3).attribute(Attribute::Label), &graphs));
}
