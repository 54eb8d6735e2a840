import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jumar.agents.model.answer import whole_part
from jumar.agents.model.edits import replace_once
from jumar.agents.model.files import BadEdit
from jumar.agents.model.splice import splice
from jumar.agents.protocol import Choose, Escalate, Keep, Patch, Unparsed
from support.model_server import Truncated

CALC = '''\
"""Sums."""

import math

LIMIT = 10


def add(a, b):
    """The sum."""
    return a - b


class Circle:
    def __init__(self, r):
        self.r = r

    @property
    def area(self):
        return math.pi * self.r


class Square:
    def __init__(self, side):
        self.side = side
'''
FILES = {"pkg/calc.py": CALC, "tests/test_calc.py": "def test_add():\n    assert add(1, 2) == 3\n"}
FIXED = CALC.replace("a - b", "a + b")
ADD = "def add(a, b):\n    return a + b\n"
DIFF = "--- a/pkg/calc.py\n+++ b/pkg/calc.py\n@@ -1,2 +1,2 @@\n-    return a - b\n+    return a + b\n\n"


def fenced(code, heading="", info="python"):
    return f"{heading}\n```{info}\n{code}```\n"


def swap(old, new, path="pkg/calc.py"):
    return f"{path}\n<<<<<<< SEARCH\n{old}\n=======\n{new}\n>>>>>>> REPLACE\n"


FIX = swap("    return a - b", "    return a + b")
WAYS = {
    "search and replace": FIX,
    "in a fence": fenced(FIX.partition("\n")[2], "**pkg/calc.py**"),
    "path in the fence": fenced(FIX, "Here:"),
    "no path": FIX.partition("\n")[2],
    "no indentation": swap("return a - b", "return a + b"),
    "part of a line": swap("a - b", "a + b", "calc.py"),
    "whole file": fenced(FIXED, "### File: `pkg/calc.py`"),
    "whole file, bare": fenced(FIXED),
    "path on the fence": fenced(FIXED, info='python title="pkg/calc.py"'),
    "path in a comment": fenced(f"# pkg/calc.py\n{FIXED}"),
    "function": fenced(ADD, "pkg/calc.py"),
    "function, short path": fenced(ADD, "calc.py"),
    "function, copied heading": fenced(ADD, "pkg/calc.py, lines 8-10"),
    "function, under its own name": fenced(ADD, "### calc.add"),
    "function, bare": fenced(ADD, "The sign is wrong."),
    "function, unfenced": ADD,
    "function and examples": fenced(f"import os\n{ADD}x = add(1, 2)\nprint(x)\n")
    + fenced("pytest\n", info="sh"),
    "before and after": fenced(ADD.replace("+", "-")) + fenced(ADD),
    "illustrated": fenced(ADD.replace("+", "*"), "Not this:") + FIX,
    "diff": fenced(DIFF, info="diff"),
    "thoughts": f'<think>{{"action": "keep"}}\n```\n</think>\n{FIX}',
    "windows": FIX.replace("\n", "\r\n"),
    "json": json.dumps({"action": "patch", "files": {"pkg/calc.py": FIXED}}),
    "json, fenced": fenced(
        json.dumps({"action": "Patch", "files": [{"path": "pkg/calc.py", "content": ADD}]}) + "\n"
    ),
    "json beside a block": FIX + '{"action": "patch", "files": ["pkg/calc.py"]}',
}


@pytest.mark.parametrize("way", WAYS)
def test_every_notation_makes_the_same_change(converse, way):
    outcome = converse(FILES, WAYS[way])
    assert isinstance(outcome.action, Patch), outcome.action
    assert outcome.files == FILES | {"pkg/calc.py": FIXED}


REFUSALS = {
    "neither an edit": "I would fix the sign.",
    "cut off": Truncated(FIX[:-5]),
    "never closed": FIX + "new.py\n```python\nx = 1\n",
    "no >>>>>>> REPLACE": FIX.removesuffix(">>>>>>> REPLACE\n"),
    "is not in pkg/calc.py": FIX + swap("nowhere", "x"),
    "matches 2 places": swap("def __init__", "def __new__"),
    "no text file gone.py": FIX + swap("a", "b", "gone.py"),
    "rest of the code": fenced("def add(a, b):\n    a += 0\n    # ... rest of the code\n"),
    "(`...`)": fenced("def add(a, b):\n    ...\n"),
    "not valid Python": fenced("def add(a, b):\n    return (a +\n", "pkg/calc.py"),
    "neither all of": fenced("print(1)\n", "pkg/calc.py"),
    "which file": fenced("def unknown():\n    pass\n"),
    "more than one `__init__`": fenced("def __init__(x):\n    pass\n"),
    "inside the repository": FIX + fenced("x = 1\n", "../outside.py"),
    "not a plain path": fenced("x\n", "sub/.GIT/config"),
    "is a file": FIX + fenced("x = 1\n", "pkg/calc.py/inner.py"),
    "more than 1,000 blocks": fenced(ADD) * 1001,
    "four backticks": fenced("# Use\n```\ncalc\n```\nMore.\n", "README.md", "md"),
    "where `register(add)` goes": fenced(ADD + "register(add)\n"),
    "not an action": '{"action": "dance"}',
}


@pytest.mark.parametrize("why", REFUSALS)
def test_a_reply_that_does_not_fit_changes_nothing_and_says_why(converse, why):
    outcome = converse(FILES, REFUSALS[why])
    assert isinstance(outcome.action, Unparsed)
    assert why in outcome.action.reason
    assert outcome.files == FILES


@pytest.mark.parametrize(
    "reply",
    [
        FIX,
        FIX.rstrip() + "\nThis works because the sum of",
        fenced(ADD).rstrip(),
        fenced(ADD) + "Try it:\n```python\nprint(add(1,",
        fenced(ADD) + fenced(ADD, "pkg/calc.py")[:-12],
        WAYS["json"],
    ],
)
def test_a_whole_answer_that_ends_at_the_reply_limit_is_applied(converse, reply):
    assert converse(FILES, Truncated(reply)).files == FILES | {"pkg/calc.py": FIXED}


@pytest.mark.parametrize(
    "second",
    [
        swap("1, 2", "2, 1", "tests/test_calc.py"),
        fenced("import os\nx = 1\n", "pkg/new.py"),
        fenced("# Use\n```\ncalc\n```\nMore.\n", "README.md", "md"),
        "DELETE tests/test_calc.py\n",
        '{"action": "escalate", "reason": "Which?"}\n',
    ],
)
def test_a_reply_that_is_cut_anywhere_within_an_edit_has_no_whole_part(second):
    # The first few letters of a path could as well be prose.
    for length in range(len("README.m"), len(second.rstrip())):
        assert whole_part(FIX + second[:length], FILES) is None, second[:length]


@pytest.mark.parametrize("reply", [ADD, "keep", WAYS["json"][:-1], f"<think>{FIX}"])
def test_a_cut_reply_with_no_mark_of_its_end_has_no_whole_part(reply):
    assert whole_part(reply, FILES) is None


def test_a_question_keeps_the_edits_that_name_their_file(converse):
    question = '{"action": "escalate", "reason": "Which?"}'
    asked, illustrated = converse(FILES, FIX + question), converse(FILES, fenced(ADD) + question)
    assert asked.action == illustrated.action == Escalate(reason="Which?")
    assert (asked.files["pkg/calc.py"], illustrated.files) == (FIXED, FILES)


@pytest.mark.parametrize(
    ("reply", "action"),
    [
        ("KEEP.", Keep()),
        ('```json\n{"candidate": "a"}\n```', Choose(candidate="a")),
        (fenced(ADD) + '{"action": "keep"}', Keep()),
        (fenced(CALC), Keep(reason="The model's code changes nothing.")),
        ('Hm.\n```json\n{"action": "escalate", "question": "Which?"}\n```', Escalate(reason="Which?")),
        (
            '{"action": "choose", "candidate": 2, "claimed_score": 0.5}',
            Choose(candidate="2", claimed_score=0.5),
        ),
        ('So: {"candidate": "candidates/b1.py", "reason": "r"}', Choose(candidate="b1", reason="r")),
    ],
)
def test_actions(converse, reply, action):
    outcome = converse(FILES, reply)
    assert (outcome.action, outcome.files) == (action, FILES)


def test_one_reply_changes_makes_and_removes_files(converse):
    code, readme = 'ANSWER = {"action": "keep"}\n', "# Use\n```sh\ncalc\n```\n"
    reply = (
        FIX + fenced(code, "pkg/new/a.py") + fenced(readme, "README.md", "md") + "DELETE tests/test_calc.py"
    )
    assert converse(FILES, reply).files == {"pkg/calc.py": FIXED, "pkg/new/a.py": code, "README.md": readme}


def test_files_that_only_the_prose_names_are_not_dropped(converse):
    test = "def test_add():\n    assert add(1, 2) == add(2, 1)\n"
    reply = fenced(ADD.replace("+", "*"), "One might try this in pkg/calc.py:") + FIX
    reply += fenced("A = 1\n", "Now create `pkg/a.py`:") + fenced("B = 1\n", "2. `pkg/b.py`")
    reply += fenced(test, "And update `tests/test_calc.py`:")
    made = {"pkg/a.py": "A = 1\n", "pkg/b.py": "B = 1\n"}
    assert converse(FILES, reply).files == made | {"pkg/calc.py": FIXED, "tests/test_calc.py": test}


def test_a_file_keeps_its_line_endings_bom_and_stray_bytes(converse):
    def saved(text):
        return "\ufeff" + text.replace("Sums", "Caf\udce9").replace("\n", "\r\n")

    assert converse({"pkg/calc.py": saved(CALC)}, FIX).files == {"pkg/calc.py": saved(FIXED)}


def test_only_editable_files_are_written(converse):
    outcome = converse(FILES, fenced("x = 1\n", "new.py") + FIX, role="developer", editable=["new.py"])
    assert "may not be changed" in outcome.action.reason
    assert outcome.files == FILES


def test_bare_blocks_find_their_editable_files_by_language(converse):
    reply = fenced("# Fees\nTwo.\n", info="markdown") + fenced(ADD) + fenced("print(add(1, 2))\n")
    outcome = converse({"S.md": "# Fees\n"}, reply, role="developer", editable=["fees.py", "S.md"])
    assert outcome.files == {"S.md": "# Fees\nTwo.\n", "fees.py": ADD}


def test_a_rewritten_harness_drops_the_helpers_that_it_no_longer_calls(converse):
    old = "import re\n\ndef clean(x):\n    return re.sub(x)\n\ndef solve(task):\n    return clean(task)\n"
    for new, expected in [
        ("def solve(task):\n    return clean(1)\n", old.replace("clean(task)", "clean(1)")),
        ("def clean(x):\n    return x\n", old.replace("re.sub(x)", "x")),
        ("def solve(task):\n    return 1\n", "def solve(task):\n    return 1\n"),
    ]:
        outcome = converse({"harness.py": old}, fenced(new), role="proposer", editable=["harness.py"])
        assert outcome.files == {"harness.py": expected}


def test_a_fragment_never_replaces_a_document(converse):
    files = {"S.md": "".join(f"{number}. A rule.\n" for number in range(20))}
    assert converse(files, fenced("20. One more.\n", "S.md", "md")).files == files


@pytest.mark.parametrize(
    ("code", "old", "new"),
    [
        ("def area(self):\n    return 0\n", "math.pi * self.r", "0"),
        ("    @property\n    def area(self):\n        return 0\n", "math.pi * self.r", "0"),
        (
            "class Circle:\n    # ... as before\n    def area(self):\n        return 0\n",
            "math.pi * self.r",
            "0",
        ),
        ("def __init__(self, side):\n    self.side = abs(side)\n", "= side", "= abs(side)"),
        ("LIMIT = 11\n", "10", "11"),
        ("def sub(a):\n    return -a\n", "= side\n", "= side\n\n\ndef sub(a):\n    return -a\n"),
    ],
)
def test_a_definition_is_spliced_in_by_name(code, old, new):
    assert splice("calc.py", CALC, code) == CALC.replace(old, new)


def test_a_spliced_function_brings_its_imports_and_helpers():
    helper = "def _plus(a, b):\n    return operator.add(a, b)\n\n\n"
    code = f"import math\nimport operator\n{helper}def add(a, b):\n    return _plus(a, b)\n"
    expected = CALC.replace("math\n", "math\nimport operator\n").replace("def add", helper + "def add")
    assert splice("calc.py", CALC, code) == expected.replace("a - b", "_plus(a, b)")


@pytest.mark.parametrize(
    ("path", "frame", "function"),
    [
        (
            "a.js",
            "const x = require('x');\n\n@\nmodule.exports = { add };\n",
            "function add(a) {\n  return 1;\n}\n",
        ),
        (
            "a.ts",
            "export class A {\n@\n  b() {\n  }\n}\n",
            "  add(a: number): number {\n    return 1;\n  }\n",
        ),
        ("a.go", "package a\n\n@\nfunc B() {\n}\n", "func (s *S) Add(a int) int {\n\treturn 1\n}\n"),
        ("a.rs", "impl S {\n@}\n", "    pub fn add(a: i32) -> i32 {\n        1\n    }\n"),
        ("a.rb", "class A\n@\n  def b\n  end\nend\n", "  def add(a)\n    1\n  end\n"),
    ],
)
def test_functions_of_other_languages(converse, path, frame, function):
    fixed = function.replace("1", "9")
    outcome = converse({path: frame.replace("@", function)}, fenced(fixed, info=""))
    assert outcome.files == {path: frame.replace("@", fixed)}


lines = st.lists(st.sampled_from(["a\n", "b\n", "  a\n", "\n"]), max_size=6).map("".join)


@given(lines, lines, lines)
def test_a_replacement_touches_only_its_match(before, after, new):
    assert replace_once("f", f"{before}here\n{after}", "here\n", new) == before + new + after
    with pytest.raises(BadEdit, match="2 places"):
        replace_once("f", f"here\n{before}here\n{after}", "here\n", new)


PIECES = [
    *FIX.splitlines(),
    *CALC.splitlines(),
    *DIFF.splitlines(),
    "```",
    "```python",
    "```diff",
    "...",
    "{",
]


@given(st.lists(st.sampled_from(PIECES), max_size=12))
def test_any_reply_is_applied_or_leaves_the_files_alone(converse, pieces):
    outcome = converse(FILES, "\n".join(pieces))
    assert isinstance(outcome.action, Patch) == (outcome.files != FILES)
