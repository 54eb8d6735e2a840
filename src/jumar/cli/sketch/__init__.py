"""`jumar sketch`."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
from pydantic import ValidationError

from jumar import Project, Result, UsageError, Verdict
from jumar import sketch as api
from jumar.cli.inbox import finish_or_ask, in_full
from jumar.cli.options import COUNT, by_option, parsed_json, parsed_output
from jumar.cli.screen import at_terminal, finish, print_json, progress, say
from jumar.cli.sketch.adopt import adopt
from jumar.cli.sketch.deciding import Terminal
from jumar.cli.sketch.options import command_of
from jumar.cli.sketch.views import gate_lines, why_lines
from jumar.errors import explain
from jumar.sketch.cases.case import digest
from jumar.sketch.provenance.export import export as write_nodes
from jumar.text import count, some


@click.group()
def sketch() -> None:
    """Turn approved counterexamples into a specification that can regenerate the code."""


sketch.add_command(adopt)


def _run(function: Callable[..., Result], project: Project, as_json: bool, **arguments: Any) -> None:
    with progress() as watch:
        result = function(project.workshop, watch=watch, **arguments)
    finish(project, result, as_json)


@command_of(sketch)
@click.option("--projection", multiple=True, metavar="PATH", help="A file for the Developer. Repeatable.")
@click.option("--anchor", "anchors", multiple=True, metavar="PATH", help="A read-only file. Repeatable.")
@click.option("--entry", metavar="MODULE:FUNCTION", help="The Python function that takes a case.")
@click.option("--command", metavar="CMD", help="Or any program: a JSON line in, a JSON line out.")
def init(project: Project, name: str, as_json: bool, **settings: Any) -> None:
    """Start a sketch in sketches/NAME."""
    from jumar.sketch.spec import starter  # slow to import, and `why` must start quickly

    files = starter.init(project.repository.root, name, **settings)
    if as_json:
        print_json({"sketch": name, "files": files})
        return
    say(
        f"Wrote {' and '.join(files)}.",
        "Fill in the sketch, and put cases in a file, one to a line:",
        '  {"id": "small", "input": {"amount": 10}, "expected": {"fee": 1}}',
        f"Then: jumar sketch advance {name} --cases cases.jsonl --agent NAME",
    )


@command_of(sketch, "developer", "reviewer", "oracle", "runtime", cases=True)
def advance(project: Project, as_json: bool, **arguments: Any) -> None:
    """Go on until every case passes or a person is needed.

    Each accepted generation is written to the work tree, uncommitted.
    """
    with Terminal(project) as terminal:
        person = terminal.decide if at_terminal() and not as_json else None
        result = api.advance(project.workshop, person=person, watch=terminal.watch, **arguments)
    finish_or_ask(project, result, as_json)


@command_of(sketch, "runtime")
@click.option("--input", required=True, metavar="JSON", help="The input's fields.")
@click.option("--expected", metavar="JSON", help="The right output. Without it, a person is asked.")
@click.option("--raises", metavar="CLASS", help="The exception to expect, in place of an output.")
@click.option("--id", metavar="ID", help="A name for the case.")
@click.option("--dry-run", is_flag=True, help="Only show what the projection gives.")
def add(project: Project, name: str, roles: api.Roles, dry_run: bool, as_json: bool, **fields: Any) -> None:
    """Try one case. Keep it if it passes, and otherwise bring it to the inbox."""
    from jumar.sketch.report import outcome_table  # slow to import, and `why` must start quickly

    case, decision, files = _case(**fields), None, []
    if dry_run:
        outcome = api.try_case(project.workshop, name, case, roles)
    else:
        proposal = api.propose(project.workshop, name, case, "command line", roles)
        outcome, decision = proposal.outcome, proposal.decision
        files = api.keep_passing(project.workshop, name, outcome) if outcome.passed else []
    if as_json:
        print_json(outcome.as_json() | {"decision": decision and decision.id, "files": files})
    elif decision:
        say(*in_full(project, decision))
    else:
        passes = f"It passes, and is now enforced: {some(files)}" if files else "It passes."
        say(outcome_table(case, outcome.output), *([passes] if outcome.passed else outcome.problems))
    verdict = Verdict.ESCALATED if decision else Verdict.REJECTED if outcome.problems else Verdict.ADMITTED
    raise click.exceptions.Exit(verdict.exit_code)


def _case(id: str | None, input: str, expected: str | None, raises: str | None) -> api.Case:
    fields = {"input": parsed_json("--input", input), "expected": parsed_output(expected, raises)}
    try:
        return api.Case(id=id or f"case-{digest(input)[:6]}", **fields)
    except ValidationError as error:
        raise UsageError("bad-usage", f"--{explain(error)}.") from None


@command_of(sketch, "runtime", cases=True)
@click.option("--archive", is_flag=True, help="Only the active counterexamples.")
@click.option("--junit", type=click.Path(path_type=Path, dir_okay=False), help="Also write JUnit XML.")
@click.option("--record", is_flag=True, help="Keep the runtime model's replies for the enforced cases.")
def gate(
    project: Project,
    name: str,
    cases: Path | None,
    archive: bool,
    junit: Path | None,
    record: bool,
    roles: api.Roles,
    as_json: bool,
) -> None:
    """Run the projection on every enforced case, or on other cases."""
    if cases and (archive or record):
        raise UsageError("bad-usage", "--archive and --record use the archive, so they take no --cases.")
    context = project.workshop
    if record:
        api.record_replies(context, name, roles)
    current = context.read(name)
    context.history(name).record_state(current)
    archived = current.archive.active.values() if archive else None
    chosen = api.CaseFile.of(current, cases) if cases else archived
    with api.run_gate(context.runner(roles, cases), current, chosen) as report:
        if junit:
            try:
                junit.parent.mkdir(parents=True, exist_ok=True)
                with junit.open("w", encoding="utf-8") as file:
                    report.write_junit(file)
            except OSError as error:
                raise UsageError("bad-usage", f"--junit: cannot write {junit}: {error.strerror}.") from None
        report.write_json(sys.stdout) if as_json else say(*gate_lines(report))
    raise click.exceptions.Exit(0 if report.green else 1)


@command_of(sketch, "developer", "reviewer", "runtime", cases=True)
@click.option("--apply", is_flag=True, help="Replace the projection, if the new one has lost nothing.")
def regenerate(**arguments: Any) -> None:
    """Make the code anew from the sketch alone, and show the known cases that it fails.

    With --cases, also score it on those. They decide nothing, and are not stored.
    """
    _run(api.regenerate, **arguments)


@command_of(sketch, "developer", "runtime", cases=True)
@click.option(
    "--projections",
    type=click.IntRange(1, 20),
    default=3,
    metavar="N",
    help="How many to make.  [default: 3]",
)
@click.option("--inputs", type=COUNT, default=500, metavar="N", help="Variations to try.  [default: 500]")
def holes(**arguments: Any) -> None:
    """Find inputs that the sketch leaves open, and bring them to the inbox."""
    _run(api.holes, **arguments)


@command_of(sketch, "reviewer", "runtime")
def audit(**arguments: Any) -> None:
    """Review the code against the sketch and its anchors, and find what no case guards."""
    _run(api.audit, **arguments)


@command_of(sketch, "runtime")
@click.option("--apply", is_flag=True, help="Have reviews read only those. The gate still runs every case.")
def curate(**arguments: Any) -> None:
    """Find a few counterexamples that reject every known wrong projection."""
    _run(api.curate, **arguments)


@command_of(sketch)
@click.argument("about", required=False)
def why(project: Project, name: str, about: str | None, as_json: bool) -> None:
    """Show where each clause came from. ABOUT is a line number, some words, or a case's id."""
    origins = api.why(project.workshop, name, about)
    print_json(origins) if as_json else say(*why_lines(origins, everything=about is None))


@command_of(sketch)
@click.argument("counterexample", metavar="ID")
@click.option("--text", "why", required=True, help="Why it no longer holds.")
@by_option
def retire(project: Project, by: str | None, as_json: bool, **arguments: Any) -> None:
    """Stop enforcing a counterexample or a known case. Its file stays."""
    finish(project, api.retire(project.workshop, by=by or project.user, **arguments), as_json)


@command_of(sketch, "runtime")
@click.argument("case", metavar="ID")
@by_option
def withdraw(project: Project, by: str | None, as_json: bool, **arguments: Any) -> None:
    """Take back a ruling, and ask again if the case fails. ID names the case or the decision."""
    finish_or_ask(project, api.withdraw(project.workshop, by=by or project.user, **arguments), as_json)


@command_of(sketch)
@click.argument("counterexample", metavar="ID")
@click.option(
    "--line", "lines", type=COUNT, multiple=True, metavar="N", help="Where the rule is now. Repeatable."
)
@click.option("--removed", is_flag=True, help="The sketch no longer needs it. The case stays enforced.")
@click.option("--text", "why", default="", help="Why; needed with --removed.")
@by_option
def relink(project: Project, by: str | None, removed: bool, as_json: bool, **arguments: Any) -> None:
    """Say that a counterexample's lost clause was rewritten or removed on purpose."""
    if removed == bool(arguments["lines"]):
        raise UsageError("bad-usage", "Give --line N for the rule's new wording, or --removed --text WHY.")
    finish(project, api.relink(project.workshop, by=by or project.user, **arguments), as_json)


@command_of(sketch)
def export(project: Project, name: str, as_json: bool) -> None:
    """Write the sketch's provenance to .oh/knowledge/NAME."""
    written = write_nodes(project.workshop.read(name), project.root)
    files = [path.relative_to(project.root) for path in written]
    if as_json:
        print_json({"sketch": name, "files": files})
    else:
        say(f"Wrote {count(len(files), 'file')} to {files[0].parent}.")
