"""The types of keywords, and their documentation."""

import inspect
import os
import textwrap
from collections.abc import Callable, Iterable, Mapping
from datetime import timedelta
from typing import Any, Literal, SupportsFloat, TypeAlias, TypeVar

from numpy.typing import ArrayLike

from . import _native

# A string is read as its flag would be, so "50M" and "16:4096:9:log" work too.
Number: TypeAlias = SupportsFloat | str
Numbers: TypeAlias = Number | Iterable[Number]
Names: TypeAlias = str | Iterable[str]
Networks: TypeAlias = Names | Mapping[str, str]
PathLike: TypeAlias = str | os.PathLike[str]
Data: TypeAlias = ArrayLike | PathLike
Answer: TypeAlias = bool | Literal["yes", "no"]
Time: TypeAlias = Number | timedelta
Backend: TypeAlias = Literal["auto", "cpu", "gpu"] | None
Columns: TypeAlias = int | str | Iterable[int | str] | None
DecimalMark: TypeAlias = Literal["point", "comma"] | None
KernelKind: TypeAlias = Literal["nngp", "ntk"] | None
Legend: TypeAlias = Literal["short", "full"] | None
Precision: TypeAlias = Literal["f32", "f16", "bf16"] | None
Sampler: TypeAlias = Literal["projected", "weights"] | None
Stat: TypeAlias = Literal["auto", "entry", "max", "frobenius", "operator", "output"] | None
WeightLaw: TypeAlias = Literal["gaussian", "rademacher", "uniform", "laplace"] | None

# The other keywords have the docs of their flags.
DOCS = {
    "inputs": "Points, one a row, as any array-like or a file's path.",
    "labels": "A number, word or boolean for each row, as any array-like or a file's path.",
    "out": "A folder for the command line's files. Without it nothing is written.",
    "quiet": "Show no progress.",
}

Function = TypeVar("Function", bound=Callable[..., Any])


def documenting(command: str, **own_docs: str) -> Callable[[Function], Function]:
    """Gives a docstring its Parameters, from the declarations of the command's options."""
    docs = dict(_native.documented_settings(command)) | DOCS | own_docs

    def extend(function: Function) -> Function:
        if function.__doc__:
            summary, heading, rest = inspect.cleandoc(function.__doc__).partition("\n\nReturns\n")
            lines = [summary, "", "Parameters", "----------"]
            for name in inspect.signature(function).parameters:
                if doc := docs.get(name.rstrip("_")):
                    lines += [name, textwrap.indent(textwrap.fill(doc, 92), "    ")]
            function.__doc__ = "\n".join(lines) + heading + rest
        return function

    return extend
