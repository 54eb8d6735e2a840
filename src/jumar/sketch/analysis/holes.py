"""Finds gaps in a sketch: inputs on which projections that were made from it independently disagree."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

from jumar.agents.protocol import Agent
from jumar.config import Caps
from jumar.errors import Abstention, Escalation, UsageError
from jumar.findings.variation import Input, simpler, variations
from jumar.records.outputs import RAISES, RETURNS, is_whole, stated
from jumar.runs.lifecycle import Ending
from jumar.sketch import CaseFile, Sketch, SketchContext
from jumar.sketch.advancing import known_cases
from jumar.sketch.analysis.regeneration import Rebuilder
from jumar.sketch.cases.case import Case, FieldComparison, digest
from jumar.sketch.decisions.proposals import raise_case
from jumar.sketch.events import Roles
from jumar.sketch.gate.runner import CaseOutcome, SketchGate, failed_ids
from jumar.sketch.method import SketchCommand, SketchRun
from jumar.sketch.report import Hole, HolesDetails
from jumar.sketch.spec.clauses import clauses_of
from jumar.sketch.turns import start_or_continue
from jumar.store import Result, Watcher, unwatched
from jumar.text import count, last_line

MAX_SEEDS = 200
MAX_HOLES = 5  # more would mostly be the same gap again
MAX_SHRINKS = 200
MAX_SIMPLER = 2_000  # of one input


@dataclass(frozen=True)
class Ensemble:
    """Independent projections of one sketch, which are run on the same inputs and compared."""

    gates: Sequence[SketchGate]
    fields: set[str]  # those that some case checks; no other is compared
    comparison: FieldComparison
    _outcomes: dict[str, list[CaseOutcome]] = field(default_factory=dict)  # shrinking repeats inputs

    def ask(self, given: Input) -> list[CaseOutcome]:
        if (key := digest(given)) not in self._outcomes:
            case = Case(id=f"hole-{key[:6]}", input=given)
            self._outcomes[key] = [next(gate.run([case])) for gate in self.gates]
        return self._outcomes[key]

    def split(self, given: Input) -> tuple[tuple[int, bool], ...] | None:
        """Return each projection's side in a disagreement, and whether it fails. None if all agree."""
        answers = [self.answer(outcome) for outcome in self.ask(given)]
        sides = [next(n for n, other in enumerate(answers) if self._agree(each, other)) for each in answers]
        return tuple((side, answers[side] is None) for side in sides) if any(sides) else None

    def answer(self, outcome: CaseOutcome) -> dict[str, Any] | None:
        """Return the fields of the output that are compared, or None if there is no output."""
        output = outcome.output
        if output is None or is_whole(output) or self.fields <= {RETURNS, RAISES}:
            return output
        return {key: value for key, value in output.items() if key in self.fields}

    def shrink(self, given: Input) -> Input:
        """Return a simpler input on which the projections disagree in the same way."""
        split, pending = self.split(given), _smallest_first(given)
        for _ in range(MAX_SHRINKS):
            if (smaller := next(pending, None)) is None:
                break
            if self.split(smaller) == split:
                given, pending = smaller, _smallest_first(smaller)
        return given

    def disputed(self, inputs: Sequence[tuple[str, Input]]) -> list[Input]:
        """Return one shrunk input for each way of disagreeing."""
        first: dict[object, Input] = {}
        for varied, given in inputs:
            if len(first) < 4 * MAX_HOLES and (split := self.split(given)):
                first.setdefault((varied, split), given)
        return list({digest(small): small for small in map(self.shrink, first.values())}.values())

    def _agree(self, one: dict[str, Any] | None, other: dict[str, Any] | None) -> bool:
        if one is None or other is None:
            return one is other
        return one.keys() == other.keys() and not self.comparison.differences(one, other)


def holes(
    workshop: SketchContext,
    name: str,
    cases: Path | None = None,
    roles: Roles | None = None,
    *,
    projections: int = 3,
    inputs: int = 500,
    agent: Agent | None = None,
    caps: Caps | None = None,
    watch: Watcher = unwatched,
) -> Result:
    """Raise a `failure` decision for each input on which new projections disagree. No file changes."""
    sketch = workshop.read(name)
    if cases:
        workshop.require_unseen(sketch, cases)
    given = CaseFile.of(sketch, cases) if cases else known_cases(workshop, name)
    seeds = [
        *sketch.archive.active.values(),
        *islice(given or (each.case for each in sketch.known.guarded.values()), MAX_SEEDS),
    ]
    if not seeds:
        raise UsageError("no-cases", f"{name} has no known input to vary. Give some with --cases.")

    def work(run: SketchRun) -> Ending:
        run.details = HolesDetails(holes=[])
        usable = _projections(run, sketch, projections)
        tried = list(islice(variations([case.input for case in seeds], _numbers(sketch.text)), inputs))
        run.journal.note(f"Trying {count(len(tried), 'input')}")
        gates = [run.enter_context(run.runner.gate(each)) for each in usable]
        ensemble = Ensemble(gates, {name for case in seeds for name in case.checked}, sketch.comparison)
        found = _raise_all(run, sketch, ensemble, ensemble.disputed(tried))
        run.details = HolesDetails(holes=found, projections=len(usable), inputs=len(tried))
        scope = f"{len(usable)} projections on {count(len(tried), 'input')}"
        if not found:
            return run.admit("no-holes", f"No gap shows in {scope}.")
        run.details = run.details.model_copy(update={"decision": found[0].decision})
        raise Escalation("holes-found", f"Found {count(len(found), 'gap')} in the sketch, by {scope}.")

    command = SketchCommand("holes", workshop, work, ["runner", "agent"], agent, cases)
    return start_or_continue(command, name, roles, caps, watch, projections=projections, inputs=inputs)


def _projections(run: SketchRun, sketch: Sketch, number: int) -> list[Sketch]:
    """Return the working projection, and those of `number` new ones that pass the archive."""
    rebuilder = Rebuilder(run, sketch)
    rebuilt = [rebuilder.rebuild(sketch.archive.active.values()) for _ in range(number)]
    usable = [new for new, outcomes in rebuilt if not failed_ids(outcomes)]
    with run.runner.gate(sketch) as gate:
        usable = usable if gate.load_error() else [sketch, *usable]
    if len(usable) < 2:
        advice = "`jumar sketch regenerate` shows what new code fails."
        raise Abstention("too-few-projections", f"Too few projections pass the archive to compare. {advice}")
    return usable


def _raise_all(run: SketchRun, sketch: Sketch, ensemble: Ensemble, disputed: list[Input]) -> list[Hole]:
    dismissed = [each.case.input for each in sketch.known.having("dismissed")]
    dismissed += [each.event.case.input for each in run.history.unfiled() if each.event.choice == "dismiss"]
    found = []
    for given in [each for each in disputed if each not in dismissed][:MAX_HOLES]:
        outcomes = ensemble.ask(given)
        results = [
            last_line(each.error) if each.error else stated(ensemble.answer(each)) for each in outcomes
        ]
        answers = list({digest(answer): answer for answer in results}.values())
        decision = raise_case(run, sketch, outcomes[0], "holes", answers)
        found.append(Hole(input=given, outputs=answers, decision=decision.id))
    return found


def _smallest_first(given: Input) -> Iterator[Input]:
    """Yield simpler inputs, so that the tries go to dropping whole items before letters of a text."""
    return iter(sorted(islice(simpler(given), MAX_SIMPLER), key=lambda each: len(str(each))))


def _numbers(text: str) -> list[float]:
    """Return the first numbers in the sketch's clauses, which are likely to be its boundaries."""
    found = re.findall(r"\d{1,15}(?:\.\d+)?", " ".join(clause.text for clause in clauses_of(text)))
    return [float(number) if "." in number else int(number) for number in dict.fromkeys(found)][:20]
