"""Builds the typed results from a report's JSON, and turns them into DataFrames."""

import keyword
import typing
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    import pandas as pd

Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.int64]
Flags: TypeAlias = NDArray[np.bool_]
Words: TypeAlias = NDArray[np.str_]
DTYPES: dict[object, type] = {
    Floats: np.float64,
    Integers: np.int64,
    Flags: np.bool_,
    Words: np.str_,
}


def attribute(name: str) -> str:
    return f"{name}_" if keyword.iskeyword(name) else name


@dataclass(frozen=True, eq=False, repr=False)
class Record:
    """Fields can also be read by their names in JSON, as in ``result["lambda"]``."""

    def __getitem__(self, name: str) -> Any:
        if not isinstance(name, str) or attribute(name) not in self.__dataclass_fields__:
            raise KeyError(name)
        return getattr(self, attribute(name))

    def __repr__(self) -> str:
        values = ((field.name, getattr(self, field.name)) for field in fields(self))
        shown = (f"{name}={brief(value)}" for name, value in values if value is not None)
        return f"{type(self).__name__}({', '.join(shown)})"


@dataclass(frozen=True, eq=False, repr=False)
class Columns(Record):
    """A list inside a result, as one array for each field. What is unknown is NaN."""

    def __len__(self) -> int:
        return len(getattr(self, fields(self)[0].name))

    def to_frame(self) -> "pd.DataFrame":
        """The same as a pandas DataFrame."""
        return frame_of({field.name: getattr(self, field.name) for field in fields(self)})


def brief(value: object) -> str:
    return f"<{len(value)} values>" if isinstance(value, Columns | np.ndarray) else repr(value)


def frame_of(data: Any, columns: Iterable[str] | None = None) -> "pd.DataFrame":
    try:
        import pandas as pd
    except ImportError as error:
        raise ImportError("to_frame() needs pandas: pip install pandas") from error
    return pd.DataFrame(data, columns=None if columns is None else list(columns))


def types_of(kind: type) -> dict[str, Any]:
    """Each field's type by its name in JSON, less any `| None`."""

    def plain(hint: Any) -> Any:
        return typing.get_args(hint)[0] if type(None) in typing.get_args(hint) else hint

    return {field.name.removesuffix("_"): plain(field.type) for field in fields(kind)}


Kind = TypeVar("Kind", bound=Record)


def build(kind: type[Kind], record: dict[str, Any]) -> Kind:
    def typed(hint: Any, value: Any) -> Any:
        if not isinstance(value, list):
            return value
        return np.array(value, DTYPES[hint]) if hint in DTYPES else columns_of(hint, value)

    return kind(**{attribute(n): typed(hint, record.get(n)) for n, hint in types_of(kind).items()})


def columns_of(kind: type[Kind], rows: Sequence[dict[str, Any]]) -> Kind:
    return build(kind, {name: [row.get(name) for row in rows] for name in types_of(kind)})
