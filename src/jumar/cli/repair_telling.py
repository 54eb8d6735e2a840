"""How a `run` or a `verify` is told: line by line as it goes, and in sum at its end."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from rich.text import Text

from jumar.cli.screen import facts, plain, row
from jumar.store.ledger import Event
from jumar.store.runs import Result, Run
from jumar.text import count, some
from jumar.usage import cost
from jumar.verdict import Verdict

if TYPE_CHECKING:
    from jumar.project import Project
    from jumar.repair.delivery import Applied
    from jumar.repair.steps import Step

_MOST_FILES = 12


def told() -> list[type[Event]]:
    """Imported when asked for, so that `jumar status` starts quickly."""
    from jumar.admission.evidence import Evidence
    from jumar.agents.calls import AgentCalled
    from jumar.repair.steps import Refuted, Step

    return [AgentCalled, Step, Evidence, Refuted]


def describe(event: Event) -> Text | None:
    from jumar.admission.evidence import Evidence
    from jumar.agents.calls import AgentCalled
    from jumar.repair.steps import Refuted, Step

    match event:
        case AgentCalled(revision=1):
            return row("agent", event.agent.partition("\n")[0][:80], "dim")
        case Step():
            return _step(event)
        case Evidence(certifying=True):
            bound = f"on tree {event.tree[:10]}, in execution {event.execution[:6]}"
            tallies = (f"{r.name} {'passed' if r.passed else 'failed'}" for r in event.results)
            return row("certify", f"{', '.join(tallies)} afresh {bound}", "dim")
        case Refuted():
            return row("refuted", f"{event.tree[:10]} is no checkpoint. {event.reason.message}", "red")
    return None


def summary(project: "Project", run: Run, result: Result) -> list[Text]:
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
    if change.commit and not change.certified:
        lines.append(
            "That commit is not the tree that was certified: the run began with uncommitted files, "
            "or there are commits since. Check it out, and `jumar verify` judges it."
        )
    elif not change.certified:
        lines.append(
            "With your other changes this is not the tree that was certified. `jumar verify` judges it."
        )
    return lines


def _step(step: "Step") -> Text:
    tally = plain(
        f"{step.passed}/{step.total} pass ".ljust(12), "green" if step.passed == step.total else "red"
    )
    if step.revision == 0:
        return row("start", tally.plain.rstrip(), str(tally.style))
    if step.action.action in ("unparsed", "escalate"):
        said = "no usable answer" if step.action.action == "unparsed" else "asks"
        return row(f"revision {step.revision}", f"{said}: {step.action.reason}".partition("\n")[0], "yellow")
    if step.action.action != "patch":
        fate = plain("no change", "dim")
    elif step.checkpoint:
        fate = plain("checkpoint, done" if step.done else "checkpoint", "green")
    else:
        fate = plain("rolled back" if step.rolled_back else "not kept", "yellow")
    why = "" if step.done or step.action.action != "patch" else f": {step.reason.message}"
    why = f": it loses {some(step.lost)}." if step.done and not step.checkpoint and step.lost else why
    return row(f"revision {step.revision}", Text.assemble(tally, fate, plain(why)))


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
