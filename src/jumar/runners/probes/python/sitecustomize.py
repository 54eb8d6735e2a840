"""Python runs this as it starts. It sets the probe's hooks, then gives way to the module that it shadows."""

import os
import sys


def _start() -> None:
    here = os.path.dirname(__file__)
    if sys.version_info >= (3, 8):
        probe = sys.modules["jumar_probe"] = type(sys)("jumar_probe")
        probe.__path__ = [os.path.join(here, "jumar_probe")]
        with open(os.path.join(probe.__path__[0], "__init__.py"), "rb") as source:
            exec(compile(source.read(), "<jumar>", "exec"), vars(probe))
        probe.install()
    sys.path[:] = [entry for entry in sys.path if entry != here]
    this = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError as error:
        if error.name != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", this)


_start()
