"""Every kind of graph and file gives the values of the definition."""

import pickle
import subprocess
import sys
from types import SimpleNamespace

import igraph
import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp

from susan_kernel import FileError, Graph, GraphError, Susan, SusanWarning, gram, load

pytestmark = pytest.mark.filterwarnings("error", "ignore:at λ =:susan_kernel.SusanWarning", "ignore:parallel edges")
LAM = 0.005
ATOMS = ["C", "N", "O"]


def definition(graphs, vertex=lambda a, b: 1.0):
    def entry(g, h):
        t = np.array([vertex(a, b) for a in g.nodes.values() for b in h.nodes.values()])
        w = t[:, None] * np.kron(nx.to_numpy_array(g), nx.to_numpy_array(h)) * t
        return np.linalg.solve(np.eye(len(t)) - LAM * w, np.ones(len(t))).sum()

    return np.array([[entry(g, h) for h in graphs] for g in graphs])


def same_label(a, b):
    return float(a["label"] == b["label"])


class Tensor:
    """Converts only as a tensor on a GPU does."""

    def __init__(self, values):
        self.detach = lambda: SimpleNamespace(cpu=lambda: SimpleNamespace(numpy=lambda: np.asarray(values)))


def arcs(graph):
    return list(graph.to_directed().edges)


def labels(graph):
    return dict(graph.nodes(data="label"))


def weights(graph):
    return [graph.edges[arc]["weight"] for arc in arcs(graph)]


def geometric(graph, **fields):
    tensors = {name: Tensor(values) for name, values in fields.items()}
    return SimpleNamespace(
        edge_index=Tensor(np.array(arcs(graph), int).reshape(-1, 2).T), num_nodes=len(graph), **tensors
    )


def codes(graph):
    return np.array([ATOMS.index(label) for label in labels(graph).values()])


def doubled(graph):
    twice = nx.MultiGraph(graph)
    twice.add_edges_from(graph.edges(data=True))
    return twice


def masked(matrix):
    return np.ma.masked_equal(np.where(matrix == 0, 7, matrix), 7)


LABELLED = {
    "networkx": lambda g: g,
    "networkx with other nodes": lambda g: nx.relabel_nodes(g, lambda v: ("v", -v)),
    "multigraph": doubled,
    "view": lambda g: nx.subgraph_view(g, filter_node=lambda v: True),
    "labels past 64 bits": lambda g: Graph(
        len(g), iter(arcs(g)), weights=weights(g), labels=[[-1, 2**63, 2**63 + 1][c] for c in codes(g)]
    ),
    "grakel matrix": lambda g: [nx.to_numpy_array(g), labels(g)],
    "grakel nested lists": lambda g: [nx.to_numpy_array(g).tolist(), labels(g), {}],
    "grakel sparse": lambda g: (sp.csr_matrix(nx.to_numpy_array(g)), labels(g)),
    "grakel triples": lambda g: [tuple((*arc, w) for arc, w in zip(arcs(g), weights(g), strict=True)), labels(g)],
    "grakel pairs to weights": lambda g: [dict(zip(arcs(g), weights(g), strict=True)), labels(g)],
    "grakel rows": lambda g: [{u: {v: g[u][v]["weight"] for v in g[u]} for u in g}, labels(g)],
    "igraph": igraph.Graph.from_networkx,
    "geometric one-hot": lambda g: geometric(g, x=np.eye(3, dtype=np.float32)[codes(g)], edge_weight=weights(g)),
    "geometric integers": lambda g: geometric(g, x=np.column_stack([codes(g), codes(g) * 0]), edge_weight=weights(g)),
    "own": lambda g: Graph(len(g), arcs(g), weights=weights(g), labels=list(labels(g).values())),
    "pickled": lambda g: pickle.loads(pickle.dumps(LABELLED["own"](g))),
}
MATRICES = [
    masked,
    np.asarray,
    np.asfortranarray,
    np.float32,
    np.ndarray.tolist,
    sp.csr_array,
    sp.coo_matrix,
    sp.lil_array,
]


@pytest.fixture(scope="module")
def weighted(networks):
    graphs, rng = networks(6, seed=1), np.random.default_rng(1)
    graphs[0].add_node(len(graphs[0]), label="N")
    graphs[1].add_edge(2, 2)
    graphs[2].remove_edges_from(list(graphs[2].edges))
    for graph in graphs:
        nx.set_edge_attributes(graph, {edge: rng.integers(1, 8) / 4 for edge in graph.edges}, "weight")
    return graphs


@pytest.mark.parametrize("kind", LABELLED)
def test_labelled_weighted_graphs(weighted, kind):
    np.testing.assert_allclose(
        gram(map(LABELLED[kind], weighted), lam=LAM), definition(weighted, same_label), rtol=1e-6
    )


@pytest.mark.parametrize("kind", MATRICES)
def test_matrices(weighted, kind):
    matrices = [kind(nx.to_numpy_array(graph)) for graph in weighted]
    np.testing.assert_allclose(gram(matrices, lam=LAM, attribute="none"), definition(weighted), rtol=1e-6)


def test_a_stack_of_correlations_may_be_symmetric_only_to_rounding():
    stack = np.array([np.corrcoef(np.random.default_rng(seed).normal(size=(9, 30))) for seed in range(3)])
    stack[0, 1, 2] *= 1 + 1e-15
    expected = definition([nx.from_numpy_array(matrix) for matrix in stack])
    for matrices in (stack, map(sp.csc_array, stack)):
        np.testing.assert_allclose(gram(matrices, lam=LAM, attribute="none"), expected, rtol=1e-6)


def test_sparse_entries_add_up_and_stored_zeros_are_no_edges():
    matrix = sp.csr_array(([1.0, 1.0, 0.0, 2.0, 0.0], [1, 1, 2, 0, 0], [0, 3, 4, 5]), shape=(3, 3))
    expected = gram([np.array([[0, 2, 0], [2, 0, 0], [0, 0, 0]])], attribute="degree")
    assert gram([matrix], attribute="degree") == expected and matrix.nnz == 5


def test_named_keys_and_fields():
    rng, graphs = np.random.default_rng(2), [nx.path_graph(4), nx.cycle_graph(5), nx.star_graph(3)]
    for graph in graphs:
        nx.set_node_attributes(graph, {v: {"atom": v % 2, "xy": rng.normal(size=2), "z": rng.normal()} for v in graph})
        nx.set_edge_attributes(graph, {edge: {"w": rng.uniform(1, 2), "bond": "single"} for edge in graph.edges})
    options = dict(lam=LAM, attribute="label", vertex_kernel="rbf:0.1", edge_kernel="delta", weight="w")
    options |= dict(vertex_label="atom", vertex_attributes=["xy", "z"], edge_label="bond")

    def similar(a, b):
        return (a["atom"] == b["atom"]) * np.exp(-0.1 * (np.sum((a["xy"] - b["xy"]) ** 2) + (a["z"] - b["z"]) ** 2))

    def fields(graph):
        of_vertices = {key: [row[key] for row in graph.nodes.values()] for key in ("atom", "xy", "z")}
        return geometric(
            graph, **of_vertices, **{key: [graph.edges[arc][key] for arc in arcs(graph)] for key in ("w", "bond")}
        )

    renamed = [graph.copy() for graph in graphs]
    for graph in renamed:
        nx.set_edge_attributes(graph, nx.get_edge_attributes(graph, "w"), "weight")
    expected = definition(renamed, similar)
    for converted in (graphs, map(fields, graphs)):
        np.testing.assert_allclose(gram(converted, **options), expected, rtol=1e-6)


def test_direction_is_the_graphs_own_or_has_to_be_given():
    arrow = nx.DiGraph([(0, 1), (1, 2), (2, 0), (0, 2)])
    one_way, both_ways = definition([arrow]), definition([arrow.to_undirected()])
    options = dict(lam=LAM, attribute="none")
    np.testing.assert_allclose(gram([arrow], **options), one_way, rtol=1e-6)
    for graph in (nx.to_numpy_array(arrow), [list(arrow.edges)], geometric(arrow)):
        with pytest.raises(
            GraphError, match=r"index 0: edge \(0, 1\) has no reverse. Pass directed=True .* directed=False"
        ):
            gram([graph], **options)
        np.testing.assert_allclose(gram([graph], directed=True, **options), one_way, rtol=1e-6)
        np.testing.assert_allclose(gram([graph], directed=False, **options), both_ways, rtol=1e-6)


def test_a_grakel_script_needs_only_another_constructor(networks):
    from grakel import Graph as GrakelGraph
    from grakel.kernels import RandomWalkLabeled

    graphs = [[nx.to_numpy_array(graph), labels(graph)] for graph in networks(7, seed=3)]
    theirs = RandomWalkLabeled(lamda=LAM, normalize=True, method_type="baseline")
    for given in (graphs, [GrakelGraph(*graph) for graph in graphs]):
        ours = Susan(lam=LAM, normalize=True, attribute="label")
        np.testing.assert_allclose(ours.fit_transform(given[:5]), theirs.fit_transform(graphs[:5]), rtol=2e-6)
        np.testing.assert_allclose(ours.transform(given[5:]), theirs.transform(graphs[5:]), rtol=2e-6)


def half_labelled():
    graph = nx.path_graph(["a", "b"])
    graph.name, graph.nodes["a"]["label"] = "half", 1
    return graph


@pytest.mark.parametrize(
    ("graph", "words"),
    [
        (half_labelled(), "graph 'half' \\(index 1\\): node 'b' has no 'label'"),
        (np.ones((2, 3)), "square"),
        (np.array([[0, np.nan], [np.nan, 0]]), "finite"),
        (np.array([[0, 1j], [1j, 0]]), "complex"),
        (np.array([[0, 1], [2, 0]]), "two weights"),
        ([[(0, 1), (1, 0)], {0: "C"}], "1 has no label"),
        ([np.zeros((2, 2)), {0: "C", 1: None}], "None or NaN"),
        ([np.zeros((1, 1)), {0: "C", 1: "N"}], "2 labels"),
        (nx.Graph([(0, 1, {"weight": "heavy"})]), "heavy"),
        (SimpleNamespace(edge_index=np.array([[0], [5]]), num_nodes=2), "leaves the graph"),
        (SimpleNamespace(edge_index=np.array([[0], [-1]]), num_nodes=2), "from 0"),
        ([(0, 1), (1, 0)], "no graph"),
        (1.5, "no graph"),
        (None, "no graph"),
    ],
)
def test_a_bad_graph_is_named(graph, words):
    with pytest.raises(GraphError, match=words) as caught:
        gram([nx.path_graph(3), graph])
    assert caught.value.index == 1 and "index 1" in str(caught.value)


@pytest.mark.parametrize("one", [nx.path_graph(3), np.eye(3), sp.eye_array(3), Graph(1), "MUTAG.zip"])
def test_one_graph_or_a_path_is_not_a_list_of_graphs(one):
    with pytest.raises(TypeError, match="give"):
        gram(one)


def test_keys_that_go_unread_are_named():
    graph = nx.path_graph(3)
    nx.set_node_attributes(graph, "C", "atom")
    with pytest.warns(SusanWarning, match="left unread: 'atom'") as caught:
        gram([graph])
    assert caught[0].filename == __file__


def test_what_is_merged_or_passed_over_is_said():
    path = nx.path_graph(3)
    behind = np.column_stack([[0.5, 1.5, 2.5], np.eye(3)[[0, 1, 1]]])
    for graph, words in [
        (nx.MultiGraph([(0, 1), (0, 1)]), "parallel edges"),
        (igraph.Graph([(0, 1), (1, 0)]), "parallel edges"),
        (geometric(path, weight=[2, 2, 3, 3], label=[6, 6, 8]), "left unread: 'label', 'weight'"),
        (geometric(path, x=behind), "one-hot labels behind"),
    ]:
        with pytest.warns(SusanWarning) as caught:
            gram([graph], lam=LAM)
        assert any(words in str(warning.message) for warning in caught), words
    gram([geometric(path, weight=[2, 2, 3, 3], label=[6, 6, 8])], weight="weight", vertex_label="label", lam=LAM)


def test_keys_may_be_incomplete_unless_the_kernel_reads_them():
    graph = nx.Graph([(0, 1, {"weight": 2, "label": "a"}), (1, 2)])
    graph.nodes[0]["label"] = "C"
    for given in (graph, igraph.Graph.from_networkx(graph)):
        np.testing.assert_allclose(gram([given], attribute="none", lam=LAM), definition([graph]), rtol=1e-6)
        with pytest.raises(GraphError, match="node 1 has no 'label'"):
            gram([given])
        with pytest.raises(GraphError, match=r"edge \(1, 2\) has no 'label'"):
            gram([given], attribute="none", edge_kernel="delta")


def test_new_graphs_with_other_conventions_are_warned_of(root):
    bare, whole = (load(root / f"tests/inputs/methanol{more}.sdf").graphs for more in ("", "-with-hydrogens"))
    with pytest.warns(SusanWarning) as caught:
        gram(bare, whole)
    assert any("lists its hydrogens" in str(warning.message) for warning in caught)


def test_load_takes_the_options_for_tables_and_matrices(root):
    inputs = root / "tests/inputs"
    assert len(load(inputs / "by-book.csv", graph_field="book").graphs) == 2
    for name, options, weights in [
        ("triangle.txt", {"read_as": "edge-list"}, [1, 1, 1]),
        ("streamline_counts", {"symmetrize": "mean"}, [500, 21.5, 10]),
        ("missing-cells.tsv", {"missing_as_zero": True}, [0.5]),
    ]:
        assert [weight for _, _, weight in load(inputs / name, **options).graphs[0].edges] == weights


def test_a_pickled_graph_remembers_that_its_edge_labels_disagree():
    graph = pickle.loads(pickle.dumps(Graph(2, [(0, 1), (0, 1)], edge_labels=[1, 2])))
    with pytest.raises(GraphError):
        gram([graph], edge_kernel="delta")


def test_no_other_graph_library_is_imported():
    script = "import sys, susan_kernel as s; s.gram([[[0, 1], [1, 0]]]); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "susan_kernel" in modules and not {"torch", "networkx", "grakel", "dask", "sklearn"} & set(modules)


def test_load_reads_graphs_and_targets(root, tmp_path):
    solvents = load(root / "samples/solvents")
    assert solvents.targets.tolist() == [1] * 4 + [0] * 4 and solvents.graphs[0].labels.ravel().tolist() == [6, 6, 8]
    (tmp_path / "edges.csv").write_text("graph,source,target,w,y\na,1,2,-2,0.5\n")
    np.save(tmp_path / "stack.npy", [[[0, 2], [2, 0]]])
    nx.write_graphml(nx.Graph([(0, 1, {"weight": 2.0})], kind="x"), tmp_path / "one.graphml")
    for name, options, targets in [
        ("edges.csv", dict(weight_field="w", negative_weights="abs", class_field="y"), [0.5]),
        ("stack.npy", {}, None),
        ("one.graphml", dict(class_field="kind"), ["x"]),
    ]:
        (graph,), found = load(tmp_path / name, **options)
        assert graph.edges == [(0, 1, 2.0)] and (found is None if targets is None else found.tolist() == targets)


def test_load_reads_molecules(tmp_path):
    atoms = [f"    0.0000    0.0000    0.0000 {symbol}   0  0" for symbol in "COH"]
    lines = ["methanol", "", "", "  3  2  0  0  0  0  0  0  0  0999 V2000", *atoms, "  1  2  1  0", "  2  3  1  0"]
    (tmp_path / "one.sdf").write_text("\n".join([*lines, "M  END", "> <boils>", "64.7", "", "$$$$", ""]))
    (graph,), targets = load(tmp_path / "one.sdf", class_field="boils", drop_hydrogens=True)
    assert (graph.name, graph.labels.tolist(), targets.tolist()) == ("methanol", [[6], [8]], [64.7])
    (tmp_path / "raw").mkdir()
    for name, text in {"num-node-list": "3", "num-edge-list": "1", "edge": "0,2", "graph-label": "1"}.items():
        (tmp_path / "raw" / f"{name}.csv").write_text(text + "\n")
    (graph,), targets = load(tmp_path / "raw")
    assert (graph.vertex_count, graph.edges, targets.tolist()) == (3, [(0, 2, 1.0)], [1])


def test_load_names_the_file_and_line_or_skips_the_graph(tmp_path):
    (tmp_path / "edges.csv").write_text("graph,source,target,weight,class\na,1,2,1,x\nb,1,2,oops,y\nc,1,2,1,z\n")
    with pytest.raises(FileError, match="edges.csv, line 3") as caught:
        load(tmp_path / "edges.csv")
    assert pickle.loads(pickle.dumps(caught.value)).line == 3
    with pytest.warns(SusanWarning, match="skipped graph 'b'"):
        graphs, targets = load(tmp_path / "edges.csv", skip_unreadable=True)
    assert [graph.name for graph in graphs] == ["a", "c"] and targets.tolist() == ["x", "z"]
    with pytest.raises(FileNotFoundError):
        load(tmp_path / "absent.csv")
