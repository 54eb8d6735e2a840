"""A fixture that runs a test under each sandbox that works on this machine."""

import pytest

from jumar.sandbox import Sandbox, sandbox_problems
from jumar.sandbox.bubblewrap import Bubblewrap
from jumar.sandbox.landlock import Landlock


class OldBubblewrap(Bubblewrap):
    """As in Debian 12 and Ubuntu 24.04."""

    can_overlay = False


KINDS = {"bubblewrap": Bubblewrap, "old-bubblewrap": OldBubblewrap, "landlock": Landlock, "process": Sandbox}


def open_sandbox(kind):
    if problem := sandbox_problems()[KINDS[kind].name]:
        pytest.skip(f"{kind}: {problem}")
    return KINDS[kind]()


every_sandbox = pytest.mark.parametrize("sandbox", KINDS, indirect=True)
confining_sandboxes = pytest.mark.parametrize(
    "sandbox", [k for k in KINDS if KINDS[k].confines], indirect=True
)
