"""`predict` against scikit-learn, and as scikit-learn's estimators."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn import datasets
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Kernel
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold
from sklearn.utils.estimator_checks import check_estimator

import widetail

X, Y = datasets.load_diabetes(return_X_y=True)


class Given(Kernel):
    """Its points are places in a matrix."""

    def __init__(self, matrix):
        self.matrix = matrix

    def __call__(self, a, b=None):
        return self.matrix[np.ix_(*((a if c is None else c).ravel().astype(int) for c in (a, b)))]

    def diag(self, a):
        return np.diag(self(a)).copy()

    def is_stationary(self):
        return False


def scaled(points, train):
    return (points - train.mean(0)) / train.std(0) / train.shape[1] ** 0.5


@pytest.mark.parametrize(
    "network",
    [
        {"depth": 3},
        {"activation": "erf", "depth": 2, "kernel": "ntk"},
        {"network": "dense, residual(layernorm, dense, relu, dropout(0.2), dense)"},
    ],
)
def test_means_and_variances_are_those_of_scikit_learns_gaussian_process(network):
    # Thirty rows are repeated, with other labels.
    train, labels = np.vstack([X[:300], X[:30]]), Y[:330]
    found = widetail.predict(train, labels, X[330:], **network)
    points = scaled(np.vstack([train, X[330:]]), train)
    kernel = widetail.kernel(points, sigma=2**0.5, bias=1, **network)
    noise, places = found[0].noise * np.diag(kernel)[:330].mean(), np.arange(len(X))[:, None]
    process = GaussianProcessRegressor(Given(kernel), alpha=noise, optimizer=None)
    mean, std = process.fit(places[:330], labels - labels.mean()).predict(places[330:], True)
    np.testing.assert_allclose(found.mean, mean + labels.mean(), rtol=1e-8)
    # A noise that is given is even.
    found = widetail.predict(train, labels, X[330:], noise=found[0].noise, **network)
    np.testing.assert_allclose(found.variance, found[0].variance_scale * (std**2 + noise), 1e-8)


def test_plain_ridge_is_scikit_learns():
    linear = widetail.predict(X[:300], Y[:300], X[300:], against_labels=Y[300:])[-1]
    ridge = Ridge(linear.noise).fit(scaled(X[:300], X[:300]), Y[:300])
    error = np.mean((ridge.predict(scaled(X[300:], X[:300])) - Y[300:]) ** 2)
    assert (linear.model, linear.test_error) == ("linear", pytest.approx(error, rel=1e-9))


@pytest.mark.parametrize("data", [(X, Y), datasets.make_friedman1(2000, noise=1, random_state=0)])
def test_default_intervals_cover_held_out_labels(data):
    """On 442 rows, a true rate of 95% leaves these bounds once in 300 data sets."""
    x, y = data
    covered = 0
    for train, test in KFold(3).split(x):
        first = widetail.predict(x[train], y[train], x[test], against_labels=y[test])[0]
        covered += first.test_coverage * len(test)
    assert 0.92 <= covered / len(y) <= 0.98


@pytest.mark.parametrize("name", ["NetworkRegressor", "NetworkClassifier"])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_the_estimators_pass_scikit_learns_checks(name):
    check_estimator(getattr(widetail, name)())


def test_an_estimator_predicts_with_the_network_that_it_chose():
    lists = {"activation": ["sin", "Soft=x/(1+abs(x))"], "depth": [1, 2], "bias": [0.1, 1]}
    model = pickle.loads(pickle.dumps(widetail.NetworkRegressor(**lists).fit(X[:60], Y[:60])))
    found, (mean, std) = (
        widetail.predict(X[:60], Y[:60], X[60:70], **lists),
        model.predict(X[60:70], True),
    )
    np.testing.assert_allclose([mean, std**2], [found.mean, found.variance], rtol=1e-9)


def test_both_commands_win_on_friedman_1_and_digits():
    for x, y in (
        datasets.make_friedman1(400, noise=1, random_state=0),
        datasets.load_digits(return_X_y=True),
    ):
        assert widetail.predict(x, y)[0].beats_linear
        assert widetail.ridge(inputs=x, labels=y, trials=10)[0].beats_linear


def shop(rows):
    """NA is a region, and a size or a region may be missing."""
    regions = np.resize(np.array(["NA", "north", "south", "north", None]), len(X))[rows]
    sizes = [None if at % 17 == 3 else size for at, size in enumerate(X[rows, 2].tolist())]
    columns = {"size": sizes, "region": regions.tolist(), "sale": (X[rows, 1] > 0).tolist()}
    return columns, Y[rows] + 200 * (regions == "NA")


@pytest.mark.parametrize("table", [pd.DataFrame, pl.DataFrame, pa.table])
def test_tables_of_each_kind_predict_alike_and_serve_the_estimators(table):
    (train, labels), (test, _) = shop(slice(100)), shop(slice(100, 120))
    expected = widetail.predict(pd.DataFrame(train), labels, pd.DataFrame(test))
    assert "1 missing" not in "".join(expected.notes)
    assert expected.mean[::5].mean() > expected.mean[1::5].mean() + 100
    found = widetail.predict(table(train | {"y": labels}), against=table(test), label_column="y")
    np.testing.assert_allclose(found.mean, expected.mean, rtol=1e-9)
    mean, std = widetail.NetworkRegressor().fit(table(train), labels).predict(table(test), True)
    np.testing.assert_allclose([mean, std**2], [expected.mean, expected.variance], rtol=1e-9)
    classifier = widetail.NetworkClassifier().fit(table(train), labels > 200)
    np.testing.assert_allclose(classifier.predict_proba(table(test)).sum(1), 1)


def test_a_string_is_never_missing_and_several_outputs_keep_their_shape():
    found = widetail.predict(X[:90], pd.Series(["NA", "null", "x", None, np.nan] * 18))
    assert (found.classes.tolist(), found[0].train) == (["NA", "null", "x"], 54)
    both = np.column_stack([Y, 1e-3 * Y])
    model = widetail.NetworkRegressor().fit(X[:100], both[:100])
    found = widetail.predict(X[:100], both[:100], np.vstack([X[100], X[101] + 1]))
    assert found.outside.tolist() == [False, True]
    for values in (*model.predict(X[100:], True), found.mean, found.variance**0.5):
        np.testing.assert_allclose(values[:, 1], 1e-3 * values[:, 0], rtol=1e-6)


def test_a_run_on_frames_is_the_command_lines_and_resumes_there(command):
    frame = pd.DataFrame({"a": X[:, 2], "kind": np.where(X[:, 1] > 0, "p", "q"), "y": Y > 140})
    train, test = frame[:80], frame[80:120].query("kind == 'q'")[["y", "kind", "a"]]
    train.to_csv("train.csv")
    test.to_csv("test.csv")
    ours = widetail.predict(train, against=test, label_column="y", widths=16, trials=2, out="run")
    theirs = command(
        "predict --inputs train.csv --against test.csv --label-column y --widths 16 --trials 4"
    )
    assert ours[0].test_accuracy == np.mean(ours.predicted == test["y"])
    resumed = command("resume run --trials 4")["results"]
    assert resumed[-1]["distance"] == pytest.approx(theirs["results"][-1]["distance"], rel=1e-6)
    np.testing.assert_array_equal(widetail.report("run").mean, np.load("run/mean.npy"))


def test_refusals_name_the_keyword():
    with pytest.raises(ValueError, match=r"`y=`.*9 labels for 10 rows"):
        widetail.predict(X[:10], Y[:9])
    with pytest.raises(ValueError, match=r"`against_labels=`.*3 labels for 5 rows"):
        widetail.predict(X[:10], Y[:10], X[:5], against_labels=Y[:3])
    with pytest.raises(ValueError, match=r"`against=`.*3 columns"):
        widetail.predict(X[:10], Y[:10], X[:5, :3])
