//! Lays graphs out as product.wgsl reads them, and puts them on the device.

use rayon::prelude::*;

use crate::context::Context;
use crate::gpu::{Gpu, GpuFault};
use crate::limits::MAX_ATTRIBUTE;
use crate::prepare::{FeatureKernel, Form, GraphOperator, Key, Precision, Similarity, UniqueGraph};

type Word = [u32; 4];

/// Where a graph lies in its buffer, and what sizes its pairs.
#[derive(Clone, Copy, Debug)]
pub(super) struct Record {
    pub at: u32,
    pub quads: u32,
    pub layers: u32,
}

#[derive(Debug)]
pub(crate) struct Upload {
    pub(super) buffer: wgpu::Buffer,
    pub(super) records: Vec<Record>,
    pub(super) unequal_ends: bool,
}

/// Whether the coarse keys that decide block skipping follow the positions, not the groups.
pub(super) fn skips_by_position(context: Context<'_>) -> bool {
    context.similarity().bandwidth > 0 && !context.similarity().has_groups
}

/// A Gaussian's features go up measured from the centre and with γ in them, and linear ones with their factor in them.
fn shader_feature(similarity: &Similarity, operator: &GraphOperator, vertex: usize, dimension: usize) -> f64 {
    let features = operator.features_of(vertex, similarity.dimensions());
    match similarity.feature_kernel() {
        Some(FeatureKernel::Gaussian(gamma)) => (features[dimension] - similarity.centre[dimension]) * gamma.sqrt(),
        _ => features[dimension] * features[dimensions(similarity)],
    }
}

/// The features of a vertex in the shaders.
pub(super) fn dimensions(similarity: &Similarity) -> usize {
    similarity.dimensions() - usize::from(similarity.feature_kernel() == Some(FeatureKernel::Linear))
}

/// Whether two f32 keep the differences between this graph's features and any others.
pub(crate) fn holds_features(similarity: &Similarity, graph: &UniqueGraph) -> bool {
    // They have 48 bits, which leaves 30 below the Gaussian's width.
    const FARTHEST: f64 = (1 << 18) as f64;
    let holds = |v: usize| {
        (0..dimensions(similarity))
            .all(|dimension| shader_feature(similarity, graph.operator(), v, dimension).abs() <= FARTHEST)
    };
    (0..graph.len()).all(holds)
}

impl Upload {
    pub fn new(gpu: &Gpu, context: Context<'_>, graphs: &[&UniqueGraph]) -> Result<Self, GpuFault> {
        let (mut records, mut words) = (Vec::with_capacity(graphs.len()), 0);
        for graph in graphs {
            let (quads, layers) = (graph.len().div_ceil(4), graph.operator().layers.len());
            records.push(Record { at: words as u32, quads: quads as u32, layers: layers as u32 });
            words += 1
                + quads * (7 + 2 * dimensions(context.similarity()))
                + layers * (1 + 2 * quads)
                + graph.operator().links.len();
        }
        if (words * size_of::<Word>()) as u64 > gpu.largest_buffer().min(u32::MAX.into()) {
            return Err(format!(
                "the graphs take {} MB, more than one binding holds",
                words * size_of::<Word>() / 1_000_000
            ));
        }
        let all: Vec<Vec<Word>> =
            graphs.par_iter().zip(&records).map(|(graph, record)| encode(context, graph, record)).collect();
        let buffer =
            gpu.guarded(|| Ok(gpu.filled(wgpu::BufferUsages::STORAGE, bytemuck::cast_slice(&all.concat()))))?;
        Ok(Self { buffer, records, unequal_ends: graphs.iter().any(|graph| graph.operator().form != Form::Symmetric) })
    }
}

fn encode(context: Context<'_>, graph: &UniqueGraph, record: &Record) -> Vec<Word> {
    let (operator, d) = (graph.operator(), dimensions(context.similarity()));
    let (n, quads) = (operator.len(), record.quads as usize);
    let position = |key: Key| (key.position + MAX_ATTRIBUTE) as u32;
    // Any map that keeps the order will do. A float's bits keep small labels and hashes apart alike.
    let coarse = |key: Key| if skips_by_position(context) { position(key) } else { (key.group as f32).to_bits() };
    let mut words = vec![[record.quads, record.layers, 0, 0]];
    for quad in 0..quads {
        // Padding repeats the last key, and has no weight of any kind.
        let vertices: [usize; 4] = std::array::from_fn(|lane| 4 * quad + lane);
        let keys = vertices.map(|v| operator.keys[v.min(n - 1)]);
        let reals =
            |value: &dyn Fn(usize) -> f64| vertices.map(|v| if v < n { (value(v) as f32).to_bits() } else { 0 });
        words.extend([keys.map(|key| key.group as u32), keys.map(|key| (key.group >> 32) as u32)]);
        words.extend([keys.map(position), keys.map(coarse)]);
        words.extend([&operator.mass, &operator.stop, &operator.start].map(|values| reals(&|v| values[v])));
        for dimension in 0..d {
            let feature = |v: usize| shader_feature(context.similarity(), operator, v, dimension);
            words.extend([reals(&feature), reals(&|v| feature(v) - f64::from(feature(v) as f32))]);
        }
    }
    words[0][2] = record.at + words.len() as u32;
    let first_link = words[0][2] + record.layers * (1 + 2 * record.quads);
    let (shrink, mut links) = (1.0 / graph.unit(Precision::Single), Vec::with_capacity(operator.links.len()));
    for (layer, &name) in (0..).zip(&operator.layers) {
        words.push([name as u32, (name >> 32) as u32, 0, 0]);
        for quad in 0..quads {
            let (mut starts, mut ends) = ([0; 4], [0; 4]);
            for (lane, v) in (4 * quad..n).take(4).enumerate() {
                starts[lane] = first_link + links.len() as u32;
                links.extend(operator.links_of(v).iter().filter(|link| link.layer == layer).map(|link| {
                    [
                        link.target,
                        ((link.weight * shrink) as f32).to_bits(),
                        coarse(operator.keys[link.target as usize]),
                        0,
                    ]
                }));
                ends[lane] = first_link + links.len() as u32;
            }
            words.extend([starts, ends]);
        }
    }
    words.extend(links);
    words
}
