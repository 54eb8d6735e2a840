"""The sketch commands that look at a sketch as it stands."""

import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from jumar import sketch
from jumar.cli.options import json_option, open_project
from jumar.cli.screen import finish, print_json, progress, say
from jumar.cli.sketch.options import cases_option, name_argument, role_options
from jumar.errors import UsageError
from jumar.runs.blocks import Block, Facts, Line, Span, Text
from jumar.sketch.cases.case import Case, shown
from jumar.sketch.events import Roles
from jumar.sketch.history import History
from jumar.sketch.report import generation_line
from jumar.text import clip, count

if TYPE_CHECKING:
    from jumar.project import Project
    from jumar.sketch.gate.results import GateReport


@click.command()
@name_argument
@cases_option
@click.option("--archive", is_flag=True, help="Every counterexample in force, not only the regression set.")
@click.option(
    "--junit", type=click.Path(path_type=Path, dir_okay=False), metavar="FILE", help="Also write JUnit XML."
)
@click.option("--record", is_flag=True, help="Keep the runtime model's replies with the archive.")
@role_options("runtime")
@json_option
def gate(
    project: "Project",
    name: str,
    cases: Path | None,
    archive: bool,
    junit: Path | None,
    record: bool,
    roles: Roles,
    as_json: bool,
) -> None:
    """Run the projection on the regression set, or on other cases."""
    if cases and (archive or record):
        raise UsageError(
            "bad-usage", "--archive and --record are about the archive, so they take no --cases."
        )
    context = project.workshop
    if record:
        from jumar.sketch.decisions.proposals import record_replies

        record_replies(context, name, roles)
    current = context.read(name)
    History(context, name).record_state(current)
    chosen: Iterable[Case] | None = current.archive.active.values() if archive else None
    if cases:
        chosen = sketch.CaseFile.of(current, cases)
    with sketch.run_gate(context.runner(roles, cases), current, chosen) as report:
        if junit:
            _write_junit(report, junit)
        report.write_json(sys.stdout) if as_json else say(*_gate_lines(report))
    raise click.exceptions.Exit(0 if report.green else 1)


@click.command()
@name_argument
@role_options("reviewer", "runtime")
@json_option
def audit(project: "Project", name: str, roles: Roles, as_json: bool) -> None:
    """Review the code against the sketch and its anchors, and find what no case guards."""
    with progress() as watch:
        result = sketch.audit(project.workshop, name, roles, watch=watch)
    finish(project, result, as_json)


@click.command()
@name_argument
@role_options("runtime")
@click.option("--apply", is_flag=True, help="Make it the regression set. The archive keeps every case.")
@json_option
def curate(project: "Project", name: str, roles: Roles, apply: bool, as_json: bool) -> None:
    """Find a small regression set that still rejects every known wrong projection."""
    with progress() as watch:
        result = sketch.curate(project.workshop, name, roles, apply=apply, watch=watch)
    finish(project, result, as_json)


@click.command()
@name_argument
@click.argument("about", required=False)
@json_option
def why(name: str, about: str | None, as_json: bool) -> None:
    """Show where each clause came from. ABOUT is a line number, some words, or a counterexample."""
    story = sketch.why(open_project().workshop, name, about)
    print_json(story) if as_json else say(*_story(story, everything=about is None))


@click.command()
@name_argument
@json_option
def export(name: str, as_json: bool) -> None:
    """Write the sketch's provenance to .oh/knowledge/NAME."""
    from jumar.sketch.provenance.export import export as write

    project = open_project()
    files = [path.relative_to(project.root) for path in write(project.workshop.read(name), project.root)]
    if as_json:
        print_json({"sketch": name, "files": files})
    else:
        say(f"Wrote {count(len(files), 'file')} to {files[0].parent}.")


def _write_junit(report: "GateReport", path: Path) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("w", encoding="utf-8") as file:
            report.write_junit(file)
    except OSError as error:
        raise UsageError("bad-usage", f"--junit: cannot write {path}: {error.strerror}.") from None


def _gate_lines(report: "GateReport") -> Iterator[Block | Text]:
    for outcome in [] if report.load_error else report.failures:
        yield Line("", [Span("fails  ", "bad"), Span(outcome.case.id, "strong")])
        problems = [line for problem in outcome.problems for line in problem.splitlines()]
        yield Facts([("Input", clip(shown(outcome.case.input), 300)), ("Problem", problems)])
    if not report.load_error and (more := report.total - report.passed - len(report.failures)):
        yield Span(f"and {more:,} more; --json lists them all.")
    if report.load_error:
        yield Span(report.load_error, "bad")
    for one, other in report.contradictions:
        advice = f"Keep one: jumar sketch retire {report.name} ID --text WHY"
        yield Span(f"The counterexamples {one} and {other} contradict each other. {advice}", "bad")
    apart = "" if report.replayed is None else f" (replay {report.replayed:,}, compare {report.compared:,})"
    tally = f"{report.passed:,} of {count(report.total, 'case')} passed{apart}."
    yield Span(tally if report.total else "The regression set is empty.", "good" if report.green else "bad")


def _story(story: dict[str, Any], *, everything: bool) -> Iterator[Block | Text]:
    entries = {entry["key"]: entry for entry in story["counterexamples"]}
    for clause in story["clauses"]:
        yield Line("", [Span(f"{clause['line']:>4}  ", "quiet"), clause["text"]])
        for entry in (entries[key] for key in clause["counterexamples"] if key in entries):
            yield Span(f"      from {entry['id']}, approved by {entry['approved']['by']}", "good")
        if (since := clause["since"]) and since["origin"] == "outside":
            yield Span(f"      edited outside Jumar, in generation {since['generation']}", "warning")
        elif not everything and not clause["counterexamples"]:
            yield Span("      No counterexample stands behind this clause.", "quiet")
    for entry in entries.values():
        yield Line("", ["\n", Span(entry["id"], "strong"), Span(f"  {entry['file']}", "quiet")])
        yield Facts(_entry_facts(entry))
    if everything and story["generations"]:
        yield ""
        yield from map(generation_line, story["generations"])


def _entry_facts(entry: dict[str, Any]) -> list[tuple[str, str]]:
    def approval(given: dict[str, str] | None) -> str:
        return f"{given['by']}, {given['at'][:10]}. {given['why']}".strip() if given else ""

    status = {"regression": "in the regression set", "archived": "in force, outside the regression set"}
    return [
        ("Rule", entry["rule"]),
        ("Leaves open", entry["leaves_open"]),
        ("Input", clip(shown(entry["input"]), 300)),
        ("Was", clip(shown(entry["observed"]), 300)),
        ("Must be", clip(shown(entry["expected"]), 300)),
        ("Approved", approval(entry["approved"])),
        ("Wording", approval(entry["sketch_approved"])),
        ("Generations", ", ".join(map(str, entry["generations"]))),
        (
            "Status",
            f"superseded by {by}" if (by := entry["superseded_by"]) else status.get(entry["status"], ""),
        ),
        ("Retired", approval(entry["retired"])),
    ]
