"""Tries many mutants in one start of the runner. Each has a forked child, in which functions get its code."""

from __future__ import annotations

import gc
import io
import os
import signal
import sys
from collections import Counter
from time import monotonic
from types import CodeType, FunctionType
from typing import Any, Iterator, Tuple

from .session import EventLog

Place = Tuple[Tuple[str, int], ...]  # from the module inwards: each name, and how many had it before

CONTROL = -1  # the number of the run with no mutant
SLOWDOWN, GRACE_SECONDS = 5, 0.5  # a mutant's processor time, given the control's time
WAITING = 10  # one that sleeps or blocks is given this many times that
LEAST_TIMED = 8


def try_mutants(recorder: Any) -> None:
    """Call before the first test. It returns in each child in turn, and at last in this process."""
    mutants, log = recorder.plan["mutants"], EventLog.current
    modules = {
        path: _Module(os.path.join(recorder.root, path)) for path in {each["path"] for each in mutants}
    }
    began, limit = monotonic(), 0.0
    for number in range(CONTROL, len(mutants) if log else CONTROL):
        sys.stdout.flush()
        if not (child := os.fork()):
            if number != CONTROL and not modules[mutants[number]["path"]].swap(mutants[number]):
                os._exit(0)
            _report(log, recorder, number)
            _end_after(signal.ITIMER_PROF, signal.SIGPROF, limit)
            _end_after(signal.ITIMER_REAL, signal.SIGALRM, WAITING * limit)
            return
        if os.waitpid(child, 0)[1]:
            recorder.write({"mutant": number})
        taken = monotonic() - began
        limit = limit or GRACE_SECONDS + SLOWDOWN * taken
        allowed, all_need = recorder.plan["mutants_seconds"], taken / (number + 2) * len(mutants)
        hopeless = number >= LEAST_TIMED and all_need > 2 * allowed
        if taken > allowed or (hopeless and not recorder.plan["bail"]):
            return


def _end_after(timer: int, number: int, seconds: float) -> None:
    signal.signal(number, signal.SIG_DFL)
    signal.setitimer(timer, seconds)


def _report(log: Any, recorder: Any, number: int) -> None:
    """Send the runner's results to the records, and end the child with them."""
    process = os.getpid()

    def emit(kind: str, *fields: str) -> None:
        if kind == "part" and os.getpid() == process:
            recorder.write({"mutant": number, "test": recorder.identify(*fields[:2]), "result": fields[2]})
        elif kind == "end":
            os._exit(0)

    log.emit = emit


class _Module:
    """A file's text, and those of its named functions that exist in this process."""

    def __init__(self, file: str) -> None:
        with io.FileIO(file) as source:
            self.file, self.text = file, source.read().decode(errors="surrogateescape")
        places = {
            (code.co_name, code.co_firstlineno): place for place, code in self._compiled(self.text).items()
        }
        functions = (each for each in gc.get_objects() if type(each) is FunctionType)
        named = ((each, (each.__code__.co_name, each.__code__.co_firstlineno)) for each in functions)
        self.live = [
            (function, places[key])
            for function, key in named
            if key in places and os.path.realpath(function.__code__.co_filename) == file
        ]

    def swap(self, mutant: dict[str, Any]) -> bool:
        """Give the live functions the mutant's code, and return whether they all could take it."""
        try:
            codes = self._compiled(self.text[: mutant["start"]] + mutant["new"] + self.text[mutant["end"] :])
        except SyntaxError:
            return False
        for function, place in self.live:
            if place not in codes or codes[place].co_freevars != function.__code__.co_freevars:
                return False
            function.__code__ = codes[place]
        return any(".".join(name for name, _ in place) == mutant["function"] for _, place in self.live)

    def _compiled(self, text: str) -> dict[Place, CodeType]:
        module = compile(text.encode(errors="surrogateescape"), self.file, "exec", dont_inherit=True)
        return dict(_functions_in(module, ()))


def _functions_in(code: CodeType, place: Place) -> Iterator[tuple[Place, CodeType]]:
    seen: Counter[str] = Counter()
    for inner in code.co_consts:
        if isinstance(inner, CodeType) and not inner.co_name.startswith("<"):
            own = (*place, (inner.co_name, seen[inner.co_name]))
            seen[inner.co_name] += 1
            yield own, inner
            yield from _functions_in(inner, own)
