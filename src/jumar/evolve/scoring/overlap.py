"""Notices that a harness is being scored on the tasks that it was evolved on."""

from collections.abc import Iterator, Mapping, Sequence

from jumar.evolve.domains import Task
from jumar.evolve.events import START
from jumar.evolve.history import METHOD, Evolution
from jumar.evolve.search.unseen import content_of
from jumar.guest import Harness
from jumar.store import Store
from jumar.text import count

RUNS_SEARCHED = 20


def fitted_warnings(store: Store, harnesses: Mapping[str, Harness], tasks: Sequence[Task]) -> Iterator[str]:
    """Yield a sentence for each recent evolution that made one of the harnesses on some of the tasks."""
    contents = list(map(content_of, tasks))
    for run in store.runs.newest(RUNS_SEARCHED, method=METHOD):
        past = Evolution(store.runs.journal(run.id))
        if met := sum(map(set(past.began.contents).__contains__, contents)):
            made = [source.files for id, source in past.sources.items() if id != START]
            for name in (name for name, harness in harnesses.items() if harness.files in made):
                share = f"{met:,} of these {count(len(tasks), 'task')}"
                yield f"Run {run.id} fitted or selected {name} on {share}, so this is no forecast."
