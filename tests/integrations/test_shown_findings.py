"""Findings in `verify`, the stop hook, MCP and the Action."""

import json
import subprocess
import sys

import pytest

from jumar import Project
from jumar.console.report import report
from jumar.integrations.hooks import answer
from jumar.integrations.settings import HOSTS, SettingsFile
from support.quick import CONFIG, LIBRARY, WITHOUT_REFUND
from support.repos import JUMAR

EDITED_TEST = {"tests/b": "new\n", "src/b": "new\n"}
GONE = "refund is gone, and was public."


@pytest.fixture
def repo(repo, monkeypatch):
    monkeypatch.delenv("JUMAR_FINDINGS_SECONDS")
    repo.commit(LIBRARY | {"jumar.toml": f'{CONFIG}[run]\nlook_for = ["api-removed"]\n'})
    return repo


def hook(repo, moment, active=False, **options):
    given = {"cwd": str(repo.root), "session_id": "one", "stop_hook_active": active}
    return answer(moment, json.dumps(given).encode(), **options)


def approve(repo, kind):
    with Project.open(repo.root) as project:
        [decision] = project.inbox()
        assert decision.raised.kind == kind
        project.decide(decision.id, "approve")


def test_verify_shows_findings_while_a_suite_change_waits_and_one_name_approves_both(repo):
    repo.write(WITHOUT_REFUND | EDITED_TEST)
    waiting = repo.jumar("verify", "--hold", "default", "--json")
    assert (waiting.code, waiting.outcome) == (3, ("escalated", "suite-change"))
    [finding] = waiting.json["findings"]
    assert list(finding) == ["code", "path", "line", "message", "holds", "example"]
    approved = repo.jumar("verify", "--hold", "default", "--approved-by", "Reviewer")
    assert approved.code == 0
    assert "Reviewer approved the change to the suite, and Reviewer approved the change with" in approved.out
    assert f"approved  refund\n            {GONE}" in approved.out


def test_the_inbox_and_the_report_show_a_finding_and_status_loads_no_parser(repo):
    repo.write(WITHOUT_REFUND)
    with Project.open(repo.root) as project:
        project.verify(hold=["default"])
        assert GONE in report(project)
    shown = repo.jumar("inbox").out
    assert f"HOLDS  refund\n         {GONE}\n         price.py:2  [api-removed]" in shown
    assert "revise" not in shown
    command = [sys.executable, "-X", "importtime", JUMAR, "status"]
    status = subprocess.run(command, cwd=repo.root, capture_output=True, text=True)
    assert GONE in status.stdout
    assert "jumar.findings.finding" in status.stderr
    assert [name for name in ("jumar.findings.search", "tree_sitter") if name in status.stderr] == []


def test_an_unknown_code_is_bad_usage_but_never_blocks_an_agent(repo):
    ran = repo.jumar("verify", "--hold", "gone", "--json")
    assert (ran.code, ran.json["findings"], "api-removed" in ran.err) == (2, [], True)
    repo.write(WITHOUT_REFUND)
    for flag in ("--hold=gone", "--findings-seconds=soon"):
        ran = repo.jumar("hook", "stop", flag, stdin="{}")
        assert (ran.code, list(ran.json)) == (0, ["systemMessage"])
        assert "nothing was checked" in ran.out


def test_the_stop_hook_shows_a_finding_without_blocking(repo):
    repo.write(WITHOUT_REFUND)
    reply = hook(repo, "stop")
    assert list(reply) == ["systemMessage"]
    assert f"price.py:2 [api-removed, note] {GONE}" in reply["systemMessage"]


def test_the_stop_hook_blocks_once_on_a_finding_that_an_approved_suite_change_does_not_clear(repo):
    def stop(active=False):
        return hook(repo, "stop", active, hold=["default"])

    hook(repo, "start")
    repo.write(WITHOUT_REFUND | EDITED_TEST)
    told = stop()["reason"]
    assert ("suite was weakened" in told, GONE in told, "Put it back" in told) == (True, True, True)
    assert "yours to decide" in stop(active=True)["systemMessage"]
    approve(repo, "suite-change")
    assert "1 finding holds" in stop()["systemMessage"]
    approve(repo, "finding")
    repo.write({"notes": "More work.\n"})
    assert "Every check passes" in stop()["systemMessage"]


def test_a_hook_with_flags_is_still_known_as_jumars(repo):
    SettingsFile.read(repo.root, host := HOSTS["claude"]).install("jumar")
    repo.write({host.file: repo.read(host.file).replace("hook stop", "hook stop --hold default,weak-test")})
    assert SettingsFile.read(repo.root, host).installed


def test_the_mcp_tool_returns_findings_and_takes_the_options(repo):
    pytest.importorskip("mcp")
    from jumar.integrations.mcp_server import _Tools

    repo.write(WITHOUT_REFUND)
    result = _Tools(repo.root).verify(hold=["api-removed"])
    assert (result["verdict"], result["findings"][0]["message"], result["effects"]) == ("escalated", GONE, [])
