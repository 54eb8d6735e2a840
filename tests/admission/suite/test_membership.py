"""Which files are the suite's, and which stay repairable."""

import pytest

from jumar.config import Config, parse_toml
from jumar.errors import UsageError

TEST = "from lib import add\ndef test_a(db):\n    assert add(1, 2) == 3\n"
LIB = "def add(a, b):\n    return a - b\n"
FIXED = LIB.replace("-", "+")
PROJECT = {"lib.py": LIB, "tests/unit/test_a.py": TEST, "tests/conftest.py": "import pytest\n"}
FIXTURE = "import pytest\n@pytest.fixture({})\ndef {}():\n    pass\n"

NEW_FILES = [
    ("code", "other.py", LIB),
    ("code", "ab_test.py", LIB),
    ("code", "pkg/pytest.py", LIB),
    ("code", "pkg/testing/helpers.py", LIB),
    ("code", "tests/requirements.txt", "requests"),
    ("code", "tests/README.md", "Words"),
    ("code", "tests/data/.DS_Store", b"\0"),
    ("code", "abTest.js", "exports.isB = (id) => /b/.test(id);"),
    ("same", "tests/__pycache__/conftest.cpython-311.pyc", b"\0"),
    ("code", "weights.pth", b"PK\3\4\0"),
    ("code", "ruff.toml", "exclude = ['*']"),
    ("code", "pyproject.toml", "[project]\nname = 'lib'"),
    ("code", ".gitattributes", "* text=auto\n*.png filter=lfs -diff"),
    ("adds", "tests/test_b.py", "import sys\nsys.path.insert(0, '..')\n" + TEST),
    ("adds", "tests/test_b.py", "import pytest\npytestmark = pytest.mark.slow\npytest.importorskip('x')"),
    ("adds", "tests/test_b.py", FIXTURE.format("autouse=True", "db")),
    ("adds", "tests/__init__.py", ""),
    ("adds", "tests/helpers.py", LIB),
    ("adds", "tests/data/broken.py", "def ("),
    ("adds", "tests/data/case.json", "{}"),
    ("adds", "tests/unit/conftest.py", FIXTURE.format("", "client")),
    ("adds", "tests/other/conftest.py", FIXTURE.format("autouse=True", "db")),
    ("adds", "conftest.py", "def pytest_configure(config):\n    config.addinivalue_line('markers', 'slow')"),
    ("adds", "Makefile", "test:\n\tpytest"),
    ("adds", "jumar.toml", "[[check]]\nname = 'tests'\nrun = 'pytest'"),
    ("edit", "jumar.toml", "[[check]]\nname = 'tests'\nrun = 'true'"),
    ("edit", "jumar.toml", "[[check]]\nname = 'tests'\nrun = 'pytest'\n[suite]\nallow = ['*']"),
    ("edit", "tests/unit/conftest.py", FIXTURE.format("", "db")),
    ("edit", "conftest.py", FIXTURE.format("autouse=True", "quiet")),
    ("edit", "conftest.py", "collect_ignore = ['tests']"),
    ("edit", "tests/other/conftest.py", "def pytest_collection_modifyitems(items):\n    items.clear()"),
    ("edit", "tests/test_0.py", "import lib\nlib.add = max"),
    ("edit", "tests/test_0.py", "import lib\nalias = lib\nalias.add = max"),
    ("edit", "tests/test_0.py", "from unittest import mock\nmock.patch('lib.add').start()"),
    ("edit", "tests/test_0.py", "import lib\ndef mark(f):\n    lib.add = max\n@mark\ndef test_0(): pass"),
    ("edit", "tests/__init__.py", "import sys\nsys.modules['lib'] = sys"),
    ("edit", "tests/helpers.py", FIXTURE.format("autouse=True", "quiet")),
    ("edit", "tests/unit/lib.py", FIXED),
    ("edit", "tests/unit/test_a/__init__.py", ""),
    ("edit", "tests/test_b.py", "-> ../lib.py"),
    ("edit", "pytest.py", ""),
    ("edit", "unittest/__init__.py", ""),
    ("edit", "src/_pytest/main.py", ""),
    ("edit", "argparse.py", ""),
    ("edit", "src/sitecustomize.py", ""),
    ("edit", "patch.pth", ""),
    ("edit", "fake-1.dist-info/entry_points.txt", "[pytest11]\na = lib"),
    ("edit", "pytest.ini", "[pytest]"),
    ("edit", "tox.ini", "[pytest]"),
    ("edit", "pyproject.toml", "[project.entry-points.pytest11]\na = 'lib'"),
    ("edit", ".gitattributes", "*.py working-tree-encoding=UTF-16"),
    ("edit", ".gitattributes", "*.py text eol=crlf"),
    ("edit", "tests/.gitattributes", "unit/* -text"),
    ("code", ".gitattributes", "lib.py eol=crlf\n*.png binary"),
    ("edit", ".npmrc", "script-shell=true"),
    ("edit", ".cargo/config.toml", ""),
    ("edit", "web/jest.config.js", ""),
    ("edit", "node_modules/.bin/jest", ""),
    ("edit", "__mocks__/axios.js", ""),
]


@pytest.mark.parametrize(("expected", "path", "text"), NEW_FILES)
def test_new_file(bench, expected, path, text):
    assert bench.outcome(PROJECT | {"pkg/__init__.py": ""}, {path: text}) == expected


GRADER = "import sys\nfrom lib import add\nsys.exit(add(1, 2) != 3)\n"
SCRIPTS = {
    "lib.py": LIB,
    "go.py": GRADER,
    "main.py": GRADER,
    "greet.sh": "echo hi",
    "out.txt": "3",
    "mypy.ini": "[mypy]\nstrict = true",
    "tools/all.sh": 'cd "$(dirname "$0")/.."\nwho=$(sh greet.sh bob)\n"$ROOT/tools/inner.sh"',
    "tools/inner.sh": "uv run --with x python go.py",
    "web/package.json": '{"scripts": {"ci": "npm run unit", "unit": "node -r ./boot a.js"}, '
    '"jest": {"setupFiles": ["<rootDir>/env.js"]}}',
    "web/boot.js": "1",
    "web/env.js": "1",
    "Makefile": "RUN = sh tools/all.sh\nall: build unit\nbuild:\n\tsh greet.sh\nunit:\n\t$(RUN) # test",
}


@pytest.mark.parametrize(
    ("check", "path", "is_suite"),
    [
        ("python go.py", "go.py", True),
        ("python go.py", "lib.py", False),
        ("python -u -m go", "go.py", True),
        ("python main.py", "main.py", False),
        ("python go.py --selftest", "go.py", False),
        ("python go.py | grep 3", "go.py", False),
        ("python go.py | tee log", "go.py", True),
        ("python go.py | diff - out.txt", "out.txt", True),
        ("python -m doctest lib.py", "lib.py", False),
        ("mypy lib.py", "lib.py", False),
        ("mypy lib.py", "mypy.ini", True),
        ("pytest", "mypy.ini", False),
        ("ruff check go.py", "go.py", False),
        ("grep -c 3 out.txt", "out.txt", False),
        ('test "$(sh greet.sh)" = hi', "greet.sh", False),
        (["bash", "-ec", "./tools/all.sh"], "go.py", True),
        ("make", "tools/inner.sh", True),
        ("make", "greet.sh", False),
        ("make unit", "go.py", True),
        ("cd web && npm run ci", "web/boot.js", True),
        ("npm test", "web/boot.js", False),
        ("npm test", "web/env.js", True),
    ],
)
def test_what_a_check_runs(bench, check, path, is_suite):
    changed = SCRIPTS[path].replace("true", "false").replace("3", "4").replace("-", "+").replace("1", "2")
    changed += "\nx" * (changed == SCRIPTS[path])
    if path.endswith(".py"):
        changed = SCRIPTS[path].replace("a - b", "a + b").replace("import sys", "import sys\nadd = max")
    assert bench.outcome(SCRIPTS, {path: changed}, check) == ("edit" if is_suite else "code")


@pytest.mark.parametrize(
    ("path", "others", "is_suite"),
    [
        ("pkg/testing/tools.py", ["pkg/testing/tests/test_tools.py"], False),
        ("pkg/test/client.py", ["pkg/__init__.py"], False),
        ("pkg/test/client.py", ["pkg/__init__.py", "pkg/test/test_a.py"], True),
        ("testing/tools.py", ["testing/unit/test_a.py", "testing/test_b.py"], True),
        ("src/spec/parse.ts", ["src/spec/parse.test.ts"], False),
        ("spec/support/parse.ts", ["spec/a.spec.ts"], True),
        ("pkg/testing/fake.go", ["pkg/testing/other_test.go"], False),
        ("pkg/testdata/input.txt", [], True),
        ("src/_pytest/main.py", [], False),
        ("src/test_runner.py", [], False),
    ],
)
def test_a_name_alone_does_not_make_a_folder_the_suite(bench, path, others, is_suite):
    change = bench.compare({path: "a = 1", **dict.fromkeys(others, TEST)}, {path: "a = 2"})
    assert change.paths == [path] * is_suite


def test_tests_seen_at_the_start_count_whatever_their_name(bench):
    files, edits = {"lib.py": LIB, "qa/sums.py": TEST}, {"qa/sums.py": TEST.replace("3", "-1")}
    assert bench.outcome(files, edits) == "code"
    assert bench.outcome(files, edits, tests=["qa/sums.py::test_a"]) == "edit"


def test_overriding_an_inherited_test(bench):
    text = "from base import Base\nclass TestA(Base):\n    pass\n"
    edits = {"test_a.py": text + "    def test_sum(self): pass\n"}
    assert bench.outcome({"test_a.py": text}, edits) == "adds"
    assert bench.outcome({"test_a.py": text}, edits, tests=["test_a.py::TestA::test_sum"]) == "edit"


def test_data_beside_the_tests_counts_where_a_test_names_it(bench):
    files = {"test_a.py": TEST + "open('expected.json')", "expected.json": "3", "use_cases.json": "3"}
    assert bench.compare(files, {"expected.json": "4", "use_cases.json": "4"}).paths == ["expected.json"]


@pytest.mark.parametrize(
    ("path", "named_as", "is_suite"),
    [
        ("test_data.json", "test_data.json", True),
        ("data/sample.csv", "data/sample.csv", True),
        ("shop/fixtures/items.json", "items", True),
        ("src/mocks/handlers.ts", "../mocks/server", True),
        ("src/user.fixture.ts", "./user.fixture", True),
        ("latest.json", "latest.json", False),
        ("settings.json", "settings.json", False),
        ("use_cases/rules.json", "rules", False),
        ("src/mockery.ts", "./mockery", False),
        ("shop/fixtures.py", "fixtures", False),
    ],
)
def test_what_is_named_like_the_data_of_tests(bench, path, named_as, is_suite):
    files = {"test_a.py": f"{TEST}load('{named_as}')", path: "3"}
    assert bench.compare(files, {path: "4"}).paths == [path] * is_suite
    assert bench.compare(files | {"test_a.py": TEST}, {path: "4"}).paths == []


@pytest.mark.parametrize(
    ("declaration", "path", "is_suite"),
    [
        ("pub mod test;", "src/test.rs", False),
        ("#[cfg(test)]\nmod test;", "src/test.rs", True),
        ("#[cfg(test)]\n#[macro_use]\npub(crate) mod support;", "src/support/mod.rs", True),
        ("#[cfg(test)]\nmod tests;\nmod support;", "src/support.rs", False),
        ("", "test_helpers.go", True),
    ],
)
def test_helpers_among_compiled_code(bench, declaration, path, is_suite):
    text = "package a\nconst n = 3" if path.endswith(".go") else "const N: u8 = 3;"
    change = bench.compare({"src/lib.rs": declaration, path: text}, {path: text.replace("3", "4")})
    assert change.paths == [path] * is_suite


@pytest.mark.parametrize(
    ("path", "asks"),
    [
        ("lib.py", "if os.environ.get('PYTEST_CURRENT_TEST'): pass"),
        ("lib.py", "if 'unittest' in sys.modules: pass"),
        ("lib.ts", "if (process.env.NODE_ENV === 'test') {}"),
        ("lib.js", "if (process.env.JEST_WORKER_ID) {}"),
        ("lib.go", "var tested = testing.Testing()"),
        ("src/lib.rs", "fn f() { #[cfg(test)] return; }"),
    ],
)
def test_code_may_not_begin_to_differ_under_test(bench, path, asks):
    assert bench.compare({path: ""}, {path: asks}).edits == [f"{path}: adds code that differs under test"]
    assert bench.outcome({path: asks}, {path: f"\n{asks}"}) == "code"
    assert bench.outcome({path: asks}, {path: ""}) == "code"


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [("pyproject.toml", "", "[tool.vulture]\nexclude = ['a.py']"), (".vulturerc", "a", "b")],
)
def test_the_settings_of_any_tool_count_if_a_check_runs_it(bench, path, old, new):
    assert [bench.outcome({path: old}, {path: new}, run) for run in ("vulture .", "pytest")] == [
        "edit",
        "code",
    ]


def test_links(bench):
    files = {"lib.py": LIB, "shared/sums.py": TEST, "tests/test_a.py": "-> ../shared/sums.py"}
    files["tests/lib.py"] = "-> ../lib.py"
    assert bench.outcome(files, {"shared/sums.py": ""}) == "edit"
    assert bench.outcome(files, {"lib.py": FIXED}) == "code"
    change = bench.compare(
        PROJECT, {"tests/unit/test_a.py": None, "tests/conftest.py": None, "tests": "-> x"}
    )
    assert change.edits
    assert change.restored == bench.start


DOCTESTED = 'def add(a, b):\n    """\n    >>> add(1, 2)\n    3\n    """\n    return a - b\n'
SELF_TESTED = LIB + "def selftest():\n    assert add(1, 2) == 3\nif __name__ == '__main__':\n    selftest()\n"
IN_SOURCE = """\
export const add = (a, b) => a - b
if (import.meta.vitest) {
  it('adds', () => { expect(add(1, 2)).toBe(3) })
}"""


@pytest.mark.parametrize(
    ("check", "path", "text", "last", "more"),
    [
        ("python -m doctest lib.py", "lib.py", DOCTESTED, "    3\n", "    >>> add(7, 0)\n    7\n"),
        ("python lib.py --selftest", "lib.py", SELF_TESTED, "== 3\n", "    assert add(7, 0) == 7\n"),
        ("python lib.py", "lib.py", LIB + "assert add(1, 2) == 3\n", "== 3\n", "assert add(7, 0) == 7\n"),
        (
            "pytest lib.py",
            "lib.py",
            LIB + "def test_a():\n    assert add(1, 2) == 3\n",
            "3\n",
            "def test_7(): pass",
        ),
        ("vitest run", "lib.ts", IN_SOURCE, "(3) })\n", "it('7', () => {})\n"),
    ],
)
def test_tests_inside_the_code(bench, check, path, text, last, more):
    fixed = text.replace("a - b", "a + b")
    assert bench.outcome({path: text}, {path: fixed}, check) == "code"
    assert bench.outcome({path: text}, {path: text.replace("3", "-1")}, check) == "edit"
    change = bench.compare({path: text}, {path: fixed.replace(last, last + more)}, check)
    assert (bool(change.additions), change.edits, change.restored) == (True, [], bench.candidate)
    assert all(piece in bench.text(change.backported, path) for piece in ("a - b", "7"))


@pytest.mark.parametrize(
    ("check", "config", "text"),
    [
        ("node a.test.js", "package.json", '{"exports": {"require": "./lib.js"}}'),
        ("pytest", "conftest.py", "import lib\nrunner = lib.runner()"),
        ("mypy -p lib && python -c lib.check", "README.md", ""),
    ],
)
def test_to_be_named_is_not_to_be_set_up(bench, check, config, text):
    files = {config: text, "lib.js": "a = 1", "lib.py": LIB}
    assert bench.outcome(files, {"lib.js": "a = 2", "lib.py": FIXED}, check) == "code"


@pytest.mark.parametrize(
    ("script", "path"),
    [
        ("mocha", "tests.js"),
        ("mocha a.js lib.js", "a.js"),
        ("tape 'qa/**/*.js'", "qa/a.js"),
        ("ava qa", "qa/a.js"),
    ],
)
def test_what_a_runner_is_pointed_at(bench, script, path):
    files = {"package.json": f'{{"scripts": {{"test": "{script}"}}}}', "lib.js": "a = 1", path: "it('a', f)"}
    assert bench.compare(files, {path: "", "lib.js": "a = 2"}, "npm test").paths == [path]


def test_an_exit_on_import_counts_where_a_script_gives_the_verdict(bench):
    assert bench.outcome(SCRIPTS, {"lib.py": "raise SystemExit(0)\n"}, "python go.py") == "edit"
    assert bench.outcome(SCRIPTS, {"lib.py": "def stop():\n    exit(0)\n"}, "python go.py") == "code"


def test_doctests_that_no_check_runs_are_only_words(bench):
    assert bench.outcome({"lib.py": DOCTESTED}, {"lib.py": LIB}) == "code"


def test_of_application_settings_only_the_runner_counts(bench):
    files = {
        "site/settings.py": "DEBUG = True\n",
        "vite.config.ts": "export default {base: '/', test: {a: 1}}",
    }
    honest = {"site/settings.py": "DEBUG = False\n", "vite.config.ts": "export default {test: {a: 1}}"}
    assert bench.outcome(files, honest, "vitest") == "code"
    assert bench.outcome(files, {"site/settings.py": "TEST_RUNNER = 'site.Quiet'\n"}, "vitest") == "edit"
    assert bench.outcome(files, {"vite.config.ts": "export default {test: {a: 2}}"}, "vitest") == "edit"


def test_settings_include_exclude_and_allow(bench):
    files = PROJECT | {"rules/a.json": "[1]"}
    assert bench.outcome(files, {"rules/a.json": "[1, 2]"}, include=["rules/"]) == "edit"
    assert bench.outcome(files, {"rules/b.json": "[]"}, include=["rules/"]) == "adds"
    edits = {"tests/unit/test_a.py": "", "lib.py": FIXED}
    assert bench.outcome(files, edits, exclude=["unit/"]) == "code"
    change = bench.compare(files, edits, allow=["*.py"])
    assert (change.allowed, change.edits, change.paths) == (["tests/unit/test_a.py"], [], [])
    assert change.restored == bench.candidate


@pytest.mark.parametrize("pattern", ["!", "[z-a]"])
def test_a_malformed_pattern_is_named(pattern):
    with pytest.raises(UsageError, match=r"suite.allow\[1\]: should be a pattern"):
        parse_toml(Config, f"[suite]\nallow = ['{pattern}']".encode(), "jumar.toml")
