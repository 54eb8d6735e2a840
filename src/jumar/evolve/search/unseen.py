"""Divides a run's tasks into those that proposers see and those that they never see."""

import hashlib
import json
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from jumar.errors import UsageError
from jumar.evolve.domains import Domain, Successive, Task
from jumar.evolve.plan import EvolvePlan
from jumar.text import count


class Split(NamedTuple):
    stream: Sequence[Task]
    unseen: Sequence[Task] = ()
    repeated: int = 0  # tasks that are left out of `unseen`, because they repeat another task


def split(
    plan: EvolvePlan, tasks: Sequence[Task], given: Sequence[Task] = (), domain: Domain | None = None
) -> Split:
    """Return the split, with `given` as the tasks of `plan.unseen`. Raise `UsageError` if a part is empty.

    The tasks that are set aside depend only on their content, so a resume and a control get the same.
    In a `Successive` domain they are the newest, since a proposer could read any others in a later task.
    """
    if plan.set_aside:
        contents = {task.id: content_of(task) for task in tasks}
        if plan.set_aside >= len(copies := Counter(contents.values())):
            different = count(len(copies), "task" if len(copies) == len(tasks) else "different task")
            problem = f"--unseen {plan.set_aside} leaves none of the {different} to adapt to."
            raise UsageError("bad-unseen", f"{problem} Give a smaller number, or a file.")
        order = sorted(contents, key=lambda id: (copies[contents[id]], contents[id]))
        order = _newest_first(tasks, domain) if isinstance(domain, Successive) else order
        aside = set(list(dict.fromkeys(map(contents.get, order)))[: plan.set_aside])
        given, tasks = ([t for t in tasks if (contents[t.id] in aside) is side] for side in (True, False))
    if not given:
        return Split(tasks)
    seen, firsts = set(map(content_of, tasks)), dict[str, Task]()
    for task in given:  # with two copies of a task, one answer would win twice
        if (content := content_of(task)) not in seen:
            firsts.setdefault(content, task)
    if not (unseen := list(firsts.values())):
        problem = "Each task of --unseen is also among those that proposers see."
        raise UsageError("bad-unseen", f"{problem} Give tasks that are not in {plan.tasks}.")
    if isinstance(domain, Successive) and not (unseen := _not_older(unseen, tasks, domain)):
        problem = "Each task of --unseen is older than one that proposers see, whose files hold its answer."
        raise UsageError("bad-unseen", f"{problem} Give newer tasks, or a number.")
    return Split(tasks, unseen, len(given) - len(unseen))


def repeats(batches: Sequence[Sequence[Task]]) -> list[list[str]]:
    """Return the ids of each batch's tasks that an earlier batch had too."""
    first: dict[str, int] = {}
    return [
        [task.id for task in tasks if first.setdefault(content_of(task), number) < number]
        for number, tasks in enumerate(batches)
    ]


def _newest_first(tasks: Sequence[Task], domain: Successive) -> list[str]:
    """Return the ids of each history's newest task, then of each one's next, and so on."""
    later, ranks = Counter[str](), dict[str, int]()
    for task in sorted(tasks, key=domain.place)[::-1]:  # of two at one place, the later in the file
        later[history := domain.place(task)[0]] += 1
        ranks[task.id] = later[history]
    return sorted(ranks, key=ranks.__getitem__)


def _not_older(tasks: Sequence[Task], others: Sequence[Task], domain: Successive) -> list[Task]:
    newest = dict(sorted(map(domain.place, others)))
    return [task for task in tasks if (place := domain.place(task))[1] >= newest.get(place[0], 0)]


def content_of(task: Task) -> str:
    """Return a digest of all that a harness gets of a task, whatever its letter case and spacing."""
    fields = {name: " ".join(v.split()) if isinstance(v, str) else v for name, v in task.fields.items()}
    text = json.dumps(fields, sort_keys=True, ensure_ascii=False).casefold()
    return hashlib.sha256(ascii(text).encode()).hexdigest()[:16]
