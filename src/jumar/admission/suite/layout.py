"""Decides which files belong to the suite, from the starting tree alone, so that no candidate can."""

import posixpath
import re
from collections.abc import Callable, Sequence
from enum import Enum, auto

from pathspec import GitIgnoreSpec

from jumar.admission.suite import conventions as names
from jumar.admission.suite import crates, manifests, shadows
from jumar.admission.suite.conventions import split, suffix
from jumar.admission.suite.inputs import CheckInputs
from jumar.admission.suite.start import StartingTree
from jumar.config import CONFIG_FILE, CheckSettings, SuiteSettings
from jumar.workspace.trees import LINK

HAS_PYTHON_TESTS = re.compile(rb"(?m)def test|class Test|TestCase|^ *assert\b|\b(pytest|unittest)\b")
HAS_JS_TESTS = re.compile(rb"(?<!\.)\b(test|it|describe|suite|expect|assert)\b *[(.]|\b(t|tap|Deno)\.test\(")


class Role(Enum):
    TESTS = auto()  # tests, their helpers and their data
    CONFIG = auto()  # decides how tests run: any change is an edit, a new file too
    PINNED = auto()  # named by the settings: may be added, never changed
    PARTS = auto()  # a manifest with parts that configure
    INLINE = auto()  # code under repair, which may hold tests
    CODE = auto()  # other code under repair, which can still get round a check


class SuiteLayout:
    def __init__(self, start: StartingTree, checks: Sequence[CheckSettings], settings: SuiteSettings) -> None:
        self.start = start
        self.inputs = CheckInputs(start, checks)
        self._is_included = _matcher([*settings.include, *(p for check in checks for p in check.withheld)])
        self.is_excluded = _matcher(settings.exclude)
        tools = [pattern for tool, pattern in names.TOOL_FILES.items() if tool in self.inputs.tools]
        tools += [
            rf"\.{re.escape(name)}(rc|(rc)?\.(jsonc?|toml|ya?ml|ini|cfg))" for name in self.inputs.programs
        ]
        self._config_name = re.compile("|".join([names.CONFIG_NAME.pattern, *tools]))
        self._linked: tuple[str, ...] = ()  # each ends in a slash, so that it stands for all below it too
        self._follow_links()

    def role(self, path: str, content: bytes | None = None) -> Role | None:
        """Return the file's role in the suite, if any. Without `content`, err towards the suite."""
        if self.is_excluded(path):
            return None
        role = self._role(path, content)
        if role in (None, Role.CODE, Role.INLINE, Role.PARTS) and self._is_included(path):
            return Role.TESTS if self.start.is_test(path) else Role.PINNED
        return role

    def may_concern(self, path: str) -> bool:
        """Return whether a change to `path` is worth reading."""
        return bool(self.role(path) or _test_data_part(path))

    def belongs(self, path: str) -> bool:
        """Return whether all of a starting file may be the suite's, as far as its name tells."""
        return self.role(path) in (Role.TESTS, Role.CONFIG, Role.PINNED) or bool(_test_data_part(path))

    def _role(self, path: str, content: bytes | None) -> Role | None:
        folder, name = split(path)
        among_tests = self.start.in_test_folder(folder) or f"{path}/".startswith(self._linked)
        if among_tests and names.TEMP_FILE.fullmatch(name):
            return None
        if among_tests and names.DATA_FOLDER.search(path) and name != ".gitattributes":
            return Role.TESTS
        is_weights = name.endswith(".pth") and b"\0" in (content or b"")  # PyTorch shares the ending
        if self._is_config(path, name) and not is_weights:
            return Role.CONFIG
        if name in manifests.NAMES or name == ".gitattributes" or name.endswith(".mk"):
            return Role.PARTS
        if among_tests:
            return None if names.NOT_SUITE.fullmatch(name) and path not in self.start.seen else Role.TESTS
        is_support = path in self.inputs.graders or names.SUPPORT_FILE.fullmatch(name)
        if is_support or self._holds_only_tests(path, name, content) or self._is_expectation(path, content):
            return Role.TESTS
        if self._may_hold_tests(path):
            return Role.INLINE
        return Role.CODE if suffix(name) in names.CODE else None

    def _is_config(self, path: str, name: str) -> bool:
        if path == CONFIG_FILE or self._config_name.fullmatch(name) or names.CONFIG_PATH.search(path):
            return True
        if path in self.start.files:
            return False
        if "node_modules/" in path or (self.start.in_test_folder(path) and self.start.has_tests_under(path)):
            return True  # it takes the place of a package, or of a folder of tests
        return shadows.hides_runner(self.inputs, path)

    def _holds_only_tests(self, path: str, name: str, content: bytes | None) -> bool:
        is_seen = path in self.start.seen
        by_name = bool(names.TEST_FILE.fullmatch(name))
        if suffix(name) == "rs" and content is not None:  # `test.rs` may be a command
            return crates.is_for_tests(self.start, path, content, by_name=by_name)
        if by_name:
            is_ambiguous = suffix(name) in ("py", *names.JAVASCRIPT) and ".test." not in name
            if content is None or is_seen or not is_ambiguous:
                return True
            # `ab_test.py` may be a feature.
            return bool((HAS_PYTHON_TESTS if suffix(name) == "py" else HAS_JS_TESTS).search(content))
        if not is_seen or suffix(name) in ("rs", *names.PROSE) or path in self.start.doctested:
            return False
        if content is None or suffix(name) != "py":
            return b"import.meta.vitest" not in (content or b"")
        imports = re.findall(r"^(?:from|import) (\w+)", content.decode(errors="replace"), re.MULTILINE)
        places = ("", "src", split(path)[0])  # tests that import none of the project lie in their subject
        return any(self.start.has_module(place, module) for module in imports for place in places)

    def _is_expectation(self, path: str, content: bytes | None) -> bool:
        """Return whether a file outside the test folders is named like test data, and named by a test."""
        if content is None or not (part := _test_data_part(path)):
            return False
        name = split(path)[1]
        # Imports and Django's fixtures leave out the ending.
        words = {part, name, name.rpartition(".")[0] if names.MOCK_CODE.fullmatch(part) else name}
        either = "|".join(map(re.escape, filter(None, words)))
        return self.start.tests_mention(f"[\"'`/]({either})[\"'`/]")

    def _may_hold_tests(self, path: str) -> bool:
        ending, inputs = suffix(path), self.inputs
        if ending == "rs" or path in self.start.seen or path in inputs.subjects:
            return True
        if ending == "py":
            return inputs.doctests or inputs.judged_by_exit or inputs.collects(path) or "settings" in path
        if ending in names.PROSE:
            return inputs.doctests and path in inputs.named
        return ending in names.JAVASCRIPT and (inputs.judged_by_exit or "vitest" in inputs.tools)

    def _follow_links(self) -> None:
        """Count what a link among the tests points to as tests too, unless that is the code under test."""
        start = self.start
        links = {path for path, entry in start.files.items() if entry.mode == LINK}
        pending = [p for p in links if self.role(p) in (Role.TESTS, Role.CONFIG) or start.in_test_folder(p)]
        start.fetch(pending)
        while pending:
            link = pending.pop()
            text = start.read(link).decode(errors="surrogateescape")
            target = posixpath.normpath(posixpath.join(split(link)[0], text))
            is_package = start.is_package(target) or target.endswith(("src", "lib"))
            is_code = is_package or suffix(target) in names.CODE
            is_tests = start.is_test(link) or link.endswith(("conftest.py", "tests"))
            if f"{target}/" not in self._linked and (is_tests or link in self.inputs.graders or not is_code):
                self._linked += (f"{link}/", f"{target}/")
                pending += links & {target}


def _test_data_part(path: str) -> str:
    """Return the first folder, or the file's name, that suggests data or mocks for tests."""
    if suffix(path) in names.JAVASCRIPT:
        return next(filter(names.MOCK_CODE.fullmatch, path.split("/")), "")
    return "" if suffix(path) in names.CODE else next(filter(names.TEST_DATA.search, path.split("/")), "")


def _matcher(patterns: Sequence[str]) -> Callable[[str], bool]:
    return GitIgnoreSpec.from_lines(patterns).match_file if patterns else lambda path: False
