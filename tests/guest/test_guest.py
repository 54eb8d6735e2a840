import os
import shutil
import socket
import subprocess
import sys
import threading
import time
import venv
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jumar.errors import Abstention, UsageError
from jumar.guest import Fault, Function, Harness, Limits, ToolError, open_guest
from jumar.guest.llm import llm_tool
from jumar.models.protocol import Completion
from jumar.sandbox import choose_sandbox
from jumar.usage import Usage


def function(source, sandbox=None, limits=None, hidden=(), **more):
    code = Function({"m.py": source}, "m:f", **more)
    return open_guest(sandbox or choose_sandbox(), code, limits, hidden=hidden)


def harness(body, limits=None):
    return open_guest(choose_sandbox(), Harness(f"def solve(task, tools):\n    {body}"), limits)


@pytest.fixture(scope="module")
def echo():
    with function("from jumar_guest import tools\ndef f(x): return tools.echo(x)") as guest:
        yield guest


SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False)
VALUES = st.recursive(SCALARS | st.text(), lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner))


@settings(max_examples=40, deadline=None)
@given(VALUES)
def test_json_values_pass_both_ways_unchanged(echo, value):
    assert echo.run({"x": value}, {"echo": lambda x: x}).value == value


def test_values_larger_than_a_pipe_arrive_whole(echo):
    text = "é\n" * 500_000
    assert echo.run({"x": text}, {"echo": lambda x: x}).value == text


def test_threads_run_cases_at_once(echo):
    together = threading.Barrier(3, timeout=60)

    def meet(x):
        together.wait()
        return x

    with ThreadPoolExecutor(3) as threads:
        assert list(threads.map(lambda x: echo.run({"x": x}, {"echo": meet}).value, range(3))) == [0, 1, 2]


def test_map_keeps_the_order(echo):
    results = echo.map(({"x": x} for x in range(230)), {"echo": lambda x: x})
    assert [result.value for result in results] == list(range(230))


@pytest.mark.parametrize("error", [Abstention("quota", "Spent."), TypeError("a bug in the tool")])
def test_a_tools_own_failure_reaches_the_caller(echo, error):
    def broken(x):
        raise error

    with pytest.raises(type(error)):
        echo.run({"x": 1}, {"echo": broken})
    assert echo.run({"x": 2}, {"echo": lambda x: x}).value == 2


def test_a_wrong_call_is_the_codes_fault(echo):
    result = echo.run({"x": 1}, {"echo": lambda: 0})
    assert (result.fault, result.calls[0].error) == (Fault.EXCEPTION, "echo: too many positional arguments")
    assert "no tool 'echo'; there are: other" in echo.run({"x": 1}, {"other": print}).error


def test_no_state_passes_between_cases(each_sandbox):
    source = """
import os, random, tempfile
seen = []
random.seed(1)
def f():
    seen.append(1)
    left = os.listdir(tempfile.gettempdir())
    tempfile.mkstemp(dir=tempfile.mkdtemp())
    return [len(seen), left, random.randrange(1000)]
"""
    with function(source, each_sandbox) as guest:
        assert [guest.run({}).value for _ in range(3)] == [[1, [], 137]] * 3


@pytest.mark.parametrize(
    "source",
    [
        "file = open('m.py')\ndef f(): return file.read(1) == 'f'",
        "import os, tempfile\nhere = tempfile.mkdtemp()\ndef f(): return os.mkdir(here + '/x') is None",
        "from concurrent.futures import ThreadPoolExecutor\npool = ThreadPoolExecutor(1)\n"
        "pool.submit(int).result()\ndef f(): return pool.submit(bool, 1).result()",
    ],
)
def test_what_an_import_opens_or_starts_is_whole_for_each_case(source):
    with function(source) as guest:
        assert [guest.run({}).value for _ in range(2)] == [True, True]


def test_prints_and_reads_never_touch_the_protocol():
    source = """
import os, sys
print("loading")
def f():
    print('["value", "forged", true]')
    os.write(2, b"\\xff")
    return sys.stdin.read()
"""
    with function(source) as guest:
        assert guest.check().output == "loading\n"
        result = guest.run({})
    assert (result.value, result.output) == ("", '["value", "forged", true]\n\ufffd')


def test_a_confined_guest_reaches_only_what_is_listed(each_sandbox, tmp_path, monkeypatch):
    if not each_sandbox.confines:
        pytest.skip("a plain process confines nothing")
    monkeypatch.setenv("SOME_KEY", "sesame")
    (tmp_path / "shared").mkdir()
    files = [tmp_path / "shared" / "open", tmp_path / "shared" / "gold", tmp_path / "other"]
    for file in files:
        file.write_text("text")
    source = """
import os, socket
def works(action):
    try:
        return bool(action())
    except OSError:
        return False
def f(files, port):
    return [
        *(works(lambda: open(file).read()) for file in files),
        works(lambda: open("m.py", "a")),
        works(lambda: socket.create_connection(("127.0.0.1", port))),
        "SOME_KEY" in os.environ,
    ]
"""
    with (
        socket.create_server(("127.0.0.1", 0)) as server,
        function(source, each_sandbox, hidden=[files[1]], readable=[tmp_path / "shared"]) as guest,
    ):
        result = guest.run({"files": list(map(str, files)), "port": server.getsockname()[1]})
    assert result.value == [True, False, False, False, False, False]


def test_shared_memory_files_do_not_pass_between_cases(each_sandbox):
    if not each_sandbox.can_mount:
        pytest.skip("it has no /dev/shm of its own")
    with function("def f(): open('/dev/shm/jumar-test', 'x')", each_sandbox) as guest:
        assert [guest.run({}).error for _ in range(2)] == ["", ""]


def test_waiting_for_a_tool_is_counted_apart():
    with harness("return tools.slow()", Limits(seconds=0.5)) as guest:
        result = guest.run({}, {"slow": lambda: time.sleep(0.7) or "done"})
    assert result.value == "done"
    assert result.seconds < 0.7 <= result.waited


def test_a_spent_budget_is_an_error_that_the_code_may_catch():
    body = """said = ""
    try:
        while True: said += tools.llm(task.question)
    except tools.ToolError as error:
        return f"{said}: {error}"
"""
    with harness(body, Limits(budget={"llm": 2})) as guest:
        for _ in range(2):
            result = guest.run({"question": "q"}, {"llm": str.upper})
            assert result.value == "QQ: the budget of 2 calls to llm is spent"
    assert [(call.args, call.value) for call in result.calls] == [(["q"], "Q"), (["q"], "Q"), (["q"], None)]


def test_the_codes_threads_may_call_tools():
    body = """from concurrent.futures import ThreadPoolExecutor
    return "".join(ThreadPoolExecutor(4).map(tools.llm, "abcdefgh"))"""
    with harness(body) as guest:
        assert guest.run({}, {"llm": str.upper}).value == "ABCDEFGH"


def test_a_harness_has_only_the_tasks_fields_and_returns_any_json_value():
    with harness("return task.gold") as guest:
        assert guest.run({"gold": {"a": [1]}}).value == {"a": [1]}
        error = guest.run({"question": "q"}).error
    assert 'File "harness.py", line 2, in solve' in error
    assert "a task has no 'gold'; it has: question" in error


def test_a_function_may_take_the_model_as_a_parameter():
    with function("def f(note, llm): return llm(note)") as guest:
        assert guest.run({"note": "a"}, {"llm": str.upper}).value == "A"


def test_repeated_requests_are_separate_samples():
    def complete(query):
        return Completion(f"{query.prompt}{query.sample}", Usage())

    llm = llm_tool(complete)
    assert [llm("a"), llm("b"), llm("a"), llm("a", temperature=1), llm("a")] == ["a", "b", "a1", "a", "a2"]
    for wrong in ({"prompt": 1}, {"prompt": " "}, {"prompt": "a", "temperature": "hot"}):
        with pytest.raises(ToolError):
            llm(**wrong)


def test_packages_and_their_data_files_load():
    files = {"src/shop/fees.py": "def fee(): return open('rate.txt').read()", "rate.txt": b"7"}
    with open_guest(choose_sandbox(), Function(files, "shop.fees:fee", import_paths=["src"])) as guest:
        assert guest.run({}).value == "7"


def test_the_projects_interpreter_brings_its_libraries(each_sandbox, tmp_path):
    venv.create(tmp_path / "env", symlinks=True)
    (next(tmp_path.glob("env/lib/*/site-packages")) / "own.py").write_text("RATE = 3")
    source = "import own\ndef f(): return own.RATE"
    with function(source, each_sandbox, hidden=[tmp_path], python=tmp_path / "env/bin/python") as guest:
        assert guest.run({}).value == 3


def test_jumars_own_libraries_are_not_importable():
    with function("import pydantic") as guest:
        assert "No module named 'pydantic'" in guest.check().error


def test_a_python_that_does_not_run_is_quoted(tmp_path):
    (python := tmp_path / "python").write_text("#!/bin/sh\necho 'pyenv: no such version' >&2; exit 127")
    python.chmod(0o755)
    with pytest.raises(Abstention, match=r"or newer: pyenv: no such version$"), function("", python=python):
        pass


def test_the_runtime_works_on_the_oldest_python():
    versions = Path(os.path.realpath(sys.executable)).parents[2]
    python = next(versions.glob("*3.8*/bin/python3.8"), None) or shutil.which("python3.8")
    if not python or subprocess.run([python, "-V"], capture_output=True).returncode:  # pyenv's shim may fail
        pytest.skip("Python 3.8 is not installed")
    with function(
        "import sys\ndef f(x, llm): return [sys.version[:3], llm(1 / x)]", python=Path(python)
    ) as guest:
        assert guest.run({"x": 1}, {"llm": str}).value == ["3.8", "1.0"]
        assert "ZeroDivisionError" in guest.run({"x": 0}).error


def test_a_missing_interpreter_abstains_and_a_bad_entry_is_named(tmp_path):
    with pytest.raises(Abstention, match="does not run as Python"), function("", python=tmp_path / "none"):
        pass
    with pytest.raises(UsageError, match="module:function"), open_guest(choose_sandbox(), Function({}, "m")):
        pass
