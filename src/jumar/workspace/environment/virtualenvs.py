"""Find Python's virtual environments, and mirror one that points into the checkout for a slot.

A mirror has scripts and `.pth` files of its own, and finds packages in the original. Installers write only to
the environment that they run in, so they cannot harm the original. It is small enough to make for each use.
"""

import base64
import hashlib
import os
import re
import shlex
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote

from platformdirs.unix import Unix

from jumar.workspace.environment.manifests import normalized
from jumar.workspace.environment.relocation import Relocation

_ORIGINALS = "00-jumar-originals.pth"  # first, since the others may import from the originals
_PATH_FILE = re.compile(r".*(?<!-nspkg)\.pth|.*\.egg-link|_.*editable.*\.py")
_SHEBANG = re.compile(rb"\A#!(/bin/sh\n'''exec'.*\n' '''|/.*/(python|pypy)[\d.t]*( -\w+)?)\n")
_LONGEST_SCRIPT = 1 << 16
_LONGEST_SHEBANG = 120


def is_virtualenv(folder: Path) -> bool:
    return os.access(folder / "pyvenv.cfg", os.R_OK)


def active_virtualenv() -> Path | None:
    """Return the virtual environment that `python` would run in, if any."""
    folders = (Path(folder) for folder in os.getenv("PATH", "").split(":") if folder.startswith("/"))
    first = next((folder.parent for folder in folders if os.access(folder / "python3", os.X_OK)), None)
    for folder in (first, Path(os.getenv("VIRTUAL_ENV") or "/")):
        if folder and is_virtualenv(folder):
            return folder.resolve()
    return None


def managed_virtualenv(checkout: Path) -> Path | None:
    """Return the newest one that Poetry or Pipenv keeps for `checkout`, which a slot's path would hide."""
    home, found = Path.home(), list[Path]()
    if (checkout / "poetry.lock").exists():
        digest = base64.urlsafe_b64encode(hashlib.sha256(os.fsencode(checkout)).digest()).decode()[:8]
        for cache in (Unix().user_cache_path, home / "Library/Caches"):
            default = Path(os.getenv("POETRY_CACHE_DIR") or cache / "pypoetry") / "virtualenvs"
            found += Path(os.getenv("POETRY_VIRTUALENVS_PATH") or default).glob(f"*-{digest}-py*")
    if (checkout / "Pipfile").exists():
        notes = Path(os.getenv("WORKON_HOME") or home / ".local/share/virtualenvs").glob("*/.project")
        found += [note.parent for note in notes if note.read_bytes().strip() == os.fsencode(checkout)]
    newest = max(filter(is_virtualenv, found), key=lambda folder: folder.stat().st_mtime, default=None)
    return newest.resolve() if newest else None


def path_files(site: Path) -> dict[str, str]:
    """Return the text of each file in site-packages that may send an import elsewhere."""
    found = (path for path in site.glob("*") if _PATH_FILE.fullmatch(path.name) and path.is_file())
    return {path.name: os.fsdecode(path.read_bytes()) for path in found}


@dataclass(frozen=True)
class Virtualenv:
    folder: Path

    @cached_property
    def site(self) -> Path:
        config = os.fsdecode((self.folder / "pyvenv.cfg").read_bytes())
        version = re.search(r"^version(?:_info)? *= *(\d+\.\d+)", config, re.MULTILINE)
        sites = self.folder.glob(f"lib/*{version[1] if version else ''}*/site-packages")
        return next(sites, self.folder / "lib/site-packages")

    @cached_property
    def path_files(self) -> dict[str, str]:
        return path_files(self.site)

    @cached_property
    def packages(self) -> set[str]:
        """Return the normalized names of the installed packages."""
        return set(map(_package, self.site.glob("*.dist-info")))

    @cached_property
    def installed_from(self) -> dict[Path, Path]:
        """Return, by its `.dist-info`, the folder that each local package was installed from."""
        notes = self.site.glob("*.dist-info/direct_url.json")
        urls = ((note, re.search(rb'"url": *"file://([^"]+)"', note.read_bytes())) for note in notes)
        return {note.parent: Path(unquote(url[1].decode())).resolve() for note, url in urls if url}

    def copied_from(self, root: Path) -> Iterator[tuple[str, Path]]:
        """Yield each module that was installed from below `root` as a copy, with its project's folder."""
        for info, project in self.installed_from.items():
            if project.is_relative_to(root) and (info / "RECORD").exists():
                record = os.fsdecode((info / "RECORD").read_bytes())
                if not re.search(r"\.pth,", record):
                    for name in set(re.findall(r"^(\w+)(?:/__init__)?\.py,", record, re.MULTILINE)):
                        yield name, project.relative_to(root)

    def mirror(self, place: Path, relocation: Relocation) -> None:
        """Create a mirror at `place`, with the paths in its scripts and `.pth` files relocated."""
        site = place / self.site.relative_to(self.folder)
        site.mkdir(parents=True)
        (place / "bin").mkdir()
        (place / ".gitignore").write_text("*\n")
        (place / "pyvenv.cfg").write_bytes((self.folder / "pyvenv.cfg").read_bytes())
        (place / "lib64").symlink_to("lib")
        if (self.folder / "src").is_dir():  # editable installs from version control
            (place / "src").symlink_to(self.folder / "src")
        for data in (self.folder / "share", self.folder / "etc"):
            if data.is_dir():  # file by file, since installers write here
                shutil.copytree(data, place / data.name, symlinks=True, copy_function=os.symlink)
        for name, text in self.path_files.items():
            (site / name).write_bytes(os.fsencode(relocation.text(self._absolute(name, text))))
        (site / _ORIGINALS).write_bytes(os.fsencode(f"{self.site}\n{self.path_files.get(_ORIGINALS, '')}"))
        for name, script in self._scripts.items():
            own = place / "bin" / name
            if script is None:
                own.symlink_to((self.folder / "bin" / name).resolve())
            else:
                own.write_bytes(_SHEBANG.sub(lambda _: _shebang(place), relocation.script(script)))
                own.chmod(0o755)

    def hide_in_mirror(self, place: Path, packages: set[str]) -> None:
        """Make the mirror at `place` find all of this environment's packages but `packages`."""
        if packages.isdisjoint(self.packages):
            return
        hidden, shared = set[str](), set[str]()
        for record in self.site.glob("*.dist-info/RECORD"):
            entries = re.findall(r"(?m)^[^/,\n]+", os.fsdecode(record.read_bytes()))
            (hidden if _package(record.parent) in packages else shared).update(entries)
        links = place / "originals"
        links.mkdir()
        for name in {entry.name for entry in self.site.iterdir()} - (hidden - shared):
            (links / name).symlink_to(self.site / name)
        (place / self.site.relative_to(self.folder) / _ORIGINALS).write_bytes(os.fsencode(f"{links}\n"))

    @cached_property
    def _scripts(self) -> dict[str, bytes | None]:
        """Return the content of each script in `bin`, and None for each program that can be linked."""
        scripts: dict[str, bytes | None] = {}
        for path in self.folder.glob("bin/*"):
            small = not path.is_symlink() and path.is_file() and path.stat().st_size < _LONGEST_SCRIPT
            content = path.read_bytes() if small else b"\0"
            scripts[path.name] = None if b"\0" in content else content
        return scripts

    def _absolute(self, name: str, text: str) -> str:
        """Make the paths in a `.pth` file absolute and free of links."""
        if not name.endswith(".pth"):
            return text
        lines = (line for line in text.splitlines() if line.strip() and not line.startswith("#"))
        return "\n".join(
            line if line.startswith(("import ", "import\t")) else str((self.site / line.rstrip()).resolve())
            for line in lines
        )


def _package(dist_info: Path) -> str:
    return normalized(dist_info.name.partition("-")[0])


def _shebang(virtualenv: Path) -> bytes:
    python = str(virtualenv / "bin/python")
    if len(python) <= _LONGEST_SHEBANG and " " not in python:
        return os.fsencode(f"#!{python}\n")
    return os.fsencode(f"#!/bin/sh\n'''exec' {shlex.quote(python)} \"$0\" \"$@\"\n' '''\n")
