"""Retry a call, with growing pauses, until a spent quota is renewed."""

import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from jumar.errors import Abstention
from jumar.models.protocol import Completion, Model, Query, Wrapper
from jumar.sandbox import Access, Launch, Sandbox

FIRST_PAUSE, LONGEST_PAUSE = 30, 600  # seconds

_QUOTA_CODES = ("quota-spent", "rate-limited")

T = TypeVar("T")


def wait_for_quota(attempt: Callable[[], T], limit: float, log: Callable[[str], None] = lambda _: None) -> T:
    """Return the result of `attempt`. Retry quota errors for `limit` seconds from the first one."""
    deadline, pause = None, min(FIRST_PAUSE, limit / 100)
    while True:
        try:
            return attempt()
        except Abstention as error:
            deadline = deadline or time.time() + limit  # the wall clock, which runs while a laptop sleeps
            pause = min(pause, deadline - time.time())
            if error.reason.code not in _QUOTA_CODES or pause <= 0:
                raise
        next_try = time.strftime("%X", time.localtime(time.time() + pause))
        log(f"Waiting for the quota; the next try is at {next_try}")
        _sleep(pause)
        pause = min(pause * 2, LONGEST_PAUSE)


def _sleep(seconds: float) -> None:
    """Sleep in a process, because Ctrl-C reaches other threads only by ending their processes."""
    env = {"PATH": os.environ.get("PATH", os.defpath)}
    Sandbox().run(Launch(["sleep", "86400"], Path("/"), env, Access()), timeout=seconds)


@dataclass(frozen=True)
class QuotaWaitingModel(Wrapper):
    model: Model
    limit: float

    def complete(self, query: Query) -> Completion:
        return wait_for_quota(lambda: self.model.complete(query), self.limit)
