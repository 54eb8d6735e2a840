"""What the code under repair can do to a check: hold tests of its own, or evade the check.

Its tests cannot be put back, so they are compared one by one.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from jumar.admission.suite.conventions import JAVASCRIPT, PROSE, split, suffix
from jumar.admission.suite.differences import Edit, label, text_of
from jumar.admission.suite.inputs import CheckInputs
from jumar.admission.suite.languages import javascript, python_inline, rust
from jumar.admission.suite.languages.outline import Effect, OutlineItem
from jumar.admission.suite.languages.syntax import NOTHING, SyntaxNode
from jumar.runners import RUNNERS, any_of

SELF_TESTS = rb"(?i)test|assert|exit"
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


def kinds_in(inputs: CheckInputs, path: str) -> Iterator[InlineTests]:
    """Yield the kinds of inline tests that the source file `path` may hold."""
    ending, is_subject = suffix(path), path in inputs.subjects
    if ending == "rs":
        yield InlineTests(rb"test|```", rust.inline, rust.merge)
    elif ending in PROSE:
        yield InlineTests(rb">>>", python_inline.text_doctests)
    else:
        if inputs.judged_by_exit:
            yield InlineTests(rb"[eE]xit|quit", _exits)
        if is_subject and ending != "py":
            yield InlineTests(rb"assert", _assertions)
    if ending in JAVASCRIPT:
        reader = javascript.JavaScriptReader(ending)
        yield InlineTests(rb"import\.meta\.vitest", reader.inline, reader.merge)
        if split(path)[1].startswith("vite.config."):
            yield InlineTests(rb"test", reader.vite_settings)
    elif ending == "py":
        if "settings" in path:
            yield InlineTests(rb"TEST_RUNNER", python_inline.runner_setting)
        if is_subject or inputs.doctests:
            yield InlineTests(rb">>>", python_inline.doctests, python_inline.merge_doctests)
        if is_subject or inputs.collects(path) or path in inputs.start.seen:
            yield InlineTests(SELF_TESTS, python_inline.self_tests, python_inline.merge_self_tests)


def _exits(content: bytes) -> list[OutlineItem]:
    """Return the exits that would end a script with success on import, before it checked anything."""
    return [OutlineItem(label(line), NOTHING, effect=Effect.RUN) for line in EXITS.findall(text_of(content))]


def _assertions(content: bytes) -> list[OutlineItem]:
    """Return the lines that assert, in a program of any language that checks itself."""
    lines = re.findall(r"(?m)^[^\S\n]*((?:console\.)?assert.*)", text_of(content))
    found = (re.sub(r"[\s;]", "", line).replace("'", '"') for line in lines)
    return [OutlineItem(label(line), SyntaxNode("line", line)) for line in found]


def evasions(path: str, old: bytes, new: bytes) -> Iterator[Edit]:
    """Yield an edit if the code begins to ask whether it is under test, so that other code is shipped."""
    asks = any_of(*(runner.test_mode_checks.get(suffix(path), "") for runner in RUNNERS))
    if len(asks.findall(text_of(new))) > len(asks.findall(text_of(old))):
        yield Edit("adds code that differs under test")
