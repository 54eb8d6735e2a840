"""`inbox` and `decide`: what needs a person."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NoReturn

import click

from jumar.cli.options import by_option, json_option, open_project, parsed_output
from jumar.cli.screen import finish, headline, print_json, progress, say
from jumar.runs.blocks import Block, Line, Span, Text
from jumar.runs.registry import method_of
from jumar.store import Decision, Lapsed, Result
from jumar.text import count
from jumar.verdict import Verdict

if TYPE_CHECKING:
    from jumar.project import Project

# Choice: what its text is for.
TEXTS = {
    "counterexample": "The general rule",
    "dismiss": "Why",
    "reject": "Why",
    "fail": "Why",
    "answer": "Your answer",
    "revise": "What to change",
}


@click.command()
@click.argument("decision", metavar="[ID]", required=False)
@json_option
def inbox(decision: str | None, as_json: bool) -> None:
    """List what waits for your decision, or show one in full."""
    project = open_project()
    pending = project.inbox()
    if decision:
        found = project.store.inbox.find(decision)
        print_json(found.as_json()) if as_json else say(*in_full(project, found))
    elif as_json:
        print_json([each.as_json() for each in pending])
    elif len(pending) == 1:
        say(*in_full(project, pending[0]))
    elif pending:
        say(*map(heading, pending), "", "`jumar inbox ID` shows one in full.")
    else:
        say("Nothing waits for you.")


@click.command()
@click.argument("decision", metavar="ID")
@click.argument("choice")
@click.option("--text", default="", help="The answer, the general rule, or your reason.")
@click.option("--expected", metavar="JSON", help="A counterexample's corrected output.")
@click.option("--raises", metavar="CLASS", help="The exception to expect, in place of an output.")
@click.option("--tempting", metavar="JSON", help="A wrong output that a hasty patch would give.")
@click.option("--resume", is_flag=True, help="Then go on with the run, and exit with its verdict.")
@by_option
@json_option
def decide(
    decision: str,
    choice: str,
    text: str,
    expected: str | None,
    raises: str | None,
    tempting: str | None,
    resume: bool,
    by: str | None,
    as_json: bool,
) -> None:
    """Make a decision. `jumar inbox` shows each one's choices."""
    corrected, project = parsed_output(expected, raises), open_project()
    wrong = parsed_output(tempting, flag="--tempting")
    made = project.decide(decision, choice, text=text, expected=corrected, tempting=wrong, by=by)
    if resume:
        say(f"Decided {made.id}: {choice}.", stderr=True)
        with progress() as watch:
            result = project.resume(made.run, watch=watch)
        finish_or_ask(project, result, as_json)
    if as_json:
        print_json({"id": made.id, "run": made.run, **(made.closed.model_dump() if made.closed else {})})
    else:
        report = project.report(made.run)
        finishes = choice == "approve" and method_of(report.run).applies
        command = f"jumar accept {made.run}" if finishes else report.resume_command
        say(f"Decided {made.id}: {choice}. Go on with `{command}`.")


def finish_or_ask(project: "Project", result: Result, as_json: bool, **more: object) -> NoReturn:
    """Do as `finish`. If the run is one that `accept` goes on with, show the decision that it waits for."""
    report, asked = project.report(result.run), result.details.get("decision")
    if not (asked and result.verdict is Verdict.ESCALATED and method_of(report.run).accepts):
        finish(project, result, as_json, **more)
    decision = project.store.inbox.find(asked)
    if as_json:
        finish(project, result, as_json, waiting=decision.as_json(), **more)
    say("", headline(result), *report.summary(), "", *list(in_full(project, decision))[2:])
    if others := len(project.store.inbox.pending()) - (not decision.closed):
        say("", f"`jumar inbox` lists {count(others, 'other decision')}.")
    raise click.exceptions.Exit(result.verdict.exit_code)


def heading(decision: Decision) -> Line:
    return Line("", [Span(f"{decision.id}  {decision.raised.kind}  ", "warning"), decision.raised.summary])


def laid_out(project: "Project", decision: Decision) -> Iterator[Block | Text]:
    """Yield the decision's heading and all that it takes to make it, with a blank line after each part."""
    for block in [heading(decision), *project.report(decision.run).decision(decision)]:
        yield from (block, "") if block else ()


def in_full(project: "Project", decision: Decision) -> Iterator[Block | Text]:
    """Yield the decision, then a command to copy for each choice, or else what became of it."""
    yield from laid_out(project, decision)
    run = project.find_run(decision.run)
    if answer := decision.answer:
        yield f"Decided by {answer.by}: {answer.choice}. {answer.text}".rstrip()
    elif isinstance(decision.closed, Lapsed):
        yield f"This has lapsed: {decision.closed.why}"
    elif meaning := method_of(run).accepting(decision):
        yield Span(f"jumar accept {decision.run}", "strong")
        yield Span(f"    {meaning}", "quiet")
    resume = " --resume" if method_of(run).accepts else ""
    open_case = decision.raised.kind == "failure" and "expected" not in decision.raised.details["case"]
    for choice, meaning in () if decision.closed else decision.meanings.items():
        text = f' --text "{TEXTS[choice].upper()}"' if choice in TEXTS else ""
        expected = " --expected JSON" if open_case and choice != "dismiss" else ""
        yield Span(f"jumar decide {decision.id} {choice}{text}{expected}{resume}", "strong")
        yield Span(f"    {meaning}", "quiet")
