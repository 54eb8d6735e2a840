"""Wraps a domain that a user wrote, whose code may fail or quote a secret."""

import inspect
import traceback
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from jumar.errors import Abstention, JumarError
from jumar.evolve.domains import Domain, Exporting, Gold, Grade, Observation, Task
from jumar.evolve.domains.base import redacted_tools
from jumar.guest import Tool, ToolError, Tools
from jumar.models.protocol import Model
from jumar.text import redact
from jumar.verdict import Reason


@contextmanager
def guard(what: str, code: str = "domain-failed", kind: type[JumarError] = Abstention) -> Iterator[None]:
    """Turn an exception of the user's code into a redacted error of Jumar's, which begins with `what`."""
    try:
        yield
    except ToolError:
        raise
    except JumarError as error:
        error.reason = Reason(error.reason.code, redact(error.reason.message))
        raise error from None
    except (Exception, SystemExit) as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        place = "" if isinstance(error, SyntaxError) else f" ({frame.filename}, line {frame.lineno})"
        raise kind(code, redact(f"{what}: {type(error).__name__}: {error}{place}")) from None


class GuardedDomain:
    """A `Domain` whose text is redacted, and whose exceptions make the run abstain and blame no harness."""

    def __init__(self, domain: Domain) -> None:
        self._domain, self.name, self.tasks = domain, domain.name, domain.tasks
        self._failed = f"The domain {self.name} failed"
        if isinstance(domain, Exporting):
            self.predictions = guard(self._failed)(domain.predictions)

    @property
    def hidden(self) -> Sequence[Path]:
        with guard(self._failed):
            return self._domain.hidden

    @property
    def guide(self) -> str:
        with guard(self._failed):
            return redact(self._domain.guide)

    @property
    def starters(self) -> Mapping[str, str]:
        with guard(self._failed):
            return {name: redact(source) for name, source in self._domain.starters.items()}

    @contextmanager
    def tools(self, task: Task) -> Iterator[Tools]:
        stack = ExitStack()
        try:
            with guard(self._failed):
                tools = dict(stack.enter_context(self._domain.tools(task)))
            yield redacted_tools({name: partial(self._call, name, tool) for name, tool in tools.items()})
        finally:
            with guard(self._failed):
                stack.close()

    def _call(self, name: str, tool: Tool, /, *args: Any, **kwargs: Any) -> object:
        with guard(self._failed):
            try:
                inspect.signature(tool).bind(*args, **kwargs)
            except TypeError as mismatch:  # the harness is at fault, and not the domain
                raise ToolError(f"{name}: {mismatch}") from None
            return tool(*args, **kwargs)

    def observe(self, task: Task, answer: str, model: Model | None = None) -> Observation:
        with guard(self._failed):
            return self._domain.observe(task, answer, model)

    def gold(self) -> Gold | None:
        with guard(self._failed):
            gold = self._domain.gold()
        return None if gold is None else _GuardedGold(gold, self._failed)

    def close(self) -> None:
        with guard(self._failed):
            self._domain.close()


@dataclass(frozen=True)
class _GuardedGold:
    gold: Gold
    failed: str

    def grade(self, task: Task, answer: str) -> Grade:
        with guard(self.failed):
            return self.gold.grade(task, answer)

    def reference(self, task: Task) -> str | None:
        with guard(self.failed):
            return self.gold.reference(task)
