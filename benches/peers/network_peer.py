"""Deep ReLU networks with every weight drawn, in batched PyTorch or JAX, and their limits in NumPy.

Prints the rate and a mean result as JSON, without start-up or compilation.
"""

import argparse
import json
import math
import sys
import time
from collections.abc import Callable
from typing import Any

from timing import UNAVAILABLE, measure_rate

Array = Any

DEPTH = 10
SIGMA = math.sqrt(2)
BIAS = 0.1
STRIP_ROWS = 8
# The weights of one layer of a batch. Larger batches fall out of a CPU's cache and are slower.
BATCH_WEIGHTS = {"cpu": 2**21, "cuda": 2**26}


def unit_points(path: str | None, rows: int) -> Array:
    """The file's first rows at unit length, or two points with correlation 1/2."""
    import numpy as np

    if path is None:
        return np.array([[1.0, 0.0], [0.5, math.sqrt(0.75)]])
    points = np.load(path)[:rows].reshape(rows, -1).astype(np.float64)
    return points / np.linalg.norm(points, axis=1, keepdims=True)


def kernels(
    factor: Array, normal: Callable[..., Array], neurons: int, batch: int, tangent: bool
) -> Array:
    """A batch of kernels, by the arithmetic that PyTorch and JAX share. Points are rows."""
    gain = SIGMA / math.sqrt(neurons)
    features = [(factor @ normal(batch, len(factor), neurons)).clip(min=0)]
    weights = []
    for _ in range(DEPTH - 1):
        weights.append(normal(batch, neurons, neurons))
        pre = gain * (features[-1] @ weights[-1]) + BIAS * normal(batch, 1, neurons)
        features.append(pre.clip(min=0))
    total = features[-1] @ features[-1].mT / neurons
    if not tangent:
        return total
    signal = normal(batch, 1, neurons) / math.sqrt(neurons)
    for layer in reversed(range(1, DEPTH)):
        gradient, below = signal * (features[layer] > 0), features[layer - 1]
        total = total + (gradient @ gradient.mT) * (gain**2 * (below @ below.mT) + BIAS**2)
        signal = gain * (gradient @ weights[layer - 1].mT)
    gradient = signal * (features[0] > 0)
    return total + (gradient @ gradient.mT) * (factor @ factor.mT)


def sampler(args: argparse.Namespace, batch: int) -> Callable[[], float]:
    """Draws one batch, and gives the mean of its kernels' entries (0, 1)."""
    import numpy as np

    points = unit_points(args.inputs, args.rows)
    factor = np.linalg.cholesky(SIGMA**2 * points @ points.T + BIAS**2).astype(np.float32)
    shape = (args.width, batch, args.kernel == "ntk")
    if args.peer == "torch":
        import torch

        on_device = torch.tensor(factor, device=args.device)

        def normal(*size: int) -> Array:
            return torch.randn(size, device=args.device)

        return lambda: float(kernels(on_device, normal, *shape)[:, 0, 1].mean())
    import jax

    def from_seed(seed: int) -> Array:
        keys = iter(jax.random.split(jax.random.key(seed), 2 * DEPTH))
        return kernels(factor, lambda *size: jax.random.normal(next(keys), size), *shape)

    compiled, seeds = jax.jit(from_seed), iter(range(2**31))
    return lambda: float(compiled(next(seeds))[:, 0, 1].mean())


def sample(args: argparse.Namespace) -> dict[str, float]:
    batch = max(1, BATCH_WEIGHTS[args.device] // args.width**2)
    step, means = sampler(args, batch), list[float]()
    rate = measure_rate(lambda n: means.extend(step() for _ in range(n // batch)), batch, "2s")
    return {"rate": rate, "mean": sum(means) / len(means)}


def limit(args: argparse.Namespace) -> dict[str, float]:
    """The closed-form recursion for ReLU or erf, on the upper half in strips that fit the cache."""
    import numpy as np

    points = unit_points(args.inputs, args.rows)
    start = time.perf_counter()
    matrix = points @ points.T
    for first in range(0, len(matrix), STRIP_ROWS):
        strip = through_layers(args, matrix[first : first + STRIP_ROWS, first:])
        matrix[first : first + STRIP_ROWS, first:] = strip
        matrix[first:, first : first + STRIP_ROWS] = strip.T
    return {"rate": 1 / (time.perf_counter() - start), "mean": float(np.min(matrix))}


def through_layers(args: argparse.Namespace, products: Array) -> Array:
    """The points have unit length, so they share one variance, which is the strip's first entry."""
    import numpy as np

    covariance = incoming = SIGMA**2 * products + BIAS**2
    for _ in range(DEPTH):
        if args.peer == "relu":
            scale = covariance[0, 0]
            cosine = np.clip(covariance / scale, -1, 1)
            slope_kernel = np.arccos(-cosine) / (2 * np.pi)
            kernel = scale * (np.sqrt(1 - cosine**2) / (2 * np.pi) + cosine * slope_kernel)
        else:
            scale = 0.5 + covariance[0, 0]
            kernel = 2 / np.pi * np.arcsin(covariance / scale)
            if args.kernel == "ntk":
                slope_kernel = 2 / np.pi / np.sqrt(scale**2 - covariance**2)
        result, covariance = kernel, SIGMA**2 * kernel + BIAS**2
        if args.kernel == "ntk":
            result = kernel + slope_kernel * incoming
            incoming = SIGMA**2 * result + BIAS**2
    return result


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=["torch", "jax", "relu", "erf"], help="or a limit's φ")
    parser.add_argument("--kernel", choices=["nngp", "ntk"], default="nngp")
    parser.add_argument("--width", type=int, default=256)
    parser.add_argument("--inputs", help="a .npy file")
    parser.add_argument("--rows", type=int, default=64)
    parser.add_argument("--device", choices=BATCH_WEIGHTS, default="cpu")
    args = parser.parse_args()
    try:
        print(json.dumps(sample(args) if args.peer in ("torch", "jax") else limit(args)))
    except ImportError as error:
        print(error, file=sys.stderr)
        return UNAVAILABLE
    return 0


if __name__ == "__main__":
    sys.exit(main())
