"""Makes each sketch's enforced cases a check of `jumar run` and `jumar verify`."""

import re
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from jumar.admission.checks import Check
from jumar.admission.results import CheckResult, RunnerReport, TestOutcome, distinct
from jumar.config import CONFIG_FILE, CheckSettings, Config, parse_toml
from jumar.errors import UsageError
from jumar.runs.context import Context
from jumar.runs.lifecycle import require_intact
from jumar.sketch.cases.case import Case, digest, shown
from jumar.sketch.context import SketchContext
from jumar.sketch.events import Generation
from jumar.sketch.gate.runner import CaseOutcome, ProjectionRunner
from jumar.sketch.spec.clauses import conflicts
from jumar.sketch.spec.definition import FOLDER, Sketch, import_folder, sketch_names
from jumar.sketch.spec.lineage import Lineage
from jumar.templates import render
from jumar.workspace.execution import ExecutionEnvironment
from jumar.workspace.trees import Edits, TreeEntry


@dataclass(frozen=True)
class SketchCheck:
    """A check that runs a tree's projection on the enforced cases. Each case is one test."""

    start: Sketch
    runner: ProjectionRunner

    @property
    def settings(self) -> CheckSettings:
        name = self.start.name
        return CheckSettings(name=f"sketch {name}", run=["jumar", "sketch", "gate", name])

    def run(
        self, environment: ExecutionEnvironment, *, tree: str, quick: bool, watch: Callable[[str], None]
    ) -> CheckResult:
        began = time.monotonic()
        try:
            report = self._report(tree)
        except UsageError as error:  # the tree has damaged the sketch's files
            folder = self.start.folder
            report = RunnerReport(runner="sketch", broken=[folder], failures={folder: str(error)})
        return CheckResult(
            name=self.settings.name,
            exit_code=int(bool(report.failures)),
            report=report,
            output="\n\n".join(f"{test}\n{failure}" for test, failure in report.failures.items()),
            seconds=time.monotonic() - began,
        )

    def _report(self, tree: str) -> RunnerReport:
        """Run the start's enforced cases and the tree's own. Skip a case that the tree has set aside."""
        start, candidate = self.start, self._candidate(tree)
        added = {key: case for key, case in candidate.enforced.items() if key not in start.enforced}
        named = [
            *(_test_name(start, key) for key in start.enforced),
            *(_test_name(candidate, key) for key in added),
        ]
        names = dict(zip([*start.enforced, *added], distinct(named), strict=True))
        kept = {key: case for key, case in start.enforced.items() if not self._is_set_aside(key, candidate)}
        tests, failures = dict.fromkeys(names.values(), TestOutcome.SKIPPED), {}
        for sketch, cases in ((self._with_trusted_replies(candidate), kept), (candidate, added)):
            for key, outcome in zip(
                cases, self.runner.run(sketch, cases.values()) if cases else [], strict=True
            ):
                tests[names[key]] = TestOutcome.PASSED if outcome.passed else TestOutcome.FAILED
                if not outcome.passed:
                    failures[names[key]] = _failure(outcome)
                elif not candidate.enforced.holds(outcome.case):  # no later change would be held to it
                    tests[names[key]] = TestOutcome.SKIPPED
        if taken := sorted(
            {*candidate.helpers} & start.trees.files(start.found_tree).keys() - {*start.projection}
        ):
            advice = f"To let the Developer rewrite it, add it to `projection` in {start.settings_path}."
            failures[start.helpers_path] = f"{taken[0]} was there before, so it is no helper. {advice}"
        faults = Lineage(candidate).faults() if candidate.text_path in candidate.files else {}
        for fault, keys in faults.items():
            for name in [names[key] for key in keys] or [candidate.text_path]:
                failures[name] = f"{failures.get(name, '')}\n{fault}".strip()
        tests |= {name: TestOutcome.FAILED for name in failures if name in tests}
        broken = [name for name in failures if name not in tests]
        return RunnerReport(runner="sketch", tests=tests, broken=broken, failures=failures)

    def _is_set_aside(self, key: str, candidate: Sketch) -> bool:
        """Say whether the candidate has a ruling against an enforced case. To delete its file is none."""
        if key in candidate.enforced:
            return False
        if known := self.start.known.guarded.get(key):
            return candidate.known.sets_aside(known.case.id, key) and not candidate.enforced.holds(known.case)
        return key in candidate.archive.entries

    def _candidate(self, tree: str) -> Sketch:
        start = self.start
        if start.settings_path not in start.trees.files(tree):
            return start.found_in(tree)
        return Sketch.read(start.trees, tree, start.name, start.repository)

    def _with_trusted_replies(self, candidate: Sketch) -> Sketch:
        """Return the candidate with the start's recorded replies, unless `spec_hash` has changed.

        An agent could forge a model's reply, so for the start's cases new replies count only in a change that
        a person must approve.
        """
        start = self.start
        if candidate.settings_path in candidate.files and candidate.spec_hash != start.spec_hash:
            return candidate
        return candidate.edited({path: start.files.get(path) for path in candidate.inside("replies")})


def checks_for(context: Context, start: str) -> tuple[list[Check], list[str]]:
    """Return a check for each sketch with cases in the starting tree, and the patterns of their files."""
    trees = context.trees
    sketches = [
        Sketch.read(trees, start, name, context.repository.git) for name in sketch_names(trees.files(start))
    ]
    if not sketches:
        return [], []
    parts = ("SKETCH.md", "sketch.toml", "archive/", "known/", "replies/")
    patterns = [f"/{FOLDER}/*/{part}" for part in parts]
    for sketch in sketches:
        # A folder of anchors is the user's package, unless the predicate may import from it.
        anchors = [
            path for path in sketch.anchors if sketch.settings.replay or sketch.settings.names_anchor(path)
        ]
        fixed = [*anchors, *filter(sketch.settings.is_predicate, sketch.files)]
        patterns += ["/" + re.sub(r"([][*?\\ ])", r"\\\1", path) for path in fixed]
    # The model that answers a projection's prompts is the start's, like every other part of a check.
    runtime = parse_toml(Config, trees.read(start, CONFIG_FILE) or b"", CONFIG_FILE).runtime
    runner = SketchContext(context.using(context.config.model_copy(update={"runtime": runtime}))).runner()
    guarded = (sketch for sketch in sketches if sketch.enforced or conflicts(sketch.text))
    return [SketchCheck(sketch, runner) for sketch in guarded], patterns


def guidance(context: Context, start: str) -> list[str]:
    """Return a sentence on each sketch in the starting tree, for the agent of `jumar run`."""
    sketches = (Sketch.read(context.trees, start, name) for name in sketch_names(context.trees.files(start)))
    return [render("sketch/prompts/governs.md", sketch=sketch).strip() for sketch in sketches]


def approved_start(base: Context, start: str, candidate: str) -> str:
    """Return `start` with the candidate's new sketches, and the sketch changes that people have approved."""
    context, trees, before = SketchContext(base), base.trees, base.trees.files(start)
    edits: dict[str, TreeEntry | bytes | None] = {}
    for name in sketch_names(trees.files(candidate)):
        sketch = context.read(name, candidate)
        context.history(name).record_state(sketch)
        if sketch.settings_path not in before:
            edits |= {path: entry for path, entry in sketch.files.items() if sketch.is_record(path)}
        elif not context.read(name, start).enforced:  # without its first cases, it would have no check
            added = [path for folder in ("archive", "known", "replies") for path in sketch.inside(folder)]
            edits |= {path: sketch.files[path] for path in added if path not in before}
        edits |= _approved(context, sketch, before)
    return trees.edit(start, edits)


def entries_changed(context: Context, start: str, trees: Sequence[str]) -> list[str]:
    """Return, as "PATH::NAME", the entry of each sketch whose projection any of the trees changes."""
    changed = {change.path for tree in trees for change in context.trees.changes(start, tree)}
    sketches = (Sketch.read(context.trees, start, name) for name in sketch_names(context.trees.files(start)))
    affected = (sketch for sketch in sketches if any(map(sketch.settings.is_projection, changed)))
    return [entry for sketch in affected for entry in _entries(sketch, {*changed, *sketch.files})]


def propose_answer(
    base: Context, entry: str, arguments: dict[str, Any], value: Any, source: str
) -> str | None:
    """Bring a person's answer to the inbox of the sketch with that entry, and return the decision's id."""
    from jumar.sketch.decisions.proposals import propose

    context, paths = SketchContext(base), [entry.partition("::")[0]]
    with suppress(UsageError, ValidationError):  # the sketch is gone from the checkout, or it is no case
        case = Case(id=f"answer-{digest(arguments)[:6]}", input=arguments, expected=value)
        for name in (name for name in context.names() if entry in _entries(context.read(name), paths)):
            decision = propose(context, name, case, source, even_if_passing=True).decision
            return decision.id if decision else None
    return None


def _failure(outcome: CaseOutcome) -> str:
    rule = [f"Rule: {outcome.case.rule}"] if outcome.case.rule else []
    return "\n".join([f"Input: {shown(outcome.case.input)}", *outcome.problems, *rule])


def _test_name(sketch: Sketch, key: str) -> str:
    if known := sketch.known.guarded.get(key):
        return f"{sketch.known_path(known.key)}::{known.case.id}"
    return f"{sketch.archive_path(key)}::{sketch.archive.entries[key].id}"


def _entries(sketch: Sketch, paths: Iterable[str]) -> list[str]:
    """Return the sketch's entry as "PATH::NAME", for each of the paths that could hold it."""
    entry = sketch.settings.entry or ""
    holding = (path for path in sorted(paths) if entry and import_folder(entry, path))
    return [f"{path}::{entry.partition(':')[2]}" for path in holding if sketch.settings.is_projection(path)]


def _approved(context: SketchContext, sketch: Sketch, before: Mapping[str, TreeEntry]) -> Edits:
    """Return the sketch's own files as Jumar last wrote them, if only its writes lead there from `before`."""
    trees, carried, first_run = sketch.trees, None, None
    reached: defaultdict[str, set[TreeEntry | None]] = defaultdict(set)
    for entry in context.history(sketch.name).entries(Generation):
        generation = entry.event
        if generation.origin == "outside" or not generation.before or not trees.has(generation.tree):
            continue
        for path, old, new in trees.changes(generation.before, generation.tree):
            if sketch.is_record(path) and (old == before.get(path) or old in reached[path]):
                reached[path].add(new)
                first_run = first_run or entry.run
            if sketch.is_record(path) and new and new == sketch.files.get(path) != before.get(path):
                carried = generation.tree  # it is in the work tree, and not yet in the base
    if not (carried and first_run):
        return {}
    require_intact(context.base, first_run)
    written = trees.files(carried)
    return {path: written.get(path) for path in reached if written.get(path) in reached[path]}
