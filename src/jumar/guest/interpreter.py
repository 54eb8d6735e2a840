"""Find the programs that a guest runs, and the folders that they need."""

import json
import os
import re
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from jumar.errors import Abstention
from jumar.text import clip, printable

OLDEST = [3, 8]
_ASK = "import json, sys; print(json.dumps([sys.version_info[:2], sys.executable, sys.base_prefix]))"
_SYSTEM = ("/usr", "/bin", "/etc/alternatives", "/etc/ssl/openssl.cnf")
# A version manager finds its toolchains through HOME, which a guest does not share, or through these.
_MANAGERS = {
    "ASDF_DATA_DIR": ".asdf",
    "MISE_DATA_DIR": ".local/share/mise",
    "RUSTUP_HOME": ".rustup",
    "VOLTA_HOME": ".volta",
}


@dataclass(frozen=True)
class Interpreter:
    argv: tuple[str, ...]
    folders: tuple[Path, ...]


@dataclass(frozen=True)
class Toolchains:
    env: dict[str, str] = field(default_factory=dict)
    folders: Sequence[Path] = ()
    secrets: Sequence[Path] = ()


@cache
def find_interpreter(python: Path | None) -> Interpreter:
    """Return `python` with its libraries or, for None, Jumar's own Python without any."""
    if python is None:
        program = Path(sys.executable).resolve()
        return Interpreter((str(program), "-S"), (program, Path(sys.base_prefix)))
    try:
        asked = subprocess.run([python, "-ISc", _ASK], capture_output=True, timeout=60, check=True)
        version, executable, prefix = json.loads(asked.stdout)
    except (OSError, ValueError, subprocess.SubprocessError) as error:
        detail = os.fsdecode(getattr(error, "stderr", None) or str(error)).strip()
        problem = f"{python} does not run as Python 3.8 or newer: {clip(printable(detail), 300)}"
        raise Abstention("python-unusable", problem) from None
    if version < OLDEST:
        raise Abstention("python-unusable", f"{python} is older than Python 3.8. Name a newer one.")
    program = Path(executable)
    environment = [folder for folder in program.parents[1:2] if (folder / "pyvenv.cfg").is_file()]
    return Interpreter((executable, "-s"), (*environment, Path(prefix), *_links(program)))


def _links(program: Path) -> list[Path]:
    """Return the chain of paths from a link to its file."""
    names = [program]
    while names[-1].is_symlink():
        names.append(Path(os.path.normpath(names[-1].parent / names[-1].readlink())))
    return names


def find_toolchains(argv: Sequence[str], hidden: Sequence[Path]) -> Toolchains:
    """Return the folders on PATH and their installations, except those that hold HOME or `hidden`."""
    home = Path.home()
    path = [folder for folder in map(Path, os.get_exec_path()) if folder.is_absolute()]
    bins = [*path, *(name.parent for name in _program(argv))]
    homes = {name: Path(os.environ.get(name) or home / folder) for name, folder in _MANAGERS.items()}
    private = [place.resolve() for place in (home / ".local" / "share", *hidden)]
    folders = [
        folder
        for folder in (*bins, *(one.parent for one in bins if one.name in ("bin", "shims")))
        if not any(place.is_relative_to(folder.resolve()) for place in private)
    ]
    managers = {name: folder for name, folder in homes.items() if folder.is_dir()}
    return Toolchains(
        {"PATH": os.pathsep.join(map(str, path))} | {name: str(folder) for name, folder in managers.items()},
        [*map(Path, _SYSTEM), *Path("/etc").glob("java-*"), *folders, *managers.values()],
        [secret for folder in folders for secret in folder.glob("credentials*")],  # Cargo's and RubyGems'
    )


def _program(argv: Sequence[str]) -> list[Path]:
    """Return the links to the program that a command starts with. Abstain if it is not installed."""
    word = argv[2].split()[0] if list(argv[:2]) == ["sh", "-c"] else argv[0]
    if not re.fullmatch(r"/[\w./+@-]+|\w[\w.+-]*", word):
        return []
    found = subprocess.run(["/bin/sh", "-c", 'command -v "$0"', word], capture_output=True, text=True)
    if found.returncode:
        raise Abstention("missing-program", f"`{word}` was not found. Install it, or put it on PATH.")
    return _links(Path(found.stdout.strip())) if found.stdout.startswith("/") else []
