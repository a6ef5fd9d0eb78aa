"""Tail orders from sorted values in NumPy and SciPy, for every tensor of a safetensors file.

Prints the seconds that the fits took, without reading the file, and each tensor's order.
"""

import json
import sys
import time

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file
from scipy import optimize, special


def order(values: NDArray[np.float32], level: float = 0.95) -> float | None:
    sizes = np.abs(values).ravel().astype(float)
    threshold = np.quantile(sizes, level)
    logs = np.log(sizes[sizes > threshold] / threshold)

    def cost(alpha: float) -> float:
        return float(np.log(np.mean(logs * special.exprel(alpha * logs))) - alpha * logs.mean())

    if len(logs) == 0:
        return None
    return float(optimize.minimize_scalar(cost, bounds=(-5, 20), method="bounded").x)


def main() -> None:
    tensors = load_file(sys.argv[1])
    start = time.perf_counter()
    orders = {name: order(values - np.median(values)) for name, values in tensors.items()}
    print(json.dumps({"seconds": time.perf_counter() - start, "orders": orders}))


if __name__ == "__main__":
    main()
