"""`jumar study history`, as a method of the lifecycle."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from jumar.config import Caps, Command
from jumar.repair.commits import newest_commits, read_commit
from jumar.repair.plan import RepairPlan
from jumar.repair.planning import checks_of, run_settings, with_checks
from jumar.runs import lifecycle
from jumar.runs.context import Context
from jumar.runs.lifecycle import Ending, Loop
from jumar.runs.method import Method
from jumar.store import Result, Watcher
from jumar.study.history.events import CommitReplayed
from jumar.study.history.plan import HistoryPlan, HistoryRun
from jumar.study.history.report import HistoryDetails, HistoryReport
from jumar.study.parts import PartMethod
from jumar.text import count
from jumar.verdict import Reason, Verdict

# The agent makes the change, and keeps it if it is called again. The kind comes from the message alone.
_REPLAY_SETTINGS = {"min_revisions": 0, "max_revisions": 2, "kind": None}


class HistoryMethod(Method[HistoryPlan]):
    name, plan_type, report = "study-history", HistoryPlan, HistoryReport

    @contextmanager
    def prepare(self, run: HistoryRun) -> Iterator[Loop]:
        from jumar.study.history.replay import replay

        context, journal, commits = run.context, run.journal, run.plan.commits
        repair = run.plan.repair.in_environment_of(context.config) if run.resumed else run.plan.repair
        checks_of(context, repair)  # raises if there is none

        def replay_all() -> Ending:
            for number, commit in enumerate(commits, 1):
                if not journal.last(CommitReplayed, subject=commit):
                    run.budget.require_room()
                    result = replay(run, repair, read_commit(context.repository, commit))
                    journal.record(CommitReplayed(result=result, number=number, of=len(commits)))
            message = f"The study has replayed {count(len(commits), 'commit')}."
            return ending(Verdict.ADMITTED, Reason("measured", message))

        def ending(verdict: Verdict, reason: Reason) -> Ending:
            results = [event.result for event in journal.read(CommitReplayed)]
            return Ending(verdict, reason, HistoryDetails.of(results))

        with context.trees.in_use():
            goal = f"Study of history: the last {count(len(commits), 'commit')}"
            yield Loop(goal, replay_all, lambda halt: ending(halt.verdict, halt.reason))


class ReplayMethod(PartMethod):
    """One commit's run, within a study of history. `replay.py` prepares it."""

    name = "study-replay"

    def lapse_stale(self, context: Context) -> None:
        """Withdraw every decision of a replay that is not running: nobody is to answer it."""
        for decision in context.store.inbox.pending():
            asker = context.store.runs.find(decision.run)
            if asker.started.method == self.name and not asker.running:
                context.store.inbox.lapse(decision.id, "`jumar study history` only shows what it would ask.")


def start(
    context: Context,
    commits: int,
    checks: Sequence[Command],
    check_timeout: float | None,
    caps: Caps,
    watch: Watcher,
    **settings: Any,
) -> Result:
    """Replay the newest commits with today's checks. `settings` override the fields of `[run]`."""
    checkout = context.repository
    newest = newest_commits(checkout, commits)
    with checkout.trees.in_use():
        head = checkout.tree_of(newest[0])
        config = with_checks(context.config, checkout, head, checks, check_timeout)
        run = run_settings(config.run.model_copy(update=_REPLAY_SETTINGS), **settings)
        repair = RepairPlan.of(
            config, goal="", checkout=context.root, start=head, run=run, looks_for_findings=True
        )
        plan = HistoryPlan(checkout=context.root, commits=newest, repair=repair, caps=caps)
        return lifecycle.start(context, HistoryMethod(), plan, watch)
