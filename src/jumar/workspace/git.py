"""Run git. Only `remote`, which pushes as the user would, also starts it."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from jumar.errors import Abstention

OLDEST_VERSION = (2, 30)

# Any other GIT_ variable, such as those that a hook is given, would point git at someone else's files.
_INHERITED = (
    *("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM", "GIT_CONFIG_COUNT", "GIT_CONFIG_KEY_"),
    *("GIT_CONFIG_VALUE_", "GIT_EXEC_PATH", "GIT_CEILING", "GIT_SSH", "GIT_SSL"),
    *("GIT_AUTHOR_", "GIT_COMMITTER_"),
)

# The user's config applies, for its filters and line endings, but none of it may hide a change or run a hook.
_OVERRIDES = (
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.ignoreStat=false",
    "core.checkStat=default",
    "core.trustctime=true",
    "core.sparseCheckout=false",
    "core.splitIndex=false",
    "core.untrackedCache=false",
    "core.safecrlf=false",
    "core.quotePath=false",
    "index.sparse=false",
    "submodule.recurse=false",
    "gc.auto=0",
)
_IDENTITY = {
    f"GIT_{role}_{field}": value
    for role in ("AUTHOR", "COMMITTER")
    for field, value in (("NAME", "Jumar"), ("EMAIL", "jumar@localhost"))
}


class GitFailed(Abstention):
    """Git failed where the caller did not expect it to."""


@dataclass(frozen=True)
class Git:
    cwd: Path
    env: Mapping[str, str] = field(default_factory=dict)

    def using(self, cwd: Path | None = None, **env: str | Path) -> "Git":
        """Return a copy with another working folder or more variables."""
        return replace(self, cwd=cwd or self.cwd, env={**self.env, **{k: str(v) for k, v in env.items()}})

    def with_alternates(self, objects: Path) -> "Git":
        """Return a copy that also reads the objects in another folder."""
        quoted = str(objects).replace("\\", "\\\\").replace('"', '\\"')
        return self.using(GIT_ALTERNATE_OBJECT_DIRECTORIES=f'"{quoted}"')

    def attempt(self, *arguments: str, stdin: bytes = b"") -> subprocess.CompletedProcess[bytes]:
        """Run git, and leave the exit code to the caller."""
        inherited = {
            k: v for k, v in os.environ.items() if not k.startswith("GIT_") or k.startswith(_INHERITED)
        }
        fixed = {"LC_ALL": "C", "GIT_LITERAL_PATHSPECS": "1", "GIT_NO_REPLACE_OBJECTS": "1"}
        return subprocess.run(
            [_program(), *(word for setting in _OVERRIDES for word in ("-c", setting)), *arguments],
            cwd=self.cwd,
            env={**inherited, **fixed, "GIT_TERMINAL_PROMPT": "0", **self.env},
            input=stdin,
            capture_output=True,
        )

    def run(self, *arguments: str, stdin: bytes = b"") -> bytes:
        """Return git's output. Raise `GitFailed` if it fails."""
        done = self.attempt(*arguments, stdin=stdin)
        if done.returncode != 0:
            output = done.stderr.decode(errors="replace").strip()[-1000:]
            if "No space left" in output or "Out of diskspace" in output:
                raise GitFailed("disk-full", f"The disk is full: {output}")
            raise GitFailed("git-failed", f"git {arguments[0]} failed: {output}")
        return done.stdout

    def line(self, *arguments: str, stdin: bytes = b"") -> str:
        return os.fsdecode(self.run(*arguments, stdin=stdin)).removesuffix("\n")

    def optional_line(self, *arguments: str) -> str | None:
        done = self.attempt(*arguments)
        return os.fsdecode(done.stdout).removesuffix("\n") if done.returncode == 0 else None

    def records(self, *arguments: str, stdin: bytes = b"") -> list[str]:
        """Return the records of a command that was given `-z`."""
        return os.fsdecode(self.run(*arguments, stdin=stdin)).split("\0")[:-1]

    def objects(self, names: Sequence[str]) -> dict[str, bytes]:
        """Return the contents of the objects that exist, in order. A name may be `TREE:PATH`."""
        stream = self.run("cat-file", "--batch", stdin="".join(f"{name}\n" for name in names).encode())
        found, position = {}, 0
        for name in names:
            header, position = stream[position : (end := stream.index(b"\n", position))], end + 1
            if (size := header.split()[-1]).isdigit():  # or the word "missing"
                found[name] = stream[position : position + int(size)]
                position += int(size) + 1
        return found

    def commit_all(self, message: str, *add_options: str) -> None:
        """Commit the whole work tree, with Jumar as the author."""
        self.run("add", "--all", *add_options)
        self.using(None, **_IDENTITY).run("commit", "-q", "--allow-empty", "--no-gpg-sign", "-m", message)

    def pack(self, tree: str, known: str | None, folder: Path | None = None) -> bytes:
        """Pack the objects of `tree` that the tree `known` lacks, into `folder` or else as the result."""
        options = ("--revs", "--window=0", "--no-use-bitmap-index", "-q")
        target = ("--non-empty", str(folder / "pack")) if folder else ("--stdout",)
        wanted = f"{tree}\n^{known}\n" if known else f"{tree}\n"
        return self.run("pack-objects", *options, *target, stdin=wanted.encode())


def is_no_commit(name: str) -> bool:
    """Return whether this is the all-zero hash, which stands for a branch that did not exist."""
    return name in ("0" * 40, "0" * 64)


def nul_separated(records: Iterable[str]) -> bytes:
    return os.fsencode("".join(f"{record}\0" for record in records))


@cache
def _program() -> str:
    """Return git's path. Raise `Abstention` if there is none, or it is too old."""
    needed = f"Jumar needs git {'.'.join(map(str, OLDEST_VERSION))} or newer"
    if not (path := shutil.which("git")):
        raise Abstention("missing-program", f"{needed}, and there is none on PATH. Install it.")
    said = subprocess.run([path, "version"], stdin=subprocess.DEVNULL, capture_output=True).stdout
    found = re.search(r"version (\d+)\.(\d+)", os.fsdecode(said))
    if found and (int(found[1]), int(found[2])) < OLDEST_VERSION:
        raise Abstention("missing-program", f"{needed}, and {path} is {found[0]}. Install a newer one.")
    return path
