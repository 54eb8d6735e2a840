"""`demo sketch`."""

from pathlib import Path

from jumar import sketch
from jumar.cli.inbox import heading, laid_out
from jumar.cli.screen import Describer, finish, headline, say
from jumar.project import Project
from jumar.runs.blocks import Span
from jumar.sketch import demo
from jumar.store.inbox import Decided, Decision, Raised
from jumar.store.ledger import Event
from jumar.store.runs import Note


def show_demo(folder: Path, as_json: bool) -> None:
    describe = Describer()

    def watch(news: Event | Note) -> None:
        if not isinstance(news, Note | Raised | Decided) and (line := describe(news)):
            say(line, stderr=as_json)

    def decide(decision: Decision) -> sketch.Answer:
        answer = demo.decide(decision)
        shown = [heading(decision)] if decision.raised.kind == "review" else laid_out(project, decision)
        say("", *shown, Span(f"> {answer.choice}", "strong"), "", stderr=as_json)
        return answer

    root = demo.set_up(folder)
    say(f"A sketch of one rule, four cases and no code are in {root}.", stderr=as_json)
    say(Span(demo.INTRODUCTION, "quiet"), "", stderr=as_json)
    with Project.open(root) as project:
        context, roles = project.workshop, demo.roles()
        learned = sketch.advance(context, demo.NAME, root / "cases.jsonl", roles, person=decide, watch=watch)
        say("", headline(learned), "", "Now new code is written from the sketch alone.", stderr=as_json)
        result = sketch.regenerate(context, demo.NAME, roles, watch=watch) if learned.final else learned
        tries = [f"  cd {root}", *(f"  jumar sketch {verb} {demo.NAME}" for verb in ("why", "gate", "audit"))]
        finish(project, result, as_json, "", "To look around:", *tries, folder=str(root), scripted=True)
