"""What the search reports about one tree, and the policy that says which findings hold it."""

from collections.abc import Set
from dataclasses import dataclass
from enum import StrEnum

from pydantic import BaseModel

from jumar.store import Event

LEAST_SECONDS = 30
CHECK_RUNS = 3  # the default budget, in runs of the checks

_NOT_RETRIED = " That was in an earlier revision, and there was no time to try this one."


class Code(StrEnum):
    """The kinds of finding: those of the search, the gravest first, and then the challenger's."""

    SPECIAL_CASED = "special-cased"
    PROVES_NOTHING = "proves-nothing"
    BEHAVIOUR_CHANGED = "behaviour-changed"
    API_REMOVED = "api-removed"
    UNTESTED_CHANGE = "untested-change"
    WEAK_TEST = "weak-test"
    REGRESSION = "regression"
    INCOMPLETE = "incomplete"


CHALLENGER_CODES = frozenset({Code.REGRESSION, Code.INCOMPLETE})


class Finding(BaseModel, frozen=True):
    """Something that was seen about the tree."""

    code: str
    path: str
    line: int  # in the candidate's file; for what is gone, where it was
    message: str  # a whole sentence, which makes sense without the example
    holds: bool = False
    example: str | None = None  # the smallest call that shows it, in the project's language


class Effect(BaseModel, frozen=True):
    """A call whose outcome a test that went from red to green asks to change, or one near it."""

    call: str
    before: str  # empty for a function that is new
    after: str
    test: str  # the test's file; empty for a varied call
    path: str
    line: int


class Findings(Event):
    """One search of one tree. Its text holds no secret, and nothing from a withheld check."""

    type = "findings.gathered"

    tree: str
    findings: list[Finding] = []  # those that hold come first
    effects: list[Effect] = []
    unrun: dict[str, list[int]] = {}  # by path: the changed lines that no test was seen to run
    not_checked: list[str] = []
    unfinished: list[str] = []  # the codes for which the time ran out
    seconds: float = 0.0

    @property
    def subject(self) -> str:
        return self.tree

    @property
    def holding(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.holds]

    def after(self, earlier: "Findings | None") -> "Findings":
        """Return these findings, and any that held an earlier tree and could not be tried again in time."""
        seen = {(finding.code, finding.path) for finding in self.findings}
        kept = [
            each.model_copy(update={"message": each.message.removesuffix(_NOT_RETRIED) + _NOT_RETRIED})
            for each in (earlier.holding if earlier else ())
            if each.code in self.unfinished and (each.code, each.path) not in seen
        ]
        return self.model_copy(update={"findings": [*kept, *self.findings]})


@dataclass(frozen=True)
class Policy:
    """What to look for, for how long, and what holds a candidate."""

    goal: str = ""
    by_default: bool = True  # whether the findings hold that each kind marks as grave
    hold: Set[str] = frozenset()  # codes of which every finding holds, but for one that a test has cleared
    same_behaviour: bool = False  # every difference holds, and no test clears one
    refactor: bool = False
    look_for: Set[str] = frozenset(Code)
    seconds: float | None = None  # None for the default budget
    unconfined: bool = False  # run varied calls and mutants even where no sandbox confines them

    def holds(self, code: Code, *, grave: bool) -> bool:
        strict = self.same_behaviour and code is Code.BEHAVIOUR_CHANGED
        return strict or code in self.hold or (grave and self.by_default)

    def budget(self, check_seconds: float) -> float:
        """Return the seconds that a search may take, given how long one run of the checks took."""
        return max(LEAST_SECONDS, CHECK_RUNS * check_seconds) if self.seconds is None else self.seconds
