//! The banded product itself, applied to matrices that the caller gives.

use std::sync::Arc;

use ndarray::{Array2, ArrayView2, Axis};
use rayon::prelude::*;

use super::Context;
use super::set::expect_pair_size;
use crate::backend::cpu::Packed;
use crate::backend::reference::Pair;
use crate::backend::{Group, Member, Precision, Tile};
use crate::prepare::{Prepared, sort};
use crate::{Device, Error, Graph, GraphId, Result};

/// A graph sorted by key with nothing merged, and the given number of each of its vertices.
struct Sorted {
    group: Group,
    order: Vec<usize>,
}

impl Sorted {
    fn new(context: Context<'_>, graph: &Graph, index: usize) -> Result<Self> {
        let unsuitable = |problem: String| Error::UnsuitableGraph {
            graph: GraphId { index, name: graph.name.clone(), new: false },
            problem: problem.into(),
        };
        let (walker, order) = sort(&context.model.walker(graph).map_err(unsuitable)?);
        expect_pair_size(&walker).map_err(unsuitable)?;
        let member = Member::new(Arc::new(Prepared::new(walker, &context.model.similarity)), index);
        Ok(Self { group: Group::of([Arc::new(member)]), order: order.into_iter().map(|v| v as usize).collect() })
    }

    fn member(&self) -> &Member {
        &self.group.members[0]
    }
}

/// Two sorted graphs, their T, and the factor that was taken out of X.
struct Operands {
    a: Sorted,
    b: Sorted,
    t: Array2<f64>,
    size: f64,
}

/// T ∘ (A (T ∘ X) Bᵀ) for each (A's graph, B's graph, X).
pub(crate) fn apply(context: Context<'_>, batch: &[(&Graph, &Graph, ArrayView2<'_, f64>)]) -> Result<Vec<Array2<f64>>> {
    let prepare = |(index, (a, b, x)): (usize, &(&Graph, &Graph, ArrayView2<'_, f64>))| {
        let shape = (a.vertex_count(), b.vertex_count());
        if x.dim() != shape || !x.iter().all(|entry| entry.is_finite()) {
            return Err(Error::option(
                crate::OptionName::Batch,
                format!("matrix {index} must be finite and of shape {shape:?}"),
            ));
        }
        let (a, b) = (Sorted::new(context, a, index)?, Sorted::new(context, b, index)?);
        let t = Pair::new(context.model, &a.member().graph.walker, &b.member().graph.walker).t;
        let size = x.fold(f64::MIN_POSITIVE, |most, entry| most.max(entry.abs()));
        let z = Array2::from_shape_fn(shape, |(i, j)| t[(i, j)] * x[(a.order[i], b.order[j])] / size);
        Ok((Operands { a, b, t, size }, z))
    };
    #[cfg_attr(not(feature = "gpu"), allow(unused_mut))]
    let (pairs, mut matrices): (Vec<_>, Vec<_>) =
        batch.par_iter().enumerate().map(prepare).collect::<Result<Vec<_>>>()?.into_iter().unzip();

    // Under per-visit matching the backends' gate is T itself, which is what ends this product.
    let mut model = context.model.clone();
    model.similarity.per_visit = true;
    let context = Context { model: &model, ..context };
    let on_gpu = match context.runtime.device {
        #[cfg(feature = "gpu")]
        Device::Gpu => on_gpu(
            context,
            [pairs.iter().map(|pair| pair.a.member()).collect(), pairs.iter().map(|pair| pair.b.member()).collect()],
            &mut matrices,
        )?,
        _ => vec![false; pairs.len()],
    };
    let finish = |packed: &mut Packed, ((Operands { a, b, t, size }, mut z), on_gpu): ((_, Array2<f64>), bool)| {
        context.runtime.monitor.check()?;
        let precision = if on_gpu { Precision::Single } else { Precision::Double };
        let unit = a.member().unit(precision) * b.member().unit(precision);
        if context.runtime.device == Device::Reference {
            Pair::new(context.model, &a.member().graph.walker, &b.member().graph.walker)
                .spread(z.clone().view(), z.view_mut());
            z = z * &t * size;
        } else {
            if !on_gpu {
                packed.apply(
                    Tile { rows: &a.group, columns: &b.group },
                    (&context.model.similarity, &context.runtime.tuning),
                    &mut z,
                );
            }
            z *= unit * size;
        }
        let [rows, columns] = [&a, &b].map(|sorted| {
            let mut places: Vec<usize> = (0..sorted.order.len()).collect();
            places.sort_by_key(|&place| sorted.order[place]);
            places
        });
        Ok(z.select(Axis(0), &rows).select(Axis(1), &columns).as_standard_layout().into_owned())
    };
    pairs.into_par_iter().zip(matrices).zip(on_gpu).map_init(Packed::default, finish).collect()
}

/// Applies the product on the GPU, and says to which matrices: some may be too large for it.
#[cfg(feature = "gpu")]
fn on_gpu(context: Context<'_>, [rows, columns]: [Vec<&Member>; 2], matrices: &mut [Array2<f64>]) -> Result<Vec<bool>> {
    use crate::backend::gpu::{Session, Upload};

    let Some(gpu) = context.runtime.gpu()? else { return Ok(vec![false; matrices.len()]) };
    let tuning = crate::Tuning { route: Some(crate::Route::GpuStorage), ..context.runtime.tuning };
    let mut apply = || {
        let (rows, columns) = (Upload::new(gpu, context.model, &rows)?, Upload::new(gpu, context.model, &columns)?);
        Session::new(gpu, context.model, &tuning, &rows, &columns)?.apply(matrices)
    };
    apply().map_err(Error::NoGpu)
}
