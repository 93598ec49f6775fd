"""`susan train` and `susan predict` with no options, beside the usual models for molecules and the subtree kernel."""

import csv
import time
from pathlib import Path

import numpy as np

from .data import Floats, Ints
from .measure import Bench, duration, header, row

# Each table of SMILES, with its number of random 80/20 splits.
TABLES = {"FreeSolv": 10, "ESOL": 10, "Lipophilicity": 3}
SETS = {"MUTAG": 10, "PROTEINS": 10, "ENZYMES": 10, "IMDB-BINARY": 10, "NCI1": 3}
TREES = 500


def descriptors(smiles: list[str]) -> Floats:
    from rdkit import Chem
    from rdkit.Chem import Descriptors

    table = np.array(
        [list(Descriptors.CalcMolDescriptors(Chem.MolFromSmiles(text)).values()) for text in smiles], float
    )
    # The trees work in f32.
    finite: Floats = np.nan_to_num(table).clip(-1e30, 1e30)
    return finite


def tanimoto(smiles: list[str]) -> Floats:
    """Of Morgan counts to radius 2, unfolded: the sum of the smaller counts over that of the larger."""
    from rdkit import Chem, DataStructs
    from rdkit.Chem import rdFingerprintGenerator

    generator = rdFingerprintGenerator.GetMorganGenerator(radius=2)
    counts = [generator.GetSparseCountFingerprint(Chem.MolFromSmiles(text)) for text in smiles]
    return np.array([DataStructs.BulkTanimotoSimilarity(one, counts) for one in counts])


def gaussian_process(gram: Floats, targets: Floats, train: Ints, test: Ints) -> Floats:
    """With the amplitude and the noise that maximise the marginal likelihood."""
    values, vectors = np.linalg.eigh(gram[np.ix_(train, train)])
    mean = targets[train].mean()
    rotated = vectors.T @ (targets[train] - mean)
    spectra = values.clip(0) + np.geomspace(1e-5, 10, 200)[:, None]
    best = spectra[np.argmin(len(train) * np.log((rotated**2 / spectra).sum(axis=1)) + np.log(spectra).sum(axis=1))]
    predictions: Floats = mean + gram[np.ix_(test, train)] @ (vectors @ (rotated / best))
    return predictions


def read_table(path: Path) -> list[list[str]]:
    with open(path, newline="") as file:
        return list(csv.reader(file))[1:]


def ours(bench: Bench, rows: list[list[str]], train: Ints, test: Ints) -> tuple[Floats, float, float]:
    """The predictions and deviations, and the seconds of both commands."""
    known, new, model, output = (bench.scratch / name for name in ("known.csv", "new.smi", "model.json", "out.csv"))
    known.write_text("\n".join(["smiles,target", *(",".join(rows[place]) for place in train)]))
    new.write_text("\n".join(rows[place][0] for place in test))
    training, _ = bench.command("train", known, "-o", model)
    predicting, _ = bench.command("predict", new, "--model", model, "-o", output)
    return np.array([cells[1:] for cells in read_table(output)], float).T, training, predicting


def molecules(bench: Bench) -> None:
    from sklearn.ensemble import RandomForestRegressor

    header("", "splits", "susan", "forest", "Tanimoto", "ratio to the better", "95% intervals hold")
    times = []
    for name, splits in TABLES.items():
        rows = read_table(bench.data.parent / "molecules" / f"{name.lower()}.csv")
        smiles, targets = [cells[0] for cells in rows], np.array([cells[1] for cells in rows], float)
        began = time.perf_counter()
        table = descriptors(smiles)
        describing, gram, found = 0.8 * (time.perf_counter() - began), tanimoto(smiles), []
        for seed in range(splits):
            train, test = np.split(np.random.default_rng(seed).permutation(len(rows)), [round(0.8 * len(rows))])
            (values, deviations), training, predicting = ours(bench, rows, train, test)
            began = time.perf_counter()
            forest = RandomForestRegressor(TREES, n_jobs=-1, random_state=seed).fit(table[train], targets[train])
            growing = time.perf_counter() - began
            errors = np.array([values, forest.predict(table[test]), gaussian_process(gram, targets, train, test)])
            errors -= targets[test]
            held = np.mean(np.abs(errors[0]) <= 1.96 * deviations)
            found.append([*np.sqrt(np.mean(errors**2, axis=1)), held, training, predicting, growing])
        means, spreads = np.mean(found, axis=0), np.std(found, axis=0, ddof=1)
        scores = (f"{mean:.3f} ± {spread:.3f}" for mean, spread in zip(means[:3], spreads, strict=False))
        row(name, splits, *scores, f"{means[0] / min(means[1:3]):.2f}", f"{means[3]:.1%}")
        times.append([name, *map(duration, (means[4], describing, means[6], means[5]))])
    print()
    header("", "`susan train`", "descriptors", "forest", "`susan predict`")
    for cells in times:
        row(*cells)


def classes(bench: Bench) -> None:
    header("", "splits", "trained model", "WL subtree", "majority class")
    for name, splits in SETS.items():
        found = bench.evaluate(bench.data / f"{name}.zip", "--contenders", "model,wl", "--repeats", splits)
        by_kind = {kernel["kind"]: kernel for kernel in found["kernels"]}
        scores = (f"{one['mean']:.1%} ± {100 * one['deviation']:.1f}" for one in (by_kind["model"], by_kind["subtree"]))
        row(name, splits, *scores, f"{found['baseline']['mean']:.1%}")
