"""Finds a harness that has memorised its tasks. It uses no gold, and safety is the sandbox's job."""

import ast
import io
import re
import tokenize
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

from jumar.evolve.domains import Task
from jumar.evolve.traces import Trace

LARGEST_HARNESS = 200_000  # bytes
LONG_PHRASE = 8  # so many words in a row are no coincidence
SHORTEST_LINE, SHORTEST_OPENING, SHORTEST_ANSWER = 5, 3, 4  # words
MOST_SHARERS = 2  # what more tasks than this have in common is their boilerplate

Phrase = tuple[str, ...]
_WORD = re.compile(r"\w+")


class Unfit(Exception):
    """Why some bytes cannot be a harness."""


def source_of(content: bytes) -> str:
    """A harness's text, provided that it compiles. Nothing of it is run."""
    if len(content) > LARGEST_HARNESS:
        raise Unfit(f"it is over the limit of {LARGEST_HARNESS:,} bytes")
    try:
        source = io.TextIOWrapper(io.BytesIO(content), encoding="utf-8-sig").read()
        _parse(source)
    except UnicodeDecodeError:
        raise Unfit("it is not UTF-8 text") from None
    except SyntaxError as error:
        raise Unfit(f"line {error.lineno or 1} is not valid Python: {error.msg}") from None
    except (ValueError, RecursionError, MemoryError) as error:
        raise Unfit(f"it is not valid Python: {error}") from None
    return source


class MemorisationAudit:
    def __init__(self, tasks: Sequence[Task], common: Iterable[str]) -> None:
        """`common` is text that anyone may use: the domain's guide, and the starting harnesses."""
        self._common = " | ".join(map(_spaced, common))
        owners: defaultdict[Phrase, dict[str, str]] = defaultdict(dict)
        for task in tasks:
            for phrase in _telling_phrases(task.statement):
                owners[phrase].setdefault(task.statement, task.id)
        self._phrases = {p: next(iter(o.values())) for p, o in owners.items() if len(o) <= MOST_SHARERS}

    def pasted_task(self, source: str) -> str | None:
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
        """`seen` are the traces that its proposer could read, of the harnesses whose sources are `pool`."""
        prose = _spaced(_prose(source))
        known = " | ".join([self._common, *(_spaced(_prose(text)) for text in pool)])

        def pasted(traces: Iterable[Trace]) -> list[str]:
            return [task for text, task in _answers(traces).items() if text in prose and text not in known]

        # One fixed answer of its own is a fallback. Several are a table.
        table = pasted(own)
        tasks = pasted(seen) or (table if len(table) > 1 else [])
        return f"It pastes in an answer to task {tasks[0]}." if tasks else None


def _answers(traces: Iterable[Trace]) -> dict[str, str]:
    """Working answers that belong to a task, each with that task."""
    tasks: defaultdict[str, set[str]] = defaultdict(set)
    for trace in traces:
        if trace.answer and trace.fingerprint is not None and len(trace.answer) < LARGEST_HARNESS:
            tasks[_spaced(trace.answer)].add(trace.task)
    return {
        text: min(ids)
        for text, ids in tasks.items()
        if len(ids) <= MOST_SHARERS and len(text.split()) >= SHORTEST_ANSWER
    }


def _telling_phrases(statement: str) -> Iterator[Phrase]:
    for number, line in enumerate(statement.strip().splitlines()):
        words = _WORD.findall(line.casefold())
        if len(words) >= (SHORTEST_LINE if number else SHORTEST_OPENING):
            for start in range(max(len(words) - LONG_PHRASE, 0) + 1):
                yield tuple(words[start : start + LONG_PHRASE])


@lru_cache(maxsize=64)  # each child is compared with the whole pool
def _prose(source: str) -> str:
    """The strings and the comments, where a task would be pasted. Code may resemble a task innocently."""
    constants = [node for node in ast.walk(_parse(source)) if isinstance(node, ast.Constant)]
    constants.sort(key=lambda node: (node.lineno, node.col_offset))
    values = (c.value.decode(errors="replace") if isinstance(c.value, bytes) else c.value for c in constants)
    tokens = tokenize.generate_tokens(io.StringIO(source).readline)
    comments = [token.string for token in tokens if token.type == tokenize.COMMENT]
    return "\n".join([*(value for value in values if isinstance(value, str)), *comments])


def _spaced(text: str) -> str:
    return f" {' '.join(_WORD.findall(text.casefold()))} "


def _parse(source: str) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):  # such as one for "\d"
        return ast.parse(source)
