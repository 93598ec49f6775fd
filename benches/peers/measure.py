"""Runs susan, runs a peer on a sample beside it, and lays out the tables."""

import json
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from .data import LAMBDAS, Floats, Ints, Workload
from .solvers import Solver


@dataclass(frozen=True)
class Bench:
    binaries: Path
    data: Path
    device: str
    scratch: Path
    peer_seconds: float
    # The folder that holds the binaries of the first release.
    earlier: Path | None = None

    def workload(self, name: str, attribute: str, bandwidth: int = 0, series: str = "geometric") -> Workload:
        return Workload(self.data / f"{name}.zip", attribute, bandwidth, LAMBDAS[name], series)

    def library(self, path: Path, *options: object) -> dict[str, Any]:
        """Fitting and the Gram matrix through the library, and the peak `megabytes`. A refusal is an `error`."""
        device = [] if "--device" in options else ["--device", self.device]
        run, _, megabytes = measured(self.binaries / "library", path, *options, *device)
        result: dict[str, Any] = json.loads(run.stdout) if run.returncode == 0 else {"error": run.stderr}
        return result | {"megabytes": megabytes}

    def evaluate(self, *arguments: object) -> dict[str, Any]:
        words = [self.binaries / "susan", "evaluate", *arguments, "--json", "--device", self.device]
        result: dict[str, Any] = json.loads(subprocess.check_output([str(word) for word in words]))
        return result

    def command(self, *arguments: object) -> tuple[float, float]:
        """The seconds and the peak megabytes of a whole `susan` command."""
        run, seconds, megabytes = measured(self.binaries / "susan", *arguments, "--device", self.device)
        run.check_returncode()
        return seconds, megabytes


def measured(*words: object) -> tuple[subprocess.CompletedProcess[str], float, float]:
    """A finished program, with its seconds and its peak megabytes."""
    # A child's peak starts at its parent's, so GNU time stands between this large process and the program.
    with tempfile.NamedTemporaryFile("r") as peak:
        began = time.perf_counter()
        run = subprocess.run(["time", "-f", "%M", "-o", peak.name, *map(str, words)], capture_output=True, text=True)
        return run, time.perf_counter() - began, int(peak.read().split()[-1]) * 1024 / 1e6


def main_route(report: dict[str, Any]) -> str:
    """The route that solved most pairs, with its precision."""
    used = max(report["routes"], key=lambda used: used["pairs"])
    return f"{used['route']} {'f64' if used['f64'] else 'f32'}"


@dataclass(frozen=True)
class PeerRun:
    sample: Ints
    gram: Floats
    pairs_per_second: float

    def difference(self, ours: Floats) -> float:
        """The largest relative difference on the first graphs of the sample."""
        return float(np.max(np.abs(self.gram[: len(ours), : len(ours)] / ours - 1)))


def shuffled(workload: Workload) -> Ints:
    return np.random.default_rng(2021).permutation(len(workload.graphs))


def run_peer(solver: Solver, workload: Workload, seconds: float, least: int, by_size: bool) -> PeerRun:
    """Grows a random sample until the peer has worked for about `seconds`. With `by_size`, its time is scaled to
    the whole set by the entries of the iterates, so that a sample's luck with large graphs does not count."""
    graphs, order, count = workload.graphs, shuffled(workload), least
    while True:
        began = time.perf_counter()
        sample = order[:count]
        gram, taken = solver(workload, [graphs[index] for index in sample])
        spent = time.perf_counter() - began
        if spent > seconds / 2 or count >= len(graphs):
            break
        count = least * int(np.ceil(count * min(4, (seconds / spent) ** 0.5) / least))
    if by_size:
        share = (sum(graphs[index].size for index in sample) / sum(graph.size for graph in graphs)) ** 2
    else:
        share = len(sample) * (len(sample) + 1) / 2 / workload.pairs
    return PeerRun(sample, gram, workload.pairs * share / taken)


def figure(value: float) -> str:
    """Three significant digits, with thousands marked."""
    return f"{float(f'{value:.3g}'):,.0f}" if value >= 100 else f"{value:.3g}"


def duration(seconds: float) -> str:
    unit, scale = next(
        (unit, scale) for unit, scale in [("s", 1), ("ms", 1e-3), ("µs", 1e-6), ("ns", 0)] if seconds >= scale
    )
    return f"{figure(seconds / (scale or 1e-9))} {unit}"


def row(*cells: object) -> None:
    print("| " + " | ".join(str(cell) for cell in cells) + " |", flush=True)


def header(*cells: str) -> None:
    row(*cells)
    print("|" + "---|" * len(cells))
