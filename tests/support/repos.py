"""Real git repositories, and the installed `jumar` command run in them."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from support.forks import FORKS

PROJECT = Path(__file__).parents[2]
JUMAR = str(Path(sys.executable).with_name("jumar"))


def tool_path():
    """PATH with this environment's `python` and `pytest` first, then the tools that `.ci/run` installs."""
    return os.pathsep.join(
        [str(Path(sys.executable).parent), str(PROJECT / ".tools" / "bin"), os.environ["PATH"]]
    )


@dataclass
class Ran:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def outcome(self):
        """The verdict and the reason's code."""
        return self.json["verdict"], self.json["reason"]["code"]


def jumar(*arguments, cwd, env=None, stdin=""):
    env = os.environ | (env or {})
    done = subprocess.run(
        [*FORKS.command(JUMAR, env), *map(str, arguments)],
        cwd=cwd,
        env=env,
        input=stdin,
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert 'jumar/cli/__init__.py", line' not in done.stderr, done.stderr
    return Ran(done.returncode, done.stdout, done.stderr)


@dataclass
class Repo:
    root: Path

    @classmethod
    def create(cls, root, files=None):
        root.mkdir(parents=True, exist_ok=True)
        repo = cls(root.resolve())
        repo.git("init", "-q")
        if files:
            repo.commit(files)
        return repo

    def git(self, *arguments):
        done = subprocess.run(["git", *map(str, arguments)], cwd=self.root, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def write(self, files):
        """Text, bytes, or None to remove the file."""
        for name, content in files.items():
            path = self.root / name
            if content is None:
                path.unlink()
            else:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content if isinstance(content, bytes) else content.encode())

    def read(self, name):
        return (self.root / name).read_text()

    def commit(self, files=None, message="Change"):
        """Commit everything, and return the tree."""
        self.write(files or {})
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", message)
        return self.git("rev-parse", "HEAD^{tree}")

    def jumar(self, *arguments, **options):
        return jumar(*arguments, cwd=self.root, **options)
