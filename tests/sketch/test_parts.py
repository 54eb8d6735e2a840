"""A projection that is part of a file: what is erased, what is taken from the Developer, and what is kept."""

import random

import pytest
from pydantic import ValidationError

from jumar.sketch.spec.definition import SketchSettings
from jumar.sketch.spec.parts import Part
from jumar.sketch.spec.statements import Module

PYTHON = '''\
# Licence.
"""Names."""

import re
from string import capwords, digits

TITLES = {"dr"}
_SPACES = re.compile(r" +")


def _words(text):
    return _SPACES.split(text)


def _clean(text):
    return text.strip(digits)


def _tested(text):
    return text


# Splits a name.
def parse(text: str) -> list[str]:
    """Return the words."""
    return [capwords(w) for w in _words(_clean(_tested(text))) if w not in TITLES]  # secret


def initials(text):
    return _clean(text)[0]
'''
TYPESCRIPT = """\
import { trim } from "./util";

type Options = { long?: boolean };
const SECOND = 1000;
const scale = (n: number) => n * SECOND;

/** Parses a duration. */
export function parse(text: string): number;
export function parse(text: string, options?: Options): number {
  return scale(Number(trim(text)));
}

export const format = (n: number) => trim(`${n}ms`);
"""


def part(path, text, name="parse"):
    return Part(Module.of(path, text.encode()), [name], lambda name: name == "_tested")


def taken(path, old, new):
    content, left_out = part(path, old).taken_from(Module.of(path, new.encode()))
    return content.decode(), left_out


def test_erasing_leaves_the_signature_and_all_that_others_use():
    erased = part("names.py", PYTHON).erased().decode()
    assert not any(
        word in erased for word in ("import re", "_SPACES", "_words", "secret", "Splits", "Return")
    )
    kept = (
        "# Licence.",
        "TITLES =",
        "def _clean",
        "def _tested",
        "def parse(text: str) -> list[str]:",
        "initials",
    )
    assert all(word in erased for word in kept)
    assert (part("names.py", PYTHON).is_written, part("names.py", erased).is_written) == (True, False)

    assert part("ms.ts", TYPESCRIPT).lines == {3, 4, 5, 8, 9, 10, 11}
    erased = part("ms.ts", TYPESCRIPT).erased().decode()
    assert not any(word in erased for word in ("SECOND", "scale", "Parses"))
    assert all(word in erased for word in ("import { trim }", "type Options", "export const format"))
    assert not part("ms.ts", erased).is_written


@pytest.mark.parametrize(
    "definition",
    [
        "export const parse = (text) => OLD;",
        "export default function parse(text) { return OLD; }",
        "exports.parse = function (text) { return OLD; };",
        "export class parse { read() { return OLD; } }",
        "function parse(text) { return OLD; }\nmodule.exports = { parse };",
    ],
)
def test_each_form_of_javascript_definition_is_found(definition):
    old = f"const OLD = 1;\n\n{definition}\n"
    erased = part("a.js", old).erased().decode()
    assert "OLD" not in erased
    assert taken("a.js", erased, old) == (old, [])


def test_a_developer_that_writes_only_its_function_costs_the_file_nothing():
    new = "import shlex\n\n\ndef _split(text):\n    return shlex.split(text)\n\n\n"
    new += "def parse(text):\n    return _split(text)\n"
    content, _ = taken("names.py", PYTHON, new)
    assert content.startswith(
        '# Licence.\n"""Names."""\n\nimport shlex\nfrom string import capwords, digits\n'
    )
    assert content.endswith(
        f"{new.removeprefix('import shlex')}\n\ndef initials(text):\n    return _clean(text)[0]\n"
    )
    assert "_words" not in content


def test_edits_to_the_rest_of_the_file_are_left_out_and_named():
    wanted = PYTHON.replace("capwords(w)", "w").replace("capwords, ", "").replace('"dr"', '"dr", "ms"')
    assert taken("names.py", PYTHON, wanted) == (wanted, [])
    more = wanted.replace("[0]", "[1]") + "from os import sep as digits\nprint(1)\n"
    assert taken("names.py", PYTHON, more) == (wanted, ["initials", "digits", "print(1)"])


def test_a_file_keeps_its_line_ends_and_its_mark():
    assert not Module.of("names.py", PYTHON.replace("\n", "\r").encode()).is_divisible
    saved = "\ufeff" + PYTHON.replace("\n", "\r\n")
    assert taken("names.py", saved, PYTHON.replace("secret", "new"))[0] == saved.replace("secret", "new")


@pytest.mark.parametrize(("path", "text"), [("names.py", PYTHON), ("ms.ts", TYPESCRIPT)])
def test_documentation_comes_back_after_erasing(path, text):
    bare = text.replace('    """Return the words."""\n', "").replace("# Splits a name.\n", "")
    bare = bare.replace("/** Parses a duration. */\n", "")
    rewritten, _ = taken(path, part(path, text).erased().decode(), bare)
    assert part(path, rewritten).documented_as(part(path, text)).decode() == text


def test_whatever_the_developer_drops_or_moves_the_rest_stays_in_order():
    chance, statements = (
        random.Random(1),
        [each.text for each in Module.of("a.py", PYTHON.encode()).statements],
    )
    kept = [
        each
        for each in statements
        if any(word in each for word in (b"Licence", b"def _c", b"def _t", b"def i"))
    ]
    for _ in range(200):
        new = b"\n".join(chance.sample(statements, chance.randint(0, len(statements))))
        content, _ = taken("a.py", PYTHON, new.decode())
        assert [
            each.text for each in Module.of("a.py", content.encode()).statements if each.text in kept
        ] == kept


def test_a_folder_of_anchors_leaves_out_the_projection_inside_it():
    settings = SketchSettings(
        projection=["pkg/a.py::f", "pkg/rules"], anchors=["pkg/", "**/types.py"], entry="a:f"
    )
    paths = ["pkg/a.py", "pkg/rules/b.py", "pkg/c.py", "pkg/rules/types.py"]
    assert [*map(settings.is_projection, paths)] == [True, True, False, False]
    assert [*map(settings.is_anchor, paths)] == [False, False, True, True]
    with pytest.raises(ValidationError, match="top-level"):
        SketchSettings(projection=["a.py::Class.method"], entry="a:f")
