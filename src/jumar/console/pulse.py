"""Tells an open page when to fetch itself again."""

import threading

from jumar.store import PartStarted, RunResumed, RunStarted, Store

_OPENINGS = [RunStarted.type, PartStarted.type, RunResumed.type]


class Pulse:
    """A run that is killed records nothing, so the locks of the running ones are watched too."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._read = 0
        self._running: set[str] = set()
        self._lock = threading.Lock()

    def __call__(self) -> str:
        """Return a value that changes with each event, and whenever a run stops."""
        ledger, runs = self._store.ledger, self._store.runs
        with self._lock:
            newest = ledger.last().seq
            sql = "SELECT run FROM events WHERE type IN (?, ?, ?) AND seq > ?"
            opened = {run for (run,) in ledger.query(sql, [*_OPENINGS, self._read])}
            self._running = {run for run in self._running | opened if runs.is_running(run)}
            self._read = newest
            return f"{newest}.{len(self._running)}"
