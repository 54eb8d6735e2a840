"""Read which packages a dependency file asks for, and ignore the rest of it."""

import ast
import configparser
import json
import re
import tomllib
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import reduce
from typing import Any

LOCKS = tuple("uv.lock poetry.lock pdm.lock Pipfile.lock package-lock.json yarn.lock pnpm-lock.yaml".split())
REQUIREMENTS = re.compile(r"(.*/)?(requirements/[^/]*|[^/]*(requirements|constraints)[^/]*)\.(txt|in)")
DOCS = re.compile(r"(^|[\W_])(docs?|documentation)([\W_]|$)")

# A group, an extra, a requirements file or a top folder whose packages only build the documentation.
_ONLY_DOCS = re.compile(
    r"^(requirements[-_./])?(docs?|documentation)([-_](auto|requirements))?(\.txt$|\.in$|/|$)"
)
_OPTIONAL = {
    "extras": ("project.optional-dependencies", "tool.poetry.extras"),
    "groups": ("dependency-groups", "tool.poetry.group"),
}
_PYPROJECT = """
    project.dependencies tool.uv.dev-dependencies tool.uv.sources tool.poetry.dependencies
    tool.poetry.dev-dependencies"""
_GROUPED = "project.optional-dependencies dependency-groups tool.poetry.group tool.pdm.dev-dependencies"
_PACKAGE = "dependencies devDependencies optionalDependencies overrides resolutions require require-dev"
_UV_GROUPS = ("optional-dependencies", "dev-dependencies", "dependency-groups")
_SETUP = ("install_requires", "extras_require", "tests_require")
_MALFORMED = (ValueError, TypeError, AttributeError, LookupError, SyntaxError, RecursionError)

Counts = Callable[[str], bool]  # tells whether the packages of a group or an extra count


def lists_packages(path: str) -> bool:
    """Return whether the file is a lock file, a requirements file or a manifest that holds no code."""
    name = path.rpartition("/")[2]
    return name in (*LOCKS, "pyproject.toml", "setup.cfg", "package.json") or bool(
        REQUIREMENTS.fullmatch(path)
    )


def requirements(name: str, content: bytes, *, docs: bool = False) -> frozenset[str] | None:
    """Return the packages that a file asks for, or None if it is malformed: the checks will say so.

    Without `docs`, leave out the packages that only the documentation uses.
    """
    if not content or (not docs and _ONLY_DOCS.search(name)):
        return frozenset()
    reader = _READERS.get(name.rpartition("/")[2], lambda text, _: _lines(text))
    try:
        text = content.decode("utf-8-sig", errors="replace")
        return frozenset(_flat(reader(text, lambda group: docs or not _ONLY_DOCS.search(group))))
    except (*_MALFORMED, configparser.Error):
        return None


def mentioned(name: str, content: bytes) -> set[str]:
    """Return every word of a file's requirements that could be the normalized name of a package."""
    return set(map(normalized, re.findall(r"\w[\w.-]*", " ".join(requirements(name, content) or ()))))


def package_names(name: str, content: bytes) -> set[str]:
    """Return the normalized names in a requirements file."""
    return _names(requirements(name, content) or ())


def optional_requirements(pyproject: str, kind: str) -> dict[str, set[str]]:
    """Return the normalized names in each of the "extras" or "groups" of a pyproject.toml."""
    found = {}
    with suppress(*_MALFORMED):
        document = tomllib.loads(pyproject)
        for path in _OPTIONAL[kind]:
            for group, listed in _table(document, path).items():
                found[group] = _names(listed.get("dependencies", ()) if isinstance(listed, dict) else listed)
    return found


def normalized(package: str) -> str:
    return re.sub(r"[-_.]+", "-", package).lower()


def _names(specifiers: Iterable[object]) -> set[str]:
    found = (re.match(r"\w[\w.-]*", each) for each in specifiers if isinstance(each, str))
    return {normalized(name[0]) for name in found if name}


def _flat(value: object) -> list[str]:
    """Return the leaves of `value` without spacing or letter case, which change no installation."""
    if isinstance(value, dict):
        return [f"{key}:{item}" for key, inner in value.items() for item in _flat(inner)]
    if isinstance(value, list):
        return [item for inner in value for item in _flat(inner)]
    text = "".join(str(value).lower().replace("_", "-").split())
    return [text] if text else []


def _lines(text: str) -> list[str]:
    return [re.sub(r"(^|\s)#.*", "", line) for line in text.splitlines()]


def _table(document: dict[str, Any], path: str) -> Any:
    return reduce(lambda table, key: table.get(key, {}), path.split("."), document)


def _pyproject(text: str, counts: Counts) -> dict[str, Any]:
    document = tomllib.loads(text)
    found = {path: _table(document, path) for path in _PYPROJECT.split()}
    for path in _GROUPED.split():
        found[path] = {group: listed for group, listed in _table(document, path).items() if counts(group)}
    return found


def _setup_py(text: str, counts: Counts) -> list[str]:
    nodes = list(ast.walk(ast.parse(text)))
    values = [node.value for node in nodes if isinstance(node, ast.keyword) and node.arg in _SETUP]
    names = {node.id for value in values for node in ast.walk(value) if isinstance(node, ast.Name)}
    values += [n.value for n in nodes if isinstance(n, ast.Assign) and ast.unparse(n.targets[0]) in names]
    for extras in (value for value in values if isinstance(value, ast.Dict)):
        pairs = zip(extras.keys, extras.values, strict=True)
        kept = [pair for pair in pairs if not isinstance(pair[0], ast.Constant) or counts(str(pair[0].value))]
        extras.keys, extras.values = [key for key, _ in kept], [listed for _, listed in kept]
    return [str(node.value) for value in values for node in ast.walk(value) if isinstance(node, ast.Constant)]


def _setup_cfg(text: str, counts: Counts) -> list[list[str]]:
    config = configparser.RawConfigParser()
    config.read_string(text)
    extras = config.items("options.extras_require") if config.has_section("options.extras_require") else ()
    options = (config.get("options", key, fallback="") for key in _SETUP)
    return [*map(_lines, options), *(_lines(listed) for extra, listed in extras if counts(extra))]


def _package_json(text: str, counts: Counts) -> list[Any]:
    document = json.loads(text)
    return [document.get(key, {}) for key in _PACKAGE.split()]


def _package_lock(text: str, counts: Counts) -> dict[str, str]:
    packages = json.loads(text).get("packages", {})
    return {path: package.get("version", "") for path, package in packages.items() if "node_modules/" in path}


def _uv_lock(text: str, counts: Counts) -> list[str]:
    """Return the locked packages, but for those that only a group which does not count leads to."""
    document = tomllib.loads(text)
    packages = document.get("package", [])
    own = [package for package in packages if {"editable", "virtual"} & package["source"].keys()]
    roots = [{**package, **_counted_groups(package, counts)} for package in own]
    unused = _reached(own, packages) - _reached([*roots, document.get("manifest", {})], packages)
    kept = (package for package in packages if package not in own and package["name"] not in unused)
    return [f"{package['name']}=={package.get('version')} {package['source']}" for package in kept]


def _counted_groups(package: dict[str, Any], counts: Counts) -> dict[str, Any]:
    return {key: {g: each for g, each in package.get(key, {}).items() if counts(g)} for key in _UV_GROUPS}


def _reached(roots: list[dict[str, Any]], packages: list[dict[str, Any]]) -> set[str]:
    """Return the names of the packages of a uv.lock that `roots` depend on, directly or not."""
    seen, pending = {root.get("name", "") for root in roots}, roots
    while pending:
        lists = [package.get("dependencies", []) for package in pending]
        lists += [each for package in pending for key in _UV_GROUPS for each in package.get(key, {}).values()]
        new = {dependency["name"] for listed in lists for dependency in listed} - seen
        seen, pending = seen | new, [package for package in packages if package["name"] in new]
    return seen


def _poetry_lock(text: str, counts: Counts) -> list[str]:
    packages = tomllib.loads(text).get("package", [])
    kept = (package for package in packages if any(map(counts, package.get("groups", ["main"]))))
    return [f"{package['name']}=={package['version']} {package.get('source')}" for package in kept]


_READERS: dict[str, Callable[[str, Counts], object]] = {
    "pyproject.toml": _pyproject,
    "setup.py": _setup_py,
    "setup.cfg": _setup_cfg,
    "Pipfile": lambda text, _: [tomllib.loads(text).get(key, {}) for key in ("packages", "dev-packages")],
    "package.json": _package_json,
    "composer.json": _package_json,
    "package-lock.json": _package_lock,
    "uv.lock": _uv_lock,
    "poetry.lock": _poetry_lock,
}
_OTHERS = ("requirements.txt", "environment.yml", "Gemfile", "Gemfile.lock", "composer.lock")
MANIFESTS = (*_READERS, *LOCKS, *_OTHERS)
