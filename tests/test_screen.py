"""What the command line prints."""

import os

import pytest

from jumar.cli.screen import say
from jumar.repair.events import Applied
from jumar.repair.report import describe_applied
from jumar.runs.blocks import Table


@pytest.mark.parametrize(("columns", "lines"), [(None, 2), ("80", 3)])
def test_without_a_terminal_a_row_stays_on_one_line(capsys, monkeypatch, columns, lines):
    monkeypatch.setattr(os, "isatty", lambda descriptor: False)
    monkeypatch.delenv("COLUMNS", raising=False)
    if columns:
        monkeypatch.setenv("COLUMNS", columns)
    say(Table("abcde", [["100% [34, 100] of 200"] * 5]))
    assert len(capsys.readouterr().out.splitlines()) == lines


def test_a_commit_that_is_not_the_certified_tree_says_why():
    change = Applied(run="r", tree="t", certified=False, paths=["a.py"], commit="c" * 40, branch="fix")
    assert "the run began with uncommitted files" in describe_applied(change)[-1]
    assert (
        "your other changes"
        in describe_applied(change.model_copy(update={"commit": None, "branch": None}))[-1]
    )
