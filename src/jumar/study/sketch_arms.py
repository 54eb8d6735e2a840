"""The four arms under one reveal order, in a repository of their own. Each can go on from its ledger."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from jumar.errors import Abstention, Rejection
from jumar.folders import write_atomically
from jumar.models import Completion, Model, Query
from jumar.project import Project
from jumar.sketch import Answer, Case, Roles, Sketch, Workshop, advance
from jumar.sketch.advisers import Adviser
from jumar.sketch.cases import digest
from jumar.sketch.cycle import Cycle
from jumar.sketch.decisions import Desk
from jumar.sketch.developer import Brief, Developer
from jumar.sketch.events import METHOD, Attempt, CycleOpened, Generation
from jumar.sketch.gate import Runner
from jumar.sketch.runs import start_run
from jumar.store.inbox import Decided, Decision
from jumar.store.runs import Journal, unwatched
from jumar.study.lab import Lab
from jumar.study.plan import Prompted
from jumar.study.sketch_measures import Ended, Round
from jumar.usage import Usage
from jumar.workspace.git import Git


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


class _ControlDesk(Desk):
    """A control's sketch is never in the work tree, which must not make its decisions lapse."""

    def wait(self, decision: Decision) -> Decided:
        if not decision.closed:
            self.workshop.store.inbox.decide(decision.id, **vars(frozen_decision(decision)))
        return super().wait(decision)


@dataclass(frozen=True)
class _Metered:
    """Records what each distinct prompt of a projection cost, for whichever arm sends it."""

    model: Model
    journal: Journal
    arm: str

    @property
    def name(self) -> str:
        return self.model.name

    @property
    def context_tokens(self) -> int:
        return self.model.context_tokens

    def complete(self, query: Query) -> Completion:
        reply = self.model.complete(query)
        event = Prompted(arm=self.arm, query=digest(vars(query)), usage=reply.usage)
        if not self.journal.last(Prompted, subject=event.subject):
            self.journal.record(event)
        return reply


@dataclass(frozen=True)
class _Workshop(Workshop):
    """Runs projections with the user's own environment and model."""

    python: Path | None = None
    meter: tuple[Journal, str] | None = None

    def runner(self, roles: Roles | None = None, hidden: Sequence[Path] = ()) -> Runner:
        runner = super().runner(roles, hidden)
        runtime = _Metered(runner.runtime, *self.meter) if runner.runtime and self.meter else runner.runtime
        return replace(runner, python=self.python, runtime=runtime)


@dataclass(frozen=True)
class Arms:
    lab: Lab
    order: str
    workshop: _Workshop
    first: Sketch

    def method(self, cases: Sequence[Case]) -> Ended:
        runs, name = self.workshop.store.runs, self.first.name
        result = next((run.result for run in runs.newest(1, method=METHOD)), None)
        if not (result and result.final):
            result = advance(self._metered("method"), name, cases, person=frozen_decision)
        if not result.final:
            raise Abstention(result.reason.code, result.reason.message)
        journal = runs.journal(result.run)
        cycles = journal.read(CycleOpened)
        rounds = [Round(journal, each.first_revision, each.case.id if each.case else None) for each in cycles]
        return self._ended("method", self.workshop.read(name), rounds)

    def replay_all(self) -> Ended:
        text = {self.first.text_path: self.first.files[self.first.text_path]}
        steps = [(sketch.edited(text), cases) for sketch, cases in self._stages]
        return self._rebuilding("replay-all", steps, shown=True)

    def sketch_rebuild(self) -> Ended:
        return self._rebuilding("sketch-rebuild", self._stages, shown=False)

    def spec_first(self, specification: str, cases: Sequence[Case]) -> Ended:
        whole = self.first.edited({self.first.text_path: specification.encode()})
        sketch, journal = self._generate("spec-first", "spec-first", whole, cases, Brief())
        return self._ended("spec-first", sketch, [Round(journal, 1, None, guards=False)])

    @property
    def accepted(self) -> Sequence[Case]:
        return self._stages[-1][1][::-1]

    @cached_property
    def _stages(self) -> list[tuple[Sketch, list[Case]]]:
        """The method's sketch at first and after each counterexample, with those in force, newest first."""
        stages, keys = [(self.first, list[Case]())], list[str | None]()
        for generation in (entry.event for entry in self.workshop.store.ledger.entries(Generation)):
            if generation.origin == "counterexample":
                keys.insert(0, generation.counterexample)
                sketch = self.workshop.read(self.first.name, generation.tree)
                sketch = sketch.edited(dict.fromkeys(sketch.inside("replies")))  # a control pays for its own
                standing = sketch.archive.standing
                stages.append((sketch, [standing[key] for key in keys if key in standing]))
        return stages

    def _rebuilding(self, arm: str, stages: Sequence[tuple[Sketch, list[Case]]], *, shown: bool) -> Ended:
        built, rounds = self.first, []
        for number, (sketch, cases) in enumerate(stages):
            brief = Brief(examples=cases[::-1] if shown else ())
            built, journal = self._generate(arm, f"{arm}-{number}", sketch, cases, brief)
            rounds.append(Round(journal, 1, cases[0].id if cases else None))
        return self._ended(arm, built, rounds)

    def _generate(
        self, arm: str, verb: str, sketch: Sketch, cases: Sequence[Case], brief: Brief
    ) -> tuple[Sketch, Journal]:
        """New code for a text that stays fixed, repaired by the method's own cycle and within its budget."""
        workshop, fixed = self._metered(arm), sketch.settings.model_copy(update={"spec_first": True})
        base, runs = replace(sketch, settings=fixed).with_projection({}), workshop.store.runs
        earlier = runs.newest(1, method=f"{METHOD}-{verb}")
        begin = runs.resume(earlier[0].id) if earlier else start_run(workshop, base.name, verb, unwatched)
        with workshop.workspaces() as workspaces, begin as journal:
            agent, model = workshop.developer(None), workshop.model(workshop.config.reviewer)
            developer, desk = (
                Developer(lambda: agent, workspaces, journal),
                _ControlDesk(workshop, journal),
            )
            reviewer = Adviser(model, journal) if model else None
            with suppress(Rejection):  # its repairs are spent, and its last attempt stands
                Cycle(developer, workshop.runner(), desk, reviewer, base, cases, brief).run(1)
        trees = [attempt.tree for attempt in journal.read(Attempt) if attempt.tree]
        return (workshop.read(base.name, trees[-1]) if trees else base), journal

    def _metered(self, arm: str) -> Workshop:
        return replace(self.workshop, meter=(self.lab.journal, f"{self.order} {arm}"))

    def _ended(self, arm: str, sketch: Sketch, rounds: Sequence[Round]) -> Ended:
        prompts = (each for each in self.lab.journal.read(Prompted) if each.arm == f"{self.order} {arm}")
        return Ended(sketch, rounds, sum((each.usage for each in prompts), Usage()))


@contextmanager
def open_arms(lab: Lab, files: Mapping[str, bytes], order: str) -> Iterator[Arms]:
    outer, plan, root = lab.project, lab.plan, lab.journal.folder / order
    if not (root / ".git").exists():
        for path, content in files.items():
            write_atomically(root / path, content)
        Git(root).run("init", "-q")
    private = [plan.tasks, plan.withheld, plan.specification, outer.store.folder]
    private += [outer.root, outer.checkout.common_folder] if outer.checkout else []
    config = outer.config
    hide = [*config.environment.hide, *map(str, filter(None, private))]
    environment = config.environment.model_copy(update={"hide": hide})
    config = config.model_copy(update={"environment": environment, "agent": plan.agent, "oracle": None})
    with Project.open(root) as project:
        trees, python = project.trees, outer.workshop.runner().python if outer.checkout else None
        workshop = _Workshop(project.repository, project.store, config, python)
        yield Arms(lab, order, workshop, workshop.read(plan.sketch or "", trees.edit(trees.empty, files)))
