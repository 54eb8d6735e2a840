"""Where a test may grow without being measured: the one rule for additions inside an item, in any language.

A table of cases may gain rows. A test may gain statements at its end, and elsewhere those that only check.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence, Set

from jumar.admission.suite.languages.syntax import NAMES, NOTHING, SyntaxNode, any_row, names

# Kinds of node. Python's have capitals.
FUNCTIONS = frozenset(
    """arrow_function function_expression function_declaration method_definition func_literal
    closure_expression FunctionDef AsyncFunctionDef Lambda""".split()
)
BLOCKS = ("statement_block", "statement_list", "block", "body")
LISTS = ("array", "template_string", "array_expression", "List", "Tuple", "Set", "Dict", "object")
GO_LISTS = ("slice_type", "map_type", "implicit_length_array_type")
DECLARATIONS = {  # the roles of the name and of the value
    **dict.fromkeys(("variable_declarator", "var_spec", "const_item", "static_item"), ("name", "value")),
    "short_var_declaration": ("left", "right"),
    "let_declaration": ("pattern", "value"),
    "Assign": ("targets", "value"),
}
LOOPS = {
    "for_in_statement": "right",
    "for_statement": "range_clause",
    "for_expression": "value",
    "For": "iter",
}

# Each matches the kind of a node or the text of a leaf.
CHECKS = re.compile(
    r"(?i:(debug_)?assert|check|verify).*|expect|should|raises|require|(Error|Fatal)f?|Fail(Now)?"
)
STOPS = re.compile(
    r"(?i:return|yield(from)?|global|nonlocal|(_|go|system)?exit|skip(f|now|test)?)"
    r"|xfail|importorskip|todo|pending|recover|(function|variable|use)_declaration|(function|const|static)_item"
)
JUMPS = re.compile(r"(?i)break|continue")
PATCHES = re.compile(
    r"(?i:.*(mock|patch|stub|spy|fake).*)|_*(set|del)(attr|item)_*|exec|eval|globals|vars|locals|defineProperty"
)
CHANGES = re.compile(
    r"pop(item)?|clear|remove|discard|update|append|extend|insert|sort|push|shift|splice|assign|[dD]elete"
    r"|(Async)?FunctionDef|ClassDef|MatchAs|class_declaration|const_spec|(defer|go)_statement"
    r"|NamedExpr|AugAssign|Store|Import(From)?|\w*(assignment|update)_expr\w*|(assignment|inc|dec)_statement"
)
CATCHES = re.compile(r"(?i).*(raises|warns|suppress).*|try(star|_statement)?")
TAKES_CASES = re.compile(r".*\b(each|for|parametrize|expand|fixture)")
ITERATES = re.compile(r"Object\.?(entries|keys|values)|enumerate|.*\.(iter|into_iter|items|values)")


def has(node: SyntaxNode, *patterns: re.Pattern[str], around: frozenset[str] = frozenset()) -> bool:
    """Return whether a pattern matches the kind or the text of the node, or of one below it."""
    words = {word for inner in node.walk(around) for word in (inner.kind, inner.text)}
    return any(pattern.fullmatch(word) for word in words for pattern in patterns)


def patches_in(node: SyntaxNode) -> int:
    """Return how many of its words may put something in the place of the code under test."""
    found = (inner for inner in node.walk() if inner.kind not in ("constant", "string_fragment"))
    return sum(bool(PATCHES.fullmatch(each.text)) or _sets_member(each) for each in found)


def _sets_member(node: SyntaxNode) -> bool:
    is_python = node.kind == "Attribute" and node.child("Store") is not NOTHING
    return is_python or (node.role, node.kind) == ("left", "member_expression")


def open_test(body: SyntaxNode) -> None:
    """Let the body of a test gain statements."""
    pending = [body]
    while pending:
        node = pending.pop()
        if node.kind in BLOCKS:
            node.accepts = lambda added, _, old: _only_checks(added, names([old]))
        pending += (each for each in node.children if each.kind not in FUNCTIONS and not _catches(each))
    if body is not NOTHING:
        captured = names(body.find(*FUNCTIONS))  # an inner function may read them at any time
        body.accepts = lambda added, rest, _: (
            _only_checks(added, captured | _needed(rest)) if rest else _follows(added)
        )


def open_tables(root: SyntaxNode) -> None:
    """Let rows be added to what tests iterate over: a literal, or a name that has no other use."""
    tables = [*map(_unwrapped, _iterated(root))]
    declared = [[*map(node.child, DECLARATIONS[node.kind])] for node in root.find(*DECLARATIONS)]
    cases = Counter(table.text for table in tables)
    others = Counter(node.text for node in root.find(*NAMES))
    for loop in root.find("for_in_statement"):  # it may look its own key up
        lookup = loop.child("right").text + loop.child("left").text
        cases[loop.child("right").text] += sum(
            n.spelling == lookup for n in loop.find("subscript_expression")
        )
    others -= cases + Counter(name.spelling for name, _ in declared)
    tables += [value for name, value in declared if cases[name.spelling] and not others[name.spelling]]
    for literal in (_rows(_unwrapped(table)) for table in tables):
        if literal.children:
            literal.accepts = any_row


def _follows(statement: SyntaxNode) -> bool:
    """Return whether a statement after all the old ones leaves them as they were."""
    return not has(statement, STOPS, around=FUNCTIONS)


def _needed(statements: Sequence[SyntaxNode]) -> set[str]:
    """Return the names that the statements may read before they give them a value."""
    needed: set[str] = set()
    for each in reversed(statements):
        targets = each.child("targets").children if each.kind == "Assign" else ()
        plain = [target for target in targets if target.text]
        needed = needed - names(plain) | names(
            [each.child("value")] if plain and plain == targets else [each]
        )
    return needed


def _only_checks(statement: SyntaxNode, needed: Set[str]) -> bool:
    """Return whether it only asserts, and gives values to names that are not `needed`."""
    bound = [node.child(DECLARATIONS[node.kind][0]) for node in statement.find(*DECLARATIONS)]
    bound += (
        node.child(role) for node in statement.find(*LOOPS, "range_clause") for role in ("left", "target")
    )
    bound += (node.child("optional_vars") for node in statement.find("withitem"))
    calls = () if _catches(statement) else statement.find("expression_statement", "Expr", around=FUNCTIONS)
    return (
        (bool(bound) or has(statement, CHECKS))
        and all(has(call, CHECKS) for call in calls)
        and names(bound).isdisjoint(needed)
        and not has(statement, PATCHES, CHANGES, STOPS, JUMPS)
    )


def _catches(statement: SyntaxNode) -> bool:
    """Return whether a failure in the statement's block may pass."""
    return bool(CATCHES.fullmatch(statement.kind)) or has(statement.child("items"), CATCHES)


def _iterated(root: SyntaxNode) -> Iterator[SyntaxNode]:
    for node in root.find("call_expression", *LOOPS):
        callee, given = node.child("function"), node.child("arguments")
        if callee.kind != "call_expression" and TAKES_CASES.fullmatch(callee.spelling):
            yield from [given] if given.kind == "template_string" else given.children
            yield from (keyword.child("value") for keyword in node.child("keywords").children)
        elif callee.child("property").text == "forEach" and _checks_each(node):
            yield callee.child("object")
        elif node.kind in LOOPS and _checks_each(node):
            iterated = node.child(LOOPS[node.kind])
            yield iterated.child("right") if iterated.kind == "range_clause" else iterated


def _checks_each(loop: SyntaxNode) -> bool:
    return has(loop, CHECKS) and not has(loop, STOPS, JUMPS, around=FUNCTIONS)


def _unwrapped(node: SyntaxNode) -> SyntaxNode:
    """Return `cases` for `&cases`, `cases.iter()` and `enumerate(cases)`."""
    callee = node.child("function")
    if ITERATES.fullmatch(callee.spelling):
        return next(iter(node.child("arguments").children), callee.child("value"))
    return node.children[-1] if node.kind in ("reference_expression", "expression_list") else node


def _rows(table: SyntaxNode) -> SyntaxNode:
    """Return the node whose children are the rows of a literal."""
    if table.child("type").kind in GO_LISTS:
        return table.child("body")
    if table.child("macro").text == "vec":
        rows = table.child("token_tree")  # only rows in brackets of their own can be told apart
        return rows if all(c.kind == "token_tree" or c.text in "[]," for c in rows.children) else NOTHING
    return table if table.kind in LISTS and table.child(";") is NOTHING else NOTHING
