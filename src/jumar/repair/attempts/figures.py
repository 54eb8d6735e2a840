"""How each agent has done in a repository's runs with several attempts."""

from collections import defaultdict
from typing import Any

from jumar.repair.attempts.events import AttemptSummary
from jumar.repair.attempts.method import ATTEMPTS
from jumar.store import Runs
from jumar.usage import Usage
from jumar.verdict import Verdict


def by_agent(runs: Runs) -> list[dict[str, Any]]:
    """Return, for each agent, how many of its attempts were admitted and chosen, and what they cost."""
    attempts: defaultdict[str, list[AttemptSummary]] = defaultdict(list)
    for run in runs.newest(-1, method=ATTEMPTS.name):
        for each in map(AttemptSummary.model_validate, run.result.details["attempts"] if run.result else ()):
            attempts[each.agent].append(each)
    return [_figures(agent, own) for agent, own in sorted(attempts.items())]


def _figures(agent: str, attempts: list[AttemptSummary]) -> dict[str, Any]:
    usage = sum((each.usage for each in attempts), Usage())
    return {
        "agent": agent,
        "attempts": len(attempts),
        "finished": sum(each.verdict is Verdict.ADMITTED for each in attempts),
        "chosen": sum(each.chosen for each in attempts),
        "calls": usage.calls,
        "tokens": usage.tokens or None,  # an agent that reports no tokens has not used none
        "dollars": usage.dollars,
        "seconds": round(sum(each.seconds for each in attempts), 3),
    }
