"""Lays out the results of `sketch gate` and `sketch why` for the terminal."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from jumar.runs.blocks import Block, Facts, Line, Span, Text
from jumar.sketch.cases.case import shown
from jumar.sketch.provenance.origins import generation_line
from jumar.text import count

if TYPE_CHECKING:  # slow to import, and `why` runs no code
    from jumar.sketch.gate.results import GateReport

_STATUSES = {"regression": "enforced and reviewed", "archived": "enforced, and left out of reviews"}


def gate_lines(report: "GateReport") -> Iterator[Block | Text]:
    for outcome in [] if report.load_error else report.failures:
        yield Line("", [Span("fails  ", "bad"), Span(outcome.case.id, "strong")])
        problems = [line for problem in outcome.problems for line in problem.splitlines()]
        yield Facts([("Input", shown(outcome.case.input, 300)), ("Problem", problems)])
    if not report.load_error and (more := report.total - report.passed - len(report.failures)):
        yield Span(f"and {more:,} more; --json lists them all.")
    if report.load_error:
        yield Span(report.load_error, "bad")
    for one, other in report.contradictions:
        advice = f"Keep one: jumar sketch retire {report.name} ID --text WHY"
        yield Span(f"The cases {one} and {other} contradict each other. {advice}", "bad")
    yield from (Span(line, "bad") for fault in report.faults for line in fault.split("\n"))
    yield from (Span(note, "quiet") for note in report.notes)
    apart = "" if report.replayed is None else f" (replay {report.replayed:,}, compare {report.compared:,})"
    tally = f"{report.passed:,} of {count(report.total, 'case')} passed{apart}"
    tally += ", but the sketch is damaged." if report.faults else "."
    yield Span(tally if report.total else "The sketch has no cases yet.", "good" if report.green else "bad")


def why_lines(origins: dict[str, Any], *, everything: bool) -> Iterator[Block | Text]:
    entries = {entry["key"]: entry for entry in origins["counterexamples"]}
    for clause in origins["clauses"]:
        yield Line("", [Span(f"{clause['line']:>4}  ", "quiet"), clause["text"]])
        for entry in (entries[key] for key in clause["counterexamples"] if key in entries):
            ended = "" if entry["status"] in _STATUSES else f", since {entry['status']}"
            yield Span(f"      from {entry['id']}, approved by {entry['approved']['by']}{ended}", "good")
        if (since := clause["since"]) and since["origin"] == "outside":
            yield Span(f"      edited outside Jumar, in generation {since['generation']}", "warning")
        elif not everything and not clause["counterexamples"]:
            yield Span("      This clause came from no counterexample.", "quiet")
    for entry in entries.values():
        yield ""
        yield Line("", [Span(entry["id"], "strong"), Span(f"  {entry['file']}", "quiet")])
        yield Facts(_entry_facts(entry))
    for ruling in origins["rulings"]:
        yield ""
        yield Line("", [Span(ruling["id"], "strong"), Span(f"  {ruling['file']}", "quiet")])
        expected = "" if ruling["expected"] is None else shown(ruling["expected"], 300)
        ruled = (ruling["status"].capitalize(), _approval(ruling["approved"]) or "The sketch is spec-first.")
        yield Facts([("Input", shown(ruling["input"], 300)), ("Expected", expected), ruled])
    if everything and origins["generations"]:
        yield ""
        yield from map(generation_line, origins["generations"])


def _approval(given: dict[str, str] | None) -> str:
    return f"{given['by']}, {given['at'][:10]}. {given['why']}".strip() if given else ""


def _entry_facts(entry: dict[str, Any]) -> list[tuple[str, str]]:
    successor = entry["superseded_by"]
    return [
        ("Rule", entry["rule"]),
        ("Leaves open", entry["leaves_open"]),
        ("Input", shown(entry["input"], 300)),
        ("Was", shown(entry["observed"], 300)),
        ("Must be", shown(entry["expected"], 300)),
        ("Approved", _approval(entry["approved"])),
        ("Wording", _approval(entry["sketch_approved"])),
        ("Relinked", " ".join(map(_approval, (entry["revision"] or {}).get("relinked", [])))),
        ("Lost clause", " ".join(entry["lost"])),
        ("Generations", ", ".join(map(str, entry["generations"]))),
        ("Status", f"superseded by {successor}" if successor else _STATUSES.get(entry["status"], "")),
        ("Retired", _approval(entry["retired"])),
    ]
