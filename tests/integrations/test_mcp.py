import asyncio
import os
import sys

import pytest
from click.testing import CliRunner

from jumar.cli import jumar
from jumar.project import Project
from support.repos import JUMAR
from support.sketches import MEMBER, SETTINGS, knowing


def test_the_sdks_client_lists_and_calls_the_tools(repo):
    mcp = pytest.importorskip("mcp")
    repo.commit(knowing() | {"sketches/fees/sketch.toml": SETTINGS, "rates.py": "RATE = 0.02\n"})
    server = mcp.StdioServerParameters(command=JUMAR, args=["mcp", str(repo.root)], env=dict(os.environ))

    async def talk():
        async with mcp.Client(server) as client:

            async def call(tool, **arguments):
                result = await client.call_tool(tool, arguments)
                return result.content[0].text if result.is_error else result.structured_content

            names = [tool.name for tool in (await client.list_tools()).tools]
            assert names == ["verify", "checkpoint", "list_sketches", "read_sketch", "propose_case"]
            assert (await call("verify"))["verdict"] == "admitted"
            assert len((await call("checkpoint"))["checkpoint"]) == 10
            repo.write({"src/a": "broken\n"})
            red = await call("checkpoint")
            assert (red["checkpoint"], red["failures"][0]["output"]) == (None, "src/a is broken")
            assert await call("list_sketches") == {"sketches": ["fees"]}
            assert "2% of the amount" in (await call("read_sketch", name="fees"))["text"]
            assert "[no-sketch]" in await call("read_sketch", name="../other")
            assert "empty" in await call("propose_case", name="fees", input={}, expected={})
            return await call("propose_case", name="fees", input=MEMBER["input"], expected={"fee": 0})

    proposed = asyncio.run(talk())
    with Project.open(repo.root) as project:
        assert [decision.id for decision in project.inbox()] == [proposed["decision"]]
    assert repo.git("status", "--porcelain") == "M src/a"


def test_without_the_extra_it_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "mcp", None)
    assert "extra `mcp`" in str(CliRunner().invoke(jumar, ["mcp"]).exception)
