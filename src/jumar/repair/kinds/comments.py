"""Tells a source file's code from its comments and docstrings. Directives and doctests are code."""

import doctest
import re
from collections.abc import Iterator

from tree_sitter import Node

from jumar.findings.source import Source, ancestors, is_layout, parts_of, text_of, walk

_DIRECTIVE = re.compile(
    r"""^\#! | ^//(go:|line\ |export\ |extern\ |sys\b) | ^//\ *\+\w | ^///\ *< | ^//[\#@]\ *source
    | ^\#.*\r  # Python ends a line there, and the grammar does not
    | ^\#.*coding[:=] | -\*- | [@\#]__\w+__ | \bwebpack[A-Z]\w+:
    | @(ts-\w+|jsx\w*|flow|noflow|(jest|vitest|vite|refresh)-\w+|ngInject|internal|generated)\b
    | @(type|typedef|satisfies|import)\ *\{
    | (^/[/*]+|\#)\s*(
        (type|pragma|pylint|pyright|mypy|ty|pytype|ruff|flake8|fmt|isort|yapf|autopep8|cython|distutils
            |doctest|codespell|cspell|spell-checker|lint|revive|coverage|vim?):
        | (?i:noqa|nosec|nosonar|nosemgrep|nolint|noinspection|nopep8)\b
        | (eslint|tslint|jshint|jslint|oxlint|stylelint|pyre)\b
        | [\w:-]+[ :-]\ ?(ignore|disable|enable)(-\w+|\ (next|start|stop|if|else|file)\b|[=\[]|\s*(\*/)?$)
        | (prettier|biome|deno-\w+|dprint|istanbul|[cv]8)[ -]ignore
        | [a-z][\w-]+:(?!//)[a-z]
    )
    | ^/\*\s*(globals?|exported)\b""",
    re.VERBOSE,
)
_FOR_A_LINTER = re.compile(
    r"""(\#|//|/\*)\ *
    ((?i:noqa|nosec|nolint) | (pylint|pyright|mypy|ruff|flake8|fmt|isort): | type:\ *ignore
        | (eslint|oxlint|tslint)-(dis|en)able | (prettier|biome)-ignore)
    [^\#\r]*""",
    re.VERBOSE,
)
_SCRIPT_METADATA = re.compile(rb"(?m)^# /// \w+")
_IMPORTS_C = re.compile(rb'(?m)^\s*(import\s+)?"C"\s*$')
_RUST_DOC = re.compile(r"//[/!]|/\*[*!]")
_RUST_FENCE = re.compile(r"\s*\*?\s*(```|~~~)")
_NUMBER = r"v?\d+(\.\d+)+([.+-]?[A-Za-z0-9]+)*+"
_STATES_VERSION = rf"""(?im)^[ \t"]*(\w+ ){{0,3}}_*version_*"? *(: *\w+ *)?[:=] *["']?(?P<number>{_NUMBER})"""
_SETS_VERSION = re.compile(
    rf"""(?P<target>((export|pub|const|let|var|static)\ )*((module\.)?exports\.)?
        (_*(?i:version(_info|_tuple)?)_*\s*(:[^=\n]+|\ string\ )?=\s*)+)
    ("{_NUMBER}" | '{_NUMBER}' | \(\d+(,\ *(\d+|"\w*"|'\w*'))+\));?""",
    re.VERBOSE,
)


def code_of(source: Source, *, with_upkeep: bool = True) -> list[tuple[int, str, str]]:
    """Return the depth, type and text of each part of the syntax tree, without prose and white space.

    Two files with the same result do the same. Without `with_upkeep`, more is left out: what a formatter
    chooses, directives to linters, and the number in a top-level statement such as `__version__ = "1.2"`.
    """
    is_formatted = not with_upkeep and source.language.name in ("python", "javascript")
    examples = set(_rust_examples(source))
    runs_comments = bool(_SCRIPT_METADATA.search(source.content) or _IMPORTS_C.search(source.content))
    found, pending = [], [(source.root, 0)]
    while pending:
        node, depth = pending.pop()
        if node.type.endswith("comment"):
            text = _text(node).strip()
            directs = _DIRECTIVE.search(text) and (with_upkeep or not _FOR_A_LINTER.fullmatch(text))
            if runs_comments or node in examples or directs or _is_in_go_example(node):
                found.append((_place(source, node), "comment", text))
        elif _is_docstring(source, node):
            found += [(depth, "doctest", example) for example in _doctests(node)]
        elif not with_upkeep and (target := _version_target(node)):
            found.append((depth, "version", target))
        elif is_formatted and node.type == "string" and node.is_named:  # a literal, not the type `string`
            found.append((depth, node.type, _without_quotes(node)))
        elif is_formatted and _only_groups(node):
            pending += [(child, depth) for child in reversed(node.named_children)]
        elif node.type != "line_continuation" and not (is_formatted and is_layout(node)):
            is_text = node.type.endswith(("string", "string_literal", "concatenated_string"))
            is_leaf = is_text or (not node.child_count and node != source.root)
            found.append((depth, node.type, _text(node) if is_leaf else ""))
            pending += [] if is_leaf else [(child, depth + 1) for child in reversed(node.children)]
    return found


def is_version_number(content: bytes) -> bool:
    return bool(re.fullmatch(_NUMBER, content.decode(errors="replace").strip()))


def stated_version(content: bytes) -> bytes | None:
    """Return the number on the first line that sets a version, in code or in a manifest."""
    found = re.search(_STATES_VERSION.encode(), content)
    return found["number"] if found else content.strip() if is_version_number(content) else None


def _text(node: Node) -> str:
    """Return the node's text with every byte told apart, whatever the file's encoding."""
    return (node.text or b"").decode("latin-1")


def _without_quotes(string: Node) -> str:
    """Return a string's prefix, and what stands between its quotes."""
    start, end = _text(string.children[0]), _text(string.children[-1])
    return start.lower().rstrip("\"'") + ":" + _text(string)[len(start) : -len(end)]


def _only_groups(node: Node) -> bool:
    """Return whether the tree says the same without this node. Brackets do end an optional chain."""
    is_group = node.type in ("parenthesized_expression", "union_type") and len(parts_of(node)) == 1
    return is_group and "?." not in _text(node)


def _place(source: Source, directive: Node) -> int:
    """Return where a directive stands, as far as that matters: at the top, on its own line or after code."""
    before = source.content[directive.start_byte - directive.start_point[1] : directive.start_byte]
    return 0 if directive.start_byte == 0 and _text(directive).startswith("#!") else 1 + bool(before.strip())


def _is_docstring(source: Source, node: Node) -> bool:
    """Return whether a Python statement is only a string, which the file does not use as `__doc__`."""
    if source.language.name != "python" or node.type != "expression_statement":
        return False
    if [part.type for part in parts_of(node)] != ["string"]:
        return False
    if any(part.type == "interpolation" for part in walk(node)):
        return False
    is_modules = node == parts_of(source.root)[0]
    return not (is_modules and re.search(rb"(?<![.\w\"'])__doc__\b", source.content))


def _doctests(docstring: Node) -> list[str]:
    start, *_, end = parts_of(docstring)[0].children
    text = _text(docstring)[len(_text(start)) : -len(_text(end))]
    try:
        examples = doctest.DocTestParser().get_examples(text)
    except ValueError:
        return [text]
    is_raw = "r" in _text(start).lower()
    return [f"{is_raw}\n{example.source}\n{example.want}" for example in examples]


def _rust_examples(source: Source) -> Iterator[Node]:
    """Yield the doc comments that `cargo test` compiles: those in a fence, or indented as code."""
    nodes = walk(source.root) if source.language.name == "rust" else ()
    fenced = False
    for node in (each for each in nodes if each.type.endswith("comment") and _RUST_DOC.match(text_of(each))):
        lines = text_of(node)[3:].splitlines()
        fences = sum(bool(_RUST_FENCE.match(line)) for line in lines)
        if fenced or fences or any(re.match(r"( \*)?( {5}|\s*\t)", line) for line in lines):
            yield node
        fenced ^= fences % 2 == 1


def _is_in_go_example(comment: Node) -> bool:
    """Return whether a comment may be the output that `go test` expects."""
    return any(text_of(each).startswith("func Example") for each in ancestors(comment) if each.parent)


def _version_target(node: Node) -> str | None:
    """Return what comes before the number, if the node is a top-level statement that sets the version."""
    statement = node.parent if node.type == "const_spec" else node  # Go may group its constants
    is_top_level = statement and statement.parent and not statement.parent.parent
    found = _SETS_VERSION.fullmatch(_text(node)) if is_top_level else None
    return found["target"] if found else None
