"""Write a guest's code to disk, and build the launch of a sandbox with the programs that it needs."""

import json
import os
import re
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from jumar.errors import Abstention, UsageError
from jumar.folders import config_folder, remove
from jumar.guest.connection import Streams
from jumar.guest.protocol import Code, Function, Harness, Limits, Program, Script
from jumar.sandbox import Access, Launch, Sandbox
from jumar.text import clip, printable
from jumar.workspace.environment.credentials import credentials

SPARE_THREADS = 2048
OLDEST_PYTHON = [3, 8]

_ENTRY = re.compile(r"[^\W\d][\w.-]*:[^\W\d][\w.]*")
_BOOT = "import sys; sys.path[0] = sys.argv.pop(1); from jumar_guest.server import main; main()"
_RUNTIME = Path(__file__).with_name("runtime")
_NODE_RUNTIME = Path(__file__).with_name("node")
_NODE = ["node", "--experimental-vm-modules", "--experimental-import-meta-resolve", "--no-warnings"]
_NODE += ["--no-compilation-cache"]  # with it, each new copy of a module loads more slowly than the last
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
_ASK = "import json, sys; print(json.dumps([sys.version_info[:2], sys.executable, sys.base_prefix]))"
_SYSTEM = ("/usr", "/bin", "/etc/alternatives", "/etc/ssl/openssl.cnf")
# A version manager finds its toolchains through HOME, which a guest does not share, or through these.
_MANAGERS = {
    "ASDF_DATA_DIR": ".asdf",
    "MISE_DATA_DIR": ".local/share/mise",
    "RUSTUP_HOME": ".rustup",
    "VOLTA_HOME": ".volta",
}


class Launcher:
    def __init__(
        self, sandbox: Sandbox, code: Code, limits: Limits, hidden: Sequence[Path], folder: Path
    ) -> None:
        self.sandbox, self.code, self.limits, self.folder = sandbox, code, limits, folder
        self.processes = 0 if isinstance(code, Harness) else limits.processes
        self._function = _as_function(code)
        files = self._function.files
        self.project = None if isinstance(files, Mapping) else files
        self.root = self.project.root if self.project else folder / "code"  # as the code sees it
        # An interpreter or a toolchain may be installed straight into HOME.
        self._hidden = [*hidden, config_folder(), *credentials({}, [])]
        self._readable = [folder / "runtime", Path("/usr/share/zoneinfo"), *self._function.readable]
        self._variables = dict(_VARIABLES)
        self._python = self._add_python(self._function.python)
        if self.project or isinstance(code, Program | Script):
            self._add_toolchains()
        runtime = {f"jumar_guest/{path.name}": path.read_bytes() for path in _RUNTIME.glob("*.py")}
        if isinstance(code, Script):
            runtime |= {f"node/{path.name}": path.read_bytes() for path in _NODE_RUNTIME.glob("*.mjs")}
        _write(folder / "runtime", runtime)
        if isinstance(files, Mapping):
            _write(self.root, files)
            self._readable.append(self.root)

    def arguments(self, case: Mapping[str, object]) -> Mapping[str, object]:
        if isinstance(self.code, Program):
            return {"argv": list(self.code.argv), "case": dict(case), "max_bytes": self.limits.output_bytes}
        return dict(case)

    @contextmanager
    def start(self, pipes: Path | None = None) -> Iterator[tuple[Streams, Path]]:
        """Yield a new sandbox's streams and temporary folder. For `pipes`, see `runtime/nesting.py`."""
        with (
            TemporaryDirectory(prefix="tmp", dir=self.folder, ignore_cleanup_errors=True) as scratch,
            self.sandbox.start(self._launch(Path(scratch), pipes)) as process,
        ):
            assert process.stderr
            ends = (stream.fileno() for stream in (process.stdin, process.stdout, process.stderr))
            yield Streams(process.pid, *ends), Path(scratch)

    def replace_files(self, files: Mapping[str, str | bytes]) -> None:
        """Put other code in the folder that a running sandbox shows."""
        for path in self.root.iterdir():
            remove(path)
        _write(self.root, files)

    def _launch(self, scratch: Path, pipes: Path | None) -> Launch:
        access = Access(
            writable=[scratch],
            readable=self._readable,
            hidden=self._hidden,
            system=False,
            network=False,
            moved={Path("/dev/shm"): scratch} if self.sandbox.can_mount else {},
        )
        cwd = scratch if isinstance(self.code, Harness) and not self.code.is_folder else self.root
        launch = Launch(self._python, cwd, self._variables, access)
        launch = self.project.read_only(launch) if self.project else launch
        config = self._config(scratch) | {"pipes": pipes and str(pipes)}
        boot = ["-uBc", _BOOT, str(self.folder / "runtime"), json.dumps(config)]
        variables = {**launch.env, "HOME": str(scratch), "TMPDIR": str(scratch)}
        return replace(launch, argv=[*launch.argv, *boot], env=variables)

    def _add_python(self, python: Path | None) -> list[str]:
        """Allow the interpreter, and return its command. One that was built for the project comes first."""
        command: list[str]
        command, folders = _interpreter(python)
        self._readable += folders
        if self.project and not isinstance(self.code, Script):
            for virtualenv in self.project.built_virtualenvs[:1]:
                # The project's code may have written it, so Jumar never runs it outside the sandbox.
                built = virtualenv / "bin" / "python"
                self._readable += [built.resolve().parent.parent, *_links(built)]
                command = [str(built), "-s"]
        return command

    def _add_toolchains(self) -> None:
        """Allow the folders on PATH and their installations, except those that hold HOME or a hidden path."""
        home, checkout = Path.home(), self.project and self.project.checkout
        own = [Path(self._python[0]).parent] if "-S" not in self._python else []
        own += [checkout / "node_modules" / ".bin"] if checkout else []
        path = [*own, *(folder for folder in map(Path, os.get_exec_path()) if folder.is_absolute())]
        self._variables["PATH"] = os.pathsep.join(map(str, path))
        bins = [*path, *(name.parent for name in _program(self.code, self._variables["PATH"]))]
        private = [place.resolve() for place in (home / ".local" / "share", *self._hidden)]
        closed = {folder for place in private for folder in (place, *place.parents)}
        found = {*bins, *(one.parent for one in bins if one.name in ("bin", "shims"))}
        outside = (one for one in found if not (checkout and one.resolve().is_relative_to(checkout)))
        folders = sorted(folder for folder in outside if folder.resolve() not in closed)
        self._readable += [*map(Path, _SYSTEM), *Path("/etc").glob("java-*"), *folders]
        self._hidden += [file for folder in folders for file in folder.glob("credentials*")]  # as Cargo's
        for name, default in _MANAGERS.items():
            if (manager := Path(os.environ.get(name) or home / default)).is_dir():
                self._readable.append(manager)
                self._variables[name] = str(manager)

    def _config(self, scratch: Path) -> dict[str, object]:
        limits = self.limits
        rlimits = {"RLIMIT_CORE": 0, "RLIMIT_DATA": limits.memory_bytes, "RLIMIT_FSIZE": limits.disk_bytes}
        with suppress(OSError):  # this limit counts all the user's threads, so it is only a last resort
            threads = int(Path("/proc/loadavg").read_text().split()[3].partition("/")[2])
            rlimits["RLIMIT_NPROC"] = threads + SPARE_THREADS
        return {
            "entry": self._function.entry,
            "node": [*_NODE, str(self.folder / "runtime/node/server.mjs")] * isinstance(self.code, Script),
            "import_paths": [str(self.root / path) for path in self._function.import_paths],
            "preload": list(self._function.preload),
            "harness": isinstance(self.code, Harness),
            "llm_calls": limits.llm_calls or limits.budget.get("llm", limits.calls),
            "processes": None if isinstance(self.code, Program) else self.processes,
            "scratch": str(scratch),
            "disk_bytes": limits.disk_bytes,
            "rlimits": rlimits,
        }


def _as_function(code: Code) -> Function:
    if isinstance(code, Harness):
        return Function(code.files, "harness:solve", code.python, (".", "src"))
    if isinstance(code, Program):
        return Function(code.files, "jumar_guest.command:run", code.python, (), code.readable)
    if isinstance(code, Script):
        return Function(code.files, f"{code.path}:{code.name}", readable=code.readable)
    if not _ENTRY.fullmatch(code.entry):
        raise UsageError("bad-entry", f'The entry {code.entry!r} should look like "module:function".')
    return code


def _write(folder: Path, files: Mapping[str, str | bytes]) -> None:
    folder.mkdir(exist_ok=True)
    for name, content in files.items():
        if PurePosixPath(name).is_absolute() or ".." in PurePosixPath(name).parts:
            raise ValueError(f"{name!r} is not a path inside the guest's folder")
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode(errors="replace") if isinstance(content, str) else content)
        path.chmod(0o555)


@cache
def _interpreter(python: Path | None) -> tuple[list[str], list[Path]]:
    """Return the command and the folders of `python` or, for None, of Jumar's Python without libraries."""
    if python is None:
        program = Path(sys.executable).resolve()
        return [str(program), "-S"], [program, Path(sys.base_prefix)]
    try:
        asked = subprocess.run([python, "-ISc", _ASK], capture_output=True, timeout=60, check=True)
        version, executable, prefix = json.loads(asked.stdout)
    except (OSError, ValueError, subprocess.SubprocessError) as error:
        detail = os.fsdecode(getattr(error, "stderr", None) or str(error)).strip()
        problem = f"{python} does not run as Python 3.8 or newer: {clip(printable(detail), 300)}"
        raise Abstention("python-unusable", problem) from None
    if version < OLDEST_PYTHON:
        raise Abstention("python-unusable", f"{python} is older than Python 3.8. Name a newer one.")
    program = Path(executable)
    environment = [folder for folder in program.parents[1:2] if (folder / "pyvenv.cfg").is_file()]
    return [executable, "-s"], [*environment, Path(prefix), *_links(program)]


def _links(program: Path) -> list[Path]:
    """Return the chain of paths from a link to its file."""
    names = [program]
    while names[-1].is_symlink():
        names.append(Path(os.path.normpath(names[-1].parent / names[-1].readlink())))
    return names


def _program(code: Code, path: str) -> list[Path]:
    """Return the links to the program that runs the code. Abstain if it is not installed."""
    if not isinstance(code, Program | Script):
        return []
    argv = code.argv if isinstance(code, Program) else _NODE
    word = argv[2].split()[0] if list(argv[:2]) == ["sh", "-c"] else argv[0]
    if not re.fullmatch(r"/[\w./+@-]+|\w[\w.+-]*", word):
        return []
    question = ["/bin/sh", "-c", 'command -v "$0"', word]
    found = subprocess.run(question, capture_output=True, text=True, env={"PATH": path})
    if found.returncode:
        raise Abstention("missing-program", f"`{word}` was not found. Install it, or put it on PATH.")
    return _links(Path(found.stdout.strip())) if found.stdout.startswith("/") else []
