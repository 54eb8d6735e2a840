"""Links each clause of a sketch to its counterexamples, approvers and generations."""

import re
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from jumar.errors import UsageError
from jumar.sketch import Sketch, SketchContext
from jumar.sketch.events import Generation
from jumar.sketch.history import clauses_added
from jumar.sketch.spec.clauses import Clause
from jumar.sketch.spec.lineage import Lineage


@dataclass(frozen=True)
class ClauseLink:
    clause: Clause
    counterexamples: list[str]  # keys, oldest first; none for a clause of the first sketch, or a person's


def links(sketch: Sketch) -> list[ClauseLink]:
    """Return every clause with its counterexamples. It needs no ledger, so a fresh clone gives the same."""
    return _links(Lineage(sketch))


def _links(lineage: Lineage) -> list[ClauseLink]:
    keys: defaultdict[str, dict[str, None]] = defaultdict(dict)
    for key, trace in lineage.traces.items():
        for text in trace.now:
            keys[text][key] = None
    return [ClauseLink(clause, list(keys[clause.text])) for clause in lineage.clauses]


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
    """Return the origin of every clause, or of what `about` names: a ruled case, a line or words."""
    sketch, known = workshop.read(name), generations(workshop, name)
    lineage = Lineage(sketch)
    linked, keys = _links(lineage), list(sketch.archive.entries)
    rulings = [
        each
        for each in sketch.known.having("defect", "dismissed", "superseded")
        if about in (None, each.case.id)
    ]
    if about is not None:
        if keys := sketch.archive.find(about):
            linked = [link for link in linked if set(keys) & set(link.counterexamples)]
        else:
            linked = [link for link in linked if _matches(link.clause, about)]
            keys = list(dict.fromkeys(key for link in linked for key in link.counterexamples))
        if not keys and not linked and not rulings:
            raise UsageError("no-clause", f"{about!r} names no case, line or clause of {name}.")
    arrivals, numbers = _arrivals(sketch, known), _generations_about(known)
    return {
        "sketch": name,
        "clauses": [
            vars(link.clause)
            | {"counterexamples": link.counterexamples, "since": arrivals.get(link.clause.text)}
            for link in linked
        ],
        "counterexamples": [_counterexample(lineage, key, numbers) for key in keys],
        "rulings": [
            each.case.model_dump(include={"id", "input", "expected"})
            | each.file.model_dump(include={"status", "approved"})
            | {"file": sketch.known_path(each.key)}
            for each in rulings
        ],
        "generations": known,
    }


def _matches(clause: Clause, about: str) -> bool:
    if line := re.fullmatch(r"(?:.*SKETCH\.md:)?(\d{1,9})", about):
        return clause.line <= int(line[1]) <= clause.last_line
    return " ".join(about.lower().split()) in clause.text.lower()


def _arrivals(sketch: Sketch, known: list[dict[str, Any]]) -> dict[str, dict[str, Any]]:
    """Return, for each clause, the generation since which it has read as it does."""
    older = [(each["before"], each["tree"]) for each in known if each["added"] is None]
    found = iter(clauses_added(sketch, older))
    return {
        text: {"generation": each["number"], "origin": each["origin"]}
        for each in known
        for text in (next(found) if each["added"] is None else each["added"])
    }


def _generations_about(known: list[dict[str, Any]]) -> dict[str, set[int]]:
    """Return the numbers of the generations, by their case and by each file that they changed."""
    numbers = defaultdict(set)
    for generation in known:
        for subject in (generation["case"], *generation["changed"]):
            numbers[subject].add(generation["number"])
    return numbers


def _counterexample(lineage: Lineage, key: str, about: dict[str, set[int]]) -> dict[str, Any]:
    sketch = lineage.sketch
    entry, path = sketch.archive.entries[key], sketch.archive_path(key)
    numbers = {entry.generation, *(n for subject in (entry.id, key, path) for n in about.get(subject, ()))}
    return entry.model_dump() | {
        "key": key,
        "file": path,
        "status": sketch.archive.status(key),
        "lost": lineage.traces[key].lost if key in sketch.archive.active else [],
        "superseded_by": sketch.archive.superseded.get(key),
        "generations": sorted(number for number in numbers if number is not None),
    }
