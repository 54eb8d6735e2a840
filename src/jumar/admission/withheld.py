"""Files that only withheld checks may see."""

from collections.abc import Sequence

from pathspec import GitIgnoreSpec

from jumar.config import CheckSettings
from jumar.errors import UsageError
from jumar.workspace.trees import Trees


class Withheld:
    def __init__(self, trees: Trees, start: str, checks: Sequence[CheckSettings]) -> None:
        self.patterns = [pattern for check in checks for pattern in check.withheld]
        self._trees = trees
        self._start = start
        self._spec = GitIgnoreSpec.from_lines(self.patterns)
        self._paths = trees.matching(start, self.patterns)
        for check in checks:
            if check.withheld and not trees.matching(start, check.withheld):
                message = f"Check {check.name} withholds {', '.join(check.withheld)}, which matches no file."
                raise UsageError("bad-config", f"{message} Ignored files are in no tree.")

    def covers(self, path: str) -> bool:
        return self._spec.match_file(path)

    def removed_from(self, tree: str) -> str:
        """What an agent, and any check whose output it sees, gets of `tree`."""
        if not self.patterns:
            return tree
        return self._trees.edit(tree, dict.fromkeys([*self._paths, *self._changed_in(tree)]))

    def returned_to(self, tree: str) -> str:
        """An agent's tree made whole. Whatever the agent put in the withheld files' place is dropped."""
        if not self.patterns:
            return tree
        changes = self._trees.changes(self._start, tree)
        return self._trees.edit(
            tree, {change.path: change.old for change in changes if self.covers(change.path)}
        )

    def _changed_in(self, tree: str) -> list[str]:
        return [change.path for change in self._trees.changes(self._start, tree) if self.covers(change.path)]
