"""Changing earlier rulings: withdrawing one, retiring a case, and filing those of the first release."""

from contextlib import suppress
from datetime import UTC, datetime

from jumar.errors import Escalation, UsageError
from jumar.runs.lifecycle import Ending
from jumar.sketch import Case, Sketch, SketchContext
from jumar.sketch.decisions.approvals import case_of
from jumar.sketch.decisions.proposals import raise_case
from jumar.sketch.events import Roles, Ruled, Settled, Withdrawn, open_cycle
from jumar.sketch.history import History
from jumar.sketch.method import SketchCommand, SketchRun
from jumar.sketch.queue import GIVEN
from jumar.sketch.report import SketchDetails
from jumar.sketch.spec.archive import Approval
from jumar.store import Decision, Journal, Result
from jumar.text import some


def retire(context: SketchContext, name: str, counterexample: str, *, by: str, why: str) -> Result:
    """Stop enforcing a case, and keep its file. Dismiss one that no repair has yet satisfied."""
    sketch, proposals = context.read(name), context.history(name).proposals()
    archive, enforced, guarded = sketch.archive, sketch.enforced, sketch.known.guarded
    keys = [key for key in archive.find(counterexample) if key in archive.active]
    keys += [key for key, each in guarded.items() if counterexample in (each.case.id, enforced[key].id)]
    unfinished = [each for each in proposals if each.spent_on and each.case.id == counterexample]
    if len(keys) != 1 and not unfinished:
        known = some([enforced[key].id for key in keys or enforced], 10) or "none"
        raise UsageError("no-counterexample", f"{counterexample!r} must name one enforced case: {known}.")
    if not why.strip():
        raise UsageError("bad-usage", "Say why with --text.")
    approval = _now(by, why)

    def work(run: SketchRun) -> Ending:
        case = unfinished[0].case if unfinished else enforced[keys[0]]
        if archived := [key for key in keys if key in archive.active and enforced[key].claim == case.claim]:
            retired, kept = sketch.amended(archived, retired=approval), "stays in the archive"
        else:
            retired, kept = (
                sketch.with_known([sketch.known.ruling("dismissed", case, approval)]),
                "is dismissed",
            )
        _write(run, sketch, retired, "retired", case.id, by)
        for each in unfinished:
            about = {
                "wording": sketch.spec_hash,
                "proposal": each.decision,
                "in_files": True,
                **run.history.about,
            }
            run.journal.record(Settled(claim=each.case.claim, case=each.case, choice="dismiss", **about))
        return run.admit("retired", f"{case.id} is no longer enforced, and {kept}.")

    return SketchCommand("retire", context, work).start(name)


def withdraw(context: SketchContext, name: str, case: str, roles: Roles | None = None, *, by: str) -> Result:
    """Take back the latest ruling on a case, named by its id or its decision's. If it fails, ask again."""
    history, sketch = context.history(name), context.read(name)
    with suppress(UsageError):
        if (named := context.store.inbox.find(case)).id == case and named.raised.kind == "failure":
            case = case_of(named).id

    def work(run: SketchRun) -> Ending:
        run.journal.record(
            Withdrawn(claims=[c.claim for c in cases], decision=unwritten, by=by, **history.about)
        )
        if journal and (opened := open_cycle(journal)):
            history.close_cycle(journal, opened, "withdrawn", f"{by} withdrew the ruling on {case}.")
        if target is not sketch:
            _write(run, sketch, target, "withdrawn", case, by)
        done = f"The ruling on {case} is withdrawn."
        if sketch.archive.active.keys() - target.archive.active.keys():
            return run.admit("withdrawn", f"{done} Take its rule out of {sketch.text_path} and the code.")
        if (outcome := run.runner.one(target, cases[0])).passed:
            return run.admit("withdrawn", f"{done} The case passes, so there is nothing to decide.")
        raised = raise_case(run, target, outcome, GIVEN).raised
        run.details = run.details.model_copy(update={"decision": raised.id})
        raise Escalation("needs-decision", f"{done} {raised.summary}")

    with history.locked():
        if found := _unwritten(history, case):
            target, cases, unwritten, journal = sketch, [found[0]], found[1].id, found[2]
        else:
            (target, cases), unwritten, journal = _without_ruling(sketch, case, by), None, None
        return SketchCommand("withdraw", context, work, ["runner"]).start(name, roles)


def with_unfiled_rulings(run: SketchRun, sketch: Sketch) -> Sketch:
    """Return the sketch with files for the defects and dismissals that only the ledger holds."""
    known, inbox, files = sketch.known, run.context.store.inbox, []
    filed = {claim for file in known.files.values() if file.status != "passing" for claim in file.claims}
    for entry in run.history.unfiled():
        settled, claim = entry.event, entry.event.case.claim
        if claim in filed or claim in sketch.archive.claims or known.sets_aside(settled.case.id, claim):
            continue
        decisions = [inbox.find(settled.proposal)] if settled.proposal else inbox.of_run(entry.run)
        ruled = [d for d in decisions if d.choice == settled.choice and case_of(d).id == settled.case.id]
        answer = ruled[-1].answer if ruled else None
        approval = run.approvals.approval(answer, answer.text) if answer else None
        files.append(
            known.ruling("defect" if settled.choice == "defect" else "dismissed", settled.case, approval)
        )
        if ruled and claim != settled.claim:
            files.append(known.ruling("superseded", case_of(ruled[-1]), approval))
    return sketch.with_known(files)


def _unwritten(history: History, name: str) -> tuple[Case, Decision, Journal | None] | None:
    """Return a case whose ruling is not in the files yet, the ruling, and the run that is acting on it."""
    store, withdrawn = history.context.store, {each.decision for each in history.events(Withdrawn)}
    latest = next(history.advances(), None)
    journal = store.runs.journal(latest.id) if latest else None
    if journal and (opened := open_cycle(journal)):
        own = [store.inbox.find(opened.proposal.decision)] if opened.proposal else []
        failures = [each for each in own + store.inbox.of_run(journal.run) if each.raised.kind == "failure"]
        if last := next((each for each in reversed(failures) if case_of(each).id == name), None):
            active = opened.case if opened.case and opened.case.id == name else None
            within = last.raised.details.get("revision", 0) >= opened.first_revision
            if last.answer and last.id not in withdrawn and (active or within):
                return active or case_of(last), last, journal
    for proposal in history.proposals():
        if proposal.case.id == name and (decision := store.inbox.find(proposal.decision)).answer:
            return proposal.case, decision, None
    return None


def _without_ruling(sketch: Sketch, name: str, by: str) -> tuple[Sketch, list[Case]]:
    """Return the sketch without its latest ruling on a case, and the cases that the ruling was about."""
    archive, known = sketch.archive, sketch.known
    rulings = [each for each in known.having("defect", "dismissed") if each.case.id == name]
    entries = {key: archive.entries[key] for key in archive.find(name) if key not in archive.superseded}
    approvals = {each.key: each.file.approved or Approval(by="") for each in rulings}
    approvals |= {key: entry.retired or entry.approved for key, entry in entries.items()}
    if not approvals:
        raise UsageError("no-decision", f"Nobody has ruled on a case {name!r} of {sketch.name}.")
    key = max(approvals, key=lambda key: approvals[key].at)
    made = approvals[key].by, approvals[key].at
    replaced = {
        k: file
        for k, file in known.files.items()
        if file.status == "superseded" and file.approved and (file.approved.by, file.approved.at) == made
    }
    sketch = sketch.edited({sketch.known_path(each): None for each in replaced})
    if entry := entries.get(key):
        fields = {"retired": _now(by, "The ruling was withdrawn."), "supersedes": []}
        return sketch.amended([key], **{"retired": None} if entry.retired else fields), [entry.case]
    original = [case for file in replaced.values() for case in file.cases if case.id == name]
    return sketch.edited({sketch.known_path(key): None}), [*original, *known.files[key].cases]


def _write(run: SketchRun, sketch: Sketch, target: Sketch, origin: Ruled, case: str, by: str) -> None:
    run.history.write(run.journal, sketch, target, origin, case=case, by=by)
    run.details = SketchDetails(
        files=[change.path for change in sketch.trees.changes(sketch.tree, target.tree)]
    )


def _now(by: str, why: str) -> Approval:
    return Approval(by=by, at=datetime.now(UTC).isoformat(timespec="milliseconds"), why=why)
