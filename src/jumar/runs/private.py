"""What no report or pull request may hold: the user's secrets, and all that a run's withheld checks know."""

import os
from collections.abc import Collection, Iterator, Sequence
from functools import cache
from itertools import accumulate, pairwise
from pathlib import Path
from typing import NamedTuple

from pathspec import GitIgnoreSpec

from jumar.admission.evidence import Evidence
from jumar.admission.results import CheckResult
from jumar.runs.context import Context
from jumar.runs.phrases import Phrases
from jumar.store import Run
from jumar.text import SHORTEST_SECRET, redactor
from jumar.workspace.environment import inherited

REDACTED, WITHHELD = "[redacted]", "[withheld]"
_SHORTEST_LINE = 12  # a shorter one, such as `1 passed`, may well be Jumar's own words


class Blank(NamedTuple):
    start: int
    end: int
    mark: str


class Private:
    def __init__(self, context: Context, run: Run) -> None:
        runs, plan = context.store.runs, run.started.plan
        journals = [runs.journal(each.id) for each in (run, *runs.parts(run.id))]
        patterns = [pattern for check in plan.get("checks", []) for pattern in check.get("withheld", [])]
        self._evidence = [each for journal in journals for each in journal.read(Evidence)] if patterns else []
        self._trees, self._spec = context.trees, GitIgnoreSpec.from_lines(patterns)
        judged = {plan["start"], *(each.tree for each in self._evidence)} if patterns else ()
        self._judged = list(filter(self._trees.has, judged))
        self._secrets, self._withheld = Phrases(_secrets(context.root)), Phrases(self._known_to_withheld())
        self.has_secret = cache(lambda text: any(self._secrets.whole(text)))

    def is_withheld(self, path: str) -> bool:
        return bool(path) and self._spec.match_file(path)

    def blanked(self, texts: Sequence[str]) -> Iterator[str]:
        """Yield each text without what is private, which may span several. A mark stands where it began."""
        characters = list("".join(texts))
        for start, end, mark in sorted(self._blanks(texts), key=lambda blank: (blank.start, -blank.end)):
            is_new = len(characters[start]) == 1
            characters[start + 1 : end] = [""] * (end - start - 1)
            characters[start] = mark if is_new else characters[start]
        for start, end in pairwise(accumulate(map(len, texts), initial=0)):
            yield "".join(characters[start:end])

    def _blanks(self, texts: Sequence[str]) -> list[Blank]:
        """Return what to blank, by its place in the texts joined together."""
        text, edges = "".join(texts), set(accumulate(map(len, texts), initial=0))

        def splits_word(place: int) -> bool:
            return place not in edges and text[place - 1 : place + 1].isalnum()

        secret = [*self._secrets.whole(text), *self._secrets.pieces(text)]
        withheld = [place for place in self._withheld.whole(text) if not any(map(splits_word, place))]
        withheld += self._withheld.pieces(text)
        public = self._public({text[start:end] for start, end in withheld})
        return [Blank(*place, REDACTED) for place in secret] + [
            Blank(start, end, WITHHELD) for start, end in withheld if text[start:end] not in public
        ]

    def _known_to_withheld(self) -> Iterator[str]:
        """Yield the ids of the withheld tests, and the lines of their output and their files."""
        results = list(self._results(withheld=True))
        for test in {test for result in results for test in result.names[1:]}:
            name = test.rpartition("::")[2]
            names = (test, name, name.partition("[")[0])
            yield from (each for each in names if len(each) >= SHORTEST_SECRET or not each.isalnum())
        files = (self._trees.files(tree).items() for tree in self._judged)
        entries = {entry for own in files for path, entry in own if entry.is_file and self.is_withheld(path)}
        texts = [blob.decode("utf-8-sig", "replace") for blob in self._trees.blobs(list(entries))]
        texts += [text for result in results for text in _printed(result)]
        lines = {line.strip() for text in texts if "\0" not in text for line in text.splitlines()}
        yield from (line for line in lines if len(line) >= _SHORTEST_LINE)

    def _public(self, phrases: Collection[str]) -> set[str]:
        """Return those that the visible checks or files have too, such as a common import."""
        if not phrases:
            return set()
        texts = {text for each in self._results(withheld=False) for text in (*each.names, *_printed(each))}
        texts |= {name for evidence in self._evidence for name in evidence.withheld}
        for tree in self._judged:
            paths = (
                path for path in self._trees.containing(tree, list(phrases)) if not self.is_withheld(path)
            )
            texts |= {(self._trees.read(tree, path) or b"").decode(errors="replace") for path in paths}
        return {phrase for phrase in phrases if any(phrase in text for text in texts)}

    def _results(self, *, withheld: bool) -> Iterator[CheckResult]:
        for evidence in self._evidence:
            yield from (each for each in evidence.results if (each.name in evidence.withheld) is withheld)


def _printed(result: CheckResult) -> list[str]:
    return [result.output, *(result.report.failures.values() if result.report else ())]


def _secrets(root: Path) -> set[str]:
    """Return the values of the secret variables of the environment, and of the project's `.env` files."""
    redact = redactor()
    found = inherited.secrets(os.environ) | {each for each in os.environ.values() if redact(each) == REDACTED}
    for path in root.glob(".env*"):
        if path.is_file() and os.access(path, os.R_OK):
            found |= inherited.secrets(inherited.read_dotenv(path))
    return {each for each in found if len(each) >= SHORTEST_SECRET and not os.path.lexists(each)}
