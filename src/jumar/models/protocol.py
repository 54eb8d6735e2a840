"""The protocol of a model: a query in, a completion out."""

from collections.abc import Mapping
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
