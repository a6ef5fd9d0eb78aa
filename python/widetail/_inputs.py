"""A call's points and labels: paths are left to the library, and arrays become its tables."""

import math
import operator
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from ._arrays import RowSource, source_of
from ._columns import as_columns
from ._frames import are_classes, drop_indices, misalignment
from ._notices import warn

# As with a file, only the rows that are wanted are read of an array that is larger than this.
ALWAYS_WHOLE = 1 << 26
FOR_TEXT_FILES = ("header", "index_column", "encoding", "label_header")
DATA = ("inputs", "against", "labels", "against_labels")
PATHS = (*DATA, "out", "folder", "config")


@contextmanager
def blaming(keyword: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, OverflowError) as error:
        raise ValueError(f"`{keyword}=`: {error}") from None


def is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def expand_homes(keywords: dict[str, Any]) -> None:
    """No shell has turned `~` into the home folder."""

    def expanded(value: Any) -> Any:
        # Path.expanduser would raise for a name such as "~draft.csv".
        return os.path.expanduser(value) if is_path(value) else value  # noqa: PTH111

    keywords.update({name: expanded(keywords[name]) for name in PATHS if name in keywords})
    for name in {"folders", "files"} & keywords.keys():
        keywords[name] = [expanded(path) for path in keywords[name]]


def take_arrays(keywords: dict[str, Any], points: str, *, may_hold_text: bool) -> None:
    """Replaces each array among the keywords by a table. `points` is the caller's `inputs`."""
    keywords.update({name: as_columns(keywords[name]) for name in DATA if name in keywords})
    drop_indices(keywords, points)
    if keywords.get("classes") is None and are_classes(keywords):
        keywords["classes"] = "all"
    data = {name: keywords.get(name) for name in DATA}
    arrays = {name: v for name, v in data.items() if v is not None and not is_path(v)}
    has_file = "files" in keywords or any(map(is_path, data.values()))
    for name in FOR_TEXT_FILES:
        if keywords.get(name) is not None and not has_file:
            raise ValueError(f"`{name}=` says how to read a text file, and none is given")
    label_file = data["labels"]
    is_name = isinstance(label_file, str) and label_file in getattr(data["inputs"], "columns", ())
    if is_name and not Path(str(label_file)).exists():
        raise ValueError(f"`labels=` takes values or a file; pass `label_column={label_file!r}`")
    sources, own_names = {}, {"inputs": points, "labels": "y" if points == "x" else "labels"}
    for name, value in arrays.items():
        with blaming(own_names.get(name, name)):
            sources[name] = source_of(value, may_hold_text)
    labelled = sources.get("inputs" if data["labels"] is None else "labels")
    require_plain_column(keywords.get("label_column"), labelled)
    kept = rows_to_read(sources.get("inputs"), keywords, sources.get("labels"))
    for name, source in sources.items():
        with blaming(own_names.get(name, name)):
            keywords[name] = (
                source.head(kept) if kept and not name.startswith("against") else source
            ).table()
    if "labels" in arrays:
        warn(misalignment(data["inputs"], data["labels"]))


def rows_to_read(
    points: RowSource | None, keywords: dict[str, Any], labels: RowSource | None
) -> int | None:
    """None for all of them. Anything doubtful is left whole, for the library to refuse."""
    rows = keywords.get("rows")
    if points is None or points.nbytes <= ALWAYS_WHOLE or is_path(keywords.get("labels")):
        return None
    labels_fit = labels is None or labels.shape[0] == points.shape[0]
    is_count = isinstance(rows, int | float | np.integer) and 1 <= rows < math.inf
    # Two, so that `pair` has the default that it has for the whole array.
    return max(2, int(rows)) if rows is not None and is_count and labels_fit else None


def require_plain_column(wanted: object, table: RowSource | None) -> None:
    """The library takes a name before a number, so a number must not be another column's name."""
    if wanted is None or isinstance(wanted, str) or table is None:
        return
    with blaming("label_column"):
        number, names = operator.index(wanted), list(table.names)  # type: ignore[arg-type]
        if str(number) in names and names.index(str(number)) != number % len(names):
            raise ValueError(f"{number} is one column's place and another's name; pass '{number}'")
