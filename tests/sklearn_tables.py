"""Compares `widetail ridge` with scikit-learn on its tables, saved by pandas as CSV.

Its 21 comparisons at 4.5 combined standard errors fail falsely about once in 5,000 streams.
Usage: python tests/sklearn_tables.py PATH_TO_WIDETAIL
"""

import json
import subprocess
import sys
import tempfile

import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.kernel_approximation import RBFSampler
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge, RidgeCV
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import LabelBinarizer, StandardScaler

TRIALS = 100
PENALTY = 0.01


def relu_kernel(a, b):
    lengths = np.outer(np.linalg.norm(a, axis=1), np.linalg.norm(b, axis=1))
    cosine = np.clip(a @ b.T / lengths, -1, 1)
    return lengths * (np.sqrt(1 - cosine**2) + cosine * np.arccos(-cosine)) / (2 * np.pi)


def split(x, y, has_classes, m, seed):
    targets = LabelBinarizer(neg_label=-1).fit_transform(y) if has_classes else y[:, None]
    return train_test_split(
        x, targets, train_size=m, stratify=y if has_classes else None, random_state=seed
    )


def one_trial(x, y, has_classes, m, k, seed):
    """Each model's test error and accuracy."""
    train, test, y_train, y_test = split(x, y, has_classes, m, seed)
    # The digits' 64 pixels share a mean and a scale.
    axis = None if x.shape[1] == 64 else 0
    mean, scale = train.mean(axis), train.std(axis) * x.shape[1] ** 0.5
    train, test = ((rows - mean) / scale for rows in (train, test))
    weights = np.random.default_rng(seed).standard_normal((x.shape[1], k))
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


def rbf_error(x, y, has_classes, m, seed):
    train, test, y_train, y_test = split(x, y, has_classes, m, seed)
    features = RBFSampler(gamma=1 / x.shape[1], n_components=500, random_state=seed)
    model = make_pipeline(StandardScaler(), features, RidgeCV(np.logspace(-5, 3, 17)))
    return np.mean((model.fit(train, y_train).predict(test).reshape(y_test.shape) - y_test) ** 2)


def compare_the_default(binary):
    """Its error is at most 15% above that of random Fourier features, and no line is beaten."""
    tables = {
        f"friedman{number}": getattr(datasets, f"make_friedman{number}")(
            2000, noise=noise, random_state=0
        )
        for number, noise in ((1, 1), (2, 50), (3, 0.1))
    }
    for name in ("diabetes", "wine", "digits", "breast_cancer"):
        tables[name] = getattr(datasets, f"load_{name}")(return_X_y=True)
    for name, (x, y) in tables.items():
        ours = run_widetail(binary, pd.DataFrame(x).assign(target=y))
        has_classes = ours["accuracy_mean"] is not None
        theirs = np.mean([rbf_error(x, y, has_classes, ours["m"], seed) for seed in range(20)])
        print(f"{name}, {ours['model']}: {ours['test_mean']:.4g} against RBF's {theirs:.4g}")
        assert ours["test_mean"] <= 1.15 * theirs
        assert ours["beats_linear"] or not name.startswith("friedman")
    for rows, noise in ((80, 30), (400, 0), (2000, 10)):
        x, y = datasets.make_regression(rows, 8, n_informative=5, noise=noise, random_state=0)
        assert not run_widetail(binary, pd.DataFrame(x).assign(target=y))["beats_linear"]


def compare_the_papers_models(binary):
    for name in ("digits", "diabetes", "wine", "breast_cancer"):
        data = getattr(datasets, f"load_{name}")(as_frame=True)
        ours = {
            model: run_widetail(binary, data.frame, "--model", model) for model in ("rfm", "kernel")
        }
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
    compare_the_default(sys.argv[1])
    compare_the_papers_models(sys.argv[1])
