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
from jumar.study.plan import Measured, Planned
from jumar.text import count, some
from jumar.usage import cost

TOLD: list[type[Event]] = [Planned, Measured]

Fields = Mapping[str, Any]


def describe(event: Event) -> Text | None:
    match event:
        case RunStarted():
            return plain(event.goal, "bold")
        case Planned():
            calls = f", at most {count(event.most_calls, 'call')}" if event.most_calls else ""
            return plain(f"  {count(event.units, 'unit')}{calls}")
        case Measured():
            return plain(f"  {event.done}/{event.units}  {event.unit}") + plain(_forecast(event), "dim")
    return None


def _forecast(event: Measured) -> str:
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
    following = (
        f"jumar study report {result.run} --csv FILE" if result.final else f"jumar resume {result.run}"
    )
    agent = (result.details.get("agent") or "").partition("\n")[0][:80]
    spent = cost(result.usage, result.seconds)
    risks = list(_risks(result.details))
    return [facts([("Agent", agent), ("Risks", risks), ("Cost", spent), ("Next", following)])]


def _risks(details: Fields) -> Iterator[str]:
    if not details.get("confined", True):
        yield "No sandbox kept the agent from what is withheld."
    if blind := details.get("tasks_without_visible_tests"):
        yield f"The guard is blind on {count(len(blind), 'task')} with no visible tests: {some(blind, 6)}."


def tables(result: Result) -> Iterator[RenderableType]:
    figures: Sequence[Fields] = result.details.get("figures", [])
    for revision in dict.fromkeys(each["revision"] for each in figures):
        own = [each for each in figures if each["revision"] == revision]
        yield from _tables_of(f"revision {revision}" if revision else "", own)
    if comparisons := result.details.get("comparisons"):
        headings = [f"against {comparisons[0]['against']}", "", "difference", "p", "p (Holm)"]
        yield from ("", table(headings, map(_compared, comparisons)))
    if figures:
        yield plain("In brackets: 95% intervals.", "dim")


def _tables_of(title: str, figures: Sequence[Fields]) -> Iterator[RenderableType]:
    """Groups that have the same measures share a table."""
    cells: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for each in figures:
        cells[each["group"]][each["measure"].replace("_", " ")] = _cell(each)
    for measures, alike in groupby(cells, lambda group: list(cells[group])):
        groups = list(alike)
        rows = ([measure, *(cells[group][measure] for group in groups)] for measure in measures)
        yield from ("", table([title, *groups], rows))


def _cell(figure: Fields) -> str:
    if figure["estimate"] is None:
        return "-"
    scale = 100 if figure["is_share"] else 1
    reach = "" if figure["low"] is None else f" [{figure['low'] * scale:,.0f}, {figure['high'] * scale:,.0f}]"
    if figure["is_share"]:
        return f"{figure['estimate']:.0%}{reach} of {figure['of']}"
    return f"{figure['estimate']:,.1f}{reach}"


def _compared(each: Fields) -> list[str]:
    return [
        each["measure"].replace("_", " "),
        each["group"],
        f"{each['difference']:+.2f} [{each['low']:+.2f}, {each['high']:+.2f}]",
        f"{each['p']:.3f}",
        f"{each['p_holm']:.3f}",
    ]
