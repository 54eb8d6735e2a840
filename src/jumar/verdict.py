"""How any piece of work ends: one of four verdicts, with a reason."""

from dataclasses import dataclass
from enum import StrEnum


class Verdict(StrEnum):
    ADMITTED = "admitted"
    REJECTED = "rejected"
    ESCALATED = "escalated"
    ABSTAINED = "abstained"

    @property
    def exit_code(self) -> int:
        return {"admitted": 0, "rejected": 1, "escalated": 3, "abstained": 4}[self.value]


@dataclass(frozen=True)
class Reason:
    """A stable code for programs, and a sentence for people. The docs list every code."""

    code: str
    message: str
