//! The kernel as it is defined, on the explicit Kronecker product. It shares no code with the crate.

use std::collections::BTreeSet;

use fastrand::Rng;
use ndarray::{Array1, Array2, ArrayView2};
use susan_kernel::{
    Attribute, EdgeKernel, EndWeights, Ends, Expression, Field, FieldName, Graph, Kernel, KernelBuilder, Matching,
    Matrix, Product, Series, VertexKernel,
};

fn kron(a: &Array2<f64>, b: &Array2<f64>) -> Array2<f64> {
    let (n, size) = (b.nrows(), a.nrows() * b.nrows());
    Array2::from_shape_fn((size, size), |(row, column)| a[(row / n, column / n)] * b[(row % n, column % n)])
}

/// Weight, label and attributes.
pub type Edge = (f64, i64, [f64; 2]);

#[derive(Clone, Debug)]
pub struct Dense {
    directed: bool,
    edges: Array2<Option<Edge>>,
    pub labels: Vec<i64>,
    pub custom: Vec<i64>,
    pub attributes: Vec<[f64; 2]>,
    pub start: Vec<f64>,
    pub stop: Vec<f64>,
    /// 1 for each vertex whose walks count, and otherwise 0.
    pub counted: Vec<f64>,
}

impl Dense {
    pub fn empty(n: usize, directed: bool) -> Self {
        let (labels, custom, start, stop) = (vec![0; n], vec![0; n], vec![1.0; n], vec![1.0; n]);
        Self {
            directed,
            edges: Array2::default((n, n)),
            labels,
            custom,
            attributes: vec![[0.0; 2]; n],
            start,
            stop,
            counted: vec![1.0; n],
        }
    }

    pub fn link(&mut self, u: usize, v: usize, edge: Edge) {
        self.edges[(u, v)] = Some(edge);
        if !self.directed {
            self.edges[(v, u)] = Some(edge);
        }
    }

    pub fn len(&self) -> usize {
        self.labels.len()
    }

    fn select(&self, vertices: &[usize]) -> Self {
        fn of<T: Copy>(values: &[T], vertices: &[usize]) -> Vec<T> {
            vertices.iter().map(|&v| values[v]).collect()
        }
        Self {
            directed: self.directed,
            edges: Array2::from_shape_fn((vertices.len(), vertices.len()), |(u, v)| {
                self.edges[(vertices[u], vertices[v])]
            }),
            labels: of(&self.labels, vertices),
            custom: of(&self.custom, vertices),
            attributes: of(&self.attributes, vertices),
            start: of(&self.start, vertices),
            stop: of(&self.stop, vertices),
            counted: of(&self.counted, vertices),
        }
    }

    pub fn permuted(&self, rng: &mut Rng) -> Self {
        let mut order: Vec<usize> = (0..self.len()).collect();
        rng.shuffle(&mut order);
        self.select(&order)
    }

    pub fn to_graph(&self) -> Graph {
        let (ends, edges): (Vec<_>, Vec<Edge>) =
            self.edges.indexed_iter().filter_map(|(ends, edge)| Some((ends, (*edge)?))).unzip();
        let builder = Graph::builder(self.len(), ends).directed(self.directed);
        let builder = builder.weights(edges.iter().map(|edge| edge.0)).edge_labels(edges.iter().map(|edge| edge.1));
        let builder = builder.edge_field("length", Field::reals(edges.iter().map(|edge| edge.2[1])));
        let builder = builder.edge_field("rings", Field::lists(edges.iter().map(|edge| 0..edge.1)));
        let graph =
            builder.edge_attributes(Array2::from(edges.iter().map(|edge| edge.2).collect::<Vec<_>>())).build().unwrap();
        let graph = graph.with_labels(self.labels.clone()).unwrap().with_custom_attribute(self.custom.clone()).unwrap();
        let graph = graph.with_vertex_attributes(Array2::from(self.attributes.clone())).unwrap();
        let rings = Field::lists(
            (0..self.len()).map(|v| self.vertex_field(v, &"rings".into()).into_iter().map(|ring| ring as i64)),
        );
        let graph =
            graph.with_field("rings", rings).unwrap().with_field("charge", Field::labels(self.custom.clone())).unwrap();
        graph.with_start(self.start.clone()).unwrap().with_stop(self.stop.clone()).unwrap()
    }

    fn vertex_field(&self, v: usize, field: &FieldName) -> Vec<f64> {
        match (field.name.as_str(), field.column) {
            ("label", _) => vec![self.labels[v] as f64],
            ("charge", _) => vec![self.custom[v] as f64],
            ("degree", _) => vec![self.walks(v, 1) as f64],
            ("rings", _) => (0..self.labels[v]).map(|ring| (ring * self.custom[v] % 2) as f64).collect(),
            (_, Some(column)) => vec![self.attributes[v][column]],
            _ => self.attributes[v].to_vec(),
        }
    }

    fn neighbours(&self, u: usize) -> impl Iterator<Item = usize> {
        (0..self.len()).filter(move |&v| v != u && (self.edges[(u, v)].is_some() || self.edges[(v, u)].is_some()))
    }

    /// The vertices of the c-core.
    fn core(&self, c: usize) -> Vec<usize> {
        let mut kept: Vec<usize> = (0..self.len()).collect();
        while let Some(weak) = kept.iter().position(|&u| self.neighbours(u).filter(|v| kept.contains(v)).count() < c) {
            kept.remove(weak);
        }
        kept
    }

    /// The unfolding of a vertex to `depth`, as text.
    fn colour(&self, u: usize, depth: u32) -> String {
        let mut around: Vec<String> =
            self.neighbours(u).filter(|_| depth > 0).map(|v| self.colour(v, depth - 1)).collect();
        around.sort();
        if depth == 0 {
            String::new()
        } else {
            format!("({}|{})", self.colour(u, depth - 1), around.join(",")) + &around.len().to_string()
        }
    }

    fn walks(&self, u: usize, length: u32) -> i64 {
        if length == 0 { 1 } else { self.neighbours(u).map(|v| self.walks(v, length - 1)).sum() }
    }
}

fn edge_field((_, label, attributes): Edge, field: &FieldName) -> Vec<f64> {
    match field.name.as_str() {
        "label" => vec![label as f64],
        "rings" => (0..label).map(|ring| ring as f64).collect(),
        "length" => vec![attributes[1]],
        _ => attributes.to_vec(),
    }
}

/// An expression's value, given the two values of each field.
fn evaluate(expression: &Expression, fields: &dyn Fn(&FieldName) -> [Vec<f64>; 2]) -> f64 {
    let sum_over = |field, term: fn(f64, f64) -> f64| {
        let [x, y] = fields(field);
        x.into_iter().zip(y).map(|(x, y)| term(x, y)).sum::<f64>()
    };
    match expression {
        Expression::Number(value) => *value,
        Expression::Delta { field, mismatch } => {
            let [x, y] = fields(field);
            let equal = match field.name == "rings" && !x.is_empty() && !y.is_empty() {
                true => {
                    x.iter().map(|x| y.iter().filter(|&y| x == y).count()).sum::<usize>() as f64
                        / (x.len() * y.len()) as f64
                }
                false => f64::from(x == y),
            };
            equal + (1.0 - equal) * mismatch.unwrap_or(0.0)
        }
        Expression::Rbf { field, gamma } => (-gamma * sum_over(field, |x, y| (x - y).powi(2))).exp(),
        Expression::Linear { field } => sum_over(field, |x, y| x * y),
        Expression::Product(parts) => parts.iter().map(|part| evaluate(part, fields)).product(),
        Expression::Sum(parts) => parts.iter().map(|part| evaluate(part, fields)).sum(),
        other => panic!("{other} has no definition here"),
    }
}

#[derive(Clone, Debug)]
pub struct Definition {
    pub attribute: Attribute,
    pub bandwidth: u64,
    pub depth: Option<u32>,
    pub shape: Option<Vec<f64>>,
    pub vertex_kernel: Option<VertexKernel>,
    pub edge_kernel: Option<EdgeKernel>,
    /// For vertices and for edges, in place of those.
    pub expressions: [Option<Expression>; 2],
    /// Start and stop weights for the label 0 and for all others, in place of `start` and `stop`.
    pub tables: [Option<[f64; 2]>; 2],
    pub matrix: Matrix,
    pub start: Ends,
    pub stop: Ends,
    pub exponential: bool,
    pub coefficients: Option<Vec<f64>>,
    pub min_length: usize,
    pub max_length: Option<usize>,
    pub per_visit: bool,
    pub marginalized: Option<f64>,
    pub cartesian: bool,
    pub core_framework: bool,
    pub normalize: bool,
    pub tolerance: f64,
}

impl Default for Definition {
    fn default() -> Self {
        Self {
            attribute: Attribute::Label,
            bandwidth: 0,
            depth: None,
            shape: None,
            vertex_kernel: None,
            edge_kernel: None,
            expressions: [None, None],
            tables: [None; 2],
            matrix: Matrix::Adjacency,
            start: Ends::Ones,
            stop: Ends::Ones,
            exponential: false,
            coefficients: None,
            min_length: 0,
            max_length: None,
            per_visit: false,
            marginalized: None,
            cartesian: false,
            core_framework: false,
            normalize: false,
            tolerance: 1e-6,
        }
    }
}

/// A matrix of values, and the error that the accuracy promise allows in each.
pub struct Expected {
    values: Array2<f64>,
    allowed: Array2<f64>,
}

impl Expected {
    /// The same with a share of the tolerance, given what is `left` at a tolerance of 0.
    pub fn tightened(&self, left: &Self, share: f64) -> Self {
        Self { values: self.values.clone(), allowed: &left.allowed + (&self.allowed - &left.allowed) * share }
    }

    #[track_caller]
    pub fn assert_holds(&self, found: ArrayView2<'_, f64>, what: &dyn std::fmt::Debug) {
        assert_eq!(found.dim(), self.values.dim());
        for (at, value) in self.values.indexed_iter() {
            let ratio = (found[at] - value).abs() / self.allowed[at];
            assert!(
                ratio <= 1.0 || found[at] == *value,
                "entry {at:?} is {}, not {value}: {ratio:.1e} of what is allowed\n{what:?}",
                found[at]
            );
        }
    }
}

impl Definition {
    pub fn builder(&self) -> KernelBuilder {
        let builder = Kernel::builder()
            .attribute(self.attribute)
            .bandwidth(self.bandwidth)
            .depth(self.depth)
            .shape(self.shape.clone());
        let builder =
            builder.vertex_kernel(self.vertex_kernel).edge_kernel(self.edge_kernel).core_framework(self.core_framework);
        let builder = builder
            .normalize(self.normalize)
            .tolerance(self.tolerance)
            .product(self.cartesian.then_some(Product::Cartesian));
        let builder = self.expressions[0].clone().into_iter().fold(builder, KernelBuilder::vertex_expression);
        let builder = self.expressions[1].clone().into_iter().fold(builder, KernelBuilder::edge_expression);
        if self.marginalized.is_some() {
            return builder.marginalized(self.marginalized);
        }
        let builder = builder
            .matrix(self.matrix)
            .start(self.start)
            .stop(self.stop)
            .matching(self.per_visit.then_some(Matching::PerVisit));
        let builder =
            builder.series(self.exponential.then_some(Series::Exponential)).coefficients(self.coefficients.clone());
        let [start, stop] =
            self.tables.map(|table| table.map(|[own, other]| EndWeights::table("label", [(0, own)], Some(other))));
        let builder = stop
            .into_iter()
            .fold(start.into_iter().fold(builder, KernelBuilder::start_weights), KernelBuilder::stop_weights);
        builder.min_length(self.min_length).max_length(self.max_length)
    }

    fn similarity(&self, (a, i): (&Dense, usize), (b, j): (&Dense, usize)) -> f64 {
        let depth = self.depth.unwrap_or(2);
        let value = |graph: &Dense, v: usize| match self.attribute {
            Attribute::Core => (0..).take_while(|&c| graph.core(c).contains(&v)).count() as i64,
            Attribute::Degree => graph.walks(v, 1),
            Attribute::Morgan => graph.walks(v, depth),
            Attribute::Label => graph.labels[v],
            Attribute::Custom => graph.custom[v],
            _ => 0,
        };
        let other_colour = self.attribute == Attribute::WeisfeilerLehman && a.colour(i, depth) != b.colour(j, depth);
        let (gap, width) =
            (value(a, i).abs_diff(value(b, j)) as usize + usize::from(other_colour), self.bandwidth as usize + 1);
        // The distance from the window's middle picks the entry of the shape.
        let window = |at: usize| {
            self.shape.as_ref().map_or((width as f64).powf(-0.5), |shape| shape[(2 * at).abs_diff(width - 1) / 2])
        };
        let (x, y) = (a.attributes[i], b.attributes[j]);
        (gap..width).map(|at| window(at) * window(at - gap)).sum::<f64>()
            * self.expressions[0]
                .as_ref()
                .map_or(1.0, |kernel| evaluate(kernel, &|field| [a.vertex_field(i, field), b.vertex_field(j, field)]))
            * match self.vertex_kernel {
                Some(VertexKernel::Delta) => f64::from(a.labels[i] == b.labels[j]),
                Some(VertexKernel::Linear) => x[0] * y[0] + x[1] * y[1],
                Some(VertexKernel::Rbf(gamma)) => (-gamma * ((x[0] - y[0]).powi(2) + (x[1] - y[1]).powi(2))).exp(),
                _ => 1.0,
            }
    }

    /// A_f for the edge feature f.
    fn factor(&self, graph: &Dense, feature: usize) -> Array2<f64> {
        let a = graph.edges.map(|edge| edge.map_or(0.0, |edge| edge.0));
        let degree = |u: usize| a.row(u).abs().sum();
        let inverse = |u: usize| if degree(u) == 0.0 { 0.0 } else { 1.0 / degree(u) };
        Array2::from_shape_fn(a.dim(), |(u, v)| {
            let laplacian = a[(u, v)] - if u == v { degree(u) } else { 0.0 };
            let entry = match if self.marginalized.is_some() { Matrix::Transition } else { self.matrix } {
                Matrix::Transition => inverse(u) * a[(u, v)],
                Matrix::Normalized => (inverse(u) * inverse(v)).sqrt() * a[(u, v)],
                Matrix::Laplacian => laplacian,
                Matrix::NormalizedLaplacian => (inverse(u) * inverse(v)).sqrt() * laplacian,
                _ => a[(u, v)],
            };
            entry
                * match (self.edge_kernel, graph.edges[(u, v)]) {
                    (None, _) => f64::from(feature == 0),
                    (Some(EdgeKernel::Delta), Some(edge)) => f64::from(edge.1 == feature as i64),
                    (_, edge) => edge.and_then(|edge| edge.2.get(feature).copied()).unwrap_or(0.0),
                }
        })
    }

    fn ends(&self, graph: &Dense, v: usize, stop: bool) -> f64 {
        if let Some(table) = self.tables[usize::from(stop)] {
            return table[usize::from(graph.labels[v] != 0)];
        }
        match (self.marginalized, if stop { self.stop } else { self.start }) {
            (Some(_), _) if stop && graph.edges.row(v).iter().all(Option::is_none) => 1.0,
            (Some(probability), _) if stop => probability,
            (Some(_), _) | (_, Ends::Uniform) => 1.0 / graph.len() as f64,
            (_, Ends::Given) => (if stop { &graph.stop } else { &graph.start })[v],
            _ => 1.0,
        }
    }

    /// The operator whose powers are summed, and the start and stop vectors.
    pub fn system(&self, a: &Dense, b: &Dense) -> (Array2<f64>, Array1<f64>, Array1<f64>) {
        let by_pair = |value: &dyn Fn(usize, usize) -> f64| {
            Array1::from_shape_fn(a.len() * b.len(), |at| value(at / b.len(), at % b.len()))
        };
        let t = by_pair(&|i, j| self.similarity((a, i), (b, j)));
        let [p, q] = [false, true].map(|stop| by_pair(&|i, j| self.ends(a, i, stop) * self.ends(b, j, stop)));
        let p = p * by_pair(&|i, j| a.counted[i] * b.counted[j]);
        let mut product = match self.cartesian {
            true => kron(&self.factor(a, 0), &Array2::eye(b.len())) + kron(&Array2::eye(a.len()), &self.factor(b, 0)),
            false => (1..4).fold(kron(&self.factor(a, 0), &self.factor(b, 0)), |sum, f| {
                sum + kron(&self.factor(a, f), &self.factor(b, f))
            }),
        };
        for ((from, to), entry) in product.indexed_iter_mut() {
            let edges = a.edges[(from / b.len(), to / b.len())].zip(b.edges[(from % b.len(), to % b.len())]);
            if let Some((kernel, (ours, theirs))) = self.expressions[1].as_ref().zip(edges) {
                *entry *= evaluate(kernel, &|field| [edge_field(ours, field), edge_field(theirs, field)]);
            }
        }
        match self.per_visit || self.marginalized.is_some() {
            true => (product * &t, p * &t, q),
            false => (
                Array2::from_shape_fn(product.dim(), |(row, column)| t[row] * product[(row, column)] * t[column]),
                p,
                q,
            ),
        }
    }

    /// The length-0 term, the walk part, and the sum of all terms' magnitudes.
    fn terms(&self, a: &Dense, b: &Dense, lambda: f64) -> [f64; 3] {
        let (w, p, mut x) = self.system(a, b);
        let last = self.coefficients.as_ref().map(|all| all.len() - 1).or(self.max_length);
        let weight =
            |length: usize| self.coefficients.as_ref().map_or(f64::from(length >= self.min_length), |all| all[length]);
        let size = |x: &Array1<f64>| p.abs().sum() * x.abs().sum();
        let mut sums = [weight(0) * p.dot(&x), 0.0, p.abs().dot(&x.abs())];
        for length in 1..=last.unwrap_or(20_000) {
            x = w.dot(&x) * lambda / if self.exponential { length as f64 } else { 1.0 };
            sums = [sums[0], sums[1] + weight(length) * p.dot(&x), sums[2] + p.abs().dot(&x.abs())];
            if last.is_none() && size(&x) <= 1e-17 * sums[1].abs().max(1e-60 * sums[2]) {
                return sums;
            }
        }
        assert!(last.is_some(), "the series diverges at {lambda}");
        sums
    }

    pub fn entry(&self, a: &Dense, b: &Dense, lambda: f64) -> [f64; 3] {
        let levels = if self.core_framework { a.len().min(b.len()) } else { 1 };
        let parts: Vec<_> =
            (0..levels).map(|c| self.terms(&a.select(&a.core(c)), &b.select(&b.core(c)), lambda)).collect();
        [0, 1, 2].map(|term| parts.iter().map(|part| part[term]).sum())
    }

    /// Whether some core of the graph has a value with itself that is far below its terms.
    pub fn cancels(&self, graph: &Dense, lambda: f64) -> bool {
        let cores = (0..if self.core_framework { graph.len() } else { 1 }).map(|c| graph.select(&graph.core(c)));
        cores.map(|core| self.terms(&core, &core, lambda)).any(|[first, walks, all]| first + walks < 1e-3 * all)
    }

    /// Whether terms can be negative.
    pub fn is_signed(&self, graphs: &[Dense]) -> bool {
        let negative = |graph: &Dense| {
            graph.edges.iter().flatten().any(|edge| edge.0 < 0.0) || graph.start.iter().any(|&weight| weight < 0.0)
        };
        self.cartesian
            || graphs.iter().any(negative)
            || self.shape.iter().flatten().any(|&value| value < 0.0)
            || self.expressions.iter().flatten().any(|kernel| kernel.to_string().contains("linear"))
            || self.vertex_kernel == Some(VertexKernel::Linear)
            || self.edge_kernel == Some(EdgeKernel::Linear)
            || BTreeSet::from([Matrix::Laplacian, Matrix::NormalizedLaplacian]).contains(&self.matrix)
    }

    pub fn expected(&self, graphs: &[Dense], lambda: f64) -> Expected {
        let signed = self.is_signed(graphs);
        let terms =
            Array2::from_shape_fn((graphs.len(), graphs.len()), |(i, j)| self.entry(&graphs[i], &graphs[j], lambda));
        let (k, walks) = (terms.map(|terms| terms[0] + terms[1]), terms.map(|terms| terms[1]));
        let mean = |of: &Array2<f64>, (i, j): (usize, usize)| (of[(i, i)] * of[(j, j)]).max(0.0).sqrt();
        let (mut values, mut allowed) = (k.clone(), k.clone());
        // What is left of a value after cancellation has only so many digits, in the definition too.
        let lost = |v: usize| signed && k[(v, v)] < 1e-3 * terms[(v, v)][2];
        for (at, entry) in terms.indexed_iter() {
            (values[at], allowed[at]) = match self.normalize {
                true if lost(at.0) || lost(at.1) => (0.0, 1.0),
                true => (if mean(&k, at) > 0.0 { k[at] / mean(&k, at) } else { 0.0 }, 2.0 * self.tolerance),
                false if signed => (k[at], self.tolerance * mean(&k, at) + 1e-14 * entry[2]),
                false => (k[at], self.tolerance * k[at].min(mean(&walks, at)) + 1e-14 * k[at]),
            };
        }
        Expected { values, allowed }
    }
}
