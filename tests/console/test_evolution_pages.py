"""The pages of an evolution, with a scripted solver and scripted agents."""

import re

import pytest

from jumar.agents.protocol import Choose, Reply
from jumar.console.report import report
from jumar.evolve import method
from jumar.evolve.plan import ScoringJob
from jumar.runs import lifecycle
from jumar.usage import Usage
from support.contrast import assert_readable
from support.domains import write_lines
from support.evolution import CAREFUL, CARELESS, Scripted, choose, project_in, solver, stream
from support.model_server import QUOTA_SPENT, ModelServer
from support.pages import Reader, as_read, missing

CRASHES = (
    "def solve(task, tools):\n"
    "    assert ' 3 ' not in task.question, 'TRACE' + 'BACK'\n"
    "    return tools.llm(task.question)\n"
)
PROBE = "def solve(task, tools):\n    return 'probed ' + ' '.join(task.answers)\n"
GRADED = (
    'FIELDS = ["text"]\nGOLD = ["reply"]\ndef grade(task, answer): return len(answer) / len(task.reply)\n'
)
PROGRAM = "def solve(task, tools):\n    return tools.llm(open('prompt.txt').read() + task.text)\n"


@pytest.fixture
def project(tmp_path):
    with project_in(tmp_path / "project") as project:
        yield project


def options(page):
    return re.findall(r"<option[^>]*>(.*?)</option>", page)


def test_an_evolution_is_shown_as_it_runs_stops_and_is_rolled_back(project):
    reader, seen, sources = Reader(project), {}, iter([CAREFUL, CARELESS])
    (project.root / "own.py").write_text(CRASHES)

    def overview():
        return reader.get(f"/runs/{project.find_run().id}")

    def propose(request, workspace):
        seen[request.revision] = overview()
        return next(sources)

    def judge(request, workspace):
        if request.revision == 2:
            seen[2] = overview()
            return (workspace / "probe.py").write_text(PROBE) and None
        return choose(workspace, "careful" if request.revision == 3 else "careless")

    def out_of_quota(call):
        return QUOTA_SPENT if "number 2 " in call.prompt else solver(call)

    held_out = stream(project.root, 1, name="held.jsonl", first=7)
    with ModelServer(out_of_quota) as server:
        start = str(project.root / "own.py")
        result, _ = project.evolve(server, Scripted(propose, judge), harness=start, held_out=held_out)
        assert not missing(seen[1], "In batch 1 of 2", "12%", "Now: round 1 of 1, 0 of 1 done", "✓ Observe")
        assert 'aria-current="step">Judge<' in seen[2]
        assert not missing(overview(), "Stopped in batch 2 of 2", "50%", "Spent so far", "Not measured")
        server.script = solver
        project.resume(result.run)

    page = overview()
    assert as_read(page).index("What to expect on new tasks") < as_read(page).index("Lineage")
    assert not missing(page, "Right on new tasks 50% against 0% for h0", "+50 points Within chance")
    assert not missing(page, "h1 itself 2/2", "Tasks that h1 crashed on 0 of 4 against 1 of 4 for h0")
    assert not missing(page, "Batch 2 h2 rolled back h1 2/2 0/2 2/2 1 by h0", "h2 ↩")
    assert options(page) == ["h0"]

    second = reader.follow(page, "Batch 2")
    assert not missing(
        second, "Task h0 baseline h1 incumbent h2 ★ winner", "By gold 0/2 2/2 0/2 Crashed 1 0 0"
    )
    assert not missing(
        reader.follow(second, "h2"), "Harness h2 rolled back", "Batch 2 ★ winner 0/2 0", "def solve("
    )
    assert "TRACEBACK" in reader.follow(second, "exception ✗")
    first = reader.follow(page, "Batch 1")
    assert "probed h0 h1" in reader.follow(first, "probe-1")
    assert not missing(reader.follow(first, "Call 2"), "'probed '", "Prompt")

    shared = report(project)
    assert not missing(shared, "What to expect on new tasks", "Candidates by task", "exception ✗")
    assert [part for part in ("TRACEBACK", "SELECT", "probed", "title=") if part in shared] == []

    method.roll_back(project, by="Ada")
    assert options(overview()) == ["(choose)", "h1"]
    assert not missing(overview(), "Roll forward to", "Ada went back to h0 after batch 2", "h1 ↩")


def test_a_folder_that_is_selected_on_unseen_tasks_and_graded_in_part(project, console, page):
    root, reader = project.root, Reader(project)
    (root / "app").mkdir()
    for name, text in {"graded.py": GRADED, "app/harness.py": PROGRAM, "app/prompt.txt": "Briefly: "}.items():
        (root / name).write_text(text)
    tasks = write_lines(root / "t.jsonl", [{"text": f"Ticket {n}", "reply": "GOLD"} for n in range(7)])

    def call(request, environment):
        (environment.files / "prompt.txt").write_text("In full: ")
        if request.revision == 1:
            (environment.files / "try.txt").write_text("all")
        return Reply(Choose(candidate="none") if request.role == "judge" else None, Usage(1, 900, 100, 0.25))

    agent = Scripted()
    agent.call = call
    with ModelServer(lambda call: "xyz" if "In full" in call.prompt else "x") as server:
        job = {"domain": str(root / "graded.py"), "tasks": tasks, "options": {}, "harness": str(root / "app")}
        result, past = project.evolve(server, agent, set_aside=3, trials=1, learn_from_labels=True, **job)
        scoring = job | {"harness": str(past.harness_file), "against": job["harness"], "unconfined": True}
        scored = lifecycle.start(project, method.SCORE, ScoringJob(solver=server.settings(), **scoring))

    overview = reader.get(f"/runs/{result.run}")
    assert not missing(overview, "Mean grade on new tasks 50% against 25%", "h1 itself 1.5/2", "$0.50")
    assert not missing(overview, "h1 on 3 unseen tasks won 1.5, lost 0 against h0, by gold")
    assert not missing(
        reader.follow(overview, "h1"), "prompt.txt", "In full", "2 text files", "after 1 trial"
    )
    assert not missing(reader.get(f"/runs/{scored.run}"), "Mean grade 75%", "A gain", "(p = 0.016)")
    assert "GOLD" not in report(project, result.run)

    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(console(root))
    page.get_by_role("link", name="Evolve a").click()
    for heading, onwards in [("Lineage", "Batch 1"), ("Against h0 on 3 unseen tasks", "A 0.25")]:
        page.get_by_role("heading", name=heading).wait_for()
        assert_readable(page)
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        page.get_by_role("link", name=onwards).first.click()
    page.get_by_role("heading", name="Answer 0.25").wait_for()
