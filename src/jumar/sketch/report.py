"""The results of a sketch's runs, and how its runs and decisions are shown."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from pydantic import BaseModel

from jumar.agents.calls import AgentCalled
from jumar.records.outputs import from_stated, is_whole
from jumar.runs.blocks import Block, Diff, Facts, Line, Output, Paging, Span, Table, Text
from jumar.runs.context import Context
from jumar.runs.report import Details, Report
from jumar.sketch.cases.case import Case, shown
from jumar.sketch.events import ADVANCE, Attempt, Covered, CycleClosed, CycleOpened, Generation
from jumar.sketch.provenance.origins import generation_line
from jumar.store import Decision, Event, Run
from jumar.text import clip, count, last_line, some
from jumar.usage import cost
from jumar.verdict import Verdict

Rows = Iterable[tuple[str, str | Iterable[str]]]

_MOST_LOST = 10
_NOT_REVIEWED = "no model reviewed the code; --reviewer MODEL adds that"


class SketchDetails(Details):
    sketch: str = ""
    revisions: int = 0  # calls of the Developer
    files: list[str] = []  # that the run wrote to the work tree

    def facts(self) -> Rows:
        return []

    def advice(self, run: str) -> str:
        """Return what to do next, after a run that ended with a verdict on its work."""
        return f"Nothing is committed. Read `jumar diff {run}`, then commit the files." if self.files else ""


class AdvanceDetails(SketchDetails):
    generations: list[int] = []
    covered: int = 0
    counterexamples: list[str] = []
    defects: list[str] = []
    dismissed: list[str] = []
    set_aside: list[str] = []
    not_checked: str = ""

    def facts(self) -> Rows:
        coverage = f"{count(self.covered, 'case')} passed unseen by the Developer" if self.covered else ""
        learned = [("Learned", self.counterexamples), ("Repaired", self.defects)]
        return [
            *learned,
            ("Set aside", sorted({*self.set_aside, *self.dismissed})),
            ("Coverage", coverage),
            ("Not checked", self.not_checked),
        ]


class AdoptDetails(SketchDetails):
    cases: int = 0
    left_out: list[str] = []
    note: str = ""

    def facts(self) -> Rows:
        yield "Cases", f"{self.cases:,}, from the calls that the tests make" * bool(self.cases)
        yield from [("Left out", self.left_out), ("Note", self.note)]

    def advice(self, run: str) -> str:
        test = f"`jumar sketch regenerate {self.sketch}` tests whether the sketch says enough"
        return f"Commit sketches/{self.sketch}. {test}." if self.files else ""


class LostRule(BaseModel):
    """A known case that new code fails. The rule that it was approved with need not be the cause."""

    id: str
    rule: str
    clauses: list[str]
    problems: list[str]
    fields: list[str] = []  # that differ


class WithheldScore(BaseModel):
    passed: int
    total: int
    yours: int  # that the working projection passes
    fields: dict[str, int]  # in how many cases each differs


class RegenerateDetails(SketchDetails):
    applied: bool = False
    reviewed: bool = False
    passed: int = 0
    total: int = 0
    lost: list[LostRule] = []
    projection: str = ""  # the tree with the new code
    replaces: str = ""  # the tree with the old code
    diff: str = ""
    withheld: WithheldScore | None = None
    not_checked: str = ""

    def facts(self) -> Rows:
        for case in self.lost[:_MOST_LOST]:
            yield "Fails", [case.id, *(f"  {last_line(each)}" for each in case.problems)]
        yield "", f"and {len(self.lost) - _MOST_LOST:,} more" * (len(self.lost) > _MOST_LOST)
        if score := self.withheld:
            differing = [f"{name} differs in {count(times, 'case')}" for name, times in score.fields.items()]
            yield (
                "Withheld",
                [f"{score.passed} of {score.total} pass; your code passes {score.yours}", *differing],
            )
        unreviewed = _NOT_REVIEWED if self.projection and not self.reviewed else ""
        yield "Not checked", list(filter(None, [self.not_checked, unreviewed]))

    def advice(self, run: str) -> str:
        if self.lost:
            return (
                f"Your code is unchanged. Compare sketches/{self.sketch}/SKETCH.md with `jumar diff {run}`."
            )
        return f"jumar diff {run}" if self.replaces and not self.applied else super().advice(run)


class Hole(BaseModel):
    input: dict[str, Any]
    outputs: list[Any]
    decision: str


class HolesDetails(SketchDetails):
    holes: list[Hole] = []
    projections: int = 0
    inputs: int = 0

    def facts(self) -> Rows:
        for hole in self.holes:
            yield "Gap", [shown(hole.input, 300), "  " + " or ".join(map(shown, hole.outputs))]


class AuditDetails(SketchDetails):
    style: list[str] = []
    unstated: list[str] = []
    unguarded: list[str] = []
    surviving_patches: list[str] = []
    patches: int = 0
    reviewed: bool = False

    def facts(self) -> Rows:
        yield from [("Style", self.style), ("Unstated", self.unstated), ("Unguarded", self.unguarded)]
        yield "Would pass", self.surviving_patches
        yield "Not checked", "" if self.reviewed else _NOT_REVIEWED


class CuratedCase(BaseModel):
    id: str
    key: str
    why: str


class CurateDetails(SketchDetails):
    kept: list[CuratedCase] = []
    dropped: list[CuratedCase] = []
    changes: list[str] = []
    applied: bool = False

    def facts(self) -> Rows:
        for label, cases in (("Reviewed", self.kept), ("Gate only", self.dropped)):
            yield label, [f"{case.id}: {case.why}" for case in cases]

    def advice(self, run: str) -> str:
        return f"jumar sketch curate {self.sketch} --apply" if self.changes and not self.applied else ""


_DETAILS: dict[str, type[SketchDetails]] = {
    "sketch": AdvanceDetails,
    "sketch-adopt": AdoptDetails,
    "sketch-regenerate": RegenerateDetails,
    "sketch-holes": HolesDetails,
    "sketch-audit": AuditDetails,
    "sketch-curate": CurateDetails,
}


class SketchReport(Report[SketchDetails]):
    def __init__(self, context: Context, run: Run) -> None:
        self.details_type = _DETAILS.get(run.started.method, SketchDetails)
        self._name = run.started.revealed_plan().get("sketch", "")
        super().__init__(context, run)

    @staticmethod
    def events() -> list[type[Event]]:
        return [Generation, Covered, CycleOpened, CycleClosed, Attempt]

    @classmethod
    def describe(cls, event: Event) -> Line | None:
        match event:
            case Generation():
                return generation_line(event.model_dump())
            case Covered():
                return Line.of("passes", some(event.cases, 5), "quiet")
            case CycleOpened(case=None):
                return Line.of("generate", "there is no code yet")
            case CycleOpened(case=Case(id=name)):
                return Line.of("case", name, "strong")
            case CycleClosed(why="lapsed"):
                return Line.of("lapsed", "the files or the case changed, so it starts again", "warning")
            case CycleClosed(why="postponed"):
                return Line.of("postponed", "it stays in the inbox, since another case has a ruling", "quiet")
            case Attempt():
                first_line = _outcome(event).partition("\n")[0]
                return Line.of(f"call {event.revision}", first_line, "warning" if event.rejection else "")
        return super().describe(event)

    def summary(self) -> Iterator[Block]:
        label = "Changed" if self.run.started.method == "sketch-withdraw" else "Wrote"
        yield Facts([*self.details.facts(), (label, _by_folder(self.details.files))])

    def history(self, paging: Paging) -> Iterator[Block]:
        outcomes = {attempt.revision: clip(_outcome(attempt), 400) for attempt in self.journal.read(Attempt)}
        page = paging.of(self.journal.read(AgentCalled))
        rows: list[list[Text]] = [
            [
                Span(f"Developer {call.revision}", link=self._page_of(call)),
                Span(call.action.action, "quiet"),
                outcomes.get(call.revision, call.action.reason),
                cost(call.usage, call.seconds),
            ]
            for call in page.items
        ]
        if rows:
            yield Table(["Call", "Action", "Outcome", "Cost"], rows, "Calls", prose=2, page=page)

    def pages(self) -> Iterator[str]:
        return map(self._page_of, self.journal.read(AgentCalled))

    def links(self) -> Iterator[Span]:
        if self._name:
            yield Span("Sketch", link=f"/sketches/{self._name}")
        if self.run.started.method != ADVANCE and (raised := self.context.store.inbox.of_run(self.run.id)):
            own, cycles = (
                {each.id for each in raised if each.closed},
                self.context.store.ledger.entries(CycleOpened),
            )
            taken_up = (c.run for c in cycles if c.event.proposal and c.event.proposal.decision in own)
            for run in dict.fromkeys(taken_up):
                yield Span(f"Went on in run {run}", link=f"/runs/{run}")

    @property
    def resume_command(self) -> str:
        code = self.result.reason.code if self.result else ""
        if self.run.started.method != "sketch" and code in ("manual-turn", "needs-decision"):
            return super().resume_command
        return f"jumar sketch advance {self._name}"

    def next_steps(self) -> Iterator[str]:
        code = self.result.reason.code if self.result else ""
        if code == "holes-found":
            yield from ("jumar inbox", self.resume_command)
        elif code == "repairs-spent":
            yield f"jumar log {self.run.id}"
            retire = f"jumar sketch retire {self._name} ID --text WHY"
            yield f"{retire}, if an earlier counterexample no longer holds"
            yield f"jumar sketch withdraw {self._name} ID, to rule on the case again"
        elif self.run.state == Verdict.ABSTAINED:
            yield "Fix the cause, and give the command again."
        else:
            yield from [self.details.advice(self.run.id)] if self.run.finished else super().next_steps()

    @staticmethod
    def decision(decision: Decision) -> Iterator[Block]:
        kind, details = decision.raised.kind, decision.raised.details
        if kind == "failure":
            yield outcome_table(Case.model_validate(details["case"]), details["observed"])
        elif kind == "sketch-change":
            yield Diff(details["diff"][details["diff"].find("@@") :])
        elif kind == "review":
            yield Output(details["text"])
        if outputs := details.get("outputs"):
            rows = [[one["id"], _value(one["input"]), _value(one["output"])] for one in outputs]
            yield Table(
                ["CASE", "INPUT", "OUTPUT ONCE REPAIRED" if details.get("failing") else "OUTPUT"], rows
            )
        yield Facts(_decision_facts(kind, details))

    def _page_of(self, call: AgentCalled) -> str:
        return f"/runs/{self.run.id}/revisions/{call.revision}"


def outcome_table(case: Case, output: Any) -> Table:
    """Return a case's input and output field by field, with the fields that differ marked."""
    rows: list[list[Text]] = [[f"input.{name}", _value(value), ""] for name, value in case.input.items()]
    checked, output = case.checked, from_stated(output) or {}
    if is_whole(checked) or is_whole(output):
        given = Span(
            _value(output) if output else "(missing)", "bad" if checked and output != checked else ""
        )
        rows.append(["output", given, _value(checked) if checked else Span("?", "quiet")])
        checked = output = {}
    for name in checked | output:
        observed = _value(output[name]) if name in output else "(missing)"
        differs = name in checked and (name not in output or output[name] != checked[name])
        unknown = Span("not checked" if checked else "?", "quiet")
        expected = _value(checked[name]) if name in checked else unknown
        rows.append([f"output.{name}", Span(observed, "bad" if differs else ""), expected])
    return Table(["FIELD", "IS", "EXPECTED"], rows)


def _by_folder(files: list[str]) -> list[str]:
    """Return the paths, with a count in place of the many files in one of the sketch's own folders."""
    folders = Counter(found[0] for path in files if (found := re.match(r"sketches/[^/]+/\w+/", path)))
    many = {folder: f"{folder} ({number:,} files)" for folder, number in folders.items() if number > 2}
    return list(dict.fromkeys(many.get(f"{path.rpartition('/')[0]}/", path) for path in files))


def _outcome(attempt: Attempt) -> str:
    if attempt.rejection:
        return attempt.rejection.message
    return f"fails {some(attempt.failed)}" if attempt.failed else "accepted"


def _decision_facts(kind: str, details: dict[str, Any]) -> Rows:
    if kind == "failure" and details["observed"] is None:
        yield "Error", "\n".join(details["problems"]).splitlines()
    if kind == "question" and (case := details["case"]):
        yield "Case", f"{case['id']}: {_value(case['input'])} must give {_value(case['expected'])}"
    if advice := details.get("suggestion"):
        yield "Oracle", [f"suggests {advice['choice']}: {advice['reason']}", advice["rule"]]
    yield "No oracle", details.get("no_suggestion", "")
    yield "Answers", [_value(answer) for answer in details.get("alternatives", [])]
    yield "Your rule", details.get("rule", "")
    yield "Removes", details.get("removed", [])
    yield "Also breaks" if kind == "failure" else "Breaks", some(details.get("breaks", []), 10)
    yield "Still fails", details.get("failing", [])
    active = [one["id"] for one in details.get("outputs", [])[:1]]
    if details.get("failing", active) not in ([], active) or (kind == "question" and details["case"]):
        retire = f"jumar sketch retire {details['sketch']} ID --text WHY"
        yield "", f"If a new rule overturns an earlier counterexample: {retire}"
    yield "Reviewer", [f"{d['id']}: {d['verdict']}. {d['reason']}" for d in details.get("doubts", [])]


def _value(value: object) -> str:
    return shown(value, 600)
