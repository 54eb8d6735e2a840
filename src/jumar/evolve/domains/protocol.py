"""What every domain offers: tasks with no gold in them, tools, proxies, and gold kept apart.

A domain lives in the host only. A worker on another machine needs just `Harness(source)`, `Limits`,
`task.fields` and the tools' names, all of them JSON: each tool call comes back to the host.
"""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from jumar.guest import Tools
from jumar.models.protocol import Model
from jumar.sandbox.protocol import Sandbox


@dataclass(frozen=True)
class Source:
    """Where a domain's tasks are, and what it may use to serve them."""

    path: Path
    sandbox: Sandbox
    limit: int | None = None
    options: Mapping[str, str] = field(default_factory=dict)  # the domain's own, as NAME=VALUE
    hidden: Sequence[Path] = ()  # what the domain's own sandboxes hide as well, such as the store


@dataclass(frozen=True)
class Task:
    """All that a harness, a proposer or a judge may know of a task."""

    id: str
    statement: str  # the task in words: what a judge reads, and what a harness must not paste
    fields: Mapping[str, Any]  # JSON values: the attributes of `task` in a harness


class ProxyStatus(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    UNCHECKED = "unchecked"  # could not be checked, which counts neither for nor against


@dataclass(frozen=True)
class Proxy:
    """Evidence about an answer, gathered with no label. It is not a score."""

    name: str
    finding: ProxyStatus
    detail: str = ""


@dataclass(frozen=True)
class Observation:
    """What can be seen of an answer with no label."""

    proxies: Sequence[Proxy] = ()
    effect: str = ""  # what it did, for a judge to read: the columns and first rows, say
    fingerprint: str | None = None  # equal for answers that behave alike; None for one that does not work


@dataclass(frozen=True)
class Grade:
    correct: bool | None  # None where this task has no usable gold: leave it out of the total, and say so
    detail: str = ""  # it may quote gold, so no agent may see it


class Gold(Protocol):
    """Safe to call from many threads."""

    def grade(self, task: Task, answer: str) -> Grade: ...

    def reference(self, task: Task) -> str | None:
        """A known-right answer, where the task file has one."""


class Domain(Protocol):
    """Safe to call from many threads. A fault of the infrastructure raises `Abstention`."""

    @property
    def name(self) -> str: ...

    @property
    def tasks(self) -> Sequence[Task]: ...

    @property
    def hidden(self) -> Sequence[Path]:
        """What every agent's and guest's sandbox must hide: the task file, gold beside it, their history."""

    @property
    def guide(self) -> str:
        """Markdown for a proposer: the attributes of `task`, each tool but `llm`, and what an answer is."""

    @property
    def starters(self) -> Mapping[str, str]:
        """The source of the starting harnesses, `bare` and `react`."""

    def tools(self, task: Task) -> AbstractContextManager[Tools]:
        """The tools for one solve or one probe, without `llm`, which the loop adds."""

    def observe(self, task: Task, answer: str, model: Model | None = None) -> Observation:
        """Run the proxies. With a model the round trip is among them, for two calls at most."""

    def gold(self) -> Gold | None:
        """Read the gold afresh, since the domain keeps none. None where the task file has none."""

    def close(self) -> None:
        """End the domain's own sandboxes now, and not when it is collected."""


@runtime_checkable
class Exporting(Protocol):
    """A domain whose benchmark has an evaluator of its own."""

    def predictions(self, answers: Mapping[str, str], model: str) -> str:
        """Answers by task id, as the JSON Lines that the evaluator reads."""
