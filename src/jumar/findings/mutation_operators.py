"""The ways in which code is mutated, and where a syntax tree offers each of them."""

import re
from collections.abc import Iterator
from enum import Enum
from typing import NamedTuple

from tree_sitter import Node

from jumar.findings.source import CALLS, Source, ancestors, is_docstring, parts_of, text_of


class Operator(Enum):
    """A kind of mutation and its phrase. Weak tests are likeliest to let the earlier ones through."""

    BOUNDARY = "`{old}` becomes `{new}`"
    STATEMENT = "`{old}` is left out"
    NEVER = "the condition `{old}` is never true"
    KEYWORD = "the argument `{old}` is left out"
    METHOD = "the call `{old}` is left out"
    ALWAYS = "the condition `{old}` is always true"
    SWAP = "`{old}` is replaced by `{new}`"
    STRING = "the string `{old}` is changed"
    EMPTY = "`{old}` gives an empty value instead"
    NEGATION = "a `{old}` is left out"


class Site(NamedTuple):
    """Bytes to replace. In `template`, `{}` stands for what was there."""

    start: int
    end: int
    template: str
    operator: Operator


LOGGING = re.compile(
    r"(?i)(?<![a-z])(s?log(ger|ging)?|console|warnings|tracing)(\.|::)|^(debug|trace|info|warn|error)$"
)
_ERROR = re.compile(
    r"(?:Error|Exception|Warning|Errorf)$|^(?:errors\.\w+|Err|panic|bail|anyhow|unreachable)$"
)
_RAISES = {"raise_statement", "throw_statement"}
_TYPES = {"attribute_item", "type_arguments", "type_declaration", "array_type"}
_CONDITIONALS = {"if_statement", "elif_clause", "if_expression", "ternary_expression"}
_ASSIGNMENTS = {"assignment", "assignment_expression", "assignment_statement"}
_UPDATES = set(
    """augmented_assignment augmented_assignment_expression compound_assignment_expr update_expression
    inc_statement dec_statement defer_statement delete_statement await await_expression
    try_expression""".split()
)
_HOLDERS = {"tuple", "list", "set", "expression_list", "parenthesized_expression", "conditional_expression"}
_STRINGS = {"string", "interpreted_string_literal", "string_literal"}
# Their result has the type of their receiver, so the code still runs without them.
_SAME_TYPE = re.compile(
    r"[lr]?strip|lower|upper|casefold|title|capitalize|remove(pre|suf)fix|replace(All)?|copy|resolve"
    r"|absolute|expanduser|trim\w*|to_?(ascii_)?(lower|upper)case|normalize|pad\w+|slice|filter|sort|toSorted"
    r"|rev(erse)?|concat|flat|abs|min|max|clamp|round|floor|ceil|skip|take|UTC|Truncate",
    re.IGNORECASE,
)
_NUMERIC = r"u?int\d*|float\d+|byte|rune|[iuf](\d+|size)"
_EMPTY_BY_TYPE = {
    "go": {"string": '""', "bool": "false", _NUMERIC: "0", r"error|any|(\*|\[\]|map\[).*": "nil"},
    "rust": {rf"{_NUMERIC}|bool|String|&('\w+ )?str|(Option|Vec|\w+Map|\w+Set)<.*": "Default::default()"},
}
_ALREADY_EMPTY = re.compile(r'(None|null|undefined|nil|[Ff]alse|0|""|\w+::(new|default)\(\)|[, ])*')


def sites(source: Source, node: Node) -> Iterator[Site]:
    """Yield the mutations of one node. Those that need no syntax tree are not among them."""
    language = source.language.name
    for find in (_always, _negation, _statement, _empty_result, _string, _method, _keyword):
        yield from find(node, language)


def is_exempt(source: Source, node: Node) -> bool:
    """Return whether a node is in a docstring, a type, an import, a logging call or an error's message."""
    for inner, outer in zip([node, *ancestors(node)], ancestors(node), strict=False):
        is_message = outer.type == "assert_statement" and inner != outer.named_children[0]
        if is_message or outer.type in _RAISES or _ERROR.search(_callee(outer)):
            return True
    return any(
        (each.is_named and each.type in {*source.language.declarations, *_TYPES})
        or is_docstring(each)
        or LOGGING.search(_callee(each))
        for each in (node, *ancestors(node))
    )


def _always(node: Node, language: str) -> Iterator[Site]:
    condition = node.child_by_field_name("condition") if node.type in _CONDITIONALS else None
    if node.type in ("conditional_expression", "if_clause"):
        condition = parts_of(node)[node.type == "conditional_expression"]
    if condition and not condition.type.startswith("let_"):
        if condition.type == "parenthesized_expression":
            condition = parts_of(condition)[0]
        template = "True or ({})" if language == "python" else "true || ({})"
        yield _site(condition, template, Operator.ALWAYS)


def _negation(node: Node, language: str) -> Iterator[Site]:
    if node.type in ("not_operator", "unary_expression") and node.children[0].type in ("not", "!"):
        yield _site(node.children[0], "", Operator.NEGATION)


def _statement(node: Node, language: str) -> Iterator[Site]:
    if not node.type.endswith("_statement") or (node.parent and node.parent.type.startswith("for_")):
        return
    action = parts_of(node)[0] if node.type == "expression_statement" else node
    if action.type not in CALLS | _RAISES | _ASSIGNMENTS | _UPDATES or LOGGING.search(_callee(action)):
        return
    if not (action.type == "assignment" and _binds_first(action)):
        # Go and Rust refuse a variable or an import that is no longer used.
        template = {"python": "pass", "javascript": ";"}.get(language, "if false {{ {} }}")
        yield _site(node, template, Operator.STATEMENT)


def _binds_first(assignment: Node) -> bool:
    """Return whether a Python assignment may be the one that gives a name its first value."""
    target = assignment.child_by_field_name("left")
    if not (target and assignment.child_by_field_name("right")):
        return True
    if target.type in ("attribute", "subscript"):
        return False
    name = re.escape(text_of(target))
    for outer in ancestors(assignment):
        if outer.type == "function_definition":
            return not re.search(
                rf"[(,*]\s*{name}\s*[,:=)]", text_of(outer.child_by_field_name("parameters"))
            )
        earlier = (each for each in outer.named_children if each.end_byte <= assignment.start_byte)
        if outer.type == "block" and any(re.match(rf"{name}(:.*)? = ", text_of(each)) for each in earlier):
            return False
    return True


def _empty_result(node: Node, language: str) -> Iterator[Site]:
    value = _returned(node)
    if not value or _ALREADY_EMPTY.fullmatch(text_of(value)):
        return
    if language not in _EMPTY_BY_TYPE:
        yield _site(node, "return None" if language == "python" else "return undefined;", Operator.EMPTY)
        return
    empty = [_empty_value(each, language) for each in _result_types(node)]
    if empty and all(empty):
        template = "if true {{ return EMPTY }}; {}" if language == "go" else "return EMPTY"
        yield _site(node, template.replace("EMPTY", ", ".join(empty)), Operator.EMPTY)


def _returned(node: Node) -> Node | None:
    """Return the value of a `return`, or the node itself if a Rust function ends with it."""
    if node.type in ("return_statement", "return_expression"):
        return next(iter(parts_of(node)), None)
    block = node.parent
    if block and block.type == "block" and block.parent and block.parent.type == "function_item":
        return node if [node] == parts_of(block)[-1:] and not text_of(node).endswith(";") else None
    return None


def _result_types(node: Node) -> list[str]:
    function = next((each for each in ancestors(node) if each.child_by_field_name("parameters")), node)
    result = function.child_by_field_name("result") or function.child_by_field_name("return_type")
    if result and result.type == "parameter_list":
        return [text_of(each.child_by_field_name("type")) for each in parts_of(result)]
    return [text_of(result)]


def _empty_value(kind: str, language: str) -> str:
    return next((empty for kinds, empty in _EMPTY_BY_TYPE[language].items() if re.fullmatch(kinds, kind)), "")


def _string(node: Node, language: str) -> Iterator[Site]:
    if node.type not in _STRINGS or not node.child_count:
        return
    user = next(each for each in ancestors(node) if each.type not in _HOLDERS)
    compared = re.search("comparison|_case$|_pattern$", user.type) or any(
        each.type in ("==", "!=", "===", "!==") for each in user.children
    )
    if compared or _returned(user) or _returned(node):
        text = text_of(node).replace("{", "{{").replace("}", "}}")
        opening = len(text_of(node.children[0]))
        yield _site(node, f"{text[:opening]}XX{text[opening:]}", Operator.STRING)


def _method(node: Node, language: str) -> Iterator[Site]:
    member = node.child_by_field_name("function") if node.type in CALLS else None
    if not member or member.type not in (
        "attribute",
        "member_expression",
        "selector_expression",
        "field_expression",
    ):
        return
    receiver, *_, name = parts_of(member)
    is_namespace = re.fullmatch(r"self|this|cls|os|copy|path|math|np|[A-Z]\w*", text_of(receiver))
    is_used = node.parent and node.parent.type != "expression_statement"
    if is_used and not is_namespace and _SAME_TYPE.fullmatch(text_of(name)):
        yield Site(receiver.end_byte, node.end_byte, "", Operator.METHOD)


def _keyword(node: Node, language: str) -> Iterator[Site]:
    if node.type == "keyword_argument":
        following = node.next_sibling
        last = following if following and following.type == "," else node
        yield Site(node.start_byte, last.end_byte, "", Operator.KEYWORD)


def _callee(node: Node) -> str:
    return text_of(node.named_children[0]) if node.type in CALLS else ""


def _site(node: Node, template: str, operator: Operator) -> Site:
    return Site(node.start_byte, node.end_byte, template, operator)
