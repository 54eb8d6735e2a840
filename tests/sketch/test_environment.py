"""A projection runs in its project: beside its siblings and libraries, and away from every case."""

import json
import shutil
import venv

import pytest

from jumar.project import Project
from jumar.sketch import Case
from support.repos import Repo
from support.runners import TOOLS
from support.sandboxes import open_sandbox

CASE = json.dumps({"id": "one", "input": {"amount": 1}, "expected": "sesame"})
FEES = """\
import os, pkgutil
import library, linked, plugin
from . import __version__
from .rates import RATE

def fee(places):
    found = [f"{top}/{name}" for place in places for top, _, names in os.walk(place) for name in names]
    readable = [path for path in found if os.access(path, os.R_OK) and reads(path)]
    data = pkgutil.get_data("shop", "messages.json").decode()
    return [library.NAME, linked.NAME, plugin.NAME, __version__, RATE, len(data), readable]

def reads(path):
    try:
        return b"ses" + bytes([97]) + b"me" in open(path, "rb").read()
    except OSError:
        return False
"""
MESSAGES = '{"input": "Input", "hint": "expected a number"}'


def project_with(tmp_path, settings, files):
    own = {"sketches/fees/SKETCH.md": "- A rule.\n", "sketches/fees/sketch.toml": settings}
    return Repo.create(tmp_path / "shop", own | files)


def outcomes(repo, *inputs, edits=None):
    with Project.open(repo.root) as project:
        cases = [Case(id=f"c{number}", input=given) for number, given in enumerate(inputs)]
        return project.workshop.runner().run(project.workshop.read("fees").edited(edits or {}), cases)


@pytest.mark.parametrize(
    ("sandbox", "kind"), [("bubblewrap", "own"), ("landlock", "active"), ("process", "named")]
)
def test_python_has_the_judged_tree_and_the_projects_libraries(tmp_path, monkeypatch, sandbox, kind):
    confines = open_sandbox(sandbox).confines
    monkeypatch.setenv("JUMAR_SANDBOX", sandbox)
    place = tmp_path / ("shop/.venv" if kind == "own" else "elsewhere")
    check = f'[[check]]\nname = "tests"\nrun = "{place}/bin/python -m pytest"\n' * (kind == "named")
    files = {
        "jumar.toml": f'{check}[environment]\ncopy = [".env"]\n',
        ".gitignore": ".venv\n.env\n",
        "src/shop/__init__.py": "__version__ = '2.0'\n",
        "src/shop/fees.py": FEES,
        "src/shop/rates.py": "from .ab_test import RATE\n",
        "src/shop/messages.json": MESSAGES,
        "plugins/plugin.py": "NAME = 'in the checkout'\n",
        "tests/test_fees.py": "assert fee(1) == 'sesame'",
        "tests/data/answer.txt": "sesame",
        "src/shop/rates_test.py": "def test_rate(): 'sesame'",
        "src/shop/ab_test.py": "RATE = 2\n",
        "plugins/plugin.test.js": "it('sesame')",
        "data/withheld.jsonl": CASE,
        "data/cases.csv": "id,amount,expected.fee\none,#N/A,sesame\n",
        "data/cases.YAML": "cases:\n- {id: one, input: {amount: NO}, expected: sesame}\n",
        "sketches/other/archive/one.json": "sesame",
        "sketches/other/known/one.json": "sesame",
    }
    repo = project_with(tmp_path, 'projection = ["src/shop/fees.py", "plugins"]\nentry = "fees:fee"\n', files)
    (repo.root / ".env").write_text("KEY=sesame")
    (tmp_path / "outside.jsonl").write_text(CASE)
    venv.create(place, symlinks=True)
    site = next(place.glob("lib/*/site-packages"))
    (site / "library.py").write_text("NAME = 'installed'")
    (site / "editable.pth").write_text(f"{repo.root}/plugins\n{tmp_path}/other\n")
    (site / "other-1.dist-info").mkdir()
    (site / "other-1.dist-info/direct_url.json").write_text(f'{{"url": "file://{tmp_path}/other"}}')
    (tmp_path / "other").mkdir()
    (tmp_path / "other/linked.py").write_text("NAME = 'linked'")
    if kind == "active":
        monkeypatch.setenv("PATH", f"{place}/bin", prepend=":")

    places = [".", *[str(tmp_path), str(repo.root)] * confines]
    (outcome,) = outcomes(repo, {"places": places}, edits={"plugins/plugin.py": b"NAME = 'judged'"})
    assert outcome.error == ""
    assert outcome.observed == ["installed", "linked", "judged", "2.0", 2, len(MESSAGES), []]
    (outcome,) = outcomes(repo, {"places": []}, edits={"plugins/plugin.py": None})
    assert "No module named 'plugin'" in outcome.error


@pytest.mark.skipif(not shutil.which("node"), reason="node is not installed")
def test_an_entry_and_a_command_have_node_modules_and_a_crash_says_why(tmp_path):
    files = {
        ".gitignore": "node_modules\n",
        "rates.js": "exports.rate = require('library').rate;",
        "fees.js": "exports.fee = (amount) => amount * require('./rates').rate;",
        "main.js": "throw new Error(`the rate is ${require('./rates').rate}`);",
    }
    repo = project_with(tmp_path, 'projection = ["fees.js"]\nentry = "fees.js:fee"\n', files)
    (repo.root / "node_modules/library").mkdir(parents=True)
    (repo.root / "node_modules/library/index.js").write_text("exports.rate = 3;")
    assert [outcome.observed for outcome in outcomes(repo, {"amount": 2}, {"amount": 0})] == [6, 0]

    repo.commit({"sketches/fees/sketch.toml": 'projection = ["main.js"]\ncommand = "node main.js"\n'})
    (crashed,) = outcomes(repo, {})
    assert crashed.error.startswith("It exited with code 1 before it answered. It printed:\nmain.js:1")
    assert "Error: the rate is 3" in crashed.error


TYPED = {
    ".gitignore": "node_modules\n",
    "tsconfig.json": '{"compilerOptions": {"paths": {"@/*": ["./src/*"]},}, /* a comment */}',
    "src/types.ts": "export interface Order { amount: number }\nexport enum Band { Low = 'low' }",
    "src/shared/index.ts": "export { Order, Band } from '../types.js';",
    "src/fees.ts": """
import { Order, Band } from "@/shared";
class Quote { constructor(public fee: number, readonly band: Band) {} }
let calls = require("fs").existsSync(`${__dirname}/types.ts`) ? 0 : 9;
export default async function fee({ amount }: Order): Promise<Quote> {
  return new Quote(amount * ++calls, Band.Low);
}""",
}


@pytest.mark.parametrize("packages", [["typescript"], ["esbuild", "@esbuild"]])
def test_typescript_is_compiled_by_what_the_project_has(tmp_path, packages):
    installed = [TOOLS / "runners-node/node_modules" / name for name in packages]
    if not installed[0].exists():
        pytest.skip(f"{packages[0]} is not installed")
    repo = project_with(tmp_path, 'projection = ["src/fees.ts"]\nentry = "src/fees.ts:default"\n', TYPED)
    for package in installed:
        shutil.copytree(package, repo.root / "node_modules" / package.name)
    found = [outcome.error or outcome.observed for outcome in outcomes(repo, {"amount": 2}, {"amount": 3})]
    assert found == [{"fee": 2, "band": "low"}, {"fee": 3, "band": "low"}]
