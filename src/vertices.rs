//! Kernels between the vertices of one graph (Kondor and Lafferty 2002; Smola and Kondor 2003).

use faer::{Mat, Side};
use ndarray::Array2;

use crate::config::{Attribute, EdgeWeight, KernelSpec, Matrix, Options};
use crate::error::{Error, GraphId, Result, round_down};
use crate::graph::Graph;
use crate::limits::MAX_DENSE_VERTICES;
use crate::memory::Budget;
use crate::message::{Message, OptionName, message};
use crate::prepare::{Form, Preparer};

/// Matrices of n × n that the eigendecomposition and the product hold at a time.
const MATRICES: f64 = 6.0;

/// Which Laplacian L a kernel is a function of. D holds the row sums of |A|.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Laplacian {
    /// D − A
    Plain,
    /// D^-½ (D − A) D^-½
    Normalized,
}

/// A function of a graph's adjacency matrix or Laplacian.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum VertexSimilarity {
    /// exp(λA), or with `normalized` exp(λ D^-½ A D^-½).
    Diffusion { lambda: f64, normalized: bool },
    /// exp(−λL).
    Heat { lambda: f64, laplacian: Laplacian },
    /// (I + σ²L)⁻¹.
    RegularizedLaplacian { sigma: f64, laplacian: Laplacian },
    /// (I − λL)^p.
    PStep { lambda: f64, steps: u32, laplacian: Laplacian },
}

impl VertexSimilarity {
    /// The n × n kernel matrix of an undirected graph, by one eigendecomposition in O(n³). Every entry is
    /// right to a small multiple of f64's rounding of the largest one.
    ///
    /// ```
    /// use susan_kernel::{EdgeWeight, Graph, Laplacian, VertexSimilarity};
    ///
    /// let heat = VertexSimilarity::Heat { lambda: 0.5, laplacian: Laplacian::Plain };
    /// let kernel = heat.matrix(&Graph::from_edges(2, [(0, 1)])?, EdgeWeight::Given)?;
    /// assert!((kernel[(0, 1)] - (1.0 - (-1.0f64).exp()) / 2.0).abs() < 1e-14);
    /// # Ok::<(), susan_kernel::Error>(())
    /// ```
    pub fn matrix(self, graph: &Graph, weights: EdgeWeight) -> Result<Array2<f64>> {
        self.matrix_within(graph, weights, None)
    }

    /// Like [`matrix`](Self::matrix), under a budget of `memory` bytes as well as the system's limits.
    pub fn matrix_within(self, graph: &Graph, weights: EdgeWeight, memory: Option<u64>) -> Result<Array2<f64>> {
        let of =
            |laplacian| if laplacian == Laplacian::Plain { Matrix::Laplacian } else { Matrix::NormalizedLaplacian };
        let (option, parameter, matrix) = match self {
            Self::Diffusion { lambda, normalized } => {
                (OptionName::Lambda, lambda, if normalized { Matrix::Normalized } else { Matrix::Adjacency })
            }
            Self::Heat { lambda, laplacian } | Self::PStep { lambda, laplacian, .. } => {
                (OptionName::Lambda, lambda, of(laplacian))
            }
            Self::RegularizedLaplacian { sigma, laplacian } => (OptionName::Sigma, sigma, of(laplacian)),
        };
        if !(parameter > 0.0 && parameter.is_finite()) {
            return Err(Error::option(option, format!("{parameter} is not a positive number")));
        }
        let n = graph.vertex_count();
        let id = || GraphId { index: 0, name: graph.name().map(str::to_owned), new: false };
        let unsuitable = |problem: Message| Error::UnsuitableGraph { graph: id(), problem };
        if n > MAX_DENSE_VERTICES {
            return Err(unsuitable(message![
                "has {n} vertices; kernels between vertices take at most {MAX_DENSE_VERTICES}"
            ]));
        }
        let options = Options {
            attribute: Some(Attribute::None),
            matrix: Some(matrix),
            edge_weight: Some(weights),
            ..Options::default()
        };
        let spec = KernelSpec::resolve(&options, false);
        let operator = Preparer::new(&spec, std::slice::from_ref(graph)).operator(&spec, graph).map_err(unsuitable)?;
        if operator.form == Form::General {
            return Err(unsuitable(message![
                "is directed, and a function of its matrix is no kernel. Read it ",
                OptionName::Directed.switched(false)
            ]));
        }
        let bytes = MATRICES * (n * n * size_of::<f64>()) as f64;
        let _held = Budget::new(memory).hold(bytes).map_err(|shortage| shortage.of_graph(id()))?;
        let mut dense = Mat::<f64>::zeros(n, n);
        operator.all_links().for_each(|(source, link)| dense[(source, link.target as usize)] += link.weight);
        let eigen =
            dense.self_adjoint_eigen(Side::Lower).map_err(|_| unsuitable("has no eigendecomposition in f64".into()))?;

        // The matrix is A or −L. A huge λ would magnify the rounding of L's zero eigenvalues, so they are restored.
        let largest = (0..n).map(|k| eigen.S()[k].abs()).fold(0.0, f64::max);
        let eigenvalue = |k: usize| {
            Some(eigen.S()[k]).filter(|x| x.abs() > 4.0 * (n as f64).sqrt() * f64::EPSILON * largest).unwrap_or(0.0)
        };
        if let Self::PStep { lambda, steps, .. } = self
            && steps % 2 == 1
            && lambda * largest > 1.0 + 1e-12
        {
            let bound = round_down(1.0 / largest, 6);
            return Err(Error::option(
                OptionName::Lambda,
                format!("an odd number of steps is positive semi-definite only up to λ = {bound}"),
            ));
        }
        let function = |x: f64| match self {
            Self::Diffusion { lambda, .. } | Self::Heat { lambda, .. } => (lambda * x).exp(),
            Self::RegularizedLaplacian { sigma, .. } => 1.0 / (1.0 - sigma * (sigma * x)),
            Self::PStep { lambda, steps, .. } => (1.0 + lambda * x).powf(steps.into()),
        };
        let values: Vec<f64> = (0..n).map(|k| function(eigenvalue(k))).collect();
        let kernel = Mat::from_fn(n, n, |v, k| eigen.U()[(v, k)] * values[k]) * eigen.U().transpose();
        let kernel = Array2::from_shape_fn((n, n), |(u, v)| kernel[(u.max(v), u.min(v))]);
        match kernel.iter().all(|entry| entry.is_finite()) {
            true => Ok(kernel),
            false => {
                Err(Error::option(option, format!("the kernel overflows f64 at {parameter}; take a smaller value")))
            }
        }
    }
}
