"""Divides a run's tasks into those that proposers see and those that they never see."""

import hashlib
import json
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from jumar.errors import UsageError
from jumar.evolve.domains import Task
from jumar.evolve.plan import EvolvePlan
from jumar.text import count


class Split(NamedTuple):
    stream: Sequence[Task]
    unseen: Sequence[Task] = ()
    repeated: int = 0  # tasks that are left out of `unseen`, because the stream has them too


def split(plan: EvolvePlan, tasks: Sequence[Task], given: Sequence[Task] = ()) -> Split:
    """Return the split, with `given` as the tasks of `plan.unseen`. Raise `UsageError` if a part is empty.

    The tasks that are set aside depend only on their content, so a resume and a control get the same.
    """
    if plan.set_aside:
        if plan.set_aside >= len(tasks):
            problem = f"--unseen {plan.set_aside} leaves none of the {count(len(tasks), 'task')} to adapt to."
            raise UsageError("bad-unseen", f"{problem} Give a smaller number, or a file.")
        contents = {task.id: content_of(task) for task in tasks}
        copies = Counter(contents.values())
        aside = set(sorted(contents, key=lambda id: (copies[contents[id]], contents[id]))[: plan.set_aside])
        given, tasks = [t for t in tasks if t.id in aside], [t for t in tasks if t.id not in aside]
    if not given:
        return Split(tasks)
    seen = set(map(content_of, tasks))
    if not (unseen := [task for task in given if content_of(task) not in seen]):
        problem = "Each task of --unseen is also among those that proposers see."
        raise UsageError("bad-unseen", f"{problem} Give tasks that are not in {plan.tasks}.")
    return Split(tasks, unseen, len(given) - len(unseen))


def content_of(task: Task) -> str:
    """Return a digest of all that a harness gets of a task, whatever its letter case and spacing."""
    fields = {name: " ".join(v.split()) if isinstance(v, str) else v for name, v in task.fields.items()}
    text = json.dumps(fields, sort_keys=True, ensure_ascii=False).casefold()
    return hashlib.sha256(ascii(text).encode()).hexdigest()
