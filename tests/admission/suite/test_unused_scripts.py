"""Edits to `make test` and to the `test` script, where the check may or may not run them."""

import pytest

from jumar.admission.suite import Suite
from jumar.config import CheckSettings, SuiteSettings
from jumar.workspace.trees import Trees

FILES = {"Makefile": "test:\n\tpytest -q\n", "package.json": '{"scripts": {"test": "mocha"}}'}
FILES |= {"tox.ini": "[testenv]\ncommands = pytest", ".coveragerc": "[report]\nfail_under = 90"}


@pytest.mark.parametrize(
    ("check", "path", "piece", "replacement", "asks"),
    [
        ("pytest", "Makefile", "pytest -q", "@uv run pytest -q\n\tmypy", False),
        ("mocha", "package.json", "mocha", "tsc && c8 mocha", False),
        ("mocha", "package.json", "mocha", "pnpm exec mocha --reporter=dot", False),
        ("pytest", "tox.ini", "pytest", "python -m pytest --cov {posargs}", False),
        ("pytest", "tox.ini", "pytest", "pytest -m fast", True),
        ("pytest", "tox.ini", "pytest", "pytest tests/test_a.py", True),
        ("pytest", "Makefile", "pytest -q", "ruff check", True),
        ("mocha", "package.json", "mocha", "vitest run", False),
        ("pytest", ".coveragerc", "90", "80", False),
        ("pytest --cov", ".coveragerc", "90", "80", True),
        ("make test", "Makefile", "pytest", "uv run pytest", True),
        ("npm test", "package.json", "mocha", "tsc && mocha", True),
        ("pytest", "Makefile", "-q", "-q -k fast", True),
        ("pytest", "Makefile", "pytest", "-uv run pytest", True),
        ("pytest", "Makefile", "pytest", "PYTEST_ADDOPTS=--co pytest", True),
        ("mocha", "package.json", "mocha", "mocha || true", True),
        ("mocha", "package.json", "mocha", "echo mocha", True),
    ],
)
def test_an_unused_script_may_change_so_long_as_it_runs_the_tests(
    tmp_path, check, path, piece, replacement, asks
):
    trees = Trees(tmp_path / "git")
    start = trees.edit(trees.empty, {name: text.encode() for name, text in FILES.items()})
    suite = Suite(trees, start, [CheckSettings(name="tests", run=check)], SuiteSettings())
    change = suite.compare(trees.edit(start, {path: FILES[path].replace(piece, replacement).encode()}))
    assert bool(change.edits) is asks


@pytest.mark.parametrize(
    ("scripts", "path", "text", "measured"),
    [
        ('"test": "c8 mocha"', "package.json", '{"scripts": {"test": "mocha"}}', False),
        ('"test": "c8 mocha"', ".c8rc", "{}", False),
        ('"test": "mocha", "posttest": "eslint"', ".npmrc", "ignore-scripts=true", False),
        ('"test": "mocha"', ".npmrc", "ignore-scripts=true", True),
    ],
)
def test_tests_cannot_measure_the_loss_of_another_part_of_the_check(tmp_path, scripts, path, text, measured):
    trees = Trees(tmp_path / "git")
    files = {"package.json": b'{"scripts": {%s}}' % scripts.encode(), ".c8rc": b'{"100": true}'}
    start = trees.edit(trees.empty, files)
    suite = Suite(trees, start, [CheckSettings(name="tests", run="npm test")], SuiteSettings())
    [edit] = suite.compare(trees.edit(start, {path: text.encode()})).scoped
    assert bool(edit.scope) is measured
