"""What `jumar evolve` prints."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from rich.console import RenderableType
from rich.text import Text

from jumar.cli.screen import facts, plain, table
from jumar.evolve.events import (
    BatchMeasured,
    BatchOpened,
    Committed,
    EvolveBegan,
    HarnessProposed,
    Leak,
    Reviewed,
)
from jumar.evolve.history import Evolution
from jumar.evolve.plan import Estimate
from jumar.evolve.scores import ARMS, DIFFERENCES
from jumar.store.ledger import Event
from jumar.store.runs import Result
from jumar.text import count, some
from jumar.usage import cost

TOLD: list[type[Event]] = [
    EvolveBegan,
    BatchOpened,
    HarnessProposed,
    Committed,
    Reviewed,
    Leak,
    BatchMeasured,
]
LONGEST_REASON = 160
MOST_LOST_TASKS = 5


def estimate(found: Estimate) -> str:
    return (
        f"{count(found.tasks, 'task')} in {count(found.batches, 'batch', 'batches')}. At most "
        f"{count(found.agent_calls, 'agent call')}, and {found.solver_calls:,} solver calls if each harness "
        f"asks once a task ({found.most_solver_calls:,} if each spends its whole budget)."
    )


def describe(event: Event) -> Text | None:
    match event:
        case EvolveBegan(estimate=Estimate() as found):
            return plain(estimate(found))
        case Leak(tasks=tasks):
            shared = (
                f"{count(len(tasks), 'held-out task')} ({some(tasks)}) with the gold of a task in the stream"
            )
            return plain(f"  Warning: {shared}. They flatter the held-out score.", "yellow")
        case BatchOpened():
            return plain(
                f"Batch {event.batch}: {count(len(event.tasks), 'task')}, from {event.incumbent}", "bold"
            )
        case HarnessProposed():
            return _proposal(event)
        case Committed():
            return _commit(event)
        case Reviewed(ruling=ruling) if ruling == "rolled-back" or event.standing.score is not None:
            what = (
                f"rolled back to {event.harness}" if ruling == "rolled-back" else f"{event.harness} {ruling}"
            )
            return plain(f"  policy: {what}. {event.why}", "" if ruling == "promoted" else "yellow")
        case BatchMeasured(marks=marks):
            scores = (f"{name} {own.count(True)}/{len(own) - own.count(None)}" for name, own in marks.items())
            return plain(f"  gold, after the commit: {', '.join(scores)}", "dim")
    return None


def summary(result: Result) -> Iterator[RenderableType]:
    details = result.details
    if details.get("scores"):
        yield from ("", score_table(details["scores"]), "")
    if proxies := details.get("proxies"):
        rows = ([name, *found.values()] for name, found in proxies.items())
        yield from ("", table(["proxy", "passed", "failed", "unchecked"], rows), "")
    yield facts(
        [
            ("Share", _share(details["share"]) if "share" in details else ""),
            ("Ungraded", (details.get("ungraded") and f"{details['ungraded']:,} without usable gold") or ""),
            ("Lost", _lost(details.get("tasks", []))),
            *(
                (name.capitalize(), details.get(name, ""))
                for name in ("harness", "folder", "traces", "predictions")
            ),
            (
                "Labels",
                "held-out labels decided rollbacks" if details.get("labels_used_for_rollback") else "",
            ),
            (
                "Sandbox",
                "gold and the network were not hidden" if details.get("sandbox") == "process" else "",
            ),
            ("Cost", cost(result.usage, result.seconds)),
            ("Receipt", str(result.receipt or "")),
            ("Run", result.run),
        ]
    )


def story(past: Evolution, state: str, scores: dict[str, Any] | None) -> Iterator[RenderableType]:
    for batch in past.batches:
        events = [batch.opened, *batch.proposals, batch.committed, batch.reviewed, batch.measured]
        yield from (line for event in events if event and (line := describe(event)))
    yield from (f"{rollback.by} rolled back to {rollback.harness}." for rollback in past.rollbacks)
    yield from ("", score_table(scores), "") if scores else ("",)
    yield facts(
        [
            ("In force", " > ".join(past.lineage(past.harness))),
            ("Versions", ", ".join(past.versions)),
            ("Harness", str(past.harness_file)),
            ("Run", f"{past.run}, {state}"),
        ]
    )


def score_table(scores: dict[str, Any]) -> RenderableType:
    shown = [name for name in ARMS if name in scores]
    if scores["chosen"] == scores["committed"]:
        shown.remove("chosen")
    rows = [
        [name, f"{scores[name]['correct']}/{scores[name]['total']}", _share(scores[name]), ARMS[name]]
        for name in shown
    ]
    for name, (ours, theirs) in DIFFERENCES.items():
        if found := scores.get(name):
            points = [f"{100 * found[part]:+.0f}" for part in ("estimate", "low", "high")]
            rows.append([name, "", "{} ({} to {})".format(*points), f"{ours} less {theirs}"])
    return table(["", "right", "with 95% interval", ""], rows)


def _share(found: dict[str, float]) -> str:
    return f"{found['estimate']:.0%} ({found['low']:.0%} to {found['high']:.0%})"


def _proposal(event: HarnessProposed) -> Text:
    what, style = {
        "child": (f"{event.parent} > {event.candidate}", ""),
        "unchanged": ("no change", "dim"),
        "refused": (f"{event.candidate or 'its harness'} is refused", "yellow"),
        "failed": ("no usable answer", "yellow"),
    }[event.outcome]
    return plain(f"  round {event.round}, {event.role}: {what}. {_line(event.reason)}".rstrip(), style)


def _commit(event: Committed) -> Text:
    what, style = {
        "chosen": (f"chose {event.candidate}", "green"),
        "kept": (f"kept {event.candidate}", ""),
        "unopposed": (f"not needed, so {event.candidate} stays", "dim"),
        "judge-failed": (f"failed, so {event.candidate} stays", "yellow"),
    }[event.outcome]
    probes = f" after {count(len(event.probes), 'probe')}" if event.probes else ""
    return plain(f"  judge: {what}{probes}. {_line(event.reason)}".rstrip(), style)


def _lost(tasks: list[dict[str, Any]]) -> list[str]:
    faults = Counter((task["fault"], task["error"].rpartition("\n")[2]) for task in tasks if task["fault"])
    commonest = faults.most_common(MOST_LOST_TASKS)
    return [f"{count(number, 'task')} ({fault}): {_line(error)}" for (fault, error), number in commonest]


def _line(text: str) -> str:
    line, half = " ".join(text.split()), LONGEST_REASON // 2
    return line if len(line) <= LONGEST_REASON else f"{line[:half]} … {line[-half:]}"
