"""Arrow's and Polars' tables, as plain NumPy columns. Neither package is imported here."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Columns:
    """A missing number is NaN, and any other missing value is None."""

    columns: list[str]
    values: list[NDArray[Any]]

    def __len__(self) -> int:
        return len(self.values[0]) if self.values else 0

    def get(self, name: str) -> NDArray[Any] | None:
        return self.values[self.columns.index(name)] if name in self.columns else None

    def without_first(self) -> "Columns":
        return Columns(self.columns[1:], self.values[1:])


def package_of(value: object) -> str:
    return type(value).__module__.partition(".")[0]


def as_columns(value: Any) -> Any:
    """Anything but a table of theirs is given back as it is."""
    if package_of(value) == "pyarrow" and hasattr(value, "column_names"):
        names, columns = value.column_names, value.columns
    elif package_of(value) == "polars" and hasattr(value, "lazy"):
        frame = value.collect() if hasattr(value, "collect") else value
        names, columns = frame.columns, frame.get_columns()
    else:
        return value
    return Columns(list(names), [as_column(column) for column in columns])


def as_column(column: Any) -> NDArray[Any]:
    # Arrow gives a dictionary's missing values as one of its words, unless it is decoded first.
    if package_of(column) == "pyarrow" and hasattr(column.type, "value_type"):
        return np.array(column.to_pylist(), dtype=object)
    return np.asarray(column)
