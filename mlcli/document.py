"""Blocks that describe what to show. The terminal and the HTML page both render these, always as plain text."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

Cell: TypeAlias = str | int | float | None


class Figure(str):
    """A number that is already spelled, such as "12%" or "0.81 to 0.88": aligned like one, and never broken."""


@dataclass(frozen=True)
class Text:
    text: str
    tone: Literal["plain", "note", "warning", "code"] = "plain"  # "code" keeps line breaks and indentation


@dataclass(frozen=True)
class Facts:
    """Labelled values."""

    title: str
    facts: Sequence[tuple[str, Cell]]


@dataclass(frozen=True)
class Grid:
    """A table. Numbers stay numbers, so that the renderer aligns and rounds them."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    note: str = ""
    strong: Sequence[tuple[int, int]] = ()  # the (row, column) of each cell that should stand out
    beside: bool = False  # may stand next to the table or plot before it, where there is room


@dataclass(frozen=True)
class Series:
    name: str
    x: Sequence[float]
    y: Sequence[float]
    style: Literal["line", "points", "marked", "guide"] = "line"  # "marked" stands out; "guide" is a faint reference


@dataclass(frozen=True)
class Plot:
    """Curves and points on two number axes."""

    title: str
    x_label: str
    y_label: str
    series: Sequence[Series]
    note: str = ""


@dataclass(frozen=True)
class Bars:
    """One horizontal bar a label, with an optional (low, high) interval."""

    title: str
    value_label: str
    labels: Sequence[str]
    values: Sequence[float]
    intervals: Sequence[tuple[float, float]] | None = None
    note: str = ""


@dataclass(frozen=True)
class Histogram:
    title: str
    edges: Sequence[float]
    counts: Sequence[float]
    note: str = ""


@dataclass(frozen=True)
class HeatMap:
    title: str
    row_labels: Sequence[str]
    column_labels: Sequence[str]
    values: Sequence[Sequence[float]]
    signed: bool = False  # values run from -1 to 1, not upwards from 0
    note: str = ""


@dataclass(frozen=True)
class Violins:
    """The spread of one number in each group, from a sample of its values."""

    title: str
    groups: Sequence[tuple[str, Sequence[float]]]
    note: str = ""


@dataclass(frozen=True)
class PairPlot:
    """Each of a few columns against each other, from a sample of rows, coloured by group."""

    title: str
    columns: Sequence[tuple[str, Sequence[float]]]
    groups: Sequence[str] | None = None
    note: str = ""


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence["Block"]
    page_only: bool = False  # too long or too graphic for a terminal


Block: TypeAlias = Text | Facts | Grid | Plot | Bars | Histogram | HeatMap | Violins | PairPlot | Section


@dataclass(frozen=True)
class Document:
    title: str
    blocks: Sequence[Block]
