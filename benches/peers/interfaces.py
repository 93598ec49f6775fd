"""Each feature through the library, the command and Python, on sets that nothing was tuned on."""

import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .measure import Bench, duration, header, row
from .python_package import seconds

SETS = ("PTC_MR", "AIDS")
VERTICES, EDGES = "delta(label, 0.3) * delta(degree, 0.7)", "delta(label, 0.5)"
SOFT = ["--attribute", "none", "--match", "per-visit", "--matrix", "normalized", "--lambda", "0.5"]
SOFT += ["--vertex-kernel", VERTICES, "--edge-kernel", EDGES]


def of_set(bench: Bench, path: Path) -> dict[str, list[float | None]]:
    """Each time begins at the file of graphs."""
    import susan_kernel as sk

    model, matrix, table = (bench.scratch / name for name in ("model.json", "out.npy", "out.csv"))
    options: dict[str, Any] = {"attribute": "none", "matching": "per-visit", "matrix": "normalized", "lam": 0.5}
    options |= {"vertex_kernel": VERTICES, "edge_kernel": EDGES, "device": bench.device}

    def library(key: str, *words: object) -> float:
        run = bench.library(path, *words, "--seconds", 0)
        return float(run["load_seconds"] + run[key])

    def command(verb: str, *words: object) -> float:
        return bench.command(verb, path, *words)[0]

    def python(work: Callable[[Any], object]) -> float:
        return seconds(lambda: work(sk.load(path).graphs))

    trained, classifier = bench.library(path, "--train"), sk.SusanClassifier(device=options["device"])
    training, predicting, explaining = (
        trained["load_seconds"] + trained[key] for key in ("train", "predict", "explain")
    )

    def fit() -> None:
        graphs, classes = sk.load(path)
        assert classes is not None, f"{path} has no classes"
        classifier.fit(graphs, classes)

    return {
        "soft kernel": [
            library("seconds", *SOFT),
            command("gram", *SOFT, "-o", matrix),
            python(lambda graphs: sk.gram(graphs, **options)),
        ],
        "its derivatives": [
            library("also_seconds", *SOFT, "--also", "stack"),
            command("gram", *SOFT, "--gradient", bench.scratch / "slopes.npy", "-o", matrix),
            python(lambda graphs: sk.gradient(graphs, **options)),
        ],
        "its shares": [
            library("also_seconds", *SOFT, "--also", "shares"),
            command("gram", *SOFT, "--by-vertex", "-o", matrix),
            python(lambda graphs: sk.by_vertex(graphs, **options)),
        ],
        "its 5 nearest": [
            library("also_seconds", *SOFT, "--also", "nearest"),
            command("gram", *SOFT, "--top", 5, "-o", table),
            None,
        ],
        "train": [training, command("train", "-o", model), seconds(fit)],
        "predict": [predicting, command("predict", "--model", model, "-o", table), python(classifier.predict_proba)],
        "explain": [
            explaining,
            command("predict", "--model", model, "-o", table, "--explain"),
            python(classifier.explain),
        ],
    }


def interfaces(bench: Bench) -> None:
    from susan_kernel import SusanWarning

    warnings.simplefilter("ignore", SusanWarning)
    header("set", "task", "library", "command", "Python")
    for name in SETS:
        for task, times in of_set(bench, bench.data / f"{name}.zip").items():
            row(name, task, *("" if time is None else duration(time) for time in times))
