"""What a call tells its user: warnings, notes and progress."""

import logging
import shutil
import sys
import threading
import time
import warnings
from collections.abc import Iterable
from types import FrameType
from typing import Any

from tqdm import tqdm

SHOWN_AFTER = 0.7


class WidetailWarning(UserWarning):
    """Something that a reader of the results should know."""


class Bar(tqdm):  # type: ignore[type-arg]
    """tqdm's own lock is one of multiprocessing's, and making it fixes how workers are started."""

    # Its monitor is a thread that could hold the lock through a fork.
    monitor_interval = 0


Bar.set_lock(threading.RLock())


def warn(messages: Iterable[str]) -> None:
    """Each warning points at the first line outside this package."""
    level = 1
    frame: FrameType | None = sys._getframe()
    while frame is not None and frame.f_globals.get("__package__") == __package__:
        level, frame = level + 1, frame.f_back
    for message in messages:
        warnings.warn(message, WidetailWarning, stacklevel=level)


def is_watched() -> bool:
    """In a terminal or a notebook. Worker processes would write over each other."""
    workers, ipython = sys.modules.get("multiprocessing"), sys.modules.get("IPython")
    if workers is not None and workers.parent_process() is not None:
        return False
    is_notebook = ipython is not None and hasattr(ipython.get_ipython(), "kernel")
    return is_notebook or (sys.stderr is not None and sys.stderr.isatty())


class Progress:
    """Hears from a running call, on the thread that made it."""

    def __init__(self, *, quiet: bool) -> None:
        self.due = float("inf") if quiet or not is_watched() else time.monotonic() + SHOWN_AFTER
        self.bar: Bar | None = None
        self.what = ""

    def note(self, line: str) -> None:
        logging.getLogger("widetail").info(line)

    def sampling(self, counted: str, done: float, total: float | None) -> None:
        self.show(counted, done, total=total, unit=f" {counted}", unit_scale=True)

    def working(self, phase: str, share_done: float | None) -> None:
        share = "" if share_done is None else " {percentage:.0f}%"
        self.show(phase, share_done or 0, total=1, bar_format=f"{phase}{share} [{{elapsed}}]")

    def show(self, what: str, done: float, **style: Any) -> None:
        if time.monotonic() < self.due:
            return
        if self.bar is None or what != self.what:
            self.close()
            columns, rows = shutil.get_terminal_size()
            self.bar = Bar(initial=done, leave=False, ncols=columns - 1, nrows=rows, **style)
            self.what = what
        self.bar.update(done - self.bar.n)

    def close(self) -> None:
        if self.bar is not None:
            self.bar.close()
