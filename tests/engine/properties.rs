//! What holds for any graphs and any kernel.

use approx::assert_abs_diff_eq;
use fastrand::Rng;
use ndarray::{Array2, ArrayView2, Axis, s};
use proptest::prelude::*;
use susan_kernel::{
    Computed, Device, Error, Graph, InstructionSet, KernelBuilder, Route, RouteUse, Solver, Verify, VertexKernel,
};

use crate::devices::{assert_unrepaired, gpu_has_f64, on_cpu, on_every_device, on_gpu, on_gpu_at_times, routes, tuned};
use crate::kronecker::{Definition, Dense};
use crate::random::{self, Style, cases};

pub fn to_graphs(graphs: &[Dense]) -> Vec<Graph> {
    graphs.iter().map(Dense::to_graph).collect()
}

/// The kernel at a λ somewhere between negligible and 0.95 of the bound, and that λ.
pub fn with_lambda(rng: &mut Rng, kernel: &Definition, graphs: &[Graph], signed: bool) -> Option<(KernelBuilder, f64)> {
    let automatic = match kernel.builder().build().unwrap().fit(graphs) {
        // The marginalized kernel fixes λ, which a linear kernel or a shape can make diverge.
        Err(Error::Diverges { .. }) if kernel.marginalized.is_some() => return None,
        fitted => fitted.unwrap().settings().lambdas[0],
    };
    let lambda = automatic * [1e-7, 0.1, 0.5, 1.0, 1.0, 1.4, 1.8][rng.usize(0..7)];
    // A long exponential series with signs loses its digits in the definition too.
    let lambda = lambda * if kernel.exponential && !signed && rng.u8(0..4) == 0 { 12.0 } else { 1.0 };
    Some(if kernel.marginalized.is_some() {
        (kernel.builder(), automatic)
    } else {
        (kernel.builder().lambda(lambda), lambda)
    })
}

/// The kernel in every way that it can be computed, each with the route that this forces, if any.
fn ways(rng: &mut Rng, builder: &KernelBuilder) -> Vec<(KernelBuilder, Option<Route>)> {
    let (cpu, portable) = (on_cpu(builder), [InstructionSet::Portable, InstructionSet::PortableWide][rng.usize(0..2)]);
    let mut ways = vec![(cpu.clone(), None), (builder.clone().device(Device::Reference), Some(Route::Reference))];
    for route in [Route::Sparse, Route::Words, Route::LowRank] {
        ways.push((cpu.clone().tuning(tuned(|tuning| tuning.route = Some(route))), Some(route)));
    }
    // With a low limit, these graphs are treated as large ones are.
    for (instruction_set, threaded_entries) in [(portable, usize::MAX), (InstructionSet::Best, 4)] {
        let mut tuning = tuned(|tuning| tuning.route = Some(Route::Packed));
        (tuning.instruction_set, tuning.threaded_entries) = (instruction_set, threaded_entries);
        ways.push((cpu.clone().tuning(tuning), Some(Route::Packed)));
    }
    ways.extend(on_gpu_at_times(rng, builder).map(|(builder, route)| (builder, Some(route))));
    let iterative = [Solver::ConjugateGradients, Solver::Taylor, Solver::FixedPoint].map(|solver| (solver, None));
    let dense = [Solver::Spectral, Solver::Sylvester, Solver::Direct].map(|solver| (solver, Some(Route::Dense)));
    let by_solver = iterative.into_iter().chain(dense).map(|(solver, route)| (cpu.clone().solver(solver), route));
    ways.extend(by_solver.filter(|(builder, _)| builder.clone().build().is_ok()));
    ways
}

/// Whether some pairs went where forcing a route must send them.
fn obeys(used: &RouteUse, forced: Route, kernel: &Definition) -> bool {
    let has_features = matches!(kernel.vertex_kernel, Some(VertexKernel::Linear | VertexKernel::Rbf(_)));
    // What is left of an expression beside its hard factors keeps it from the sparse route.
    let may_be_soft = kernel.expressions.iter().any(Option::is_some);
    match forced {
        Route::Sparse if may_be_soft => [forced, Route::Packed].contains(&used.route),
        // Not all adapters have f64, and the closed form and the Cartesian product are for the CPU.
        _ if forced.is_on_gpu() && !used.route.is_on_gpu() => {
            used.f64 && (!gpu_has_f64() || [Route::ClosedForm, Route::Cartesian].contains(&used.route))
        }
        // Many fields leave no room for the resident route.
        Route::GpuResident if may_be_soft => used.route.is_on_gpu(),
        _ if forced.is_on_gpu() => used.route == forced,
        Route::Reference | Route::Dense => used.route == forced,
        // It leaves the pairs that its bounds do not certify, and all under a tight tolerance.
        Route::LowRank => [Route::LowRank, Route::Packed, Route::Sparse, Route::Cartesian].contains(&used.route),
        _ if kernel.cartesian => used.route == Route::Cartesian,
        Route::Sparse if has_features => used.route == Route::Packed,
        // Words leave the pairs that they are too short for.
        Route::Words => [Route::Words, Route::Packed, Route::Sparse].contains(&used.route),
        _ => used.route == forced,
    }
}

/// Returns the routes that were taken.
pub fn assert_equals_definition(
    seed: u64,
    kernel: fn(&mut Rng) -> Definition,
    style: fn(&mut Rng) -> Style,
) -> Vec<Route> {
    let rng = &mut Rng::with_seed(seed);
    let (kernel, style) = (kernel(rng), style(rng));
    let dense = random::graphs(rng, 3, 6, style);
    let (graphs, mut taken) = (to_graphs(&dense), Vec::new());
    let Some((builder, lambda)) = with_lambda(rng, &kernel, &graphs, kernel.is_signed(&dense)) else { return taken };
    let expected = kernel.expected(&dense, lambda);
    let rounding = Definition { tolerance: 0.0, ..kernel.clone() }.expected(&dense, lambda);
    for (index, (builder, forced)) in ways(rng, &builder).into_iter().enumerate() {
        match builder.build().unwrap().fit(&graphs).and_then(|fitted| fitted.gram()) {
            Ok(Computed { values, report, .. }) => {
                // The bound is at most the tolerance, so this holds the values to both.
                let what = (&kernel, style, &report);
                assert_unrepaired(&report);
                expected.tightened(&rounding, report.error_bound / kernel.tolerance).assert_holds(values.view(), &what);
                assert_eq!(values, values.t());
                let is_obeyed = |forced| report.routes.iter().all(|used| obeys(used, forced, &kernel));
                assert!(forced.is_none_or(is_obeyed), "{forced:?} was forced: {what:?}");
                taken.extend(routes(&report));
            }
            Err(Error::UnsuitableGraph { problem, .. }) if problem.contains("not symmetric") => {}
            Err(Error::TermsCancel { graph, .. })
                if kernel.is_signed(&dense) && kernel.cancels(&dense[graph.index], lambda) => {}
            Err(error) => panic!("{error}\n{kernel:?} {style:?} at {lambda}, setting {index}"),
        }
    }
    taken
}

/// Some routes may leave pairs to others, and must not leave them all.
#[test]
fn the_random_cases_reach_every_route() {
    let taken: Vec<Route> =
        (0..30).flat_map(|seed| assert_equals_definition(seed, random::core_kernel, |_| Style::default())).collect();
    let on_cpu = [Route::ClosedForm, Route::Words, Route::Packed, Route::Sparse, Route::Dense, Route::Reference];
    for route in on_cpu.into_iter().chain([Route::LowRank]) {
        assert!(taken.iter().filter(|&&other| other == route).count() >= 3, "{route}");
    }
    assert_eq!(taken.iter().any(|route| route.is_on_gpu()), on_gpu(&KernelBuilder::default()).is_some());
}

fn gram_of(builder: &KernelBuilder, graphs: &[Graph]) -> Array2<f64> {
    let gram = builder.clone().build().unwrap().fit(graphs).unwrap().gram().unwrap();
    assert_unrepaired(&gram.report);
    gram.values
}

/// Two results that each keep the promise differ by at most twice the tolerance.
#[track_caller]
fn assert_same(a: ArrayView2<'_, f64>, b: ArrayView2<'_, f64>, kernel: &Definition) {
    assert_eq!(a.dim(), b.dim());
    for (a, b) in a.iter().zip(b) {
        assert_abs_diff_eq!(a, b, epsilon = kernel.tolerance * if kernel.normalize { 4.0 } else { 2.0 * a.abs() });
    }
}

/// A core kernel with automatic λ on the CPU or the GPU, and graphs that fill more than one strip.
fn setting(seed: u64) -> (Rng, Definition, KernelBuilder, Vec<Dense>) {
    let mut rng = Rng::with_seed(seed);
    let kernel = random::core_kernel(&mut rng);
    let builder = on_gpu(&kernel.builder()).filter(|_| rng.bool()).unwrap_or_else(|| on_cpu(&kernel.builder()));
    let style = Style { weighted: rng.bool(), ..Style::default() };
    let graphs = random::graphs(&mut rng, 12, 14, style);
    let tuning = tuned(|tuning| (tuning.strip_vertices, tuning.shader_safeguards) = (32, rng.bool()));
    (rng, kernel, builder.tuning(tuning), graphs)
}

proptest! {
    #![proptest_config(cases(100))]

    #[test]
    fn every_backend_equals_the_kronecker_system(seed: u64) {
        assert_equals_definition(seed, random::core_kernel, |rng| Style { weighted: rng.bool(), ..Style::default() });
    }
}

proptest! {
    #![proptest_config(cases(400))]

    #[test]
    fn every_combination_of_options_equals_the_kronecker_system(seed: u64) {
        assert_equals_definition(seed, random::family_kernel, Style::random);
    }
}

proptest! {
    #![proptest_config(cases(24))]

    #[test]
    fn vertex_order_does_not_matter(seed: u64) {
        let (mut rng, kernel, builder, graphs) = setting(seed);
        let permuted: Vec<Dense> = graphs.iter().map(|graph| graph.permuted(&mut rng)).collect();
        assert_same(gram_of(&builder, &to_graphs(&graphs)).view(), gram_of(&builder, &to_graphs(&permuted)).view(), &kernel);
    }

    #[test]
    fn gram_matrices_are_symmetric_and_positive_semi_definite(seed: u64) {
        let (_, kernel, builder, graphs) = setting(seed);
        let mut gram = gram_of(&builder, &to_graphs(&graphs));
        prop_assert_eq!(&gram, &gram.t());
        // Cholesky's pivots stay positive once the allowed error is added to the diagonal.
        let room = 1.0 + 2.0 * kernel.tolerance * gram.nrows() as f64;
        gram.diag_mut().mapv_inplace(|own| own * room + 1e-300);
        for pivot in 0..gram.nrows() {
            prop_assert!(gram[(pivot, pivot)] > 0.0);
            let column = gram.column(pivot).to_owned().insert_axis(Axis(1));
            gram -= &(column.dot(&column.t()) / column[(pivot, 0)]);
        }
    }

    #[test]
    fn blocks_pairs_and_the_diagonal_equal_their_slices(seed: u64) {
        let (mut rng, kernel, builder, graphs) = setting(seed);
        let fitted = builder.build().unwrap().fit(&to_graphs(&graphs)).unwrap();
        let (gram, count) = (fitted.gram().unwrap().values, graphs.len());
        let [rows, columns] = [(); 2].map(|()| rng.usize(0..=count / 2)..rng.usize(count / 2..=count));
        assert_same(fitted.block(rows.clone(), columns.clone()).unwrap().values.view(), gram.slice(s![rows, columns]), &kernel);
        assert_same(fitted.diagonal().unwrap().values.insert_axis(Axis(0)).view(), gram.diag().insert_axis(Axis(0)), &kernel);
        let pairs: Vec<_> = (0..20).map(|_| (rng.usize(0..count), rng.usize(0..count))).collect();
        let picked = Array2::from_shape_fn((1, pairs.len()), |(_, at)| gram[pairs[at]]);
        assert_same(fitted.pairs(&pairs).unwrap().values.insert_axis(Axis(0)).view(), picked.view(), &kernel);
    }

    #[test]
    fn rows_against_the_fitted_set_equal_the_training_matrix_under_automatic_lambda(seed: u64) {
        let (_, kernel, builder, graphs) = setting(seed);
        let graphs = to_graphs(&graphs);
        let cross = builder.clone().build().unwrap().fit(&graphs).unwrap().cross(&graphs[3..8]).unwrap();
        prop_assert!(cross.refused.is_empty());
        assert_same(cross.values.view(), gram_of(&builder, &graphs).slice(s![3..8, ..]), &kernel);
    }

    #[test]
    fn a_list_of_lambdas_equals_each_alone(seed: u64) {
        let (_, kernel, builder, graphs) = setting(seed);
        let graphs = to_graphs(&graphs);
        let automatic = builder.clone().build().unwrap().fit(&graphs).unwrap().settings().lambdas[0];
        let lambdas = [1e-5, 1.7, 0.1, 1.0].map(|share| share * automatic);
        let all = builder.clone().lambdas(lambdas.to_vec()).build().unwrap().fit(&graphs).unwrap().per_lambda().gram().unwrap();
        for (lambda, matrix) in lambdas.into_iter().zip(all.values.outer_iter()) {
            assert_same(matrix, gram_of(&builder.clone().lambda(lambda), &graphs).view(), &kernel);
        }
    }

    #[test]
    fn the_number_of_threads_changes_no_bit(seed: u64) {
        let (_, _, builder, graphs) = setting(seed);
        let [one, five] = [1, 5].map(|threads| gram_of(&builder.clone().device(Device::Cpu).verify(Verify::Off).threads(threads), &to_graphs(&graphs)));
        prop_assert_eq!(one, five);
    }

    #[test]
    fn lambda_is_refused_from_the_bound_on_and_accepted_below(seed: u64) {
        let rng = &mut Rng::with_seed(seed);
        let kernel = Definition { exponential: false, tolerance: 1e-6, per_visit: rng.bool(), ..random::core_kernel(rng) };
        let style = Style { directed: false, ..Style::random(rng) };
        let dense = random::graphs(rng, 3, 6, style);
        // Gelfand's formula, by squaring.
        let radius = |graph: &Dense| {
            let (mut power, mut log) = (kernel.system(graph, graph).0, 0.0);
            for squarings in 0..40 {
                let norm = power.abs().sum().max(f64::MIN_POSITIVE);
                log += norm.ln() / 2f64.powi(squarings);
                power = (&power / norm).dot(&(&power / norm));
            }
            log.exp()
        };
        let (graphs, radius) = (to_graphs(&dense), dense.iter().map(radius).fold(0.0, f64::max));
        prop_assume!(radius > 1e-100);
        let fit = |share: f64| on_cpu(&kernel.builder()).lambda(share / radius).build().unwrap().fit(&graphs);
        let Err(Error::Diverges { bound, .. }) = fit(1.000_001) else { panic!("a diverging λ was accepted") };
        assert_abs_diff_eq!(bound * radius, 1.0, epsilon = 1e-8);
        assert_unrepaired(&fit(0.9999).unwrap().gram().unwrap().report);
    }

    #[test]
    fn the_public_product_is_the_kronecker_product(seed: u64) {
        let rng = &mut Rng::with_seed(seed);
        let kernel = Definition { per_visit: false, marginalized: None, cartesian: false, core_framework: false, ..random::family_kernel(rng) };
        let style = Style::random(rng);
        let dense = random::graphs(rng, 3, 11, style);
        let graphs = to_graphs(&dense);
        let xs: Vec<_> = graphs.windows(2).map(|pair| Array2::from_shape_fn((pair[0].vertex_count(), pair[1].vertex_count()), |_| rng.f64() - 0.5)).collect();
        let batch: Vec<_> = graphs.windows(2).zip(&xs).map(|(pair, x)| (&pair[0], &pair[1], x.view())).collect();
        let guarded = on_gpu(&kernel.builder().tuning(tuned(|tuning| tuning.shader_safeguards = true)));
        for builder in on_every_device(&kernel.builder()).into_iter().chain(guarded) {
            let products = builder.build().unwrap().banded_products(&batch).unwrap();
            for ((pair, x), product) in dense.windows(2).zip(&xs).zip(products) {
                let w = kernel.system(&pair[0], &pair[1]).0;
                let error = (w.dot(&x.flatten()) - product.flatten()).abs().sum();
                prop_assert!(error <= 1e-6 * w.abs().sum() + 1e-12, "{error} {kernel:?}");
            }
        }
    }
}
