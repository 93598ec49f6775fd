"""`susan_kernel.dask`, on worker processes that talk over loopback."""

import os
import signal

import dask.array as da
import networkx as nx
import numpy as np
import pytest
import zarr
from distributed import Client, LocalCluster, get_task_stream
from distributed.diagnostics.plugin import WorkerPlugin

import susan_kernel as sk
import susan_kernel.dask as lazy

pytestmark = pytest.mark.filterwarnings("ignore::susan_kernel.SusanWarning")


@pytest.fixture(scope="module")
def client():
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster,
        Client(cluster) as client,
    ):
        yield client


def test_mirrored_tiles_are_computed_once_and_the_graphs_sent_once(client, networks):
    graphs = networks(50)
    array = lazy.gram(graphs, chunk=16, normalize=True)
    assert isinstance(array, da.Array) and array.chunks == ((16, 16, 16, 2),) * 2
    tasks = dict(array.__dask_graph__())
    kinds = [task.func.__name__ if hasattr(task, "func") else type(task).__name__ for task in tasks.values()]
    assert {kind: kinds.count(kind) for kind in kinds} == {"DataNode": 1, "Alias": 10, "_tile": 10, "swapaxes": 6}
    with get_task_stream() as stream:
        values = array.compute()
    assert len({task["worker"] for task in stream.data}) == 2
    np.testing.assert_allclose(values, sk.gram(graphs, normalize=True), atol=4e-6)
    np.testing.assert_array_equal(values, values.T)


def test_cross_matrices_and_several_lambdas(client, networks):
    new, fitted = networks(11, seed=1), networks(20)
    for against, options in [(fitted, {}), (fitted, dict(lam=[0.001, 0.01])), (None, dict(lam=[0.001, 0.01]))]:
        expected = sk.gram(new, against, **options)
        found = lazy.gram(new, against, chunk=8, **options).compute()
        assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
        np.testing.assert_allclose(found, expected, rtol=2e-6)
    np.testing.assert_allclose(lazy.gram(new, chunk=4).compute(scheduler="threads"), sk.gram(new), rtol=2e-6)


def test_features_go_straight_to_zarr(client, networks, tmp_path):
    graphs = networks(50)
    lazy.features(graphs, chunk=16, error=1e-3, normalize=True).to_zarr(tmp_path / "phi.zarr")
    phi = zarr.open_array(tmp_path / "phi.zarr")[:]
    assert np.abs(phi @ phi.T - sk.gram(graphs, normalize=True)).max() <= 1e-3


def test_the_workers_find_the_graphs_that_the_sample_misses(client, networks):
    # The odd graphs lie between the places of the first sample, and one of them sets λ.
    graphs = networks(60)
    graphs[1:3] = nx.complete_graph(12), nx.star_graph(30)
    with get_task_stream() as stream:
        array = lazy.features(graphs, chunk=10, error=1e-4, normalize=True, attribute="degree")
    assert len({task["worker"] for task in stream.data if "bounds" in str(task["key"])}) == 2
    phi = array.compute()
    assert np.abs(phi @ phi.T - sk.gram(graphs, normalize=True, attribute="degree")).max() <= 1e-4
    assert lazy.features(graphs, chunk=10, max_rank=3, attribute="degree").shape == (60, 4)


def test_a_refused_graph_is_named_by_its_place_among_all(client):
    paths = [nx.path_graph(n) for n in range(2, 12)]
    graphs = [*paths, nx.complete_graph(9)]
    with pytest.raises(sk.DivergenceError, match="index 10"):
        lazy.gram(graphs, paths, chunk=4)
    with pytest.raises(sk.DivergenceError, match="index 10"):
        lazy.features(graphs, paths, chunk=4).compute()
    assert np.isnan(lazy.gram(graphs, paths, chunk=4, skip_refused=True).compute()).any(axis=1).nonzero()[
        0
    ].tolist() == [10]


def test_a_worker_that_is_killed_mid_run_costs_nothing(client, networks, tmp_path):
    marker = tmp_path / "killed"

    class DieOnFifthTile(WorkerPlugin):
        tiles = 0

        def transition(self, key, start, finish, **_):
            self.tiles += finish == "executing" and "tile-" in str(key)
            if self.tiles == 5 and not marker.exists():
                marker.touch()
                os.kill(os.getpid(), signal.SIGKILL)

    graphs = networks(200, seed=2)
    before = set(client.run(os.getpid).values())
    client.register_plugin(DieOnFifthTile())
    lazy.gram(graphs, chunk=25).to_zarr(tmp_path / "gram.zarr")
    client.wait_for_workers(2)
    assert marker.exists() and set(client.run(os.getpid).values()) != before
    np.testing.assert_allclose(zarr.open_array(tmp_path / "gram.zarr")[:], sk.gram(graphs), rtol=2e-6)
