"""A call's points and labels: paths are left to the library, and arrays become its tables."""

import math
import operator
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from ._arrays import Source, as_array, is_instance, of_frame, source_of
from ._frames import are_classes, drop_indices, misalignment
from ._messages import warn
from ._native import Table

# As with a file, only the rows that are wanted are read of an array that is larger than this.
ALWAYS_WHOLE = 1 << 26
FOR_TEXT_FILES = ("header", "index_column", "decimal", "label_header")
PATHS = ("inputs", "against", "labels", "out", "folder")


@contextmanager
def blaming(keyword: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, OverflowError) as error:
        raise ValueError(f"`{keyword}`: {error}") from None


def is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def expand_homes(keywords: dict[str, Any]) -> None:
    """No shell has turned `~` into the home folder."""

    def expanded(value: Any) -> Any:
        # Path.expanduser would raise for a name such as "~draft.csv".
        return os.path.expanduser(value) if is_path(value) else value  # noqa: PTH111

    keywords.update({name: expanded(keywords[name]) for name in PATHS if name in keywords})
    if "folders" in keywords:
        keywords["folders"] = [expanded(folder) for folder in keywords["folders"]]


def take_arrays(keywords: dict[str, Any]) -> None:
    """Replaces each array among the keywords by a table."""
    drop_indices(keywords)
    if keywords.get("classes") is None and are_classes(keywords):
        keywords["classes"] = "all"
    data = {name: keywords.get(name) for name in ("inputs", "against", "labels")}
    arrays = {name: v for name, v in data.items() if v is not None and not is_path(v)}
    for name in FOR_TEXT_FILES:
        if keywords.get(name) is not None and not any(map(is_path, data.values())):
            raise ValueError(f"`{name}` says how to read a text file, and none is given")
    label_file = data["labels"]
    is_name = isinstance(label_file, str) and label_file in getattr(data["inputs"], "columns", ())
    if is_name and not Path(str(label_file)).exists():
        raise ValueError(f"`labels` takes values or a file; pass `label_column={label_file!r}`")
    labelled = "inputs" if data["labels"] is None else "labels"
    column = keywords.pop("label_column", None) if labelled in arrays else None
    labels = points = None
    if "against" in arrays:
        with blaming("against"):
            keywords["against"] = source_of(arrays["against"]).table()
    if column is not None:
        rest, labels = split(arrays[labelled], column, labelled)
        points = rest if labelled == "inputs" else None
    elif "labels" in arrays:
        labels = arrays["labels"]
    with blaming("inputs"):
        if points is None and "inputs" in arrays:
            points = source_of(arrays["inputs"])
    kept = rows_to_read(points, keywords, labels)
    with blaming("labels" if labelled == "labels" else "label_column"):
        table = None if labels is None else table_of_labels(labels, kept)
    if points is not None:
        with blaming("inputs"):
            keywords["inputs"] = (points if kept is None else points.head(kept)).table()
    if table is not None and labelled == "inputs":
        keywords["inputs"] = keywords["inputs"].with_labels(table)
    elif table is not None:
        warn(misalignment(data["inputs"], labels))
        # A chosen column makes a labelled table, as it does from a file.
        chosen = column is not None
        keywords["labels"] = table_of_labels(labels, kept).with_labels(table) if chosen else table


def rows_to_read(points: Source | None, keywords: dict[str, Any], labels: Any) -> int | None:
    """None for all of them. Anything doubtful is left whole, for the library to refuse."""
    rows = keywords.get("rows")
    if points is None or points.nbytes <= ALWAYS_WHOLE or is_path(keywords.get("labels")):
        return None
    labels_fit = labels is None or np.shape(labels)[:1] == points.shape[:1]
    is_count = isinstance(rows, int | float | np.integer) and 1 <= rows < math.inf
    # Two, so that `pair` has the default that it has for the whole array.
    return max(2, int(rows)) if rows is not None and is_count and labels_fit else None


def split(value: Any, wanted: object, keyword: str) -> tuple[Source, Any]:
    """A table less its label column, and that column."""
    if is_instance(value, "pandas", "DataFrame"):
        place = find_column(wanted, [str(name) for name in value.columns], value.shape[1])
        others = [at for at in range(value.shape[1]) if at != place and keyword == "inputs"]
        with blaming(keyword):
            rest, column = of_frame(value, others), value.iloc[:, place]
    else:
        with blaming(keyword):
            whole = source_of(value)
        rows, columns = whole.shape[0], math.prod(whole.shape[1:])
        place = find_column(wanted, whole.names, columns)

        def flat(which: slice) -> Any:
            return np.reshape(whole.read(which), (-1, columns))

        names = [name for at, name in enumerate(whole.names) if at != place]
        rest = Source(
            (rows, columns - 1), whole.dtype, lambda which: np.delete(flat(which), place, 1), names
        )
        column = np.concatenate([flat(which)[:, place].copy() for which in whole.stretches()])
    if keyword == "inputs" and 0 in rest.shape:
        raise ValueError("`inputs`: it has no rows, or no column besides its labels")
    return rest, column


def find_column(wanted: object, names: Sequence[str], columns: int) -> int:
    """A string is a name, or else a number. Numbers count from 0, or from -1 at the end."""
    with blaming("label_column"):
        if isinstance(wanted, str):
            named = [at for at, name in enumerate(names) if name == wanted]
            named = named or [at for at, name in enumerate(names) if name.lower() == wanted.lower()]
            if len(named) == 1:
                return named[0]
            if named or not wanted.removeprefix("-").isdecimal():
                shown = ", ".join(map(repr, names if len(names) < 9 else [*names[:4], *names[-4:]]))
                known = f"the names include {shown}" if names else "an array's have only numbers"
                raise ValueError(f"{len(named) or 'no'} columns are named {wanted!r}; {known}")
            wanted = int(wanted)
        number = operator.index(wanted)  # type: ignore[arg-type]
        if not -columns <= number < columns:
            raise ValueError(f"there are {columns} columns, so there is no column {number}")
        # In a file a name goes before a number, and the two must not be confused here either.
        if str(number) in names and names.index(str(number)) != number % columns:
            raise ValueError(f"{number} is one column's place and another's name; pass '{number}'")
        return number % columns


def table_of_labels(labels: Any, rows: int | None) -> Table:
    if not is_instance(labels, "torch", "Tensor"):
        cells = as_array(labels)
        if cells.dtype.kind in "OUST" and any(isinstance(c, str | bytes) for c in cells.flat):
            return Table.from_words(words_in(labels)[:rows])
    source = source_of(labels)
    return (source if rows is None else source.head(rows)).table()


def words_in(labels: Any) -> list[str]:
    # As objects, so that NumPy does not turn a missing label into the word "nan".
    cells = np.asarray(labels, dtype=object)
    if cells.shape[1:] not in ((), (1,)):
        raise ValueError(f"it holds words in the shape {cells.shape}, where one column is needed")
    for row, cell in enumerate(cells.flat):
        if not isinstance(cell, str | bytes) or not cell:
            raise ValueError(f"the label of row {row} is {cell!r}, among labels that are words")
    return [cell.decode() if isinstance(cell, bytes) else str(cell) for cell in cells.flat]
