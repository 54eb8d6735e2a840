"""SWE-bench's format, on local clones."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache, partial
from pathlib import Path, PurePosixPath

from pydantic import Field, Json

from jumar.admission.results import CheckResult, TestOutcome
from jumar.config import EnvironmentSettings
from jumar.errors import UsageError
from jumar.evolve.domains import Grade, Observation, Proxy, ProxyStatus, Source, Task
from jumar.evolve.domains.base import Fields, FileDomain, TaskGold, Text, Timeout, fingerprint, limited_tools
from jumar.evolve.domains.repo.clone import BadPatch, Clone
from jumar.evolve.domains.repo.naming import module_of, required
from jumar.guest import ToolError, Tools
from jumar.records.reader import Record
from jumar.records.tasks import TaskKind
from jumar.text import excerpt, some
from jumar.workspace.checkout import Checkout
from jumar.workspace.workspaces import Workspaces

MAX_NEARBY_FILES = 10
_TEST_FILE = re.compile(r"(?:.*/)?(?:test_(\w+)|(\w+)_test|tests)\.py")


class RepoOptions(Fields):
    repos: str = ""
    test: Text = "python -m pytest {files}"
    timeout: Timeout = 300


class Instance(Fields):
    instance_id: Text
    repo: str = Field(pattern=r"^\w[\w.-]*(/\w[\w.-]*)?$")
    base_commit: Text
    problem_statement: Text


class RepoGold(Fields):
    patch: str = ""
    test_patch: str = ""
    fixed: list[str] | Json[list[str]] = Field(alias="FAIL_TO_PASS")
    kept: list[str] | Json[list[str]] = Field([], alias="PASS_TO_PASS")


class RepoDomain(FileDomain):
    name = "repo"
    records = TaskKind(["problem_statement"])
    gold_fields = ("test_patch", "FAIL_TO_PASS", "model_patch")
    answer_kind = "patch"

    def __init__(self, source: Source) -> None:
        self.options = RepoOptions.from_options(source)
        self._checkouts: dict[str, Checkout] = {}
        self._workspaces: dict[str, Workspaces] = {}
        self._clones: dict[tuple[str, str], Clone] = {}  # by repository and commit
        self._test = lru_cache(maxsize=256)(self._run_tests)
        super().__init__(source)

    def _task(self, record: Record) -> Task:
        instance = record.parse(Instance)
        if instance.repo not in self._checkouts:
            self._checkouts[instance.repo] = self._find(record, instance.repo)
        try:
            self._checkouts[instance.repo].resolve(instance.base_commit)
        except UsageError as error:
            raise record.error(f"base_commit: {error}") from None
        question = instance.problem_statement
        fields = {"question": question, "repo": instance.repo, "base_commit": instance.base_commit}
        return Task(instance.instance_id, question, fields)

    def _find(self, record: Record, repo: str) -> Checkout:
        folder = Path(self.options.repos).expanduser() if self.options.repos else record.path.parent / "repos"
        for name in (repo.replace("/", "__"), repo, repo.rpartition("/")[2]):
            if (folder / name / ".git").exists() and (checkout := Checkout.around(folder / name)):
                return checkout
        problem = f"there is no clone of {repo} at {folder / repo.replace('/', '__')}"
        raise record.error(f"{problem}; clone it there, or give --option repos=FOLDER")

    def _also_hidden(self) -> Sequence[Path]:
        """Return the clones, since their later history and present files hold the answers."""
        checkouts = self._checkouts.values()
        return [path.resolve() for each in checkouts for path in (each.root, each.common_folder)]

    def _open(self, task: Task) -> tuple[Clone, str]:
        """Return the task's clone, and the tree that the task starts from."""
        key = repo, commit = task.fields["repo"], task.fields["base_commit"]
        with self._opening:
            if repo not in self._workspaces:
                checkout, hidden = self._checkouts[repo], [*self.hidden, *self.source.hidden]
                workspaces = Workspaces(
                    checkout.trees, checkout, self.source.sandbox, EnvironmentSettings(), hidden
                )
                self._workspaces[repo] = self._resources.enter_context(workspaces)
            if key not in self._clones:
                self._clones[key] = Clone(self._workspaces[repo], commit)
        return self._clones[key], self._clones[key].base

    @contextmanager
    def tools(self, task: Task) -> Iterator[Tools]:
        clone, _ = self._open(task)
        with clone.shell(self.options.timeout) as slot:

            def shell(command: str) -> dict[str, object]:
                if "\0" in command or len(command.encode()) > 100_000:
                    raise ToolError("a command may hold 100,000 bytes at most, and no NUL")
                return slot.run(command)

            yield limited_tools({"shell": shell}, self.options.timeout) | {"diff": slot.diff}

    def _run_tests(
        self, clone: Clone, tree: str, files: tuple[str, ...], names: tuple[str, ...] = ()
    ) -> CheckResult:
        modules = sorted({*filter(None, map(module_of, names))}) or [f[:-3].replace("/", ".") for f in files]
        return clone.test(tree, self.options.test, files, modules, self.options.timeout)

    def _observe(self, task: Task, answer: str) -> Observation:
        clone, base = self._open(task)
        try:
            tree = clone.patched(base, answer)
        except BadPatch as error:
            return Observation([Proxy("applies", ProxyStatus.FAILED, str(error))])
        counts = clone.trees.line_counts(base, tree)
        effect = "\n".join(f"{path}: +{added} -{gone}" for path, (added, gone) in counts.items())
        proxies = [Proxy("applies", ProxyStatus.PASSED), self._nearby(clone, base, tree, list(counts))]
        return Observation(proxies, excerpt(effect, 1000), fingerprint(tree))

    def _nearby(self, clone: Clone, base: str, tree: str, changed: Sequence[str]) -> Proxy:
        """Say whether the tests that are named after a changed file, and passed before, still pass."""
        stems, entries = {PurePosixPath(path).stem for path in changed}, clone.trees.files(base)
        named = (path for path in entries if (m := _TEST_FILE.fullmatch(path)) and (m[1] or m[2]) in stems)
        files = tuple(named)[:MAX_NEARBY_FILES]
        before = self._test(clone, base, files).having(TestOutcome.PASSED) if files else []
        if not before:
            why = "No test that passed is named for a changed file."
            return Proxy("nearby-tests", ProxyStatus.UNCHECKED, why)
        with_old_tests = clone.trees.edit(tree, {path: entries[path] for path in files})
        after = self._test(clone, with_old_tests, files).tests
        broken = [test for test in before if after.get(test) is not TestOutcome.PASSED]
        return Proxy("nearby-tests", ProxyStatus.of(not broken), some(broken))

    def _gold(self, task: Task, record: Record) -> TaskGold | None:
        gold = record.parse(RepoGold) if record.values.get("FAIL_TO_PASS") else None
        return TaskGold(partial(self._grade, task, gold), gold.patch or None) if gold and gold.fixed else None

    def _hidden_tests(self, task: Task, patch: str, gold: RepoGold) -> CheckResult:
        """Run the gold's tests on `patch`. The test patch's files replace whatever `patch` made of them."""
        clone, base = self._open(task)
        tests = clone.trees.changes(base, clone.patched(base, gold.test_patch)) if gold.test_patch else []
        tree = clone.trees.edit(clone.patched(base, patch), {change.path: change.new for change in tests})
        names = (*gold.fixed, *gold.kept)
        files = {name.partition("::")[0] for name in names if "::" in name}
        files = files or {change.path for change in tests if change.new and _TEST_FILE.fullmatch(change.path)}
        return self._test(clone, tree, tuple(sorted(files)), names)

    def _grade(self, task: Task, gold: RepoGold, answer: str) -> Grade:
        try:
            reference = self._hidden_tests(task, gold.patch, gold)
            wanted = required(gold.fixed, gold.kept, reference.tests)
        except BadPatch as error:
            return Grade(None, f"The gold patches do not apply: {error}")
        except ValueError as name:
            output = excerpt(reference.output, 600)
            return Grade(None, f"Even with the gold patch, {name} does not pass here:\n{output}")
        try:
            got = self._hidden_tests(task, answer, gold).tests
        except BadPatch as error:
            return Grade(False, f"The patch does not apply: {error}")
        failed = [test for test in wanted if got.get(test) not in (wanted[test], TestOutcome.PASSED)]
        return Grade(not failed, f"These do not pass: {some(failed)}" if failed else "")

    def predictions(self, answers: Mapping[str, str], model: str) -> str:
        rows = (
            {"instance_id": i, "model_name_or_path": model, "model_patch": patch}
            for i, patch in answers.items()
        )
        return "".join(f"{json.dumps(row)}\n" for row in rows)
