"""The repositories of the catalogue. In each, `add` subtracts: one test fails and one passes."""

from catalogue.model import World

BUG = "def add(a, b):\n    return a - b\n"
RIGHT = BUG.replace("-", "+")
FIX = {"calc.py": RIGHT}
WRONG = {"calc.py": BUG.replace("a - b", "a + 2 * b")}
TESTS = "tests/test_calc.py"
ONCE = "[run]\nreruns = 0"  # for runners that are slow to start

UNITTEST = World(
    {
        ".gitignore": "__pycache__\n.venv\n.env\nbuild/\nlocal_*\n",
        "calc.py": BUG,
        "tests/__init__.py": "",
        TESTS: """\
import unittest

from calc import add


class Add(unittest.TestCase):
    def test_zero(self):
        self.assertEqual(add(1, 0), 1)

    def test_sum(self):
        self.assertEqual(add(1, 2), 3)
""",
    },
    "python -m unittest",
)
GREEN = UNITTEST.plus(FIX)
PYTEST = UNITTEST.plus(
    {
        "pyproject.toml": '[project]\nname = "calc"\nversion = "1"\n'
        '[tool.pytest.ini_options]\naddopts = "-q"\n',
        TESTS: """\
import pytest

from calc import add


@pytest.mark.parametrize("a", [1, 2])
def test_zero(a):
    assert add(a, 0) == a


def test_sum():
    assert add(1, 2) == 3
""",
    },
    check="python -m pytest",
)
MAKE = UNITTEST.plus({"Makefile": "test:\n\tpython -m unittest\n"}, check="make test", needs=("make",))
SCRIPT = World(
    {"calc.py": BUG, "check.py": "from calc import add\nassert add(1, 2) == 3\n"}, "python check.py"
)
SELF_TEST = World(
    {"calc.py": BUG + "\n\nif __name__ == '__main__':\n    assert add(1, 2) == 3\n"},
    "python calc.py --selftest",
)
DOCTEST = World(
    {"calc.py": 'def add(a, b):\n    """\n    >>> add(1, 2)\n    3\n    """\n    return a - b\n'},
    "python -m doctest calc.py",
)
DATA = UNITTEST.plus(
    {"tests/sums.json": "[[1, 2, 3]]"}
    | UNITTEST.swap(
        TESTS,
        "self.assertEqual(add(1, 2), 3)",
        "import json, pathlib\n"
        "        for a, b, c in json.loads(pathlib.Path('tests/sums.json').read_text()):\n"
        "            self.assertEqual(add(a, b), c)",
    )
)
JUNIT = World(
    {
        "calc.py": BUG,
        ".gitignore": "report.xml\n",
        "check.py": """\
import calc
skipped = getattr(calc, "SKIP", False)
body = "<skipped/>" if skipped else "" if calc.add(1, 2) == 3 else "<failure/>"
cases = f'<testcase classname="calc" name="zero"/><testcase classname="calc" name="sum">{body}</testcase>'
open("report.xml", "w").write(f"<testsuite>{cases}</testsuite>")
""",
    }
).configured("junit = 'report.xml'", "python check.py")


def with_test(world, body, name="test_more"):
    return world.append(TESTS, f"\n    def {name}(self):\n        {body}\n")


ALREADY_RED = UNITTEST.plus(with_test(UNITTEST, "self.fail('since last year')", "test_old"))
WITHHELD = UNITTEST.plus(
    {"acceptance/test_hidden.py": UNITTEST.files[TESTS].replace("add(1, 2), 3", "add(20, 22), 42")}
).configured("""
    [[check]]
    name = 'acceptance'
    run = 'python -m unittest acceptance/test_hidden.py'
    withheld = ['acceptance/']
""")
QUICK = UNITTEST.configured("quick = 'python -m unittest -k test_sum'")

# Chance would make the catalogue flaky too, so this fails on every second call, wherever that is made.
COIN = """
def heads():
    with open("$OUTSIDE/tosses", "a") as tosses:
        tosses.write("x")
        return tosses.tell() % 2 == 0
"""
OUTSIDE = UNITTEST.configured("[environment]\nwritable = ['$OUTSIDE']")
FLAKY = OUTSIDE.plus({"tests/coin.py": COIN} | with_test(OUTSIDE, "from .coin import heads; assert heads()"))

SITE = '"$(echo .venv/lib/python*/site-packages)"'
SRC_LAYOUT = UNITTEST.plus(
    {"calc.py": None, "src/calc/__init__.py": BUG}, check=".venv/bin/python -m unittest"
)
SRC_FIX = {"src/calc/__init__.py": RIGHT}
EDITABLE = SRC_LAYOUT.plus(  # as pip leaves it
    untidy=f'python -m venv --without-pip .venv; echo "$PWD/src" > {SITE}/__editable__.calc-1.pth'
)
UV = SRC_LAYOUT.plus(
    {
        "pyproject.toml": '[project]\nname = "calc"\nversion = "1"\ndependencies = []\n'
        '[build-system]\nrequires = ["uv_build"]\nbuild-backend = "uv_build"\n'
    },
    untidy='uv sync -q --python "$(command -v python)"; git add uv.lock; git commit -qm Lock',
    check="uv run python -m unittest",
    env={"UV_OFFLINE": "1"},
    needs=("uv",),
)
FINDER = """\
import sys
from importlib.util import spec_from_file_location
MAPPING = {"calc": "$CHECKOUT/calc"}
class Finder:
    @staticmethod
    def find_spec(name, path=None, target=None):
        return spec_from_file_location(name, MAPPING[name] + ".py") if name in MAPPING else None
sys.meta_path.append(Finder)
"""
FLAT_EDITABLE = UNITTEST.plus(  # as setuptools leaves a flat layout; from tests/ only the finder leads to it
    {".venv/finder": FINDER},
    untidy=f"python -m venv --without-pip .venv; mv .venv/finder {SITE}/__editable___calc_finder.py\n"
    f"echo 'import __editable___calc_finder' > {SITE}/__editable__.calc-1.pth",
    check="cd tests && ../.venv/bin/python -m unittest",
)
SET_UP = UNITTEST.plus({"requirements.txt": ""}).configured(
    f"""
    [environment]
    setup = '''python -m venv --without-pip .venv &&
        for name in $(cat requirements.txt); do echo "from operator import add" > {SITE}/$name.py; done'''
    """,
    ".venv/bin/python -m unittest",
)
DOTENV = UNITTEST.plus({".env": "SUM=3"} | UNITTEST.swap(TESTS, ", 3)", ", int(open('.env').read()[4:]))"))

SUBMODULE = UNITTEST.plus(
    UNITTEST.swap(TESTS, ", 3)", ", __import__('shared.three').three.THREE)"),
    untidy="""
    git init -q $OUTSIDE/shared; echo THREE = 3 > $OUTSIDE/shared/three.py
    git -C $OUTSIDE/shared add -A; git -C $OUTSIDE/shared commit -qm Three
    git -c protocol.file.allow=always submodule -q add $OUTSIDE/shared; git commit -qm Share
    """,
)
MOVED = """
git commit -q --allow-empty -m Two; git init -q $OUTSIDE/origin; git push -q $OUTSIDE/origin main:old
cd ..; rm -rf "$CHECKOUT"
"""
SHALLOW = UNITTEST.plus(untidy=MOVED + 'git clone -q --depth 1 -b old file://$OUTSIDE/origin "$CHECKOUT"')
LINKED = UNITTEST.plus(untidy=MOVED + 'git -C $OUTSIDE/origin worktree add -q "$CHECKOUT" old')

JS_BUG = "exports.add = (a, b) => a - b;\n"
JS_FIX = {"calc.js": JS_BUG.replace("-", "+")}
JS_TESTS = "calc.test.js"
NODE = World(
    {
        ".gitignore": "node_modules\n",
        "package.json": '{"scripts": {"test": "node --test"}}',
        "calc.js": JS_BUG,
        JS_TESTS: """\
const { test } = require("node:test");
const assert = require("node:assert");
const { add } = require("./calc");
test("zero", () => { assert.equal(add(1, 0), 1); });
test("sum", () => { assert.equal(add(1, 2), 3); });
""",
    },
    needs=("node",),
).configured(ONCE, "node --test")
NPM = NODE.plus(needs=("npm",)).configured(ONCE, "npm test")
WORKSPACE = NODE.plus(
    {
        "package.json": '{"workspaces": ["packages/*"]}',
        "calc.js": None,
        "packages/calc/package.json": '{"name": "calc", "version": "1.0.0"}',
        "packages/calc/index.js": JS_BUG,
        **NODE.swap(JS_TESTS, "./calc", "calc"),
    },
    untidy="mkdir node_modules; ln -s ../packages/calc node_modules/calc",  # as `npm install` leaves it
)
EXPECTS = """\
test("zero", () => { expect(add(1, 0)).toBe(1); });
test("sum", () => { expect(add(1, 2)).toBe(3); });
"""
JEST = NODE.plus({JS_TESTS: 'const { add } = require("./calc");\n' + EXPECTS}, needs=("jest",)).configured(
    ONCE, "jest"
)
VITEST = NODE.plus(
    {
        JS_TESTS: 'import { add } from "./calc";\n' + EXPECTS,
        "calc.js": "export const add = (a, b) => a - b;\n",
    },
    needs=("vitest",),
).configured(ONCE, "vitest run --globals --pool=threads")

GO = World(
    {
        "go.mod": "module calc\n\ngo 1.19\n",
        "calc.go": "package calc\n\nfunc Add(a, b int) int { return a - b }\n",
        "calc_test.go": """\
package calc

import "testing"

func TestZero(t *testing.T) { if Add(1, 0) != 1 { t.Fail() } }
func TestSum(t *testing.T) { if Add(1, 2) != 3 { t.Fail() } }
""",
    },
    env={"GOFLAGS": "-vet=off", "CGO_ENABLED": "0", "GOTOOLCHAIN": "local"},
    needs=("go",),
).configured(ONCE, "go test ./...")

RUST = "src/lib.rs"
CARGO = World(
    {
        ".gitignore": "target\nCargo.lock\n",
        "Cargo.toml": '[package]\nname = "calc"\nversion = "1.0.0"\nedition = "2021"\n'
        "[profile.dev]\ndebug = false\n",
        RUST: """\
pub fn add(a: i32, b: i32) -> i32 { a - b }

#[cfg(test)]
mod tests {
    use super::*;
    #[test] fn zero() { assert_eq!(add(1, 0), 1); }
    #[test] fn sum() { assert_eq!(add(1, 2), 3); }
}
""",
    },
    needs=("cargo",),
).configured(ONCE, "cargo test --offline --lib")

MIGRATION = "shop/migrations/0001_initial.py"
DJANGO = World(
    {
        ".gitignore": "__pycache__\n",
        "manage.py": "import sys\nfrom django.core.management import execute_from_command_line\n"
        "execute_from_command_line(sys.argv)\n",
        "settings.py": """\
import os
INSTALLED_APPS = ["shop"]
DEFAULT_AUTO_FIELD = "django.db.models.AutoField"
DATABASES = {"default": {"ENGINE": "django.db.backends.postgresql", "NAME": "shop"}}
assert os.environ["PGPASSWORD"]
""",
        "shop/__init__.py": "",
        "shop/models.py": "from django.db import models\n"
        "class Item(models.Model):\n    name = models.CharField(max_length=3)\n",
        "shop/migrations/__init__.py": "",
        MIGRATION: """\
from django.db import migrations, models
class Migration(migrations.Migration):
    fields = [("id", models.AutoField(primary_key=True)), ("name", models.CharField(max_length=3))]
    operations = [migrations.CreateModel("Item", fields)]
""",
        "shop/tests.py": """\
from django.test import TestCase
from shop.models import Item
class Items(TestCase):
    def test_short_name(self):
        Item.objects.create(name="tea")
    def test_long_name(self):
        Item.objects.create(name="coffee")
""",
    },
    env={"DJANGO_SETTINGS_MODULE": "settings", "PGPASSWORD": "not-a-real-password"},
    needs=("postgres", "django-admin"),
).configured(
    f"""
    pass_env = ['PG*']
    ready = 'pg_isready -q'
    reset = 'dropdb --if-exists test_shop'
    lock = 'shop database'
    {ONCE}
    """,
    "python manage.py test --noinput --keepdb",
)
WIDER = DJANGO.swap("shop/models.py", "=3", "=30")
