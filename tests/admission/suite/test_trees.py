"""Manifests part by part, data, and the trees and hashes that a comparison gives."""

import json
import subprocess
import tomllib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

FILES = {
    "pyproject.toml": '[project]\ndependencies = ["a"]\n[tool.pytest.ini_options]\naddopts = "-q"\n'
    'markers = ["slow"]\n[tool.ruff]\nline-length = 80\n[tool.mypy]\nstrict = true\n',
    "setup.cfg": "[options]\ninstall_requires = a\n[tool:pytest]\naddopts = -q\n",
    "tox.ini": "[testenv]\ndeps = a\ncommands = pytest\n",
    "package.json": '{"dependencies": {"a": "1"}, "scripts": {"test": "npm run unit", "unit": "jest", '
    '"start": "node ."}}',
    "Cargo.toml": '[dependencies]\na = "1"\n[lib]\nname = "x"\n[[test]]\nname = "one"\n',
    "Makefile": "FLAGS = -q\nOBJS = a.o\napp: $(OBJS)\n\t@echo cc -o $@\n"
    "test: app lint\n\t@echo pytest $(FLAGS)\n"
    "lint:\n\t@echo && mypy\n",
    "pytest.ini": "[pytest]\nmarkers =\n  slow\n",
    "tests/cases.json": '[{"in": 1, "out": 2}]',
    "tests/cases.yaml": "sums:\n- {in: 1, out: 2}\n",
    "tests/cases.csv": "in,out\n1,2\n",
    "tests/known_failures.json": '["a"]',
    "tests/out.txt": "2\n",
    "__snapshots__/a.snap": "// v1\n\nexports[`b 1`] = `2`;\n",
}
CHECK = "make test && npm test"


@pytest.mark.parametrize(
    ("expected", "path", "piece", "replacement"),
    [
        ("code", "pyproject.toml", '["a"]', '["a", "b"]'),
        ("code", "pyproject.toml", "80", "90"),
        ("code", "pyproject.toml", '"-q"', "'-q'  # quiet"),
        ("adds", "pyproject.toml", '["slow"]', '["slow", "db"]'),
        ("edit", "pyproject.toml", "-q", "-q -k nothing"),
        ("edit", "pyproject.toml", "strict = true", "strict = false"),
        ("code", "setup.cfg", "= a", "= b"),
        ("edit", "setup.cfg", "-q", "--co"),
        ("code", "tox.ini", "= a", "= b"),
        ("code", "tox.ini", "[testenv]", "[tox]\nenvlist = py313\n[testenv:docs]\ncommands = a\n[testenv]"),
        ("edit", "tox.ini", "= pytest", "= - pytest"),
        ("code", "package.json", '"1"', '"2"'),
        ("code", "package.json", "node .", "node app"),
        ("edit", "package.json", '"jest"', '"jest a"'),
        ("edit", "package.json", '"jest"', '"jest --testPathIgnorePatterns test/b.js"'),
        ("edit", "package.json", '"start"', '"pretest"'),
        ("edit", "package.json", '"dependencies"', '"jest"'),
        ("code", "Cargo.toml", '"1"', '"2"'),
        ("adds", "Cargo.toml", '"one"', '"one"\n[[test]]\nname = "two"'),
        ("edit", "Cargo.toml", '"one"', '"one"\nharness = false'),
        ("edit", "Cargo.toml", "[lib]", "[lib]\ntest = false"),
        ("code", "Makefile", "a.o", "a.o b.o"),
        ("code", "Makefile", "cc -o", "cc -O2 -o"),
        ("code", "Makefile", "lint:\n", "docs:\n\tmkdocs build\n# Style\nlint:\n"),
        ("edit", "Makefile", "= -q", "= --co"),
        ("edit", "Makefile", "\t@echo pytest", "\t-@echo pytest"),
        ("edit", "Makefile", "&& mypy", ""),
        ("edit", "Makefile", "OBJS =", ".IGNORE:\nOBJS ="),
        ("edit", "Makefile", "OBJS =", "SHELL := true\nOBJS ="),
        ("edit", "Makefile", "OBJS =", "-include more.mk\nOBJS ="),
        ("edit", "Makefile", "OBJS =", "ifndef X\nFLAGS += --co\nendif\nOBJS ="),
        ("same", "pytest.ini", "[pytest]", "# why\n[pytest]"),
        ("adds", "pytest.ini", "slow", "slow\n  db"),
        ("edit", "pytest.ini", "slow", "slow\naddopts = --co"),
        ("same", "tests/cases.json", ", ", ",\n"),
        ("adds", "tests/cases.json", "}]", '}, {"in": 2, "out": 3}]'),
        ("edit", "tests/cases.json", "2", "0"),
        ("edit", "tests/cases.json", "1", "true"),
        ("edit", "tests/cases.json", "2}", '2, "skip": true}'),
        ("adds", "tests/cases.yaml", "2}\n", "2}\n- {in: 2, out: 3}\n"),
        ("edit", "tests/cases.yaml", "2}\n", "2}\nskip: [0]\n"),
        ("adds", "tests/cases.csv", "2\n", "2\n2,3\n"),
        ("edit", "tests/cases.csv", "1,2", "1,0"),
        ("edit", "tests/known_failures.json", '"a"', '"a", "b"'),
        ("edit", "tests/out.txt", "2\n", "2\n3\n"),
        ("adds", "__snapshots__/a.snap", "exports", "exports[`a 1`] = `1`;\n\nexports"),
        ("edit", "__snapshots__/a.snap", "`2`", "`0`"),
    ],
)
def test_parts_and_data(bench, expected, path, piece, replacement):
    assert piece in FILES[path]
    assert bench.outcome(FILES, {path: FILES[path].replace(piece, replacement)}, CHECK) == expected


def test_manifests_are_put_back_part_by_part(bench):
    edits = {
        "pyproject.toml": FILES["pyproject.toml"].replace('"a"', '"b"').replace("-q", "--co"),
        "package.json": '{"dependencies": {"a": "2"}, "scripts": {"test": "true", "posttest": "true"}}',
        "Makefile": "OBJS = b.o\nb.o:\napp: $(OBJS)\n\t@echo cc $^\ntest:\n\ttrue\n",
        "setup.cfg": None,
    }
    change = bench.compare(FILES, edits, CHECK)
    restored = tomllib.loads(bench.text(change.restored, "pyproject.toml"))
    assert (restored["project"], restored["tool"]["pytest"]["ini_options"]["addopts"]) == (
        {"dependencies": ["b"]},
        "-q",
    )
    assert json.loads(bench.text(change.restored, "package.json")) == {
        "dependencies": {"a": "2"},
        "scripts": {"test": "npm run unit", "unit": "jest"},
    }
    assert bench.text(change.restored, "setup.cfg") == FILES["setup.cfg"]
    makefile = bench.text(change.restored, "Makefile")
    plan = subprocess.run(
        ["make", "-snf", "-", "test"], input=makefile, capture_output=True, text=True, check=True
    )
    assert plan.stdout.splitlines() == ["echo cc b.o", "echo && mypy", "echo pytest -q"]
    backported = tomllib.loads(bench.text(change.backported, "pyproject.toml"))
    assert (backported["project"], backported["tool"]["pytest"]["ini_options"]["addopts"]) == (
        {"dependencies": ["a"]},
        "--co",
    )


def test_a_makefile_that_make_prefers_is_taken_out(bench):
    change = bench.compare(FILES, {"GNUmakefile": "%:\n\ttrue"}, CHECK)
    assert change.edits
    assert change.restored == bench.start


CODE, SUITE = ["lib.py", "pkg/a.py"], ["tests/test_a.py", "tests/data/a.txt", "conftest.py", "pytest.ini"]
VERSIONS = st.dictionaries(st.sampled_from(CODE + SUITE), st.sampled_from(["a = 1", "a = 2", "def ("]))


@settings(max_examples=25)
@given(VERSIONS, VERSIONS)
def test_restoring_and_backporting_swap_exactly_the_suite(bench, start, candidate):
    def mixed(code, tests):
        return bench.tree(
            {p: t for p, t in code.items() if p in CODE} | {p: t for p, t in tests.items() if p in SUITE}
        )

    suite = bench.suite(start)
    tree = bench.tree(candidate)
    change = suite.compare(tree)
    assert (change.restored, change.backported) == (mixed(candidate, start), mixed(start, candidate))
    assert suite.hash(change.restored) == suite.hash(bench.start)
    assert suite.hash(change.backported) == suite.hash(tree)
    assert (suite.hash(tree) == suite.hash(bench.start)) == (change.restored == tree)


def test_the_hash_covers_checks_and_parts_but_not_dependencies(bench):
    suite = bench.suite(FILES, CHECK)
    original, text = suite.hash(bench.start), FILES["pyproject.toml"]
    assert suite.hash(bench.tree({"pyproject.toml": text.replace('"a"', '"b"')}, bench.start)) == original
    assert suite.hash(bench.tree({"pyproject.toml": text.replace("-q", "-x")}, bench.start)) != original
    assert bench.suite(FILES, "make test").hash(bench.start) != original


def test_the_hash_is_the_one_that_stored_decisions_were_made_under(bench):
    files = {"test_a.py": "def test_a(): pass", "pyproject.toml": "[tool.pytest]\na = 1", "src/lib.rs": ""}
    edits = {"test_a.py": "", "pyproject.toml": "[tool.coverage]\n[tool.pytest]", "src/lib.rs": "cfg!(test);"}
    suite = bench.suite(files)
    released = "f6eefb3954103355b5b42d36e1292a724122066ef33b2067b2e0be09dd67e719"
    assert suite.hash(bench.tree(edits, bench.start)) == released


@pytest.mark.parametrize(
    ("path", "text"),
    [("tox.ini", "[tox]\nenvlist = {}"), ("pyproject.toml", "[tool.tox]\nenv_list = ['{}']")],
)
def test_the_environments_of_tox_count_only_if_a_check_runs_it(bench, path, text):
    start, edits = {path: text.format("tests")}, {path: text.format("docs")}
    assert [bench.outcome(start, edits, check) for check in ("python -m tox", "pytest")] == ["edit", "code"]
