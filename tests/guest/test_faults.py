"""Code that misbehaves fails only that case, with the reason, and the next case runs."""

import psutil
import pytest

from jumar.guest import Fault, Function, Harness, Limits, open_guest
from jumar.guest.protocol import MIB
from jumar.sandbox import choose_sandbox

LIMITS = Limits(
    seconds=20, memory_bytes=200 * MIB, disk_bytes=2 * MIB, output_bytes=MIB, processes=4, calls=10
)
RUN = """
import os, sys, time
from jumar_guest import tools

def run(code):
    scope = dict(globals(), answer="fine")
    exec(code, scope)
    return scope["answer"]

def write_everywhere(data):
    for descriptor in range(3, 10):
        try:
            os.write(descriptor, data)
        except OSError:
            pass
"""
# Each bomb stops by itself, so that a broken guard fails the test and spares the machine.
BAD_CODE = {
    "raises": ("1 / 0", Fault.EXCEPTION, "ZeroDivisionError"),
    "recurses": ("def f(): f()\nf()", Fault.EXCEPTION, "RecursionError"),
    "exits": ("sys.exit(3)", Fault.EXIT, "code 3"),
    "exits quietly": ("os._exit(0)", Fault.EXIT, "code 0"),
    "crashes": ("os.abort()", Fault.EXIT, "Signal 6"),
    "kills its parent": ("os.kill(os.getppid(), 9); os._exit(0)", Fault.EXIT, "before it answered"),
    "fork bomb": ("for _ in range(6): os.fork()\ntime.sleep(30)", Fault.PROCESSES, "than the 4"),
    "fork bomb in C": (
        "import ctypes\nfor _ in range(5): ctypes.CDLL(None).fork()\ntime.sleep(30)",
        Fault.PROCESSES,
        "than the 4",
    ),
    "floods": ("while True: print('x' * 5000)", Fault.OUTPUT, "1 MiB"),
    "floods the pipe": ("while True: write_everywhere(b'x' * 5000)", Fault.OUTPUT, "1 MiB"),
    "answers at length": ("answer = 'x' * (2 << 20)", Fault.OUTPUT, "1 MiB"),
    "eats memory": ("kept = b'x' * (400 << 20); time.sleep(30)", Fault.MEMORY, "200 MiB"),
    "writes a large file": (
        "open(os.environ['TMPDIR'] + '/a', 'wb').write(bytes(3 << 20))",
        Fault.DISK,
        "2 MiB",
    ),
    "writes many files": (
        "for n in range(600): open(f\"{os.environ['TMPDIR']}/{n}\", 'w').close()",
        Fault.DISK,
        "2 MiB",
    ),
    "writes garbage": ("write_everywhere(b'\\xff{')", Fault.GARBAGE, "garbage"),
    "writes a wrong message": ("write_everywhere(b'[\"call\", 1]\\n')", Fault.GARBAGE, "garbage"),
    "returns a set": ("answer = {1}", Fault.BAD_VALUE, "set"),
    "returns NaN": ("answer = float('nan')", Fault.BAD_VALUE, "JSON"),
    "returns half a character": ("answer = chr(0xD800)", Fault.BAD_VALUE, "JSON"),
    "returns a tower": ("for _ in range(150): answer = [answer]", Fault.BAD_VALUE, "nested"),
    "calls for ever": ("while True: tools.ping()", Fault.CALLS, "10 tool calls"),
}


@pytest.fixture(scope="module")
def guest(each_sandbox):
    with open_guest(each_sandbox, Function({"m.py": RUN}, "m:run"), LIMITS) as guest:
        yield guest


@pytest.mark.parametrize("bad_code", BAD_CODE)
def test_bad_code_fails_only_its_own_case(guest, bad_code):
    code, fault, reason = BAD_CODE[bad_code]
    lost, after = guest.map([{"code": code}, {"code": "print('hello')"}], {"ping": lambda: None})
    assert (lost.fault, lost.value) == (fault, None)
    assert reason in lost.error
    assert len(lost.output) < 70_000
    assert (after.value, after.output) == ("fine", "hello\n")


def test_a_hang_is_ended_and_keeps_its_prints(each_sandbox):
    with open_guest(each_sandbox, Function({"m.py": RUN}, "m:run"), Limits(seconds=0.5)) as guest:
        lost = guest.run({"code": "print('before'); time.sleep(60)"})
        assert (lost.fault, lost.output) == (Fault.TIMEOUT, "before\n")
        assert guest.run({"code": ""}).value == "fine"


def test_no_process_outlives_its_case(guest):
    stays = "if os.fork() == 0:\n    os.setsid()\n    time.sleep(60)"
    assert guest.run({"code": stays}).value == "fine"
    family = psutil.Process().children(recursive=True)
    assert not [process for process in family if "m:run" in str(process.as_dict(["cmdline"]))]


def test_a_fork_that_returns_does_not_answer(guest):
    code = "pid = os.fork()\nif pid: os.waitpid(pid, 0)\nanswer = 'parent' if pid else 'fork'"
    assert guest.run({"code": code}).value == "parent"


def test_a_sandbox_that_died_while_idle_fails_no_case(guest):
    assert guest.run({"code": "os.kill(os.getppid(), 9)"}).fault in (None, Fault.EXIT)
    assert [guest.run({"code": ""}).value for _ in range(2)] == ["fine", "fine"]


def test_a_harness_may_start_no_process_even_where_it_catches_errors():
    source = "import os\ndef solve(task, tools):\n    try: os.fork()\n    except BaseException: return 'x'"
    with open_guest(choose_sandbox(), Harness(source)) as guest:
        assert guest.run({}).fault is Fault.PROCESSES


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("def solve(:", "SyntaxError"),
        ("import not_installed", "not_installed"),
        ("solve = 1", "no function 'solve'"),
        ("import os; os._exit(0)", "ended"),
        ("from jumar_guest import tools; tools.llm('x')", "only during a case"),
    ],
)
def test_code_that_does_not_load_fails_every_case(source, reason):
    with open_guest(choose_sandbox(), Harness(source)) as guest:
        for result in (guest.run({}), guest.check(), guest.run({})):
            assert result.fault is Fault.LOAD
            assert reason in result.error
            assert "jumar-guest-" not in result.error
