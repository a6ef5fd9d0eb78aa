"""The functions that give kernels as arrays."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._keywords import (
    Answer,
    Backend,
    Columns,
    Data,
    DecimalMark,
    KernelKind,
    Legend,
    Names,
    Number,
    Numbers,
    PathLike,
    Precision,
    Sampler,
    WeightLaw,
    documenting,
)
from ._native import Matrix
from ._runtime import call

# More than any list may hold, since an iterator may have no end.
MAX_LISTED = 10_001
POINTS = "Another name for `inputs`. Images are flattened."


@documenting(
    "kernel",
    x=POINTS,
    width="Give one random network's kernel at this width, in place of the limit.",
)
def kernel(
    x: Data | None = None,
    against: Data | None = None,
    *,
    activation: Names | None = None,
    network: str | None = None,
    depth: Numbers | None = None,
    kernel: KernelKind = "nngp",
    width: Number | None = None,
    inputs: Data | None = None,
    against_array: str | None = None,
    rho: Number | None = None,
    dim: Number | None = None,
    sigma: Number | None = None,
    bias: Number = 0,
    weights: WeightLaw = "gaussian",
    precision: Precision = "f32",
    sampler: Sampler = None,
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
    out: PathLike | None = None,
    figure_size: Numbers | None = None,
    dpi: Number | None = None,
    no_caption: bool = False,
    legend: Legend = None,
    svg_text: bool = False,
    pdf_outlines: bool = False,
    quiet: bool = False,
) -> NDArray[np.float64]:
    """The kernel of an infinitely wide network on your points.

    Returns
    -------
    P by P, or P by the rows of `against`. A list of activations adds an axis in front, and a list
    of depths one after that.

    Examples
    --------
    >>> train, test = np.random.default_rng(0).normal(size=(2, 5, 8))
    >>> widetail.kernel(test[:3], train, depth=3, kernel="ntk", sigma="critical").shape
    (3, 5)
    >>> widetail.kernel(train, activation=["erf", "gelu"], depth=[1, 2, 10]).shape
    (2, 3, 5, 5)
    """
    return matrices("kernel", locals())


@documenting(
    "kernel", x=POINTS, width="The neurons in each hidden layer.", trials="The networks to draw."
)
def sample_kernels(
    x: Data | None = None,
    *,
    width: Number,
    trials: Number = 1000,
    activation: Names | None = None,
    network: str | None = None,
    depth: Numbers | None = None,
    kernel: KernelKind = "nngp",
    inputs: Data | None = None,
    rho: Number | None = None,
    dim: Number | None = None,
    sigma: Number | None = None,
    bias: Number = 0,
    weights: WeightLaw = "gaussian",
    precision: Precision = "f32",
    sampler: Sampler = None,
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
    quiet: bool = False,
) -> NDArray[np.float64]:
    """The kernels of independent finite networks, for statistics of your own.

    They are the networks that `width` measures, and more `trials` leave the first as they are.

    Returns
    -------
    Trials by P by P, after any axes for lists of activations and depths.

    Examples
    --------
    >>> x = np.eye(3)
    >>> draws = widetail.sample_kernels(x, width=256, depth=2, kernel="ntk", trials=500)
    >>> draws.shape
    (500, 3, 3)
    >>> np.allclose(draws.mean(axis=0), widetail.kernel(x, depth=2, kernel="ntk"), atol=0.02)
    True
    """
    return matrices("sample_kernels", locals())


def matrices(function: str, given: dict[str, Any]) -> NDArray[np.float64]:
    keywords = dict(given)
    points = "x" if keywords["inputs"] is None else "inputs"
    if points == "x":
        keywords["inputs"] = keywords["x"]
    elif keywords["x"] is not None:
        raise ValueError("`x=` and `inputs=` are two names for the points; give one")
    del keywords["x"]
    activations, depths = axis(keywords, "activation"), axis(keywords, "depth")
    found = call(function, keywords, points=points).take_matrices()
    return stacked(found, activations, depths)


def axis(keywords: dict[str, Any], name: str) -> list[Any] | None:
    """The values of a keyword that is a list. An iterator is read once, here."""
    value = keywords[name]
    if isinstance(value, str) or not np.iterable(value):
        return None
    listed = keywords[name] = list(itertools.islice(value, MAX_LISTED))
    return listed


def stacked(
    found: list[Matrix], activations: list[Any] | None, depths: list[Any] | None
) -> NDArray[np.float64]:
    """In the user's order. The library gives each activation's matrices by rising depth."""
    rising = sorted({matrix.depth for matrix in found})
    try:
        places = [rising.index(int(depth)) for depth in depths] if depths else range(len(rising))
    except ValueError:
        raise ValueError("`depth=`: in a list, each depth must be a number") from None
    arrays = [matrix.values.reshape(matrix.shape) for matrix in found]
    groups = [arrays[start : start + len(rising)] for start in range(0, len(arrays), len(rising))]
    leading = [len(groups)] * bool(activations) + [len(places)] * (bool(depths) or len(places) > 1)
    chosen = [group[place] for group in groups for place in places]
    whole = chosen[0] if len(chosen) == 1 else np.stack(chosen)
    return whole.reshape(*leading, *found[0].shape)
