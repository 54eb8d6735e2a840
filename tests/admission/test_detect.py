import json

import pytest

from jumar.admission.detect import detect
from support.runners import write

PYTEST = "def test_a(): pass"
UNITTEST = "import unittest\nclass T(unittest.TestCase): pass"
TOX = "[testenv]\ndeps = Django\ncommands =\n  python -m django check\n  {}\n  coverage report"


def package(test, **rest):
    return json.dumps({"scripts": {"test": test}, **rest})


@pytest.fixture
def found(tmp_path, monkeypatch):
    monkeypatch.setattr("shutil.which", lambda name: name)

    def found(files, ignored=()):
        write(tmp_path, files | dict.fromkeys(ignored, ""))
        return detect(tmp_path, list(files), lambda path: (tmp_path / path).read_bytes())

    return found


@pytest.mark.parametrize(
    ("files", "command"),
    [
        ({"test_a.py": PYTEST}, "python -m pytest"),
        ({"tests.py": PYTEST}, "python -m pytest tests.py"),
        ({"pyproject.toml": ""}, "python -m pytest"),
        ({"uv.lock": "", "tests/test_a.py": PYTEST}, "uv run python -m pytest"),
        ({"tests/test_a.py": UNITTEST}, "python -m unittest discover -s tests"),
        ({"tests/test_a.py": UNITTEST, "tests/__init__.py": ""}, "python -m unittest"),
        ({"a_test.py": UNITTEST}, "python -m unittest discover -p '*test*.py'"),
        ({"manage.py": "import django", "shop/tests.py": ""}, "python manage.py test --noinput"),
        ({"manage.py": "django", "pytest.ini": "[pytest]", "test_a.py": ""}, "python -m pytest"),
        ({"Makefile": "all test: lib\r\n\tpytest\r\n", "test_a.py": PYTEST}, "make test"),
        ({"Makefile": "test:\n\tdocker run x\n", "test_a.py": PYTEST}, "python -m pytest"),
        ({"Makefile": ".PHONY: test\ntest := 1\ncheck:\n\truff\n", "test_a.py": PYTEST}, "python -m pytest"),
        (
            {
                "Makefile": "test:\n\tuv pip install -e .\n\truff check .\n\t@pytest -x t/",
                "test_a.py": PYTEST,
            },
            "python -m pytest -x t/",
        ),
        ({"Makefile": "test: a\n\t$(PY) -m pytest\na:\n\tflake8", "test_a.py": PYTEST}, "python -m pytest"),
        ({"Makefile": "test: ## no lint\n\tpytest tests/lint/", "test_a.py": PYTEST}, "make test"),
        ({"Makefile": "test:\n\tuv run --python 3.9 pytest", "test_a.py": PYTEST}, "python -m pytest"),
        ({"Makefile": "test: lint\n\t./test.sh"}, "make test"),
        (
            {
                "tox.ini": TOX.format("coverage run -m django test \\\n  --settings=s {posargs}"),
                "tests.py": "",
            },
            "python -m django test --settings=s",
        ),
        (
            {"tox.ini": TOX.format("{envpython} -Wa {toxinidir}/runtests.py"), "tests.py": ""},
            "python ./runtests.py",
        ),
        ({"tox.ini": TOX.format("python -m django test {unknown}"), "test_a.py": PYTEST}, "python -m pytest"),
        ({"tox.ini": "django", "test_a.py": PYTEST}, "python -m pytest"),
        ({"package.json": "\ufeff" + package("jest")}, "npm test"),
        ({"package.json": package("vitest"), "pnpm-lock.yaml": ""}, "pnpm test"),
        ({"package.json": package("jest", packageManager="yarn@4.1.0")}, "yarn test"),
        ({"package.json": package("jest --watchAll --silent")}, "npx --no -- jest --silent"),
        ({"package.json": '{"scripts": {"test": "vitest watch", "test:ci": "vitest"}}'}, "npm run test:ci"),
        ({"package.json": '{"devDependencies": {"vitest": "3"}}'}, "npx --no -- vitest run"),
        ({"a.test.mjs": "import test from 'node:test'"}, "node --test"),
        ({"package.json": package("x", workspaces=["p/*"]), "p/a/package.json": package("y")}, "npm test"),
        ({"go.mod": "", "examples/go.mod": "", "examples/a_test.go": ""}, "go test ./..."),
        ({"Cargo.toml": "[package]", "fuzz/Cargo.toml": ""}, "cargo test"),
        ({"Cargo.toml": "[workspace]", "a/Cargo.toml": ""}, "cargo test --workspace"),
    ],
)
def test_one_part(found, files, command):
    assert [(check.name, check.run, check.directory) for check in found(files).checks] == [
        ("tests", command, ".")
    ]


@pytest.mark.parametrize(
    "manifest",
    [package('echo "Error: no test specified" && exit 1'), "{", "[]", '{"scripts": 1}', "[" * 99999],
    ids=["placeholder", "cut off", "array", "wrong type", "deep"],
)
def test_nothing_is_invented(found, manifest):
    assert found({"package.json": manifest, "README.md": ""}).checks == []


def test_a_monorepo_has_a_check_for_each_part(found):
    files = {
        "tests/test_a.py": PYTEST,
        "tests/fixtures/app/package.json": package("jest"),
        "api/pyproject.toml": "",
        "api/tests/test_a.py": PYTEST,
        "api/package.json": package("jest"),
        "web/package.json": package("react-scripts test"),
        "svc/go.mod": "",
        "svc/a_test.go": "",
        "svc/Makefile": "test:\n\tgo test -race ./...",
    }
    checks = found(files, ignored=[".venv/pyvenv.cfg"]).checks
    assert {check.name: (check.directory, check.run, check.env) for check in checks} == {
        "python": (".", ".venv/bin/python -m pytest --ignore=api", {}),
        "api (python)": ("api", "../.venv/bin/python -m pytest", {}),
        "api (node)": ("api", "npm test", {}),
        "web": ("web", "npm test", {"CI": "true"}),
        "svc": ("svc", "make test", {}),
    }


def test_ignored_files_that_tests_need_are_copied_and_secrets_are_not(found):
    copy = found({"Cargo.toml": ""}, ignored=["Cargo.lock", ".env.test", ".env"]).copy
    assert copy == [".env.test", "Cargo.lock"]


def test_a_reusable_django_app_gets_its_variables_from_tox(found):
    tox = """
[testenv]
setenv =
    DJANGO_SETTINGS_MODULE = tests.settings
    PYTHONPATH={toxinidir}/src
    PYTHONWARNINGS=all
commands = {envbindir}/django-admin test {posargs:tests}
"""
    (check,) = found({"tox.ini": tox, "tests/test_a.py": UNITTEST}).checks
    assert check.run == "python -m django test tests"
    assert check.env == {"DJANGO_SETTINGS_MODULE": "tests.settings", "PYTHONPATH": "./src"}
