"""A Gaussian process on Fashion-MNIST: the kernel by a NumPy recursion, and SciPy's Cholesky.

Usage: predict_peer.py FOLDER ROWS NOISE. Prints the seconds after reading, and the accuracy.
"""

import gzip
import json
import sys
import time
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy import linalg

Floats = NDArray[np.float64]
DEPTH = 3


def read(folder: Path, part: str, rows: int) -> tuple[Floats, NDArray[np.uint8]]:
    def values(kind: str, header: int, each: int) -> NDArray[np.uint8]:
        with gzip.open(folder / f"{part}-{kind}-ubyte.gz") as file:
            return np.frombuffer(file.read(header + each * rows)[header:], np.uint8)

    images = values("images-idx3", 16, 784).reshape(-1, 784)
    return images.astype(np.float64), values("labels-idx1", 8, 1)


def kernel(a: Floats, b: Floats) -> tuple[Floats, Floats]:
    """Of ReLU layers with σ² = 2 and a bias of 1, and its diagonal on `a`."""
    entries, of_a, of_b = a @ b.T, (a * a).sum(1), (b * b).sum(1)
    for _ in range(DEPTH):
        of_a, of_b = 2 * of_a + 1, 2 * of_b + 1
        sizes = np.outer(np.sqrt(of_a), np.sqrt(of_b))
        entries = np.clip((2 * entries + 1) / sizes, -1, 1)
        entries = (np.sqrt(1 - entries**2) + np.arccos(-entries) * entries) * sizes / (2 * np.pi)
        of_a, of_b = of_a / 2, of_b / 2
    return entries, of_a


def main() -> None:
    folder, rows, noise = Path(sys.argv[1]), int(sys.argv[2]), float(sys.argv[3])
    (train, labels), (test, truth) = read(folder, "train", rows), read(folder, "t10k", 10_000)
    start = time.perf_counter()
    centre, scale = train.mean(), train.std() * 28
    train, test = (train - centre) / scale, (test - centre) / scale
    targets = 2.0 * np.eye(10)[labels] - 1

    matrix, diagonal = kernel(train, train)
    shift = noise * diagonal.mean()
    matrix[np.diag_indices(rows)] += shift
    factor = linalg.cholesky(matrix.T, lower=True, overwrite_a=True, check_finite=False)
    cross, priors = kernel(test, train)
    weights = linalg.cho_solve((factor, True), targets - targets.mean(0), check_finite=False)
    means = targets.mean(0) + cross @ weights
    solved = linalg.solve_triangular(
        factor, cross.T, lower=True, overwrite_b=True, check_finite=False
    )
    variances = priors - np.einsum("ij,ij->j", solved, solved) + shift
    answer = {"accuracy": np.mean(means.argmax(1) == truth), "variance": variances.mean()}
    print(json.dumps({"seconds": time.perf_counter() - start} | answer))


if __name__ == "__main__":
    main()
