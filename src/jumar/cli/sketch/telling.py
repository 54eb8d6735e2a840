"""How a sketch's runs are told: line by line, and in sum."""

from collections.abc import Iterator
from typing import Any

from rich.text import Text

from jumar.cli.screen import facts, row
from jumar.sketch.cases.case import shown
from jumar.sketch.events import Attempt, Covered, CycleClosed, CycleOpened, Generation
from jumar.store.ledger import Event
from jumar.store.runs import Result
from jumar.text import clip, count, some
from jumar.usage import cost
from jumar.verdict import Verdict

TOLD: list[type[Event]] = [Generation, Covered, CycleOpened, CycleClosed, Attempt]

_ORIGINS = {
    "adopted": "the files as they stood",
    "outside": "edited outside Jumar",
    "generated": "written from the sketch",
    "defect": "repairs the defect {case}",
    "counterexample": "learns from {case}",
    "regenerated": "regenerated",
    "curated": "the regression set is curated",
    "retired": "retires {case}",
    "recorded": "new recorded replies",
}
_LISTS = {
    "counterexamples": "Learned",
    "defects": "Repaired",
    "set_aside": "Set aside",
    "style": "Style",
    "unstated": "Unstated",
    "unguarded": "Unguarded",
    "surviving_patches": "Would pass",
}


def describe(event: Event) -> Text | None:
    match event:
        case Generation():
            return generation_line(event.model_dump())
        case Covered():
            return row("passes", some(event.cases, 5), "dim")
        case CycleOpened(case=None):
            return row("generate", "there is no code yet")
        case CycleOpened(case=case) if case:
            return row("case", case.id, "bold")
        case CycleClosed(why="lapsed"):
            return row("lapsed", "the files or the case changed, so it starts again", "yellow")
        case Attempt(setback=None):
            return row(
                f"call {event.revision}", f"fails {some(event.failed)}" if event.failed else "accepted"
            )
        case Attempt(setback=setback) if setback:
            return row(f"call {event.revision}", setback.message.partition("\n")[0], "yellow")
    return None


def generation_line(generation: dict[str, Any]) -> Text:
    what = _ORIGINS[generation["origin"]].format(case=generation["case"])
    files = f": {some(generation['changed'])}" if generation["origin"] == "outside" else ""
    return row("generation", f"{generation['number']}, {what}{files}", "green")


def summary(result: Result) -> list[Text]:
    details = result.details
    rows: list[tuple[str, str | list[str]]] = [(label, details.get(key, [])) for key, label in _LISTS.items()]
    rows += [
        ("Lost", [f"{r['id']}: {r['rule']}", *(f"  {_last_line(p)}" for p in r["problems"])])
        for r in details.get("lost", [])
    ]
    rows += [
        ("Gap", [clip(shown(h["input"]), 300), "  " + " or ".join(map(shown, h["outputs"]))])
        for h in details.get("holes", [])
    ]
    rows += [
        (key.capitalize(), [f"{m['id']}: {m['why']}" for m in details.get(key, [])])
        for key in ("kept", "dropped")
    ]
    rows += [
        (
            "Coverage",
            f"{count(n, 'case')} passed unseen by the Developer" if (n := details.get("covered")) else "",
        ),
        (
            "Not checked",
            "style and sketch review, which take --reviewer" if details.get("reviewed") is False else "",
        ),
        ("Wrote", details.get("files", [])),
        ("Cost", cost(result.usage, result.seconds) if result.usage.calls else ""),
        ("Next", list(_next(result))),
    ]
    return [facts(rows)]


def _next(result: Result) -> Iterator[str]:
    details, name = result.details, result.details["sketch"]
    if result.verdict is Verdict.ESCALATED:
        if details.get("decision"):
            yield "jumar inbox" if details.get("holes") else f"jumar inbox {details['decision']}"
        yield f"jumar sketch advance {name}"
    elif result.verdict is Verdict.ABSTAINED:
        yield "Mend the cause, and give the command again."
    elif result.reason.code == "repairs-spent":
        yield f"jumar log {result.run}"
        yield f"jumar sketch retire {name} ID --text WHY, if an earlier counterexample no longer holds"
    elif details.get("lost"):
        yield f"Make these rules plainer in sketches/{name}/SKETCH.md. Your projection is untouched."
    elif "replaces" in details and not details["applied"]:
        yield f"jumar diff {result.run}"
    elif details.get("changes") and not details["applied"]:
        yield f"jumar sketch curate {name} --apply"
    elif details.get("files"):
        yield f"Nothing is committed. Read `jumar diff {result.run}`, then commit these files."


def _last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2]
