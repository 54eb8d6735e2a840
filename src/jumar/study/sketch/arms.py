"""Runs the four arms under one reveal order, in a repository of their own. Each can be resumed."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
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
from jumar.sketch.events import ADVANCE, Attempt, CycleOpened, Generation
from jumar.sketch.gate.runner import ProjectionRunner
from jumar.sketch.method import SketchCommand, SketchRun
from jumar.sketch.roles.developer import DeveloperBrief
from jumar.store import Decided, Decision, Journal, Note, Result, Watcher
from jumar.study.events import ArmEnded, Prompted
from jumar.study.loop import agent_environment
from jumar.study.plan import StudyRun
from jumar.study.report import SketchRow
from jumar.study.sketch.measures import ArmResult, Round, measures
from jumar.usage import Usage
from jumar.verdict import Verdict
from jumar.workspace.git import Git
from jumar.workspace.workspaces import Workspaces


def fixed_answer(decision: Decision) -> Answer:
    """Decide in place of a person: a failing case with a `rule` is a counterexample, any other a defect."""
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
    """Answers at once, before a decision can lapse because a control's sketch is not in the work tree."""

    def wait(self, decision: Decision) -> Decided:
        if not decision.closed:
            answer = fixed_answer(decision)
            self.context.store.inbox.decide(decision.id, answer.choice, by=answer.by, text=answer.text)
        return super().wait(decision)


@dataclass(frozen=True)
class _RecordingModel(Wrapper):
    """Records what each distinct prompt of a projection cost, for whichever arm sends it."""

    model: Model
    journal: Journal
    arm: str

    def complete(self, query: Query) -> Completion:
        reply = self.model.complete(query)
        self.journal.record_once(Prompted(arm=self.arm, query=digest(vars(query)), usage=reply.usage))
        return reply


class _ArmContext(SketchContext):
    """Runs projections with the user's own environment and model."""

    def __init__(self, base: Context, user: Context) -> None:
        super().__init__(base)
        self._user = user
        self.meter: tuple[Journal, str] | None = None

    def workspaces(self, cases: Path | None = None) -> Workspaces:
        """Return workspaces with the programs and dependencies of the user's checkout, which is hidden."""
        workspaces, checkout = super().workspaces(cases), self._user.root if self._user.checkout else None
        workspaces.environments = replace(workspaces.environments, checkout=checkout)
        return workspaces

    def runner(self, roles: Roles | None = None, cases: Path | None = None) -> ProjectionRunner:
        runner = super().runner(roles, cases)
        if runner.runtime and self.meter:
            return replace(runner, runtime=_RecordingModel(runner.runtime, *self.meter))
        return runner


@dataclass(frozen=True)
class Arms:
    study: StudyRun
    order: str
    context: _ArmContext
    first: Sketch

    def measure(self, seed: int, cases: Sequence[Case], withheld: Sequence[Case], spec: bytes) -> SketchRow:
        """Run the method, then its two controls on the sketches that it made, then spec-first."""
        method, stages, text = self._method(cases), self._stages(), self.first.text_path
        untaught = [(sketch.edited({text: self.first.files[text]}), own) for sketch, own in stages]
        results = {
            "method": method,
            "replay-all": self._rebuild("replay-all", untaught, shown=True),
            "sketch-rebuild": self._rebuild("sketch-rebuild", stages, shown=False),
            "spec-first": self._spec_first(self.first.edited({text: spec}), cases),
        }
        runner, accepted = self.context.runner(), [case.id for case in reversed(stages[-1][1])]
        arms = {name: measures(result, runner, cases, withheld) for name, result in results.items()}
        return SketchRow(seed=seed, counterexamples=accepted, arms=arms, method_stopped=method.stopped)

    def _method(self, cases: Sequence[Case]) -> ArmResult:
        runs, name = self.context.store.runs, self.first.name
        result = next((run.result for run in runs.newest(1, method=ADVANCE)), None)
        if not (result and result.final):
            context, watch = self._context("method"), self._watch("method")
            result = advance(context, name, cases, person=fixed_answer, watch=watch)
        journal = self._journal(result)
        cycles = journal.read(CycleOpened)
        rounds = [Round(journal, each.first_revision, each.case.id if each.case else None) for each in cycles]
        stopped = None if result.verdict is Verdict.ADMITTED else result.reason.code
        return replace(self._result("method", self.context.read(name), rounds), stopped=stopped)

    def _spec_first(self, whole: Sketch, cases: Sequence[Case]) -> ArmResult:
        sketch, journal = self._generate("spec-first", "spec-first", whole, cases, DeveloperBrief())
        return self._result("spec-first", sketch, [Round(journal, 1, None, guards=False)])

    def _stages(self) -> list[tuple[Sketch, list[Case]]]:
        """Return the first sketch and that after each counterexample, with those in force, newest first."""
        stages, keys = [(self.first, list[Case]())], list[str | None]()
        for generation in (entry.event for entry in self.context.store.ledger.entries(Generation)):
            if generation.origin == "counterexample":
                keys.insert(0, generation.counterexample)
                sketch = self.context.read(self.first.name, generation.tree)
                sketch = sketch.edited(dict.fromkeys(sketch.inside("replies")))  # a control pays for its own
                active = sketch.archive.active
                stages.append((sketch, [active[key] for key in keys if key in active]))
        return stages

    def _rebuild(self, arm: str, stages: Sequence[tuple[Sketch, list[Case]]], *, shown: bool) -> ArmResult:
        built, rounds = self.first, []
        for number, (sketch, cases) in enumerate(stages):
            brief = DeveloperBrief(examples=cases[::-1] if shown else ())
            built, journal = self._generate(arm, f"{arm}-{number}", sketch, cases, brief)
            rounds.append(Round(journal, 1, cases[0].id if cases else None))
        return self._result(arm, built, rounds)

    def _generate(
        self, arm: str, verb: str, sketch: Sketch, cases: Sequence[Case], brief: DeveloperBrief
    ) -> tuple[Sketch, Journal]:
        """Generate code for a text that stays fixed, with the method's own cycle and budget of repairs."""
        context, fixed = self._context(arm), sketch.settings.model_copy(update={"spec_first": True})
        base, runs = replace(sketch, settings=fixed).with_projection(None), context.store.runs

        def work(run: SketchRun) -> Ending:
            run.approvals = _ControlApprovals(run.context, run.journal)
            # A rejection means that it has no repairs left, so its last attempt counts.
            with suppress(Rejection):
                Cycle(run, base, cases, brief).until_accepted(1)
            return run.admit("measured", "The control has its code.")

        command, watch = SketchCommand(verb, context, work), self._watch(arm)
        if earlier := runs.newest(1, method=command.name):
            result = lifecycle.reopen(context.base, command, earlier[0].id, watch)
        else:
            result = command.start(base.name, watch=watch)
        journal = self._journal(result)
        trees = [attempt.tree for attempt in journal.read(Attempt) if attempt.tree]
        return (context.read(base.name, trees[-1]) if trees else base), journal

    def _journal(self, result: Result) -> Journal:
        """Return the journal of an arm's run. Raise `Abstention` if the run could not finish."""
        if not result.final:
            raise Abstention(result.reason.code, result.reason.message)
        return self.context.store.runs.journal(result.run)

    def _context(self, arm: str) -> SketchContext:
        context = self.context.within(self.context.base)
        context.meter = self.study.journal, f"{self.order} {arm}"
        return context

    def _watch(self, arm: str) -> Watcher:
        def pass_on(news: object) -> None:
            if isinstance(news, Note):
                self.study.journal.note(f"{self.order} {arm}: {news.text}")

        return pass_on

    def _result(self, arm: str, sketch: Sketch, rounds: Sequence[Round]) -> ArmResult:
        journal, label = self.study.journal, f"{self.order} {arm}"
        runtime = sum((each.usage for each in journal.read(Prompted) if each.arm == label), Usage())
        result = ArmResult(sketch, rounds, runtime)
        journal.record_once(ArmEnded(arm=label, calls=len(result.read(AgentCalled))))
        return result


def _answers(study: StudyRun) -> Iterator[Path]:
    """Yield every path where the Developer could look up a case or a rule."""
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
    """Yield the arms, which start from `files`. None sees `learned`, the user's own code and archive."""
    outer, plan, root = study.context, study.plan, study.journal.folder / order
    if not (root / ".git").exists():
        for path, content in files.items():
            write_atomically(root / path, content)
        Git(root).run("init", "-q")
    environment = agent_environment(study, [*_answers(study), *learned])
    settings = {"environment": environment, "agent": plan.agent, "oracle": None}
    config = outer.config.model_copy(update=settings | {"run": RunSettings()})  # no `on_end`, and no caps
    with Context.open(root) as inner:
        context, trees = _ArmContext(inner.using(config, outer.budget), outer), inner.trees
        yield Arms(study, order, context, context.read(plan.sketch or "", trees.edit(trees.empty, files)))
