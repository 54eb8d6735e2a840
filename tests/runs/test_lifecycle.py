"""What the lifecycle promises, for every method, through the installed command."""

import sqlite3
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import pytest

from jumar import Project, verify_receipt
from support import evolution, quick, sketches, studies
from support.model_server import ModelServer
from support.repos import Repo

KEY = "sk-dummy-0123456789"
QUESTION = quick.answering('{"action": "escalate", "reason": "Which way?"}')


@dataclass
class Scenario:
    """A repository, and the command that starts a run of one method there. The run needs several calls."""

    repo: Repo
    command: list

    def start(self, *flags, **options):
        return self.repo.jumar(*self.command, *flags, "--json", **options)

    def resume(self, *flags, **options):
        return self.repo.jumar("resume", *flags, "--json", **options)

    def configure(self, lines):
        earlier = self.repo.read("jumar.toml") if (self.repo.root / "jumar.toml").exists() else ""
        self.repo.commit({"jumar.toml": f"{earlier}\n{lines}\n"})

    def stored(self):
        return b"".join(path.read_bytes() for path in self.store.rglob("*") if path.is_file())

    def edit_ledger(self, event, old, new):
        with closing(sqlite3.connect(self.store / "ledger.sqlite")) as database, database:
            sql = "UPDATE events SET body = replace(body, ?1, ?2) WHERE type = ?3 AND instr(body, ?1)"
            assert database.execute(sql, [old, new, event]).rowcount

    @property
    def store(self):
        return self.repo.root / ".git" / "jumar"


@pytest.fixture
def solver():
    with ModelServer(evolution.solver) as server:
        yield server


@pytest.fixture
def repair(repo):
    repo.commit(quick.RED)
    return Scenario(repo, ["run", "Fix"])


@pytest.fixture
def sketch(tmp_path):
    fees = sketches.FeesProject.create(tmp_path / "fees", {})
    fees.repo.commit({"fees.py": None})
    return Scenario(fees.repo, ["sketch", "advance", "fees"])


@pytest.fixture
def evolve(repo, solver):
    evolution.stream(repo.root, 2)
    repo.commit()
    tasks = ["--domain", "sql", "--tasks", "tasks.jsonl", "--option", "database=shop.sqlite", "--unconfined"]
    search = ["--branches", 1, "--rounds", 3, "--workers", 1, "--no-round-trip"]
    return Scenario(
        repo, ["evolve", "run", *tasks, *search, "--solver", "scripted", "--solver-url", solver.url]
    )


@pytest.fixture
def study(repo):
    studies.task_file(repo.root)
    repo.commit()
    return Scenario(repo, ["study", "revisions", "--tasks", "tasks.jsonl", "--jobs", 1])


@pytest.fixture(params=["repair", "sketch", "evolve", "study"])
def scenario(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def agent_model():
    with ModelServer("I cannot say.") as server:
        yield server


def stop_at_the_agent(scenario, *flags, **options):
    ran = scenario.start("--agent-command", "no-such-program", *flags, **options)
    assert ran.outcome == ("abstained", "missing-program")
    return ran


def test_a_run_whose_ledger_was_edited_does_not_go_on(scenario):
    stop_at_the_agent(scenario)
    scenario.edit_ledger("run.started", "no-such-program", "true")
    assert scenario.resume().outcome == ("rejected", "ledger-tampered")


def test_a_harness_that_was_edited_in_the_ledger_is_neither_signed_nor_handed_out(evolve):
    proposer = f"cat > harness.py <<'END'\n{evolution.CAREFUL}END"
    judge = quick.answering('{"action": "choose", "candidate": "h1", "reason": "careful"}')
    agent = f'if [ "$JUMAR_ROLE" = judge ]; then {judge}; else {proposer}\nfi'
    assert evolve.start("--agent-command", agent).outcome == ("admitted", "harness-evolved")
    receipts = set(evolve.store.rglob("receipt-*"))
    evolve.edit_ledger("evolve.began", "def solve", "import os; def solve")
    for command in (["rollback", "--to", "h0"], ["control"], ["resume"], ["export", "--harness", "h0"]):
        ran = evolve.repo.jumar("evolve", *command)
        assert (ran.code, ran.out, "was edited" in ran.err) == (1, "", True)
    assert set(evolve.store.rglob("receipt-*")) == receipts


def test_a_decision_that_was_edited_in_the_ledger_admits_no_later_verify(repair):
    repair.repo.write({"tests/a": None})
    decision = repair.repo.jumar("verify", "--json").json["decision"]
    repair.repo.jumar("decide", decision, "reject")
    repair.edit_ledger("decision.made", "reject", "approve")
    assert repair.repo.jumar("verify", "--json").outcome == ("rejected", "ledger-tampered")


def test_a_case_that_was_dismissed_by_an_edit_of_the_ledger_makes_no_sketch_green(tmp_path):
    fees = sketches.FeesProject.create(tmp_path / "fees")
    defect = sketches.Agreeable({"failure": [sketches.Answer("defect", "Tester")]})
    assert fees.advance([sketches.MEMBER], {"fees.py": sketches.code("member")}, person=defect).final
    fees.repo.write({"fees.py": sketches.code()})
    scenario = Scenario(fees.repo, ["sketch", "advance", "fees"])
    scenario.edit_ledger("sketch.settled", '"defect"', '"dismiss"')
    cases = sketches.case_file(tmp_path / "cases.jsonl", sketches.MEMBER)
    assert scenario.start("--cases", cases).outcome == ("escalated", "needs-decision")  # the files decide


def test_a_raised_case_that_was_dismissed_by_an_edit_of_the_ledger_makes_no_sketch_green(tmp_path):
    fees = sketches.FeesProject.create(tmp_path / "fees")
    case = ["--input", '{"amount": 100, "member": true}', "--expected", '{"fee": 0}']
    decision = fees.repo.jumar("sketch", "add", "fees", *case, "--json").json["decision"]
    fees.repo.jumar("decide", decision, "defect")
    scenario = Scenario(fees.repo, ["sketch", "advance", "fees"])
    scenario.edit_ledger("decision.made", '"defect"', '"dismiss"')
    assert scenario.start().outcome == ("rejected", "ledger-tampered")


def test_a_study_does_not_build_on_one_that_was_edited_in_the_ledger(study):
    assert study.start("--agent-command", studies.FIX, "--revisions", 1).code == 0
    study.edit_ledger("study.measured", '"right":true', '"right":false')
    assert study.repo.jumar("study", "verifiers", "--json").outcome == ("rejected", "ledger-tampered")


def test_apply_believes_the_receipt_and_not_the_ledger(repair):
    rejected = repair.start("--agent-command", "echo half > src/a", "--max-revisions", 1).json
    admitted = repair.start("--agent-command", quick.FIX).json
    Path(rejected["receipt"]).write_bytes(Path(admitted["receipt"]).read_bytes())
    assert repair.repo.jumar("apply", rejected["run"], "--json").outcome == ("rejected", "ledger-tampered")
    repair.edit_ledger("run.ended", admitted["tree"], rejected["tree"])
    assert repair.repo.jumar("apply", admitted["run"], "--json").outcome == ("rejected", "ledger-tampered")
    assert repair.repo.read("src/a") == "wrong\n"


def test_a_secret_in_the_cause_of_a_halt_is_neither_printed_nor_stored(scenario):
    ran = scenario.start("--agent-command", f"{KEY}-program", env={"SOME_API_KEY": KEY})
    assert (ran.outcome[0], "[redacted]" in ran.json["reason"]["message"]) == ("abstained", True)
    assert KEY not in ran.out + ran.err
    assert KEY.encode() not in scenario.stored()
    assert not ran.json["receipt"] or KEY not in str(verify_receipt(ran.json["receipt"]).predicate)


@pytest.mark.parametrize("body", [f"raise RuntimeError('{KEY}')", f"return {{'fee': '{KEY}'}}"])
def test_a_secret_that_a_projection_gives_away_is_neither_printed_nor_stored(tmp_path, body):
    fees = sketches.FeesProject.create(tmp_path / "fees", {"fees.py": f"def fee(amount, member): {body}"})
    cases, env = sketches.case_file(tmp_path / "cases.jsonl", sketches.PLAIN), {"SOME_API_KEY": KEY}
    commands = [["sketch", verb, "fees", "--cases", cases] for verb in ("advance", "gate")] + [
        ["inbox"],
        ["log"],
    ]
    printed = [fees.repo.jumar(*command, "--json", env=env) for command in commands]
    assert {("[redacted]" in ran.out, KEY in ran.out + ran.err) for ran in printed} == {(True, False)}


@pytest.mark.parametrize("later", [{}, {"DB_PASSWORD": "another-value"}])
def test_a_resume_never_runs_a_check_with_another_value_of_a_secret_in_it(repair, later):
    first, check = {"DB_PASSWORD": "postgres"}, "! grep -q postgres db"
    repair.repo.commit({"db": "uses postgres"})
    stop_at_the_agent(repair, "--check", check, "--max-revisions", 1, env=first)
    refused = repair.resume("--agent-command", "touch other", env=later)
    assert refused.outcome == ("abstained", "secret-changed")
    assert "$DB_PASSWORD" in refused.json["reason"]["message"]
    assert repair.resume("--agent-command", "touch other", env=first).outcome == ("rejected", "budget-spent")


def test_a_key_that_was_for_the_url_in_the_environment_goes_to_no_other(repair, agent_model):
    repair.configure('[agent]\nmodel = "a"\nkey_env = "KEY_FOR_A"')
    repair.start(
        "--base-url", agent_model.url, env={"KEY_FOR_A": KEY, "OPENAI_BASE_URL": "http://127.0.0.1:1/v1"}
    )
    assert agent_model.calls
    assert KEY not in str([call.headers for call in agent_model.calls])


@pytest.mark.parametrize("variable", ["KEY_FOR_A", "OPENAI_API_KEY"])
def test_another_endpoint_does_not_get_the_configured_key(scenario, agent_model, variable):
    scenario.configure(f'[agent]\nmodel = "a"\nbase_url = "http://127.0.0.1:1/v1"\nkey_env = "{variable}"')
    scenario.start("--base-url", agent_model.url, env={variable: KEY})
    assert agent_model.calls
    assert KEY not in str([call.headers for call in agent_model.calls])


@pytest.mark.parametrize("method", ["repair", "sketch", "evolve"])
def test_the_agent_given_to_resume_stays_for_the_rest_of_the_run(request, method):
    scenario = request.getfixturevalue(method)
    stop_at_the_agent(scenario)
    calls = scenario.resume("--agent-command", f"echo good; {QUESTION}", "--max-calls", 3).json["usage"][
        "calls"
    ]
    for decision in scenario.repo.jumar("inbox", "--json").json:
        scenario.repo.jumar("decide", decision["id"], "answer", "--text", "This way")
    later = scenario.resume("--max-calls", 50)
    assert later.outcome[1] != "missing-program"
    assert later.json["usage"]["calls"] > calls


def test_a_study_keeps_its_agent_and_records_no_other(study):
    stop_at_the_agent(study)
    assert study.resume("--agent-command", "true").outcome == (None, "cannot-resume")
    assert study.resume().outcome == ("abstained", "missing-program")


def test_a_bare_resume_prefers_the_run_that_waits_to_a_later_verify(scenario):
    waiting = stop_at_the_agent(scenario).json["run"]
    assert scenario.repo.jumar("verify", "--check", "true", "--json").json["run"] != waiting
    assert scenario.resume().json["run"] == waiting


def test_a_bare_resume_prefers_a_run_that_can_go_on_even_after_a_move(repair, tmp_path):
    waiting = repair.start("--agent-command", quick.script(QUESTION, quick.FIX)).json
    repair.repo.jumar("decide", waiting["decision"], "answer", "--text", "This way")
    repair.repo.write({"tests/a": None})
    assert repair.repo.jumar("verify").code == 3
    moved = Repo(repair.repo.root.rename(tmp_path / "moved")).jumar("resume", "--json")
    assert (moved.json["run"], moved.json["verdict"]) == (waiting["run"], "admitted")


def test_a_bare_resume_leaves_a_run_that_abstained_and_was_given_again(repair):
    stop_at_the_agent(repair)
    second = repair.start("--agent-command", quick.FIX).json["run"]
    assert repair.resume("--apply").json["run"] == second
    assert repair.repo.read("src/a") == "right\n"


def test_a_bare_resume_takes_no_verify_that_a_later_one_has_replaced(repair):
    repair.repo.write({"tests/a": None})
    assert repair.repo.jumar("verify").code == 3
    repair.repo.write(quick.GREEN)
    latest = repair.repo.jumar("verify", "--json").json["run"]
    assert repair.resume().json["run"] == latest


def test_on_end_runs_once_for_each_session_and_never_for_verify(scenario, tmp_path):
    scenario.configure(f"[run]\non_end = 'echo $JUMAR_RUN $JUMAR_VERDICT >> {tmp_path}/ended'")
    run = stop_at_the_agent(scenario).json["run"]
    scenario.repo.jumar("verify", "--check", "true")
    scenario.resume()
    assert (tmp_path / "ended").read_text() == f"{run} abstained\n" * 2


def test_on_end_is_read_anew_for_each_session(repair, tmp_path):
    repair.configure(f"[run]\non_end = 'echo first >> {tmp_path}/ended'")
    stop_at_the_agent(repair)
    repair.repo.write({"jumar.toml": repair.repo.read("jumar.toml").replace("first", "second")})
    repair.resume()
    assert (tmp_path / "ended").read_text().split() == ["first", "second"]


def test_on_end_may_be_given_to_one_run(repair, tmp_path):
    with Project.open(repair.repo.root) as project:
        project.run(
            "Fix", quick.agent(QUESTION, quick.FIX), on_end=f"echo $JUMAR_VERDICT >> {tmp_path}/ended"
        )
        project.decide(project.inbox()[0].id, "answer", text="This way")
        project.resume()
    assert (tmp_path / "ended").read_text().split() == ["escalated", "admitted"]


def test_a_cap_on_tokens_stops_the_calls(scenario, agent_model):
    ran = scenario.start("--model", "scripted", "--base-url", agent_model.url, "--max-tokens", 1)
    assert ran.outcome in (("abstained", "cap-reached"), ("rejected", "budget-spent"))
    assert "1 token" in ran.json["reason"]["message"]
    assert ran.json.get("revisions", 1) == 1


def test_a_cap_on_time_stops_the_calls(scenario):
    ran = scenario.start("--agent-command", "true", "--max-seconds", "0.000001")
    assert ran.outcome in (("abstained", "cap-reached"), ("rejected", "budget-spent"))
    assert ran.json["usage"]["calls"] == 0


def test_a_sketch_obeys_the_caps_of_the_config_until_a_flag_raises_them(sketch):
    sketch.configure("[run]\nmax_seconds = 0.000001")
    developer = sketches.scripted({"fees.py": sketches.code()})
    assert sketch.start("--agent-command", developer).outcome == ("abstained", "cap-reached")
    assert sketch.resume("--max-seconds", 1000).outcome == ("admitted", "green")


def test_a_fault_of_the_agent_in_mid_run_buys_no_more_revisions(repair, tmp_path):
    output = '[agents.flaky.output]\nerror = ["^ERROR (.*)"]'
    repair.configure(f'[agents.flaky]\nrun = "sh {tmp_path}/agent.sh"\n{output}')
    (tmp_path / "agent.sh").write_text(
        quick.script(quick.BREAK, quick.BREAK, "echo ERROR overloaded; exit 1")
    )
    stopped = repair.start("--agent", "flaky", "--max-revisions", 3)
    assert (*stopped.outcome, stopped.json["revisions"]) == ("abstained", "agent-failed", 2)
    ran = repair.resume("--agent-command", quick.BREAK)
    assert (*ran.outcome, ran.json["revisions"]) == ("rejected", "budget-spent", 3)
