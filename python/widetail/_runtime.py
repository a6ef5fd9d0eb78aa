"""The process's one engine, and every call's way to it."""

import atexit
import os
import sys
import time
from dataclasses import dataclass
from typing import Any, Literal

from . import _native
from ._inputs import expand_homes, take_arrays
from ._notices import Progress, warn

if sys.platform == "linux" and "XDG_RUNTIME_DIR" not in os.environ:
    # Mesa's device-ordering layer looks for a desktop, and prints errors on a server.
    os.environ.setdefault("NODEVICE_SELECT", "1")

FORKED = (
    "a GPU cannot be used in a process that was forked after its parent loaded the GPU drivers; "
    'start workers with multiprocessing.get_context("spawn")'
)


@dataclass(frozen=True)
class Device:
    """A GPU or the CPU. `software` marks a GPU that is emulated, for checks and not for speed."""

    kind: Literal["cpu", "gpu"]
    name: str
    software: bool


class Runtime:
    def __init__(self) -> None:
        self.engine = _native.Engine()
        self.has_loaded_drivers = False
        self.has_seen_gpu = False
        self.is_cut_off = False

    def after_fork(self) -> None:
        """Threads do not survive a fork, and a driver waits for ever on those that it had."""
        self.engine = _native.Engine()
        self.is_cut_off = self.has_loaded_drivers

    def settle(self, patience: float) -> None:
        """Waits for interrupted calls to finish saving, and let go of their folders."""
        deadline = time.monotonic() + patience
        while self.engine.is_ending and time.monotonic() < deadline:
            time.sleep(0.01)

    def allow_for_fork(self, keywords: dict[str, Any]) -> None:
        backend = str(keywords["backend"] or "auto").lower()
        if not self.is_cut_off:
            self.has_loaded_drivers |= backend != "cpu"
        elif backend == "gpu" or (backend == "auto" and keywords["device"] is not None):
            raise RuntimeError(FORKED)
        elif backend == "auto":
            keywords["backend"] = "cpu"
            warn([f"sampling on the CPU: {FORKED}"] if self.has_seen_gpu else [])


runtime = Runtime()
atexit.register(runtime.settle, patience=10)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=runtime.after_fork)


def call(
    function: str,
    given: dict[str, Any],
    *,
    points: str = "inputs",
    network: _native.Network | None = None,
) -> _native.Outcome:
    """Runs one of the library's functions, or asks a `network` for its predictions.

    `points` is the caller's name for its `inputs`.
    """
    keywords = dict(given)
    only_with = {"kernel": "width", "predict": "widths"}.get(function)
    if "backend" in keywords and (only_with is None or keywords[only_with] is not None):
        runtime.allow_for_fork(keywords)
    expand_homes(keywords)
    is_stored = any(keywords.get(name) is not None for name in ("out", "folder", "folders"))
    if is_stored:
        runtime.settle(patience=60)
    progress = Progress(quiet=bool(keywords.get("quiet")))
    try:
        take_arrays(keywords, points, may_hold_text="labels" in keywords or network is not None)
        outcome = runtime.engine.run(
            function, keywords, progress, points == "x", is_stored, network
        )
    finally:
        progress.close()
        runtime.has_seen_gpu |= runtime.engine.holds_gpu
    warn(outcome.warnings)
    return outcome


def devices() -> list[Device]:
    """What can I run on?

    Returns
    -------
    The GPUs, in the order that the `device` keyword numbers them, and then the CPU.

    Examples
    --------
    >>> widetail.devices()[-1].kind
    'cpu'
    """
    if runtime.is_cut_off:
        raise RuntimeError(FORKED)
    runtime.has_loaded_drivers = True
    found = [Device(*device) for device in _native.devices()]
    runtime.has_seen_gpu |= any(device.kind == "gpu" and not device.software for device in found)
    return found
