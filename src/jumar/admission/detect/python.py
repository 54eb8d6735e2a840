"""The Python parts of a repository: which interpreter, and which of pytest, unittest and Django."""

import posixpath
import re
import shlex
import shutil

from jumar.admission.detect.tree import DetectedCheck, ProjectTree, contains, upwards

_MANIFESTS = (
    "pyproject.toml",
    "setup.py",
    "setup.cfg",
    "pytest.ini",
    "tox.ini",
    "manage.py",
    "requirements.txt",
)
_DEPENDENCY_LISTS = ("requirements-dev.txt", "requirements-test.txt", "dev-requirements.txt", "Pipfile")
_TEST_FILE = re.compile(r"(?:^|/)(?:tests?|test_[^/]*|[^/]*_tests?)\.py$")
_PYTEST_STYLE = re.compile(
    r"^(?:(?:async )?def test|class Test\w*:|import pytest|from pytest )", re.MULTILINE
)
_FILES_SAMPLED = 50


def parts(tree: ProjectTree) -> list[DetectedCheck]:
    folders = [".", *tree.folders_with(*_MANIFESTS)]
    groups = tree.group(filter(_TEST_FILE.search, tree.files), folders)
    found = []
    for folder, tests in groups.items():
        nested = [
            posixpath.relpath(other, folder)
            for other in groups
            if other != folder and contains(folder, other)
        ]
        if runner := _runner(tree, folder, tests, nested):
            found.append(
                DetectedCheck("python", folder, f"{_interpreter(tree, folder)} {shlex.join(runner)}")
            )
    return found


def untested(tree: ProjectTree) -> list[DetectedCheck]:
    """A Python project with no test yet gets the runner that most likely runs its first."""
    if not tree.has(".", *_MANIFESTS):
        return []
    runner = "manage.py test --noinput" if tree.has(".", "manage.py") else "-m pytest"
    return [DetectedCheck("python", ".", f"{_interpreter(tree, '.')} {runner}")]


def _interpreter(tree: ProjectTree, folder: str) -> str:
    for above in upwards(folder):
        for name in (".venv", "venv"):
            if (tree.root / above / name / "pyvenv.cfg").is_file():
                return shlex.quote(posixpath.relpath(f"/{above}/{name}/bin/python", f"/{folder}"))
        for tool in ("uv", "poetry", "pdm"):
            if tree.has(above, f"{tool}.lock") and shutil.which(tool):
                return f"{tool} run python"
    return "python" if shutil.which("python") else "python3"


def _runner(tree: ProjectTree, folder: str, tests: list[str], nested: list[str]) -> list[str] | None:
    settings = tree.read(folder, *_MANIFESTS, *_DEPENDENCY_LISTS)
    if "django" in tree.read(folder, "manage.py").lower() and not re.search(
        "pytest[-_]django|\\[pytest]", settings
    ):
        return ["manage.py", "test", "--noinput"]
    sources = tree.read(folder, *tests[:_FILES_SAMPLED])
    configured = "pytest" in settings or tree.has(folder, "pytest.ini", "conftest.py", "tests/conftest.py")
    if configured or _PYTEST_STYLE.search(sources):
        unfound = all(
            posixpath.basename(test) in ("test.py", "tests.py") for test in tests
        )  # by pytest's default
        named = tests if unfound and "python_files" not in settings else []
        return ["-m", "pytest", *named, *(f"--ignore={other}" for other in nested)]
    return _unittest(tree, folder, tests) if "TestCase" in sources or "unittest" in sources else None


def _unittest(tree: ProjectTree, folder: str, tests: list[str]) -> list[str]:
    """unittest looks only in packages, and only for test*.py."""
    options = (
        [] if all(posixpath.basename(test).startswith("test") for test in tests) else ["-p", "*test*.py"]
    )
    outside = [
        above
        for test in tests
        for above in upwards(posixpath.dirname(test))
        if above != "." and not tree.has(folder, f"{above}/__init__.py")
    ]
    if outside:
        options += ["-s", max(outside, key=outside.count)]
    return ["-m", "unittest", *(["discover", *options] if options else [])]
