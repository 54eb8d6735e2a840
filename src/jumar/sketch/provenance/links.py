"""Links each clause of a sketch to its counterexamples, approvers and generations."""

import re
from dataclasses import dataclass
from typing import Any

from jumar.errors import UsageError
from jumar.sketch import Sketch, SketchContext
from jumar.sketch.events import Generation
from jumar.sketch.spec.clauses import Clause, clauses_of, successor


@dataclass(frozen=True)
class ClauseLink:
    clause: Clause
    counterexamples: list[str]  # keys; none for a clause of the first sketch, or one that was written by hand


def links(sketch: Sketch) -> list[ClauseLink]:
    """Return every clause with its counterexamples. It needs no ledger, so a fresh clone gives the same."""
    clauses = clauses_of(sketch.text)
    current = [clause.text for clause in clauses]
    entries = sketch.archive.entries
    now = {key: {successor(text, current) for text in entry.clauses} for key, entry in entries.items()}
    return [ClauseLink(clause, [key for key in entries if clause.text in now[key]]) for clause in clauses]


def generations(workshop: SketchContext, name: str) -> list[dict[str, Any]]:
    """Return the generations that this clone has seen, oldest first. `tree` and `before` are tree ids."""
    history = workshop.history(name)
    history.record_state(workshop.read(name))
    return [
        entry.event.model_dump(exclude={"sketch", "checkout"})
        | {"run": entry.run, "at": entry.at.isoformat()}
        for entry in history.entries(Generation)
    ]


def why(workshop: SketchContext, name: str, about: str | None = None) -> dict[str, Any]:
    """Return the origin of every clause, or of what `about` names: a counterexample, a line or words."""
    sketch, known = workshop.read(name), generations(workshop, name)
    linked, keys = links(sketch), list(sketch.archive.entries)
    if about is not None:
        if keys := sketch.archive.find(about):
            linked = [link for link in linked if set(keys) & set(link.counterexamples)]
        else:
            linked = [link for link in linked if _matches(link.clause, about)]
            keys = list(dict.fromkeys(key for link in linked for key in link.counterexamples))
        if not keys and not linked:
            raise UsageError("no-clause", f"{about!r} names no counterexample, line or clause of {name}.")
    arrivals = _arrivals(sketch, known)
    return {
        "sketch": name,
        "clauses": [
            vars(link.clause)
            | {"counterexamples": link.counterexamples, "since": arrivals.get(link.clause.text)}
            for link in linked
        ],
        "counterexamples": [_counterexample(sketch, key, known) for key in keys],
        "generations": known,
    }


def _matches(clause: Clause, about: str) -> bool:
    if line := re.fullmatch(r"(?:.*SKETCH\.md:)?(\d{1,9})", about):
        return clause.line <= int(line[1]) <= clause.last_line
    return " ".join(about.lower().split()) in clause.text.lower()


def _arrivals(sketch: Sketch, known: list[dict[str, Any]]) -> dict[str, dict[str, Any]]:
    """Return, for each clause, the generation since which it has read as it does."""
    since: dict[str, dict[str, Any]] = {}
    for generation in known:
        if sketch.text_path in generation["changed"] or generation["before"] is None:
            text = (sketch.trees.read(generation["tree"], sketch.text_path) or b"").decode(errors="replace")
            arrival = {"generation": generation["number"], "origin": generation["origin"]}
            since = {clause.text: since.get(clause.text, arrival) for clause in clauses_of(text)}
    return since


def _counterexample(sketch: Sketch, key: str, known: list[dict[str, Any]]) -> dict[str, Any]:
    entry, path = sketch.archive.entries[key], sketch.archive_path(key)
    ours = (each for each in known if each["case"] in (entry.id, key) or path in each["changed"])
    numbers = {entry.generation, *(each["number"] for each in ours)}
    return entry.model_dump() | {
        "key": key,
        "file": path,
        "status": sketch.archive.status(key),
        "superseded_by": sketch.archive.superseded.get(key),
        "generations": sorted(number for number in numbers if number is not None),
    }
