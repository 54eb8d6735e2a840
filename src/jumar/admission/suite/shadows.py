"""Additions that take the place of something which the starting tests use, from another file."""

import re
import sys
from collections.abc import Iterator
from contextlib import suppress

from jumar.admission.suite import python
from jumar.admission.suite.conventions import JAVASCRIPT, RUNNER_MODULES, is_under, join, split, suffix
from jumar.admission.suite.findings import Unreadable
from jumar.admission.suite.layout import Layout

GO_BUILTINS = r"len|cap|min|max|append|copy|panic|make|new|true|false|nil|error|string|int|float64|bool"
# Plugins ask for these themselves, so no test has to name them.
IMPLICIT_FIXTURES = re.compile(
    r"django_db_\w+|event_loop\w*|anyio_backend|pytestconfig|tmp_path_factory|_\w*django\w*"
)


def hidden_by_file(layout: Layout, path: str) -> Iterator[str]:
    """What the new file `path` hides."""
    folder, name = split(path)
    stem = name.partition(".")[0]
    if suffix(name) in ("py", "pyc", "so") and "__pycache__" not in path:
        place, module = split(folder) if stem == "__init__" else (folder, stem)
        beside = join(place, f"{module}.py") in layout.files
        if module != "conftest" and (beside or _hides_module(layout, place, module)):
            yield f"the module {module}"
    elif suffix(name) in JAVASCRIPT:
        base = folder if stem == "index" else path.rpartition(".")[0]
        if any(f"{base}.{ending}" in layout.files for ending in JAVASCRIPT):
            yield f"the module {split(base)[1]}"
        elif "__mocks__/" in path and _is_mocked(layout, path, stem):
            yield f"the module {stem}"


def hidden_by_names(layout: Layout, path: str, old: bytes, new: bytes) -> Iterator[str]:
    """What the names that `path` gains hide from tests in other files."""
    folder, name = split(path)
    if name == "conftest.py":
        gained = python.fixtures(python.parse(new)) - python.fixtures(python.parse(old))
        yield from (
            f"the fixture {found}" for found in sorted(gained) if _is_asked_for(layout, folder, found)
        )
    elif suffix(name) == "go" and layout.has_tests_under(folder):
        declares = re.compile(rf"^(?:func|var|const|type) +({GO_BUILTINS})\b".encode(), re.MULTILINE)
        for builtin in sorted(set(declares.findall(new)) - set(declares.findall(old))):
            users = (source for test, source in layout.sources.items() if split(test)[0] == folder)
            if any(re.search(rb"\b" + builtin + rb"\b", source) for source in users):
                yield f"the builtin {builtin.decode()}"


def _hides_module(layout: Layout, place: str, module: str) -> bool:
    """pytest puts a test's folder first on the path, unless that folder is a package."""
    if layout.is_package(place) or not any(split(test)[0] == place for test in layout.test_files):
        return False
    roots = [
        root for folder in layout.survey.folders for root in (folder, join(folder, "src")) if root != place
    ]
    if module in RUNNER_MODULES or module in sys.stdlib_module_names:
        return True
    if any(
        join(root, f"{module}.py") in layout.files or layout.is_package(join(root, module)) for root in roots
    ):
        return True
    if module.startswith("test") or layout.has_module(place, module):
        return False
    imports = re.compile(rf"^\s*(from|import) {re.escape(module)}\b".encode(errors="replace"), re.MULTILINE)
    return any(map(imports.search, layout.sources.values()))


def _is_mocked(layout: Layout, path: str, stem: str) -> bool:
    """Jest applies the mock of a package unasked, and that of the project's own module on `jest.mock`."""
    subject = path.replace("__mocks__/", "").rpartition(".")[0]
    if not any(f"{subject}.{ending}" in layout.files for ending in JAVASCRIPT):
        return path.startswith(("__mocks__/", "src/__mocks__/"))
    asks = re.compile(rf"mock\([^)]*{re.escape(stem)}".encode(errors="replace"))
    return any(map(asks.search, layout.sources.values()))


def _is_asked_for(layout: Layout, folder: str, fixture: str) -> bool:
    """Whether a starting test below `folder` would get the new fixture in place of another."""
    if not layout.has_tests_under(folder):
        return False
    for path, source in layout.sources.items():
        above = path.endswith("conftest.py") and is_under(f"{folder}/", split(path)[0])
        if (above or is_under(path, folder)) and suffix(path) == "py" and fixture.encode() in source:
            with suppress(Unreadable):
                module = python.parse(source)
                own = fixture in python.fixtures(module)
                if above and own and f"def {fixture}".encode() in source:
                    return True
                if fixture in python.requested(module) and not own:
                    return True
    return bool(IMPLICIT_FIXTURES.fullmatch(fixture))
