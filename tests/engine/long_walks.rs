//! Series that would be long if they were summed term by term: right, and in few steps.

use fastrand::Rng;
use proptest::prelude::*;
use susan_kernel::{Attribute, Ends, Graph, Kernel, KernelBuilder, Matrix, Report, Route, Series};

use crate::devices::{assert_unrepaired, on_cpu, routes, tuned};
use crate::properties::to_graphs;
use crate::random::{self, Style, cases, molecules};

/// Every entry is held to the reference.
fn verified(builder: &KernelBuilder, graphs: &[Graph]) -> Report {
    let report = on_cpu(builder).build().unwrap().fit(graphs).unwrap().per_lambda().gram().unwrap().report;
    assert_unrepaired(&report);
    report
}

fn bound(builder: &KernelBuilder, graphs: &[Graph]) -> f64 {
    builder.clone().build().unwrap().spectral_radius(graphs).unwrap().map_or(1.0, |largest| 1.0 / largest.radius)
}

fn plain() -> KernelBuilder {
    Kernel::builder().attribute(Attribute::None)
}

fn directed(seed: u64, count: usize) -> Vec<Graph> {
    let mut rng = Rng::with_seed(seed);
    let graph = |_| {
        let arcs = Vec::from_iter((0..60).map(|_| (rng.usize(0..20), rng.usize(0..20))));
        Graph::builder(20, arcs).directed(true).build().unwrap().with_labels((0..20).map(|_| rng.i64(0..3))).unwrap()
    };
    (0..count).map(graph).collect()
}

proptest! {
    #![proptest_config(cases(60))]

    #[test]
    fn the_closed_form_is_right_near_the_bound(seed: u64) {
        let rng = &mut Rng::with_seed(seed);
        let style = Style { weighted: rng.bool(), ..Style::default() };
        let graphs = to_graphs(&random::graphs(rng, 4, 14, style));
        let builder = plain()
            .matrix([Matrix::Adjacency, Matrix::Normalized, Matrix::Transition][rng.usize(0..3)])
            .start(if rng.bool() { Ends::Given } else { Ends::Ones })
            .min_length(rng.usize(0..2))
            .normalize(rng.bool());
        let (share, tolerance) = [(0.85, 1e-11), (0.99, 1e-6), (0.99, 1e-3), (0.999, 1e-6)][rng.usize(0..4)];
        let bound = bound(&builder, &graphs);
        let report = verified(&builder.lambdas(vec![0.1 * bound, share * bound]).tolerance(tolerance), &graphs);
        prop_assert!(routes(&report).contains(&Route::ClosedForm), "{report:?}");
    }
}

#[test]
fn the_closed_form_near_the_bound_has_dozens_of_terms() {
    let (graphs, tuning) = (molecules(1, 10..40, 1), tuned(|tuning| tuning.count_work = true));
    for builder in [plain().matrix(Matrix::Normalized).lambda(0.9999), plain().marginalized(0.005)] {
        let report = verified(&builder.tuning(tuning), &graphs);
        let terms = report.work.iter().find(|(kind, _)| format!("{kind:?}") == "ClosedFormTerm").unwrap().1;
        assert!(routes(&report) == [Route::ClosedForm] && terms < 100.0 * report.pairs as f64, "{report:?}");
    }
}

#[test]
fn new_graphs_may_need_another_basis_than_the_fitted_ones() {
    let path = |n: usize| Graph::from_edges(n, (1..n).map(|v| (v - 1, v))).unwrap();
    let fitted = on_cpu(&plain().lambda(0.2499)).build().unwrap().fit(&[3, 7, 9].map(path)).unwrap();
    let cycle = Graph::builder(3, [(0, 1), (1, 2), (2, 0)]).directed(true).build().unwrap();
    // Their λρ is lower, higher, and of a matrix that is not self-adjoint.
    for new in [path(2), path(90), cycle, path(8)] {
        let report = fitted.cross(&[new]).unwrap().report;
        assert_unrepaired(&report);
        assert_eq!((routes(&report), report.verified), (vec![Route::ClosedForm], 3));
    }
}

#[test]
fn directed_graphs_near_the_bound_take_the_closed_form_or_stop_when_their_walks_fade() {
    let graphs = directed(2, 10);
    assert_eq!(routes(&verified(&plain().marginalized(0.01), &graphs)), [Route::ClosedForm]);
    let fitted = on_cpu(&Kernel::builder().marginalized(0.01)).build().unwrap().fit(&graphs[..5]).unwrap();
    let report = fitted.cross(&graphs[5..]).unwrap().report;
    assert_unrepaired(&report);
    assert!(report.most_steps < 40, "{report:?}");
}

#[test]
fn the_exponential_takes_far_fewer_steps_than_its_series_has_terms() {
    let (graphs, builder) = (molecules(3, 15..30, 2), Kernel::builder().series(Series::Exponential));
    for (lambda_rho, most_steps) in [(10.0, 9), (35.0, 15)] {
        let report = verified(&builder.clone().lambda(lambda_rho * bound(&builder, &graphs)), &graphs);
        assert!(report.most_steps <= most_steps, "{report:?}");
    }
}
