//! Cautions are given where they are true, and only there.

use susan_kernel::{Attribute, Caution, Convention, Device, EdgeKernel, Graph, Kernel, KernelBuilder};

fn kernel() -> KernelBuilder {
    Kernel::builder().device(Device::Cpu)
}

fn median_off_the_diagonal(builder: KernelBuilder, graphs: &[Graph]) -> f64 {
    let gram = builder.normalize(true).build().unwrap().fit(graphs).unwrap().gram().unwrap().values;
    let mut entries: Vec<f64> = gram.indexed_iter().filter(|((u, v), _)| u != v).map(|(_, &entry)| entry).collect();
    entries.sort_by(f64::total_cmp);
    entries[(entries.len() - 1) / 2]
}

#[test]
fn a_graph_without_walks_is_not_like_one_that_has_them() {
    let (lone, edge) = (Graph::from_edges(2, []).unwrap(), Graph::from_edges(2, [(0, 1)]).unwrap());
    for (other, normalize) in [(&lone, true), (&lone, false), (&Graph::from_edges(0, []).unwrap(), true)] {
        let kernel = kernel().min_length(1).normalize(normalize).build().unwrap();
        assert_eq!(kernel.fit(&[other.clone(), edge.clone()]).unwrap().gram().unwrap().report.cautions, []);
    }
}

#[test]
fn the_advice_on_a_high_median_names_the_median_that_following_it_gives() {
    for seed in 0..4 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut tree = |n: usize| {
            let labels: Vec<i64> = (0..n).map(|_| random.i64(0..3)).collect();
            Graph::from_edges(n, (1..n).map(|v| (random.usize(..v), v))).unwrap().with_labels(labels).unwrap()
        };
        let graphs: Vec<Graph> = (8..20).map(&mut tree).collect();
        let builder = kernel().lambda(0.06);
        let cautions =
            |builder: KernelBuilder| builder.build().unwrap().fit(&graphs).unwrap().gram().unwrap().report.cautions;
        for normalize in [false, true] {
            let found = cautions(builder.clone().normalize(normalize));
            let [Caution::MostlyAlike { median, without, .. }] = found[..] else { panic!("{found:?}") };
            assert!((median - median_off_the_diagonal(builder.clone(), &graphs)).abs() < 1e-5);
            assert!((without - median_off_the_diagonal(builder.clone().min_length(1), &graphs)).abs() < 1e-3);
        }
        assert_eq!(cautions(builder.min_length(1)), []);
    }
}

/// Phenol with these labels for its ring's bonds in turn and for a single bond, and perhaps its hydrogens.
fn phenol(ring: [i64; 2], single: i64, hydrogens: bool) -> Graph {
    let count = if hydrogens { 13 } else { 7 };
    let others = (6..count).map(|atom| (atom - 6, atom));
    let types = (0..count).map(|bond| if bond < 6 { ring[bond % 2] } else { single });
    let graph = Graph::builder(count, (0..6).map(|atom| (atom, (atom + 1) % 6)).chain(others)).edge_labels(types);
    graph.build().unwrap().with_labels([6, 6, 6, 6, 6, 6, 8].into_iter().chain([1; 6]).take(count)).unwrap()
}

#[test]
fn new_graphs_with_other_conventions_are_noticed_if_the_kernel_reads_the_difference() {
    let found = |builder: KernelBuilder, new: &Graph, fitted: &Graph| -> Vec<Convention> {
        let fitted = builder.lambda(0.01).build().unwrap().fit(std::slice::from_ref(fitted)).unwrap();
        let cautions = fitted.cross(std::slice::from_ref(new)).unwrap().report.cautions.into_iter();
        cautions
            .filter_map(|it| if let Caution::OtherConvention { convention } = it { Some(convention) } else { None })
            .collect()
    };
    let by_bonds = || kernel().edge_kernel(EdgeKernel::Delta);
    let aromatic = phenol([4, 4], 1, false);
    for (other, convention, without_reading) in [
        (phenol([4, 4], 1, true), Convention::Hydrogens, vec![Convention::Hydrogens]),
        (phenol([1, 2], 1, false), Convention::AromaticBonds, vec![]),
        (phenol([3, 3], 0, false), Convention::BondTypes, vec![]),
        (aromatic.clone().with_text_labels("CCCCCCO".matches(|_| true)).unwrap(), Convention::VertexLabels, vec![]),
    ] {
        assert_eq!(found(by_bonds(), &other, &aromatic), [convention]);
        assert_eq!(found(by_bonds(), &aromatic, &other), [convention]);
        assert_eq!(found(by_bonds(), &other, &other), []);
        assert_eq!(found(kernel().attribute(Attribute::Degree), &other, &aromatic), without_reading);
    }
    assert_eq!(found(kernel(), &phenol([4, 4], 1, true), &phenol([3, 3], 0, false)), [Convention::Hydrogens]);
    // It has no place for a hydrogen, and no ring to be aromatic.
    let dioxide =
        Graph::builder(3, [(0, 1), (0, 2)]).edge_labels([2, 2]).build().unwrap().with_labels([6, 8, 8]).unwrap();
    assert_eq!(found(by_bonds(), &dioxide, &phenol([1, 2], 1, true)), []);
}
