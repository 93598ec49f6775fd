//! The options with every default filled in. The engine reads nothing else.

use super::choices::*;
use super::options::Options;
use crate::error::Error;
use crate::expression::{EndWeights, Expression, FieldName};
use crate::message::OptionName;

/// Everything that decides a kernel's values, checked and with no choice left open.
///
/// [`Fitted::spec`](crate::Fitted::spec) gives one, and [`KernelBuilder::spec`](crate::KernelBuilder::spec) takes one,
/// so any graphs can be fitted to the same kernel. The fields mean what the builder's methods of the same names do.
/// With the feature `serde` it is stored as the `options` of a saved model are, and is checked again when it is read.
///
/// ```
/// use susan_kernel::{Attribute, Graph, Kernel};
///
/// let ring = |n: usize| Graph::from_edges(n, (0..n).map(|v| (v, (v + 1) % n)));
/// let fitted = Kernel::builder().build()?.fit(&[ring(5)?])?;
/// let spec = fitted.spec();
/// assert_eq!((spec.attribute, spec.bandwidth, &spec.lambdas[..]), (Attribute::Core, 1, &[0.12][..]));
/// assert_eq!(Kernel::builder().spec(spec).build()?.fit(&[ring(9)?])?.spec(), spec);
/// # Ok::<(), susan_kernel::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(into = "Options", try_from = "Options")
)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct KernelSpec {
    pub series: Series,
    pub coefficients: Option<Vec<f64>>,
    pub lambdas: Vec<f64>,
    pub min_length: usize,
    pub max_length: Option<usize>,
    pub attribute: Attribute,
    pub bandwidth: u32,
    /// For the attributes that have rounds.
    pub depth: Option<u32>,
    pub shape: Option<Vec<f64>>,
    pub vertex_kernel: Option<Expression>,
    pub edge_kernel: Option<Expression>,
    pub edge_weight: EdgeWeight,
    pub matrix: Matrix,
    pub start: EndWeights,
    /// The marginalized kernel has stop probabilities instead.
    pub stop: EndWeights,
    pub matching: Matching,
    pub marginalized: Option<f64>,
    pub product: Product,
    pub core_framework: bool,
    pub normalize: bool,
    pub solver: Solver,
    pub tolerance: f64,
}

impl KernelSpec {
    /// Resolves checked options for graphs that are `labelled` or not. An automatic λ is left empty, for fitting to find.
    pub(crate) fn resolve(options: &Options, labelled: bool) -> Self {
        let (Options { coefficients, marginalized, .. }, (attribute, bandwidth)) = (options, options.band(labelled));
        let implied_lambda = marginalized.map(|stop| (1.0 - stop).powi(2)).or(coefficients.as_ref().map(|_| 1.0));
        let first_counted = coefficients.as_ref().map(|all| all.iter().take_while(|&&mu| mu == 0.0).count());
        Self {
            series: options.series.unwrap_or_default(),
            coefficients: coefficients.clone(),
            lambdas: options.lambdas.clone().unwrap_or(Vec::from_iter(implied_lambda)),
            min_length: first_counted.or(options.min_length).unwrap_or(0),
            max_length: coefficients.as_ref().map(|all| all.len() - 1).or(options.max_length),
            attribute,
            bandwidth,
            depth: attribute.has_depth().then(|| options.depth.unwrap_or(2)),
            shape: options.shape.clone(),
            vertex_kernel: options.vertex_kernel.clone(),
            edge_kernel: options.edge_kernel.clone(),
            edge_weight: options.edge_weight.unwrap_or_default(),
            matrix: marginalized.map(|_| Matrix::Transition).or(options.matrix).unwrap_or_default(),
            start: marginalized.map(|_| EndWeights::Uniform).or(options.start.clone()).unwrap_or_default(),
            stop: options.stop.clone().unwrap_or_default(),
            matching: if options.is_per_visit() { Matching::PerVisit } else { Matching::PerEdge },
            marginalized: *marginalized,
            product: options.product.unwrap_or_default(),
            core_framework: options.core_framework,
            normalize: options.normalize,
            solver: options.solver(),
            tolerance: options.tolerance(),
        }
    }

    pub(crate) fn is_cartesian(&self) -> bool {
        self.product == Product::Cartesian
    }

    pub(crate) fn is_per_visit(&self) -> bool {
        self.matching == Matching::PerVisit
    }

    /// Whether W is A′ ⊗ A″ itself, so that walk counts factor by graph.
    pub(crate) fn factors(&self) -> bool {
        self.attribute == Attribute::None && self.vertex_kernel.is_none() && self.edge_kernel.is_none()
    }

    /// The fields that it reads of the vertices, and of the edges.
    pub fn fields(&self) -> [Vec<&FieldName>; 2] {
        let [mut of_vertices, of_edges] = [&self.vertex_kernel, &self.edge_kernel]
            .map(|kernel| kernel.iter().flat_map(Expression::fields).collect::<Vec<_>>());
        of_vertices.extend(self.start.field().into_iter().chain(self.stop.field()));
        [of_vertices, of_edges]
    }

    /// A bound on a pair's spectral radius from its two graphs' roots.
    #[inline]
    pub(crate) fn pair_radius(&self, a: f64, b: f64) -> f64 {
        if self.is_cartesian() { a + b } else { a * b }
    }
}

/// What the marginalized kernel or the coefficients imply is left out, since giving it too would be refused.
impl From<KernelSpec> for Options {
    fn from(spec: KernelSpec) -> Self {
        let (free, has_lengths) = (spec.marginalized.is_none(), spec.coefficients.is_none());
        Self {
            series: (free && has_lengths).then_some(spec.series),
            coefficients: spec.coefficients,
            lambdas: free.then_some(spec.lambdas),
            attribute: Some(spec.attribute),
            bandwidth: Some(spec.bandwidth.into()),
            depth: spec.depth,
            shape: spec.shape,
            vertex_kernel: spec.vertex_kernel,
            edge_kernel: spec.edge_kernel,
            edge_weight: Some(spec.edge_weight),
            matrix: free.then_some(spec.matrix),
            start: free.then_some(spec.start),
            stop: free.then_some(spec.stop),
            min_length: has_lengths.then_some(spec.min_length),
            max_length: spec.max_length.filter(|_| has_lengths),
            matching: free.then_some(spec.matching),
            marginalized: spec.marginalized,
            product: Some(spec.product),
            solver: Some(spec.solver),
            tolerance: Some(spec.tolerance),
            core_framework: spec.core_framework,
            normalize: spec.normalize,
        }
    }
}

impl TryFrom<Options> for KernelSpec {
    type Error = Error;

    fn try_from(options: Options) -> Result<Self, Error> {
        options.check()?;
        let spec = Self::resolve(&options, false);
        let open =
            [(OptionName::Attribute, options.attribute.is_none()), (OptionName::Lambda, spec.lambdas.is_empty())];
        match open.into_iter().find(|&(_, is_open)| is_open) {
            Some((option, _)) => Err(Error::option(option, "a specification leaves nothing automatic; give a value")),
            None => Ok(spec),
        }
    }
}

impl Options {
    /// With the automatic choices of `spec` filled in, so that any subset of the graphs fits to the same kernel.
    pub fn frozen(&self, spec: &KernelSpec) -> Self {
        let Self { attribute, bandwidth, lambdas, .. } = spec.clone().into();
        Self { attribute, bandwidth, lambdas, ..self.clone() }
    }
}
