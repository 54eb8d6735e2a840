"""Find an agent's logins, and say which of them it uses."""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from jumar.config import AgentDefinition
from jumar.folders import expand


@dataclass(frozen=True)
class Login:
    name: str  # a variable's name, or a path
    is_file: bool = False

    def __str__(self) -> str:
        return f"the login in {self.name}" if self.is_file else f"the variable {self.name}"


def find_logins(signs: Iterable[str], variables: Mapping[str, str] | None = None) -> list[Login]:
    """Return the logins that are there, in the order of their `signs`. By default `variables` are Jumar's."""
    given = os.environ if variables is None else variables
    found = []
    for sign in signs:
        if "/" not in sign:
            found += [Login(name) for name, value in given.items() if value and fnmatchcase(name, sign)]
            continue
        path, _, words = sign.partition("#")
        if _holds(expand(path), words):
            found.append(Login(str(expand(path).absolute()), is_file=True))
    return list(dict.fromkeys(found))


def login_paths(signs: Iterable[str]) -> list[Path]:
    """Return the files that the signs name, whether or not they hold a login."""
    return [expand(sign.partition("#")[0]).absolute() for sign in signs if "/" in sign]


def describe_logins(definition: AgentDefinition, logins: list[Login]) -> str:
    """Return a phrase that says which of `logins` the agent uses, as far as that is known."""
    others = [*map(str, logins[1:])]
    if not definition.first_login_wins:
        return f"has {' and '.join(map(str, logins))}"
    return f"uses {logins[0]}" + (f", not {' or '.join(others)}" if others else "")


def keyring_problem(definition: AgentDefinition) -> str:
    """Return what to tell a user whose agent keeps its login in the system's keyring, or else ""."""
    if not (signs := find_logins(definition.keyring_logins)):
        return ""
    problem = f"Going by {signs[0].name}, its login is in the system's keyring, which a sandbox cannot reach."
    return f"{problem} {definition.how_to_avoid_keyring or definition.how_to_log_in}".strip()


def _holds(path: Path, words: str) -> bool:
    with suppress(OSError):
        if path.is_dir():
            return any(path.iterdir())
        text = path.read_text(errors="replace") if words and path.is_file() else ""
        return path.is_file() and any(word in text for word in words.split("|"))
    return False
