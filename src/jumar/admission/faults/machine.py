"""Find what no experiment can supply: a path that the sandbox denies, a package, or a download.

An error only suggests such a fault. It is believed where the sandbox's rules or the tree's files agree.
"""

import json
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from jumar.admission.faults.failure import Failure
from jumar.admission.faults.omissions import denial, environment_line
from jumar.admission.installers import setup_command
from jumar.config import EnvironmentSettings
from jumar.errors import Abstention
from jumar.runners import RUNNERS, any_of, python
from jumar.runners.invocation import FAILED, PASSED
from jumar.runners.tree import ProjectTree, upwards
from jumar.sandbox.launch import Access, Permission, permission_at, permissions
from jumar.verdict import Reason
from jumar.workspace.environment.manifests import LOCKS, MANIFESTS, REQUIREMENTS, normalized, requirements
from jumar.workspace.environment.relocation import absolute_paths

_REFUSED = re.compile(
    r"permission denied|read-only file system|not permitted|(cannot|could not|unable to) (create|write)",
    re.IGNORECASE,
)
_UNREACHED = re.compile(r"no such file|ENOENT|connect", re.IGNORECASE)
_NO_LIBRARY = re.compile(r"(?<![\w./-])(lib[\w+-]+\.so\.[\d.]+): cannot open shared object file")
# What follows a package's name in `requirements`. A package with a marker may not be for this machine.
_AFTER_NAME = r"(\[[^;]*|[<>=~!@][^;]*|:([\^~<>=*\d]|version|latest|file|npm|git).*)?$"
_DISTRIBUTIONS = {  # of modules whose own name is no part of their distribution's
    "PIL": "pillow",
    "attr": "attrs",
    "bs4": "beautifulsoup4",
    "cv2": "opencv",
    "MySQLdb": "mysqlclient",
    "rest_framework": "djangorestframework",
    "skimage": "scikit-image",
    "sklearn": "scikit-learn",
}


def is_about_access(line: str) -> bool:
    return bool(_REFUSED.search(line) or (_UNREACHED.search(line) and _paths_in(line)))


def is_pretended(line: str, files_with: Callable[[list[str]], list[str]]) -> bool:
    """Return whether one file of the tree has both the words of a refusal and its path, as a mock has."""
    refusal = _REFUSED.search(line)
    return bool(refusal and {*files_with([refusal[0]])} & {*files_with(_paths_in(line))})


def denied_path(line: str, access: Access, checkout: Path) -> Reason | None:
    """Return the cause, if the error is about a path that the user can use and the sandbox denies."""
    allowed, named = permissions(access), [Path(os.path.realpath(path)) for path in _paths_in(line)]
    for path in named:
        existing = next(each for each in (path, *path.parents) if os.access(each, os.F_OK))
        is_program = existing.is_file() and os.access(existing, os.X_OK)  # it is the one that complains
        level = permission_at(str(existing), allowed)
        if is_program or level is Permission.WRITE or path.is_relative_to(checkout):
            continue
        if existing == path and (level is Permission.NONE or path.is_socket()):
            return denial(f"hides {path}", path.parent if path.is_socket() else path)
        if _REFUSED.search(line) and os.access(existing, os.W_OK):
            return denial(f"does not let it write to {path}", _folder_to_allow(path, existing, access))
    if not named and "read-only file system" in line.lower():
        return denial("does not let it write outside the repository", None)
    return None


def _paths_in(line: str) -> list[str]:
    return [str(path).rstrip(".\u2019]") for path in absolute_paths([f" {line}"])]


def _folder_to_allow(path: Path, existing: Path, access: Access) -> Path:
    """Return the nearest folder that exists or, where that holds hidden files too, the next step down."""
    folder = existing if existing.is_dir() else existing.parent
    is_wide = folder == Path.home() or any(hidden.is_relative_to(folder) for hidden in access.hidden)
    return folder.joinpath(*path.relative_to(folder).parts[:1]) if is_wide else folder


def failed_download(failure: Failure) -> Abstention | None:
    """Return the abstention for a toolchain that ran no test, because it could not fetch a dependency."""
    pattern = any_of(*(runner.failed_download for runner in RUNNERS))
    line = next(filter(pattern.search, failure.result.output.split("\n")), None)
    if not line or failure.result.having(PASSED, FAILED):
        return None
    if not failure.check.network:
        remedy = "Run it once in your checkout, or give it `network = true` in jumar.toml"
    else:
        remedy = (
            "Run it once in your checkout, online, to fill the cache. If a proxy or a registry needs a "
            f"password, {environment_line('pass_env', 'VARIABLE')}"
        )
    cause = Reason("download-failed", f"It cannot download a dependency. {remedy}.")
    return failure.abstention(cause, line.strip())


def missing_package(failure: Failure, tree: ProjectTree, settings: EnvironmentSettings) -> Abstention | None:
    """Return the abstention for a module that a manifest or the checkout has, and the check cannot import."""
    pattern, directory = any_of(*(runner.missing_package for runner in RUNNERS)), failure.check.directory
    for line in failure.errors:
        if library := _NO_LIBRARY.search(line):
            remedy = "Install it with your system's package manager"
            message = f"The library {library[1]} is not installed. {remedy}."
            return failure.abstention(Reason("missing-package", message), line)
        if not (found := pattern.search(line)):
            continue
        module = found[found.lastindex or 0]
        if any((tree.root / above / "node_modules" / module).exists() for above in upwards(directory)):
            continue  # the package is there, and lacks one file
        virtualenv = python.virtualenv(tree, directory)
        if virtualenv and _is_installed(module, tree.root / virtualenv):
            cause = f"{module} is installed in {virtualenv}, which the check does not use"
            remedy = f"Start its `run` in jumar.toml with `{python.interpreter(tree, directory)} -m`"
        elif manifest := next(_manifests_listing(module, tree), None):
            cause = f"{module}, which {manifest} lists, is not installed"
            remedy = f"Install it, or {_setup_line(failure, tree, settings)}"
        elif _is_own_package(module, tree, directory):
            cause = f"{module}, which is the project's own, is not installed"
            remedy = 'Install it, or give the check `env = { PYTHONPATH = "src" }` in jumar.toml'
        else:
            continue
        return failure.abstention(Reason("missing-package", f"The package {cause}. {remedy}."), line)
    return None


def _is_installed(module: str, virtualenv: Path) -> bool:
    places = (packages / module for packages in virtualenv.glob("lib/*/site-packages"))
    return any(place.is_dir() or place.with_suffix(".py").is_file() for place in places)


def _is_own_package(module: str, tree: ProjectTree, folder: str) -> bool:
    installable = tree.has(folder, "pyproject.toml", "setup.py") and not tree.has(folder, "src/__init__.py")
    return installable and tree.has(folder, f"src/{module}/__init__.py")


def _manifests_listing(module: str, tree: ProjectTree) -> Iterator[str]:
    name = re.escape(_DISTRIBUTIONS.get(module, normalized(module)).replace("-", "\0")).replace("\0", "[-.]")
    listed = re.compile(rf"(^|:)(py|python-)?{name}(-?python|-py)?(-binary|-headless)?{_AFTER_NAME}")
    names = [name for name in MANIFESTS if name not in LOCKS]
    files = [os.path.normpath(f"{folder}/{name}") for folder in tree.folders_with(*names) for name in names]
    for file in [*files, *filter(REQUIREMENTS.fullmatch, tree.files)]:
        if any(map(listed.search, requirements(file, tree.read(".", file).encode()) or ())):
            yield file


def _setup_line(failure: Failure, tree: ProjectTree, settings: EnvironmentSettings) -> str:
    if not settings.setup:
        command = json.dumps(setup_command(tree, [failure.check]) or "COMMAND THAT INSTALLS IT")
        return f"add `setup = {command}` under [environment] in jumar.toml"
    if settings.setup_when != "always":
        return 'set `setup_when = "always"` under [environment] in jumar.toml'
    return "make the `setup` command under [environment] in jumar.toml install it"
