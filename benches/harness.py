"""Times widetail and its peers as processes, and prints their ratios."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from statistics import median
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
PEERS = ROOT / "benches" / "peers"
IMAGES = str(ROOT / "assets" / "fashion-mnist-64.npy")

THREADS = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
PEER_UNAVAILABLE = 3  # The exit status of a peer with no package or no device.
RUN_SECONDS = 3.0
ROUNDS = 5

Record = dict[str, Any]


class RunError(Exception):
    """A process failed."""


class SkippedError(Exception):
    """A peer lacks a package or a device."""


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_mb: float
    output: str


def run_timed(command: Sequence[str], environment: dict[str, str] | None = None) -> Run:
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        process = subprocess.Popen(command, stdout=output, stderr=errors, env=environment)
        # wait4 gives this one child's peak memory. Linux counts from the parent's size at the
        # fork, which is why this script imports nothing large.
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        if process.returncode == PEER_UNAVAILABLE:
            raise SkippedError(errors.read().strip())
        if process.returncode:
            raise RunError(f"{' '.join(command)}: status {process.returncode}\n{errors.read()}")
        peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        return Run(seconds, peak_bytes / 1e6, output.read())


def run_widetail(binary: Path, *arguments: object, simd: str | None = None) -> Run:
    environment = {**os.environ, "WIDETAIL_SIMD": simd} if simd else None
    # A folder that held the same experiment would be continued instead of run.
    with tempfile.TemporaryDirectory() as folder:
        backend = [] if arguments[0] == "fit" else ["--backend", "cpu"]
        shared = [*backend, "--quiet", "--json", "--out", folder]
        return run_timed([str(binary), *map(str, arguments), *shared], environment)


def run_peer(script: str, *arguments: object, blas_threads: int = THREADS) -> Run:
    # These two pin OpenBLAS to kernels that may be slower than the ones it would choose.
    pinned = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
    environment = {name: value for name, value in os.environ.items() if name not in pinned}
    for name in ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OMP_NUM_THREADS"):
        environment[name] = str(blas_threads)
    environment["JAX_PLATFORMS"] = "cpu"
    return run_timed([sys.executable, str(PEERS / script), *map(str, arguments)], environment)


def require(*packages: str) -> None:
    for package in packages:
        if find_spec(package) is None:
            raise SkippedError(f"No module named '{package}'")


def calibrated(run: Callable[[int], Run], count: int) -> tuple[int, Run]:
    """A count that takes about RUN_SECONDS, grown from the one given, and its run."""
    while (result := run(count)).seconds < 0.8 * RUN_SECONDS:
        count = round(count * min(RUN_SECONDS / result.seconds, 30))
    return count, result


def show(name: str, text: str) -> None:
    print(f"  {name:<12}{text}", flush=True)


def in_turns(name: str, ours: Callable[[], float], theirs: Callable[[], float]) -> Record:
    """The median rates of two rivals over ROUNDS, and the median and range of their ratio."""
    rounds = [(ours(), theirs()) for _ in range(ROUNDS)]
    ratios = sorted(our_rate / their_rate for our_rate, their_rate in rounds)
    our_rate, their_rate = (median(rates) for rates in zip(*rounds, strict=True))
    show(
        name,
        f"{our_rate:.3g} against {their_rate:.3g} a second:"
        f" {median(ratios):.3g}x, from {ratios[0]:.3g} to {ratios[-1]:.3g}",
    )
    return {"rate": our_rate, "against": their_rate, "ratio": median(ratios), "ratios": ratios}


def rate_of(
    binary: Path, count: int, *arguments: object, simd: str | None = None
) -> Callable[[], float]:
    """Times a command whose last argument is the count."""
    return lambda: count / run_widetail(binary, *arguments, count, simd=simd).seconds


def our_record(run: Run, count: int, unit: str) -> Record:
    rate = count / run.seconds
    show("widetail", f"{rate:9.3g} {unit}/s   {run.seconds:.1f} s, peak {run.peak_mb:.0f} MB")
    return {unit: count, "seconds": run.seconds, "rate": rate, "peak_mb": run.peak_mb}


def skipped_record(name: str, reason: SkippedError) -> Record:
    show(name, f"skipped: {reason}")
    return {"skipped": str(reason)}
