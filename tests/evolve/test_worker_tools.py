"""A domain's tools on a worker. The worker's side runs in this process, behind a channel of JSON."""

import json
import sys
from contextlib import closing, contextmanager

import pytest

from jumar.config import ModelSettings
from jumar.evolve.domains.portable import PortableTool
from jumar.evolve.domains.repo.toolbox import RepoToolbox
from jumar.evolve.harness import toolboxes
from jumar.evolve.harness.runners import cluster_runner
from jumar.evolve.plan import ScoringJob
from jumar.folders import cache_folder
from jumar.guest import Harness
from jumar.workspace.notices import Notice
from support.domains import ds1000, humaneval, load, swebench
from support.repos import Repo


class Channel:
    """Stands in for a cluster, and keeps all that the worker is sent."""

    sent = ""

    def call(self, job, argument, host):
        with host() as answer:
            return json.loads(json.dumps(job(self.send(argument), lambda q: self.send(answer(self.send(q))))))

    def send(self, message):
        self.sent += (text := json.dumps(message))
        return json.loads(text)


@pytest.fixture
def solve(store, monkeypatch):
    """Returns the result, the tools that ran at home, all that was sent, and the notices."""
    at_home, call = [], PortableTool.__call__
    monkeypatch.setattr(PortableTool, "__call__", lambda tool, *a: at_home.append(a) or call(tool, *a))

    def solve(domain, expression):
        @contextmanager
        def tools():
            with domain.tools(domain.tasks[0]) as own:
                yield {**own, "llm": str.upper}

        job = ScoringJob(
            domain=domain.name, tasks=domain.source.path, solver=ModelSettings(), unconfined=True
        )
        harness = Harness(f"def solve(task, tools):\n    return {expression}")
        channel, journal = Channel(), store.runs.new_journal()
        with closing(domain), cluster_runner(channel, journal, job, domain.hidden, harness) as run:
            result = run(domain.tasks[0].fields, tools)
        assert "SECRET" not in channel.sent + json.dumps(result.value)
        return result, at_home, [notice.message for notice in journal.read(Notice)]

    yield solve
    for key in list(toolboxes._kept):
        toolboxes._close_if_idle(key)


def test_code_runs_on_the_worker_and_the_model_at_home_in_one_trace(tmp_path, solve):
    steps = "[tools.llm('a'), tools.run('print(6 * 7)'), tools.llm('b'), tools.test('    return 2')[0]]"
    result, at_home, notices = solve(load("code", humaneval(tmp_path)), steps)
    assert [call.tool for call in result.calls] == ["llm", "run", "llm", "test"]
    assert [call.value for call in result.calls][:3] == ["A", {"output": "42\n", "error": None}, "B"]
    assert (result.value[3]["passed"], at_home, notices) == (True, [], [])


def test_ds1000_runs_on_the_worker(tmp_path, solve):
    pytest.importorskip("numpy")
    domain = load("ds1000", ds1000(tmp_path), python=sys.executable)
    result, at_home, _ = solve(domain, "tools.run('import numpy; print(numpy.ones(2).sum())')")
    assert (result.value["output"], at_home) == ("2.0\n", [])


@pytest.mark.parametrize("worker_has", ["the checkout", "nothing", "no packages"])
def test_a_repositorys_shell_runs_on_a_worker_that_can_furnish_it(tmp_path, solve, monkeypatch, worker_has):
    tasks, clone = swebench(tmp_path), Repo(tmp_path / "repos/shop__cart")
    clone.git("tag", "-am", "First", "v1", "HEAD~")
    if worker_has != "the checkout":
        monkeypatch.setattr(RepoToolbox, "_own_checkout", lambda *_: None)
    if worker_has == "no packages":
        clone.write({".git/info/exclude": "node_modules\n", "node_modules/left/index.js": ""})
    commands = "git describe; git cat-file --batch-all-objects --batch; echo 1 >new"
    result, at_home, notices = solve(load("repo", tasks), f"[tools.shell({commands!r}), tools.diff()]")
    assert result.value[0]["output"].startswith("v1\n")
    assert "len(prices)" in result.value[0]["output"]
    assert result.value[1].startswith("diff --git a/new b/new")
    assert (bool(at_home), len(notices)) == (worker_has == "no packages",) * 2
    assert all("it lacks its packages" in notice for notice in notices)
    if worker_has == "nothing":
        [copy] = cache_folder().glob("repositories/*/shop__cart")
        assert "SECRET" not in Repo(copy).git("log", "-p", "--all")
        later = clone.git("rev-parse", "HEAD")
        assert later not in Repo(copy).git("cat-file", "--batch-all-objects", "--batch-check")
