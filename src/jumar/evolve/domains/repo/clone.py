"""A local clone, whose trees are checked out one at a time, with no commit later than a task's own."""

import shlex
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property

from jumar.admission.checks import CommandCheck
from jumar.admission.command import run_tests
from jumar.admission.results import CheckResult, RunnerReport, TestOutcome
from jumar.admission.suite.layout import SuiteLayout
from jumar.admission.suite.start import StartingTree
from jumar.config import CheckSettings, Config
from jumar.evolve.domains.repo.shell import LENIENCIES, BadPatch, Shell, patch_bytes
from jumar.repair.planning import with_checks
from jumar.text import excerpt
from jumar.workspace.checkout import Checkout
from jumar.workspace.execution import ExecutionEnvironment
from jumar.workspace.history import History, has_held
from jumar.workspace.workspaces import Workspaces

WHOLE_CHECK = "check::"  # and its name: stands for a check that reports no tests, such as a linter


def with_project_checks(config: Config, checkout: Checkout, timeout: float | None = None) -> Config:
    """Return the config with the checks that `jumar run` would use in the checkout."""
    with checkout.trees.in_use():
        return with_checks(config, checkout, checkout.tree_of("HEAD"), (), timeout)


class Clone:
    """A clone as it was at one commit, with any uncommitted patch. It raises `BadPatch` for a wrong one."""

    def __init__(self, workspaces: Workspaces, config: Config, commit: str, uncommitted: str = "") -> None:
        assert workspaces.checkout
        self.workspaces, self.trees, self.checkout = workspaces, workspaces.trees, workspaces.checkout
        self.config, self.uncommitted = config, uncommitted
        self._whole_history = whole = workspaces.history_until(commit)
        self.base = self.patched(whole.tree, uncommitted) if uncommitted else whole.tree
        self._withheld = [pattern for check in config.checks for pattern in check.withheld]
        exposes = self._withheld or has_held(
            self.checkout, workspaces.environments.paths(config.environment.hide)
        )
        self.history = History(self._visible(self.base)) if exposes else whole  # what a harness may see

    @contextmanager
    def shell(self, timeout: float) -> Iterator[Shell]:
        with (
            self.workspaces.slot(self._visible(self.base), "harness", history=self.history) as slot,
            self.workspaces.environment(slot, for_agent=True) as environment,
        ):
            yield Shell(environment, self.config.checks, timeout)

    def patched(self, tree: str, patch: str) -> str:
        """Return the patched tree, or raise `BadPatch`."""
        with tempfile.TemporaryDirectory() as folder:
            git, content = self.trees.git.using(GIT_INDEX_FILE=f"{folder}/index"), patch_bytes(patch)
            git.run("read-tree", tree)
            for leniency in LENIENCIES:
                applied = git.attempt("apply", "--cached", "--whitespace=nowarn", *leniency, stdin=content)
                if applied.returncode == 0:
                    return git.line("write-tree")
        raise BadPatch(excerpt(applied.stderr.decode(errors="replace").strip(), 500))

    def without_suite_edits(self, tree: str) -> str:
        """Return the tree with the tests, their data and their settings as they are in `base`."""
        changes = self.trees.changes(self.base, tree)
        return self.trees.edit(tree, {c.path: c.old for c in changes if self._suite.belongs(c.path)})

    def test(
        self, tree: str, command: str, files: Sequence[str], modules: Sequence[str], timeout: float
    ) -> CheckResult:
        line = command.replace("{files}", shlex.join(files)).replace("{modules}", shlex.join(modules))
        check = CheckSettings(name="tests", run=line, timeout=timeout, network=False)
        with self._grading(tree, self._whole_history) as environment:
            return run_tests(check, line, environment)

    def check(self, tree: str, withheld: bool) -> CheckResult:
        """Run the visible checks, and with `withheld` the others too. Return their results as one."""
        visible = [check for check in self.config.checks if not check.withheld]
        results = self._run(visible, self._visible(tree), self.history)
        if withheld:
            results += self._run([c for c in self.config.checks if c.withheld], tree, self._whole_history)
        outcomes: dict[str, TestOutcome] = {}
        for result in results:
            whole = {WHOLE_CHECK + result.name: TestOutcome.PASSED if result.passed else TestOutcome.FAILED}
            for test, outcome in (result.tests if result.report else whole).items():
                if outcomes.get(test) is not TestOutcome.FAILED:  # two checks may run one test
                    outcomes[test] = outcome
        return CheckResult(
            name="checks",
            exit_code=int(not all(result.passed for result in results)),
            report=RunnerReport(runner="", tests=outcomes, complete=all(each.finished for each in results)),
            output="\n".join(result.output for result in results if not result.passed),
        )

    def _run(self, checks: Sequence[CheckSettings], tree: str, history: History) -> list[CheckResult]:
        if not checks:
            return []
        with self._grading(tree, history) as environment:
            runs = (CommandCheck(_offline(check)).run for check in checks)
            return [run(environment, tree=tree, quick=False, watch=lambda line: None) for run in runs]

    @contextmanager
    def _grading(self, tree: str, history: History) -> Iterator[ExecutionEnvironment]:
        with (
            self.workspaces.slot(tree, "grading", history=history) as slot,
            self.workspaces.environment(slot) as environment,
        ):
            yield environment

    def _visible(self, tree: str) -> str:
        return self.trees.edit(tree, dict.fromkeys(self.trees.matching(tree, self._withheld)))

    @cached_property
    def _suite(self) -> SuiteLayout:
        return SuiteLayout(StartingTree(self.trees, self.base, ()), self.config.checks, self.config.suite)


def _offline(check: CheckSettings) -> CheckSettings:
    """Return the check without the network, unless it names a service or asks for the network itself."""
    needs = check.ready or check.reset or "network" in check.model_fields_set
    return check if needs else check.model_copy(update={"network": False})
