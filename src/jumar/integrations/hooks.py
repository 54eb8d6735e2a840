"""What happens when an agent in the user's checkout begins, and when it says that it is done."""

import hashlib
import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from jumar.config import Word
from jumar.errors import JumarError, UsageError, explain
from jumar.findings.finding import Finding
from jumar.integrations.checkpoints import Checkpoints
from jumar.integrations.sessions import AgentSession
from jumar.integrations.settings import HOOK_SECONDS, HOSTS
from jumar.project import Project
from jumar.store import Result, locked
from jumar.templates import render
from jumar.text import count, printable, redact, some
from jumar.verdict import Verdict
from jumar.workspace.checkout import Checkout

MAX_INPUT_BYTES = 64 << 20  # it holds the user's prompt and the agent's last message
Reply = dict[str, str]

_VERIFY_SECONDS = HOOK_SECONDS["stop"] - 120  # so that the answer is in before the CLI gives up on the hook
_MOST_FINDINGS = 5
_MOST_OLDER = 20


class HookInput(BaseModel):
    """The fields that the three CLIs share."""

    cwd: Word | None = None
    session_id: str | None = None
    hook_event_name: str | None = None
    stop_hook_active: bool | None = None


def answer(moment: str, given: bytes, **options: Any) -> Reply:
    """Return the reply to the hook `start` or `stop`. It never raises: a CLI takes exit 2 for a block.

    `options` are those of `verify`.
    """
    if "JUMAR_ROLE" in os.environ:  # Jumar runs this agent, and judges it from outside
        return {}
    try:
        hook_input = _parsed(given)
        with Project.open(_folder(hook_input)) as project:
            if project.checkout is None:
                return {}
            hooks = _Hooks(project, hook_input)
            with hooks.locked():
                return hooks.start() if moment == "start" else hooks.stop(options)
    except (JumarError, OSError) as error:
        return _notice(f"nothing was checked. {error}")


class _Hooks:
    def __init__(self, project: Project, hook_input: HookInput) -> None:
        self.project = project
        self.input = hook_input
        self.checkpoints = Checkpoints(project)
        self.key = hashlib.sha256(f"{project.root!a} {hook_input.session_id or ''!a}".encode()).hexdigest()[
            :16
        ]

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Hold the session's lock, since a CLI may run two of its hooks at once."""
        with locked(self.project.repository.private_folder / "hooks" / self.key), self.project.trees.in_use():
            yield

    def start(self) -> Reply:
        """Record where a session begins, and take in what the person changed between two turns."""
        session, trees = self._session(), self.project.trees
        prompted = self.input.hook_event_name in {host.prompt_event for host in HOSTS.values()}
        if session.working or (session.recorded and self.input.session_id and not prompted):
            return {}  # after an interruption or a compaction, the changes may be the agent's
        start = tree = self.project.repository.snapshot()
        if session.start and session.settled and prompted:
            start = trees.edit(session.start, {c.path: c.new for c in trees.changes(session.settled, tree)})
        else:
            self.checkpoints.save(tree, "start")
        self._record(session.updated(recorded=True, start=start, settled=tree, working=prompted, blocks=0))
        return {}

    def stop(self, options: dict[str, Any]) -> Reply:
        continued = bool(self.input.stop_hook_active)
        session = self._session().at_stop(continued=continued, named=bool(self.input.session_id))
        tree = self.project.repository.snapshot()
        if session.recorded and tree == session.settled and not self._findings_are_next(session, tree):
            self._record(self._superseded(session, tree).updated(working=False))
            return {}
        from jumar.integrations.older_failures import older_failures, only_prose_changed
        from jumar.repair.briefing import describe_findings
        from jumar.repair.commands import verify_for_agent

        try:
            report = verify_for_agent(self.project, session.start, time_limit=_VERIFY_SECONDS, **options)
        except JumarError:
            self._record(session.updated(settled=tree, working=False))
            raise
        result, details = report.result, report.details
        assert result
        edits, holding = details.suite_changes.edits, [each for each in details.findings if each.holds]
        concerns = [*edits, *(f"{finding.path}: {finding.message}" for finding in holding)]
        blocked = session.blocks_stop(result.verdict, concerns, continued=continued)
        session = self._superseded(session, tree).updated(start=session.start or details.start)
        if result.verdict is Verdict.ESCALATED:
            session = session.updated(told=concerns, decision=details.decision, held=bool(holding))
        red = result.verdict is Verdict.REJECTED
        older = older_failures(report.journal, details.start, result.tree or tree) if red else None
        turn_began = session.settled if session.recorded else None
        if (
            older
            and older.are_all
            and turn_began
            and only_prose_changed(self.project.trees, turn_began, tree)
        ):
            self._record(session.updated(settled=tree, working=False, blocks=0))
            return _notice(f"only prose changed. What fails now failed before it too: {some(older.names)}.")
        if not blocked:
            return self._allow_stop(session, result, result.tree or tree, details.findings)
        self._record(session.updated(working=True, blocks=session.blocks + 1))
        reason = render(
            "integrations/block.md",
            red=red,
            older=older and older.names and some(older.names, _MOST_OLDER),
            weakened=result.reason.code == "suite-change",
            findings=holding and describe_findings(details.findings, bool(options.get("same_behaviour"))),
            reason=result.reason.message,
            concerns=edits[:20],
            failures=report.failures(),
        )
        return {"decision": "block", "reason": printable(redact(reason))}  # Gemini takes it for `deny`

    def _allow_stop(
        self, session: AgentSession, result: Result, tree: str, findings: Sequence[Finding]
    ) -> Reply:
        session, said = session.updated(settled=tree, working=False), result.reason.message
        match result.verdict:
            case Verdict.ADMITTED:
                session = session.updated(blocks=0, told=[])
                said += f" Checkpoint {self.checkpoints.save(tree, 'green', result.run).id}."
            case Verdict.ESCALATED:
                self.checkpoints.save(
                    tree, "finding" if result.reason.code == "finding" else "suite-change", result.run
                )
                said += f" That is yours to decide: `jumar inbox {session.decision}`."
            case Verdict.REJECTED:
                reminders = count(session.blocks, "reminder")
                said = f"still red after {reminders}. {said} `jumar restore` lists the checkpoints."
            case Verdict.ABSTAINED:
                said = f"nothing was checked. {said}"
        self._record(session)
        return _notice("\n".join([said, *_listed(findings, result.run)]))

    def _session(self) -> AgentSession:
        """Return the session's state. A tree that a person has wholly approved becomes its new start."""
        found = self.project.store.ledger.entries(AgentSession, subject=self.key, newest_first=True, limit=1)
        session = found[0].event if found else AgentSession(key=self.key)
        decision = self.project.store.inbox.find(session.decision) if session.decision else None
        # To start from a tree whose suite change is approved would pass over the findings that hold it.
        if (
            decision
            and decision.choice == "approve"
            and (decision.raised.kind == "finding" or not session.held)
        ):
            session = session.updated(start=decision.raised.details["tree"], told=[], decision=None)
        kept = all(self.project.trees.has(tree) for tree in (session.start, session.settled) if tree)
        return session if kept else AgentSession(key=self.key)

    def _findings_are_next(self, session: AgentSession, tree: str) -> bool:
        """Return whether the tree's suite change is approved, and nobody was yet asked about its findings."""
        decision = self.project.store.inbox.find(session.decision) if session.decision else None
        return bool(decision and decision.choice == "approve" and decision.raised.details["tree"] == tree)

    def _superseded(self, session: AgentSession, tree: str) -> AgentSession:
        """Withdraw the session's pending decision if it is about another tree than `tree`."""
        inbox = self.project.store.inbox
        if session.decision is None or inbox.find(session.decision).raised.details["tree"] == tree:
            return session
        inbox.lapse(session.decision, "The agent has changed the files since.")
        return session.updated(decision=None)

    def _record(self, session: AgentSession) -> None:
        for tree in filter(None, (session.start, session.settled)):
            self.checkpoints.keep(tree)
        self.project.store.ledger.append("", session)


def _folder(hook_input: HookInput) -> Path:
    """Return the project's folder. Claude Code's `cwd` follows the agent into a submodule or a clone."""
    folder, opened = Path(hook_input.cwd or ".").resolve(), os.environ.get("CLAUDE_PROJECT_DIR")
    if opened and Path(opened).resolve() in folder.parents:
        outer, inner = Checkout.around(Path(opened).resolve()), Checkout.around(folder)
        if outer and inner and outer.common_folder != inner.common_folder:  # a linked worktree is its own
            return outer.root
    return folder


def _parsed(given: bytes) -> HookInput:
    if len(given) > MAX_INPUT_BYTES:
        raise UsageError("bad-usage", "The hook's input is over the limit of 64 MiB.")
    try:
        return HookInput.model_validate(json.loads(given.strip() or b"{}"))
    except (ValueError, RecursionError) as error:
        problem = explain(error) if isinstance(error, ValidationError) else error
        raise UsageError("bad-usage", f"The hook's input is not an agent's hook JSON: {problem}") from error


def _listed(findings: Sequence[Finding], run: str) -> Iterator[str]:
    for finding in findings[:_MOST_FINDINGS]:
        status, example = (
            "holds" if finding.holds else "note",
            f" {finding.example}" if finding.example else "",
        )
        yield f"- {finding.path}:{finding.line} [{finding.code}, {status}] {finding.message}{example}"
    if (rest := len(findings) - _MOST_FINDINGS) > 0:
        yield f"and {count(rest, 'more finding')}: `jumar log {run}` lists all."


def _notice(text: str) -> Reply:
    """Return a message for the person, which does not block the agent."""
    return {"systemMessage": printable(redact(f"Jumar: {text}"))}
