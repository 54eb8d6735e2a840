"""Asks the person at the terminal what to do with a run's change."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import click

from jumar.cli.screen import ask_choice, choice_lines, headline, progress, say, summary
from jumar.errors import JumarError
from jumar.repair.accepting import Accepted, reject
from jumar.repair.applied import describe_applied
from jumar.repair.report import RepairReport
from jumar.runs.blocks import Diff, Span
from jumar.store import Result

if TYPE_CHECKING:
    from jumar.project import Project

_CHOICES = {
    "accept": "approve the change, and write it to the work tree",
    "diff": "show the change",
    "revise": "tell the agent what to change",
    "reject": "apply nothing",
    "later": "leave the run as it is",
}
_FOR_A_QUESTION = {"answer": "answer the agent, which then goes on"} | {
    name: _CHOICES[name] for name in ("diff", "later")
}


def ask_until_settled(project: "Project", result: Result) -> Result:
    """Offer the choices until the change is applied, rejected or left. Return the last result."""
    while choices := _choices(project, result):
        say("", *choice_lines(choices))
        try:
            choice = _ask(project, result, choices)
            text = click.prompt("To the agent") if choice in ("revise", "answer") else ""
        except click.Abort:  # Ctrl-C or Ctrl-D at a prompt
            choice = "later"
        if choice == "later":
            break
        try:
            outcome = _act(project, result, choice, text)
        except JumarError as error:
            say(Span(str(error), "bad"))
            continue
        result = outcome.result
        is_over = outcome.applied or choice == "reject"
        say("", headline(result), *([] if is_over else summary(project.report(result.run))))
        say(*describe_applied(outcome.applied) if outcome.applied else ())
    return result


def _choices(project: "Project", result: Result) -> Mapping[str, str]:
    report = project.report(result.run)
    if not isinstance(report, RepairReport) or result.verdict != report.run.state:
        return {}
    if report.waiting and report.waiting.raised.kind == "disagreement":  # its summary gives the commands
        return {}
    if report.waiting and report.waiting.raised.kind == "question":
        return _FOR_A_QUESTION
    return _CHOICES if report.waiting or report.offers_change else {}


def _ask(project: "Project", result: Result, choices: Mapping[str, str]) -> str:
    while (choice := ask_choice(list(choices))) == "diff":
        say(Diff(project.diff(result.run)))
    return choice


def _act(project: "Project", result: Result, choice: str, text: str) -> Accepted:
    with progress() as watch:
        if choice == "accept":
            return project.accept(result.run, watch=watch)
        if choice == "reject":
            return Accepted(reject(project, project.find_run(result.run), project.user, watch))
        return Accepted(project.revise(text, result.run, watch=watch))
