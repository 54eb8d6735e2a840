"""JavaScript and TypeScript entries."""

import shutil

import pytest

from jumar.guest import Fault, Limits, Script, open_guest
from jumar.sandbox import choose_sandbox

pytestmark = pytest.mark.skipif(not shutil.which("node"), reason="node is not installed")

MODULE = """\
import { readFileSync } from "node:fs";
import counter, { next } from "./counter.cjs";
import { seen } from "./seen.js";
class Negative extends RangeError {}
const rate = await Promise.resolve(Number(readFileSync(new URL("rate.txt", import.meta.url))));
export async function run(code, llm) {
  seen.push(0);
  return await eval(code);
}
"""
FILES = {
    "src/m.mjs": MODULE,
    "src/rate.txt": "7",
    "src/seen.js": "export const seen = [];",
    "src/counter.cjs": "let n = require('./start').n; module.exports = { next: () => ++n };",
    "src/start.json": '{"n": 10}',
}
STATE = "[rate, seen.length, next(), counter.next(), typeof left]"
ENDINGS = {
    "globalThis.left = 1": (None, 1),
    "llm('a')": (None, "A"),
    "console.log('[\"value\", 1, true]')": (None, None),
    "new Map([['a', [false]]])": (None, {"a": [False]}),
    "setTimeout(() => { throw new Error('late') }, 30) && 0": (None, 0),
    "new Promise((done) => setTimeout(done, 60, 1))": (None, 1),
    "({ fee: 0 / 0 })": (Fault.BAD_VALUE, "NaN"),
    "new Set()": (Fault.BAD_VALUE, "a Set"),
    "Promise.reject(new Negative('below zero'))": (Fault.EXCEPTION, "below zero"),
    "Promise.reject(new Error('unheard')), 1": (Fault.EXCEPTION, "unheard"),
    "new Promise(() => {})": (Fault.EXIT, "nothing will settle"),
    "process.exit(3)": (Fault.EXIT, "code 3"),
    "for (;;);": (Fault.TIMEOUT, "more than 1 s"),
}


def test_each_case_starts_afresh_and_ends_alone():
    with open_guest(choose_sandbox(), Script(FILES, "src/m.mjs", "run"), Limits(seconds=1)) as guest:
        for code, (fault, expected) in ENDINGS.items():
            result, after = guest.map([{"code": code}, {"code": STATE}], {"llm": str.upper})
            assert result.fault == fault, code
            assert expected in result.error if fault else result.value == expected
            assert after.value == [7, 1, 11, 12, "undefined"], code
        raised = guest.run({"code": "throw new Negative('below zero')"}).raised
        starts = {result.value for result in guest.map([{"code": "performance.timeOrigin"}] * 5)}
        batch = guest.run_batch([{"code": code} for code in (STATE, STATE, "globalThis.left = 1", STATE)])
    assert [result.value for result in batch] == [after.value, after.value, 1]
    assert [raised.matches(name) for name in ("Negative", "RangeError: zero", "TypeError")] == [1, 1, 0]
    assert len(starts) == 1


@pytest.mark.parametrize(
    ("function", "answers"),
    [
        ("function (b = ')', /* c, */ a) { return [a, b]; }", [[1, 2], [1, ")"], "no parameter 'c'"]),
        ("(b, { a, c }) => [a, b, c]", [[1, 2, None], [1, None, None], [1, 2, 3]]),
        ("async input => Object.keys(input).join()", ["a,b", "a", "a,b,c"]),
    ],
)
def test_fields_go_to_parameters_by_name(function, answers):
    code = Script({"m.js": f"module.exports = {{ fees: {{ f: {function} }} }};"}, "m.js", "fees.f")
    with open_guest(choose_sandbox(), code) as guest:
        results = list(guest.map([{"a": 1, "b": 2}, {"a": 1}, {"a": 1, "b": 2, "c": 3}]))
    for result, answer in zip(results, answers, strict=True):
        assert result.value == answer or result.error.endswith(answer)


@pytest.mark.parametrize(
    ("source", "cause"),
    [("export const g = 1", "m.js exports no function 'f'"), ("export f(", "m.js: "), ("import 'x'", "'x'")],
)
def test_code_that_does_not_load_says_why(source, cause):
    with open_guest(choose_sandbox(), Script({"m.js": source}, "m.js", "f")) as guest:
        assert guest.check().fault is Fault.LOAD
        assert cause in guest.check().error
