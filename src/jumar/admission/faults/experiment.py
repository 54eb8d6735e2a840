"""Find the omissions that make a check fail, by running the check with them and without them.

Variables, and the secrets of a `.env` file, get placeholders, and a file that is named like a secret is not
supplied. Where the sandbox can confine, the check has no network, and cannot write outside the slot.
"""

import os
import re
import shutil
from collections.abc import Iterator, Sequence, Set
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from jumar.admission.checks import CommandCheck
from jumar.admission.faults.failure import Failure
from jumar.admission.faults.omissions import (
    HomeFolder,
    IgnoredPath,
    Omission,
    SiblingPath,
    Variable,
    is_dotenv,
)
from jumar.admission.results import CheckResult
from jumar.errors import Abstention
from jumar.folders import remove
from jumar.runners.invocation import FAILED, PASSED, SKIPPED
from jumar.workspace.environment import inherited
from jumar.workspace.workspaces import Workspaces

MAX_COPIED_BYTES = 200 << 20
MAX_COPIED_FILES = 5000
_MOST_SINGLE_TRIES = 8

_ABSENCE = re.compile(
    r"\b(KeyError|None|null|nil|undefined|missing|required|unset|unbound|NotPresent|ENOENT|not (set|found)"
    r"|must be set|no such|no module|does not exist|(cannot|could not|unable to) (find|open)"
    r"|permission denied|read-?only)\b",
    re.IGNORECASE,
)
_NO_FILE = re.compile(r"no such file|ENOENT|does not exist|not found|cannot find", re.IGNORECASE)
_SECRET_FILE = re.compile(
    r"secret|credential|token|account|passw|(\b|_)(keys?|auth)\b|\bid_(rsa|dsa|ecdsa|ed25519)|kubeconfig"
    r"|\.(pem|p8|p12|pfx|jks|keystore|npmrc|pypirc|netrc|pgpass|tfvars|tfstate)$",
    re.IGNORECASE,
)
_COMMENT = re.compile(r"(^|[ \t])#.*", re.MULTILINE)  # of a `.env` file, where an old key is often kept
_VOLATILE = re.compile(r"0x[0-9a-f]+|\d+")


@dataclass(frozen=True)
class Experiment:
    """Runs one failed check again, with some of its omissions. No such run is evidence for a verdict."""

    workspaces: Workspaces
    checkout: Path
    tree: str
    purpose: str
    failure: Failure
    quick: bool

    def causes(self, suspects: Sequence[Omission]) -> list[Omission]:
        """Return the few suspects that end a symptom of the failure, or none if they change nothing.

        One that cannot be supplied is a cause if an error says that it is absent.
        """
        supplied = list(self._suppliable(suspects))
        others = (each for each in suspects if each not in supplied)
        return [each for each in others if self._is_missed(each)] or self._narrow(supplied)

    def _is_missed(self, omission: Omission) -> bool:
        """Return whether an error misses a path in `omission` that the checkout has."""
        if not isinstance(omission, IgnoredPath | SiblingPath):
            return False
        inside = r"/[\w./-]*" if (self.checkout / omission.name).is_dir() else r"(?![\w.-])"
        named = re.compile(rf"(?<![\w.-]){re.escape(omission.name)}{inside}")
        paths = (
            path for line in self.failure.errors if _NO_FILE.search(line) for path in named.findall(line)
        )
        return any(os.access(self.checkout / path, os.F_OK) for path in paths)

    def _narrow(self, suspects: list[Omission]) -> list[Omission]:
        if not suspects or not (ended := self._symptoms_ended(suspects)):
            return []
        if len(suspects) == 1:  # once more, since a flaky test may have passed by chance
            ended &= self._symptoms_ended(suspects)
        while len(suspects) > 1:
            middle = len(suspects) // 2
            for half in (suspects[:middle], suspects[middle:]):
                if also := ended & self._symptoms_ended(half):
                    suspects, ended = half, also
                    break
            else:  # it takes some of each half
                for each in suspects[:_MOST_SINGLE_TRIES]:
                    rest = [other for other in suspects if other != each]
                    if also := ended & self._symptoms_ended(rest):
                        suspects, ended = rest, also
                break
        return suspects if ended and ended - self._symptoms_ended([]) else []

    def _symptoms_ended(self, given: Sequence[Omission]) -> Set[str]:
        """Return the tests that get further with `given`, and the errors about an absence that are gone."""
        before = self.failure
        try:
            result = self._run(given)
        except Abstention:  # a placeholder may keep the check from starting
            return set()
        unskipped = {*before.result.having(SKIPPED)} & {*result.having(FAILED)}
        ended = {*before.tests} & {*result.having(PASSED), *unskipped}
        ended |= {before.check.name} if result.passed and not before.result.passed else set()
        # A test may go on to fail for the agent's bug, or for a placeholder, so passing is not required.
        if result.finished and {*result.broken} <= {*before.result.broken}:
            ended |= _absences(before) - _absences(replace(before, result=result))
        return ended

    def _run(self, given: Sequence[Omission]) -> CheckResult:
        variables = {v.name: _placeholder(os.environ[v.name]) for v in given if isinstance(v, Variable)}
        paths = [each for each in given if isinstance(each, IgnoredPath | SiblingPath)]
        with self.workspaces.slot(self.tree, self.purpose) as slot, ExitStack() as copies:
            beside = []
            for each in paths:
                copy = Path(os.path.normpath(slot.files.resolve() / each.name))
                if copy == copy.resolve() and not copy.exists():  # never through a link of the tree
                    copies.callback(remove, copy)
                    _copy(self.checkout / each.name, copy)
                    beside += [copy] if isinstance(each, SiblingPath) else []
            with self.workspaces.environment(slot) as opened:
                if folders := [Path(each.name) for each in given if isinstance(each, HomeFolder)]:
                    _mirror(Path.home(), opened.scratch / "home", folders)
                    variables["HOME"] = str(opened.scratch / "home")
                settings = self.failure.check
                check = CommandCheck(settings.model_copy(update={"env": settings.env | variables}))
                environment = replace(opened, disposable=opened.sandbox.confines, readable=beside)
                return check.run(environment, tree=self.tree, quick=self.quick, watch=_unwatched)

    def _suppliable(self, suspects: Sequence[Omission]) -> Iterator[Omission]:
        """Yield the suspects, but for files that are too large to copy or are named like secrets."""
        room, files = MAX_COPIED_BYTES, MAX_COPIED_FILES
        for suspect in suspects:
            if isinstance(suspect, Variable):
                yield suspect
            elif not _is_secret_file(suspect.name):
                sizes = _sizes(self.checkout / suspect.name, files)
                if len(sizes) <= files and sum(sizes) <= room:
                    room, files = room - sum(sizes), files - len(sizes)
                    yield suspect


def _is_secret_file(path: str) -> bool:
    return bool(_SECRET_FILE.search(path)) and not is_dotenv(path)


def _unwatched(line: str) -> None:
    """Drop a line of output, which may show what an ignored file holds."""


def _absences(failure: Failure) -> set[str]:
    """Return the errors about an absence, without their numbers and the order of their words, which vary."""
    lines = (_VOLATILE.sub("0", line) for line in failure.errors if _ABSENCE.search(line))
    return {" ".join(sorted(re.findall(r"\w+", line))) for line in lines}


def _placeholder(secret: str) -> str:
    """Return a value of the same form as the secret, which reaches nothing."""
    url = re.match(r"[\w+:]+://", secret)
    return f"{url[0]}user:password@placeholder.invalid/name" if url else "0" * len(secret)


def _sizes(path: Path, limit: int) -> list[int]:
    """Return the sizes of the files at `path` or below it. Stop soon after `limit` of them."""
    sizes = [path.stat().st_size] if path.is_file() else []
    for folder, _, names in os.walk(path):
        with suppress(OSError):
            sizes += [Path(folder, name).lstat().st_size for name in names]
        if len(sizes) > limit:
            break
    return sizes


def _mirror(folder: Path, mirror: Path, copied: Sequence[Path]) -> None:
    """Fill `mirror` with links to what `folder` holds, but with a copy of each of `copied`."""
    mirror.mkdir()
    for path in folder.glob("*"):
        if path in copied:
            _copy(path, mirror / path.name)
        elif any(path in each.parents for each in copied):
            _mirror(path, mirror / path.name, copied)
        else:
            (mirror / path.name).symlink_to(path)


def _copy(source: Path, copy: Path) -> None:
    """Copy what can be read. Times are kept, so that a build tool sees an old product as old."""
    if copy.resolve().is_relative_to(source.resolve()):  # it holds the slots, so a copy would never end
        return
    with suppress(OSError):
        copy.parent.mkdir(parents=True, exist_ok=True)
        if source.is_dir():
            shutil.copytree(source, copy, symlinks=True, copy_function=_copy_file)
        else:
            _copy_file(str(source), str(copy))


def _copy_file(source: str, copy: str) -> None:
    if not Path(source).is_file() or _is_secret_file(Path(source).name):  # a socket cannot be copied
        return
    if not is_dotenv(source):
        shutil.copy2(source, copy)
        return
    text = Path(source).read_text("utf-8-sig", errors="replace")
    secrets = {value for name, value in inherited.assignments(text) if inherited.is_secret(name, value)}
    for value in sorted(secrets, key=len, reverse=True):
        text = re.sub(rf"(?<=[=\"' ]){re.escape(value)}", _placeholder(value), text)
    Path(copy).write_text(_COMMENT.sub("", text), "utf-8")
