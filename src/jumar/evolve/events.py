"""The events of an evolution. Batches, rounds and branches count from 1."""

from pathlib import Path
from typing import Literal

from jumar.config import Caps
from jumar.evolve.domains import Mark
from jumar.evolve.harness.files import Changes, Surroundings
from jumar.evolve.plan import Estimate
from jumar.evolve.scoring.policy import Metrics, Ruling
from jumar.evolve.search.margin import Comparison
from jumar.guest import Harness
from jumar.store import Event
from jumar.store.ledger import stored_as
from jumar.usage import Usage

START = "h0"  # the starting harness, which is the baseline
RIVAL = "against"  # the second harness of `evolve score`

Role = Literal["repair", "exploration", "audit"]
GoldPurpose = Literal["measurement", "rollback", "score", "proxies", "learning"]
Marks = list[Mark | None]  # one for each task; None where it has no usable gold


class EvolveBegan(Event):
    type = "evolve.began"

    source: str  # of the starting harness
    tasks_digest: str
    estimate: Estimate | None = None
    surroundings: Surroundings = Surroundings()
    origin: Path | None = None  # the user's file or folder that it was read from
    left_out: list[str] = []  # what else that folder has, in whose place no proposer may put a file
    contents: list[str] = []  # of an evolution: a digest of each task in each of its files

    @property
    def harness(self) -> Harness:
        return self.surroundings.around(self.source)


class RivalNamed(Event):
    """The harness that `evolve score` compares the first with."""

    type = "evolve.rival"

    source: str
    surroundings: Surroundings


class CapsChanged(Event):
    """Only from the first release: later ones record new caps as overrides."""

    type = "evolve.caps-changed"

    caps: Caps


class InBatch(Event):
    batch: int

    @property
    def subject(self) -> str:
        return f"batch-{self.batch}"


class BatchOpened(InBatch):
    type = "evolve.batch-opened"

    incumbent: str
    tasks: dict[str, str]  # id: statement
    attempt: int = 1  # a rollback makes a batch that has no winner yet begin again


class Evaluated(Event):
    """The traces are in a file, which the hash binds to the ledger."""

    type = "evolve.evaluated"

    file: str  # from the run's folder
    sha256: str
    candidate: str
    tasks: int
    faults: int

    @property
    def subject(self) -> str:
        return self.file


class HarnessProposed(InBatch):
    type = "evolve.proposed"

    round: int
    branch: int
    role: Role
    parent: str
    revision: int  # of the agent's last call for it
    outcome: Literal["child", "unchanged", "refused", "failed"]
    candidate: str | None = None  # a refused harness has an id too, so that it can be looked at
    source: str = ""
    changes: Changes = {}  # how a folder's other files differ from the starting harness's
    reason: str = ""  # the proposer's, or why it was refused or failed
    notes: str = ""  # the branch's, as they stand after this proposal
    trials: int = 0

    @property
    def subject(self) -> str:
        return f"call-{self.revision}"


class AgentFailed(InBatch):
    """Every proposal of the first batch crashed. A resume asks for them anew."""

    type = "evolve.agent-failed"

    last_revision: int


class Committed(InBatch):
    type = "evolve.committed"

    pool: list[str]  # the incumbent first
    candidate: str
    outcome: Literal["chosen", "kept", "unopposed", "judge-failed"]
    reason: str
    claimed_score: float | None = None
    probes: list[str]
    last_revision: int
    comparison: Comparison | None = None  # on the unseen tasks, if the run has them


class Reviewed(InBatch):
    type = "evolve.reviewed"

    ruling: Ruling
    why: str
    metrics: Metrics = stored_as("standing")
    harness: str  # what goes on to the next batch
    good: str  # the last good harness, which a rollback goes to


class GoldRead(InBatch):
    type = "evolve.gold-read"

    purpose: GoldPurpose


class Labelled(Event):
    """The marks that the search was given for one file of traces, in a run that learns from labels."""

    type = "evolve.labelled"

    file: str
    marks: Marks

    @property
    def subject(self) -> str:
        return self.file


class Leak(Event):
    """These held-out tasks repeat a task of the stream, or have its gold."""

    type = "evolve.leak"

    tasks: list[str]

    @property
    def subject(self) -> str:
        return "leak"


class BatchMeasured(InBatch):
    type = "evolve.measured"

    marks: dict[str, Marks]  # by candidate: the pool and the baseline
    best_of_n: Marks | None = None
    draws: int | None = None
    repeats: list[str] = []  # the tasks that an earlier batch had too, and that are therefore not new


class BatchClosed(InBatch):
    """A batch is done. The fields are what the whole run had spent by then."""

    type = "evolve.batch-closed"

    solver: Usage
    agent: Usage
    seconds: float
    calls: dict[str, int] = {}  # but this: the solver calls of each candidate on the batch's own tasks


class ChangeMade(Event):
    """What `jumar apply` would do to the user's harness, as of one ending of the run."""

    type = "evolve.change"

    folder: Path  # of both trees; from the project's root, unless it is outside
    before: str
    after: str


class RolledBack(Event):
    type = "evolve.rolled-back"

    harness: str
    by: str
    last_revision: int = 0  # of the agent's calls until then
