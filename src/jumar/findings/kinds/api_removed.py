"""`api-removed`: a public name is gone, or its signature accepts less, and nobody asked for that."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from jumar.findings.api import Api
from jumar.findings.api.losses import Loss
from jumar.findings.experiments import OutOfTime
from jumar.findings.finding import Code, Finding
from jumar.findings.investigation import Investigation
from jumar.text import count, some

MAX_FINDINGS = 5  # for one file; the rest are counted

_CHANGING = re.compile(
    r"\b(remov|delet|drop|renam|replac|chang|reorder|swap|requir|deprecat|signature)",
    re.IGNORECASE,
)


def find(case: Investigation) -> Iterator[Finding]:
    """Yield a finding for each loss that neither the goal nor a failing test asks for.

    One that the goal asks for is still listed, since the author of a pull request writes its goal.
    """

    def check_time() -> None:
        if case.experiments.seconds_left <= 0:
            raise OutOfTime

    api = Api(case.patch, check_time)
    by_file, asked_for = defaultdict(list), []
    for loss in api.losses():
        if is_asked_for(loss, case.policy.goal):
            asked_for.append(loss)
        elif not _is_renamed(loss, case):
            by_file[loss.path].append(loss)
    for losses in by_file.values():
        for loss in _summarised(losses):
            yield case.finding(
                Code.API_REMOVED, loss.path, loss.line, loss.message, grave=True, example=loss.example
            )
    for loss in _summarised(asked_for):
        case.not_checked.append(f"{loss.path}:{loss.line}: {loss.message} The goal allows that by naming it.")
    if api.unread:
        case.not_checked.append(f"The public names in {some(sorted(api.unread))} could not be read.")


def is_asked_for(loss: Loss, goal: str) -> bool:
    """Return whether the goal names what is lost, or names its function or module and asks for a change."""
    lost, around = (loss.parameter, loss.name) if loss.parameter else (loss.name, loss.module)
    if _CHANGING.search(goal):
        return any(_names(_folded(goal), _folded(name)) for name in (lost, around))
    return _names(goal, lost)


def _is_renamed(loss: Loss, case: Investigation) -> bool:
    """Return whether a failing test uses its new name. Tests are run only if it has one."""
    return any(
        _names(source.decode(errors="replace"), name)
        for name in loss.renamed_to
        for source in case.proof_sources.values()
    )


def _names(text: str, name: str) -> bool:
    return name not in ("", "a") and bool(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text))


def _folded(text: str) -> str:
    """Return the text in a form in which MRUCache and mru_cache are one word."""
    return text.lower().replace("_", "")


def _summarised(losses: Iterable[Loss]) -> list[Loss]:
    """Return one loss for each name, and a count in the place of those past the limit."""
    first: dict[tuple[int, str], Loss] = {}
    for loss in losses:
        first.setdefault((loss.line, loss.name), loss)
    distinct = sorted(first.values(), key=lambda loss: loss.line)
    shown, rest = distinct[:MAX_FINDINGS], distinct[MAX_FINDINGS:]
    if len(rest) < 2:
        return distinct
    names = some([loss.name for loss in rest])
    message = f"{count(len(rest), 'more public name')} are gone or accept less: {names}."
    return [*shown, rest[0]._replace(message=message)]
