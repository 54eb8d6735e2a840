"""`adopt`: guards a function with the calls that its tests make, and has the Developer draft its sketch."""

from jumar.agents.protocol import Agent
from jumar.config import Caps
from jumar.errors import Abstention, Rejection, UsageError
from jumar.runs.lifecycle import Ending
from jumar.sketch import Sketch, SketchContext
from jumar.sketch.adoption.calls import RecordedCases, record_cases
from jumar.sketch.adoption.target import Target
from jumar.sketch.decisions.approvals import Person
from jumar.sketch.events import ADOPT, Attempt, Roles
from jumar.sketch.method import SketchCommand, SketchRun
from jumar.sketch.report import AdoptDetails
from jumar.sketch.roles.contract import Authority
from jumar.sketch.roles.developer import DeveloperBrief, call_developer
from jumar.sketch.spec import starter
from jumar.sketch.spec.clauses import clauses_of
from jumar.sketch.spec.definition import FOLDER
from jumar.sketch.spec.known import passing_files
from jumar.sketch.turns import start_or_continue
from jumar.store import Result, Watcher, unwatched
from jumar.text import count
from jumar.verdict import Reason, Verdict
from jumar.workspace.apply import apply_change

UNUSABLE_CALLS = 3


def adopt(
    workshop: SketchContext,
    function: str,
    name: str | None = None,
    roles: Roles | None = None,
    *,
    person: Person | None = None,
    agent: Agent | None = None,
    caps: Caps | None = None,
    watch: Watcher = unwatched,
) -> Result:
    """Start a sketch for "module:function" or "path:function", by default under the function's name.

    Its settings and cases are written at once, and its text when a person approves it. No code changes.
    """
    trees, tree = workshop.checkout.trees, workshop.checkout.snapshot()
    target = Target.find(trees, tree, function)
    name = name or target.name.strip("_$")
    files = starter.first_files(name, [f"{target.path}::{target.name}"], [], target.entry, None)
    blank = workshop.read(name, trees.edit(tree, {path: text.encode() for path, text in files.items()}))
    exists = any((workshop.checkout.root / path).exists() for path in files)
    if exists and not _is_unfinished(workshop, blank):
        problem = f"{FOLDER}/{name} exists already. Nothing was changed."
        raise UsageError("sketch-exists", f"{problem} --name gives the new sketch another name.")

    def work(run: SketchRun) -> Ending:
        run.details = details = AdoptDetails() if exists else _guard(run, target, tree, blank)
        sketch = run.context.read(blank.name)
        run.details = details = details.model_copy(update={"cases": len(sketch.enforced)})
        if sketch.text == blank.text:
            drafted, by = _approved_draft(run, sketch)
            run.history.write(run.journal, sketch, drafted, "drafted", by=by)
        run.details = details.model_copy(update={"files": list(filter(sketch.is_record, sketch.files))})
        cases = count(details.cases, "known case") if details.cases else "no case yet"
        return run.admit("adopted", f"The sketch {sketch.name} governs {target.entry}, with {cases}.")

    def halted(run: SketchRun, verdict: Verdict, reason: Reason) -> Ending:
        if waiting := next(iter(workshop.store.inbox.pending(run.journal.run)), None):
            run.details = run.details.model_copy(update={"decision": waiting.id})
        return run.end(verdict, reason)

    command = SketchCommand("adopt", workshop, work, ["runner", "agent"], agent, None, person, halted)
    return start_or_continue(command, name, roles, caps, watch, function=function)


def _is_unfinished(context: SketchContext, blank: Sketch) -> bool:
    """Say whether the sketch in the work tree is one that an earlier `adopt` of this function began."""
    found = context.read(blank.name)
    is_open = found.text == blank.text or context.history(blank.name).waiting(ADOPT) is not None
    return is_open and found.settings.entry == blank.settings.entry


def _guard(run: SketchRun, target: Target, tree: str, blank: Sketch) -> AdoptDetails:
    """Write the sketch's first files, with the cases that the project's tests yield."""
    with run.runner.gate(blank) as gate:
        if broken := gate.load_error():
            raise Rejection("does-not-load", f"{target.entry} does not load. Nothing was written. {broken}")
    run.journal.note(f"Recording the calls that the tests make to {target.name}")
    checks = run.project.open_gate(tree, without=blank.name)
    found = (
        record_cases(checks, target, run.runner, blank)
        if checks
        else RecordedCases(note="Jumar found no tests.")
    )
    left_out = [f"{count(times, 'call')} {why}" for why, times in found.left_out.items()]
    if left_out and not found.cases:
        why = f"{'; '.join(left_out)}. {found.note}".strip()
        raise Rejection("no-usable-call", f"No call of {target.name} can be a case. {why}")
    sketch = blank.with_known(passing_files(found.cases))
    apply_change(run.context.checkout, tree, sketch.project_tree)
    run.history.record_state(run.context.read(blank.name), run.journal)
    written = list(filter(sketch.is_record, sketch.files))
    return AdoptDetails(left_out=left_out, note=found.note, files=written)


def _approved_draft(run: SketchRun, sketch: Sketch) -> tuple[Sketch, str]:
    """Return the sketch with the text that a person approved, and that person."""
    brief, draft, unusable = DeveloperBrief(Authority.MAY_CHANGE, from_code=True), sketch, 0
    revision = 0
    while unusable < UNUSABLE_CALLS:
        revision += 1
        result = call_developer(run, sketch, draft, brief, revision, list(sketch.enforced.values()))
        text = result.candidate.text if result.candidate else draft.text
        if text == draft.text or not clauses_of(text):
            unchanged = Reason("sketch-unchanged", f"Write the rules into {sketch.text_path}. Ask nothing.")
            brief.rejection, unusable = result.rejection or unchanged, unusable + 1
            run.record_attempt(Attempt(sketch=sketch.name, revision=revision, rejection=brief.rejection))
            continue
        draft = sketch.edited({sketch.text_path: text.encode()})
        summary = f"The Developer drafted {sketch.text_path} from the code. Does it say what you intend?"
        details = {"diff": sketch.trees.diff(sketch.tree, draft.tree)}
        decision = run.approvals.ask(
            sketch, "sketch-change", f"draft {draft.tree} {revision}", summary, details
        )
        answer = run.approvals.wait(decision)
        if answer.choice == "approve":
            return draft, answer.by
        if not answer.text:
            advice = f"Write {sketch.text_path} yourself, or give the command again."
            raise Rejection("sketch-rejected", f"{answer.by} rejected the draft. {advice}")
        brief.rejection = Reason("sketch-rejected", f"{answer.by} asks for a change: {answer.text}")
    why = brief.rejection.message if brief.rejection else ""
    raise Abstention("no-draft", f"In {UNUSABLE_CALLS} calls the Developer wrote no usable sketch. {why}")
