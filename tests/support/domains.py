"""Small task files in each domain's format."""

import base64
import gzip
import json
import pickle
import sqlite3
import zlib
from contextlib import closing

from jumar.evolve.domains import Source, open_domain
from jumar.sandbox import choose_sandbox
from support.repos import Repo

SHOP = """
    CREATE TABLE customer (
        id integer PRIMARY KEY, name text NOT NULL, email text NOT NULL UNIQUE CHECK (email IS NOT NULL)
    );
    INSERT INTO customer VALUES
        (1, 'Ann', 'ann@example.com'), (2, 'Bo', 'bo@example.com'), (3, 'Cy', 'cy@example.com');
"""


def load(name, path, **options):
    return open_domain(str(name), Source(path, choose_sandbox(), options=options))


def ask(domain, tool, *arguments):
    with domain.tools(domain.tasks[0]) as tools:
        return tools[tool](*arguments)


def write_lines(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def database(path, script=SHOP):
    path.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)
    return path


def bird(folder, golds=("SELECT count(*) FROM customer -- SECRET",)):
    database(folder / "dev_databases/shop/shop.sqlite")
    task = {"question_id": 7, "db_id": "shop", "question": "How many customers?", "evidence": "Count rows."}
    (folder / "dev.json").write_text(json.dumps([task | {"SQL": gold} for gold in golds], indent=1))
    return folder / "dev.json"


def humaneval(folder):
    task = {
        "task_id": "Own/0",
        "prompt": "def half(n):\n    return n // 2\n\n\n"
        'def quarter(n):\n    """\n    >>> quarter(8)\n    2\n    """\n',
        "entry_point": "quarter",
        "canonical_solution": "    return half(half(n))  # SECRET\n",
        "test": "def check(candidate):\n    assert candidate(40) == half(20)  # SECRET\n",
    }
    (folder / "own.jsonl.gz").write_bytes(gzip.compress(json.dumps(task).encode()))
    return folder / "own.jsonl.gz"


def packed(value):
    return base64.b64encode(zlib.compress(pickle.dumps(value))).decode()


def livecodebench(folder, testtype="stdin", **changes):
    def cases(*pairs):
        return json.dumps(
            [{"input": given, "output": wanted, "testtype": testtype} for given, wanted in pairs]
        )

    task = {
        "question_id": "a1",
        "question_content": "Add two numbers.",
        "starter_code": "",
        "metadata": json.dumps({"func_name": "add"} if testtype == "functional" else {}),
        "public_test_cases": cases(("1\n2", "3")),
        "private_test_cases": packed(cases(("20\n22", "42"))),
    }
    return write_lines(folder / "test.jsonl", [task | changes])


def ds1000(folder, **changes):
    context = """
def test_execution(solution):  # SECRET
    scope = {"a": [5, 6]}
    exec(solution, scope)
    assert scope["total"] == 11

def test_string(solution):
    assert "for" not in solution
"""
    task = {
        "prompt": "How do I add these up, with no loop?\n"
        "A:\n<code>\nimport numpy as np\na = np.array([1, 2])\n"
        "</code>\ntotal = ... # put solution in this variable\nBEGIN SOLUTION\n<code>\n",
        "reference_code": "total = sum(a)  # SECRET",
        "code_context": context,
        "metadata": {"problem_id": 0, "library": "Numpy"},
    }
    return write_lines(folder / "ds1000.jsonl", [task | changes])


def swebench(folder, **changes):
    old_test = "import cart\n\ndef test_empty():\n    assert cart.total([]) == 0\n"
    new_test = "\ndef test_adds():  # SECRET\n    assert cart.total([1, 2]) == 3\n"
    files = {"cart.py": "def total(prices):\n    return len(prices)\n", "test_cart.py": old_test}
    repo = Repo.create(folder / "repos" / "shop__cart", files)
    base = repo.git("rev-parse", "HEAD")
    repo.commit(
        {
            "cart.py": "def total(prices):\n    return sum(prices)  # SECRET\n",
            "test_cart.py": old_test + new_test,
        }
    )
    task = {
        "instance_id": "shop__cart-1",
        "repo": "shop/cart",
        "base_commit": base,
        "problem_statement": "The total counts prices, and should add them.",
        "hints_text": "SECRET",
        "patch": repo.git("diff", base, "--", "cart.py"),
        "test_patch": repo.git("diff", base, "--", "test_cart.py"),
        "FAIL_TO_PASS": json.dumps(["test_cart.py::test_adds"]),
        "PASS_TO_PASS": ["test_cart.py::test_empty"],
    }
    return write_lines(folder / "instances.jsonl", [task | changes])
