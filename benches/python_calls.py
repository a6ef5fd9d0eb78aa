"""What a call from Python costs beyond the library's own work: in time, in memory, and to stop.

Run it where the wheel is installed, with pandas. Memory is measured on Linux.
"""

import resource
import signal
import statistics
import subprocess
import sys
import threading
import time
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

import widetail
from widetail import _runtime

REPEATS = 200
ROWS, COLUMNS = 125_000, 1000
RNG = np.random.default_rng(0)
POINTS = RNG.normal(size=(8, 16))

SMALL_CALLS: dict[str, Callable[[], object]] = {
    "kernel, 8 points": lambda: widetail.kernel(POINTS),
    "sample_kernels, 10 trials": lambda: widetail.sample_kernels(POINTS, width=16, trials=10),
    "tail, 1e4 samples": lambda: widetail.tail("relu", samples=1e4)[0],
    "width, 100 trials": lambda: widetail.width(widths=16, trials=100)[0],
    "ridge, 1 trial": lambda: widetail.ridge(dim=5, train=9, features=9, trials=1)[0],
    "activation": lambda: widetail.activation("relu")[0],
}
GIGABYTES: dict[str, Callable[[], Any]] = {
    "float64": lambda: RNG.random((ROWS, COLUMNS)),
    "float32, Fortran order": lambda: RNG.random((COLUMNS, 2 * ROWS), np.float32).T,
    "uint8 images": lambda: RNG.integers(0, 255, (8 * ROWS, 25, 40), np.uint8),
    "DataFrame": lambda: pd.DataFrame({n: RNG.random(ROWS) for n in range(COLUMNS)}, copy=False),
}
USES: dict[str, Callable[[Any], object]] = {
    "tail": lambda x: widetail.tail("relu", inputs=x, samples=1e4),
    "kernel": lambda x: widetail.kernel(x, np.ones((1, COLUMNS))),
    "ridge": lambda x: widetail.ridge(x, np.arange(len(x)) % 2, features=9, trials=1),
}
ENDLESS_CALLS: dict[str, Callable[[], object]] = {
    "tail": lambda: widetail.tail(samples=1e15),
    "width": lambda: widetail.width(widths=1e6, depth=1000, sigma="critical"),
    "kernel": lambda: widetail.kernel(np.eye(3000), activation="tanh", depth=4000),
    "ridge": lambda: widetail.ridge(dim=3000, train=4000, features=3000),
}


class TimedEngine:
    """Stands in for the engine, and keeps the time that the library itself took."""

    def __init__(self, engine: Any) -> None:
        self.engine, self.seconds = engine, 0.0

    def __getattr__(self, name: str) -> Any:
        return getattr(self.engine, name)

    def run(self, *arguments: Any) -> Any:
        outcome = self.engine.run(*arguments)
        self.seconds = outcome.seconds
        return outcome


def time_small_calls() -> None:
    engine: Any = TimedEngine(_runtime.runtime.engine)
    _runtime.runtime.engine = engine
    for name, call in SMALL_CALLS.items():
        wholes, extras = [], []
        for _ in range(REPEATS):
            started = time.perf_counter()
            call()
            wholes.append(time.perf_counter() - started)
            extras.append(wholes[-1] - engine.seconds)
        whole, extra = (1e3 * statistics.median(times) for times in (wholes, extras))
        print(f"{name}: {whole:.2f} ms, of which {extra:.2f} ms beyond the library's work")


def count_copies(kind: str, use: str) -> None:
    def peak() -> int:
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024

    x = GIGABYTES[kind]()
    before, started = peak(), time.perf_counter()
    USES[use](x)
    seconds = time.perf_counter() - started
    print(f"{use} on 1 GB of {kind}: {(peak() - before) / 1e9:.2f} GB more, in {seconds:.1f} s")


def time_stops() -> None:
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for name, call in ENDLESS_CALLS.items():
        started = time.perf_counter()
        threading.Timer(2, signal.raise_signal, [signal.SIGINT]).start()
        try:
            call()
        except KeyboardInterrupt:
            print(f"{name} stopped {time.perf_counter() - started - 2:.2f} s after Ctrl-C")


def main() -> None:
    warnings.simplefilter("ignore", widetail.WidetailWarning)
    if len(sys.argv) == 3:
        count_copies(sys.argv[1], sys.argv[2])
        return
    time_small_calls()
    # A peak never falls, so each has a process of its own.
    for kind in GIGABYTES:
        for use in USES:
            subprocess.run([sys.executable, __file__, kind, use], check=True)
    time_stops()


if __name__ == "__main__":
    main()
