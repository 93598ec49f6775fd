//! A checked configuration, and what can be done with it before anything is fitted.

use std::borrow::Borrow;
use std::sync::Arc;

use ndarray::{Array2, ArrayView2};

use crate::accuracy::radius::{self, SHOWN_PRECISION};
use crate::config::{KernelBuilder, Options, Runtime};
use crate::conventions::Conventions;
use crate::error::{Error, GraphId, Result};
use crate::exec;
use crate::fitted::{Fitted, Resolved};
use crate::graph::Graph;
use crate::message::OptionName;
use crate::report::{Caution, Radius};

/// A kernel whose options have been checked.
#[derive(Clone, Debug)]
pub struct Kernel {
    pub(crate) options: Options,
    pub(crate) runtime: Runtime,
}

impl KernelBuilder {
    /// Checks every option and their combination.
    pub fn build(mut self) -> Result<Kernel> {
        self.check()?;
        if let Some(threads) = self.threads {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
            self.runtime.pool =
                Some(Arc::new(pool.map_err(|error| Error::option(OptionName::Threads, error.to_string()))?));
        }
        Ok(Kernel { options: self.options, runtime: self.runtime })
    }
}

impl Kernel {
    /// Starts from the defaults.
    pub fn builder() -> KernelBuilder {
        KernelBuilder::default()
    }

    /// Prepares the graphs and freezes every automatic choice. It fails if λ diverges on any of them.
    ///
    /// The cost is about linear in the edges, plus a few products for each graph that may set λ. The fitted kernel
    /// shares the graphs' data with the caller, and copies none of it.
    pub fn fit(&self, graphs: &[Graph]) -> Result<Fitted> {
        self.runtime.install(|| {
            let resolved = Resolved::new(&self.options, graphs);
            let set = resolved.prepare(&self.runtime, graphs)?;
            Fitted::new(self.options.clone(), resolved, set, self.runtime.clone())
        })
    }

    /// Like [`fit`](Self::fit), for graphs that lie elsewhere: borrowed one by one, or behind an `Arc`.
    ///
    /// ```
    /// use susan_kernel::{Graph, Kernel};
    ///
    /// let records = [("ethane", Graph::from_edges(2, [(0, 1)])?), ("methane", Graph::from_edges(1, [])?)];
    /// let fitted = Kernel::builder().build()?.fit_iter(records.iter().map(|(_, graph)| graph))?;
    /// assert_eq!(fitted.graph_count(), 2);
    /// # Ok::<(), susan_kernel::Error>(())
    /// ```
    pub fn fit_iter(&self, graphs: impl IntoIterator<Item: Borrow<Graph>>) -> Result<Fitted> {
        self.fit(&graphs.into_iter().map(|graph| graph.borrow().clone()).collect::<Vec<_>>())
    }

    /// The ways in which `new` graphs are written otherwise than those to be `fitted`, before anything is computed.
    pub fn other_conventions(&self, new: &[Graph], fitted: &[Graph]) -> Vec<Caution> {
        let spec = Resolved::spec_for(&self.options, fitted);
        Caution::of_conventions(&Conventions::of(&spec, new.iter()), &Conventions::of(&spec, fitted.iter()))
    }

    /// The largest spectral radius r over the pairs of these graphs, or `None` if it is 0.
    /// The geometric series converges for λ < 1/r.
    ///
    /// ```
    /// use susan_kernel::{Graph, Kernel};
    ///
    /// let triangle = Graph::from_edges(3, [(0, 1), (1, 2), (2, 0)])?;
    /// let largest = Kernel::builder().build()?.spectral_radius(&[triangle])?.unwrap();
    /// assert!((largest.radius - 4.0).abs() < 1e-8);
    /// # Ok::<(), susan_kernel::Error>(())
    /// ```
    pub fn spectral_radius(&self, graphs: &[Graph]) -> Result<Option<Radius>> {
        self.runtime.install(|| {
            let resolved = Resolved::new(&self.options, graphs);
            radius::largest(
                resolved.context(&self.runtime),
                &mut resolved.prepare(&self.runtime, graphs)?,
                SHOWN_PRECISION,
            )
        })
    }

    /// The attribute of every vertex of every graph, as a kernel fitted on them would see it.
    pub fn attributes(&self, graphs: &[Graph]) -> Result<Vec<Vec<i64>>> {
        let Resolved { spec, preparer, .. } = Resolved::new(&self.options, graphs);
        let of_graph = |(index, graph): (usize, &Graph)| match graph.vertex_count() {
            0 => Ok(Vec::new()),
            _ => preparer.attribute_values(&spec, graph).map_err(|problem| Error::UnsuitableGraph {
                graph: GraphId { index, name: graph.name.clone(), new: false },
                problem,
            }),
        };
        graphs.iter().enumerate().map(of_graph).collect()
    }

    /// The banded product T ∘ (A″ (T ∘ X) A′ᵀ) for each (G″, G′, X) of the batch. X has a row for each
    /// vertex of G″ and a column for each vertex of G′.
    ///
    /// It costs O(e″n′ + n″e′) a pair at most. [`Device::Gpu`](crate::Device::Gpu) computes it in f32,
    /// and every other device in f64. λ plays no part.
    ///
    /// ```
    /// use ndarray::array;
    /// use susan_kernel::{Graph, Kernel};
    ///
    /// let edge = Graph::from_edges(2, [(0, 1)])?;
    /// let x = array![[1.0, 2.0], [3.0, 4.0]];
    /// let products = Kernel::builder().build()?.banded_products(&[(&edge, &edge, x.view())])?;
    /// assert!((products[0][(0, 0)] - 4.0).abs() < 1e-12);
    /// # Ok::<(), susan_kernel::Error>(())
    /// ```
    pub fn banded_products(&self, batch: &[(&Graph, &Graph, ArrayView2<'_, f64>)]) -> Result<Vec<Array2<f64>>> {
        if self.options.is_per_visit() || self.options.is_cartesian() || self.options.core_framework {
            return Err(Error::option(
                OptionName::Batch,
                "the banded product is that of per-edge matching on the direct product of two graphs",
            ));
        }
        let graphs: Vec<Graph> = batch.iter().flat_map(|&(a, b, _)| [a.clone(), b.clone()]).collect();
        let resolved = Resolved::new(&self.options, &graphs);
        let batch: Vec<_> = batch.iter().map(|(a, b, x)| (*a, *b, x.view())).collect();
        self.runtime.install(|| exec::product::apply(resolved.context(&self.runtime), &batch))
    }

    /// For options that are derived from checked ones.
    pub(crate) fn with_options(&self, options: Options) -> Self {
        Self { options, runtime: self.runtime.clone() }
    }
}
