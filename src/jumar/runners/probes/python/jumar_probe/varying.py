"""Calls a function with a seed's variants, in forked children, while the test's fixtures are live."""

from __future__ import annotations

import copy
import inspect
import io
import os
import resource
import signal
import sys
import types
from contextlib import suppress
from itertools import islice
from json import dumps, loads
from os import _exit, close, fork, kill, pipe, read, waitpid, write  # bound now, since tests replace them
from select import select
from time import monotonic
from typing import Any, Iterator

from .calls import Observation, Signature
from .values import MAX_ITEMS, encode, is_lazy, rebuild

MAX_MEMORY = 1 << 30  # beyond what the process has already
WAITING = 10  # a call that sleeps or blocks is given this many times its limit of processor time


class _TimeUp(BaseException):
    pass


def outcomes(signature: Signature, frame: Any, live: dict[str, Any], seed: dict[str, Any]) -> Iterator[Any]:
    """Yield the outcome of each variant in turn, or None where it has none, until the seed's time is up."""
    total, done, deadline = len(seed["variants"]), 0, monotonic() + seed["seconds"]
    # Plain data can be copied for each call. Anything else needs a process for each.
    shared = not any(mark in dumps(seed["input"]) for mark in ('"fields"', '"$lazy"', '"$repr": ""'))
    while done < total and monotonic() < deadline:
        numbers = range(done, total if shared else done + 1)
        reader, writer = pipe()
        child = fork()
        if not child:
            try:
                _serve(_callable(signature, frame), live, seed, numbers, writer, shared)
            finally:
                _exit(0)
        close(writer)
        try:
            for outcome in islice(_answers(reader, WAITING * seed["call_seconds"]), len(numbers)):
                yield outcome
                done += 1
                if monotonic() > deadline:
                    break
        finally:
            close(reader)
            kill(child, signal.SIGKILL)
            with suppress(ChildProcessError):
                waitpid(child, 0)


def _answers(reader: int, patience: float) -> Iterator[Any]:
    """Yield what the child writes. The last answer is for the call in which it hung or died."""
    pending = b""
    while select([reader], [], [], patience)[0]:
        chunk = read(reader, 1 << 16)
        if not chunk:
            yield None
            return
        *lines, pending = (pending + chunk).split(b"\n")
        yield from map(loads, lines)
    yield {"timeout": True}


def _callable(signature: Signature, frame: Any) -> Any:
    """Return the function that is running. A nested one gets the variables of this very call."""
    known = signature.function
    if frame.f_code is not signature.code or not signature.code.co_freevars:
        return known
    variables = frame.f_locals
    cells = tuple(types.CellType(*[variables[n]] if n in variables else []) for n in frame.f_code.co_freevars)
    function = types.FunctionType(frame.f_code, frame.f_globals, None, known.__defaults__, cells)
    function.__kwdefaults__ = known.__kwdefaults__
    return function


def _serve(function: Any, live: Any, seed: Any, numbers: range, writer: int, shared: bool) -> None:
    _isolate()
    parent = os.getpid()
    for number in numbers:
        try:
            given = _varied(copy.deepcopy(live) if shared else live, seed["input"], seed["variants"][number])
        except Exception:
            outcome = None
        else:
            outcome = _attempt(function, given, seed["call_seconds"])
        if os.getpid() != parent:  # the call forked
            return
        line = f"{dumps(outcome)}\n".encode()
        while line:
            line = line[write(writer, line) :]


def _isolate() -> None:
    def time_up(number: int, frame: Any) -> None:
        raise _TimeUp

    signal.signal(signal.SIGPROF, time_up)
    nowhere = os.open(os.devnull, os.O_RDWR)
    for descriptor in range(3):
        os.dup2(nowhere, descriptor)
    sys.stdin, sys.stdout, sys.stderr = (open(os.devnull, mode) for mode in "rww")  # noqa: SIM115
    with suppress(OSError, ValueError), io.FileIO("/proc/self/statm") as usage:
        limit = int(usage.read().split()[0]) * resource.getpagesize() + MAX_MEMORY
        resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
    with suppress(OSError, ValueError):
        resource.setrlimit(resource.RLIMIT_FSIZE, (MAX_MEMORY >> 4, MAX_MEMORY >> 4))


def _varied(live: dict[str, Any], was: dict[str, Any], wanted: dict[str, Any]) -> dict[str, Any]:
    given: dict[str, Any] = {"named": {}, "defaults": {}}
    given["args"] = [rebuild(*each) for each in zip(live["args"], was["args"], wanted["args"])]
    for part in ("named", "defaults"):
        for name, each in wanted[part].items():
            if part == "named" or dumps(each) != dumps(was[part][name]):
                given["named"][name] = rebuild(live[part][name], was[part][name], each)
    if "self" in live:
        given["self"] = rebuild(live["self"], was["self"], wanted["self"])
    return given


def _attempt(function: Any, given: dict[str, Any], seconds: float) -> dict[str, Any] | None:
    observation, receiver = Observation(given), [given["self"]] if "self" in given else []
    try:
        try:
            signal.setitimer(signal.ITIMER_PROF, seconds, seconds)  # again and again, in case it is caught
            result = _drained(function(*receiver, *given["args"], **given["named"]))
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
    except (_TimeUp, MemoryError, RecursionError):  # in each case, it did not end within its means
        return {"timeout": True}
    except BaseException as error:
        return observation.raised(error)
    return observation.returned(result)


def _drained(result: Any) -> Any:
    """Return the result encoded, once it has been awaited or iterated."""
    if inspect.iscoroutine(result):
        import asyncio

        asyncio._set_running_loop(None)  # the test's own loop may be in the middle of a step
        result = asyncio.run(result)
    if not (is_lazy(result) and hasattr(result, "__next__")):
        return encode(result)
    return {**encode(result), "items": [encode(each) for each in islice(result, MAX_ITEMS)]}
