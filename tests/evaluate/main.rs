//! The evaluation's protocol. `python/tests/test_evaluate.py` holds its numbers to scikit-learn's and SciPy's.

#![cfg(feature = "evaluate")]

mod contenders;
mod train;

use std::assert_matches;

use fastrand::Rng;
use ndarray::{Array2, Array3, Axis, array};
use susan_kernel::evaluate::{Contender, Evaluation, EvaluationError, Metric, Protocol, Targets, Task, evaluate};
use susan_kernel::{Attribute, Error, Graph, Kernel, Monitor, Series};

/// Class 1 is denser.
fn random_set(seed: u64, count: usize) -> (Vec<Graph>, Vec<usize>) {
    let mut rng = Rng::with_seed(seed);
    let mut graph = |class: usize| {
        let n = rng.usize(6..12);
        let pairs = (0..n).flat_map(|u| (0..u).map(move |v| (u, v)));
        Graph::from_edges(n, pairs.filter(|_| rng.f64() < [0.25, 0.5][class]).collect::<Vec<_>>()).unwrap()
    };
    (0..count).map(|index| (graph(index % 2), index % 2)).unzip()
}

fn protocol(change: impl FnOnce(&mut Protocol)) -> Protocol {
    let mut protocol = Protocol::quick();
    change(&mut protocol);
    protocol
}

fn susan() -> [Contender; 1] {
    [Contender::kernel("susan", Kernel::builder())]
}

fn of_matrix(matrix: Array2<f64>, targets: &Targets, protocol: &Protocol) -> Result<Evaluation, EvaluationError> {
    let graphs = vec![Graph::from_edges(0, []).unwrap(); matrix.nrows()];
    evaluate(&graphs, targets, &[Contender::matrices("given", matrix.insert_axis(Axis(0)))], protocol)
}

#[test]
fn the_default_is_the_papers_protocol() {
    let paper = Protocol::default();
    let ends = |grid: &[f64]| (grid.len(), grid[0], grid[grid.len() - 1]);
    assert_eq!((paper.repeats, paper.test_share, paper.folds), (30, 0.2, 3));
    assert_eq!(
        [&paper.geometric_lambdas, &paper.exponential_lambdas, &paper.cs].map(|grid| ends(grid)),
        [(15, 1e-5, 1.0), (15, 1e-6, 5.0), (9, 1e-3, 1e5)]
    );
    assert_eq!(paper.bandwidths, [0, 1, 2, 3, 4, 5, 10, 15]);
}

#[test]
fn splits_partition_the_graphs_and_keep_every_class_in_proportion() {
    let mut rng = Rng::with_seed(1);
    for _ in 0..40 {
        let sizes: Vec<usize> =
            (0..rng.usize(2..6)).map(|class| rng.usize(if class < 2 { 12 } else { 1 }..30)).collect();
        let mut classes: Vec<usize> = sizes.iter().enumerate().flat_map(|(class, &size)| vec![class; size]).collect();
        rng.shuffle(&mut classes);
        let protocol = protocol(|p| {
            (p.folds, p.test_share, p.seed, p.cs) = (rng.usize(2..6), 0.1 + 0.3 * rng.f64(), rng.u64(..), vec![1.0])
        });
        let splits = of_matrix(Array2::eye(classes.len()), &Targets::classes(&classes), &protocol).unwrap().splits;
        assert_ne!(splits[0], splits[1]);
        for split in splits {
            let mut all = [split.train(), split.test.clone()].concat();
            all.sort_unstable();
            assert!(all.into_iter().eq(0..classes.len()));
            assert_eq!(split.test.len(), (protocol.test_share * classes.len() as f64).ceil() as usize);
            for (class, &size) in sizes.iter().enumerate() {
                let count = |graphs: &Vec<usize>| graphs.iter().filter(|&&graph| classes[graph] == class).count();
                assert!(
                    (count(&split.test) as f64 - (size * split.test.len()) as f64 / classes.len() as f64).abs() < 1.0
                );
                assert!(split.folds.iter().all(|fold| count(fold).abs_diff(count(&split.folds[0])) <= 1));
            }
        }
    }
}

#[test]
fn test_graphs_and_their_targets_never_influence_a_choice() {
    let (graphs, classes) = random_set(2, 60);
    let sizes: Vec<f64> = graphs.iter().map(|graph| graph.edge_count() as f64).collect();
    let contenders = [Contender::kernel("susan", Kernel::builder().series(Series::Exponential).tolerance(1e-12))];
    for seed in 0..3 {
        let protocol = protocol(|p| (p.repeats, p.seed, p.cs) = (1, seed, vec![0.1, 10.0, 1e3]));
        for regression in [false, true] {
            let targets =
                |sizes: &[f64]| if regression { Targets::numbers(sizes.to_vec()) } else { Targets::classes(&classes) };
            let before = evaluate(&graphs, &targets(&sizes), &contenders, &protocol).unwrap();
            let (mut graphs, mut sizes) = (graphs.clone(), sizes.clone());
            for (&place, other) in before.splits[0].test.iter().zip(random_set(seed + 50, 60).0) {
                (graphs[place], sizes[place]) = (other, -sizes[place]);
            }
            let after = evaluate(&graphs, &targets(&sizes), &contenders, &protocol).unwrap();
            let [before, after] = [&before.kernels[0], &after.kernels[0]];
            assert_eq!((before.chosen[0].setting, before.chosen[0].c), (after.chosen[0].setting, after.chosen[0].c));
            assert!(after.score.mean < before.score.mean);
        }
    }
}

#[test]
fn real_classes_are_found_and_shuffled_ones_score_at_chance() {
    let (graphs, mut classes) = random_set(3, 120);
    let score = |classes: &[usize]| {
        evaluate(&graphs, &Targets::classes(classes), &susan(), &Protocol::quick()).unwrap().kernels[0].score.mean
    };
    assert!(score(&classes) > 0.7);
    let mut rng = Rng::with_seed(4);
    let mut shuffled = |_| {
        rng.shuffle(&mut classes);
        score(&classes)
    };
    let chance = (0..12).map(&mut shuffled).sum::<f64>() / 12.0;
    assert!((chance - 0.5).abs() < 0.05, "{chance}");
}

#[test]
fn the_seed_decides_the_result_and_the_threads_do_not() {
    let (graphs, classes) = random_set(5, 50);
    let run = |threads, seed| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| evaluate(&graphs, &Targets::classes(&classes), &susan(), &protocol(|p| p.seed = seed))).unwrap()
    };
    assert_eq!(run(1, 7), run(3, 7));
    assert_ne!(run(1, 7).splits, run(1, 8).splits);
}

#[test]
fn diverging_lambdas_are_left_out_and_equal_bandwidths_tried_once() {
    // Degrees are 2 or 5, but for a lone vertex, so bands of 0 to 2 are alike. The cliques make r = 25.
    let ring = |n: usize| Graph::from_edges(n + 1, (0..n).map(|v| (v, (v + 1) % n))).unwrap();
    let clique = Graph::from_edges(6, (0..6).flat_map(|u| (0..u).map(move |v| (u, v)))).unwrap();
    let graphs: Vec<Graph> = (3..13).map(ring).chain(vec![clique; 10]).collect();
    let targets = Targets::classes((0..20).map(|index| index / 10));
    let run = |lambdas: &[f64]| {
        let kernel =
            Contender::kernel("degree", Kernel::builder().attribute(Attribute::Degree).lambdas(lambdas.to_vec()));
        evaluate(&graphs, &targets, &[kernel.bandwidths(vec![4, 0, 1, 2, 3])], &Protocol::quick())
    };
    let found = run(&[1.0, 0.01, 0.04, 0.039]).unwrap().kernels.remove(0);
    let tried: Vec<_> =
        found.grid.iter().map(|point| (point.setting.bandwidth.unwrap(), point.setting.lambda.unwrap())).collect();
    assert_eq!(tried, [(0, 0.01), (0, 0.039), (3, 0.01), (3, 0.039), (4, 0.01), (4, 0.039)]);
    assert_eq!(found.merged_bandwidths, [1, 2]);
    let left_out: Vec<f64> =
        found.left_out.iter().filter(|at| at.bandwidth == 3).flat_map(|at| at.lambdas.clone()).collect();
    assert_eq!(left_out, [0.04, 1.0]);
    assert!((found.left_out[0].bound.unwrap() - 0.04).abs() < 1e-9);
    assert_matches!(run(&[0.5, 1.0]), Err(EvaluationError::Kernel { error: Error::Diverges { .. }, .. }));
}

#[test]
fn fits_that_do_not_converge_are_counted_and_still_scored() {
    let (graphs, classes) = random_set(6, 60);
    let run = |most| {
        evaluate(&graphs, &Targets::classes(&classes), &susan(), &protocol(|p| p.max_iterations = most)).unwrap()
    };
    assert_eq!(run(None).kernels[0].unconverged_fits, 0);
    let starved = run(Some(3));
    let kernel = &starved.kernels[0];
    assert!(
        kernel.unconverged_fits > kernel.fits / 2 && kernel.metrics.values().all(|of| (0.0..=1.0).contains(&of.mean))
    );
    assert!(
        starved.to_string().contains(&format!("{} of {} fits did not converge", kernel.unconverged_fits, kernel.fits))
    );
}

#[test]
fn progress_covers_all_contenders_and_cancelling_ends_the_run() {
    let (graphs, classes) = random_set(7, 40);
    let (sender, seen) = std::sync::mpsc::channel();
    let watched = protocol(|p| p.monitor = Monitor::new().on_progress(move |at| sender.send(at).unwrap()));
    evaluate(&graphs, &Targets::classes(&classes), &[susan(), susan()].concat(), &watched).unwrap();
    assert!(seen.try_iter().max_by_key(|at| at.done).is_some_and(|at| at.done == at.total));
    watched.monitor.cancel();
    assert_eq!(evaluate(&graphs, &Targets::classes(&classes), &susan(), &watched), Err(EvaluationError::Cancelled));
}

#[test]
fn a_kernel_that_lacks_its_data_is_refused_before_any_other_is_run() {
    let (graphs, classes) = random_set(8, 20);
    let lacking = Contender::kernel("edges", Kernel::builder().edge_kernel(susan_kernel::EdgeKernel::Delta));
    let idle = protocol(|p| p.monitor = Monitor::new().on_progress(|_| panic!("work has begun")));
    let error =
        evaluate(&graphs, &Targets::classes(&classes), &[&susan()[..], &[lacking]].concat(), &idle).unwrap_err();
    assert!(error.to_string().starts_with("kernel \"edges\": the graph at index 0 has no edge labels"), "{error}");
}

#[test]
fn a_kernel_that_says_nothing_scores_the_baseline() {
    let targets = Targets::classes((0..50).map(|index| index % 5 < 2));
    for matrix in [Array2::ones((50, 50)), Array2::zeros((50, 50)), Array2::eye(50) * 1e300] {
        let found = of_matrix(matrix.clone(), &targets, &Protocol::quick()).unwrap();
        assert_eq!((found.kernels[0].score.mean, found.baseline.mean), (0.6, 0.6));
        assert!(!found.html("").contains("NaN"));
        let found = of_matrix(matrix, &Targets::numbers((0..50).map(f64::from)), &Protocol::quick()).unwrap();
        assert!((found.kernels[0].score.mean - found.baseline.mean).abs() < 1e-9);
    }
}

#[test]
fn targets_are_read_as_classes_or_numbers() {
    let parse = |texts: &[String], task| Targets::parse(&[], texts, task).map_err(|error| error.to_string());
    let words = |text: &str| text.split(',').map(String::from).collect::<Vec<_>>();
    assert_eq!(
        parse(&words("1,1.0,-0,0"), None),
        Ok(Targets::classes([1, 1, -1, -1].map(|c| if c > 0 { "1" } else { "-0" })))
    );
    assert_eq!(parse(&words("1,2.5,3"), None), Ok(Targets::numbers([1.0, 2.5, 3.0])));
    assert_eq!(parse(&words("1,2,2"), Some(Task::Regression)), Ok(Targets::numbers([1.0, 2.0, 2.0])));
    let ages: Vec<String> = (0..50).map(|index| (20 + index % 30).to_string()).collect();
    assert_eq!(parse(&ages, None).unwrap().task(), Task::Regression);
    assert_eq!(parse(&[ages.clone(), ages].concat(), None).unwrap().task(), Task::Classification);
    assert!(parse(&words("0.5,NA,0.7"), None).unwrap_err().contains("index 1 has the target \"NA\""));
    assert!(parse(&words("0,1,?,1"), None).unwrap_err().contains("`task = Task::Classification`"));
    assert!(parse(&words("1 234.5,2 001.5,7.5"), None).unwrap_err().contains("index 0"));
    assert_eq!(parse(&words("0,1,?"), Some(Task::Classification)), Ok(Targets::classes(["0", "1", "?"])));
    assert_eq!(parse(&words("+,-,0.5"), None), Ok(Targets::classes(["+", "-", "0.5"])));
    assert!(parse(&words("0,1,nan"), None).unwrap_err().contains("index 2 has no target"));
}

#[test]
fn what_cannot_be_evaluated_is_refused_with_the_reason() {
    let (eye, halves) = (Array2::<f64>::eye(20), Targets::classes((0..20).map(|index| index % 2)));
    let with = |place: (usize, usize), value| {
        let mut matrix = eye.clone();
        matrix[place] = value;
        of_matrix(matrix, &halves, &Protocol::quick())
    };
    let under = |change: fn(&mut Protocol)| of_matrix(eye.clone(), &halves, &protocol(change));
    let of = |targets: Targets| of_matrix(eye.clone(), &targets, &Protocol::quick());
    let given = |matrices: Array3<f64>| {
        evaluate(&random_set(0, 20).0, &halves, &[Contender::matrices("m", matrices)], &Protocol::quick())
    };
    for (outcome, words) in [
        (with((2, 3), f64::NAN), "entry (2, 3) is NaN"),
        (with((2, 3), 0.5), "symmetric"),
        (with((4, 4), -1.0), "no kernel"),
        (of_matrix(1.0 - &eye, &halves, &Protocol::quick()), "distances"),
        (given(array![[[1.0]]]), "there are 20 graphs"),
        (given(Array3::zeros((0, 20, 20))), "no matrix"),
        (under(|p| p.repeats = 0), "`repeats`"),
        (under(|p| p.folds = 1), "`folds`"),
        (under(|p| p.folds = 17), "too few"),
        (under(|p| p.test_share = f64::NAN), "`test_share`"),
        (under(|p| p.test_share = 0.99), "too few"),
        (under(|p| p.cs = vec![0.0]), "`cs`"),
        (under(|p| p.metric = Some(Metric::Rmse)), "`metric`"),
        (of(Targets::classes([0; 20])), "same target"),
        (of(Targets::classes(0..20)), "20 classes"),
        (of(Targets::classes((0..20).map(|index| index == 0))), "second largest class"),
        (of(Targets::classes([0, 1])), "2 targets"),
        (of(Targets::numbers([f64::INFINITY; 20])), "index 0"),
    ] {
        let message = outcome.unwrap_err().to_string();
        assert!(message.contains(words), "{message}");
    }
}

#[test]
fn lambdas_at_which_the_walks_underflow_are_left_out() {
    let (graphs, classes) = random_set(3, 20);
    let run = |lambdas: &[f64]| {
        let kernel = Contender::kernel("walks", Kernel::builder().min_length(1).lambdas(lambdas.to_vec()));
        evaluate(&graphs, &Targets::classes(classes.clone()), &[kernel.bandwidths(vec![1])], &Protocol::quick())
    };
    let found = run(&[1e-300, 1e-280, 0.001, 5.0]).unwrap().kernels.remove(0);
    assert_eq!(found.grid.iter().map(|point| point.setting.lambda).collect::<Vec<_>>(), [Some(0.001)]);
    assert_eq!(found.left_out.iter().map(|at| &at.lambdas[..]).collect::<Vec<_>>(), [&[5.0][..], &[1e-300, 1e-280]]);
    assert_matches!(run(&[1e-300]), Err(EvaluationError::Kernel { error: Error::Underflow { .. }, .. }));
}

#[test]
fn the_nearest_graphs_do_not_depend_on_the_tiles() {
    let (graphs, new) = (random_set(30, 45).0, random_set(31, 9).0);
    let fitted = Kernel::builder().series(Series::Exponential).tolerance(1e-12).build().unwrap().fit(&graphs).unwrap();
    for (new, first, count) in [(None, 0, 4), (None, 5, 1), (Some(&new[..]), 2, 100)] {
        let nearest = |side| fitted.tiles(new, first.., ..).unwrap().with_side(side).nearest(count, &[3]).unwrap().rows;
        for (tiled, whole) in nearest(7).iter().zip(nearest(100)) {
            assert!(tiled.len() == count.min(44) && tiled.iter().all(|near| near.column != 3));
            assert!(tiled.iter().zip(whole).all(|(a, b)| (a.distance - b.distance).abs() < 1e-4));
        }
    }
}
