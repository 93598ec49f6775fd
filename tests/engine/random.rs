//! Seeded graphs and kernels.

use fastrand::Rng;
use ndarray::Array2;
use proptest::test_runner::{Config, RngSeed};
use susan_kernel::{Attribute, EdgeKernel, Ends, Expression, FieldName, Graph, Matrix, VertexKernel};

use crate::kronecker::{Definition, Dense};

/// `PROPTEST_CASES` and `PROPTEST_RNG_SEED` make a longer or another search.
pub fn cases(count: u32) -> Config {
    let mut config = Config { failure_persistence: None, max_shrink_iters: 0, ..Config::default() };
    if std::env::var_os("PROPTEST_CASES").is_none() {
        config.cases = count;
    }
    if config.rng_seed == RngSeed::Random {
        config.rng_seed = RngSeed::Fixed(2021);
    }
    config
}

/// What a set's graphs are like.
#[derive(Clone, Copy, Debug, Default)]
pub struct Style {
    pub weighted: bool,
    pub signed: bool,
    pub directed: bool,
}

impl Style {
    pub fn random(rng: &mut Rng) -> Self {
        let weighted = rng.bool();
        Self { weighted, signed: weighted && rng.u8(0..3) == 0, directed: rng.u8(0..4) == 0 }
    }
}

/// A graph with every kind of data. Values come from short lists, and half of the graphs are two linked
/// copies of one half, so that lumping has work to do; one changed value then often spoils the symmetry.
pub fn graph(rng: &mut Rng, most_vertices: usize, style: Style) -> Dense {
    let (n, density) = (rng.usize(0..=most_vertices), rng.f64() * 4.0 / most_vertices.max(4) as f64);
    let period = if n % 2 == 0 && rng.bool() { (n / 2).max(1) } else { n.max(1) };
    let real = |rng: &mut Rng, signed: bool| {
        [0.3, 0.7, 1.0, 1.9][rng.usize(0..4)] * if signed && rng.bool() { -1.0 } else { 1.0 }
    };
    let mut graph = Dense::empty(n, style.directed);
    for u in 0..period.min(n) {
        let (label, custom, start, stop) = (rng.i64(0..3), rng.i64(-2..3), real(rng, style.signed), real(rng, false));
        let attributes = [real(rng, true), real(rng, true)];
        for u in (u..n).step_by(period) {
            (graph.labels[u], graph.custom[u], graph.start[u], graph.stop[u], graph.attributes[u]) =
                (label, custom, start, stop, attributes);
        }
        for v in 0..n {
            if rng.f64() < if u == v { 0.1 } else { density } {
                let weight = if style.weighted { real(rng, style.signed) } else { 1.0 };
                let edge = (weight, rng.i64(0..3), [real(rng, true), real(rng, false)]);
                (0..n).step_by(period).for_each(|shift| graph.link((u + shift) % n, (v + shift) % n, edge));
            }
        }
    }
    if n > 0 {
        let (u, v) = (rng.usize(0..n), rng.usize(0..n));
        match rng.u8(0..10) {
            0 => graph.stop[u] *= 2.0,
            1 => graph.start[u] *= 2.0,
            2 => graph.attributes[u][1] += 0.5,
            3 => graph.link(u, v, (1.0, 3, [0.5, 0.5])),
            _ => {}
        }
    }
    graph
}

pub fn graphs(rng: &mut Rng, count: usize, most_vertices: usize, style: Style) -> Vec<Dense> {
    let mut graphs: Vec<Dense> = (0..count).map(|_| graph(rng, most_vertices, style)).collect();
    graphs.push(graphs[0].permuted(rng));
    graphs
}

/// Sparse labelled graphs of the given sizes, for tests that compare with the reference.
pub fn molecules(seed: u64, sizes: impl IntoIterator<Item = usize>, labels: i64) -> Vec<Graph> {
    let mut rng = Rng::with_seed(seed);
    let molecule = |n: usize| {
        let mut edges: Vec<_> = (1..n).map(|v| (v, rng.usize(v.saturating_sub(3)..v))).collect();
        edges.extend((0..n / 8).map(|_| (rng.usize(0..n), rng.usize(0..n))));
        let graph = Graph::from_edges(n, edges).unwrap().with_labels((0..n).map(|_| rng.i64(0..labels))).unwrap();
        graph.with_vertex_attributes(Array2::from_shape_fn((n, 2), |_| rng.f64())).unwrap()
    };
    sizes.into_iter().map(molecule).collect()
}

fn pick<T: Copy>(rng: &mut Rng, options: &[T]) -> T {
    options[rng.usize(0..options.len())]
}

/// An attribute, a bandwidth, a series and a normalisation.
pub fn core_kernel(rng: &mut Rng) -> Definition {
    let attribute = pick(rng, &[Attribute::Core, Attribute::Degree, Attribute::Label, Attribute::None]);
    Definition {
        attribute,
        bandwidth: if attribute == Attribute::None { 0 } else { pick(rng, &[0, 0, 1, 1, 2, 5]) },
        exponential: rng.bool(),
        normalize: rng.bool(),
        tolerance: pick(rng, &[1e-6, 1e-6, 1e-6, 1e-3, 1e-11]),
        ..Definition::default()
    }
}

/// Any combination of options that makes sense.
pub fn family_kernel(rng: &mut Rng) -> Definition {
    let mut kernel = core_kernel(rng);
    let sometimes = |rng: &mut Rng| rng.u8(0..4) == 0;
    if sometimes(rng) {
        kernel.attribute = pick(rng, &[Attribute::WeisfeilerLehman, Attribute::Morgan, Attribute::Custom]);
        kernel.bandwidth *= u64::from(kernel.attribute != Attribute::WeisfeilerLehman);
        kernel.depth = (kernel.attribute != Attribute::Custom).then(|| rng.u32(0..3));
    }
    if kernel.attribute != Attribute::None && sometimes(rng) {
        kernel.shape = Some((0..=kernel.bandwidth / 2).map(|_| pick(rng, &[0.9, 0.5, 0.2, -0.3])).collect());
    }
    let vertex_kernels = [VertexKernel::Delta, VertexKernel::Linear, VertexKernel::Rbf(0.4)];
    kernel.vertex_kernel = sometimes(rng).then(|| pick(rng, &vertex_kernels));
    kernel.edge_kernel = sometimes(rng).then(|| pick(rng, &[EdgeKernel::Delta, EdgeKernel::Linear]));
    kernel.core_framework = rng.u8(0..8) == 0;
    if rng.u8(0..10) == 0 {
        return Definition { marginalized: Some(pick(rng, &[0.05, 0.3])), exponential: false, ..kernel };
    }
    let matrices = [Matrix::Transition, Matrix::Normalized, Matrix::Laplacian, Matrix::NormalizedLaplacian];
    if rng.u8(0..3) == 0 {
        kernel.matrix = pick(rng, &matrices[..if kernel.edge_kernel.is_some() { 2 } else { 4 }]);
    }
    for end in [&mut kernel.start, &mut kernel.stop] {
        *end = if sometimes(rng) { pick(rng, &[Ends::Uniform, Ends::Given]) } else { Ends::Ones };
    }
    kernel.per_visit = sometimes(rng);
    if kernel.attribute == Attribute::None
        && kernel.vertex_kernel.is_none()
        && kernel.edge_kernel.is_none()
        && rng.bool()
    {
        return Definition { cartesian: true, ..kernel };
    }
    match rng.u8(0..10) {
        0 | 1 => kernel.min_length = rng.usize(1..4),
        2 => kernel.max_length = Some(rng.usize(0..7)),
        3 => (kernel.min_length, kernel.max_length) = (2, Some(rng.usize(2..7))),
        4 => {
            (kernel.exponential, kernel.coefficients) =
                (false, Some((0..rng.usize(1..6)).map(|_| pick(rng, &[0.0, 0.5, 3.0])).collect()))
        }
        _ => {}
    }
    kernel
}

/// Sums and products, at most `depth` deep, of factors on these fields of labels or lists and of numbers.
fn expression(rng: &mut Rng, depth: usize, [labels, numbers]: [&[&str]; 2]) -> Expression {
    let field = |rng: &mut Rng, names: &[&str]| match pick(rng, names) {
        "attributes[1]" => FieldName::from("attributes").column(1),
        name => name.into(),
    };
    match rng.u8(0..if depth == 0 { 9 } else { 24 }) {
        0 => Expression::Number(pick(rng, &[0.0, 0.4, 1.5, 1.5])),
        1 | 2 => Expression::delta(field(rng, labels)),
        3..6 => Expression::soft_delta(field(rng, labels), pick(rng, &[0.0, 0.3, 0.8, 1.0])),
        6 | 7 => Expression::rbf(field(rng, numbers), pick(rng, &[0.2, 2.0])),
        8 => Expression::linear(field(rng, numbers)),
        9..19 => expression(rng, depth - 1, [labels, numbers]) * expression(rng, depth - 1, [labels, numbers]),
        _ => expression(rng, depth - 1, [labels, numbers]) + expression(rng, depth - 1, [labels, numbers]),
    }
}

/// Any kernel of the family, with expressions and tables wherever they make sense.
pub fn soft_kernel(rng: &mut Rng) -> Definition {
    let mut kernel = family_kernel(rng);
    if !kernel.cartesian && rng.u8(0..6) > 0 {
        let fields: [&[&str]; 2] =
            [&["label", "charge", "degree", "rings", "attributes"], &["attributes", "attributes[1]", "charge"]];
        (kernel.vertex_kernel, kernel.expressions[0]) = (None, Some(expression(rng, 2, fields)));
    }
    if !kernel.cartesian && !matches!(kernel.matrix, Matrix::Laplacian | Matrix::NormalizedLaplacian) && rng.bool() {
        (kernel.edge_kernel, kernel.expressions[1]) =
            (None, Some(expression(rng, 1, [&["label", "rings"], &["length", "attributes"]])));
    }
    for table in kernel.tables.iter_mut().filter(|_| kernel.marginalized.is_none()) {
        *table = (rng.u8(0..4) == 0).then(|| [pick(rng, &[0.0, 0.5, 2.0, 2.0]), 2.0]);
    }
    kernel
}
