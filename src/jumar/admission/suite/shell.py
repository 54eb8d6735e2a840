"""Shell text as simple commands, read only as closely as it takes to see what they run."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass

SUBSTITUTION = re.compile(r"[$<]\(([^()]*)\)|`([^`]*)`")
WRAPPERS = frozenset(
    """
    if then else elif do while until ! { } env time exec command nice timeout sudo xvfb-run cross-env dotenv
    uv uvx poetry pdm pipenv hatch pixi conda bundle run npx bunx c8 nyc
    """.split()
)
TAKES_VALUE = frozenset({"--with", "--extra", "--group", "--python", "--package", "--project", "-n", "-e"})
PASSES_ON = ("tee", "tail", "head", "cat")


@dataclass(frozen=True)
class ShellCommand:
    words: list[str]  # from the program on
    settings: list[str]  # the `NAME=value` words before it
    output_is_read: bool  # whether something else reads its output, so that the verdict is not its own


def commands(text: str, *, output_is_read: bool = False) -> Iterator[ShellCommand]:
    """Yield each simple command in `text`, those in substitutions included."""
    for line in text.replace("\\\n", " ").split("\n"):
        for match in SUBSTITUTION.finditer(line):
            yield from commands(match[1] or match[2] or "", output_is_read=True)
        words: list[str] = []
        tokens = _tokens(SUBSTITUTION.sub("$X", line))
        for token, following in zip([*tokens, ";"], [*tokens[1:], "", ""], strict=False):
            if token and not token.strip(";&|()"):
                piped = token == "|" and following not in PASSES_ON
                if command := _unwrapped(words, output_is_read or piped):
                    yield command
                words = []
            else:
                output_is_read = output_is_read or (token == ">" and following != "/dev/null")
                words.append(token)


def _tokens(line: str) -> list[str]:
    lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        return list(lexer)
    except ValueError:  # a quotation that goes on in the next line
        return line.split()


def _unwrapped(words: list[str], output_is_read: bool) -> ShellCommand | None:
    """Return the command without wrappers such as `timeout 60 uv run`."""
    for index, word in enumerate(words):
        option = word.startswith("-") or (index and words[index - 1] in TAKES_VALUE)
        if not (option or word in WRAPPERS or re.match(r"\w+=|[\d.]+[smh]?$", word)):
            return ShellCommand(words[index:], [w for w in words[:index] if "=" in w], output_is_read)
    return None
