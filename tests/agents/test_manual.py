import json
import re
import shutil
import venv
from pathlib import Path

import pytest

from jumar.errors import Escalation
from jumar.workspace.history import History
from jumar.workspace.notices import Notice
from support.agent_calls import BROKEN, FILES, FIXED
from support.evolution import CAREFUL, solver, stream
from support.model_server import ModelServer
from support.repos import Repo
from support.sketches import PLAIN, FeesProject, case_file, code


def workspace_in(message):
    return Repo(Path(re.search(r"work in (\S+/workspace)", message)[1]))


def pause(bench, agent):
    with pytest.raises(Escalation) as raised:
        bench.call(agent)
    return str(raised.value)


def test_a_run_pauses_survives_gc_and_the_cache_and_admits_the_persons_work(repo, private_user):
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


def test_a_person_develops_a_sketch(tmp_path):
    repo = FeesProject.create(
        tmp_path / "shop", {"fees.py": "def fee(amount, member):\n    return {'fee': 0}\n"}
    ).repo
    cases = case_file(tmp_path / "cases.jsonl", PLAIN)
    ran = repo.jumar("sketch", "advance", "fees", "--cases", cases, "--agent", "manual", "--json")
    repo.jumar("decide", ran.json["decision"], "defect")
    paused = repo.jumar("resume", "--json")

    workspace_in(paused.json["reason"]["message"]).write({"fees.py": code()})
    repo.jumar("decide", repo.jumar("resume", "--json").json["decision"], "pass")
    resumed = repo.jumar("resume", "--json")

    assert resumed.json["verdict"] == "admitted", resumed.err
    assert repo.read("fees.py") == code()


def test_a_person_proposes_and_judges_a_harness(repo):
    stream(repo.root, 1)
    flags = ["--domain", "sql", "--tasks", "tasks.jsonl", "--option", "database=shop.sqlite", "--unconfined"]
    flags += ["--branches", 1, "--rounds", 1, "--agent", "manual", "--json", "--solver", "scripted"]
    with ModelServer(solver) as server:
        paused = repo.jumar("evolve", "run", *flags, "--solver-url", server.url)
        workspace_in(paused.json["reason"]["message"]).write({"harness.py": CAREFUL})
        judge = workspace_in(repo.jumar("resume", "--json").json["reason"]["message"])
        (best,) = [file.stem for file in judge.root.glob("candidates/*.py") if file.read_text() == CAREFUL]
        judge.write({"../action.json": json.dumps({"action": "choose", "candidate": best})})
        done = repo.jumar("resume", "--json")

    assert Path(done.json["harness"]).read_text() == CAREFUL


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


def test_changing_nothing_is_an_answer_once_the_prompt_has_offered_that(bench):
    agent = bench.open(name="manual")
    with pytest.raises(Escalation):
        bench.call(agent, may_keep=True)

    assert bench.call(agent, may_keep=True).action.action == "keep"


def test_the_shell_runs_the_checks_on_the_edits_with_the_checkouts_dependencies(repo):
    check = ".venv/bin/python -c \"import calc, os, sys; sys.exit(calc.add(2, 3) - int(os.environ['SUM']))\""
    config = f"[[check]]\nname = 'sum'\nrun = {json.dumps(check)}\nenv.SUM = '5'\n"
    repo.commit({"src/calc.py": BROKEN, ".gitignore": ".venv/\n", "jumar.toml": config})
    venv.create(repo.root / ".venv", symlinks=True)
    (site,) = repo.root.glob(".venv/lib/*/site-packages")
    (site / "calc.pth").write_text(f"{repo.root}/src")
    workspace = workspace_in(repo.jumar("run", "Fix add", "--agent", "manual").out)
    assert ".git" not in workspace.root.parts

    workspace.write({"src/calc.py": FIXED})
    assert workspace.jumar("shell", "--", "sh", "-c", f"{check} && exit 7").code == 7
    assert workspace.git("status", "--porcelain", "--ignored").split() == ["M", "src/calc.py"]

    assert repo.jumar("resume", "--json").outcome == ("admitted", "done")
    assert "does not wait for your edits" in repo.jumar("shell", "--", "true").err


def test_the_workspace_has_the_history_and_what_is_dropped_from_it_is_named(bench, repo, checkout):
    repo.commit({".gitignore": "lib/\n"}, "Ignore lib")
    repo.git("tag", "v1")
    repo.write({"draft": "uncommitted"})
    bench.tree, bench.workspaces.history = checkout.snapshot(), History.of(checkout, checkout.head)
    agent = bench.open(name="manual")
    workspace = workspace_in(pause(bench, agent))
    assert workspace.git("log", "--format=%H%d") == repo.git("log", "--format=%H%d")
    assert workspace.git("status", "--porcelain").split() == ["A", "draft"]
    assert workspace.git("show", ":draft") == "uncommitted"

    workspace.write({"app/lib/mul.py": ""})
    assert "app/lib/mul.py, which git ignores" in pause(bench, agent)
    workspace.commit({"calc.py": FIXED})
    assert bench.changes(bench.call(agent)) == {"calc.py"}
    assert "app/lib/mul.py, which git ignores" in bench.journal.last(Notice).message
    assert repo.git("log", "-1", "--format=%s") == "Ignore lib"
