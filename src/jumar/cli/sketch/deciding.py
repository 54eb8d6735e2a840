"""A sketch's decisions as a person sees them, in the inbox or in place at a terminal."""

import json
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from typing import Any, Self

import click
from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from jumar.cli.decisions import TEXTS, heading
from jumar.cli.screen import coloured_diff, facts, plain, progress, say, table
from jumar.cli.sketch import telling
from jumar.errors import UsageError
from jumar.sketch.cases.case import Case, shown
from jumar.sketch.decisions.approvals import Answer, check_answer
from jumar.store.inbox import Decision
from jumar.store.ledger import Event
from jumar.store.runs import Note
from jumar.text import clip, printable

_LONGEST_VALUE = 600
_LATER = "later"


class Terminal(ExitStack):
    """Shows progress, and sets it aside while a person decides."""

    def __init__(self, user: str) -> None:
        super().__init__()
        self._user = user

    def __enter__(self) -> Self:
        self._watch = self.enter_context(progress(telling.describe))
        return self

    def watch(self, news: Event | Note) -> None:
        self._watch(news)

    def decide(self, decision: Decision) -> Answer | None:
        self.close()
        say(
            "",
            *laid_out(decision),
            "",
            *(_choice(choice, meaning) for choice, meaning in decision.meanings.items()),
        )
        say(_choice(_LATER, "leave it in the inbox"))
        try:
            while True:
                try:
                    return self._ask(decision)
                except UsageError as error:
                    say(plain(error, "red"))
        finally:
            say("")
            self.__enter__()

    def _ask(self, decision: Decision) -> Answer | None:
        typed = click.prompt("Your choice").strip().lower()
        matches = [choice for choice in (*decision.choices, _LATER) if choice.startswith(typed)]
        if len(matches) != 1:
            raise UsageError(
                "bad-choice", f"Type {', '.join(decision.choices)} or {_LATER}, or enough of one."
            )
        if (choice := matches[0]) == _LATER:
            return None
        case, text, expected = decision.raised.details.get("case") or {}, "", None
        if label := TEXTS.get(choice):
            rule = case.get("rule") if choice == "counterexample" else None
            text = click.prompt(label, default=printable(rule) if rule else None)
        if choice in ("defect", "counterexample"):
            expected = _ask_output(known=bool(case.get("expected")))
        check_answer(decision, choice, text, expected)
        return Answer(choice, self._user, text, expected)


def outcome_table(case: Case, output: dict[str, Any] | None) -> Table:
    """Field by field, with those that differ marked."""
    rows: list[list[object]] = [[f"input.{name}", _value(value), ""] for name, value in case.input.items()]
    checked, output = case.checked, output or {}
    for name in checked | output:
        observed = _value(output[name]) if name in output else "(missing)"
        differs = name in checked and (name not in output or output[name] != checked[name])
        expected = (
            _value(checked[name]) if name in checked else plain("not checked" if checked else "?", "dim")
        )
        rows.append([f"output.{name}", plain(observed, "red" if differs else ""), expected])
    return table(["FIELD", "IS", "EXPECTED"], rows)


def laid_out(decision: Decision) -> Iterator[RenderableType]:
    raised, details = decision.raised, decision.raised.details
    yield heading(decision).append("\n")
    if raised.kind == "failure":
        yield outcome_table(Case.model_validate(details["case"]), details["observed"])
    elif raised.kind == "sketch-change":
        yield coloured_diff(details["diff"][details["diff"].find("@@") :])
    elif raised.kind == "review":
        yield plain(details["text"].rstrip() + "\n", "dim")
        yield table(
            ["CASE", "INPUT", "OUTPUT"],
            ([o["id"], _value(o["input"]), _value(o["output"])] for o in details["outputs"]),
        )
    if notes := facts(_notes(raised.kind, details)):
        yield Text("\n").append(notes)


def _notes(kind: str, details: dict[str, Any]) -> Iterator[tuple[str, str | list[str]]]:
    if kind == "failure" and details["observed"] is None:
        yield "Error", "\n".join(details["problems"]).splitlines()
    if kind == "question" and (case := details["case"]):
        yield "Case", f"{case['id']}: {_value(case['input'])} must give {_value(case['expected'])}"
    if advice := details.get("suggestion"):
        yield "Oracle", [f"suggests {advice['choice']}: {advice['reason']}", advice["rule"]]
    yield "No oracle", details.get("no_suggestion", "")
    yield "Answers", [_value(answer) for answer in details.get("alternatives", [])]
    yield "Your rule", details.get("rule", "")
    yield "Removes", details.get("removed", [])
    yield "Still fails", details.get("failing", [])
    if details.get("failing") or (kind == "question" and details["case"]):
        retire = f"jumar sketch retire {details['sketch']} ID --text WHY"
        yield "", f"If a new rule overturns an earlier counterexample: {retire}"
    yield "Reviewer", [f"{d['id']}: {d['verdict']}. {d['reason']}" for d in details.get("doubts", [])]


def _choice(name: str, meaning: str) -> Text:
    return Text.assemble((f"  {name:<16}", "bold"), meaning)


def _value(value: object) -> str:
    return clip(shown(value), _LONGEST_VALUE)


def _ask_output(*, known: bool) -> dict[str, Any] | None:
    """Asks until it can be read, so that a slip does not cost the rule that was just typed."""
    question = f"The right output, as JSON{' (Enter keeps the expected one)' if known else ''}"
    while typed := click.prompt(question, default="" if known else None, show_default=False).strip():
        with suppress(ValueError, RecursionError):
            if isinstance(output := json.loads(typed), dict) and output:
                return output
        say(plain('Give an object of fields, such as {"fee": 0}.', "red"))
    return None
