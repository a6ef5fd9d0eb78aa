"""The types of keywords, and the documentation of those that several functions share."""

import inspect
import os
import textwrap
from collections.abc import Callable, Iterable
from datetime import timedelta
from typing import Any, Literal, SupportsFloat, TypeAlias, TypeVar

from numpy.typing import ArrayLike

# A string is read as its flag would be, so "50M" and "16:4096:9:log" work too.
Number: TypeAlias = SupportsFloat | str
Numbers: TypeAlias = Number | Iterable[Number]
Names: TypeAlias = str | Iterable[str]
PathLike: TypeAlias = str | os.PathLike[str]
Data: TypeAlias = ArrayLike | PathLike
Answer: TypeAlias = bool | Literal["yes", "no"]
Time: TypeAlias = Number | timedelta
Backend: TypeAlias = Literal["auto", "cpu", "gpu"] | None
Columns: TypeAlias = int | str | Iterable[int | str] | None
DecimalMark: TypeAlias = Literal["point", "comma"] | None
KernelKind: TypeAlias = Literal["nngp", "ntk"] | None
Precision: TypeAlias = Literal["f32", "f16", "bf16"] | None
Sampler: TypeAlias = Literal["projected", "weights"] | None
Stat: TypeAlias = Literal["auto", "entry", "max", "frobenius", "operator", "output"] | None
WeightLaw: TypeAlias = Literal["gaussian", "rademacher", "uniform", "laplace"] | None

NETWORK = """
    rho, dim
        Without points, there are two unit inputs with this correlation (0.5) and dimension (100).
    sigma, bias
        Standard deviations of the weights (1) and the biases (0). A row's pre-activation has the
        variance ``sigma² ‖x‖² + bias²``. ``sigma="critical"`` takes the edge of chaos.
    weights, precision, sampler
        The first layer's weight law, the format that it is rounded to, and how it is drawn.
"""
POINTS = """
    rows, normalize
        Keep only the first rows; scale each row to unit length.
    drop_columns
        Columns to leave out: names, or numbers from 0 or from -1.
    array, header, index_column, decimal, encoding
        Where the points are a file's path: what its content leaves open. `index_column` also says
        whether a DataFrame's first column only numbers its rows.
"""
DEVICE = """
    backend, device, threads
        ``"auto"`` takes a hardware GPU, else the CPU. `device` is a GPU's number or name.
"""
PACING = """
    time, checkpoint
        When to stop sampling, and how often to save: seconds, a `timedelta`, or ``"1h30m"``.
"""
SHARD = """
    shard
        ``(I, N)`` does part I of N, from 0, in the folder ``shard-I`` of `out`. Also ``"slurm"``.
"""
SEED = """
    seed
        The generator's key (0). The same settings and seed give the command line's numbers.
"""
OUT = """
    out
        A folder for the command line's files. Without it nothing is written.
"""
FIGURES = """
    figure_size, dpi, no_caption, svg_text
        The figures' width and height in inches, their resolution (300), and their form.
    quiet
        Show no progress.
"""

Function = TypeVar("Function", bound=Callable[..., Any])


def documenting(*groups: str) -> Callable[[Function], Function]:
    """Adds groups of keywords to the end of the Parameters in a docstring."""

    def extend(function: Function) -> Function:
        if function.__doc__:
            own, heading, rest = inspect.cleandoc(function.__doc__).partition("\n\nReturns\n")
            shared = "".join(textwrap.dedent(group).rstrip() for group in groups)
            function.__doc__ = own + shared + heading + rest
        return function

    return extend
