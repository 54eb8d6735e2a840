"""Finds tasks that ask the same thing in other words, which inflate a held-out score."""

from collections.abc import Iterable

from jumar.evolve.domains.protocol import Gold, Task


def paraphrases(tasks: Iterable[Task], gold: Gold, others: Iterable[Task], their_gold: Gold) -> list[Task]:
    """Return those of `tasks` whose right answer one of `others` has too."""
    seen = {_meaning(task, their_gold) for task in others} - {None}
    return [task for task in tasks if _meaning(task, gold) in seen]


def _meaning(task: Task, gold: Gold) -> tuple[str, str] | None:
    reference = "".join((gold.reference(task) or "").lower().split()).rstrip(";")
    return (str(task.fields.get("database")), reference) if reference else None
