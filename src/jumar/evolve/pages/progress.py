"""How far an unfinished evolution or score is."""

from typing import Any

from jumar.evolve.history import Evolution
from jumar.evolve.stage import Stage
from jumar.runs.blocks import Meter
from jumar.runs.pace import pace
from jumar.runs.report import Report


def evolution_meter(report: Report[Any], past: Evolution) -> Meter:
    plan, closed = past.plan, sum(batch.closed is not None for batch in past.batches)
    total = past.began.estimate.batches if past.began.estimate else closed + 1  # the first release had none
    selecting = "Compare on unseen tasks" if plan.selects_on_unseen else "Judge"
    steps = ["Observe", *(f"Propose, round {n}" for n in range(1, plan.rounds + 1)), selecting, "Measure"]
    step = 0
    for batch in past.batches[closed:]:
        observed = batch.opened.incumbent in past.crashes(batch.number)
        step = observed + len(batch.proposals) // plan.branches + (batch.committed is not None)
    where = f"batch {min(closed + 1, total)}" + (f" of {total}" if past.began.estimate else "")
    share, stage = min((closed + step / len(steps)) / total, 1), _stage(report)
    now = f"Now: {stage.name.rpartition(': ')[2]}, {stage.done:,} of {stage.total:,} done." if stage else ""
    title = f"In {where}" if report.run.running else f"Stopped in {where}"
    return Meter(title, share, [now, *pace(report, share if closed else 0)], steps, step)


def score_meter(report: Report[Any]) -> Meter | None:
    if (stage := _stage(report)) is None:
        return None
    share = stage.done / stage.total
    title = f"{stage.name.capitalize()}: {stage.done:,} of {stage.total:,} done"
    return Meter(title, share, [*pace(report, share if stage.name != "grading" else 0)])


def _stage(report: Report[Any]) -> Stage | None:
    return Stage.read(report.journal.folder) if report.run.running else None
