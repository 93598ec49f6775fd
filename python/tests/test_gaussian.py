"""`GraphKernel` inside scikit-learn's Gaussian processes."""

import itertools
import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, WhiteKernel

import susan_kernel as sk

pytestmark = pytest.mark.filterwarnings(
    "ignore::susan_kernel.SusanWarning", "ignore::sklearn.exceptions.ConvergenceWarning"
)

SOFT = {"attribute": "none", "vertex_kernel": "0.5 * delta(element, 0.5) + 0.5 * rbf(charge, 1)"}
KINDS = [
    SOFT | {"edge_kernel": "delta(bond, 0.5)", "normalize": True},
    SOFT | {"marginalized": 0.4},
    SOFT | {"series": "exponential", "normalize": True},
    {"vertex_kernel": "delta(element, 0)", "start": sk.table("element", {"C": 2}, 1), "max_length": 3},
]


@pytest.mark.parametrize("options", KINDS)
def test_the_protocol_of_a_kernel(molecules, options):
    graphs = molecules(5)
    kernel = sk.GraphKernel.for_graphs(graphs, **options | {"tolerance": 1e-11})
    X, theta = kernel.inputs(graphs), kernel.theta
    assert kernel.bounds.shape == (len(theta), 2) == (kernel.n_dims, 2)
    assert clone(kernel) == kernel == pickle.loads(pickle.dumps(kernel))
    values, derivatives = kernel(X, eval_gradient=True)
    np.testing.assert_allclose(values, sk.gram(graphs, **kernel.options), rtol=1e-9)
    np.testing.assert_allclose(kernel(X[:2], X[2:]), values[:2, 2:], rtol=1e-9)
    np.testing.assert_allclose(kernel.diag(X), values.diagonal(), rtol=1e-9)
    for derivative, step in zip(np.moveaxis(derivatives, -1, 0), 1e-4 * np.eye(len(theta)), strict=True):
        above, below = (kernel.clone_with_theta(theta + sign * step)(X) for sign in (1, -1))
        np.testing.assert_allclose(derivative, (above - below) / 2e-4, rtol=1e-4, atol=1e-6 * values.max())
    np.testing.assert_array_equal(kernel.theta, theta)


@pytest.mark.parametrize("options", KINDS[:2])
def test_the_series_converges_in_every_corner_of_the_bounds(molecules, options):
    graphs = molecules(4)
    kernel = sk.GraphKernel.for_graphs(graphs, **options)
    for corner in itertools.product(*kernel.bounds):
        assert np.isfinite(kernel.clone_with_theta(np.array(corner))(graphs)).all()


def test_the_optimiser_finds_the_field_that_matters(molecules):
    graphs = molecules(40)
    targets = np.array([np.mean([atom["element"] == "O" for atom in graph.nodes.values()]) for graph in graphs])
    options = {"attribute": "none", "vertex_kernel": sk.delta("element", 0.9) * sk.rbf("charge", 3)}
    walks = sk.GraphKernel.for_graphs(graphs, marginalized=0.5, normalize=True, **options)
    X, kernel = walks.inputs(graphs), ConstantKernel() * walks + WhiteKernel(0.01, (1e-4, 1))
    process = GaussianProcessRegressor(kernel, normalize_y=True).fit(X[:30], targets[:30])

    assert process.log_marginal_likelihood_value_ > process.log_marginal_likelihood(kernel.theta) + 10
    learnt = {name: value for name, value, _ in process.kernel_.k1.k2.parameters}
    assert learnt["vertex rbf(charge)"] < 0.3
    mean, deviation = pickle.loads(pickle.dumps(process)).predict(X[30:], return_std=True)
    assert np.abs(mean - targets[30:]).mean() < 0.3 * targets.std() and (deviation > 0).all()


def test_unused_data_are_named_once_and_not_at_every_step(networks):
    graphs = networks(4)
    with pytest.warns(sk.SusanWarning) as caught:
        kernel = sk.GraphKernel.for_graphs(graphs, attribute="degree")
        kernel(graphs), kernel(graphs, eval_gradient=True), kernel.diag(graphs)
    assert ["unused: vertex labels" in str(warning.message) for warning in caught] == [True]


def test_bounds_are_given_by_name(molecules):
    graphs, options = molecules(3), {"vertex_kernel": "delta(element, 0.5) * rbf(charge, 1)"}
    kernel = sk.GraphKernel.for_graphs(graphs, bounds={"lambda": "fixed", "vertex rbf(charge)": (0.5, 2)}, **options)
    np.testing.assert_allclose(np.exp(kernel.bounds), [[1e-3, 1], [0.5, 2]])
    for bounds, says in [
        ({"gamma": "fixed"}, "'gamma' is no parameter; they are 'lambda', "),
        ({"vertex delta(element)": (0.1, 2)}, "high ≤ 1,"),
        ({"vertex rbf(charge)": (2, 3)}, "low ≤ 1 ≤ high"),
        ({"lambda": (1e-5, 10)}, "'lambda' must stay below"),
    ]:
        with pytest.raises(sk.OptionError, match=says):
            sk.GraphKernel.for_graphs(graphs, bounds=bounds, **options)
