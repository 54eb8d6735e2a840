"""Tell a starting tree that fails for a fault of the machine from one that has work for the agent."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from jumar.admission.checks import CheckRunner, CommandCheck
from jumar.admission.command import launch_of
from jumar.admission.evidence import TestKey, TreeEvidence
from jumar.admission.faults.experiment import Experiment
from jumar.admission.faults.failure import Failure
from jumar.admission.faults.machine import (
    denied_path,
    failed_download,
    is_about_access,
    is_pretended,
    missing_package,
)
from jumar.admission.faults.omissions import Omissions
from jumar.admission.faults.programs import absent_program
from jumar.admission.faults.snaps import snap_launcher
from jumar.admission.results import CheckResult
from jumar.admission.rules import is_named
from jumar.config import CheckSettings
from jumar.errors import Abstention
from jumar.runners.invocation import FAILED, PASSED, SKIPPED
from jumar.runners.tree import ProjectTree
from jumar.verdict import Reason

_MOST_CAUSES, _MOST_LINES = 3, 200


class MachineFaults:
    """Explains the failures and skips of the checks by what Jumar withholds or the machine lacks."""

    def __init__(self, runner: CheckRunner, checkout: Path, must_pass: Sequence[str]) -> None:
        self._runner, self._checkout, self._must_pass = runner, checkout, must_pass
        self._workspaces = runner.workspaces
        self._omissions = Omissions(runner.workspaces, checkout, runner.start)
        self._checks = [check.settings for check in runner.checks if isinstance(check, CommandCheck)]
        self._cleared: set[tuple[str, bool]] = set()

    def require_none(self, start: TreeEvidence, found: TreeEvidence, *, quick: bool) -> None:
        """Raise `Abstention` if such a fault explains a failure that `found` has from the start.

        A candidate that breaks something is rejected for that, whatever else is wrong.
        """
        if any(start.outcomes.get(key) is PASSED for key in found.having(FAILED)):
            return
        for check in self._checks:
            command = (check.name, quick and check.quick is not None)
            if command not in self._cleared and (failure := self._shared_failure(check, start, found)):
                if fault := self._explain(failure, quick):
                    raise fault
                self._cleared.add(command)

    def skip_causes(self, found: TreeEvidence) -> Iterator[str]:
        """Yield a sentence for each variable for lack of which a check may have left out tests."""
        for check in self._checks:
            if not (result := found.results.get(check.name)):
                continue
            skips = bool(result.having(SKIPPED)) if result.report else "skip" in result.output.lower()
            if skips or result.report:  # a test that returns early, or is never defined, reports no skip
                for name, (file, omission) in self._omissions.variables_read(check, anywhere=skips).items():
                    yield (
                        f"Check {check.name} may skip tests for lack of {name}, which {file} reads, so a "
                        f"regression there would go unseen. {omission.reason.message}"
                    )

    def _shared_failure(
        self, check: CheckSettings, start: TreeEvidence, found: TreeEvidence
    ) -> Failure | None:
        """Return the part of the start's failure that `found` still has, and that has to be mended."""
        result, later = start.results.get(check.name), found.results.get(check.name)
        if not result or not later:
            return None
        shared = sorted(self._shortfall(result) & self._shortfall(later))
        unexplained = not (result.passed or later.passed or result.ran_no_tests or result.having(FAILED))
        return Failure(check, result, shared) if shared or (unexplained and not result.broken) else None

    def _shortfall(self, result: CheckResult) -> set[str]:
        """Return the tests and modules that keep the result from being accepted."""
        skipped = result.having(SKIPPED)
        if not result.ran_no_tests:  # a skip then counts only where the test itself must pass
            skipped = [test for test in skipped if test.endswith(tuple(self._must_pass))]
        tests = (*result.having(FAILED), *result.broken, *skipped)
        return {test for test in tests if self._is_required(TestKey(result.name, test))}

    def _is_required(self, key: TestKey) -> bool:
        named = (is_named(key, name) or name.startswith(key.test) for name in self._must_pass)
        return not self._must_pass or any(named)

    def _explain(self, failure: Failure, quick: bool) -> Abstention | None:
        runner, trees = self._runner, self._workspaces.trees
        tree = runner.start if failure.check.withheld else runner.withheld.removed_from(runner.start)
        purpose = "withheld" if failure.check.withheld else runner.purpose("check")
        project = ProjectTree(self._checkout, list(trees.files(tree)), partial(trees.read, tree))
        return (
            (snap_launcher(failure) if self._workspaces.sandbox.confines else None)
            or self._denial(failure, tree, purpose)
            or missing_package(failure, project, self._workspaces.environments.settings)
            or absent_program(failure, trees, tree)
            or self._omission(failure, tree, purpose, quick)
            or failed_download(failure)
        )

    def _denial(self, failure: Failure, tree: str, purpose: str) -> Abstention | None:
        workspaces = self._workspaces
        if not workspaces.sandbox.confines or not (lines := [*filter(is_about_access, failure.errors)]):
            return None
        with (
            workspaces.slot(tree, purpose, forget=False) as slot,
            workspaces.environment(slot, with_dependencies=False) as environment,
        ):
            access = launch_of(failure.check, failure.check.run, environment).access
            causes = {line: denied_path(line, access, self._checkout) for line in lines[:_MOST_LINES]}
        for line, cause in causes.items():
            if cause and not is_pretended(line, partial(workspaces.trees.containing, tree)):
                return failure.abstention(cause, line)
        return None

    def _omission(self, failure: Failure, tree: str, purpose: str, quick: bool) -> Abstention | None:
        if failure.result.timed_out:  # each experiment would take as long
            return None
        factory = self._workspaces.environments
        relocated = not factory.sandbox.can_mount or bool(factory.settings.setup)
        if not (suspects := self._omissions.suspects(failure.check, failure.errors, relocated=relocated)):
            return None
        self._runner.journal.note(f"Seeing whether check {failure.check.name} lacks a file or a variable")
        experiment = Experiment(self._workspaces, self._checkout, tree, purpose, failure, quick)
        if not (causes := [each.reason for each in experiment.causes(suspects)]):
            return None
        message = " ".join(cause.message for cause in causes[:_MOST_CAUSES])
        return failure.abstention(Reason(causes[0].code, message))
