"""Small task files in each domain's format."""

import json
import sqlite3
from contextlib import closing

from jumar.evolve.domains import Source, open_domain
from jumar.sandbox import choose_sandbox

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
