"""Writes the projection anew from the sketch, to see how much of its behaviour the sketch alone conveys."""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from jumar.agents.protocol import Agent
from jumar.config import Caps
from jumar.errors import Abstention, Rejection
from jumar.records.outputs import is_whole
from jumar.runs.lifecycle import Ending
from jumar.sketch import Case, CaseFile, Sketch, SketchContext
from jumar.sketch.advancing import known_cases
from jumar.sketch.events import Attempt, Roles, not_checked
from jumar.sketch.gate.runner import CaseOutcome, ProjectionRunner, failed_ids, with_replies
from jumar.sketch.method import SketchCommand, SketchRun
from jumar.sketch.report import LostRule, RegenerateDetails, WithheldScore
from jumar.sketch.roles.developer import DeveloperBrief, call_developer
from jumar.sketch.spec.lineage import Lineage
from jumar.sketch.turns import start_or_continue
from jumar.store import Result, Watcher, unwatched
from jumar.text import count, some
from jumar.verdict import Reason

CALLS = 3  # to get something that loads; no case is ever shown, so more would teach it nothing


class Rebuilder:
    """Has the Developer write projections from nothing. Each session counts its calls from the first."""

    def __init__(self, run: SketchRun, sketch: Sketch, *, checks_project: bool = False) -> None:
        self._run, self._sketch, self._checks_project = run, sketch, checks_project
        self._revision = 0

    def rebuild(
        self, cases: Iterable[Case], examples: Sequence[Case] = ()
    ) -> tuple[Sketch, list[CaseOutcome]]:
        """Return the sketch with new code that loads, and that code's outcomes on the cases."""
        run, brief = self._run, DeveloperBrief(examples=examples)
        base = draft = self._sketch.with_projection(None)
        for _ in range(CALLS):
            self._revision += 1
            result = call_developer(run, base, draft, brief, self._revision)
            if question := result.question:
                raise Rejection(
                    "sketch-unclear", f"From the sketch alone, the Developer must ask: {question}"
                )
            brief.rejection = result.rejection
            if result.candidate:
                draft = result.candidate
                new = self._documented(draft)
                with run.runner.gate(new) as gate:
                    broken = gate.load_error()
                    outcomes = [] if broken else list(gate.run(cases))
                if not broken:
                    self._record(new, failed_ids(outcomes))
                    return new, outcomes
                problem = f"The projection does not load: {broken}{result.remark}"
                brief.rejection = Reason("does-not-load", problem)
            run.record_attempt(Attempt(sketch=base.name, revision=self._revision, rejection=brief.rejection))
        why = brief.rejection.message if brief.rejection else ""
        raise Abstention(
            "no-projection", f"In {CALLS} calls the Developer wrote no projection that runs. {why}"
        )

    def _record(self, new: Sketch, failed: list[str]) -> None:
        run = self._run
        harm = run.project.harm(self._sketch, new) if self._checks_project and not failed else None
        tree = new.trees.keep(run.journal.run, new.tree)
        run.record_attempt(
            Attempt(sketch=new.name, revision=self._revision, tree=tree, failed=failed, rejection=harm)
        )

    def _documented(self, new: Sketch) -> Sketch:
        """Put back the docstrings of a projection that is part of a file. The Developer did not see them."""
        old = self._sketch
        paths = (path for path in old.settings.parts if path in old.files and path in new.files)
        return new.edited({path: new.part(path).documented_as(old.part(path)) for path in paths})


def regenerate(
    workshop: SketchContext,
    name: str,
    roles: Roles | None = None,
    *,
    apply: bool = False,
    cases: Path | None = None,
    examples: Sequence[Case] = (),
    agent: Agent | None = None,
    caps: Caps | None = None,
    watch: Watcher = unwatched,
) -> Result:
    """Write the projection anew. It replaces the working one only with `apply`, and if it lost nothing.

    `cases` are withheld: they give a score, decide nothing and are not stored.
    """
    sketch, withheld = workshop.read(name), None
    if cases:
        workshop.require_unseen(sketch, cases)
        withheld = list(CaseFile.of(sketch, cases))

    def work(run: SketchRun) -> Ending:
        run.details = RegenerateDetails(applied=False, reviewed=run.reviewer is not None)
        Lineage(sketch).require_whole()
        rebuilder = Rebuilder(run, sketch, checks_project=True)
        new, outcomes = rebuilder.rebuild(sketch.enforced.values(), examples)
        run.details = found = _compared(run, sketch, new, outcomes)
        if withheld is not None:
            run.details = found = found.model_copy(update={"withheld": _score(run, sketch, new, withheld)})
        if failed := [f"{each.id} ({some(each.fields)})" if each.fields else each.id for each in found.lost]:
            known = f"{len(failed):,} of {count(found.total, 'known case')}"
            raise Rejection("rules-lost", f"Code from the sketch alone fails {known}: {some(failed)}.")
        if harm := run.project.harm(sketch, new):
            raise Rejection(harm.code, harm.message)
        run.details = found = found.model_copy(update={"not_checked": not_checked(run.journal)})
        if apply:
            _require_no_worse(run.runner, sketch, new, known_cases(workshop, name))
            run.history.write(run.journal, sketch, with_replies(new, outcomes), "regenerated")
            run.details = found.model_copy(update={"applied": True, "files": new.projection})
        tested = f"passes {count(found.passed, 'known case')}" if outcomes else "loads; no case is known yet"
        return run.admit("green", f"Code from the sketch alone {tested}.")

    command = SketchCommand("regenerate", workshop, work, ["reviewer", "runner", "agent"], agent, cases)
    return start_or_continue(command, name, roles, caps, watch, apply=apply)


def _require_no_worse(runner: ProjectionRunner, old: Sketch, new: Sketch, cases: Iterable[Case]) -> None:
    """Raise `Rejection` if the new projection fails a case that the old one passes."""
    with runner.gate(new) as gate:
        failing = [outcome.case for outcome in gate.run(cases) if not outcome.passed]
    if lost := [outcome.case.id for outcome in runner.run(old, failing) if outcome.passed]:
        raise Rejection("rules-lost", f"The new code fails what yours passes, so yours stays: {some(lost)}.")


def _score(run: SketchRun, old: Sketch, new: Sketch, cases: Sequence[Case]) -> WithheldScore:
    outcomes = run.runner.run(new, cases)
    return WithheldScore(
        passed=sum(outcome.passed for outcome in outcomes),
        total=len(outcomes),
        yours=sum(outcome.passed for outcome in run.runner.run(old, cases)),
        fields=Counter(field for outcome in outcomes for field in _differing(new, outcome)),
    )


def _differing(sketch: Sketch, outcome: CaseOutcome) -> list[str]:
    """Return the output's fields that differ from the expected ones, if both have fields."""
    if outcome.output is None or is_whole(outcome.case.checked) or is_whole(outcome.output):
        return []
    return list(sketch.comparison.differences(outcome.case.checked, outcome.output))


def _compared(run: SketchRun, old: Sketch, new: Sketch, outcomes: list[CaseOutcome]) -> RegenerateDetails:
    """Return the details of the new code. A case is lost if it fails, or the reviewer doubts its output."""
    passing = [outcome for outcome in outcomes if outcome.passed]
    reviewed = [outcome for outcome in passing if old.archive.holds(outcome.case)]
    doubts = run.reviewer.review(new, reviewed) if run.reviewer else []
    doubted = {doubt["id"]: [f"review: {doubt['reason']}"] for doubt in doubts}
    lost = [
        LostRule(
            id=outcome.case.id,
            rule=outcome.case.rule,
            clauses=old.archive.entries[key].clauses if key in old.archive.entries else [],
            problems=problems,
            fields=_differing(new, outcome),
        )
        for key, outcome in zip(old.enforced, outcomes, strict=True)
        if (problems := outcome.problems or doubted.get(outcome.case.id))
    ]
    return RegenerateDetails(
        applied=False,
        reviewed=run.reviewer is not None,
        passed=len(passing),
        total=len(outcomes),
        lost=lost,
        projection=new.tree,
        replaces=old.trees.keep(run.journal.run, old.tree),
        diff=old.trees.diff(old.tree, new.tree),
    )
