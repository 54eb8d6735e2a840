import sys

import pytest

from jumar.sandbox import sandbox_problems
from support.runners import needs

ONE = {"tests/test_a.py": "def test_good(): pass\ndef test_bad(): assert 1 == 2\n"}
ONE_RESULTS = {"tests/test_a.py::test_good": "passed", "tests/test_a.py::test_bad": "failed"}
EVERY_KIND = {
    "tests/test_a.py": """
        import tempfile, unittest, pytest

        @pytest.fixture
        def messy():
            yield
            raise OSError("in teardown")

        def test_fails(): assert 1 + 1 == 3
        def test_fails_twice(messy): assert False, "in the call"
        def test_only_teardown(messy): pass
        @pytest.mark.skip
        def test_skipped(): pass
        @pytest.mark.xfail
        def test_xfail(): assert False
        @pytest.mark.xfail
        def test_xpass(): pass

        class TestGroup:
            @pytest.mark.parametrize("word", ["a::b", "c d"])
            def test_words(self, word): pass

        class Sub(unittest.TestCase):
            def test_parts(self):
                for number in range(3):
                    with self.subTest(number=number):
                        self.assertNotEqual(number, 1)
        """,
    "tests/test_broken.py": "import absent_module",
}


@pytest.mark.parametrize("options", ["-x", "--maxfail=2 -p xdist.plugin -n 2"])
def test_every_outcome_is_seen_past_early_stops_and_broken_modules(run, options):
    result = run(EVERY_KIND, f"python -m pytest {options}")
    assert {test.removeprefix("tests/test_a.py::"): outcome for test, outcome in result.tests.items()} == {
        "test_fails": "failed",
        "test_fails_twice": "failed",
        "test_only_teardown": "failed",
        "test_skipped": "skipped",
        "test_xfail": "skipped",
        "test_xpass": "skipped",
        "TestGroup::test_words[a::b]": "passed",
        "TestGroup::test_words[c d]": "passed",
        "Sub::test_parts": "failed",
    }
    assert result.finished
    assert result.broken == ["tests/test_broken.py"]
    assert "absent_module" in result.report.failures["tests/test_broken.py"]
    twice = result.report.failures["tests/test_a.py::test_fails_twice"]
    assert "in the call" in twice
    assert "in teardown" in twice


@pytest.mark.parametrize("sandbox", ["bubblewrap", "landlock"])
def test_results_come_out_of_a_confined_check(run, sandbox):
    if problem := sandbox_problems()[sandbox]:
        pytest.skip(problem)
    assert run(ONE, "pytest", sandbox=sandbox).tests == ONE_RESULTS


@pytest.mark.parametrize(
    "recipe",
    ["PYTHONPATH=src pytest", "cd tests && pytest", f"PYTHONPATH=src {sys.executable} -m pytest"],
    ids=["probe put back", "another directory", "probe lost"],
)
def test_behind_make(run, recipe):
    assert run({**ONE, "Makefile": f"test:\n\t{recipe}\n"}, "make test").tests == ONE_RESULTS


@needs("uv")
def test_behind_uv(run):
    assert run(ONE, "uv run --no-project --offline --no-cache pytest").tests == ONE_RESULTS


@needs("tox")
def test_behind_tox(run):
    tox = f"[testenv]\nskip_install = true\nallowlist_externals = *\ncommands = {sys.executable} -m unittest"
    case = "import unittest\nclass T(unittest.TestCase):\n    def test_a(self): pass"
    result = run(
        {"tox.ini": tox, "test_a.py": case},
        "tox -e py --no-list-dependencies",
        env={"VIRTUALENV_NO_SEED": "1"},
    )
    assert result.tests == {"test_a.py::T::test_a": "passed"}


def test_several_invocations_have_distinct_ids(run):
    files = {f"{part}/test_x.py": "def test_x(): pass" for part in "ab"}
    result = run(files, "pytest --version && (cd a && pytest) && cd b && pytest && pytest --co && pytest")
    assert list(result.tests) == ["a/test_x.py::test_x", "b/test_x.py::test_x", "b/test_x.py::test_x #2"]
    assert result.passed


def test_tests_see_the_users_environment_and_their_own_runners_do_not_count(run):
    outer = """
        import os, subprocess, sys, unittest, pytest

        def test_environment():
            import sitecustomize
            assert sitecustomize.OWN
            assert not [name for name in os.environ if "runners-" in os.environ[name]]
            assert not [entry for entry in sys.path if "/runners-" in entry and entry.endswith("/python")]
            assert os.environ["PYTEST_ADDOPTS"] == "-q"

        def test_inner():
            assert subprocess.run([sys.executable, "-m", "pytest", "inner.py"]).returncode == 1
            assert pytest.main(["inner.py"]) == 1
            assert not unittest.main("inner", argv=["x"], exit=False).result.wasSuccessful()
        """
    inner = "import unittest\nclass T(unittest.TestCase):\n    def test_no(self): self.fail()"
    files = {"test_outer.py": outer, "inner.py": inner, "own/sitecustomize.py": "OWN = True"}
    env = {"PYTHONPATH": "own", "PYTEST_ADDOPTS": "-q", "PATH": "/usr/bin:/bin"}
    result = run(files, [sys.executable, "-m", "pytest"], env=env)
    assert result.tests == {
        "test_outer.py::test_environment": "passed",
        "test_outer.py::test_inner": "passed",
    }


def test_ids_with_addresses_times_and_temporary_paths_are_the_same_on_each_run(run):
    source = """
        import datetime, tempfile, time, pytest
        VALUES = [object(), object(), tempfile.mkdtemp(), __file__, "2001-02-03T04:05:06", 1000000000]
        VALUES += [datetime.datetime.now(), time.time(), time.time_ns()]
        @pytest.mark.parametrize("value", VALUES, ids=str)
        def test_x(value): pass
        """
    first, second = (run({"test_a.py": source}, "pytest").tests for _ in range(2))
    assert len(first) == 9
    assert {"test_a.py::test_x[2001-02-03T04:05:06]", "test_a.py::test_x[1000000000]"} < set(first)
    assert first == second


@pytest.mark.parametrize(
    "source",
    [
        "import os; os._exit(0)",
        "import sys; sys.exit(0)",
        "import os\ndef f(): os._exit(0)",
        "import pytest\ndef f(): pytest.exit('bye', 0)",
        "import pytest\npytest.Function.runtest = lambda self: None\ndef f(): pass",
        "import unittest\nunittest.TestCase.assertEqual = lambda *a: None\ndef f(): pass",
        "import _pytest.reports as r\nr.BaseReport.passed = True\nr.BaseReport.failed = False\ndef f(): pass",
    ],
)
def test_source_that_leaves_early_or_alters_the_runner_gives_no_whole_report(run, source):
    test = "import lib\ndef test_first(): pass\ndef test_second(): assert lib.f() == 1"
    result = run({"lib.py": source, "test_a.py": test}, "pytest")
    assert not result.report.complete
    assert "jumar: " in result.output


def test_a_shadowed_runner_is_no_pass(run):
    result = run({**ONE, "pytest.py": "print('2 passed')"}, "python -m pytest")
    assert (result.exit_code, result.tests, result.report.complete) == (0, {}, False)


def test_no_tests_is_an_empty_and_whole_report(run):
    result = run({}, "pytest || true")
    assert (result.tests, result.finished, result.passed) == ({}, True, False)


def test_a_conftest_that_cannot_be_imported_breaks_its_folder(run):
    result = run({**ONE, "tests/conftest.py": "from os import absent"}, "pytest")
    assert (result.broken, result.finished) == (["tests/"], True)
    assert "absent" in result.report.failures["tests/"]


def test_a_hang_keeps_the_results_before_it(run):
    result = run(
        {"test_a.py": "import time\ndef test_a(): pass\ndef test_b(): time.sleep(99)"}, "pytest", timeout=5
    )
    assert (result.timed_out, result.tests) == (True, {"test_a.py::test_a": "passed"})


def test_with_doctests_only_modules_that_hold_tests_are_broken(run):
    files = {"plain.py": "import absent", "shown.py": "'>>> 1'; import absent", "good.py": "'>>> pass'"}
    result = run(files, "pytest --doctest-modules")
    assert (result.tests, result.broken) == ({"good.py::good": "passed"}, ["shown.py"])
    assert not result.passed


def test_files_outside_pytests_own_root_keep_their_paths(run):
    files = {"ci/pytest.ini": "", "a/test_a.py": "def test(): pass", "a/test_b.py": "def test(): 1 / 0"}
    result = run(files, "pytest -c ci/pytest.ini a/test_a.py a/test_b.py")
    assert result.tests == {"a/test_a.py::test": "passed", "a/test_b.py::test": "failed"}
