"""The probes that listen to test runners, and the private folder in which they report.

A probe is active while JUMAR_RESULTS is set. The first runner to start claims the next numbered folder there,
and takes Jumar's additions out of the environment, so the runners that its tests start are left alone.
"""

import shutil
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, reduce
from pathlib import Path
from typing import Any

from jumar.config import Command
from jumar.folders import FileTree, sync_folder
from jumar.runners import RUNNERS, junit
from jumar.runners.invocation import Invocation, Paths
from jumar.runners.protocol import PROBES


@dataclass(frozen=True)
class ResultChannel:
    folder: Path  # takes the results
    probes: Path  # must be readable
    opened: int  # by the file system's clock

    def instrument(self, env: Mapping[str, str], root: Path, *, listen: bool) -> dict[str, str]:
        """Return `env` with the probes in it. Without `listen`, the probes leave the runners alone."""
        added = {"PATH": f"{self.probes}/bin"}
        result = {**env, "JUMAR_JUNIT": f"{self.folder}/junit.xml", "JUMAR_TREE": str(root)}
        if listen:
            result["JUMAR_RESULTS"] = f"{self.folder}/results"
            for runner in RUNNERS:
                for name, text in runner.instrument(self.probes, self.folder).items():
                    added[name] = _in_front(name, text, added.get(name))
        for name, text in added.items():
            result[name] = _in_front(name, text, env.get(name))
            result[f"JUMAR_ADDED_{name}"] = text
        return result

    def install_probes(self, path: str) -> None:
        """Write the probes, and a shim for each runner's program that is on `path`."""
        programs = (name for runner in RUNNERS for name in runner.programs if shutil.which(name, path=path))
        shims: FileTree = dict.fromkeys(programs, (PROBES / "shim.sh").read_bytes())
        sync_folder(self.probes, _probes() | {"bin": shims}, 0o755)

    def keep_probes(self, command: Command) -> Command:
        """Return the command, changed where it would drop a probe."""
        for runner in RUNNERS:
            command = runner.rewrite(command, self.probes) if isinstance(command, str) else command
        return command

    def next_tick(self) -> int:
        """Return a time, by the file system's coarse clock, that is later than the channel's opening."""
        self.folder.touch()
        while (now := self.folder.stat().st_ctime_ns) == self.opened:
            time.sleep(0.001)
            self.folder.touch()
        return now

    def invocations(self, paths: Paths) -> list[Invocation]:
        """Return what the runners reported, in the order in which they started."""
        found, readers = [], {runner.results_file: runner.read for runner in RUNNERS}
        for folder in sorted(self.folder.glob("results/*"), key=lambda path: (len(path.name), path.name)):
            for kind, read in readers.items():
                if (folder / kind).exists() and folder.resolve().is_relative_to(self.folder):
                    try:
                        found.append(read(folder, paths))
                    except (OSError, ValueError, LookupError, TypeError, RecursionError) as error:
                        found.append(Invocation("unknown", problem=f"cannot read the results: {error}"))
        return found + [each for runner in RUNNERS for each in runner.read_unprobed(self.folder, paths)]

    def junit_files(self) -> list[Path]:
        """Return the file at JUMAR_JUNIT, or the XML files in it if it is a folder."""
        path = self.folder / "junit.xml"
        return [path] if path.is_file() else junit.written(path, 0)


@contextmanager
def open_channel(scratch: Path, probes: Path) -> Iterator[ResultChannel]:
    with tempfile.TemporaryDirectory(prefix="runners-", dir=scratch, ignore_cleanup_errors=True) as name:
        folder = Path(name).resolve()
        (folder / "results").mkdir()
        yield ResultChannel(folder, probes, folder.stat().st_ctime_ns)


def _in_front(variable: str, text: str, value: str | None) -> str:
    return (":" if variable.endswith("PATH") else " ").join(filter(None, [text, value]))


@cache
def _probes() -> dict[str, FileTree]:
    tree: dict[str, Any] = {}
    for place, source in (probe for runner in RUNNERS for probe in runner.probes.items()):
        *folders, name = place.split("/")
        reduce(lambda outer, inner: outer.setdefault(inner, {}), folders, tree)[name] = source.read_bytes()
    return tree
