"""The runs within a study."""

from jumar.repair.method import RunMethod
from jumar.runs import commands
from jumar.runs.context import Context
from jumar.runs.settings import Flags
from jumar.store import PartStarted, Result, Run, Watcher


class PartMethod(RunMethod):
    """A repair within a study, whose plan names that as `study`. It is never listed, and never applied."""

    start_event = PartStarted
    applies = False

    def resume(self, context: Context, run: Run, watch: Watcher, flags: Flags) -> Result:
        return commands.resume(context, context.store.runs.find(run.started.plan["study"]), watch, flags)

    def on_end(self, *about: object) -> None:
        """Run nothing: the study notifies when it ends."""
