"""`wait_for_quota`: ask again, ever more seldom, until a spent quota is back."""

import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from jumar.errors import Abstention
from jumar.models.protocol import Completion, Model, Query, Wrapper
from jumar.sandbox.process import Process
from jumar.sandbox.protocol import Access, Launch

FIRST_PAUSE, LONGEST_PAUSE = 30, 600  # seconds

_PASSES_IN_TIME = ("quota-spent", "rate-limited")

T = TypeVar("T")


def wait_for_quota(attempt: Callable[[], T], limit: float, tell: Callable[[str], None] = lambda _: None) -> T:
    """The first attempt that no quota stops. `limit` is in seconds, from the first refusal."""
    deadline, pause = None, min(FIRST_PAUSE, limit / 100)
    while True:
        try:
            return attempt()
        except Abstention as fault:
            deadline = deadline or time.time() + limit  # the wall clock, which runs while a laptop sleeps
            pause = min(pause, deadline - time.time())
            if fault.reason.code not in _PASSES_IN_TIME or pause <= 0:
                raise
        next_try = time.strftime("%X", time.localtime(time.time() + pause))
        tell(f"Waiting for the quota; the next try is at {next_try}")
        _sleep(pause)
        pause = min(pause * 2, LONGEST_PAUSE)


def _sleep(seconds: float) -> None:
    """In a process, because Ctrl-C reaches other threads only by ending their processes."""
    Process().run(
        Launch(["sleep", "86400"], Path("/"), {"PATH": os.environ.get("PATH", os.defpath)}, Access()),
        timeout=seconds,
    )


@dataclass(frozen=True)
class QuotaWaitingModel(Wrapper):
    model: Model
    limit: float

    def complete(self, query: Query) -> Completion:
        return wait_for_quota(lambda: self.model.complete(query), self.limit)
