"""The event of a study of history."""

from pydantic import BaseModel

from jumar.config import GoalKind
from jumar.findings.finding import Finding
from jumar.store import Event
from jumar.verdict import Reason, Verdict


class CommitVerdict(BaseModel):
    """What `jumar run` would have said of one commit."""

    commit: str
    subject: str
    kind: GoalKind | None  # as the message gives it
    verdict: Verdict
    reason: Reason
    findings: list[Finding] = []
    changed: list[str] = []
    calls: int = 0  # of the agent
    wasted_calls: int = 0
    run: str | None = None  # for `jumar log` and `jumar diff`


class CommitReplayed(Event):
    type = "study.replayed"

    result: CommitVerdict
    number: int
    of: int

    @property
    def subject(self) -> str:
        return self.result.commit
