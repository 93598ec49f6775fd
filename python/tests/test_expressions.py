"""Kernel expressions over named fields, their derivatives, and the shares of vertices."""

import pickle
from types import SimpleNamespace

import networkx as nx
import numpy as np
import pytest
from sklearn.base import clone

import susan_kernel as sk
import susan_kernel.dask as lazy

pytestmark = pytest.mark.filterwarnings("ignore::susan_kernel.SusanWarning")

VERTEX_KEYS, START = ["element", "charge", "rings", "place"], {"C": 1.0, "N": 1.5}
OPTIONS = {
    "attribute": "none",
    "matching": "per-visit",
    "lam": 0.02,
    "vertex_kernel": sk.delta("element", 0.3) * (0.5 * sk.rbf("place", 2) + sk.delta("rings", 0.6)),
    "edge_kernel": sk.rbf("length", 0.7) * sk.delta("bond", 0.8),
    "start": sk.table("element", START, other=0.5),
    "stop": sk.field("charge"),
    "tolerance": 1e-10,
}


def definition(a, b):
    """The walks from each pair of vertices, by the Kronecker system."""

    def vertices(x, y):
        rings = np.mean([1 if one == other else 0.6 for one in x["rings"] for other in y["rings"]])
        near = np.exp(-2 * np.sum(np.subtract(x["place"], y["place"]) ** 2))
        return (1 if x["element"] == y["element"] else 0.3) * (0.5 * near + rings)

    def edges(x, y):
        return x and y and np.exp(-0.7 * (x["length"] - y["length"]) ** 2) * (1 if x["bond"] == y["bond"] else 0.8)

    pairs = [(u, v) for u in a for v in b]
    t = np.array([vertices(a.nodes[u], b.nodes[v]) for u, v in pairs])
    w = np.array([[edges(a.get_edge_data(u, x), b.get_edge_data(v, y)) or 0 for x, y in pairs] for u, v in pairs])
    p = np.array([START.get(a.nodes[u]["element"], 0.5) * START.get(b.nodes[v]["element"], 0.5) for u, v in pairs])
    q = np.array([a.nodes[u]["charge"] * b.nodes[v]["charge"] for u, v in pairs])
    return (p * t * np.linalg.solve(np.eye(len(t)) - 0.02 * w * t, q)).reshape(len(a), len(b))


@pytest.fixture(scope="module")
def graphs(molecules):
    return molecules(6)


@pytest.fixture(scope="module")
def expected(graphs):
    return np.array([[definition(a, b).sum() for b in graphs] for a in graphs])


def columns(rows, keys):
    return {key: [row[key] for row in rows] for key in keys}


def own(graph):
    edge_fields = columns(graph.edges.values(), ["length", "bond"])
    return sk.Graph(
        len(graph), graph.edges, vertex_fields=columns(graph.nodes.values(), VERTEX_KEYS), edge_fields=edge_fields
    )


def geometric(graph):
    arcs = graph.to_directed().edges
    fields = columns(graph.nodes.values(), VERTEX_KEYS) | columns(arcs.values(), ["length", "bond"])
    arrays = {key: values if key == "rings" else np.array(values) for key, values in fields.items()}
    return SimpleNamespace(edge_index=np.array(list(arcs), int).reshape(-1, 2).T, num_nodes=len(graph), **arrays)


@pytest.mark.parametrize("form", [nx.Graph, own, geometric, lambda graph: pickle.loads(pickle.dumps(own(graph)))])
def test_every_form_of_graph_carries_its_fields(graphs, expected, form):
    np.testing.assert_allclose(sk.gram(map(form, graphs), **OPTIONS), expected, rtol=1e-9)


def test_fields_from_the_graphml_that_networkx_writes(graphs, expected, tmp_path):
    for index, graph in enumerate(map(nx.Graph, graphs)):
        for data in graph.nodes.values():
            data.update(rings=str(data["rings"]), place=str(data["place"]))
        nx.write_graphml(graph, tmp_path / f"{index}.graphml")
    loaded = sk.load(tmp_path, vertex_fields=VERTEX_KEYS, edge_fields=["length", "bond"]).graphs
    assert loaded[0].vertex_fields["rings"] == [data["rings"] for data in graphs[0].nodes.values()]
    assert loaded[0].edge_field_names == ["bond", "length"]
    np.testing.assert_allclose(sk.gram(loaded, **OPTIONS), expected, rtol=1e-9)


def test_objects_spell_the_text():
    either = sk.delta("label", column=1) + np.float64(0.25)
    assert str(2 * either * sk.linear('a "b+')) == '2 * (delta(label[1]) + 0.25) * linear("a ""b+")'
    assert str((either * either) * sk.rbf("x", 1e20)).count("(delta") == 2
    assert sk.table("in ring", {True: 2, "a b": 1}, 0) == 'table("in ring", 1: 2, "a b": 1, *: 0)'
    with pytest.raises(TypeError, match="joins expressions and numbers"):
        either * "delta(label)"


def test_transformers_pickles_and_dask_keep_the_kernel(graphs, expected):
    kernel = pickle.loads(pickle.dumps(clone(sk.Susan(**OPTIONS)).fit(graphs[:4])))
    np.testing.assert_allclose(kernel.transform(graphs[4:]), expected[4:, :4], rtol=1e-9)
    tiled = lazy.gram(graphs[1:], graphs, chunk=2, **OPTIONS).compute(scheduler="synchronous")
    np.testing.assert_allclose(tiled, expected[1:], rtol=1e-9)

    # Features need a positive semi-definite kernel, and so the same weights at both ends.
    options = OPTIONS | {"stop": OPTIONS["start"], "normalize": True}
    mapped = pickle.loads(pickle.dumps(sk.SusanFeatures(error=1e-6, **options).fit(graphs))).transform(graphs)
    tiled = lazy.features(graphs, chunk=4, error=1e-6, **options).compute(scheduler="synchronous")
    for features in (mapped, tiled):
        np.testing.assert_allclose(features @ features.T, sk.gram(graphs, **options), atol=1e-5)


def test_derivatives_agree_with_differences(graphs):
    def options(lam, element, number, place, rings, length, carbon, other):
        return OPTIONS | {
            "lam": lam,
            "vertex_kernel": sk.delta("element", element)
            * (number * sk.rbf("place", place) + sk.delta("rings", rings)),
            "edge_kernel": sk.rbf("length", length),
            "start": sk.table("element", {"C": carbon}, other),
        }

    at, block = np.array([0.02, 0.3, 0.5, 2, 0.6, 0.7, 1.2, 0.5]), {"against": graphs[:4], "rows": slice(3, 6)}
    found = sk.gradient(graphs, **block, **options(*at))
    assert [parameter.value for parameter in found.parameters] == at.tolist()
    assert found.parameters == sk.parameters(graphs, **options(*at))
    assert found.parameters[1] == ("vertex delta(element)", 0.3, "mismatch")
    np.testing.assert_allclose(found.values, sk.gram(graphs, **block, **options(*at)), rtol=1e-9)
    for derivative, step in zip(found.derivatives, np.diag(at * 1e-3), strict=True):
        above, below = (sk.gram(graphs, **block, **options(*at + sign * step)) for sign in (1, -1))
        np.testing.assert_allclose(derivative, (above - below) / (2 * step.sum()), rtol=1e-4, atol=1e-4)

    weights = np.random.default_rng(0).normal(size=(4, 3)).T
    weighted = sk.weighted_gradient(graphs, weights=weights, **block, **options(*at))
    np.testing.assert_allclose(weighted, np.tensordot(found.derivatives, weights), rtol=1e-6)


def test_shares_are_the_walks_from_each_vertex(graphs, expected):
    values, shares = sk.by_vertex(graphs[:2], graphs[2:], **OPTIONS)
    np.testing.assert_allclose(values, expected[:2, 2:], rtol=1e-9)
    for graph, found in zip(graphs[:2], shares, strict=True):
        np.testing.assert_allclose(found.T, [definition(graph, other).sum(1) for other in graphs[2:]], rtol=1e-6)
    np.testing.assert_allclose(sk.alignment(*graphs[:2], **OPTIONS), definition(*graphs[:2]), rtol=1e-6)


def test_a_key_named_degree_replaces_the_count():
    path = nx.path_graph(3)
    options = {"attribute": "none", "max_length": 0, "start": sk.field("degree")}
    assert sk.gram([path], **options).item() == pytest.approx(4**2)
    nx.set_node_attributes(path, 7, "degree")
    assert sk.gram([path], **options).item() == pytest.approx(21**2)


@pytest.mark.parametrize(
    ("values", "says"),
    [
        ([1], "has 1 values for 2 vertices"),
        ([0.5, "C"], "both text and real numbers"),
        ([0.5, np.nan], "must be finite"),
        ([1, None], "None or NaN"),
        ([(1, 2), (1,)], "rows differ in length"),
        ([[[1]], [[2]]], "nested"),
        ({0: 1, 1: 2}, "not a dict"),
    ],
)
def test_bad_fields_are_named(values, says):
    with pytest.raises(sk.GraphError, match=f"""field ['"]x['"].*{says}"""):
        sk.Graph(2, vertex_fields={"x": values})


def test_mistakes_are_refused(graphs):
    with pytest.raises(sk.GraphError, match="index 0: node 0 has no 'colour'; its keys are .*'element'"):
        sk.gram(graphs, vertex_kernel="delta(colour)")
    with pytest.raises(sk.GraphError, match='no edge field "colour".*bond, length'):
        sk.gram([own(graphs[1])], edge_kernel="delta(colour)")
    for ask, options, option in [
        (sk.gram, {"edge_kernel": "rbf(length"}, "edge_kernel"),
        (sk.gram, {"vertex_kernel": sk.delta("element", 1.5)}, "vertex_kernel"),
        (sk.gram, {"stop": "table(element, C)"}, "stop"),
        (sk.gradient, {"lam": [0.01, 0.02]}, "lam"),
        (sk.weighted_gradient, {"weights": np.ones((2, 2))}, "weights"),
        (sk.weighted_gradient, {"weights": np.ones(6)}, "weights"),
    ]:
        with pytest.raises(sk.OptionError) as caught:
            ask(graphs, **options)
        assert caught.value.option == option
