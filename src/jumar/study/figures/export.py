"""A finished study's figures and comparisons as CSV and as a plot."""

import csv
import io
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any

from jumar.errors import UsageError, require_extra
from jumar.stats import shown_p
from jumar.study.figures.estimates import ArmComparison, Figure
from jumar.study.report import StudyDetails

PLOT_FORMATS = ("png", "svg", "pdf")
_PAGE_WIDTH, _PANEL_WIDTH, _PANEL_HEIGHT, _LETTER_WIDTH = 18, 3.4, 3, 0.07  # inches


def as_csv(found: StudyDetails) -> str:
    rows = [asdict(figure) for figure in found.figures]
    for each in found.comparisons:
        tested = {"total": None, "of": None, "against": each.against, "p": each.p, "p_holm": each.p_holm}
        rows.append(asdict(_difference(found, each)) | tested)
    text = io.StringIO()
    columns = [*(field.name for field in fields(Figure)), "against", "p", "p_holm"]
    writer = csv.DictWriter(text, columns, lineterminator="\n")
    writer.writeheader()
    writer.writerows({column: _escaped(cell) for column, cell in row.items()} for row in rows)
    return text.getvalue()


def _difference(found: StudyDetails, of: ArmComparison) -> Figure:
    measure, is_share = f"{of.measure}_difference", found.is_share(of.measure)
    return Figure(of.group, measure, None, 0, 0, of.difference, of.low, of.high, is_share)


def _escaped(cell: object) -> object:
    """Return the cell so that no spreadsheet takes it, such as a model's name, for a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell


def as_plot(found: StudyDetails, path: Path) -> bytes:
    """Return a panel for each measure: curves where it has revisions, and else a point for each group."""
    if (kind := path.suffix[1:].lower()) not in PLOT_FORMATS:
        raise UsageError("bad-usage", f"A plot's name should end in .png, .svg or .pdf, and {path} does not.")
    require_extra("study", "matplotlib", "A plot")
    from matplotlib.figure import Figure as Canvas

    panels, image = _panels(found), io.BytesIO()
    width = _PANEL_WIDTH + _LETTER_WIDTH * max(len(each.group) for own in panels.values() for each in own)
    columns = min(len(panels), max(1, int(_PAGE_WIDTH / width)))
    rows = math.ceil(len(panels) / columns)
    canvas = Canvas((width * columns, _PANEL_HEIGHT * rows + 0.4), layout="constrained")
    canvas.suptitle(f"{found.design} Bars are 95% intervals.".strip())
    arms = list(dict.fromkeys(figure.group for figure in found.figures))
    for number, (name, own) in enumerate(panels.items(), 1):
        axes = canvas.add_subplot(rows, columns, number, title=name.replace("_", " "))
        if own[0].revision:
            _curves(axes, own, arms)
        else:
            _points(axes, own)
    curves = {
        label: handle
        for axes in canvas.axes
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    if curves:  # one legend below the panels, where it covers no curve
        canvas.legend(curves.values(), curves, loc="outside lower center", ncols=len(curves))
    canvas.savefig(image, format=kind)
    return image.getvalue()


def _panels(found: StudyDetails) -> dict[str, list[Figure]]:
    panels: defaultdict[str, list[Figure]] = defaultdict(list)
    for figure in found.figures:
        panels[figure.measure] += [figure] if figure.estimate is not None else []
    for each in found.comparisons:
        label = f"{each.group}, p (Holm) {shown_p(each.p_holm)}"
        panels[f"{each.measure}, less {each.against}"].append(replace(_difference(found, each), group=label))
    return {name: own for name, own in panels.items() if own}


def _curves(axes: Any, figures: Sequence[Figure], arms: Sequence[str]) -> None:
    """Draw each arm's curve. An arm has one colour in every panel, whichever arms it shows."""
    for number, group in enumerate(arms):
        if not (own := [figure for figure in figures if figure.group == group]):
            continue
        places = [(figure.revision or 0) + (number - 1) / 20 for figure in own]  # equal curves stay visible
        style = {"marker": "o", "capsize": 3, "color": f"C{number}", "label": group}
        axes.errorbar(places, [f.estimate for f in own], _error_bars(own), **style)
    last = max(figure.revision or 0 for figure in figures)
    axes.set(xlabel="revision", xlim=(0.7, last + 0.3), ylim=(-0.05, 1.05))
    axes.locator_params("x", integer=True, min_n_ticks=1)
    axes.yaxis.set_major_formatter("{x:.0%}")


def _points(axes: Any, figures: Sequence[Figure]) -> None:
    groups = [figure.group.replace("$", r"\$") for figure in figures]
    axes.axvline(0, color="grey", linewidth=0.5)  # with zero in view, no small gap looks large
    axes.errorbar([f.estimate for f in figures], groups, xerr=_error_bars(figures), fmt="o", capsize=3)
    axes.set_ylim(len(groups) - 0.5, -0.5)
    if figures[0].is_share:
        axes.xaxis.set_major_formatter(lambda share, _: f"{share * 100:.3g}%")


def _error_bars(figures: Sequence[Figure]) -> list[list[float]]:
    ends = [(figure.estimate or 0, figure.low, figure.high) for figure in figures]
    return [[0 if end[side] is None else abs((end[side] or 0) - end[0]) for end in ends] for side in (1, 2)]
