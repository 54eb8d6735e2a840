"""SWE-bench's format, on local clones or on the user's own project."""

import json
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cache, lru_cache, partial
from pathlib import Path, PurePosixPath
from typing import Literal

from pydantic import Field, Json

from jumar.admission.results import CheckResult, TestOutcome
from jumar.config import Config
from jumar.errors import Abstention, UsageError
from jumar.evolve.domains import Grade, Observation, Proxy, ProxyStatus, Source, Task
from jumar.evolve.domains.base import Fields, FileDomain, TaskGold, Text, Timeout, fingerprint
from jumar.evolve.domains.portable import portable
from jumar.evolve.domains.repo.clone import Clone, with_project_checks
from jumar.evolve.domains.repo.naming import module_of, required
from jumar.evolve.domains.repo.shell import BadPatch, shell_tools
from jumar.evolve.domains.repo.toolbox import recipe_of
from jumar.guest import Tools
from jumar.records.reader import Record
from jumar.records.tasks import TaskKind
from jumar.runs.context import Context
from jumar.text import excerpt, some
from jumar.workspace.checkout import Checkout
from jumar.workspace.workspaces import Workspaces

MAX_NEARBY_FILES = 10
_HASH = re.compile(r"[0-9a-f]{40,64}")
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
    jumar_tasks: Literal[1] | None = None  # the version of the format, where `evolve tasks` wrote it
    uncommitted: str = ""  # a patch to the commit, which the task starts with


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
        self._configs: dict[str, Config] = {}
        self._workspaces: dict[str, Workspaces] = {}
        self._clones: dict[tuple[str, str, str], Clone] = {}  # by repository, commit and `uncommitted`
        self._uncommitted = {"": ""}  # patches, by their digest
        self._test, self._check = lru_cache(maxsize=256)(self._run_tests), lru_cache(maxsize=256)(Clone.check)
        self._depth = cache(self._count_ancestors)
        super().__init__(source)

    def _task(self, record: Record) -> Task:
        instance = record.parse(Instance)
        if instance.repo not in self._checkouts:
            self._checkouts[instance.repo] = checkout = self._find(record, instance)
            self._configs[instance.repo] = self._config(checkout, detect=bool(instance.jumar_tasks))
        try:
            self._checkouts[instance.repo].resolve(instance.base_commit)
        except UsageError as error:
            raise record.error(f"base_commit: {error}") from None
        question = instance.problem_statement
        fields = {"question": question, "repo": instance.repo, "base_commit": instance.base_commit}
        if instance.uncommitted:
            fields["uncommitted"] = fingerprint(instance.uncommitted)
            self._uncommitted[fields["uncommitted"]] = instance.uncommitted
        return Task(instance.instance_id, question, fields)

    def _find(self, record: Record, instance: Instance) -> Checkout:
        """Return the task's clone, or else the project itself if that has the task's commit."""
        repo, commit = instance.repo, instance.base_commit
        folder = Path(self.options.repos).expanduser() if self.options.repos else record.path.parent / "repos"
        for name in (repo.replace("/", "__"), repo, repo.rpartition("/")[2]):
            if (folder / name / ".git").exists() and (checkout := Checkout.around(folder / name)):
                return checkout
        for place in () if self.options.repos else (self.source.project or Path.cwd(), record.path.parent):
            with suppress(UsageError):
                own = Checkout.around(place)
                if own and (_HASH.fullmatch(commit) or repo.rpartition("/")[2] == own.root.name):
                    own.resolve(commit)
                    return own
        problem = f"there is no clone of {repo} at {folder / repo.replace('/', '__')}"
        advice = "clone it there, give --option repos=FOLDER, or run this in a checkout that has its commit"
        raise record.error(f"{problem}; {advice}")

    def _config(self, checkout: Checkout, *, detect: bool) -> Config:
        """Return the project's settings. They have no checks where the option `test` takes their place."""
        config, given = Context(checkout.root, checkout).config, self.options.model_fields_set
        if "test" in given or not (config.checks or detect):
            return config.model_copy(update={"checks": [c for c in config.checks if c.withheld]})
        return with_project_checks(config, checkout, self.options.timeout if "timeout" in given else None)

    def _also_hidden(self) -> Sequence[Path]:
        """Return the clones, since their later history and present files hold the answers."""
        checkouts = self._checkouts.values()
        return [path.resolve() for each in checkouts for path in (each.root, each.common_folder)]

    def place(self, task: Task) -> tuple[str, float]:
        return task.fields["repo"], self._depth(task.fields["repo"], task.fields["base_commit"])

    def _count_ancestors(self, repo: str, commit: str) -> float:
        """Return infinity for another file's commit that is not in this one's clones."""
        counting, clone = ("rev-list", "--count", "--end-of-options", commit, "--"), self._checkouts.get(repo)
        return float((clone and clone.git.optional_line(*counting)) or math.inf)

    def _open(self, task: Task) -> tuple[Clone, str]:
        """Return the task's clone, and the tree that the task starts from."""
        key = repo, commit, patch = (
            task.fields["repo"],
            task.fields["base_commit"],
            task.fields.get("uncommitted", ""),
        )
        with self._opening:
            checkout, config = self._checkouts[repo], self._configs[repo]
            if repo not in self._workspaces:
                sandbox, hidden = self.source.sandbox, [*self.hidden, *self.source.hidden]
                workspaces = Workspaces(checkout.trees, checkout, sandbox, config.guarded_environment, hidden)
                self._workspaces[repo] = self._resources.enter_context(workspaces)
            if key not in self._clones:
                try:
                    self._clones[key] = Clone(
                        self._workspaces[repo], config, commit, self._uncommitted[patch]
                    )
                except BadPatch as error:
                    problem = f"The `uncommitted` patch of task {task.id} does not apply: {error}"
                    raise Abstention("domain-failed", problem) from None
        return self._clones[key], self._clones[key].base

    def _by_checks(self, clone: Clone) -> bool:
        """Return whether the project's checks judge a patch, and not the option `test`."""
        return bool(clone.config.checks) and "test" not in self.options.model_fields_set

    @contextmanager
    def tools(self, task: Task) -> Iterator[Tools]:
        clone, _ = self._open(task)
        with ExitStack() as stack:
            timeout = self.options.timeout
            # No slot is filled until a tool is called, as none is where a worker runs them.
            tools = shell_tools(cache(lambda: stack.enter_context(clone.shell(timeout))), timeout)
            recipe = recipe_of(clone, timeout)
            yield portable(tools, recipe) if recipe else tools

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
        by_checks = self._by_checks(clone)
        tested = self._checked(clone, tree) if by_checks else self._nearby(clone, base, tree, list(counts))
        proxies = [Proxy("applies", ProxyStatus.PASSED), tested]
        return Observation(proxies, excerpt(effect, 1000), fingerprint(tree))

    def _checked(self, clone: Clone, tree: str) -> Proxy:
        """Say whether all that passed the visible checks still does, with the tests as they were."""
        before = self._check(clone, clone.base, False).having(TestOutcome.PASSED)
        after = self._check(clone, clone.without_suite_edits(tree), False).having(TestOutcome.PASSED)
        if broken := sorted({*before} - {*after}):
            return Proxy("checks", ProxyStatus.FAILED, f"These no longer pass: {some(broken)}")
        if mended := sorted({*after} - {*before}):
            return Proxy("checks", ProxyStatus.PASSED, f"These now pass too: {some(mended)}")
        if not before:
            return Proxy("checks", ProxyStatus.UNCHECKED, "Nothing passes, with the patch or without it.")
        return Proxy("checks", ProxyStatus.PASSED)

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
        tree, edits = clone.patched(base, patch), {change.path: change.new for change in tests}
        if self._by_checks(clone):
            return self._check(clone, clone.trees.edit(clone.without_suite_edits(tree), edits), True)
        names = (*gold.fixed, *gold.kept)
        files = {name.partition("::")[0] for name in names if "::" in name}
        files = files or {change.path for change in tests if change.new and _TEST_FILE.fullmatch(change.path)}
        return self._test(clone, clone.trees.edit(tree, edits), tuple(sorted(files)), names)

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
