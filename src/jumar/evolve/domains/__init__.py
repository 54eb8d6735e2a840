"""What every domain offers: tasks with no gold in them, tools, proxies, and gold. See docs/domains.md.

A domain runs only in Jumar's own process. A worker on another machine gets just the harness, its limits,
`task.fields` and the tools' names, and sends each tool call back.
"""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Protocol, SupportsFloat, runtime_checkable

from jumar.guest import Tools
from jumar.models.protocol import Model
from jumar.sandbox import Sandbox
from jumar.text import redact

BUILT_IN = {
    "sql": "sql.domain:SqlDomain",
    "code": "code.domain:CodeDomain",
    "ds1000": "ds1000:Ds1000Domain",
    "repo": "repo.domain:RepoDomain",
}


@dataclass(frozen=True)
class Source:
    """A task file, and the sandbox and options with which a domain opens it."""

    path: Path
    sandbox: Sandbox
    limit: int | None = None
    options: Mapping[str, str] = field(default_factory=dict)  # from `--option NAME=VALUE`
    hidden: Sequence[Path] = ()  # what the domain's own sandboxes hide as well, such as the store
    is_main: bool = False  # the job's own task file, in which each mask and each field of evidence must occur
    project: Path | None = None  # the folder of the run, where that is not the current one


@dataclass(frozen=True)
class Task:
    """All that a harness, a proposer or a judge may know of a task."""

    id: str
    statement: str  # the task in words: what a judge reads, and what a harness must not paste
    fields: Mapping[str, Any]  # JSON values: the attributes of `task` in a harness
    evidence: str = ""  # more for a proposer or a judge to read, such as a logged reply. No harness gets it

    @property
    def for_agents(self) -> str:
        """The task as a proposer or a judge reads it."""
        return f"{self.statement}\n\n{self.evidence}" if self.evidence else self.statement


class ProxyStatus(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    UNCHECKED = "unchecked"  # could not be checked, which counts neither for nor against

    @classmethod
    def of(cls, passed: object) -> "ProxyStatus":
        return cls.UNCHECKED if passed is None else cls.PASSED if passed else cls.FAILED


Finding = ProxyStatus  # its name in the first release, which users' domains import


@dataclass(frozen=True)
class Proxy:
    """One piece of evidence about an answer, gathered without gold. It is not a score."""

    name: str
    finding: ProxyStatus
    detail: str = ""

    def __post_init__(self) -> None:
        _redact_fields(self, "name", "detail")


@dataclass(frozen=True)
class Observation:
    """All that can be learned about an answer without gold."""

    proxies: Sequence[Proxy] = ()
    effect: str = ""  # what it did, for a judge to read: the columns and first rows, say
    fingerprint: str | None = None  # equal for answers that behave alike; None for one that does not work

    def __post_init__(self) -> None:
        _redact_fields(self, "effect")


Mark = bool | float  # right, wrong, or the part that is right. Add marks up: never test their truth


@dataclass(frozen=True)
class Grade:
    correct: Mark | None  # None where this task has no usable gold: leave it out of the total, and say so
    detail: str = ""  # it may quote gold, so no agent may see it

    def __post_init__(self) -> None:
        _redact_fields(self, "detail")
        if self.correct is not None:
            vars(self)["correct"] = _mark(self.correct)


def _mark(grade: object) -> Mark:
    """Return a grade as a mark, in which 1 is True and 0 is False. Raise ValueError if it is none."""
    if not isinstance(grade, SupportsFloat) or not 0 <= (part := round(float(grade), 9)) <= 1:
        shown = grade if isinstance(grade, SupportsFloat) else f"a {type(grade).__name__}"
        raise ValueError(f"a grade should be True, False or a number from 0 to 1, and not {shown}")
    return bool(part) if part in (0, 1) else part


def _redact_fields(frozen: object, *names: str) -> None:
    """Redact text as a domain hands it over, so that no domain can forget to."""
    for name in names:
        text = vars(frozen)[name]
        vars(frozen)[name] = redact(str(text)) if text else ""


class Gold(Protocol):
    """The known-right answers of a task file. Its methods must be safe to call from many threads."""

    def grade(self, task: Task, answer: str) -> Grade: ...

    def reference(self, task: Task) -> str | None:
        """Return a known-right answer, or None if the task file has none."""


class Domain(Protocol):
    """A kind of task. Its methods must be thread-safe, and raise `Abstention` for a fault of the machine."""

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
        """Open the tools for one solve or one probe. The loop adds `llm` to them."""

    def observe(self, task: Task, answer: str, model: Model | None = None) -> Observation:
        """Run the proxies. Given a model, also run the round trip, which makes two calls at most."""

    def gold(self) -> Gold | None:
        """Read the gold from the task file, or return None if it has none. The domain keeps no copy."""

    def close(self) -> None:
        """End the domain's own sandboxes, without waiting for garbage collection."""


@runtime_checkable
class Exporting(Protocol):
    """A domain whose benchmark has an evaluator of its own."""

    def predictions(self, answers: Mapping[str, str], model: str) -> str:
        """Return the answers, which are given by task id, as the JSON Lines that the evaluator reads."""


@runtime_checkable
class Successive(Protocol):
    """A domain in which a task shows the answers of earlier ones, as a commit does those of its ancestors."""

    def place(self, task: Task) -> tuple[str, float]:
        """Return the name of the task's history, and a number that grows along it."""


def open_domain(name: str, source: Source) -> Domain:
    """Load the tasks of a built-in domain, of an entry point in `jumar.domains`, or of a Python file."""
    if name in BUILT_IN:
        domain: Domain = resolve_name(f"{__name__}.{BUILT_IN[name]}")(source)
        return domain
    from jumar.evolve.domains.own import open_own

    return open_own(name, source)
