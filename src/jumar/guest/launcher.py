"""Write a guest's code to disk, and build the launch of a sandbox for it."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath

from jumar.errors import UsageError
from jumar.folders import config_folder
from jumar.guest.interpreter import Toolchains, find_interpreter, find_toolchains
from jumar.guest.protocol import Code, Function, Harness, Limits, Program
from jumar.sandbox import Access, Launch, Sandbox
from jumar.workspace.environment.inherited import credentials

SPARE_THREADS = 2048

_ENTRY = re.compile(r"[^\W\d][\w.-]*:[^\W\d][\w.]*")
_BOOT = "import sys; sys.path[0] = sys.argv.pop(1); from jumar_guest.server import main; main()"
_RUNTIME = Path(__file__).with_name("runtime")
_VARIABLES = {
    "PATH": os.defpath,
    "LANG": "C.UTF-8",
    "PYTHONUTF8": "1",
    "PYTHONHASHSEED": "0",  # or the order of a set would change prompts, and defeat the reply cache
    "MPLBACKEND": "Agg",
    "OMP_NUM_THREADS": "1",  # a pool of threads does not survive a fork
    "OPENBLAS_NUM_THREADS": "1",
    "OBJC_DISABLE_INITIALIZE_FORK_SAFETY": "YES",
}


class Launcher:
    def __init__(
        self, sandbox: Sandbox, code: Code, limits: Limits, hidden: Sequence[Path], folder: Path
    ) -> None:
        self.sandbox, self.code, self.limits, self.folder = sandbox, code, limits, folder
        self.processes = 0 if isinstance(code, Harness) else limits.processes
        self._function = _as_function(code)
        # An interpreter or a toolchain may be installed straight into HOME.
        self._hidden = hidden = [*hidden, config_folder(), *credentials({}, [])]
        self._interpreter = find_interpreter(self._function.python)
        self._toolchains = find_toolchains(code.argv, hidden) if isinstance(code, Program) else Toolchains()
        runtime = {f"jumar_guest/{path.name}": path.read_bytes() for path in _RUNTIME.glob("*.py")}
        _write(folder / "runtime", runtime)
        _write(folder / "code", self._function.files)

    def arguments(self, case: Mapping[str, object]) -> Mapping[str, object]:
        if isinstance(self.code, Program):
            return {"argv": list(self.code.argv), "case": dict(case), "max_bytes": self.limits.output_bytes}
        return dict(case)

    def launch(self, scratch: Path) -> Launch:
        runtime, code = self.folder / "runtime", self.folder / "code"
        needs = (*self._interpreter.folders, *self._toolchains.folders, Path("/usr/share/zoneinfo"))
        access = Access(
            writable=[scratch],
            readable=[runtime, code, *needs, *self._function.readable],
            hidden=[*self._hidden, *self._toolchains.secrets],
            system=False,
            network=False,
            moved={Path("/dev/shm"): scratch} if self.sandbox.can_mount else {},
        )
        return Launch(
            [*self._interpreter.argv, "-uBc", _BOOT, str(runtime), json.dumps(self._config(scratch))],
            scratch if isinstance(self.code, Harness) else code,
            _VARIABLES | {"HOME": str(scratch), "TMPDIR": str(scratch)} | self._toolchains.env,
            access,
        )

    def _config(self, scratch: Path) -> dict[str, object]:
        limits = self.limits
        rlimits = {"RLIMIT_CORE": 0, "RLIMIT_DATA": limits.memory_bytes, "RLIMIT_FSIZE": limits.disk_bytes}
        with suppress(OSError):  # this limit counts all the user's threads, so it is only a last resort
            threads = int(Path("/proc/loadavg").read_text().split()[3].partition("/")[2])
            rlimits["RLIMIT_NPROC"] = threads + SPARE_THREADS
        return {
            "entry": self._function.entry,
            "import_paths": [str(self.folder / "code" / path) for path in self._function.import_paths],
            "preload": list(self._function.preload),
            "harness": isinstance(self.code, Harness),
            "processes": None if isinstance(self.code, Program) else self.processes,
            "scratch": str(scratch),
            "disk_bytes": limits.disk_bytes,
            "rlimits": rlimits,
        }


def _as_function(code: Code) -> Function:
    if isinstance(code, Harness):
        return Function({"harness.py": code.source}, "harness:solve")
    if isinstance(code, Program):
        return Function(code.files, "jumar_guest.command:run", import_paths=(), readable=code.readable)
    if not _ENTRY.fullmatch(code.entry):
        raise UsageError("bad-entry", f'The entry {code.entry!r} should look like "module:function".')
    return code


def _write(folder: Path, files: Mapping[str, str | bytes]) -> None:
    folder.mkdir()
    for name, content in files.items():
        if PurePosixPath(name).is_absolute() or ".." in PurePosixPath(name).parts:
            raise ValueError(f"{name!r} is not a path inside the guest's folder")
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode(errors="replace") if isinstance(content, str) else content)
        path.chmod(0o555)
