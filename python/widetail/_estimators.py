"""`predict` as scikit-learn's estimators. Only this module needs scikit-learn."""

import copy
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    check_array,
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from . import _native
from ._figure import STYLE
from ._frames import is_frame
from ._keywords import KernelKind, Names, Number, Numbers
from ._prediction import Prediction
from ._runtime import call

# Missing values take the training rows' mean.
CHECKS = {"dtype": [np.float64, np.float32], "ensure_all_finite": "allow-nan"}


class Solution:
    """A network that has learnt. A pickle holds its rows alone, and it learns again when used."""

    def __init__(self, keywords: dict[str, Any], network: _native.Network | None) -> None:
        self.keywords = keywords
        self.network = network

    def __reduce__(self) -> tuple[Any, ...]:
        return Solution, (self.keywords, None)

    def at(self, points: Any, function: str, threads: Number | None) -> list[NDArray[np.float64]]:
        """The means, the variances and the probabilities, with a row for each point."""
        if self.network is None:
            self.network = call("learn", self.keywords, points="x").network
        keywords = {"against": points, "threads": threads, "quiet": True}
        matrices = call(function, keywords, network=self.network).take_matrices()
        return [matrix.values.reshape(np.shape(points)[0], -1) for matrix in matrices]


class NetworkEstimator(BaseEstimator):
    """`fit` chooses the network and the noise, and keeps the solution."""

    def __init__(
        self,
        *,
        activation: Names = "relu",
        network: str | None = None,
        depth: Numbers | None = None,
        sigma: Numbers | None = None,
        bias: Numbers | None = None,
        kernel: KernelKind = "nngp",
        noise: Number | None = None,
        normalize: bool = False,
        raw: bool = False,
        threads: Number | None = None,
    ) -> None:
        self.activation = activation
        self.network = network
        self.depth = depth
        self.sigma = sigma
        self.bias = bias
        self.kernel = kernel
        self.noise = noise
        self.normalize = normalize
        self.raw = raw
        self.threads = threads

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _validated(self, x: Any, y: Any, **checks: bool) -> tuple[Any, NDArray[Any]]:
        """A copy of the rows, and their labels. A table goes on as it is, with its words."""
        if not is_frame(x):
            x, y = validate_data(self, x, y, ensure_min_samples=2, copy=True, **checks, **CHECKS)
            return x, y
        validate_data(self, x, y, skip_check_array=True)
        labels = check_array(y, ensure_2d=False, dtype=None, input_name="y")
        check_consistent_length(x, labels)
        return copy.deepcopy(x), labels if checks else column_or_1d(labels, warn=True)

    def _learn(self, x: Any, y: NDArray[Any], classes: str) -> None:
        keywords = self.get_params() | {"inputs": x, "labels": y, "classes": classes, "quiet": True}
        outcome = call("learn", keywords, points="x")
        self.report_ = Prediction(outcome, dict.fromkeys(STYLE), outcome.take_matrices())
        best = self.report_[0]
        self.noise_ = best.noise
        chosen: dict[str, Any] = {"sigma": best.sigma, "bias": best.bias}
        if np.size(keywords["depth"]) > 1 or isinstance(self.depth, str):
            chosen["depth"] = best.depth
        if not isinstance(self.activation, str):
            candidates = self.report_.config["activations"]
            chosen["activation"] = next(
                given for given in candidates if given.partition("=")[0].strip() == best.activation
            )
        self._solution = Solution(keywords | chosen, outcome.network)

    def _predict(self, x: Any, function: str) -> list[NDArray[np.float64]]:
        check_is_fitted(self)
        points = validate_data(self, x, reset=False, skip_check_array=is_frame(x), **CHECKS)
        return self._solution.at(points, function, self.threads)


class NetworkRegressor(RegressorMixin, NetworkEstimator):
    """Regression by an infinitely wide network. The parameters are those of `widetail.predict`.

    After `fit`, `noise_` is the noise that was chosen, and `report_` has the left-out scores.
    """

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def fit(self, X: ArrayLike, y: ArrayLike) -> "NetworkRegressor":
        """Learns from one real label a row, or from several."""
        x, labels = self._validated(X, y, y_numeric=True, multi_output=True)
        self._label_shape = labels.shape[1:]
        self._learn(x, labels.astype(float), "none")
        return self

    def predict(self, X: ArrayLike, return_std: bool = False) -> Any:
        """The means, and if asked the standard deviations of new labels too."""
        means, variances, _ = self._predict(X, "forecast" if return_std else "means")
        shape = (-1, *self._label_shape)
        if return_std:
            return means.reshape(shape), np.sqrt(variances).reshape(shape)
        return means.reshape(shape)


class NetworkClassifier(ClassifierMixin, NetworkEstimator):
    """Classification by an infinitely wide network. The parameters are those of `widetail.predict`.

    After `fit`, `noise_` is the noise that was chosen, and `report_` has the left-out scores.
    """

    def fit(self, X: ArrayLike, y: ArrayLike) -> "NetworkClassifier":
        """Learns each class against the rest."""
        x, labels = self._validated(X, y)
        check_classification_targets(labels)
        self.classes_, places = np.unique(labels, return_inverse=True)
        self._learn(x, places, "all")
        return self

    def predict(self, X: ArrayLike) -> Any:
        """The class with the largest mean."""
        places = self._predict(X, "means")[0].argmax(axis=1)
        return self.classes_[places]

    def predict_proba(self, X: ArrayLike) -> Any:
        """Each class's probability, as calibrated on the left-out rows."""
        return self._predict(X, "forecast")[2]
