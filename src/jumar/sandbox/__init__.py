"""Choose a sandbox, which runs processes with limited access to files and the network."""

import os
from functools import cache

from jumar.config import SandboxName
from jumar.errors import Abstention, UsageError
from jumar.sandbox.bubblewrap import Bubblewrap
from jumar.sandbox.landlock import Landlock
from jumar.sandbox.launch import Access, Launch
from jumar.sandbox.process import Completed, Sandbox, interrupt

__all__ = ["Access", "Completed", "Launch", "Sandbox", "choose_sandbox", "interrupt", "sandbox_problems"]

_STRONGEST_FIRST = {kind.name: kind for kind in (Bubblewrap, Landlock, Sandbox)}


def choose_sandbox(name: SandboxName = "auto") -> Sandbox:
    """Return the named sandbox, or for "auto" the strongest that works. JUMAR_SANDBOX overrides `name`."""
    wanted = os.environ.get("JUMAR_SANDBOX", "").strip().lower() or name
    if wanted == "auto":
        return next(sandbox for sandbox, problem in map(_probe, _STRONGEST_FIRST) if problem is None)
    if wanted not in _STRONGEST_FIRST:
        names = ", ".join(["auto", *_STRONGEST_FIRST])
        fix = f"Set JUMAR_SANDBOX to one of: {names}."
        raise UsageError("unknown-sandbox", f"There is no sandbox {wanted!r}. {fix}")
    sandbox, problem = _probe(wanted)
    if problem:
        raise Abstention(
            "sandbox-unavailable",
            f'The {wanted} sandbox does not work here: {problem}. Fix that, or choose the sandbox "auto".',
        )
    return sandbox


def sandbox_problems() -> dict[str, str | None]:
    """Map each sandbox, strongest first, to why it does not work here, or to None."""
    return {name: _probe(name)[1] for name in _STRONGEST_FIRST}


@cache
def _probe(name: str) -> tuple[Sandbox, str | None]:
    sandbox = _STRONGEST_FIRST[name]()
    return sandbox, sandbox.problem()
