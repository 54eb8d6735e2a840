"""The sketch commands, driven as a script would drive them."""

import json
from xml.etree import ElementTree

from support.repos import Repo
from support.sketches import CAP, MEMBER, PLAIN, TEXT, FeesProject, case_file, code, knowing, scripted, text


def test_a_counterexample_goes_through_the_inbox_into_a_fresh_clone(tmp_path):
    repo = FeesProject.create(tmp_path / "shop").repo
    cases = case_file(tmp_path / "cases.jsonl", PLAIN, MEMBER)
    advance = ("sketch", "advance", "fees", "--json")

    first = repo.jumar(*advance, "--cases", cases, "--agent-command", scripted(knowing("member")))
    assert (first.code, first.outcome) == (3, ("escalated", "needs-decision"))
    (failure,) = repo.jumar("inbox", "--json").json
    assert (failure["kind"], failure["case"]["id"], failure["observed"]) == (
        "failure",
        "member-1",
        {"fee": 2},
    )
    assert "general rule" in repo.jumar("decide", failure["id"], "counterexample").err
    assert repo.jumar("decide", failure["id"], "counterexample", "--text", "Free.", "--by", "Owner").code == 0

    change = repo.jumar(*advance).json  # the open run remembers its cases and its agent
    assert "+- Members pay nothing." in repo.jumar("inbox").out
    assert not repo.git("status", "--porcelain")
    repo.jumar("decide", change["decision"], "approve")
    repo.jumar("decide", repo.jumar("resume", "--json").json["decision"], "pass")
    done = repo.jumar(*advance, "--cases", cases)
    assert (done.code, done.json["run"], done.json["revisions"]) == (0, first.json["run"], 1)
    assert (repo.read(TEXT), repo.read("fees.py")) == (text("member"), code("member"))
    assert repo.jumar("receipt", "verify", done.json["receipt"]).code == 0
    assert "learns from member-1" in repo.jumar("log").out

    repo.commit()
    repo.git("clone", "-q", ".", tmp_path / "clone")
    clone = Repo(tmp_path / "clone")
    gate = clone.jumar("sketch", "gate", "fees", "--json")
    assert (gate.code, gate.json["passed"], gate.json["total"]) == (0, 2, 2)
    assert "from member-1, approved by Owner" in clone.jumar("sketch", "why", "fees", "pay nothing").out
    clone.write({"fees.py": code()})
    verified = clone.jumar("verify", "--json")
    assert verified.code == 1
    assert "member-1" in verified.json["reason"]["message"]


def test_the_gate_reports_a_file_of_cases_as_json_and_junit(tmp_path):
    repo = FeesProject.create(tmp_path / "shop").repo
    hostile = CAP | {"id": 'a<b>&"\x1b[31m'}
    cases = case_file(tmp_path / "cases.jsonl", PLAIN, hostile)
    ran = repo.jumar("sketch", "gate", "fees", "--cases", cases, "--json", "--junit", "out/gate.xml")
    assert (ran.code, ran.json["passed"], ran.json["total"]) == (1, 1, 2)
    assert ran.json["cases"][1]["problems"] == ["fee: expected 50, got 180.0"]
    suite = ElementTree.parse(repo.root / "out/gate.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("failures")) == ("2", "1")
    assert [case.get("name") for case in suite if case.find("failure") is not None] == ['a<b>&"']

    assert repo.jumar("sketch", "gate", "fees", "--junit", "fees.py/gate.xml").code == 2

    cases.write_text(json.dumps(PLAIN) + "\n{oops\n")
    bad = repo.jumar("sketch", "gate", "fees", "--cases", cases)
    assert bad.code == 2
    assert "cases.jsonl:2" in bad.err


def test_init_starts_a_sketch_and_never_overwrites_one(repo):
    assert repo.jumar("sketch", "init", "late-fees").code == 0
    assert 'entry = "late_fees:late_fees"' in repo.read("sketches/late-fees/sketch.toml")
    repo.write({"sketches/late-fees/SKETCH.md": "Mine"})
    assert repo.jumar("sketch", "init", "late-fees").code == 2
    assert repo.read("sketches/late-fees/SKETCH.md") == "Mine"
    assert repo.jumar("sketch", "init", "../outside").code == 2


def test_ten_cycles_take_at_most_25_commands(tmp_path):
    repo, commands = FeesProject.create(tmp_path / "shop").repo, []
    free = [
        {"id": f"free-{n}", "input": {"amount": n, "member": False}, "expected": {"fee": 0}}
        for n in range(1, 11)
    ]
    cases = case_file(tmp_path / "cases.jsonl", PLAIN, *free)
    # Its first and its third call write the rule with wrong code, so two cycles need a repair.
    developer = f"""rule=$(sed -n 's/^A person has approved a new rule: //p')
    grep -qF "$rule" {TEXT} || echo "- $rule" >> {TEXT}
    free=$(grep -c Parcel {TEXT}); case $JUMAR_REVISION in 1) free=0;; 3) free=unknown;; esac
    echo "def fee(amount, member): return {{'fee': (amount > $free) * amount / 50}}" > fees.py"""

    def jumar(*arguments):
        commands.append(arguments)
        return repo.jumar(*arguments, "--json").json

    result = jumar("sketch", "advance", "fees", "--cases", cases, "--agent-command", developer)
    while result["verdict"] == "escalated" and len(commands) <= 25:
        if (waiting := result["waiting"])["kind"] == "failure":
            rule = f"Parcel class {waiting['case']['input']['amount']} is free."
            result = jumar("decide", waiting["id"], "counterexample", "--text", rule, "--resume")
        else:
            assert waiting["outputs"][0]["output"] == {"fee": 0}  # the review is shown with the wording
            result = jumar("accept", "--by", "Owner")
    assert (result["verdict"], len(result["counterexamples"]), len(commands)) == ("admitted", 10, 21)
    made = [
        (each["choice"], each["by"])
        for each in repo.jumar("log", "--json").json
        if each["type"] == "decision.made"
    ]
    assert made.count(("approve", "Owner")) == made.count(("pass", "Owner")) == 10
