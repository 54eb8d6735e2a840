"""The outline of a Go test file."""

import re
from collections.abc import Iterator

from jumar.admission.suite.differences import label, text_of
from jumar.admission.suite.languages.growth import open_tables, open_test
from jumar.admission.suite.languages.outline import Effect, OutlineItem, imported
from jumar.admission.suite.languages.syntax import NOTHING, SyntaxNode, names, parse

BUILD_TAG = re.compile(r"^//(?:go:build| ?\+build) (.*)$", re.MULTILINE)
DIRECTIVE = re.compile(r"^//go:(?:linkname|embed|debug) .*$", re.MULTILINE)
EXPECTED_OUTPUT = re.compile(r"//\s*(?:unordered )?output:.*", re.IGNORECASE | re.DOTALL)
SPECS = ("var_spec", "const_spec", "type_spec", "type_alias")


def outline(content: bytes, *, is_new: bool = False) -> list[OutlineItem]:
    root = parse(content, "tree_sitter_go:language")
    open_tables(root)
    # A build tag decides about its own file alone, so that of a new file takes nothing away.
    tags = [] if is_new else map(str.strip, BUILD_TAG.findall(text_of(content)))
    items = [OutlineItem("the build tag", SyntaxNode("tag", tag), effect=Effect.NEIGHBOURS) for tag in tags]
    items += [OutlineItem(label(d), SyntaxNode("directive", d)) for d in DIRECTIVE.findall(text_of(content))]
    return items + [item for declaration in root.children for item in _items(declaration, content)]


def _items(declaration: SyntaxNode, content: bytes) -> Iterator[OutlineItem]:
    if declaration.kind == "import_declaration":
        for spec in declaration.find("import_spec"):
            path, alias = spec.child("path").spelling, spec.child("name").spelling
            if alias in ("_", "."):
                yield imported("", path, Effect.NEIGHBOURS)
            else:
                yield imported(alias or path.rpartition("/")[2], path)
    elif declaration.kind in ("function_declaration", "method_declaration"):
        yield _function(declaration, content)
    elif declaration.kind != "package_clause":
        for spec in _specs(declaration):
            binds = {part.text for part in spec.children if part.role == "name"} - {"_"}
            # `var _ = patch()` runs before every test of the package.
            calls = spec.find("call_expression")
            runs = any(not binds or call.child("func_literal").children for call in calls)
            effect = Effect.NEIGHBOURS if runs and spec.child("type") is NOTHING else Effect.NONE
            yield OutlineItem(", ".join(sorted(binds)) or "_", spec, binds, _free(spec), effect)


def _specs(declaration: SyntaxNode) -> list[SyntaxNode]:
    specs = list(declaration.find(*SPECS, around=SPECS))
    if "iota" in declaration.words():  # there a value depends on its place
        return [SyntaxNode("constants", "", [part for spec in specs for part in spec.children])]
    return specs


def _function(declaration: SyntaxNode, content: bytes) -> OutlineItem:
    name = declaration.child("name").text
    if receiver := [node.text for node in declaration.child("receiver").find("type_identifier")]:
        return OutlineItem(f"{receiver[0]}.{name}", declaration, uses=_free(declaration))
    node = declaration
    if name.startswith("Example"):  # its expectation is a comment
        output = EXPECTED_OUTPUT.findall(text_of(content[slice(*declaration.span)]))
        node = SyntaxNode("example", " ".join("".join(output).split()), [declaration])
    elif name.startswith("Test") and name != "TestMain":
        runs = (c for c in declaration.find("call_expression") if c.child("function").spelling == "t.Run")
        for test in (declaration, *(run.child("arguments").child("func_literal") for run in runs)):
            open_test(test.child("body").child("statement_list"))
    effect = Effect.NEIGHBOURS if name in ("TestMain", "init") else Effect.NONE
    return OutlineItem(name, node, {name}, _free(declaration), effect)


def _free(node: SyntaxNode) -> set[str]:
    declared = [inner.child("left") for inner in node.find("short_var_declaration", "range_clause")]
    parts = (part for inner in node.find("parameter_declaration") for part in inner.children)
    return names([node]) - names(declared) - names(part for part in parts if part.role == "name")
