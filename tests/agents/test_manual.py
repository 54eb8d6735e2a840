import re
import shutil
from pathlib import Path

import pytest

from jumar.errors import Escalation
from support.agent_calls import BROKEN, FILES, FIXED
from support.repos import Repo


def workspace_in(message):
    return Repo(Path(re.search(r"work in (\S+/workspace)", message)[1]))


def pause(bench, agent):
    with pytest.raises(Escalation) as raised:
        bench.call(agent)
    return str(raised.value)


def test_a_run_pauses_outlasts_gc_and_the_cache_and_admits_the_persons_work(repo, private_user):
    repo.commit(FILES)
    paused = repo.jumar("run", "Fix add", "--agent", "manual", "--check", "python -m pytest -q", "--json")
    assert (paused.code, *paused.outcome) == (3, "escalated", "manual-turn")
    workspace = workspace_in(paused.json["reason"]["message"])
    assert "Fix add" in workspace.read("../prompt.md")

    workspace.write({"calc.py": FIXED})
    assert repo.jumar("gc").code == 0
    shutil.rmtree(private_user / "cache", ignore_errors=True)
    resumed = repo.jumar("resume", "--apply", "--json")

    assert resumed.json["verdict"] == "admitted", resumed.err
    assert repo.read("calc.py") == FIXED


def test_takes_every_kind_of_change_committed_or_not(bench, repo, checkout):
    repo.commit(
        {".gitignore": ".env\n*.log\n", "folder/a": "a", "file": "f", "linked/b": "b", "run.sh": "true"}
    )
    repo.write({".env": "KEY=canary"})
    bench.tree, agent = checkout.snapshot(), bench.open(name="manual")
    workspace = workspace_in(pause(bench, agent))
    assert not (workspace.root / ".env").exists()
    assert workspace.git("status", "--porcelain") == ""

    workspace.commit(
        {"calc.py": FIXED, "test_calc.py": None, "file": None, "folder/a": None, "linked/b": None}
    )
    for folder in ("folder", "linked"):
        shutil.rmtree(workspace.root / folder, ignore_errors=True)
    workspace.write({"folder": "now a file", "file/inner é": "now a folder"})
    (workspace.root / "linked").symlink_to("file")
    (workspace.root / "run.sh").chmod(0o755)
    expected = workspace.commit()
    workspace.write({"debug.log": "", "__pycache__/x.pyc": ""})
    shutil.rmtree(workspace.root / ".git")

    assert bench.call(agent).tree == expected


def test_waits_again_and_keeps_the_edits_until_there_is_an_answer_to_take(bench):
    agent = bench.open(name="manual")
    workspace = workspace_in(pause(bench, agent))
    assert workspace_in(pause(bench, agent)) == workspace

    workspace.write({"calc.py": FIXED, "../action.json": "{oops"})
    assert "not JSON" in pause(bench, agent)
    workspace.write({"../action.json": '{"action": "keep"}'})

    assert bench.read(bench.call(agent), "calc.py") == BROKEN
    assert workspace.read("calc.py") == FIXED
