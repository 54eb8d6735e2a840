"""Reads the names and annotations of an entry's fields from its Python or TypeScript, without running it."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from tree_sitter import Node

from jumar.findings.source import Source, parts_of, text_of, walk
from jumar.records.cells import FieldType, Kind
from jumar.records.outputs import RETURNS
from jumar.sketch.spec.definition import Sketch, import_folder

_KINDS = {
    Kind.TEXT: r"str|string|LiteralString|'.*'|\".*\"",
    Kind.NUMBER: r"int|float|number|-?[\d.]+",
    Kind.BOOLEAN: r"bool|boolean|[Tt]rue|[Ff]alse",
    Kind.NULL: r"None|null|undefined",
    Kind.LIST: r"(?i:list|tuple|set|Sequence|Array)([\[<].*)?|.*\[\]",
    Kind.OBJECT: r"(?i:dict|Mapping|Record)([\[<].*)?|\{.*",
}
_ALTERNATIVES = re.compile(r"(Optional|Union|Literal|Annotated|NotRequired|Required|Promise)[\[<](.*)[\]>]")
_TOKEN = re.compile(r"""'[^']*'|"[^"]*"|.""")
_FIELDS = ("typed_parameter", "default_parameter", "typed_default_parameter", "required_parameter",
    "optional_parameter", "property_signature", "assignment")  # fmt: skip
_NAMED_TYPES = ("class_definition", "interface_declaration", "type_alias_declaration")


class Signature(NamedTuple):
    inputs: Mapping[str, FieldType]
    outputs: Mapping[str, FieldType]


def signature_of(sketch: Sketch) -> Signature:
    """Return what the entry declares. It is empty for a command, or an entry that cannot be found."""
    entry = sketch.settings.entry or ""
    holding = [path for path in sketch.files if path == sketch.entry_script or import_folder(entry, path)]
    paths = list(dict.fromkeys([*holding, *sketch.projection])) if entry else []
    sources = filter(None, (Source.of(path, content) for path, content in sketch.contents(paths).items()))
    for source in sources:
        for function in source.functions:
            if function.name == entry.rpartition(":")[2]:
                inputs = dict(_fields(function.parameters))
                if source.language.name != "python" and len(function.parameters) == 1:
                    inputs = _object_fields(function.parameters[0], source) or inputs
                returned = function.node.child_by_field_name("return_type")
                return Signature(inputs, _members(returned, source) or {RETURNS: _type_of(returned)})
    return Signature({}, {})


def _fields(nodes: Iterable[Node]) -> Iterator[tuple[str, FieldType]]:
    """Yield the name and type of each parameter, or of each field of a class or an object type."""
    for node in nodes:
        node = parts_of(node)[0] if node.type == "expression_statement" else node
        name = text_of(parts_of(node)[0] if node.type in _FIELDS else node)
        if name.isidentifier() and (node.type == "identifier" or node.type in _FIELDS):
            default = node.child_by_field_name("value")
            optional = any(child.type == "?" for child in node.children) or (
                default and default.type == "none"
            )
            yield name, _type_of(node.child_by_field_name("type"), optional=bool(optional))


def _object_fields(parameter: Node, source: Source) -> dict[str, FieldType]:
    """Return the fields of the one object that a script's entry takes."""
    names = (node for node in walk(parameter) if node.type == "shorthand_property_identifier_pattern")
    return {text_of(name): FieldType() for name in names} | _members(
        parameter.child_by_field_name("type"), source
    )


def _members(annotation: Node | None, source: Source) -> dict[str, FieldType]:
    """Return the fields of an object type, or of the class or interface of the same file that it names."""
    if annotation is None:
        return {}
    names = [
        name for name in _alternatives(_written(annotation)) if not re.fullmatch(_KINDS[Kind.NULL], name)
    ]
    body = parts_of(annotation)[0] if names[:1] and names[0].startswith("{") else None
    for node in walk(source.root):
        if node.type in _NAMED_TYPES and [text_of(parts_of(node)[0])] == names:
            body = parts_of(node)[-1]
    is_enum = body and body.parent and "Enum" in text_of(body.parent).partition("\n")[0]
    return dict(_fields(parts_of(body))) if body and not is_enum else {}


def _type_of(annotation: Node | None, *, optional: bool = False) -> FieldType:
    """Return the type that an annotation gives. One with a part that is no plain JSON type gives none."""
    kinds = {
        next((kind for kind, pattern in _KINDS.items() if re.fullmatch(pattern, part)), None)
        for part in (_alternatives(_written(annotation)) if annotation else [""])
    }
    known = frozenset(kind for kind in (*kinds, optional and Kind.NULL) if kind)
    return FieldType() if None in kinds else FieldType(known, "the entry's annotation", has_blank=True)


def _written(annotation: Node) -> str:
    """Return an annotation on one line, without its module and the quotes of a forward reference."""
    text = re.sub(r"\b(typing|t)\.", "", " ".join(text_of(annotation).split()))
    return text.removeprefix(":").strip() if text.startswith(":") else text.strip("'\"")


def _alternatives(text: str) -> list[str]:
    """Return the members of a union, however it is written."""
    if len(parts := _split(text, "|")) > 1:
        return [each for part in parts for each in _alternatives(part)]
    if not (found := _ALTERNATIVES.fullmatch(text)):
        return [text]
    inner = _split(found[2], ",")[: 1 if found[1] == "Annotated" else None]
    return [each for part in inner for each in _alternatives(part)] + ["None"] * (found[1] == "Optional")


def _split(text: str, separator: str) -> list[str]:
    parts, depth = [""], 0
    for token in _TOKEN.findall(text):
        depth += (token in "[<{(") - (token in "]>})")
        if token == separator and not depth:
            parts.append("")
        else:
            parts[-1] += token
    return [part.strip() for part in parts if part.strip()]
