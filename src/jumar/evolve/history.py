"""A run of evolution as the ledger has it, whether it is going on or over. Reading it changes nothing."""

import difflib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from jumar.errors import UsageError
from jumar.evolve.evaluation import traces_file
from jumar.evolve.events import (
    START,
    BatchClosed,
    BatchMeasured,
    BatchOpened,
    Committed,
    EvolveBegan,
    HarnessProposed,
    InBatch,
    Reviewed,
    RolledBack,
)
from jumar.evolve.matrix import MatrixRow, matrix
from jumar.evolve.plan import EvolvePlan
from jumar.evolve.policy import VERSIONS_KEPT
from jumar.evolve.pool import batch_folder
from jumar.evolve.traces import Trace, read_traces
from jumar.store import Store
from jumar.store.runs import Journal, RunStarted
from jumar.text import some

METHOD = "evolve"


@dataclass(frozen=True)
class Batch:
    """A part that has not happened yet is None. Without gold, `measured` stays None."""

    opened: BatchOpened
    proposals: list[HarnessProposed] = field(default_factory=list)
    committed: Committed | None = None
    reviewed: Reviewed | None = None
    measured: BatchMeasured | None = None
    closed: BatchClosed | None = None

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
            "proposals": [proposal.model_dump(exclude={"batch", "source"}) for proposal in self.proposals],
            **{name: part and part.model_dump(exclude={"batch"}) for name, part in parts.items()},
        }


class Evolution:
    """A snapshot: open it again to see what has happened since."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self.run, self.folder = journal.run, journal.folder

    @classmethod
    def open(cls, store: Store, run: str | None = None) -> "Evolution":
        """The run whose id begins so; by default the latest evolution."""
        found = None
        if store.ledger.path.exists():  # looking must not leave a new store behind
            found = store.runs.find(run) if run else next(iter(store.runs.newest(1, method=METHOD)), None)
        if found is None or found.started.method != METHOD:
            problem = f"Run {found.id} is no evolution" if found else "There is no evolution here yet"
            raise UsageError("no-run", f"{problem}. Start one with `jumar evolve run`.")
        return cls(store.runs.journal(found.id))

    @cached_property
    def plan(self) -> EvolvePlan:
        return EvolvePlan.model_validate(self._journal.read(RunStarted)[0].plan)

    @cached_property
    def began(self) -> EvolveBegan:
        return self._journal.read(EvolveBegan)[0]

    @cached_property
    def batches(self) -> list[Batch]:
        kinds: dict[type[InBatch], str] = {
            BatchOpened: "opened",
            Committed: "committed",
            Reviewed: "reviewed",
        }
        kinds |= {BatchMeasured: "measured", BatchClosed: "closed"}
        parts: defaultdict[int, dict[str, object]] = defaultdict(dict)
        proposals = defaultdict(list)
        for event in self._journal.read(HarnessProposed, *kinds):
            if isinstance(event, HarnessProposed):
                proposals[event.batch].append(event)
            else:
                parts[event.batch][kinds[type(event)]] = event
        return [Batch(proposals=proposals[number], **own) for number, own in parts.items()]  # type: ignore[arg-type]

    @cached_property
    def origins(self) -> dict[str, HarnessProposed]:
        """The proposal that first made each candidate, refused ones too. Their parents make the lineage."""
        first: dict[str, HarnessProposed] = {}
        for batch in self.batches:
            for proposal in batch.proposals:
                if proposal.candidate and proposal.candidate != START:
                    first.setdefault(proposal.candidate, proposal)
        return first

    @cached_property
    def sources(self) -> dict[str, str]:
        return {START: self.began.source} | {name: origin.source for name, origin in self.origins.items()}

    @cached_property
    def rollbacks(self) -> list[RolledBack]:
        """Those made by hand."""
        return self._journal.read(RolledBack)

    @property
    def harness(self) -> str:
        """The id of the harness in force."""
        last: Reviewed | RolledBack | None = self._journal.last(Reviewed, RolledBack)  # type: ignore[assignment]
        return last.harness if last else START

    @property
    def harness_file(self) -> Path:
        return self.folder / "harness.py"

    @property
    def versions(self) -> list[str]:
        """The good harnesses that a rollback may go to, the newest last."""
        good = [START, *(batch.reviewed.good for batch in self.batches if batch.reviewed)]
        return list(dict.fromkeys(reversed(good)))[:VERSIONS_KEPT][::-1]

    def source(self, candidate: str) -> str:
        if candidate not in self.sources:
            known = some(list(self.sources), 12)
            raise UsageError("no-candidate", f"Run {self.run} has no harness {candidate!r}. It has: {known}.")
        return self.sources[candidate]

    def lineage(self, candidate: str) -> list[str]:
        """From the starting harness to this one."""
        return list(self._ancestors(candidate))[::-1]

    def diff(self, candidate: str, against: str | None = None) -> str:
        """A unified diff; by default against its parent."""
        against = against or (self.origins[candidate].parent if candidate in self.origins else START)
        old, new = (self.source(name).splitlines() for name in (against, candidate))
        return "\n".join(difflib.unified_diff(old, new, f"{against}.py", f"{candidate}.py", lineterm=""))

    def traces(self, batch: int, name: str) -> list[Trace]:
        """A candidate's or a probe's, in the order of the batch's tasks. Empty until it is evaluated."""
        return read_traces(self._journal, traces_file(batch_folder(batch), name)) or []

    def matrix(self, batch: int) -> list[MatrixRow]:
        found = self.batches[batch - 1]
        traces = {name: own for name in found.pool if (own := self.traces(batch, name))}
        return matrix(found.opened.tasks, traces)

    def _ancestors(self, candidate: str) -> Iterator[str]:
        yield candidate
        while candidate in self.origins:
            yield (candidate := self.origins[candidate].parent)
