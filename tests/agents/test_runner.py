"""The runner, with shell lines for agents."""

import json

import pytest

from jumar.agents.catalogue import define
from jumar.agents.reading import OutputReader
from jumar.config import Caps
from jumar.runs.budget import Budget, MeteredAgent
from jumar.usage import Usage
from support.agent_calls import FIX, abstains, answering, scripted_acp

RULES = r"""
[agents.own.output]
progress = ["said"]
error = ["error", '^FATAL (.*)']
denied = ["denied"]
input_tokens = ["usage.[fresh, cached]"]
output_tokens = ['^wrote (\S+)']
dollars = ["cost"]
"""


def own(bench, line, more="", **settings):
    return bench.open(f"[agents.own]\nrun = {json.dumps(line)}\n{more}\n{RULES}", name="own", **settings)


def prints(*lines):
    return "; ".join(f"echo '{json.dumps(line) if isinstance(line, dict) else line}'" for line in lines)


def test_a_bare_command_gets_the_prompt_as_it_is_and_what_it_prints_is_no_verdict(bench):
    line = 'cmp - "$JUMAR_PROMPT_FILE" && cp "$JUMAR_PROMPT_FILE" seen; echo {prompt} $JUMAR_ROLE 401 quota'

    called = bench.call(bench.open(command=["sh", "-c", line]), "x" * 300_000)

    assert bench.read(called, "seen") == "x" * 300_000
    assert bench.progress == ["{prompt} repair 401 quota"]


def test_sums_usage_and_shows_progress(bench):
    used = {"usage": {"fresh": 5, "cached": 2}, "cost": 0.25}
    odd = [{"usage": {"fresh": "many", "cached": -1}}, {"usage": 3, "cost": float("nan")}, "{broken"]

    called = bench.call(own(bench, prints({"said": "Reading"}, used, used, "wrote 1.5k", *odd)))

    assert called.usage == Usage(1, 14, 1500, 0.5)
    assert bench.progress == ["Reading"]


@pytest.mark.parametrize(
    ("line", "code"),
    [
        (prints({"said": "Hello"}, {"error": "401"}), "login-failed"),
        (prints("FATAL You have hit your usage limit"), "quota-spent"),
        (prints({"error": "Quota exceeded. Please retry in 12.5s."}), "rate-limited"),
        (prints({"error": "Your quota will reset after 1s.. Retrying after 5285ms..."}), "rate-limited"),
        (prints({"error": "Your quota will reset after 3h0m1s."}), "quota-spent"),
        (prints({"error": "Usage limit. Try again in 2 days 1 minute."}), "quota-spent"),
        (prints({"said": "Hello"}, {"error": "The request timed out"}), "agent-failed"),
        (prints({"error": "No such model"}), "agent-failed"),
        ("echo unknown flag; exit 2", "agent-failed"),
        ("no-such-agent", "missing-program"),
        (prints({"said": "Sorry"}, {"denied": "Edit calc.py"}), "write-denied"),
        (prints(*[{"error": "401"}] * 3) + "; sleep 1000", "login-failed"),
        (prints(*[{"error": "overloaded"}] * 5) + "; sleep 1000", "agent-failed"),
    ],
)
def test_abstains_with_the_cause(bench, line, code):
    assert abstains(bench, own(bench, line)).code == code


@pytest.mark.parametrize(
    "line",
    [
        prints({"error": "401"}, {"said": "The token was renewed"}),
        prints({"said": "Test 401 fails: quota exceeded"}, "401 Unauthorized"),
        prints({"said": "Working"}, *[{"error": "429"}] * 9, {"said": "Back"}),
        prints(*[{"error": "Your quota will reset after 1s."}] * 6, {"said": "Back"}),
        prints({"said": "Another way, then"}, {"denied": "Edit calc.py"}),
        prints({"said": "Working"}, {"error": "overloaded"}) + "; exit 1",
    ],
)
def test_keeps_work_that_no_login_or_quota_stopped(bench, line):
    assert bench.changes(bench.call(own(bench, f"sleep 0.02; {FIX}; {line}"))) == {"calc.py"}


def test_the_tokens_of_an_interrupted_call_are_charged_once(bench, tmp_path):
    used = {"said": "Hello", "usage": {"fresh": 5}, "cost": 0.25}
    line = f"{prints(used)}; test -e half || {{ touch half; {prints({'error': 'quota'})}; }}"
    (tmp_path / "part").mkdir()
    outer = Budget(tmp_path, Caps())
    budget = Budget(tmp_path / "part", Caps(), outer=outer)

    called = bench.call(MeteredAgent(own(bench, line, wait_for_quota=1), budget))
    assert called.usage == budget.usage == Usage(1, 10, 0, 0.5)

    assert abstains(bench, MeteredAgent(own(bench, line), budget)).code == "quota-spent"
    assert Budget(tmp_path, Caps()).usage == budget.usage == Usage(2, 15, 0, 0.75)


def test_claudes_messages_count_until_its_result_counts_subagents_too():
    reader = OutputReader(define("claude", {}).output, str)
    for name in "aab":  # a message comes once for each of its blocks
        usage = {"input_tokens": 5, "cache_read_input_tokens": 2, "output_tokens": 1}
        reader.read(json.dumps({"type": "assistant", "message": {"id": name, "usage": usage}}))
    assert reader.usage == Usage(1, 14, 2)

    each = {"inputTokens": 10, "cacheReadInputTokens": 4, "outputTokens": 3}
    models = {"large": each, "small": each}
    result = {"type": "result", "usage": usage, "total_cost_usd": 0.5}
    reader.read(json.dumps(result | {"modelUsage": {}}))
    assert reader.usage == Usage(1, 7, 1, 0.5)
    reader.read(json.dumps(result | {"modelUsage": models}))
    assert reader.usage == Usage(1, 28, 6, 0.5)


def test_aiders_time_out_is_no_attempt(bench):
    run = "echo 'litellm.Timeout: APITimeoutError - Request timed out.'"

    reason = abstains(bench, bench.open(f'[agents.aider]\nrun = "{run}"', name="aider"))

    assert (reason.code, "timed out" in reason.message) == ("agent-failed", True)


def test_the_agent_has_its_ignored_instructions_and_the_patch_does_not(bench, repo, checkout):
    local = ["CLAUDE.local.md", "lib/AGENTS.md", ".claude/settings.local.json", ".claude/skills/a/SKILL.md"]
    private = [".env", ".claude/worktrees/other/calc.py"]
    repo.commit({".gitignore": "*.md\n.claude/\n.env\n", "lib/a.py": ""})
    repo.write({path: f"{path}\n" for path in local + private})
    bench.tree = checkout.snapshot()

    called = bench.call(bench.open(command=f"cat {' '.join(local + private)} > seen; rm .gitignore"))

    assert bench.read(called, "seen").split() == local
    assert bench.changes(called) == {"seen", ".gitignore"}


def test_a_hang_and_a_crash_are_recorded(bench):
    hung = bench.call(bench.open(command="sleep 1000", timeout=0.2))
    crashed = bench.call(bench.open(command="echo oh; exit 3"))

    assert "limit of 0.2 s" in hung.action.reason
    assert (crashed.action.action, crashed.action.reason) == ("unparsed", "The agent exited with 3. oh")


def test_waits_for_the_quota_and_keeps_the_work_so_far(bench):
    line = f"if test -e half; then {FIX}; else touch half; {prints({'error': 'quota'})}; fi"

    called = bench.call(own(bench, line, wait_for_quota=10))

    assert bench.changes(called) == {"half", "calc.py"}
    assert any("Waiting for the quota" in line for line in bench.progress)
    assert abstains(bench, own(bench, prints({"error": "quota"}), wait_for_quota=0.1)).code == "quota-spent"
    assert abstains(bench, own(bench, prints({"error": "401"}), wait_for_quota=1000)).code == "login-failed"


@pytest.mark.parametrize("wait", [None, 10])
def test_the_next_try_is_told_of_the_unfinished_work_and_may_keep_it(bench, wait):
    told = f"grep -q 'Unfinished work' $JUMAR_PROMPT_FILE && {answering(action='keep')}"
    spent = f"sleep 0.02; touch half; {prints({'error': 'quota'})}"
    agent = own(bench, f"if test -e half; then {told} || touch untold; else {spent}; fi", wait_for_quota=wait)
    if not wait:
        assert abstains(bench, agent).code == "quota-spent"

    called = bench.call(agent)

    assert (called.action.action, called.given, bench.changes(called)) == ("patch", bench.tree, {"half"})


def test_a_bare_command_has_spent_its_quota_only_if_it_fails_and_changes_nothing(bench):
    spent = "echo You have hit your usage limit; exit 1"
    assert abstains(bench, bench.open(command=spent)).code == "quota-spent"
    assert bench.changes(bench.call(bench.open(command=f"sleep 0.02; {FIX}; {spent}"))) == {"calc.py"}


def test_temp_files_of_a_try_that_was_cut_short_stay_out_too(bench):
    spent = prints({"error": "quota"})
    line = f"if test -e half; then {FIX}; else touch half new.log; {spent}; {spent}; sleep 60; fi"

    called = bench.call(own(bench, line, "temp_files = ['*.log']", wait_for_quota=10))

    assert bench.changes(called) == {"half", "calc.py"}


def test_only_new_temp_files_stay_out_of_the_patch(bench, repo, checkout):
    repo.commit({"old.log": "kept\n"})
    bench.tree = checkout.snapshot()

    called = bench.call(own(bench, "echo x | tee old.log new.log new.py", "temp_files = ['*.log']"))

    assert bench.changes(called) == {"old.log", "new.py"}


def test_fills_in_placeholders_once_and_adds_the_model_and_arguments(bench):
    run = ["sh", "-c", 'printf "%s\\n" "$@" > seen', "-", "--file={focus}", "{prompt}"]
    agent = own(bench, run, "model = 'big'\nmodel_flag = '-m'\nargs = ['a b']")

    short = bench.read(
        bench.call(agent, "{scratch} \0$HOME", focus=["calc.py", "gone", "test_calc.py"]), "seen"
    )
    long = bench.read(bench.call(agent, "é" * 70_000, focus=[]), "seen")

    assert short.startswith("--file=calc.py\n--file=test_calc.py\n{scratch} $HOME\n")
    assert short.endswith("\n-m\nbig\na b\n")
    assert long.startswith("Your task is in the file /")


def test_gets_its_own_keys_and_folders(bench, monkeypatch, tmp_path):
    monkeypatch.setenv("OWN_HOME", str(tmp_path / "own"))
    monkeypatch.setenv("OWN_KEY", "own-key-value")
    monkeypatch.setenv("OTHER_KEY", "other-key-value")
    more = "pass_env = ['OWN_*']\nwritable = ['${OWN_HOME:-~/.own}/']"

    called = bench.call(own(bench, 'echo $OWN_KEY $OTHER_KEY | tee "$OWN_HOME/seen"', more))

    assert (tmp_path / "own/seen").read_text() == "own-key-value\n"
    assert bench.transcript(called) == "[redacted]\n"


class TestAcp:
    TOKENS = {"totalTokens": 9, "cachedReadTokens": 3, "outputTokens": 2}

    @pytest.fixture(autouse=True)
    def sdk(self):
        pytest.importorskip("acp")

    @pytest.mark.parametrize(
        ("report", "tokens"),
        [
            ({"result": {"usage": TOKENS | {"inputTokens": 4}}}, (7, 2)),
            ({"update": {"cumulativeUsage": TOKENS | {"inputTokens": 7}}}, (7, 2)),
            ({"update": {"cumulativeUsage": {"totalTokens": 9}}}, (9, 0)),
            ({"result": {"usage": {"totalTokens": "many"}}}, (0, 0)),
            ({}, (0, 0)),
        ],
        ids=["acp-1.1", "acp-1.2", "total-only", "malformed", "none"],
    )
    def test_reports_usage_and_progress(self, bench, report, tokens):
        name = scripted_acp(f"echo A 401 quota; {answering(action='keep')}", **report)
        called = bench.call(bench.open(name=name), "x" * 500_000)

        assert called.usage == Usage(1, *tokens, 0.25)
        assert bench.progress == ["shell", "A 401 quota"]

    @pytest.mark.parametrize(
        ("name", "code", "words"),
        [
            (scripted_acp("echo Authentication required; false"), "login-failed", "Authentication required"),
            (scripted_acp("echo Usage limit reached; false"), "quota-spent", "Usage limit"),
            ("acp:sh -c 'echo No such flag >&2'", "agent-failed", "No such flag"),
            ("acp:no-such-agent", "missing-program", "no-such-agent"),
        ],
        ids=["login", "quota", "no-acp", "missing"],
    )
    def test_abstains_with_the_cause(self, bench, name, code, words):
        reason = abstains(bench, bench.open(name=name))

        assert reason.code == code
        assert words in reason.message

    def test_a_hang_ends_at_the_limit(self, bench):
        called = bench.call(bench.open(name="acp:sleep 1000", timeout=0.3), "x" * 500_000)

        assert (called.action.action, called.crashed) == ("unparsed", True)

    def test_work_before_a_spent_quota_is_kept_for_any_agent_that_goes_on(self, bench):
        abstains(bench, bench.open(name=scripted_acp(f"{FIX}; echo Usage limit reached; false")))

        assert bench.changes(bench.call(bench.open(command="touch more"))) == {"calc.py", "more"}

    def test_work_before_a_crash_is_kept(self, bench):
        called = bench.call(bench.open(name=scripted_acp(f"{FIX}; echo Overloaded; false")))

        assert (bench.changes(called), called.crashed) == ({"calc.py"}, True)
