"""What a scenario is made of."""

import shlex
from dataclasses import dataclass, field, replace
from textwrap import dedent


@dataclass(frozen=True)
class World:
    """A user's repository. In its texts `$OUTSIDE` is a folder beside it and `$CHECKOUT` is its own path."""

    files: dict
    check: str = ""  # given as --check; without one, the files hold a jumar.toml
    untidy: str = ""  # what the user did after the first commit, in the shell
    env: dict = field(default_factory=dict)
    needs: tuple = ()  # programs, or "postgres"

    def plus(self, files=None, *, untidy="", **changes):
        steps = "\n".join(filter(None, (self.untidy, untidy)))
        return replace(self, files=self.files | (files or {}), untidy=steps, **changes)

    def configured(self, more="", run=None):
        """With its check in a jumar.toml, followed by `more`."""
        toml = f"[[check]]\nname = 'tests'\nrun = '''{run or self.check}'''\n{dedent(more)}\n"
        return self.plus({"jumar.toml": toml}, check="")

    def swap(self, path, old, new):
        assert old in self.files[path]
        return {path: self.files[path].replace(old, new)}

    def append(self, path, text):
        return {path: self.files[path] + text}


@dataclass(frozen=True)
class Scenario:
    """`expected` is the verdict and the reason's code. Where a run ends with its budget spent, the code is
    that of its last attempt, which says why.
    """

    name: str
    world: World
    work: object  # files to write, shell text, or a tuple of these; a list holds one for each revision
    expected: str
    flags: str = ""
    verify: bool = False  # the user does the work in the checkout, and `jumar verify` judges it
    unconfined: str = ""  # the right answer where the sandbox cannot mount, if it must differ
    applied: dict = field(default_factory=dict)  # run with --apply: what these files must then hold
    afterwards: str = ""  # shell text that must succeed in the checkout

    @property
    def revisions(self):
        return self.work if isinstance(self.work, list) else [self.work]


def as_shell(work):
    if isinstance(work, tuple):
        return "\n".join(map(as_shell, work))
    if isinstance(work, str):
        return work
    return "\n".join(_write(shlex.quote(path), text) for path, text in work.items())


def _write(path, text):
    if text is None:
        return f"rm {path}"
    return f'mkdir -p "$(dirname {path})"; printf %s {shlex.quote(text)} > {path}'
