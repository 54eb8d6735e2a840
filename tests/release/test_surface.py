"""Every command, flag, Python name, MCP tool, event type and reason code of each release still exists."""

import ast
import json
import subprocess
import sys
from pathlib import Path

import pytest

from release.snapshot import RELEASES, load
from support.repos import PROJECT

pytestmark = pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.name, scope="module")


@pytest.fixture(scope="module")
def old(release):
    return load(release, "surface")


@pytest.fixture(scope="module")
def new(old):
    command = [sys.executable, Path(__file__).with_name("surface.py"), *old["names"]]
    return json.loads(subprocess.check_output(command))


def takes_the_same_calls(old, new):
    """Return whether every call that fits the signature `old` fits `new`."""
    old, new = (ast.parse(f"def f{text.replace('=', '=0')}: ...").body[0].args for text in (old, new))

    def names(*groups):
        return [each.arg for group in groups for each in group]

    def required(arguments):
        positional = names(arguments.posonlyargs, arguments.args)
        keywords = zip(names(arguments.kwonlyargs), arguments.kw_defaults, strict=True)
        return {*positional[: len(positional) - len(arguments.defaults)], *(k for k, d in keywords if not d)}

    positional = names(old.posonlyargs, old.args)
    return (
        names(new.posonlyargs, new.args)[: len(positional)] == positional
        and bool(new.kwarg or set(names(old.kwonlyargs)) <= set(names(new.args, new.kwonlyargs)))
        and required(new) <= required(old)
        and bool(new.vararg or not old.vararg)
        and bool(new.kwarg or not old.kwarg)
    )


def test_commands_and_flags(old, new):
    def flattened(commands):
        return {f"{command} {flag}" for command, flags in commands.items() for flag in flags}

    assert sorted(flattened(old["commands"]) - flattened(new["commands"])) == []


def test_python_names(old, new):
    assert sorted(old["python"].keys() - new["python"].keys()) == []


def test_python_parameters(old, new):
    pairs = {name: (was, new["python"].get(name)) for name, was in old["python"].items()}
    assert {name: pair for name, pair in pairs.items() if all(pair) and not takes_the_same_calls(*pair)} == {}


def test_mcp_tools(old, moved):
    pytest.importorskip("mcp")
    tools = moved.mcp({name: tool["arguments"] for name, tool in old["mcp"].items()})
    for name, tool in old["mcp"].items():
        for part in ("parameters", "keys"):
            assert sorted(set(tool[part]) - set(tools[name][part])) == [], name


@pytest.mark.parametrize("part", ["codes", "events"])
def test_the_source_still_has_every_reason_code_and_event_type(old, part):
    nodes = (
        node for file in (PROJECT / "src").rglob("*.py") for node in ast.walk(ast.parse(file.read_bytes()))
    )
    assert sorted(set(old[part]) - {node.value for node in nodes if isinstance(node, ast.Constant)}) == []
