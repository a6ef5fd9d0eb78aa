"""Layered networks with every weight drawn: a pre-norm stream in PyTorch, and tanh in f64 NumPy.

Prints the rate and a mean result as JSON, without start-up.
"""

import argparse
import json
import math
import sys
from collections.abc import Callable

from network_peer import BATCH_WEIGHTS, DEPTH, Array, unit_points
from timing import UNAVAILABLE, measure_rate


def stream_kernels(points: Array, width: int, batch: int, tangent: bool) -> Array:
    """`dense, 10*residual(layernorm, dense(4N), gelu, dense), layernorm`. Points are rows."""
    import torch
    from torch.nn.functional import gelu, layer_norm

    inputs_and_outputs: list[tuple[Array, Array]] = []

    def dense(inputs: Array, neurons: int) -> Array:
        outputs = inputs @ torch.randn(batch, inputs.shape[-1], neurons, device=points.device)
        inputs_and_outputs.append((inputs.detach(), outputs.requires_grad_(tangent)))
        return outputs

    state = dense(points, width)
    for _ in range(DEPTH):
        hidden = gelu(dense(layer_norm(state, [width]) / math.sqrt(width), 4 * width))
        state = state + dense(hidden / math.sqrt(4 * width), width)
    state = layer_norm(state, [width])
    total = (state @ state.mT).detach() / width
    if tangent:
        # Points do not mix, so one backward pass gives each its own gradients.
        readout = torch.randn(batch, width, 1, device=points.device) / math.sqrt(width)
        inputs, outputs = zip(*inputs_and_outputs, strict=True)
        gradients = torch.autograd.grad((state @ readout).sum(), outputs)
        for below, gradient in zip(inputs, gradients, strict=True):
            total += (gradient @ gradient.mT) * (below @ below.mT)
    return total


def stream(points: Array, args: argparse.Namespace) -> tuple[int, Callable[[], float]]:
    """The size of a batch, and what draws one and gives the mean of its entries (0, 1)."""
    import numpy as np
    import torch

    batch = max(1, BATCH_WEIGHTS[args.device] // (4 * args.width**2))
    factor = np.linalg.cholesky(points @ points.T)
    on_device = torch.tensor(factor, dtype=torch.float32, device=args.device)
    shape = (args.width, batch, args.kernel == "ntk")
    return batch, lambda: float(stream_kernels(on_device, *shape)[:, 0, 1].mean())


def tanh_chain(points: Array, args: argparse.Namespace) -> tuple[int, Callable[[], float]]:
    """The same for ten tanh layers, with the operator norm of each network's deviation."""
    import numpy as np

    generator = np.random.default_rng(0)
    limit = np.load(args.limit)

    def draw() -> float:
        state = np.tanh(points @ generator.standard_normal((points.shape[1], args.width)))
        for _ in range(DEPTH - 1):
            weights = generator.standard_normal((args.width, args.width))
            state = np.tanh(state @ weights / math.sqrt(args.width))
        return float(abs(np.linalg.eigvalsh(state @ state.T / args.width - limit)).max())

    return 1, draw


def main() -> int:
    peers = {"stream": stream, "tanh": tanh_chain}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=peers)
    parser.add_argument("--kernel", choices=["nngp", "ntk"], default="nngp")
    parser.add_argument("--width", type=int, default=1024)
    parser.add_argument("--inputs", help="a .npy file")
    parser.add_argument("--rows", type=int, default=64)
    parser.add_argument("--limit", help="for tanh, a .npy file of the limiting kernel")
    parser.add_argument("--device", choices=BATCH_WEIGHTS, default="cpu")
    args = parser.parse_args()
    try:
        batch, step = peers[args.peer](unit_points(args.inputs, args.rows), args)
    except ImportError as error:
        print(error, file=sys.stderr)
        return UNAVAILABLE
    means: list[float] = []
    rate = measure_rate(lambda n: means.extend(step() for _ in range(n // batch)), batch, "2s")
    print(json.dumps({"rate": rate, "mean": sum(means) / len(means)}))
    return 0


if __name__ == "__main__":
    sys.exit(main())
