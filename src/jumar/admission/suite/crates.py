"""Reads and adds the `mod` lines by which Rust compiles a file, and which say whether it is for tests."""

import re
from collections.abc import Container, Mapping

from jumar.admission.suite.conventions import join, split
from jumar.admission.suite.start import StartingTree
from jumar.workspace.trees import TreeEntry


def is_for_tests(start: StartingTree, path: str, content: bytes, *, by_name: bool) -> bool:
    """Return whether a Rust file holds only tests. `by_name` is what its name suggests."""
    parent, name = _parent(start.files, path)
    declaration = rb"((?:#\[.*\]\s*)*)(?:pub\S* )?mod %s;" % re.escape(name.encode(errors="replace"))
    if not (declared := parent and re.search(declaration, start.read(parent))):
        return by_name
    if b"cfg(test)" in declared[1] or b"#![cfg(test)]" in content:
        return True
    return by_name and b"test]" in content and b"#[cfg(test)]" not in content


def declarations(start: StartingTree, edits: Mapping[str, bytes | TreeEntry | None]) -> dict[str, bytes]:
    """Return the further edits that make the starting code compile the tests of new source files."""
    files = {path: text for path, text in edits.items() if path.endswith(".rs") and isinstance(text, bytes)}
    pending = [path for path in files if path not in start.files]
    while pending:
        path = pending.pop()
        parent, name = _parent(start.files.keys() | files.keys(), path)
        folder = split(_module(path))[0]
        if not parent and "src/" in folder and not folder.endswith("src/bin"):  # its parent is new as well
            parent = join(folder, "mod.rs")
            files[parent] = b""
            pending.append(parent)
        if parent:
            text = files[parent] if parent in files else start.read(parent)
            line = b"mod %s;" % name.encode(errors="replace")
            files[parent] = text if line in text else b"%s\n%s\n" % (text, line)
    return files


def _module(path: str) -> str:
    return path.removesuffix(".rs").removesuffix("/mod")


def _parent(files: Container[str], path: str) -> tuple[str, str]:
    """Return the file that would declare `path`, if there is one, and the module's name."""
    folder, name = split(_module(path))
    places = (f"{folder}.rs", *(join(folder, root) for root in ("mod.rs", "lib.rs", "main.rs")))
    return next((place for place in places if place in files and name not in ("lib", "main")), ""), name
