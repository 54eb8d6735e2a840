"""Checks a starting harness before any agent sees it."""

from collections.abc import Sequence

from jumar.errors import UsageError
from jumar.evolve.domains import Task
from jumar.evolve.harness.files import texts_of
from jumar.evolve.search.audit import MOST_SHARERS, quoted_tasks
from jumar.evolve.search.drafts import Editable
from jumar.guest import Harness
from jumar.text import some


def require_evolvable(name: str, harness: Harness, patterns: Sequence[str], tasks: Sequence[Task]) -> None:
    """Raise `UsageError` for a pattern that fits no file, or for a file that is a copy of the run's tasks."""
    try:
        unmatched = [p for p in patterns if not p.startswith("!") and not Editable([p]).of(harness)]
        editable = Editable(patterns).of(harness)
    except ValueError as error:
        raise UsageError("bad-harness", f"--edit takes patterns as in .gitignore: {error}.") from None
    if unmatched or not editable:
        problem = f"--edit {(unmatched or patterns)[0]} leaves no text file of {name} to change."
        raise UsageError("bad-harness", f"{problem} Its files are: {some(list(texts_of(harness)), 12)}.")
    for path, held in quoted_tasks(texts_of(harness) if harness.is_folder else {}, tasks).items():
        if held > MOST_SHARERS:
            problem = f"{path} in {name} holds {held} of the run's tasks, which agents would read."
            advice = "Move it, list it in `hide` under [environment] in jumar.toml, or use other tasks."
            raise UsageError("bad-harness", f"{problem} {advice}")
