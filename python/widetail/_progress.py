"""One line of progress, in a terminal or a notebook, once a call has taken a while."""

import html
import logging
import shutil
import sys
import time
from datetime import timedelta
from typing import Any

from ._messages import respelled

SHOWN_AFTER = 0.7
SHOWN_EVERY = 0.2
BAR_CELLS = 20


class Terminal:
    def __init__(self) -> None:
        self.shown = 0

    def show(self, text: str, share: float | None) -> None:
        if share is not None:
            text = f"[{'#' * int(share * BAR_CELLS):{BAR_CELLS}}] {text}"
        self.write(text[: shutil.get_terminal_size().columns - 1])

    def clear(self) -> None:
        self.write("")

    def write(self, line: str) -> None:
        print(f"\r{line:{self.shown}}", end="" if line else "\r", file=sys.stderr, flush=True)
        self.shown = len(line)


class Notebook:
    def __init__(self) -> None:
        self.handle: Any = sys.modules["IPython.display"].display({}, raw=True, display_id=True)

    def show(self, text: str, share: float | None) -> None:
        value = "" if share is None else f' value="{share:.3f}"'
        bar = f"<progress{value}></progress> {html.escape(text)}"
        self.handle.update({"text/html": bar, "text/plain": text}, raw=True)

    def clear(self) -> None:
        self.handle.update({"text/html": "", "text/plain": ""}, raw=True)


def find_screen() -> Terminal | Notebook | None:
    """None unless a person is watching. Worker processes would write over each other."""
    workers, ipython = sys.modules.get("multiprocessing"), sys.modules.get("IPython")
    if workers is not None and workers.parent_process() is not None:
        return None
    if ipython is not None and hasattr(ipython.get_ipython(), "kernel"):
        return Notebook()
    return Terminal() if sys.stderr is not None and sys.stderr.isatty() else None


class Progress:
    """Hears from a running call, on the thread that made it."""

    def __init__(self, *, quiet: bool) -> None:
        self.started = time.monotonic()
        self.due = float("inf") if quiet else self.started + SHOWN_AFTER
        self.screen: Terminal | Notebook | None = None
        self.what = "working"
        self.share: float | None = None
        # When sampling began, and how much a stored run already had.
        self.first: tuple[float, float] | None = None

    def note(self, line: str) -> None:
        logging.getLogger("widetail").info(respelled(line))

    def sampling(self, counted: str, done: float, total: float | None) -> None:
        now = time.monotonic()
        self.first = self.first or (now, done)
        self.what, self.share = f"{done:.3g} {counted}", done / total if total else None
        if done > self.first[1] and now > self.first[0]:
            rate = (done - self.first[1]) / (now - self.first[0])
            self.what += f", {rate:.2g} a second"
            if total:
                self.what += f", {clock((total - done) / rate)} left"
        self.tick()

    def working(self, phase: str, share_done: float | None) -> None:
        self.what, self.share = phase, share_done
        self.tick()

    def tick(self) -> None:
        now = time.monotonic()
        if now < self.due:
            return
        self.screen = self.screen or find_screen()
        self.due = now + SHOWN_EVERY
        if self.screen is not None:
            percent = "" if self.share is None else f"{self.share:.0%}  "
            self.screen.show(f"{percent}{clock(now - self.started)}  {self.what}", self.share)

    def close(self) -> None:
        if self.screen is not None:
            self.screen.clear()


def clock(seconds: float) -> str:
    return str(timedelta(seconds=round(min(seconds, 1e12))))
