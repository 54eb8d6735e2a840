"""What a method gives the lifecycle and the front ends. Only `prepare` has no useful default."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Generic

from jumar.config import Caps, Command, Config
from jumar.errors import UsageError
from jumar.runs import lifecycle
from jumar.runs.context import Context
from jumar.runs.lifecycle import ActiveRun, Loop, P
from jumar.runs.report import Report
from jumar.runs.settings import Flags
from jumar.store import Decision, Journal, Result, Run, RunStarted, Watcher
from jumar.usage import Usage


class Method(Generic[P]):
    """One kind of run. `name` is stored in the ledger, and the registry finds the method by it."""

    name: str
    plan_type: type[P]
    report: type[Report[Any]] = Report
    start_event: type[RunStarted] = RunStarted
    halts_at_cap = True  # False if its loop asks the budget, and ends by itself
    has_patch = False  # whether `jumar diff` shows its latest run by default
    applies = False  # whether `jumar apply` writes its change
    changes_folders = False  # whether some of its runs have a `changed_folder`
    accepts = False  # whether `jumar accept` is its own `accept`, since it writes the work tree as it goes

    def prepare(self, run: ActiveRun[P]) -> AbstractContextManager[Loop]:
        """Check the input and open what the loop needs. If this raises, nothing is recorded."""
        raise UsageError("cannot-resume", f"Run {run.journal.run} ({self.name}) cannot be resumed.")

    def resume(self, context: Context, run: Run, watch: Watcher, flags: Flags) -> Result:
        """Go on with a run that is not finished."""
        return lifecycle.reopen(context, self, run.id, watch, flags)

    def accept(self, context: Context, run: Run, by: str, watch: Watcher) -> Result:
        """Approve what waits for approval, and go on."""
        raise UsageError("nothing-to-apply", f"Run {run.id} ({self.name}) has nothing to accept.")

    def accepting(self, decision: Decision) -> str:
        """Return what `jumar accept` would do about an open decision, or "" if it would not answer it."""
        return (
            "approve, finish the run, and apply its change"
            if self.applies and "approve" in decision.choices
            else ""
        )

    def waits(self, context: Context, run: Run) -> bool:
        """Return whether `jumar resume` has work to do on a run that is neither finished nor running."""
        return True

    def caps(self, config: Config, plan: P) -> Caps:
        return plan.caps

    def on_end(self, config: Config, plan: P) -> Command | None:
        """Return the user's command to run when a session ends."""
        return config.run.on_end

    def after_lost_key(self, run: str) -> str:
        """Return a sentence on how to go on when the key that signed the run is gone."""
        return "If your signing key was lost or replaced, start a new run."

    def change(self, run: Run, journal: Journal, revision: int | None) -> tuple[str, str]:
        """Return the trees before and after the run's change, or those of one revision."""
        raise UsageError("nothing-to-apply", f"Run {run.id} ({self.name}) has no patch.")

    def changed_folder(self, journal: Journal) -> Path | None:
        """Return the folder in which `jumar apply` makes the run's change, from the root, if it has one.

        This is for a change that no check judged, to files that git need not know.
        """
        return None

    def is_disposable(self, run: Run, journal: Journal) -> bool:
        """Return whether `jumar gc` may remove the trees of a finished run, once it is old enough."""
        return False

    def act(self, context: Context, run: Run, form: Mapping[str, str]) -> str:
        """Do what the report's button `form["action"]` asks, and return a sentence on the outcome."""
        raise UsageError("bad-usage", f"Run {run.id} ({self.name}) has no such action.")

    def lapse_stale(self, context: Context) -> None:
        """Withdraw the method's pending decisions whose subject has changed."""

    def check_answer(self, decision: Decision, choice: str, text: str, expected: Any) -> None:
        """Raise `UsageError` for an answer that the loop could not act on."""

    def check_tempting(self, decision: Decision, choice: str, expected: Any, tempting: Any) -> None:
        """Raise `UsageError` unless the answer can carry this tempting output."""
        raise UsageError("bad-choice", "--tempting goes only with defect or counterexample.")

    # For runs that the first release began.

    def first_release_overrides(self, journal: Journal) -> dict[str, Any]:
        """Return the fields of the plan that the method's own events changed."""
        return {}

    def recorded_cost(self, journal: Journal) -> tuple[Usage, float]:
        """Return the usage and the seconds of a run that has no meter file, from its events."""
        from jumar.agents.calls import AgentCalled, total_usage

        calls, result = journal.read(AgentCalled), journal.last(Result)
        costs = [(total_usage(calls), sum(call.seconds for call in calls))]
        costs += [(result.usage, result.seconds)] if result else []
        return max(costs, key=lambda cost: (cost[0].calls, cost[1]))
