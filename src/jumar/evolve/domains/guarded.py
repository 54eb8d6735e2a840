"""Wraps a domain that a user wrote, whose code may fail, or quote a secret or a masked value."""

import inspect
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from jumar.errors import Abstention, JumarError, UsageError
from jumar.evolve.answers import answer_text, answer_value
from jumar.evolve.domains import Domain, Exporting, Gold, Grade, Observation, Proxy, Source, Task
from jumar.evolve.domains.base import FileDomain, redacted_tools
from jumar.evolve.domains.layout import EVIDENCE, FIELD, MASK, Layout
from jumar.evolve.domains.masking import NO_MASK, Mask, Unmasked, is_masked, members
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
    """A `Domain` whose text is redacted, and whose exceptions make the run abstain and blame no harness.

    The user's code gets each task with its masked fields, and what it returns is masked again.
    """

    def __init__(self, domain: Domain, source: Source) -> None:
        self._domain, self.name = domain, domain.name
        self.notices = [redact(notice) for notice in getattr(domain, "notices", ())]
        self.gold_fields = getattr(domain, "gold_fields", ())
        self.tasks, self._unmasked = _masked(domain, source)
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
        stack, (task, mask) = ExitStack(), self._whole(task)
        try:
            with guard(self._failed):
                tools = dict(stack.enter_context(self._domain.tools(task)))
            yield redacted_tools(
                {name: partial(self._call, name, tool, mask) for name, tool in tools.items()}
            )
        finally:
            with guard(self._failed):
                stack.close()

    def _call(self, name: str, tool: Tool, mask: Mask, /, *args: Any, **kwargs: Any) -> object:
        with guard(self._failed):
            try:
                inspect.signature(tool).bind(*args, **kwargs)
            except TypeError as mismatch:  # the harness is at fault, and not the domain
                raise ToolError(f"{name}: {mismatch}") from None
            try:
                return mask.hide(tool(*args, **kwargs))
            except ToolError as error:
                raise ToolError(mask.text(str(error))) from None

    def _whole(self, task: Task) -> tuple[Task, Mask]:
        """Return the task with its real fields, and its mask. Its statement stays masked, for a model."""
        if found := self._unmasked.get(task.id):
            return replace(task, fields=found.fields), found.mask
        return task, NO_MASK

    def observe(self, task: Task, answer: str, model: Model | None = None) -> Observation:
        task, mask = self._whole(task)
        with guard(self._failed):
            seen = self._domain.observe(task, answer, model)
            proxies = [
                Proxy(mask.text(each.name), each.finding, mask.text(each.detail)) for each in seen.proxies
            ]
            return replace(seen, proxies=proxies, effect=mask.text(seen.effect))

    def gold(self) -> Gold | None:
        with guard(self._failed):
            gold = self._domain.gold()
        return None if gold is None else _GuardedGold(gold, self._failed, self._whole)

    def close(self) -> None:
        with guard(self._failed):
            self._domain.close()


@dataclass(frozen=True)
class _GuardedGold:
    gold: Gold
    failed: str
    whole: Callable[[Task], tuple[Task, Mask]]

    def grade(self, task: Task, answer: str) -> Grade:
        task, mask = self.whole(task)
        with guard(self.failed):
            grade = self.gold.grade(task, answer)
            return Grade(grade.correct, mask.text(grade.detail))

    def reference(self, task: Task) -> str | None:
        task, mask = self.whole(task)
        with guard(self.failed):
            if (reference := self.gold.reference(task)) is None or mask is NO_MASK:
                return reference
            return answer_text(mask.hide(answer_value(reference)))


def _masked(domain: Domain, source: Source) -> tuple[Sequence[Task], Mapping[str, Unmasked]]:
    """Return the tasks as a model may see them, and what the masks took from each."""
    if isinstance(domain, FileDomain):
        return domain.tasks, domain.unmasked
    for option in (name for name in source.options if name == EVIDENCE or name.startswith(FIELD)):
        problem = f"The domain {domain.name} reads its task file by itself"
        raise UsageError("bad-option", f"{problem}, so it has no option {option}.")
    names = Layout().with_options(source.options).masks
    for name in names if source.is_main else ():
        if not any(is_masked(name, place) for task in domain.tasks for place, _ in members(task.fields)):
            raise UsageError("bad-option", f"No task has the field {name!r}, which {MASK} names.")
    if not names:
        return domain.tasks, {}
    tasks, unmasked = [], {}
    for task in domain.tasks:
        mask = Mask(names, task.fields)
        tasks.append(
            Task(task.id, mask.text(task.statement), mask.fields(task.fields), mask.text(task.evidence))
        )
        unmasked[task.id] = Unmasked(task.fields, mask)
    return tasks, unmasked
