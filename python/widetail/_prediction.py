"""The report of `predict`, with its arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._report import Report
from .results import PredictResult


class Prediction(Report[PredictResult]):
    """A `Report` with a row of predictions for each new point, or else for each training row.

    Examples
    --------
    >>> x = np.linspace(-1, 1, 40)
    >>> found = widetail.predict(x, np.where(x > 0, "right", "left"), against=[-0.5, 0.7])
    >>> found.classes.tolist(), found.predicted.tolist(), found.mean.shape
    (['left', 'right'], ['left', 'right'], (2, 2))
    """

    mean: NDArray[np.float64]
    """A vector for one real label a row. Several outputs have a column each, and so do classes."""
    variance: NDArray[np.float64]
    """A new label's, with its noise, in the same shape."""
    probability: NDArray[np.float64] | None
    """Of each class."""

    outside: NDArray[np.bool_]
    """Whether each point lies outside the training rows, so that its interval may not hold."""

    def __init__(
        self, outcome: _native.Outcome, keywords: dict[str, Any], matrices: list[_native.Matrix]
    ) -> None:
        super().__init__(outcome, keywords)
        self.mean, self.variance, *others = (each.values.reshape(each.shape) for each in matrices)
        self.probability = others[0] if others else None
        self.outside = np.array(outcome.outside, dtype=bool)

    @property
    def classes(self) -> NDArray[Any]:
        """Each column's class: as numbers if they all are, and else as text."""
        names = self[0].classes
        for kind in (np.int64, np.float64):
            try:
                return names.astype(kind)
            except (ValueError, OverflowError):
                continue
        return names

    @property
    def predicted(self) -> NDArray[Any]:
        """The class with the largest mean, or for real labels the mean itself."""
        return self.mean if self.probability is None else self.classes[self.mean.argmax(axis=1)]
