"""A sketch's provenance in the `.oh/knowledge` exchange format: a Markdown file to each node."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from jumar.errors import UsageError
from jumar.folders import write_atomically
from jumar.sketch.cases.case import digest, shown
from jumar.sketch.provenance.links import links
from jumar.sketch.spec.definition import Sketch

MARK = "<!-- Written by `jumar sketch export`. -->"


@dataclass(frozen=True)
class KnowledgeNode:
    kind: str
    id: str
    name: str
    selector: str
    relationships: Sequence[tuple[str, str]] = ()
    body: str = ""

    def serialised(self) -> str:
        import yaml

        relationships = [{"kind": kind, "target": target} for kind, target in self.relationships]
        rna = {"kind": self.kind, "id": self.id, "name": self.name, "selector": self.selector}
        matter = yaml.safe_dump({"rna": rna | {"relationships": relationships}}, sort_keys=False, width=1000)
        return f"---\n{matter}---\n{MARK}\n\n{self.body or self.name}\n"


def export(sketch: Sketch, root: Path) -> list[Path]:
    """Write the nodes, remove stale ones of an earlier export, and return the paths. Other files stay."""
    folder = root / ".oh" / "knowledge" / sketch.name
    files = {folder / f"{node.id}.md": node.serialised().encode(errors="replace") for node in nodes(sketch)}
    existing = {path: MARK.encode() in path.read_bytes() for path in folder.glob("*.md")}
    if theirs := [path for path in files if existing.get(path) is False]:
        raise UsageError(
            "export-blocked", f"{theirs[0]} was not written by Jumar. Move it, and export again."
        )
    for path, content in files.items():
        write_atomically(path, content)
    for path in (path for path, ours in existing.items() if ours and path not in files):
        path.unlink()
    return list(files)


def nodes(sketch: Sketch) -> Iterator[KnowledgeNode]:
    """Yield the nodes of the sketch, its files and its counterexamples."""
    name, entries = _slug(sketch.name), sketch.archive.entries
    code = {path: f"implementation-{name}-{_path_slug(path)}" for path in sketch.projection}
    contents = [f"sketch-{name}", *(f"ce-{name}-{key}" for key in entries)]
    session = [("contains", node) for node in contents]
    title, anchored = f"The making of {sketch.name}", [("anchors", node) for node in code.values()]
    yield KnowledgeNode("agent_session", f"session-{name}", title, sketch.settings_path, session)
    yield KnowledgeNode("sketch", contents[0], sketch.name, sketch.text_path, anchored)
    for path in sketch.anchors:
        anchor = f"known-code-{name}-{_path_slug(path)}"
        constraints = [("constrains", node) for node in code.values()]
        yield KnowledgeNode("known_code_anchor", anchor, path, path, constraints)
    for path, node in code.items():
        yield KnowledgeNode("generated_artifact", node, path, path)
    linked = links(sketch)
    for key in entries:
        clauses = [link.clause for link in linked if key in link.counterexamples]
        yield from _counterexample(
            sketch, key, code, [f"{sketch.text_path}:{c.line}: {c.text}" for c in clauses]
        )


def _counterexample(
    sketch: Sketch, key: str, code: dict[str, str], clauses: list[str]
) -> Iterator[KnowledgeNode]:
    entry, path, name = sketch.archive.entries[key], sketch.archive_path(key), f"{_slug(sketch.name)}-{key}"
    relationships = [("tests_tempting_patch", f"Answering {shown(entry.tempting or entry.observed)}")]
    if key in sketch.archive.active:
        relationships.append(("verified_by", f"test-{name}"))
        verified = [("verifies", node) for node in code.values()]
        yield KnowledgeNode("verification_check", f"test-{name}", f"The gate on {entry.id}", path, verified)
        for number, (file, lines) in enumerate(_handled_now(sketch, key), 1):
            point = f"execution-{name}-{number}"
            relationships.append(("handled_by", point))
            yield KnowledgeNode(
                "execution_point", point, entry.id, f"{file}{lines}", [("implemented_in", code[file])]
            )
    facts = [
        f"Rule: {entry.rule}",
        f"Approved by {entry.approved.by}",
        f"Status: {sketch.archive.status(key)}",
    ]
    yield KnowledgeNode(
        "counterexample", f"ce-{name}", entry.id, path, relationships, "\n\n".join([*facts, *clauses])
    )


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
