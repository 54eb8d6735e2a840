"""The four arms under one reveal order, in a repository of their own. Each can go on from its ledger."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from jumar.agents.calls import AgentCalled
from jumar.config import RunSettings
from jumar.errors import Abstention, Rejection
from jumar.evolve.domains.hiding import places_of_gold
from jumar.folders import write_atomically
from jumar.models import Completion, Model, Query, Wrapper
from jumar.runs import lifecycle
from jumar.runs.context import Context
from jumar.runs.lifecycle import Ending
from jumar.sketch import Answer, Case, Roles, Sketch, SketchContext, advance
from jumar.sketch.cases.case import digest
from jumar.sketch.cycle import Cycle
from jumar.sketch.decisions.approvals import Approvals
from jumar.sketch.events import Attempt, CycleOpened, Generation
from jumar.sketch.gate.runner import ProjectionRunner
from jumar.sketch.method import ADVANCE, SketchCommand, SketchRun
from jumar.sketch.roles.developer import DeveloperBrief
from jumar.store.inbox import Decided, Decision
from jumar.store.runs import Journal, Note, Watcher
from jumar.study.events import ArmEnded, Prompted
from jumar.study.loop import agent_environment
from jumar.study.plan import StudyRun
from jumar.study.sketch.measures import ArmResult, Round
from jumar.usage import Usage
from jumar.verdict import Verdict
from jumar.workspace.git import Git
from jumar.workspace.workspaces import Workspaces


def frozen_decision(decision: Decision) -> Answer:
    """A case with a `rule` is a counterexample, and any other a defect. A reviewer's doubt stands."""
    details = decision.raised.details
    match decision.raised.kind:
        case "failure":
            return Answer("counterexample" if details["case"].get("rule") else "defect", "frozen")
        case "review":
            return Answer("fail" if details["doubts"] else "pass", "frozen")
        case "question":
            return Answer("answer", "frozen", "There is no more to say. Follow the sketch and the case.")
    return Answer("approve", "frozen")


class _ControlApprovals(Approvals):
    """A control's sketch is never in the work tree, which must not make its decisions lapse."""

    def wait(self, decision: Decision) -> Decided:
        if not decision.closed:
            self.context.store.inbox.decide(decision.id, **vars(frozen_decision(decision)))
        return super().wait(decision)


@dataclass(frozen=True)
class _Metered(Wrapper):
    """Records what each distinct prompt of a projection cost, for whichever arm sends it."""

    model: Model
    journal: Journal
    arm: str

    def complete(self, query: Query) -> Completion:
        reply = self.model.complete(query)
        event = Prompted(arm=self.arm, query=digest(vars(query)), usage=reply.usage)
        if not self.journal.last(Prompted, subject=event.subject):
            self.journal.record(event)
        return reply


class _ArmContext(SketchContext):
    """Runs projections with the user's own environment and model."""

    def __init__(self, base: Context, user: Context) -> None:
        super().__init__(base)
        self._user = user
        self.meter: tuple[Journal, str] | None = None

    def python(self) -> Path | None:
        return SketchContext(self._user).python() if self._user.checkout else None

    def workspaces(self, cases: Path | None = None) -> Workspaces:
        """The agent's own program may lie in the user's checkout, which is otherwise hidden."""
        workspaces = super().workspaces(cases)
        workspaces.environments = replace(
            workspaces.environments, checkout=self._user.root if self._user.checkout else None
        )
        return workspaces

    def runner(self, roles: Roles | None = None, cases: Path | None = None) -> ProjectionRunner:
        runner = super().runner(roles, cases)
        runtime = _Metered(runner.runtime, *self.meter) if runner.runtime and self.meter else runner.runtime
        return replace(runner, runtime=runtime)


@dataclass(frozen=True)
class Arms:
    study: StudyRun
    order: str
    context: _ArmContext
    first: Sketch

    def method(self, cases: Sequence[Case]) -> ArmResult:
        runs, name = self.context.store.runs, self.first.name
        result = next((run.result for run in runs.newest(1, method=ADVANCE)), None)
        if not (result and result.final):
            result = advance(
                self._metered("method"), name, cases, person=frozen_decision, watch=self._watch("method")
            )
        if not result.final:
            raise Abstention(result.reason.code, result.reason.message)
        journal = runs.journal(result.run)
        cycles = journal.read(CycleOpened)
        rounds = [Round(journal, each.first_revision, each.case.id if each.case else None) for each in cycles]
        stopped = None if result.verdict is Verdict.ADMITTED else result.reason.code
        return replace(self._ended("method", self.context.read(name), rounds), stopped=stopped)

    def replay_all(self) -> ArmResult:
        text = {self.first.text_path: self.first.files[self.first.text_path]}
        steps = [(sketch.edited(text), cases) for sketch, cases in self._stages]
        return self._rebuilding("replay-all", steps, shown=True)

    def sketch_rebuild(self) -> ArmResult:
        return self._rebuilding("sketch-rebuild", self._stages, shown=False)

    def spec_first(self, specification: str, cases: Sequence[Case]) -> ArmResult:
        whole = self.first.edited({self.first.text_path: specification.encode()})
        sketch, journal = self._generate("spec-first", "spec-first", whole, cases, DeveloperBrief())
        return self._ended("spec-first", sketch, [Round(journal, 1, None, guards=False)])

    @property
    def accepted(self) -> Sequence[Case]:
        return self._stages[-1][1][::-1]

    @cached_property
    def _stages(self) -> list[tuple[Sketch, list[Case]]]:
        """The method's sketch at first and after each counterexample, with those in force, newest first."""
        stages, keys = [(self.first, list[Case]())], list[str | None]()
        for generation in (entry.event for entry in self.context.store.ledger.entries(Generation)):
            if generation.origin == "counterexample":
                keys.insert(0, generation.counterexample)
                sketch = self.context.read(self.first.name, generation.tree)
                sketch = sketch.edited(dict.fromkeys(sketch.inside("replies")))  # a control pays for its own
                active = sketch.archive.active
                stages.append((sketch, [active[key] for key in keys if key in active]))
        return stages

    def _rebuilding(self, arm: str, stages: Sequence[tuple[Sketch, list[Case]]], *, shown: bool) -> ArmResult:
        built, rounds = self.first, []
        for number, (sketch, cases) in enumerate(stages):
            brief = DeveloperBrief(examples=cases[::-1] if shown else ())
            built, journal = self._generate(arm, f"{arm}-{number}", sketch, cases, brief)
            rounds.append(Round(journal, 1, cases[0].id if cases else None))
        return self._ended(arm, built, rounds)

    def _generate(
        self, arm: str, verb: str, sketch: Sketch, cases: Sequence[Case], brief: DeveloperBrief
    ) -> tuple[Sketch, Journal]:
        """New code for a text that stays fixed, repaired by the method's own cycle and within its budget."""
        context, fixed = self._metered(arm), sketch.settings.model_copy(update={"spec_first": True})
        base, runs = replace(sketch, settings=fixed).with_projection(None), context.store.runs

        def work(run: SketchRun) -> Ending:
            run.approvals = _ControlApprovals(run.context, run.journal)
            # A rejection means that its repairs are spent. Its last attempt then stands.
            with suppress(Rejection):
                Cycle(run, base, cases, brief).until_accepted(1)
            return run.admit("measured", "The control has its code.")

        command, watch = SketchCommand(verb, context, work), self._watch(arm)
        if earlier := runs.newest(1, method=command.name):
            result = lifecycle.reopen(context.base, command, earlier[0].id, watch)
        else:
            result = command.start(base.name, watch=watch)
        if not result.final:
            raise Abstention(result.reason.code, result.reason.message)
        journal = runs.journal(result.run)
        trees = [attempt.tree for attempt in journal.read(Attempt) if attempt.tree]
        return (context.read(base.name, trees[-1]) if trees else base), journal

    def _label(self, arm: str) -> str:
        """How the study's journal knows an arm of this reveal order."""
        return f"{self.order} {arm}"

    def _metered(self, arm: str) -> SketchContext:
        context = self.context.within(self.context.base)
        context.meter = self.study.journal, self._label(arm)
        return context

    def _watch(self, arm: str) -> Watcher:
        def pass_on(news: object) -> None:
            if isinstance(news, Note):
                self.study.journal.note(f"{self._label(arm)}: {news.text}")

        return pass_on

    def _ended(self, arm: str, sketch: Sketch, rounds: Sequence[Round]) -> ArmResult:
        ended = ArmResult(sketch, rounds, self._runtime_usage(arm))
        news = ArmEnded(arm=self._label(arm), calls=len(ended.read(AgentCalled)))
        if not self.study.journal.last(ArmEnded, subject=news.subject):
            self.study.journal.record(news)
        return ended

    def _runtime_usage(self, arm: str) -> Usage:
        prompts = (each for each in self.study.journal.read(Prompted) if each.arm == self._label(arm))
        return sum((each.usage for each in prompts), Usage())


def _answers(study: StudyRun) -> Iterator[Path]:
    """Wherever the Developer could look up a case or a rule."""
    plan, context = study.plan, study.context
    for path in filter(None, (plan.tasks, plan.withheld, plan.specification)):
        yield from places_of_gold(path, ["expected"])
    yield context.store.folder
    if context.checkout:
        yield from (context.root, context.checkout.common_folder)


@contextmanager
def open_arms(
    study: StudyRun, files: Mapping[str, bytes], learned: Sequence[Path], order: str
) -> Iterator[Arms]:
    """Every arm starts from `files`. None sees `learned`, the user's own code and archive."""
    outer, plan, root = study.context, study.plan, study.journal.folder / order
    if not (root / ".git").exists():
        for path, content in files.items():
            write_atomically(root / path, content)
        Git(root).run("init", "-q")
    settings = {
        "environment": agent_environment(study, [*_answers(study), *learned]),
        "agent": plan.agent,
        "oracle": None,
    }
    config = outer.config.model_copy(update=settings | {"run": RunSettings()})  # no `on_end`, and no caps
    with Context.open(root) as inner:
        context, trees = _ArmContext(inner.using(config, outer.budget), outer), inner.trees
        yield Arms(study, order, context, context.read(plan.sketch or "", trees.edit(trees.empty, files)))
