"""A report's figures."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from . import _native
from ._keywords import Legend, Number, Numbers, PathLike

STYLE = ("figure_size", "dpi", "no_caption", "legend", "svg_text")
# Twice a screen's resolution, and shown at half size.
NOTEBOOK_DPI = 200


@dataclass(frozen=True, repr=False)
class Figure:
    """A figure, which shows itself in Jupyter. It is the one that the command line draws."""

    _plot: _native.Figure
    _style: dict[str, Any] = field(default_factory=dict)

    @property
    def name(self) -> str:
        """The name that its files have in a run's folder."""
        return self._plot.name

    @property
    def caption(self) -> str:
        """Its caption, as plain text, with the numbers that a short legend leaves out."""
        return self._plot.caption

    def save(
        self,
        path: PathLike,
        *,
        figure_size: Numbers | None = None,
        dpi: Number | None = None,
        no_caption: bool | None = None,
        legend: Legend = None,
        svg_text: bool | None = None,
    ) -> None:
        """Writes a ``.png``, ``.svg`` or ``.pdf``. Keywords default to the report's call's."""
        given = dict(zip(STYLE, (figure_size, dpi, no_caption, legend, svg_text), strict=True))
        style = self._style | {name: value for name, value in given.items() if value is not None}
        match Path(path).suffix.lower():
            case ".png":
                drawn = self._plot.png(style)
            case ".svg":
                drawn = self._plot.svg(style).encode()
            case ".pdf":
                drawn = self._plot.pdf(style)
            case _:
                raise ValueError(f"`path=` must end in .png, .svg or .pdf, not {str(path)!r}")
        Path(path).write_bytes(drawn)

    def __repr__(self) -> str:
        return f"<widetail.Figure {self.name!r}>"

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        png = self._plot.png(self._style | {"dpi": NOTEBOOK_DPI})
        # A PNG's header holds its width in these four bytes.
        return png, {"width": int.from_bytes(png[16:20], "big") // 2}
