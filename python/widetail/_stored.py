"""Continues, refits and joins runs that either Python or the command line has stored."""

from collections.abc import Iterable, Sequence
from typing import Any

from ._experiments import run
from ._inputs import is_path
from ._keywords import (
    Backend,
    Legend,
    Number,
    Numbers,
    PathLike,
    Time,
    documenting,
)
from ._report import Report


@documenting("resume", folder="The run's `out`.", trials="The same as `samples`.")
def resume(
    folder: PathLike,
    *,
    samples: Number | None = None,
    trials: Number | None = None,
    backend: Backend = "auto",
    device: int | str | Sequence[int | str] | None = None,
    threads: Number | None = None,
    time: Time | None = None,
    checkpoint: Time | None = None,
    figure_size: Numbers | None = None,
    dpi: Number | None = None,
    no_caption: bool = False,
    legend: Legend = None,
    svg_text: bool = False,
    pdf_outlines: bool = False,
    quiet: bool = False,
) -> Report[Any]:
    """Continues or extends a stored run, in its own folder.

    Returns
    -------
    The `Report` of all that the run now holds.

    Examples
    --------
    >>> _ = widetail.tail("relu", samples=1e6, out="first")
    >>> widetail.resume("first", samples=3e6)[0].samples
    3000000
    """
    return run("resume", locals())


@documenting("report", folder="The run's folder, which is left as it is.")
def report(
    folder: PathLike,
    *,
    window: Numbers | None = None,
    down_to: Number | None = None,
    out: PathLike | None = None,
    figure_size: Numbers | None = None,
    dpi: Number | None = None,
    no_caption: bool = False,
    legend: Legend = None,
    svg_text: bool = False,
    pdf_outlines: bool = False,
    quiet: bool = False,
) -> Report[Any]:
    """Loads a stored run, and refits it without sampling.

    It also loads the folders of `fit` and `predict`, with their results and figures but without
    the predictions.

    Returns
    -------
    The run's `Report`.

    Examples
    --------
    >>> stored = widetail.tail("relu", samples=1e6, out="stored")
    >>> widetail.report("stored")[0].slope == stored[0].slope
    True
    """
    return run("report", locals() | {"read_only": True})


@documenting("merge", folders="Run folders, or folders of them, one by one or in a list.")
def merge(
    *folders: PathLike | Iterable[PathLike],
    out: PathLike | None = None,
    figure_size: Numbers | None = None,
    dpi: Number | None = None,
    no_caption: bool = False,
    legend: Legend = None,
    svg_text: bool = False,
    pdf_outlines: bool = False,
    quiet: bool = False,
) -> Report[Any]:
    """Joins the shards of a run.

    Returns
    -------
    The `Report` of them all.

    Examples
    --------
    >>> for part in range(2):
    ...     _ = widetail.tail("relu", samples=1e6, shard=(part, 2), out="parts")
    >>> widetail.merge("parts")[0].samples
    1000000
    """
    keywords = dict(locals())
    lists = (
        part if isinstance(part, Iterable) and not is_path(part) else [part] for part in folders
    )
    return run("merge", keywords | {"folders": [folder for part in lists for folder in part]})
