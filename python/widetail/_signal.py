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


class Model(Protocol):
    @property
    def config(self) -> TransformersConfig: ...


@documenting(
    "signal",
    config="A Hugging Face config.json or its folder, or the same as a dict, a config or a model.",
    std="Changes to the recipe, as a dict by role or as strings ROLE=EXPRESSION. The roles are "
    "embedding, qkv, attention_out, gate, up, down, router, head and all. An expression may use r "
    "for initializer_range, N, L, block and fan_in.",
    token_ids="The sequence's own ids, a tokenizer's output for one text, or a file of ids.",
    set="Changes to `config`, as a dict in which a list sweeps, or as strings KEY=VALUE,VALUE.",
)
def signal(
    config: PathLike | Mapping[str, Any] | TransformersConfig | Model | None = None,
    *,
    set: Mapping[str, Any] | Names | None = None,
    init: Names | None = None,
    std: Mapping[str, str | float] | Names | None = None,
    tokens: Numbers | None = None,
    token_ids: Numbers | Mapping[str, Any] | PathLike | None = None,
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
    given: Any = getattr(config, "config", config)
    given = given.to_dict() if hasattr(given, "to_dict") else given
    if isinstance(given, Mapping):
        with blaming("config"):
            keywords |= {"config": None, "config_json": as_json(dict(given))}
    if isinstance(set, Mapping):
        with blaming("set"):
            keywords["set"] = [f"{key}={listed(value)}" for key, value in set.items()] or None
    if isinstance(std, Mapping):
        keywords["std"] = [f"{role}={formula}" for role, formula in std.items()] or None
    with blaming("token_ids"):
        keywords["token_ids"] = one_sequence(token_ids)
    return run("signal", keywords)


def one_sequence(ids: Any) -> Any:
    """A tokenizer gives a mapping or an encoding, which may hold a tensor with a batch of one."""
    if isinstance(ids, Mapping):
        if "input_ids" not in ids:
            raise ValueError("a tokenizer's output must have input_ids")
        ids = ids["input_ids"]
    ids = getattr(ids, "ids", ids)
    ids = ids.tolist() if hasattr(ids, "tolist") else ids
    if isinstance(ids, list) and ids and isinstance(ids[0], list):
        if len(ids) > 1:
            raise ValueError(f"it takes one sequence, and this batch has {len(ids)}")
        return ids[0]
    return ids


def as_json(value: object) -> str:
    """NumPy's values become Python's, and others that JSON lacks, such as a dtype, their names."""

    def plain(other: object) -> object:
        return other.tolist() if isinstance(other, np.generic | np.ndarray) else str(other)

    return json.dumps(value, default=plain)


def listed(value: Any) -> str:
    is_lone = isinstance(value, str | Mapping) or not np.iterable(value)
    return ",".join(map(as_json, [value] if is_lone else value))
