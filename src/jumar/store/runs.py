"""Runs as the ledger stores them: their shared events, their journals and their locks."""

import secrets
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from jumar.errors import UsageError
from jumar.store.ledger import E, Entry, Event, Ledger
from jumar.store.locks import Busy, holder_of, is_locked, locked, naming_holder
from jumar.text import map_text, redact, reveal
from jumar.usage import Usage
from jumar.verdict import Reason, Verdict


class RunStarted(Event):
    type = "run.started"

    method: str  # run, verify, sketch, evolve, ...
    goal: str
    plan: dict[str, Any] = {}  # all that the method needs to resume
    secrets: dict[str, str] = {}  # a digest of each variable whose value is concealed in the plan

    @property
    def subject(self) -> str:
        return self.method

    def revealed_plan(self) -> dict[str, Any]:
        """Return the plan, with each key that was kept out of the ledger read from the environment again."""
        plan: dict[str, Any] = map_text(self.plan, reveal)
        return plan


class PartStarted(RunStarted):
    """A run within another, such as a study's trajectory. It is found by its id, and never listed."""

    type = "run.part-started"


class Result(Event):
    """How a run ended. An escalated or abstained run can be resumed, and then ends again."""

    type = "run.ended"

    run: str
    verdict: Verdict
    reason: Reason
    tree: str | None = None
    receipt: Path | None = None
    usage: Usage = Usage()
    seconds: float = 0.0
    details: dict[str, Any] = {}  # the method's `Details`, as JSON

    @property
    def final(self) -> bool:
        return self.verdict in (Verdict.ADMITTED, Verdict.REJECTED)

    def as_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude={"details"}) | self.details


class RunResumed(Event):
    type = "run.resumed"

    method: str = ""
    overrides: dict[str, Any] = {}  # fields of the plan that have these values from now on


@dataclass(frozen=True)
class Note:
    """A line of live progress. Unlike an event, it is not recorded."""

    text: str
    may_prompt: bool = False  # what follows may use the terminal, as ssh does for a passphrase


Watcher = Callable[[Event | Note], None]


def unwatched(news: Event | Note) -> None:
    """Ignore a run's progress."""


@dataclass(frozen=True)
class Journal:
    """One run's part of the ledger, and the folder for its files."""

    ledger: Ledger
    run: str
    folder: Path
    watch: Watcher = unwatched

    def record(self, event: E) -> E:
        self.ledger.append(self.run, event)
        self.watch(event)
        return event

    def record_once(self, event: E) -> E:
        """Record the event, unless the run has one of its type and subject. Return the recorded one."""
        return self.last(type(event), subject=event.subject) or self.record(event)

    def record_all(self, events: Sequence[Event]) -> None:
        """Record all of the events or none. The watcher sees them once they are stored."""
        with self.ledger.transaction():
            for event in events:
                self.ledger.append(self.run, event)
        for event in events:
            self.watch(event)

    def note(self, text: str) -> None:
        self.watch(Note(redact(text)))

    def read(self, *kinds: type[E]) -> list[E]:
        return [entry.event for entry in self.ledger.entries(*kinds, run=self.run)]

    def last(self, *kinds: type[E], subject: str | None = None) -> E | None:
        entries = self.ledger.entries(*kinds, run=self.run, subject=subject, newest_first=True, limit=1)
        return entries[0].event if entries else None

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Mark the run as running. Raises `UsageError` if another process is running it."""
        with ExitStack() as held:
            for _ in range(5):  # a reader holds the lock for an instant, to see whether the run is alive
                with suppress(Busy):
                    held.enter_context(locked(self.folder / "lock", wait=False))
                    break
                time.sleep(0.05)
            else:
                raise UsageError("run-busy", f"Run {self.run} is still going on in another process.")
            held.enter_context(naming_holder(self.folder / "lock"))
            yield

    def process(self) -> int | None:
        """Return the id of the process that is running the run, if SIGTERM stops it as Ctrl-C would."""
        return holder_of(self.folder / "lock")


@dataclass(frozen=True)
class Run:
    id: str
    started_at: datetime
    started: RunStarted
    result: Result | None
    running: bool

    @property
    def state(self) -> str:
        """The verdict; else `running` or `interrupted`."""
        return self.result.verdict.value if self.result else "running" if self.running else "interrupted"

    @property
    def finished(self) -> bool:
        """Whether it ended as admitted or rejected, so that there is nothing to resume."""
        return self.result is not None and self.result.final

    def as_json(self) -> dict[str, Any]:
        return {
            "run": self.id,
            "method": self.started.method,
            "goal": self.started.goal,
            "started_at": self.started_at.isoformat(),
            "state": self.state,
            **(self.result.as_json() if self.result else {}),
        }


@dataclass(frozen=True)
class Runs:
    ledger: Ledger
    folder: Path

    def new_journal(self, watch: Watcher = unwatched) -> Journal:
        """Return the journal of a new run. Nothing is stored until it records an event."""
        return self.journal(secrets.token_hex(6), watch)

    def journal(self, run: str, watch: Watcher = unwatched) -> Journal:
        return Journal(self.ledger, run, self.folder / run, watch)

    def newest(self, limit: int = 20, offset: int = 0, method: str | None = None) -> list[Run]:
        starts = self.ledger.entries(
            RunStarted, subject=method, newest_first=True, limit=limit, offset=offset
        )
        return [self.describe(start) for start in starts]

    def parts(self, run: str) -> list[Run]:
        """Return the runs whose start has `run` as its subject, such as its attempts, oldest first."""
        return [self.describe(start) for start in self.ledger.entries(PartStarted, subject=run)]

    def methods(self) -> list[str]:
        """Return the names of the methods that have runs here."""
        rows = self.ledger.query("SELECT DISTINCT subject FROM events WHERE type = ?", [RunStarted.type])
        return [name for (name,) in rows]

    def verdicts(self) -> dict[str, str]:
        """Return the verdict of each run that has one now, by id, without reading the runs."""
        rows = self.ledger.query(
            "SELECT run, json_extract(body, '$.verdict'), max(seq) FROM events"
            " WHERE type IN (?, ?) GROUP BY run",
            [Result.type, RunResumed.type],
        )
        return {run: verdict for run, verdict, _ in rows if verdict}

    def find(self, prefix: str | None = None) -> Run:
        """Return the run whose id begins with `prefix`, by default the latest."""
        if prefix is None:
            if latest := self.newest(1):
                return latest[0]
            raise UsageError("no-run", 'There is no run here yet. Start one with `jumar run "GOAL"`.')
        matches = self.ledger.query(
            "SELECT DISTINCT run FROM events WHERE run != '' AND run >= ?1 AND run < ?1 || '~' LIMIT 2",
            [prefix],
        )
        starts = self.ledger.entries(RunStarted, PartStarted, run=matches[0][0]) if len(matches) == 1 else []
        if not starts:
            problem = "Several runs begin" if len(matches) > 1 else "No run begins"
            raise UsageError("no-run", f"{problem} with {prefix!r}. `jumar status` lists the runs.")
        return self.describe(starts[0])

    def is_running(self, run: str) -> bool:
        return is_locked(self.folder / run / "lock")

    def describe(self, start: Entry[RunStarted]) -> Run:
        running = self.is_running(start.run)
        last = self.journal(start.run).last(Result, RunResumed)
        return Run(start.run, start.at, start.event, last if isinstance(last, Result) else None, running)
