"""Where the parts of a report's charts and graphs go. The templates draw them as SVG."""

from dataclasses import dataclass
from typing import NamedTuple

from jumar.runs.blocks import Chart, Graph, Series


class Point(NamedTuple):
    x: float
    y: float


@dataclass(frozen=True)
class ChartLayout:
    chart: Chart

    width, height, margin = 720, 200, 40

    def at(self, column: int, value: float) -> Point:
        x = self.margin + (column + 0.5) * (self.width - self.margin) / len(self.chart.columns)
        return Point(round(x, 1), round(14 + (self.height - 44) * (1 - value / (self.chart.top or 1)), 1))

    def points(self, series: Series) -> list[Point]:
        """Return the corners of the series' line."""
        points = [self.at(column, value) for column, value in enumerate(series.values) if value is not None]
        pairs = zip(points[:1] + points, points, strict=False)
        steps = [corner for before, after in pairs for corner in (Point(after.x, before.y), after)]
        return steps if series.steps else points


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
