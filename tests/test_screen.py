"""What the command line prints."""

import os

import pytest

from jumar.cli.screen import say
from jumar.findings.finding import Effect, Finding
from jumar.repair.applied import Applied, describe_applied
from jumar.runs.blocks import Facts, Line, Observations, Table


@pytest.mark.parametrize(("columns", "lines"), [(None, 2), ("80", 3)])
def test_without_a_terminal_a_row_stays_on_one_line(capsys, monkeypatch, columns, lines):
    monkeypatch.setattr(os, "isatty", lambda descriptor: False)
    monkeypatch.delenv("COLUMNS", raising=False)
    if columns:
        monkeypatch.setenv("COLUMNS", columns)
    say(Table("abcde", [["100% [34, 100] of 200"] * 5]))
    assert len(capsys.readouterr().out.splitlines()) == lines


def test_outside_text_forges_no_line(capsys):
    forged = "a\nAdmitted: b"
    asked = effect("f()").model_copy(update={"test": forged})
    finding = Finding(code="weak-test", path=forged, line=1, message=f"{forged} is weak.")
    say(Line("", [forged]), Facts([("Change", forged)]), Observations([asked], [finding]))
    lines = capsys.readouterr().out.splitlines()
    assert lines[:3] == ["a", "  | Admitted: b", r"  Change      a\nAdmitted: b"]
    assert [line for line in lines if line.strip().startswith("Admitted")] == []


def effect(call, before="7"):
    return Effect(call=call, before=before, after="12", test="tests/test_price.py", path="price.py", line=2)


def test_effects_stand_in_columns_and_a_long_list_is_cut(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    say(Observations([effect("total(3, 4)"), effect("tax(60)", ""), effect("total(4, 3)")], []).first(2, 2))
    assert capsys.readouterr().out.splitlines() == [
        "What the change does",
        "  total(3, 4)   7 -> 12       as tests/test_price.py asks",
        "  tax(60)       (new) -> 12   as tests/test_price.py asks",
        "  and 1 more call: `jumar log` lists all",
    ]


def test_a_short_list_of_effects_keeps_two_calls_that_no_test_makes():
    untested = [effect(f"near({n})").model_copy(update={"test": ""}) for n in range(3)]
    seen = Observations([*(effect(f"total({n})") for n in range(6)), *untested], []).first(5, 5)
    assert [each.call for each in seen.effects] == ["total(0)", "total(1)", "total(2)", "near(0)", "near(1)"]
    assert seen.columns(seen.effects[-1])[-1] == "no test makes this call"


def test_a_long_message_is_wrapped_and_a_long_call_never(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "50")
    call, message = f"every(2, {list(range(20))})", "every was lazy, and is now a list. No test noticed."
    finding = Finding(
        code="behaviour-changed", path="price.py", line=14, message=message, holds=True, example=call
    )
    say(Observations([effect(call)], [finding]))
    assert capsys.readouterr().out.splitlines() == [
        "What the change does",
        f"  {call}",
        "      7 -> 12   as tests/test_price.py asks",
        "",
        "Findings",
        f"  HOLDS  {call}",
        "         every was lazy, and is now a list. No",
        "         test noticed.",
        "         price.py:14  [behaviour-changed]",
    ]


def test_a_commit_that_is_not_the_certified_tree_says_why():
    change = Applied(run="r", tree="t", certified=False, paths=["a.py"], commit="c" * 40, branch="fix")
    assert "the run began with uncommitted files" in describe_applied(change)[-1]
    assert (
        "your other changes"
        in describe_applied(change.model_copy(update={"commit": None, "branch": None}))[-1]
    )
