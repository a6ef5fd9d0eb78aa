"""The operator norm of Q_N - K for erf and N = 1024 on 64 images, in careful NumPy and SciPy.

Prints trials a second, start-up excluded, and the mean norm with its standard error, as JSON.
"""

import argparse
import json
import multiprocessing
import os
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.special import erf

from timing import THREADS, measure_rate

Floats = NDArray[np.float32]

INPUTS = Path(__file__).resolve().parents[2] / "assets" / "fashion-mnist-64.npy"
WIDTH = 1024
BATCH = 4  # Trials at a time: their features fit in a core's cache.


def factor_and_kernel(path: Path) -> tuple[Floats, Floats]:
    """A factor F of the normalised rows' covariance F^T F, and their arcsine kernel."""
    points = np.load(path).astype(np.float64)
    points = points.reshape(len(points), -1)
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    # QR gives the Cholesky factor up to signs, and also copes with a singular covariance.
    factor = np.linalg.qr(points.T, mode="r")
    kernel = 2 / np.pi * np.arcsin(2 / 3 * (points @ points.T))
    return np.asarray(factor, np.float32), np.asarray(kernel, np.float32)


def operator_norms(factor: Floats, kernel: Floats, trials: int, seed: int) -> Floats:
    rng = np.random.Generator(np.random.SFC64(seed))
    normals = np.empty((BATCH * WIDTH, len(factor)), np.float32)
    features = np.empty((BATCH * WIDTH, len(kernel)), np.float32)
    layers = features.reshape(BATCH, WIDTH, -1)
    norms = np.empty((trials // BATCH, BATCH), np.float32)
    for batch_norms in norms:
        rng.standard_normal(dtype=np.float32, out=normals)
        np.matmul(normals, factor, out=features)
        erf(features, out=features)
        deviations = layers.transpose(0, 2, 1) @ layers / WIDTH - kernel
        batch_norms[:] = np.abs(np.linalg.eigvalsh(deviations)).max(axis=1)
    return norms.ravel()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("amount", help="trials, such as 1000, or seconds, such as 2s")
    parser.add_argument("--inputs", type=Path, default=INPUTS, help="a .npy file, one point a row")
    args = parser.parse_args()
    factor, kernel = factor_and_kernel(args.inputs)

    # The matrices are too small for threaded BLAS, so each core gets a process of its own.
    # Spawned workers load BLAS afresh, and so see these settings.
    os.environ.update(OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1", OMP_NUM_THREADS="1")
    norms = np.empty(0, np.float32)
    with multiprocessing.get_context("spawn").Pool(THREADS) as pool:

        def run(trials: int) -> None:
            nonlocal norms
            share = partial(operator_norms, factor, kernel, trials // THREADS)
            norms = np.concatenate(pool.map(share, range(THREADS), chunksize=1))

        rate = measure_rate(run, BATCH * THREADS, args.amount)

    result = {
        "trials_per_second": rate,
        "trials": len(norms),
        "mean": float(norms.mean()),
        "mean_se": float(norms.std(ddof=1) / np.sqrt(len(norms))),
    }
    print(json.dumps(result))


if __name__ == "__main__":
    main()
