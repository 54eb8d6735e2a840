"""Asks the person at the terminal for each decision, while `advance` waits."""

import json
from contextlib import ExitStack, suppress
from typing import Any, Self

import click

from jumar import Project, UsageError
from jumar.cli.inbox import TEXTS, laid_out
from jumar.cli.screen import Describer, ask_choice, choice_lines, progress, say
from jumar.records.outputs import from_typed, stated
from jumar.runs.blocks import Span
from jumar.sketch.decisions.approvals import Answer, check_answer
from jumar.store import Decision, Event, Note
from jumar.text import printable

_LATER = "later"


class Terminal(ExitStack):
    """Shows progress, and stops the spinner while a person decides."""

    def __init__(self, project: Project) -> None:
        super().__init__()
        self._project, self._describer = project, Describer()

    def __enter__(self) -> Self:
        self._watch = self.enter_context(progress(self._describer))
        return self

    def watch(self, news: Event | Note) -> None:
        self._watch(news)

    def decide(self, decision: Decision) -> Answer | None:
        self.close()
        meanings = decision.meanings | {_LATER: "leave it in the inbox"}
        if "approve" in meanings and decision.raised.details.get("outputs"):
            meanings["approve"] += ", and each output above follows from it"
        say("", *laid_out(self._project, decision), *choice_lines(meanings))
        try:
            while True:
                try:
                    return self._ask(decision)
                except UsageError as error:
                    say(Span(str(error), "bad"))
        finally:
            say("")
            self.__enter__()

    def _ask(self, decision: Decision) -> Answer | None:
        if (choice := ask_choice([*decision.choices, _LATER])) == _LATER:
            return None
        case, text, expected = decision.raised.details.get("case") or {}, "", None
        if label := TEXTS.get(choice):
            rule = case.get("rule") if choice == "counterexample" else None
            default = "" if choice == "dismiss" else printable(rule) if rule else None
            text = click.prompt(label, default=default, show_default=bool(default))
        if choice in ("defect", "counterexample"):
            expected = _ask_output(known="expected" in case)
        check_answer(decision, choice, text, expected)
        return Answer(choice, self._project.user, text, expected, with_review=True)


def _ask_output(*, known: bool) -> Any:
    """Ask again until the answer is JSON, so that a typing error does not lose the rule typed before it."""
    question = f"The right output, as JSON{' (Enter keeps the expected one)' if known else ''}"
    while typed := click.prompt(question, default="" if known else None, show_default=False).strip():
        with suppress(ValueError, RecursionError):
            if output := from_typed(json.loads(typed)):
                return stated(output)
        say(Span('Give JSON, such as {"fee": 0}, or {"$raises": "ValueError"} for an exception.', "bad"))
    return None
