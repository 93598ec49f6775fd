"""A GPU beside its host's CPU, and beside PyTorch on the same GPU."""

import shlex
from pathlib import Path
from typing import Any

import numpy as np

from . import solvers
from .costly import EXPONENTIAL, tuned_kernel
from .measure import Bench, duration, figure, header, main_route, row, run_peer, shuffled

PLAIN = [("NCI1", "label", 0), ("NCI1", "degree", 1), ("AIDS", "label", 0), ("PROTEINS", "degree", 1)]
PLAIN += [("DD", "label", 0), ("DD", "degree", 1)]
SOFT = "--attribute none --match per-visit --matrix normalized --lambda 0.8"
SOFT += " --vertex-kernel 'delta(label, 0.3) * delta(degree, 0.7)'"
SOFT_EDGES = f"{SOFT} --label-edges --edge-kernel 'delta(label, 0.5)'"
COSTLY = [
    ("NCI1", "marginalized, Q = 0.05", "--marginalized 0.05"),
    ("PROTEINS", "marginalized, Q = 0.05", "--marginalized 0.05"),
    ("NCI1", "exponential, λ = 1", EXPONENTIAL),
    ("NCI1", "soft vertices", SOFT),
    ("NCI1", "soft vertices and edges", SOFT_EDGES),
]
# Derivatives are timed on this many graphs, about as many as tuning takes at a time.
FOR_DERIVATIVES = 1500


def on_both(bench: Bench, path: Path, *options: object) -> list[dict[str, Any]]:
    """On the GPU once it is open and has its shaders, and on all cores."""
    gpu = bench.library(path, *options, "--device", "gpu", "--warm-up")
    return [gpu, bench.library(path, *options, "--device", "cpu")]


def cells(runs: list[dict[str, Any]], key: str = "seconds") -> list[str]:
    (gpu, cpu), count = (run[key] for run in runs), runs[0]["graphs"]
    rate = figure(count * (count + 1) / 2 / gpu)
    return [main_route(runs[0]["report"]), duration(gpu), rate, duration(cpu), f"{figure(cpu / gpu)}×"]


def plain(bench: Bench) -> None:
    header("set", "kernel", "route", "GPU", "pairs a second", "CPU", "vs CPU", "vs PyTorch", "difference")
    for name, attribute, bandwidth in PLAIN:
        workload = bench.workload(name, attribute, bandwidth)
        runs = on_both(bench, workload.path, *workload.options(), "--show", ",".join(map(str, shuffled(workload)[:4])))
        # The first call loads CUDA.
        solvers.torch_batched(workload, workload.graphs[:10])
        peer = run_peer(solvers.torch_batched, workload, bench.peer_seconds, len(workload.graphs) // 4, by_size=True)
        ratio, apart = workload.pairs / runs[0]["seconds"] / peer.pairs_per_second, np.array(runs[0]["shown"])
        row(name, workload.kernel, *cells(runs), f"{figure(ratio)}×", f"{peer.difference(apart):.0e}")


def costly(bench: Bench) -> None:
    header("set", "kernel", "route", "GPU", "pairs a second", "CPU", "vs CPU")
    table = bench.data.parent / "molecules" / "lipophilicity.csv"
    kernels = [(name, bench.data / f"{name}.zip", shown, shlex.split(options)) for name, shown, options in COSTLY]
    kernels.append(("Lipophilicity", table, "as trained", tuned_kernel(bench, table)))
    for name, path, shown, options in kernels:
        row(name, shown, *cells(on_both(bench, path, *options)))
    for name, path, shown, options in kernels[-2:]:
        runs = on_both(bench, path, *options, "--first", FOR_DERIVATIVES, "--also", "weighted")
        row(f"{name}, {FOR_DERIVATIVES}", f"{shown}, with derivatives", *cells(runs, "also_seconds"))
