//! A checked configuration, and what can be done with it before anything is fitted.

use std::sync::Arc;

use ndarray::{Array2, ArrayView2};

use crate::config::{Options, Runtime};
use crate::driver::{self, Context, Set, growth};
use crate::prepare::Model;
use crate::series::Sum;
use crate::{Error, Fitted, Graph, GraphId, KernelBuilder, Radius, Result, Settings};

/// The relative precision of a bound that is shown to the user.
const SHOWN_PRECISION: f64 = 1e-10;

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
                Some(Arc::new(pool.map_err(|error| Error::option(crate::OptionName::Threads, error.to_string()))?));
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
    /// The cost is about linear in the edges, plus a few products for each graph that may set λ.
    pub fn fit(&self, graphs: &[Graph]) -> Result<Fitted> {
        self.runtime.install(|| {
            let (model, mut sum) = (Model::new(&self.options, graphs), Sum::new(&self.options));
            let mut set = self.prepare(&model, &sum, graphs)?;
            let (automatic_lambda, mut lambda_set_by) = (sum.lambdas.is_empty(), None);
            if automatic_lambda {
                let (lambda, radius) = growth::automatic_lambda(self.context(&model, &sum), &mut set)?;
                (sum.lambdas, lambda_set_by) = (vec![lambda], radius);
            }
            let context = self.context(&model, &sum);
            growth::tighten(context, &mut set)?;
            if self.runtime.skip_refused {
                growth::sharpen_refusals(context, &mut set);
                set.screen(context, 0..graphs.len())?;
            }
            let any_left = set.admitted(0..graphs.len()).iter().any(|&graph| graphs[graph].vertex_count() > 0);
            match set.refused.values().next().filter(|_| !(self.runtime.skip_refused && any_left)).cloned() {
                Some(rough @ Error::Diverges { lambda, .. }) => {
                    let exact = growth::largest_radius(context, &mut set, SHOWN_PRECISION)?;
                    return Err(exact.map_or(rough, |Radius { radius, graph }| Error::Diverges {
                        lambda,
                        bound: 1.0 / radius,
                        graph,
                    }));
                }
                Some(refusal) => return Err(refusal),
                None => {}
            }
            let settings = Settings {
                series: sum.series,
                lambdas: sum.lambdas.clone(),
                automatic_lambda,
                lambda_set_by,
                attribute: model.attribute,
                automatic_attribute: self.options.attribute.is_none(),
                bandwidth: model.similarity.bandwidth,
                normalize: self.options.normalize,
                tolerance: sum.tolerance,
            };
            let unused = driver::unused_data(&model, graphs);
            Ok(Fitted::new(model, sum, set, settings, unused, self.runtime.clone()))
        })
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
            let (model, sum) = (Model::new(&self.options, graphs), Sum::new(&self.options));
            growth::largest_radius(
                self.context(&model, &sum),
                &mut self.prepare(&model, &sum, graphs)?,
                SHOWN_PRECISION,
            )
        })
    }

    /// The attribute of every vertex of every graph, as a kernel fitted on them would see it.
    pub fn attributes(&self, graphs: &[Graph]) -> Result<Vec<Vec<i64>>> {
        let model = Model::new(&self.options, graphs);
        let of_graph = |(index, graph): (usize, &Graph)| match graph.vertex_count() {
            0 => Ok(Vec::new()),
            _ => model.attribute_values(graph).map_err(|problem| Error::UnsuitableGraph {
                graph: GraphId { index, name: graph.name.clone(), new: false },
                problem: problem.into(),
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
                crate::OptionName::Batch,
                "the banded product is that of per-edge matching on the direct product of two graphs",
            ));
        }
        let model = Model::new(&self.options, batch.iter().flat_map(|&(a, b, _)| [a, b]));
        self.runtime.install(|| driver::product::apply(self.context(&model, &Sum::new(&self.options)), batch))
    }

    /// For options that are derived from checked ones.
    pub(crate) fn with_options(&self, options: Options) -> Self {
        Self { options, runtime: self.runtime.clone() }
    }

    fn context<'a>(&'a self, model: &'a Model, sum: &'a Sum) -> Context<'a> {
        Context { model, sum, runtime: &self.runtime }
    }

    fn prepare(&self, model: &Model, sum: &Sum, graphs: &[Graph]) -> Result<Set> {
        let set = Set::prepare(self.context(model, sum), graphs, false)?;
        set.refused.values().next().filter(|_| !self.runtime.skip_refused).cloned().map_or(Ok(set), Err)
    }
}
