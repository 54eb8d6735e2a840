"""A sketch's generations. This module makes every write to its files, and records hand edits."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jumar.errors import UsageError
from jumar.runs.lifecycle import require_intact
from jumar.sketch.events import (
    ADVANCE,
    CaseProposed,
    CycleClosed,
    CycleOpened,
    Generation,
    Origin,
    Settled,
    Withdrawn,
    Writing,
)
from jumar.sketch.spec.clauses import wordings_of
from jumar.sketch.spec.definition import Sketch
from jumar.store import Busy, Decision, E, Entry, Journal, Run, RunStarted, locked
from jumar.workspace.apply import apply_change
from jumar.workspace.git import nul_separated
from jumar.workspace.merge import Conflict

if TYPE_CHECKING:
    from jumar.sketch.context import SketchContext


@dataclass(frozen=True)
class History:
    context: "SketchContext"
    name: str

    @property
    def about(self) -> dict[str, Any]:
        """The fields that say which sketch an event is about."""
        return {"sketch": self.name, "checkout": self.context.checkout.root}

    def entries(self, *kinds: type[E]) -> list[Entry[E]]:
        found = self.context.store.ledger.entries(*kinds, subject=self.name)
        is_here = cache(self.context.checkout.was_at)
        return [entry for entry in found if is_here(vars(entry.event)["checkout"])]

    def events(self, *kinds: type[E]) -> list[E]:
        return [entry.event for entry in self.entries(*kinds)]

    def pending(self) -> list[Decision]:
        """Return the decisions about this sketch that wait for a person."""
        pending, is_here = self.context.store.inbox.pending(), self.context.checkout.was_at
        own = (each for each in pending if each.raised.details.get("sketch") == self.name)
        return [each for each in own if is_here(Path(each.raised.details["checkout"]))]

    def proposals(self) -> list[CaseProposed]:
        """Return the proposed cases that `advance` has yet to settle."""
        waiting = {}
        for event in self.events(CaseProposed, Settled, Withdrawn):
            if isinstance(event, CaseProposed):
                waiting[event.case.claim] = event
            elif isinstance(event, Settled) and event.proposal:
                waiting.pop(event.claim, None)
            elif isinstance(event, Withdrawn):
                waiting = {claim: each for claim, each in waiting.items() if each.decision != event.decision}
        return list(waiting.values())

    def unfiled(self) -> list[Entry[Settled]]:
        """Return the standing defects and dismissals that the first release kept in the ledger alone."""
        last = {entry.event.claim: entry for entry in self.entries(Settled)}
        withdrawn = {claim for each in self.events(Withdrawn) for claim in each.claims}
        ruled = (entry for claim, entry in last.items() if claim not in withdrawn)
        return [e for e in ruled if not e.event.in_files and e.event.choice in ("defect", "dismiss")]

    def require_intact(self) -> None:
        """Raise `Rejection` if the ledger was edited since the oldest case that only the ledger holds."""
        open_cases = self.proposals()
        proposed = (each for each in self.entries(CaseProposed) if each.event in open_cases)
        entries: list[Entry[Any]] = [*proposed, *self.unfiled()]
        if entries:
            require_intact(self.context.base, min(entries, key=lambda entry: entry.seq).run)

    def advances(self) -> Iterator[Run]:
        """Yield the sketch's runs of `advance` in this checkout, newest first."""
        return self.runs(ADVANCE)

    def waiting(self, method: str) -> Run | None:
        """Return the method's latest run, if that waits for a person's turn or decision."""
        run = next(self.runs(method), None)
        return (
            run
            if run and run.result and run.result.reason.code in ("manual-turn", "needs-decision")
            else None
        )

    def runs(self, method: str) -> Iterator[Run]:
        store, is_here = self.context.store, cache(self.context.checkout.was_at)
        for start in store.ledger.entries(RunStarted, subject=method, newest_first=True):
            plan = start.event.revealed_plan()
            if plan["sketch"] == self.name and is_here(Path(plan["checkout"])):
                yield store.runs.find(start.run)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other processes from advancing the sketch. Raise `UsageError` if one is doing so."""
        try:
            with locked(self.context.checkout.private_folder / f"sketch-{self.name}.lock", wait=False):
                yield
        except Busy:
            raise UsageError("run-busy", f"Another process is advancing the sketch {self.name}.") from None

    def close_cycle(self, journal: Journal, opened: CycleOpened, why: Any, lapse: str) -> None:
        """End a cycle. Its open decisions lapse, but not those on cases that wait their turn."""
        inbox, waiting = self.context.store.inbox, {each.decision for each in self.proposals()}
        for decision in inbox.pending(journal.run):
            if decision.id not in waiting:
                inbox.lapse(decision.id, lapse)
        journal.record(CycleClosed(number=opened.number, why=why))

    def record_state(self, sketch: Sketch, journal: Journal | None = None) -> None:
        """Record a generation if the files differ from the last one. The first needs a run's `journal`."""
        with self.context.store.ledger.transaction():
            entries = self.entries(Generation, Writing)
            trees = [entry.event.tree for entry in entries if isinstance(entry.event, Generation)]
            before, last = trees[-1] if trees else None, entries[-1].event if entries else None
            if before == sketch.tree or not (journal or entries):
                return
            if isinstance(last, Writing) and last.generation.tree == sketch.tree:
                generation = last.generation
            else:
                generation = self._generation("outside" if before else "adopted", before, sketch)
            journal = journal or self.context.store.runs.journal(entries[-1].run)
            sketch.trees.keep(journal.run, sketch.tree)
            journal.record(generation)

    def next_number(self, sketch: Sketch) -> int:
        """Return the next generation's number. A fresh clone has no ledger, so the archive counts too."""
        known = [generation.number + 1 for generation in self.events(Generation)]
        return max([0, *known, *(entry.generation or 0 for entry in sketch.archive.entries.values())])

    def write(self, journal: Journal, base: Sketch, target: Sketch, origin: Origin, **about: Any) -> None:
        """Bring the work tree from `base` to `target`, provided that it still is at `base`."""
        checkout = self.context.checkout
        if self.context.read(self.name).tree != base.tree:
            raise Conflict("conflict", f"The files of {self.name} changed meanwhile. Nothing was written.")
        self._require_unignored([path for path in target.files if path not in base.files])
        self.record_state(base, journal)
        generation = self._generation(origin, base.tree, target).model_copy(update=about)
        checkout.trees.keep(journal.run, target.tree)
        journal.record(Writing(generation=generation, **self.about))
        apply_change(checkout, base.tree, target.tree)
        self.record_state(target, journal)

    def _generation(self, origin: Origin, before: str | None, sketch: Sketch) -> Generation:
        changes = sketch.trees.changes(before, sketch.tree) if before and sketch.trees.has(before) else []
        return Generation(
            number=self.next_number(sketch),
            origin=origin,
            tree=sketch.tree,
            before=before,
            head=self.context.checkout.head,
            changed=[change.path for change in changes],
            added=clauses_added(sketch, [(before, sketch.tree)])[0],
            **self.about,
        )

    def _require_unignored(self, paths: list[str]) -> None:
        """Raise `UsageError` if git ignores a path, since no snapshot would then hold the file."""
        git = self.context.checkout.git.using(GIT_LITERAL_PATHSPECS="0")  # which check-ignore refuses
        found = git.attempt("check-ignore", "-z", "--stdin", stdin=nul_separated(paths))
        if found.stdout:
            path = found.stdout.partition(b"\0")[0].decode(errors="replace")
            raise UsageError("sketch-ignored", f"Git ignores {path}, a file of the sketch. Stop ignoring it.")


def clauses_added(sketch: Sketch, steps: Sequence[tuple[str | None, str]]) -> list[list[str]]:
    """Return the clauses that each step from one tree to another adds. A missing tree has no clause."""
    names = {tree: f"{tree}:{sketch.text_path}" for step in steps for tree in step if tree}
    contents = sketch.trees.git.objects(list(names.values()))

    def wordings(tree: str | None) -> set[str]:
        return wordings_of(contents.get(names[tree], b"").decode("utf-8-sig", "replace")) if tree else set()

    return [sorted(wordings(after) - wordings(before)) for before, after in steps]
