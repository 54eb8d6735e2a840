"""Imports a domain's file as Python would run it, so that it can import the files around it."""

import sys
import threading
from importlib import invalidate_caches
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType

from jumar.errors import UsageError

_IMPORTING = threading.RLock()
_added: list[str] = []  # to `sys.path`, for the latest domain


def import_file(path: Path) -> ModuleType:
    """Run the file as a module. It can import its siblings by name or with a dot, and its own package."""
    path = path.resolve()
    spec = spec_from_file_location(f"jumar_domain_{path.stem.replace('.', '_')}", path)
    if not spec:
        raise UsageError("bad-domain", f"The domain {path} does not load: its name should end in .py.")
    root = next((folder for folder in path.parents if not (folder / "__init__.py").is_file()), path.parent)
    if root == path.parent:
        spec.submodule_search_locations = [str(root)]
    else:
        spec.name = ".".join([*path.parent.relative_to(root).parts, spec.name])
    with _IMPORTING:
        _search([str(folder) for folder in dict.fromkeys([root, path.parent])])
        module = sys.modules[spec.name] = module_from_spec(spec)
        wrote, sys.dont_write_bytecode = sys.dont_write_bytecode, True
        sys.path.insert(0, str(root))
        try:
            exec(compile(path.read_bytes(), path, "exec"), vars(module))
        finally:
            # From now on the user's files come last, so that none stands in for a module that Jumar needs.
            sys.path.remove(str(root))
            sys.dont_write_bytecode = wrote
    return module


def files_imported_from(folder: Path) -> list[Path]:
    """Return the files of the modules that were imported from this very folder."""
    files = (file for module in list(sys.modules.values()) if (file := _file_of(module)))
    return [file for file in files if file.parent == folder]


def _search(folders: list[str]) -> None:
    """Put the folders on the path. Forget another domain's, whose siblings may have the same names."""
    if _added and _added != [folder for folder in folders if folder in _added]:
        for name, module in list(sys.modules.items()):
            if (file := _file_of(module)) and any(_is_found_in(folder, name, file) for folder in _added):
                del sys.modules[name]
        sys.path[:] = [folder for folder in sys.path if folder not in _added]
        _added.clear()
    new = [folder for folder in folders if folder not in sys.path]
    _added.extend(new)
    sys.path += new
    invalidate_caches()


def _is_found_in(folder: str, name: str, file: Path) -> bool:
    """Say whether the folder gave the module its name. One of a `.venv` inside the folder has another."""
    top = name.partition(".")[0]
    if not file.is_relative_to(folder):
        return False
    return top.startswith("jumar_domain_") or file.relative_to(folder).parts[0].partition(".")[0] == top


def _file_of(module: object) -> Path | None:
    file = getattr(module, "__dict__", {}).get("__file__")  # a lazy module would load for `getattr`
    return Path(file) if isinstance(file, str) else None
