"""`susan evaluate` against scikit-learn and SciPy, on the same splits and matrices."""

import itertools
import json

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics
from sklearn.kernel_ridge import KernelRidge
from sklearn.preprocessing import KernelCenterer
from sklearn.svm import SVC

import susan_kernel

pytestmark = pytest.mark.filterwarnings("ignore::susan_kernel.SusanWarning")


def svc(gram, classes, train, test, c):
    model = SVC(kernel="precomputed", C=c, decision_function_shape="ovo")
    model.fit(gram[np.ix_(train, train)], classes[train])
    predicted, decisions = model.predict(gram[np.ix_(test, train)]), model.decision_function(gram[np.ix_(test, train)])
    areas, truth = [], classes[test]
    pairs = itertools.combinations(model.classes_, 2)
    for (first, second), values in zip(pairs, decisions.T if decisions.ndim > 1 else [-decisions], strict=True):
        among = np.isin(truth, [first, second])
        areas.append(metrics.roc_auc_score(truth[among] == first, values[among]))
    balanced = metrics.balanced_accuracy_score(truth, predicted)
    return {"accuracy": np.mean(predicted == truth), "balanced-accuracy": balanced, "roc-auc": np.mean(areas)}


def ridge(gram, targets, train, test, c):
    centre, offset = KernelCenterer().fit(gram[np.ix_(train, train)]), targets[train].mean()
    model = KernelRidge(alpha=1 / c, kernel="precomputed")
    model.fit(centre.transform(gram[np.ix_(train, train)]), targets[train] - offset)
    predicted = model.predict(centre.transform(gram[np.ix_(test, train)])) + offset
    truth = targets[test]
    return {"r2": metrics.r2_score(truth, predicted), "rmse": metrics.root_mean_squared_error(truth, predicted)}


def check(found, splits, graphs, targets, learn, tolerance):
    """Repeats the whole search. A graph on the margin may fall either way, so the tolerance is on means."""
    kernel, metric = found["kernels"][0], found["metric"]
    grams = {}
    for point in kernel["grid"]:
        options = {name: point[name] for name in ("attribute", "series", "bandwidth")}
        grams[point["bandwidth"], point["lambda"]] = susan_kernel.gram(
            graphs, lam=point["lambda"], normalize=True, **options
        )
    validation, tested = [], []
    for split, choice in zip(splits, kernel["chosen"], strict=True):
        train = np.concatenate(split["folds"])
        folds = [(np.setdiff1d(train, fold), fold) for fold in split["folds"]]
        candidates = itertools.product(grams.values(), found["cs"])
        scores = np.array(
            [np.mean([learn(gram, targets, *fold, c)[metric] for fold in folds]) for gram, c in candidates]
        )
        validation.append(scores)
        assert choice["validation"] == pytest.approx(
            scores.min() if metric == "rmse" else scores.max(), abs=5 * tolerance
        )
        tested.append(learn(grams[choice["bandwidth"], choice["lambda"]], targets, train, split["test"], choice["c"]))
    ours = np.ravel([point["validation"] for point in kernel["grid"]])
    np.testing.assert_allclose(ours, np.mean(validation, axis=0), atol=tolerance)
    for name, summary in kernel["metrics"].items():
        assert np.abs(np.array(summary["scores"]) - [scores[name] for scores in tested]).mean() <= tolerance


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("MUTAG", "--bandwidth 0,1 --lambda 0.01,0.08 -C 1,100,10000 --repeats 5"),
        ("MUTAG", "--attribute label --series exponential --lambda 0.1,2 -C 1,100 --repeats 3 --metric roc-auc"),
        ("ENZYMES", "--attribute label --lambda 0.03 -C 1,30,1000 --repeats 2 --metric balanced-accuracy"),
    ],
)
def test_classification_agrees_with_svc(command, data, tmp_path, name, options):
    found = command("evaluate", data(name), *options.split(), "--save-splits", tmp_path / "splits")
    check(found, json.loads((tmp_path / "splits").read_text()), *susan_kernel.load(data(name)), svc, 0.003)


@pytest.mark.parametrize("metric", ["r2", "rmse"])
def test_regression_agrees_with_kernel_ridge(command, networks, tmp_path, metric):
    graphs, rng = networks(60, labelled=False), np.random.default_rng(0)
    targets = np.array([graph.size() / len(graph) + 100 + rng.normal(0, 0.1) for graph in graphs])
    edges = [f"g{i},{u},{v},{targets[i]}" for i, graph in enumerate(graphs) for u, v in [*graph.edges, (0, 1)]]
    (tmp_path / "set.csv").write_text("\n".join(["graph,source,target,class", *edges]))
    options = f"--bandwidth 0,2 --lambda 0.001,0.01 -C 1,1000 --repeats 3 --tolerance 1e-12 --metric {metric}".split()
    found = command("evaluate", tmp_path / "set.csv", *options, "--save-splits", tmp_path / "splits")
    check(found, json.loads((tmp_path / "splits").read_text()), *susan_kernel.load(tmp_path / "set.csv"), ridge, 1e-4)
    assert found["kernels"][0]["metrics"]["r2"]["mean"] > 0.8


@pytest.mark.parametrize("depth", [1, 4])
def test_the_subtree_baseline_is_grakels(command, data, tmp_path, depth):
    from grakel import WeisfeilerLehman

    graphs = susan_kernel.load(data("MUTAG")).graphs
    listed = [
        [
            [edge for u, v, _ in graph.edges for edge in ((u, v), (v, u))],
            dict(enumerate(graph.labels[:, 0])),
        ]
        for graph in graphs
    ]
    np.save(tmp_path / "wl.npy", WeisfeilerLehman(n_iter=depth).fit_transform(listed))
    theirs, ours = command("evaluate", data("MUTAG"), "--quick", "--contenders", "wl", "--gram", tmp_path / "wl.npy")[
        "kernels"
    ]
    assert ours["grid"][depth]["validation"] == theirs["grid"][0]["validation"]


def test_the_comparisons_are_welchs_test(command, data, tmp_path):
    points = np.random.default_rng(0).normal(size=(188, 3)).astype(np.float32)
    np.save(tmp_path / "noise.npy", np.asfortranarray(points @ points.T))
    found = command("evaluate", data("MUTAG"), "--quick", "--repeats", 12, "--gram", tmp_path / "noise.npy")
    assert len(found["comparisons"]) == 3
    for pair in found["comparisons"]:
        first, second = (found["kernels"][pair[place]] for place in ("first", "second"))
        test = stats.ttest_ind_from_stats(
            np.mean(first["scores"]), np.std(first["scores"], ddof=1), 12,
            np.mean(second["scores"]), np.std(second["scores"], ddof=1), 12, equal_var=False,
        )  # fmt: skip
        assert (pair["t"], pair["p"]) == pytest.approx((test.statistic, test.pvalue), rel=1e-8, abs=0)
        assert first["deviation"] == pytest.approx(np.std(first["scores"], ddof=1))


def test_shuffled_classes_score_at_chance(command, data, tmp_path):
    graphs, classes = susan_kernel.load(data("MUTAG"))
    means = []
    for seed in range(6):
        rows = zip(graphs, np.random.default_rng(seed).permutation(classes), strict=True)
        (tmp_path / "classes.csv").write_text("graph,class\n" + "".join(f"{graph.name},{of}\n" for graph, of in rows))
        options = ["--attribute", "core", "--repeats", "5", "--metric", "balanced-accuracy"]
        means.append(
            command("evaluate", data("MUTAG"), "--class-table", tmp_path / "classes.csv", *options)["kernels"][0][
                "mean"
            ]
        )
    assert np.mean(means) == pytest.approx(0.5, abs=0.04)
