"""What the Python package adds to the library's time."""

import statistics
import time
import warnings
from collections.abc import Callable
from typing import Any

from .measure import Bench, duration, header, row

ROUNDS = 5
QUERIES = 200
ERROR = 1e-4


def seconds(work: Callable[..., object], *arguments: Any) -> float:
    began = time.perf_counter()
    result = work(*arguments)
    taken = time.perf_counter() - began
    del result
    return taken


def python_package(bench: Bench) -> None:
    """NCI1 with labels. The library and Python take turns, and the medians count."""
    import networkx as nx
    from distributed import Client

    import susan_kernel as sk
    import susan_kernel.dask as lazy
    from susan_kernel._convert import convert

    warnings.simplefilter("ignore", sk.SusanWarning)
    workload = bench.workload("NCI1", "label")
    graphs, networks = (
        sk.load(workload.path).graphs,
        [nx.Graph(graph.adjacency.astype(bool)) for graph in workload.graphs],
    )
    for network, graph in zip(networks, workload.graphs, strict=True):
        nx.set_node_attributes(network, dict(enumerate(graph.labels.tolist())), "label")
        for *_, data in network.edges(data=True):
            data.clear()
    options: dict[str, Any] = {"attribute": "label", "lam": workload.lam, "device": bench.device}
    kernel, queried = sk.Susan(**options), slice(0, len(graphs) // QUERIES * QUERIES, len(graphs) // QUERIES)

    def one_round() -> list[float]:
        library = bench.library(workload.path, *workload.options(), "--seconds", 0, "--queries", QUERIES)
        return [
            library["load_seconds"] + library["seconds"],
            seconds(lambda: kernel.fit_transform(sk.load(workload.path).graphs)),
            library["query_seconds"],
            *(
                statistics.mean(seconds(kernel.transform, [one]) for one in some[queried])
                for some in (graphs, networks)
            ),
            seconds(convert, networks, kernel),
        ]

    whole, from_load, query, own_query, network_query, converting = map(
        statistics.median, zip(*(one_round() for _ in range(ROUNDS)), strict=True)
    )
    with Client(n_workers=2, threads_per_worker=1, dashboard_address="127.0.0.1:0"):

        def in_tiles() -> object:
            return lazy.gram(sk.load(workload.path).graphs, chunk=1024, **options).sum().compute()

        def as_features() -> object:
            return lazy.features(graphs, chunk=1024, error=ERROR, **options).sum().compute()

        on_cluster, embedding = (
            statistics.median(seconds(work) for _ in range(ROUNDS)) for work in (in_tiles, as_features)
        )
    features = bench.library(workload.path, *workload.options(), "--features", ERROR)["seconds"]
    header("task", "library", "Python", "ratio")
    for task, theirs, ours in [
        ("`load` and `fit_transform`", whole, from_load),
        ("the same matrix through Dask, on two workers in tiles of 1024", whole, on_cluster),
        (f"features to an error of {ERROR:g}, through Dask on those workers", features, embedding),
        ("`transform` of one loaded graph", query, own_query),
        ("`transform` of one NetworkX graph", query, network_query),
    ]:
        row(task, duration(theirs), duration(ours), f"{ours / theirs:.2f}")
    row(
        f"converting {len(networks)} NetworkX graphs",
        "",
        f"{duration(converting)} ({duration(converting / len(networks))} each)",
        "",
    )
