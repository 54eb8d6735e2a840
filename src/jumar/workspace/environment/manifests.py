"""Read which packages a dependency file asks for, and ignore the rest of it."""

import ast
import configparser
import json
import re
import tomllib
from collections.abc import Callable
from functools import reduce
from typing import Any

LOCKS = tuple("uv.lock poetry.lock pdm.lock Pipfile.lock package-lock.json yarn.lock pnpm-lock.yaml".split())
REQUIREMENTS = re.compile(r"(.*/)?(requirements/[^/]*|[^/]*(requirements|constraints)[^/]*)\.(txt|in)")

_PYPROJECT = """
    project.dependencies project.optional-dependencies dependency-groups tool.uv.dev-dependencies
    tool.uv.sources tool.poetry.dependencies tool.poetry.dev-dependencies tool.poetry.group
    tool.pdm.dev-dependencies"""
_PACKAGE = "dependencies devDependencies optionalDependencies overrides resolutions require require-dev"
_SETUP = ("install_requires", "extras_require", "tests_require")
_MALFORMED = (ValueError, TypeError, AttributeError, LookupError, SyntaxError, RecursionError)


def requirements(name: str, content: bytes) -> frozenset[str] | None:
    """Return the packages that a file asks for, or None if it is malformed: the checks will say so."""
    reader = _READERS.get(name.rpartition("/")[2], _lines)
    try:
        return frozenset(_flat(reader(content.decode("utf-8-sig", errors="replace"))) if content else ())
    except (*_MALFORMED, configparser.Error):
        return None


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


def _pyproject(text: str) -> dict[str, Any]:
    document, found = tomllib.loads(text), {}
    for path in _PYPROJECT.split():
        found[path] = reduce(lambda table, key: table.get(key, {}), path.split("."), document)
    return found


def _setup_py(text: str) -> list[str]:
    nodes = list(ast.walk(ast.parse(text)))
    values = [node.value for node in nodes if isinstance(node, ast.keyword) and node.arg in _SETUP]
    names = {node.id for value in values for node in ast.walk(value) if isinstance(node, ast.Name)}
    values += [n.value for n in nodes if isinstance(n, ast.Assign) and ast.unparse(n.targets[0]) in names]
    return [str(node.value) for value in values for node in ast.walk(value) if isinstance(node, ast.Constant)]


def _setup_cfg(text: str) -> list[list[str]]:
    config = configparser.RawConfigParser()
    config.read_string(text)
    extras = config["options.extras_require"].values() if config.has_section("options.extras_require") else ()
    options = (config.get("options", key, fallback="") for key in _SETUP)
    return [*map(_lines, options), *map(_lines, extras)]


def _package_json(text: str) -> list[Any]:
    document = json.loads(text)
    return [document.get(key, {}) for key in _PACKAGE.split()]


def _package_lock(text: str) -> dict[str, str]:
    packages = json.loads(text).get("packages", {})
    return {path: package.get("version", "") for path, package in packages.items() if "node_modules/" in path}


def _uv_lock(text: str) -> list[str]:
    packages = tomllib.loads(text).get("package", [])
    foreign = (package for package in packages if not {"editable", "virtual"} & package["source"].keys())
    return [f"{package['name']}=={package.get('version')}" for package in foreign]


_READERS: dict[str, Callable[[str], object]] = {
    "pyproject.toml": _pyproject,
    "setup.py": _setup_py,
    "setup.cfg": _setup_cfg,
    "Pipfile": lambda text: [tomllib.loads(text).get(key, {}) for key in ("packages", "dev-packages")],
    "package.json": _package_json,
    "composer.json": _package_json,
    "package-lock.json": _package_lock,
    "uv.lock": _uv_lock,
}
_OTHERS = ("requirements.txt", "environment.yml", "Gemfile", "Gemfile.lock", "composer.lock")
MANIFESTS = (*_READERS, *LOCKS, *_OTHERS)
