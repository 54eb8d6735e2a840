"""Rules are enforced afterwards: each regression set is a check of `jumar run` and `jumar verify`."""

import re
import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from jumar.admission.checks import Check
from jumar.admission.results import CheckResult, RunnerReport, TestOutcome
from jumar.config import CONFIG_FILE, CheckSettings, Config, SuiteSettings, parse_toml
from jumar.errors import UsageError
from jumar.repair.plan import Plan
from jumar.sketch.cases.case import Case, shown
from jumar.sketch.context import SketchContext
from jumar.sketch.gate.runner import ProjectionRunner
from jumar.sketch.history import History
from jumar.sketch.spec.definition import FOLDER, Sketch, sketch_names
from jumar.workspace.execution import ExecutionEnvironment
from jumar.workspace.trees import TreeEntry


@dataclass(frozen=True)
class SketchCheck:
    start: Sketch
    runner: ProjectionRunner

    @property
    def settings(self) -> CheckSettings:
        return CheckSettings(
            name=f"sketch {self.start.name}", run=["jumar", "sketch", "gate", self.start.name]
        )

    def run(
        self, environment: ExecutionEnvironment, *, tree: str, quick: bool, watch: Callable[[str], None]
    ) -> CheckResult:
        began = time.monotonic()
        try:
            report = self._report(tree)
        except UsageError as error:  # the tree has spoilt the sketch's files
            folder = self.start.folder
            report = RunnerReport(runner="sketch", broken=[folder], failures={folder: str(error)})
        return CheckResult(
            name=self.settings.name,
            exit_code=int(bool(report.failures)),
            report=report,
            output="\n\n".join(f"{test}\n{said}" for test, said in report.failures.items()),
            seconds=time.monotonic() - began,
        )

    def _report(self, tree: str) -> RunnerReport:
        """The starting set is judged as it was. A case that the tree supersedes is skipped."""
        staged = self._staged(tree)
        cases: dict[str, Case] = staged.archive.regression | self.start.archive.regression
        names = {key: f"{staged.archive_path(key)}::{self._id(staged, key)}" for key in cases}
        withdrawn = [
            key for key in cases if key in staged.archive.entries and key not in staged.archive.standing
        ]
        tests, failures = dict.fromkeys((names[key] for key in withdrawn), TestOutcome.SKIPPED), {}
        cases = {key: case for key, case in cases.items() if key not in withdrawn}
        for key, outcome in zip(cases, self.runner.run(staged, cases.values()), strict=True):
            tests[names[key]] = TestOutcome.PASSED if outcome.passed else TestOutcome.FAILED
            if not outcome.passed:
                told = [
                    f"Input: {shown(outcome.case.input)}",
                    *outcome.problems,
                    f"Rule: {outcome.case.rule}",
                ]
                failures[names[key]] = "\n".join(told)
        return RunnerReport(runner="sketch", tests=tests, failures=failures)

    def _id(self, staged: Sketch, key: str) -> str:
        return (self.start.archive.entries.get(key) or staged.archive.entries[key]).id

    def _staged(self, tree: str) -> Sketch:
        start = self.start
        if start.settings_path not in start.trees.files(tree):
            return start.found_in(tree)
        staged = Sketch.read(start.trees, tree, start.name)
        if staged.wording != start.wording:
            return staged
        # Anyone can forge a model's reply, so new ones count only in a change that a person must approve.
        return staged.edited({path: start.files.get(path) for path in staged.inside("replies")})


def with_sketches(
    context: SketchContext, plan: Plan, checks: Sequence[Check]
) -> tuple[list[Check], SuiteSettings]:
    """A plan's checks and suite, with those that the sketches of its starting tree bring."""
    trees = context.checkout.trees
    sketches = [context.read(name, plan.start) for name in sketch_names(trees.files(plan.start))]
    if not sketches:
        return list(checks), plan.suite
    patterns = [f"/{FOLDER}/*/{part}" for part in ("SKETCH.md", "sketch.toml", "archive/", "replies/")]
    for sketch in sketches:
        fixed = [*sketch.anchors, *filter(sketch.settings.is_predicate, sketch.files)]
        patterns += ["/" + re.sub(r"([][*?\\ ])", r"\\\1", path) for path in fixed]
    # The model that answers a projection's prompts is the start's, like every other part of a check.
    runtime = parse_toml(Config, trees.read(plan.start, CONFIG_FILE) or b"", CONFIG_FILE).runtime
    config = Config(sandbox=plan.sandbox, environment=plan.environment, runtime=runtime, agent=plan.agent)
    runner = replace(context, config=config).runner()
    brought = [SketchCheck(sketch, runner) for sketch in sketches if sketch.archive.regression]
    return [*checks, *brought], plan.suite.model_copy(update={"include": [*plan.suite.include, *patterns]})


def approved_start(context: SketchContext, start: str, candidate: str) -> str:
    """For `verify`: `start` with the candidate's new sketches, and with what people have approved since."""
    trees = context.checkout.trees
    edits: dict[str, TreeEntry | None] = {}
    before = trees.files(start)
    for name in sketch_names(trees.files(candidate)):
        sketch, history = context.read(name, candidate), History(context, name)
        history.notice(sketch)
        approved = _approved(history, sketch, before)
        if sketch.settings_path not in before:
            edits |= {path: entry for path, entry in sketch.files.items() if sketch.is_record(path)}
        edits |= approved
    return trees.edit(start, edits)


def _approved(
    history: History, sketch: Sketch, before: Mapping[str, TreeEntry]
) -> dict[str, TreeEntry | None]:
    """The sketch's own files as Jumar last wrote them, where its writes alone lead there from `before`."""
    trees, carried = sketch.trees, None
    reached: defaultdict[str, set[TreeEntry | None]] = defaultdict(set)
    for generation in (entry.event for entry in history.generations()):
        if generation.origin == "outside" or not generation.before or not trees.has(generation.tree):
            continue
        for path, old, new in trees.changes(generation.before, generation.tree):
            if sketch.is_record(path) and (old == before.get(path) or old in reached[path]):
                reached[path].add(new)
            if sketch.is_record(path) and new and new == sketch.files.get(path) != before.get(path):
                carried = generation.tree  # it is in the work tree, and not yet in the base
    written = trees.files(carried) if carried else {}
    return {path: written.get(path) for path in reached if carried and written.get(path) in reached[path]}
