"""Lets `regenerate`, `holes` and `adopt` wait for a person, and go on when they are given again.

Such a run starts over, and reads the Developer's earlier calls from the ledger.
"""

from dataclasses import replace
from typing import Any

from jumar import sketch as api
from jumar.config import Caps
from jumar.runs.lifecycle import Ending
from jumar.sketch.context import SketchContext
from jumar.sketch.events import Requested, Roles
from jumar.sketch.method import SketchCommand, SketchRun
from jumar.store import Result, Run, Watcher


def start_or_continue(
    command: SketchCommand, name: str, roles: Roles | None, caps: Caps | None, watch: Watcher, **options: Any
) -> Result:
    """Go on with the command's run on this sketch if that waits, or start one. `options` are for `resume`."""

    def work(run: SketchRun) -> Ending:
        run.journal.record(Requested(cases=command.cases and command.cases.resolve(), options=options))
        return command.work(run)

    waiting = command.context.history(name).waiting(command.name)
    return replace(command, work=work).start(name, roles, caps, watch, waiting)


def resume(context: SketchContext, run: Run, verb: str, **given: Any) -> Result:
    """Give a waiting run's command again, with the arguments that it last had."""
    request = context.store.runs.journal(run.id).read(Requested)[-1]
    cases = {"cases": request.cases} if request.cases else {}
    result: Result = getattr(api, verb)(
        context, name=run.started.revealed_plan()["sketch"], **cases, **request.options, **given
    )
    return result
