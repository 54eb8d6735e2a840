"""`jumar demo evolve`."""

from pathlib import Path

from jumar.cli.evolve import screen
from jumar.cli.screen import coloured_diff, finish, plain, progress, say
from jumar.evolve import runs
from jumar.evolve.demo import demo_plan
from jumar.evolve.events import START
from jumar.evolve.history import Evolution
from jumar.project import Project
from jumar.sandbox import choose_sandbox

INTRODUCTION = (
    "The solver, the proposer and the judge are scripts, so this shows the loop and nothing about models.\n"
    "The sandbox, the queries, the audit and the scores are real."
)


def show_demo(root: Path, as_json: bool) -> None:
    say(f"A small library's database and twelve questions are in {root}.", stderr=as_json)
    say(plain(INTRODUCTION, "italic"), "", stderr=as_json)
    with demo_plan(root) as plan, Project.open(root) as project:
        # No model wrote any of this code, so it may run where nothing can confine it.
        plan = plan.model_copy(update={"unconfined": not choose_sandbox().confines})
        with progress(screen.describe) as watch:
            result = runs.evolve(project, plan, watch)
        past = Evolution.open(project.store, result.run)
        change = coloured_diff(past.diff(past.harness, START))
    result = result.model_copy(update={"details": result.details | {"scripted": True}})
    hint = f"To look around: cd {root}, then `jumar evolve show`."
    finish(result, as_json, lambda _: [*screen.summary(result), "", change, "", hint])
