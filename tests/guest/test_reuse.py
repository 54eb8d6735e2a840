"""Harnesses that follow one another in a sandbox find nothing of each other there."""

from contextlib import closing

import psutil
import pytest

from jumar.guest import Fault, Harness, Limits, reuse
from jumar.guest.reuse import ReusedSandboxes
from jumar.sandbox import interrupt
from support.sandboxes import open_sandbox

LOOKS_AROUND = """
import os
def solve(task, tools):
    here = os.path.dirname(__file__)
    return {
        "sandbox": os.readlink("/proc/self/ns/mnt") + here,
        "files": sorted(os.listdir(here)) + os.listdir(os.environ["TMPDIR"]),
        "processes": sum(name.isdigit() for name in os.listdir("/proc")),
        "capabilities": int(open("/proc/self/status").read().split("CapPrm:")[1].split()[0], 16),
    }
"""
LEAVES_A_PROCESS = """
import ctypes, os, time
def solve(task, tools):
    if not ctypes.CDLL(None).fork():
        os.setsid()
        while True:
            print("from before")
            time.sleep(0.01)
    try:
        open("/proc/2/mem", "rb")
    except PermissionError:
        return "refused"
"""


def solving(body):
    return Harness(f"import os\ndef solve(task, tools):\n    {body}")


def run(sandboxes, harness):
    with sandboxes.open(harness) as guest:
        return guest.run({})


@pytest.fixture
def sandboxes():
    with closing(ReusedSandboxes(open_sandbox("bubblewrap"), Limits(seconds=2), [])) as opened:
        if not opened._nests(False):
            pytest.skip("bubblewrap may not nest namespaces here")
        yield opened


def test_a_sandbox_is_reused_only_as_it_was_at_its_start(sandboxes):
    first = run(sandboxes, Harness(LOOKS_AROUND)).value
    assert (first["files"], first["capabilities"]) == (["harness.py"], 0)

    assert run(sandboxes, Harness(LEAVES_A_PROCESS, {"notes/a.txt": "mine"})).value == "refused"
    assert run(sandboxes, solving("os.kill(0, 9)")).fault is Fault.EXIT
    assert run(sandboxes, solving("while True: pass")).fault is Fault.TIMEOUT
    assert run(sandboxes, Harness("import nothing")).fault is Fault.LOAD
    with sandboxes.open(Harness("while True: print('never used')")):
        pass
    later = run(sandboxes, Harness(LOOKS_AROUND))
    assert (later.value, later.output) == (first, "")

    run(sandboxes, solving("os.chmod('.', 0o500)"))
    last = run(sandboxes, Harness(LOOKS_AROUND)).value
    assert last["sandbox"] != first["sandbox"]
    assert last | {"sandbox": ""} == first | {"sandbox": ""}


def test_ctrl_c_is_no_fault_of_the_harness_and_leaves_no_process(sandboxes):
    [outer] = sandboxes._idle[False]
    waits = solving("tools.stop()\n    while True: pass")
    with pytest.raises(KeyboardInterrupt), sandboxes.open(waits) as guest:
        guest.run({}, {"stop": interrupt})
    assert not psutil.pid_exists(outer._streams.pid)
    assert run(sandboxes, solving("return 1")).value == 1


def test_each_harness_gets_a_sandbox_where_none_can_be_reused(each_sandbox, monkeypatch):
    monkeypatch.setattr(reuse._Outer, "is_free", lambda outer: False)
    with closing(ReusedSandboxes(each_sandbox, Limits(), [])) as sandboxes:
        assert len({run(sandboxes, solving("return __file__")).value for _ in range(2)}) == 2
