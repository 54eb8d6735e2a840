"""Where things go in the console's pictures. The templates draw them as SVG."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from jumar.evolve.history import Batch


class Point(NamedTuple):
    x: float
    y: float


@dataclass(frozen=True)
class Plot:
    """Lines over evenly spaced columns, from 0 to `top`."""

    columns: Sequence[int]
    lines: Mapping[str, Sequence[float | None]]
    top: float

    width, height, margin = 720, 200, 40

    def at(self, column: int, value: float) -> Point:
        x = self.margin + (column + 0.5) * (self.width - self.margin) / len(self.columns)
        return Point(round(x, 1), round(14 + (self.height - 44) * (1 - value / (self.top or 1)), 1))

    def points(self, line: str) -> list[Point]:
        return [self.at(column, value) for column, value in enumerate(self.lines[line]) if value is not None]

    def staircase(self, line: str) -> list[Point]:
        """For a value that holds until it changes."""
        points = self.points(line)
        pairs = zip(points[:1] + points, points, strict=False)
        return [corner for before, after in pairs for corner in (Point(after.x, before.y), after)]


@dataclass(frozen=True)
class Lineage:
    """Harnesses by round and branch. Those made before the first of the batches stand at the left."""

    nodes: dict[str, Point]
    edges: list[tuple[str, str]]
    refused: set[str]
    batches: dict[int, float]  # where each begins
    size: Point

    column, row = 110, 44

    @classmethod
    def of(cls, batches: Sequence[Batch], rounds: int, branches: int) -> "Lineage":
        def place(column: int, row: float) -> Point:
            return Point(50 + column * cls.column, 44 + row * cls.row)

        nodes = {batches[0].opened.incumbent: place(0, (branches - 1) / 2)}
        edges, refused = [], set()
        for index, batch in enumerate(batches):
            nodes.setdefault(batch.opened.incumbent, place(0, 0))
            for made in batch.proposals:
                if made.candidate and made.candidate not in nodes:
                    nodes[made.candidate] = place(index * rounds + made.round, made.branch - 1)
                    edges += [(made.parent, made.candidate)] if made.parent in nodes else []
                    refused |= {made.candidate} if made.outcome != "child" else set()
        starts = {
            batch.number: place(index * rounds + 1, 0).x - cls.column / 2
            for index, batch in enumerate(batches)
        }
        corner = place(len(batches) * rounds, branches - 1)
        return cls(nodes, edges, refused, starts, Point(corner.x + cls.column / 2, corner.y + 26))
