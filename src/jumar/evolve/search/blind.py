"""Shows a judge the answers to unseen tasks without their authors, and reads which of them it marked."""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from string import ascii_lowercase

from jumar.evolve.answers import answer_text
from jumar.evolve.domains import ProxyStatus, Task
from jumar.evolve.domains.layout import is_blank
from jumar.evolve.harness.traces import Trace
from jumar.evolve.search.margin import Merits
from jumar.text import redact

NONE = "none"  # what a judge answers when it marks nothing


@dataclass(frozen=True)
class Case:
    """One task, with the incumbent's and the finalists' traces."""

    task: Task
    replayed: bool
    traces: Mapping[str, Trace]  # the incumbent first
    by_effect: bool  # answers that behave alike are one answer, whatever their text

    @cached_property
    def groups(self) -> list[list[str]]:
        """The harnesses that answered, grouped by answer, in an order that only the answers decide."""
        groups: defaultdict[str, list[str]] = defaultdict(list)
        for name in sorted(self.traces, key=lambda name: _digest(self.task.id, self.traces[name].answer)):
            if (trace := self.traces[name]).answer is not None:
                groups[(self.by_effect and trace.fingerprint) or trace.answer.strip()].append(name)
        return list(groups.values())

    @property
    def differs(self) -> bool:
        return any(len(group) < len(self.traces) for group in self.groups)

    def answers(self, number: int) -> dict[str, list[str]]:
        """Return the harnesses behind each answer, by the answer's id, such as `3b`."""
        return {f"{number}{_letters(place)}": group for place, group in enumerate(self.groups)}


def unshown_fields(tasks: Sequence[Task]) -> dict[tuple[str, str], list[str]]:
    """Return each field that is not shown with its task, such as a schema, and the tasks that have it."""
    found: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    for task in tasks:
        for name, value in task.fields.items():
            forms = answer_text(value), json.dumps(value, ensure_ascii=False)
            if not is_blank(value) and not any(form in task.for_agents for form in forms):
                found[name, redact(forms[0])].append(task.id)
    return found


def marked(answer: str, cases: Mapping[int, Case]) -> list[Merits]:
    """Return each case's merits, from the ids that a judge listed. Raise KeyError for an unknown one."""
    answers = {number: case.answers(number) for number, case in cases.items()}
    ids = set(re.findall(r"\w+", answer.lower())) - {NONE}
    if unknown := ids.difference(*answers.values()):
        raise KeyError(min(unknown))
    return [{name: 1 for id in ids & own.keys() for name in own[id]} for own in answers.values()]


def presumed(name: str, cases: Sequence[Case]) -> list[Merits]:
    """Return each case's merits, where a judge named one harness.

    It wins where its answer works and behaves otherwise than the incumbent's. It loses where it gives no
    answer, or fails more proxies.
    """

    def merits(case: Case) -> Merits:
        ours, theirs = case.traces[name], next(iter(case.traces.values()))
        if _health(ours) < _health(theirs):
            return {other: 1 for other in case.traces if other != name}
        works = ours.fingerprint is not None or _health(ours) == 0
        differs = (ours.fingerprint or ours.answer) != (theirs.fingerprint or theirs.answer)
        return {name: 1} if works and differs else {}

    return list(map(merits, cases))


def _health(trace: Trace) -> float:
    if trace.answer is None:
        return float("-inf")
    return -sum(proxy.finding is ProxyStatus.FAILED for proxy in trace.proxies)


def _letters(place: int) -> str:
    before, last = divmod(place, len(ascii_lowercase))
    return (_letters(before - 1) if before else "") + ascii_lowercase[last]


def _digest(*parts: object) -> bytes:
    return hashlib.sha256(ascii(parts).encode()).digest()
