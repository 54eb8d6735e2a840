import os
import shutil

import pytest

from jumar.errors import Abstention
from jumar.guest import Fault, Limits, Program, open_guest
from jumar.guest.protocol import MIB
from jumar.sandbox import choose_sandbox


def shell(line, sandbox=None, limits=None):
    return open_guest(sandbox or choose_sandbox(), Program({}, ["sh", "-c", line]), limits)


@pytest.mark.parametrize(
    "line",
    [
        "cat",
        'while read -r line; do echo "$line"; done',
        'read -r line; echo "$line"; sleep 60',
        'read -r line; printf %s "$line"',
        "sed 's/[{,]/&\\n/g'",
    ],
)
def test_loops_and_one_shot_programs_answer(each_sandbox, line):
    cases = [{"a": 1, "b": "é"}, {"a": 2}]
    with shell(line, each_sandbox) as guest:
        assert [result.value for result in guest.map(cases)] == cases


def test_other_lines_are_prints():
    with shell("echo starting; echo '{not json'; echo 42; cat") as guest:
        result = guest.run({"a": 1})
    assert (result.value, result.output) == ({"a": 1}, "starting\n{not json\n42\n")


@pytest.mark.parametrize(
    ("bad_code", "fault"),
    [
        ("exit 3", Fault.EXIT),
        ("echo hello; exit", Fault.GARBAGE),
        ("yes", Fault.OUTPUT),
        ("exec cat /dev/zero >$TMPDIR/a", Fault.DISK),
        ("for n in $(seq 30); do sleep 60 & done; wait", Fault.PROCESSES),
    ],
)
def test_bad_code_fails_only_its_own_case(bad_code, fault):
    limits = Limits(output_bytes=MIB // 16, disk_bytes=MIB, processes=4)
    with shell(f"if grep -q bad; then {bad_code}; fi; echo {{}}", limits=limits) as guest:
        assert [result.fault for result in guest.map([{"bad": 1}, {}])] == [fault, None]


@pytest.mark.skipif(not shutil.which("node"), reason="node is not installed")
def test_node_calls_the_model(each_sandbox):
    source = """
const fs = require("fs");
function llm(prompt) {
  fs.writeFileSync(process.env.JUMAR_TOOL_CALL, JSON.stringify({tool: "llm", args: [prompt]}));
  return JSON.parse(fs.readFileSync(process.env.JUMAR_TOOL_REPLY, "utf8"));
}
const {note} = JSON.parse(fs.readFileSync(0, "utf8"));
console.log(JSON.stringify({first: llm(note), second: llm(note)}));
"""
    code = Program({"a.js": source}, ["node", "a.js"])
    with open_guest(each_sandbox, code, Limits(budget={"llm": 1})) as guest:
        result = guest.run({"note": "a"}, {"llm": str.upper})
    assert result.value == {
        "first": {"value": "A"},
        "second": {"error": "the budget of 1 call to llm is spent"},
    }


def test_a_toolchain_in_home_is_readable_and_the_rest_of_home_is_not(each_sandbox, tmp_path, monkeypatch):
    program = tmp_path / ".toolchain" / "bin" / "lang"
    program.parent.mkdir(parents=True)
    program.write_text(f"#!/bin/sh\ncat {tmp_path}/private >&2; cat {tmp_path}/.toolchain/library")
    program.chmod(0o755)
    (tmp_path / ".toolchain" / "library").write_text("{}")
    (tmp_path / "private").write_text("sesame")
    (tmp_path / "bin").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PATH", f"{program.parent}:{tmp_path / 'bin'}:{os.defpath}")
    with shell("lang", each_sandbox) as guest:
        result = guest.run({})
    assert result.value == {}
    assert ("sesame" in result.output) != each_sandbox.confines


def test_a_missing_program_abstains():
    with pytest.raises(Abstention, match="no-such-program"), shell("no-such-program x") as guest:
        guest.run({})
