"""The actions that the console has under way, each in a process of `worker.py`."""

import json
import subprocess
import sys
import threading
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from jumar.store import Store

# These last as long as a run. The others deliver or end one.
_GOING_ON = ("start", "revise", "go_on", "advance")
_REMEMBERED = 100


@dataclass
class Job:
    action: str
    options: Mapping[str, Any]
    about: str = ""  # the run on whose page it was asked for, if any
    run: str = ""  # the run that it started or resumed last
    note: str = ""
    said: str = ""
    problem: str = ""
    told: bool = False  # whether the answer to its form gave the outcome
    ended_at: dict[str, int] | None = None  # the newest event of each of those runs at the time
    settled: threading.Event = field(default_factory=threading.Event)  # it has ended, or its run is going

    @property
    def ended(self) -> bool:
        return self.ended_at is not None


class Background:
    """If the console ends first, its jobs are interrupted, and their runs can be resumed."""

    def __init__(self) -> None:
        self._jobs: list[Job] = []
        self._lock = threading.Lock()
        self._queues: defaultdict[object, threading.Lock] = defaultdict(threading.Lock)
        self.changes = 0

    def begin(self, store: Store, folder: Path, job: Job, queue: object = None) -> Job:
        """Do the job in the checkout `folder`, after any earlier ones that have the same `queue`."""
        with self._lock:
            older, recent = self._jobs[:-_REMEMBERED], self._jobs[-_REMEMBERED:]
            self._jobs = [*(each for each in older if not each.ended), *recent, job]
            self.changes += 1
            turn = self._queues[queue] if queue else threading.Lock()
        threading.Thread(target=self._work, args=(store, folder, job, turn), daemon=True).start()
        return job

    def like(self, job: Job) -> Job | None:
        """Return a job under way that does the same."""
        same = (each for each in self._jobs if (each.action, each.options) == (job.action, job.options))
        return next((each for each in same if not each.ended), None)

    def under_way(self, run: str) -> Job | None:
        return next((job for job in self._jobs if run in (job.about, job.run) and not job.ended), None)

    def ended(self, store: Store, run: str) -> Job | None:
        """Return the run's last job, if that has ended and the run has not moved on since."""
        job = next((job for job in reversed(self._jobs) if run in (job.about, job.run)), None)
        return job if job and job.ended_at and job.ended_at[run] == _newest_event(store, run) else None

    def _work(self, store: Store, folder: Path, job: Job, turn: threading.Lock) -> None:
        try:
            with turn:
                self._follow(job, folder)
        except OSError as error:
            job.problem = f"Cannot start Jumar in {folder}: {error.strerror}."
        finally:
            job.ended_at = {run: _newest_event(store, run) for run in (job.about, job.run)}
            self.changes += 1
            job.settled.set()

    def _follow(self, job: Job, folder: Path) -> None:
        command = [sys.executable, "-P", "-m", "jumar.console.worker"]  # -P: import nothing from the checkout
        pipe, answered = subprocess.PIPE, False
        # In a session of its own it has no terminal, so git and ssh fail where they would prompt unseen.
        with subprocess.Popen(command, cwd=folder, stdin=pipe, stdout=pipe, start_new_session=True) as worker:
            assert worker.stdin
            assert worker.stdout
            worker.stdin.write(json.dumps({"action": job.action, "options": job.options}).encode() + b"\n")
            worker.stdin.flush()
            for line in worker.stdout:
                with suppress(ValueError):  # a kill may cut a line short
                    ((name, value),) = json.loads(line).items()
                    answered |= name in ("said", "problem")
                    self._hear(job, name, value)
            worker.wait()  # before its input is closed, which would stop it
        if not answered:
            code = worker.returncode
            how = f"was killed by signal {-code}" if code < 0 else f"exited with {code}"
            job.problem = f"Jumar's process {how} before it was done."

    def _hear(self, job: Job, name: str, value: str) -> None:
        if name != "run":
            setattr(job, name, value)
        elif job.action in _GOING_ON:
            job.run = value
            self.changes += 1
            job.settled.set()


def _newest_event(store: Store, run: str) -> int:
    return store.ledger.query("SELECT max(seq) FROM events WHERE run = ?", [run])[0][0] or 0
