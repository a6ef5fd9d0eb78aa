"""The tails of arrays, tensors, tables and whole models."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Literal, Protocol

import numpy as np
from numpy.typing import NDArray

from ._arrays import as_array, exact_type, is_instance, source_of
from ._experiments import run
from ._hooks import outputs_of
from ._inputs import blaming, is_path
from ._keywords import (
    Answer,
    Columns,
    Data,
    DecimalMark,
    Legend,
    Names,
    Number,
    Numbers,
    PathLike,
    documenting,
)
from ._native import Samples
from ._report import Report
from .results import FitResult

Reader = Callable[[int, int], NDArray[Any]]


class Module(Protocol):
    def state_dict(self) -> Mapping[str, Any]: ...


@documenting(
    "fit",
    values="An array or a tensor; a DataFrame, whose columns are the samples; a list, tuple or "
    "dict of arrays, such as hidden states or a `state_dict`, or a module that has one; or one or "
    "more files or folders. A list of two modules or `state_dict`s is compared.",
    inputs="A batch for a torch module: a tensor, a tuple of arguments, or a dict of keywords "
    "such as a tokeniser's output. The outputs of its layers are then fitted, and not its weights.",
)
def fit(
    values: Data | Sequence[Data | Mapping[Any, Any] | Module] | Mapping[Any, Any] | Module,
    *,
    inputs: Any = None,
    array: Names | None = None,
    level: Number = 0.95,
    window: Numbers | None = None,
    centre: Literal["median", "mean", "none"] | None = None,
    counts: str | int | None = None,
    header: Answer | None = None,
    index_column: Answer | None = None,
    decimal: DecimalMark = None,
    encoding: str | None = None,
    drop_columns: Columns = None,
    threads: Number | None = None,
    out: PathLike | None = None,
    figure_size: Numbers | None = None,
    dpi: Number | None = None,
    no_caption: bool = False,
    legend: Legend = None,
    svg_text: bool = False,
    pdf_outlines: bool = False,
    quiet: bool = False,
) -> Report[FitResult]:
    """How heavy are the tails of my weights or activations, and where are their outliers?

    Returns
    -------
    A `Report`, with a `results.FitResult` for each array or column.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> saved = {"weight": rng.laplace(size=(1000, 1000)), "mask": np.tri(100)}
    >>> weight, mask = widetail.fit(saved)
    >>> round(weight.order, 1), mask.verdict
    (1.0, 'skipped')
    """
    keywords = dict(locals())
    given, batch = keywords.pop("values"), keywords.pop("inputs")
    if batch is not None:
        given = outputs_of(given, batch, array)
    paths = list(given) if isinstance(given, list | tuple) else [given]
    if paths and all(map(is_path, paths)):
        keywords["files"] = paths
    elif hasattr(given, "columns"):
        keywords["inputs"] = given
    else:
        with blaming("values"):
            keywords["arrays_in_memory"] = samples_of(given)
    return run("fit", keywords, points="values")


def samples_of(given: Any) -> Samples:
    samples = Samples()
    is_pair = isinstance(given, list | tuple) and len(given) == 2
    if is_pair and all(is_module(model) or isinstance(model, Mapping) for model in given):
        add_arrays(samples, "first", given[0])
        add_arrays(samples, "second", given[1])
    elif is_module(given) or is_collection(given):
        add_arrays(samples, None, given)
    else:
        name = given.name if is_instance(given, "pandas", "Series") else None
        samples.add(None, "values" if name is None else str(name), *reader_of(given))
    return samples


def add_arrays(samples: Samples, model: str | None, tree: Any) -> None:
    for name, value in leaves(tree.state_dict() if is_module(tree) else tree):
        try:
            samples.add(model, name, *reader_of(value))
        except (ValueError, TypeError) as error:
            samples.skip(model, name, f"is no array of numbers: {error}")


def is_module(value: Any) -> bool:
    return callable(getattr(value, "state_dict", None))


def is_collection(value: Any) -> bool:
    """Whether it holds arrays. Nested lists of plain numbers are one array."""
    if not isinstance(value, list | tuple):
        return isinstance(value, Mapping)
    first = next((item for item in value if item is not None), None)
    return getattr(first, "ndim", 0) > 0 or is_collection(first)


def leaves(tree: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Checkpoints and Flax's parameters are dicts of dicts, and a model's outputs hold tuples."""
    for key, value in tree.items() if isinstance(tree, Mapping) else enumerate(tree):
        if is_collection(value):
            yield from leaves(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def reader_of(value: Any) -> tuple[tuple[int, ...], str, Reader]:
    """Its shape, its type, and a way to convert a stretch of it, so that no whole copy is made."""
    if is_instance(value, "torch", "Tensor"):
        return tuple(value.shape), stored_type(value), tensor_reader(value)
    if is_instance(value, "pandas", "Series") or hasattr(value, "tocsr"):
        source = source_of(value)
        if source.words:
            raise ValueError("it holds text, where numbers are needed")
        value = source.read(slice(None))
    whole = as_array(value)
    dtype = "float64" if exact_type(whole.dtype) == "float64" else "float32"
    if whole.dtype.kind == "O":
        whole = np.vectorize(float, otypes=[float])(whole)
    flat = whole.reshape(-1)

    def read(start: int, end: int) -> NDArray[Any]:
        return np.require(flat[start:end], dtype, ["C", "A", "E"])

    return whole.shape, str(getattr(value, "dtype", whole.dtype)), read


def stored_type(tensor: Any) -> str:
    """PyTorch's own quantised tensors carry their scales, and are read as floats."""
    return "float32" if tensor.is_quantized else str(tensor.dtype).removeprefix("torch.")


def tensor_reader(tensor: Any) -> Reader:
    if tensor.is_complex() or tensor.is_meta:
        raise ValueError(f"it holds {tensor.dtype} on {tensor.device}, and no real numbers")
    plain = tensor.dequantize() if tensor.is_quantized else tensor.detach().to_dense()
    flat, is_narrow = plain.reshape(-1), plain.is_floating_point() and plain.element_size() <= 4

    def read(start: int, end: int) -> NDArray[Any]:
        piece = flat[start:end].cpu()
        values = np.asarray((piece.float() if is_narrow else piece.double()).numpy())
        # A tensor that is mapped from a safetensors file may start at any byte.
        return np.require(values, values.dtype, ["C", "A"])

    return read
