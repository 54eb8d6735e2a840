"""Checks a starting harness before any agent sees it."""

from collections.abc import Sequence

from jumar.errors import Abstention, UsageError
from jumar.evolve.domains import Task
from jumar.evolve.harness.files import texts_of
from jumar.evolve.harness.source import advice_on
from jumar.evolve.harness.traces import Trace
from jumar.evolve.search.audit import MOST_SHARERS, quoted_tasks
from jumar.evolve.search.drafts import Editable
from jumar.guest import Harness
from jumar.text import some


def require_evolvable(name: str, harness: Harness, patterns: Sequence[str], tasks: Sequence[Task]) -> None:
    """Raise `UsageError` for a pattern that fits no file, or for a folder that holds the run's tasks."""
    editable = Editable(patterns).of(harness)
    unmatched = [p for p in patterns if not p.startswith("!") and not Editable([p]).of(harness)]
    if unmatched or not editable:
        problem = f"--edit {(unmatched or patterns)[0]} leaves no text file of {name} to change."
        raise UsageError("bad-harness", f"{problem} Its files are: {some(list(texts_of(harness)), 12)}.")
    quoted = quoted_tasks(texts_of(harness) if harness.is_folder else {}, tasks)
    if (held := len(set[str]().union(*quoted.values()))) > MOST_SHARERS:
        files = some(sorted(quoted, key=lambda path: -len(quoted[path])), 5)
        problem = f"{name} holds {held} of the run's tasks, which agents would read, in {files}."
        advice = "Move that away, list it in `hide` under [environment] in jumar.toml, or use other tasks."
        raise UsageError("bad-harness", f"{problem} {advice}")


def require_whole(harness: Harness, traces: Sequence[Trace]) -> None:
    """Raise `Abstention` if a folder lost every task for want of a file or a library.

    A proposer would write around the gap, and the gain would be over a program that the user does not have.
    """
    if harness.is_folder and all(trace.fault and advice_on(trace.error, harness) for trace in traces):
        problem = f"The starting harness lost every task:\n{traces[0].error}"
        advice = f"{advice_on(traces[0].error, harness)} Then start a new run."
        raise Abstention("harness-incomplete", problem + advice)
