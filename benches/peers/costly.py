"""The work that costs most: λ far from the automatic one, odd graphs, and large sets."""

import dataclasses
import json
import shlex
import subprocess
from pathlib import Path

import numpy as np

from . import synthetic
from .measure import Bench, duration, figure, header, main_route, row

NEAR_BOUND = "--attribute none --matrix normalized --lambda 0.99"
EXPONENTIAL = "--series exponential --lambda 1 --normalize"
# Each set with the graphs that it is cut to, so that the earlier release takes seconds.
SETS = {"NCI1": 1000, "PROTEINS": 400, "REDDIT-BINARY": 60}
# What `susan gram` must be told to read the weights and attributes of the synthetic sets.
WEIGHTED, GAUSSIAN = "--edge-weight 0", "--vertex-kernel rbf:0.01"


def earlier(bench: Bench) -> Bench:
    assert bench.earlier is not None, "this table needs --earlier"
    return dataclasses.replace(bench, binaries=bench.earlier)


def tuned_kernel(bench: Bench, table: Path) -> list[str]:
    """The options of the kernel that `susan train` finds."""
    words = [bench.binaries / "susan", "train", table, "-o", bench.scratch / "model.json", "--json"]
    command: list[str] = shlex.split(json.loads(subprocess.check_output([str(word) for word in words]))["command"])
    return command[3:-2]


def costly(bench: Bench) -> None:
    header("graphs", "options", "time", "vs default", "route", "products", "peak memory", "vs first release")

    def compare(name: str, path: Path, options: str | list[str], *reading: object) -> None:
        shown, words = (f"`{options}`", options.split()) if isinstance(options, str) else ("as trained", options)
        now, before = (one.library(path, *words, *reading) for one in (bench, earlier(bench)))
        usual = bench.library(path, *reading) if words else now
        report, memory = now["report"], f"{now['megabytes']:.0f} MB"
        gain = f"{figure(before['seconds'] / now['seconds'])}×" if "seconds" in before else "refused there"
        if now["megabytes"] > 1000:
            gain += f", in {now['megabytes'] / before['megabytes']:.2f} of the memory"
        cost, products = f"{figure(now['seconds'] / usual['seconds'])}×", f"{report['products'] / report['pairs']:.1f}"
        row(name, shown if words else "", duration(now["seconds"]), cost, main_route(report), products, memory, gain)

    for name, count in SETS.items():
        for options in ("--marginalized 0.01", "--marginalized 0.05", EXPONENTIAL):
            compare(f"{name}, {count}", bench.data / f"{name}.zip", options, "--first", count)
    for name, count in {"NCI1": 4110, "PROTEINS": 1113, "IMDB-BINARY": 1000, "REDDIT-BINARY": 60}.items():
        compare(f"{name}, {count}", bench.data / f"{name}.zip", NEAR_BOUND, "--first", count)
    directed, connectomes = synthetic.directed(bench.scratch), synthetic.connectomes(bench.scratch)
    for options in ("--attribute none --marginalized 0.01", "--marginalized 0.01"):
        compare("300 directed, of 30 vertices", directed, options, "--directed")
    compare("300 small and one of 15,000 vertices", synthetic.one_large(bench.scratch), "")
    for options in (WEIGHTED, f"{WEIGHTED} --attribute core"):
        compare("20 dense connectomes of 400 regions", connectomes, options)
    compare("500 of 30 vertices, 100 attributes", synthetic.attributed(bench.scratch), GAUSSIAN)
    table = bench.data.parent / "molecules" / "esol.csv"
    compare("ESOL", table, tuned_kernel(bench, table))
    compare("NCI1, 4110", bench.data / "NCI1.zip", "--attribute label --lambda 0.047", "--seconds", 3)


def large(bench: Bench) -> None:
    """HIV by degree."""
    hiv, output = bench.workload("HIV", "degree", 1), bench.scratch / "out.npy"
    header("work", "time", "peak memory", "beside")
    runs = []
    for one in (bench, earlier(bench)):
        runs.append(one.command("gram", hiv.path, *hiv.options(), "--dtype", "f32", "-o", output))
        output.unlink()
    (seconds, megabytes), (before, _) = runs
    beside = f"{figure(before / seconds)}× as fast as the first release"
    row("all 41,913 by degree, `gram --dtype f32` to disk", duration(seconds), f"{megabytes:.0f} MB", beside)
    run = bench.library(hiv.path, *hiv.options(), "--tiles")
    row("the same through the library, without the disk", duration(run["seconds"]), f"{run['megabytes']:.0f} MB", "")

    order = np.random.default_rng(2021).permutation(len(hiv.graphs))
    parts = [synthetic.subset(bench.scratch / f"hiv{count}", hiv.graphs, order[:count]) for count in (4110, 20_000)]
    few, many = (bench.library(part, *hiv.options()) for part in parts)
    beside = f"{figure(many['seconds'] / few['seconds'])}× the time of 4,110"
    row("a random 20,000, through the library", duration(many["seconds"]), f"{many['megabytes']:.0f} MB", beside)


def million(bench: Bench) -> None:
    """A million molecules as features."""
    hiv, output = bench.workload("HIV", "degree", 1), bench.scratch / "out.npy"
    path = synthetic.variants(bench.scratch / "million", hiv.graphs, 1_000_000)
    seconds, megabytes = bench.command("embed", path, "--attribute", "degree", "--error", 1e-3, "-o", output)
    phi = np.load(output, mmap_mode="r")
    header("time", "rank", "the features", "peak memory, with them")
    row(duration(seconds), phi.shape[1] - 1, f"{phi.nbytes / 1e6:.0f} MB", f"{megabytes:.0f} MB")
