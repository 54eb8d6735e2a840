"""Run jobs on threads, and stop them at Ctrl-C or at a deadline."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from itertools import islice
from typing import TypeVar

from jumar.errors import ManualTurn
from jumar.sandbox import interrupt

T = TypeVar("T")
R = TypeVar("R")

SECONDS_BEFORE_ANOTHER_THREAD = 0.05  # quick jobs need no more threads, each of which starts a sandbox
SECONDS_TO_STOP = 2


class DeadlineExceeded(Exception):
    """The deadline passed, and the jobs were stopped."""


def run_all(
    job: Callable[[T], R], items: Sequence[T], workers: int, deadline: float | None = None
) -> list[R]:
    """Return `job` of each item, in order. Raise `DeadlineExceeded` at `deadline`, a `time.monotonic`.

    After a job fails no other begins. Running jobs are paid for, so they finish before the error is raised.
    A job that waits for a person stops no other, and one `ManualTurn` names all that wait.
    """
    waiting = deque(enumerate(items))
    results: dict[int, R] = {}
    failures: list[BaseException] = []
    turns: dict[int, ManualTurn] = {}

    def work() -> None:
        while not failures:
            try:
                number, item = waiting.popleft()
            except IndexError:
                return
            try:
                results[number] = job(item)
            except ManualTurn as turn:
                turns[number] = turn
            except BaseException as failure:
                failures.append(failure)

    threads: list[threading.Thread] = []
    try:
        while waiting and not failures and len(threads) < workers:
            _join([], deadline)
            threads.append(threading.Thread(target=work, daemon=True))  # none may hold up the exit
            threads[-1].start()
            threads[-1].join(SECONDS_BEFORE_ANOTHER_THREAD)
        _join(threads, deadline)
    except (KeyboardInterrupt, DeadlineExceeded):
        waiting.clear()
        _stop(threads)
        raise
    if failures:
        raise failures[0]
    if turns:
        raise ManualTurn([task for n in sorted(turns) for task in turns[n].tasks], turns[min(turns)].run)
    return [results[number] for number in range(len(items))]


def run_ahead(job: Callable[[T], R], items: Iterable[T], workers: int) -> Iterator[R]:
    """Yield `job` of each item, in order, while the next ones run. An item is taken only as it begins.

    If a job fails or the caller stops, the jobs under way finish first.
    """
    running: deque[tuple[threading.Thread, Future[R]]] = deque()

    def work(item: T, result: Future[R]) -> None:
        try:
            result.set_result(job(item))
        except BaseException as failure:
            result.set_exception(failure)

    waiting = iter(items)
    try:
        while True:
            busy = [result for _, result in running if not result.done()]
            if running and running[0][1] not in busy:
                yield running.popleft()[1].result()
            elif len(busy) < workers and (taken := list(islice(waiting, 1))):
                result = Future[R]()
                running.append((threading.Thread(target=work, args=(*taken, result), daemon=True), result))
                running[-1][0].start()
            elif running:
                wait(busy, return_when=FIRST_COMPLETED)
            else:
                return
    except KeyboardInterrupt:
        _stop([thread for thread, _ in running])
        running.clear()
        raise
    finally:
        _join([thread for thread, _ in running], None)


def _join(threads: Sequence[threading.Thread], deadline: float | None) -> None:
    for thread in threads:
        thread.join(None if deadline is None else max(deadline - time.monotonic(), 0))
    if deadline is not None and time.monotonic() >= deadline:
        raise DeadlineExceeded


def _stop(threads: Sequence[threading.Thread]) -> None:
    """End the threads' processes. A thread that waits for a model cannot be woken, and is left behind."""
    give_up = time.monotonic() + SECONDS_TO_STOP
    for thread in threads:
        while thread.is_alive() and time.monotonic() < give_up:
            interrupt()  # repeated, for a job that was just starting its process
            thread.join(0.1)
