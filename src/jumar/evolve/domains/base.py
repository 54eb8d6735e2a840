"""The base of the domains that read a task file, and their helpers."""

import hashlib
import inspect
import json
import threading
import time
import weakref
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property, wraps
from itertools import islice
from pathlib import Path
from typing import Annotated, NamedTuple, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from jumar.errors import UsageError, explain
from jumar.evolve.domains import Gold, Grade, Observation, Proxy, ProxyStatus, Source, Task
from jumar.evolve.domains.hiding import places_of_gold
from jumar.evolve.domains.round_trip import round_trip
from jumar.guest import Code, Guest, Limits, Tool, ToolError, open_guest
from jumar.guest.protocol import require_text
from jumar.models.protocol import Model
from jumar.records.reader import Record, read_records
from jumar.records.tasks import TaskKind
from jumar.templates import render
from jumar.text import redact, redacted

TIMEOUTS_PER_SOLVE = 5


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("should not be empty")
    return text


Text = Annotated[str, AfterValidator(_not_blank)]
Timeout = Annotated[float, Field(gt=0, le=86_400)]


class Fields(BaseModel):
    """The fields that a domain takes from a record, where any others are ignored, or from its options."""

    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True, defer_build=True)

    @classmethod
    def from_options(cls, source: Source) -> Self:
        """Return the domain's options. Raise `UsageError` for one that is unknown or wrong."""
        for name in source.options.keys() - cls.model_fields.keys():
            known = ", ".join(cls.model_fields)
            raise UsageError("bad-option", f"This domain has no option {name!r}. It has: {known}.")
        try:
            return cls.model_validate(source.options)
        except ValidationError as error:
            raise UsageError("bad-option", f"The option {explain(error)}.") from None


class TaskGold(NamedTuple):
    grade: Callable[[str], Grade]  # takes an answer
    reference: str | None = None  # a right answer


class FileDomain(ABC):
    """A domain whose tasks are the records of one file."""

    name: str
    records = TaskKind(["question"])
    gold_fields: Sequence[str] = ()  # a data file beside the task file is hidden if it has one of these keys
    answer_kind = "answer"  # what the round trip calls an answer
    context_field = ""  # the field that the round trip needs to understand an answer; never the question

    def __init__(self, source: Source) -> None:
        self.source = source
        self._resources = ExitStack()
        self._guests: dict[str, Guest] = {}
        self._opening = threading.Lock()
        weakref.finalize(self, self._resources.close)
        self.tasks = [task for task, _ in self._read()]
        if not self.tasks:
            raise UsageError("bad-tasks", f"{source.path} holds no tasks.")

    @abstractmethod
    def _task(self, record: Record) -> Task:
        """Return a record's task, with none of its gold. An empty id is replaced by the task's number."""

    @abstractmethod
    def _observe(self, task: Task, answer: str) -> Observation:
        """Run the domain's own proxies on an answer that is not empty."""

    @abstractmethod
    def _gold(self, task: Task, record: Record) -> TaskGold | None:
        """Return the record's gold, or None if it has none."""

    @cached_property
    def hidden(self) -> Sequence[Path]:
        return [*places_of_gold(self.source.path, self.gold_fields), *self._also_hidden()]

    def _also_hidden(self) -> Sequence[Path]:
        """Return other paths that no agent or harness may read."""
        return ()

    @property
    def guide(self) -> str:
        return self._render(".md")

    @property
    def starters(self) -> Mapping[str, str]:
        return {kind: self._render(".py.jinja", react=kind == "react") for kind in ("bare", "react")}

    def _render(self, suffix: str, **values: object) -> str:
        return render(f"evolve/domains/texts/{self.name}{suffix}", domain=self, **values)

    def observe(self, task: Task, answer: str, model: Model | None = None) -> Observation:
        if not answer.strip():
            return Observation([Proxy("runs", ProxyStatus.FAILED, "The answer is empty.")])
        observation = self._observe(task, answer)
        if model is None or observation.fingerprint is None:
            return observation
        context = task.fields[self.context_field] if self.context_field else ""
        trip = round_trip(model, task, answer, self.answer_kind, context)
        return replace(observation, proxies=[*observation.proxies, trip])

    def gold(self) -> Gold | None:
        by_id: dict[str, TaskGold] = {}
        known = iter(self.tasks)
        for task, record in self._read():
            if task != next(known, task):
                raise record.error("this task has changed since it was loaded; put it back, or start again")
            if gold := self._gold(task, record):
                by_id[task.id] = gold
        return _FileGold(by_id) if by_id else None

    def close(self) -> None:
        self._resources.close()
        self._guests.clear()

    def _guest(self, purpose: str, code: Callable[[], Code], limits: Limits, *, hide: bool = True) -> Guest:
        """Return the domain's sandboxed process for a purpose, which is started on first use."""
        with self._opening:
            if purpose not in self._guests:
                hidden = [*self.hidden, *self.source.hidden] if hide else []
                guest = open_guest(self.source.sandbox, code(), limits, hidden=hidden)
                self._guests[purpose] = self._resources.enter_context(guest)
            return self._guests[purpose]

    def _read(self) -> Iterator[tuple[Task, Record]]:
        uses: Counter[str] = Counter()
        records = islice(read_records(self.source.path, self.records), self.source.limit)
        for number, record in enumerate(records, 1):
            task = self._task(record)
            name = task.id or str(number)
            while uses[name]:  # a repeated id is told apart, not dropped
                uses[name] += 1
                name = f"{name}#{uses[name]}"
            uses[name] = 1
            yield replace(task, id=name), record


@dataclass(frozen=True)
class _FileGold:
    by_id: Mapping[str, TaskGold]

    def grade(self, task: Task, answer: str) -> Grade:
        gold = self.by_id.get(task.id)
        return gold.grade(answer) if gold else Grade(None, "The task has no gold.")

    def reference(self, task: Task) -> str | None:
        return self.by_id[task.id].reference if task.id in self.by_id else None


def limited_tools(tools: Mapping[str, Tool], timeout: float) -> dict[str, Tool]:
    """Return redacted tools that take only text, and share a time budget: a harness's own excludes them."""
    left = timeout * TIMEOUTS_PER_SOLVE

    def timed(tool: Tool) -> Tool:
        @wraps(tool)
        def call(*args: object, **kwargs: object) -> object:
            nonlocal left
            if left <= 0:
                raise ToolError(f"this task's {timeout * TIMEOUTS_PER_SOLVE:g} s of tool time are spent")
            require_text(**inspect.signature(tool).bind(*args, **kwargs).arguments)
            began = time.monotonic()
            try:
                return tool(*args, **kwargs)
            finally:
                left -= time.monotonic() - began

        return call

    return redacted_tools({name: timed(tool) for name, tool in tools.items()})


def guest_files(module: str, *names: str) -> dict[str, bytes]:
    """Return the named files beside a module of Jumar's, to be run in a guest."""
    return {name: Path(module).with_name(name).read_bytes() for name in names}


def fingerprint(*behaviour: object) -> str:
    return hashlib.sha256(json.dumps(behaviour, sort_keys=True).encode()).hexdigest()[:16]


def redacted_tools(tools: Mapping[str, Tool]) -> dict[str, Tool]:
    """Return the tools with their values and their errors redacted."""

    def wrap(tool: Tool) -> Tool:
        @wraps(tool)
        def call(*args: object, **kwargs: object) -> object:
            try:
                return redacted(tool(*args, **kwargs))
            except ToolError as error:
                raise ToolError(redact(str(error))) from None

        return call

    return {name: wrap(tool) for name, tool in tools.items()}
