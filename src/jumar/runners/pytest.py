"""pytest."""

import re
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from pathlib import Path
from posixpath import basename, relpath

from jumar.runners import junit, python
from jumar.runners.invocation import Invocation, Paths
from jumar.runners.protocol import SETTING_VALUE, KeyPattern, TestRunner
from jumar.runners.tree import FILES_SAMPLED, DetectedCheck, ProjectTree, contains

_STYLE = re.compile(r"^((async )?def test|class Test\w*:|import pytest|from pytest )", re.MULTILINE)
_PLUGINS = re.compile(rf"""^pytest_plugins{SETTING_VALUE}|[\s"']-p[\s"',]+([\w.]+)""", re.MULTILINE)


class Pytest(TestRunner):
    name = "pytest"
    command = rf"(?:{python.INTERPRETER} -m )?py\.?test"
    no_test_options = ("--co", "--collect-only")
    missing_program = r"\S+: No module named '?(pytest)'?$"
    programs = ("pytest",)
    probes = python.on_import("_pytest.config", "for_pytest.py")
    volatile_names = {r"(?<=/pytest-)\d+": "..."}
    support_files = r"conftest\.py|.*\.ambr"
    config_files = r"\.?pytest\.(ini|toml)"
    config_tables = {"pyproject.toml": "pytest", "setup.cfg": "(tool:)?pytest"}
    modules = """
        pytest _pytest py pluggy iniconfig packaging pygments exceptiongroup tomli xdist pytest_cov""".split()
    test_mode_checks = {"py": f"PYTEST_(CURRENT_TEST|VERSION)|{python.imported('pytest')}"}
    dropped_variables = "PYTEST_(CURRENT_TEST|XDIST_WORKER.*|XDIST_TESTRUNUID)"

    def detect(self, tree: ProjectTree) -> Iterator[DetectedCheck]:
        projects = python.projects(tree)
        for folder, tests in projects.items():
            settings = python.settings(tree, folder)
            named = "pytest" in settings or tree.has(folder, "pytest.ini", "conftest.py", "tests/conftest.py")
            if named or _STYLE.search(tree.read(folder, *tests[:FILES_SAMPLED])):
                # By default, pytest does not collect files of these two names.
                missed = {*map(basename, tests)} <= {"test.py", "tests.py"} and "python_files" not in settings
                nested = [other for other in projects if other != folder and contains(folder, other)]
                ignored = (f"--ignore={relpath(other, folder)}" for other in nested)
                yield python.check(tree, folder, "-m", "pytest", *(tests if missed else ()), *ignored)
        if tree.has(".", *python.MANIFESTS):
            yield python.check(tree, ".", "-m", "pytest", guessed=True)

    def instrument(self, probes: Path, results: Path) -> Mapping[str, str]:
        # For a pytest that the probe cannot reach. pytest expands $PWD, which keeps packages apart.
        report = shlex.quote(f"--junitxml={results}/unprobed/$PWD/pytest.xml")
        return {"PYTEST_ADDOPTS": f"--continue-on-collection-errors {report} -o junit_family=xunit1"}

    def read_unprobed(self, results: Path, paths: Paths) -> list[Invocation]:
        found, reports = [], results / "unprobed"
        for file in junit.written(reports, 0):
            found += junit.read([file], paths, paths.relative(f"/{file.parent.relative_to(reports)}"))
        return found

    def manifest_keys(self, tools: Set[str]) -> Mapping[str, Sequence[KeyPattern]]:
        plugins = [("project", "entry-points", "pytest11"), ("tool", "poetry", "plugins", "pytest11")]
        return {"pyproject.toml": plugins, "setup.cfg": [("options.entry_points", "pytest11")]}

    def setup_files(self, name: str, text: str) -> Iterable[str]:
        found = _PLUGINS.findall(text) if name.endswith((".py", ".ini", ".toml", ".cfg")) else []
        # A project that is itself a plug-in loads the code under repair this way.
        return (re.sub(r"(?<![\w./-])_?pytest[\w./-]*", "", "".join(value)) for value in found)
