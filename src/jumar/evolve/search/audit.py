"""Finds a harness that has memorised its tasks. This is no security check: the sandbox is."""

import ast
import io
import re
import tokenize
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

from jumar.evolve.domains import Task
from jumar.evolve.harness.source import LARGEST_HARNESS, parse
from jumar.evolve.harness.traces import Trace
from jumar.text import concealer

LONG_PHRASE = 8  # so many words in a row are no coincidence
SHORTEST_LINE, SHORTEST_OPENING, SHORTEST_ANSWER = 5, 3, 4  # words
MOST_SHARERS = 2  # what more tasks than this have in common is their boilerplate

Phrase = tuple[str, ...]
_WORD = re.compile(r"\w+")


class MemorisationAudit:
    def __init__(self, tasks: Sequence[Task], common: Iterable[str]) -> None:
        """`common` is text that anyone may use: the domain's guide, and the starting harnesses."""
        self._common = " | ".join(map(_spaced, common))
        owners: defaultdict[Phrase, dict[str, str]] = defaultdict(dict)
        for task in tasks:
            for phrase in _phrases(task.statement):
                owners[phrase].setdefault(task.statement, task.id)
        self._phrases = {p: next(iter(o.values())) for p, o in owners.items() if len(o) <= MOST_SHARERS}

    def pasted_task(self, source: str) -> str | None:
        """Return why the source is refused, if it quotes a task."""
        words = _WORD.findall(_prose(source).casefold())
        for start in range(len(words)):
            for length in range(SHORTEST_OPENING, LONG_PHRASE + 1):
                phrase = tuple(words[start : start + length])
                if phrase in self._phrases and f" {' '.join(phrase)} " not in self._common:
                    return f'It pastes in words of task {self._phrases[phrase]}: "{" ".join(phrase)}".'
        return None

    def pasted_answer(
        self, source: str, own: Sequence[Trace], seen: Iterable[Trace], pool: Iterable[str]
    ) -> str | None:
        """Return why it is refused, if it quotes an answer. Its proposer could read `seen` and `pool`."""
        hide = concealer()  # as in the traces' answers
        prose, *inherited = (_spaced(hide(_prose(text))) for text in (source, *pool))
        known = " | ".join([self._common, *inherited])

        def pasted(traces: Iterable[Trace]) -> list[str]:
            return [task for text, task in _answers(traces).items() if text in prose and text not in known]

        # One fixed answer of its own is a fallback. Several are a table.
        table = pasted(own)
        tasks = pasted(seen) or (table if len(table) > 1 else [])
        return f"It pastes in an answer to task {tasks[0]}." if tasks else None


def _answers(traces: Iterable[Trace]) -> dict[str, str]:
    """Return the working answers that few tasks share, each with one of those tasks."""
    tasks: defaultdict[str, set[str]] = defaultdict(set)
    for trace in traces:
        if trace.answer and trace.fingerprint is not None and len(trace.answer) < LARGEST_HARNESS:
            tasks[_spaced(trace.answer)].add(trace.task)
    return {
        text: min(ids)
        for text, ids in tasks.items()
        if len(ids) <= MOST_SHARERS and len(text.split()) >= SHORTEST_ANSWER
    }


def _phrases(statement: str) -> Iterator[Phrase]:
    for number, line in enumerate(statement.strip().splitlines()):
        words = _WORD.findall(line.casefold())
        if len(words) >= (SHORTEST_LINE if number else SHORTEST_OPENING):
            for start in range(max(len(words) - LONG_PHRASE, 0) + 1):
                yield tuple(words[start : start + LONG_PHRASE])


@lru_cache(maxsize=64)  # each child is compared with the whole pool
def _prose(source: str) -> str:
    """Return the strings and comments, where a task would be pasted. Code may match one by chance."""
    constants = [node for node in ast.walk(parse(source)) if isinstance(node, ast.Constant)]
    constants.sort(key=lambda node: (node.lineno, node.col_offset))
    values = (c.value.decode(errors="replace") if isinstance(c.value, bytes) else c.value for c in constants)
    tokens = tokenize.generate_tokens(io.StringIO(source).readline)
    comments = [token.string for token in tokens if token.type == tokenize.COMMENT]
    return "\n".join([*(value for value in values if isinstance(value, str)), *comments])


def _spaced(text: str) -> str:
    return f" {' '.join(_WORD.findall(text.casefold()))} "
