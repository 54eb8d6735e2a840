"""Puts the recorder's calls into JavaScript and TypeScript. Python's recorder does that itself, on import.

A function stays what it is and where it is, and only its body is put inside a `try`. So its name, length,
hoisting, `this` and timing stay too. runners/probes/node/calls.cjs has the other half.
"""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise, takewhile

from tree_sitter import Node

from jumar.findings.recording import WatchedFile
from jumar.findings.source import Function, Source, is_docstring, lines_of, parts_of, text_of, walk
from jumar.workspace.trees import Trees

CALL = "__jumarCall"

# These are hoisted. A process that a test starts has no recorder, and must run the file all the same.
_HELPERS = """
function __jumar() { return globalThis.__jumar__ || { enter() {}, omit() {}, hit() {} }; }
function __jumarEnter(id, form, self, args, find)%s {
  var same = function (value) { return value; };
  return __jumar().enter(id, form, self, args, find) || {
    resume: same, pause: same, yielded: same, delegated: same, raise: same, turn: same, end: same };
}
"""
_UNLESS_INHERITED = """
try {{ Object.getPrototypeOf({owner}.prototype).{name}.apply.name; }}
catch {{ delete {owner}.prototype.{name}; }}"""
_CALL_TYPE = ': Record<"resume" | "pause" | "yielded" | "delegated", <T>(v?: T) => T> & Record<string, any>'
_NO_TYPE_CHECK = b"// @ts-nocheck\n"

LOOPS = ("for_statement", "for_in_statement", "while_statement", "do_statement")
_DECLARATIONS = ("function_declaration", "generator_function_declaration")
_FIELDS = ("field_definition", "public_field_definition")
_PARENTHESES = ("parenthesized_expression", "as_expression", "satisfies_expression")
_POSTFIX = ("call_expression", "member_expression", "subscript_expression", "non_null_expression")
_NAMES = ("identifier", "shorthand_property_identifier_pattern", "shorthand_property_identifier")


def instrumented(trees: Trees, tree: str, files: Mapping[str, WatchedFile]) -> str:
    """Return `tree` with those files changed to record. Every line of a function's body keeps its number."""
    edits: dict[str, bytes | None] = {}
    for path, watched in files.items():
        source = Source.of(path, trees.read(tree, path))
        if source and source.language.name == "javascript":
            edits[path] = instrument(source, watched)
    return trees.edit(tree, edits) if edits else tree


def instrument(source: Source, watched: WatchedFile) -> bytes:
    """Return the file's content, with the watched functions recorded and the watched statements marked."""
    source = _with_inherited(source, watched.inherited)
    edits, wanted, lines = (
        Insertions(source.content),
        {*watched.functions, *watched.inherited},
        set(watched.lines),
    )
    typed = "typescript" in source.language.grammar
    chosen = (_Recorded(source, each, edits, typed=typed) for each in source.functions if each.name in wanted)
    wrapped = [function for function in chosen if function.wrap_body()]
    bodies = (function.body for function in source.functions if not function.nested)
    for statement in (each for body in bodies for each in source.statements(body)):
        if (line := lines_of(statement).start) in lines:
            _mark(statement, f"__jumar().hit({json.dumps(source.path)}, {line}); ", edits)
    for function in wrapped:  # last, since an expression may be all of a statement
        function.follow_expressions()
    ending = _HELPERS % (_CALL_TYPE if typed else "") + f"__jumarEnter({json.dumps(f'{source.path}::')});\n"
    content = edits.applied() + ending.encode()
    return without_type_checks(Source(source.path, content, source.language)) if typed else content


def _with_inherited(source: Source, methods: Sequence[str]) -> Source:
    """Return the source with each "CLASS.NAME" defined as a call of the method that the class inherits."""
    edits, ending = Insertions(source.content), ""
    for node in (
        (each for each in walk(source.root) if each.type.endswith("class_declaration")) if methods else ()
    ):
        owner, start = text_of(_field(node, "name")), _field(node, "body").start_byte + 1
        is_outermost = _place(node).type in ("program", "export_statement")
        if is_outermost and any(each.type == "class_heritage" for each in node.children):
            own = (re.fullmatch(rf"{re.escape(owner)}\.(?!constructor$)([\w$]+)", each) for each in methods)
            for name in (match[1] for match in own if match):
                edits.around(start, start, f"{name}(...given) {{ return super.{name}(...given); }} ")
                ending += _UNLESS_INHERITED.format(owner=owner, name=name)
    return Source(source.path, edits.applied() + ending.encode(), source.language) if ending else source


class Insertions:
    """Text to put around parts of a file. Of two edits around the same part, the first is the outer."""

    def __init__(self, content: bytes) -> None:
        self._content = content
        self._edits: list[tuple[int, tuple[int, int, int], str, int]] = []  # start, rank, text and end

    def around(self, start: int, end: int, before: str, after: str = "") -> None:
        number = len(self._edits)
        if start == end:
            self._edits.append((start, (1, 0, number), before + after, start))
            return
        self._edits.append((start, (2, -end, number), before, start))
        self._edits.append((end, (0, -start, -number), after, end))

    def wrap(self, node: Node, before: str, after: str = ")") -> None:
        self.around(node.start_byte, _end_of(node), before, after)

    def replace(self, node: Node, text: str) -> None:
        self._edits.append((node.start_byte, (3, 0, 0), text, node.end_byte))

    def applied(self) -> bytes:
        parts, done = [], 0
        for start, _, text, end in sorted(self._edits):
            if start >= done:  # else it is inside a part that was replaced
                parts += [self._content[done:start], text.encode()]
                done = end
        return b"".join([*parts, self._content[done:]])


class _Recorded:
    """Writes the edits that record one function."""

    def __init__(self, source: Source, function: Function, edits: Insertions, *, typed: bool) -> None:
        self.function, self.edits, self.typed = function, edits, typed
        self.node, self.body = function.node, function.body
        self.id = json.dumps(f"{source.path}::{function.name}")
        self.own = list(_own_nodes(self.body, source))
        self.is_arrow, self.is_block = self.node.type == "arrow_function", self.body.type == "statement_block"
        self.is_async, self.is_generator = _has(self.node, "async"), _has(self.node, "*")
        self.uses_this = any(node.type == "this" for node in walk(self.body))
        self.statements = parts_of(self.body) if self.is_block else []

    def wrap_body(self) -> bool:
        """Record its calls. If a `try` would change it, record only that it was entered, and return False."""
        directives = list(takewhile(is_docstring, self.statements))
        start = _end_of(directives[-1]) if directives else self.body.start_byte + self.is_block
        end = _end_of(self.body) - self.is_block
        parent_call = next(filter(_calls_super, self.statements), None)
        entered = f"; __jumarEnter({self.id}); "
        if not self._can_wrap(parent_call):
            self._write_body(start, end, entered, "", value="(")
            return False
        if parent_call:  # `this` does not exist before it, and TypeScript wants it outside any block
            if parent_call != self.statements[len(directives)]:
                self.edits.around(start, start, entered)
            start = _end_of(parent_call)
        arguments, bindings = self._arrow_arguments() if self.is_arrow else ("arguments", "")
        form, reference = self._form(), self._reference()
        receiver = "this" if "method" in form or not self.is_arrow else "void 0"
        find = f", () => {reference}" if reference else ""
        before = f'; var {CALL} = __jumarEnter({self.id}, "{" ".join(form)}", {receiver}, {arguments}{find});'
        on_error = f"catch (__jumarError) {{ throw {CALL}.raise(__jumarError); }}"
        after = f" }} {on_error} finally {{ {self._last_statement()} }}"
        self._write_body(start, end, f"{before} try {{ {bindings}", after, value=f"{CALL}.value = (")
        return True

    def follow_expressions(self) -> None:
        """Tell the recorder what the function returns and yields, and when it lets other code run."""
        for node in self.own:
            self._follow(node)

    def _write_body(self, start: int, end: int, before: str, after: str, *, value: str) -> None:
        if self.is_block:
            self.edits.around(start, end, before, after)
        else:
            self.edits.around(start, end, f"{{{before}return {value}", f"){after} }}")

    def _last_statement(self) -> str:
        """Return the statement that ends the call, and leaves the function's inferred type as it was."""
        returns = (node for node in self.own if node.type == "return_statement" and parts_of(node))
        if self.is_generator or (self.is_block and not any(returns)):
            return f"{CALL}.end();"
        return f"if ({CALL}.end()) return {CALL}.value{' as never' if self.typed else ''};"

    def _can_wrap(self, parent_call: Node | None) -> bool:
        if self.node.has_error or (any(map(_is_super_call, walk(self.body))) and not parent_call):
            return False
        # In a block, a declared function clashes with another of its name, and is hoisted only that far.
        declared = [text_of(_field(each, "name")) for each in self.statements if each.type in _DECLARATIONS]
        variables = (
            each for node in self.own if node.type == "variable_declaration" for each in parts_of(node)
        )
        others = [_field(each, "name") for each in variables] + self.function.parameters
        names = Counter([*declared, *(name for each in others for name in _names_in(each))])
        if any(names[name] > 1 or parent_call for name in declared):
            return False
        if not self.is_arrow:
            return True
        parameters = list(map(_parameter, self.function.parameters))
        moved = {
            name for pattern, _ in parameters if _is_destructured(pattern) for name in _names_in(pattern)
        }
        return not any(default and moved.intersection(_names_in(default)) for _, default in parameters)

    def _arrow_arguments(self) -> tuple[str, str]:
        """Return an array of an arrow function's arguments, and the statements that destructure them."""
        names, bindings = [], ""
        for index, (pattern, default) in enumerate(map(_parameter, self.function.parameters)):
            spread = "..." if pattern.type == "rest_pattern" else ""
            target = parts_of(pattern)[0] if spread else pattern
            name = text_of(target)
            if _is_destructured(pattern):
                bindings += f"var {name} = __jumarArgument{index}; "
                self.edits.replace(target, name := f"__jumarArgument{index}")
            if default:
                self.edits.wrap(default, f"(__jumar().omit({self.id}, {index}), ")
            names.append(spread + name)
        return f"[{', '.join(names)}]", bindings

    def _form(self) -> list[str]:
        """Return the words that tell the recorder what kind of function this is."""
        place = _place(self.node)
        member = self.node if self.node.type == "method_definition" else place
        in_class = bool(member.parent and member.parent.type == "class_body")
        if in_class and text_of(_field(member, "name")) == "constructor":
            return ["constructor"]
        if in_class:
            is_method = not _has(member, "static")
        else:
            on_prototype = ".prototype." in text_of(place.child_by_field_name("left"))
            is_method = not self.is_arrow and (on_prototype or self.uses_this)
        words = {
            "method": is_method,
            "plain": self.node.type in ("function_declaration", "function_expression"),
            "async": self.is_async,
            "generator": self.is_generator,
        }
        return [word for word, applies in words.items() if applies]

    def _reference(self) -> str:
        """Return an expression for the function. One that has its `this` built in cannot be given a copy."""
        return "" if self.is_arrow and self.uses_this else _reference(self.node)

    def _follow(self, node: Node) -> None:
        operand = next(iter(parts_of(node)), None)
        if node.type == "return_statement" and operand:
            self.edits.wrap(operand, f" {CALL}.value = (")
        elif node.type == "await_expression" and operand:
            whole = node  # the grammar reads `await f<T>(x)` as a call of `await f`
            while whole.parent and whole.parent.type in _POSTFIX and whole.parent.children[0] == whole:
                whole = whole.parent
            self.edits.wrap(whole, f"{CALL}.resume(")
            self.edits.around(operand.start_byte, _end_of(whole), f" {CALL}.pause(", ")")
        elif node.type == "yield_expression":
            if operand and (_has(node, "*") or operand.start_point[0] == node.start_point[0]):
                self.edits.wrap(node, f"{CALL}.resume(")
                self.edits.wrap(operand, f" {CALL}.{'delegated' if _has(node, '*') else 'yielded'}(")
            else:
                self.edits.wrap(node.children[0], f"{CALL}.resume(", f" {CALL}.yielded())")
        elif node.type in LOOPS and _has(node, "await"):
            self.edits.wrap(_field(node, "right"), f" {CALL}.pause(")
            before = f"{{ {CALL}.resume(); {CALL}.turn(); try {{ "
            self.edits.wrap(_field(node, "body"), before, f" }} finally {{ {CALL}.pause(); }} }}")
        elif node.type in LOOPS and self.is_async:
            self.edits.wrap(_field(node, "body"), f"{{ {CALL}.turn(); ", " }")


def _mark(statement: Node, mark: str, edits: Insertions) -> None:
    previous = statement.prev_named_sibling
    if previous and previous.type == "function_signature":  # overloads must stay together
        return
    if _calls_super(statement):  # older TypeScript wants it first
        edits.wrap(statement, "", f"; {mark}")
    else:
        edits.wrap(statement, mark, "")


def without_type_checks(source: Source) -> bytes:
    """Return the content under a comment that stops type checks. The first spare line break makes room."""
    content = source.content
    start = content.find(b"\n") + 1 if source.root.children[0].type == "hash_bang_line" else 0
    spare = next((found for found in _spare_line_breaks(source) if found >= start), len(content))
    head = content[start:spare].removeprefix(b"\xef\xbb\xbf").removesuffix(b"\r")
    return content[:start] + _NO_TYPE_CHECK + head + b" " + content[spare + 1 :]


def _spare_line_breaks(source: Source) -> Iterator[int]:
    """Yield the offsets of the line breaks that can be taken out with no change of meaning."""
    for token, following in pairwise(_tokens(source.root)):
        if token.type == "comment" and (text := token.text or b"").count(b"\n") > 1:
            yield token.start_byte + text.rindex(b"\n")
        gap = source.content[token.end_byte : following.start_byte]
        if gap.count(b"\n") > (token.type not in (";", "{", ",")) and following.type != "jsx_text":
            yield token.end_byte + gap.rindex(b"\n")


def _tokens(root: Node) -> Iterator[Node]:
    pending = [root]
    while pending:
        if (node := pending.pop()).child_count and node.type != "template_string":
            pending += reversed(node.children)
        else:
            yield node


def _reference(node: Node) -> str:
    """Return an expression that means a function, a class or an object from inside it, or else ""."""
    if node.type == "method_definition":
        return _member(node, _field(node, "name"))
    if name := node.child_by_field_name("name"):
        return text_of(name)
    place = _place(node)
    if place.type == "pair" or place.type in _FIELDS:
        keys = map(place.child_by_field_name, ("key", "name", "property"))
        return _member(place, next(filter(None, keys)))
    fields = {"variable_declarator": "name", "assignment_expression": "left"}
    target = text_of(place.child_by_field_name(fields.get(place.type, "")))
    return target if re.fullmatch(r"[\w$]+(\.[\w$]+)*", target) else ""


def _member(member: Node, key: Node) -> str:
    """Return an expression for a method or a field of a class or an object, or else ""."""
    name, holder = text_of(key), member.parent
    in_class = bool(holder and holder.type == "class_body")
    owner = holder.parent if holder and in_class else holder
    if not owner or "\n" in name:
        return ""
    known = _reference(owner)
    if in_class and name == "constructor":
        return known
    accessor = next((word for word in ("get", "set") if _has(member, word)), "")
    if key.type == "private_property_identifier":
        return "" if accessor else f"this.{name}"
    if in_class and not _has(member, "static"):
        known = f"{known}.prototype" if known and member.type not in _FIELDS else ""
    index = {"property_identifier": json.dumps(name), "computed_property_name": name[1:-1]}.get(
        key.type, name
    )
    if accessor:
        return known and f"Object.getOwnPropertyDescriptor({known}, {index}).{accessor}"
    return f"{known}[{index}]" if known else "" if member.type == "pair" else f"this[{index}]"


def _own_nodes(body: Node, source: Source) -> Iterator[Node]:
    """Yield the nodes of a body, without those of the functions inside it."""
    pending = [body]
    while pending:
        if (node := pending.pop()).type not in source.language.functions:
            yield node
            pending += reversed(node.named_children)


def _parameter(node: Node) -> tuple[Node, Node | None]:
    """Return a parameter's name or pattern, and its default."""
    pattern = node.child_by_field_name("pattern") or node.child_by_field_name("left") or node
    return pattern, node.child_by_field_name("value") or node.child_by_field_name("right")


def _is_destructured(pattern: Node) -> bool:
    return (parts_of(pattern)[0] if pattern.type == "rest_pattern" else pattern).type.endswith("_pattern")


def _names_in(node: Node) -> list[str]:
    return [text_of(each) for each in walk(node) if each.type in _NAMES]


def _calls_super(statement: Node) -> bool:
    return statement.type == "expression_statement" and _is_super_call(statement.children[0])


def _is_super_call(node: Node) -> bool:
    return node.type == "call_expression" and node.children[0].type == "super"


def _place(node: Node) -> Node:
    """Return the node that holds an expression, past any parentheses and casts."""
    place = node.parent or node
    while place.parent and place.type in _PARENTHESES:
        place = place.parent
    return place


def _end_of(node: Node) -> int:
    """Return where a node's code ends. The grammar may count a comment that follows it as its own."""
    while code := [child for child in node.children if not child.is_extra and child.text]:
        node = code[-1]
    return node.end_byte


def _has(node: Node, keyword: str) -> bool:
    return any(not child.is_named and keyword in child.type.split() for child in node.children)


def _field(node: Node, name: str) -> Node:
    """Return the child in that field, or else the node itself."""
    return node.child_by_field_name(name) or node
