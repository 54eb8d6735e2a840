"""A guest: as many sandboxes as there are cases at once, each replaced when a case spoils it."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from typing import Any

from jumar.errors import Abstention
from jumar.guest.lane import Lane, Stale
from jumar.guest.plan import Plan
from jumar.guest.protocol import Result, Tools

CASES_BEFORE_SECOND_LANE = 200  # by then a second sandbox soon pays for its start


class Pool:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._idle: deque[Lane] = deque()  # taken in turn, so that one forks while another works
        self._loaded: Result | None = None
        self._closed = False

    def check(self) -> Result:
        if self._loaded is None and isinstance(lane := self._start(), Lane):
            self._idle.append(lane)
        assert self._loaded
        return self._loaded

    def run(self, case: Mapping[str, Any], tools: Tools | None = None) -> Result:
        while True:
            try:
                lane, fresh = self._idle.popleft(), False
            except IndexError:
                started, fresh = self._start(), True
                if isinstance(started, Result):
                    return started
                lane = started
            try:
                return lane.run(case, tools or {})
            except Stale as stale:
                if fresh:
                    raise Abstention("guest-failed", f"The sandbox could not begin a case. {stale}") from None
            finally:
                if lane.reusable and not self._closed:
                    self._idle.append(lane)
                else:
                    lane.close()

    def map(self, cases: Iterable[Mapping[str, Any]], tools: Tools | None = None) -> Iterator[Result]:
        for number, case in enumerate(cases):
            if number == CASES_BEFORE_SECOND_LANE and isinstance(lane := self._start(), Lane):
                self._idle.append(lane)
            yield self.run(case, tools)

    def close(self) -> None:
        self._closed = True  # a case still under way on another thread ends its own lane
        with ExitStack() as stack:
            while self._idle:
                stack.callback(self._idle.pop().close)

    def _start(self) -> Lane | Result:
        """A new lane, or why the code does not load. Code that has never loaded is not tried again."""
        if self._loaded and not self._loaded.ok:
            return self._loaded
        with ExitStack() as stack:
            lane = Lane(self._plan)
            stack.callback(lane.close)
            loaded = lane.load()
            self._loaded = self._loaded or loaded
            if not loaded.ok:
                return loaded
            stack.pop_all()
        return lane
