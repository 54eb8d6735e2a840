"""The units that a study has measured: each as a row, and all as figures while the study is unfinished."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from jumar.runs.blocks import Page, Span, Table, Text
from jumar.study.events import UnitMeasured
from jumar.study.figures.estimates import Figure
from jumar.study.plan import Kind, StudyPlan
from jumar.study.repairs import evidence, revisions, verifiers
from jumar.study.repairs.trials import Arm, State
from jumar.study.report import SketchRow
from jumar.study.sketch import study as sketch

_Values = Mapping[str, Any]


def figures_so_far(plan: StudyPlan, units: Sequence[UnitMeasured]) -> list[Figure]:
    """Return the figures without intervals, which take too long to work out at each refresh of a page."""
    rows = [unit.values | {"task": "", "seed": 0} for unit in units]  # one cluster, so nothing to resample
    match plan.kind:
        case "revisions":
            found = revisions.summarise([*map(revisions.RevisionsRow.model_validate, rows)], plan.revisions)
        case "evidence":
            found = evidence.summarise([*map(evidence.EvidenceRow.model_validate, rows)])
        case "verifiers":
            found = verifiers.summarise([*map(verifiers.VerifierRow.model_validate, rows)])
        case "sketch":
            found = sketch.summarise([*map(SketchRow.model_validate, rows)])
    return [replace(each, low=None, high=None) for each in found.figures]


def unit_table(kind: Kind, units: Page[UnitMeasured]) -> Table:
    title, cells_of = _KINDS[kind]
    cells = [cells_of(unit.values) for unit in units.items]
    rows = [[unit.unit, *own.values()] for unit, own in zip(units.items, cells, strict=True)]
    return Table(["Unit", *cells[0]], rows, title, page=units)


def _path(arm: Arm, states: Sequence[State]) -> Span:
    return Span(" ".join("✓" if state.right else "✗" for state in states), link=f"/runs/{arm.run}")


def _revisions(values: _Values) -> dict[str, Text]:
    arms = revisions.RevisionsRow.model_validate(values).arms
    return {name: _path(arm, arm.states[1:]) for name, arm in arms.items()}


def _evidence(values: _Values) -> dict[str, Text]:
    arms = evidence.EvidenceRow.model_validate(values).conditions
    return {name: _path(arm, arm.attempts) for name, arm in arms.items()}


def _verifiers(values: _Values) -> dict[str, Text]:
    programs = verifiers.VerifierRow.model_validate(values).programs
    scores = {name: ", ".join(f"{each.scores[name]:.0%}" for each in programs) for name in programs[0].scores}
    return {"Programs": " ".join("✓" if each.right else "✗" for each in programs), **scores}


def _sketch(values: _Values) -> dict[str, Text]:
    arms = SketchRow.model_validate(values).arms
    return {name: f"{own['withheld_passes']} / {own['calls']}" for name, own in arms.items()}


_KINDS: dict[Kind, tuple[str, Callable[[_Values], dict[str, Text]]]] = {
    "revisions": ("Each task: right (✓) or wrong (✗) after each revision", _revisions),
    "evidence": ("Each program: right (✓) or wrong (✗) after its revision", _evidence),
    "verifiers": ("Each task: its right (✓) and wrong (✗) programs, and each verifier's scores", _verifiers),
    "sketch": ("Each order: withheld cases passed / calls", _sketch),
}
