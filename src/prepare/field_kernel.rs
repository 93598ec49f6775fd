//! An expression as the engine evaluates it: one vertex or edge against many, with its derivatives.

use std::ops::Range;
use std::sync::OnceLock;

use super::factor_product::FactorProduct;
use super::field_columns::{CHUNK, FieldColumns, Lists};
use crate::simd::{exp_of_negatives, vectorized};

/// The most columns that are evaluated at a time: a panel of four AVX-512 vectors.
pub(crate) const WIDEST: usize = 64;

/// A value for each of those columns.
pub(crate) type Row = [f64; WIDEST];

/// `at` are dimensions of the [`FieldColumns`].
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Node {
    Number(f64),
    Delta {
        at: usize,
        mismatch: f64,
    },
    /// `list` counts among the kernel's fields of lists.
    Lists {
        list: usize,
        mismatch: f64,
    },
    Rbf {
        at: Range<usize>,
        gamma: f64,
    },
    Linear {
        at: Range<usize>,
    },
    /// Of earlier nodes.
    Product(Vec<usize>),
    Sum(Vec<usize>),
}

/// A kernel that is one factor on real features, which the packed route evaluates in its working precision.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum FeatureKernel {
    Linear,
    /// exp(−γ‖x − y‖²). The features stay as given: scaling them first would round away their differences.
    Gaussian,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct FieldKernel {
    /// The last is the whole expression.
    pub nodes: Vec<Node>,
    /// The nodes that have a written number, in the order written.
    pub parameters: Vec<usize>,
    /// Values for each vertex or edge.
    pub dimensions: usize,
    /// For each field of lists, the dimension that names its list.
    pub lists: Vec<usize>,
    /// Unless every vertex matches itself by 1, the dimension whose factor brings its graph's values to at most 1.
    pub factor_at: Option<usize>,
    product: OnceLock<Option<FactorProduct>>,
}

/// One thread's memory for evaluating.
#[derive(Debug, Default)]
pub(crate) struct Evaluation {
    values: Vec<Row>,
    /// A leaf's derivative by its number.
    slopes: Vec<Row>,
    /// The derivative of the whole by each node.
    adjoints: Vec<Row>,
}

/// One item of some columns against a range of other columns, at most [`WIDEST`] long.
#[derive(Clone)]
pub(crate) struct Against<'a> {
    pub rows: &'a FieldColumns,
    pub row: usize,
    pub columns: &'a FieldColumns,
    pub range: Range<usize>,
}

/// Runs `$body` on arrays that make up the row `$out`, each with its first column. They are small enough to stay in
/// registers, and where they can be, large enough for several sums to be under way.
macro_rules! in_registers {
    ($out:expr, |$first:ident, $piece:ident| $body:expr) => {{
        let (wide, rest) = $out.as_chunks_mut::<{ 4 * CHUNK }>();
        let $first = 4 * CHUNK * wide.len();
        for ($first, $piece) in (0..).step_by(4 * CHUNK).zip(wide) {
            $body;
        }
        if let Some($piece) = rest.first_chunk_mut::<{ 3 * CHUNK }>() {
            $body;
        } else if let Some($piece) = rest.first_chunk_mut::<{ 2 * CHUNK }>() {
            $body;
        } else if let Some($piece) = rest.first_chunk_mut::<CHUNK>() {
            $body;
        }
    }};
}

impl Against<'_> {
    /// The range rounded up to whole chunks, which the columns' padding allows.
    #[inline(always)]
    fn width(&self) -> usize {
        // Unlike `len`, the difference folds to a constant where the caller's width is one.
        (self.range.end - self.range.start).next_multiple_of(CHUNK).min(WIDEST)
    }

    #[inline(always)]
    fn dimension(&self, at: usize) -> (f64, &[f64]) {
        let (row, columns) = (self.rows.items_from(self.row), self.columns.items_from(self.range.start));
        (row.run(at, 1)[0], columns.run(at, self.width()))
    }

    #[inline(always)]
    fn inner_products(&self, dimensions: &Range<usize>, out: &mut [f64]) {
        in_registers!(out, |first, sums| *sums = self.sums(dimensions, first, |x, y| x * y));
    }

    #[inline(always)]
    fn squared_distances(&self, dimensions: &Range<usize>, out: &mut [f64]) {
        in_registers!(out, |first, sums| *sums = self.sums(dimensions, first, |x, y| (x - y) * (x - y)));
    }

    /// Σ term(x, y) over some dimensions, for `N` columns of the range from `first` on.
    #[inline(always)]
    fn sums<const N: usize>(
        &self,
        dimensions: &Range<usize>,
        first: usize,
        term: impl Fn(f64, f64) -> f64,
    ) -> [f64; N] {
        let (row, columns) = (self.rows.items_from(self.row), self.columns.items_from(self.range.start + first));
        let mut sums = [0.0; N];
        for at in dimensions.clone() {
            let (own, others) = (row.run(at, 1)[0], columns.run(at, N));
            for lane in 0..N {
                sums[lane] += term(own, others[lane]);
            }
        }
        sums
    }
}

/// The shorter of the two is a whole number of chunks.
#[inline(always)]
fn zip_into(out: &mut [f64], other: &[f64], combine: impl Fn(f64, f64) -> f64) {
    // Rows are short, and a loop over single values would spend most of them in its scalar remainder.
    for (out, other) in out.as_chunks_mut::<CHUNK>().0.iter_mut().zip(other.as_chunks::<CHUNK>().0) {
        let (own, other) = (*out, *other);
        for lane in 0..CHUNK {
            out[lane] = combine(own[lane], other[lane]);
        }
    }
}

impl FieldKernel {
    /// 1 for equal values in a single dimension, and 0 for others.
    #[cfg(feature = "gpu")]
    pub fn hard_delta() -> Self {
        Self { nodes: vec![Node::Delta { at: 0, mismatch: 0.0 }], dimensions: 1, ..Self::default() }
    }

    pub fn parameter_count(&self) -> usize {
        self.parameters.len()
    }

    pub fn as_feature_kernel(&self) -> Option<FeatureKernel> {
        match self.nodes[..] {
            [Node::Linear { .. }] => Some(FeatureKernel::Linear),
            [Node::Rbf { .. }] => Some(FeatureKernel::Gaussian),
            _ => None,
        }
    }

    pub fn can_be_negative(&self) -> bool {
        self.nodes.iter().any(|node| matches!(node, Node::Linear { .. }))
    }

    /// The smallest magnitude of a value that is not zero, as a share of the largest, or 0 where the data decide it.
    pub fn faintest(&self) -> f64 {
        // Two lists of a thousand labels that share one.
        const FAINTEST_OVERLAP: f64 = 1e-6;
        let mut ranges: Vec<(f64, f64)> = Vec::new();
        for node in &self.nodes {
            let parts = |parts: &[usize]| parts.iter().map(|&part| ranges[part]).collect::<Vec<_>>().into_iter();
            ranges.push(match node {
                Node::Number(value) => (if *value > 0.0 { *value } else { f64::INFINITY }, *value),
                Node::Delta { mismatch, .. } => (if *mismatch > 0.0 { *mismatch } else { 1.0 }, 1.0),
                Node::Lists { mismatch, .. } => (mismatch.max(FAINTEST_OVERLAP), 1.0),
                Node::Rbf { .. } => (0.0, 1.0),
                Node::Linear { .. } => return 0.0,
                Node::Product(all) => parts(all).fold((1.0, 1.0), |a, b| (a.0 * b.0, a.1 * b.1)),
                Node::Sum(all) => parts(all).fold((f64::INFINITY, 0.0), |a, b| (a.0.min(b.0), a.1 + b.1)),
            });
        }
        ranges.last().map_or(1.0, |(least, most)| (least / most).min(1.0))
    }

    /// The same kernel, if it is a product of soft matches and Gaussians.
    fn as_product(&self) -> Option<FactorProduct> {
        let factors = if let [factors @ .., Node::Product(_)] = &self.nodes[..] { factors } else { &self.nodes };
        let mut product = FactorProduct::default();
        for factor in factors {
            match *factor {
                Node::Delta { at, mismatch } => product.deltas.push((at, mismatch)),
                Node::Rbf { ref at, gamma } => product.gaussians.extend(at.clone().map(|at| (at, gamma))),
                _ => return None,
            }
        }
        Some(product)
    }

    /// The values.
    pub fn evaluate<'w>(&self, against: &Against<'_>, work: &'w mut Evaluation) -> &'w [f64] {
        match self.product.get_or_init(|| self.as_product()) {
            Some(product) => {
                work.values.resize(self.nodes.len().max(work.values.len()), [0.0; WIDEST]);
                let values = &mut work.values[self.nodes.len() - 1][..against.width()];
                product.evaluate((against.rows, against.row), (against.columns, against.range.start), values);
            }
            None => vectorized(
                #[inline(always)]
                || {
                    self.forward::<false>(against, work);
                    self.scale(against, &mut work.values[self.nodes.len() - 1]);
                },
            ),
        }
        &work.values[self.nodes.len() - 1][..against.range.len()]
    }

    /// Multiplies `row` by the values. A lone factor on numbers is evaluated in the caller's registers, where
    /// the width is known. If `in_f32`, a lone Gaussian has only that precision.
    #[inline(always)]
    pub fn multiply(&self, against: &Against<'_>, in_f32: bool, work: &mut Evaluation, row: &mut [f64]) {
        let mut own: Row;
        let values = match &self.nodes[..] {
            [Node::Linear { at }] => {
                own = [0.0; WIDEST];
                let lone = &mut own[..against.width()];
                against.inner_products(at, lone);
                self.scale(against, lone);
                lone
            }
            [Node::Rbf { at, gamma }] => {
                own = [0.0; WIDEST];
                let lone = &mut own[..against.width()];
                against.squared_distances(at, lone);
                lone.iter_mut().for_each(|square| *square *= gamma);
                if in_f32 {
                    exp_of_negatives::<true>(lone)
                } else {
                    exp_of_negatives::<false>(lone)
                }
                lone
            }
            _ => self.evaluate(against, work),
        };
        let values = &values[..row.len()];
        row.iter_mut().zip(values).for_each(|(entry, value)| *entry *= value);
    }

    /// Applies the two graphs' factors, if the kernel has them.
    #[inline(always)]
    fn scale(&self, against: &Against<'_>, values: &mut [f64]) {
        if let Some(at) = self.factor_at {
            let (own, others) = against.dimension(at);
            zip_into(values, others, |value, other| value * (own * other));
        }
    }

    /// The derivatives by each written number, times `weights`.
    #[inline(always)]
    pub fn derive<'w>(
        &'w self,
        against: &Against<'_>,
        weights: &Row,
        work: &'w mut Evaluation,
    ) -> impl Iterator<Item = &'w Row> + use<'w> {
        self.forward::<true>(against, work);
        let (Evaluation { values, slopes, adjoints }, width) = (work, against.width());
        adjoints.resize(self.nodes.len().max(adjoints.len()), [0.0; WIDEST]);
        adjoints[self.nodes.len() - 1] = *weights;
        self.scale(against, &mut adjoints[self.nodes.len() - 1]);
        for (index, node) in self.nodes.iter().enumerate().rev() {
            let (earlier, [own, ..]) = adjoints.split_at_mut(index) else { continue };
            match node {
                Node::Sum(parts) => {
                    parts.iter().for_each(|&part| earlier[part][..width].copy_from_slice(&own[..width]))
                }
                // The product of all other parts, from both ends: dividing by a part would fail where it is 0.
                Node::Product(parts) => {
                    for &part in parts {
                        earlier[part][..width].copy_from_slice(&own[..width]);
                        zip_into(&mut own[..width], &values[part], |a, b| a * b);
                    }
                    own[..width].fill(1.0);
                    for &part in parts.iter().rev() {
                        zip_into(&mut earlier[part][..width], own, |a, b| a * b);
                        zip_into(&mut own[..width], &values[part], |a, b| a * b);
                    }
                }
                Node::Number(_) | Node::Linear { .. } => {}
                _ => zip_into(&mut own[..width], &slopes[index], |a, b| a * b),
            }
        }
        let adjoints = &*adjoints;
        self.parameters.iter().map(move |&node| &adjoints[node])
    }

    #[inline(always)]
    fn forward<const SLOPES: bool>(&self, against: &Against<'_>, work: &mut Evaluation) {
        let (Evaluation { values, slopes, .. }, width) = (work, against.width());
        values.resize(self.nodes.len().max(values.len()), [0.0; WIDEST]);
        slopes.resize(values.len(), [0.0; WIDEST]);
        for (index, node) in self.nodes.iter().enumerate() {
            let (earlier, [out, ..]) = values.split_at_mut(index) else { continue };
            let (out, slope) = (&mut out[..width], &mut slopes[index][..width]);
            match node {
                Node::Number(value) => out.fill(*value),
                Node::Delta { at, mismatch } => {
                    let (own, others) = against.dimension(*at);
                    zip_into(out, others, |_, other| if other.to_bits() == own.to_bits() { 1.0 } else { *mismatch });
                    if SLOPES {
                        zip_into(slope, others, |_, other| if other.to_bits() == own.to_bits() { 0.0 } else { 1.0 });
                    }
                }
                // The share of pairs that are equal is the inner product of the two lists' histograms.
                Node::Lists { list, mismatch } => {
                    slope.fill(1.0);
                    out.fill(*mismatch);
                    for &(label, share) in against.rows.histogram(*list, against.row) {
                        let Some(shares) = against.columns.shares(*list, label) else { continue };
                        let (shares, gained) = (&shares[against.range.start..], share * (1.0 - mismatch));
                        zip_into(out, shares, |value, other| value + gained * other);
                        if SLOPES {
                            zip_into(slope, shares, |unequal, other| unequal - share * other);
                        }
                    }
                }
                Node::Rbf { at, gamma } => {
                    against.squared_distances(at, slope);
                    zip_into(out, slope, |_, square| gamma * square);
                    exp_of_negatives::<false>(out);
                    if SLOPES {
                        // Where the exponential has reached the end of its range, the true slope is 0.
                        zip_into(slope, out, |square, value| if value > 1e-300 { -square * value } else { 0.0 });
                    }
                }
                Node::Linear { at } => against.inner_products(at, out),
                Node::Product(parts) => {
                    out.copy_from_slice(&earlier[parts[0]][..width]);
                    parts[1..].iter().for_each(|&part| zip_into(out, &earlier[part], |a, b| a * b));
                }
                Node::Sum(parts) => {
                    out.copy_from_slice(&earlier[parts[0]][..width]);
                    parts[1..].iter().for_each(|&part| zip_into(out, &earlier[part], |a, b| a + b));
                }
            }
        }
    }

    /// Each item's value with itself.
    pub fn diagonal(&self, items: &FieldColumns) -> Vec<f64> {
        let mut work = Evaluation::default();
        let own = |row: usize| {
            self.evaluate(&Against { rows: items, row, columns: items, range: row..row + 1 }, &mut work)[0]
        };
        (0..items.len()).map(own).collect()
    }

    /// Hands `take` the values of one row against all columns, a range at a time.
    pub fn each_range(
        &self,
        (rows, row): (&FieldColumns, usize),
        columns: &FieldColumns,
        work: &mut Evaluation,
        mut take: impl FnMut(Range<usize>, &[f64]),
    ) {
        for range in (0..columns.len()).step_by(WIDEST).map(|first| first..columns.len().min(first + WIDEST)) {
            take(range.clone(), self.evaluate(&Against { rows, row, columns, range }, work));
        }
    }

    /// The columns of some items, each given by its values and by its graph's lists.
    pub fn columns<'a>(&self, items: impl ExactSizeIterator<Item = (&'a [f64], &'a Lists)> + Clone) -> FieldColumns {
        FieldColumns::new(self.dimensions, &self.lists, items)
    }
}
