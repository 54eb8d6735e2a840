"""Describe the commits and refs that a slot's own `.git` shows. They are read once for a whole run."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from pathlib import Path

from jumar.folders import remove, short_hash
from jumar.store import locked
from jumar.workspace.checkout import Checkout

_TAGS = "refs/tags/"
_SHOWN_REFS = ("refs/heads/", "refs/remotes/", _TAGS)
_SHOWN_FILES = ("shallow", "info/exclude", "info/attributes")
_SHOWN_SETTINGS = (
    r"^(core\.(abbrev|autocrlf|eol|ignorecase|precomposeunicode|symlinks|whitespace)"
    r"|remote\..*\.(url|fetch)|branch\..*\.(remote|merge))$"
)
_LOGIN_IN_URL = re.compile(r"(?<=://)[^/]*@|\?.*")
_COMMITS_PER_PACK = 500


@dataclass(frozen=True)
class History:
    """What a slot's repository holds. With only `tree`, that is one commit of Jumar's, and nothing older."""

    tree: str  # of HEAD. Whatever differs from it is the slot's uncommitted change
    commit: str | None = None  # HEAD
    branch: str | None = "refs/heads/main"  # None where HEAD is detached
    objects: Path | None = None  # the folder that holds the commits, which a slot only reads
    refs: Mapping[str, str] = field(
        default_factory=dict
    )  # by name, in git's order: an object, or "ref: NAME"
    files: Mapping[str, bytes] = field(default_factory=dict)  # by their path in `.git`
    settings: Sequence[tuple[str, str]] = ()  # of git's config

    @cached_property
    def tags(self) -> str:
        """A digest of the tags, from which a build may take its version. It is empty if there are none."""
        tags = [f"{name} {value}" for name, value in self.refs.items() if name.startswith(_TAGS)]
        return short_hash("\n".join(tags)) if tags else ""

    @classmethod
    def of(cls, checkout: Checkout, commit: str) -> "History":
        """Return the checkout's whole history with HEAD at `commit`. No object of an older commit is read."""
        listed = checkout.git.attempt(
            "config", "--local", "--includes", "-z", "--get-regexp", _SHOWN_SETTINGS
        )
        rows = (row.partition("\n") for row in os.fsdecode(listed.stdout).split("\0")[:-1])
        settings = [(key, _LOGIN_IN_URL.sub("", value) if valued else "true") for key, valued, value in rows]
        paths = {name: checkout.common_folder / name for name in _SHOWN_FILES}
        return cls(
            checkout.tree_of(commit),
            commit,
            checkout.git.optional_line("symbolic-ref", "-q", "HEAD"),
            (checkout.common_folder / "objects").resolve(),
            dict(_refs(checkout)),
            {name: path.read_bytes() for name, path in paths.items() if path.is_file()},
            settings,
        )

    @classmethod
    def until(cls, checkout: Checkout, commit: str, cache: Path) -> "History":
        """Return the history as it was at `commit`, with no later ref or object and no remote's address.

        A branch that has moved on is set back to `commit`. The objects are copied to a folder in `cache`.
        """
        whole = cls.of(checkout, commit)
        later = [name for name, _ in _refs(checkout, f"--contains={commit}") if not name.startswith(_TAGS)]
        known = dict.fromkeys(later, commit) | dict(_refs(checkout, f"--merged={commit}"))
        refs = {name: known[name] for name in whole.refs if name in known}
        tags = [target for name, target in refs.items() if name.startswith(_TAGS)]
        cache /= short_hash(whole.files.get("shallow", b"").decode())  # a deeper fetch adds ancestors
        objects = _copy_ancestors(checkout, commit, tags, cache)
        settings = [(key, value) for key, value in whole.settings if not key.endswith(".url")]
        return cls(whole.tree, commit, whole.branch, objects, refs, whole.files, settings)


def has_held(checkout: Checkout, paths: Sequence[Path]) -> bool:
    """Return whether `paths` cover the checkout's git objects, or a file of any commit."""
    paths = [path.resolve() for path in paths]
    if any(map((checkout.common_folder / "objects").is_relative_to, paths)):
        return True
    inside = [str(path.relative_to(checkout.root)) for path in paths if path.is_relative_to(checkout.root)]
    return bool(inside and checkout.git.run("rev-list", "-1", "--all", "--full-history", "--", *inside))


def _refs(checkout: Checkout, *filters: str) -> Iterator[tuple[str, str]]:
    target = "%(if)%(symref)%(then)ref: %(symref)%(else)%(objectname)%(end)"
    listing = checkout.git.line("for-each-ref", f"--format=%(refname) {target}", *filters, *_SHOWN_REFS)
    for row in filter(None, listing.split("\n")):
        name, _, value = row.partition(" ")
        yield name, value


def _copy_ancestors(checkout: Checkout, commit: str, tags: Sequence[str], cache: Path) -> Path:
    """Return a folder of objects that holds `commit`, its ancestors and `tags`, and nothing else.

    History is packed in stretches that are counted from the first commit, so that nearby commits share all
    but their last pack.
    """
    objects = cache / short_hash(" ".join([commit, *tags]), 16)
    with locked(cache / "lock"):
        if not objects.exists():
            line = checkout.git.line("rev-list", "--first-parent", "--reverse", commit).split()
            ends = line[_COMMITS_PER_PACK:-1:_COMMITS_PER_PACK]
            stretches = [ends[:1], *([end, f"^{start}"] for start, end in pairwise(ends))] if ends else []
            draft = cache / "draft"
            remove(draft)
            (draft / "pack").mkdir(parents=True)
            for revisions in [*stretches, [commit, *tags, *(f"^{end}" for end in ends[-1:])]]:
                for file in _packed(checkout, revisions, cache).iterdir():
                    (draft / "pack" / file.name).hardlink_to(file)
            draft.rename(objects)
    return objects


def _packed(checkout: Checkout, revisions: Sequence[str], cache: Path) -> Path:
    """Return the folder of the pack of `revisions`, which is made once. A partial clone fetches nothing."""
    wanted = "".join(f"{revision}\n" for revision in revisions)
    folder, draft = cache / f"pack-{short_hash(wanted, 16)}", cache / "draft-pack"
    if not folder.exists():
        remove(draft)
        (draft / "pack").mkdir(parents=True)
        git = checkout.git.using(GIT_OBJECT_DIRECTORY=draft).with_alternates(
            checkout.common_folder / "objects"
        )
        options = ("--revs", "--missing=allow-any", "--delta-base-offset", "-q")
        git.run("pack-objects", *options, str(draft / "pack" / "pack"), stdin=wanted.encode())
        (draft / "pack").rename(folder)
    return folder
