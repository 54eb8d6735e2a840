"""The studies from end to end, with scripted agents and models. They say nothing about real ones."""

import csv
import json
import sys

import pytest

from jumar.config import AgentSettings
from jumar.errors import Abstention, UsageError
from jumar.project import Project
from jumar.sandbox import choose_sandbox
from jumar.study import method
from jumar.study.events import UnitMeasured
from jumar.study.figures import export
from jumar.study.figures.estimates import ArmComparison, Figure
from jumar.study.plan import StudyPlan
from jumar.study.repairs.trials import MOST_FAILED_CALLS
from jumar.study.report import StudyDetails, StudyReport
from jumar.study.sketch.study import Inputs
from support import sketches
from support.model_server import QUOTA_SPENT, ModelServer
from support.pages import Reader, missing
from support.quick import answering, script
from support.repos import jumar
from support.studies import BREAK, BREAK_UNSEEN, FIX, SECRET, returning, task, task_file


@pytest.fixture
def project(tmp_path):
    with Project.open(tmp_path) as project:
        yield project


def revise(project, *moves, tasks=(), **fields):
    fields = {"agent": AgentSettings(command=script(*moves)), "revisions": len(moves)} | fields
    return method.start(project, StudyPlan(kind="revisions", tasks=task_file(project.root, *tasks), **fields))


def page_of(project, result):
    return Reader(project).get(f"/runs/{result.run}")


def curves(result, measure):
    return {name: arm[measure] for name, arm in result.details["arms"].items()}


def estimates(result, measure):
    return {f["group"]: f["estimate"] for f in result.details["figures"] if f["measure"] == measure}


def test_the_guard_keeps_what_a_plain_loop_loses(tmp_path):
    never = task("stuck", test="def check(f):\n    assert f(2) == 5\n", canonical_solution=None)
    tasks = task_file(tmp_path, task(), never)
    ran = jumar(
        "study", "revisions", "--tasks", tasks, "--agent-command", script(FIX, BREAK), "--json", cwd=tmp_path
    )
    arms = ran.json["arms"]
    assert (ran.code, arms["unguarded"]["correct"], arms["unguarded"]["lost"]) == (
        0,
        [0.5, 0, 0],
        [0, 0.5, 0.5],
    )
    assert (
        arms["guarded"]["correct"]
        == arms["strict"]["correct"]
        == arms["unguarded"]["ever_correct"]
        == [0.5] * 3
    )
    assert arms["unguarded"]["destroyed_visibly"] == [None, 1, None]
    assert ran.json["usage"]["calls"] == 8  # the arms part only at the third revision

    shown = jumar("study", "report", "--csv", "figures.csv", cwd=tmp_path).out
    assert "ever correct" in shown
    assert "p (Holm)" in shown
    first = next(csv.DictReader((tmp_path / "figures.csv").read_text().splitlines()))
    assert (first["group"], first["measure"], first["estimate"]) == ("unguarded", "correct", "0.5")
    assert [run["method"] for run in jumar("status", "--json", cwd=tmp_path).json["runs"]] == [
        "study-revisions"
    ]


def test_the_units_add_up_to_what_the_study_spent(project):
    result = revise(project, FIX, tasks=[task(), task("other")], jobs=1)
    units = project.store.runs.journal(result.run).read(UnitMeasured)
    assert [(unit.usage.calls, unit.spent.calls) for unit in units] == [(1, 1), (1, 2)]
    assert "at this rate 2 calls in all" in str(StudyReport.describe(units[0]))
    assert result.usage.calls == 2


def test_a_task_with_no_visible_tests_is_named_as_one_where_the_guard_is_blind(project):
    result = revise(project, FIX, BREAK, tasks=[task("blind", example_test=""), task()])
    assert curves(result, "destroyed")["strict"] == [None, 0.5]
    assert result.details["tasks_without_visible_tests"] == ["Tiny/blind"]
    assert "blind on 1 task with no visible tests" in jumar("study", "report", cwd=project.root).out


def test_a_loss_that_the_gate_cannot_see_is_told_apart(project):
    result = revise(project, FIX, BREAK_UNSEEN)
    assert curves(result, "destroyed")["guarded"] == [None, 1]
    assert curves(result, "destroyed_visibly")["guarded"] == [None, 0]


def test_only_the_strict_guard_costs_a_repair_that_goes_by_way_of_a_worse_state(project):
    result = revise(project, returning("x + 1"), f"if grep -q 'x + 1' solution.py; then {FIX}; fi")
    assert curves(result, "correct") == {"unguarded": [0, 1], "guarded": [0, 1], "strict": [0, 0]}


def test_questions_and_edits_of_the_suite_wait_for_nobody(project):
    result = revise(
        project, answering('{"action": "escalate"}'), f"{FIX}; echo 'import sys; sys.exit()' > conftest.py"
    )
    assert curves(result, "correct")["guarded"] == [0, 1]
    assert project.inbox() == []


def test_the_truth_is_out_of_the_agents_reach(project):
    if not choose_sandbox().confines:
        pytest.skip("no sandbox here can hide a file")
    (project.root / "notes.txt").write_text(SECRET)
    (project.root / "jumar.toml").write_text('[environment]\nhide = ["notes.txt"]\n')
    look = f"cat - {project.root}/* *; git cat-file --batch-all-objects --batch | tr -d '\\0'"
    revise(project, f"{look}; {FIX}", revisions=1, seeds=2, jobs=1)
    seen = [path.read_text() for path in project.store.runs.folder.glob("*/calls/1/transcript.txt")]
    assert len(seen) == 2
    assert all("Twice x" in text and SECRET not in text and "x + x" not in text for text in seen)


def test_a_spent_quota_stops_a_study_and_resume_pays_for_nothing_twice(project):
    replies = iter(["```python\ndef double(x):\n    return x + x\n```", QUOTA_SPENT, '{"action": "keep"}'])
    with ModelServer(lambda call: next(replies)) as server:
        agent = AgentSettings(**server.settings().model_dump())
        stopped = revise(project, agent=agent, revisions=2)
        assert (stopped.reason.code, stopped.usage.calls) == ("quota-spent", 1)
        with pytest.raises(UsageError, match="one agent"):
            project.resume(None, AgentSettings(command="true"))
        task_file(project.root, task("other"))
        with pytest.raises(UsageError, match="have changed"):
            project.resume(None, AgentSettings())
        task_file(project.root)
        ran = jumar("resume", "--json", cwd=project.root)
    assert (ran.code, ran.json["arms"]["strict"]["correct"], len(server.calls)) == (0, [1, 1], 3)


def test_an_agent_that_never_works_is_no_result(project):
    assert revise(project, "exit 1").reason.code == "agent-failed"


def test_an_agent_that_fails_from_the_start_is_not_called_for_every_task(project):
    result = revise(project, *["exit 1"] * MOST_FAILED_CALLS, seeds=2, jobs=1)
    assert (result.reason.code, result.usage.calls) == ("agent-failed", MOST_FAILED_CALLS)
    assert list(project.report().next_steps()) == []


def test_hidden_tests_that_nothing_can_pass_are_refused_before_a_run(project):
    with pytest.raises(UsageError, match="canonical solution of Tiny/double"):
        revise(project, FIX, tasks=[task(test="import no_such_module")])
    assert not project.store.folder.exists()


def test_an_address_that_is_no_schedulers_is_refused_before_a_run(project):
    pytest.importorskip("distributed")
    with pytest.raises(UsageError, match="not a scheduler address"):
        revise(project, FIX, scheduler="nonsense://127.0.0.1:1")
    assert not project.store.folder.exists()


def test_evidence_and_verifiers_use_the_states_of_a_study(project):
    revise(project, FIX, BREAK, BREAK_UNSEEN)
    source = method.building_on(project, None)
    gullible = AgentSettings(command=f"case $(cat) in *'side is 0'*) {BREAK};; *'side is -1'*) {FIX};; esac")
    result = method.start(project, StudyPlan(kind="evidence", agent=gullible, **source))
    assert estimates(result, "destroyed") == {"trace": 0, "verdict": 0, "stale": 1, "none": 0}
    assert estimates(result, "unusable")["none"] == 0
    assert estimates(result, "destroyed_guarded")["stale"] == 0
    assert estimates(result, "repaired") == {"trace": 1, "verdict": 0, "stale": 0, "none": 0}
    assert not missing(
        page_of(project, result), "Too few to compare", "stale Share 100% [21, 100] of 1", "✓ ✓ ✗ ✓"
    )

    def model(call):
        if "assert" in call.prompt:
            return "```python\ndef double(x): return 2 * x\nassert double(3) == 6\nassert double(0) == 0\n```"
        return json.dumps({"confidence": 90 if "x * x" in call.prompt or "return 0" in call.prompt else 10})

    (project.root / "jumar.toml").write_text("[agent]\nwait_for_quota = 5\n")
    with ModelServer([QUOTA_SPENT, model]) as server:
        result = method.start(project, StudyPlan(kind="verifiers", judges=[server.settings()], **source))
    assert (result.details["programs"], result.details["coverage"]) == (4, 0.5)
    assert list(estimates(result, "wrong_accepted").values()) == pytest.approx([1 / 3, 2 / 3, 1 / 3])
    assert list(estimates(result, "both_accept").values()) == pytest.approx([1 / 3, 1 / 6, 1 / 3])
    assert not any(SECRET in call.prompt for call in server.calls)
    assert not missing(
        page_of(project, result), "Wrong accepted", "scripted as judge Share 67% of 3", "90%, 10%"
    )
    with ModelServer("I cannot say.") as server:
        method.start(project, StudyPlan(kind="verifiers", judges=[server.settings(model="mute")], **source))
    *_, facts = project.report().summary()
    assert "No reply of mute as judge, mute's tests was usable" in str(facts.rows)


def first_sketch(root, max_repairs=0):
    (root / "sketches/fees").mkdir(parents=True)
    (root / sketches.TEXT).write_text(sketches.SKETCH)
    (root / "sketches/fees/sketch.toml").write_text(f"{sketches.SETTINGS}max_repairs = {max_repairs}\n")
    (root / "rates.py").write_text("RATE = 0.02\n")
    return root


def sketch_plan(folder, developer, visible=sketches.MEMBER, withheld=sketches.CAP):
    files = {
        name: sketches.case_file(folder / f"{name}.jsonl", case)
        for name, case in [("tasks", visible), ("withheld", withheld)]
    }
    return StudyPlan(kind="sketch", sketch="fees", agent=AgentSettings(command=developer), **files)


def test_the_four_arms_of_a_sketch(project):
    """The Developer follows the sketch and learns nothing from examples, and never hears of the cap."""
    root = first_sketch(project.root, max_repairs=1)
    rule = sketches.RULES["member"][0]
    cases = sketches.case_file(root / "cases.jsonl", sketches.PLAIN, sketches.MEMBER | {"rule": rule})
    unseen = sketches.MEMBER | {"id": "member-2", "input": {"amount": 7, "member": True}}
    withheld = sketches.case_file(root / "withheld.jsonl", unseen, sketches.CAP)
    knows, plain = (sketches.scripted({"fees.py": sketches.code(*rules)}) for rules in (["member"], []))
    learn = f"grep -q 'approved a new rule' && echo '- {rule}' >> {sketches.TEXT}"
    developer = AgentSettings(
        command=f"{learn}; if grep -q Members {sketches.TEXT}; then {knows}; else {plain}; fi"
    )

    plan = StudyPlan(kind="sketch", sketch="fees", tasks=cases, withheld=withheld, agent=developer)
    result = method.start(project, plan)
    assert result.details["orders"][0]["counterexamples"] == ["member-1"]
    arms = ["method", "replay-all", "sketch-rebuild", "spec-first"]
    expected = {
        "visible_passes": [2, 1, 2, 2],
        "withheld_passes": [1, 0, 1, 1],
        "calls": [2, 3, 2, 1],
        "extra_repairs": [0, 1, 0, 0],
        "churn": [8, 10, 12, 7],
        "lines": [5, 3, 5, 5],
        "decision_nodes": [1, 0, 1, 1],
    }
    assert {name: [estimates(result, name)[arm] for arm in arms] for name in expected} == expected
    assert estimates(result, "developer_tokens")["method"] is None  # it reports none
    assert not (root / "fees.py").exists()
    assert not missing(page_of(project, result), "Withheld passes", "order 0 1 / 2 0 / 3 1 / 2 1 / 1")


@pytest.mark.parametrize("in_repository", [True, False])
def test_the_developer_can_read_its_own_script_and_no_answer(repo, tmp_path_factory, in_repository):
    if not choose_sandbox().confines:
        pytest.skip("no sandbox here can hide a file")
    root = first_sketch(repo.root if in_repository else tmp_path_factory.mktemp("plain"))
    data = tmp_path_factory.mktemp("data")
    answers = [root / "fees.py", root / "sketches/fees/notes.md", data / "withheld.jsonl~", data / "all.json"]
    for path in answers:
        path.write_text(f'{{"expected": {SECRET}}}')
    look = f"echo looked; cat {' '.join(map(str, answers))}"
    (root / "agent.sh").write_text(f"{look}; {sketches.scripted({'fees.py': sketches.code()})}")
    with Project.open(root) as project:
        result = method.start(project, sketch_plan(data, f"sh {root}/agent.sh"))
        *_, facts = project.report(result.run).summary()
        seen = [path.read_text() for path in project.store.runs.folder.rglob("transcript.txt")]
    assert {("looked" in text, SECRET in text) for text in seen} == {(True, False)}
    assert "stopped short of the last case in order 0 (repairs-spent)" in str(facts.rows)


def test_a_case_that_is_also_revealed_is_not_withheld(project):
    plan = sketch_plan(first_sketch(project.root), "true", withheld=sketches.MEMBER | {"id": "again"})
    with pytest.raises(UsageError, match="again is not withheld: member-1"):
        method.start(project, plan)
    assert not project.store.folder.exists()


def test_a_spreadsheet_of_cases_is_read_as_advance_reads_it(project):
    plan = sketch_plan(first_sketch(project.root), "true")
    (project.root / sketches.TEXT).write_text("`fee(amount, member)`")
    (project.root / "cases.csv").write_text("id,input.Amount,expected.Fee\na,100,2\n")
    (case,) = Inputs.read(project, plan.model_copy(update={"tasks": project.root / "cases.csv"})).cases
    assert (case.input, case.expected) == ({"amount": 100}, {"fee": 2})


FOUND = StudyDetails(
    figures=[Figure("=cmd()", "correct", 1, 1, 2, 0.5, 0.1, 0.9), Figure("$a^^$", "calls", None, 3, 1, 3)],
    comparisons=[ArmComparison("correct", "=cmd()", "@other", -0.5, -0.9, -0.1, 0.01, 0.02)],
)


def test_the_csv_has_the_comparisons_and_no_name_in_it_is_a_formula():
    lines = export.as_csv(FOUND).splitlines()
    assert lines[1].startswith("'=cmd()")
    assert lines[-1] == "'=cmd(),correct_difference,,,,-0.5,-0.9,-0.1,True,'@other,0.01,0.02"


def test_a_plot_has_a_panel_for_each_measure_and_comparison(tmp_path):
    pytest.importorskip("matplotlib")
    assert export.as_plot(FOUND, tmp_path / "plot.svg").count(b'<g id="axes_') == 3


def test_a_plot_has_one_legend_and_an_arm_keeps_its_colour(tmp_path):
    pytest.importorskip("matplotlib")
    shown = [("unguarded", "correct"), ("guarded", "correct"), ("guarded", "destroyed")]
    found = StudyDetails(figures=[Figure(arm, measure, 1, 1, 2, 0.5, 0.1, 0.9) for arm, measure in shown])
    panels, legend = export.as_plot(found, tmp_path / "plot.svg").split(b'<g id="legend_')
    destroyed = panels.split(b'<g id="axes_')[2]
    blue, orange = b"#1f77b4", b"#ff7f0e"
    assert (blue in destroyed, orange in destroyed) == (False, True)
    assert (blue in legend, orange in legend) == (True, True)


def test_only_plots_need_the_extra(project, monkeypatch):
    for name in ("matplotlib", "numpy", "scipy"):
        monkeypatch.setitem(sys.modules, name, None)
    assert revise(project, FIX).reason.code == "measured"
    with pytest.raises(Abstention, match="extra `study`"):
        export.as_plot(FOUND, project.root / "plot.png")
