"""Compares `widetail ridge` with scikit-learn on four of its tables, saved by pandas as CSV.

Its 21 comparisons at 4.5 combined standard errors fail falsely about once in 5,000 streams.
Usage: python tests/sklearn_tables.py PATH_TO_WIDETAIL
"""

import json
import subprocess
import sys
import tempfile

import numpy as np
from sklearn import datasets
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge, RidgeCV
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import LabelBinarizer, StandardScaler

TRIALS = 100
PENALTY = 0.01


def relu_kernel(a, b):
    lengths = np.outer(np.linalg.norm(a, axis=1), np.linalg.norm(b, axis=1))
    cosine = np.clip(a @ b.T / lengths, -1, 1)
    return lengths * (np.sqrt(1 - cosine**2) + cosine * np.arccos(-cosine)) / (2 * np.pi)


def one_trial(x, y, has_classes, m, k, seed):
    """Each model's test error and accuracy."""
    targets = LabelBinarizer(neg_label=-1).fit_transform(y) if has_classes else y[:, None]
    train, test, y_train, y_test = train_test_split(
        x, targets, train_size=m, stratify=y if has_classes else None, random_state=seed
    )
    varies = train.std(axis=0) > 0
    scaler = StandardScaler().fit(train[:, varies])
    train, test = (
        scaler.transform(rows[:, varies]) / varies.sum() ** 0.5 for rows in (train, test)
    )
    weights = np.random.default_rng(seed).standard_normal((varies.sum(), k))
    features, test_features = (np.maximum(rows @ weights, 0) for rows in (train, test))
    kernel = KernelRidge(alpha=m * PENALTY / k, kernel="precomputed")
    predictions = {
        "rfm": Ridge(m * PENALTY, fit_intercept=False)
        .fit(features, y_train)
        .predict(test_features),
        "kernel": kernel.fit(relu_kernel(train, train), y_train).predict(relu_kernel(test, train)),
        "linear": RidgeCV(np.geomspace(1e-6, 1e3, 40)).fit(train, y_train).predict(test),
    }
    scores = {}
    for model, predicted in predictions.items():
        predicted = predicted.reshape(y_test.shape)
        scores[model, "test"] = np.mean((predicted - y_test) ** 2)
        if has_classes and y_test.shape[1] == 1:
            scores[model, "accuracy"] = np.mean(predicted * y_test > 0)
        elif has_classes:
            scores[model, "accuracy"] = np.mean(predicted.argmax(1) == y_test.argmax(1))
    return scores


def run_widetail(binary, table, *flags):
    with tempfile.TemporaryDirectory() as folder:
        table.to_csv(f"{folder}/table.csv")
        command = [binary, "ridge", "--inputs", "table.csv", "--label-column", "target", *flags]
        done = subprocess.run([*command, "--json", "-q"], cwd=folder, capture_output=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["results"][0]


def main(binary):
    for name in ("digits", "diabetes", "wine", "breast_cancer"):
        data = getattr(datasets, f"load_{name}")(as_frame=True)
        ours = {"rfm": run_widetail(binary, data.frame)}
        ours["kernel"] = run_widetail(binary, data.frame, "--model", "kernel")
        shared = (data.data.to_numpy(), data.target.to_numpy(), name != "diabetes")
        m, k = ours["rfm"]["m"], ours["rfm"]["k"]
        trials = [one_trial(*shared, m, k, seed) for seed in range(TRIALS)]
        for model, measure in trials[0]:
            theirs = np.array([trial[model, measure] for trial in trials])
            prefix = "linear_" if model == "linear" else ""
            result = ours["rfm" if prefix else model]
            mean, se = (result[f"{prefix}{measure}_{part}"] for part in ("mean", "se"))
            error = np.hypot(se, theirs.std(ddof=1) / TRIALS**0.5)
            print(
                f"{name}, {model} {measure}: {mean:.4g} against {theirs.mean():.4g} ± {error:.2g}"
            )
            assert abs(mean - theirs.mean()) <= 4.5 * error


if __name__ == "__main__":
    main(sys.argv[1])
