"""Tell the failures that an agent found in the checkout from those that it caused."""

from dataclasses import dataclass

from jumar.admission.evidence import Evidence, TreeEvidence
from jumar.admission.suite.conventions import CODE, suffix
from jumar.repair.kinds.files import ChangedFiles, Part
from jumar.runners.invocation import FAILED, FLAKY, PASSED
from jumar.store import Journal
from jumar.workspace.trees import Trees


@dataclass(frozen=True)
class OlderFailures:
    names: list[str]  # the tests, or checks that name none, which fail now and failed at the start too
    are_all: bool  # whether the tree is no worse than the start


def older_failures(journal: Journal, start: str, tree: str) -> OlderFailures:
    """Compare the evidence that a `verify` recorded about its two trees."""
    before, now = _evidence(journal, start), _evidence(journal, tree)
    if not (before and now):
        return OlderFailures([], are_all=False)
    failing = now.having(FAILED)
    older = [key for key in failing if key.check in before.results and before.was_red(key)]
    lost = set(before.having(PASSED)) - set(now.having(PASSED, FLAKY))
    with_tests = {key.check for key in failing if key.test}
    names = (now.name(key) for key in older if key.test or key.check not in with_tests)
    return OlderFailures(list(dict.fromkeys(names)), are_all=bool(older) and older == failing and not lost)


def only_prose_changed(trees: Trees, start: str, tree: str) -> bool:
    """Return whether the trees differ only in documents. A source file is none, whatever changed in it."""
    files = ChangedFiles(trees, start, tree, backported=start)
    if any(suffix(change.path) in CODE for change in trees.changes(start, tree)) or files.beyond(Part.UPKEEP):
        return False
    return all(suffix(path) == "md" for path in files.beyond(Part.PROSE))  # such as AGENTS.md


def _evidence(journal: Journal, tree: str) -> TreeEvidence | None:
    """Return the executions of `tree` that ran the same checks as its last."""
    found = [each for each in journal.read(Evidence) if each.tree == tree]
    shapes = [(each.suite, [result.name for result in each.results]) for each in found]
    alike = [each for each, shape in zip(found, shapes, strict=True) if shape == shapes[-1]]
    return TreeEvidence(alike) if alike else None
