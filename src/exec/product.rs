//! The banded product itself, applied to matrices that the caller gives.

use std::sync::Arc;

use ndarray::{Array2, ArrayView2, Axis};
use rayon::prelude::*;

use crate::config::Device;
use crate::context::Context;
use crate::error::{Error, GraphId, Result};
use crate::graph::Graph;
use crate::memory::Shortage;
use crate::message::OptionName;
use crate::plan::expect_pair_size;
use crate::prepare::{Precision, PreparedGraph, UniqueGraph, sort};
use crate::routes::packed::Packed;
use crate::routes::reference::DefinedPair;
use crate::routes::{GraphBlock, Pairs};

/// Matrices of the size of X that one product needs at a time: Z, its two halves in panels, and the result twice.
const COPIES: f64 = 5.0;

type Operands<'a> = (&'a Graph, &'a Graph, ArrayView2<'a, f64>);
/// The two graphs, and the size that their X was divided by.
type SortedPair = (Sorted, Sorted, f64);

/// A graph sorted by key with nothing merged, and the place of each of its vertices.
struct Sorted {
    block: GraphBlock,
    places: Vec<usize>,
}

impl Sorted {
    fn new(context: Context<'_>, graph: &Graph, index: usize) -> Result<Self> {
        let unsuitable = |problem| Error::UnsuitableGraph { graph: id(graph, index), problem };
        let (operator, places) = sort(&context.preparer.operator(context.spec, graph).map_err(unsuitable)?);
        expect_pair_size(operator.len()).map_err(unsuitable)?;
        let unique =
            UniqueGraph::new(Arc::new(PreparedGraph::new(operator, context.similarity())), index, graph.clone());
        Ok(Self { block: GraphBlock::of([Arc::new(unique)]), places: places.into_iter().map(|v| v as usize).collect() })
    }

    fn graph(&self) -> &UniqueGraph {
        &self.block.graphs[0]
    }
}

fn id(graph: &Graph, index: usize) -> GraphId {
    GraphId { index, name: graph.name().map(str::to_owned), new: false }
}

/// T ∘ (A (T ∘ X) Bᵀ) for each (A's graph, B's graph, X).
pub(crate) fn apply(context: Context<'_>, batch: &[Operands<'_>]) -> Result<Vec<Array2<f64>>> {
    let entries: f64 = batch.iter().map(|(.., x)| x.len() as f64).sum();
    let _held =
        context.runtime.budget.hold(COPIES * entries * Precision::Double.bytes()).map_err(Shortage::of_result)?;
    let prepare = |(index, (a, b, x)): (usize, &Operands<'_>)| {
        let shape = (a.vertex_count(), b.vertex_count());
        if x.dim() != shape || !x.iter().all(|entry| entry.is_finite()) {
            return Err(Error::option(
                OptionName::Batch,
                format!("matrix {index} must be finite and of shape {shape:?}"),
            ));
        }
        let (a, b) = (Sorted::new(context, a, index)?, Sorted::new(context, b, index)?);
        // X is brought to at most 1, for the sake of f32.
        let size = x.fold(f64::MIN_POSITIVE, |most, entry| most.max(entry.abs()));
        let mut z = a.graph().prepared.similarities(&b.graph().prepared, context.similarity());
        x.indexed_iter().for_each(|((i, j), entry)| z[(a.places[i], b.places[j])] *= entry / size);
        Ok(((a, b, size), z))
    };
    #[cfg_attr(not(feature = "gpu"), allow(unused_mut))]
    let (pairs, mut matrices): (Vec<_>, Vec<_>) =
        batch.par_iter().enumerate().map(prepare).collect::<Result<Vec<_>>>()?.into_iter().unzip();
    if context.runtime.device == Device::Reference {
        return batch.par_iter().enumerate().map(|(index, operands)| on_reference(context, index, operands)).collect();
    }

    // Under per-visit matching the routes' mask is T itself, which is what ends this product.
    let mut preparer = context.preparer.clone();
    preparer.similarity.per_visit = true;
    let context = Context { preparer: &preparer, ..context };
    let on_gpu = match context.runtime.device {
        #[cfg(feature = "gpu")]
        Device::Gpu => on_gpu(context, &pairs, &mut matrices)?,
        _ => vec![false; pairs.len()],
    };
    let finish = |packed: &mut Packed, (((a, b, size), mut z), on_gpu): ((SortedPair, Array2<f64>), bool)| {
        if !on_gpu {
            let pair = Pairs { rows: &a.block, columns: &b.block };
            packed
                .apply(context, pair, &mut z)
                .map_err(|shortage| shortage.of_graph(id(&a.graph().source, a.graph().first)))?;
        }
        context.runtime.monitor.check()?;
        let precision = if on_gpu { Precision::Single } else { Precision::Double };
        z *= a.graph().unit(precision) * b.graph().unit(precision) * size;
        Ok(z.select(Axis(0), &a.places).select(Axis(1), &b.places).as_standard_layout().into_owned())
    };
    pairs.into_par_iter().zip(matrices).zip(on_gpu).map_init(Packed::default, finish).collect()
}

fn on_reference(context: Context<'_>, index: usize, (a, b, x): &Operands<'_>) -> Result<Array2<f64>> {
    let lacks_data = || Error::Verification { graph: id(a, index), problem: "the reference misses its data".into() };
    let (pair, mut product) = (DefinedPair::new(context.spec, a, b).ok_or_else(lacks_data)?, Array2::zeros(x.dim()));
    pair.multiply((&pair.t * x).view(), product.view_mut(), &context.runtime.monitor);
    context.runtime.monitor.check().map(|()| product * &pair.t)
}

/// Applies the product on the GPU, and says to which matrices: some may be too large for it.
#[cfg(feature = "gpu")]
fn on_gpu(context: Context<'_>, pairs: &[SortedPair], matrices: &mut [Array2<f64>]) -> Result<Vec<bool>> {
    use crate::gpu::Running;
    use crate::routes::gpu::{Batch, Computation, Coverage, Program, Results, holds_fields};

    // Tens of milliseconds on a laptop's GPU.
    const BATCH_WORK: f64 = (1u64 << 30) as f64;
    let (gpu, program) = (
        context.runtime.gpus()?.swap_remove(0),
        Program { precision: Precision::Single, computation: Computation::Apply, coverage: Coverage::Whole },
    );
    let (mut done, mut left) = (vec![false; pairs.len()], pairs.iter().enumerate().peekable());
    while left.peek().is_some() {
        let (mut batch, mut jobs) = (Batch::new(context, &gpu.limits, BATCH_WORK), Vec::new());
        while let Some((index, (a, b, _))) = left.next_if(|_| !batch.is_full()) {
            let pair = Pairs { rows: &a.block, columns: &b.block };
            if holds_fields(context.similarity(), pair, program.precision) {
                jobs.extend(batch.add(pair, program, Some(matrices[index].view())).map(|placed| (index, placed)));
            }
        }
        let (launches, _held) = batch.into_launches();
        let running = Running::start(&gpu, launches, || ());
        while !running.is_finished() {
            context.runtime.monitor.check()?;
            std::thread::sleep(Running::NAP);
        }
        let returned = running.join().map_err(Error::NoGpu)?;
        for (index, placed) in &jobs {
            Results { placed, all: &returned.results[placed.launch], distortion: (0, 1.0) }
                .read_product(&mut matrices[*index]);
            done[*index] = true;
        }
    }
    Ok(done)
}
