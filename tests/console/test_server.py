import html
import re
from urllib.parse import urljoin, urlsplit

import httpx2
import pytest
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware
from starlette.testclient import TestClient

from jumar import Project
from jumar.console.guard import Guard
from jumar.console.report import report
from jumar.store.runs import Result, RunStarted
from jumar.verdict import Reason
from support import quick


@pytest.fixture
def web():
    with httpx2.Client(trust_env=False, timeout=60) as client:
        yield client


def at(url, path):
    return urlsplit(url)._replace(path=path).geturl()


def test_only_the_token_from_the_consoles_own_origin_decides_and_only_once(repo, console, web):
    repo.commit(quick.RED)
    with Project.open(repo.root) as project:
        decision = project.run("Fix", quick.agent("rm tests/a")).details["decision"]
        url = at(console(repo.root), f"/inbox/{decision}")
        bare, approve = url.partition("?")[0], {"choice": "approve"}
        for target, headers in [
            (bare, {}),
            (f"{bare}?token=guessed-é", {}),
            (url, {"Origin": "http://127.0.0.1:1"}),
            (url, {"Origin": "null"}),
            (url, {"Host": "rebound.example"}),
        ]:
            assert web.get(target, headers=headers).status_code == 403
            assert web.post(target, headers=headers, data=approve).status_code == 403
        assert [each.id for each in project.inbox()] == [decision]

        shown = web.get(url)
        assert "default-src 'none'" in shown.headers["content-security-policy"]
        assert "<del>right</del>" in shown.text
        project.decide(decision, "reject", by="Someone at a terminal")
        late = web.post(url, data=approve)
        assert (late.status_code, "Someone at a terminal has already decided" in late.text) == (409, True)
        assert project.store.inbox.find(decision).answer.choice == "reject"


def test_the_url_for_the_browser_works_once():
    guard = Guard(1234)
    client = TestClient(Starlette(middleware=[Middleware(BaseHTTPMiddleware, guard)]), follow_redirects=False)
    ticket = guard.one_time_url
    assert guard.token not in ticket
    assert client.get(ticket).headers["location"] == guard.url
    assert client.get(ticket).status_code == 403


def test_every_link_leads_to_a_page_and_long_ones_are_paged(repo, console, web):
    repo.commit(quick.RED)
    with Project.open(repo.root) as project:
        for number in range(50):
            project.store.ledger.append(f"old{number}", RunStarted(method="sketch", goal="Older"))
        project.run("Fix", quick.agent(quick.answering("garbage"), f"seq 30000; {quick.FIX}"))
        project.verify()
    url = console(repo.root)
    waiting, pages = [url], {}
    while waiting:
        if (target := waiting.pop()) not in pages and not re.search(r"/old[1-9]", target):
            answer = web.get(target)
            assert (answer.status_code, len(answer.content) < 100_000) == (200, True), target
            pages[target] = answer.text
            waiting += [
                urljoin(url, html.unescape(link)) for link in re.findall(r'href="(/[^"]*)"', answer.text)
            ]
    assert any("29999\n30000" in text for text in pages.values())
    assert any("/old0?" in text for text in pages.values())
    for path in (
        "/runs/none",
        "/inbox/none",
        "/sketches/none",
        "/runs/old0/revisions/9",
        "/runs/old0/batches/1",
        f"/runs/old0/revisions/{'9' * 5000}",
    ):
        assert web.get(at(url, path)).status_code == 404


def test_a_long_change_cannot_hide_the_suites_from_the_person_who_approves_it(repo, console, web):
    repo.commit(quick.RED | {f"tests/t{n}": "" for n in range(40)})
    with Project.open(repo.root) as project:
        agent = quick.agent("seq 50000 | tee a > z; rm tests/a tests/t*")
        decision = project.run("Fix", agent).details["decision"]
    page = web.get(at(console(repo.root), f"/inbox/{decision}")).text
    assert "<del>right</del>" in page
    assert re.search(r"and \d+ more</div>", page)


def test_a_report_outlasts_its_receipt_and_holds_long_diffs_and_no_key(repo, monkeypatch):
    repo.commit(quick.RED)
    with Project.open(repo.root) as project:
        result = project.run("Fix sk-dummy-0123456789", quick.agent("seq 12000 > z", f"rm z; {quick.FIX}"))
        result.receipt.unlink()
        monkeypatch.setenv("SOME_KEY", "sk-dummy-0123456789")
        page = report(project)
    assert ("<ins>12000<" in page, "The receipt is left out" in page, "sk-dummy" in page) == (
        True,
        True,
        False,
    )


def test_a_report_shows_a_scores_tasks_as_a_table(repo):
    details = {
        "share": {"estimate": 0.5, "low": 0.12, "high": 0.9},
        "tasks": [{"id": "<b>", "correct": True}],
    }
    with Project.open(repo.root) as project:
        journal = project.store.runs.new_journal()
        journal.record(RunStarted(method="evolve-score", goal="Score"))
        journal.record(Result(run=journal.run, verdict="admitted", reason=Reason("a", "A."), details=details))
        page = report(project)
    assert all(part in page for part in ("12% to 90%", "<th>Grade</th>", "<td>&lt;b&gt;</td>"))
