"""The ways in which code is mutated, and where a syntax tree offers each of them."""

import re
from collections.abc import Iterator
from enum import Enum
from itertools import islice
from typing import NamedTuple

from tree_sitter import Node

from jumar.findings.mutation_patterns import mistakes
from jumar.findings.source import CALLS, MEMBERS, Source, ancestors, is_docstring, parts_of, text_of


class Operator(Enum):
    """A kind of mutation and its phrase. Weak tests are likeliest to let the earlier ones through."""

    OPERAND = "`{old}` is left out of its condition"
    BOUNDARY = "`{old}` becomes `{new}`"
    SIMILAR = "`{old}` is written as `{new}`"
    ONCE = "`{old}` stops at its first match"
    FIRST = "only the first item of `{old}` is used"
    PATTERN = "the pattern `{old}` becomes `{new}`"
    ITEM = "`{old}` is left out of its list"
    STATEMENT = "`{old}` is left out"
    NEVER = "the condition `{old}` is never true"
    KEYWORD = "the argument `{old}` is left out"
    METHOD = "the call `{old}` is left out"
    FUNCTION = "the call of `{old}` is left out"
    ALWAYS = "the condition `{old}` is always true"
    SWAP = "`{old}` is replaced by `{new}`"
    STRING = "the string `{old}` is changed"
    EMPTY = "`{old}` gives an empty value instead"
    NEGATION = "a `{old}` is left out"

    @property
    def is_subtle(self) -> bool:
        """Whether a test that does check the result may well let it through."""
        return self.name in ("OPERAND", "SIMILAR", "ONCE", "FIRST", "PATTERN", "ITEM", "FUNCTION")

    @property
    def removes(self) -> bool:
        """Whether it takes a piece of code out, and puts nothing in its place."""
        return self.name in ("OPERAND", "ITEM", "STATEMENT", "NEVER", "KEYWORD", "METHOD", "FUNCTION")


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
_SAME_TYPE_FUNCTION = re.compile(
    r"abs|round|sorted|reversed|dict\.fromkeys|(copy\.)?deepcopy|copy\.copy|(re|html)\.escape"
    r"|(\w+\.)*(un)?quote|os\.path\.(realpath|abspath|normpath|normcase|expand\w+)"
    r"|Math\.(abs|round|floor|ceil|trunc)|structuredClone|(en|de)codeURI(Component)?"
    r"|strings\.(TrimSpace|To(Lower|Upper))|(file)?path\.Clean"
)
# What is easily taken for each function or method. The two agree on simple inputs.
_SIMILAR = {
    language: dict(pair.split(">") for pair in pairs.split())
    for language, pairs in {
        "python": """any>all all>any find>rfind rfind>find partition>rpartition rpartition>partition
            rsplit>split lstrip>strip rstrip>strip strip>rstrip removeprefix>lstrip removesuffix>rstrip
            startswith>__contains__ endswith>__contains__ fullmatch>match match>search""",
        "javascript": """some>every every>some indexOf>lastIndexOf lastIndexOf>indexOf startsWith>includes
            endsWith>includes replaceAll>replace trim>trimEnd trimStart>trim trimEnd>trim""",
        "go": "HasPrefix>Contains HasSuffix>Contains Index>LastIndex LastIndex>Index",
        "rust": "any>all all>any starts_with>contains ends_with>contains trim>trim_end",
    }.items()
}
_TAKES_PATTERN = re.compile(
    r"re\.(compile|search|(full)?match|subn?|split|find\w+)|RegExp|regexp\.\w+|Regex::new"
)
_QUOTED = re.compile(r"(/|[rRbB]*#*(?:[\"']{3}|[\"'`]))(.*?)(/\w*|[\"'`]+#*)", re.DOTALL)
_LISTS = {"tuple", "list", "set", "array"}
_NUMERIC = r"u?int\d*|float\d+|byte|rune|[iuf](\d+|size)"
_EMPTY_BY_TYPE = {
    "go": {"string": '""', "bool": "false", _NUMERIC: "0", r"error|any|(\*|\[\]|map\[).*": "nil"},
    "rust": {rf"{_NUMERIC}|bool|String|&('\w+ )?str|(Option|Vec|\w+Map|\w+Set)<.*": "Default::default()"},
}
_ALREADY_EMPTY = re.compile(r'(None|null|undefined|nil|[Ff]alse|0|""|\w+::(new|default)\(\)|[, ])*')


def sites(source: Source, node: Node) -> Iterator[Site]:
    """Yield the mutations of one node. Those that need no syntax tree are not among them."""
    language = source.language.name
    blunt = (_always, _negation, _statement, _empty_result, _string, _method, _keyword)
    similar = (_similar_name, _similar_test, _missing_or_empty, _once)
    for find in (*blunt, *similar, _operand, _function, _first, _pattern, _item):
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
        text = _literally(text_of(node))
        opening = len(text_of(node.children[0]))
        yield _site(node, f"{text[:opening]}XX{text[opening:]}", Operator.STRING)


def _method(node: Node, language: str) -> Iterator[Site]:
    member = node.child_by_field_name("function") if node.type in CALLS else None
    if not member or member.type not in MEMBERS:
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


def _operand(node: Node, language: str) -> Iterator[Site]:
    """Make one operand of `and` true, or one of `or` false. It stays, so that the code compiles."""
    joined = _connective(node.parent) if node.parent else ""
    if joined and not _connective(node) and not node.is_extra:
        true, false = ("True or", "False and") if language == "python" else ("true ||", "false &&")
        yield _site(node, f"({true if joined in ('and', '&&') else false} ({{}}))", Operator.OPERAND)


def _connective(node: Node) -> str:
    sign = text_of(node.child_by_field_name("operator"))
    return sign if sign in ("and", "or", "&&", "||") else ""


def _function(node: Node, language: str) -> Iterator[Site]:
    arguments = (
        node.child_by_field_name("arguments") if _SAME_TYPE_FUNCTION.fullmatch(_callee(node)) else None
    )
    if arguments and arguments.type != "generator_expression" and len(parts_of(arguments)) == 1:
        yield _site(node.named_children[0], "", Operator.FUNCTION)


def _similar_name(node: Node, language: str) -> Iterator[Site]:
    if node.type in CALLS:
        callee = node.named_children[0]
        name = parts_of(callee)[-1] if callee.type in MEMBERS else callee
        if other := _SIMILAR[language].get(text_of(name)):
            yield _site(name, other, Operator.SIMILAR)
    elif node.type in ("break_statement", "continue_statement") and not parts_of(node):
        yield _site(node.children[0], "break" if node.type[0] == "c" else "continue", Operator.SIMILAR)


def _similar_test(node: Node, language: str) -> Iterator[Site]:
    """Look for a text only at the start of another."""
    if node.type == "comparison_operator" and len(parts_of(node)) == 2:
        (left, right), sign = parts_of(node), node.children[1].type
        if sign in ("in", "not in") and left.type == "string" and right.type in ("identifier", *MEMBERS):
            other = f"{sign.removesuffix('in')}{text_of(right)}.startswith({text_of(left)})"
            yield _site(node, _literally(other), Operator.SIMILAR)


def _missing_or_empty(node: Node, language: str) -> Iterator[Site]:
    """Take a value that is empty for one that is missing."""
    if language == "python" and re.search(r"\.get(env)?$", _callee(node)):
        given = [text_of(each) for each in parts_of(node.named_children[-1])]
        if len(given) == 2 and not _ALREADY_EMPTY.fullmatch(given[1]) and "=" not in given[1]:
            other = f"({_callee(node)}({given[0]}) or {given[1]})"
            yield _site(node, _literally(other), Operator.SIMILAR)


def _once(node: Node, language: str) -> Iterator[Site]:
    """Replace only the first match."""
    if node.type == "regex" and "g" in (flags := text_of(node.child_by_field_name("flags"))):
        other = text_of(node).removesuffix(flags) + flags.replace("g", "")
        yield _site(node, _literally(other), Operator.ONCE)
    elif language == "python" and _callee(node).endswith(".replace"):
        given = parts_of(node.named_children[-1])
        if len(given) == 2 and given[1].type != "keyword_argument":
            other = _literally(f"replace({text_of(given[0])}, {text_of(given[1])}, 1)")
            yield Site(parts_of(node.named_children[0])[-1].start_byte, node.end_byte, other, Operator.ONCE)


def _first(node: Node, language: str) -> Iterator[Site]:
    """End a loop after one turn."""
    is_over_items = node.type in ("for_statement", "for_in_clause") and language == "python"
    items = node.child_by_field_name("right")
    if items and (is_over_items or text_of(node.child_by_field_name("operator")) == "of"):
        template = "[*({})][:1]" if language == "python" else "[...({})].slice(0, 1)"
        if not any(each.type in ("async", "await") for each in node.children):
            yield _site(items, template, Operator.FIRST)


def _pattern(node: Node, language: str) -> Iterator[Site]:
    call = next(islice(ancestors(node), 1, None), None)
    is_first = node.type.endswith(("string", "string_literal")) and not node.prev_named_sibling
    if node.type == "regex" or (is_first and call and _TAKES_PATTERN.fullmatch(_callee(call))):
        parts = _QUOTED.fullmatch(text_of(node))
        # Escapes are read twice in a string that is not raw.
        if parts and (re.search("[/rR`]", parts[1]) or "\\" not in parts[2]):
            for other in mistakes(parts[2]):
                yield _site(node, _literally(parts[1] + other + parts[3]), Operator.PATTERN)


def _item(node: Node, language: str) -> Iterator[Site]:
    """Put its neighbour in place of an item that something is compared with, so the list keeps its form."""
    holder = node.parent
    if not (holder and holder.type in _LISTS and holder.parent) or node.is_extra:
        return
    user = holder.parent.parent if holder.parent.type in ("argument_list", "arguments") else holder.parent
    is_choice = user and re.search(
        r"comparison_operator|except_clause|as_pattern| (isinstance|issubclass|(frozen)?set|Set|.*swith)$",
        f"{user.type} {_callee(user)}",
    )
    others = [each for each in parts_of(holder) if each != node]
    if others and (is_choice or holder.type == "set" or text_of(user).endswith("].includes")):
        yield _site(node, _literally(text_of(others[0])), Operator.ITEM)


def _literally(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")


def _callee(node: Node) -> str:
    return text_of(node.named_children[0]) if node.type in CALLS else ""


def _site(node: Node, template: str, operator: Operator) -> Site:
    return Site(node.start_byte, node.end_byte, template, operator)
