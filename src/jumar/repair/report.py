"""What there is to say about a `run` or a `verify`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from pydantic import BaseModel

from jumar.admission.evidence import Evidence, TreeEvidence
from jumar.agents.calls import AgentCalled
from jumar.findings.finding import Effect, Finding, Findings
from jumar.repair.applied import Applied, Declined
from jumar.repair.challenge.events import Challenged, ChallengeSummary
from jumar.repair.events import Progress, Refuted, Step, revisions_of, tree_reached, tree_shown
from jumar.runs.blocks import (
    Block,
    Chart,
    Diff,
    Facts,
    Line,
    Observations,
    Output,
    Paging,
    Series,
    Span,
    Table,
    Text,
    Tone,
)
from jumar.runs.report import Details, Report, detail_blocks, diff_between
from jumar.runs.review import Marks, Review
from jumar.store import Decision, Event
from jumar.suite_edits.events import SuitesCompared
from jumar.text import count, one_line, printable, redact, some
from jumar.verdict import Verdict

NO_FINDINGS: Mapping[str, list[object]] = {"findings": [], "effects": []}
_MOST_FILES = 12
_MOST_SUITE_FILES = 500


class CheckSummary(BaseModel):
    name: str
    command: str
    passed: bool
    exit_code: int | None
    results: str  # "test by test" or "exit code only"
    runner: str | None
    tests: dict[str, int] | None  # how many passed, failed and were skipped
    seconds: float


class SuiteChanges(BaseModel):
    additions: list[str] = []
    edits: list[str] = []
    allowed: list[str] = []


class Expectation(BaseModel):
    test: str
    old: str
    new: str


class RepairDetails(Details):
    """A run that was halted has only `revisions`, `start` and `decision`, and no findings."""

    revisions: int = 0
    start: str = ""
    goal: str = ""
    kind: str | None = None
    agents: list[str] = []
    suite: str = ""
    sandbox: str = ""
    changed: list[str] = []
    checks: list[CheckSummary] = []
    red_to_green: list[str] = []
    flaky: list[str] = []
    suite_changes: SuiteChanges = SuiteChanges()
    expectations: list[Expectation] = []
    findings: list[Finding] = []
    effects: list[Effect] = []
    challenger: ChallengeSummary | None = None
    not_checked: list[str] = []
    risks: list[str] = []
    partial: bool = False  # whether a rejected run offers its best checkpoint


class VerifyReport(Report[RepairDetails]):
    details_type = RepairDetails

    @staticmethod
    def events() -> list[type[Event]]:
        return [AgentCalled, Step, Evidence, Refuted, Findings, Challenged, Declined, SuitesCompared]

    @classmethod
    def describe(cls, event: Event) -> Line | None:
        match event:
            case AgentCalled(revision=1):
                name = event.agent.partition("\n")[0][:80]
                role = "challenger" if event.role == "challenger" else "agent"
                return Line.of(role, f"{name}, which {event.login}" if event.login else name, "quiet")
            case Step():
                return _step_line(event)
            case Evidence(certifying=True):
                where = f"on tree {event.tree[:10]}, in execution {event.execution[:6]}"
                results = (f"{r.name} {'passed' if r.passed else 'failed'}" for r in event.results)
                return Line.of("certify", f"{', '.join(results)} afresh {where}", "quiet")
            case Refuted():
                return Line.of(
                    "refuted", f"{event.tree[:10]} is no checkpoint. {event.reason.message}", "bad"
                )
            case Declined():
                return Line.of("declined", f"by {event.by}")
            case SuitesCompared():
                return Line.of("suite", event.message, "quiet")
            case Challenged():
                return Line.of("challenger", event.message, "warning" if event.exposing else "quiet")
            case Findings():
                return _findings_line(event)
        return super().describe(event)

    @staticmethod
    def decision(decision: Decision) -> Iterator[Block]:
        details = dict(decision.raised.details)
        drawn = (*NO_FINDINGS, "expectations")
        found = RepairDetails.model_validate({name: details.pop(name, []) for name in drawn})
        yield from _expectations(found.expectations)
        if seen := Observations(found.effects, found.findings, approved=decision.choice == "approve"):
            yield seen
        yield from detail_blocks(details)

    def summary(self) -> Iterator[Block]:
        details = self.details
        if seen := Observations(details.effects, details.findings, self.run.state == Verdict.ADMITTED):
            yield seen
        yield from _expectations(details.expectations)
        tree = self._tree + (f", sandbox {details.sandbox}" if details.sandbox else "")
        yield self._facts(self._changed_files(), tree)

    def _facts(self, files: Sequence[str], tree: str) -> Facts:
        details, changes = self.details, self.details.suite_changes
        kept = "the best checkpoint" if details.partial else "the starting tree"
        return Facts(
            [
                ("Kept", kept if self.result and self.result.reason.code == "budget-spent" else ""),
                ("Kind", details.kind),
                ("Change", files),
                ("Evidence", self.evidence()),
                ("Challenger", details.challenger.message if details.challenger else ""),
                ("Tree", tree),
                ("Suite", _first([*changes.edits, *changes.additions], "change")),
                ("Not checked", details.not_checked),
                ("Risks", details.risks),
            ]
        )

    def explanation(self) -> Iterator[Block]:
        yield from (Output(text, name) for name, text in self.failures())
        if self.run.state == Verdict.ESCALATED and self.details.decision:
            about = self.context.store.inbox.find(self.details.decision).raised.details
            if files := about.get("suite_files", [])[:_MOST_SUITE_FILES]:
                patch = diff_between(self.context, about["start"], about["tree"], files)
                yield Diff(patch, "The change to the suite, which a person must approve")

    def failures(self) -> list[tuple[str, str]]:
        """Return the name and the output of what failed on a rejected tree, without any withheld check."""
        from jumar.repair.briefing import failures_in

        own = [each for each in self.journal.read(Evidence) if each.tree == self._tree and each.certifying]
        failures = failures_in(TreeEvidence(own)) if own and self.run.state == Verdict.REJECTED else []
        return [(printable(redact(name)), printable(redact(text))) for name, text in failures]

    def history(self, paging: Paging) -> Iterator[Block | Chart | Evidence]:
        if evidence := [each for each in self.journal.read(Evidence) if each.tree == self._tree]:
            yield Facts([("Tree", self._tree), ("Commands", self._commands)], "The checks")
            yield evidence[-1]

    def review(self) -> Review:
        tree, asked = tree_shown(self.run, self.journal), self.waiting.raised.details if self.waiting else {}
        facts = self._facts([], "").rows
        said = [line for _, lines in facts for line in lines]
        concerns = [each for each in asked.get("concerns") or () if each not in said]
        own = [("Red to green", self.details.red_to_green), ("Concerns", concerns)]
        made = next((step.action.reason for step in self.journal.read(Step) if step.tree == tree), "")
        return Review(
            self._start,
            tree,
            "The change",
            Facts([*facts, *own]),
            list(_expectations(self.details.expectations)),
            asked.get("agent_says") or made,
        )

    def marks(self, tree: str) -> Marks:
        judged = self._as_judged(tree)
        found = (search := self.journal.last(Findings, subject=judged)) or Findings(tree=judged)
        is_result = self.result is not None and self.result.tree == judged
        details = self.details if is_result else RepairDetails()
        effects, findings = details.effects or found.effects, details.findings or found.findings
        approved = is_result and self.run.state == Verdict.ADMITTED
        return Marks(effects, findings, found.unrun, approved, searched=search is not None)

    def _as_judged(self, tree: str) -> str:
        """Return the tree that was judged for an agent's. They differ by the withheld files."""
        made = {call.revision for call in revisions_of(self.journal) if call.tree == tree != call.given}
        return next((step.tree for step in self.journal.read(Step) if step.revision in made), tree)

    def next_steps(self) -> Iterator[str]:
        if not (decision := self.waiting):
            yield from [] if self.run.finished else [self.resume_command]
        elif "approve" in decision.choices:
            yield from (f"jumar inbox {decision.id}", f"jumar accept {self.run.id}")
            yield from [self._revise_command("WHAT TO CHANGE")] if "revise" in decision.choices else []
            yield f"jumar decide {decision.id} reject"
        else:
            yield self._revise_command("YOUR ANSWER")
        if self.run.state == Verdict.REJECTED:
            yield f"jumar log {self.run.id} --output"

    def evidence(self) -> list[Span]:
        """Return a line for each check."""
        return list(map(_check_line, self.details.checks))

    def proof(self) -> Facts:
        return Facts([("Commands", self._commands), ("Red to green", self.details.red_to_green)])

    @property
    def _commands(self) -> list[str]:
        return [f"{check.name}: {check.command}" for check in self.details.checks]

    @property
    def waiting(self) -> Decision | None:
        """The open decision that the run stopped for."""
        asked = self.details.decision if self.run.state == Verdict.ESCALATED else None
        decision = self.context.store.inbox.find(asked) if asked else None
        return None if decision and decision.closed else decision

    def _revise_command(self, text: str) -> str:
        return f'jumar revise "{text}" --run {self.run.id}'

    @property
    def _start(self) -> str:
        return str(self.run.started.plan["start"])

    @property
    def _tree(self) -> str:
        return tree_reached(self.run, self.journal)

    def _changed_files(self) -> list[str]:
        """Return a line for each file. Those that are deleted or change their type come first."""
        trees, start, tree = self.context.trees, self._start, self._tree
        if not (trees.has(start) and trees.has(tree)):
            return []
        remarks = {each.path: f", {each.remark}" for each in trees.changes(start, tree) if each.remark}
        counts = sorted(trees.line_counts(start, tree).items(), key=lambda row: not remarks.get(row[0]))
        return _first(
            [f"{path} (+{new} -{old}){remarks.get(path, '')}" for path, (new, old) in counts], "file"
        )


class RepairReport(VerifyReport):
    def history(self, paging: Paging) -> Iterator[Block | Chart | Evidence]:
        progress = Progress.of(self.journal)
        if (page := paging.of(progress.steps)).items:
            yield _chart(progress, page.items)
            rows = [self._step_row(step, progress) for step in page.items]
            yield Table(["Revision", "Pass", "Outcome", "Reason"], rows, prose=3, page=page)
        yield from super().history(paging)

    def review(self) -> Review:
        review, plan = super().review(), self.run.started.plan
        asked = (each for each in self.context.store.inbox.of_run(self.run.id) if each.choice == "revise")
        earlier = [plan.get("continues_from"), *(each.raised.details.get("tree") for each in asked)]
        revised = None if earlier[-1] in (review.start, review.tree) else earlier[-1]
        is_whole = self.run.state == Verdict.ADMITTED or (self.waiting and "approve" in self.waiting.choices)
        return replace(review, title=review.title if is_whole else "The change so far", revised=revised)

    def pages(self) -> Iterator[str]:
        return (f"/runs/{self.run.id}/revisions/{step.revision}" for step in self.journal.read(Step))

    def next_steps(self) -> Iterator[str]:
        yield from super().next_steps()
        if self.details.partial:
            yield f"jumar apply {self.run.id} --partial"
        elif self.offers_change:
            yield from (f"jumar diff {self.run.id}", f"jumar apply {self.run.id}")
            yield self._revise_command("WHAT TO CHANGE")

    @property
    def offers_change(self) -> bool:
        """Whether the run has an admitted change that nobody has applied or declined."""
        return self._has_change and not self._applied and not self.journal.last(Declined)

    @property
    def _has_change(self) -> bool:
        return self.run.state == Verdict.ADMITTED and self._tree != self._start

    @property
    def _applied(self) -> bool:
        return self.journal.last(Applied, subject=self._tree) is not None

    def _step_row(self, step: Step, progress: Progress) -> list[Text]:
        name = f"Revision {step.revision}" if step.revision else "Start"
        outcome = Span("refuted", "bad") if step.tree in progress.refuted else _outcome(step)
        unusable = step.action.action in ("unparsed", "escalate")
        return [
            Span(name, link=f"/runs/{self.run.id}/revisions/{step.revision}"),
            f"{step.passed}/{step.total}",
            outcome if step.revision else "",
            step.action.reason if unusable else progress.refuted.get(step.tree, step.reason).message,
        ]


def _expectations(rows: Sequence[Expectation]) -> Iterator[Table]:
    """Yield the table of old and new expectations, if there are any."""
    if rows:
        none = Span("(none)", "quiet")
        cells: list[list[Text]] = [[one_line(row.test), row.old or none, row.new or none] for row in rows]
        yield Table(["Test", "Old", "New"], cells, "Expectations that change")


def _first(lines: Sequence[str], noun: str) -> list[str]:
    rest = len(lines) - _MOST_FILES
    return [*lines[:_MOST_FILES], f"and {count(rest, f'more {noun}')}" if rest > 0 else ""]


def _check_line(check: CheckSummary) -> Span:
    tally = ", ".join(f"{number} {outcome}" for outcome, number in (check.tests or {}).items() if number)
    how = f"{tally or 'no test ran'} ({check.runner})" if check.tests else f"exit code {check.exit_code}"
    return Span(f"{check.name}: {how}", "good" if check.passed else "bad")


def _findings_line(found: Findings) -> Line:
    holding, total = len(found.holding), len(found.findings)
    tally = f"{total}, of which {count(holding, 'holds', 'hold') if holding else 'none holds'}"
    return Line.of(
        "findings", f"{tally if total else 'none'} ({found.seconds:.1f} s)", "warning" if holding else "quiet"
    )


def _outcome(step: Step) -> Span:
    """Return what became of a revision, in a word or two."""
    if step.action.action in ("unparsed", "escalate"):
        return Span("no usable answer" if step.action.action == "unparsed" else "asks", "warning")
    if step.action.action != "patch":
        return Span("no change", "quiet")
    if step.checkpoint:
        return Span("checkpoint, done" if step.done else "checkpoint", "good")
    return Span("rolled back" if step.rolled_back else "not kept", "warning")


def _step_line(step: Step) -> Line:
    label, outcome, tally = f"revision {step.revision}", _outcome(step), f"{step.passed}/{step.total} pass"
    tone: Tone = "good" if step.passed == step.total else "bad"
    if step.revision == 0:
        return Line.of("start", tally, tone)
    if step.action.action in ("unparsed", "escalate"):
        return Line.of(label, f"{outcome.text}: {step.action.reason}".partition("\n")[0], outcome.tone)
    why = "" if step.done or step.action.action != "patch" else f": {step.reason.message}"
    why = f": it loses {some(step.lost)}." if step.done and not step.checkpoint and step.lost else why
    return Line(label, [Span(f"{tally:<10}  ", tone), outcome, one_line(why)])


def _chart(progress: Progress, steps: Sequence[Step]) -> Chart:
    checkpoints = [Progress(progress.steps[: s.revision + 1], progress.refuted).checkpoint for s in steps]
    kept = [step.checkpoint and step.tree not in progress.refuted for step in steps]
    series = [
        Series("the checkpoint", "main", [step.passed for step in checkpoints], steps=True),
        Series("the agent's attempts", "second", [step.passed for step in steps], kept=kept),
    ]
    top = max(step.total for step in [*steps, *checkpoints])
    return Chart("Tests passing, by revision", "revision", [s.revision for s in steps], series, top, str(top))
