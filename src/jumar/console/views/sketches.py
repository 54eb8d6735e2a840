"""A sketch: its clauses, archive, gate and generations, and a playground."""

import re
from functools import partial

from pydantic import ValidationError

from jumar import sketch
from jumar.console.views.inbox import fields_of
from jumar.console.views.runs import diff_between
from jumar.console.visit import PAGE_SIZE, Redirect, View, Visit
from jumar.errors import Halt, UsageError, explain
from jumar.sketch.advisers import review_on_record
from jumar.sketch.cases import Case, digest
from jumar.sketch.definition import Sketch
from jumar.sketch.events import Consulted
from jumar.sketch.gate import Outcome
from jumar.store import Store
from jumar.store.inbox import Raised

_OPEN_SECTION = re.compile(r"\b(open|holes?|undecided)\b", re.IGNORECASE)
_REVIEWS_SEARCHED = 200


def listing(visit: Visit) -> View:
    return View("sketches.html", {"names": visit.project.workshop.names() if visit.project.checkout else []})


def show(visit: Visit, name: str) -> View:
    workshop = visit.project.workshop
    found = workshop.read(name)
    links, entries = sketch.links(found), visit.page_of(list(found.archive.entries))
    cases = {key: found.archive.standing[key] for key in entries.items if key in found.archive.standing}
    try:
        outcomes, cannot_run = workshop.runner().run(found, cases.values()), ""
    except Halt as halt:
        outcomes, cannot_run = [], str(halt)
    values = {
        "name": name,
        "archive": found.archive,
        "entries": entries,
        "links": links,
        "holes": [link.clause.text for link in links if _OPEN_SECTION.search(link.clause.section)],
        "pending": [d for d in visit.project.inbox() if d.raised.details.get("sketch") == name],
        "gate": [(each, fields_of(each.case, each.output, found.comparison)) for each in outcomes],
        "cannot_run": cannot_run,
        "reviews": _reviews(workshop.store, found, outcomes),
        "columns": list(dict.fromkeys(field for case in cases.values() for field in case.checked)),
        "pages": {key: number // PAGE_SIZE + 1 for number, key in enumerate(found.archive.entries)},
        "generations": sketch.generations(workshop, name)[::-1][:50],
    }
    return View("sketch.html", values)


def generation(visit: Visit, name: str, number: int) -> View:
    known = {each["number"]: each for each in sketch.generations(visit.project.workshop, name)}
    if number not in known:
        raise UsageError("bad-usage", f"{name} has no generation {number}.")
    patch = diff_between(visit, known[number]["before"] or visit.project.trees.empty, known[number]["tree"])
    return View("generation.html", {"name": name, "generation": known[number], "diff": patch})


def playground(visit: Visit, name: str) -> View:
    known = list(visit.project.workshop.read(name).archive.standing.values())
    return View(
        "playground.html", {"name": name, "example": known[-1].input if known else {}, "outcome": None}
    )


def play(visit: Visit, name: str) -> View | Redirect:
    workshop, case = visit.project.workshop, _case(visit)
    raising = visit.form.get("action") == "raise"
    if raising:
        proposal = sketch.propose(workshop, name, case, "playground")
        if proposal.decision:
            return Redirect(f"/inbox/{proposal.decision.id}", "Raised as a case.")
    outcome = proposal.outcome if raising else sketch.try_case(workshop, name, case)
    fields = fields_of(case, outcome.output, workshop.read(name).comparison)
    return View("playground.html", {"name": name, "example": {}, "outcome": outcome, "fields": fields})


def _case(visit: Visit) -> Case:
    given, expected = visit.json_field("input"), visit.json_field("expected")
    name = visit.form.get("id", "").strip() or f"tried-{digest(given)[:6]}"
    try:
        return Case(id=name, input=given, expected=expected)
    except ValidationError as error:
        raise UsageError("bad-usage", f"That is no case: {explain(error)}") from error


def _reviews(store: Store, found: Sketch, outcomes: list[Outcome]) -> dict[str, str]:
    """By case: the last review of the output that it now has. A person's overrules a model's."""
    newest = partial(store.ledger.entries, newest_first=True, limit=_REVIEWS_SEARCHED)
    reviews: dict[str, str] = {}
    outputs = {outcome.case.id: outcome.output for outcome in outcomes}
    for model in {entry.event.model for entry in newest(Consulted)}:
        said = ((each.case.id, review_on_record(store.ledger, model, found, each)) for each in outcomes)
        reviews |= {case: f"{verdict}, by {model}" for case, verdict in said if verdict}
    for raised in reversed([entry.event for entry in newest(Raised)]):
        if raised.kind == "review" and raised.details["text"] == found.text:
            answer = store.inbox.find(raised.id).answer
            same = (
                each["id"] for each in raised.details["outputs"] if outputs.get(each["id"]) == each["output"]
            )
            reviews |= dict.fromkeys(same, f"{answer.choice}, by {answer.by}") if answer else {}
    return reviews
