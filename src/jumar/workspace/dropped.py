"""Put into words what an agent left in a slot that no tree can hold."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from posixpath import commonpath

from jumar.store import Journal
from jumar.text import printable, redact, some
from jumar.workspace.notices import Notice

_MOST_NAMES = 10
_MOST_OF_A_FOLDER = 3


@dataclass(frozen=True)
class Dropped:
    ignored: Sequence[str] = ()  # new files
    repositories: Sequence[str] = ()  # new folders with a `.git` of their own
    in_submodules: Sequence[str] = ()  # new, changed and removed files
    in_git: Sequence[str] = ()  # refs of the slot's own repository, whose commits may hold other work
    withheld: Sequence[str] = ()  # new files at the paths of withheld ones
    copies: Sequence[str] = ()  # edited files that were copied from the checkout, such as `.env`
    in_packages: Sequence[str] = ()  # changed files in folders of dependencies, such as `node_modules`

    def sentences(self) -> Iterator[str]:
        """Yield, for each cause, what was dropped and how to keep it."""
        causes = [
            (self.ignored, "which git ignores. To keep a file, change .gitignore or the file's path."),
            (
                self.repositories,
                "a git worktree or repository of its own. Edit the files at the root instead.",
            ),
            (self.in_submodules, "inside a submodule. A change there needs a run in the submodule itself."),
            (self.in_git, "in git. Only the files in the folder count, and no stash or other branch."),
            (self.withheld, "at a path that is kept for a withheld check. Use another path."),
            (
                self.copies,
                "an ignored file that is copied from the checkout. Only a person can change it there.",
            ),
            (
                self.in_packages,
                "among the dependencies. Change the code that uses them, or the file that lists them.",
            ),
        ]
        for paths, cause in causes:
            if paths:
                yield f"Dropped from the agent's work: {some(_by_folder(paths), _MOST_NAMES)}, {cause}"


def record_dropped(journal: Journal, revision: int, dropped: Dropped) -> None:
    """Record what was dropped from an agent's call, for the user and for the agent's next call."""
    for sentence in dropped.sentences():
        message = printable(redact(sentence))
        journal.record_once(Notice(message=message, revision=revision))


def _by_folder(paths: Sequence[str]) -> list[str]:
    """Return the paths, with one folder in place of many, so that a build's output hides no source file."""
    folders = defaultdict(list)
    for path in sorted(paths):
        folders[path.partition("/")[0]].append(path)
    names = []
    for inside in sorted(folders.values(), key=len):
        many = len(inside) > _MOST_OF_A_FOLDER
        names += [f"{commonpath(inside)}/"] if many else inside
    return names
