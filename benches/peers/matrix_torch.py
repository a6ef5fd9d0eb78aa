"""`width` and `ridge` in batched PyTorch, as a user with a CUDA card would write them.

The cases are those of `widetail bench`, under the same names. Prints each one's trials a second
and its mean result as JSON, without start-up.
"""

import argparse
import json
import math
import sys
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from timing import UNAVAILABLE, measure_rate

Tensor = Any

TEST_ROWS = 2500
THETA = 20.0
PENALTY = 1e-3
SQUARINGS = 8


class Job(NamedTuple):
    batch: int
    # Does one batch of trials, and gives the mean of their results.
    step: Callable[[], Tensor]


def operator_norms(gaps: Tensor) -> Tensor:
    """The 256th root of the Frobenius norm of the 256th power: far faster than `eigvalsh`."""
    import torch

    log_norms = 0.0
    for level in range(SQUARINGS + 1):
        sizes = torch.linalg.matrix_norm(gaps, keepdim=True)
        log_norms = log_norms + sizes.log() / 2**level
        gaps = gaps / sizes
        if level < SQUARINGS:
            gaps = gaps @ gaps
    return torch.exp(log_norms)


def width(stat: str, points: int, neurons: int, device: str) -> Job:
    """The erf kernel's deviation, on unit points that are all somewhat alike, as images are."""
    import torch

    rows = torch.rand(points, 2 * points, dtype=torch.float64) - 0.2
    rows /= rows.norm(dim=1, keepdim=True)
    factor = torch.linalg.qr(rows.T, mode="r").R.to(device, torch.float32)
    kernel = (2 / math.pi * torch.asin(2 / 3 * rows @ rows.T)).to(device, torch.float32)
    batch = max(1, (2**28 if device == "cuda" else 2**22) // (neurons * points))
    norms = operator_norms if stat == "operator" else torch.linalg.matrix_norm

    def step() -> Tensor:
        features = torch.erf_(torch.randn(batch, neurons, points, device=device) @ factor)
        gaps = torch.baddbmm(kernel, features.mT, features, beta=-1, alpha=1 / neurons)
        return norms(gaps).mean()

    return Job(batch, step)


def sampled_risk(features: Tensor, labels: Tensor, m: int) -> Tensor:
    """Of ridge regression on the first m rows, with the Gram matrix factored in float64."""
    import torch

    train, dual = features[:, :m], features.shape[2] > m
    gram = (train @ train.mT if dual else train.mT @ train).double()
    gram.diagonal(dim1=1, dim2=2).add_(m * PENALTY)
    lower = torch.linalg.cholesky_ex(gram).L
    right = (labels[:, :m] if dual else train.mT @ labels[:, :m]).double()
    half_solved = torch.linalg.solve_triangular(lower, right, upper=False)
    solution = torch.linalg.solve_triangular(lower.mT, half_solved, upper=True).float()
    readout = train.mT @ solution if dual else solution
    return (features[:, m:] @ readout - labels[:, m:]).square().mean()


def ridge(n: int, m: int, k: int, cuda_batch: int, device: str) -> Job:
    """Three activations and their noisy linear surrogates on the same draws, at alpha = 1.

    It tests on sampled rows, where widetail's risk is exact. The result is ReLU's test error.
    """
    import torch

    activations = [torch.relu, torch.tanh, torch.nn.functional.softplus]
    z = torch.randn(10**7, device=device)
    surrogates = []
    for values in (activation(z) for activation in activations):
        slope = (values * z).mean()
        surrogates.append((values.mean(), slope, (values.var() - slope**2).sqrt()))
    batch = cuda_batch if device == "cuda" else 1

    def step() -> Tensor:
        inputs = torch.randn(batch, m + TEST_ROWS, n, device=device)
        labels = torch.relu(inputs[..., :1])
        inputs[..., 0] *= math.sqrt(1 + THETA)
        pre = inputs @ (torch.randn(batch, n, k, device=device) / math.sqrt(n + THETA))
        noise = torch.randn_like(pre)
        errors = [sampled_risk(activation(pre), labels, m) for activation in activations]
        for mean, slope, level in surrogates:
            errors.append(sampled_risk(mean + slope * pre + level * noise, labels, m))
        return errors[0]

    return Job(batch, step)


CASES: dict[str, Callable[[str], Job]] = {
    "frobenius, P = 64, N = 1024, erf": partial(width, "frobenius", 64, 1024),
    "operator, P = 64, N = 1024, erf": partial(width, "operator", 64, 1024),
    "operator, P = 512, N = 4096, erf": partial(width, "operator", 512, 4096),
    "n = 400, m = 500, k = 1000, six models": partial(ridge, 400, 500, 1000, 64),
    "n = 3072, m = 4000, k = 3072, six models": partial(ridge, 3072, 4000, 3072, 4),
}


def measure(job: Job, amount: str) -> dict[str, float]:
    means: list[float] = []

    def run(trials: int) -> None:
        results = [job.step() for _ in range(trials // job.batch)]
        means.extend(result.item() for result in results)  # This waits for the device.

    rate = measure_rate(run, job.batch, amount)
    return {"trials_per_second": rate, "mean": sum(means) / len(means)}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("amount", help="for each case: trials, or seconds such as 2s")
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    args = parser.parse_args()
    try:
        import torch
    except ImportError as error:
        print(error, file=sys.stderr)
        return UNAVAILABLE
    if args.device == "cuda" and not torch.cuda.is_available():
        print("PyTorch finds no CUDA device", file=sys.stderr)
        return UNAVAILABLE
    torch.manual_seed(0)
    rates = {case: measure(make(args.device), args.amount) for case, make in CASES.items()}
    print(json.dumps(rates))
    return 0


if __name__ == "__main__":
    sys.exit(main())
