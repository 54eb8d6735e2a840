"""Files that only withheld checks may see."""

from collections.abc import Sequence

from pathspec import GitIgnoreSpec

from jumar.config import CheckSettings
from jumar.errors import UsageError
from jumar.workspace.trees import TreeEntry, Trees


class Withheld:
    """Takes those files out of trees. A check whose patterns match no file of `start` is a UsageError."""

    def __init__(self, trees: Trees, start: str, checks: Sequence[CheckSettings]) -> None:
        self.patterns = [pattern for check in checks for pattern in check.withheld]
        self._trees = trees
        self._start = start
        self._covers = GitIgnoreSpec.from_lines(self.patterns).match_file
        self._paths = trees.matching(start, self.patterns)
        for check in checks:
            if check.withheld and not trees.matching(start, check.withheld):
                message = f"Check {check.name} withholds {', '.join(check.withheld)}, which matches no file."
                raise UsageError("bad-config", f"{message} A file that git ignores cannot be withheld.")

    def removed_from(self, tree: str) -> str:
        """Return `tree` without the withheld files, as agents and the checks that they see get it."""
        if not self.patterns:
            return tree
        return self._trees.edit(tree, dict.fromkeys([*self._paths, *self._changed_in(tree)]))

    def returned_to(self, tree: str) -> str:
        """Return an agent's tree with the withheld files back, in place of whatever the agent put there."""
        return self._trees.edit(tree, self._changed_in(tree)) if self.patterns else tree

    def written_in(self, tree: str) -> list[str]:
        """Return the files that an agent's tree has at withheld paths, which `returned_to` discards."""
        changes = self._trees.changes(self._start, tree) if self.patterns else []
        return [change.path for change in changes if change.new and self._covers(change.path)]

    def _changed_in(self, tree: str) -> dict[str, TreeEntry | None]:
        return {c.path: c.old for c in self._trees.changes(self._start, tree) if self._covers(c.path)}
