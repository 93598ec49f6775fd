//! Where a quad keeps what the vertex kernel reads, and a slot what the edge kernel reads.

use std::borrow::Cow;
use std::ops::RangeInclusive;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::table::{Place, Table};
use crate::prepare::{FieldKernel, GraphOperator, Lists, Node, Precision, Similarity, UniqueGraph};

/// What a quad and a slot have before their fields. tile.wgsl names the parts.
const QUAD_HEAD: Place = [6, 5];
const SLOT_HEAD: Place = [1, 1];
/// A Gaussian's features count in steps of about 2⁻¹⁰ of its width. Their remainders in f32 are then good to 2⁻³⁵ of it.
const STEP_BITS: f64 = 10.0;
/// Past this step, the remainders are too coarse in f32 for the derivative by γ.
const LARGEST_STEP_IN_F32: f64 = 64.0;
/// A few factors of this size still multiply to a normal f32.
const FACTORS_IN_F32: RangeInclusive<f64> = 1e-8..=1e8;

/// The step of a Gaussian's features. It is a power of two, so that dividing by it is exact.
pub(super) fn gaussian_step(gamma: f64) -> f64 {
    (-STEP_BITS - gamma.log2() / 2.0).floor().clamp(-480.0, 480.0).exp2()
}

/// A node's number as the shaders take it.
pub(super) fn number(node: &Node) -> f64 {
    match *node {
        Node::Number(number) | Node::Delta { mismatch: number, .. } | Node::Lists { mismatch: number, .. } => number,
        Node::Rbf { gamma, .. } => gamma * gaussian_step(gamma).powi(2),
        _ => 0.0,
    }
}

#[derive(Debug)]
pub(super) struct Fields<'a> {
    /// It has no nodes where there is no kernel.
    pub kernel: Cow<'a, FieldKernel>,
    /// Where each node's values begin. The graph's factor is the last real, if the kernel has one.
    pub places: Vec<Place>,
    pub size: Place,
}

/// The words that each list of a strip has been given.
pub(super) type Histograms = FxHashMap<u64, [u32; 2]>;

impl<'a> Fields<'a> {
    /// Those of quads and of slots.
    pub fn of(similarity: &'a Similarity) -> [Self; 2] {
        let given = |kernel: &'a Option<FieldKernel>| kernel.as_ref().map(Cow::Borrowed);
        let equal_layers = similarity.has_layers.then(|| Cow::Owned(FieldKernel::hard_delta()));
        [(given(&similarity.vertex_kernel), QUAD_HEAD), (given(&similarity.edge_kernel).or(equal_layers), SLOT_HEAD)]
            .map(|(kernel, head)| Self::new(kernel.unwrap_or_default(), head))
    }

    fn new(kernel: Cow<'a, FieldKernel>, mut size: Place) -> Self {
        let place = |node: &Node| {
            let [words, reals] = match node {
                Node::Delta { .. } | Node::Lists { .. } => [2, 0],
                Node::Rbf { at, .. } => [at.len(); 2],
                Node::Linear { at } => [0, at.len()],
                _ => [0, 0],
            };
            let end = [size[0] + words, size[1] + reals];
            std::mem::replace(&mut size, end)
        };
        let places = kernel.nodes.iter().map(place).collect();
        Self { places, size: [size[0], size[1] + usize::from(kernel.factor_at.is_some())], kernel }
    }

    /// Writes one member of the quad or slot at `item`. New lists go to the end of the table.
    pub fn write(
        &self,
        (values, lists): (&[f64], &Lists),
        (item, member): (Place, usize),
        (table, histograms): (&mut Table, &mut Histograms),
    ) {
        for (node, place) in self.kernel.nodes.iter().zip(&self.places) {
            let (word, real) = (item[0] + place[0], item[1] + place[1]);
            match node {
                Node::Delta { at, .. } => table.set_halves(word, member, values[*at].to_bits()),
                Node::Lists { list, .. } => {
                    let name = values[self.kernel.lists[*list]].to_bits();
                    let range = histograms.entry(name).or_insert_with(|| {
                        let first = table.words.len() as u32;
                        for &(label, share) in lists[&name].iter() {
                            table.words.push([label as u32, (label >> 32) as u32, table.reals.len() as u32, 0]);
                            table.reals.push([share; 4]);
                        }
                        [first, table.words.len() as u32]
                    });
                    [table.words[word][member], table.words[word + 1][member]] = *range;
                }
                Node::Rbf { at, gamma } => {
                    let step = gaussian_step(*gamma);
                    for (index, value) in values[at.clone()].iter().enumerate() {
                        let whole = (value / step).round();
                        // Differences are right modulo 2³², and `FieldRanges` keeps them below half of that.
                        table.words[word + index][member] = whole.rem_euclid((1u64 << 32) as f64) as u32;
                        table.reals[real + index][member] = value / step - whole;
                    }
                }
                Node::Linear { at } => {
                    (real..).zip(&values[at.clone()]).for_each(|(real, &value)| table.reals[real][member] = value);
                }
                _ => {}
            }
        }
        if let Some(at) = self.kernel.factor_at {
            table.reals[item[1] + self.size[1] - 1][member] = values[at];
        }
    }
}

/// How large some graphs' fields are.
#[derive(Debug)]
pub(super) struct FieldRanges {
    /// The least and the greatest of each feature under a Gaussian, in its steps.
    in_steps: Vec<[f64; 2]>,
    fits_f32: bool,
}

impl FieldRanges {
    pub fn new(similarity: &Similarity, graphs: &[Arc<UniqueGraph>]) -> Self {
        let is_moderate = |size: f64| size == 0.0 || FACTORS_IN_F32.contains(&size);
        let operators = || graphs.iter().map(|graph| graph.operator());
        let mut sizes = operators().filter_map(|operator| operator.tabled.as_ref()).flat_map(|tabled| tabled.sizes);
        let (mut in_steps, mut fits_f32) = (Vec::new(), sizes.all(is_moderate));
        type Values = fn(&GraphOperator) -> &[f64];
        let kinds: [(_, Values); 2] = [
            (&similarity.vertex_kernel, |graph| &graph.features),
            (&similarity.edge_kernel, |graph| &graph.layer_features),
        ];
        for (kernel, values) in kinds.into_iter().filter_map(|(kernel, values)| Some((kernel.as_ref()?, values))) {
            let rows = |operator| values(operator).chunks(kernel.dimensions.max(1));
            let are_moderate = |at: std::ops::Range<usize>| {
                let largest =
                    |operator| rows(operator).flat_map(|row| &row[at.clone()]).fold(0.0, |a, b| b.abs().max(a));
                operators().map(largest).all(is_moderate)
            };
            fits_f32 &= kernel.factor_at.is_none_or(|at| are_moderate(at..at + 1));
            for node in &kernel.nodes {
                match node {
                    Node::Number(number) => fits_f32 &= is_moderate(*number),
                    Node::Linear { at } => fits_f32 &= are_moderate(at.clone()),
                    Node::Rbf { at, gamma } => {
                        let step = gaussian_step(*gamma);
                        fits_f32 &= step <= LARGEST_STEP_IN_F32 && is_moderate(number(node));
                        in_steps.extend(at.clone().map(|at| {
                            let all = operators().flat_map(rows).map(|row| row[at] / step);
                            all.fold([f64::INFINITY, f64::NEG_INFINITY], |[low, high], x| [low.min(x), high.max(x)])
                        }));
                    }
                    _ => {}
                }
            }
        }
        Self { in_steps, fits_f32 }
    }

    /// Whether the shaders can compare these graphs with the others.
    pub fn meet(&self, others: &Self, precision: Precision) -> bool {
        let are_near = |(a, b): (&[f64; 2], &[f64; 2])| (a[1] - b[0]).max(b[1] - a[0]) < f64::from(i32::MAX - 1);
        (precision == Precision::Double || self.fits_f32 && others.fits_f32)
            && self.in_steps.iter().zip(&others.in_steps).all(are_near)
    }
}
