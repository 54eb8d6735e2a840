"""The examples, the demo and the CatSynth benchmark, as their pages describe them."""

import runpy
import shutil

import pytest

from jumar.config import AgentSettings
from jumar.errors import Abstention
from jumar.project import Project
from jumar.sketch import Answer, Case, Roles, advance, holes, run_gate, try_case
from jumar.sketch.decisions.proposals import record_replies
from jumar.workspace.example import make_repository
from support.model_server import ModelServer
from support.repos import PROJECT, jumar
from support.sketches import Agreeable


def example(name, tmp_path):
    return Project.open(make_repository(tmp_path / name, PROJECT / "examples" / f"sketch-{name}", {}))


def gate(project, name):
    with run_gate(project.workshop.runner(), project.workshop.read(name)) as report:
        return report.summary()


def test_a_projections_prompts_are_replayed_with_no_model(tmp_path):
    with example("tickets", tmp_path) as project:
        assert [gate(project, "tickets")[key] for key in ("total", "replay", "compare")] == [2, 2, 2]
        prompt = project.root / "topic_prompt.txt"
        prompt.write_text("Be brief. " + prompt.read_text())
        with pytest.raises(Abstention, match="no recorded reply"):
            gate(project, "tickets")
        with ModelServer(lambda call: "outage" if "502" in call.prompt else "security") as server:
            record_replies(project.workshop, "tickets", Roles(runtime=server.settings()))
        assert gate(project, "tickets")["passed"] == 2
        assert len(project.workshop.read("tickets").inside("replies")) == 2


def test_replay_fails_an_output_whose_checked_fields_are_right(tmp_path):
    with example("tickets", tmp_path) as project:
        (project.root / "tickets.py").write_text("def route(**_): return {'topic': 'other', 'queue': 'bin'}")
        outcome = try_case(project.workshop, "tickets", Case(id="a", input={}, expected={"topic": "other"}))
    assert (outcome.compare, outcome.replay, outcome.passed) == (True, False, False)
    assert outcome.problems == ["replay: nobody reads the queue 'bin'"]


@pytest.mark.skipif(not shutil.which("node"), reason="node is not installed")
def test_holes_finds_the_hole_planted_in_the_javascript_example(tmp_path):
    with example("shipping", tmp_path) as project:
        context, root = project.workshop, project.root
        roles = Roles(developer=AgentSettings(command=(root / "developer.sh").read_text()))
        person = Agreeable(
            {"failure": [Answer("counterexample", "Tester", "A fragile parcel costs 250 more.")]}
        )
        assert advance(context, "shipping", root / "cases.csv", roles, person=person).verdict == "admitted"
        (hole,) = holes(context, "shipping", None, roles, projections=1, inputs=56).details["holes"]
        assert hole["input"] == {"grams": 0, "order_cents": 5000, "fragile": False}
        assert hole["outputs"] == [{"cents": 0}, {"cents": 400}]
        project.decide(
            hole["decision"], "counterexample", text="Exactly 5000 is free.", expected={"cents": 0}
        )
        assert advance(context, "shipping", None, roles, person=person).verdict == "admitted"
        assert "- Exactly 5000 is free." in context.read("shipping").text


def test_the_demo_needs_no_key(tmp_path):
    ran = jumar("demo", "sketch", "--json", "--folder", tmp_path / "demo", cwd=tmp_path)
    assert (ran.code, ran.json["passed"], ran.json["total"]) == (0, 4, 4)
    assert "must change" in ran.err


def test_catsynth_goes_through_the_whole_loop(shared_data, tmp_path):
    found = runpy.run_path(PROJECT / "benchmarks/catsynth/run.py")["run"](shared_data / "catsynth", tmp_path)
    assert (found["verdict"], found["visible"]) == ("admitted", [15, 15])
    assert found["enforced_with_no_model"] == found["visible"]
