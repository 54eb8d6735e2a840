"""What a run did to a sketch's files, for `jumar diff`."""

from jumar.agents.calls import AgentCalled, subject_of
from jumar.errors import UsageError
from jumar.sketch.events import Generation
from jumar.store.runs import Journal, Run


def written_by(journal: Journal) -> list[Generation]:
    """The generations that the run made, without those that it only came upon."""
    return [each for each in journal.read(Generation) if each.origin not in ("adopted", "outside")]


def change_of(run: Run, journal: Journal, revision: int | None) -> tuple[str, str]:
    """The trees before and after what the run wrote or regenerated, or those of one call of the Developer."""
    if revision is not None:
        if call := journal.last(AgentCalled, subject=subject_of(revision)):
            return call.given, call.tree
        raise UsageError("bad-usage", f"Run {run.id} has no revision {revision}.")
    if (written := written_by(journal)) and written[0].before:
        return written[0].before, written[-1].tree
    if run.result and "replaces" in run.result.details:
        return run.result.details["replaces"], run.result.details["projection"]
    raise UsageError("nothing-to-apply", f"Run {run.id} ({run.started.goal}) has written no file.")
