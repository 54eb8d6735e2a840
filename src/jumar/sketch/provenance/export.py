"""A sketch's provenance in the `.oh/knowledge` exchange format: a Markdown file to each node."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from jumar.errors import UsageError
from jumar.folders import write_atomically
from jumar.sketch import Sketch, links
from jumar.sketch.cases.case import digest, shown

MARK = "<!-- Written by `jumar sketch export`. -->"

Node = tuple[str, str]  # its id, and the text of its file


def _node(
    kind: str, id: str, name: str, selector: str, edges: Sequence[tuple[str, str]], body: str = ""
) -> Node:
    import yaml

    relationships = [{"kind": relation, "target": target} for relation, target in edges]
    rna = {"kind": kind, "id": id, "name": name, "selector": selector, "relationships": relationships}
    matter = yaml.safe_dump({"rna": rna}, sort_keys=False, width=1000)
    return id, f"---\n{matter}---\n{MARK}\n\n{body or name}\n"


def export(sketch: Sketch, root: Path) -> list[Path]:
    """Write the nodes, remove stale ones of an earlier export, and return the paths. Other files stay."""
    folder = root / ".oh" / "knowledge" / sketch.name
    files = {folder / f"{node}.md": text.encode(errors="replace") for node, text in _nodes(sketch)}
    existing = {path: MARK.encode() in path.read_bytes() for path in folder.glob("*.md")}
    if theirs := [path for path in files if existing.get(path) is False]:
        raise UsageError("export-blocked", f"Jumar did not write {theirs[0]}. Move it, and export again.")
    for path, content in files.items():
        write_atomically(path, content)
    for path in (path for path, ours in existing.items() if ours and path not in files):
        path.unlink()
    return list(files)


def _nodes(sketch: Sketch) -> Iterator[Node]:
    """Yield the nodes of the sketch, its files and its counterexamples."""
    name, entries = _slug(sketch.name), sketch.archive.entries
    code = {path: f"implementation-{name}-{_path_slug(path)}" for path in sketch.projection}
    contents = [f"sketch-{name}", *(f"ce-{name}-{key}" for key in entries)]
    session = [("contains", node) for node in contents]
    title, anchored = f"The making of {sketch.name}", [("anchors", node) for node in code.values()]
    yield _node("agent_session", f"session-{name}", title, sketch.settings_path, session)
    yield _node("sketch", contents[0], sketch.name, sketch.text_path, anchored)
    for path in sketch.anchors:
        anchor = f"known-code-{name}-{_path_slug(path)}"
        constraints = [("constrains", node) for node in code.values()]
        yield _node("known_code_anchor", anchor, path, path, constraints)
    for path, node in code.items():
        yield _node("generated_artifact", node, path, path, [])
    clauses: dict[str, list[str]] = {key: [] for key in entries}
    for link in links(sketch):
        for key in link.counterexamples:
            clauses[key].append(f"{sketch.text_path}:{link.clause.line}: {link.clause.text}")
    for key in entries:
        yield from _counterexample(sketch, key, code, clauses[key])


def _counterexample(sketch: Sketch, key: str, code: dict[str, str], clauses: list[str]) -> Iterator[Node]:
    entry, path, name = sketch.archive.entries[key], sketch.archive_path(key), f"{_slug(sketch.name)}-{key}"
    relationships = [("tests_tempting_patch", f"Answering {shown(entry.tempting or entry.observed)}")]
    if key in sketch.archive.active:
        relationships.append(("verified_by", f"test-{name}"))
        verified = [("verifies", node) for node in code.values()]
        yield _node("verification_check", f"test-{name}", f"The gate on {entry.id}", path, verified)
        for number, (file, lines) in enumerate(_handled_now(sketch, key), 1):
            point = f"execution-{name}-{number}"
            relationships.append(("handled_by", point))
            yield _node("execution_point", point, entry.id, file + lines, [("implemented_in", code[file])])
    facts = [
        f"Rule: {entry.rule}",
        f"Approved by {entry.approved.by}",
        f"Status: {sketch.archive.status(key)}",
    ]
    yield _node("counterexample", f"ce-{name}", entry.id, path, relationships, "\n\n".join(facts + clauses))


def _handled_now(sketch: Sketch, key: str) -> list[tuple[str, str]]:
    """Return each file and range of lines written for a counterexample; no range once the lines are gone."""
    texts, places = sketch.texts(sketch.projection), []
    for path, added in sketch.archive.entries[key].handled_by.items():
        if path in texts:
            lines = [line.strip() for line in texts[path].split("\n")]
            numbers = [lines.index(line) + 1 for line in added if lines.count(line) == 1]
            places.append((path, f":{min(numbers)}-{max(numbers)}" if numbers else ""))
    return places or [(path, "") for path in sketch.projection[:1]]


def _slug(text: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", text.lower()).strip("-") or "x"


def _path_slug(path: str) -> str:
    return f"{_slug(path)[-80:]}-{digest(path)[:4]}"
