"""Holds new code to the rest of its project: the names that its files offered, and the project's checks."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, suppress

from jumar.admission.checks import Check, CommandCheck
from jumar.admission.evidence import TreeEvidence
from jumar.admission.gate import Gate
from jumar.admission.results import CheckResult
from jumar.admission.rules import CandidateEvidence, StartComparison
from jumar.errors import Abstention, UsageError
from jumar.repair.history import give_history
from jumar.repair.plan import RepairPlan
from jumar.repair.planning import with_checks
from jumar.runners.invocation import FAILED, PASSED
from jumar.sketch.cases.case import digest
from jumar.sketch.context import SketchContext
from jumar.sketch.events import Generation, ProjectChecked
from jumar.sketch.gate.check import checks_for
from jumar.sketch.gate.visibility import quotes_private_file
from jumar.sketch.spec.definition import Sketch
from jumar.sketch.spec.statements import Kind, Module
from jumar.store import Journal
from jumar.text import clip, count, some
from jumar.verdict import Reason

_LONGEST_ERROR = 600
_ERROR_LINE = re.compile(r"[\w.]*(Error|Exception)\b|Expected|Received")


class ProjectChecks(ExitStack):
    """Compares a sketch with new code to the one in the work tree. A resumed run does not check again."""

    def __init__(self, context: SketchContext, journal: Journal) -> None:
        super().__init__()
        self._context, self._journal = context, journal
        self._gates: dict[str, Gate | None] = {}  # by starting tree

    def harm(self, old: Sketch, new: Sketch) -> Reason | None:
        """Return what `new` takes from the project or breaks in it, or None."""
        if lost := list(self._names_lost(old, new)):
            advice = f'If only a function is the projection, name it as "FILE::NAME" in {old.settings_path}.'
            return Reason("names-lost", f"The new code drops {some(lost)}, which others may use. {advice}")
        config = self._context.base.config.model_dump(mode="json", include={"checks", "environment"})
        about = digest(old.project_tree, new.project_tree, config)
        checked = self._journal.last(ProjectChecked, subject=about) or self._journal.record(
            self._check(old, new, about)
        )
        return Reason("checks-failed", checked.problem) if checked.problem else None

    def _check(self, old: Sketch, new: Sketch, about: str) -> ProjectChecked:
        try:
            gate = self._gate(old)
            evidence = gate.certify(new.project_tree).evidence if gate else None
        except Abstention as fault:
            if self._context.base.config.checks or fault.reason.code != "missing-program":
                raise
            return ProjectChecked(about=about, not_run=str(fault))  # a guessed check that never could run
        if evidence is None:
            return ProjectChecked(about=about, not_run="Jumar found none")
        # Under the checks the new code can read every case, and its error goes to the Developer.
        headline, _, error = (problem := _broken(evidence)).partition("\n")
        if error and quotes_private_file(new, error):
            problem = f"{headline} Its error quotes a test or a case, and is left out."
        return ProjectChecked(about=about, problem=problem, not_run=_uninformative(evidence.own))

    def _gate(self, sketch: Sketch) -> Gate | None:
        if sketch.project_tree not in self._gates:
            self._gates[sketch.project_tree] = self.open_gate(sketch.project_tree, without=sketch.name)
        return self._gates[sketch.project_tree]

    def open_gate(self, start: str, without: str) -> Gate | None:
        """Return a gate with the checks of `jumar run`, but for that sketch's. None if there is no check."""
        base, checkout = self._context.base, self._context.checkout
        config = with_checks(base.config, checkout, start, (), None)
        checks: list[Check] = [CommandCheck(settings) for settings in config.checks]
        with suppress(UsageError):  # another sketch is damaged, and was so before
            checks += [
                each for each in checks_for(base, start)[0] if each.settings.name != f"sketch {without}"
            ]
        if not checks:
            return None
        plan = RepairPlan.of(config, goal="", checkout=checkout.root, start=start, candidate=start)
        workspaces = self.enter_context(base.using(config).workspaces())
        gate = Gate(workspaces, self._journal, start, checks, config.suite, plan.criteria)
        give_history(gate, plan)
        return gate

    def _names_lost(self, old: Sketch, new: Sketch) -> Iterator[str]:
        """Yield the public names that are gone, but for those that were only the projection's means."""
        for path in (path for path in old.projection if old.files[path] != new.files.get(path)):
            before, after = _module(old, path), _module(new, path)
            left = (
                {name for each in after.statements for name in (*each.public, *each.binds)} if after else ()
            )
            used = (
                {name for each in before.statements for name in each.uses - {*each.binds}} if before else ()
            )
            for statement in before.statements if before else ():
                for name in sorted(statement.public.difference(left)):
                    is_means = statement.kind is Kind.CONSTANT and name in used and path.endswith(".py")
                    is_means = is_means or path in old.helpers or self._was_generated(old, path, name)
                    if not is_means or old.is_used_outside(path, name):
                        yield f"{name} from {path}"

    def _was_generated(self, sketch: Sketch, path: str, name: str) -> bool:
        """Say whether it was the Developer that added the name, as far as this clone knows."""
        trees = sketch.trees

        def offers(tree: str) -> bool:
            module = Module.of(path, trees.read(tree, path) or b"")
            return bool(module and any(name in each.public for each in module.statements))

        generations = reversed(self._context.history(sketch.name).events(Generation))
        written = (each for each in generations if each.origin != "outside" and path in each.changed)
        return any(
            e.before and trees.has(e.before) and offers(e.tree) and not offers(e.before) for e in written
        )


def _module(sketch: Sketch, path: str) -> Module | None:
    return Module.of(path, sketch.contents([path])[path]) if path in sketch.files else None


def _broken(evidence: CandidateEvidence) -> str:
    """Return what passed at the start and now does not, or an empty string."""
    for found in (evidence.own, evidence.restored):
        comparison = StartComparison(evidence, found, must_pass=[])
        if reason := comparison.failure():
            problem = _first_failure(evidence.start, found) if reason.code != "withheld-failing" else ""
            problem = problem or f"{reason.message}\n{_load_error(evidence.start, found)}".strip()
            return evidence.redact(f"The new code breaks the project's checks. {problem}")
        if gone := comparison.dropped():
            return evidence.redact(f"The new code removes or skips the project's test {gone[0]}.")
    return ""


def _uninformative(found: TreeEvidence) -> str:
    """Name the checks that fail with no passing test, since they cannot show any harm."""
    failing = [name for name, result in found.results.items() if not (result.passed or result.having(PASSED))]
    return f"check {some(failing)} passes no test, before the change or after it" if failing else ""


def _first_failure(start: TreeEvidence, found: TreeEvidence) -> str:
    """Describe one new failure in a line, with its error below."""
    failed = [
        key for key in found.having(FAILED) if not start.was_red(key) and key.check not in found.withheld
    ]
    tests = [key for key in failed if key.test]
    if not failed:
        return ""
    key = (tests or failed)[0]
    result = found.results[key.check]
    name = key.test or next(iter(result.report.failures if result.report else ()), str(key))
    headline = f"{name} fails, and did not before."
    if others := tests[1:]:
        headline += f" So {'do' if others[1:] else 'does'} {count(len(others), 'other test')}."
    return f"{headline}\n{_error(result, name)}".strip()


def _load_error(start: TreeEvidence, found: TreeEvidence) -> str:
    """Return the error of the first file of tests that no longer loads, if any."""
    for check, result in found.results.items():
        before = start.results[check].report if check in start.results else None
        for name in result.report.broken if result.report and check not in found.withheld else ():
            if not (before and name in before.broken):
                return _error(result, name)
    return ""


def _error(result: CheckResult, name: str) -> str:
    """Return a failure's error alone. A test's source, or another sketch's failure, would show cases."""
    if result.report and result.report.runner == "sketch":
        return ""
    failures = result.report.failures if result.report else {}
    lines = (failures.get(name) or result.output).strip().splitlines()
    errors = [line[1:].strip() for line in lines if line.startswith("E ")]
    errors = errors or [line for line in lines if _ERROR_LINE.match(line)][:3] or lines[-5:]
    return clip("\n".join(errors), _LONGEST_ERROR)
