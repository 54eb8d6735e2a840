"""A finished study's figures as CSV and as a plot."""

import csv
import io
import math
from collections.abc import Sequence
from dataclasses import astuple, fields
from pathlib import Path
from typing import Any

from jumar.errors import UsageError, require_extra
from jumar.study.estimates import Figure

PLOT_FORMATS = ("png", "svg", "pdf")
_PANELS_IN_A_ROW = 4


def as_csv(figures: Sequence[Figure]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(field.name for field in fields(Figure))
    writer.writerows(map(_inert, astuple(figure)) for figure in figures)
    return text.getvalue()


def _inert(cell: object) -> object:
    """A model's name must not become a spreadsheet's formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell


def as_plot(figures: Sequence[Figure], path: Path) -> bytes:
    """A panel for each measure: curves where it has revisions, and else a point for each group."""
    if (kind := path.suffix[1:].lower()) not in PLOT_FORMATS:
        raise UsageError("bad-usage", f"A plot's name should end in .png, .svg or .pdf, and {path} does not.")
    require_extra("study", "matplotlib", "A plot")
    from matplotlib.figure import Figure as Canvas

    known = [figure for figure in figures if figure.estimate is not None]
    measures = list(dict.fromkeys(figure.measure for figure in known))
    columns, rows = min(len(measures), _PANELS_IN_A_ROW), math.ceil(len(measures) / _PANELS_IN_A_ROW)
    canvas, image = Canvas((4 * columns, 3 * rows), layout="constrained"), io.BytesIO()
    for number, measure in enumerate(measures, 1):
        axes = canvas.add_subplot(rows, columns, number, title=measure.replace("_", " "))
        own = [figure for figure in known if figure.measure == measure]
        (_curves if own[0].revision else _points)(axes, own)
    canvas.savefig(image, format=kind)
    return image.getvalue()


def _curves(axes: Any, figures: Sequence[Figure]) -> None:
    for number, group in enumerate(dict.fromkeys(figure.group for figure in figures)):
        own = [figure for figure in figures if figure.group == group]
        places = [(figure.revision or 0) + (number - 1) / 20 for figure in own]  # equal curves stay visible
        axes.errorbar(places, [f.estimate for f in own], _reaches(own), marker="o", capsize=3, label=group)
    axes.set(xlabel="revision", xticks=sorted({f.revision or 0 for f in figures}), ylim=(-0.05, 1.05))
    axes.legend()


def _points(axes: Any, figures: Sequence[Figure]) -> None:
    groups = [figure.group.replace("$", r"\$") for figure in figures]
    axes.errorbar([f.estimate for f in figures], groups, xerr=_reaches(figures), fmt="o", capsize=3)
    axes.invert_yaxis()


def _reaches(figures: Sequence[Figure]) -> list[list[float]]:
    ends = [(figure.estimate or 0, figure.low, figure.high) for figure in figures]
    return [[0 if end[side] is None else abs((end[side] or 0) - end[0]) for end in ends] for side in (1, 2)]
