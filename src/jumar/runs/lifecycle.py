"""How a run of any method starts, resumes and ends.

It checks the ledger, records overrides, turns a halt into a redacted result, signs it and notifies the user.
"""

import hashlib
import json
import os
import subprocess
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from pydantic import BaseModel, ConfigDict

from jumar.admission.receipts import Receipt, seal
from jumar.config import Caps, Command, ModelSettings, Settings, arguments
from jumar.errors import Abstention, Halt, Rejection
from jumar.folders import write_atomically
from jumar.runs.budget import Budget
from jumar.runs.context import Context
from jumar.runs.report import Details
from jumar.runs.settings import Flags, overrides
from jumar.store import Event, Journal, Result, Run, RunResumed, Watcher, unwatched
from jumar.store.chain import UNTRUSTED
from jumar.store.signing import SigningKey
from jumar.text import CONCEALED, concealer, map_text, redact, redacted, reveal
from jumar.verdict import Reason, Verdict

if TYPE_CHECKING:
    from jumar.runs.method import Method

_ON_END_SECONDS = 60


class Plan(BaseModel):
    """All that a run was asked to do. The ledger keeps it, so that the run can be resumed."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    caps: Caps = Caps()


P = TypeVar("P", bound=Plan)


@dataclass(frozen=True)
class ActiveRun(Generic[P]):
    """What a method prepares its loop from."""

    context: Context
    plan: P
    journal: Journal
    budget: Budget
    resumed: bool


@dataclass(frozen=True)
class Ending:
    """How a loop ended. With a `tree`, the run gets a receipt for it that states `claims`."""

    verdict: Verdict
    reason: Reason
    details: Details
    tree: str | None = None
    claims: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Loop:
    """A method's work, ready to run. `events` are recorded in one transaction with the start or resume."""

    goal: str
    run: Callable[[], Ending]
    halted: Callable[[Halt], Ending]  # how it ends if `run` raises a halt
    events: Sequence[Event] = ()


def start(
    context: Context, method: "Method[P]", plan: P, watch: Watcher = unwatched, flags: Flags | None = None
) -> Result:
    """Start a run. Bad input raises before anything is recorded."""
    plan = plan.model_copy(update=_overrides(context, plan, flags))
    run = _activate(context, method, plan, context.store.runs.new_journal(watch), resumed=False)
    with method.prepare(run) as loop, run.journal.locked():
        stored = map_text(plan.model_dump(by_alias=True), concealer())
        fields = {"method": method.name, "goal": redact(loop.goal), "plan": stored}
        result = _drive(run, loop, method.start_event(**fields, secrets=_secret_digests(plan, stored)))
    return notify(context, method.on_end(run.context.config, run.plan), result)


def reopen(
    context: Context, method: "Method[P]", run_id: str, watch: Watcher = unwatched, flags: Flags | None = None
) -> Result:
    """Go on with a run, even a finished one. What `flags` change holds for every later session too."""
    journal = context.store.runs.journal(run_id, watch)
    with journal.locked():
        plan = plan_in_force(context, method, context.store.runs.find(run_id))
        changes = _overrides(context, plan, flags)
        run = _activate(context, method, plan.model_copy(update=changes), journal, resumed=True)
        run.budget.carry_over(lambda: method.recorded_cost(journal))
        stored = map_text(run.plan.model_dump(include=set(changes)), concealer())
        with method.prepare(run) as loop:
            result = _drive(run, loop, RunResumed(method=method.name, overrides=stored))
    return notify(context, method.on_end(run.context.config, run.plan), result)


def plan_in_force(context: Context, method: "Method[P]", run: Run) -> P:
    """Return a run's plan with every override since. Raises `Rejection` if its events were tampered with."""
    journal = require_intact(context, run.id)
    fields = run.started.revealed_plan() | method.first_release_overrides(journal)
    for resumed in journal.read(RunResumed):
        fields |= map_text(resumed.overrides, reveal)
    plan = method.plan_type.model_validate(fields)
    for name, digest in _secret_digests(plan, run.started.plan).items():
        if name not in os.environ or run.started.secrets.get(name, digest) != digest:
            problem = (
                f"The checks or inputs of run {run.id} contain the value of ${name}, which is not stored."
            )
            raise Abstention("secret-changed", f"{problem} Set the variable as it was, and resume.")
    return plan


def require_intact(context: Context, run_id: str) -> Journal:
    """Return a run's journal. Raises `Rejection` if any event since the run's start was tampered with.

    A method calls this before it builds on what another run recorded.
    """
    try:
        context.store.ledger.verify(since_run=run_id)
    except Rejection as error:
        from jumar.runs.registry import method_of  # which imports this module

        if UNTRUSTED not in str(error):
            raise
        advice = method_of(context.store.runs.find(run_id)).after_lost_key(run_id)
        raise Rejection(error.reason.code, f"{error} {advice}") from error
    return context.store.runs.journal(run_id)


def _secret_digests(plan: Plan, stored: dict[str, Any]) -> dict[str, str]:
    """Return a digest of each variable concealed in the stored plan, keyed so that it cannot be guessed.

    A goal and an agent's or model's settings are left out: a new key there changes no verdict.
    """
    exempt = {"goal", *(name for name, value in plan if isinstance(value, ModelSettings))}
    text = json.dumps([value for name, value in stored.items() if name not in exempt])
    values = {name: os.environb.get(name.encode(), b"") for name in CONCEALED.findall(text) if name}
    return {
        name: hashlib.sha256(SigningKey.of_user().sign(value)).hexdigest() for name, value in values.items()
    }


def _overrides(context: Context, plan: Plan, flags: Flags | None) -> dict[str, Settings]:
    """Return the plan's fields that `flags` change. One that it leaves open starts from the config."""
    known = {name: given for name, given in (flags or {}).items() if name in type(plan).model_fields}
    return overrides(known, plan, context.config) if known else {}


def _activate(
    context: Context, method: "Method[P]", plan: P, journal: Journal, resumed: bool
) -> ActiveRun[P]:
    config = context.config
    budget = Budget(
        journal.folder, method.caps(config, plan), halts=method.halts_at_cap, outer=context.budget
    )
    return ActiveRun(context.using(config, budget), plan, journal, budget, resumed)


def _drive(run: ActiveRun[P], loop: Loop, opening: Event) -> Result:
    run.journal.record_all([opening, *loop.events])
    with closing(run.budget):
        try:
            ending = loop.run()
        except Halt as halt:
            ending = loop.halted(halt)
    result = Result(
        run=run.journal.run,
        verdict=ending.verdict,
        reason=Reason(ending.reason.code, redact(ending.reason.message)),
        tree=ending.tree and run.context.trees.keep(run.journal.run, ending.tree),
        usage=run.budget.usage,
        seconds=round(run.budget.seconds, 3),
        details=redacted(ending.details.model_dump(exclude_unset=True)),
    )
    receipt = _sign(run.journal, result, result.tree, ending.claims) if result.tree else None
    return run.journal.record(result.model_copy(update={"receipt": receipt}))


def _sign(journal: Journal, result: Result, tree: str, claims: Mapping[str, Any]) -> Path:
    """Write a signed receipt for the tree, whatever the verdict, and return its path."""
    head = journal.ledger.last()
    predicate = {
        **result.model_dump(mode="json", include={"run", "verdict", "reason", "usage", "seconds"}),
        "issued_at": datetime.now(UTC).isoformat(timespec="seconds"),
        "ledger": head._asdict(),
        **redacted(dict(claims)),
    }
    path = journal.folder / f"receipt-{head.seq}.json"
    write_atomically(path, seal(Receipt(tree, predicate), SigningKey.of_user()))
    return path


def notify(context: Context, command: Command | None, result: Result) -> Result:
    """Run the user's `on_end` command, outside any sandbox. It cannot change the result."""
    if command:
        variables = {
            "JUMAR_RUN": result.run,
            "JUMAR_VERDICT": result.verdict.value,
            "JUMAR_REASON": result.reason.message.replace("\0", ""),
            "JUMAR_RECEIPT": str(result.receipt or ""),
        }
        with suppress(OSError, subprocess.TimeoutExpired):
            subprocess.run(
                arguments(command),
                cwd=context.root,
                env=os.environ | variables,
                stdin=subprocess.DEVNULL,
                stdout=2,
                timeout=_ON_END_SECONDS,
            )
    return result
