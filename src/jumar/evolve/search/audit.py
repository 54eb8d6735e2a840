"""Finds a harness that has memorised its tasks. This is no security check: the sandbox is."""

import ast
import io
import json
import re
import tokenize
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache

from jumar.evolve.domains import Task
from jumar.evolve.harness.source import LARGEST_HARNESS, parse
from jumar.evolve.harness.traces import Trace
from jumar.text import concealer

LONG_PHRASE = 8  # so many words in a row are no coincidence
SHORTEST_LINE, SHORTEST_OPENING, SHORTEST_ANSWER = 5, 3, 4  # words
LONGEST_CLASS = 12  # words; where answers may be classes, any answer up to this long may be the name of one
MOST_SHARERS = 2  # what more tasks than this have in common is their boilerplate

Phrase = tuple[str, ...]
_WORD = re.compile(r"\w+")
_JSON_ESCAPE = re.compile(r"(\\u[0-9a-fA-F]{4})+|\\[nrt]")
_JSON_STRING = re.compile(r'"(?:[^"\\]|\\.)*"')


class MemorisationAudit:
    """Its methods take the texts of a harness's files."""

    def __init__(self, tasks: Sequence[Task], common: Iterable[str], *, classes: bool = False) -> None:
        """`common` is text that anyone may use: the domain's guide, and the starting harnesses' files.

        `classes` says that an answer may be one of a set of names, which a harness is free to list.
        """
        self._common = " | ".join(_spaced(form) for text in common for form in {text, _prose(text)})
        self._classes = classes
        owners: defaultdict[Phrase, dict[str, str]] = defaultdict(dict)
        for task in tasks:
            for phrase in _phrases(task.statement):
                owners[phrase].setdefault(task.statement, task.id)
        self._phrases = {p: next(iter(o.values())) for p, o in owners.items() if len(o) <= MOST_SHARERS}

    def pasted_task(self, *texts: str) -> str | None:
        """Return why the harness is refused, if it quotes a task."""
        words, short = _WORD.findall("\n".join(map(_prose, texts)).casefold()), set()
        for start in range(len(words)):
            for length in range(SHORTEST_OPENING, LONG_PHRASE + 1):
                phrase = tuple(words[start : start + length])
                if phrase not in self._phrases or f" {' '.join(phrase)} " in self._common:
                    continue
                short.add(phrase)
                # A terse task, such as "Lost my card", may read just like its class. Several are a table.
                if not self._classes or len(phrase) >= SHORTEST_LINE or len(short) > MOST_SHARERS:
                    return f'It pastes in words of task {self._phrases[phrase]}: "{" ".join(phrase)}".'
        return None

    def pasted_answer(
        self, texts: Iterable[str], own: Sequence[Trace], seen: Iterable[Trace], pool: Iterable[str]
    ) -> str | None:
        """Return why it is refused, if it quotes an answer. Its proposer could read `seen` and `pool`."""
        hide = concealer()  # as in the traces' answers
        prose, inherited = (" | ".join(_spaced(hide(_prose(t))) for t in each) for each in (texts, pool))

        def pasted(traces: Iterable[Trace]) -> list[str]:
            quoted = ((text, task) for text, task in self._answers(traces).items() if text in prose)
            return [task for text, task in quoted if text not in inherited and text not in self._common]

        # One fixed answer of its own is a fallback. Several are a table.
        table = pasted(own)
        tasks = pasted(seen) or (table if len(table) > 1 else [])
        return f"It pastes in an answer to task {tasks[0]}." if tasks else None

    def _answers(self, traces: Iterable[Trace]) -> dict[str, str]:
        """Return the working answers that few tasks share, each with one of those tasks."""
        tasks: defaultdict[str, set[str]] = defaultdict(set)
        for trace in traces:
            if trace.answer and trace.fingerprint is not None and len(trace.answer) < LARGEST_HARNESS:
                for text in _strings(trace.answer) if self._classes else [trace.answer]:
                    tasks[_spaced(text)].add(trace.task)
        shortest = LONGEST_CLASS + 1 if self._classes else SHORTEST_ANSWER
        rare = (text for text, ids in tasks.items() if len(ids) <= MOST_SHARERS)
        return {text: min(tasks[text]) for text in rare if len(text.split()) >= shortest}


def quoted_tasks(files: Mapping[str, str], tasks: Sequence[Task]) -> dict[str, set[str]]:
    """Return the files that hold tasks, whether as text, as JSON or as a table, with those statements."""
    owners: defaultdict[Phrase, set[str]] = defaultdict(set)
    for task in tasks if files else ():
        for phrase in _phrases(task.statement):
            owners[phrase].add(task.statement)
    own = {phrase: min(each) for phrase, each in owners.items() if len(each) == 1}
    lengths = {len(phrase) for phrase in own if len(phrase) >= SHORTEST_LINE}

    def held(text: str) -> set[str]:
        words = _WORD.findall(_JSON_ESCAPE.sub(lambda found: json.loads(f'"{found[0]}"'), text).casefold())
        runs = (tuple(words[start : start + length]) for start in range(len(words)) for length in lengths)
        return {own[run] for run in runs if run in own}

    return {path: found for path, text in files.items() if (found := held(text))}


def _strings(answer: str) -> list[str]:
    """Return each string of an answer that is JSON, or else the answer."""
    with suppress(ValueError, RecursionError):
        json.loads(answer)
        return list(map(json.loads, _JSON_STRING.findall(answer)))
    return [answer]


def _phrases(statement: str) -> Iterator[Phrase]:
    for number, line in enumerate(statement.strip().splitlines()):
        words = _WORD.findall(line.casefold())
        if len(words) >= (SHORTEST_LINE if number else SHORTEST_OPENING):
            for start in range(max(len(words) - LONG_PHRASE, 0) + 1):
                yield tuple(words[start : start + LONG_PHRASE])


@lru_cache(maxsize=256)  # each child is compared with the whole pool
def _prose(source: str) -> str:
    """Return the strings and comments, where a task would be pasted. Code may match one by chance."""
    try:
        constants = [
            node for node in ast.walk(parse(source.removeprefix("\ufeff"))) if isinstance(node, ast.Constant)
        ]
        tokens = list(tokenize.generate_tokens(io.StringIO(source).readline))
    except (SyntaxError, ValueError, RecursionError, MemoryError, tokenize.TokenError):
        return source  # a prompt, or data
    constants.sort(key=lambda node: (node.lineno, node.col_offset))
    values = (c.value.decode(errors="replace") if isinstance(c.value, bytes) else c.value for c in constants)
    comments = [token.string for token in tokens if token.type == tokenize.COMMENT]
    return "\n".join([*(value for value in values if isinstance(value, str)), *comments])


def _spaced(text: str) -> str:
    return f" {' '.join(_WORD.findall(text.casefold()))} "
