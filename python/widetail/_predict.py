"""Predictions from an infinitely wide network."""

from collections.abc import Sequence
from typing import Any, cast

from ._experiments import run_labelled
from ._keywords import (
    Answer,
    Backend,
    Columns,
    Data,
    DecimalMark,
    KernelKind,
    Legend,
    Names,
    Number,
    Numbers,
    PathLike,
    Time,
    documenting,
)
from ._prediction import Prediction


@documenting("predict", x="Another name for `inputs`.", y="Another name for `labels`.")
def predict(
    x: Data | None = None,
    y: Data | None = None,
    against: Data | None = None,
    *,
    against_labels: Data | None = None,
    inputs: Data | None = None,
    labels: Data | None = None,
    label_column: int | str | None = None,
    classes: Any = None,
    activation: Names | None = None,
    network: str | None = None,
    depth: Numbers | None = None,
    sigma: Numbers | None = None,
    bias: Numbers | None = None,
    kernel: KernelKind = "nngp",
    noise: Number | None = None,
    widths: Numbers | None = None,
    trials: Number | None = None,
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
) -> Prediction:
    """What does the infinite network predict on my data? How wide must a real one be to agree?

    Returns
    -------
    A `Prediction`, whose first `results.PredictResult` is the network that was chosen.

    Examples
    --------
    >>> x = np.linspace(0, 6, 50)
    >>> found = widetail.predict(x, np.sin(x), against=[1.0, 4.0])
    >>> found.mean.round(2), bool(found.variance.max() < 1e-3)
    (array([ 0.84, -0.76]), True)
    """
    return cast(Prediction, run_labelled("predict", dict(locals())))
