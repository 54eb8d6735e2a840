"""What the domains that read a task file share."""

import hashlib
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
from typing import Annotated, Generic, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from jumar.errors import UsageError, explain
from jumar.evolve.domains.hiding import places_of_gold
from jumar.evolve.domains.protocol import Gold, Grade, Observation, Proxy, ProxyStatus, Source, Task
from jumar.evolve.domains.round_trip import round_trip
from jumar.guest import Code, Guest, Limits, Tool, ToolError, open_guest
from jumar.models.protocol import Model
from jumar.records.reader import Record, read_records
from jumar.records.tasks import TaskKind
from jumar.templates import render

TIMEOUTS_PER_SOLVE = 5

Key = TypeVar("Key")
Options = TypeVar("Options", bound=BaseModel)


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("should not be empty")
    return text


Text = Annotated[str, AfterValidator(_not_blank)]
Timeout = Annotated[float, Field(gt=0, le=86_400)]


class Fields(BaseModel):
    """The fields that a domain takes from a record. It drops the rest."""

    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True, defer_build=True)


class FileDomain(ABC, Generic[Key]):
    """A `Key` is the gold of one task. `_task` names the fields that it takes, so gold stays behind."""

    name: str
    records = TaskKind(["question"])
    gold_fields: Sequence[str] = ()
    answer_kind = "answer"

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
        """An empty id stands for the task's place in the file."""

    @abstractmethod
    def _observe(self, task: Task, answer: str) -> Observation: ...

    @abstractmethod
    def _key(self, record: Record) -> Key | None: ...

    @abstractmethod
    def _grade(self, task: Task, answer: str, key: Key) -> Grade: ...

    @abstractmethod
    def _reference(self, key: Key) -> str | None: ...

    def _context(self, task: Task) -> str:
        """What it takes to understand an answer, short of the question."""
        return ""

    @cached_property
    def hidden(self) -> Sequence[Path]:
        return [*places_of_gold(self.source.path, self.gold_fields), *self._private()]

    def _private(self) -> Sequence[Path]:
        return ()

    @property
    def guide(self) -> str:
        return render(f"evolve/domains/texts/{self.name}.md", domain=self)

    @property
    def starters(self) -> Mapping[str, str]:
        return starters(self.name, domain=self)

    def observe(self, task: Task, answer: str, model: Model | None = None) -> Observation:
        if not answer.strip():
            return Observation([Proxy("runs", ProxyStatus.FAILED, "The answer is empty.")])
        seen = self._observe(task, answer)
        if model is None or seen.fingerprint is None:
            return seen
        trip = round_trip(model, task, answer, self.answer_kind, self._context(task))
        return replace(seen, proxies=[*seen.proxies, trip])

    def gold(self) -> Gold | None:
        keys: dict[str, Key] = {}
        known = iter(self.tasks)
        for task, record in self._read():
            if task != next(known, task):
                raise record.error("this task has changed since it was loaded; put it back, or start again")
            if (key := self._key(record)) is not None:
                keys[task.id] = key
        return _Gold(self, keys) if keys else None

    def close(self) -> None:
        self._resources.close()
        self._guests.clear()

    def _guest(self, purpose: str, code: Callable[[], Code], limits: Limits, *, hide: bool = True) -> Guest:
        """The domain's own guest for a purpose, opened when it is first needed."""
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
class _Gold(Generic[Key]):
    domain: FileDomain[Key]
    keys: Mapping[str, Key]

    def grade(self, task: Task, answer: str) -> Grade:
        if task.id not in self.keys:
            return Grade(None, "The task has no gold.")
        return self.domain._grade(task, answer, self.keys[task.id])

    def reference(self, task: Task) -> str | None:
        return self.domain._reference(self.keys[task.id]) if task.id in self.keys else None


def starters(template: str, **values: object) -> dict[str, str]:
    name = f"evolve/domains/texts/{template}.py.jinja"
    return {kind: render(name, react=kind == "react", **values) for kind in ("bare", "react")}


def parse_options(kind: type[Options], source: Source) -> Options:
    for name in source.options.keys() - kind.model_fields.keys():
        known = ", ".join(kind.model_fields)
        raise UsageError("bad-option", f"This domain has no option {name!r}. It has: {known}.")
    try:
        return kind.model_validate(source.options)
    except ValidationError as error:
        raise UsageError("bad-option", f"The option {explain(error)}.") from None


def rationed(tools: Mapping[str, Tool], timeout: float) -> dict[str, Tool]:
    """Tools that share one solve's allowance of time, since a harness's own limit does not count theirs."""
    left = timeout * TIMEOUTS_PER_SOLVE

    def ration(tool: Tool) -> Tool:
        @wraps(tool)
        def call(*args: object, **kwargs: object) -> object:
            nonlocal left
            if left <= 0:
                raise ToolError(f"this task's {timeout * TIMEOUTS_PER_SOLVE:g} s of tool time are spent")
            began = time.monotonic()
            try:
                return tool(*args, **kwargs)
            finally:
                left -= time.monotonic() - began

        return call

    return {name: ration(tool) for name, tool in tools.items()}


def beside(module: str, *names: str) -> dict[str, bytes]:
    """Files of Jumar's own that run in a guest."""
    return {name: Path(module).with_name(name).read_bytes() for name in names}


def fingerprint(*behaviour: object) -> str:
    return hashlib.sha256(json.dumps(behaviour, sort_keys=True).encode()).hexdigest()[:16]
