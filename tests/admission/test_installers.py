"""The set-up command that `jumar init` writes, and its trial of the checks."""

import json
import shutil
import sys
import tomllib

import pytest

from jumar.admission.installers import setup_command
from jumar.admission.trial import try_checks
from jumar.config import CheckSettings, Config, EnvironmentSettings
from jumar.project import Project
from jumar.runners.tree import ProjectTree
from support.runners import write

PACKAGE = {"package.json": '{"dependencies": {"a": "1"}}'}
PYPROJECT = """
[project]
dependencies = ["a"]
[project.optional-dependencies]
yaml = ["PyYAML>=6"]
gpu = ["torch"]
[dependency-groups]
docs = ["sphinx"]
tests = ["pytest", {include-group = "docs"}]
"""
POETRY = "[tool.poetry.group.test.dependencies]\npytest = '*'\n[tool.poetry.group.docs.dependencies]\na = '*'"
NPM, PIP = "npm install --no-audit --no-fund", ".venv/bin/python -m pip install --require-virtualenv"


def installed(*names):
    return [".venv/pyvenv.cfg", *(f".venv/lib/python3/site-packages/{n}-1.dist-info/RECORD" for n in names)]


@pytest.mark.parametrize(
    ("check", "files", "ignored", "setup"),
    [
        ("npm test", PACKAGE, [], NPM),
        ("npm test", {"package.json": "{}"}, [], None),
        ("npm test", {"package.json": "{}", "package-lock.json": ""}, [], NPM),
        ("pnpm test", PACKAGE | {"pnpm-lock.yaml": ""}, [], "CI=true pnpm install --no-frozen-lockfile"),
        ("yarn test", PACKAGE | {"yarn.lock": "# v1"}, [], "yarn install --non-interactive"),
        ("yarn test", PACKAGE | {"yarn.lock": "#\n__metadata:\n"}, [], "yarn install --no-immutable"),
        ("uv run pytest", {"pyproject.toml": PYPROJECT, "uv.lock": ""}, [], "uv sync --group tests"),
        (
            ".venv/bin/python -m pytest",
            {"pyproject.toml": PYPROJECT, "uv.lock": ""} | PACKAGE,
            installed("pyyaml", "sphinx"),
            "uv sync --extra yaml --group tests",
        ),
        (
            "poetry run pytest",
            {"pyproject.toml": POETRY, "poetry.lock": ""},
            [],
            "export POETRY_VIRTUALENVS_IN_PROJECT=true && "
            "(poetry install --with test || (poetry lock && poetry install --with test))",
        ),
        (
            "make test",
            dict.fromkeys(["requirements.txt", "requirements/dev.txt", "requirements-docs.txt"], "a")
            | PACKAGE,
            installed("pip", "a"),
            f"{PIP} -r requirements.txt -r requirements/dev.txt",
        ),
        (
            "pytest",
            {"pyproject.toml": PYPROJECT},
            installed("pip"),
            f"{PIP} 'pip>=25.1' && {PIP} --group tests -e .",
        ),
        (
            "pytest",
            {"pyproject.toml": PYPROJECT},
            installed("pyyaml"),
            "uv pip install --python .venv/bin/python --group tests -e '.[yaml]'",
        ),
        ("pytest", {"pyproject.toml": "[", "setup.py": "("}, [], None),
        ("go test ./...", {"uv.lock": ""} | PACKAGE, [], None),
    ],
)
def test_the_set_up_command(tmp_path, monkeypatch, check, files, ignored, setup):
    monkeypatch.setenv("PATH", "")
    monkeypatch.delenv("VIRTUAL_ENV", raising=False)
    write(tmp_path, files | dict.fromkeys(ignored, ""))
    tree = ProjectTree(tmp_path, list(files), lambda path: files[path].encode())
    assert setup_command(tree, [CheckSettings(name="tests", run=check)]) == setup


def test_each_project_is_installed_once_in_the_folder_of_its_lock_file(tmp_path):
    files = dict.fromkeys(["my web/yarn.lock", "my web/package.json", "my web/a/package.json"], "{}")
    tree = ProjectTree(tmp_path, list(files), lambda path: b"{}")
    checks = [CheckSettings(name=at, run="yarn test", directory=at) for at in ("my web", "my web/a/")]
    assert setup_command(tree, checks) == "(cd 'my web' && yarn install --non-interactive)"


def test_a_trial_says_what_each_check_lacks(repo, monkeypatch):
    repo.commit({"test_a.py": "import unittest, no_such_package", "test_b.py": "import unittest"})
    lines = {
        "package": f"{sys.executable} -m unittest test_a",
        "program": "no-such-program",
        "empty": f"{sys.executable} -m unittest test_b",
        "failing": "echo broken; exit 3",
        "passing": "true",
    }
    checks = [CheckSettings(name=name, run=line) for name, line in lines.items()]
    config = Config(check=checks, environment=EnvironmentSettings(setup="poetry install"))
    which = shutil.which
    monkeypatch.setattr(
        "shutil.which", lambda name, **more: None if name == "poetry" else which(name, **more)
    )
    with Project.open(repo.root) as project, project.workspaces() as workspaces:
        trials = {each.name: each for each in try_checks(config, project.repository.snapshot(), workspaces)}
    assert {name: trial.missing for name, trial in trials.items() if trial.missing} == {
        "setup": ("poetry",),
        "package": ("no_such_package",),
        "program": ("no-such-program",),
    }
    assert trials["empty"].detail == "It found no test to run."
    assert (trials["failing"].detail, trials["failing"].output) == ("It exited with 3.", "broken")
    assert [name for name, trial in trials.items() if trial.works] == ["passing"]


@pytest.mark.skipif(not shutil.which("npm"), reason="needs npm")
def test_after_init_a_new_dependency_does_not_stop_a_run(repo, monkeypatch):
    monkeypatch.setenv("npm_config_offline", "true")
    test = "require('node:test')('adds', () => require('node:assert').equal(require('sums')(1, 2), 3))"
    repo.commit(
        {
            ".gitignore": "node_modules\n",
            "package.json": "{}",
            "package-lock.json": "{}",
            "sums/package.json": '{"name": "sums", "version": "1.0.0"}',
            "sums/index.js": "module.exports = (a, b) => a + b",
            "add.test.js": test,
        }
    )
    repo.write({"node_modules/.package-lock.json": "{}"})

    started = repo.jumar("init", "--json")
    assert (started.code, started.json["trials"][0]["missing"]) == (0, ["sums"])
    assert tomllib.loads(repo.read("jumar.toml"))["environment"] == {"setup": NPM, "setup_when": "needed"}

    agent = f"echo '{json.dumps({'dependencies': {'sums': 'file:sums'}})}' > package.json"
    ran = repo.jumar("run", "Add sums", "--agent-command", agent, "--findings-seconds", 0, "--json")
    assert ran.outcome == ("admitted", "done"), ran.err
    assert not (repo.root / "node_modules/sums").exists()
