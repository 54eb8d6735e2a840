"""Make a Python under a check import the candidate where it would have imported the checkout.

Jumar puts this folder on PYTHONPATH. The file runs in the project's Python, which may be as old as 3.7.
"""

import os
import sys


def _redirect() -> None:
    from importlib import machinery

    # A line for each rule: its kind, and two fields.
    rules = [line.split("\t") for line in os.environ.get("JUMAR_REDIRECT", "").splitlines()]
    moves = [(old + "/", new + "/") for kind, old, new in rules if kind == "move"]
    copies = {name: folder for kind, name, folder in rules if kind == "copy"}

    def moved(path: str) -> str:
        real = os.path.realpath(path) + "/"
        old, new = next((move for move in moves if real.startswith(move[0])), ("", ""))
        return path if old == new else (new + real[len(old) :])[:-1]

    def load_moved(self: machinery.SourceFileLoader, fullname: str, path: str) -> None:
        """Redirect what `sys.path` does not show: any installer's finder, and paths added later."""
        self.name, self.path = fullname, moved(path) if path.startswith(moved_prefixes) else path
        if self.path != path and not os.path.exists(self.path):  # noqa: PTH110
            raise ModuleNotFoundError(f"No module named {fullname!r}", name=fullname)

    class Copies:
        """Finds in the candidate the modules of a project that was installed as a copy."""

        @staticmethod
        def find_spec(name: str, path: object = None, target: object = None) -> object:
            if name not in copies:
                return None
            spec = machinery.PathFinder.find_spec(name, [copies[name]])
            if spec is None:
                raise ModuleNotFoundError(f"No module named {name!r}", name=name)
            return spec

    if copies:
        sys.meta_path.insert(0, Copies)  # type: ignore[arg-type]
    if moves:
        moved_prefixes = tuple(old for old, new in moves if old != new)
        sys.path[:] = map(moved, sys.path)
        machinery.SourceFileLoader.__init__ = load_moved  # type: ignore[method-assign, assignment]
        for finder in [module for name, module in sys.modules.items() if name.startswith("__editable__")]:
            mapping, namespaces = getattr(finder, "MAPPING", {}), getattr(finder, "NAMESPACES", {})
            mapping.update({name: moved(path) for name, path in mapping.items()})
            namespaces.update({name: [moved(path) for path in paths] for name, paths in namespaces.items()})


def _run_shadowed() -> None:
    """Run the `sitecustomize` that this one shadows."""
    here = os.path.dirname(__file__)  # noqa: PTH120
    sys.path[:] = [path for path in sys.path if path != here]
    this = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, this)


if __name__ == "sitecustomize":
    _redirect()
    _run_shadowed()
