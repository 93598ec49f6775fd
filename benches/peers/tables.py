"""The tables of docs/benchmarks.md and benches/README.md, one function each."""

import functools
import os
import statistics
import zipfile
from collections.abc import Iterable
from typing import Any

import numpy as np

from . import solvers
from .data import LAMBDAS, Workload, random_workload
from .measure import Bench, duration, figure, header, main_route, row, run_peer, shuffled

MOLECULE_KERNELS = [("label", 0), ("degree", 1), ("core", 1), ("none", 0)]
WORKLOADS = [(name, *kernel) for name in ("MUTAG", "NCI1") for kernel in MOLECULE_KERNELS] + [
    ("PROTEINS", "degree", 1), ("IMDB-BINARY", "core", 1), ("COLLAB_500", "core", 1), ("REDDIT-BINARY", "core", 1),
    ("DD", "label", 0), ("DD", "degree", 1), ("OHSU", "label", 2), ("OHSU", "core", 1),
]  # fmt: skip
SERIES = ("geometric", "exponential")


def headline(bench: Bench) -> None:
    """The whole command on NCI1 with labels, beside GraKeL."""
    workload, output = bench.workload("NCI1", "label"), bench.scratch / "gram.npy"

    def run(*threads: object) -> tuple[float, float]:
        output.unlink(missing_ok=True)
        options = ["--attribute", "label", "--lambda", workload.lam, *threads]
        return bench.command("gram", workload.path, *options, "-o", output)

    (alone, _), (seconds, megabytes) = (
        sorted(run(*threads) for _ in range(3))[1] for threads in (["--threads", 1], [])
    )
    gram, peer = np.load(output), run_peer(solvers.grakel, workload, 6 * bench.peer_seconds, 20, by_size=False)
    small = [index for index in shuffled(workload) if workload.graphs[index].size <= 20][:12]
    exact, _ = solvers.grakel(workload, [workload.graphs[index] for index in small], "baseline")
    error = np.max(np.abs(gram[np.ix_(small, small)] / exact - 1))
    assert error <= solvers.TOLERANCE, f"susan is {error:.1e} from GraKeL's exact method"
    header("", "pairs", "pairs a second", "time for all", "peak memory", "largest difference from susan")
    rate = workload.pairs / seconds
    row("susan, whole command", f"{workload.pairs:,}", figure(rate), duration(seconds), f"{megabytes:.0f} MB", "")
    sampled, apart = (
        len(peer.sample) * (len(peer.sample) + 1) // 2,
        peer.difference(gram[np.ix_(peer.sample, peer.sample)]),
    )
    projected = f"{workload.pairs / peer.pairs_per_second / 3600:.1f} h (projected)"
    row("GraKeL, default method", f"{sampled:,}", figure(peer.pairs_per_second), projected, "", f"{apart:.0e}")
    row("GraKeL, `baseline`", 78, "", "", "", f"{error:.0e}")
    ratio = rate / peer.pairs_per_second
    print(f"\nsusan is **{figure(ratio)}×** GraKeL, and {figure(ratio * seconds / alone)}× on one core.")


def compare(bench: Bench, workload: Workload, *name: object) -> list[float]:
    """One row beside the peers. Returns the ratios to the batched solver, on all cores and on one."""
    ours = bench.library(workload.path, *workload.options(), "--show", ",".join(map(str, shuffled(workload)[:4])))
    alone = bench.library(workload.path, *workload.options(), "--threads", 1)
    rates, shown, report = (
        [workload.pairs / run["seconds"] for run in (ours, alone)],
        np.array(ours["shown"]),
        ours["report"],
    )
    batched = solvers.torch_batched if bench.device == "gpu" else solvers.scipy_batched
    peer = run_peer(batched, workload, bench.peer_seconds, 10, by_size=True)
    assert peer.difference(shown) < 1e-4, f"{workload} differs from the batched solver by {peer.difference(shown):.1e}"
    ratios = [rate / peer.pairs_per_second for rate in rates]
    cells = [times(ratios), f"{peer.difference(shown):.0e}", "", ""]
    if solvers.grakel_has(workload) and bench.device != "gpu":
        old = run_peer(solvers.grakel, workload, bench.peer_seconds, 4, by_size=False)
        cells[2:] = times([rate / old.pairs_per_second for rate in rates]), f"{old.difference(shown):.0e}"
    route, products = main_route(report).split()[0], f"{report['products'] / report['pairs']:.1f}"
    row(*name, duration(ours["seconds"]), figure(rates[0]), route, products, *cells)
    return ratios


def times(ratios: Iterable[float]) -> str:
    """The ratio on all cores, and in brackets that on one."""
    return "{}× ({}×)".format(*map(figure, ratios))


def comparison_header(bench: Bench, *name: str) -> None:
    peer = "PyTorch" if bench.device == "gpu" else "SciPy"
    header(*name, "time", "pairs a second", "route", "products", f"vs {peer}", "difference", "vs GraKeL", "difference")


def real_data(bench: Bench) -> None:
    """Fitting and the whole Gram matrix through the library."""
    comparison_header(bench, "set", "kernel", "series")
    ratios = []
    for name, attribute, bandwidth in WORKLOADS:
        for series in SERIES:
            workload = bench.workload(name, attribute, bandwidth, series)
            ratios.append(compare(bench, workload, name, workload.kernel, series[:3]))
    print(
        f"\nGeometric mean: **{times(np.exp(np.log(ratios).mean(axis=0)))}**. Least: {times(np.min(ratios, axis=0))}."
    )


def random_graphs(bench: Bench) -> None:
    """Degree at bandwidth 1, by size at mean degree 2 and by density at 32 vertices."""
    comparison_header(bench, "graphs", "vertices", "edges", "series")
    shapes = [(2**power, 2**power) for power in range(1, 11)] + [
        (32, round(496 * share)) for share in (0.1, 0.25, 0.5, 0.75, 1)
    ]
    for vertices, edges in shapes:
        count = min(500, 20_000 // vertices + 1)
        workload = random_workload(bench.scratch, count, vertices, edges)
        for series in SERIES:
            in_series = Workload(workload.path, "degree", 1, workload.lam, series)
            compare(bench, in_series, count, vertices, workload.graphs[0].adjacency.nnz // 2, series[:3])


def levers(bench: Bench) -> None:
    """A narrow band, a single query, a list of λ, growth, and the largest set."""
    header("measure", "first", "second", "ratio")

    def both(measure: str, first: float, second: float, show: Any = duration) -> None:
        row(measure, show(first), show(second), f"{figure(first / second)}×")

    narrow, wide = (bench.library(w.path, *w.options()) for w in (bench.workload("OHSU", "label", d) for d in (0, 189)))
    both("OHSU, labels: bandwidth 189 against 0", wide["seconds"], narrow["seconds"])
    both("The same, without fitting", wide["gram_seconds"], narrow["gram_seconds"])
    nci1, by_degree = bench.workload("NCI1", "label"), bench.workload("NCI1", "degree", 1)
    for workload in (nci1, by_degree):
        alone = bench.library(workload.path, *workload.options(), "--queries", 200)
        each = alone["query_seconds"] / alone["graphs"], alone["gram_seconds"] / workload.pairs
        both(f"NCI1, {workload.kernel}, per pair: one new graph against the whole matrix", *each)
    for workload in (nci1, by_degree, bench.workload("PROTEINS", "degree", 1), bench.workload("MUTAG", "core", 1)):
        grid = ",".join(f"{lam:.4g}" for lam in np.geomspace(1e-5, workload.lam, 15))
        one = bench.library(workload.path, *workload.options())
        many = bench.library(workload.path, *workload.options()[:-1], grid)
        both(
            f"{workload.path.stem}, {workload.kernel}: 15 values of λ against the largest",
            many["seconds"],
            one["seconds"],
        )

    def block(workload: Workload, count: object) -> tuple[float, float]:
        output = bench.scratch / "gram.npy"
        output.unlink(missing_ok=True)
        return bench.command(
            "gram", workload.path, *workload.options(), "--rows", f":{count}", "--columns", f":{count}", "-o", output
        )

    large, small = (random_workload(bench.scratch / str(count), count, 16, 16) for count in (8000, 800))
    large_run, small_run = block(large, ""), block(Workload(small.path, "degree", 1, large.lam), "")
    both("Whole command, 8000 random graphs against 800 (100× the pairs): time", large_run[0], small_run[0])
    both("The same: peak memory", large_run[1], small_run[1], lambda megabytes: f"{megabytes:.0f} MB")
    seconds, megabytes = block(bench.workload("DD", "degree", 1), "")
    print(f"\nAll of DD by degree, as a whole command, takes {duration(seconds)} and at most {megabytes:.0f} MB.")


VARIANTS = [
    "--attribute label", "--attribute wl --depth 2", "--attribute morgan --depth 2",
    "--attribute degree --bandwidth 2 --shape 0.7,0.4", "--attribute degree --vertex-kernel delta",
    "--attribute label --vertex-kernel linear", "--attribute label --vertex-kernel rbf:0.1",
    "--attribute label --edge-kernel delta", "--attribute label --edge-kernel linear",
    "--attribute label --edge-weight 0",
    "--attribute label --directed", "--attribute label --matrix transition", "--attribute label --matrix normalized",
    "--attribute label --matrix laplacian", "--attribute label --matrix normalized-laplacian",
    "--attribute label --start uniform --stop uniform", "--attribute label --min-length 2 --max-length 6",
    "--attribute degree --match per-visit", "--attribute none --vertex-kernel delta --marginalized 0.01",
    "--attribute none --product cartesian", "--attribute label --core-framework",
]  # fmt: skip


def family(bench: Bench) -> None:
    """Each variant on AIDS at its automatic λ. The set gains the bond order as an edge attribute, and for
    `--directed` a third of its edges lose one direction."""
    with zipfile.ZipFile(bench.data / "AIDS.zip") as archive:
        archive.extractall(bench.scratch / "both")
        archive.extractall(bench.scratch / "one-way")
    both, one_way = (bench.scratch / kind / "AIDS" for kind in ("both", "one-way"))
    edges, bonds = (np.loadtxt(both / f"AIDS_{part}.txt", int, delimiter=",") for part in ("A", "edge_labels"))
    np.savetxt(both / "AIDS_edge_attributes.txt", bonds + 1, "%d")
    np.savetxt(one_way / "AIDS_A.txt", edges[(edges[:, 0] < edges[:, 1]) | (edges.sum(axis=1) % 3 > 0)], "%d", ", ")
    (one_way / "AIDS_edge_labels.txt").unlink()

    header("options", "time", "route", "products a pair", "time a product", "vs labelled")
    labelled = None
    for variant in VARIANTS:
        route = [] if "cartesian" in variant else ["--route", "packed"]
        result = bench.library(one_way if "--directed" in variant else both, *variant.split(), "--first", 1000, *route)
        report = result["report"]
        cells = [f"`{variant}`", duration(result["seconds"]), main_route(report)]
        if report["products"]:
            each = result["gram_seconds"] / report["products"]
            labelled = labelled or each
            row(*cells, f"{report['products'] / report['pairs']:.1f}", duration(each), f"{each / labelled:.1f}×")
        else:
            row(*cells, 0, "", "")


def classic_solvers(bench: Bench) -> None:
    """The first 100 graphs of each set. The direct solver takes only the first 10, and its time is projected."""
    names = ["auto", "cg", "fixed-point", "spectral", "sylvester", "direct"]
    header("set", "attribute", *names, "largest difference")
    for name in ("MUTAG", "PTC_MR", "ENZYMES", "PROTEINS"):
        for attribute in ("none", "label"):
            workload, cells, values = bench.workload(name, attribute), [], []
            for solver in names:
                count = 10 if solver == "direct" else 100
                options = ["--solver", solver, "--first", count, "--show", "0,1,2,3", "--seconds", 0.1]
                result = bench.library(workload.path, *workload.options(), *options)
                if "error" in result:
                    cells.append("too large" if "unknowns" in result["error"] else "does not apply")
                else:
                    cells.append(duration(result["seconds"] * 5050 / (count * (count + 1) / 2)))
                    values.append(result["shown"])
            row(name, attribute, *cells, f"{np.max(np.ptp(values, axis=0) / values[0]):.0e}")


def grakel_recipes(bench: Bench) -> None:
    """The options of docs/grakel.md against GraKeL's exact method, on eight graphs of MUTAG."""
    from grakel.kernels import CoreFramework, RandomWalk, RandomWalkLabeled

    graphs = solvers.grakel_input(bench.workload("MUTAG", "label").graphs[:8])
    exact = {"lamda": 0.05, "method_type": "baseline"}
    header("GraKeL", "susan", "largest difference")
    for kind, attribute in ((RandomWalk, "none"), (RandomWalkLabeled, "label")):
        make, name = functools.partial(kind, **exact), kind.__name__
        for call, kernel, options in [
            (f"{name}()", make(), ""),
            (f'{name}(kernel_type="exponential")', make(kernel_type="exponential"), "--series exponential"),
            (f"{name}(p=4)", make(p=4), "--max-length 4"),
            (f"{name}(normalize=True)", make(normalize=True), "--normalize"),
            (
                f"CoreFramework(base_graph_kernel=({name}, …))",
                CoreFramework(base_graph_kernel=(kind, exact)),
                "--core-framework",
            ),
        ]:
            words = f"--attribute {attribute} {options}".strip()
            common = ["--lambda", 0.05, "--first", 8, "--show", "0,1,2,3,4,5,6,7", "--seconds", 0]
            ours = np.array(bench.library(bench.data / "MUTAG.zip", *words.split(), *common)["shown"])
            error = np.max(np.abs(ours / kernel.fit_transform(graphs) - 1))
            assert error <= 2 * solvers.TOLERANCE, f"{call} is {error:.1e} from {words}"
            row(f"`{call}`", f"`{words}`", f"{error:.0e}")


def bandwidth_plot(bench: Bench) -> None:
    """Writes docs/bandwidth.svg: time and products per pair on the brain sets with labels."""
    import matplotlib.pyplot as plt

    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "susan"})
    bandwidths = [0, 1, 2, 3, 5, 10, 20, 50, 100, 189]
    plot, (times, products) = plt.subplots(1, 2, figsize=(9, 3.4), layout="constrained")
    for name in ("KKI", "OHSU", "Peking_1"):
        results = [
            bench.library(w.path, *w.options(), "--seconds", 0.3)
            for w in (bench.workload(name, "label", d) for d in bandwidths)
        ]
        times.plot(bandwidths, [1e6 * r["gram_seconds"] / r["report"]["pairs"] for r in results], "o-", label=name)
        products.plot(bandwidths, [r["report"]["products"] / r["report"]["pairs"] for r in results], "o-")
    times.set(yscale="log", ylabel="µs a pair")
    products.set(ylim=(0, 4), ylabel="products a pair")
    for axes in (times, products):
        axes.set_xscale("symlog", linthresh=2)
        axes.set_xticks(bandwidths, [str(bandwidth) for bandwidth in bandwidths])
        axes.set(xlabel="bandwidth δ", xlim=(-0.2, 230))
        axes.minorticks_off()
    times.legend(frameon=False)
    plot.savefig("docs/bandwidth.svg", metadata={"Date": None, "Creator": None})
    print("![Time and products per pair against bandwidth](../docs/bandwidth.svg)")


def features(bench: Bench) -> None:
    """All of HIV with labels: as features, and as an f32 matrix that is streamed to disk."""
    workload, output = bench.workload("HIV", "label"), bench.scratch / "out.npy"
    count, options = len(workload.graphs), [workload.path, *workload.options()]
    header("command", "time", "peak memory", "result")

    streamed, megabytes = bench.command("gram", *options, "--dtype", "f32", "-o", output)
    output.unlink()
    in_memory = bench.library(workload.path, *workload.options(), "--first", 12_000)
    share = (workload.pairs / streamed) / (12_000 * 12_001 / 2 / in_memory["seconds"])
    rate = f"{share:.0%} of the library's rate in memory on the first 12,000 graphs"
    row("`gram --dtype f32`", duration(streamed), f"{megabytes:.0f} MB", rate)

    packed = bench.library(workload.path, *workload.options(), "--first", 4000, "--route", "packed")
    by_pairs = packed["seconds"] * workload.pairs / (4000 * 4001 / 2)
    row("the same without the words route", f"{duration(by_pairs)} (projected)", "", "from the first 4000 graphs")

    seconds, megabytes = bench.command("embed", *options, "--error", 1e-4, "-o", output)
    phi, worst, rng = np.load(output), 0.0, np.random.default_rng(2021)
    for _ in range(4):
        chosen = rng.choice(count, 224, replace=False)
        exact = ["--tolerance", 1e-10, "--only", ",".join(map(str, chosen)), "--show", ",".join(map(str, range(224)))]
        gram, sizes = (
            np.array(bench.library(workload.path, *workload.options(), *exact, "--seconds", 0)["shown"]),
            phi[chosen, 0],
        )
        walks = np.sqrt(np.diag(gram) - sizes**2).clip(1e-6)
        worst = max(worst, np.max(np.abs(phi[chosen] @ phi[chosen].T - gram) / np.outer(walks, walks)))
    assert worst <= 1e-4, f"an inner product is off by {worst:.1e}"
    result = f"rank {phi.shape[1] - 1}, **{figure(streamed / seconds)}×** and {figure(by_pairs / seconds)}× as fast"
    row("`embed --error 1e-4`", duration(seconds), f"{megabytes:.0f} MB", result)
    print(f"\nOn {4 * 224 * 225 // 2:,} random entries the features' largest error is {worst:.1e}.\n")

    header("graphs of HIV", "rank", "time of `fit_features`", "time for each graph and landmark")
    for graphs in (count // 10, count):
        chosen = np.sort(rng.choice(count, graphs, replace=False))
        subset = [] if graphs == count else ["--only", ",".join(map(str, chosen))]
        fit = bench.library(workload.path, *workload.options(), *subset, "--features", 1e-4)
        row(f"{graphs:,}", fit["rank"], duration(fit["seconds"]), duration(fit["seconds"] / graphs / fit["rank"]))


def host_share(bench: Bench) -> None:
    """What the host spends on each pair that a GPU solves. Any adapter will do: its own time is not counted."""
    options = ["--attribute", "label", "--lambda", LAMBDAS["NCI1"], "--verify", "off", "--threads", 1]
    # Lavapipe would otherwise take the core whose time is measured, and get batches far smaller than a GPU's.
    os.environ["LP_NUM_THREADS"] = "1"
    report = bench.library(bench.data / "NCI1.zip", *options, "--device", "gpu", "--least-batch-work", 2**33)["report"]
    header("stage", "one core, a pair")
    row("planning, submission, read-back, judging and scatter", duration(report["gpu_host_seconds"] / report["pairs"]))
    whole = bench.library(bench.data / "NCI1.zip", *options[:4], "--threads", 1, "--device", "cpu")
    row("mirroring and restoring the order", duration(whole["report"]["assembly_seconds"] / whole["report"]["pairs"]))
    row("fitting", duration(whole["fit_seconds"] / whole["report"]["pairs"]))


def weak_gpu(bench: Bench) -> None:
    """What a GPU that is far too slow costs under `auto`. The best adapter must be a software one."""
    header("workload", "CPU alone", "with the weak GPU", "ratio")
    for name, options in [("NCI1", "--marginalized 0.05 --first 1500"), ("DD", "--attribute degree --first 400")]:
        devices = [["--device", "cpu"], ["--try-any-gpu"]]
        runs = [
            [bench.library(bench.data / f"{name}.zip", *options.split(), *own) for own in devices] for _ in range(3)
        ]
        alone, beside = (min(run["seconds"] for run in column) for column in zip(*runs, strict=True))
        row(f"{name} `{options}`", duration(alone), duration(beside), f"{beside / alone:.2f}")


def derivatives(bench: Bench) -> None:
    """Soft against hard matches on NCI1, and what derivatives and shares add to the matrix."""
    path = bench.data / "NCI1.zip"
    common = ["--first", 1000, "--label-edges", "--attribute", "none", "--route", "packed"]
    three = "delta(label, 0.3) * delta(degree, 0.7) * delta(core, 0.8)"
    soft = ["--vertex-kernel", three, "--edge-kernel", "delta(label, 0.5)"]
    table = ", ".join(f"{label}: {1 + label / 50}" for label in range(1, 25))
    start = f"table(label, {table}, *: 1)"
    terms = " + ".join(f"0.2 * delta(label, 0.{k}) * rbf(degree, 0.{k}) * delta(core, 0.{k})" for k in range(1, 8))
    header("kernel", "matrix", "vs hard", "with the stack", "with the weighted sum", "with the shares")
    hard = None
    for name, options in [
        ("hard vertex and edge labels", ["--vertex-kernel", "delta", "--edge-kernel", "delta"]),
        ("three soft vertex factors and a soft edge factor, 5 parameters", soft),
        ("a sum of seven such terms, 30 parameters", [*soft[:1], terms, *soft[2:]]),
        ("the three factors and a table of start weights, 30 parameters", [*soft, "--start", start]),
    ]:  # fmt: skip
        runs = [bench.library(path, *common, *options, "--also", also) for also in ("stack", "weighted", "shares")]
        seconds = statistics.median(run["seconds"] for run in runs)
        hard = hard or seconds
        ratios = [f"{run['also_seconds'] / run['seconds']:.1f}×" for run in runs]
        row(name, duration(seconds), f"{seconds / hard:.1f}×", *ratios)
