import os
import sys
from contextlib import closing

import pytest

from jumar.errors import Abstention, UsageError
from jumar.evolve.domains import ProxyStatus
from jumar.evolve.domains.code.cases import examples, same_output
from support.domains import ask, ds1000, humaneval, livecodebench, load, packed


def correct(domain, answer):
    return domain.gold().grade(domain.tasks[0], answer).correct


@pytest.fixture(scope="module")
def contest(tmp_path_factory):
    with closing(load("code", livecodebench(tmp_path_factory.mktemp("contest")))) as domain:
        yield domain


@pytest.mark.parametrize(
    "program",
    [
        "print(sum(map(int, open(0))))",
        "import sys\nsys.stdout.buffer.write(b'%d' % sum(map(int, sys.stdin.buffer.read().split())))\nexit()",
        "if __name__ == '__main__': print(float(reduce(add, map(int, sys.stdin))), ' ')",
        "import threading\nthreading.Timer(0.02, lambda: print(int(input()) + int(input()))).start()",
        "import atexit\natexit.register(print, int(input()) + int(input()))\nprint('debug', file=sys.stderr)",
    ],
)
def test_programs_as_contestants_write_them(contest, program):
    assert correct(contest, program)


def test_a_program_that_fails_after_printing_is_wrong(contest):
    assert not correct(contest, "print(sum(map(int, open(0)))); exit(1)")


def test_the_tools(contest):
    assert (
        ask(contest, "run", "print(input())\n1 / 0", "a")["error"]
        == "ZeroDivisionError: division by zero (line 2)"
    )
    assert ask(contest, "run", "print(input())", "a") == {"output": "a\n", "error": None}
    assert ask(contest, "test", "print(4)") == [
        {"input": "1\n2", "expected": "3", "got": "4\n", "error": None, "passed": False}
    ]


def test_a_functional_task_has_one_argument_a_line(tmp_path):
    with closing(load("code", livecodebench(tmp_path, "functional"), timeout="0.5")) as domain:
        method = "class Solution:\n    def add(self, a: Optional[int], b: int):\n        %s"
        bodies = ("return a + b", "return 3", "import time; time.sleep(60)")
        assert [correct(domain, method % body) for body in bodies] == [True, False, False]


def test_a_pickle_is_never_loaded(tmp_path):
    class Touch:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "touched"),)

    with closing(load("code", livecodebench(tmp_path, private_test_cases=packed(Touch())))) as domain:
        with pytest.raises(UsageError, match=r":1: private_test_cases: the pickle holds something other"):
            correct(domain, "print(3)")
        assert not (tmp_path / "touched").exists()


@pytest.mark.parametrize(
    "answer",
    [
        "    raise SystemExit(0)",
        "    import os; os._exit(0)",
        "    return type('Any', (), {'__eq__': lambda *_: True})()",
        "def half(n): return 0\ndef quarter(n): return 0",
    ],
)
def test_ending_early_or_changing_the_test_passes_nothing(tmp_path, answer):
    with closing(load("code", humaneval(tmp_path))) as domain:
        assert correct(domain, answer) is False


def test_examples_come_from_the_docstring():
    prompt = 'def f(x):\n    """\n    f(1) => [2].\n    >>> f(2)\n    a list\n    >>> f(3)\n    4"""\n'
    assert [(case.input, case.output) for case in examples(prompt, "f")] == [("f(1)", "[2]"), ("f(3)", "4")]


@pytest.mark.parametrize(
    ("got", "wanted", "same"),
    [
        ("1.0 2\r\n", "1 2", True),
        ("1\n2", "1 2", False),
        ("10000000000000001", "1e16", False),
        ("", "0", False),
    ],
)
def test_outputs(got, wanted, same):
    assert same_output(got, wanted) is same


def test_ds1000_applies_test_string_and_cannot_check_a_set_up_that_does_not_run(tmp_path):
    pytest.importorskip("numpy")
    tasks = ds1000(tmp_path, prompt="A:\n<code>\na = load_data()\n</code>\nBEGIN SOLUTION\n<code>\n")
    with closing(load("ds1000", tasks, python=sys.executable)) as domain:
        assert not correct(domain, "total = sum(x for x in a)")
        assert domain.observe(domain.tasks[0], "total = sum(a)").proxies[0].finding is ProxyStatus.UNCHECKED
        ds1000(tmp_path, prompt=domain.tasks[0].statement, reference_code="import a_library_that_is_gone")
        assert correct(domain, "total = sum(a)") is None


def test_ds1000_abstains_without_its_libraries(tmp_path):
    venv = pytest.importorskip("venv")
    venv.create(tmp_path / "env", symlinks=True)
    with pytest.raises(Abstention, match="cannot import numpy"):
        load("ds1000", ds1000(tmp_path), python=str(tmp_path / "env/bin/python"))
