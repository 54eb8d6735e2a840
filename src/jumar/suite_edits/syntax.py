"""Recognises the assertions, values and words of test code, in every language that has a grammar."""

import re
from collections.abc import Iterator
from itertools import takewhile

from tree_sitter import Node

from jumar.admission.suite.languages.syntax import CASTS
from jumar.findings.source import CALLS, ancestors, is_docstring, parts_of, text_of

_ASSERTS = re.compile(
    r"(\w+\.)*(debug_)?(assert|expect\b|require\.|raises|warns|fail\b)|t\.(is|not|true|false|ok|\w*[eE]qual|throws)"
    r"|.*\.should\b"
)
_FAILS_IN_GO = re.compile(r"\w+\.(Error|Fatal|Fail)(f|Now)?")
_FAILS_ON_WARNING = re.compile(r"(\w+\.)*(filterwarnings|simplefilter)\(\s*.error")
_VALUES = re.compile(
    r"(\w+_)?(string|integer|float|number|regex|true|false|none|null|nil|undefined|\w+_literal)"
)
_NOT_VALUES = ("composite_literal", "func_literal", "concatenated_string")
_ERROR_TYPE = re.compile(r"[A-Z]\w*(Error|Exception|Warning)|Exception|Error")


def callee_of(node: Node) -> str:
    return text_of(node.named_children[0]) if node.type in CALLS else ""


def is_assertion(node: Node) -> bool:
    if node.type == "if_statement" and (body := node.child_by_field_name("consequence")):
        statements = (each for part in parts_of(body) for each in parts_of(part))
        return any(_FAILS_IN_GO.fullmatch(callee_of(call)) for each in statements for call in parts_of(each))
    callee = callee_of(node)
    if callee.endswith(("filterwarnings", "simplefilter")):
        return bool(_FAILS_ON_WARNING.match(text_of(node)))
    return node.type == "assert_statement" or bool(_ASSERTS.match(callee) or ".expect(" in f"{callee}(")


def _leaves(node: Node) -> Iterator[Node]:
    """Yield the tokens. A string is one, and a comment, a docstring or a cast is none."""
    pending = [node]
    while pending:
        node = pending.pop()
        if not node.child_count or _is_value(node):
            yield node
        elif node.type in CASTS:
            pending.append(node.children[0])
        else:
            inner = (each for each in reversed(node.children) if each.type != "type_annotation")
            pending += (each for each in inner if not (each.is_extra or is_docstring(each)))


def _is_value(node: Node) -> bool:
    return node.is_named and node.type not in _NOT_VALUES and bool(_VALUES.fullmatch(node.type))


def _word(leaf: Node) -> str:
    """Return the token's text, in one spelling of quotes and of digits."""
    return re.sub(r"(?<=\d)_(?=\d)", "", re.sub(r"\\?['\"]", '"', text_of(leaf)))


def words_of(node: Node) -> tuple[str, ...]:
    return tuple(word for word in map(_word, _leaves(node)) if word not in ",;()")


def values_of(node: Node) -> list[str]:
    return [_word(leaf) for leaf in _leaves(node) if _is_value(leaf) or _ERROR_TYPE.fullmatch(text_of(leaf))]


def bare_values_of(claim: Node) -> list[str]:
    """Return the values that are compared as they stand, and are not first given to some function."""

    def is_bare(leaf: Node) -> bool:
        inner = takewhile(lambda each: each.id != claim.id, ancestors(leaf))
        return not any(each.type in CALLS and not is_assertion(each) for each in inner)

    values = (leaf for leaf in _leaves(claim) if _is_value(leaf) or _ERROR_TYPE.fullmatch(text_of(leaf)))
    return [_word(leaf) for leaf in values if is_bare(leaf)]
