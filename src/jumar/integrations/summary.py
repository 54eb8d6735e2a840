"""A `verify` told in Markdown. Whatever came from the repository stands as code, so it stays text."""

import re

from jumar.errors import Halt, JumarError
from jumar.integrations.judgement import failures_of
from jumar.project import Project
from jumar.store.runs import Result
from jumar.templates import render
from jumar.text import clip, printable, redact
from jumar.verdict import Reason, Verdict

# GitHub drops a summary of over 1 MiB.
_MOST_ITEMS = 20
_LONGEST_ITEM = 500
_LONGEST_BLOCK = 60_000


def summary_of(project: Project, result: Result, mode: str) -> str:
    details, changes = result.details, result.details.get("suite_changes", {})
    lists = {
        "Changes to the suite": changes.get("edits", []),
        "Added to the suite": changes.get("additions", []),
        "Not checked": details.get("not_checked", []),
        "Risks": details.get("risks", []),
    }
    return _page(
        result.verdict.value,
        result.reason,
        mode,
        result=result,
        checks=details.get("checks", []),
        failures=failures_of(project, result)[:_MOST_ITEMS],
        lists={title: _shortened(items) for title, items in lists.items() if items},
        diff=_suite_diff(project, result),
    )


def summary_of_error(error: JumarError, mode: str) -> str:
    state = error.verdict.value if isinstance(error, Halt) else "could not start"
    return _page(state, error.reason, mode, result=None, checks=[], failures=[], lists={}, diff="")


def span(text: str) -> str:
    line = " ".join(clip(printable(redact(text)), _LONGEST_ITEM).split())
    ticks = "`" * (_longest_ticks(line) + 1)
    return f"{ticks} {line} {ticks}"


def block(text: str, language: str = "text") -> str:
    body = clip(printable(redact(text)), _LONGEST_BLOCK).rstrip()
    fence = "`" * max(3, _longest_ticks(body) + 1)
    return f"{fence}{language}\n{body}\n{fence}"


def _longest_ticks(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)


def _shortened(items: list[str]) -> list[str]:
    rest = len(items) - _MOST_ITEMS
    return items if rest <= 0 else [*items[:_MOST_ITEMS], f"and {rest:,} more"]


def _suite_diff(project: Project, result: Result) -> str:
    if result.verdict is not Verdict.ESCALATED or not result.details.get("decision"):
        return ""
    about = project.store.inbox.find(result.details["decision"]).raised.details
    return project.trees.diff(about["start"], about["tree"], about["suite_files"][:500])


def _page(state: str, reason: Reason, mode: str, **parts: object) -> str:
    return render(
        "integrations/summary.md", state=state, reason=reason, mode=mode, span=span, block=block, **parts
    )
