"""The sketch method against its two controls and spec-first, with frozen decisions for a person."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from pydantic import BaseModel

from jumar.config import parse_toml
from jumar.errors import UsageError
from jumar.project import Project
from jumar.sketch.casefiles import CaseFile
from jumar.sketch.cases import Case, digest
from jumar.sketch.compare import Comparison
from jumar.sketch.definition import FOLDER, SketchSettings
from jumar.study.estimates import Findings, compare, figure
from jumar.study.lab import Lab
from jumar.study.plan import Plan
from jumar.study.sketch_arms import open_arms
from jumar.study.sketch_measures import measures
from jumar.usage import Usage


@dataclass(frozen=True)
class Inputs:
    files: dict[str, bytes]  # the first sketch and its anchors, with no projection and no archive
    cases: list[Case]
    withheld: list[Case]
    specification: str

    @classmethod
    def read(cls, project: Project, plan: Plan) -> "Inputs":
        text_path, settings_path = (f"{FOLDER}/{plan.sketch}/{name}" for name in ("SKETCH.md", "sketch.toml"))
        root, checkout = project.root, project.checkout
        if not ((root / text_path).is_file() and (root / settings_path).is_file()):
            raise UsageError("no-sketch", f"{text_path} or its sketch.toml is missing from {root}.")
        settings = parse_toml(SketchSettings, (root / settings_path).read_bytes(), settings_path)
        paths = checkout.trees.files(checkout.snapshot()) if checkout else _files_below(root)
        anchors = [path for path in paths if settings.is_anchor(path) or settings.is_predicate(path)]
        if seen := {plan.tasks, plan.withheld, plan.specification} & {root / path for path in anchors}:
            raise UsageError("cases-visible", f"{seen.pop()} is an anchor, so the Developer would see it.")
        files = {path: (root / path).read_bytes() for path in (text_path, settings_path, *sorted(anchors))}
        comparison = Comparison(settings.unordered, settings.tolerance)
        cases, withheld = (_cases(path, comparison) if path else [] for path in (plan.tasks, plan.withheld))
        rules = "".join(f"- {rule}\n" for rule in dict.fromkeys(case.rule for case in cases) if rule)
        whole = (
            plan.specification.read_bytes()
            if plan.specification
            else files[text_path] + f"\n{rules}".encode()
        )
        return cls(files, cases, withheld, whole.decode("utf-8-sig", errors="replace"))

    @property
    def digest(self) -> str:
        cases = [[case.model_dump() for case in each] for each in (self.cases, self.withheld)]
        return digest(
            {path: content.hex() for path, content in self.files.items()}, cases, self.specification
        )


class Row(BaseModel):
    seed: int
    counterexamples: list[str]
    arms: dict[str, dict[str, int]]


def study(lab: Lab) -> Findings:
    inputs = Inputs.read(lab.project, lab.plan)
    units = {f"order {seed}": partial(_measure, lab, inputs, seed) for seed in range(lab.plan.seeds)}
    rows = lab.measure(Row, units, None)
    seen: dict[str, dict[str, Sequence[tuple[str, float]]]] = {
        measure: {arm: [(str(row.seed), row.arms[arm][measure]) for row in rows] for arm in rows[0].arms}
        for measure in rows[0].arms["method"]
    }
    figures = [figure(arm, name, seen[name][arm], is_share=False) for name in seen for arm in seen[name]]
    details = {"visible": len(inputs.cases), "withheld": len(inputs.withheld)}
    compared = {name: seen[name] for name in ("withheld_passes", "calls")}
    return Findings(
        figures, compare(compared, "method"), details | {"orders": [r.model_dump() for r in rows]}
    )


def _measure(lab: Lab, inputs: Inputs, seed: int) -> tuple[Row, Usage]:
    """The first order is the file's own."""
    cases = random.Random(seed).sample(inputs.cases, len(inputs.cases)) if seed else inputs.cases
    with open_arms(lab, inputs.files, f"order-{seed}") as arms:
        method = arms.method(cases)
        ended = {
            "method": method,
            "replay-all": arms.replay_all(),
            "sketch-rebuild": arms.sketch_rebuild(),
            "spec-first": arms.spec_first(inputs.specification, cases),
        }
        runner = arms.workshop.runner()
        values = {name: measures(arm, runner, cases, inputs.withheld) for name, arm in ended.items()}
        row = Row(seed=seed, counterexamples=[case.id for case in arms.accepted], arms=values)
        return row, sum((usage for arm in ended.values() for usage in arm.usage.values()), Usage())


def _cases(path: Path, comparison: Comparison) -> list[Case]:
    cases = list(CaseFile.checked(path, comparison))
    if undecided := [case.id for case in cases if case.expected is None]:
        raise UsageError("bad-cases", f"{path}: {undecided[0]} has no `expected`, and no person will say.")
    return cases


def _files_below(root: Path) -> list[str]:
    paths = (path.relative_to(root).as_posix() for path in root.rglob("*") if path.is_file())
    return [path for path in paths if not path.startswith(".jumar/")]
