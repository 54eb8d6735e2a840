"""Does one action of the console in a process of its own, which can be stopped as a command can.

It reads a line of JSON that names the action, and answers with lines of JSON: `note` for progress, `run`
when it starts or resumes one, and at the end `said` or `problem`. It stops when its input is closed.
"""

import gc
import json
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TextIO

from jumar import sketch
from jumar.errors import Halt, JumarError
from jumar.project import Project
from jumar.repair import accepting
from jumar.repair.applied import describe_applied
from jumar.runs.commands import can_go_on
from jumar.store import Decided, Event, Note, RunResumed, RunStarted, Watcher
from jumar.text import printable, redact
from jumar.verdict import Verdict

_POLL_SECONDS = 0.1
_RECENT = 50


def start(project: Project, watch: Watcher, **options: Any) -> None:
    project.run(watch=watch, **options)


def revise(project: Project, watch: Watcher, run: str, text: str) -> None:
    project.revise(text, run, watch=watch)


def go_on(project: Project, watch: Watcher, run: str, unless_stopped: bool = False) -> None:
    """Resume the run, unless someone else has by the time that it is free."""
    while (found := project.find_run(run)).running:
        time.sleep(_POLL_SECONDS)
    if can_go_on(project, found) and (found.result or not unless_stopped):
        project.resume(run, watch=watch)


def advance(project: Project, watch: Watcher, name: str, decision: str | None = None) -> None:
    """Advance a sketch once it is free. For a `decision`, do so only if no run has got past that since."""
    history = project.workshop.history(name)
    while (latest := next(history.advances(), None)) and latest.running:
        time.sleep(_POLL_SECONDS)
    if latest and decision and latest.state != Verdict.ESCALATED:
        (made,) = project.store.ledger.entries(Decided, subject=decision)
        if project.store.ledger.rows(latest.id)[-1].seq > made.seq:
            return
    sketch.advance(project.workshop, name, watch=watch)


def accept(project: Project, watch: Watcher, **options: Any) -> str:
    accepted = project.accept(watch=watch, **options)
    if accepted.applied:
        return " ".join(describe_applied(accepted.applied))
    if accepted.result.verdict != project.find_run(accepted.result.run).state:  # the delivery failed
        raise Halt.of(accepted.result.verdict, accepted.result.reason)
    return "Your approval is recorded. It did not admit the change, so nothing was applied."


def apply(project: Project, watch: Watcher, **options: Any) -> str:
    return " ".join(describe_applied(project.apply(watch=watch, **options)))


def reject(project: Project, watch: Watcher, run: str) -> None:
    accepting.reject(project, project.find_run(run), project.user, watch)


ACTIONS: dict[str, Callable[..., str | None]] = {
    action.__name__: action for action in (start, revise, go_on, advance, accept, apply, reject)
}


class _Answers:
    def __init__(self, stream: TextIO) -> None:
        self._stream, self._lock = stream, threading.Lock()

    def send(self, **fields: str) -> None:
        with self._lock, suppress(BrokenPipeError):
            print(json.dumps(fields), file=self._stream, flush=True)

    def watcher(self, project: Project) -> Watcher:
        def watch(news: Event | Note) -> None:
            if isinstance(news, Note):
                self.send(note=news.text)
            elif type(news) in (RunStarted, RunResumed):
                recent = project.store.ledger.entries(type(news), newest_first=True, limit=_RECENT)
                journals = (project.store.runs.journal(entry.run) for entry in recent)
                if own := next((each for each in journals if each.process() == os.getpid()), None):
                    self.send(run=own.run)

        return watch


def _stop_at_end_of(orders: int) -> None:
    os.read(orders, 1)
    os.kill(os.getpid(), signal.SIGTERM)


def main() -> None:
    gc.freeze()  # most objects come from imports, and live to the end
    gc.set_threshold(100_000)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    order = json.loads(input())
    # What the action starts must neither read the orders nor write among the answers.
    orders, answers = os.dup(0), _Answers(os.fdopen(os.dup(1), "w"))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    threading.Thread(target=_stop_at_end_of, args=(orders,), daemon=True).start()
    try:
        with Project.open() as project:
            said = ACTIONS[order["action"]](project, answers.watcher(project), **order["options"])
        answers.send(said=redact(said or ""))
    except KeyboardInterrupt:
        answers.send(said="")
    except (JumarError, OSError) as error:
        answers.send(problem=redact(str(error)))
    except Exception as error:
        print(printable(redact(traceback.format_exc())), file=sys.stderr)
        answers.send(problem=redact(f"This is a bug in Jumar, and no verdict: {error!r}"))


if __name__ == "__main__":
    main()
