"""What a change did to one file of the suite."""

from dataclasses import dataclass
from typing import Self

MAX_BYTES = 2 << 20  # a larger file is not parsed, so any change to it needs a person
LONGEST_NAME = 60


class Unreadable(Exception):
    """The content cannot be parsed, so a change to it cannot be shown to be harmless."""


class Addition(str):
    """A phrase, such as "adds test_b", for a change that leaves the suite as strong as it was."""


@dataclass(frozen=True)
class Scope:
    """Which tests an edit can change, by the names that its file gives them."""

    name: str = ""  # of what was edited, which may be a test
    users: frozenset[str] | None = None  # it or its group, and what uses that; None for the whole file
    in_group: bool = False  # it is a member of a class or a block
    global_effect: bool = False  # it can change tests of other files, without their importing it
    measurable: bool = True  # mutants can show that it weakens nothing
    adds_patch: bool = False  # it may put a mock in the place of the code under test
    settings: tuple[str, str] | None = None  # of an edit to a runner's settings: the old and the new text


class Edit(str):
    """A phrase for a change that could leave the suite weaker."""

    scope: Scope | None = None  # None if only a person can judge it

    def within(self, scope: Scope | None) -> Self:
        self.scope = scope
        return self


Difference = Addition | Edit
UNREADABLE = (Unreadable, RecursionError)


def label(words: str) -> str:
    """Return a short name for a statement that has none."""
    line = " ".join(words[: LONGEST_NAME * 4].split()).replace(" . ", ".")
    return f"`{line}`" if len(line) <= LONGEST_NAME else f"`{line[:LONGEST_NAME]}...`"


def text_of(content: bytes) -> str:
    return content.decode("utf-8-sig", errors="surrogateescape").replace("\r\n", "\n")


def bytes_of(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
