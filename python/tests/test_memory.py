"""The `memory` option, and how often a refused graph is named."""

import pickle
import warnings

import networkx as nx
import numpy as np
import pytest

import susan_kernel as sk


@pytest.mark.parametrize("memory", [10**9, 1e9, np.int64(10**9), "1G", "500 MiB"])
def test_a_budget_with_room_changes_no_value(networks, memory):
    graphs = networks(8)
    assert np.array_equal(sk.gram(graphs, memory=memory), sk.gram(graphs))


@pytest.mark.parametrize("memory", [0, -1, float("nan"), "lots", [1]])
def test_what_is_no_size_is_refused(networks, memory):
    with pytest.raises(sk.OptionError, match="^memory: ") as caught:
        sk.gram(networks(2), memory=memory)
    assert caught.value.option == "memory"


def test_a_pickled_model_keeps_its_budget():
    edge = sk.Graph(2, [(0, 1)])
    kernel = sk.Susan(lam=0.1, memory="2M").fit([edge] * 1000)
    for model in kernel, pickle.loads(pickle.dumps(kernel)):
        assert model.transform([edge])[0, 0] == pytest.approx(4 / 0.9)
        with pytest.raises(sk.TooLargeError, match="needs 8 MB and 2 MB of memory is available"):
            model.transform([edge] * 1000)


def test_a_refused_graph_is_named_once():
    graphs = [nx.path_graph(3), nx.complete_graph(6), nx.path_graph(4)]
    kernel = sk.Susan(lam=0.1, skip_refused=True)
    for call, count in [
        (lambda: sk.gram(graphs, lam=0.1, skip_refused=True)[0], 1),
        (lambda: kernel.fit_transform(graphs)[0], 1),
        (lambda: kernel.diagonal(), 0),
        (lambda: kernel.diagonal(graphs), 1),
    ]:
        with warnings.catch_warnings(record=True) as said:
            warnings.simplefilter("always")
            assert np.isnan(call()).tolist() == [False, True, False]
        assert sum("given NaN" in str(warning.message) for warning in said) == count
    with pytest.raises(sk.DivergenceError, match="new graph at index 1"):
        kernel.set_params(skip_refused=False).diagonal(graphs)
