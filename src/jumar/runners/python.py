"""Python itself: the probe that its runners hook into, and what they have in common."""

import posixpath
import re
import shlex
import shutil
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from jumar.runners.invocation import read_report
from jumar.runners.protocol import PROBES, Cache, TestRunner
from jumar.runners.tree import DetectedCheck, ProjectTree, upwards

INTERPRETER = r"(?:python[\d.]*|coverage run)(?: -[BbOuq]+| -[WX] ?\S+| --\S+)*"
MANIFESTS = "pyproject.toml setup.py setup.cfg pytest.ini tox.ini manage.py requirements.txt".split()
_DEPENDENCY_LISTS = ("requirements-dev.txt", "requirements-test.txt", "dev-requirements.txt", "Pipfile")
_PROBE_MODULES = ("__init__", "session", "recording", "rewriting", "calls", "values", "varying", "swapping")
_TEST_LINE = re.compile(
    rf"(?:(?:uv|poetry|pdm) run )?(?:{INTERPRETER} (?:-m coverage run (?:-\S+ )*?)?)?"
    r"(?P<start>-m (?:pytest|unittest)|pytest|\S*runtests\.py"
    r"|(?:-m django|django-admin|\S*manage\.py)(?= test))"
    r"(?P<arguments>(?: [^$`;&|<>{}]*)?)"
)
_CALLS_RUNNER = re.compile(rb"^[^#\n]*\b(unittest|pytest)\.main\(", re.MULTILINE)


def on_import(module: str, probe: str) -> dict[str, Path]:
    """Return the entry of `probes` by which the `adapt` function in `probe` is given `module` as it loads."""
    return {f"python/jumar_probe/adapters/{module}.py": PROBES / "python/jumar_probe" / probe}


def imported(module: str) -> str:
    """Return the entry of `test_mode_checks` for code that asks whether `module` is running."""
    name = rf"""["']_?{module}["']"""
    return rf"{name} (not )?in sys\.(modules|argv)|sys\.modules\.get\({name}"


class Python(TestRunner):
    name = "python"
    missing_program = r"\S+: No module named '?(tox|nox|coverage)'?$|error: Failed to spawn: `([^`]+)`"
    missing_package = r"No module named '(\w+)'"
    failed_download = (
        r"Failed to fetch: `?https?:|[Nn]etwork (connectivity is|was) disabled"  # uv
        r"|Retrying \(Retry\(total=0.* after connection broken"  # pip, unless it has `--retries 0`
    )
    programs = ("python", "python3", "coverage", "uv", "poetry")
    probes = on_import("tox", "for_tox.py") | {
        f"python/{name}": PROBES / "python" / name
        for name in ("sitecustomize.py", *(f"jumar_probe/{module}.py" for module in _PROBE_MODULES))
    }
    volatile_names = {
        r"(?<=[ _]at[ _])0x[0-9a-fA-F]{6,}": "0x...",
        r"(?<=/)tmp[a-z0-9_]{8}(?![a-z0-9_])": "tmp...",
    }
    test_files = r"(test_.*|.*_test|tests?)\.py"
    config_files = r"\.coveragerc|(site|user)customize\..*|.*\.pth"
    config_paths = r"[^/]+\.(dist|egg)-info/entry_points\.txt$|(site|user)customize/"
    config_tables = {"pyproject.toml": "coverage", "setup.cfg": "nosetests|coverage([:.-].*)?"}
    config_variables = "PYT"
    modules = """
        coverage hypothesis doctest argparse ast asyncio base64 bdb bisect calendar cmd code codeop
        collections contextlib copy csv dataclasses datetime decimal difflib dis email enum fnmatch functools
        getpass gettext glob hashlib heapq html importlib inspect json keyword linecache locale logging math
        numbers operator pathlib pdb platform pprint queue random re runpy shlex shutil signal socket string
        struct subprocess tempfile textwrap threading token tokenize tomllib traceback types typing uuid
        warnings weakref xml""".split()
    dropped_variables = "PYTHONPYCACHEPREFIX"

    def instrument(self, probes: Path, results: Path) -> Mapping[str, str]:
        return {"PYTHONPATH": f"{probes}/python"}

    def rewrite(self, line: str, probes: Path) -> str:
        assignment = r"^\s*(?:env |export )?(?:\w+=[^\s'\"]* )*PYTHONPATH=(?=[^\s~])"
        return re.sub(assignment, lambda found: f"{found[0]}{shlex.quote(f'{probes}/python')}:", line)

    def started_by(self, line: str, script: Path) -> str | None:
        with suppress(OSError, ValueError):
            if re.fullmatch(rf"{INTERPRETER} \S*test\S*\.py", line):
                return called[1].decode() if (called := _CALLS_RUNNER.search(read_report(script))) else None
        return None

    def variables(self, given: Mapping[str, str]) -> Mapping[str, str]:
        return {"PYTHONDONTWRITEBYTECODE": "1"}

    def caches(self, inherited: Mapping[str, str]) -> Iterable[Cache]:
        poetry = map(Cache, ("pypoetry/cache", "pypoetry/artifacts"))
        return [Cache("uv", "UV_CACHE_DIR"), Cache("pip", "PIP_CACHE_DIR"), *poetry]


def projects(tree: ProjectTree) -> dict[str, list[str]]:
    """Return the test files of each Python project, by its folder."""
    return tree.group(r"(^|/)(tests?|test_[^/]*|[^/]*_tests?)\.py$", [".", *tree.folders_with(*MANIFESTS)])


def settings(tree: ProjectTree, folder: str) -> str:
    """Return the text of a project's manifests and lists of dependencies."""
    return tree.read(folder, *MANIFESTS, *_DEPENDENCY_LISTS)


def check(tree: ProjectTree, folder: str, *arguments: str, guessed: bool = False) -> DetectedCheck:
    """Return the check that gives `arguments` to the project's own Python."""
    run = f"{interpreter(tree, folder)} {shlex.join(arguments)}"
    return DetectedCheck("python", folder, run, guessed=guessed)


def check_from_line(tree: ProjectTree, folder: str, line: str) -> DetectedCheck | None:
    """Return the check for a line of a task runner's file, if it plainly starts a Python test runner."""
    if not (found := _TEST_LINE.fullmatch(line.strip())):
        return None
    start = {"django-admin": "-m django", "pytest": "-m pytest"}.get(found["start"], found["start"])
    try:
        return check(tree, folder, *shlex.split(start + found["arguments"]))
    except ValueError:  # an open quote
        return None


def interpreter(tree: ProjectTree, folder: str) -> str:
    """Return the words that start the project's own Python from `folder`."""
    own = virtualenv(tree, folder)
    for above in upwards(folder):
        if own and (posixpath.dirname(own) or ".") == above:
            return shlex.quote(posixpath.relpath(f"/{own}/bin/python", f"/{folder}"))
        for tool in ("uv", "poetry", "pdm"):
            if tree.has(above, f"{tool}.lock") and shutil.which(tool):
                return f"{tool} run python"
    return "python" if shutil.which("python") else "python3"


def virtualenv(tree: ProjectTree, folder: str) -> str | None:
    """Return the path of the nearest virtual environment in `folder` or above it."""
    places = (
        posixpath.normpath(f"{above}/{name}") for above in upwards(folder) for name in (".venv", "venv")
    )
    return next((place for place in places if (tree.root / place / "pyvenv.cfg").is_file()), None)
