"""Runs in the project's own Python, 3.8 or later, with nothing but its standard library.

Every Python process of a check loads this file, so it imports nothing more until a runner is imported.
The probe is compiled under the name <jumar>, not as files, which a coverage threshold would count.
"""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# Each file in this folder is named for a module, and has an `adapt` function to which that is given.
ADAPTERS = {name[:-3] for name in os.listdir(f"{__path__[0]}/adapters")}
recorder: Any = None  # set where Jumar looks for findings, and never where it gathers evidence for a verdict


class Finder:
    """Has a runner's module adapted as soon as it is loaded."""

    def __init__(self) -> None:
        self.searching: set[str] = set()

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name not in ADAPTERS or name in self.searching:
            return None
        from importlib.util import find_spec

        self.searching.add(name)
        try:
            spec: Any = find_spec(name)
        finally:
            self.searching.remove(name)
        if spec and hasattr(spec.loader, "exec_module"):
            spec.loader = Loader(spec.loader)
        return spec


class Loader:
    def __init__(self, real: Any) -> None:
        self.real = real

    def __getattr__(self, name: str) -> Any:
        return getattr(self.real, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self.real
        self.real.exec_module(module)
        load("session")
        load(f"adapters/{module.__name__}").adapt(module)


def load(name: str) -> Any:
    full_name = f"{__name__}.{name.replace('.', '_').replace('/', '_')}"
    if full_name not in sys.modules:
        module = sys.modules[full_name] = type(sys)(full_name)
        module.__package__ = __name__
        with open(f"{__path__[0]}/{name}.py", "rb") as source:
            exec(compile(source.read(), "<jumar>", "exec"), vars(module))
    return sys.modules[full_name]


def install() -> None:
    if "JUMAR_RESULTS" not in os.environ:
        return
    sys.meta_path.insert(0, Finder())
    if "JUMAR_PLAN" in os.environ:
        global recorder
        recorder = load("recording").install(os.environ["JUMAR_PLAN"])
    shims, path = os.environ.get("JUMAR_ADDED_PATH"), os.environ.get("PATH", "")
    if shims and shims not in path:  # the shim that started this process took itself out
        os.environ["PATH"] = f"{shims}:{path}"
