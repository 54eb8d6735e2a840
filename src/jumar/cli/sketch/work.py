"""The sketch commands that call the Developer or change what is in force."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from pydantic import ValidationError

from jumar import sketch
from jumar.cli.inbox import in_full
from jumar.cli.options import COUNT, by_option, json_option, open_project, parsed_json
from jumar.cli.screen import finish, print_json, progress, say
from jumar.cli.sketch.deciding import Terminal
from jumar.cli.sketch.options import cases_option, name_argument, role_options
from jumar.config import Caps
from jumar.errors import UsageError, explain
from jumar.sketch.cases.case import digest
from jumar.sketch.events import Roles
from jumar.sketch.report import outcome_table
from jumar.verdict import Verdict

if TYPE_CHECKING:
    from jumar.project import Project


@click.command()
@name_argument
@click.option(
    "--projection", multiple=True, metavar="PATH", help="A file that the Developer writes. Repeatable."
)
@click.option(
    "--anchor", "anchors", multiple=True, metavar="PATH", help="A file that it must keep. Repeatable."
)
@click.option("--entry", metavar="MODULE:FUNCTION", help="The Python function that takes a case.")
@click.option("--command", metavar="CMD", help="Or any program: a JSON line in, a JSON line out.")
@json_option
def init(name: str, as_json: bool, **settings: Any) -> None:
    """Start a sketch in sketches/NAME."""
    from jumar.sketch.spec.starter import init as start

    root = open_project().repository.root
    text, config = (str(path.relative_to(root)) for path in start(root, name, **settings))
    if as_json:
        print_json({"sketch": name, "files": [text, config]})
        return
    say(
        f"Wrote {text} and {config}.",
        "Fill in the sketch, and put cases in a file, one to a line:",
        '  {"id": "small", "input": {"amount": 10}, "expected": {"fee": 1}}',
        f"Then: jumar sketch advance {name} --cases cases.jsonl --agent NAME",
    )


@click.command()
@name_argument
@cases_option
@role_options("developer", "reviewer", "oracle", "runtime")
@json_option
def advance(
    project: "Project", name: str, cases: Path | None, roles: Roles, caps: Caps, as_json: bool
) -> None:
    """Go on until every case passes or a person is needed.

    Each accepted generation is written to the work tree, uncommitted.
    """
    at_terminal = not as_json and sys.stdin.isatty() and sys.stdout.isatty()
    with Terminal(project) as terminal:
        person = terminal.decide if at_terminal else None
        result = sketch.advance(
            project.workshop, name, cases, roles, person=person, caps=caps, watch=terminal.watch
        )
    finish(project, result, as_json)


@click.command()
@name_argument
@click.option("--input", "given", required=True, metavar="JSON", help="The input's fields.")
@click.option("--expected", metavar="JSON", help="The right output. Without it, a person is asked.")
@click.option("--id", "identity", metavar="ID", help="A name for the case.")
@click.option("--dry-run", is_flag=True, help="Only show what the projection gives.")
@role_options("runtime")
@json_option
def add(
    project: "Project",
    name: str,
    given: str,
    expected: str | None,
    identity: str | None,
    dry_run: bool,
    roles: Roles,
    as_json: bool,
) -> None:
    """Try one case, and bring it to the inbox unless it passes."""
    case, decision = _case(identity, given, expected), None
    if dry_run:
        outcome = sketch.try_case(project.workshop, name, case, roles)
    else:
        proposal = sketch.propose(project.workshop, name, case, "command line", roles)
        outcome, decision = proposal.outcome, proposal.decision
    if as_json:
        print_json(outcome.as_json() | {"decision": decision and decision.id})
    elif decision:
        say(*in_full(project, decision))
    else:
        say(
            outcome_table(case, outcome.output),
            *outcome.problems,
            *(["It passes."] if outcome.passed else []),
        )
    verdict = Verdict.ESCALATED if decision else Verdict.REJECTED if outcome.problems else Verdict.ADMITTED
    raise click.exceptions.Exit(verdict.exit_code)


@click.command()
@name_argument
@role_options("developer", "reviewer", "runtime")
@click.option("--apply", is_flag=True, help="Replace the projection, if the new one has lost nothing.")
@json_option
def regenerate(project: "Project", name: str, roles: Roles, caps: Caps, apply: bool, as_json: bool) -> None:
    """Make the code anew from the sketch alone, and name the rules that were lost."""
    with progress() as watch:
        result = sketch.regenerate(project.workshop, name, roles, apply=apply, caps=caps, watch=watch)
    finish(project, result, as_json)


@click.command()
@name_argument
@cases_option
@role_options("developer", "runtime")
@click.option(
    "--projections",
    type=click.IntRange(1, 20),
    default=3,
    metavar="N",
    help="How many to make.  [default: 3]",
)
@click.option(
    "--inputs", type=COUNT, default=500, metavar="N", help="How many variations to try.  [default: 500]"
)
@json_option
def holes(
    project: "Project", name: str, cases: Path | None, roles: Roles, caps: Caps, as_json: bool, **sizes: Any
) -> None:
    """Find inputs that the sketch leaves open, and bring them to the inbox."""
    with progress() as watch:
        result = sketch.holes(project.workshop, name, cases, roles, caps=caps, watch=watch, **sizes)
    finish(project, result, as_json)


@click.command()
@name_argument
@click.argument("counterexample", metavar="ID")
@click.option("--text", required=True, help="Why it no longer holds.")
@by_option
@json_option
def retire(name: str, counterexample: str, text: str, by: str | None, as_json: bool) -> None:
    """Take a counterexample out of force. It stays in the archive."""
    from jumar.sketch.decisions.proposals import retire as take_out

    project = open_project()
    finish(
        project, take_out(project.workshop, name, counterexample, by=by or project.user, why=text), as_json
    )


def _case(identity: str | None, given: str, expected: str | None) -> "sketch.Case":
    fields = {"input": parsed_json("--input", given), "expected": parsed_json("--expected", expected or None)}
    try:
        return sketch.Case(id=identity or f"case-{digest(given)[:6]}", **fields)
    except ValidationError as error:
        raise UsageError("bad-usage", f"--{explain(error)}.") from None
