"""Hands a run's change to the user: in the work tree, as a commit or on a branch."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from jumar.admission.receipts import open_receipt
from jumar.errors import Halt, Rejection, UsageError
from jumar.findings.finding import Findings
from jumar.repair.events import Applied
from jumar.runs.commands import require_trees
from jumar.runs.context import Context
from jumar.runs.registry import method_of
from jumar.store import Journal, Run
from jumar.store.signing import SigningKey
from jumar.verdict import Reason, Verdict
from jumar.workspace.apply import apply_change
from jumar.workspace.checkout import Checkout
from jumar.workspace.commit import commit_here, commit_to_branch
from jumar.workspace.merge import Conflict, merge


def apply(
    context: Context, run: Run, *, commit: bool = False, branch: str | None = None, partial: bool = False
) -> Applied:
    """Write a run's admitted change, or with `partial` its best checkpoint, to the work tree or a commit."""
    checkout, journal = context.repository, context.store.runs.journal(run.id)
    delivery = Delivery.of(run, journal, partial=partial)
    with context.trees.in_use():
        require_trees(context, run, delivery.start, delivery.tree)
        if commit or branch is not None:
            return delivery.to_commit(checkout, journal, branch)
        return delivery.to_work_tree(checkout, journal)


@dataclass(frozen=True)
class Delivery:
    """A run's change, read from its signed receipt and checked against the ledger."""

    run: Run
    receipt: Path
    start: str
    tree: str

    @classmethod
    def of(cls, run: Run, journal: Journal, *, partial: bool) -> "Delivery":
        result = run.result
        if not method_of(run).applies:
            raise UsageError(
                "nothing-to-apply", f"{run.id} is a {run.started.method} run, with no change to apply."
            )
        if result is None or result.receipt is None:
            raise UsageError("nothing-to-apply", f"Run {run.id} has not ended. Go on with `jumar resume`.")
        path = journal.folder / result.receipt.name  # the repository may have been moved
        receipt = open_receipt(path, SigningKey.of_user().public)
        if (receipt.predicate["run"], receipt.tree, receipt.verdict) != (run.id, result.tree, result.verdict):
            raise Rejection("ledger-tampered", f"The ledger and the receipt of run {run.id} disagree.")
        found = journal.last(Findings, subject=receipt.tree)
        needs_approval = receipt.predicate["reason"]["code"] in ("suite-change", "finding", "refused")
        is_checkpoint = not (needs_approval or (found and found.holding))
        if receipt.verdict is not Verdict.ADMITTED and not (partial and is_checkpoint):
            offer = (
                " --partial applies its best checkpoint."
                if is_checkpoint and receipt.tree != receipt.predicate["start"]
                else ""
            )
            message = f"Run {run.id} was {receipt.verdict}, so nothing was applied.{offer}"
            raise Halt.of(receipt.verdict, Reason("not-admitted", message))
        return cls(run, path, receipt.predicate["start"], receipt.tree)

    def to_work_tree(self, checkout: Checkout, journal: Journal) -> Applied:
        """Write the change. One that was applied is written again only if the user has undone all of it."""
        base = self.start
        if earlier := [each.delivered or self.tree for each in journal.read(Applied) if each.branch is None]:
            current = checkout.snapshot()
            if not self._undone(checkout, earlier[-1], current):
                base = earlier[-1]
            if base == self.tree:
                return Applied(run=self.run.id, tree=current, certified=current == self.tree, paths=[])
        written = apply_change(checkout, base, self.tree)
        return self._record(journal, written.tree, written.paths, copies=written.copies)

    def to_commit(self, checkout: Checkout, journal: Journal, branch: str | None) -> Applied:
        before = checkout.git.optional_line(
            "rev-parse", "--verify", "-q", f"refs/heads/{branch}" if branch else "HEAD"
        )
        copies = None
        if branch is not None:
            commit = commit_to_branch(checkout, self.start, self.tree, self._message(), branch)
        else:
            commit, copies = commit_here(checkout, self.start, self.tree, self._message())
        paths = [] if commit == before else self._paths(checkout)
        return self._record(
            journal, checkout.resolve(commit), paths, commit=commit, branch=branch, copies=copies
        )

    def _undone(self, checkout: Checkout, delivered: str, current: str) -> bool:
        """Return whether the work tree holds none of the delivered change."""
        try:
            return merge(checkout.trees, delivered, current, self.start) == current
        except Conflict:
            return False

    def _paths(self, checkout: Checkout) -> list[str]:
        return [change.path for change in checkout.trees.changes(self.start, self.tree)]

    def _message(self) -> str:
        trailers = {
            "Jumar-Run": self.run.id,
            "Jumar-Verdict": self.run.state,
            "Jumar-Tree": self.tree,
            "Jumar-Receipt": f"sha256:{hashlib.sha256(self.receipt.read_bytes()).hexdigest()}",
        }
        return f"{self.run.started.goal.strip()}\n\n" + "".join(f"{k}: {v}\n" for k, v in trailers.items())

    def _record(self, journal: Journal, tree: str, paths: list[str], **where: str | None) -> Applied:
        facts = {"run": self.run.id, "tree": tree, "certified": tree == self.tree, "delivered": self.tree}
        return journal.record(Applied.model_validate({**facts, "paths": paths, **where}))
