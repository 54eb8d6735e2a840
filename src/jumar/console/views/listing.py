"""The list of runs, with its search and filters."""

import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import count, islice, takewhile

from jumar.console.places import Place, declined_by, has_change, places_of
from jumar.console.request import PageRequest, View
from jumar.project import Project
from jumar.repair.applied import Applied
from jumar.runs import commands
from jumar.runs.registry import FAMILIES, method_named
from jumar.store import Run, RunStarted
from jumar.verdict import Verdict

_READ_AT_ONCE = 500
_NOT_ENDED = ("running", "interrupted")
# Name of a filter: its values, with their labels.
FILTERS = {
    "verdict": {state: state.capitalize() for state in ("running", *map(str, Verdict), "interrupted")},
    "method": {name: family.title for name, family in FAMILIES.items()},
    "applied": {"yes": "Applied", "no": "Not applied"},
}


@dataclass(frozen=True)
class Row:
    run: Run
    places: list[Place]
    unapplied: str  # what became of a change that went nowhere
    worktree: str  # its name, if it is not the console's


def show(request: PageRequest) -> View:
    project, query = request.project, request.query
    chosen = {name: query[name] for name, values in FILTERS.items() if query.get(name) in values}
    chosen |= {"q": query["q"]} if query.get("q", "").strip() else {}
    page = request.paging.fetch(partial(_rows, project, chosen))
    values = {"rows": page, "pending": project.inbox(), "filters": FILTERS, "chosen": chosen}
    return View("home.html", values | {"has_runs": bool(page.items or project.runs(1))})


def _rows(project: Project, chosen: dict[str, str], limit: int, offset: int) -> list[Row]:
    if chosen:
        return [_row(project, run) for run in islice(_matching(project, **chosen), offset, offset + limit)]
    return [_row(project, run) for run in project.store.runs.newest(limit, offset)]


def _matching(
    project: Project, q: str = "", method: str = "", verdict: str = "", applied: str = ""
) -> Iterator[Run]:
    """Yield the runs, newest first, that pass the filters and have each word of `q` in their goal or id."""
    store, words = project.store, _folded(q).split()
    verdicts = store.runs.verdicts() if verdict or applied else {}
    rows = store.ledger.query("SELECT run FROM events WHERE type = ?", [Applied.type]) if applied else ()
    delivered = {run for (run,) in rows}

    def may_match(run: str, started: RunStarted) -> bool:
        """Decide all that needs no query, since there may be thousands of runs."""
        ended, goal = verdicts.get(run), _folded(started.goal)
        may_apply = ended == Verdict.ADMITTED and method_named(started.method).applies
        return (
            method in ("", started.method.partition("-")[0])
            and all(word in goal or run.startswith(word) for word in words)
            and (not verdict or verdict in ([ended] if ended else _NOT_ENDED))
            and applied in ("", "yes" if run in delivered else "no" if may_apply else "")
        )

    pages = (
        store.ledger.entries(RunStarted, newest_first=True, limit=_READ_AT_ONCE, offset=offset)
        for offset in count(0, _READ_AT_ONCE)
    )
    starts = (start for page in takewhile(bool, pages) for start in page if may_match(start.run, start.event))
    for run in map(store.runs.describe, starts):
        if verdict in ("", run.state) and (applied != "no" or has_change(run)):
            yield run


def _row(project: Project, run: Run) -> Row:
    by = declined_by(project, run)
    unapplied = f"rejected by {by}" if by else "not applied" if has_change(run) else ""
    worktree = "" if commands.is_here(project, run) else commands.checkout_of(project, run).name
    return Row(run, places_of(project, run), unapplied, worktree)


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()
