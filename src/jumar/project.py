"""A repository as Jumar sees it: its config, its store, and all that can be done in it."""

import getpass
import os
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from jumar.config import CONFIG_FILE, AgentSettings, Command, Config, arguments, parse_toml
from jumar.errors import UsageError
from jumar.folders import write_atomically
from jumar.store import Store
from jumar.store.inbox import Decision
from jumar.store.runs import Result, Run, Watcher, unwatched
from jumar.store.signing import PublicKey
from jumar.verdict import Verdict
from jumar.workspace.apply import finish_interrupted
from jumar.workspace.checkout import Checkout
from jumar.workspace.trees import Trees

# Methods import what they need as they are called, so that `jumar status` starts quickly.
if TYPE_CHECKING:
    from jumar.agents.protocol import Agent
    from jumar.repair.delivery import Applied
    from jumar.repair.runs import Repairs
    from jumar.sketch.context import SketchContext
    from jumar.workspace.workspaces import Workspaces

WITH_A_PATCH = ("run", "sketch", "sketch-regenerate")  # the methods whose latest run `diff` shows
_AGENT_CHOICE = ("name", "command", "model")
_SUPERSEDED = "the files have changed since it was raised. `jumar verify` will ask again if need be."


class Project:
    """Use it in a `with` block. A verdict comes as a `Result`; bad input raises `UsageError`."""

    def __init__(self, root: Path, checkout: Checkout | None) -> None:
        self.root = root
        self.checkout = checkout
        self.store = Store(checkout.store_folder if checkout else root / ".jumar")

    @classmethod
    def open(cls, path: str | Path = ".") -> Self:
        """The repository around `path`. Outside one, only what needs no checkout works."""
        folder = Path(path).resolve()
        checkout = Checkout.around(folder)
        if checkout:
            finish_interrupted(checkout)
        return cls(checkout.root if checkout else folder, checkout)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.store.ledger.close()

    # What the commands do.

    def init(self, checks: Sequence[Command] = (), *, force: bool = False) -> Config:
        """Detect the checks, unless they are given, and write `jumar.toml`."""
        from jumar.repair.planning import no_checks, with_checks
        from jumar.repair.starter import starter_config

        if (self.root / CONFIG_FILE).exists() and not force:
            raise UsageError(
                "config-exists", f"{CONFIG_FILE} exists already. Edit it, or replace it with --force."
            )
        config = with_checks(Config(), self.repository, self.repository.snapshot(), checks, None)
        if not config.checks:
            raise no_checks()
        write_atomically(self.root / CONFIG_FILE, starter_config(config))
        return config

    def run(
        self,
        goal: str,
        agent: AgentSettings | None = None,
        *,
        checks: Sequence[Command] = (),
        check_timeout: float | None = None,
        watch: Watcher = unwatched,
        **limits: Any,
    ) -> Result:
        """Have an agent work towards `goal`. `limits` override the fields of `[run]`."""
        from jumar.repair.plan import Plan
        from jumar.repair.planning import run_settings, with_checks

        if not goal.strip():
            raise UsageError("bad-usage", "The goal is empty. Say what the agent should achieve.")
        with self.repository.trees.in_use():
            start = self.repository.snapshot()
            config = with_checks(self.config, self.repository, start, checks, check_timeout)
            plan = Plan.of(goal, self.root, start, config)
            update = {"run": run_settings(config.run, **limits), "agent": self.agent_settings(agent)}
            return self.announce(self._repairs.start(plan.model_copy(update=update), watch))

    def verify(
        self,
        *,
        checks: Sequence[Command] = (),
        base: str | None = None,
        staged: bool = False,
        check_timeout: float | None = None,
        must_pass: Sequence[str] | None = None,
        watch: Watcher = unwatched,
    ) -> Result:
        """Judge the checkout as it is, or its index, by the checks and suite of `base`, by default HEAD."""
        from jumar.repair.plan import Plan
        from jumar.repair.planning import baseline, run_settings, unloosened, with_checks
        from jumar.sketch.gate.check import approved_start

        with self.repository.trees.in_use():
            candidate = self.repository.staged() if staged else self.repository.snapshot()
            working = unloosened(self.config) if checks else self.config
            start, config, risks = baseline(self.repository, base, candidate, working)
            start = approved_start(self.workshop, start, candidate)
            config = with_checks(config, self.repository, start, checks, check_timeout)
            goal = f"Verify {'the staged files ' if staged else ''}against {base or 'HEAD'}"
            plan = Plan.of(goal, self.root, start, config)
            update = {
                "candidate": candidate,
                "risks": risks,
                "run": run_settings(config.run, must_pass=must_pass),
            }
            result = self._repairs.start(plan.model_copy(update=update), watch)
        self._lapse_superseded(self.find_run(result.run))
        return result

    def resume(
        self, run: str | None = None, agent: AgentSettings | None = None, *, watch: Watcher = unwatched
    ) -> Result:
        """Go on with a run, with another agent if one is given. A finished run repeats its result."""
        from jumar.repair.plan import Plan

        found = self.find_run(run)
        self.store.ledger.verify(since_run=found.id)
        if found.result and found.result.final:
            return found.result
        if found.started.method.startswith("evolve"):
            from jumar.evolve.runs import resume

            return resume(self, found, watch, agent=agent)
        if found.started.method.startswith("sketch"):
            from jumar.sketch.runs import resume as resume_sketch

            developer = self.agent_settings(agent) if agent and agent.model_fields_set else None
            return self.announce(resume_sketch(self.workshop, found, developer, watch))
        if found.started.method not in ("run", "verify"):
            raise UsageError(
                "cannot-resume", f"Run {found.id} is a {found.started.method} run, which cannot be resumed."
            )
        plan = Plan.model_validate(found.started.revealed_plan())
        if plan.candidate:
            return self._repairs.resume(found.id, plan, watch)
        plan = plan.model_copy(update={"agent": self.agent_settings(agent, plan.agent)})
        return self.announce(self._repairs.resume(found.id, plan.in_environment_of(self.config), watch))

    def apply(
        self,
        run: str | None = None,
        *,
        commit: bool = False,
        branch: str | None = None,
        partial: bool = False,
    ) -> "Applied":
        """Write a run's admitted change to the work tree; or commit it, here or on a new branch."""
        from jumar.repair.delivery import Delivery

        checkout, found = self.repository, self.find_run(run, "run")
        journal = self.store.runs.journal(found.id)
        delivery = Delivery.of(found, journal, partial=partial)
        with self.trees.in_use():
            self._require_kept(found, delivery.start, delivery.tree)
            if commit or branch is not None:
                return delivery.to_commit(checkout, journal, branch)
            return delivery.to_work_tree(checkout, journal)

    def diff(self, run: str | None = None, revision: int | None = None) -> str:
        """A run's change as a patch: its result's or checkpoint's, or that of one revision."""
        from jumar.repair.steps import tree_of
        from jumar.sketch.provenance.changes import change_of

        found = self.find_run(run, *WITH_A_PATCH)
        trees_of = change_of if found.started.method.startswith("sketch") else tree_of
        start, tree = trees_of(found, self.store.runs.journal(found.id), revision)
        self._require_kept(found, start, tree)
        return self.trees.diff(start, tree, binary=True)

    def runs(self, limit: int = 20) -> list[Run]:
        """Newest first."""
        return self._history.runs.newest(limit)

    def find_run(self, run: str | None = None, *methods: str) -> Run:
        """By the start of its id. By default the latest, in this worktree and of `methods` if possible."""
        runs = self._history.runs
        if run is None:
            recent = [each for method in methods or [None] for each in runs.newest(20, method=method)]
            here = [each for each in recent if each.started.plan.get("checkout") in (None, str(self.root))]
            if recent:
                return max(here or recent, key=lambda each: each.started_at)
        return runs.find(run)

    def log(self, run: str | None = None) -> list[dict[str, Any]]:
        """A run's events, oldest first."""
        return [row.as_json() for row in self.store.ledger.rows(self.find_run(run).id)]

    def inbox(self) -> list[Decision]:
        """The decisions that wait for a person, oldest first."""
        if any("sketch" in decision.raised.details for decision in self._history.inbox.pending()):
            from jumar.sketch.decisions.approvals import lapse_stale

            lapse_stale(self.workshop)
        return self._history.inbox.pending()

    def decide(
        self, decision: str, choice: str, *, text: str = "", expected: Any = None, by: str | None = None
    ) -> Decision:
        by = by or self.user
        if "sketch" in (found := self._history.inbox.find(decision)).raised.details:
            from jumar.sketch.decisions.approvals import decide

            return decide(self.workshop, found, choice, by=by, text=text, expected=expected)
        return self._history.inbox.decide(decision, choice, by=by, text=text, expected=expected)

    def verify_ledger(self, keys: Sequence[str | Path] = ()) -> int:
        """The number of events in a sound ledger. One that was tampered with raises `Rejection`."""
        return self._history.ledger.verify([PublicKey.load(Path(key)) for key in keys])

    def gc(self, keep_days: float = 30) -> int:
        """Free disk space, and return how many bytes. Unfinished and unapplied runs keep their trees."""
        from jumar.repair.delivery import Applied
        from jumar.workspace.garbage import collect

        runs, cutoff = self._history.runs, datetime.now(UTC) - timedelta(days=keep_days)
        released = [
            run.id
            for run in (*runs.newest(-1, method="run"), *runs.newest(-1, method="verify"))
            if run.started_at < cutoff and run.result and run.result.final
            if run.result.verdict is Verdict.REJECTED
            or run.started.method == "verify"
            or runs.journal(run.id).last(Applied, subject=run.result.tree)
        ]
        return collect(self.trees, released, keep_days)

    # What the methods are built from.

    @property
    def repository(self) -> Checkout:
        if self.checkout is None:
            raise _no_repository(self.root)
        return self.checkout

    @property
    def user(self) -> str:
        """The name under which decisions are recorded."""
        return (self.checkout and self.checkout.user) or getpass.getuser()

    @cached_property
    def trees(self) -> Trees:
        return self.checkout.trees if self.checkout else Trees(self.store.folder / "trees.git")

    @property
    def config(self) -> Config:
        path = self.root / CONFIG_FILE
        try:
            return parse_toml(Config, path.read_bytes(), CONFIG_FILE) if os.path.lexists(path) else Config()
        except OSError as error:
            raise UsageError("bad-config", f"Cannot read {CONFIG_FILE}: {error.strerror}.") from error

    @property
    def workshop(self) -> "SketchContext":
        """What the functions of `jumar.sketch` work in."""
        from jumar.sketch.context import SketchContext

        return SketchContext(self.repository, self.store, self.config)

    def workspaces(self, hidden: Sequence[Path] = ()) -> "Workspaces":
        from jumar.sandbox import choose_sandbox
        from jumar.workspace.workspaces import Workspaces

        config = self.config
        return Workspaces(
            self.trees, self.checkout, choose_sandbox(config.sandbox), config.environment, hidden
        )

    def agent_settings(self, flags: AgentSettings | None, base: AgentSettings | None = None) -> AgentSettings:
        """`flags` over `base`, by default `[agent]`. Another kind of agent drops the configured endpoint."""
        base = base or self.config.agent
        given = flags.model_dump(exclude_unset=True) if flags else {}
        if any(given.get(field) and not getattr(base, field) for field in _AGENT_CHOICE):
            given = dict.fromkeys((*_AGENT_CHOICE, "base_url", "provider")) | given
        return base.model_copy(update=given)

    def agent(self, settings: AgentSettings) -> "Agent":
        from jumar.agents import open_agent

        return open_agent(settings, self.store, self.config.agents)

    def announce(self, result: Result) -> Result:
        """Call the user's `on_end` command, outside any sandbox. It cannot change the result."""
        if command := self.config.run.on_end:
            facts = {"RUN": result.run, "VERDICT": result.verdict, "REASON": result.reason.message}
            env = {
                f"JUMAR_{name}": str(value)
                for name, value in (facts | {"RECEIPT": result.receipt or ""}).items()
            }
            _notify(command, self.root, env)
        return result

    @property
    def _history(self) -> Store:
        """The store, for commands that must not leave a new one in a folder that is no repository."""
        if self.checkout is None and not self.store.folder.exists():
            raise _no_repository(self.root)
        return self.store

    @property
    def _repairs(self) -> "Repairs":
        from jumar.repair.runs import Repairs
        from jumar.sketch.gate.check import with_sketches

        return Repairs(
            self.repository, self.store, self.agent, lambda *given: with_sketches(self.workshop, *given)
        )

    def _lapse_superseded(self, latest: Run) -> None:
        """Withdraw what the same `verify` asked earlier in this worktree, about files that have changed."""

        def asked_by(run: Run) -> tuple[object, ...]:
            return run.started.method, run.started.goal, run.started.plan.get("checkout")

        for decision in self.store.inbox.pending():
            if decision.raised.details.get("tree") in (None, latest.started.plan["candidate"]):
                continue
            asker = self.find_run(decision.run)
            if asked_by(asker) == asked_by(latest) and asker.started_at < latest.started_at:
                self.store.inbox.lapse(decision.id, _SUPERSEDED)

    def _require_kept(self, run: Run, *trees: str) -> None:
        if not all(map(self.trees.has, trees)):
            raise UsageError("trees-removed", f"`jumar gc` has removed the trees of run {run.id}.")


def _notify(command: Command, cwd: Path, env: dict[str, str]) -> None:
    with suppress(OSError, subprocess.TimeoutExpired):
        subprocess.run(
            arguments(command), cwd=cwd, env=os.environ | env, stdin=subprocess.DEVNULL, stdout=2, timeout=60
        )


def _no_repository(folder: Path) -> UsageError:
    return UsageError("not-a-repository", f"{folder} is not in a git repository. `git init` makes one.")
