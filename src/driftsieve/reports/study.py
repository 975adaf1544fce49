"""A study: sections of paragraphs, tables and plots, written as HTML, Markdown and CSV.

All text is plain text, and stays so in each of the three.

>>> table = Table("delay", "Delays", ["Detector", "Mean"], [["DDM", Number(41.27, ".1f")]])
>>> print(table.markdown())
| Detector | Mean |
| --- | ---: |
| DDM | 41.3 |
"""

import csv
import io
import math
import re
from base64 import b64encode
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatter, NullFormatter

from driftsieve.errors import printable
from driftsieve.reports.html import fill
from driftsieve.reports.outputs import check_distinct
from driftsieve.reports.style import PLOT_STYLE, svg_element
from driftsieve.streams.writers import atomic_output

_MARKDOWN_SYNTAX = re.compile(r"[\\`*_\[\]<|&~$]|^[#>]|^[-+](?= |--)|(?<=^\d)[.)](?= )")
_FORMULA_STARTS = ("=", "+", "-", "@")


class Number(NamedTuple):
    """Shown in the format `spec`, and whole in CSV. NaN is shown as a dash."""

    value: float
    spec: str = ",.3f"


Cell = str | int | float | Number | None


@dataclass(frozen=True)
class Table:
    name: str
    """Of its CSV file, without the ending."""
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]

    def __post_init__(self) -> None:
        if any(len(row) != len(self.header) for row in self.rows):
            raise ValueError(f"Each row of {self.name} must have {len(self.header)} cells")

    @property
    def shown(self) -> list[list[str]]:
        return [[_shown(cell) for cell in row] for row in self.rows]

    @property
    def numeric(self) -> list[bool]:
        """For each column, whether it holds no text."""
        columns = range(len(self.header))
        return [not any(isinstance(row[i], str) for row in self.rows) for i in columns]

    def markdown(self) -> str:
        lines = [[_escaped(cell) for cell in line] for line in (self.header, *self.shown)]
        return pipe_table(lines[0], lines[1:], self.numeric)

    def csv(self) -> bytes:
        text = io.StringIO()
        lines = ([_stored(cell) for cell in line] for line in (self.header, *self.rows))
        csv.writer(text, lineterminator="\n").writerows(lines)
        return text.getvalue().encode()


@dataclass(frozen=True)
class Plot:
    name: str
    """Of its SVG file, without the ending."""
    caption: str
    draw: Callable[[Figure], object]
    """Fills an empty figure, while the pages' style is in force."""
    inches: tuple[float, float] = (11, 4)

    def svg(self) -> bytes:
        # A dollar sign in a user's name for a stream is not the start of a formula.
        with rc_context(PLOT_STYLE | {"text.parse_math": False}):  # type: ignore[arg-type]
            figure = Figure(self.inches, layout="constrained")
            self.draw(figure)
            for axis in (axis for axes in figure.axes for axis in (axes.xaxis, axes.yaxis)):
                if isinstance(axis.get_major_formatter(), LogFormatter):
                    axis.set_major_formatter("{x:g}")
                    axis.set_minor_formatter(NullFormatter())
            return svg_element(figure).encode(errors="replace")


class Section(NamedTuple):
    title: str
    parts: Sequence[str | Table | Plot]
    """Each string is a paragraph."""


@dataclass(frozen=True)
class Study:
    name: str
    """Of its page and its Markdown file, without the endings."""
    title: str
    sections: Sequence[Section]

    def markdown(self, *, with_plots: bool = True) -> str:
        blocks = [f"# {_escaped(self.title)}"]
        for section in self.sections:
            blocks.append(f"## {_escaped(section.title)}")
            for part in section.parts:
                if isinstance(part, str):
                    blocks.append(_escaped(part))
                elif isinstance(part, Table):
                    blocks += [_escaped(part.caption), part.markdown()]
                elif with_plots:
                    blocks.append(f"![{_escaped(part.caption)}]({_file_name(part)})")
        return "\n\n".join(blocks) + "\n"

    def write(self, folder: Path, inputs: Mapping[str, Path] | None = None) -> Path:
        """Write the page, the Markdown, a CSV a table and an SVG a plot. Returns the page.

        No file is replaced until all are written, and none of the `inputs` ever is.
        """
        files: dict[str, bytes] = {}
        for part in (part for section in self.sections for part in section.parts):
            if not isinstance(part, str):
                if (name := _file_name(part)) in files:
                    raise ValueError(f"Two parts of the study would both be written to {name}")
                files[name] = part.csv() if isinstance(part, Table) else part.svg()

        def image(plot: Plot) -> str:
            return f"data:image/svg+xml;base64,{b64encode(files[_file_name(plot)]).decode()}"

        page = folder / f"{self.name}.html"
        files[page.name] = fill("study.html", study=self, image=image)
        files[f"{self.name}.md"] = self.markdown().encode()
        for role, source in (inputs or {}).items():
            for name in files:
                check_distinct({role: source, "an output": folder / name})
        folder.mkdir(parents=True, exist_ok=True)
        with ExitStack() as stack:
            for name, content in files.items():
                file = stack.enter_context(atomic_output(folder / name))
                file.write(content)
                file.flush()
        return page


def pipe_table(
    header: Sequence[str], rows: Iterable[Sequence[str]], right: Sequence[bool] = ()
) -> str:
    """A Markdown table of cells that are Markdown already."""
    rule = ["---:" if aligned else "---" for aligned in right or [False] * len(header)]
    return "\n".join(f"| {' | '.join(line)} |" for line in (header, rule, *rows))


def _file_name(part: Table | Plot) -> str:
    stem = re.sub(r"\W+", "-", part.name).strip("-").lower()[:60]
    return f"{stem}.{'csv' if isinstance(part, Table) else 'svg'}"


def _number(cell: int | float | Number | None) -> Number:
    if isinstance(cell, Number):
        return cell
    if cell is None or isinstance(cell, float):
        return Number(math.nan if cell is None else cell)
    return Number(cell, ",")


def _shown(cell: Cell) -> str:
    if isinstance(cell, str):
        return printable(cell)
    value, spec = _number(cell)
    return "-" if math.isnan(value) else format(value, spec)


def _stored(cell: Cell) -> str:
    if isinstance(cell, str):
        text = printable(cell)
        # The apostrophe tells a spreadsheet that text follows.
        return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text
    value, _ = _number(cell)
    return "" if math.isnan(value) else str(value)


def _escaped(text: str) -> str:
    return _MARKDOWN_SYNTAX.sub(r"\\\g<0>", printable(text).strip())
