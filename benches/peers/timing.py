"""What the peers share: the cores they may use, and how their rate is measured."""

import os
import time
from collections.abc import Callable

# The exit status of a peer that lacks a package or a device, as opposed to one that failed.
UNAVAILABLE = 3

THREADS = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class UnavailableError(Exception):
    """The peer cannot run on this machine."""


def measure_rate(run: Callable[[int], object], batch: int, amount: str) -> float:
    """Items a second of `run(count)`, over an amount such as `1e7` (items) or `2s` (seconds).

    Counts are whole batches, so that a peer is never credited with a remainder that it drops.
    """

    def rate_over(items: float) -> float:
        count = max(round(items / batch), 1) * batch
        start = time.perf_counter()
        run(count)
        return count / (time.perf_counter() - start)

    run(batch)  # Compilation and first allocations are not timed.
    if not amount.endswith("s"):
        return rate_over(float(amount))
    seconds = float(amount.removesuffix("s"))
    pilot = batch
    while pilot / (rate := rate_over(pilot)) < seconds / 20:
        pilot *= 4
    return rate_over(rate * seconds)
