"""Find the ways into the checkout that cannot be redirected, for sandboxes that cannot mount over it."""

import os
import re
import subprocess
from pathlib import Path

from jumar.errors import Abstention
from jumar.sandbox import Launch
from jumar.workspace.environment.relocation import Relocation
from jumar.workspace.environment.scripts import named_scripts
from jumar.workspace.environment.virtualenvs import path_files

_DROPS_REDIRECT = re.compile(
    r"PYTHONPATH\s*:?=(?!\S*\$[{(]?PYTHONPATH)|python[\d.]* +-[a-zA-Z]*[IE]\b|env +-i\b"
)
_LIST_SITES = "import site; print(*site.getsitepackages(), site.getusersitepackages(), sep='\\n')"


def confirm_origin(launch: Launch, checkout: Path, *, confined: bool) -> None:
    """Raise `Abstention` if the launch could run the checkout's code in place of the candidate's."""
    into_checkout = Relocation({checkout: launch.cwd})
    scripts = dict(named_scripts(launch.argv, launch.cwd))
    for path, text in scripts.items():
        code = re.sub(r"(?m)^\s*#.*", "", text)
        if into_checkout.text(code) != code:
            raise Abstention(
                "checkout-named",
                f"{path.name} names the checkout by its absolute path, {checkout}, so the check would test "
                "the original and not the candidate. Use paths from the repository's root there.",
            )
    if not confined and any(map(_DROPS_REDIRECT.search, (" ".join(launch.argv), *scripts.values()))):
        for site in _sites(launch):
            if any(into_checkout.text(text) != text for text in path_files(site).values()):
                raise Abstention(
                    "unknown-origin",
                    f"The project is installed as editable in {site}, and the check sets or ignores "
                    "PYTHONPATH, so it could import the original. Use a virtual environment, or keep "
                    "$PYTHONPATH in the check.",
                )


def _sites(launch: Launch) -> list[Path]:
    try:
        argv = ["python3", "-c", _LIST_SITES]
        listing = subprocess.run(argv, cwd=launch.cwd, env=launch.env, capture_output=True, timeout=30).stdout
    except (OSError, subprocess.TimeoutExpired):
        return []
    return [Path(line) for line in os.fsdecode(listing).splitlines()]
