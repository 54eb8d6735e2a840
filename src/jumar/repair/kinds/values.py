"""Finds the values outside functions that a change alters. No call is compared for those."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Set

from tree_sitter import Node

from jumar.findings.patch import ChangedFile
from jumar.findings.source import CALLS, Source, ancestors, lines_of, text_of, walk

UNTRAPPABLE = ("lambda", "closure_expression")
ANONYMOUS = ("arrow_function", "function_expression", "generator_function", "func_literal", *UNTRAPPABLE)
_LITERAL = re.compile(r"string|integer|float|number|true|false|regex|(?!composite|func).*_literal")
_REFERENCE = re.compile(r"[^\W\d][\w$]*(\.[\w$]+)*")
_UPDATES = ("augmented_assignment", "augmented_assignment_expression", "assignment_expression")
_DEFINITIONS = ("function_definition", "function_declaration")
_CONDITIONS = ("if_statement", "try_statement")


def changed_values(file: ChangedFile) -> set[int]:
    """Return the lines where one literal replaces another, or where a name is set in another way."""
    if not (file.old and file.new):
        return set()
    lines = set()
    for hunk in (each for each in file.hunks if each.acts):
        old, new = _literals(file.old, hunk.old), _literals(file.new, hunk.new)
        lines |= {hunk.line} if old - new and new - old else set()
    before, after = _settings(file.old), _settings(file.new)
    renamed = before.keys() ^ after.keys()
    for name in before.keys() & after.keys():
        possible = Counter(_value(file.old, node, renamed) for node in before[name])
        certain = Counter(_value(file.old, node, renamed) for node in before[name] if _always_runs(node))
        if not certain <= Counter(_value(file.new, node, renamed) for node in after[name]) <= possible:
            lines.add(lines_of(after[name][-1]).start)
    return lines


def _settings(source: Source) -> dict[str, list[Node]]:
    """Return, by name, the code outside functions that defines, assigns or modifies it."""
    found = defaultdict(list)
    for function in source.functions:
        if function.node.type in _DEFINITIONS and not function.nested:
            found[function.name] = [function.node]  # its overloads count as one
    for name, node in [*source.constants, *_updates(source)]:
        is_set = node.type in CALLS or node.child_by_field_name("right") or node.child_by_field_name("value")
        if is_set and not name.startswith("__") and not _is_in_type_or_function(source, node):
            owners = (each for each in ancestors(node) if each.type in source.language.owners)
            prefix = "".join(f"{text_of(each.child_by_field_name('name'))}." for each in owners)
            found[prefix + name.partition("[")[0]].append(node)
    return found


def _updates(source: Source) -> Iterator[tuple[str, Node]]:
    """Yield the statements such as `rate += 1` and `rates.append(1)`, each after the name that it changes."""
    constants = dict(source.constants)
    for node in (each for each in walk(source.root) if not source.functions_at(lines_of(each).start)):
        is_statement = node.parent and node.parent.type == "expression_statement"
        called = node.child_by_field_name("function") if is_statement and node.type in CALLS else None
        if node.type in _UPDATES:
            yield text_of(node.child_by_field_name("left")), node
        elif called and (name := text_of(called.child_by_field_name("object"))) in constants:
            yield name, node


def _value(source: Source, setting: Node, renamed: Set[str]) -> tuple[str, ...]:
    """Return a setting's literals, operators, upper-case names and aliases, in order. A function has none."""
    value = setting.child_by_field_name("right") or setting.child_by_field_name("value")
    is_alias = _REFERENCE.fullmatch(text_of(value)) and text_of(value) not in renamed
    found = [text_of(value).rpartition(".")[2].lower()] if is_alias else []
    for node in () if setting.type in _DEFINITIONS else walk(setting):
        operator = text_of(node.child_by_field_name("operator"))
        if _is_in_type_or_function(source, node) or source.functions_at(lines_of(node).start):
            continue
        if _LITERAL.fullmatch(node.type):
            found.append(text_of(node).strip("\"'"))
        elif node.type.endswith("identifier") and text_of(node).isupper() and text_of(node) not in renamed:
            found.append(text_of(node))
        elif operator not in ("", "|"):  # which also joins types
            found.append(operator)
    return tuple(found)


def _always_runs(node: Node) -> bool:
    return not any(each.type in _CONDITIONS for each in ancestors(node))


def _literals(source: Source, lines: range) -> set[str]:
    acting = {token.lines.start for token in source.tokens(lines) if not token.declares}
    top_level = {line for line in acting if not source.functions_at(line)}
    nodes = (node for node in walk(source.root) if lines_of(node).start in top_level) if top_level else ()
    literals = (node for node in nodes if _LITERAL.fullmatch(node.type))
    return {text_of(node).strip("\"'") for node in literals if not _is_in_type_or_function(source, node)}


def _is_in_type_or_function(source: Source, node: Node) -> bool:
    return any(
        each.type in ANONYMOUS or each.type in source.language.declarations for each in ancestors(node)
    )
