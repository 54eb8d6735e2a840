"""Finds the commit that first had a clause."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import PurePosixPath

from jumar.sketch.spec.clauses import wordings_of
from jumar.sketch.spec.definition import Sketch

MAX_COMMITS = 1000  # the latest that changed the sketch's text


@dataclass(frozen=True)
class Commit:
    """What a commit holds of a sketch."""

    wordings: set[str]
    keys: set[str]  # of its counterexamples


def first_commits(sketch: Sketch, wordings: Collection[str]) -> dict[str, Commit]:
    """Return the oldest commit with each of the wordings, in the checkout's history and any open merge."""
    if (git := sketch.repository) is None:
        return {}
    options = ["--full-history", "--topo-order", "--reverse", "--ignore-missing", f"-n{MAX_COMMITS}"]
    commits = git.line("rev-list", *options, "HEAD", "MERGE_HEAD", "--", sketch.text_path).split()
    found: dict[str, Commit] = {}
    for name, content in git.objects([f"{commit}:{sketch.text_path}" for commit in commits]).items():
        present = wordings_of(content.decode("utf-8-sig", errors="replace"))
        if first := present.intersection(wordings) - found.keys():
            commit = name.partition(":")[0]
            paths = git.records("ls-tree", "-z", "--name-only", commit, f"{sketch.folder}/archive/")
            found |= dict.fromkeys(first, Commit(present, {PurePosixPath(path).stem for path in paths}))
    return found
