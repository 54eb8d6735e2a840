"""`jumar demo evolve`."""

from pathlib import Path

from jumar.cli.screen import finish, progress, say
from jumar.evolve.demo import demo_plan
from jumar.evolve.events import START
from jumar.evolve.history import Evolution
from jumar.evolve.method import evolve
from jumar.project import Project
from jumar.runs.blocks import Diff, Span
from jumar.sandbox import choose_sandbox

INTRODUCTION = (
    "The solver, the proposer and the judge are scripts, so this shows the loop and nothing about models.\n"
    "The sandbox, the queries, the audit and the scores are real."
)


def show_demo(root: Path, as_json: bool) -> None:
    say(f"A small library's database, twelve questions and six unseen ones are in {root}.", stderr=as_json)
    say(Span(INTRODUCTION, "quiet"), "", stderr=as_json)
    with demo_plan(root) as plan, Project.open(root) as project:
        # No model wrote any of this code, so it may run where nothing can confine it.
        plan = plan.model_copy(update={"unconfined": not choose_sandbox().confines})
        with progress() as watch:
            result = evolve(project, plan, watch)
        past = Evolution.open(project.store, result.run)
        hint = f"To look around: cd {root}, then `jumar evolve show`."
        finish(project, result, as_json, "", Diff(past.diff(past.harness, START)), "", hint, scripted=True)
