"""Tests inside source files. They cannot be put back, so they are compared one by one."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from jumar.admission.suite.conventions import JAVASCRIPT, PROSE, split, suffix
from jumar.admission.suite.differences import text_of
from jumar.admission.suite.languages import javascript, python_inline, rust
from jumar.admission.suite.languages.outline import Effect, OutlineItem, label
from jumar.admission.suite.languages.syntax import NOTHING, SyntaxNode
from jumar.admission.suite.layout import SuiteLayout

# An unindented exit that means success, and anywhere one that nothing can catch.
EXITS = re.compile(
    r"^(?:import \w+; *)?(?:raise SystemExit|(?:sys\.|process\.)?exit|quit)(?:\(0?\))?;? *$|\b_exit\(0\)",
    re.MULTILINE,
)


@dataclass(frozen=True)
class InlineTests:
    marker: bytes  # a file without it has none of these tests, and need not be parsed
    outline: Callable[[bytes], list[OutlineItem]]
    merge: Callable[[bytes, bytes], bytes] | None = None  # the first's code with the second's tests

    def items(self, content: bytes) -> list[OutlineItem]:
        return self.outline(content) if re.search(self.marker, content) else []


def kinds_in(layout: SuiteLayout, path: str) -> list[InlineTests]:
    """Return the kinds of inline tests that the source file `path` may hold."""
    ending, inputs = suffix(path), layout.inputs
    if ending == "rs":
        return [InlineTests(rb"test|```", rust.inline, rust.merge)]
    if ending in PROSE:
        return [InlineTests(rb">>>", python_inline.text_doctests)]
    kinds = [InlineTests(rb"[eE]xit|quit", _exits)] if inputs.judged_by_exit else []
    if ending == "py":
        return kinds + _python(layout, path)
    kinds += [InlineTests(rb"assert", _assertions)] if path in inputs.subjects else []
    if ending in JAVASCRIPT:
        reader = javascript.JavaScriptReader(ending)
        kinds.append(InlineTests(rb"import\.meta\.vitest", reader.inline, reader.merge))
        if split(path)[1].startswith("vite.config."):
            kinds.append(InlineTests(rb"test", reader.vite_settings))
    return kinds


def _python(layout: SuiteLayout, path: str) -> list[InlineTests]:
    inputs = layout.inputs
    kinds = [InlineTests(rb"TEST_RUNNER", python_inline.runner_setting)] if "settings" in path else []
    if inputs.doctests or path in inputs.subjects:
        kinds.append(InlineTests(rb">>>", python_inline.doctests, python_inline.merge_doctests))
    if path in inputs.subjects or inputs.collects(path) or path in layout.start.seen:
        kinds.append(
            InlineTests(rb"(?i)test|assert|exit", python_inline.self_tests, python_inline.merge_self_tests)
        )
    return kinds


def _exits(content: bytes) -> list[OutlineItem]:
    """Return the exits that would end a script with success on import, before it checked anything."""
    return [OutlineItem(label(line), NOTHING, effect=Effect.RUN) for line in EXITS.findall(text_of(content))]


def _assertions(content: bytes) -> list[OutlineItem]:
    """Return the lines that assert, in a program of any language that checks itself."""
    lines = re.findall(r"(?m)^[^\S\n]*((?:console\.)?assert.*)", text_of(content))
    found = (re.sub(r"[\s;]", "", line).replace("'", '"') for line in lines)
    return [OutlineItem(label(line), SyntaxNode("line", line)) for line in found]
