"""JavaScript's mutants are tried in one start of the runner, and only a steady test's failure counts."""

import pytest

from jumar.admission.evidence import TestKey as Key
from jumar.config import CheckSettings
from jumar.findings.experiments import Experiments
from jumar.findings.mutants import Mutant
from jumar.findings.mutation import mutants_of
from jumar.findings.patch import ChangedFile
from jumar.findings.swapping import swapped
from support.findings import certified
from support.runners import PATH, needs

CODE = """\
const twice = (n) => n * 2;
function steps(n) {
  let done = 0;
  outer: while (done < n) {
    done += 1;
    if (done > 9) continue outer;
  }
  return done;
}
module.exports = { steps, twice };
"""
TESTS = """
    const assert = require("assert"), { steps, twice } = require("./lib.js");
    let runs = 0, size;
    beforeEach(() => { size = twice(1); });
    describe("lib", () => {
      it("steps", () => { assert.equal(steps(size++), 2); });
      for (const n of [3]) it(`doubles ${n}`, async () => assert.equal(twice(n), 6));
      it("passes every other time", () => { assert.equal(runs++ % 2, 0); });
    });"""
STEPS, DOUBLES, UNSTEADY = (
    Key("tests", f"lib.test.js::lib::{title}") for title in ("steps", "doubles 3", "passes every other time")
)
FILE = ChangedFile("lib.js", None, CODE.encode(), [])
MUTANTS = {
    (each.line(CODE), each.phrase(CODE)): Mutant(FILE, CODE, each)
    for each in mutants_of("lib.js", CODE, {*range(20)})
}


@pytest.mark.parametrize(
    ("command", "head"),
    [
        pytest.param("node --test", 'const { describe, it, beforeEach } = require("node:test");', id="node"),
        pytest.param("jest", "", marks=needs("jest"), id="jest"),
        pytest.param("vitest run --globals", "", marks=needs("vitest"), id="vitest"),
        pytest.param("mocha '*.test.js'", "", marks=needs("mocha"), id="mocha"),
    ],
)
def test_each_mutant_fails_the_tests_that_notice_it(tmp_path, command, head):
    expected = {
        MUTANTS[1, "`2` is replaced by `3`"]: {DOUBLES},
        MUTANTS[4, "`<` becomes `<=`"]: {STEPS},
        MUTANTS[5, "`done += 1` is left out"]: {STEPS},  # it never ends
        MUTANTS[3, "`0` is replaced by `1`"]: None,
        MUTANTS[6, "`9` is replaced by `10`"]: None,
        MUTANTS[8, "`return done` gives an empty value instead"]: {STEPS},
    }
    files = {"lib.js": CODE, "lib.test.js": head + TESTS, "package.json": "{}"}
    check = CheckSettings(name="tests", run=command, env={"PATH": PATH})
    with certified(tmp_path, files, {}, [check]) as (gate, assessment):
        experiments = Experiments(gate, 300, unconfined=True)
        found = swapped(experiments, assessment.tree, {STEPS, DOUBLES, UNSTEADY}, [*expected])
    assert {each: found[each].failed if each in found else None for each in expected} == expected
