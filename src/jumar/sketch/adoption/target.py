"""Finds the function that a user names as "module:function" or "path:function"."""

import posixpath
from collections.abc import Set
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import PurePosixPath

from jumar.admission.suite.conventions import JAVASCRIPT
from jumar.errors import UsageError
from jumar.findings.source import Function
from jumar.sketch.spec.definition import import_folder
from jumar.sketch.spec.statements import Module, Statement
from jumar.text import some
from jumar.workspace.trees import Trees

_SUFFIXES = ("py", *JAVASCRIPT)


@dataclass(frozen=True)
class Target:
    path: str
    name: str
    entry: str  # as `sketch.toml` has it
    function: Function

    @classmethod
    def find(cls, trees: Trees, tree: str, given: str) -> "Target":
        """Return the function, or raise `UsageError`. A package stands for the file in it that defines it."""
        place, _, name = given.rpartition(":")
        place, files = posixpath.normpath(place.rstrip(":")), trees.files(tree)
        if place == "." or not name:
            forms = "as in pkg.module:function or src/file.ts:function"
            raise UsageError("bad-usage", f"Name a function {forms}, not {given!r}.")
        named = {place, *(f"{place}{index}.{suffix}" for suffix in _SUFFIXES for index in ("", "/index"))}
        paths = [path for path in files if path in named or _is_imported_as(place, path, files.keys())]
        if not paths:
            raise UsageError("no-function", f"No file of this repository is {place}, or git ignores it.")
        modules = _parsed(trees, tree, paths)
        if not modules:
            raise UsageError("no-function", f"{paths[0]} is not Python, JavaScript or TypeScript.")
        defining = [path for path, module in modules.items() if module.defining(name)]
        if not defining and PurePosixPath(paths[0]).stem in ("__init__", "index"):
            folder = posixpath.join(posixpath.dirname(paths[0]), "")
            inside = _parsed(trees, tree, [p for p in trees.containing(tree, [name]) if p.startswith(folder)])
            defining, modules = [path for path in inside if inside[path].defining(name)], modules | inside
        if len(defining) > 1:
            raise UsageError("no-function", f"{some(defining)} each define {name}. Give the file's path.")
        if not defining:
            raise UsageError("no-function", _why_missing(modules[next(iter(modules))], name))
        (path,) = defining
        module = modules[path]
        functions = [each for each in module.source.functions if each.name in (name, "default")]
        spans = [range(*each.node.byte_range) for each in module.defining(name)]
        if not (
            functions := [each for each in functions if any(each.node.start_byte in span for span in spans)]
        ):
            advice = "`jumar sketch init` takes any definition as a projection, with a function as its entry."
            raise UsageError("no-function", f"{name} in {path} is not a function. {advice}")
        if module.is_python:
            return cls(path, name, f"{_module_of(path, files.keys())}:{name}", functions[-1])
        return cls(path, name, f"{path}:{_exported_as(module, name)}", functions[-1])


def _parsed(trees: Trees, tree: str, paths: list[str]) -> dict[str, Module]:
    contents = trees.blobs([trees.files(tree)[path] for path in paths])
    return {
        path: module for path, module in zip(paths, map(Module.of, paths, contents), strict=True) if module
    }


def _is_imported_as(module: str, path: str, files: Set[str]) -> bool:
    folder = import_folder(module, path)
    return folder is not None and f"{folder}/__init__.py" not in files


def _module_of(path: str, files: Set[str]) -> str:
    """Return a Python file's dotted name, from its outermost package."""
    file = PurePosixPath(path)
    root = next((each for each in file.parents if f"{each}/__init__.py" not in files), PurePosixPath())
    return ".".join(file.relative_to(root).with_suffix("").parts).removesuffix(".__init__")


def _exported_as(module: Module, name: str) -> str:
    exporting = [
        each.public for each in module.statements if each.public and name in {*each.uses, *each.binds}
    ]
    if any(name in names for names in exporting):
        return name
    if any("default" in each.public for each in module.statements if _is_default(each, name)):
        return "default"
    raise UsageError("no-function", f"{module.source.path} does not export {name}, so no case can call it.")


def _is_default(statement: Statement, name: str) -> bool:
    return name in statement.binds or statement.uses <= {name, "module", "exports"}


def _why_missing(module: Module, name: str) -> str:
    path = module.source.path
    if "." in name:
        return f"{name} is a method. A sketch's entry is a function at the top level of its file."
    if any(name in each.binds for each in module.statements):
        return f"{path} only imports {name}. Name the file that defines it."
    close = get_close_matches(name, [each.name for each in module.source.functions], 1)
    return f"{path} defines no function {name}." + (f" Did you mean {close[0]}?" if close else "")
