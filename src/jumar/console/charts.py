"""Where the parts of a report's charts and graphs go. `charts.html` draws them as SVG.

A chart's places are percentages, so that it fits any width and its text keeps its size.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from jumar.runs.blocks import Bars, Chart, Graph, Series

_MOST_LABELS = 10
_MOST_STEPS = 4  # between the ticks of an axis


class Point(NamedTuple):
    x: float
    y: float


@dataclass(frozen=True)
class ChartLayout:
    chart: Chart

    def at(self, column: int, value: float) -> Point:
        x, y = (column + 0.5) / len(self.chart.columns), 1 - value / (self.chart.top or 1)
        return Point(round(100 * x, 2), round(100 * y, 2))

    def segments(self, series: Series) -> Iterator[tuple[Point, Point]]:
        points = (self.at(column, value) for column, value in enumerate(series.values) if value is not None)
        for before, after in pairwise(points):
            yield from pairwise(
                [before, Point(after.x, before.y), after] if series.steps else [before, after]
            )

    def shift(self, place: int) -> float:
        """Return the pixels by which a series stands aside, so that equal values all stay visible."""
        every = self.chart.series
        return 0 if any(each.steps for each in every) else 7 * (place - (len(every) - 1) / 2)

    @property
    def labels(self) -> Iterator[tuple[float, str]]:
        columns = list(enumerate(self.chart.columns))
        for place, column in columns[:: math.ceil(len(columns) / _MOST_LABELS)]:
            yield self.at(place, 0).x, str(column or "start")


class BarsLayout:
    """An axis with round ticks, which takes in every value and interval."""

    def __init__(self, bars: Bars) -> None:
        ends = [*bars.span, bars.mark, *(end for row in bars.rows for end in row.interval or [row.value])]
        low, high = min(ends), max(ends)
        unit = 10 ** math.floor(math.log10((high - low or 1) / _MOST_STEPS))
        step = next(unit * n for n in (1, 2, 5, 10) if unit * n * _MOST_STEPS >= high - low - 1e-9)
        first = math.floor(round(low / step, 9))
        last = max(math.ceil(round(high / step, 9)), first + 1)
        self.ticks: list[float] = [round(number * step, 9) for number in range(first, last + 1)]

    def at(self, value: float) -> float:
        return round(100 * (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0]), 2)


@dataclass(frozen=True)
class GraphLayout:
    graph: Graph

    column_width, row_height = 110, 44

    def at(self, column: float, row: float = 0) -> Point:
        return Point(50 + column * self.column_width, 44 + row * self.row_height)

    def node(self, name: str) -> Point:
        return self.at(self.graph.nodes[name].column, self.graph.nodes[name].row)

    @property
    def size(self) -> Point:
        nodes = self.graph.nodes.values()
        columns = [*(node.column for node in nodes), *self.graph.groups.values()]
        return self.at(max(columns) + 0.5, max(node.row for node in nodes) + 0.6)
