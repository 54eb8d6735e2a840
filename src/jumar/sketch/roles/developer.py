"""Calls the Developer, the agent that writes the projection.

Its workspace holds no archive, case or test, and its prompt is made from one brief, so it cannot see an
unrevealed case.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from jumar.agents.calls import AgentCalled, call_agent
from jumar.agents.protocol import Escalate, Request, Unparsed
from jumar.config import shell_line
from jumar.sketch.cases.case import Case, shown
from jumar.sketch.gate.runner import CaseOutcome
from jumar.sketch.method import SketchRun
from jumar.sketch.roles.contract import Authority, contract_violation, forbidden_file_change
from jumar.sketch.roles.workspace import DeveloperWorkspace
from jumar.sketch.spec.definition import Sketch
from jumar.templates import render
from jumar.text import some
from jumar.verdict import Reason


@dataclass
class DeveloperBrief:
    """All that the Developer is told, beyond its files."""

    authority: Authority = Authority.FIXED
    failure: CaseOutcome | None = None  # the one case that it is shown
    rule: str = ""
    leaves_open: str = ""
    supersedes: bool = False
    in_own_words: bool = False  # the person has approved the rule's words as they stand
    rule_is_in: bool = False
    code_first: bool = False  # it gave no usable answer when it was asked for the code and the rule at once
    code_is_done: bool = False  # it passes the gate, and only the rule is missing from the sketch
    from_code: bool = False  # it is to draft the sketch of code that exists
    answers: Sequence[tuple[str, str]] = ()
    rejection: Reason | None = None  # of its last attempt
    examples: Sequence[Case] = ()  # only an experiment's control gives any


@dataclass(frozen=True)
class DeveloperResult:
    """What came of one call: a candidate, a question, or the reason why there is neither."""

    call: AgentCalled
    candidate: Sketch | None = None
    question: str = ""
    rejection: Reason | None = None
    remark: str = ""
    without_rule: Sketch | None = None  # a candidate whose one fault is that the sketch is unchanged


def call_developer(
    run: SketchRun,
    base: Sketch,
    draft: Sketch,
    brief: DeveloperBrief,
    revision: int,
    cases: Sequence[Case] = (),
) -> DeveloperResult:
    """Let the agent change `draft`, and check the change. `cases` are only for that check."""
    workspace, journal = DeveloperWorkspace(run, draft), run.journal
    # A small model that is shown code answers with code, so the rule alone is asked for without any.
    page = "rule" if brief.code_is_done else "adopt" if brief.from_code else "developer"
    code = [] if brief.code_is_done else workspace.anchors + draft.projection
    focus, command = [draft.text_path, *code], shell_line(draft.settings.command or "")
    given = workspace.tree(focus, revision, with_siblings=not brief.code_is_done)
    values = {"sketch": draft, "brief": brief, "anchors": workspace.anchors, "command": command}
    has_siblings = bool(draft.trees.files(given).keys() - draft.files.keys())
    prompt = render(f"sketch/prompts/{page}.md", shown=shown, some=some, has_siblings=has_siblings, **values)
    editable = _editable(draft, brief)
    request = Request(
        journal.run, "developer", revision, prompt, focus=focus, editable=editable, progress=journal.note
    )
    journal.note(f"Call {revision}: waiting for the Developer")
    call = call_agent(run.agent, request, given, run.workspaces, journal, with_dependencies=False)
    if isinstance(call.action, Escalate):
        return DeveloperResult(call, question=call.action.reason or "(It gave no question.)")
    if isinstance(call.action, Unparsed):
        message = f"There was no usable answer. {call.action.reason}"
        return DeveloperResult(call, rejection=Reason("no-answer", message))
    changes = draft.trees.changes(call.given, call.tree)
    if rejection := forbidden_file_change(draft, changes) or workspace.unreadable(changes):
        return DeveloperResult(call, rejection=_undone(rejection))
    candidate, dropped = workspace.taken(changes)
    remark = f" These are not part of the projection, and were dropped: {some(dropped)}." if dropped else ""
    if rejection := contract_violation(base, candidate, brief.authority, cases):
        if rejection.code == "sketch-unchanged":
            return DeveloperResult(call, rejection=rejection, remark=remark, without_rule=candidate)
        return DeveloperResult(call, rejection=_undone(rejection), remark=remark)
    return DeveloperResult(call, candidate, remark=remark)


def _editable(draft: Sketch, brief: DeveloperBrief) -> list[str] | None:
    """Return the files that the agent may edit, or None where a pattern lets it create others."""
    if brief.code_is_done or brief.from_code:
        return [draft.text_path]
    patterns = [*draft.settings.projection_paths, *draft.helpers]
    folders = any(path.startswith(f"{pattern}/") for pattern in patterns for path in draft.projection)
    if folders or any("*" in pattern or pattern.endswith("/") for pattern in patterns):
        return None
    fixed = brief.authority is Authority.FIXED or brief.code_first
    return [*patterns] if fixed else [draft.text_path, *patterns]


def _undone(reason: Reason) -> Reason:
    return Reason(reason.code, f"{reason.message} All of that attempt was undone.")
