"""Tasks that ask the same thing in other words, which make a held-out score look better than it is."""

from collections.abc import Iterable

from jumar.evolve.domains.protocol import Gold, Task


def paraphrases(tasks: Iterable[Task], gold: Gold, others: Iterable[Task], their_gold: Gold) -> list[Task]:
    """Those of `tasks` whose gold one of `others` has too. Spider asks most of its questions twice."""
    seen = {_meaning(task, their_gold) for task in others} - {None}
    return [task for task in tasks if _meaning(task, gold) in seen]


def _meaning(task: Task, gold: Gold) -> tuple[str, str] | None:
    reference = "".join((gold.reference(task) or "").lower().split()).rstrip(";")
    return (str(task.fields.get("database")), reference) if reference else None
