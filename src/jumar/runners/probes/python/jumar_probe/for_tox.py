"""tox gives its commands an environment of its own making. This puts the probe back into it."""

import os
import subprocess
from typing import Any

from .session import ADDED


def adapt(tox: Any) -> None:
    start = subprocess.Popen.__init__

    def start_with_probe(self: Any, *args: Any, **options: Any) -> None:
        if options.get("env") is not None and "JUMAR_RESULTS" in os.environ:
            env = options["env"] = dict(options["env"])
            names = ("JUMAR_RESULTS", f"{ADDED}PYTHONPATH")
            env.update({name: os.environ[name] for name in names})
            env["PYTHONPATH"] = ":".join(filter(None, [env[names[1]], env.get("PYTHONPATH")]))
        start(self, *args, **options)

    subprocess.Popen.__init__ = start_with_probe  # type: ignore[method-assign]
