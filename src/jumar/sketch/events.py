"""What a sketch's runs record. The events about a sketch as a whole have its name as their subject."""

from pathlib import Path
from typing import Any, Literal, get_args

from pydantic import BaseModel, ConfigDict

from jumar.config import AgentSettings, ModelSettings, Settings
from jumar.sketch.cases.case import Case
from jumar.store import Event, Journal
from jumar.store.ledger import stored_as
from jumar.usage import Usage
from jumar.verdict import Reason

ADVANCE = "sketch"  # the stored name of `advance`; the other commands add their verb to it
ADOPT = f"{ADVANCE}-adopt"

AdviserRole = Literal["oracle", "reviewer", "auditor"]
Found = Literal["adopted", "outside"]  # the origins of a generation that Jumar did not write
Ruled = Literal["defect", "counterexample", "dismissed", "retired", "withdrawn"]
Origin = (
    Found
    | Ruled
    | Literal["drafted", "generated", "regenerated", "curated", "recorded", "relinked", "guarded"]
)


class Roles(BaseModel):
    """Who takes part. What a role sets is merged over the open run's settings, or else over `jumar.toml`."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    developer: AgentSettings | None = None
    reviewer: ModelSettings | None = None
    oracle: ModelSettings | None = None
    runtime: ModelSettings | None = None

    def over(self, fallback: "Roles") -> "Roles":
        """Return these roles, with those of `fallback` in place of any that is None."""
        return Roles(**{role: settings or getattr(fallback, role) for role, settings in self})

    @property
    def flags(self) -> dict[str, Settings | None]:
        """The roles, by the names of their tables in `jumar.toml`."""
        return {"agent" if role == "developer" else role: settings for role, settings in self}


class Session(Event):
    """`advance` starts or resumes."""

    type = "sketch.sitting"

    cases: Path | None  # the file that this session was given; the run keeps a copy
    concealed_roles: str = "{}"  # only from the first release: later ones record roles as overrides


class _AboutSketch(Event):
    sketch: str
    checkout: Path  # linked worktrees share one ledger

    @property
    def subject(self) -> str:
        return self.sketch


class Generation(_AboutSketch):
    """A state of the sketch's files in the work tree, and how it came about."""

    type = "sketch.generation"

    number: int
    origin: Origin
    tree: str  # of the sketch's files alone
    before: str | None  # likewise
    head: str | None  # the commit that was checked out
    changed: list[str] = []
    added: list[str] | None = None  # the clauses that it brought; the first release did not record them
    case: str | None = None
    counterexample: str | None = None  # its key
    by: str = ""


class Writing(_AboutSketch):
    """Jumar is about to write the files. After a crash, this tells its write from a hand edit."""

    type = "sketch.writing"

    generation: Generation


class CaseProposed(_AboutSketch):
    """A case for a later `advance`: raised outside it, postponed, or with its repairs spent."""

    type = "sketch.proposed"

    case: Case
    decision: str
    source: str
    alternatives: list[Any] = []
    spent_on: str | None = None  # the `spec_hash` under which its repairs ran out, and its decision holds


class Settled(_AboutSketch):
    """A failing case has been dealt with."""

    type = "sketch.settled"

    claim: str  # of the case as it came
    case: Case  # as corrected
    choice: Literal["defect", "counterexample", "dismiss", "covered"]
    wording: str  # the sketch's `spec_hash`
    proposal: str | None = None  # the decision that the case was proposed with
    in_files: bool = False  # the first release kept defects and dismissals in the ledger alone


class Withdrawn(_AboutSketch):
    """A person has taken back a ruling on a case."""

    type = "sketch.withdrawn"

    claims: list[str]
    decision: str | None = None  # where the ruling had not yet reached the sketch's files
    by: str


class AcceptedWithReview(Event):
    """A person approves a change of wording together with the outputs that it was shown with."""

    type = "sketch.accepted"

    decision: str

    @property
    def subject(self) -> str:
        return self.decision


class ApprovedInAdvance(Event):
    """With a counterexample, a person approves any change that adds only its rule and its output."""

    type = "sketch.approved-in-advance"

    decision: str

    @property
    def subject(self) -> str:
        return self.decision


class Covered(Event):
    """Cases that passed when they were revealed. The Developer never sees them."""

    type = "sketch.covered"

    tree: str
    cases: list[str]


class CycleOpened(Event):
    type = "sketch.cycle-opened"

    number: int
    base: str
    start: str | None = None  # `base` with the known cases that are yet to be written
    first_revision: int
    case: Case | None  # None where there is no projection yet
    proposal: CaseProposed | None = None


class CycleClosed(Event):
    type = "sketch.cycle-closed"

    number: int
    why: Literal["accepted", "dismissed", "covered", "lapsed", "spent", "postponed", "withdrawn"]


class Attempt(Event):
    """What became of one call of the Developer."""

    type = "sketch.attempt"

    sketch: str
    revision: int
    tree: str | None = None  # the candidate, where it reached the gate
    failed: list[str] = []  # the cases that it failed there
    rejection: Reason | None = stored_as("setback", None)  # None if it was accepted

    @property
    def subject(self) -> str:
        return self.sketch


class WorkspaceGiven(Event):
    """The files of one call of the Developer. They stay the same while the rest of the project changes."""

    type = "sketch.workspace-given"

    about: str  # the call, and the sketch's own files in it
    tree: str

    @property
    def subject(self) -> str:
        return self.about


class ProjectChecked(Event):
    """The project's checks ran on a tree with new code."""

    type = "sketch.project-checked"

    about: str  # the trees before and after, and the checks
    problem: str = ""  # what passed before and now does not
    not_run: str = ""  # why the checks show less than they should

    @property
    def subject(self) -> str:
        return self.about


class Requested(Event):
    """`regenerate`, `holes` or `adopt` starts or goes on. `jumar resume` gives it these arguments again."""

    type = "sketch.requested"

    cases: Path | None = None
    options: dict[str, Any] = {}


class Consulted(Event):
    """A model gave advice, which decides nothing."""

    type = "sketch.consulted"

    role: AdviserRole
    about: str
    model: str
    opinion: dict[str, Any] | None  # None where the reply could not be read
    usage: Usage

    @property
    def subject(self) -> str:
        return self.about


def open_cycle(journal: Journal) -> CycleOpened | None:
    last = journal.last(CycleOpened, CycleClosed)
    return last if isinstance(last, CycleOpened) else None


def not_checked(journal: Journal) -> str:
    """Return why the project's checks did not run on the run's last code, or an empty string."""
    checked = journal.last(ProjectChecked)
    return f"the project's tests: {checked.not_run}" if checked and checked.not_run else ""


def written_by(journal: Journal) -> list[Generation]:
    """Return the generations that a run made, without those that it only found in the work tree."""
    return [each for each in journal.read(Generation) if each.origin not in get_args(Found)]
