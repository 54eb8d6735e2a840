"""Calls the Developer, the agent that writes the projection.

Its workspace is built from the sketch's text, settings, anchors and projection alone, and its prompt from
one brief, so it cannot see the archive or an unrevealed case.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from jumar.agents.calls import AgentCalled, call_agent
from jumar.agents.protocol import Agent, Escalate, Request, Unparsed
from jumar.config import shell_line
from jumar.sketch.cases.case import Case, shown
from jumar.sketch.gate.runner import CaseOutcome
from jumar.sketch.roles.contract import Authority, contract_violation, forbidden_file_change
from jumar.sketch.spec.definition import Sketch
from jumar.store.runs import Journal
from jumar.templates import render
from jumar.text import some
from jumar.verdict import Reason
from jumar.workspace.workspaces import Workspaces


@dataclass(frozen=True)
class DeveloperBrief:
    """All that the Developer is told, beyond its files."""

    authority: Authority = Authority.FIXED
    failure: CaseOutcome | None = None  # the one active failure
    rule: str = ""
    leaves_open: str = ""
    supersedes: bool = False
    rule_is_in: bool = False
    code_first: bool = False  # it gave no usable answer when it was asked for the code and the rule at once
    code_is_done: bool = False  # it passes the gate, and only the rule is missing from the sketch
    answers: Sequence[tuple[str, str]] = ()
    setback: Reason | None = None
    examples: Sequence[Case] = ()  # only an experiment's control gives any


@dataclass(frozen=True)
class Work:
    """What came of one call: a candidate, a question, or the reason why there is neither."""

    call: AgentCalled
    candidate: Sketch | None = None
    question: str = ""
    refusal: Reason | None = None
    remark: str = ""
    without_rule: Sketch | None = None  # a candidate whose one fault is that the sketch is unchanged


@dataclass(frozen=True)
class Developer:
    agent: Callable[[], Agent]  # opened late, so that a sketch that is green needs none
    workspaces: Workspaces
    journal: Journal

    def call(
        self, base: Sketch, draft: Sketch, brief: DeveloperBrief, revision: int, cases: Sequence[Case] = ()
    ) -> Work:
        """Let the agent change `draft`, and check the change. `cases` are only for that check."""
        trees, settings = draft.trees, draft.settings
        # A small model that is shown code answers with code, so the rule alone is asked for without any.
        page, code = ("rule", []) if brief.code_is_done else ("developer", draft.anchors + draft.projection)
        shared = [draft.text_path, draft.settings_path, *code]
        given = trees.keep(
            self.journal.run, trees.edit(trees.empty, {path: draft.files[path] for path in shared})
        )
        command = shell_line(settings.command or "")
        prompt = render(f"sketch/prompts/{page}.md", sketch=draft, brief=brief, shown=shown, command=command)
        request = Request(
            self.journal.run,
            "developer",
            revision,
            prompt,
            focus=[draft.text_path, *code],
            editable=_editable(draft, brief),
            progress=self.journal.note,
        )
        self.journal.note(f"Call {revision}: waiting for the Developer")
        call = call_agent(
            self.agent(), request, given, self.workspaces, self.journal, with_dependencies=False
        )
        if isinstance(call.action, Escalate):
            return Work(call, question=call.action.reason or "(It gave no question.)")
        if isinstance(call.action, Unparsed):
            return Work(
                call, refusal=Reason("no-answer", f"There was no usable answer. {call.action.reason}")
            )
        changes = trees.changes(call.given, call.tree)
        if refusal := forbidden_file_change(draft, changes):
            return Work(call, refusal=_undone(refusal))
        kept = {c.path: c.new for c in changes if c.path == draft.text_path or settings.is_projection(c.path)}
        candidate = draft.edited(kept)
        dropped = [c.path for c in changes if c.path not in kept and "__pycache__" not in c.path]
        remark = (
            f" These files are not part of the projection, and were dropped: {some(dropped)}."
            if dropped
            else ""
        )
        if refusal := contract_violation(base, candidate, brief.authority, cases):
            if refusal.code == "sketch-unchanged":
                return Work(call, refusal=refusal, remark=remark, without_rule=candidate)
            return Work(call, refusal=_undone(refusal), remark=remark)
        return Work(call, candidate, remark=remark)


def _editable(draft: Sketch, brief: DeveloperBrief) -> list[str] | None:
    """Return the files that the agent may edit, or None where a pattern lets it create others."""
    if brief.code_is_done:
        return [draft.text_path]
    patterns = draft.settings.projection
    folders = any(path.startswith(f"{pattern}/") for pattern in patterns for path in draft.projection)
    if folders or any("*" in pattern or pattern.endswith("/") for pattern in patterns):
        return None
    fixed = brief.authority is Authority.FIXED or brief.code_first
    return [*patterns] if fixed else [draft.text_path, *patterns]


def _undone(reason: Reason) -> Reason:
    return Reason(reason.code, f"{reason.message} All of that attempt was undone.")
