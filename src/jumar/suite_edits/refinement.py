"""The gate's refinement for edits to the suite."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import inf

from jumar.admission.gate import Gate
from jumar.admission.rules import Assessment, Status
from jumar.findings.finding import Policy

BUDGETS = 10  # the default time, as a multiple of that for findings, since half a comparison is of no use


@dataclass(frozen=True)
class AcceptEdits:
    """Gives a candidate whose edits are accepted the status that it would have without them."""

    policy: Policy
    may_change: Sequence[str] = ()
    seconds_left: Callable[[], float] = lambda: inf  # of a run that must end by a certain time

    def __call__(self, gate: Gate, assessment: Assessment) -> Assessment:
        evidence = assessment.evidence
        if assessment.status is not Status.SUITE_CHANGE or not evidence.change.scoped:
            return assessment
        # Their parsers are slow to import.
        from jumar.findings.experiments import Experiments
        from jumar.suite_edits.review import Reviewer

        def experiments() -> Experiments:
            seconds = self.policy.budget(evidence.own.executions[0].seconds)
            seconds *= BUDGETS if self.policy.seconds is None else 1
            return Experiments(
                gate, max(min(seconds, self.seconds_left()), 0), unconfined=self.policy.unconfined
            )

        review = Reviewer(gate, assessment, self.may_change, experiments).review()
        change = replace(evidence.change, edits=[], scoped=()) if review.accepted else evidence.change
        return gate.apply_rules(replace(evidence, change=change, review=review))
