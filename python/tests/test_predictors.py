"""The regressor and the classifier, against a Gaussian process in NumPy and against the command."""

import csv
import json
import pickle
import subprocess

import numpy as np
import pytest
from rdkit import Chem
from sklearn.base import clone
from sklearn.model_selection import cross_val_score

import susan_kernel as sk

NEW = ["CCCCCCCCC", "CCC(C)O", "Clc1ccccc1Cl"]


@pytest.fixture(scope="module")
def sample(root):
    with open(root / "samples/boiling-points.csv") as file:
        rows = list(csv.DictReader(file))
    return [row["smiles"] for row in rows], np.array([float(row["boiling_point"]) for row in rows])


def covariance(model, smiles):
    """Without the totals, and with each graph's noise."""
    numbers, k = model.parameters_, sk.gram(smiles, **model.options_)
    own = k.diagonal()
    squared = numbers["gamma"] * (own[:, None] + own - 2 * k)
    distance = np.sqrt(np.abs(squared + numbers["normalized_gamma"] * (2 - 2 * k / np.sqrt(np.outer(own, own)))))
    matrix = numbers["constant"] + numbers["linear"] * k + numbers["matern"] * (1 + distance) * np.exp(-distance)
    return matrix, numbers["noise"] + numbers["size_noise"] * own


@pytest.mark.filterwarnings("ignore::susan_kernel.SusanWarning")
@pytest.mark.parametrize("landmarks", [None, 15])
def test_it_is_the_gaussian_process_of_its_parameters(sample, tmp_path, landmarks):
    smiles, targets = sample
    model = sk.SusanRegressor(fix={"totals": 0, "noise": 0.02}, landmarks=landmarks, tolerance=1e-10).fit(*sample)
    matrix, noise = covariance(model, smiles + NEW)
    model.save(tmp_path / "model.json")
    kept = [smiles.index(graph["name"]) for graph in json.loads((tmp_path / "model.json").read_text())["graphs"]]
    assert len(kept) == (landmarks or len(smiles))
    through = matrix[:, kept] @ np.linalg.solve(matrix[np.ix_(kept, kept)], matrix[kept])
    np.fill_diagonal(through, matrix.diagonal() + noise)

    def posterior(known, new):
        weights = np.linalg.solve(through[np.ix_(known, known)], through[np.ix_(known, new)])
        variances = through[new, new] - (weights * through[np.ix_(known, new)]).sum(axis=0)
        return targets.mean() + (targets[known] - targets.mean()) @ weights, targets.var() * variances

    count = len(smiles)
    means, variances = np.hstack([posterior(np.delete(np.arange(count), one), [one]) for one in range(count)])
    assert model.validation_["scores"]["rmse"] == pytest.approx(np.sqrt(np.mean((means - targets) ** 2)), rel=1e-3)
    factor = (((means - targets) ** 2 / variances).sum() + 5) / (count + 5)
    means, variances = posterior(np.arange(count), np.arange(count, count + len(NEW)))
    np.testing.assert_allclose(model.predict(NEW, return_std=True), [means, np.sqrt(factor * variances)], rtol=2e-3)


def test_one_file_serves_python_and_the_command(binary, root, sample, tmp_path):
    model = sk.SusanRegressor().fit(*sample)
    model.save(tmp_path / "python.json")
    subprocess.run([binary, "train", root / "samples/boiling-points.csv", "-o", tmp_path / "command.json"], check=True)
    (tmp_path / "new.smi").write_text("\n".join(NEW))
    words = [binary, "predict", tmp_path / "new.smi", "--model", tmp_path / "python.json"]
    done = subprocess.run(words, capture_output=True, text=True, check=True)
    printed = [
        [float(row[name]) for row in csv.DictReader(done.stdout.splitlines())] for name in ("prediction", "deviation")
    ]
    expected = model.predict(NEW, return_std=True)
    assert done.stderr == ""
    np.testing.assert_allclose(printed, expected, rtol=1e-9)
    for other in (sk.load_model(tmp_path / "command.json"), pickle.loads(pickle.dumps(model))):
        for new in (NEW, [Chem.MolFromSmiles(text) for text in NEW], np.array(NEW)[:, None]):
            np.testing.assert_allclose(other.predict(new, return_std=True), expected, rtol=1e-9)


def test_the_classifier_keeps_its_classes(sample, tmp_path):
    smiles, targets = sample
    # As text these sort otherwise than as numbers.
    classes = np.array(["9", "10", "100"])[np.digitize(targets, [65, 115])]
    model = sk.SusanClassifier().fit(smiles, classes)
    assert model.classes_.tolist() == ["10", "100", "9"] and model.score(smiles, classes) > 0.85
    probabilities = model.predict_proba(NEW)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    assert model.predict(NEW)[0] == model.classes_[probabilities[0].argmax()] == "100"
    assert model.explain(NEW)[0].neighbours[0].target == "100"
    model.save(tmp_path / "model.json")
    np.testing.assert_allclose(sk.load_model(tmp_path / "model.json").predict_proba(NEW), probabilities[:, [2, 0, 1]])


def test_it_works_inside_scikit_learn(sample, networks):
    assert (
        cross_val_score(clone(sk.SusanRegressor(seed=1)), *sample, cv=[(np.arange(1, 40, 2), np.arange(0, 40, 2))])[0]
        > 0.5
    )
    assert cross_val_score(sk.SusanClassifier(), networks(60), np.arange(60) % 2, cv=2, n_jobs=2).mean() > 0.7


def test_shares_add_up(sample):
    model = sk.SusanRegressor().fit(*sample)
    explanations = model.explain(NEW, similar=2)
    np.testing.assert_allclose([one.baseline + one.shares.sum() for one in explanations], model.predict(NEW))
    assert explanations[1].shares.argmax() == 4 and explanations[0].neighbours[0].name.startswith("CCCCCCCC")


def test_refusals(sample):
    smiles, targets = sample
    with pytest.raises(sk.OptionError, match="index 3"):
        sk.SusanRegressor().fit(smiles, np.where(np.arange(40) == 3, 1e99, targets))
    with pytest.raises(sk.OptionError, match="fix: .* is no parameter"):
        sk.SusanRegressor(fix="colour").fit(*sample)
    model, bare = sk.SusanRegressor().fit(*sample), sk.Graph(2, [(0, 1)])
    for method in (model.predict, model.explain):
        with pytest.raises(sk.GraphError, match="index 1"):
            method(["C", bare])
    with pytest.warns(sk.SusanWarning, match="refused"):
        assert np.isnan(model.set_params(skip_refused=True).predict(["C", bare])).tolist() == [False, True]
