"""Transformers at initialisation, from a config's file, dict or object."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import numpy as np

from ._experiments import run
from ._inputs import blaming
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
from .results import SignalResult


class TransformersConfig(Protocol):
    def to_dict(self) -> dict[str, Any]: ...


@documenting(
    "signal",
    config="A Hugging Face config.json or its folder, or the same as a dict or a config object.",
    set="Changes to `config`, as a dict in which a list sweeps, or as strings KEY=VALUE,VALUE.",
)
def signal(
    config: PathLike | Mapping[str, Any] | TransformersConfig | None = None,
    *,
    set: Mapping[str, Any] | Names | None = None,
    tokens: Number | None = None,
    token_ids: Numbers | None = None,
    trials: Number | None = None,
    network: Networks | None = None,
    width: Numbers | None = None,
    depth: Numbers | None = None,
    activation: Names | None = None,
    sigma: Numbers | None = None,
    bias: Number = 0,
    inputs: Data | None = None,
    rows: Number | None = None,
    normalize: bool = False,
    array: str | None = None,
    header: Answer | None = None,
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
) -> Report[SignalResult]:
    """What does a transformer do to signals and gradients at initialisation?

    Returns
    -------
    A `Report`, with a `results.SignalResult` for each setting and layer, from layer 0.

    Examples
    --------
    >>> config = {"model_type": "gpt2", "n_layer": 2}
    >>> report = widetail.signal(config, set={"initializer_range": [0.02, 0.006]}, trials=4)
    >>> [(result.setting, round(result.rms, 2)) for result in report if result.layer == 0]
    [('initializer_range=0.02', 0.03), ('initializer_range=0.006', 0.01)]
    """
    keywords = dict(locals())
    given = config.to_dict() if config is not None and hasattr(config, "to_dict") else config
    if isinstance(given, Mapping):
        with blaming("config"):
            keywords |= {"config": None, "config_json": as_json(dict(given))}
    if isinstance(set, Mapping):
        with blaming("set"):
            keywords["set"] = [f"{key}={listed(value)}" for key, value in set.items()] or None
    return run("signal", keywords)


def as_json(value: object) -> str:
    """NumPy's values become Python's, and others that JSON lacks, such as a dtype, their names."""

    def plain(other: object) -> object:
        return other.tolist() if isinstance(other, np.generic | np.ndarray) else str(other)

    return json.dumps(value, default=plain)


def listed(value: Any) -> str:
    is_lone = isinstance(value, str | Mapping) or not np.iterable(value)
    return ",".join(map(as_json, [value] if is_lone else value))
