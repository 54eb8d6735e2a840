"""Limit which of the workspace's files a model may read and write."""

import os
import posixpath
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePosixPath

from jumar.errors import Abstention
from jumar.models.replies import lines_of
from jumar.workspace.execution import ExecutionEnvironment

MAX_FILE_BYTES = 2 << 20
LISTING_SECONDS = 120

_BOM = "\ufeff"
_SECRETS = re.compile(
    r"(^|/)(\.env(\.(?!example|sample|template)[^/]*)?|\.netrc|id_\w+sa|[^/]+\.(pem|key|p12))$"
)


class BadEdit(Exception):
    """A reply's edits cannot be applied. The message is shown to the model and the user."""


def tracked_paths(environment: ExecutionEnvironment) -> list[str]:
    """Return the tree's own files, without those copied from the checkout, such as `.env`."""
    listing = environment.launch(["sh", "-c", "git ls-files -z 2>/dev/null"], network=False)
    done = environment.sandbox.run(listing, timeout=LISTING_SECONDS)
    if done.exit_code != 0:
        raise Abstention("git-failed", "git cannot list the files of the agent's workspace.")
    return done.output.split("\0")[:-1]


class Files:
    """Reads text with plain line feeds and no BOM, and writes it back in its file's own form."""

    def __init__(self, root: Path, paths: Iterable[str], editable: Sequence[str] | None = None) -> None:
        self._root = root.resolve()
        self.paths = dict.fromkeys(path for path in paths if not _SECRETS.search(path)).keys()
        self.editable = editable
        self.text, self.lines = cache(self._text), cache(self._lines)
        self._by_name: dict[str, list[str]] = {}
        for path in self.paths:
            self._by_name.setdefault(posixpath.basename(path), []).append(path)

    def find(self, name: str) -> str | None:
        """Return the one file that `name` means, even if it has too many or too few leading folders."""
        parts = PurePosixPath(name).parts
        tails = ("/".join(parts[start:]) for start in range(len(parts)))
        if known := next((tail for tail in tails if tail in self.paths), None):
            return known
        matches = [p for p in self._by_name.get(posixpath.basename(name), []) if p.endswith(f"/{name}")]
        return matches[0] if len(matches) == 1 else None

    def may_edit(self, path: str) -> bool:
        limit = self.editable
        return limit is None or any(PurePosixPath(path).is_relative_to(allowed) for allowed in limit)

    def write(self, changes: Mapping[str, str | None]) -> None:
        """Write each text, or delete for None. Every path is checked before the first is touched."""
        for path in changes:
            self._check(path, changes)
        for path, text in changes.items():
            file, old = self._root / path, self._raw(path) or ""
            try:
                if text is None:
                    file.unlink()
                    continue
                text = text.replace("\n", "\r\n") if _all_crlf(old) else text
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes((_BOM * old.startswith(_BOM) + text).encode(errors="surrogateescape"))
            except (OSError, UnicodeError) as error:  # the caller then drops the whole workspace
                cause = getattr(error, "strerror", "not text")
                raise BadEdit(f"{path} cannot be written: {cause}.") from None

    def _check(self, path: str, changes: Mapping[str, str | None]) -> None:
        parts = path.lower().split("/")
        if not path.isprintable() or {"", ".", "..", ".git"} & set(parts) or not self._is_direct(path):
            raise BadEdit(f"{path} is not a plain path inside the repository.")
        if not self.may_edit(path):
            allowed = ", ".join(self.editable or ["none"])
            raise BadEdit(f"{path} may not be changed. Only these may: {allowed}.")
        if os.path.lexists(self._root / path) and self.text(path) is None:
            raise BadEdit(f"{path} is not a text file of the repository.")
        for folder in PurePosixPath(path).parents:
            if str(folder) in changes or str(folder) in self.paths:
                raise BadEdit(f"{path} cannot be made, since {folder} is a file.")

    def _text(self, path: str) -> str | None:
        """Return the file's text, or None if it is not a text file of the tree."""
        raw = self._raw(path)
        return raw and (raw.replace("\r\n", "\n") if _all_crlf(raw) else raw).removeprefix(_BOM)

    def _lines(self, path: str) -> list[str]:
        return lines_of(self.text(path) or "")

    def _is_direct(self, path: str) -> bool:
        """Return whether the path passes through no link."""
        return os.path.realpath(self._root / path) == str(self._root / path)

    def _raw(self, path: str) -> str | None:
        file = self._root / path
        with suppress(OSError):
            if path in self.paths and self._is_direct(path) and file.stat().st_size <= MAX_FILE_BYTES:
                content = file.read_bytes()
                return None if b"\0" in content else content.decode(errors="surrogateescape")
        return None


def _all_crlf(text: str) -> bool:
    return 0 < text.count("\n") == text.count("\r\n")
