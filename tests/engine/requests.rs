//! A fitted kernel inside a larger program.

use std::assert_matches;
use std::sync::{Arc, Mutex};

use ndarray::s;
use susan_kernel::{Error, Kernel, Monitor, Verify};

use crate::devices::{on_every_device, tuned};
use crate::examples::{clique, cycle};
use crate::random::molecules;

#[test]
fn a_new_graph_is_refused_by_itself() {
    let label = |graph: susan_kernel::Graph| graph.clone().with_labels(vec![0; graph.vertex_count()]).unwrap();
    for builder in on_every_device(&Kernel::builder()) {
        let fitted = builder.build().unwrap().fit(&[label(cycle(4)), label(cycle(5))]).unwrap();
        let cross = fitted.cross(&[label(cycle(3)), label(clique(5)), cycle(3), label(cycle(4))]).unwrap();
        let [diverging, unlabelled] = &cross.refused[..] else { panic!("{:?}", cross.refused) };
        assert!(
            matches!(&diverging.error, Error::Diverges { bound, graph, .. } if (bound - 0.0625).abs() < 1e-9 && graph.index == 1 && graph.new)
        );
        assert!(matches!(unlabelled.error, Error::UnsuitableGraph { .. }) && unlabelled.index == 2);
        let blank: Vec<bool> =
            cross.values.rows().into_iter().map(|row| row.iter().all(|value| value.is_nan())).collect();
        assert_eq!(blank, [false, true, true, false]);
        approx::assert_relative_eq!(cross.values[(3, 1)], 20.0 / (1.0 - 4.0 * 0.12), max_relative = 1e-6);
    }
}

#[test]
fn empty_sets_and_ranges_give_empty_matrices() {
    let kernel = Kernel::builder().build().unwrap();
    assert_eq!(kernel.fit(&[]).unwrap().gram().unwrap().values.dim(), (0, 0));
    let fitted = kernel.fit(&[cycle(3)]).unwrap();
    assert_eq!(
        (fitted.cross(&[]).unwrap().values.dim(), fitted.block(.., 1..).unwrap().values.dim()),
        ((0, 1), (1, 0))
    );
    assert_eq!(fitted.pairs(&[]).unwrap().values.len(), 0);
}

#[test]
fn progress_reaches_its_total_on_the_callers_pool() {
    let pool = Arc::new(rayon::ThreadPoolBuilder::new().num_threads(3).thread_name(|_| "mine".into()).build().unwrap());
    for builder in on_every_device(&Kernel::builder().thread_pool(pool)) {
        let seen = Arc::new(Mutex::new(Vec::new()));
        let log = seen.clone();
        let monitor = Monitor::new().on_progress(move |at| {
            log.lock().unwrap().push((at.done, at.total, std::thread::current().name() == Some("mine")))
        });
        builder.monitor(monitor).build().unwrap().fit(&molecules(13, 10..50, 3)).unwrap().gram().unwrap();
        let seen = seen.lock().unwrap();
        assert!(seen.len() > 1 && seen.iter().all(|&(_, total, on_pool)| total == 820 && on_pool));
        assert_eq!(seen.iter().map(|at| at.0).max(), Some(820));
    }
}

#[test]
fn cancelling_stops_one_run_and_spoils_no_other() {
    for builder in on_every_device(&Kernel::builder().tuning(tuned(|tuning| tuning.batch_pairs = 10))) {
        let fitted = builder.verify(Verify::Off).threads(2).build().unwrap().fit(&molecules(14, 10..60, 3)).unwrap();
        let monitor = Monitor::new();
        let handle = monitor.clone();
        assert_eq!(
            fitted.with_monitor(monitor.on_progress(move |_| handle.cancel())).gram().unwrap_err(),
            Error::Cancelled
        );
        assert_eq!(fitted.gram().unwrap().report.pairs, 50 * 51 / 2);
    }
}

#[test]
fn several_threads_compute_on_one_kernel_at_once() {
    let graphs = molecules(15, 5..35, 3);
    for builder in on_every_device(&Kernel::builder()) {
        let fitted = builder.build().unwrap().fit(&graphs).unwrap();
        let results: Vec<_> = std::thread::scope(|scope| {
            let threads: Vec<_> =
                (0..6).map(|_| scope.spawn(|| (fitted.gram().unwrap(), fitted.cross(&graphs[..2]).unwrap()))).collect();
            threads.into_iter().map(|thread| thread.join().unwrap()).collect()
        });
        for (gram, cross) in &results {
            crate::devices::assert_unrepaired(&gram.report);
            assert_eq!((&gram.values, &cross.values), (&results[0].0.values, &results[0].1.values));
        }
    }
}

#[test]
fn tiles_fill_the_matrix_once_and_can_start_anywhere() {
    let graphs = molecules(23, 4..27, 3);
    let fitted = Kernel::builder().lambdas(vec![0.01, 0.04]).build().unwrap().fit(&graphs).unwrap();
    for (new, rows, columns) in [(None, 0..23, 0..23), (None, 3..20, 5..23), (Some(&graphs[..]), 2..9, 2..9)] {
        let tiles = fitted.tiles(new, rows, columns).unwrap().with_side(5);
        let (whole, mut filled, mut seen) =
            (tiles.compute().unwrap().values, ndarray::Array3::<f64>::zeros(tiles.shape()), Vec::new());
        let take = |tile: susan_kernel::Tile| {
            filled.slice_mut(s![.., tile.rows.clone(), tile.columns.clone()]).scaled_add(1.0, &tile.values);
            if tile.mirrored {
                filled
                    .slice_mut(s![.., tile.columns, tile.rows])
                    .scaled_add(1.0, &tile.values.permuted_axes([0, 2, 1]));
            }
            Ok::<(), Error>(())
        };
        tiles.for_each(0, take).unwrap();
        assert!((filled / whole).iter().all(|ratio| (ratio - 1.0).abs() < 2e-6));
        let note = |tile: susan_kernel::Tile| {
            seen.push(tile.index);
            Ok::<(), Error>(())
        };
        tiles.for_each(2, note).unwrap();
        assert!(seen.into_iter().eq(2..tiles.count()));
    }
}

#[test]
fn fitting_can_skip_the_graphs_that_it_would_fail_on() {
    let graphs = [cycle(4), clique(6), cycle(5)];
    let fitted = Kernel::builder().lambda(0.1).skip_refused(true).build().unwrap().fit(&graphs).unwrap();
    assert_matches!(fitted.refused()[..], [susan_kernel::Refusal { index: 1, error: Error::Diverges { .. }, .. }]);
    let (gram, pairs) = (fitted.gram().unwrap().values, fitted.pairs(&[(1, 0), (2, 0)]).unwrap().values);
    assert!(
        gram.indexed_iter().all(|((row, column), value)| value.is_nan() == (row == 1 || column == 1))
            && pairs[0].is_nan()
    );
    approx::assert_relative_eq!(gram[(0, 2)], 20.0 / 0.6, max_relative = 1e-6);
    approx::assert_relative_eq!(pairs[1], 20.0 / 0.6, max_relative = 1e-6);
}
