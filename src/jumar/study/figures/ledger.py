"""The five figures of a repository's own runs, as far as its ledger can tell them."""

from collections.abc import Sequence
from dataclasses import asdict
from itertools import pairwise
from typing import Any

from jumar.admission.evidence import Evidence
from jumar.admission.rules import Status
from jumar.agents.calls import AgentCalled, total_usage
from jumar.agents.protocol import Patch
from jumar.repair.attempts.attempt import is_follow_up
from jumar.repair.attempts.method import ATTEMPTS
from jumar.repair.events import Progress
from jumar.repair.method import RUN
from jumar.store import Runs
from jumar.study.figures.estimates import figure
from jumar.verdict import Verdict


def five_figures(runs: Runs) -> dict[str, Any]:
    """Return the figures of the runs that have ended. None stands for what only hidden tests could tell."""
    attempts = (part for run in runs.newest(-1, method=ATTEMPTS.name) for part in runs.parts(run.id))
    repairs = [*runs.newest(-1, method=RUN.name), *(each for each in attempts if not is_follow_up(each))]
    ended = {run.id: run.result for run in repairs if run.result}
    progress = {run: Progress.of(runs.journal(run)) for run in ended}
    begun = {run: each for run, each in progress.items() if each.steps}
    steps = [(run, step) for run, each in begun.items() for _, step in pairwise(each.steps)]
    red = [run for run, each in begun.items() if each.steps[0].status is Status.RED]
    admitted = {run for run, result in ended.items() if result.verdict is Verdict.ADMITTED}
    held = [(run, True) for run in ended if run in admitted]
    refuted = [(run, False) for run, each in progress.items() for _ in each.refuted]
    harmful = [(run, bool(s.lost) and not s.checkpoint) for run, s in steps if isinstance(s.action, Patch)]
    return {
        "runs": len(ended),
        "preservation": {"right_states_lost": None, "patches_held_back": _share(harmful)},
        "competence": {
            "wrong_states_repaired": None,
            "red_starts_done": _share([(run, begun[run].checkpoint.done) for run in red]),
        },
        "certification": {"completions_right": None, "checkpoints_certified": _share([*held, *refuted])},
        "liveness": {"runs_admitted": _share([(run, run in admitted) for run in ended])},
        "cost": _cost(runs, list(ended)) | {"seconds": round(sum(r.seconds for r in ended.values()), 3)},
    }


def _share(seen: Sequence[tuple[str, bool]]) -> dict[str, Any]:
    found = asdict(figure("", "", seen))
    return {name: found[name] for name in ("total", "of", "estimate", "low", "high")}


def _cost(runs: Runs, ended: Sequence[str]) -> dict[str, Any]:
    journals = [runs.journal(run) for run in ended]
    usage = total_usage(call for journal in journals for call in journal.read(AgentCalled))
    checks = sum(len(evidence.results) for journal in journals for evidence in journal.read(Evidence))
    # An agent that reports no tokens has not used none.
    return {"checks": checks, "calls": usage.calls, "tokens": usage.tokens or None, "dollars": usage.dollars}
