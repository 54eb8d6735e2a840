"""Reads an evolution from the ledger, whether it is running or over."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from jumar.errors import UsageError
from jumar.evolve import events
from jumar.evolve.events import START, HarnessProposed
from jumar.evolve.harness.files import changed, diff, listing, place_in
from jumar.evolve.harness.source import HARNESS_FILE
from jumar.evolve.harness.traces import Trace, read_traces
from jumar.evolve.plan import EvolvePlan
from jumar.evolve.scoring.policy import VERSIONS_KEPT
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


class Evolution:
    """Each part is read once. Open the run again to see what has happened since."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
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
    def batches(self) -> list[Batch]:
        parts: defaultdict[int, dict[str, Any]] = defaultdict(lambda: {"proposals": []})
        for event in self._journal.read(HarnessProposed, *_PARTS):
            if isinstance(event, HarnessProposed):
                parts[event.batch]["proposals"].append(event)
            else:
                parts[event.batch][_PARTS[type(event)]] = event
        return [Batch(**own) for own in parts.values()]

    @cached_property
    def origins(self) -> dict[str, HarnessProposed]:
        """The proposal that first made each candidate, refused ones too."""
        first: dict[str, HarnessProposed] = {}
        for batch in self.batches:
            for proposal in batch.proposals:
                if proposal.candidate and proposal.candidate != START:
                    first.setdefault(proposal.candidate, proposal)
        return first

    @cached_property
    def sources(self) -> dict[str, Harness]:
        start = self.began.harness
        edits = {name: {HARNESS_FILE: each.source, **each.changes} for name, each in self.origins.items()}
        return {START: start} | {name: changed(start, changes) for name, changes in edits.items()}

    @cached_property
    def rollbacks(self) -> list[events.RolledBack]:
        """The rollbacks that a person made."""
        return self._journal.read(events.RolledBack)

    @property
    def harness(self) -> str:
        """The id of the harness in force."""
        last = self._journal.last(events.RolledBack) or self._journal.last(events.Reviewed)
        return last.harness if last else START

    @property
    def versions(self) -> list[str]:
        """The good harnesses that a rollback may go to, the newest last."""
        good = [START, *(batch.reviewed.good for batch in self.batches if batch.reviewed)]
        return list(dict.fromkeys(reversed(good)))[:VERSIONS_KEPT][::-1]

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

    def traces(self, batch: int, name: str) -> list[Trace]:
        """Return a candidate's or a probe's traces, in the order of the batch's tasks, if it has any yet."""
        return read_traces(self._journal, batch_folder(batch), name)

    def matrix(self, batch: int) -> list[MatrixRow]:
        found = self.batches[batch - 1]
        traces = {name: own for name in found.pool if (own := self.traces(batch, name))}
        return matrix(found.opened.tasks, traces)
