"""`Susan`, `SusanFeatures` and `gram`."""

import copy
import json
import pickle
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

import susan_kernel as sk
from susan_kernel import Graph, Susan, SusanFeatures, SusanWarning, gram

pytestmark = pytest.mark.filterwarnings("ignore::susan_kernel.SusanWarning")


@pytest.mark.parametrize(
    "options",
    [
        {},
        dict(attribute="degree", bandwidth=2, shape=[1, 0.5], series="exponential", lam=0.3, normalize=True),
        dict(attribute="wl", depth=1, edge_kernel="delta", min_length=1, max_length=4, tolerance=1e-9),
        dict(vertex_kernel="delta", matrix="transition", start="uniform", stop="uniform", matching="per-visit"),
        dict(attribute="none", product="cartesian", device="reference", verify="all", threads=1),
        dict(attribute="none", core_framework=True, solver="spectral", edge_weight="none"),
        dict(marginalized=0.2),
    ],
)
def test_options_mean_what_they_do_on_the_command_line(command, root, tmp_path, options):
    words = []
    for name, value in options.items():
        words.append("--" + {"lam": "lambda", "matching": "match"}.get(name, name).replace("_", "-"))
        words += [] if value is True else [",".join(map(str, np.ravel(value)))]
    report = command("gram", root / "samples/solvents", *words, "-o", tmp_path / "gram.npy")
    kernel = Susan(**options)
    np.testing.assert_array_equal(
        kernel.fit_transform(sk.load(root / "samples/solvents")), np.load(tmp_path / "gram.npy")
    )
    assert [kernel.lambda_] == report["lambdas"] and kernel.report_["routes"] == report["routes"]


def test_every_option_of_the_library_is_a_parameter(command, root, tmp_path):
    command("gram", root / "samples/solvents", "-o", tmp_path / "gram.npy", "--save-model", tmp_path / "model.json")
    saved = json.loads((tmp_path / "model.json").read_text())
    assert set(saved["options"]) - set(Susan().get_params()) == {"lambdas"}
    assert set(SusanFeatures().get_params()) - set(Susan().get_params()) == {"error", "max_rank"}


def test_options_that_only_programs_have():
    edge = Graph(2, [(0, 1)], custom_attribute=[0, 5], start=[1, 2], stop=[3, 1])
    options = dict(attribute="custom", bandwidth=0, start="given", stop="given", coefficients=[1, 10])
    # All pairs at length 0; at length 1 only (0, 0) → (1, 1) and back.
    assert gram([edge], **options)[0, 0] == pytest.approx(5**2 + 10 * (1**2 + 6**2))


def test_transform_has_a_row_for_each_new_graph_under_the_fitted_lambda(networks):
    graphs = networks(12)
    kernel = Susan().fit(graphs[:9])
    whole = gram(graphs, lam=kernel.lambda_)
    assert (kernel.attribute_, kernel.bandwidth_) == ("label", 0)
    for found, expected in [
        (kernel.transform(graphs[9:]), whole[9:, :9]),
        (gram(graphs[9:], graphs[:9]), whole[9:, :9]),
        (gram(graphs, lam=kernel.lambda_, rows=slice(-3, None), columns=slice(2)), whole[9:, :2]),
        (kernel.diagonal(), whole.diagonal()[:9]),
        (kernel.diagonal(graphs[9:]), whole.diagonal()[9:]),
    ]:
        assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
        np.testing.assert_allclose(found, expected, rtol=2e-6)
    assert kernel.transform([]).shape == (0, 9)


def test_several_lambdas_give_a_leading_axis(networks):
    graphs, lambdas = networks(5), np.array([0.001, 0.01])
    np.testing.assert_allclose(gram(graphs, lam=lambdas), [gram(graphs, lam=lam) for lam in lambdas], rtol=2e-6)
    assert gram(graphs, lam=[0.01]).shape == (1, 5, 5)


def test_results_are_the_engines_own_memory(networks):
    values = Susan().fit_transform(networks(5))
    owner = values
    while isinstance(owner, np.ndarray):
        owner = owner.base
    assert owner is not None and values.flags.c_contiguous and values.flags.writeable


def test_features_hold_their_error_and_flag_strangers(networks):
    graphs = networks(40)
    features = SusanFeatures(error=1e-3, normalize=True)
    phi = features.fit_transform(graphs)
    assert np.abs(phi @ phi.T - gram(graphs, normalize=True)).max() <= 1e-3 and features.bounds_.max() <= 1e-3
    assert phi.shape[1] == features.rank_ + 1 == len(features.get_feature_names_out())
    stranger = nx.path_graph(4)
    nx.set_node_attributes(stranger, "Xe", "label")
    with pytest.warns(SusanWarning, match=r"unlike the landmarks.*\[1\]"):
        np.testing.assert_allclose(features.transform([graphs[3], stranger])[0], phi[3], atol=1e-5)
    assert SusanFeatures(max_rank=2).fit(graphs).rank_ == 2


@pytest.mark.parametrize("kind", [Susan, SusanFeatures])
def test_estimators_clone_and_pickle(networks, kind):
    graphs, estimator = networks(12), kind(series="exponential", normalize=True)
    with pytest.raises(NotFittedError):
        estimator.transform(graphs)
    with pytest.raises(sk.GraphError, match="no graphs"):
        estimator.fit([])
    expected = estimator.fit(graphs[:8]).transform(graphs[8:])
    for twin in (pickle.loads(pickle.dumps(estimator)), copy.deepcopy(estimator), clone(estimator).fit(graphs[:8])):
        assert twin.get_params() == estimator.get_params() and twin.lambda_ == estimator.lambda_
        np.testing.assert_allclose(twin.transform(graphs[8:]), expected, rtol=2e-6, atol=1e-7)
    assert repr(estimator) == f"{kind.__name__}(normalize=True, series='exponential')"


def test_stored_pickles_still_open():
    triangle, kernel, features = pickle.loads(Path(__file__).with_name("stored-v1.pickle").read_bytes())
    # All nine pairs of vertices match, and each has four neighbours: 9 / (1 − 0.4).
    assert kernel.transform([triangle])[0, 0] == pytest.approx(15)
    assert np.sum(features.transform([triangle]) ** 2) == pytest.approx(15, rel=1e-4)


@pytest.mark.parametrize(
    "steps", [(Susan(), SVC(kernel="precomputed", C=100)), (SusanFeatures(), RidgeClassifier(1e-3))]
)
def test_grid_search_on_two_processes(networks, steps):
    graphs, classes, pipeline = networks(60, labelled=False), np.arange(60) % 2, make_pipeline(*steps)
    name = pipeline.steps[0][0]
    grid = {f"{name}__attribute": ["core", "degree"], f"{name}__normalize": [True], f"{name}__lam": [0.01]}
    searches = [
        GridSearchCV(pipeline, grid, cv=3, n_jobs=jobs, error_score="raise").fit(graphs, classes) for jobs in (1, 2)
    ]
    assert searches[0].best_score_ == searches[1].best_score_ > 0.7
    assert searches[1].score(networks(20, seed=9, labelled=False), classes[:20]) >= 0.75


def test_a_refused_graph_is_named_or_skipped():
    paths, clique = [nx.path_graph(n) for n in (3, 4)], nx.complete_graph(6)
    clique.name = "--dense"
    with pytest.raises(sk.DivergenceError, match=r'^lam=0.1 is too large.*"--dense".*series="exponential"') as caught:
        Susan(lam=0.1).fit(paths).transform([paths[0], clique])
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.index, error.name, error.bound) == (1, "--dense", pytest.approx(0.04))
    with pytest.warns(SusanWarning, match="given NaN.*--dense"):
        rows = Susan(lam=0.1, skip_refused=True).fit(paths).transform([paths[0], clique])
    assert np.isnan(rows).tolist() == [[False, False], [True, True]]
    with pytest.raises(sk.AccuracyError, match="index 1.*normalize=True"):
        gram([paths[0], clique], series="exponential", lam=40)
    with pytest.raises(sk.GraphError, match='no vertex labels, which attribute="label" needs'):
        gram(paths, attribute="label")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (dict(lam=-1), "lam: -1 is not a positive"),
        (dict(lam="big"), "lam: 'big' is not"),
        (dict(lam=[0.1, 0.2]), "lam: give one value"),
        (dict(bandwidth=-1), "bandwidth: -1 is not a whole number"),
        (dict(bandwidth=1.5), "bandwidth: 1.5"),
        (dict(attribute="colour"), 'attribute: "colour" is not one of'),
        (dict(normalize="yes"), "normalize: 'yes' is not True or False"),
        (dict(threads=0), "threads: must be"),
        (dict(marginalized=0.1, matching="per-edge"), "marginalized: cannot be combined with matching"),
    ],
)
def test_a_bad_option_is_named_as_python_spells_it(options, words):
    with pytest.raises(sk.OptionError, match=words) as caught:
        Susan(**options).fit([nx.path_graph(3)])
    assert pickle.loads(pickle.dumps(caught.value)).option == words.split(":")[0]


def test_text_that_looks_like_a_flag_is_left_alone(tmp_path):
    path = tmp_path / "run --lambda 2.csv"
    path.write_text("graph,source,target\ng,1,2\ng,2,1\ng,2,3\n")
    with pytest.raises(sk.FileError, match="run --lambda 2.csv, line 4.*directed=True.*directed=False"):
        sk.load(path)


def test_cautions_become_warnings_at_the_callers_line(networks):
    with pytest.warns(SusanWarning, match=r'leaves unused: vertex labels \(attribute="label"\)') as caught:
        kernel = Susan(attribute="core").fit(networks(3))
    assert caught[0].filename == __file__ and kernel.report_["cautions"][0]["kind"] == "unused"


@pytest.mark.parametrize("kind", [Susan, SusanFeatures])
def test_new_graphs_are_converted_as_the_fitted_ones_were(networks, kind):
    graphs, keys = networks(6), ["x", "y"]
    for graph in graphs:
        for node, data in graph.nodes(data=True):
            data.update(x=node % 3, y=node % 2, kind=node % 2)
        nx.set_edge_attributes(graph, 0.5, "w")
    estimator = kind(attribute="label", vertex_kernel="linear", vertex_attributes=keys, weight="w").fit(graphs)
    expected = estimator.transform(graphs)
    keys.reverse()
    estimator.set_params(weight=None, vertex_label="kind", progress=lambda done, total: None)
    np.testing.assert_array_equal(estimator.transform(graphs), expected)
    twin = pickle.loads(pickle.dumps(estimator.set_params(progress=False)))
    np.testing.assert_allclose(twin.transform(graphs), expected, rtol=2e-6, atol=1e-5)
    assert twin.fit(graphs).lambda_ != estimator.lambda_


def test_a_stored_pickle_keeps_its_conversion_after_set_params():
    _, kernel, _ = pickle.loads(Path(__file__).with_name("stored-v1.pickle").read_bytes())
    assert kernel.set_params(weight="absent").transform([nx.complete_graph(3)])[0, 0] == pytest.approx(15)
