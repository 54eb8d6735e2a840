"""The probes that listen to test runners, and the private folder in which they report.

A probe is live while JUMAR_RESULTS is set. The first runner to start claims the next numbered folder there,
and takes Jumar's additions out of the environment, so the runners that its tests start are left alone.
"""

import re
import shlex
import shutil
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from jumar.admission.runners import cargo, events, go, junit
from jumar.admission.runners.invocation import Invocation, Paths
from jumar.config import Command
from jumar.folders import FileTree, sync_folder

PROBES = Path(__file__).with_name("probes")
SHIMMED = ("python", "python3", "pytest", "coverage", "uv", "poetry", "node", "go", "cargo")
READERS = {"events": events.read, "go": go.read, "cargo": cargo.read}


@dataclass(frozen=True)
class ResultChannel:
    folder: Path  # takes the results
    probes: Path  # must be readable
    opened: int  # by the file system's clock

    def instrument(self, env: Mapping[str, str], root: Path, *, listen: bool) -> dict[str, str]:
        """`env` with the probes in it. Without `listen` the runners' own reporting is left as it is."""
        added = {"PATH": f"{self.probes}/bin"}
        result = {**env, "JUMAR_JUNIT": f"{self.folder}/junit.xml", "JUMAR_TREE": str(root)}
        if listen:
            result["JUMAR_RESULTS"] = f"{self.folder}/results"
            # For a pytest that the probe cannot reach. pytest expands $PWD, which keeps packages apart.
            unprobed = shlex.quote(f"--junitxml={self.folder}/unprobed/$PWD/pytest.xml")
            added |= {
                "PYTHONPATH": f"{self.probes}/python",
                "NODE_OPTIONS": f'--require "{self.probes}/node_modules/preload.cjs"',
                "PYTEST_ADDOPTS": f"--continue-on-collection-errors {unprobed} -o junit_family=xunit1",
            }
        for name, text in added.items():
            separator = ":" if name.endswith("PATH") else " "
            result[name] = separator.join(filter(None, [text, env.get(name)]))
            result[f"JUMAR_ADDED_{name}"] = text
        return result

    def install_probes(self, path: str) -> None:
        """With a shim for each runner's program that is on `path`."""
        shim = (PROBES / "shell" / "shim.sh").read_bytes()
        shims: dict[str, FileTree] = {name: shim for name in SHIMMED if shutil.which(name, path=path)}
        sync_folder(self.probes, _probes() | {"bin": shims}, 0o755)

    def keep_probes(self, command: Command) -> Command:
        """A shell line that begins by setting PYTHONPATH would drop the probe."""
        if not isinstance(command, str):
            return command
        probes = shlex.quote(f"{self.probes}/python")
        assignment = r"^\s*(?:env |export )?(?:\w+=[^\s'\"]* )*PYTHONPATH=(?=[^\s~])"
        return re.sub(assignment, lambda found: f"{found[0]}{probes}:", command)

    def next_tick(self) -> int:
        """A time by the file system's coarse clock that is later than every change before it was opened."""
        self.folder.touch()
        while (now := self.folder.stat().st_ctime_ns) == self.opened:
            time.sleep(0.001)
            self.folder.touch()
        return now

    def invocations(self, paths: Paths) -> list[Invocation]:
        found = []
        for folder in sorted(self.folder.glob("results/*"), key=lambda path: (len(path.name), path.name)):
            for kind, read in READERS.items():
                if (folder / kind).exists() and folder.resolve().is_relative_to(self.folder):
                    try:
                        found.append(read(folder, paths))
                    except (OSError, ValueError, LookupError, TypeError, RecursionError) as error:
                        found.append(Invocation("unknown", problem=f"a runner's results are unfit: {error}"))
        unprobed = self.folder / "unprobed"
        for file in junit.written(unprobed, 0):
            directory = paths.relative(f"/{file.parent.relative_to(unprobed)}")
            found += junit.read([file], paths, directory)
        return found

    def junit_files(self) -> list[Path]:
        """JUMAR_JUNIT may have been made a file, or a folder of them."""
        path = self.folder / "junit.xml"
        return [path] if path.is_file() else junit.written(path, 0)


@contextmanager
def open_channel(scratch: Path, probes: Path) -> Iterator[ResultChannel]:
    with tempfile.TemporaryDirectory(prefix="runners-", dir=scratch, ignore_cleanup_errors=True) as name:
        folder = Path(name).resolve()
        (folder / "results").mkdir()
        yield ResultChannel(folder, probes, folder.stat().st_ctime_ns)


@cache
def _probes() -> dict[str, FileTree]:
    # Coverage tools leave out what lies in node_modules.
    places = {"python": "python", "shell": "shell", "node_modules": "node"}
    return {place: _read(PROBES / part) for place, part in places.items()}


def _read(path: Path) -> FileTree:
    if path.is_file():
        return path.read_bytes()
    return {child.name: _read(child) for child in path.iterdir() if child.name != "__pycache__"}
