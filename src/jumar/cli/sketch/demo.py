"""`demo sketch`."""

from pathlib import Path

from jumar import sketch
from jumar.cli.screen import finish, headline, plain, say
from jumar.cli.sketch import deciding, telling
from jumar.project import Project
from jumar.sketch import demo
from jumar.sketch.decisions.approvals import Answer
from jumar.store.inbox import Decision
from jumar.store.ledger import Event
from jumar.store.runs import Note


def show_demo(folder: Path, as_json: bool) -> None:
    def watch(news: Event | Note) -> None:
        if isinstance(news, Event) and (line := telling.describe(news)):
            say(line, stderr=as_json)

    def decide(decision: Decision) -> Answer:
        answer = demo.decide(decision)
        shown = list(deciding.laid_out(decision))
        shown = shown[:1] if decision.raised.kind == "review" else [*shown, ""]
        say("", *shown, plain(f"> {answer.choice}", "bold"), "", stderr=as_json)
        return answer

    root = demo.set_up(folder)
    say(f"A sketch of one rule, four cases and no code are in {root}.", stderr=as_json)
    say(plain(demo.INTRODUCTION, "italic"), "", stderr=as_json)
    with Project.open(root) as project:
        context, roles = project.workshop, demo.roles()
        learned = sketch.advance(context, demo.NAME, root / "cases.jsonl", roles, person=decide, watch=watch)
        say("", headline(learned), "", "Now new code is written from the sketch alone.", stderr=as_json)
        result = sketch.regenerate(context, demo.NAME, roles, watch=watch) if learned.final else learned
    tries = [f"  cd {root}", *(f"  jumar sketch {verb} {demo.NAME}" for verb in ("why", "gate", "audit"))]
    details = result.details | {"folder": str(root), "scripted": True}
    finish(result.model_copy(update={"details": details}), as_json, lambda _: ["", "To look around:", *tries])
