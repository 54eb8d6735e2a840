"""Diffs as the console draws them, from real trees."""

import difflib
import html
import json
import re

import pytest

from jumar.console.comments import message_of
from jumar.console.diffs.drawing import FILE_ROWS, Comparison, draw_patch
from jumar.console.diffs.rows import Gap, Row
from jumar.errors import UsageError
from jumar.findings.finding import Finding
from jumar.runs.review import Marks
from jumar.text import clip
from jumar.workspace.trees import EXECUTABLE, LINK, TreeEntry, Trees

NUMBERS = "".join(f"n{number} = {number}\n" for number in range(1, 101)).encode()


@pytest.fixture
def trees(tmp_path):
    return Trees(tmp_path / "trees.git")


def compare(trees, before, edits, **marks):
    start = trees.edit(trees.empty, before)
    return Comparison(trees, "run", start, trees.edit(start, edits), Marks(**marks))


def drawn(comparison):
    return {each.file.path: each for each in comparison.draw(comparison.files, whole=True)}


def changed(file):
    return [row for row in file.rows if isinstance(row, Row) and row.line.changed]


def text(row):
    return row.line.sign + html.unescape(re.sub("<.*?>", "", row.html))


def test_every_kind_of_file_is_named_and_shows_its_own_lines(trees):
    odd = ['a "b/c\td', "é b/x", "\udcff", "-M", "*"]
    script = trees.raw.write("blob", b"run\n")
    before = {"old": NUMBERS, "gone": b"x\n", "run": b"run\n", "link": b"text\n", "part": b"file\n"}
    edits = {name: f"{number}\n".encode() for number, name in enumerate(odd)} | {
        **dict.fromkeys(["old", "gone", "part"]),
        "moved": NUMBERS.replace(b"= 50", b"= -50"),
        "run": TreeEntry(EXECUTABLE, script),
        "link": TreeEntry(LINK, trees.raw.write("blob", b"elsewhere")),
        "part/inner": b"--- a comment\n+++ more\n",
        "picture": b"\0\1",
        "a.lock": b"1\n",
    }
    files = drawn(compare(trees, before, edits))
    assert {path: (each.file.remark, *map(text, changed(each))) for path, each in files.items()} == {
        **{name: ("new", f"+{number}") for number, name in enumerate(odd)},
        "gone": ("deleted", "-x"),
        "link": ("was a file and is now a link", "-text", "+elsewhere"),
        "moved": ("moved from old", "-n50 = 50", "+n50 = -50"),
        "part": ("deleted", "-file"),
        "part/inner": ("new", "+--- a comment", "++++ more"),
        "picture": ("new, binary",),
        "run": ("now executable",),
        "a.lock": ("new", "+1"),
    }
    assert [path for path, each in files.items() if each.is_folded] == [*files][-1:] == ["a.lock"]


def test_line_endings_and_unseen_characters_are_shown_only_where_they_matter(trees, monkeypatch):
    monkeypatch.setenv("SOME_KEY", "sk-dummy&<0123456789")
    before = {"dos": b"a\r\nb\r\n", "mixed": b"a\r\nb\r\n", "end": b"a\n", "key.py": b"key = sk-dummy\n"}
    edits = {
        "dos": b"a\r\nc\r\n",
        "mixed": b"a\r\nb\n",
        "end": b"a",
        "key.py": b"key = sk-dummy&<0123456789\n",
    }
    edits["tricks.py"] = "<b>\u202e\x1b[8mhid\rden".encode() + b"\xe9\n"
    files = drawn(compare(trees, before, edits))
    assert {path: [(text(row), row.ending) for row in changed(each)] for path, each in files.items()} == {
        "dos": [("-b", ""), ("+c", "")],
        "mixed": [("-b", "CRLF"), ("+b", "LF")],
        "end": [("-a", ""), ("+a", "no line end")],
        "key.py": [("-key = sk-dummy", ""), ("+key = [redacted]", "")],
        "tricks.py": [("+<b>U+202EU+001B[8mhidU+000Dden\\xe9", "")],
    }


def test_changed_words_are_marked_and_a_hunk_inside_a_string_keeps_its_colours(trees):
    code = 'def f():\n    """One\n' + "    if\n" * 9 + '    """\n    return total * 2\n'
    edited = code.replace('if\n    """', 'if not\n    """').replace(
        "    return total * 2", "    x()\n    return total * 3"
    )
    files = drawn(compare(trees, {"a.py": code.encode()}, {"a.py": edited.encode()}))
    assert [row.html for row in changed(files["a.py"])] == [
        '<span class="string">    if</span>',
        '<span class="string">    if</span><mark><span class="string"> not</span></mark>',
        '    <span class="keyword">return</span> total * <mark><span class="constant">2</span></mark>',
        "    x()",
        '    <span class="keyword">return</span> total * <mark><span class="constant">3</span></mark>',
    ]


def test_a_finding_is_on_its_line_wherever_that_is(trees):
    def finding(line, code="weak-test", example=None):
        return Finding(code=code, path="a.py", line=line, message="", example=example)

    findings = [finding(10, "api-removed", "n10"), finding(80), finding(900)]
    change = {"a.py": NUMBERS.replace(b"n10 = 10\n", b"")}
    file = drawn(compare(trees, {"a.py": NUMBERS}, change, findings=findings, unrun={"a.py": [79]}))["a.py"]
    rows = [row for row in file.rows if isinstance(row, Row)]
    assert [(text(row), *row.findings) for row in rows if row.findings] == [
        ("-n10 = 10", findings[0]),
        (" n81 = 81", findings[1]),
    ]
    assert ([text(row) for row in rows if row.is_unrun], file.unplaced) == ([" n80 = 80"], [findings[2]])


def test_what_a_page_leaves_out_is_counted_and_can_be_loaded(trees):
    late = Finding(code="weak-test", path="z", line=1, message="")
    change = compare(trees, {}, {"a": NUMBERS * 12, "b": b"1\n", "z": b"2\n"}, findings=[late])
    long, unloaded, found = change.draw(change.files, whole=False)
    assert (unloaded.rows, len(found.rows), long.rows[-1]) == (None, 1, Gap(range(500, 1200), 700))
    more = change.draw_file(long.file.key, long.rows[-1].places).rows
    assert ([row.line.new for row in more[:FILE_ROWS]], more[-1].changed) == ([*range(501, 1001)], 200)
    assert [text(row) for row in change.draw_file(unloaded.file.key).rows] == ["+1"]
    with pytest.raises(UsageError, match="gc` has removed"):
        Comparison(trees, "run", change.before, "1" * 40).draw_file(long.file.key)


def test_a_patch_that_is_only_text_loses_no_line(trees):
    sides = [difflib.unified_diff(["-- a", "b"], ["++ c", "b"], "h0", name, lineterm="") for name in "xy"]
    files = draw_patch("\n".join(line for side in sides for line in side))
    assert [(each.file.path, *map(text, changed(each))) for each in files] == [
        (name, "--- a", "+++ c") for name in "xy"
    ]
    change = compare(trees, {}, {"a": NUMBERS, "b": NUMBERS + b"end\n"})
    first, rest = draw_patch(clip(trees.diff(change.before, change.after), 600))
    assert (first.file.path, rest.file.path, text(rest.rows[-1])) == ("a", "", "+end")
    assert "characters left out" in text(rest.rows[0])
    assert [text(row) for row in draw_patch("It is gone.")[0].rows] == [" It is gone."]


def test_comments_become_one_message_in_the_order_of_their_lines():
    def place(attempt, side, first, last):
        given = {"path": "a", "attempt": attempt, "side": side, "first": first, "last": last, "quote": "-```"}
        return f"comment {json.dumps(given)}"

    form = {
        place(2, "new", 8, 9): "Second",
        place(None, "old", 3, 3): "First\n",
        place(1, "new", 1, 1): " ",
    }
    assert message_of(form | {"message": "Thanks."}) == (
        "Thanks.\n\nOn a, line 3 before the change:\n````diff\n-```\n````\nFirst"
        "\n\nOn a of attempt 2, lines 8 to 9:\n````diff\n-```\n````\nSecond"
    )
    with pytest.raises(UsageError, match="which line"):
        message_of({"comment {": "text"})
