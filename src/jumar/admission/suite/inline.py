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
class Inline:
    sign: bytes  # a file without it has none of these tests, and need not be parsed
    outline: Callable[[bytes], list[OutlineItem]]
    graft: Callable[[bytes, bytes], bytes] | None = None  # the first's code with the second's tests

    def items(self, content: bytes) -> list[OutlineItem]:
        return self.outline(content) if re.search(self.sign, content) else []


def kinds_in(layout: SuiteLayout, path: str) -> list[Inline]:
    ending, survey = suffix(path), layout.survey
    if ending == "rs":
        return [Inline(rb"test|```", rust.inline, rust.graft)]
    if ending in PROSE:
        return [Inline(rb">>>", python_inline.text_doctests)]
    kinds = [Inline(rb"[eE]xit|quit", _exits)] if survey.scripted else []
    if ending == "py":
        return kinds + _python(layout, path)
    kinds += [Inline(rb"assert", _assertions)] if path in survey.subjects else []
    if ending in JAVASCRIPT:
        reader = javascript.JavaScriptReader(ending)
        kinds.append(Inline(rb"import\.meta\.vitest", reader.inline, reader.graft))
        if split(path)[1].startswith("vite.config."):
            kinds.append(Inline(rb"test", reader.vite_settings))
    return kinds


def _python(layout: SuiteLayout, path: str) -> list[Inline]:
    survey = layout.survey
    kinds = [Inline(rb"TEST_RUNNER", python_inline.runner_setting)] if "settings" in path else []
    if survey.doctests or path in survey.subjects:
        kinds.append(Inline(rb">>>", python_inline.doctests, python_inline.graft_doctests))
    if path in survey.subjects or survey.collects(path) or path in layout.start.seen:
        kinds.append(
            Inline(rb"(?i)test|assert|exit", python_inline.self_tests, python_inline.graft_self_tests)
        )
    return kinds


def _exits(content: bytes) -> list[OutlineItem]:
    """A script that imports this would end with success before it had checked anything."""
    return [OutlineItem(label(line), NOTHING, effect=Effect.RUN) for line in EXITS.findall(text_of(content))]


def _assertions(content: bytes) -> list[OutlineItem]:
    """In a program that checks itself, in any language: the lines that assert."""
    lines = (line.strip() for line in text_of(content).split("\n"))
    found = (
        re.sub(r"[\s;]", "", line).replace("'", '"')
        for line in lines
        if re.match(r"(console\.)?assert", line)
    )
    return [OutlineItem(label(line), SyntaxNode("line", line)) for line in found]
