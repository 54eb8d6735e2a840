"""Find a check that fails because it starts a snap through its launcher."""

import os
import re
import shutil

from jumar.admission.faults.failure import Failure
from jumar.config import shell_line
from jumar.errors import Abstention
from jumar.runners.invocation import FAILED, PASSED
from jumar.verdict import Reason
from jumar.workspace.environment.snaps import ahead_of_launchers, is_launcher

_REFUSAL = re.compile(r"^(E +)?snap-confine (is packaged without|has elevated).*", re.MULTILINE)
_PROGRAM = re.compile(r"(?:^|[;&|(\n])\s*(?:\w+=\S*\s+)*([\w./+-]+)")


def snap_launcher(failure: Failure) -> Abstention | None:
    """Return the abstention for a sandboxed check that ran into a launcher, which may print nothing."""
    path = ahead_of_launchers(failure.check.env.get("PATH") or os.getenv("PATH", os.defpath))
    programs = (shutil.which(word, path=path) for word in _PROGRAM.findall(shell_line(failure.check.run)))
    launcher = next((each for each in programs if each and is_launcher(each)), None)
    refusal = _REFUSAL.search(failure.result.output)
    if not (refusal or (launcher and not failure.result.having(PASSED, FAILED))):
        return None
    message = (
        f"It starts {launcher or 'a program'} through snap's launcher, which cannot work in a sandbox. "
        'Install that program in another way, or set `sandbox = "process"` in jumar.toml.'
    )
    return failure.abstention(Reason("sandbox-failed", message), refusal[0] if refusal else "")
