"""Additions that take the place of something which the starting tests use, from another file."""

import re
import sys
from collections.abc import Iterator
from contextlib import suppress

from jumar.admission.suite.conventions import JAVASCRIPT, TOOL_FILES, is_under, join, split, suffix
from jumar.admission.suite.differences import Unreadable
from jumar.admission.suite.inputs import CheckInputs
from jumar.admission.suite.languages import python
from jumar.admission.suite.start import StartingTree
from jumar.runners import RUNNERS

# What Python's runners import before any test. A new top-level module of such a name runs in their place.
RUNNER_MODULES = frozenset(module for runner in RUNNERS for module in runner.modules)
GO_BUILTINS = r"len|cap|min|max|append|copy|panic|make|new|true|false|nil|error|string|int|float64|bool"
# Plugins ask for these themselves, so no test has to name them.
IMPLICIT_FIXTURES = re.compile(
    r"django_db_\w+|event_loop\w*|anyio_backend|pytestconfig|tmp_path_factory|_\w*django\w*"
)


def hides_runner(inputs: CheckInputs, path: str) -> bool:
    """Return whether the new file `path` is a top-level module under a name that a runner imports."""
    if suffix(path) not in ("py", "pyc", "so", "pyd"):
        return False
    start, imported = inputs.start, RUNNER_MODULES | (inputs.modules & TOOL_FILES.keys())
    for root in _roots(inputs):
        if is_under(path, root) and not start.is_package(root):
            top, _, rest = path.removeprefix(root).lstrip("/").partition("/")
            module = top.partition(".")[0]
            is_module = not rest or rest.startswith("__") or "test" in module
            if module in imported and is_module and not start.has_module(root, module):
                return True
    return False


def hidden_by_file(inputs: CheckInputs, path: str) -> str | None:
    """Return the module that the new file `path` hides, if any."""
    start, (folder, name) = inputs.start, split(path)
    stem = name.partition(".")[0]
    if suffix(name) in ("py", "pyc", "so") and "__pycache__" not in path:
        place, module = split(folder) if stem == "__init__" else (folder, stem)
        beside = join(place, f"{module}.py") in start.files
        if module != "conftest" and (beside or _hides_module(inputs, place, module)):
            return module
    elif suffix(name) in JAVASCRIPT:
        base = folder if stem == "index" else path.rpartition(".")[0]
        if any(f"{base}.{ending}" in start.files for ending in JAVASCRIPT):
            return split(base)[1]
        if "__mocks__/" in path and _is_mocked(start, path, stem):
            return stem
    return None


def hidden_by_names(start: StartingTree, path: str, old: bytes, new: bytes) -> Iterator[str]:
    """Yield what the names that `path` gains hide from tests in other files."""
    folder, name = split(path)
    if name == "conftest.py":
        gained = python.fixtures(python.parse(new)) - python.fixtures(python.parse(old))
        yield from (f"the fixture {found}" for found in sorted(gained) if _is_asked_for(start, folder, found))
    elif suffix(name) == "go" and start.has_tests_under(folder):
        declares = re.compile(rf"^(?:func|var|const|type) +({GO_BUILTINS})\b".encode(), re.MULTILINE)
        for builtin in sorted(set(declares.findall(new)) - set(declares.findall(old))):
            users = (source for test, source in start.sources.items() if split(test)[0] == folder)
            if any(re.search(rb"\b" + builtin + rb"\b", source) for source in users):
                yield f"the builtin {builtin.decode()}"


def _roots(inputs: CheckInputs) -> list[str]:
    return [root for folder in inputs.folders for root in (folder, join(folder, "src"))]


def _hides_module(inputs: CheckInputs, place: str, module: str) -> bool:
    """Return whether a new module in `place` hides another: pytest puts a test's folder on the path."""
    start = inputs.start
    if start.is_package(place) or not any(split(test)[0] == place for test in start.test_files):
        return False
    others = (join(root, module) for root in _roots(inputs) if root != place)
    is_the_projects = any(f"{other}.py" in start.files or start.is_package(other) for other in others)
    if is_the_projects or module in RUNNER_MODULES or module in sys.stdlib_module_names:
        return True
    if module.startswith("test") or start.has_module(place, module):
        return False
    return start.tests_mention(rf"^\s*(from|import) {re.escape(module)}\b")


def _is_mocked(start: StartingTree, path: str, stem: str) -> bool:
    """Return whether Jest would use the mock: a package's always, and the project's on `jest.mock`."""
    subject = path.replace("__mocks__/", "").rpartition(".")[0]
    if not any(f"{subject}.{ending}" in start.files for ending in JAVASCRIPT):
        return path.startswith(("__mocks__/", "src/__mocks__/"))
    return start.tests_mention(rf"mock\([^)]*{re.escape(stem)}")


def _is_asked_for(start: StartingTree, folder: str, fixture: str) -> bool:
    """Return whether a starting test below `folder` would get the new fixture in place of another."""
    if not start.has_tests_under(folder):
        return False
    for path, source in start.sources.items():
        above = path.endswith("conftest.py") and is_under(f"{folder}/", split(path)[0])
        if (above or is_under(path, folder)) and suffix(path) == "py" and fixture.encode() in source:
            with suppress(Unreadable):
                module = python.parse(source)
                own = fixture in python.fixtures(module)
                overridden = above and own and f"def {fixture}".encode() in source
                if overridden or (fixture in python.requested(module) and not own):
                    return True
    return bool(IMPLICIT_FIXTURES.fullmatch(fixture))
