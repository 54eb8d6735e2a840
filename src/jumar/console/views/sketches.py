"""The pages of a sketch: its clauses, archive, gate and generations, and what is under way."""

from functools import partial
from itertools import islice

from jumar import sketch
from jumar.console.outputs import fields_of
from jumar.console.request import PageRequest, Redirect, View
from jumar.console.sketch_work import SketchWork
from jumar.errors import Halt, UsageError
from jumar.runs.blocks import PAGE_SIZE
from jumar.runs.report import diff_between
from jumar.sketch.events import Consulted
from jumar.sketch.gate.runner import CaseOutcome, failed_ids
from jumar.sketch.provenance.origins import origin_of
from jumar.sketch.roles.advisers import review_on_record
from jumar.sketch.spec.definition import Sketch
from jumar.sketch.spec.lineage import Lineage
from jumar.store import Raised, Store
from jumar.verdict import Verdict

_REVIEWS_SEARCHED = 200
_KNOWN_RUN = 1000


def listing(request: PageRequest) -> View:
    project = request.project
    names = project.workshop.names() if project.checkout else []
    return View("sketches.html", {"works": [SketchWork(request, name) for name in names]})


def show(request: PageRequest, name: str) -> View:
    context = request.project.workshop
    found = context.read(name)
    request.project.inbox()  # which withdraws the decisions that have lapsed
    links, entries = sketch.links(found), request.paging.of(list(found.archive.entries))
    cases = {key: found.archive.active[key] for key in entries.items if key in found.archive.active}
    known = [found.enforced[claim] for claim in islice(found.known.guarded, _KNOWN_RUN)]
    try:
        outcomes, cannot_run = context.runner().run(found, [*cases.values(), *known]), ""
    except Halt as halt:
        outcomes, cannot_run = [], str(halt)
    outcomes, of_known = outcomes[: len(cases)], outcomes[len(cases) :]
    gate = [(each, fields_of(each.case, each.output, found.comparison)) for each in outcomes]
    checked = (field["name"] for _, fields in gate for field in fields if field["name"] in field["expected"])
    values = {
        "name": name,
        "archive": found.archive,
        "contradictions": found.enforced.contradictions(),
        "faults": list(Lineage(found).faults()),
        "entries": entries,
        "links": links,
        "holes": [link.clause.text for link in links if link.clause.is_open],
        "work": SketchWork(request, name),
        "gate": gate,
        "known": {"total": len(found.known.guarded), "run": len(of_known), "failed": failed_ids(of_known)},
        "rulings": list(islice(found.known.having("defect", "dismissed", "superseded"), PAGE_SIZE)),
        "cannot_run": cannot_run,
        "reviews": _reviews(context.store, found, outcomes),
        "columns": list(dict.fromkeys(checked)),
        "pages": {key: number // PAGE_SIZE + 1 for number, key in enumerate(found.archive.entries)},
        "generations": [(each, origin_of(each)) for each in sketch.generations(context, name)[::-1][:50]],
    }
    return View("sketch.html", values)


def generation(request: PageRequest, name: str, number: int) -> View:
    known = {each["number"]: each for each in sketch.generations(request.project.workshop, name)}
    if number not in known:
        raise UsageError("bad-usage", f"{name} has no generation {number}.")
    project, found = request.project, known[number]
    patch = diff_between(project, found["before"] or project.trees.empty, found["tree"])
    return View(
        "generation.html", {"name": name, "generation": found, "origin": origin_of(found), "diff": patch}
    )


def act(request: PageRequest, name: str) -> Redirect:
    """Go on with the sketch's work, take back the ruling on a case, or stop enforcing one."""
    project, case = request.project, request.form.get("case", "")
    match request.form.get("action"):
        case "resume":
            SketchWork(request, name).go_on()
            return Redirect(f"/sketches/{name}")
        case "withdraw":
            result = sketch.withdraw(project.workshop, name, case, by=project.user)
        case "retire":
            if not (why := request.form.get(f"why-{case}", "").strip()):
                raise UsageError("bad-usage", "Say why the case no longer holds.")
            result = sketch.retire(project.workshop, name, case, by=project.user, why=why)
        case _:
            raise UsageError("bad-usage", "The form names no action.")
    if result.verdict is Verdict.ESCALATED:
        return Redirect(f"/inbox/{result.details['decision']}", "The ruling was taken back.")
    if result.verdict is not Verdict.ADMITTED:
        raise Halt.of(result.verdict, result.reason)
    return Redirect(f"/sketches/{name}", result.reason.message)


def _reviews(store: Store, found: Sketch, outcomes: list[CaseOutcome]) -> dict[str, str]:
    """Return the last review of each case's present output. A person's review replaces a model's."""
    newest = partial(store.ledger.entries, newest_first=True, limit=_REVIEWS_SEARCHED)
    reviews: dict[str, str] = {}
    outputs = {outcome.case.id: outcome.observed for outcome in outcomes}
    for model in {entry.event.model for entry in newest(Consulted)}:
        said = ((each.case.id, review_on_record(store.ledger, model, found, each)) for each in outcomes)
        reviews |= {case: f"{verdict}, by {model}" for case, verdict in said if verdict}
    for raised in reversed([entry.event for entry in newest(Raised)]):
        if raised.kind == "review" and raised.details["text"] == found.text:
            answer = store.inbox.find(raised.id).answer
            same = (one["id"] for one in raised.details["outputs"] if outputs.get(one["id"]) == one["output"])
            reviews |= dict.fromkeys(same, f"{answer.choice}, by {answer.by}") if answer else {}
    return reviews
