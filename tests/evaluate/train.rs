//! The trained model. `python/tests/test_predictors.py` holds its numbers to a Gaussian process in NumPy.

use std::assert_matches;

use approx::assert_abs_diff_eq;
use fastrand::Rng;
use ndarray::{Array1, Array2, Axis};
use susan_kernel::evaluate::{Metric, Targets};
use susan_kernel::train::{Predictor, Trainer, TrainingError};
use susan_kernel::{Attribute, Error, Expression, Graph, Kernel, Matrix, Monitor, OptionName, Series};

use crate::random_set;

/// Labelled trees, and a target that counts the edges between unequal labels, with noise of deviation 0.3.
fn trees(seed: u64, count: usize) -> (Vec<Graph>, Array1<f64>) {
    let mut rng = Rng::with_seed(seed);
    let tree = |_| {
        let labels: Vec<i64> = (0..rng.usize(3..11)).map(|_| rng.i64(0..3)).collect();
        let edges: Vec<_> = (1..labels.len()).map(|v| (rng.usize(v.saturating_sub(2)..v), v)).collect();
        let noise = 0.3 * ((0..12).map(|_| rng.f64()).sum::<f64>() - 6.0);
        let target = edges.iter().filter(|&&(u, v)| labels[u] != labels[v]).count() as f64 + noise;
        (Graph::from_edges(labels.len(), edges).unwrap().with_labels(labels).unwrap(), target)
    };
    let (graphs, targets): (_, Vec<f64>) = (0..count).map(tree).unzip();
    (graphs, targets.into())
}

fn train(trainer: Trainer, (graphs, targets): &(Vec<Graph>, Array1<f64>)) -> Predictor {
    trainer.train(graphs, &Targets::numbers(targets.to_vec())).unwrap()
}

fn rmse(errors: Array1<f64>) -> f64 {
    errors.pow2().mean().unwrap().sqrt()
}

#[test]
fn new_graphs_are_predicted_near_the_noise_and_inside_their_intervals() {
    let (set, (new, truth)) = (trees(0, 300), trees(1, 400));
    for trainer in [Trainer::default(), Trainer::default().landmarks(120).sample(150)] {
        let predictor = train(trainer, &set);
        let found = predictor.predict(&new).unwrap();
        let errors = &found.values - &truth;
        let held = (&errors / &found.deviations).mapv(|z| f64::from(z.abs() < 1.96)).mean().unwrap();
        let (tested, validated) = (rmse(errors), predictor.validation().scores[&Metric::Rmse]);
        assert!(tested < 0.55 && (0.9..0.99).contains(&held), "{tested} {held}");
        assert!((validated / tested - 1.0).abs() < 0.2, "{validated} {tested}");
        assert!(predictor.validation().baseline[&Metric::Rmse] > 1.5);
    }
}

#[test]
fn the_scores_of_a_rare_class_under_landmarks_are_those_of_new_graphs() {
    let classes = |(graphs, numbers): (Vec<Graph>, Array1<f64>)| (graphs, numbers.mapv(|number| number > 6.6));
    let ((graphs, known), (new, truth)) = (classes(trees(7, 1600)), classes(trees(8, 600)));
    let predictor = Trainer::default().landmarks(150).sample(300).train(&graphs, &Targets::classes(known)).unwrap();
    let found = predictor.predict(&new).unwrap().probabilities.column(1).to_owned();
    let of_class =
        |class: bool| found.iter().zip(&truth).filter(move |(_, is)| **is == class).map(|(chance, _)| chance);
    let in_order = of_class(true).flat_map(|rare| of_class(false).map(move |common| f64::from(rare > common)));
    let (tested, validated) =
        (Array1::from_iter(in_order).mean().unwrap(), predictor.validation().scores[&Metric::RocAuc]);
    assert!(tested > 0.95 && (validated - tested).abs() < 0.03, "{validated} {tested}");
    assert_abs_diff_eq!(found.mean().unwrap(), truth.mapv(f64::from).mean().unwrap(), epsilon = 0.02);
}

#[test]
fn tuning_beats_the_kernel_that_it_starts_from() {
    let set = trees(2, 150);
    let score = |trainer| train(trainer, &set).validation().scores[&Metric::Rmse];
    assert!(score(Trainer::default()) < 0.9 * score(Trainer::default().fix("kernel", None)));
}

#[test]
fn a_graph_unlike_all_others_has_a_large_deviation() {
    let predictor = train(Trainer::default(), &trees(3, 100));
    let clique = Graph::from_edges(12, (0..12).flat_map(|u| (0..u).map(move |v| (u, v)))).unwrap();
    let found = predictor.predict(&[trees(4, 1).0.remove(0), clique.with_labels(10..22).unwrap()]).unwrap();
    assert!(found.deviations[1] > 2.5 * found.deviations[0], "{}", found.deviations);
}

#[test]
fn a_prediction_depends_on_no_other_graph_on_no_unit_and_on_no_thread() {
    let ((graphs, targets), new) = (trees(5, 60), trees(6, 1100).0);
    let run = |threads, unit: f64| {
        let set = (graphs.clone(), (&targets + 7.0) * unit);
        train(Trainer::new(Kernel::builder().threads(threads)), &set)
    };
    let (predictor, last) = (run(1, 1.0), &new[1090..]);
    let (all, few) = (predictor.predict(&new).unwrap(), predictor.predict(last).unwrap());
    assert_eq!(run(3, 1.0).predict(last).unwrap().values, few.values);
    for unit in [1e-200, 1e50] {
        let scaled = run(2, unit).predict(last).unwrap();
        for (place, &value) in few.values.indexed_iter() {
            assert_abs_diff_eq!(all.values[1090 + place], value, epsilon = 1e-2);
            assert_abs_diff_eq!(scaled.values[place] / unit, value, epsilon = 1e-2);
            assert_abs_diff_eq!(scaled.deviations[place] / unit, few.deviations[place], epsilon = 1e-2);
        }
    }
}

#[test]
fn real_attributes_are_standardised() {
    let with_unit = |unit: f64| {
        let mut rng = Rng::with_seed(7);
        let graph = |graph: Graph| {
            let rows = Array2::from_shape_simple_fn((graph.vertex_count(), 2), || rng.f64());
            let target = rows.column(1).mapv(|x| (6.0 * x).sin()).sum();
            (graph.with_vertex_attributes((rows + 50.0) * ndarray::array![1.0 / unit, unit]).unwrap(), target)
        };
        let (graphs, targets): (_, Vec<f64>) = random_set(8, 80).0.into_iter().map(graph).unzip();
        train(Trainer::default(), &(graphs, targets.into())).validation().scores[&Metric::R2]
    };
    assert!(with_unit(1.0) > 0.9 && (with_unit(1e6) - with_unit(1.0)).abs() < 0.01);
}

#[test]
fn probabilities_are_calibrated_and_shuffled_classes_get_their_shares() {
    let ((graphs, mut classes), (new, truth)) = (random_set(9, 200), random_set(10, 600));
    let predict = |classes: &[usize]| {
        Trainer::default().train(&graphs, &Targets::classes(classes)).unwrap().predict(&new).unwrap()
    };
    let found = predict(&classes);
    found.probabilities.sum_axis(Axis(1)).for_each(|&sum| assert_abs_diff_eq!(sum, 1.0, epsilon = 1e-12));
    let right = (0..600).filter(|&graph| found.values[graph] == truth[graph] as f64).count() as f64 / 600.0;
    let sure = (0..600).map(|graph| found.probabilities[(graph, found.values[graph] as usize)]).sum::<f64>() / 600.0;
    assert!(right > 0.8 && (sure - right).abs() < 0.05, "{right} {sure}");
    Rng::with_seed(11).shuffle(&mut classes);
    assert!((predict(&classes).probabilities - 0.5).abs().mean().unwrap() < 0.08);
}

#[test]
fn shares_add_up_and_point_at_the_vertices_that_count() {
    let graphs = trees(12, 120).0;
    let twos = |graph: &Graph| graph.labels().unwrap().iter().filter(|&&label| label == 2).count() as f64;
    let set = (graphs.clone(), graphs.iter().map(twos).collect());
    for trainer in [Trainer::default(), Trainer::default().landmarks(60)] {
        let (predictor, mut new) = (train(trainer, &set), trees(13, 20).0);
        new.extend([Graph::from_edges(0, []).unwrap(), predictor.kernel().graphs().nth(5).unwrap().clone()]);
        let (found, explanations) = (predictor.predict(&new).unwrap(), predictor.explain(&new, 2).unwrap());
        let (together, same) = predictor.predict_and_explain(&new, 2).unwrap();
        assert_eq!(same, explanations);
        assert_eq!((&together.values, &together.deviations), (&found.values, &found.deviations));
        for ((graph, explanation), value) in new.iter().zip(explanations.iter().flatten()).zip(found.values) {
            assert_abs_diff_eq!(explanation.baseline + explanation.shares.iter().sum::<f64>(), value, epsilon = 1e-9);
            let shares = || graph.labels().into_iter().flatten().zip(&explanation.shares);
            for ((label, share), (other, others_share)) in shares().flat_map(|a| shares().map(move |b| (a, b))) {
                assert!(*label != 2 || *other == 2 || *share > others_share + 0.5, "{explanation:?}");
            }
        }
        let nearest = &explanations[21].as_ref().unwrap().neighbours;
        assert!(
            nearest[0].index == 5 && nearest[0].similarity > 0.9999 && nearest[1].similarity < nearest[0].similarity
        );
    }
}

#[test]
fn what_the_user_gives_is_kept() {
    let kernel =
        Kernel::builder().vertex_expression("delta(label, 0.4) * rbf(degree, 2)".parse::<Expression>().unwrap());
    let trainer = Trainer::new(kernel.lambda(0.25)).fix("vertex rbf(degree)", None).fix("noise", 0.125);
    let predictor = train(trainer.fix("start label=1", 3.0), &trees(14, 60));
    let parameters = predictor.kernel().parameters();
    let value = |name: &str| parameters.iter().find(|parameter| parameter.name == name).unwrap().value;
    assert_eq!(["lambda", "vertex rbf(degree)", "start label=1", "stop label=1"].map(value), [0.25, 2.0, 3.0, 3.0]);
    assert!(value("vertex delta(label)") != 0.4 && predictor.covariance().noise == 0.125);
    assert_eq!(value("start label=0"), value("stop label=0"));
}

#[test]
fn the_whole_family_can_be_trained() {
    let (set, sum) = (trees(15, 40), "0.5 * delta(label, 0.2) + linear(degree)".parse::<Expression>().unwrap());
    let kernel = Kernel::builder;
    for kernel in [
        kernel().series(Series::Geometric).matrix(Matrix::Adjacency),
        kernel().series(Series::Exponential).normalize(true),
        kernel().series(Series::Geometric).vertex_expression(sum),
        kernel().marginalized(0.3),
        kernel().attribute(Attribute::Label).core_framework(true),
    ] {
        let predictor = train(Trainer::new(kernel.clone()), &set);
        assert!(predictor.validation().scores[&Metric::R2] > 0.5, "{kernel:?}");
        assert!(predictor.explain(&set.0[..3], 1).unwrap().iter().all(Option::is_some));
    }
}

#[test]
fn sets_that_say_nothing_give_the_mean_and_its_spread() {
    let targets = Array1::from_iter((0..30).map(|graph| f64::from(graph % 3)));
    for graph in [Graph::from_edges(0, []), Graph::from_edges(1, []), Graph::from_edges(3, [(0, 1)])] {
        let set = (vec![graph.unwrap(); 30], targets.clone());
        let found = train(Trainer::default(), &set).predict(&set.0[..1]).unwrap();
        assert!((found.values[0] - 1.0).abs() < 0.05 && (found.deviations[0] - 0.82).abs() < 0.1, "{found:?}");
    }
}

#[test]
fn refusals_name_their_cause() {
    let (mut graphs, targets) = trees(16, 30);
    let (targets, bare) = (Targets::numbers(targets), Graph::from_edges(2, [(0, 1)]).unwrap());
    let refusal = |trainer: Trainer, graphs: &[Graph]| trainer.train(graphs, &targets).unwrap_err();
    for (trainer, option) in [
        (Trainer::default().fix("vertex delta(colour)", None), OptionName::Fix),
        (Trainer::default().fix("noise", f64::NAN), OptionName::Fix),
        (Trainer::default().fix("vertex delta(label)", 2.0), OptionName::VertexKernel),
        (Trainer::default().landmarks(0), OptionName::Landmarks),
        (Trainer::new(Kernel::builder().lambdas(vec![0.1, 0.2])), OptionName::Lambda),
    ] {
        let error = refusal(trainer, &graphs);
        assert!(
            matches!(error, TrainingError::Kernel(Error::InvalidOption { option: own, .. }) if own == option),
            "{error}"
        );
    }
    assert_matches!(refusal(Trainer::default(), &graphs[1..]), TrainingError::Targets(_));
    assert!(refusal(Trainer::new(Kernel::builder().memory(1000)), &graphs).to_string().contains("memory"));
    let monitor = Monitor::new();
    let cancels = monitor.clone().on_progress(move |_| monitor.cancel());
    assert_eq!(
        refusal(Trainer::new(Kernel::builder().monitor(cancels)), &graphs),
        TrainingError::Kernel(Error::Cancelled)
    );

    let predictor = Trainer::default().train(&graphs, &targets).unwrap();
    graphs[20] = bare;
    let found = predictor.predict(&graphs).unwrap();
    assert!(found.refused.len() == 1 && found.refused[0].index == 20 && found.values[20].is_nan());
    assert!(found.values.iter().filter(|value| value.is_nan()).count() == 1 && found.deviations[20].is_nan());
    assert_eq!(
        predictor.explain(&graphs[19..21], 0).unwrap().iter().map(Option::is_some).collect::<Vec<_>>(),
        [true, false]
    );
    let by_label = Trainer::new(Kernel::builder().vertex_expression(Expression::soft_delta("label", 0.5)));
    assert!(refusal(by_label, &graphs).to_string().contains("index 20"));
}
