"""The vocabulary of a report. Every string is plain text, and is escaped where it is drawn."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import pandas as pd


@dataclass(frozen=True)
class Axis:
    """A column as a position, a colour or a line of a tooltip.

    A text column gives categories, in order of appearance unless `domain` lists them; a numeric
    one takes `domain` as (low, high). The units "s" and "B" get SI prefixes, as in 3 ms, and
    "x" marks a ratio.
    """

    column: str
    title: str
    unit: str = ""
    log: bool = False
    domain: Sequence[str] | Sequence[float] | None = None


@dataclass(frozen=True)
class Line:
    """A line for each colour, with a gap where a value is missing.

    A line with no points, in a panel that has markers, is a guide: it has no tooltip.
    """

    frame: pd.DataFrame
    dashed: bool = False
    points: bool = True
    step: bool = False


@dataclass(frozen=True)
class Points:
    """A marker a row. Hollow ones suit predictions, and a `summary` is a mean or an optimum.

    `meaning` heads the tooltip of values that are not single measurements.
    """

    frame: pd.DataFrame
    hollow: bool = False
    summary: bool = False
    meaning: str = ""


@dataclass(frozen=True)
class Bars:
    """A bar a row, along whichever axis is numeric."""

    frame: pd.DataFrame


@dataclass(frozen=True)
class Band:
    """The area between the columns `low` and `high`, along y."""

    frame: pd.DataFrame
    low: str
    high: str


@dataclass(frozen=True)
class Whiskers:
    """An interval a row: along y, or along x where y is a category.

    On a logarithmic axis, one that reaches far beyond every estimate runs off the edge.
    """

    frame: pd.DataFrame
    low: str
    high: str


@dataclass(frozen=True)
class Cells:
    """A heat map in the chart's colour, grey where that is missing. `label` names a column."""

    frame: pd.DataFrame
    label: str | None = None


@dataclass(frozen=True)
class Rule:
    """A reference line at one x or one y."""

    x: float | None = None
    y: float | None = None
    label: str = ""


Layer = Line | Points | Bars | Band | Whiskers | Cells | Rule


@dataclass(frozen=True)
class Chart:
    """Layers on common axes, each reading the axes' columns from its own frame.

    `panel` names a column to split into small multiples. A layer without that column is drawn in
    every panel, and one without the colour's column is drawn in grey.
    """

    title: str
    x: Axis
    y: Axis
    layers: Sequence[Layer]
    color: Axis | None = None
    panel: str | None = None
    caption: str = ""
    tooltip: Sequence[Axis] = ()


Formats = Mapping[str, str | Callable[[float], str]]


@dataclass(frozen=True)
class Table:
    """A table of all of a frame's columns, or of those to which `headers` gives a header.

    The first column names the row: it stays in view, and is repeated if a table is split.
    `formats` maps a header to a format such as "{:.1%}", or to a function of a number.
    """

    title: str
    frame: pd.DataFrame
    note: str = ""
    formats: Formats = field(default_factory=dict)
    folded: bool = False
    headers: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Heading:
    """Starts a part of a section, which is folded until the reader opens it."""

    text: str


Block = Heading | Table | Chart | str
"""A string is a paragraph."""


@dataclass(frozen=True)
class Section:
    """One study on the page.

    The first screen shows the `question`, the `verdict` and the first chart of the `blocks`. The
    section opens with the second chart, three `findings`, and whatever precedes the first heading.
    All else is folded.

    Parameters
    ----------
    findings
        Plain sentences that add to the verdict, the most important first.
    details
        Further sentences, in a fold of their own.
    terms
        Definitions by regular expression. Each is shown where its term first appears.
    """

    title: str
    findings: Sequence[str]
    blocks: Sequence[Block]
    method: Sequence[str | Table] = ()
    byline: str = ""
    question: str = ""
    verdict: str = ""
    details: Sequence[str] = ()
    terms: Mapping[str, str] = field(default_factory=dict)
