"""ReLU networks trained by PyTorch with every weight, a batch at a time. Prints networks a second.

It takes only the steps: widetail's statistics and tails are left out of its time.
"""

import argparse
import time
from itertools import pairwise
from math import sqrt

import torch

DIM = 10
RATE = 0.1


def train(x: torch.Tensor, y: torch.Tensor, args: argparse.Namespace) -> None:
    """Under muP, at sigma = sqrt(2). A state is networks by points by neurons."""
    sides = [DIM, *[args.width] * args.depth, 1]
    shapes = pairwise(sides)
    weights = [torch.randn(args.batch, *shape, requires_grad=True) for shape in shapes]
    optimiser = torch.optim.SGD(weights, lr=RATE * args.width)
    for step in range(args.steps + 1):
        h = x
        for layer, matrix in enumerate(weights[:-1]):
            h = torch.relu(sqrt(2 / (args.width if layer else 1)) * (h @ matrix))
        loss = ((h @ weights[-1])[..., 0] / args.width - y).square().mean(1) / 2
        if step < args.steps:
            optimiser.zero_grad()
            loss.sum().backward()  # type: ignore[no-untyped-call, unused-ignore]
            optimiser.step()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("trials", "width", "depth", "points", "steps", "batch"):
        parser.add_argument(name, type=int)
    args = parser.parse_args()
    x = torch.nn.functional.normalize(torch.randn(args.points, DIM))
    y = torch.randn(args.points)
    train(x, y, args)
    start, batches = time.perf_counter(), max(1, args.trials // args.batch)
    for _ in range(batches):
        train(x, y, args)
    print(batches * args.batch / (time.perf_counter() - start))


if __name__ == "__main__":
    main()
