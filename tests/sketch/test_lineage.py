"""A clause keeps its identity through rewording, and a damaged sketch fails the gate."""

import json
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jumar.errors import UsageError
from jumar.project import Project
from jumar.sketch import Answer, links, regenerate, relink, run_gate, why
from jumar.sketch.cases.case import FieldComparison
from jumar.sketch.spec.archive import Approval, Archive, Counterexample
from jumar.sketch.spec.clauses import clauses_of, wordings_of
from jumar.sketch.spec.lineage import Lineage
from support.repos import Repo
from support.sketches import CAP, MEMBER, TEXT, Agreeable, FeesProject, asking, code, knowing, text

FIRST = "`fee(amount, member)` returns the fee.", "The fee is 2% of the amount."
FREE, STUDENTS, CAPPED = "Members pay nothing.", "Students pay nothing.", "No fee is above 50."
HALF = "On Sundays the fee is 1% of the amount."


def markdown(*clauses):
    return "# Fees\n\n" + "".join(f"- {clause}\n" for clause in clauses)


def sketch_of(text, entries):
    archive = Archive(entries, FieldComparison())
    return SimpleNamespace(name="fees", text=text, text_path=TEXT, archive=archive, repository=None)


def learn(sketch, name, rule, text, **fields):
    """Return the sketch after a cycle that turned its text into `text`."""
    clauses, revision = Lineage(sketch).revised(text, rule)
    entries = sketch.archive.entries
    case = {"id": name, "input": {"name": name}, "expected": {"fee": 0}, "approved": Approval(by="Tester")}
    entry = Counterexample(**case, clauses=clauses, revision=revision, generation=len(entries), **fields)
    return sketch_of(text, entries | {name: entry})


def taught_in_turn(**rules):
    sketch = sketch_of(markdown(*FIRST), {})
    for name, rule in rules.items():
        sketch = learn(sketch, name, rule, f"{sketch.text}- {rule}\n")
    return sketch


def lost(sketch, text):
    faults = Lineage(sketch_of(text, sketch.archive.entries)).faults()
    return [name for name in sketch.archive.entries if any(f" {name}:" in fault for fault in faults)]


def origins(sketch, text=None):
    linked = links(sketch_of(text or sketch.text, sketch.archive.entries))
    return {link.clause.text: link.counterexamples for link in linked if link.counterexamples}


FOUR = taught_in_turn(member=FREE, student=STUDENTS, cap=CAPPED, sunday=HALF)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (FREE, "Members\n  pay   nothing."),
        (FREE, "**Members** pay *nothing*"),
        (FREE, "Anyone who holds a membership is exempt."),
        (FREE, "If `member` is true, the fee is 0."),
        (CAPPED, "The fee is capped at 50."),
        (CAPPED, "The fee never exceeds fifty."),
        (HALF, "Sunday halves the rate."),
    ],
)
def test_a_clause_that_a_person_rewords_and_moves_keeps_its_case(old, new):
    edited = markdown(new, *(each for each in (HALF, CAPPED, STUDENTS, FREE, *FIRST) if each != old))
    assert lost(FOUR, edited) == []
    assert origins(FOUR, edited)[" ".join(new.split())] == origins(FOUR)[old]


def test_clauses_may_be_joined_split_or_all_reworded_at_once():
    joined = "Members and students pay nothing."
    edited = markdown(*FIRST, joined, CAPPED, "Sundays are special.", "Then the fee is 1% of the amount.")
    assert (lost(FOUR, edited), origins(FOUR, edited)[joined]) == ([], ["member", "student"])
    anew = ["Sundays cost 1%.", "It stops at 50.", "Students go free.", "Members go free."]
    found = origins(FOUR, markdown("The usual fee is 2% of the amount.", FIRST[0], *anew))
    assert found == dict(zip(anew, [["sunday"], ["cap"], ["student"], ["member"]], strict=True))
    assert lost(FOUR, " ".join([*FIRST, FREE, STUDENTS, CAPPED, HALF])) == []


@pytest.mark.parametrize(
    ("clauses", "missing"),
    [
        ([*FIRST, STUDENTS, CAPPED, HALF], "member"),
        ([*FIRST, "Students pay nothing at all.", CAPPED, HALF], "member"),
        ([*FIRST, f"<!-- {FREE} -->", STUDENTS, CAPPED, HALF], "member"),
        ([*FIRST, "Refunds take a week.", STUDENTS, CAPPED, HALF], "member"),
        ([*FIRST, STUDENTS, CAPPED, f"{HALF}\n\n## Open\n\n- Former members."], "member"),
        ([*FIRST, FREE, STUDENTS, CAPPED], "sunday"),
        ([FIRST[0], "The fee is always 2% of the amount.", FREE, STUDENTS, CAPPED], "sunday"),
    ],
)
def test_no_similar_clause_stands_in_for_a_lost_one(clauses, missing):
    assert lost(FOUR, markdown(*clauses)) == [missing]


def test_the_developer_may_reword_a_clause_past_recognition_again_and_again():
    once = markdown(*FIRST, "Subscribers are exempt.", STUDENTS)
    sketch = learn(taught_in_turn(member=FREE), "student", STUDENTS, once)
    sketch = learn(sketch, "cap", CAPPED, markdown(*FIRST, CAPPED, "The club goes free.", STUDENTS))
    assert origins(sketch) == {"The club goes free.": ["member"], STUDENTS: ["student"], CAPPED: ["cap"]}
    wider = "The club and its guests go free."
    sketch = learn(sketch, "guest", "Guests go free.", markdown(*FIRST, CAPPED, wider, STUDENTS))
    assert origins(sketch)[wider] == ["member", "guest"]
    assert lost(sketch, markdown(*FIRST, CAPPED, "The club goes free.", STUDENTS)) == ["guest"]
    assert lost(sketch, markdown(*FIRST, CAPPED, STUDENTS)) == ["member", "guest"]


@pytest.mark.parametrize("rule", ["Cap it.", "Not even members pay more than that."])
@pytest.mark.parametrize("reworded", ["Members never pay anything.", "Subscribers are exempt."])
def test_the_new_clause_is_told_from_a_rewording_however_the_rule_was_put(rule, reworded):
    sketch = learn(taught_in_turn(member=FREE), "cap", rule, markdown(*FIRST, reworded, CAPPED))
    assert origins(sketch) == {reworded: ["member"], CAPPED: ["cap"]}


def test_a_superseded_rule_and_an_open_question_may_go_and_a_rule_that_returns_is_guarded():
    flat, question = "Members pay a flat 1.", "\n## Open\n\n- Family cards.\n"
    sketch = learn(sketch_of(markdown(*FIRST), {}), "member", FREE, markdown(*FIRST, FREE) + question)
    assert lost(sketch, markdown(*FIRST, FREE)) == []
    sketch = learn(sketch, "flat", flat, markdown(*FIRST, flat), supersedes=["member"])
    sketch = learn(sketch, "again", FREE, markdown(*FIRST, FREE), supersedes=["flat"])
    assert (lost(sketch, sketch.text), lost(sketch, markdown(*FIRST, flat))) == ([], ["again"])


def test_a_clause_of_the_first_release_is_guarded_once_a_cycle_has_seen_it():
    entries = {key: one.model_copy(update={"revision": None}) for key, one in FOUR.archive.entries.items()}
    released = sketch_of(markdown(*FIRST, "No fee is ever above 50.", HALF), entries)
    assert (lost(released, released.text), origins(released)["No fee is ever above 50."]) == ([], ["cap"])
    later = learn(released, "refund", "Refunds are free.", f"{released.text}- Refunds are free.\n")
    assert lost(later, later.text) == []
    assert lost(later, markdown(*FIRST, "Refunds are free.")) == ["cap", "sunday"]


LINES = ["- a", "1. b", "  c", "", "```", " ~~~ x", "# d", "| e |", "<!--", "-->", "---", "- - -", "  - f"]


@settings(max_examples=300)
@given(st.lists(st.sampled_from(LINES)))
def test_the_quick_reading_of_a_sketch_agrees_with_the_full_one(lines):
    assert wordings_of("\n".join(lines)) == {clause.text for clause in clauses_of("\n".join(lines))}


def faults(fees):
    with run_gate(fees.context.runner(), fees.sketch) as report:
        assert (report.passed, report.green) == (report.total, not report.faults)
        return " ".join(report.faults)


def test_a_merge_of_two_clones_keeps_both_rules_or_names_the_lost_one(fees, tmp_path):
    fees.repo.git("clone", "-q", ".", tmp_path / "clone")
    with Project.open(tmp_path / "clone") as project:
        other = FeesProject(Repo(tmp_path / "clone"), project)
        for clone, case, rule in ((fees, MEMBER, "member"), (other, CAP, "cap")):
            assert clone.advance([case], knowing(rule)).verdict == "admitted"
            clone.repo.commit()
    fees.repo.git("fetch", "-q", other.repo.root)
    with pytest.raises(AssertionError):
        fees.repo.git("merge", "FETCH_HEAD")
    fees.repo.write({"fees.py": code("member", "cap")})
    assert "SKETCH.md:6: there are conflict markers around the clauses of member-1" in faults(fees)

    fees.repo.git("checkout", "--ours", TEXT)
    fees.repo.commit()
    assert f'lost a clause of the counterexample cap-1: "{CAPPED}"' in faults(fees)
    developer = fees.developer(knowing("member", "cap"))
    verified = fees.project.verify()
    assert (verified.verdict, "cap-1" in verified.reason.message) == ("rejected", True)
    for result in (regenerate(fees.context, "fees", developer), fees.advance(None)):
        assert (result.reason.code, "cap-1" in result.reason.message) == ("sketch-damaged", True)

    fees.repo.write({TEXT: text("member") + "- Fifty is the ceiling.\n"})
    with pytest.raises(UsageError, match=r"SKETCH\.md:2 is in no clause"):
        relink(fees.context, "fees", "cap-1", [2], by="Tester")
    assert relink(fees.context, "fees", "cap-1", [7], by="Tester").reason.code == "relinked"
    assert [entry["id"] for entry in why(fees.context, "fees", "ceiling")["counterexamples"]] == ["cap-1"]
    fees.repo.write({TEXT: text() + "- Fifty is the ceiling.\n"})
    relink(fees.context, "fees", "member-1", [], by="Tester", why="The anchor says so.")
    assert (faults(fees), len(fees.sketch.archive.active)) == ("", 2)
    assert "The anchor says so." in json.dumps(why(fees.context, "fees", "member-1"))


def test_a_rule_that_was_written_apart_from_a_lost_one_is_no_rewording_of_it(fees):
    students = text() + "- Students pay half.\n"
    fees.repo.git("checkout", "-qb", "students")
    fees.repo.commit({TEXT: students})
    fees.repo.git("checkout", "-qb", "members", "HEAD~")
    fees.advance([MEMBER], knowing("member"))
    fees.repo.commit()
    fees.repo.git("merge", "--no-commit", "-X", "theirs", "students")
    assert "counterexample member-1" in faults(fees)
    fees.repo.commit()
    assert "counterexample member-1" in faults(fees)

    fees.repo.commit({TEXT: students + "- Members pay nothing.\n"})
    fees.repo.commit({TEXT: students + "- Membership is free of charge.\n"})
    assert faults(fees) == ""
    assert why(fees.context, "fees", "member-1")["clauses"][0]["text"] == "Membership is free of charge."


def test_a_rewording_that_an_answer_allows_is_on_record_though_it_adds_no_counterexample(fees):
    reworded = {"fees.py": code("member", "cap"), TEXT: f"{text()}- Subscribers are exempt.\n"}
    person = Agreeable({"failure": [Answer("counterexample", "Tester", FREE), Answer("defect", "Tester")]})
    result = fees.advance([MEMBER, CAP], knowing("member"), asking("Which word?"), reworded, person=person)
    assert result.verdict == "admitted"
    assert why(fees.context, "fees", "member-1")["clauses"][0]["text"] == "Subscribers are exempt."


def test_a_clause_of_the_first_release_is_missed_only_if_a_merge_dropped_it(fees):
    entry = Counterexample(**MEMBER, clauses=[FREE], approved=Approval(by="Tester"))
    files = knowing("member") | {"sketches/fees/archive/member.json": entry.serialised()}
    fees.repo.git("checkout", "-qb", "students")
    fees.repo.commit({TEXT: f"{text()}- {STUDENTS}\n"})
    fees.repo.git("checkout", "-qb", "members", "HEAD~")
    fees.repo.commit(files)
    fees.repo.write({TEXT: text()})
    assert not Lineage(fees.sketch).faults()
    fees.repo.write(files)
    fees.repo.git("merge", "--no-commit", "-X", "theirs", "students")
    assert list(Lineage(fees.sketch).faults().values()) == [["member"]]
    fees.repo.commit()
    assert list(Lineage(fees.sketch).faults().values()) == [["member"]]


def test_a_sketch_that_is_not_utf8_is_refused_with_its_line(fees):
    for content, line in ((f"{text()}- Größe.\n".encode("cp1252"), 6), (text().encode("utf-16"), 1)):
        (fees.repo.root / TEXT).write_bytes(content)
        with pytest.raises(UsageError, match=f"SKETCH.md:{line}: not UTF-8"):
            why(fees.context, "fees")
