"""Gradient descent on wide random networks."""

from collections.abc import Sequence
from typing import Any

from ._experiments import run_labelled
from ._keywords import (
    Answer,
    Backend,
    Columns,
    Data,
    DecimalMark,
    Legend,
    Names,
    Networks,
    Number,
    Numbers,
    PathLike,
    Time,
    documenting,
)
from ._report import Report
from .results import TrainResult


@documenting("train", x="Another name for `inputs`.", y="Another name for `labels`.")
def train(
    x: Data | None = None,
    y: Data | None = None,
    against: Data | None = None,
    *,
    against_labels: Data | None = None,
    inputs: Data | None = None,
    labels: Data | None = None,
    label_column: int | str | None = None,
    classes: Any = None,
    widths: Numbers | None = None,
    steps: Number = 20,
    scaling: Names | None = None,
    richness: Numbers | None = None,
    rate: Numbers | None = None,
    momentum: Number = 0,
    trials: Number | None = None,
    activation: Names | None = None,
    depth: Numbers | None = None,
    network: Networks | None = None,
    sigma: Numbers | None = None,
    bias: Numbers | None = None,
    pair: Numbers | None = None,
    at: Numbers | None = None,
    rho: Number | None = None,
    rows: Number | None = None,
    normalize: bool = False,
    raw: bool = False,
    array: str | None = None,
    label_array: str | None = None,
    against_array: str | None = None,
    against_label_array: str | None = None,
    header: Answer | None = None,
    label_header: Answer | None = None,
    index_column: Answer | None = None,
    decimal: DecimalMark = None,
    encoding: str | None = None,
    drop_columns: Columns = None,
    seed: int = 0,
    backend: Backend = "auto",
    device: int | str | Sequence[int | str] | None = None,
    threads: Number | None = None,
    time: Time | None = None,
    checkpoint: Time | None = None,
    shard: Numbers | None = None,
    out: PathLike | None = None,
    figure_size: Numbers | None = None,
    dpi: Number | None = None,
    no_caption: bool = False,
    legend: Legend = None,
    svg_text: bool = False,
    pdf_outlines: bool = False,
    quiet: bool = False,
) -> Report[TrainResult]:
    """What does gradient descent do to a wide network, its kernel and its tails?

    Returns
    -------
    A `Report`, with a `results.TrainResult` for each setting, width and recorded step.

    Examples
    --------
    >>> report = widetail.train(scaling=["ntk", "mup"], trials=200)
    >>> ends = [result for result in report if (result.width, result.step) == (4096, 20)]
    >>> [(result.scaling, round(abs(result.movement_exponent), 1)) for result in ends]
    [('ntk', 0.5), ('mup', 0.0)]
    """
    return run_labelled("train", dict(locals()))
