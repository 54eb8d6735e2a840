"""`demo sketch`: a bundled project, with a scripted Developer and scripted decisions."""

from pathlib import Path

from jumar import AgentSettings, Project, sketch
from jumar.cli.inbox import heading, laid_out
from jumar.cli.screen import Describer, finish, headline, say
from jumar.runs.blocks import Span
from jumar.store import Decided, Decision, Event, Note, Raised
from jumar.workspace.example import make_repository

_FILES = Path(sketch.__file__).with_name("demo")
_NAME = "late-fees"
_CHOICES = {"failure": "counterexample", "sketch-change": "approve", "review": "pass"}
_INTRODUCTION = (
    "The Developer is a script, not a model, and the decisions are scripted too.\n"
    "It first tries to patch the one failing case, as agents do."
)


def show_demo(folder: Path, as_json: bool) -> None:
    describe = Describer()

    def watch(news: Event | Note) -> None:
        if not isinstance(news, Note | Raised | Decided) and (line := describe(news)):
            say(line, stderr=as_json)

    def decide(decision: Decision) -> sketch.Answer:
        answer = sketch.Answer(_CHOICES[decision.raised.kind], "the demo")
        shown = [heading(decision)] if decision.raised.kind == "review" else laid_out(project, decision)
        say("", *shown, Span(f"> {answer.choice}", "strong"), "", stderr=as_json)
        return answer

    root = make_repository(folder, _FILES / "project", {})
    say(f"A sketch of one rule, four cases and no code are in {root}.", stderr=as_json)
    say(Span(_INTRODUCTION, "quiet"), "", stderr=as_json)
    with Project.open(root) as project:
        context = project.workshop
        roles = sketch.Roles(developer=AgentSettings(command=(_FILES / "developer.sh").read_text()))
        learned = sketch.advance(context, _NAME, root / "cases.jsonl", roles, person=decide, watch=watch)
        say("", headline(learned), "", "Now new code is written from the sketch alone.", stderr=as_json)
        result = sketch.regenerate(context, _NAME, roles, watch=watch) if learned.final else learned
        tries = [f"  cd {root}", *(f"  jumar sketch {verb} {_NAME}" for verb in ("why", "gate", "audit"))]
        finish(project, result, as_json, "", "To look around:", *tries, folder=str(root), scripted=True)
