"""Reads a run's change from its receipt, and writes it to the user's work tree."""

from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from jumar.admission.receipts import Receipt, open_receipt
from jumar.errors import Halt, Rejection, UsageError
from jumar.findings.finding import Findings
from jumar.repair.applied import Applied
from jumar.runs.commands import require_trees
from jumar.runs.context import Context
from jumar.runs.lifecycle import require_intact
from jumar.runs.registry import method_of
from jumar.store import Journal, Run
from jumar.store.signing import SigningKey
from jumar.verdict import Reason, Verdict
from jumar.workspace.apply import Written, apply_to_folder, applying
from jumar.workspace.merge import Conflict, merge, merge_what_fits

_NEEDS_APPROVAL = ("suite-change", "finding", "refused")


class Update(NamedTuple):
    """The change, from `base` to `target`, that a work tree needs in order to hold a run's."""

    base: str
    target: str
    edited: list[str]  # the files in which the user has rewritten a part that was applied earlier


@dataclass(frozen=True)
class Delivery:
    """A run's change, read from its signed receipt and checked against the ledger."""

    context: Context
    run: Run
    start: str
    tree: str

    @classmethod
    def of(cls, context: Context, run: Run, *, partial: bool = False) -> "Delivery":
        """Return the admitted change, or with `partial` the best checkpoint. Raise if there is none."""
        require_change(run)
        _, receipt = receipt_of(context, run)
        start, code = receipt.predicate["start"], receipt.predicate["reason"]["code"]
        found = context.store.runs.journal(run.id).last(Findings, subject=receipt.tree)
        is_checkpoint = not (code in _NEEDS_APPROVAL or (found and found.holding))
        if receipt.verdict is not Verdict.ADMITTED and not (partial and is_checkpoint):
            message = f"Run {run.id} was {receipt.verdict}, so nothing was applied."
            asked = run.result and run.result.details.get("decision")  # which may be an attempt's
            waiting = [
                each for each in context.store.inbox.pending() if each.run == run.id or each.id == asked
            ]
            if any("approve" in decision.choices for decision in waiting):
                message += f" `jumar accept {run.id}` approves the change and applies it."
            elif any(decision.raised.kind == "disagreement" for decision in waiting):
                message += f" Its attempts disagree. `jumar accept {run.id} --attempt N` chooses one."
            elif is_checkpoint and receipt.tree != start:
                message += " --partial applies its best checkpoint."
            raise Halt.of(receipt.verdict, Reason("not-admitted", message))
        require_trees(context, run, start, receipt.tree)
        return cls(context, run, start, receipt.tree)

    @property
    def journal(self) -> Journal:
        return self.context.store.runs.journal(_whole(self.run))

    @property
    def chain(self) -> list[Run]:
        """This run and the runs that it revises, newest first."""
        return _chain(self.context, self.run)

    @property
    def sources(self) -> list[Run]:
        """The runs in which the change was judged: the chain, and the attempts that any of it ended on."""
        runs = self.context.store.runs
        taken = filter(None, (run.result.details.get("taken_from") for run in self.chain if run.result))
        return [*self.chain, *(each for run in taken for each in _chain(self.context, runs.find(run)))]

    @property
    def earlier(self) -> list[Applied]:
        """Each delivery of the chain, newest first."""
        journals = map(self.context.store.runs.journal, dict.fromkeys(map(_whole, self.chain)))
        return [each for journal in journals for each in reversed(journal.read(Applied))]

    def to_work_tree(self) -> Applied:
        """Write what the work tree lacks of the change."""
        base, target, edited = self.work_tree_update()
        with applying(self.context.repository, base, target, copy_unsaved=True) as written:
            return self.record(written.tree, written.paths, written, edited=edited)

    def work_tree_update(self) -> Update:
        """Return what the work tree lacks, including any applied part that the user has taken back.

        An applied part that the user has rewritten stays as it is. Raise `Conflict` if another is missing.
        """
        trees, root = self.context.trees, str(self.context.root)
        here = [each for each in self.earlier if each.branch is None and each.checkout in (None, root)]
        if not (versions := self._versions(here)):
            return Update(self.start, self.tree, [])
        restored = current = self.context.repository.snapshot()
        for old, new in pairwise([self.start, *reversed(versions)]):
            restored, _ = merge_what_fits(trees, old, restored, new)
        _, edited = merge_what_fits(trees, self.start, restored, versions[0])
        if edited and restored != current:
            raise Conflict.over(edited)
        return Update(current, merge(trees, versions[0], restored, self.tree), edited)

    def base_in(self, tree: str) -> str:
        """Return the newest version of the change that `tree` holds in full, or else the start."""
        versions = self._versions(self.earlier)
        return next((each for each in versions if self._holds(tree, self.start, each)), self.start)

    def record(self, tree: str, paths: list[str], written: Written | None = None, **where: Any) -> Applied:
        """Record a delivery. `written` is its part in the work tree, if it has one."""
        certified = tree == self.tree or bool(where.get("verified_by"))
        facts = {"run": self.journal.run, "tree": tree, "certified": certified, "delivered": self.tree}
        if written:
            where |= {"deleted": written.deleted, "copied": written.copied, "copies": written.copies}
            where["checkout"] = str(self.context.root)
        return self.journal.record(Applied.model_validate({**facts, "paths": paths, **where}))

    def _versions(self, deliveries: list[Applied]) -> list[str]:
        return list(filter(self.context.trees.has, (each.delivered or self.tree for each in deliveries)))

    def _holds(self, tree: str, old: str, new: str) -> bool:
        """Return whether `tree` has the whole change from `old` to `new`."""
        try:
            return merge(self.context.trees, old, tree, new) == tree
        except Conflict:
            return False


def to_folder(context: Context, run: Run, folder: Path, *, partial: bool) -> Applied:
    """Write the change of a run that has a `changed_folder`, in place of any version written before."""
    journal = require_intact(context, run.id)
    _, receipt = receipt_of(context, run)
    if receipt.verdict is not Verdict.ADMITTED and not partial:
        message = (
            f"Run {run.id} is not finished, so nothing was applied. --partial applies what it has so far."
        )
        raise Halt.of(receipt.verdict, Reason("not-admitted", message))
    if not folder.is_dir():
        raise UsageError("nothing-to-apply", f"Run {run.id} began with files in {folder}, which is gone.")
    start, tree = method_of(run).change(run, journal, None)
    here = [each.delivered for each in journal.read(Applied) if each.checkout == str(folder)]
    if start == tree and not here:
        raise UsageError("nothing-to-apply", f"Run {run.id} changed nothing, so there is nothing to apply.")
    require_trees(context, run, start, tree, *here[-1:])
    with context.trees.in_use():
        written = apply_to_folder(context.trees, folder, start, tree, here[-1] if here else start)
    place = Path() if folder == context.root else folder
    files = {name: [str(place / path) for path in getattr(written, name)] for name in ("paths", "deleted")}
    facts = {"tree": written.tree, "certified": written.tree == tree, "delivered": tree, "judged": False}
    return journal.record(Applied.model_validate({"run": run.id, "checkout": str(folder), **facts, **files}))


def _chain(context: Context, run: Run) -> list[Run]:
    found = [run]
    while revised := found[-1].started.plan.get("revises"):
        found.append(context.store.runs.find(revised))
    return found


def _whole(run: Run) -> str:
    """Return the run that records the deliveries of `run`, so that one attempt replaces another."""
    return str(run.started.plan.get("attempt_of", run.id))


def require_change(run: Run) -> None:
    """Raise `UsageError` for a run of a method that makes no change to apply."""
    if not method_of(run).applies:
        problem = f"{run.id} is a {run.started.method} run, with no change to apply."
        if method_of(run).changes_folders:
            problem += " One that began with your own file or folder has one, for `jumar apply` alone."
        raise UsageError("nothing-to-apply", problem)


def receipt_of(context: Context, run: Run) -> tuple[Path, Receipt]:
    """Return the run's receipt and its file. Raise `Rejection` if the ledger disagrees with it."""
    result = run.result
    if result is None or result.receipt is None:
        raise UsageError("nothing-to-apply", f"Run {run.id} has not ended. Go on with `jumar resume`.")
    path = context.store.runs.journal(run.id).folder / result.receipt.name  # the repository may have moved
    try:
        receipt = open_receipt(path, SigningKey.of_user().public)
    except Rejection as error:
        problem = f"The receipt {path} was edited, or is not signed by your key."
        raise Rejection(error.reason.code, f"{problem} {method_of(run).after_lost_key(run.id)}") from error
    if (receipt.predicate["run"], receipt.tree, receipt.verdict) != (run.id, result.tree, result.verdict):
        raise Rejection("ledger-tampered", f"The ledger and the receipt of run {run.id} disagree.")
    return path, receipt
