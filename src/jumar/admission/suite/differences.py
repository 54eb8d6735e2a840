"""What a change did to one file of the suite."""

MAX_BYTES = 2 << 20  # a larger file is not parsed, so any change to it needs a person
LONGEST_NAME = 60


class Unreadable(Exception):
    """The content cannot be parsed, so a change to it cannot be shown to be harmless."""


class Addition(str):
    """A phrase, such as "adds test_b", for a change that leaves the suite as strong as it was."""


class Edit(str):
    """A phrase for a change that could leave the suite weaker."""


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
