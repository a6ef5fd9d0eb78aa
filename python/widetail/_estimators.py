"""`predict` as scikit-learn's estimators. Only this module needs scikit-learn."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from ._keywords import KernelKind, Names, Number, Numbers
from ._predict import predict
from ._prediction import Prediction

# Missing values take the training rows' mean.
CHECKS = {"dtype": [np.float64, np.float32], "ensure_all_finite": "allow-nan"}


class NetworkEstimator(BaseEstimator):
    """`fit` chooses the network and the noise. It keeps the rows, and not their kernel."""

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

    def _learn(self, x: NDArray[Any], y: NDArray[Any], classes: str) -> None:
        keywords = self.get_params() | {"x": x, "y": y, "classes": classes, "quiet": True}
        self.report_ = predict(**keywords)
        best = self.report_[0]
        self.noise_ = best.noise
        chosen: dict[str, Any] = {"sigma": best.sigma, "bias": best.bias, "noise": best.noise}
        if np.size(keywords["depth"]) > 1 or isinstance(self.depth, str):
            chosen["depth"] = best.depth
        if not isinstance(self.activation, str):
            candidates = self.report_.config["activations"]
            chosen["activation"] = next(
                given for given in candidates if given.partition("=")[0].strip() == best.activation
            )
        self._keywords = keywords | chosen

    def _predict(self, x: ArrayLike) -> Prediction:
        check_is_fitted(self)
        return predict(against=validate_data(self, x, reset=False, **CHECKS), **self._keywords)


class NetworkRegressor(RegressorMixin, NetworkEstimator):
    """Regression by an infinitely wide network. The parameters are those of `widetail.predict`.

    After `fit`, `noise_` is the noise that was chosen, and `report_` has the left-out scores.
    """

    def fit(self, X: ArrayLike, y: ArrayLike) -> "NetworkRegressor":
        """Learns from one real label a row."""
        x, labels = validate_data(
            self, X, y, y_numeric=True, ensure_min_samples=2, copy=True, **CHECKS
        )
        self._learn(x, labels.astype(float), "none")
        return self

    def predict(self, X: ArrayLike, return_std: bool = False) -> Any:
        """The means, and if asked the standard deviations of new labels too."""
        found = self._predict(X)
        return (found.mean, np.sqrt(found.variance)) if return_std else found.mean


class NetworkClassifier(ClassifierMixin, NetworkEstimator):
    """Classification by an infinitely wide network. The parameters are those of `widetail.predict`.

    After `fit`, `noise_` is the noise that was chosen, and `report_` has the left-out scores.
    """

    def fit(self, X: ArrayLike, y: ArrayLike) -> "NetworkClassifier":
        """Learns each class against the rest."""
        x, labels = validate_data(self, X, y, ensure_min_samples=2, copy=True, **CHECKS)
        check_classification_targets(labels)
        self.classes_, places = np.unique(labels, return_inverse=True)
        self._learn(x, places, "all")
        return self

    def predict(self, X: ArrayLike) -> Any:
        """The class with the largest mean."""
        places = self._predict(X).mean.argmax(axis=1)
        return self.classes_[places]

    def predict_proba(self, X: ArrayLike) -> Any:
        """Each class's probability, as calibrated on the left-out rows."""
        return self._predict(X).probability
