"""What the checkout's commits show of a sketch's clauses."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import permutations
from pathlib import PurePosixPath

from jumar.sketch.spec.clauses import wordings_of
from jumar.sketch.spec.definition import Sketch

MAX_COMMITS = 1000  # the latest that changed the sketch's text


@dataclass(frozen=True)
class Commit:
    """What a commit holds of a sketch."""

    sketch: Sketch
    name: str
    content: bytes

    @cached_property
    def wordings(self) -> set[str]:
        return wordings_of(self.content.decode("utf-8-sig", errors="replace"))

    @cached_property
    def keys(self) -> set[str]:
        """The keys of its counterexamples."""
        git, folder = self.sketch.repository, f"{self.sketch.folder}/archive/"
        paths = git.records("ls-tree", "-z", "--name-only", self.name, folder) if git else []
        return {PurePosixPath(path).stem for path in paths}


def first_commits(sketch: Sketch, wordings: Collection[str]) -> dict[str, Commit]:
    """Return the oldest commit with each of the wordings, in the checkout's history and any open merge."""
    found: dict[str, Commit] = {}
    for commit in _commits(sketch, _history(sketch)).values():
        found |= dict.fromkeys(commit.wordings.intersection(wordings) - found.keys(), commit)
    return found


def dropped_in_merges(sketch: Sketch) -> Iterator[tuple[set[str], Commit]]:
    """Yield the clauses of one side that each merge lacks, with the other side. An open merge counts."""
    merges = [line.split() for line in _history(sketch, "--merges", "--parents")]
    commits = _commits(sketch, ["HEAD", "MERGE_HEAD", *(name for merge in merges for name in merge)])
    commits["open"] = Commit(sketch, "open", sketch.text.encode())
    for merge, *parents in [*merges, ["open", "HEAD", "MERGE_HEAD"]]:
        sides = [commits[name] for name in parents if name in commits]
        for side, other in permutations(sides if merge in commits else [], 2):
            yield side.wordings - commits[merge].wordings, other


def _history(sketch: Sketch, *options: str) -> list[str]:
    if (git := sketch.repository) is None:
        return []
    options += ("--full-history", "--topo-order", "--reverse", "--ignore-missing", f"-n{MAX_COMMITS}")
    return git.line("rev-list", *options, "HEAD", "MERGE_HEAD", "--", sketch.text_path).splitlines()


def _commits(sketch: Sketch, names: list[str]) -> dict[str, Commit]:
    """Return, in order, those of the commits that have the sketch's text."""
    paths = {f"{name}:{sketch.text_path}": name for name in names}
    contents = sketch.repository.objects(list(paths)) if sketch.repository else {}
    return {paths[path]: Commit(sketch, paths[path], content) for path, content in contents.items()}
