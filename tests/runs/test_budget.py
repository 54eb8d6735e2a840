"""The budget of a run."""

import pytest

from jumar import Caps
from jumar.errors import Abstention
from jumar.models import Completion
from jumar.runs.budget import METER_FILE, Budget
from jumar.usage import Usage


def test_the_budget_counts_across_a_kill_and_charges_no_failure(tmp_path):
    budget = Budget(tmp_path, Caps(tokens=15))
    with pytest.raises(ZeroDivisionError):
        budget.pay("solver", lambda: 1 / 0)
    budget.pay("solver", lambda: Completion("", Usage(1, 6, 4)))
    with (tmp_path / METER_FILE).open("a") as file:
        file.write("\nsolver 1 0")

    budget = Budget(tmp_path, Caps(tokens=15))
    budget.pay("agent", lambda: Completion("", Usage(3, 5, 0, 0.5)))
    assert Budget(tmp_path, Caps()).spent == {"solver": Usage(1, 6, 4), "agent": Usage(3, 5, 0, 0.5)}
    with pytest.raises(Abstention, match="15 tokens"):
        budget.pay("solver", lambda: pytest.fail("it was called"))


def test_a_run_within_another_is_held_to_the_outer_caps(tmp_path):
    (tmp_path / "part").mkdir()
    outer = Budget(tmp_path, Caps(calls=1))
    part = Budget(tmp_path / "part", Caps(), outer=outer)
    part.pay("agent", lambda: Completion("", Usage(1, 2, 3)))
    with pytest.raises(Abstention, match="--max-calls"):
        part.pay("agent", lambda: pytest.fail("it was called"))
    assert outer.usage == part.usage == Usage(1, 2, 3)


def test_the_time_that_a_person_takes_is_not_counted(tmp_path, monkeypatch):
    clock = [0.0]
    monkeypatch.setattr("time.monotonic", lambda: clock[0])
    budget = Budget(tmp_path, Caps(seconds=10))
    with budget.paused():
        clock[0] += 100
    clock[0] += 9
    assert (budget.seconds, budget.exhausted()) == (9, None)
    clock[0] += 1
    assert budget.exhausted().flag == "--max-seconds"
