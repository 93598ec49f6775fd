//! A kernel fitted on a set of graphs. What can be asked of it is in `requests`.

use std::sync::{Arc, OnceLock};

use crate::accuracy::{radius, self_kernel};
use crate::config::{KernelBuilder, KernelSpec, Monitor, Options, Runtime};
use crate::context::Context;
use crate::conventions::Conventions;
use crate::error::{Error, Result};
use crate::exec::{self, RunStats, Selection};
use crate::graph::Graph;
use crate::message::OptionName;
use crate::plan::{self, SideCache};
use crate::prepare::{GraphSet, Preparer};
use crate::report::{Caution, GraphData, Radius, Report, Settings};
use crate::series::SeriesSpec;

/// A graph that was left out of a result.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Refusal {
    /// Its position among the graphs that it was given with.
    pub index: usize,
    /// Why.
    pub error: Error,
}

impl Refusal {
    /// For a graph of a batch that has so many `others` before it.
    pub(crate) fn after(mut self, others: usize) -> Self {
        self.error.graph_mut().into_iter().for_each(|graph| graph.index += others);
        Self { index: self.index + others, ..self }
    }

    pub(crate) fn all_of(set: &GraphSet) -> Vec<Self> {
        set.refused.iter().map(|(&index, error)| Self { index, error: error.clone() }).collect()
    }
}

/// The options, resolved for some graphs.
#[derive(Clone, Debug)]
pub(crate) struct Resolved {
    pub spec: KernelSpec,
    pub preparer: Preparer,
    series: SeriesSpec,
}

impl Resolved {
    pub fn new(options: &Options, graphs: &[Graph]) -> Self {
        let spec = Self::spec_for(options, graphs);
        Self { preparer: Preparer::new(&spec, graphs), series: SeriesSpec::new(&spec), spec }
    }

    pub fn spec_for(options: &Options, graphs: &[Graph]) -> KernelSpec {
        KernelSpec::resolve(options, graphs.iter().any(|graph| graph.vertex_count() > 0 && graph.labels.is_some()))
    }

    fn with_lambdas(self, lambdas: Vec<f64>) -> Self {
        let spec = KernelSpec { lambdas, ..self.spec };
        Self { series: SeriesSpec::new(&spec), spec, ..self }
    }

    pub fn context<'a>(&'a self, runtime: &'a Runtime) -> Context<'a> {
        Context { spec: &self.spec, preparer: &self.preparer, series: &self.series, runtime }
    }

    /// The graphs to fit on. An unsuitable one is an error, unless the runtime says to skip it.
    pub fn prepare(&self, runtime: &Runtime, graphs: &[Graph]) -> Result<GraphSet> {
        let set = prepare(self.context(runtime), graphs, false)?;
        set.refused.values().next().filter(|_| !runtime.skip_refused).cloned().map_or(Ok(set), Err)
    }
}

fn prepare(context: Context<'_>, graphs: &[Graph], new: bool) -> Result<GraphSet> {
    GraphSet::prepare(context.for_preparing(), graphs, new, |graph| plan::admit(context, graph))
}

/// Prepared graphs with λ and the attribute frozen. Clones are cheap and share all prepared data, and
/// any number of threads may compute on one at once.
#[derive(Clone, Debug)]
pub struct Fitted {
    frozen: Arc<Frozen>,
    runtime: Runtime,
}

#[derive(Debug)]
struct Frozen {
    /// As they were given.
    options: Options,
    resolved: Resolved,
    set: GraphSet,
    /// What requests for all the graphs have prepared.
    whole: SideCache,
    settings: Settings,
    unused: Vec<GraphData>,
    /// Found when new graphs first come.
    conventions: OnceLock<Conventions>,
}

impl Fitted {
    /// Finds λ if it is automatic, and checks it on every graph. Must run inside the pool.
    pub(crate) fn new(options: Options, mut resolved: Resolved, mut set: GraphSet, runtime: Runtime) -> Result<Self> {
        let (automatic_lambda, mut lambda_set_by) = (resolved.spec.lambdas.is_empty(), None);
        if automatic_lambda {
            let (lambda, radius) = radius::automatic_lambda(resolved.context(&runtime), &mut set)?;
            (resolved, lambda_set_by) = (resolved.with_lambdas(vec![lambda]), radius);
        }
        let (context, count) = (resolved.context(&runtime), set.len());
        radius::tighten(context, &mut set)?;
        if runtime.skip_refused {
            radius::sharpen_refusals(context, &mut set)?;
            self_kernel::screen(context, &mut set, 0..count)?;
        }
        let any_left = set.admitted(0..count).iter().any(|&graph| set.graph(graph).vertex_count() > 0);
        match set.refused.values().next().filter(|_| !(runtime.skip_refused && any_left)).cloned() {
            Some(rough @ Error::Diverges { lambda, .. }) => {
                let exact = radius::largest(context, &mut set, radius::SHOWN_PRECISION)?;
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
            series: context.spec.series,
            lambdas: context.spec.lambdas.clone(),
            automatic_lambda,
            lambda_set_by,
            attribute: context.spec.attribute,
            automatic_attribute: options.attribute.is_none(),
            bandwidth: context.spec.bandwidth,
            normalize: context.spec.normalize,
            tolerance: context.spec.tolerance,
        };
        let (unused, whole) = (exec::unused_data(context, set.graphs()), SideCache::new(&set));
        Ok(Self {
            frozen: Arc::new(Frozen { options, resolved, set, whole, settings, unused, conventions: OnceLock::new() }),
            runtime,
        })
    }

    /// The number of fitted graphs.
    pub fn graph_count(&self) -> usize {
        self.frozen.set.len()
    }

    /// The fitted graphs.
    pub fn graphs(&self) -> impl ExactSizeIterator<Item = &Graph> {
        self.frozen.set.graphs()
    }

    /// The fitted graphs whose rows and columns are NaN. See [`KernelBuilder::skip_refused`].
    pub fn refused(&self) -> Vec<Refusal> {
        Refusal::all_of(self.set())
    }

    /// λ, the attribute and the bandwidth in force, and how they were chosen.
    pub fn settings(&self) -> &Settings {
        &self.frozen.settings
    }

    /// Everything that decides the values.
    pub fn spec(&self) -> &KernelSpec {
        &self.frozen.resolved.spec
    }

    /// The options with every automatic choice filled in. Any graphs fit to the same kernel under them.
    pub fn builder(&self) -> KernelBuilder {
        KernelBuilder { options: self.options(), runtime: self.runtime.clone(), threads: None }
    }

    /// The same fitted kernel under another monitor, for cancelling one request among many.
    #[must_use]
    pub fn with_monitor(&self, monitor: Monitor) -> Self {
        Self { frozen: self.frozen.clone(), runtime: Runtime { monitor, ..self.runtime.clone() } }
    }

    /// The same graphs at another λ, without preparing them again. It fails as fitting would.
    ///
    /// ```
    /// use susan_kernel::{Graph, Kernel};
    ///
    /// let fitted = Kernel::builder().build()?.fit(&[Graph::from_edges(2, [(0, 1)])?])?;
    /// assert!((fitted.with_lambda(0.2)?.gram()?.values[(0, 0)] - 5.0).abs() < 1e-5);
    /// assert!(fitted.with_lambda(1.0).is_err());
    /// # Ok::<(), susan_kernel::Error>(())
    /// ```
    pub fn with_lambda(&self, lambda: f64) -> Result<Self> {
        self.with_lambdas(vec![lambda])
    }

    /// Like [`with_lambda`](Self::with_lambda), for several values that share one run.
    pub fn with_lambdas(&self, lambdas: Vec<f64>) -> Result<Self> {
        let builder = KernelBuilder { options: self.frozen.options.clone(), ..self.builder() }.lambdas(lambdas.clone());
        builder.check()?;
        let resolved = self.frozen.resolved.clone().with_lambdas(lambdas);
        self.runtime.install(|| Self::new(builder.options, resolved, self.set().for_other_lambdas(), builder.runtime))
    }

    pub(crate) fn context(&self) -> Context<'_> {
        self.frozen.resolved.context(&self.runtime)
    }

    /// The context, for a request that has no form with several λ.
    pub(crate) fn expect_one_lambda(&self) -> Result<Context<'_>> {
        match self.spec().lambdas.len() {
            1 => Ok(self.context()),
            count => {
                Err(Error::option(OptionName::Lambda, format!("derivatives and shares take one value, not {count}")))
            }
        }
    }

    pub(crate) fn set(&self) -> &GraphSet {
        &self.frozen.set
    }

    /// Some of the fitted graphs.
    pub(crate) fn select<'a>(&'a self, graphs: &'a [usize]) -> Selection<'a> {
        Selection::new(self.set(), graphs, Some(&self.frozen.whole))
    }

    pub(crate) fn options(&self) -> Options {
        self.frozen.options.frozen(self.spec())
    }

    /// New graphs under the frozen choices. Those at `wanted` that cannot be compared are refused one by one.
    pub(crate) fn prepare_new(&self, graphs: &[Graph], wanted: std::ops::Range<usize>) -> Result<GraphSet> {
        let context = self.context();
        self.runtime.install(|| {
            let mut set = prepare(context, graphs, true)?;
            radius::tighten(context, &mut set)?;
            radius::sharpen_refusals(context, &mut set)?;
            self_kernel::screen(context, &mut set, wanted).map(|()| set)
        })
    }

    /// The ways in which new graphs are written otherwise than the fitted ones. A cross matrix's report has them too.
    pub fn other_conventions<'a>(&self, new: impl IntoIterator<Item = &'a Graph, IntoIter: Clone>) -> Vec<Caution> {
        let fitted = self.frozen.conventions.get_or_init(|| Conventions::of(self.spec(), self.set().graphs()));
        Caution::of_conventions(&Conventions::of(self.spec(), new.into_iter()), fitted)
    }

    /// Must run inside the pool. `new` are any graphs that were compared with the fitted ones.
    pub(crate) fn report(&self, stats: RunStats, new: Option<&GraphSet>) -> Report {
        self.report_on(stats, new.map(GraphSet::graphs))
    }

    /// The same for new graphs that are not in one set.
    pub(crate) fn report_on<'a>(
        &self,
        mut stats: RunStats,
        new: Option<impl Iterator<Item = &'a Graph> + Clone>,
    ) -> Report {
        let mut data = self.frozen.unused.clone();
        data.extend(new.iter().flat_map(|graphs| exec::unused_data(self.context(), graphs.clone())));
        data.sort_unstable();
        data.dedup();
        stats.cautions.extend((!data.is_empty()).then_some(Caution::Unused { data }));
        stats.cautions.extend(new.into_iter().flat_map(|graphs| self.other_conventions(graphs)));
        stats.into_report(self.frozen.settings.clone(), &self.runtime)
    }
}
