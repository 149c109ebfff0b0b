"""The common style of the figures, and saving them as SVG and PDF."""

import base64
import io
import re
import warnings
from collections.abc import Callable
from typing import Any

import matplotlib
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

# From Okabe and Ito's palette, which colour-blind readers can tell apart.
BLUE, ORANGE, RED, GREY, SKY = "#0072B2", "#E69F00", "#D55E00", "#999999", "#56B4E9"
WIDTH = 7.2
"""The width of a figure in inches: two columns of a journal."""

# Fonts for the characters that matplotlib's own font lacks, on Linux, macOS and Windows.
_OTHER_SCRIPTS = (
    *("Noto Sans CJK JP", "Noto Sans Devanagari", "Noto Sans Thai", "Arial Unicode MS"),
    *("Microsoft YaHei", "Yu Gothic", "Malgun Gothic", "Nirmala UI"),
)
_STYLE: Any = {
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    # Text is saved as text, so that it can be edited. Journals refuse the default Type 3 fonts.
    "svg.fonttype": "none",
    "pdf.fonttype": 42,
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    # With a fixed salt, the same figure gives the same file.
    "svg.hashsalt": "duckrabbit",
    # Labels are the user's text, in which a dollar sign starts no formula.
    "text.parse_math": False,
}


class Gallery:
    """Draws figures in the common style. `files` maps each SVG's and PDF's name to its bytes."""

    def __init__(self) -> None:
        self.files: dict[str, bytes] = {}

    def add(
        self, name: str, simulated: bool, draw: Callable[..., Figure], *data: Any
    ) -> dict[str, str]:
        """Draw a figure by calling `draw(*data)`, and mark it if its observers are `simulated`.

        Returns:
            `file`, its name in `files` without the suffix, and `url`, the SVG as a data URL.
        """
        stem = wanted = re.sub(r"[\W_]+", "-", name.lower()).strip("-")[:60]
        for number in range(2, len(self.files) + 2):
            stem = f"{wanted}-{number}" if f"{stem}.svg" in self.files else stem
        installed = set(font_manager.get_font_names())
        fonts = {"font.family": ["sans-serif", *(f for f in _OTHER_SCRIPTS if f in installed)]}
        with matplotlib.rc_context(_STYLE | fonts), warnings.catch_warnings():
            # A missing glyph loses nothing: every label is also in a table, in the browser's fonts.
            warnings.filterwarnings("ignore", "Glyph .* missing")
            figure = draw(*data)
            if simulated:
                figure.suptitle(
                    "Simulated observers", x=0.995, y=0.995, ha="right", color="#8a4b00", fontsize=8
                )
            for suffix, date_key in (("svg", "Date"), ("pdf", "CreationDate")):
                buffer = io.BytesIO()
                figure.savefig(buffer, format=suffix, metadata={date_key: None}, dpi=300)
                self.files[f"{stem}.{suffix}"] = buffer.getvalue()
                # The first save has laid the figure out, and doing that again is slow.
                figure.set_layout_engine(None)
        svg = base64.b64encode(self.files[f"{stem}.svg"]).decode()
        return {"file": stem, "url": f"data:image/svg+xml;base64,{svg}"}


def canvas(width: float, height: float, columns: int = 1) -> tuple[Figure, Axes]:
    """Return a figure (sized in inches) and its first axes, with room for "Simulated observers"."""
    figure = Figure(
        (width, height), layout=ConstrainedLayoutEngine(rect=(0, 0, 1, 1 - 0.15 / height))
    )
    return figure, figure.subplots(1, columns, squeeze=False)[0, 0]


def shorten(text: str, most: int) -> str:
    """Fit a name on one line of `most` characters. The middle goes, as names differ at the ends."""
    text = "".join(letter if letter.isprintable() else " " for letter in text)
    return text if len(text) <= most else f"{text[: most // 2]}…{text[1 - (most + 1) // 2 :]}"
