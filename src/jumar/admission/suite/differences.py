"""What a change did to one file of the suite."""

from dataclasses import dataclass, field
from typing import Self

MAX_BYTES = 2 << 20  # a larger file is not parsed, so any change to it needs a person


class Unreadable(Exception):
    """The content cannot be parsed, so a change to it cannot be shown to be harmless."""


@dataclass
class Differences:
    """Phrases such as "adds test_b". An edit is whatever could leave the suite weaker."""

    additions: list[str] = field(default_factory=list)
    edits: list[str] = field(default_factory=list)

    def __iadd__(self, other: "Differences") -> Self:
        self.additions += other.additions
        self.edits += other.edits
        return self

    def __bool__(self) -> bool:
        return bool(self.additions or self.edits)

    @property
    def revises(self) -> bool:
        """Return whether something that was there is different, if only by having grown."""
        return bool(self.edits) or any(phrase.startswith("extends ") for phrase in self.additions)


def addition(phrase: str) -> Differences:
    return Differences(additions=[phrase])


def edit(phrase: str) -> Differences:
    return Differences(edits=[phrase])


def text_of(content: bytes) -> str:
    return content.decode("utf-8-sig", errors="surrogateescape").replace("\r\n", "\n")


def bytes_of(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
