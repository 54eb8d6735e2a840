"""Reads an evolution from the ledger, whether it is running or over."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from jumar.agents.calls import AgentCalled
from jumar.errors import UsageError
from jumar.evolve import events
from jumar.evolve.events import START, HarnessProposed
from jumar.evolve.harness.files import changed, diff, listing, place_in
from jumar.evolve.harness.source import HARNESS_FILE
from jumar.evolve.harness.traces import Trace, read_traces, traces_file
from jumar.evolve.plan import EvolvePlan
from jumar.evolve.scoring.policy import VERSIONS_KEPT, Metrics
from jumar.evolve.search.margin import Comparison
from jumar.evolve.search.pool import MatrixRow, batch_folder, matrix
from jumar.guest import Harness
from jumar.store import Journal, RunStarted, Store
from jumar.text import some

METHOD = "evolve"
_PARTS: dict[type[events.InBatch], str] = {
    events.BatchOpened: "opened",
    events.Committed: "committed",
    events.Reviewed: "reviewed",
    events.BatchMeasured: "measured",
    events.BatchClosed: "closed",
}


@dataclass(frozen=True)
class Batch:
    """A part that has not happened yet is None. Without gold, `measured` stays None."""

    opened: events.BatchOpened
    proposals: list[HarnessProposed]
    committed: events.Committed | None = None
    reviewed: events.Reviewed | None = None
    measured: events.BatchMeasured | None = None
    closed: events.BatchClosed | None = None

    @property
    def number(self) -> int:
        return self.opened.batch

    @property
    def comparison(self) -> Comparison | None:
        return self.committed.comparison if self.committed else None

    @property
    def pool(self) -> list[str]:
        children = (p.candidate for p in self.proposals if p.candidate and p.outcome == "child")
        return list(dict.fromkeys([self.opened.incumbent, *children]))

    def as_json(self) -> dict[str, Any]:
        parts = {name: part for name, part in vars(self).items() if name not in ("opened", "proposals")}
        return {
            **self.opened.model_dump(),
            "proposals": [
                proposal.model_dump(exclude={"batch", "source", "changes"}) for proposal in self.proposals
            ],
            **{name: part and part.model_dump(exclude={"batch"}) for name, part in parts.items()},
        }


def _for_agent(event: events.InBatch | events.RolledBack) -> events.InBatch | events.RolledBack | None:
    match event:
        case events.BatchMeasured():
            return None
        case events.Reviewed():
            return event.model_copy(update={"why": "", "metrics": Metrics(event.metrics.timeouts)})
        case events.Committed(comparison=Comparison() as comparison):
            return event.model_copy(update={"comparison": replace(comparison, remarks=[])})
    return event


class Evolution:
    """Each part is read once. Open the run again to see what has happened since."""

    def __init__(self, journal: Journal, *, for_agent: bool = False) -> None:
        """`for_agent` leaves out all scores, and what the judge said of unseen tasks."""
        self._journal, self.for_agent = journal, for_agent
        self.run, self.folder = journal.run, journal.folder

    @property
    def harness_file(self) -> Path:
        """The file, or the folder, of the harness in force."""
        return place_in(self.folder, self.sources[START])

    @classmethod
    def open(cls, store: Store, run: str | None = None) -> "Evolution":
        """Return the evolution whose id begins with `run`, by default the latest."""
        found = None
        if store.ledger.path.exists():  # looking must not leave a new store behind
            found = store.runs.find(run) if run else next(iter(store.runs.newest(1, method=METHOD)), None)
        if found is None or found.started.method != METHOD:
            problem = f"Run {found.id} is not an evolution" if found else "There is no evolution here yet"
            raise UsageError("no-run", f"{problem}. Start one with `jumar evolve run`.")
        return cls(store.runs.journal(found.id))

    @cached_property
    def plan(self) -> EvolvePlan:
        return EvolvePlan.model_validate(self._journal.read(RunStarted)[0].plan)

    @cached_property
    def began(self) -> events.EvolveBegan:
        return self._journal.read(events.EvolveBegan)[0]

    @cached_property
    def _events(self) -> Sequence[events.InBatch | events.RolledBack]:
        kinds: list[type[events.InBatch | events.RolledBack]] = [HarnessProposed, events.RolledBack, *_PARTS]
        found = self._journal.read(*kinds)
        return list(filter(None, map(_for_agent, found))) if self.for_agent else found

    @cached_property
    def batches(self) -> list[Batch]:
        """The batches so far. A rollback drops one that has no reviewed winner, and it begins again."""
        parts: defaultdict[int, dict[str, Any]] = defaultdict(lambda: {"proposals": []})
        for event in self._events:
            if isinstance(event, events.RolledBack):
                if parts and "reviewed" not in parts[max(parts)]:
                    parts.popitem()
            elif isinstance(event, HarnessProposed):
                parts[event.batch]["proposals"].append(event)
            else:
                parts[event.batch][_PARTS[type(event)]] = event
        return [Batch(**own) for own in parts.values()]

    @cached_property
    def attempts(self) -> Counter[int]:
        """How often each batch has begun."""
        return Counter(event.batch for event in self._events if isinstance(event, events.BatchOpened))

    @cached_property
    def restarts(self) -> dict[int, events.RolledBack]:
        """A person's last rollback before each batch, by the number of the batch that starts from it."""
        found, reviewed = {}, 0
        for event in self._events:
            if isinstance(event, events.Reviewed):
                reviewed = event.batch
            elif isinstance(event, events.RolledBack):
                found[reviewed + 1] = event
        return found

    @cached_property
    def scored(self) -> list[Batch]:
        """The batches whose scores count: those since a person last left a line of harnesses."""
        winners = {batch.number + 1: batch.reviewed.harness for batch in self.batches if batch.reviewed}
        left = [number for number, back in self.restarts.items() if back.harness != winners.get(number)]
        return self.batches[max(left, default=1) - 1 :]

    @cached_property
    def origins(self) -> dict[str, HarnessProposed]:
        """The proposal that first made each candidate, refused and abandoned ones too."""
        first: dict[str, HarnessProposed] = {}
        for event in self._events:
            if isinstance(event, HarnessProposed) and event.candidate and event.candidate != START:
                first.setdefault(event.candidate, event)
        return first

    @cached_property
    def sources(self) -> dict[str, Harness]:
        start = self.began.harness
        edits = {name: {HARNESS_FILE: each.source, **each.changes} for name, each in self.origins.items()}
        return {START: start} | {name: changed(start, changes) for name, changes in edits.items()}

    @property
    def harness(self) -> str:
        """The id of the harness in force."""
        changes = (e for e in reversed(self._events) if isinstance(e, events.RolledBack | events.Reviewed))
        return next((event.harness for event in changes), START)

    @property
    def versions(self) -> list[str]:
        """The good harnesses that a rollback may go to, the newest last."""
        good = [START, *(batch.reviewed.good for batch in self.batches if batch.reviewed)]
        return list(dict.fromkeys(reversed(good)))[:VERSIONS_KEPT][::-1]

    @property
    def previous(self) -> str | None:
        """The good version before the one in force, on its own line if there is one."""
        versions, present = self.versions, self.harness
        earlier = versions[: versions.index(present)] if present in versions else versions
        return next(reversed([name for name in earlier if name in self.lineage(present)] or earlier), None)

    @cached_property
    def rolled_back(self) -> set[str]:
        """The harnesses that the policy or a person went back from, and that have not been in force since."""
        left, winners, present = set[str](), set[str](), START
        for event in self._events:
            if isinstance(event, events.Committed):
                winners.add(present := event.candidate)
            elif isinstance(event, events.Reviewed | events.RolledBack):
                left |= winners.intersection(self.lineage(present))
                left -= set(self.lineage(present := event.harness))
        return left

    def calls_per_task(self, candidate: str) -> float | None:
        """Return its mean solver calls, over the batches in which it was a candidate."""
        ran = [
            (b.closed.calls, b.opened.tasks) for b in self.batches if b.closed and candidate in b.closed.calls
        ]
        tasks = sum(len(tasks) for _, tasks in ran)
        return round(sum(calls[candidate] for calls, _ in ran) / tasks, 2) if tasks else None

    def source(self, candidate: str) -> str:
        return listing(self.find(candidate))

    def find(self, candidate: str) -> Harness:
        if candidate not in self.sources:
            known = some(list(self.sources), 12)
            raise UsageError("no-candidate", f"Run {self.run} has no harness {candidate!r}. It has: {known}.")
        return self.sources[candidate]

    def lineage(self, candidate: str) -> list[str]:
        """Return the ids from the starting harness to this one."""
        line = [candidate]
        while line[-1] in self.origins:
            line.append(self.origins[line[-1]].parent)
        return line[::-1]

    def diff(self, candidate: str, against: str | None = None) -> str:
        """Return a unified diff, by default against its parent."""
        against = against or (self.origins[candidate].parent if candidate in self.origins else START)
        return diff(self.find(against), self.find(candidate), (against, candidate))

    def folder_of(self, batch: int) -> str:
        return batch_folder(batch, max(self.attempts[batch], 1))

    def traces(self, batch: int, name: str) -> list[Trace]:
        """Return a candidate's or a probe's traces, in the order of the batch's tasks, if it has any yet."""
        return self.traces_in(self.folder_of(batch), name)

    def traces_in(self, folder: str, name: str) -> list[Trace]:
        return read_traces(self._journal, folder, name)

    @cached_property
    def evaluated(self) -> dict[str, events.Evaluated]:
        """Every file of traces, by its path."""
        return {each.file: each for each in self._journal.read(events.Evaluated)}

    def crashes(self, batch: int) -> dict[str, int]:
        """Return the tasks lost by each harness that has run on the batch: the baseline, then the pool."""
        found = self.batches[batch - 1]
        names = [START, *found.pool, *([found.reviewed.harness] if found.reviewed else [])]
        files = {name: traces_file(self.folder_of(batch), name) for name in names}
        return {name: self.evaluated[file].faults for name, file in files.items() if file in self.evaluated}

    def crashed(self, candidate: str) -> tuple[int, int]:
        """Return how many tasks it lost, and how many it ran on, over all batches."""
        ran = [(self.crashes(batch.number).get(candidate), batch.opened.tasks) for batch in self.batches]
        return sum(lost or 0 for lost, _ in ran), sum(len(tasks) for lost, tasks in ran if lost is not None)

    def matrix(self, batch: int) -> list[MatrixRow]:
        traces = {name: self.traces(batch, name) for name in self.crashes(batch)}
        return matrix(self.batches[batch - 1].opened.tasks, traces)

    def calls(self, batch: int) -> list[AgentCalled]:
        """Return the agent's calls since the batch last began, in the order of their numbers."""
        found, current = list[AgentCalled](), 0
        for event in self._journal.read(events.BatchOpened, AgentCalled):
            if isinstance(event, events.BatchOpened):
                current, found = event.batch, [] if event.batch == batch else found
            elif isinstance(event, AgentCalled) and current == batch:
                found.append(event)
        return sorted(found, key=lambda call: call.revision)
