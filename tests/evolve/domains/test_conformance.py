"""What every domain must do. Each fixture marks its gold with the word SECRET."""

import json
import sys
from contextlib import closing
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import pytest

from jumar.evolve.domains import Domain, ProxyStatus
from jumar.evolve.plan import HarnessLimits
from jumar.guest import Harness, open_guest
from jumar.guest.llm import llm_tool
from jumar.models.protocol import Completion
from jumar.sandbox import Access, Launch, choose_sandbox
from jumar.usage import Usage
from support import domains
from support.repos import PROJECT


class Scripted:
    context_tokens = 8000

    def __init__(self, *replies):
        self.replies, self.prompts = list(replies), []

    def complete(self, query):
        self.prompts.append(query.prompt)
        return Completion(self.replies.pop(0), Usage())


@dataclass
class Subject:
    domain: Domain
    right: str
    wrong: str  # it runs, and fails only what is hidden
    broken: str
    steps: tuple[str, ...] = ()  # replies that take `react` to a right answer
    folder: Path | None = None  # of the task file


def subject_for(kind, folder):
    if kind == "sql":
        return Subject(domains.load("sql", domains.bird(folder)), "SELECT 3", "SELECT 4", "SELEC")
    if kind == "humaneval":
        domain = domains.load("code", domains.humaneval(folder))
        return Subject(domain, "def quarter(n): return half(n) // 2", "    return 2", "def quarter(:")
    if kind == "livecodebench":
        domain = domains.load("code", domains.livecodebench(folder))
        return Subject(domain, "print(int(input()) + int(input()))", "print(3)", "1 / 0")
    if kind == "ds1000":
        pytest.importorskip("numpy")
        domain = domains.load("ds1000", domains.ds1000(folder), python=sys.executable)
        return Subject(domain, "total = sum(a)", "total = 3", "total = b")
    if kind == "repo":
        patch = "--- a/cart.py\n+++ b/cart.py\n@@ -2 +2 @@\n-    return len(prices)\n+    return %s\n"
        steps = ("```sh\nsed s/len/sum/ cart.py >new; mv new cart.py\n```", "DONE")
        return Subject(
            domains.load("repo", domains.swebench(folder)), patch % "sum(prices)", patch % 0, "x", steps
        )
    tasks = domains.write_lines(
        folder / "tasks.jsonl", [{"question": "3 kg?", "cents": 360, "note": "SECRET"}]
    )
    domain = domains.load(PROJECT / "examples/own-domain/postage.py", tasks)
    return Subject(domain, "360", "120", "a lot", ('CALL rate ["home"]', "360"))


@pytest.fixture(scope="module", params=["sql", "humaneval", "livecodebench", "ds1000", "repo", "own"])
def subject(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    subject = replace(subject_for(request.param, folder), folder=folder)
    with closing(subject.domain):
        yield subject


@pytest.fixture(autouse=True)
def one_cache(private_user, tmp_path_factory, monkeypatch):
    """A subject keeps its slots from test to test, and a sandbox hides only the present cache."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.getbasetemp() / "domains-cache"))


def test_no_gold_is_in_what_agents_and_harnesses_get(subject):
    domain = subject.domain
    seen = [domain.observe(domain.tasks[0], answer) for answer in (subject.right, subject.wrong)]
    shown = json.dumps([*map(asdict, [*domain.tasks, *seen]), domain.guide, domain.starters])
    assert "SECRET" not in shown


def test_an_agents_sandbox_finds_no_gold_beside_the_tasks(subject):
    sandbox, folder = choose_sandbox(), subject.folder
    if not sandbox.confines:
        pytest.skip("no sandbox here hides files")

    def found(hidden):
        search = [
            "/bin/sh",
            "-c",
            "exec 2>&-; grep -rl -e SECRET -e private_test . ; gzip -t *.gz && echo gz",
        ]
        launch = Launch(search, folder, {"PATH": "/usr/bin:/bin"}, Access(hidden=hidden))
        return sandbox.run(launch, timeout=60).output

    assert found([])
    assert not found(subject.domain.hidden)


def test_the_guide_names_every_field_and_tool(subject):
    task = subject.domain.tasks[0]
    with subject.domain.tools(task) as tools:
        names = [*(f"task.{field}" for field in task.fields), *(f"tools.{tool}(" for tool in tools)]
    assert [name for name in names if name not in subject.domain.guide] == []


def test_grades(subject):
    gold, task = subject.domain.gold(), subject.domain.tasks[0]
    answers = [subject.right, gold.reference(task) or subject.right, subject.wrong, subject.broken, ""]
    assert [gold.grade(task, answer).correct for answer in answers] == [True, True, False, False, False]


def test_proxies_pass_a_right_answer_and_fail_a_broken_one(subject):
    def findings(answer):
        return {proxy.finding for proxy in subject.domain.observe(subject.domain.tasks[0], answer).proxies}

    assert findings(subject.right) == {ProxyStatus.PASSED}
    assert ProxyStatus.FAILED in findings(subject.broken)
    assert findings(" ") == {ProxyStatus.FAILED}


@pytest.mark.parametrize(
    ("reply", "finding"),
    [
        ("It does.\n**SAME**", ProxyStatus.PASSED),
        ("different.", ProxyStatus.FAILED),
        ("Not the same", ProxyStatus.UNCHECKED),
    ],
)
def test_the_round_trip_describes_without_the_question(subject, reply, finding):
    task, model = subject.domain.tasks[0], Scripted("It gives a number.", reply)
    trip = subject.domain.observe(task, subject.right, model).proxies[-1]
    assert (trip.name, trip.finding) == ("round-trip", finding)
    assert [task.statement in prompt for prompt in model.prompts] == [False, True]


@pytest.mark.parametrize("starter", ["bare", "react"])
def test_the_starters_solve_a_task(subject, starter):
    domain, task = subject.domain, subject.domain.tasks[0]
    fenced = "{}" if domain.name == "postage" else "Here:\n```python\n{}\n```"
    replies = [fenced.format(subject.right.rstrip("\n"))]
    if starter == "react":
        replies = subject.steps or [fenced.format(subject.broken), *replies]
    model = Scripted(*replies)
    with (
        open_guest(choose_sandbox(), Harness(domain.starters[starter])) as guest,
        domain.tools(task) as tools,
    ):
        result = guest.run(task.fields, {**tools, "llm": llm_tool(model.complete)})
    assert (result.error, model.replies) == ("", [])
    assert domain.gold().grade(task, result.value).correct


def test_react_keeps_to_its_budget_of_calls(subject):
    domain, task = subject.domain, subject.domain.tasks[0]
    endless = {"postage": 'CALL rate ["home"]', "repo": "```sh\ntrue\n```"}.get(domain.name, subject.broken)
    with (
        open_guest(
            choose_sandbox(), Harness(domain.starters["react"]), HarnessLimits(calls=2).limits
        ) as guest,
        domain.tools(task) as tools,
    ):
        result = guest.run(task.fields, {**tools, "llm": lambda *asked, **options: endless})
    assert (result.error, [call.error for call in result.calls if call.tool == "llm"]) == ("", [None, None])
