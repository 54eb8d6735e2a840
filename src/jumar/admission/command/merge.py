"""Merges the invocations of one check into one report, with ids that are distinct and stable."""

import re
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta

from jumar.admission.results import RunnerReport, distinct
from jumar.runners import RUNNERS
from jumar.runners.invocation import FAILED, Invocation
from jumar.text import clip

Rewrite = Callable[[str], str]
MAX_FAILURE = 4_000
MAX_EXPLAINED = 200  # failures whose text is kept

_CLOCK = re.compile(
    r"(?<!\d)(?:(?P<day>\d{4}-\d\d-\d\d)[T _]\d\d:\d\d(?::\d\d(?:\.\d+)?)?"
    r"|(?P<epoch>[12]\d{9})(?:\.\d+|(?:\d{3})*))(?!\d)"
)


def merge(invocations: Sequence[Invocation], normalize: Rewrite, sanitize: Rewrite) -> RunnerReport:
    """Return one report. `normalize` is applied to ids, and `sanitize` to the output of failures."""
    cases = [case for invocation in invocations for case in invocation.cases.values()]
    ids = distinct(stable_ids([case.id for case in cases], normalize))
    broken = {normalize(prefix): text for each in invocations for prefix, text in each.broken.items()}
    failed = {test: case.text for test, case in zip(ids, cases, strict=True) if case.outcome is FAILED}
    explained = list((broken | failed).items())[:MAX_EXPLAINED]
    return RunnerReport(
        runner=", ".join(dict.fromkeys(invocation.runner for invocation in invocations)),
        tests={test: case.outcome for test, case in zip(ids, cases, strict=True) if case.outcome},
        failures={test: clip(sanitize(text), MAX_FAILURE).strip() for test, text in explained},
        broken=sorted(broken),
        complete=not any(invocation.problem for invocation in invocations),
    )


def stable_ids(ids: Sequence[str], normalize: Rewrite) -> list[str]:
    """Return the ids without what differs between runs. For speed, all names are treated as one text."""
    lines = (test.replace("\n", "\\n").replace("\r", "\\r") for test in ids)
    parts = [line.partition("::") if "::" in line else ("", "", line) for line in lines]
    names = normalize("".join(f"<{name}>\n" for _, _, name in parts))
    names = _CLOCK.sub(_unless_fixed, names)
    for pattern, fixed in (pair for runner in RUNNERS for pair in runner.volatile_names.items()):
        names = re.sub(pattern, fixed, names)
    return [
        (path if path.isprintable() else ascii(path)[1:-1]) + joint + name[1:-1]
        for (path, joint, _), name in zip(parts, names.split("\n"), strict=False)
    ]


def _unless_fixed(found: re.Match[str]) -> str:
    """Replace a time within two days of now, which was read from the clock. Any other is a constant."""
    span = (datetime.now(UTC) + timedelta(days=days) for days in (-2, 2))
    first, last = (f"{time:%Y-%m-%d}" if found["day"] else f"{time.timestamp():.0f}" for time in span)
    return "<now>" if first <= (found["day"] or found["epoch"]) <= last else found[0]
