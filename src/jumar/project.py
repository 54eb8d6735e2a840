"""The Python API: a repository, with a method for each command."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jumar.config import AgentSettings, Caps, Command, Config, GoalKind
from jumar.runs import commands, lifecycle
from jumar.runs.context import Context
from jumar.runs.report import Report
from jumar.store import Decision, Result, Run, Watcher, unwatched
from jumar.store.signing import PublicKey

# A method is imported when it is called, so that `jumar status` starts quickly.
if TYPE_CHECKING:
    from jumar.repair.accepting import Accepted
    from jumar.repair.applied import Applied
    from jumar.sketch.context import SketchContext


class Project(Context):
    """Open it with `Project.open`, in a `with` block. A verdict is a `Result`; bad input raises `UsageError`.

    Wherever `run` is None, it means this worktree's latest run.
    """

    def init(self, checks: Sequence[Command] = (), *, force: bool = False) -> Config:
        """Detect the checks, unless they are given, and write `jumar.toml`."""
        from jumar.repair.commands import init

        return init(self, checks, force)

    def run(
        self,
        goal: str,
        agent: AgentSettings | None = None,
        *,
        checks: Sequence[Command] = (),
        check_timeout: float | None = None,
        attempts: int | None = None,
        agents: Sequence[str] = (),
        watch: Watcher = unwatched,
        **limits: Any,
    ) -> Result:
        """Have an agent work towards `goal`. `limits` override the fields of `[run]`.

        With `challenge=True`, or the settings of a `challenger`, a second agent tries to expose faults.
        With `attempts`, or the names of `agents`, several attempts run side by side, and one is chosen.
        """
        from jumar.repair.attempts.plan import agents_for
        from jumar.repair.commands import run

        names = agents_for(attempts, agents, agent) if agents or attempts is not None else []
        return run(self, goal, agent, checks, check_timeout, watch, limits, names)

    def verify(
        self,
        *,
        checks: Sequence[Command] = (),
        base: str | None = None,
        staged: bool = False,
        check_timeout: float | None = None,
        must_pass: Sequence[str] | None = None,
        goal: str = "",
        kind: GoalKind | None = None,
        may_change: Sequence[str] | None = None,
        hold: Sequence[str] | None = None,
        same_behaviour: bool | None = None,
        findings_seconds: float | None = None,
        unconfined_findings: bool | None = None,
        challenge: bool | None = None,
        challenger: AgentSettings | None = None,
        watch: Watcher = unwatched,
    ) -> Result:
        """Judge the checkout as it is, or its index, by the checks and suite of `base`, by default HEAD.

        Findings are shown, and hold only with `hold` or `same_behaviour`.
        """
        from jumar.repair.commands import verify

        return verify(
            self,
            checks,
            base,
            staged,
            check_timeout,
            watch,
            must_pass=must_pass,
            goal=goal,
            kind=kind,
            may_change=may_change,
            hold=hold,
            same_behaviour=same_behaviour,
            findings_seconds=findings_seconds,
            unconfined_findings=unconfined_findings,
            challenge=challenge,
            challenger=challenger,
        )

    def resume(
        self,
        run: str | None = None,
        agent: AgentSettings | None = None,
        *,
        caps: Caps | None = None,
        watch: Watcher = unwatched,
    ) -> Result:
        """Go on with a run, by default the latest that waits. A finished run repeats its result.

        What `agent` and `caps` set holds for the rest of the run.
        """
        return commands.resume(
            self, commands.find_to_resume(self, run), watch, {"agent": agent, "caps": caps}
        )

    def accept(
        self,
        run: str | None = None,
        *,
        commit: bool = False,
        branch: str | None = None,
        pr: bool = False,
        attempt: int | None = None,
        tree: str | None = None,
        by: str | None = None,
        watch: Watcher = unwatched,
    ) -> "Accepted":
        """Approve the decisions that a run has raised, finish it, and apply it. A new decision stops it.

        For a sketch, approve the cycle's wording and review, and go on as `advance` does.
        """
        from jumar.repair.accepting import Destination, accept
        from jumar.repair.attempts.selecting import to_accept

        to = Destination.of(self, commit=commit, branch=branch, pr=pr)
        if attempt is not None:
            run = to_accept(self, self._applying(run), attempt, by or self.user, watch).id
        return accept(self, run, to, by or self.user, watch, tree)

    def revise(
        self,
        text: str,
        run: str | None = None,
        agent: AgentSettings | None = None,
        *,
        watch: Watcher = unwatched,
    ) -> Result:
        """Give `text` to the agent, which goes on from a run's tree. The result holds both changes."""
        from jumar.repair.attempts.selecting import to_revise
        from jumar.repair.revise import revise

        return revise(self, text, to_revise(self, self._applying(run), watch), agent, watch)

    def apply(
        self,
        run: str | None = None,
        *,
        commit: bool = False,
        branch: str | None = None,
        pr: bool = False,
        partial: bool = False,
        attempt: int | None = None,
        tree: str | None = None,
        watch: Watcher = unwatched,
    ) -> "Applied":
        """Write a run's admitted change to the work tree; or commit it, here or on a new branch.

        `pr` also opens a pull request. Unlike `accept`, this approves nothing.
        Here and in `accept`, `tree` is the one that you reviewed: no other is applied.
        """
        from jumar.repair.accepting import Destination, apply
        from jumar.repair.attempts.selecting import to_apply

        to = Destination.of(self, commit=commit and branch is None, branch=branch, pr=pr)
        if attempt is not None:
            run = to_apply(self, self._applying(run), attempt).id
        return apply(self, run, to, partial, watch, tree)

    def certify(
        self,
        run: str | None = None,
        *,
        checks: Sequence[Command] = (),
        check_timeout: float | None = None,
        watch: Watcher = unwatched,
        **limits: Any,
    ) -> Result:
        """Judge a run's change again, in a new run with no agent. The other arguments are those of `run`."""
        from jumar.repair.commands import certify

        return certify(self, self._applying(run), checks, check_timeout, watch, limits)

    def diff(self, run: str | None = None, revision: int | None = None, attempt: int | None = None) -> str:
        """Return a run's change as a patch: its result's or checkpoint's, or that of one revision."""
        from jumar.repair.attempts.selecting import to_show

        return commands.diff(
            self, to_show(self, commands.find_with_patch(self, run), attempt, revision), revision
        )

    def runs(self, limit: int = 20) -> list[Run]:
        """Return the runs, newest first."""
        return self.existing_store.runs.newest(limit)

    def find_run(self, run: str | None = None, *methods: str) -> Run:
        """Return the run whose id begins with `run`. The default is of one of `methods`, if possible."""
        return commands.find(self, run, (lambda method: method.name in methods) if methods else None)

    def report(self, run: str | None = None) -> Report[Any]:
        return commands.report(self, self.find_run(run))

    def log(self, run: str | None = None) -> list[dict[str, Any]]:
        """Return a run's events, oldest first."""
        return [row.as_json() for row in self.store.ledger.rows(self.find_run(run).id)]

    def inbox(self) -> list[Decision]:
        """Return the decisions that wait for a person, oldest first."""
        return commands.pending_decisions(self)

    def decide(
        self,
        decision: str,
        choice: str,
        *,
        text: str = "",
        expected: Any = None,
        tempting: Any = None,
        by: str | None = None,
    ) -> Decision:
        return commands.decide(
            self, decision, choice, by=by or self.user, text=text, expected=expected, tempting=tempting
        )

    def verify_ledger(self, keys: Sequence[str | Path] = ()) -> int:
        """Return the number of events. Raises `Rejection` if the ledger was tampered with."""
        return self.existing_store.ledger.verify([PublicKey.load(Path(key)) for key in keys])

    def gc(self, keep_days: float = 30) -> int:
        """Free disk space, and return how many bytes. Unfinished and unapplied runs keep their trees."""
        return commands.collect_garbage(self, keep_days)

    def announce(self, result: Result) -> Result:
        """Run the configured `on_end` command for a result, as each run does when it ends."""
        return lifecycle.notify(self, self.config.run.on_end, result)

    @property
    def workshop(self) -> "SketchContext":
        """The first argument of the functions of `jumar.sketch`."""
        from jumar.sketch.context import SketchContext

        return SketchContext(self.using(self.config))

    def _applying(self, run: str | None) -> Run:
        return commands.find(self, run, lambda method: method.applies)
