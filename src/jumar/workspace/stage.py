"""A slot as checks and agents see it: confined, with the checkout's dependencies in place."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from jumar.config import EnvironmentSettings
from jumar.sandbox.protocol import Completed, Launch, Sandbox


@dataclass(frozen=True)
class Stage:
    sandbox: Sandbox
    files: Path  # the slot's files, as Jumar reaches them
    root: Path  # the same files, as a process sees them
    scratch: Path  # private, empty at first, writable, and at the same path for both
    hidden: Sequence[Path]  # what no process may reach

    def launch(
        self,
        argv: Sequence[str],
        *,
        directory: str = ".",
        env: Mapping[str, str] | None = None,  # added to the scrubbed environment
        pass_env: Sequence[str] = (),  # names or globs of withheld variables to let through
        readable: Sequence[Path] = (),
        writable: Sequence[Path] = (),
        network: bool = True,
    ) -> Launch:
        """How to start `argv` here, for `sandbox.run` or `sandbox.start`."""
        raise NotImplementedError

    def tidy(self, output: str) -> str:
        """Output without secrets, terminal codes, or paths that differ from one slot to the next."""
        raise NotImplementedError


@dataclass(frozen=True)
class Environment:
    """What one checkout lends to its slots."""

    sandbox: Sandbox
    settings: EnvironmentSettings
    checkout: Path | None  # None outside a repository
    hidden: Sequence[Path]  # the store, the git directory, and whatever a method withholds

    @contextmanager
    def stage(self, files: Path, home: Path, *, furnished: bool = True) -> Iterator[Stage]:
        """Furnish the slot at `files`, and take all of it away again afterwards.

        `home` is the slot's private folder, which lasts from one use to the next. `home / "objects"` backs
        the slot's own git directory, so a process must be able to read it.
        """
        raise NotImplementedError
