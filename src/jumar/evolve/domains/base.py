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
from pathlib import Path
from typing import Annotated, Any, NamedTuple, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from jumar.errors import UsageError, explain
from jumar.evolve.domains import Gold, Grade, Observation, Proxy, ProxyStatus, Source, Task
from jumar.evolve.domains.hiding import places_of_gold
from jumar.evolve.domains.layout import LAYOUT_OPTIONS, Entry, Layout, for_agents, is_blank, own_options
from jumar.evolve.domains.masking import Unmasked
from jumar.evolve.domains.round_trip import round_trip
from jumar.guest import Code, Guest, Limits, Tool, ToolError, open_guest
from jumar.guest.protocol import require_text
from jumar.models.protocol import Model
from jumar.records.reader import Record, read_records
from jumar.records.tasks import TaskKind
from jumar.templates import render
from jumar.text import count, redact, redacted, some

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
        options = own_options(source.options)
        for name in options.keys() - cls.model_fields.keys():
            known = ", ".join([*cls.model_fields, *LAYOUT_OPTIONS])
            raise UsageError("bad-option", f"This domain has no option {name!r}. It has: {known}.")
        try:
            return cls.model_validate(options)
        except ValidationError as error:
            raise UsageError("bad-option", f"The option {explain(error)}.") from None


class TaskGold(NamedTuple):
    grade: Callable[[str], Grade]  # takes an answer
    reference: str | None = None  # a right answer


class FileDomain(ABC):
    """A domain whose tasks are the records of one file."""

    name: str
    records = TaskKind(["question"])
    layout = Layout()
    gold_fields: Sequence[str] = ()  # a data file beside the task file is hidden if it has one of these keys
    answer_kind = "answer"  # what the round trip calls an answer
    context_field = ""  # the field that the round trip needs to understand an answer; never the question

    def __init__(self, source: Source) -> None:
        self.source = source
        self._resources = ExitStack()
        self._guests: dict[str, Guest] = {}
        self._opening = threading.Lock()
        weakref.finalize(self, self._resources.close)
        self.layout = self.layout.with_options(source.options)
        self._kind = self.layout.kind(self.records, self.gold_fields)
        self._require_named_fields()
        self.tasks: list[Task] = []
        self.unmasked: dict[str, Unmasked] = {}  # by the id of each task, if there are masks
        blank: list[Record] = []
        for task, entry in self._read(blank):
            self.tasks.append(task)
            if self.layout.masks:
                self.unmasked[task.id] = Unmasked(self._task(entry.whole).fields, entry.mask)
        if not self.tasks:
            if blank:
                raise blank[0].error(f"the task has no text. It belongs in {self._kind.text_fields[0]!r}")
            raise UsageError("bad-tasks", f"{source.path} holds no tasks.")
        lines = f"line{'s' * (len(blank) > 1)} {some([str(record.line) for record in blank])}"
        left_out = f"Left out of {source.path.name}: {count(len(blank), 'record')} with no text ({lines})."
        self.notices = [left_out] if blank else []

    def _require_named_fields(self) -> None:
        """Raise `UsageError` for a name that is in no record. One that only some records lack is no fault."""
        path = self.source.path
        fields, evidence, masks = self.layout.absent(read_records(path, self._kind))
        if not (fields or (self.source.is_main and (evidence or masks))):
            return
        if first := next(read_records(path, self._kind), None):
            has = f"Its fields are {some(list(first.values), 12)}"
            if fields:
                raise first.error(f"the task has no field {fields[0]!r}, nor has any other. {has}")
            use = f"{evidence[0]!r} to give as evidence" if evidence else f"{masks[0]!r} to mask"
            raise first.error(f"the task has no field {use}, nor has any other. {has}")

    def _is_blank(self, values: Mapping[str, Any]) -> bool:
        """Say whether a record asks nothing, as many lines of a log do."""
        return all(is_blank(values.get(name)) for name in self.records.text_fields)

    def _beside_statement(self, task: Task) -> Mapping[str, Any]:
        """Return the fields that an agent needs, besides the statement, to tell a right answer."""
        return {}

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
        texts = [task.statement for task in self.tasks]
        places = places_of_gold(self.source.path, self._kind.gold_fields, texts, self.source.project)
        return [*places, *self._also_hidden()]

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
        for task, entry in self._read([]):
            if replace(task, evidence="") != replace(next(known, task), evidence=""):
                raise entry.whole.error(
                    "this task has changed since it was loaded; put it back, or start again"
                )
            if gold := self._gold(task, entry.whole):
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

    def _read(self, blank: list[Record]) -> Iterator[tuple[Task, Entry]]:
        """Yield each task up to the limit, and add the records that are none to `blank`."""
        uses: Counter[str] = Counter()
        for number, record in enumerate(read_records(self.source.path, self._kind), 1):
            entry = self.layout.read(record)
            if self._is_blank(entry.whole.values):
                blank.append(record)
                continue
            task = self._task(entry.masked)
            evidence = task.evidence or for_agents(self._beside_statement(task), entry.evidence)
            name = task.id or str(number)
            while uses[name]:  # a repeated id is told apart, not dropped
                uses[name] += 1
                name = f"{name}#{uses[name]}"
            uses[name] = 1
            yield replace(task, id=name, evidence=evidence), entry
            if len(uses) == self.source.limit:
                return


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
