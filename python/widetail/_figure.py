"""A report's figures."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from . import _native
from ._keywords import Legend, Number, Numbers, PathLike

STYLE = ("figure_size", "dpi", "no_caption", "legend", "svg_text", "pdf_outlines")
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
        pdf_outlines: bool | None = None,
    ) -> list[Path]:
        """Writes a ``.png``, ``.svg`` or ``.pdf``. Keywords default to the report's call's.

        Panels that cannot be read together at `figure_size` go into further files, whose names
        end in ``_b``, ``_c`` and so on. It returns all the paths.
        """
        values = (figure_size, dpi, no_caption, legend, svg_text, pdf_outlines)
        given = dict(zip(STYLE, values, strict=True))
        style = self._style | {name: value for name, value in given.items() if value is not None}
        first, ending = Path(path), Path(path).suffix.lower()
        if ending not in (".png", ".svg", ".pdf"):
            raise ValueError(f"`path=` must end in .png, .svg or .pdf, not {str(path)!r}")
        written = []
        for part in self._plot.parts(style):
            written.append(first.with_stem(first.stem + part.name.removeprefix(self.name)))
            draw = part.png if ending == ".png" else part.pdf
            written[-1].write_bytes(part.svg(style).encode() if ending == ".svg" else draw(style))
        return written

    def __repr__(self) -> str:
        return f"<widetail.Figure {self.name!r}>"

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        png = self._plot.png(self._style | {"dpi": NOTEBOOK_DPI})
        # A PNG's header holds its width in these four bytes.
        return png, {"width": int.from_bytes(png[16:20], "big") // 2}
