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
