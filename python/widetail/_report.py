"""What an experiment found."""

import base64
import html
import json
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from . import _native
from ._figure import STYLE, Figure
from ._records import Record, build, frame_of, types_of
from ._runtime import Device
from .results import (
    ActivationResult,
    FitResult,
    PredictResult,
    RidgeResult,
    SignalResult,
    TailResult,
    ToleranceResult,
    TrainResult,
    WidthResult,
)

if TYPE_CHECKING:
    import pandas as pd

Result_co = TypeVar("Result_co", bound=Record, covariant=True)

RESULT_TYPES: dict[str, type[Record]] = {
    "tail": TailResult,
    "width": WidthResult,
    "ridge": RidgeResult,
    "signal": SignalResult,
    "train": TrainResult,
    "fit": FitResult,
    "predict": PredictResult,
    "activation": ActivationResult,
}
# The fields that say which result a row of a nested list belongs to.
KEYS = (
    *("activation", "label", "rho", "sigma", "depth", "width", "model", "setting", "layer", "step"),
    *("n", "m", "k", "theta", "alpha", "lambda", "teacher", "flip", "input_noise", "file", "name"),
)


class Report(Generic[Result_co]):
    """An experiment's results. It prints as a table, and in Jupyter shows its figure too.

    Examples
    --------
    >>> report = widetail.tail(["relu", "x^3"], samples=1e6)
    >>> [result.activation for result in report]
    ['relu', 'x^3']
    >>> report[0].curve.t.dtype
    dtype('float64')
    >>> report.to_frame()["slope_limit"].round(3).tolist()
    [1.0, 0.333]
    """

    warnings: list[str]
    """What a reader of the results should know. Each was also raised as a `WidetailWarning`."""
    folder: Path | None
    """Where its files are, if any were written."""
    figures: dict[str, Figure]
    """By name, with the main one first."""

    def __init__(self, outcome: _native.Outcome, keywords: dict[str, Any]) -> None:
        style = {name: keywords[name] for name in STYLE}
        self.warnings = outcome.warnings
        self.folder = outcome.folder
        self.figures = {figure.name: Figure(figure, style) for figure in outcome.figures}
        self._json, self._text = outcome.json, outcome.text
        self._summary, (self._lead, self._notes) = outcome.summary, outcome.notes

    @cached_property
    def _document(self) -> dict[str, Any]:
        return self.to_dict()

    @property
    def _result_type(self) -> Any:
        has_tolerance = any("required_width" in result for result in self._document["results"])
        if self.command not in RESULT_TYPES:
            raise TypeError(f"the results of {self.command} are in to_dict()")
        return ToleranceResult if has_tolerance else RESULT_TYPES[self.command]

    @cached_property
    def results(self) -> list[Result_co]:
        """One for each row of the table. Indexing or iterating the report gives the same."""
        kind = self._result_type
        return [build(kind, result) for result in self._document["results"]]

    @property
    def command(self) -> str:
        """The function that made it, such as ``"tail"``."""
        return str(self._document["command"])

    @property
    def config(self) -> dict[str, Any]:
        """The settings, with their defaults filled in."""
        return dict(self._document["config"])

    @property
    def backend(self) -> Device:
        """The device that sampled last."""
        return Device(**self._document["backend"])

    @property
    def seconds(self) -> float:
        """The time spent sampling."""
        return float(self._document["seconds"])

    @property
    def complete(self) -> bool:
        """Whether all the samples that were asked for are in it."""
        return bool(self._document.get("complete", True))

    @property
    def notes(self) -> list[str]:
        """The lines that are printed around the table."""
        return self._lead + self._notes

    @property
    def figure(self) -> Figure | None:
        """The main figure, if there is anything to draw."""
        return next(iter(self.figures.values()), None)

    def to_json(self) -> str:
        """The text of ``report.json``."""
        return self._json

    def to_dict(self) -> dict[str, Any]:
        """The same, parsed."""
        document: dict[str, Any] = json.loads(self._json)
        return document

    def to_frame(self, field: str | None = None) -> "pd.DataFrame":
        """The results as a pandas DataFrame, one a row.

        With the name of a list inside them, such as ``"curve"``, it has a row for each item
        instead, after the settings that the item belongs to.
        """
        results, types = self._document["results"], types_of(self._result_type)
        lists = {name for result in results for name in result if isinstance(result[name], list)}
        if field is None:
            rows = [{name: r[name] for name in r if name not in lists} for r in results]
        elif field in lists:
            rows = [row for result in results for row in nested_rows(result, field)]
        else:
            raise ValueError(f"`field=` must be one of {sorted(lists)}, not {field!r}")
        frame = frame_of(rows)
        # A column of nothing but None would otherwise hold objects.
        numeric = [name for name in frame if types.get(str(name), float) in (float, int)]
        return frame.astype({name: float for name in numeric if frame[name].isna().all()})

    def __len__(self) -> int:
        return len(self.results)

    def __getitem__(self, index: int) -> Result_co:
        return self.results[index]

    def __iter__(self) -> Iterator[Result_co]:
        return iter(self.results)

    def __repr__(self) -> str:
        in_file = f"in {self.command}.csv"
        return self._text.replace(f"rows, {in_file}", "rows, in to_frame()").rstrip()

    def _repr_html_(self) -> str:
        def row(cells: list[str], tag: str) -> str:
            return f"<tr>{''.join(f'<{tag}>{html.escape(cell)}</{tag}>' for cell in cells)}</tr>"

        def paragraphs(lines: list[str]) -> str:
            return "".join(f"<p>{html.escape(line)}</p>" for line in lines)

        headings, *rows = self._summary
        left_out = len(self._document["results"]) - len(rows)
        more = [f"… and {left_out} more rows, in to_frame()"] if left_out else []
        body = "".join(row(cells, "td") for cells in rows)
        table = f"<table><thead>{row(headings, 'th')}</thead><tbody>{body}</tbody></table>"
        page = paragraphs(self._lead) + table + paragraphs(more + self._notes)
        if self.figure is not None:
            png, size = self.figure._repr_png_()
            source = f"data:image/png;base64,{base64.b64encode(png).decode()}"
            caption = html.escape(self.figure.caption)
            page += f'<img src="{source}" width="{size["width"]}" alt="{caption}">'
        return page


def nested_rows(result: dict[str, Any], field: str) -> Iterator[dict[str, Any]]:
    keys = {name: result[name] for name in KEYS if name in result}
    for index, item in enumerate(result.get(field, ())):
        yield keys | (item if isinstance(item, dict) else {"index": index, field: item})
