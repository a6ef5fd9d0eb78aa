"""Any array-like as a table of the library's. It is read in pieces, and so copied once."""

import math
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Number
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._columns import Columns
from ._native import Table

# Small enough to stay in cache, and for Ctrl-C to be seen between pieces.
PIECE_VALUES = 1 << 18
# pandas spends some microseconds on each column of each piece.
FRAME_PIECE_VALUES = 1 << 22


@dataclass(frozen=True)
class RowSource:
    """Rows that can be read without converting the rest."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    read: Callable[[slice], Any]
    names: Sequence[str] = ()
    piece_values: int = PIECE_VALUES
    # For each column of text, the words that its values are places among.
    words: Mapping[int, Sequence[str]] = field(default_factory=dict)

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def head(self, rows: int) -> "RowSource":
        return replace(self, shape=(min(rows, self.shape[0]), *self.shape[1:]))

    def stretches(self) -> Iterator[slice]:
        rows, step = self.shape[0], max(1, self.piece_values // math.prod(self.shape[1:]))
        return (slice(start, min(start + step, rows)) for start in range(0, rows, step))

    def table(self) -> Table:
        dtype = exact_type(self.dtype)
        pieces = (
            np.require(self.read(rows), dtype, ["C", "A", "E"]).ravel() for rows in self.stretches()
        )
        table = Table.from_pieces(self.shape, dtype, pieces)
        for column, words in self.words.items():
            table = table.with_words(column, words)
        return table.with_names(self.names) if self.names else table


def exact_type(dtype: np.dtype[Any]) -> str:
    """The smallest of the library's types that loses nothing."""
    if dtype.kind == "O":
        return "float64"
    if dtype.kind in "US":
        raise ValueError("it holds text, where numbers are needed")
    if dtype.kind in "mM" or not np.can_cast(dtype, np.float64, "same_kind"):
        raise ValueError(f"it holds {dtype}, where real numbers are needed")
    return next((name for name in ("uint8", "float32") if np.can_cast(dtype, name)), "float64")


def is_instance(value: object, module: str, kind: str) -> bool:
    """Without importing a package that the user has not."""
    return isinstance(value, getattr(sys.modules.get(module), kind, ()))


def source_of(value: Any, may_hold_text: bool = False) -> RowSource:
    if is_instance(value, "pandas", "DataFrame"):
        source = of_frame(value)
    elif isinstance(value, Columns):
        source = of_columns(value)
    elif is_instance(value, "pandas", "Series"):
        source = replace(of_frame(value.to_frame()), names=())
    elif is_instance(value, "torch", "Tensor"):
        source = of_tensor(value)
    elif "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(value):
        by_rows = value.tocsr()
        source = RowSource(value.shape, value.dtype, lambda rows: by_rows[rows].toarray())
    else:
        array = as_array(value)
        names = [str(name) for name in getattr(value, "columns", ())]
        source = RowSource(array.shape, array.dtype, array.__getitem__, names)
        if may_hold_text and array.dtype.kind in "OUST" and array.ndim in (1, 2) and array.size:
            # As objects, so that NumPy does not turn the numbers beside words into text.
            source = replace(of_cells(np.asarray(value, dtype=object)), names=names)
    if not source.shape or 0 in source.shape:
        raise ValueError(f"it has the shape {source.shape}, with no rows of numbers")
    return source


def as_array(value: Any) -> NDArray[Any]:
    if is_instance(value, "numpy.ma", "MaskedArray") and np.ma.is_masked(value):
        raise ValueError("it has masked entries; fill them, or leave out their rows")
    return np.asarray(value)


def of_frame(frame: Any) -> RowSource:
    """A pandas DataFrame. The library decides what becomes of its text, as it does in a file."""
    kinds, words, codes = set(), {}, {}
    for place, given in enumerate(frame.dtypes):
        dtype = getattr(given, "numpy_dtype", given)
        if not isinstance(dtype, np.dtype) or dtype.kind not in "biuf":
            dtype = np.dtype(np.float64)
            if holds_text(frame.iloc[:, place], frame.columns[place]):
                codes[place], words[place] = coded(frame.iloc[:, place])
        # pandas' own types may have missing values, which only a float can hold.
        kinds.add(dtype if dtype is given else np.promote_types(dtype, np.float32))
    common = np.result_type(np.uint8, *kinds) if len(kinds) != 1 else kinds.pop()
    missing = {"na_value": np.nan} if common.kind == "f" else {}
    numeric = frame.copy(deep=False)
    for place, values in codes.items():
        numeric.isetitem(place, values)

    def read(rows: slice) -> Any:
        return numeric.iloc[rows].to_numpy(common, **missing)

    names = [str(name) for name in frame.columns]
    return RowSource(frame.shape, common, read, names, FRAME_PIECE_VALUES, words)


def holds_text(column: Any, name: object) -> bool:
    kind = sys.modules["pandas"].api.types.infer_dtype(column.astype(object))
    if kind == "complex":
        raise ValueError(f"its column {name!r} holds complex values, where real numbers are needed")
    return kind not in ("integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty")


def coded(cells: Any) -> tuple[NDArray[np.float64], list[str]]:
    """Each cell's place among the different texts. A missing cell is the empty text."""

    def text(cell: object) -> str:
        is_nan = isinstance(cell, float | np.floating) and math.isnan(cell)
        if cell is None or is_nan or type(cell).__name__ in ("NAType", "NaTType"):
            return ""
        return cell.decode() if isinstance(cell, bytes) else str(cell)

    places: dict[str, int] = {}
    codes = [places.setdefault(text(cell), len(places)) for cell in cells]
    return np.array(codes, np.float64), list(places)


def of_cells(cells: NDArray[Any]) -> RowSource:
    """An array of one or two axes that has text in some of its columns."""
    return of_columns(Columns([], list(cells.reshape(len(cells), -1).T)))


def of_columns(table: Columns) -> RowSource:
    def is_text(cell: object) -> bool:
        return not (cell is None or isinstance(cell, Number | np.bool_))

    columns, words = list(table.values), {}
    for place, column in enumerate(columns):
        if column.dtype.kind not in "biuf" and any(map(is_text, column)):
            columns[place], words[place] = coded(column)
        elif column.dtype.kind == "O":
            columns[place] = column.astype(np.float64)

    def read(rows: slice) -> NDArray[Any]:
        return np.column_stack([column[rows] for column in columns])

    common = np.result_type(np.uint8, *{column.dtype for column in columns})
    shape = (len(table), len(columns))
    return RowSource(shape, common, read, table.columns, FRAME_PIECE_VALUES, words)


def of_tensor(tensor: Any) -> RowSource:
    if tensor.device.type != "cpu":
        raise ValueError(f"it is a tensor on {tensor.device}; move it with .cpu()")
    plain = tensor.detach().to_dense()
    if plain.is_floating_point() and plain.element_size() < 4:
        # NumPy has no bfloat16 or float8.
        return RowSource(
            tuple(plain.shape), np.dtype("f4"), lambda rows: plain[rows].float().numpy()
        )
    array = plain.resolve_conj().resolve_neg().numpy()
    return RowSource(array.shape, array.dtype, array.__getitem__)
