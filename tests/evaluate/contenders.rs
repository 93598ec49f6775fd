//! The trained model and the subtree kernel as contenders, kernels of any scale, and the caller's own splits.

use std::collections::BTreeSet;

use fastrand::Rng;
use ndarray::Array2;
use susan_kernel::evaluate::{Contender, Protocol, Split, Targets, evaluate};
use susan_kernel::train::Trainer;
use susan_kernel::{Attribute, Graph, Kernel, VertexKernel};

use crate::{of_matrix, protocol, random_set};

#[test]
fn the_model_never_sees_a_test_target() {
    let (graphs, _) = random_set(20, 50);
    let mut sizes: Vec<f64> = graphs.iter().map(|graph| graph.edge_count() as f64).collect();
    let run = |sizes: &[f64]| {
        let model = [Contender::model("model", Trainer::default())];
        evaluate(&graphs, &Targets::numbers(sizes.to_vec()), &model, &protocol(|p| p.repeats = 1)).unwrap()
    };
    let before = run(&sizes);
    before.splits[0].test.iter().for_each(|&graph| sizes[graph] *= -1.0);
    assert_eq!(run(&sizes).kernels[0].predictions, before.kernels[0].predictions);
    assert!(before.kernels[0].score.mean > 0.95 && before.kernels[0].deviations[0].len() == 10);
    assert_eq!(before.html("").matches("predicted as").count(), 10);
}

#[test]
fn only_a_kernel_that_is_not_normalised_sees_the_size_of_a_ring() {
    let graphs: Vec<Graph> = (3..43).map(|n| Graph::from_edges(n, (0..n).map(|v| (v, (v + 1) % n))).unwrap()).collect();
    let both = |contender: Contender| [contender.clone(), contender.normalize(false)];
    let contenders = [both(Contender::kernel("walks", Kernel::builder())), both(Contender::subtree("wl"))].concat();
    let found = evaluate(&graphs, &Targets::numbers((3..43).map(f64::from)), &contenders, &Protocol::quick()).unwrap();
    assert_eq!(Vec::from_iter(found.kernels.iter().map(|kernel| kernel.score.mean > 0.99)), [false, true, false, true]);
}

#[test]
fn the_grid_of_lambda_follows_the_kernels_scale() {
    let (graphs, classes) = random_set(21, 40);
    let lambdas = |unit: f64| {
        let with =
            |graph: &Graph| graph.clone().with_vertex_attributes(Array2::from_elem((graph.vertex_count(), 1), unit));
        let graphs: Vec<Graph> = graphs.iter().map(with).collect::<Result<_, _>>().unwrap();
        let kernel = Kernel::builder().attribute(Attribute::None).vertex_kernel(VertexKernel::Linear);
        let found =
            evaluate(&graphs, &Targets::classes(&classes), &[Contender::kernel("", kernel)], &Protocol::quick());
        Vec::from_iter(found.unwrap().kernels[0].grid.iter().map(|point| point.setting.lambda.unwrap() * unit.powi(4)))
    };
    let usual = lambdas(1.0);
    for scaled in [lambdas(1e3), lambdas(1e-3)] {
        assert!(scaled.len() == 3 && (0.4..2.5).contains(&(scaled[2] / usual[2])), "{scaled:?} {usual:?}");
    }
}

#[test]
fn a_group_stays_in_one_part() {
    let mut rng = Rng::with_seed(22);
    for seed in 0..20 {
        let groups: Vec<usize> = (0..90).map(|_| rng.usize(0..6) * rng.usize(0..9)).collect();
        let by_group = protocol(|p| (p.groups, p.seed, p.cs) = (Some(groups.clone()), seed, vec![1.0]));
        for split in of_matrix(Array2::eye(90), &Targets::numbers((0..90).map(f64::from)), &by_group).unwrap().splits {
            let parts = || split.folds.iter().chain([&split.test]);
            let count = |graphs: &[usize]| BTreeSet::from_iter(graphs.iter().map(|&graph| groups[graph])).len();
            assert_eq!(parts().map(|part| count(part)).sum::<usize>(), count(&Vec::from_iter(0..90)));
            assert!(parts().map(Vec::len).sum::<usize>() == 90 && split.test.len() >= 12);
        }
    }
}

#[test]
fn given_splits_are_kept_completed_or_refused() {
    let run = |splits: Vec<Split>| {
        of_matrix(
            Array2::eye(20),
            &Targets::classes((0..20).map(|graph| graph % 2)),
            &protocol(|p| p.splits = Some(splits)),
        )
    };
    let found = run(vec![Split::new(vec![3, 0], Vec::new()), Split::new(vec![1, 2], vec![(8..20).collect()])]).unwrap();
    assert_eq!((&found.splits[0].test[..], found.splits[0].train().len()), (&[0, 3][..], 18));
    assert_eq!(found.splits[1].train(), Vec::from_iter(8..20));
    assert_eq!(run(found.splits.clone()).unwrap(), found);
    for (split, says) in [
        (Split::new(vec![20], Vec::new()), "outside the 20 graphs"),
        (Split::new(vec![1], vec![(1..20).collect()]), "graph 1 twice"),
        (Split::new(Vec::new(), Vec::new()), "0 test graphs"),
        (Split::new((0..20).collect(), Vec::new()), "0 training"),
    ] {
        assert!(run(vec![split]).unwrap_err().to_string().contains(says), "{says}");
    }
}
