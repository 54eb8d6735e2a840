"""Counts the results and the costs of one arm."""

import ast
from collections.abc import Sequence
from dataclasses import dataclass

from jumar.agents.calls import AgentCalled, total_usage
from jumar.sketch import Case, Sketch
from jumar.sketch.events import Attempt, Consulted
from jumar.sketch.gate.runner import ProjectionRunner
from jumar.store import E, Journal
from jumar.study.repairs.tasks import is_python
from jumar.usage import Usage

_DECISIONS = (ast.If, ast.IfExp, ast.For, ast.While, ast.BoolOp)


@dataclass(frozen=True)
class Round:
    """The calls for one generation, of which all but the first are extra repairs."""

    journal: Journal
    first_revision: int
    case: str | None  # the one that it is about
    guards: bool = True  # whether its other cases were passed before, so that failing one is a regression

    @property
    def regressions(self) -> int:
        first = (each for each in self.journal.read(Attempt) if each.revision == self.first_revision)
        return sum(case != self.case for attempt in first for case in attempt.failed) if self.guards else 0


@dataclass(frozen=True)
class ArmResult:
    sketch: Sketch
    rounds: Sequence[Round]
    runtime: Usage
    stopped: str | None = None  # the reason's code, where it never came to its last case

    def read(self, kind: type[E]) -> list[E]:
        journals = {each.journal.run: each.journal for each in self.rounds}
        return [event for journal in journals.values() for event in journal.read(kind)]


def measures(
    arm: ArmResult, runner: ProjectionRunner, visible: Sequence[Case], withheld: Sequence[Case]
) -> dict[str, int | None]:
    """Return the arm's counts, with None for the tokens of a role that was called and reported none."""
    sketch, calls = arm.sketch, arm.read(AgentCalled)
    passed = [outcome.passed for outcome in runner.run(sketch, [*visible, *withheld])]
    code = sketch.texts(sketch.projection)
    changes = (sketch.trees.line_counts(call.given, call.tree) for call in calls)
    parsed = (ast.parse(text) for path, text in code.items() if path.endswith(".py") and is_python(text))
    reviews = sum((each.usage for each in arm.read(Consulted)), Usage())
    costs = {"developer": total_usage(calls), "reviewer": reviews, "runtime": arm.runtime}
    return {
        "visible_passes": sum(passed[: len(visible)]),
        "withheld_passes": sum(passed[len(visible) :]),
        "calls": len(calls),
        **{f"{role}_tokens": usage.tokens or (None if usage.calls else 0) for role, usage in costs.items()},
        "extra_repairs": len(calls) - len(arm.rounds),
        "regressions": sum(each.regressions for each in arm.rounds),
        "churn": sum(sum(lines) for change in changes for lines in change.values()),
        "lines": sum(bool(line.strip()) for text in code.values() for line in text.splitlines()),
        "decision_nodes": sum(isinstance(node, _DECISIONS) for tree in parsed for node in ast.walk(tree)),
    }
