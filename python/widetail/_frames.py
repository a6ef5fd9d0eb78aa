"""What a table's types and names say about it, beyond its values."""

import os
from typing import Any

import numpy as np

from ._arrays import is_instance
from ._columns import Columns, package_of
from ._notices import warn

# As in a text file, and what `reset_index` calls one.
INDEX_NAMES = ("", "unnamed: 0", "index", "id", "row", "rowid", "rownames", "#", "level_0")
# Fewer integers may fill their range by chance.
FEWEST_COUNTED = 6
ANSWERS = {"true": True, "yes": True, "false": False, "no": False}


def is_frame(value: object) -> bool:
    """Whether it is a table with named columns, of pandas, Arrow or Polars."""
    is_theirs = package_of(value) in ("pyarrow", "polars") and hasattr(value, "schema")
    return is_theirs or isinstance(value, Columns) or is_instance(value, "pandas", "DataFrame")


def drop_indices(keywords: dict[str, Any], points: str) -> None:
    """Row numbers in a first column would give away the labels of a sorted table."""
    data = {name: keywords.get(name) for name in ("inputs", "against")}
    frames: dict[str, Any] = {name: value for name, value in data.items() if is_frame(value)}
    stated = keywords.get("index_column")
    if frames and stated is not None and str(stated).lower() not in ANSWERS:
        raise ValueError(f"`index_column=` cannot take {stated!r}: it is True or False")
    for name, frame in frames.items():
        keyword = points if name == "inputs" else name
        if stated is None:
            is_index = seems_indexed(keyword, frame, keywords.get("label_column"))
        else:
            is_index = ANSWERS[str(stated).lower()]
        if is_index:
            is_plain = isinstance(frame, Columns)
            keywords[name] = frame.without_first() if is_plain else frame.iloc[:, 1:]
    if frames and not any(isinstance(value, str | os.PathLike) for value in data.values()):
        keywords["index_column"] = None


def seems_indexed(keyword: str, frame: Any, label_column: object) -> bool:
    if len(frame.columns) < 2 or len(frame) == 0:
        return False
    first = frame.values[0] if isinstance(frame, Columns) else frame.iloc[:, 0]
    name = str(frame.columns[0])
    if first.dtype.kind not in "iu" or getattr(first, "hasnans", False):
        return False
    if name.lower() == str(label_column).lower():
        return False
    subject = f"`{keyword}=`: the column {name!r}"
    if name.lower() in INDEX_NAMES:
        warn([f"{subject} is left out as an index; `index_column=False` keeps it"])
        return True
    span = int(first.max()) - int(first.min()) + 1
    if span == len(first) >= FEWEST_COUNTED and len(set(first)) == span:
        warn([f"{subject} counts the rows, and is used as data; `index_column=True` leaves it out"])
    return False


def are_classes(keywords: dict[str, Any]) -> bool:
    """Whether the labels are booleans or categories."""
    labels, column = keywords.get("labels"), keywords.get("label_column")
    frame: Any = keywords.get("inputs") if labels is None else labels
    if is_frame(frame) and isinstance(column, str):
        labels = frame.get(column)
    if isinstance(labels, list | tuple):
        return len(labels) > 0 and all(isinstance(label, bool | np.bool_) for label in labels)
    kind = str(getattr(labels, "dtype", "")).removeprefix("torch.").lower()
    return kind in ("bool", "boolean", "bool[pyarrow]", "category")


def misalignment(inputs: Any, labels: Any) -> list[str]:
    indices = [getattr(value, "index", None) for value in (inputs, labels)]
    if all(is_instance(index, "pandas", "Index") for index in indices) and not (
        len(inputs) != len(labels) or inputs.index.equals(labels.index)
    ):
        return ["`inputs=` and `labels=` have different indices, and are matched by position"]
    return []
