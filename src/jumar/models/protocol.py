"""What every model offers: text in, text out."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol

from jumar.usage import Usage


@dataclass(frozen=True)
class Query:
    prompt: str
    system: str = ""
    temperature: float = 0.0
    max_tokens: int | None = None
    schema: Mapping[str, Any] | None = None  # JSON Schema of the reply: a wish, so parse what comes
    sample: str = ""  # queries that differ only in this are separate draws, cached apart


@dataclass(frozen=True)
class Completion:
    text: str
    usage: Usage  # what the reply cost when it was made
    cached: bool = False
    truncated: bool = False


class Model(Protocol):
    """Safe to call from many threads. A fault of the endpoint raises `Abstention`."""

    @property
    def name(self) -> str: ...

    @property
    def context_tokens(self) -> int: ...

    def complete(self, query: Query) -> Completion: ...


class Wrapper:
    """The base of a model that adds something to another's `complete`."""

    model: Model

    @property
    def name(self) -> str:
        return self.model.name

    @property
    def context_tokens(self) -> int:
        return self.model.context_tokens
