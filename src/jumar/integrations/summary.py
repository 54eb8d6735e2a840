"""The summary of a `verify` for CI, in Markdown."""

from typing import Any

from jumar.errors import Halt, JumarError
from jumar.runs.markdown import page
from jumar.runs.report import Report


def summary_of(report: Report[Any], mode: str) -> str:
    assert report.result
    blocks, state = [*report.summary(), *report.explanation()], report.run.state
    return page(state, report.result.reason, blocks, report.run.id, remark=_remark(state, mode))


def summary_of_error(error: JumarError, mode: str) -> str:
    state = error.verdict.value if isinstance(error, Halt) else "could not start"
    return page(state, error.reason, [], remark=_remark(state, mode))


def _remark(state: str, mode: str) -> str:
    if mode == "enforce" or state == "admitted":
        return ""
    return f"This is {mode} mode, so nothing fails. In enforce mode the job would."
