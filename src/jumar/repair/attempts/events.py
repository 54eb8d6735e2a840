"""What a run with several attempts records and reports, besides the events of each attempt."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel

from jumar.admission.evidence import TestKey
from jumar.store import Event
from jumar.usage import Usage
from jumar.verdict import Reason, Verdict


@dataclass(frozen=True)
class Candidate:
    """An admitted attempt."""

    attempt: int
    tree: str
    passing: Collection[TestKey] = ()  # its tests, and its checks that name none


class Answer(BaseModel):
    attempt: int
    answer: str  # as source code, or in a few words
    value: Any = None  # as a sketch's case states it, where the difference has `arguments`


class Difference(BaseModel):
    """A call to which the attempts give different answers, or a test that only some of them pass."""

    call: str  # as source code, or the test's id
    answers: list[Answer]
    function: str = ""  # as "PATH::NAME"; empty for a test
    arguments: dict[str, Any] | None = None  # as JSON, by name; only for a call of a sketch's entry
    test_of: int | None = None  # the attempt that added the test

    def of(self, attempt: int) -> Answer:
        return next(each for each in self.answers if each.attempt == attempt)


class Compared(Event):
    """The comparison of the admitted attempts. Once it is recorded, no further attempt can be chosen."""

    type = "attempts.compared"

    attempts: list[int]  # the preferred one first
    differences: list[Difference] = []
    calls: int = 0  # how many had an outcome on two attempts
    not_checked: list[str] = []
    seconds: float = 0.0


class AttemptEnded(Event):
    type = "attempts.ended"

    attempt: int
    run: str
    verdict: Verdict
    reason: Reason


class RuledOut(Event):
    """An admitted attempt fails a test with which the challenger holds another. It cannot be chosen."""

    type = "attempts.ruled-out"

    attempt: int
    held: int  # the attempt whose challenger wrote the test
    test: str

    @property
    def subject(self) -> str:
        return str(self.attempt)

    @property
    def message(self) -> str:
        return (
            f"Attempt {self.attempt} is not chosen, as it also fails the challenger's test {self.test}, "
            f"which held attempt {self.held}."
        )


class AttemptProgress(Event):
    """An attempt's event, passed on to the watcher of the whole run. It is not recorded."""

    type = "attempts.progress"

    attempt: int
    event: Event


class AttemptSummary(BaseModel):
    attempt: int
    verdict: Verdict
    chosen: bool
    agent: str
    run: str
    reason: Reason
    tree: str | None
    findings: int
    usage: Usage
    seconds: float
