"""From a project's own past to tasks, to an evolved harness, to that harness as the project's agent."""

import json
import re
import sys
from contextlib import closing

import pytest

from jumar.config import AgentSettings, ModelSettings
from jumar.errors import UsageError
from jumar.evolve import method
from jumar.evolve.domains import ProxyStatus, Source, open_domain
from jumar.evolve.domains.repo.making import make_tasks
from jumar.evolve.plan import EvolvePlan
from jumar.evolve.search.unseen import split
from jumar.project import Project
from jumar.runs.settings import merge
from jumar.sandbox import choose_sandbox
from support.evolution import Scripted, ScriptedProject, choose
from support.model_server import ModelServer
from support.repos import Repo

# A check with no report, which starts far sooner than a test runner. Only `copy` gives it rate.txt.
CONFIG = """
[[check]]
name = "sums"
run = "for test in tests/*.sh; do sh $test || exit 1; done"

[environment]
copy = ["rate.txt"]
"""
EDITS_IN_A_SHELL = """
ADVICE = "Reply with a patch."

def solve(task, tools):
    tools.shell(tools.llm(task.question, system=ADVICE))
    patch = tools.diff()
    print(tools.check())
    tools.shell("echo junk >junk; echo junk >>prices; git add -A; git commit -qm junk")
    return patch
"""


def needs(line):
    return f"test -f rate.txt && grep -qx '{line}' prices\n"


def solver(call):
    """It can write a command, and no patch."""
    [(fruit, price)] = {*re.findall(r"Price (\w+) at (\d+)", call.prompt)}
    return f"echo '{fruit} {price}' >>prices" if "command" in call.system else "I would add a line."


@pytest.fixture
def shop(tmp_path):
    files = {"jumar.toml": CONFIG, ".gitignore": "rate.txt\n", "prices": "fig 1\n"}
    repo = Repo.create(tmp_path / "my shop", files | {"tests/fig.sh": needs("fig 1")})
    repo.write({"rate.txt": "1"})
    repo.commit({"prices": "fig 1\npear 2\n", "tests/pear.sh": needs("pear 2")}, "Price pear at 2")
    repo.commit({"README": "A shop."}, "Describe the shop")
    return repo


def test_commits_make_tasks_that_evolve_a_harness_that_becomes_the_agent(shop, tmp_path):
    tasks, start = tmp_path / "tasks.jsonl", tmp_path / "harness.py"
    made = shop.jumar("evolve", "tasks", tasks, "--json").json
    assert [(each["task"], each["why"]) for each in made["looked_at"]] == [
        (False, "No commit comes before it."),
        (True, ""),
        (False, "It changes no test."),
    ]
    start.write_text(EDITS_IN_A_SHELL)

    def propose(request, workspace):
        assert "pear.sh" not in "".join(path.read_text() for path in workspace.glob("traces/*"))
        (workspace / "harness.py").write_text(EDITS_IN_A_SHELL.replace("a patch", "a command"))

    with ModelServer(solver) as server:
        with ScriptedProject.open(shop.root) as project:
            project.scripted = Scripted(propose, lambda request, workspace: choose(workspace, "solve"))
            small = {"branches": 1, "rounds": 1, "round_trip": False, "unconfined": True}
            job = {"domain": "repo", "tasks": tasks, "harness": str(start), "solver": server.settings()}
            evolved = method.evolve(project, EvolvePlan(**job, **small, agent=AgentSettings())).details
        assert [evolved["scores"][name]["correct"] for name in ("baseline", "committed")] == [0, 1]

        shop.write({"tests/plum.sh": needs("plum 3")})
        agent = ["--agent", f"harness:{evolved['harness']}", "--model", "small", "--base-url", server.url]
        server.calls.clear()
        ran = shop.jumar("run", "Price plum at 3", *agent, "--findings-seconds", "0", "--json").json
        assert (ran["verdict"], ran["usage"]["calls"], len(server.calls)) == ("admitted", 1, 1)

        with Project.open(shop.root) as project:
            # The same gate refuses a wrong patch, and an answer that is no patch.
            for harness in (evolved["harness"], "bare"):
                settings = AgentSettings(name=f"harness:{harness}", model="small", base_url=server.url)
                assert project.run("Price plum at 4", settings, max_revisions=1).verdict == "rejected"
            outcomes = make_tasks(project, tasks, "ledger", 10, force=True, note=print)
            project.apply(ran["run"])
    assert shop.read("prices") == "fig 1\npear 2\nplum 3\n"
    assert not (shop.root / "junk").exists()

    # The ledger's tasks start from the files as they were, with the test that was not committed.
    assert [(each.goal, each.failing_tests) for each in outcomes] == [
        ("Price plum at 3", 1),
        ("Price plum at 4", 0),
    ]
    with closing(open_domain("repo", Source(tasks, choose_sandbox(), project=shop.root))) as domain:
        task, gold = domain.tasks[0], domain.gold()
        with domain.tools(task) as tools:
            assert [check["exit_code"] for check in tools["check"]()] == [1]
            tools["shell"](": >tests/plum.sh")
            cheat = tools["diff"]()
        assert [gold.grade(task, patch).correct for patch in (cheat, gold.reference(task))] == [False, True]
        assert domain.observe(task, cheat).proxies[1].finding is not ProxyStatus.PASSED


def test_no_task_that_a_proposer_sees_holds_the_answer_of_an_unseen_one(shop, tmp_path):
    for n in range(2):
        shop.commit({"prices": str(n)})
    commits = shop.git("rev-list", "--reverse", "HEAD").split()
    rows = (
        {"instance_id": str(n), "repo": "shop", "base_commit": commits[n], "problem_statement": f"Goal {n}"}
        for n in (3, 0, 4, 2, 1)
    )
    (file := tmp_path / "tasks.jsonl").write_text("\n".join(map(json.dumps, rows)))
    plan = EvolvePlan(domain="repo", tasks=file, solver=ModelSettings(), agent=AgentSettings())
    with closing(open_domain("repo", Source(file, choose_sandbox(), project=shop.root))) as domain:
        tasks = sorted(domain.tasks, key=lambda task: task.id)
        aside = split(plan.model_copy(update={"set_aside": 2}), domain.tasks, (), domain)
        assert aside.unseen == tasks[3:]
        assert split(plan, tasks[1::2], tasks[::2], domain)[1:] == (tasks[4:], 2)
        with pytest.raises(UsageError, match="older than one that proposers see"):
            split(plan, tasks[2:], tasks[:2], domain)


def test_a_withheld_file_grades_and_is_never_seen(tmp_path):
    check = [sys.executable, "-m", "unittest", "secret.test_prices"]
    config = f'[[check]]\nname = "secret"\nrun = {json.dumps(check)}\nwithheld = ["secret/"]\n'
    test = "import unittest, prices\nclass T(unittest.TestCase):\n"
    test += "  def test(self): assert prices.FIG == {}  # SECRET"
    files = {"jumar.toml": config, "prices.py": "FIG = 1\n", "secret/test_prices.py": test.format(1)}
    repo = Repo.create(tmp_path / "shop", files)
    repo.commit({"prices.py": "FIG = 2\n", "secret/test_prices.py": test.format(2)}, "Double the fig")
    with Project.open(repo.root) as project:
        make_tasks(project, tasks := repo.root / "tasks.jsonl", "commits", 1, force=False, note=print)
    assert json.loads(tasks.read_text())["FAIL_TO_PASS"] == ["secret/test_prices.py::T::test"]
    with closing(open_domain("repo", Source(tasks, choose_sandbox()))) as domain:
        with domain.tools(task := domain.tasks[0]) as tools:
            seen = tools["shell"]("cat */*; git cat-file --batch-all-objects --batch")["output"]
            assert ("FIG = 1" in seen, "SECRET" in seen, tools["check"]()) == (True, False, [])
            tools["shell"]("echo 'FIG = 1 + 1' >prices.py")
            patch = tools["diff"]()
        assert domain.gold().grade(task, patch).correct is True


@pytest.mark.parametrize(
    ("name", "origin", "problem"),
    [
        ("tasks.csv", "commits", "should end in .jsonl"),
        ("kept.jsonl", "commits", "exists already"),
        ("no/tasks.jsonl", "commits", "There is no folder"),
        ("tasks.jsonl", "commits", "1: It changes no test"),
        ("tasks.jsonl", "ledger", "has no run yet"),
    ],
)
def test_no_file_is_written_or_lost_where_there_are_no_tasks(shop, tmp_path, name, origin, problem):
    (tmp_path / "kept.jsonl").write_text("mine")
    with Project.open(shop.root) as project, pytest.raises(UsageError, match=problem):
        make_tasks(project, tmp_path / name, origin, 1, force=False, note=print)
    assert [path.read_text() for path in tmp_path.glob("*.jsonl")] == ["mine"]


@pytest.mark.parametrize(
    ("settings", "problem"),
    [
        ({"name": "harness:react"}, "needs a model"),
        ({"name": "harness:", "model": "m"}, "Name a file or a folder"),
        ({"name": "harness:gone.py", "model": "m"}, "Cannot read the harness gone.py"),
        ({"name": "harness:empty.py", "model": "m"}, "does not load"),
    ],
)
def test_a_harness_that_cannot_be_the_agent_is_bad_input(tmp_path, settings, problem):
    (tmp_path / "empty.py").touch()
    with Project(tmp_path, None) as project, pytest.raises(UsageError, match=problem):
        project.open_agent(AgentSettings(**settings))


@pytest.mark.parametrize(
    ("configured", "flags", "merged"),
    [
        ({"model": "m"}, {"name": "harness:a"}, ("harness:a", "m")),
        ({"name": "harness:a", "model": "m"}, {"model": "n"}, ("harness:a", "n")),
        ({"name": "harness:a", "model": "m"}, {"name": "claude"}, ("claude", None)),
        ({"command": "true"}, {"name": "harness:a", "model": "m"}, ("harness:a", "m")),
    ],
)
def test_a_harness_and_its_model_may_come_from_flags_or_config(configured, flags, merged):
    settings = merge(AgentSettings(**configured), AgentSettings(**flags))
    assert (settings.name, settings.model, settings.command) == (*merged, None)
