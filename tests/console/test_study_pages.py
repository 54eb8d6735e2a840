"""The page of a study. Its units are written down here, and are no agent's results."""

import re

from jumar import Project
from jumar.store import Result, RunStarted
from jumar.study.events import Planned, UnitMeasured
from jumar.study.repairs.revisions import RevisionsRow, summarise
from jumar.study.report import SketchRow
from jumar.study.sketch import study as sketch
from jumar.usage import Usage
from jumar.verdict import Reason
from support.pages import Reader, as_read, missing

TASKS, LOST = 60, 13


def row(number):
    def arm(*rights):
        states = [{"tree": "t", "right": right, "passes": []} for right in (False, *rights)]
        return {"run": "r", "states": states, "attempts": states[1:], "actions": ["patch"]}

    arms = {"unguarded": arm(number >= LOST), "guarded": arm(True), "strict": arm(number >= LOST - 1)}
    return RevisionsRow(task=f"T{number}", seed=0, arms=arms)


def test_a_study_shows_its_progress_and_then_leads_with_its_comparison(tmp_path):
    rows = list(map(row, range(TASKS)))
    with Project.open(tmp_path) as project:
        journal, reader = project.store.runs.new_journal(), Reader(project)
        plan = {"kind": "revisions", "tasks": "tasks.jsonl", "revisions": 1}
        journal.record(RunStarted(method="study-revisions", goal="Study", plan=plan))
        journal.record(Planned(units=TASKS, most_calls=None))
        units = [
            UnitMeasured(
                unit=each.task,
                values=each.model_dump(),
                done=n,
                units=TASKS,
                usage=Usage(),
                spent=Usage(n, 0, 0, n),
            )
            for n, each in enumerate(rows, 1)
        ]
        journal.record_all(units[:15])
        with journal.locked():
            page = reader.get(f"/runs/{journal.run}")
        assert not missing(page, "15 of 60 units measured 25%", "60 calls, $60.00", "Correct, by revision")
        assert not missing(page, "correct 13% of 15 100% of 15 20% of 15")
        assert ("data-ticks" in page, "p (Holm)" in page) == (True, False)

        journal.record_all(units[15:])
        details = summarise(rows, 1).model_dump(exclude_unset=True)
        journal.record(Result(run=journal.run, verdict="admitted", reason=Reason("a", "A."), details=details))
        page = reader.get(f"/runs/{journal.run}")
        lead = as_read(page).partition("Correct, by revision")[0]
        assert not missing(lead, "guarded, against unguarded +22 points", "100%, against 78%", " 0.00024 ")
        assert not missing(lead, "Better, beyond chance: p (Holm) = 0.00098", "Within chance: p (Holm) = 1")
        assert "T59 ✓ ✓ ✓" in as_read(reader.follow(page, "Next →"))


def test_counts_are_compared_as_counts_and_fewer_calls_are_better(tmp_path):
    arms = {
        "method": {"withheld_passes": 9, "calls": 4, "developer_tokens": None},
        "replay-all": {"withheld_passes": 6, "calls": 2, "developer_tokens": None},
    }
    rows = [SketchRow(seed=seed, counterexamples=[], arms=arms) for seed in range(8)]
    with Project.open(tmp_path) as project:
        journal, reader = project.store.runs.new_journal(), Reader(project)
        journal.record(RunStarted(method="study-sketch", goal="Study", plan={"kind": "sketch", "tasks": "c"}))
        journal.record(Planned(units=8, most_calls=None))
        progress = {"done": 1, "units": 8, "usage": Usage(), "spent": Usage()}
        journal.record(UnitMeasured(unit="order 0", values=rows[0].model_dump(), **progress))
        assert not missing(reader.get(f"/runs/{journal.run}"), "1 of 8 units measured", "replay-all Mean 6.0")
        details = sketch.summarise(rows).model_dump(exclude_unset=True)
        journal.record(Result(run=journal.run, verdict="admitted", reason=Reason("a", "A."), details=details))
        page = reader.get(f"/runs/{journal.run}")
    assert not missing(page, "replay-all, against method -3.0", "Worse, beyond chance: p (Holm) = 0.016")
    assert re.findall(r'class="plot (\w+)"', page) == ["bad", "good"]
