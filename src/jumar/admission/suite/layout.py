"""Which files are the suite's. It is learned from the starting tree, so no candidate has a say in it."""

import posixpath
import re
from collections.abc import Iterable, Mapping, Sequence
from enum import Enum, auto
from functools import cache, cached_property

from pathspec import GitIgnoreSpec

from jumar.admission.suite import conventions as names
from jumar.admission.suite import manifests
from jumar.admission.suite.conventions import join, split, suffix
from jumar.admission.suite.survey import Surveyor
from jumar.config import CONFIG_FILE, CheckSettings, SuiteSettings
from jumar.workspace.trees import LINK, Trees

HAS_TESTS = re.compile(rb"def test|class Test|TestCase|^\s*assert\b|\b(pytest|unittest)\b", re.MULTILINE)
HAS_JS_TESTS = re.compile(rb"\b(test|it|describe|suite|expect|assert)\b *[(.]")
NAMES_SETUP = re.compile(
    rf"conftest\.py|vite\.config\..*|pyproject\.toml|setup\.cfg|tox\.ini|package\.json|{names.STEERING.pattern}"
)


class Role(Enum):
    TESTS = auto()  # tests, their helpers and their data
    STEERING = auto()  # decides how tests run: any change is an edit, a new file too
    PINNED = auto()  # named by the settings: may be added, never changed
    PARTS = auto()  # a manifest with parts that steer
    INLINE = auto()  # code under repair, which may hold tests


class Layout:
    def __init__(
        self,
        trees: Trees,
        start: str,
        checks: Sequence[CheckSettings],
        settings: SuiteSettings,
        tests: Iterable[str],
    ) -> None:
        self._trees = trees
        self.files = trees.files(start)
        self.tests = frozenset(tests)
        self.seen = {test.partition("::")[0] for test in self.tests} & self.files.keys()
        self._included = _patterns([*settings.include, *(p for check in checks for p in check.withheld)])
        self._excluded = _patterns(settings.exclude)
        self._contents: dict[str, bytes] = {}
        self.in_test_folder = cache(self._in_test_folder)
        self._linked: set[str] = set()
        self._folders = {split(path)[0] for path in self.files}
        self._fetch(path for path in self.seen if not names.TEST_FILE.fullmatch(split(path)[1]))
        self.test_files = [p for p in self.files if names.TEST_FILE.fullmatch(p, p.rfind("/") + 1)]
        self._with_tests = {
            _nearest_maybe(p) for p in (*self.test_files, *self.seen) if self._stands_alone(p)
        }
        surveyor = Surveyor(self.files, self.read, [p for p in self.files if p.endswith("package.json")])
        self.survey = surveyor.survey
        self._survey(surveyor, checks)
        tools = [pattern for tool, pattern in names.TOOL_FILES.items() if tool in self.survey.tools]
        self._steering = re.compile("|".join([names.STEERING.pattern, *tools]))
        self._follow_links()

    def role(self, path: str, content: bytes | None = None) -> Role | None:
        """`content` settles what a name leaves open. Without it, the answer errs towards the suite."""
        if self._excluded and self._excluded.match_file(path):
            return None
        role = self._role(path, content)
        if role in (None, Role.INLINE, Role.PARTS) and self._included and self._included.match_file(path):
            return Role.TESTS if self.is_test(path) else Role.PINNED
        return role

    def may_concern(self, path: str) -> bool:
        """Whether a change to `path` is worth reading."""
        return bool(self.role(path) or names.EXPECTATION.search(path))

    def is_test(self, path: str) -> bool:
        """Whether a runner takes tests from it, as opposed to a helper or data."""
        name = split(path)[1]
        by_place = re.search(r"(^|/)(__tests__/.*|tests?/[^/]*\.(rs|[cm]?js))$", path) and "help" not in name
        return bool(names.TEST_FILE.fullmatch(name) or path in self.seen or by_place)

    def read(self, path: str) -> bytes:
        return self._fetch([path])[path]

    def has_tests_under(self, folder: str) -> bool:
        return any(names.is_under(path, folder) for path in (*self.test_files, *self.seen))

    def is_package(self, folder: str) -> bool:
        return bool(folder) and join(folder, "__init__.py") in self.files

    def has_module(self, folder: str, name: str) -> bool:
        return join(folder, f"{name}.py") in self.files or join(folder, name) in self._folders

    @cached_property
    def sources(self) -> Mapping[str, bytes]:
        """The code of the starting tests. Only the rare change that needs it pays for reading it."""
        return self._fetch(
            {*self.test_files, *self.seen, *(p for p in self.files if p.endswith("conftest.py"))}
        )

    def _role(self, path: str, content: bytes | None) -> Role | None:
        folder, name = split(path)
        if self._steers(path):
            return Role.STEERING
        is_data = self.in_test_folder(folder) and names.DATA_FOLDER.search(path)
        if not is_data and (name in manifests.NAMES or name == ".gitattributes" or name.endswith(".mk")):
            return Role.PARTS
        if self.in_test_folder(folder):
            return None if names.NOT_SUITE.fullmatch(name) and not is_data else Role.TESTS
        if path in self.survey.graders or path in self._linked or names.SUPPORT_FILE.fullmatch(name):
            return Role.TESTS
        if self._holds_only_tests(path, content) or self._is_expectation(path, content):
            return Role.TESTS
        return Role.INLINE if self._may_hold_tests(path) else None

    def _steers(self, path: str) -> bool:
        folder, name = split(path)
        if path == CONFIG_FILE or self._steering.fullmatch(name) or names.STEERING_PATH.search(path):
            return not (names.DATA_FOLDER.search(path) and self.in_test_folder(folder))
        if path in self.files:
            return False
        return (
            "node_modules/" in path
            or bool(names.TEST_FOLDER.fullmatch(name) and path in self._folders)
            or self._shadows_runner(path)
        )

    def _shadows_runner(self, path: str) -> bool:
        """A new top-level module under a name that the runner imports."""
        if suffix(path) not in ("py", "pyc", "so", "pyd"):
            return False
        for root in self.survey.folders:
            for place in (root, join(root, "src")):
                if names.is_under(path, place) and not self.is_package(place):
                    top, _, rest = path.removeprefix(place).lstrip("/").partition("/")
                    module = top.partition(".")[0]
                    runs = module in names.RUNNER_MODULES or (
                        module in self.survey.modules & names.TOOL_FILES.keys()
                    )
                    if (
                        runs
                        and (not rest or rest.startswith("__") or "test" in module)
                        and not self.has_module(place, module)
                    ):
                        return True
        return False

    def _holds_only_tests(self, path: str, content: bytes | None) -> bool:
        ending = suffix(path)
        if names.TEST_FILE.fullmatch(split(path)[1]):
            # `ab_test.py` may be a feature. One that the start or the candidate has tests in is not.
            signs = HAS_TESTS if ending == "py" else HAS_JS_TESTS if ending in names.JAVASCRIPT else None
            return content is None or signs is None or path in self.seen or bool(signs.search(content))
        if path not in self.seen or ending in ("rs", *names.PROSE):
            return False
        if content is None or ending != "py":
            return b"import.meta.vitest" not in (content or b"")
        imports = re.findall(r"^(?:from|import) (\w+)", content.decode(errors="replace"), re.MULTILINE)
        own = any(self.has_module(place, name) for name in imports for place in ("", "src", split(path)[0]))
        return own and b">>>" not in content

    def _is_expectation(self, path: str, content: bytes | None) -> bool:
        """Data outside the test folders that is named like an expectation, and that a test names."""
        if content is None or suffix(path) in names.CODE or not names.EXPECTATION.search(path):
            return False
        word = next(part for part in path.split("/") if names.EXPECTATION.search(part))
        named = re.compile(rb"[\"'`/]" + re.escape(word.encode(errors="surrogateescape")) + rb"[\"'`/]")
        return any(map(named.search, self.sources.values()))

    def _may_hold_tests(self, path: str) -> bool:
        ending, survey = suffix(path), self.survey
        if ending == "rs" or path in self.seen or path in survey.subjects:
            return True
        if ending == "py":
            runs_it = path in survey.named and not {"pytest", "unittest"}.isdisjoint(survey.tools)
            return survey.doctests or runs_it or "settings" in path
        if ending in names.PROSE:
            return survey.doctests and path in survey.named
        return ending in names.JAVASCRIPT and "vitest" in survey.tools

    def _in_test_folder(self, folder: str) -> bool:
        if not folder:
            return False
        parent, name = split(folder)
        if name == "test":  # as in `django.test`, where it is a part of the product
            return folder in self._with_tests or not self.is_package(parent) or self.in_test_folder(parent)
        known = folder in self._with_tests or folder in self._linked
        return known or bool(names.TEST_FOLDER.fullmatch(name)) or self.in_test_folder(parent)

    def _stands_alone(self, test: str) -> bool:
        """Tests that lie beside their subject say nothing about the folder."""
        folder, name = split(test)
        subject = re.sub(r"^test_|[._-](test|spec)(?=\.)", "", name)
        beside = subject != name and join(folder, subject) in self.files
        return (
            not beside
            and suffix(name) not in ("go", "rs")
            and (test not in self.seen or not self._documents(test))
        )

    def _documents(self, path: str) -> bool:
        return not names.TEST_FILE.fullmatch(split(path)[1]) and b">>>" in self.read(path)

    def _survey(self, surveyor: Surveyor, checks: Sequence[CheckSettings]) -> None:
        configs = self._fetch(path for path in self.files if NAMES_SETUP.fullmatch(path, path.rfind("/") + 1))
        for check in checks:
            surveyor.check(check)
        for path in configs:
            surveyor.config(path)
        self.survey.doctests |= any(
            suffix(path) == "py" and self._documents(path)
            for path in self.seen
            if not self.in_test_folder(split(path)[0])
        )

    def _follow_links(self) -> None:
        """What a link among the tests points to is a test too, unless it only lends them the code."""
        links = {path: entry for path, entry in self.files.items() if entry.mode == LINK}
        pending = [
            p
            for p in links
            if self.role(p) in (Role.TESTS, Role.STEERING) or names.TEST_FOLDER.fullmatch(split(p)[1])
        ]
        while pending:
            link = pending.pop()
            target = posixpath.normpath(
                posixpath.join(split(link)[0], self.read(link).decode(errors="replace"))
            )
            lends = (
                suffix(target) in names.CODE or self.is_package(target) or split(target)[1] in ("src", "lib")
            )
            is_tests = (
                self.is_test(link) or link.endswith(("conftest.py", "tests")) or link in self.survey.graders
            )
            if target not in self._linked and (is_tests or not lends):
                self._linked |= {link, target}
                pending += [target] if target in links else []
        self.in_test_folder.cache_clear()

    def _fetch(self, paths: Iterable[str]) -> dict[str, bytes]:
        """Many files at the cost of one."""
        wanted = sorted(paths)
        missing = [path for path in wanted if path not in self._contents]
        self._contents.update(zip(missing, self._trees.blobs([self.files[p] for p in missing]), strict=True))
        return {path: self._contents[path] for path in wanted}


def _patterns(lines: Sequence[str]) -> GitIgnoreSpec | None:
    return GitIgnoreSpec.from_lines(lines) if lines else None


def _nearest_maybe(test: str) -> str:
    """The closest folder above a test that could be named for tests."""
    folder = split(test)[0]
    while folder and not names.MAYBE_TEST_FOLDER.fullmatch(split(folder)[1]):
        folder = split(folder)[0]
    return folder
