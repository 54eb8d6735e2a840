"""The protocol of an agent: it edits a workspace, and answers with a typed action."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Literal, Protocol

from pydantic import BaseModel, ConfigDict, Field, field_validator

from jumar.config import CheckSettings
from jumar.usage import Usage
from jumar.workspace.execution import ExecutionEnvironment

Role = Literal["repair", "challenger", "developer", "proposer", "judge"]


def call_name(revision: int, role: Role) -> str:
    """Return what tells a call from the others of its run."""
    return f"{role}-{revision}" if role == "challenger" else str(revision)


class _Action(BaseModel):
    model_config = ConfigDict(frozen=True)

    reason: str = ""


class Keep(_Action):
    """Leave the tree as it was given. Any change in the workspace is dropped."""

    action: Literal["keep"] = "keep"


class Patch(_Action):
    """Take the edited workspace as the candidate."""

    action: Literal["patch"] = "patch"


class Escalate(_Action):
    """Ask a person the question in `reason`. A repair keeps the edits so far."""

    action: Literal["escalate"] = "escalate"


class Choose(_Action):
    """Choose a candidate, as a judge does."""

    action: Literal["choose"] = "choose"
    candidate: str
    claimed_score: float | None = None

    @field_validator("candidate", mode="before")
    @classmethod
    def _joined(cls, given: object) -> object:
        """A judge that is asked for several ids may well give them as a list."""
        if isinstance(given, list) and all(isinstance(each, str) for each in given):
            return " ".join(given)
        return given


class Unparsed(_Action):
    """The agent gave no usable answer, crashed or hung. The call is recorded, and changes nothing."""

    action: Literal["unparsed"] = "unparsed"


Action = Annotated[Keep | Patch | Escalate | Choose | Unparsed, Field(discriminator="action")]


@dataclass(frozen=True)
class Request:
    run: str
    role: Role
    revision: int  # counts the run's calls from 1, and a challenger's apart
    prompt: str
    focus: Sequence[str] = ()  # the most relevant files, best first
    editable: Sequence[str] | None = None  # the only paths that it may write; None allows all
    progress: Callable[[str], None] = lambda line: None
    may_keep: bool = False  # the prompt offers to change nothing, so a person who does that has answered
    charge: Callable[[Usage], None] = lambda more: None  # takes usage as it grows, in case no reply follows
    attempt: int | None = None  # its number, in a run with `--attempts`
    checks: Sequence[CheckSettings] = ()  # those of the run that the agent may see

    def continued(self) -> "Request":
        """Return the request for another try, whose workspace holds what an interrupted one left."""
        note = (
            "# Unfinished work\n\n"
            "An earlier try at this task was interrupted, and its edits are in the files. "
            "They may be incomplete, and anything said above about the files dates from before them. "
            "Review them, and go on from there."
        )
        return self if note in self.prompt else replace(self, prompt=f"{self.prompt.rstrip()}\n\n{note}\n")


@dataclass(frozen=True)
class Reply:
    action: Action | None  # None: no answer, so a changed workspace is Patch and an unchanged one is Keep
    usage: Usage = Usage(calls=1)  # noqa: RUF009 (frozen)
    transcript: str = ""
    failure: str = ""  # how the agent's program crashed or hung, where it did
    login: str = ""  # which of its logins a CLI used, where that is known


class Agent(Protocol):
    """An agent. Threads may share it. It raises `Abstention` for a failed login or a spent quota."""

    @property
    def name(self) -> str: ...

    def call(self, request: Request, environment: ExecutionEnvironment) -> Reply: ...
