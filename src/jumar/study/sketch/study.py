"""The sketch method against its two controls and spec-first, with fixed answers in place of a person."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from jumar.config import parse_toml
from jumar.errors import UsageError
from jumar.runs.context import Context
from jumar.sketch.cases.case import Case, digest
from jumar.sketch.cases.files import CaseFile
from jumar.sketch.spec.definition import FOLDER, Sketch, SketchSettings
from jumar.study.figures.estimates import Samples, compare, figure
from jumar.study.loop import measure_units
from jumar.study.plan import StudyPlan, StudyRun
from jumar.study.report import SketchRow, StudyDetails
from jumar.study.sketch.arms import open_arms
from jumar.workspace.trees import Trees


@dataclass(frozen=True)
class Inputs:
    files: dict[str, bytes]  # the first sketch and its anchors, with no projection and no archive
    learned: list[Path]  # the projection and the archive, where the user has them
    cases: list[Case]
    withheld: list[Case]
    specification: str

    @classmethod
    def read(cls, context: Context, plan: StudyPlan) -> "Inputs":
        text_path, settings_path = (f"{FOLDER}/{plan.sketch}/{name}" for name in ("SKETCH.md", "sketch.toml"))
        root, checkout = context.root, context.checkout
        if not ((root / text_path).is_file() and (root / settings_path).is_file()):
            raise UsageError("no-sketch", f"{text_path} or its sketch.toml is missing from {root}.")
        settings = parse_toml(SketchSettings, (root / settings_path).read_bytes(), settings_path)
        paths = checkout.trees.files(checkout.snapshot()) if checkout else _files_below(root)
        anchors = [path for path in paths if settings.is_anchor(path) or settings.is_predicate(path)]
        if seen := {plan.tasks, plan.withheld, plan.specification} & {root / path for path in anchors}:
            raise UsageError("cases-visible", f"{seen.pop()} is an anchor, so the Developer would see it.")
        files = {path: (root / path).read_bytes() for path in (text_path, settings_path, *sorted(anchors))}
        learned = [root / FOLDER, *(root / path for path in paths if settings.is_projection(path))]
        cases, withheld = _cases(plan, files)
        rules = "".join(f"- {rule}\n" for rule in dict.fromkeys(case.rule for case in cases) if rule)
        given = plan.specification
        whole = given.read_bytes() if given else files[text_path] + f"\n{rules}".encode()
        return cls(files, learned, cases, withheld, whole.decode("utf-8-sig", errors="replace"))

    @property
    def digest(self) -> str:
        cases = [[case.model_dump() for case in each] for each in (self.cases, self.withheld)]
        return digest({path: data.hex() for path, data in self.files.items()}, cases, self.specification)


def study(run: StudyRun) -> StudyDetails:
    inputs = Inputs.read(run.context, run.plan)
    units = {f"order {seed}": partial(_measure, run, inputs, seed) for seed in range(run.plan.seeds)}
    generations = 1 + sum(bool(case.rule) for case in inputs.cases)
    calls_in_an_order = 3 * generations + 1  # the fourth arm, spec-first, generates once
    rows = measure_units(run, SketchRow, units, likely_calls=len(units) * calls_in_an_order)
    sizes = {"visible": len(inputs.cases), "withheld": len(inputs.withheld)}
    return summarise(rows).model_copy(update=sizes)


def summarise(rows: Sequence[SketchRow]) -> StudyDetails:
    arms = rows[0].arms
    seen = {measure: {arm: _known(rows, arm, measure) for arm in arms} for measure in arms["method"]}
    figures = [figure(arm, name, seen[name][arm], is_share=False) for name in seen for arm in seen[name]]
    comparisons = compare({name: seen[name] for name in ("withheld_passes", "calls")}, "method")
    return StudyDetails(figures=figures, comparisons=comparisons, orders=list(rows))


def _known(rows: Sequence[SketchRow], arm: str, measure: str) -> Samples:
    return [(str(row.seed), value) for row in rows if (value := row.arms[arm][measure]) is not None]


def _measure(run: StudyRun, inputs: Inputs, seed: int) -> SketchRow:
    """Run the four arms under one reveal order. That of seed 0 is the file's own."""
    cases = random.Random(seed).sample(inputs.cases, len(inputs.cases)) if seed else inputs.cases
    with open_arms(run, inputs.files, inputs.learned, f"order-{seed}") as arms:
        return arms.measure(seed, cases, inputs.withheld, inputs.specification.encode())


def _cases(plan: StudyPlan, files: Mapping[str, bytes]) -> tuple[list[Case], list[Case]]:
    """Return the visible and the withheld cases, read as `sketch advance` would for the first sketch."""
    with TemporaryDirectory() as folder:  # bad cases must leave no store behind
        trees = Trees(Path(folder, "trees.git"))
        first = Sketch.read(trees, trees.edit(trees.empty, files), plan.sketch or "")
        cases = list(CaseFile.of(first, plan.tasks))
        withheld = list(CaseFile.of(first, plan.withheld)) if plan.withheld else []
    revealed = {digest(case.input): case.id for case in cases}
    for case in withheld:
        if twin := revealed.get(digest(case.input)):
            problem = f"{case.id} is not withheld: {twin} in {plan.tasks} has the same input"
            raise UsageError("bad-cases", f"{plan.withheld}: {problem}. Remove one of them.")
    return cases, withheld


def _files_below(root: Path) -> list[str]:
    paths = (path.relative_to(root).as_posix() for path in root.rglob("*") if path.is_file())
    return [path for path in paths if not path.startswith(".jumar/")]
