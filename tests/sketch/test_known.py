"""The known cases beside the archive, and the rulings that change them."""

import json
import random
import shutil
from pathlib import Path

import pytest

from jumar.config import Caps
from jumar.errors import UsageError
from jumar.project import Project
from jumar.sketch import Answer, Case, advance, propose, why, withdraw
from jumar.sketch.cases.case import FieldComparison
from jumar.sketch.decisions.rulings import retire
from jumar.sketch.events import ApprovedInAdvance, CycleClosed, Settled
from jumar.sketch.spec.archive import Approval, Archive
from jumar.sketch.spec.clauses import adds_only
from jumar.sketch.spec.known import EnforcedCases, Known, parse_known, passing_files
from support.repos import Repo
from support.sketches import (
    CAP,
    MEMBER,
    PLAIN,
    SETTINGS,
    TEXT,
    Agreeable,
    FeesProject,
    case_file,
    code,
    knowing,
    text,
)

PAYING = {"id": "MARK-paying", "input": {"amount": 7150, "member": True}, "expected": {"fee": 143}}
GREEDY = {"fees.py": "def fee(amount, member):\n    return {'fee': 0}\n", TEXT: text("member")}


def ruling(*choices):
    return Agreeable({"failure": [choice and Answer(choice, "Tester", "A reason.") for choice in choices]})


def enforced(fees):
    return sorted(case.id for case in fees.sketch.enforced.values())


def waiting(fees):
    return [each.raised.details.get("case", {}).get("id", each.raised.kind) for each in fees.project.inbox()]


def test_two_clones_merge_what_they_know_and_no_edit_of_it_is_admitted(fees, tmp_path):
    fees.repo.git("clone", "-q", ".", tmp_path / "clone")
    fees.advance([PLAIN, MEMBER], {"fees.py": code("member")}, person=ruling("defect"))
    fees.repo.commit({"mine.py": ""})
    with Project.open(tmp_path / "clone") as project:
        clone = FeesProject(Repo(tmp_path / "clone"), project)
        clone.advance([PLAIN, CAP], person=ruling("dismiss"))
        clone.repo.commit()
        clone.repo.git("pull", "-q", "--no-rebase", "--no-edit")
        (dismissed,) = clone.sketch.known.having("dismissed")
        assert (dismissed.file.approved.by, dismissed.file.approved.why) == ("Tester", "A reason.")
        assert why(clone.context, "fees", "cap-1")["rulings"][0]["approved"]["why"] == "A reason."
        assert enforced(clone) == ["member-1", "plain"]

        (path,) = (path for path in clone.sketch.inside("known") if "defect" in path)
        forged = clone.sketch.known.ruling("dismissed", Case(**MEMBER), Approval(by="An agent")).serialised()
        overruling = {"status": "passing", "overrules": [Path(path).stem], "cases": []}
        for files, outcome in [
            ({"fees.py": code()}, "rejected"),
            ({"fees.py": code(), path: None}, "rejected"),
            ({"fees.py": code(), "sketches/fees/known/new.json": forged.decode()}, "escalated"),
            ({path: None}, "escalated"),
            ({"sketches/fees/known/new.json": json.dumps(overruling)}, "escalated"),
            ({"sketches/fees/helpers.json": '{"files": ["mine.py"]}'}, "rejected"),
        ]:
            clone.repo.write(files)
            assert project.verify().verdict == outcome, files
            clone.repo.git("checkout", ".")
            clone.repo.git("clean", "-fdq")
    fees.repo.git("pull", "-q", tmp_path / "clone")
    assert fees.advance([CAP], person=ruling(None)).details["set_aside"] == ["cap-1"]


def test_the_first_cases_of_a_sketch_are_enforced_in_the_change_that_adds_them(fees):
    (file,) = passing_files([Case(**MEMBER)])
    fees.repo.write({"sketches/fees/known/first.json": file.serialised().decode()})
    result = fees.project.verify(checks=["true"])
    assert (result.verdict, "member-1" in result.reason.message) == ("rejected", True)


def test_a_person_approves_the_wording_and_the_review_at_once_unless_an_output_changes(fees):
    def at_once():
        return Agreeable({"sketch-change": [Answer("approve", "Tester", with_review=True)]})

    person = at_once()
    assert fees.advance([MEMBER], knowing("member"), person=person).verdict == "admitted"
    assert person.kinds == ["failure", "sketch-change"]
    person, more = at_once(), code("member", "cap").replace("50}", "50, 'note': 'capped'}")
    assert fees.advance([CAP], {TEXT: text("member", "cap")}, {"fees.py": more}, person=person).final
    assert person.kinds == ["failure", "sketch-change", "review"]


def test_a_broken_passing_case_reaches_the_developer_only_as_a_defect(fees):
    person = ruling("counterexample", "defect")
    result = fees.advance([PLAIN | {"id": "MARK"}, MEMBER], GREEDY, {}, knowing("member"), person=person)
    assert (result.verdict, person.kinds) == ("admitted", ["failure", "sketch-change", "failure", "review"])
    assert person.seen[1].raised.details["breaks"] == ["MARK"]
    assert "fails 1 other case" in fees.prompt(result, 2)
    assert ["MARK" in fees.prompt(result, call) for call in (1, 2, 3)] == [False, False, True]


def test_known_cases_that_already_fail_each_get_a_cycle(fees):
    assert fees.advance([PLAIN, PAYING]).final
    fees.repo.write({"fees.py": GREEDY["fees.py"]})
    result = fees.advance(None, {"fees.py": code("member")}, person=ruling("defect", None))
    assert (result.details["defects"], result.details["revisions"]) == (["plain"], 1)
    assert result.reason.message.startswith("Case MARK-paying fails")


def test_a_dismissal_that_the_first_release_kept_in_the_ledger_is_filed(fees):
    result = fees.advance([MEMBER], person=ruling(None))
    fees.project.decide(result.details["decision"], "dismiss", text="Not ours.", by="Owner")
    journal, case = fees.project.store.runs.journal(result.run), Case(**MEMBER)
    about = {"wording": fees.sketch.spec_hash, **fees.context.history("fees").about}
    journal.record(Settled(claim=case.claim, case=case, choice="dismiss", **about))
    journal.record(CycleClosed(number=1, why="dismissed"))
    assert fees.advance(None, person=ruling(None)).details["set_aside"] == ["member-1"]
    (dismissed,) = fees.sketch.known.having("dismissed")
    assert (dismissed.file.approved.by, dismissed.file.approved.why) == ("Owner", "Not ours.")
    withdraw(fees.context, "fees", "member-1", by="Owner")
    assert fees.advance(None, person=ruling(None)).verdict == "escalated"


def test_a_person_lets_a_new_rule_overturn_passing_cases_and_can_take_that_back(fees):
    old = MEMBER | {"id": "old", "expected": {"fee": 2}}
    person = ruling("counterexample", "dismiss")
    assert fees.advance([old, PAYING, MEMBER], knowing("member"), person=person).verdict == "admitted"
    assert "contradicts old, which it would supersede" in person.seen[0].raised.summary
    assert "breaks MARK-paying" in person.seen[2].raised.summary
    assert enforced(fees) == ["member-1"]

    assert withdraw(fees.context, "fees", "MARK-paying", by="Tester").verdict == "escalated"
    assert (enforced(fees), waiting(fees)) == (["MARK-paying", "member-1"], ["MARK-paying"])
    assert withdraw(fees.context, "fees", "member-1", by="Tester").reason.code == "withdrawn"
    retire(fees.context, "fees", "MARK-paying", by="Tester", why="Out of scope.")
    assert enforced(fees) == ["old"]


def test_a_ruling_is_withdrawn_before_it_lands_and_the_next_carries_a_tempting_output(fees):
    project = fees.project
    first = fees.advance([MEMBER], knowing("member"), person=ruling(None)).details["decision"]
    project.decide(first, "counterexample", text="A typo.")
    assert (project.accept().result.verdict, waiting(fees)) == ("escalated", ["sketch-change"])
    second = withdraw(fees.context, "fees", first, by="Tester").details["decision"]
    assert (waiting(fees), fees.dirty) == (["member-1"], "")
    with pytest.raises(UsageError, match="Nobody has ruled"):
        withdraw(fees.context, "fees", "member-1", by="Tester")
    for choice, tempting in [("counterexample", {"fee": 0}), ("dismiss", {"fee": 1})]:
        with pytest.raises(UsageError, match="--tempting"):
            project.decide(second, choice, text="Free.", tempting=tempting)
    project.decide(second, "counterexample", text="Free.", tempting={"fee": 1})
    assert 'Tempting, and wrong: {"fee": 1}' in fees.prompt(project.resume(), 2)
    assert project.accept().result.verdict == "admitted"
    (entry,) = fees.sketch.archive.entries.values()
    assert (entry.rule, entry.tempting) == ("Free.", {"fee": 1})


def test_waiting_cases_outlast_a_typo_another_cycle_and_a_move(fees, tmp_path):
    steps = knowing("member"), knowing("member", "cap")
    cap = fees.advance([CAP, PLAIN], *steps, person=ruling(None)).details["decision"]
    member = propose(fees.context, "fees", Case(**MEMBER), "test").decision.id
    flat = propose(fees.context, "fees", Case(**MEMBER | {"id": "flat", "expected": {"fee": 1}}), "test")
    fees.repo.write({"sketches/fees/sketch.toml": "projection = ["})
    assert waiting(fees) == ["cap-1", "member-1", "flat"]
    fees.repo.write({"sketches/fees/sketch.toml": SETTINGS})
    fees.project.decide(member, "counterexample", text="Free.")
    fees.project.resume()
    result = fees.project.accept().result
    assert (result.details["counterexamples"], result.details["decision"]) == (["member-1"], cap)
    assert waiting(fees) == ["cap-1", "flat"]

    fees.project.decide(flat.decision.id, "defect")  # which now contradicts the archive
    root = shutil.move(fees.repo.root, tmp_path / "renamed")
    with Project.open(root) as project:
        person = ruling("dismiss")
        result = advance(project.workshop, "fees", person=person)
        assert "contradicts member-1" in person.seen[0].raised.summary
        assert "(3 cases, 2 counterexamples" in result.reason.message
        again = advance(
            project.workshop,
            "fees",
            [Case(**CAP | {"id": "more", "input": PAYING["input"]})],
            person=ruling("defect"),
            caps=Caps(calls=1),
        )
        assert again.details["revisions"] == 1  # the agent was remembered after a green run


def test_a_sketch_without_its_cases_does_not_say_that_they_pass(fees, tmp_path):
    assert "no case is known" in fees.advance(None).reason.message
    result = fees.advance(case_file(tmp_path / "cases.jsonl", MEMBER), person=ruling(None))
    (fees.project.store.runs.folder / result.run / "cases.jsonl").unlink()
    with pytest.raises(UsageError, match="Give the cases again"):
        fees.advance(None)


@pytest.mark.parametrize("seed", range(20))
def test_what_is_enforced_follows_the_last_ruling_whatever_the_order_of_the_files(seed):
    chance, archive = random.Random(seed), Archive({}, FieldComparison())
    cases = [Case(id=f"case-{n % 4}", input={"n": n}, expected={"é": n}) for n in range(6)]
    files = {file.new_key(): file for file in passing_files(cases[:3])}
    holds = {case.claim: number < 3 for number, case in enumerate(cases)}
    for step in range(12):
        case, status = chance.choice(cases), chance.choice(["defect", "dismissed", "superseded"])
        file = Known(files, archive).ruling(status, case, Approval(by="Tester", at=str(step)))
        files[file.new_key()], holds[case.claim] = parse_known(file.serialised(), "file"), status == "defect"
    found = EnforcedCases(Known(dict(chance.sample([*files.items()], len(files))), archive))
    assert found.keys() == {claim for claim, held in holds.items() if held}
    assert len({case.id for case in found.values()}) == len(found)


@pytest.mark.parametrize(
    ("new", "only"),
    [
        (text("member"), True),
        (text() + "\n1. Members pay\n   nothing.\n", True),
        (text("member", "cap"), False),
        (text("member").replace("2%", "3%"), False),
        (text() + "## Open\n- Members pay nothing.\n", False),
        (text() + "- Members pay nothing. <!-- and 5 on Mondays -->\n", False),
        (text() + "- Members pay nothing at all.\n", False),
        (text() + "  - Members pay nothing.\n", False),
    ],
)
def test_only_the_rules_own_words_are_approved_in_advance(new, only):
    assert adds_only(text(), new, "Members pay  nothing.") is only


@pytest.mark.parametrize(
    ("sketch", "only"),
    [
        ("Fees.\n## Rules\n- A.\n@## Returns\n- B.\n", True),
        ("# Fees\n- A.\n@## Open\n- B.\n", True),
        ("## Rules\n- A.\n## On Mondays\n- B.\n@", False),
        ("## Rules\nThese no longer hold:\n- A.\n@", False),
        ("## Rules\n- On Mondays\n@  - A.\n", False),
        ("## Rules\n- The fee is 2%\n@\nup to 50.\n", False),
        ("## Rules\n```\nA.\n```\n```\n@```\n", False),
    ],
)
def test_a_place_that_changes_a_rules_meaning_is_not_approved_in_advance(sketch, only):
    old, new = sketch.replace("@\n", "").replace("@", ""), sketch.replace("@", "- Members pay nothing.\n")
    assert adds_only(old, new, "Members pay nothing.") is only


def test_an_output_that_nobody_approved_is_reviewed_and_the_run_that_raised_a_case_ends(fees):
    project, store = fees.project, fees.project.store
    raised = propose(fees.context, "fees", Case(**MEMBER), "test").decision
    project.decide(raised.id, "counterexample", text="Members pay nothing.")
    store.ledger.append(raised.run, ApprovedInAdvance(decision=raised.id))
    unasked = knowing("member") | {"fees.py": code("member").replace("'fee': 0", "'fee': 0, 'gift': 9")}
    result = fees.advance(None, unasked, person=lambda decision: None)
    assert [(each.raised.kind, each.choice) for each in store.inbox.of_run(result.run)] == [
        ("sketch-change", "approve"),
        ("review", None),
    ]
    assert "copy them exactly" in fees.prompt(result, 1)
    assert project.find_run(raised.run).state == "escalated"
    assert project.accept().result.run == result.run
    report = project.report(raised.run)
    assert (report.result.reason.code, report.run.finished) == ("settled", True)
    assert f"/runs/{result.run}" in [each.link for each in report.links()]
    project.verify_ledger()
