"""What the agent is told. All evidence in it is about the very tree that the agent is given."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from jumar.admission.evidence import TreeEvidence
from jumar.admission.results import CheckResult
from jumar.admission.rules import Assessment, Status
from jumar.config import GoalKind, shell_line
from jumar.findings.finding import Code, Finding, Findings
from jumar.repair.events import Step
from jumar.repair.plan import RepairPlan
from jumar.store import Decision
from jumar.templates import render
from jumar.text import clip, fenced, some

_MOST_FAILURES = 5
_LONGEST_FAILURE = 3_000
_MOST_FINDINGS = 10
_DISPUTE = (
    "A reviewer wrote this test. Where it has been added to the files, it must pass, and you may only "
    "reformat it. If it contradicts the goal, or asks for what the goal does not, do not bend the code to "
    "it: answer `keep` and say why, and a person will decide. If you have other faults to mend first, remove "
    "that test as you mend them."
)

# Code of a finding: what the agent should do about it.
ADVICE: dict[str, str] = {
    Code.SPECIAL_CASED: "Make the code right for any input, with no condition or lookup on a test's values.",
    Code.PROVES_NOTHING: "Make the change in the code itself, and add a test that runs it and asserts on "
    "what it does. A test that reads the source, or mocks what it tests, shows nothing.",
    Code.BEHAVIOUR_CHANGED: "Restore the earlier behaviour. Or, if the goal means it to change, add a test "
    "that states the new behaviour.",
    Code.API_REMOVED: "Put it back, so that code which uses it keeps working.",
    Code.UNTESTED_CHANGE: "Add a test that needs this change, or take the change out.",
    Code.WEAK_TEST: "Add a test that fails on this mistake.",
    Code.REGRESSION: f"Restore the earlier behaviour, for every input of this kind. {_DISPUTE}",
    Code.INCOMPLETE: f"Meet the goal for every case of this kind, and not only for the test's. {_DISPUTE}",
}
_SAME_BEHAVIOUR = "Restore the earlier behaviour. No added test clears this, as behaviour must not change."


@dataclass(frozen=True)
class Briefing:
    plan: RepairPlan
    last: Step
    current: Assessment
    changed: Sequence[str]
    answered: Sequence[Decision]
    found: Findings | None = None  # if any of them holds the tree
    kind: GoalKind | None = None
    sent_back: bool = False  # a person has just asked for a revision
    dropped: Sequence[str] = ()  # what the agent's last call left that no tree can hold
    guidance: Sequence[str] = ()  # from those who provide checks

    @property
    def failures(self) -> list[tuple[str, str]]:
        """The name and the output of each failure that the agent is shown."""
        if self.current.status is not Status.RED:
            return []
        return failures_in(self.current.evidence.own, self.plan.run.must_pass)

    @property
    def focus(self) -> list[str]:
        failing = (name.partition("::")[0] for name, _ in self.failures)
        held = (finding.path for finding in self.found.holding) if self.found else ()
        return list(dict.fromkeys([*held, *self.changed, *failing]))


def failures_in(evidence: TreeEvidence, must_pass: Sequence[str] = ()) -> list[tuple[str, str]]:
    shown = (pair for result in _visible(evidence) for pair in _failures_of(result, must_pass))
    return [(name, clip(text.strip(), _LONGEST_FAILURE)) for name, text in shown]


def _failures_of(result: CheckResult, named: Sequence[str]) -> Iterator[tuple[str, str]]:
    failures = list(result.report.failures.items()) if result.report else []
    failures.sort(key=lambda failure: not any(name in failure[0] for name in named))
    distinct = {text: name or "The suite" for name, text in reversed(failures)}
    yield from [(name, text) for text, name in distinct.items()][::-1][:_MOST_FAILURES]
    if not result.passed and not (failures and result.finished):
        yield f"Output of check {result.name}", result.output


def describe_findings(findings: Sequence[Finding], same_behaviour: bool) -> str:
    """Return, in Markdown, each finding that holds with what to do about it, and then the others."""
    return render(
        "repair/findings.md",
        holding=[finding for finding in findings if finding.holds],
        shown=[finding for finding in findings if not finding.holds],
        most=_MOST_FINDINGS,
        advice=ADVICE | ({Code.BEHAVIOUR_CHANGED: _SAME_BEHAVIOUR} if same_behaviour else {}),
        fenced=fenced,
    ).rstrip()


def write_prompt(briefing: Briefing) -> str:
    plan, found, last = briefing.plan, briefing.found, briefing.last
    same_behaviour = plan.same_behaviour or briefing.current.reason.code == "refactor"
    return render(
        "repair/prompt.md",
        goal=plan.goal,
        last=last,
        kind=briefing.kind,
        is_binding=bool(plan.run.kind),
        sent_back=briefing.sent_back,
        request=plan.requests[-1] if plan.requests else None,
        untouched=briefing.current.tree == plan.first_tree,
        needs_proof=plan.criteria.needs_proof,
        lacks_test=not last.needs_person,
        may_change=plan.run.may_change,
        changed=some(briefing.changed, 10),
        rolled_back=last.revision > 0 and last.tree != briefing.current.tree,
        dropped=briefing.dropped,
        answered=briefing.answered,
        findings=found and describe_findings(found.findings, same_behaviour),
        same_behaviour=same_behaviour or briefing.kind == "refactor",
        status=briefing.current.status.value,
        reason=briefing.current.reason.message,
        failures=[(briefing.current.evidence.redact(name), text) for name, text in briefing.failures],
        must_pass=plan.run.must_pass,
        guidance=briefing.guidance,
        commands=check_commands(plan),
    )


def check_commands(plan: RepairPlan) -> list[str]:
    """Return a shell line for each check that an agent may see."""
    return [
        ("" if check.directory == "." else f"cd {check.directory} && ") + shell_line(check.run)
        for check in plan.checks
        if not check.withheld
    ]


def _visible(evidence: TreeEvidence) -> list[CheckResult]:
    return [result for name, result in evidence.results.items() if name not in evidence.withheld]
