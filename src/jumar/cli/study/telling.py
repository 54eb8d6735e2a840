"""How a study is told: its progress and cost as it goes, and its tables at the end."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any, NoReturn

import click
from rich.console import RenderableType
from rich.text import Text

from jumar.cli.screen import facts, headline, plain, print_json, say, table
from jumar.store.ledger import Event
from jumar.store.runs import Result, RunStarted
from jumar.study.estimates import ArmComparison, Figure, StudyEstimates, shown_p
from jumar.study.plan import ArmEnded, Planned, UnitMeasured
from jumar.text import count, some
from jumar.usage import cost

TOLD: list[type[Event]] = [Planned, ArmEnded, UnitMeasured]

Fields = Mapping[str, Any]


def describe(event: Event) -> Text | None:
    match event:
        case RunStarted():
            return plain(event.goal, "bold")
        case Planned(likely_calls=int(likely)):
            basis = "if each rule needs a call, and no code a repair"
            return plain(
                f"  {count(event.units, 'reveal order')}, {count(likely, 'call')} of the Developer {basis}"
            )
        case Planned():
            calls = f", at most {count(event.most_calls, 'call')}" if event.most_calls else ""
            return plain(f"  {count(event.units, 'unit')}{calls}")
        case ArmEnded():
            return plain(f"       {event.arm}: {count(event.calls, 'call')}", "dim")
        case UnitMeasured():
            return plain(f"  {event.done}/{event.units}  {event.unit}") + plain(_forecast(event), "dim")
    return None


def _forecast(event: UnitMeasured) -> str:
    scale, spent = event.units / event.done, event.spent
    parts = [count(round(spent.calls * scale), "call")] if spent.calls else []
    parts += [count(round(spent.tokens * scale), "token")] if spent.tokens else []
    parts += [f"${spent.dollars * scale:.2f}"] if spent.dollars else []
    return f"  (at this rate {', '.join(parts)} in all)" if parts else ""


def finish(result: Result, as_json: bool) -> NoReturn:
    if as_json:
        print_json(result.as_json())
    else:
        say(*tables(result), "", *summary(result))
    if not result.final:
        say(headline(result), stderr=True)
    raise click.exceptions.Exit(result.verdict.exit_code)


def summary(result: Result) -> list[Text]:
    details, following = result.details, f"jumar study report {result.run} --csv FILE --plot FILE"
    if not result.final:
        following = "" if _needs_new_study(result) else f"jumar resume {result.run}"
    agent = (details.get("agent") or "").partition("\n")[0][:80]
    rows = [("Study", design(details)), ("Agent", agent), ("Risks", list(_risks(details)))]
    return [facts([*rows, ("Cost", cost(result.usage, result.seconds)), ("Next", following)])]


def _needs_new_study(result: Result) -> bool:
    """A sketch's Developer is called anew on resume, but a trajectory's failed calls stand."""
    return result.reason.code in ("no-states", "agent-failed") and result.details.get("study") != "sketch"


def design(details: Fields) -> str:
    """What a finished study was made on, in a line."""
    match details:
        case {"visible": visible, "withheld": withheld, "seeds": seeds}:
            on = f"{visible} visible and {count(withheld, 'withheld case')}, {count(seeds, 'reveal order')}"
        case {"programs": programs, "coverage": coverage}:
            on = f"{count(programs, 'program')}, of which each verifier accepts {coverage:.0%}"
        case {"tasks": tasks, "seeds": seeds}:
            told = f", evidence {details['evidence']}" if "evidence" in details else ""
            on = f"{count(tasks, 'task')}, {count(seeds, 'seed')}{told}"
        case _:
            return ""
    return f"{details['study'].capitalize()}: {on}."


def _risks(details: Fields) -> Iterator[str]:
    if not details.get("confined", True):
        yield "No sandbox kept the agent from what is withheld."
    if blind := details.get("tasks_without_visible_tests"):
        yield f"The guard is blind on {count(len(blind), 'task')} with no visible tests: {some(blind, 6)}."
    if failed := details.get("failed_calls"):
        yield f"The agent failed or ran out of time in {count(failed, 'call')}."
    orders = details.get("orders", [])
    if short := [
        f"{each['seed']} ({each['method_stopped']})" for each in orders if each.get("method_stopped")
    ]:
        yield f"The method, and so its controls, stopped short of the last case in order {some(short, 6)}."


def tables(result: Result) -> Iterator[RenderableType]:
    found = StudyEstimates.of(result.details)
    revisions = list(dict.fromkeys(each.revision for each in found.figures))
    for revision in revisions:
        own = [each for each in found.figures if each.revision == revision]
        yield from _tables_of(f"revision {revision}" if revision else "", own)
    if found.comparisons:
        title = f"revision {revisions[-1]}" if revisions[-1] else ""
        headings = [title, "", f"less {found.comparisons[0].against}", "p", "p (Holm)"]
        yield from ("", table(headings, (_compared(c, found.is_share(c.measure)) for c in found.comparisons)))
    if found.figures:
        yield plain("In brackets: 95% intervals.", "dim")


def _tables_of(title: str, figures: Sequence[Figure]) -> Iterator[RenderableType]:
    """Groups that have the same measures share a table, whose longer side runs down the page."""
    cells: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for each in figures:
        cells[each.group][each.measure.replace("_", " ")] = _cell(each)
    for measures, alike in groupby(cells, lambda group: list(cells[group])):
        grid = [[title, *measures], *([group, *cells[group].values()] for group in alike)]
        headings, *rows = grid if len(grid) > len(measures) else map(list, zip(*grid, strict=True))
        yield from ("", table(headings, rows))


def _cell(figure: Figure) -> str:
    if figure.estimate is None:
        return "-"
    scale = 100 if figure.is_share else 1
    ends = [f"{end * scale:,.0f}" for end in (figure.low, figure.high) if end is not None]
    reach = f" [{', '.join(ends)}]" if ends else ""
    return (
        f"{figure.estimate:.0%}{reach} of {figure.of}"
        if figure.is_share
        else f"{figure.estimate:,.1f}{reach}"
    )


def _compared(each: ArmComparison, is_share: bool) -> list[str]:
    gap, low, high = (value * (100 if is_share else 1) for value in (each.difference, each.low, each.high))
    difference = f"{gap:+.1f}{' points' if is_share else ''} [{low:+.1f}, {high:+.1f}]"
    return [each.measure.replace("_", " "), each.group, difference, shown_p(each.p), shown_p(each.p_holm)]
