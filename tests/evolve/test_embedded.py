import asyncio
import json

import pytest

import jumar
from support.domains import database

SOURCE = "def solve(task, tools):\n    return str(tools.sql(tools.llm(task.question, system=task.schema)))\n"


def test_a_harness_runs_in_a_users_program_with_its_domains_tools(tmp_path):
    (tmp_path / "harness.py").write_text(SOURCE)
    options = {"database": str(database(tmp_path / "shop.sqlite"))}

    def llm(prompt, system, temperature):
        assert "CREATE TABLE customer" in system
        return "SELECT count(*) FROM customer" if prompt == "How many?" else "DROP TABLE customer"

    with jumar.open_harness(
        tmp_path / "harness.py", llm, domain="sql", options=options, unconfined=True
    ) as harness:
        with pytest.raises(jumar.HarnessFailed, match="ToolError"):
            harness.solve(question="Drop it.")
        assert harness.solve(question="How many?") == "[[3]]"


def test_or_with_the_users_own(tmp_path):
    (tmp_path / "harness.py").write_text(SOURCE)
    with jumar.open_harness(
        tmp_path / "harness.py", lambda *asked: repr(asked), tools={"sql": str.upper}, unconfined=True
    ) as harness:
        assert harness.solve(question="why", schema="none") == "('WHY', 'NONE', 0.0)"


CHATS = """
import json

async def solve(task, tools):
    chat = [{"role": role, "content": text} for role, text in [("user", "a"), ("assistant", "b")]]
    chat.append({"role": "user", "content": task.text})
    reply = tools.llm(chat, max_tokens=5, schema={"type": "object"})
    return {"reply": json.loads(reply), "left": tools.calls_left, "rate": tools.rate(task.zone)}
"""


def test_a_harness_is_awaited_with_async_functions_and_returns_its_trace(tmp_path):
    (tmp_path / "harness.py").write_text(CHATS)

    async def main():
        both, hanging, cancelled = asyncio.Barrier(2), asyncio.Event(), asyncio.Event()

        async def llm(prompt, system, temperature, *, messages, max_tokens):
            if prompt == "hang":
                hanging.set()
                try:
                    await asyncio.Event().wait()
                finally:
                    cancelled.set()
            await both.wait()  # so the two tasks run at once, and the loop is free meanwhile
            return json.dumps([prompt, len(messages), max_tokens, '"object"' in system])

        async def rate(zone):
            return len(zone)

        opening = jumar.open_harness(tmp_path / "harness.py", llm, tools={"rate": rate}, unconfined=True)
        async with opening as harness:
            answer, lost = await asyncio.gather(harness.solve(text="x", zone="eu"), harness.trace(text="y"))
            waiting = asyncio.create_task(harness.solve(text="hang"))
            await hanging.wait()
            waiting.cancel()
            await cancelled.wait()
        assert answer == {"reply": ["x", 3, 5, True], "left": 7, "rate": 2}
        assert (lost.value, lost.fault, [step.tool for step in lost.steps]) == (None, "exception", ["llm"])

        harness = await jumar.open_harness(tmp_path / "harness.py", lambda *asked: asked[0], unconfined=True)
        with pytest.raises(jumar.HarnessFailed) as failed:
            await harness.solve(text="z")
        await harness.aclose()
        assert failed.value.trace.steps[0].value == "User: a\n\nAssistant: b\n\nUser: z"
        with (
            jumar.open_harness(tmp_path / "harness.py", llm, unconfined=True) as harness,
            pytest.raises(jumar.UsageError, match="async with"),
        ):
            harness.solve(text="x")

    asyncio.run(asyncio.wait_for(main(), 120))
