"""The events of a challenge, and what they add up to."""

from collections.abc import Sequence

from pydantic import BaseModel

from jumar.admission.evidence import TestKey
from jumar.findings.finding import Findings
from jumar.store import Event, Journal
from jumar.text import count, one_line
from jumar.usage import Usage, cost


class ChallengeBegan(Event):
    """A tree was searched, and goes to the challenger. A resumed run does not search it again."""

    type = "challenge.began"

    found: Findings

    @property
    def subject(self) -> str:
        return self.found.tree


class ExposingTest(BaseModel, frozen=True):
    """A test of the challenger's that failed steadily on the candidate."""

    check: str
    test: str  # empty where the check gives only its exit code
    code: str  # of the finding
    source: str
    failure: str

    @property
    def key(self) -> TestKey:
        return TestKey(self.check, self.test)

    @property
    def name(self) -> str:
        return one_line(self.test or f"in check {self.check}")


class Challenged(Event):
    """One round: the challenger was called on a tree, and its tests were run."""

    type = "challenge.ended"

    round: int
    tree: str
    with_tests: str  # the tree with the challenger's tests
    paths: list[str] = []  # the files that the exposing tests need
    delivered: list[str] = []  # those of them that go with a mended change
    tests: int = 0  # how many ran
    exposing: list[ExposingTest] = []
    not_checked: list[str] = []
    usage: Usage
    seconds: float

    @property
    def subject(self) -> str:
        return self.tree

    @property
    def message(self) -> str:
        return f"round {self.round}: {_outcome(self.tests, len(self.exposing), self.usage, self.seconds)}"


class CarriedOver(Challenged):
    """A round of the run that this one revises, which was never admitted. Its tests still count."""

    type = "challenge.carried-over"


def rounds_in_force(journal: Journal) -> list[Challenged]:
    """Return the rounds whose exposing tests the run's change must pass."""
    return journal.read(CarriedOver, Challenged)


class ChallengeSummary(BaseModel):
    """All the rounds of a run."""

    rounds: int
    max_rounds: int
    tests: int
    exposing: int
    usage: Usage
    seconds: float

    @classmethod
    def of(cls, journal: Journal, max_rounds: int) -> "ChallengeSummary":
        rounds: Sequence[Challenged] = journal.read(Challenged)
        return cls(
            rounds=len(rounds),
            max_rounds=max_rounds,
            tests=sum(each.tests for each in rounds),
            exposing=sum(len(each.exposing) for each in rounds),
            usage=sum((each.usage for each in rounds), Usage()),
            seconds=round(sum(each.seconds for each in rounds), 3),
        )

    @property
    def message(self) -> str:
        outcome = _outcome(self.tests, self.exposing, self.usage, self.seconds)
        return f"{self.rounds} of at most {count(self.max_rounds, 'round')}: {outcome}"


def _outcome(tests: int, exposing: int, usage: Usage, seconds: float) -> str:
    ran = f"{count(tests, 'test')}, of which {exposing or 'none'} exposed a fault" if tests else "no test"
    return f"{ran} ({cost(usage, seconds)})"
