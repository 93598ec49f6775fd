//! Lays graphs out as product.wgsl reads them, and puts them on the device.

use rayon::prelude::*;

use super::{Gpu, Trouble};
use crate::backend::{Member, Precision};
use crate::limits::MAX_ATTRIBUTE;
use crate::prepare::{Form, Key, Model};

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
    pub(super) probed: bool,
}

/// Whether the coarse keys that decide block skipping follow the positions, not the groups.
pub(super) fn skips_by_position(model: &Model) -> bool {
    model.similarity.bandwidth > 0 && model.options.vertex_kernel != Some(crate::VertexKernel::Delta)
}

impl Upload {
    pub fn new(gpu: &Gpu, model: &Model, members: &[&Member]) -> Result<Self, Trouble> {
        let (mut records, mut words) = (Vec::with_capacity(members.len()), 0);
        for member in members {
            let (quads, layers) = (member.len().div_ceil(4), member.graph.walker.layers.len());
            records.push(Record { at: words as u32, quads: quads as u32, layers: layers as u32 });
            words += 1
                + quads * (7 + 2 * model.similarity.dimensions)
                + layers * (1 + 2 * quads)
                + member.graph.walker.links.len();
        }
        if (words * size_of::<Word>()) as u64 > gpu.largest_buffer().min(u32::MAX.into()) {
            return Err(format!(
                "the graphs take {} MB, more than one binding holds",
                words * size_of::<Word>() / 1_000_000
            ));
        }
        let all: Vec<Vec<Word>> =
            members.par_iter().zip(&records).map(|(member, record)| encode(model, member, record)).collect();
        let buffer =
            gpu.guarded(|| Ok(gpu.filled(wgpu::BufferUsages::STORAGE, bytemuck::cast_slice(&all.concat()))))?;
        Ok(Self { buffer, records, probed: members.iter().any(|member| member.graph.walker.form != Form::Symmetric) })
    }
}

fn encode(model: &Model, member: &Member, record: &Record) -> Vec<Word> {
    let (walker, d) = (&member.graph.walker, model.similarity.dimensions);
    let (n, quads) = (walker.len(), record.quads as usize);
    let position = |key: Key| (key.position + MAX_ATTRIBUTE) as u32;
    // Any map that keeps the order will do. A float's bits keep small labels and hashes apart alike.
    let coarse = |key: Key| if skips_by_position(model) { position(key) } else { (key.group as f32).to_bits() };
    let mut words = vec![[record.quads, record.layers, 0, 0]];
    for quad in 0..quads {
        // Padding repeats the last key, and has no weight of any kind.
        let vertices: [usize; 4] = std::array::from_fn(|lane| 4 * quad + lane);
        let keys = vertices.map(|v| walker.keys[v.min(n - 1)]);
        let reals =
            |value: &dyn Fn(usize) -> f64| vertices.map(|v| if v < n { (value(v) as f32).to_bits() } else { 0 });
        words.extend([keys.map(|key| key.group as u32), keys.map(|key| (key.group >> 32) as u32)]);
        words.extend([keys.map(position), keys.map(coarse)]);
        words.extend([&walker.mass, &walker.stop, &walker.probe].map(|values| reals(&|v| values[v])));
        for dimension in 0..d {
            let feature = |v: usize| walker.features_of(v, d)[dimension];
            words.extend([reals(&feature), reals(&|v| feature(v) - f64::from(feature(v) as f32))]);
        }
    }
    words[0][2] = record.at + words.len() as u32;
    let first_link = words[0][2] + record.layers * (1 + 2 * record.quads);
    let (shrink, mut links) = (1.0 / member.unit(Precision::Single), Vec::with_capacity(walker.links.len()));
    for (layer, &name) in (0..).zip(&walker.layers) {
        words.push([name as u32, (name >> 32) as u32, 0, 0]);
        for quad in 0..quads {
            let (mut starts, mut ends) = ([0; 4], [0; 4]);
            for (lane, v) in (4 * quad..n).take(4).enumerate() {
                starts[lane] = first_link + links.len() as u32;
                links.extend(walker.links_of(v).iter().filter(|link| link.layer == layer).map(|link| {
                    [
                        link.target,
                        ((link.weight * shrink) as f32).to_bits(),
                        coarse(walker.keys[link.target as usize]),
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
