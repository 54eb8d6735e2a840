"""Says whether a value means something to a project, apart from its tests."""

import re
from collections.abc import Iterator, Set
from dataclasses import dataclass

from jumar.findings.source import MAX_BYTES, Source
from jumar.workspace.trees import Trees

_RUST_TESTS = re.compile(rb"#\[cfg\(test\)\]\s*mod \w+\s*\{")
_TESTS = re.compile(r"(?i)(^|[/_.-])(tests?|specs?|fixtures?|testdata|conftest|snap(shots)?|lock)([/_.-]|$)")


@dataclass(frozen=True)
class Vocabulary:
    """The goal and the files of a tree, without its tests and the `ignored` lines."""

    goal: str
    trees: Trees
    tree: str
    ignored: Set[tuple[str, int]]

    def mentions(self, term: str) -> bool:
        """Return whether the goal, the docs or the code has the term as a whole word, in any case."""
        after = r"\.?\d" if term[-1:].isdigit() else r"[^\W_]"  # a number may have a unit
        word = re.compile(rf"(?i)(?<![^\W_])(?<!\d\.){re.escape(term)}(?!{after})")
        return bool(word.search(self.goal)) or any(word.search(line) for _, line in self._lines(term))

    def code_uses(self, text: str) -> bool:
        """Return whether the code has the text as a whole string. An example in a docstring is not code."""
        quoted = re.compile(rf"""(?i)["'`]{re.escape(text)}["'`]""")
        for (path, number), line in self._lines(text):
            if quoted.search(line) and (source := Source.of(path, self.trees.read(self.tree, path))):
                tokens = source.tokens(range(number, number + 1))
                if any(not each.declares and each.text.casefold() == text for each in tokens):
                    return True
        return False

    def _lines(self, text: str) -> Iterator[tuple[tuple[str, int], str]]:
        """Yield each line of the files that hold the text, after its path and number."""
        for path in (each for each in self.trees.containing(self.tree, [text]) if not _TESTS.search(each)):
            content = before_own_tests((self.trees.read(self.tree, path) or b"")[:MAX_BYTES])
            for number, line in enumerate(content.decode(errors="replace").split("\n"), 1):
                if (path, number) not in self.ignored:
                    yield (path, number), line


def before_own_tests(content: bytes) -> bytes:
    """Return a file up to its module of tests, which by Rust's custom comes last."""
    return _RUST_TESTS.split(content, 1)[0]
