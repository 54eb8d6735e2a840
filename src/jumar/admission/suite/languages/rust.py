"""The outline of a Rust test file, and of the tests inside a source file."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from jumar.admission.suite.differences import label, text_of
from jumar.admission.suite.languages.growth import open_tables, open_test
from jumar.admission.suite.languages.outline import Effect, OutlineItem, imported, used_by
from jumar.admission.suite.languages.syntax import NOTHING, SyntaxNode, names, parse

TEST = r"#(\w+::)*(rs)?test(_case)?\b"
FOR_TESTS = r"#cfg\((all\((.*,)?)?test\b"
ANOTHER_CASE = re.compile(r"#(test_)?case\b")
LINT = re.compile(r"#!?(allow|warn|expect|doc)\b")
DOC_LINE = re.compile(r"^[ \t]*//[/!](.*)$", re.MULTILINE)
FENCED = re.compile(r"^ ?```(.*)\n((?:(?! ?```).*\n)*) ?```", re.MULTILINE)
NOT_RUST = re.compile(r"(?!rust|no_run|ignore|should_panic|compile_fail|edition)\w")


@dataclass(frozen=True)
class Declaration:
    attributes: list[SyntaxNode]
    node: SyntaxNode

    def has(self, pattern: str) -> bool:
        return any(re.match(pattern, attribute.spelling) for attribute in self.attributes)

    @property
    def is_for_tests(self) -> bool:
        return self.has(TEST) or self.has(FOR_TESTS)

    @property
    def span(self) -> slice:
        return slice((self.attributes or [self.node])[0].span[0], self.node.span[1])


def outline(content: bytes) -> list[OutlineItem]:
    return _block(_parse(content))


def inline(content: bytes) -> list[OutlineItem]:
    blocks = FENCED.findall("".join(f"{line.rstrip()}\n" for line in DOC_LINE.findall(text_of(content))))
    doctests = (_doctest(options, code) for options, code in blocks if not NOT_RUST.match(options))
    return [*_for_tests(_parse(content)), *doctests]


def merge(onto: bytes, source: bytes) -> bytes:
    """Return the code of `onto`, with the test modules of `source` in place of its own."""
    declarations = list(_declarations(_parse(source)))
    # Of a new file, only the imports come along.
    onto = onto or b"\n".join(source[d.span] for d in declarations if d.node.kind == "use_declaration")
    for old in reversed([found for found in _declarations(_parse(onto)) if found.is_for_tests]):
        onto = onto[: old.span.start] + onto[old.span.stop :]
    tests = [source[found.span] for found in declarations if found.is_for_tests]
    return b"\n".join([onto, *tests, b""])


def _parse(content: bytes) -> SyntaxNode:
    root = parse(content, "tree_sitter_rust:language")
    open_tables(root)
    return root


def _declarations(block: SyntaxNode) -> Iterator[Declaration]:
    attributes: list[SyntaxNode] = []
    for node in block.children:
        if node.kind == "attribute_item":
            attributes += [] if LINT.match(node.spelling) else [node]
        elif not (node.kind == "inner_attribute_item" and LINT.match(node.spelling)):
            yield Declaration(attributes, node)
            attributes = []


def _for_tests(block: SyntaxNode) -> Iterator[OutlineItem]:
    for found in _declarations(block):
        if found.is_for_tests:
            yield from _items(found)
        elif found.node.kind in ("mod_item", "impl_item"):
            yield from _for_tests(found.node.child("body"))


def _block(block: SyntaxNode) -> list[OutlineItem]:
    return [item for found in _declarations(block) for item in _items(found)]


def _items(found: Declaration) -> Iterator[OutlineItem]:
    node, body = found.node, found.node.child("body")
    attributes = SyntaxNode("attributes", "", found.attributes)
    attributes.accepts = lambda new, *_: bool(ANOTHER_CASE.match(new.spelling))
    name = node.child("name").text
    if node.kind == "use_declaration":
        for path in _paths(node.child("argument"), ""):
            last = re.split(r"::| as ", path)[-1]
            yield imported("" if last in ("*", "_") else last, path + attributes.spelling)
    elif node.kind == "mod_item" and body is not NOTHING:
        members = _block(body)
        yield OutlineItem(name, SyntaxNode("mod", name, [attributes]), uses=used_by(members), members=members)
    elif node.kind == "impl_item" and node.child("trait") is NOTHING:
        header = SyntaxNode("impl", "", [attributes, *(part for part in node.children if part is not body)])
        name = f"impl {node.child('type').spelling}"
        yield OutlineItem(name, header, uses=_free(node), members=_block(body))
    else:
        if found.has(TEST) and not found.has("#should_panic"):
            open_test(body)
        is_wide = node.kind == "inner_attribute_item" or found.has("#(ctor|macro_use)")
        effect = Effect.NEIGHBOURS if is_wide else Effect.NONE
        whole = SyntaxNode("item", "", [attributes, _without_last_semicolon(node)])
        title = name or label(" ".join(word for c in node.children if c is not body for word in c.words()))
        yield OutlineItem(title, whole, {name} - {""}, _free(node), effect)


def _without_last_semicolon(node: SyntaxNode) -> SyntaxNode:
    """Return the node in a form where a last `assert!(..)` is the same with or without a semicolon."""
    body = node.child("body")
    if body.kind != "block":
        return node
    lines = [line.children[0] if line.kind == "expression_statement" else line for line in body.children]
    block = SyntaxNode("block", "", lines, accepts=body.accepts)
    return SyntaxNode(node.kind, "", [block if child is body else child for child in node.children])


def _paths(node: SyntaxNode, prefix: str) -> Iterator[str]:
    if node.kind == "scoped_use_list":
        yield from _paths(node.child("list"), f"{prefix}{node.child('path').spelling}::")
    elif node.kind == "use_list":
        for inner in node.children:
            yield from _paths(inner, prefix)
    elif node.kind == "use_as_clause":
        yield f"{prefix}{node.child('path').spelling} as {node.child('alias').spelling}"
    else:
        yield (prefix + node.spelling).removesuffix("::self")


def _doctest(options: str, code: str) -> OutlineItem:
    lines = [SyntaxNode("line", "".join(line.split())) for line in code.splitlines() if line.strip()]
    node = SyntaxNode("doctest", options, lines, accepts=lambda new, *_: new.text.startswith("assert"))
    return OutlineItem(f"the doctest {label(code.strip().partition(chr(10))[0])}", node)


def _free(node: SyntaxNode) -> set[str]:
    declarations = node.find("let_declaration", "parameter", "for_expression")
    return names([node]) - names(inner.child("pattern") for inner in declarations)
