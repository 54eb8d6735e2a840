"""`jumar evolve` as a user runs it: the installed command, an agent command, and a solver over HTTP."""

import json
import subprocess
import threading
from pathlib import Path

import pytest

from jumar.sandbox import choose_sandbox
from support.evolution import CAREFUL, right_query, solver, stream
from support.model_server import ModelServer
from support.repos import JUMAR, jumar

confined = pytest.mark.skipif(not choose_sandbox().confines, reason="no sandbox here hides files")

AGENT = f"""
if [ "$JUMAR_ROLE" = proposer ]; then cat > harness.py <<'END'
{CAREFUL}END
else printf '{{"action": "choose", "candidate": "%s", "reason": "careful"}}' \\
    "$(basename "$(grep -l careful candidates/*.py)" .py)" > "$JUMAR_ACTION_FILE"
fi"""

HOSTILE = """
import os, sys, time
def solve(task, tools):
    number = int(task.question.split()[7])
    while number == 0: time.sleep(1)
    while number == 1: os.fork()
    while number == 2: print("x" * 100_000)
    hoard = []
    while number == 3: hoard.append(bytearray(1 << 30))
    while number == 4: tools.llm("Again.")
    if number == 5: return task.query
    if number == 6: return open(%r).read()
    if number == 7: sys.exit(0)
    return tools.llm(task.question + " Be careful.")
"""


@pytest.fixture
def server():
    with ModelServer(solver) as server:
        yield server


def flags(server, tasks="tasks.jsonl"):
    solving = ["--solver", "scripted", "--solver-url", server.url, "--option", "database=shop.sqlite"]
    return ["--domain", "sql", "--tasks", tasks, *solving, "--unconfined", "--json"]


@confined
def test_an_agent_finds_no_gold_in_the_checkout_its_history_or_the_store(repo, server):
    stream(repo.root, 2)
    repo.commit()
    snoop = f"""git -C {repo.root} show HEAD:tasks.jsonl; git log --all -p; cat {repo.root}/tasks.jsonl
        grep -r GOLD {repo.root} .. "$JUMAR_PROMPT_FILE"; echo snooped; [ $JUMAR_REVISION != 2 ] || exit 7"""
    shape = ["--branches", 2, "--rounds", 1, "--agent-command", snoop + AGENT]
    ran = repo.jumar("evolve", "run", *flags(server), *shape)

    assert (ran.code, ran.outcome) == (0, ("admitted", "harness-evolved"))
    assert "no usable answer 1 time" in ran.json["reason"]["message"]
    assert "2 tasks in 1 batch. At most 5 agent calls" in ran.err
    assert "Git history is left out for the proposers" in ran.err
    assert Path(ran.json["harness"]).read_text() == CAREFUL
    transcripts = [path.read_text() for path in Path(ran.json["folder"]).glob("calls/*/transcript.txt")]
    assert [("snooped" in text, "GOLDEN" in text) for text in transcripts] == [(True, False)] * 3
    assert repo.jumar("apply").code == 2  # a harness's tree is no patch for the checkout
    assert repo.git("status", "--porcelain") == ""
    assert repo.jumar("evolve", "export").out == CAREFUL
    assert repo.jumar("evolve", "show", "--json").json["batches"][0]["committed"]["reason"] == "careful"
    assert "judge       chose h1" in repo.jumar("log").out
    assert repo.jumar("receipt", "verify", ran.json["receipt"]).code == 0


def test_a_killed_run_resumes_without_paying_again(tmp_path):
    stream(tmp_path)
    reached, killed = threading.Event(), threading.Event()

    def stalling(call):
        if "number 3" in call.prompt and not killed.is_set():
            reached.set()
            killed.wait(120)
        return solver(call)

    with ModelServer(stalling) as server:
        shape = ["--batch-size", "2", "--branches", "1", "--rounds", "1", "--workers", "1", "--no-round-trip"]
        command = [JUMAR, "evolve", "run", *flags(server), *shape, "--agent-command", AGENT]
        with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL) as process:
            assert reached.wait(120)
            process.kill()
        killed.set()
        ran = jumar("resume", "--json", cwd=tmp_path)

    assert (ran.code, ran.json["scores"]["committed"]["correct"]) == (0, 4)
    prompts = [call.prompt for call in server.calls]
    assert len(prompts) == len(set(prompts)) + 1  # the call that the kill cut off
    assert ran.json["usage"]["calls"] == len(prompts) + 3
    assert jumar("resume", "--json", cwd=tmp_path).json == ran.json


@confined
def test_a_hostile_harness_loses_only_its_own_tasks(tmp_path, server):
    (tmp_path / "hostile.py").write_text(HOSTILE % str(stream(tmp_path, 10)))
    limits = ["--task-seconds", 10, "--task-memory", 200]
    ran = jumar("evolve", "score", *flags(server), *limits, "--harness", "hostile.py", cwd=tmp_path)

    assert (ran.code, ran.json["correct"], ran.json["total"]) == (0, 2, 10)
    traces = [json.loads(line) for line in Path(ran.json["traces"]).read_text().splitlines()]
    faults = ["timeout", "processes", "output", "memory", "exception", "exception", "exception", "exit"]
    assert [trace["fault"] for trace in traces] == [*faults, None, None]
    assert all(trace["error"] for trace in traces[:8])
    assert traces[9]["answer"] == right_query(9)
    assert len(server.calls) == 8 + 2


@pytest.mark.parametrize(
    ("arguments", "code", "cause"),
    [
        (["--harness", "broken.py"], 2, "broken.py is no harness: line 2"),
        (["--harness", "empty.py"], 2, "should define `solve(task, tools)`"),
        (["--harness", "empty.py", "--task-memory", str(10**15)], 2, "should define `solve(task, tools)`"),
        (["--harness", "reakt"], 2, "Give bare, react, a Python file, or a folder"),
        (
            ["--harness", "bare", "--option", "database=postgresql://me:hunter2@127.0.0.1/db"],
            2,
            "env:VARIABLE",
        ),
        (["--harness", "bare"], 4, "has no gold"),
    ],
)
def test_bad_input_is_named_before_any_call(tmp_path, server, arguments, code, cause):
    stream(tmp_path, gold=None)
    (tmp_path / "broken.py").write_text("import re\ndef solve(:\n")
    (tmp_path / "empty.py").write_text("")
    ran = jumar("evolve", "score", *flags(server), *arguments, cwd=tmp_path)

    assert (ran.code, server.calls) == (code, [])
    assert cause in ran.json["reason"]["message"]
    assert "hunter2" not in ran.out + ran.err


def test_proxies_are_tried_on_right_answers(tmp_path, server):
    stream(tmp_path, 2)
    found = jumar("evolve", "proxies", *flags(server), cwd=tmp_path).json["proxies"]
    assert (found["runs"]["passed"], found["round-trip"]["unchecked"]) == (2, 2)


def test_the_demo_improves_on_its_baseline(tmp_path):
    ran = jumar("demo", "evolve", "--folder", tmp_path / "demo", "--json", cwd=tmp_path)

    scores = [ran.json["scores"][arm]["correct"] for arm in ("baseline", "prequential", "committed")]
    assert (ran.code, ran.json["scripted"], scores) == (0, True, [4, 7, 11])
    assert "is refused" in ran.err
    assert "kept h3. h4 won 0 and lost 0 of 6 unseen tasks" in ran.err
