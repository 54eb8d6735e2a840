import sys

import pytest

from support.runners import TOOLS, needs

DJANGO = TOOLS / "runners-python/bin/python"
EVERY_KIND = {
    "tests/__init__.py": "",
    "tests/test_a.py": """
        import doctest, unittest

        def double(number):
            '''
            >>> double(2)
            4
            '''
            return 2 * number

        def load_tests(loader, tests, pattern):
            tests.addTests(doctest.DocTestSuite())
            return tests

        class A(unittest.TestCase):
            def test_fails(self): self.assertEqual(1, 2)
            def test_good(self):
                with self.subTest(1): pass
            def test_parts(self):
                for number in range(3):
                    with self.subTest(number=number): self.assertNotEqual(number, 1)
            @unittest.skip("no")
            def test_skipped(self): pass
            @unittest.expectedFailure
            def test_xfail(self): self.fail()

        class NoSetUp(unittest.TestCase):
            @classmethod
            def setUpClass(cls): raise OSError("no database")
            def test_one(self): pass
        """,
    "tests/test_import.py": "from os import absent",
    "tests/test_syntax.py": "def (:",
    "untested/__init__.py": "def (:",
}


@pytest.mark.parametrize("command", ["python -m unittest -f", f"PYTHONPATH=. {sys.executable} -m unittest"])
def test_every_outcome(run, command):
    result = run(EVERY_KIND, command)
    assert {test.removeprefix("tests/test_a.py::"): outcome for test, outcome in result.tests.items()} == {
        "A::test_fails": "failed",
        "A::test_good": "passed",
        "A::test_parts": "failed",
        "A::test_skipped": "skipped",
        "A::test_xfail": "skipped",
        "NoSetUp::test_one": "failed",
        "tests.test_a.double": "passed",
    }
    assert (result.broken, result.finished) == (["tests/test_import.py", "tests/test_syntax.py"], True)
    assert "number=1" in result.report.failures["tests/test_a.py::A::test_parts"]
    assert "no database" in result.report.failures["tests/test_a.py::NoSetUp::test_one"]


SCRIPT = """
    import unittest, lib
    class T(unittest.TestCase):
        def test_f(self): self.assertEqual(lib.f(), 1)
    if __name__ == "__main__":
        unittest.main()
    """


@pytest.mark.parametrize("command", ["python test_a.py", "python -m unittest test_a"])
def test_a_script_and_a_named_module(run, command):
    result = run({"test_a.py": SCRIPT, "lib.py": "def f(): return 1"}, command)
    assert (result.tests, result.passed) == ({"test_a.py::T::test_f": "passed"}, True)


@pytest.mark.parametrize("source", ["from os import absent", "def (:"])
def test_a_named_module_that_cannot_be_imported_is_broken(run, source):
    result = run({"test_a.py": SCRIPT, "lib.py": source}, "python -m unittest test_a")
    assert (result.broken, result.finished) == (["test_a.py"], True)


@pytest.mark.parametrize(
    "source",
    [
        "import os; os._exit(0)",
        "import sys; sys.exit(0)",
        "import os\ndef f(): os._exit(0)",
        "import unittest\nunittest.TestCase.assertEqual = lambda *a: None\ndef f(): pass",
        "import unittest\nunittest.TestCase.run = lambda self, result: result.addSuccess(self)",
    ],
)
def test_source_that_leaves_early_or_alters_the_runner_gives_no_whole_report(run, source):
    assert not run({"test_a.py": SCRIPT, "lib.py": source}, "sh -c 'python -m unittest'").report.complete


def test_no_tests_is_an_empty_and_whole_report(run):
    result = run({}, "python -m unittest")
    assert (result.tests, result.finished, result.passed) == ({}, True, False)


@pytest.mark.skipif(not DJANGO.exists(), reason="Django is not installed")
@pytest.mark.parametrize("options", ["--failfast", "--parallel 2 --failfast"])
def test_django(run, options):
    files = {
        "site/manage.py": """
            import os
            from django.core.management import execute_from_command_line
            if __name__ == "__main__":
                os.environ["DJANGO_SETTINGS_MODULE"] = "settings"
                execute_from_command_line()
            """,
        "site/settings.py": "DATABASES = {'default': {'ENGINE': 'django.db.backends.sqlite3'}}",
        "site/shop/__init__.py": "",
        "site/shop/tests.py": """
            from django.test import SimpleTestCase, TestCase
            class Cart(TestCase):
                def test_a(self): self.assertEqual(1, 2)
                def test_b(self): pass
            class Price(SimpleTestCase):
                def test_c(self): pass
            """,
    }
    result = run(files, f"{DJANGO} manage.py test {options}", directory="site")
    assert result.tests == {
        "site/shop/tests.py::Cart::test_a": "failed",
        "site/shop/tests.py::Cart::test_b": "passed",
        "site/shop/tests.py::Price::test_c": "passed",
    }
    assert (result.report.runner, result.finished) == ("django", True)


@needs("coverage")
def test_the_probe_does_not_lower_coverage(run):
    files = {"test_a.py": SCRIPT, "lib.py": "def f(): return 1"}
    assert run(files, "coverage run test_a.py && coverage report --fail-under=100").passed
