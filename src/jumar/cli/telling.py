"""How a run is told: line by line as it goes, and in sum at its end."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from rich.text import Text

from jumar.cli.screen import facts, plain
from jumar.store.inbox import Decided, Raised
from jumar.store.ledger import Event
from jumar.store.runs import Result, Run, RunStarted
from jumar.text import count, some
from jumar.usage import cost
from jumar.verdict import Verdict

if TYPE_CHECKING:
    from jumar.project import Project
    from jumar.repair.delivery import Applied
    from jumar.repair.steps import Step

_MOST_FILES = 12


def told(method: str) -> list[type[Event]]:
    """The events that the log of such a run shows."""
    from jumar.admission.evidence import Evidence
    from jumar.agents.calls import AgentCalled
    from jumar.repair.steps import Refuted, Step

    if method.startswith("evolve"):
        from jumar.cli.evolve.screen import TOLD

        return [RunStarted, *TOLD, Result]
    if method.startswith("sketch"):
        from jumar.cli.sketch import telling

        return [RunStarted, *telling.TOLD, Raised, Decided, Result]
    if _is_study(method):
        from jumar.cli.study.telling import TOLD as STUDIED

        return [RunStarted, *STUDIED, Result]
    return [RunStarted, AgentCalled, Step, Evidence, Refuted, Raised, Decided, Result]


def describe(event: Event) -> Text | None:
    from jumar.admission.evidence import Evidence
    from jumar.agents.calls import AgentCalled
    from jumar.repair.steps import Refuted, Step

    if event.type.startswith("evolve."):
        from jumar.cli.evolve import screen

        return screen.describe(event)
    if event.type.startswith("sketch."):
        from jumar.cli.sketch import telling

        return telling.describe(event)
    if event.type.startswith("study."):
        from jumar.cli.study import telling as study

        return study.describe(event)
    match event:
        case RunStarted():
            return plain(event.goal.strip().partition("\n")[0], "bold")
        case AgentCalled(revision=1):
            return _row("agent", plain(event.agent.partition("\n")[0][:80], "dim"))
        case Step():
            return _step(event)
        case Evidence(certifying=True):
            tallies = (f"{r.name} {'passes' if r.passed else 'fails'}" for r in event.results)
            return _row("certify", plain(f"tree {event.tree[:10]}, afresh: {', '.join(tallies)}", "dim"))
        case Refuted():
            return _row(
                "refuted", plain(f"{event.tree[:10]} is no checkpoint. {event.reason.message}", "red")
            )
        case Raised():
            return _row("asks", plain(f"{event.kind} {event.id}", "yellow"))
        case Decided():
            return _row("decided", plain(f"{event.choice}, by {event.by}"))
    return None


def summary(project: "Project", run: Run, result: Result) -> list[Text]:
    if run.started.method.startswith("evolve"):
        from jumar.cli.evolve import screen

        return list(screen.summary(result))
    if run.started.method.startswith("sketch"):
        from jumar.cli.sketch import telling

        return telling.summary(result)
    if _is_study(run.started.method):
        from jumar.cli.study import telling as study

        return study.summary(result)
    details = result.details
    changes = details.get("suite_changes", {})
    short = run.started.method == "run" and result.reason.code == "budget-spent"
    rows: list[tuple[str, str | list[str]]] = [
        ("Kept", ("the best checkpoint" if details.get("partial") else "the starting tree") if short else ""),
        ("Change", list(_files(project, details.get("start"), result.tree))),
        ("Evidence", [_check(check) for check in details.get("checks", [])]),
        (
            "Tree",
            f"{result.tree}" + (f", sandbox {details['sandbox']}" if "sandbox" in details else "")
            if result.tree
            else "",
        ),
        ("Suite", [*changes.get("edits", []), *changes.get("additions", [])][:_MOST_FILES]),
        ("Not checked", details.get("not_checked", [])),
        ("Risks", details.get("risks", [])),
        ("Cost", cost(result.usage, result.seconds)),
        ("Receipt", str(result.receipt or "")),
        ("Next", list(_next(project, run, result))),
    ]
    return [facts(rows)]


def applied(change: "Applied") -> list[str]:
    if not change.paths:
        return ["The change was made already; nothing was written."]
    where = f"branch {change.branch}" if change.branch else "the work tree"
    committed = f", as commit {change.commit[:10]}" if change.commit else ", uncommitted"
    lines = [f"Wrote {count(len(change.paths), 'file')} to {where}{committed}: {some(change.paths, 5)}."]
    if change.copies:
        lines.append(f"A git filter trims some of them, so the files as they were are in {change.copies}.")
    if not change.certified:
        lines.append(
            "With your other changes this is not the tree that was certified. `jumar verify` judges it."
        )
    return lines


def _is_study(method: str) -> bool:
    return method.startswith("study") and method != "study-trajectory"


def _row(label: str, *parts: Text) -> Text:
    return Text.assemble(f"  {label:<12}", *parts)


def _step(step: "Step") -> Text:
    tally = plain(
        f"{step.passed}/{step.total} pass ".ljust(12), "green" if step.passed == step.total else "red"
    )
    if step.revision == 0:
        return _row("start", plain(tally.plain.rstrip(), str(tally.style)))
    if step.action.action in ("unparsed", "escalate"):
        said = "no usable answer" if step.action.action == "unparsed" else "asks"
        return _row(
            f"revision {step.revision}", plain(f"{said}: {step.action.reason}".partition("\n")[0], "yellow")
        )
    if step.action.action != "patch":
        fate = plain("no change", "dim")
    elif step.checkpoint:
        fate = plain("checkpoint, done" if step.done else "checkpoint", "green")
    else:
        fate = plain("rolled back" if step.rolled_back else "not kept", "yellow")
    why = "" if step.done or step.action.action != "patch" else f": {step.reason.message}"
    why = f": it loses {some(step.lost)}." if step.done and not step.checkpoint and step.lost else why
    return _row(f"revision {step.revision}", tally, fate, plain(why))


def _files(project: "Project", start: str | None, tree: str | None) -> Iterator[str]:
    if not (start and tree and project.trees.has(start) and project.trees.has(tree)):
        return
    counts = project.trees.line_counts(start, tree)
    for path, (added, removed) in list(counts.items())[:_MOST_FILES]:
        yield f"{path} (+{added} -{removed})"
    if len(counts) > _MOST_FILES:
        yield f"and {count(len(counts) - _MOST_FILES, 'more file')}"


def _check(check: dict[str, Any]) -> str:
    tests = check["tests"] or {}
    tally = ", ".join(f"{number} {outcome}" for outcome, number in tests.items() if number)
    how = f"{tally or 'no test ran'} ({check['runner']})" if tests else f"exit code {check['exit_code']}"
    return f"{check['name']}: {how}"


def _next(project: "Project", run: Run, result: Result) -> Iterator[str]:
    from jumar.repair.delivery import Applied

    changed = run.started.method == "run" and result.tree != result.details.get("start")
    if decision := result.details.get("decision") if result.verdict is Verdict.ESCALATED else None:
        yield f"jumar inbox {decision}"
    if not result.final:
        yield f"jumar resume {run.id}"
    elif result.verdict is Verdict.REJECTED:
        yield f"jumar log {run.id} --output"
        if result.details.get("partial"):
            yield f"jumar apply {run.id} --partial"
    elif changed and not project.store.runs.journal(run.id).last(Applied, subject=result.tree):
        yield f"jumar diff {run.id}"
        yield f"jumar apply {run.id}"
