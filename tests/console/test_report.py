"""What a report leaves out, tested on the file that `jumar report` writes."""

import html
import json
import re
from pathlib import Path
from urllib.parse import quote

import pytest

from jumar import Project
from jumar.console.report import report
from jumar.console.sharing import shareable
from jumar.runs.private import Private
from jumar.text import clip
from support import quick
from support.pages import as_read, missing

SECRET = "p&ss<w0rd>\"it's\\long-and-odd"
HIDDEN_TEST = "fee[73519-1470]"
HIDDEN = r"""
echo 'hidden output: fee(73519) should be 1470'
cmp -s held/expected src/a || failure='<failure>fee(73519) is not 1470</failure>'
echo "<testsuite><testcase name='fee[73519-1470]'>$failure</testcase></testsuite>" > "$JUMAR_JUNIT"
test -z "$failure"
"""
CHECK = '[[check]]\nname = "held-back"\nrun = "sh held/check.sh"\nwithheld = ["held/"]\n'
SHARED_LINE = "a line that a visible file has too\n"
FILES = quick.FAST | {
    "jumar.toml": quick.FAST_CONFIG + CHECK,
    "held/check.sh": HIDDEN,
    "held/expected": "right\n",
    "held/notes": SHARED_LINE,
}


def numbers(page):
    """Those that stand alone, and so are no part of a hash or a time."""
    return set(re.findall(r"(?<![\w.])\d+(?![\w.])", page))


def test_a_report_holds_no_withheld_test_and_no_secret(repo):
    repo.commit(FILES | {"settings.py": "password = None\n"})
    edit = f"cat > settings.py <<'END'\npassword = {json.dumps(SECRET)}\n# {SECRET}\n{SHARED_LINE}END\n"
    with Project.open(repo.root) as project:
        result = project.run(f"Fix {SECRET}", quick.agent(f"{edit}{quick.FIX}"), findings_seconds=0)
        assert any(HIDDEN_TEST in test for test in result.details["red_to_green"])
    written = repo.jumar("report", env={"SHOP_PASSPHRASE": SECRET}).out.strip()
    page = Path(written).read_text(encoding="utf-8")
    assert [part for part in ("w0rd", "long-and-odd") if part in page + as_read(page)] == []
    assert not numbers(page) & {"73519", "1470"}
    kept = ("[withheld]", "Fix [redacted]", 'password = "[redacted]"', "held-back", SHARED_LINE.strip())
    assert not missing(page, *kept)

    repo.write({"src/a": "right\n", "held/expected": "90817\n"})
    with Project.open(repo.root) as project:
        project.verify(findings_seconds=0)
        page = report(project)
    assert not numbers(page) & {"73519", "1470", "90817"}
    assert "held/expected [withheld]" in as_read(page)


def test_nor_do_attempts_and_their_findings(repo, monkeypatch):
    repo.commit(FILES | {"price.py": "def total(): ...\ndef key_0123456789(): ...\n"})
    with Project.open(repo.root) as project:
        agent = quick.agent(f"sed -i /key_/d price.py; {quick.FIX}")
        project.run("Fix", agent, attempts=2, hold=["none"], findings_seconds=60)
        assert not missing(report(project), "Attempt 2", "api-removed", "key_0123456789")
        monkeypatch.setenv("SOME_KEY", "key_0123456789")
        page = report(project)
    assert not missing(page, "def [redacted](): ...", "[withheld]")
    assert ("key_01234" in page, numbers(page) & {"73519", "1470"}) == (False, set())


@pytest.fixture
def private(repo, monkeypatch):
    repo.commit(quick.FAST)
    repo.write({".env": "DATABASE_URL=postgres://shop:hunter2hunter2@db/shop\n"})
    with Project.open(repo.root) as project:
        run = project.find_run(project.verify(findings_seconds=0).run)
        monkeypatch.setenv("SOME_TOKEN", SECRET)
        return Private(project, run)


def test_whatever_a_page_shows_is_searched_as_it_reads(private):
    coloured = "".join(f'<span class="k">{html.escape(letter)}</span>' for letter in SECRET)
    assert as_read(shareable(f"<p>a {coloured} b</p>", private)) == "a [redacted] b"
    for written in (
        json.dumps(SECRET),
        repr(SECRET),
        quote(SECRET, ""),
        html.escape(SECRET),
        "hunter2hunter2",
    ):
        assert as_read(shareable(html.escape(written), private)).strip("'\"") == "[redacted]", written
    cut = as_read(shareable(html.escape(f"{SECRET[:12]}... {clip(SECRET, 27)}"), private))
    assert cut == "[redacted]... [redacted] [1 characters left out] [redacted]"

    unseen = (
        '<td title="answer" data-answer="answer" aria-label="answer" class="right"><!-- answer -->A</td>'
        '<svg><title>answer</title><circle r="5"/></svg><div hidden><div>answer</div>answer</div>'
        '<form action="/answer"><input value="answer"><textarea>answer</textarea>B</form>'
        '<b data-private>answer</b><a href="/answer">&lt;C&gt;</a>'
    )
    assert shareable(unseen, private) == '<td class="right">A</td><svg><circle r="5"/></svg>B<a>&lt;C&gt;</a>'
