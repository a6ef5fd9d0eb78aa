"""The tail experiment that every peer runs: one neuron a sample, scored for x^2 to x^5."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]

D, RHO, POWERS = 100, 0.5, (2, 3, 4, 5)
K = np.array([1.5, 5.25, 28.5, 191.25], np.float32)  # The exact kernel for each power.


class Peer(NamedTuple):
    """`run(inputs, samples)` does the experiment, for any multiple of `batch` samples."""

    run: Callable[[Floats, int], object]
    batch: int


def inputs(sampler: str) -> Floats:
    """Two dense unit columns with correlation RHO, with a row for each normal of a sample."""
    x = np.zeros((D if sampler == "weights" else 2, 2), np.float32)
    x[0] = 1, RHO
    x[1, 1] = np.sqrt(1 - RHO**2)
    q, _ = np.linalg.qr(np.random.default_rng(0).standard_normal((len(x), len(x))))
    return np.asarray(q @ x, np.float32)
