"""The errors that users see. Each has a reason that names the cause, and an exit code."""

import errno
from collections.abc import Sequence
from importlib.util import find_spec
from typing import TYPE_CHECKING, ClassVar

from jumar.verdict import Reason, Verdict

if TYPE_CHECKING:
    from pydantic import ValidationError

_NO_SPACE = f"[Errno {errno.ENOSPC}]"


class JumarError(Exception):
    """The base of every error that Jumar raises on purpose."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.reason = Reason(code, message)

    def __str__(self) -> str:
        return self.reason.message

    @property
    def exit_code(self) -> int:
        return 2


class UsageError(JumarError):
    """Bad usage or input. Nothing was changed."""


class BadAnswer(UsageError):
    """One part of a person's answer is missing or wrong. `problem` says so without naming the part's flag."""

    def __init__(self, code: str, problem: str, *, part: str) -> None:
        super().__init__(code, f"{problem} Give it with --{part}.")
        self.problem = problem


class Halt(JumarError):
    """Ends a run with a verdict, from wherever the cause was found."""

    verdict: ClassVar[Verdict]

    @property
    def exit_code(self) -> int:
        return self.verdict.exit_code

    @staticmethod
    def of(verdict: Verdict, reason: Reason) -> "Halt":
        """Return the halt that ends with `verdict`, which is any but admitted."""
        kind = {Verdict.ESCALATED: Escalation, Verdict.ABSTAINED: Abstention}.get(verdict, Rejection)
        return kind(reason.code, reason.message)


class Rejection(Halt):
    """The evidence is against it."""

    verdict = Verdict.REJECTED


class Escalation(Halt):
    """The work waits for a person. The run can be resumed."""

    verdict = Verdict.ESCALATED


class ManualTurn(Escalation):
    """It is a person's turn to work as the agent, in one workspace or in several."""

    CODE = "manual-turn"

    def __init__(self, tasks: Sequence[str], run: str) -> None:
        shell = f"`jumar shell {run}` opens a shell there, in which the checks run."
        several = f"{len(tasks)} workspaces wait. Each needs a change or an answer."
        lines = [*tasks, shell] if len(tasks) == 1 else [several, *tasks]
        super().__init__(self.CODE, "\n".join([*lines, f"Then run `jumar resume {run}` in your checkout."]))
        self.tasks, self.run = tasks, run


class Abstention(Halt):
    """A fault of the infrastructure, which is never a verdict on the work. The run can be resumed."""

    verdict = Verdict.ABSTAINED


def disk_full(cause: str) -> Abstention:
    return Abstention("disk-full", f"The disk is full ({cause}). Free some space, then `jumar resume`.")


def disk_full_in(error: OSError) -> Abstention | None:
    """Return the abstention for a full disk, if that is the error's cause."""
    is_full = error.errno in (errno.ENOSPC, errno.EDQUOT) or _NO_SPACE in str(error)  # as shutil.Error has it
    return disk_full(str(error)[:500]) if is_full else None


def require_extra(extra: str, module: str, purpose: str) -> None:
    if find_spec(module) is None:
        fix = f'Install Jumar with its extra `{extra}`, as in `pip install ".[{extra}]"` in its clone.'
        raise Abstention("missing-extra", f"{purpose} needs the package {module}. {fix}")


def explain(error: "ValidationError") -> str:
    """Return one line that names each wrong field. It leaves the values out, since one may be a key."""
    problems = []
    for problem in error.errors():
        field = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in problem["loc"])
        message = "unknown field" if problem["type"] == "extra_forbidden" else problem["msg"]
        message = message.removeprefix("Value error, ")
        problems.append(f"{field.lstrip('.')}: {message}" if field else message)
    return "; ".join(problems)
