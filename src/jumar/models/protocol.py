"""The protocol of a model: a query in, a completion out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from jumar.models.replies import without_thoughts
from jumar.usage import Usage


@dataclass(frozen=True)
class Query:
    prompt: str
    system: str = ""
    temperature: float = 0.0
    max_tokens: int | None = None
    schema: Mapping[str, Any] | None = None  # JSON Schema of the reply; a server may ignore it
    sample: str = ""  # queries that differ only in this get separate replies
    earlier: Sequence[tuple[str, str]] = ()  # the role and text of each message before `prompt`
    stop: Sequence[str] = ()  # a server may ignore these
    cut_at: int | None = None  # a limit in tokens that, unlike `max_tokens`, is never raised

    @property
    def messages(self) -> list[dict[str, str]]:
        """The conversation, without the system prompt."""
        return [{"role": role, "content": text} for role, text in [*self.earlier, ("user", self.prompt)]]

    @property
    def transcript(self) -> str:
        """The conversation as one prompt, for a model that takes no messages."""
        turns = (f"{message['role'].title()}: {message['content']}" for message in self.messages)
        return "\n\n".join(turns) if self.earlier else self.prompt


@dataclass(frozen=True)
class Completion:
    text: str
    usage: Usage  # what the reply cost when it was made
    cached: bool = False
    truncated: bool = False
    refusal: str = ""  # what the server says, if the model or a filter declined to answer

    @property
    def has_answer(self) -> bool:
        """Whether the text holds more than the model's reasoning."""
        return bool(without_thoughts(self.text).strip())


class Model(Protocol):
    """A language model. Threads may share it. It raises `Abstention` if its endpoint fails."""

    @property
    def name(self) -> str: ...

    @property
    def context_tokens(self) -> int: ...

    def complete(self, query: Query) -> Completion: ...


class Wrapper:
    """A base for models that wrap another model's `complete`."""

    model: Model

    @property
    def name(self) -> str:
        return self.model.name

    @property
    def context_tokens(self) -> int:
        return self.model.context_tokens
