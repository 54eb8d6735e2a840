"""What every agent offers: it works in a workspace, and answers with a typed action."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Literal, Protocol

from pydantic import BaseModel, ConfigDict, Field

from jumar.usage import Usage
from jumar.workspace.execution import ExecutionEnvironment

Role = Literal["repair", "developer", "proposer", "judge"]


class _Action(BaseModel):
    model_config = ConfigDict(frozen=True)

    reason: str = ""


class Keep(_Action):
    """Leave the tree as it was given. Any change in the workspace is dropped."""

    action: Literal["keep"] = "keep"


class Patch(_Action):
    """The workspace is the candidate."""

    action: Literal["patch"] = "patch"


class Escalate(_Action):
    """A person is needed; `reason` is the question."""

    action: Literal["escalate"] = "escalate"


class Choose(_Action):
    """A judge's answer."""

    action: Literal["choose"] = "choose"
    candidate: str
    claimed_score: float | None = None


class Unparsed(_Action):
    """No usable answer: garbage, a crash or a hang. It is recorded, and changes nothing."""

    action: Literal["unparsed"] = "unparsed"


Action = Annotated[Keep | Patch | Escalate | Choose | Unparsed, Field(discriminator="action")]


@dataclass(frozen=True)
class Request:
    run: str
    role: Role
    revision: int  # counts the run's calls from 1; with `run` it names this call, after a resume too
    prompt: str
    focus: Sequence[str] = ()  # files that matter most, first to last, for an agent that must be shown them
    editable: Sequence[str] | None = None  # the only paths that it may write, where the role has such a limit
    progress: Callable[[str], None] = lambda line: None


@dataclass(frozen=True)
class Reply:
    action: Action | None  # None: no answer, so a changed workspace is Patch and an unchanged one is Keep
    usage: Usage = Usage(calls=1)  # noqa: RUF009 (frozen)
    transcript: str = ""
    failure: str = ""  # how the agent's program crashed or hung, where it did


class Agent(Protocol):
    """Safe to call from many threads. A failed login or a spent quota raises `Abstention`."""

    @property
    def name(self) -> str: ...

    def call(self, request: Request, environment: ExecutionEnvironment) -> Reply: ...
