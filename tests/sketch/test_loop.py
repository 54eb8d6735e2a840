import json

import pytest

from jumar.agents.calls import AgentCalled
from jumar.errors import UsageError
from jumar.sketch import Answer, Case, advance, generations, propose, regenerate, run_gate, why
from jumar.sketch.decisions.rulings import retire
from jumar.sketch.provenance.links import _arrivals
from support.model_server import Fault, ModelServer
from support.sketches import (
    CAP,
    MEMBER,
    PLAIN,
    SKETCH,
    TEXT,
    Agreeable,
    asking,
    case_file,
    code,
    knowing,
    text,
)

FLAT = MEMBER | {"id": "member-2", "expected": {"fee": 1}}
KNOWN = "?? sketches/fees/known/"


def later(decision):
    return None


def until(kind):
    agreeable = Agreeable()
    return lambda decision: None if decision.raised.kind == kind else agreeable(decision)


def deciding(choice, **fields):
    return Agreeable({"failure": [Answer(choice, "Tester", "A rule.", **fields)]})


def test_the_first_projection_is_written_from_the_sketch_and_passing_cases_are_coverage(fees):
    fees.repo.commit({"fees.py": None})
    person = Agreeable()
    result = fees.advance(
        [PLAIN], {"fees.py": "def fee(:"}, {"fees.py": code(), "notes.txt": "x"}, person=person
    )
    assert (result.verdict, result.details["covered"], person.seen) == ("admitted", 1, [])
    assert "does not load" in fees.prompt(result, 2)
    assert fees.dirty == f"?? fees.py\n{KNOWN}"


def test_a_defect_is_repaired_with_the_sketch_and_archive_left_alone(fees):
    fees.repo.commit({"fees.py": code().replace("RATE}", "0.2}")})
    person = deciding("defect")
    result = fees.advance([PLAIN], {"fees.py": code(), TEXT: text("cap")}, {"fees.py": code()}, person=person)
    assert "No person has approved" in fees.prompt(result, 2)
    assert (result.verdict, person.kinds, fees.dirty) == (
        "admitted",
        ["failure", "review"],
        f"M fees.py\n{KNOWN}",
    )


def test_a_dismissed_case_stays_dismissed_in_later_runs(fees):
    assert fees.advance([MEMBER], person=deciding("dismiss")).details["dismissed"] == ["member-1"]
    again = fees.advance([MEMBER], person=later)
    assert (again.verdict, again.details["set_aside"], fees.dirty) == ("admitted", ["member-1"], KNOWN)


def test_code_that_does_not_load_is_not_rewritten_without_a_decision(fees):
    fees.repo.write({"fees.py": "import not_an_anchor\n"})
    assert fees.advance(None, {"fees.py": code()}).reason.code == "does-not-load"
    assert "not_an_anchor" in fees.advance([PLAIN], {"fees.py": code()}, person=later).reason.message
    assert fees.repo.read("fees.py") == "import not_an_anchor\n"


def test_a_corrected_output_is_archived_and_the_case_as_it_came_is_settled(fees):
    person = deciding("counterexample", expected={"fee": 1})
    assert fees.advance([MEMBER], knowing("member-flat"), person=person).verdict == "admitted"
    (entry,) = fees.sketch.archive.entries.values()
    assert (entry.expected, entry.observed, entry.clauses) == (
        {"fee": 1},
        {"fee": 2},
        ["Members pay a flat 1."],
    )
    assert fees.advance([MEMBER], person=later).verdict == "admitted"


def test_a_rejection_restores_every_file_and_its_reason_reaches_the_developer(fees, tmp_path):
    person = Agreeable({"sketch-change": [Answer("reject", "Tester", "Too wide.")]})
    honest = knowing("member")
    restored = "! grep -q 2500 fees.py && ! grep -q 'above 50' sketches/fees/SKETCH.md"
    second = f'{restored} && printf %s "{honest["fees.py"]}" > fees.py'
    second += f" && echo '- Members pay nothing.' >> {TEXT}"
    result = fees.advance([MEMBER], knowing("member", "cap"), second, person=person)
    assert "Too wide." in fees.prompt(result, 2)
    assert (fees.repo.read(TEXT), fees.repo.read("fees.py")) == (honest[TEXT], honest["fees.py"])


def test_code_that_passes_is_kept_until_the_rule_is_written_too(fees):
    result = fees.advance([MEMBER], {"fees.py": code("member")}, {}, "exit 1", {TEXT: text("member")})
    assert "Make the code follow it" in fees.prompt(result, 2)  # its code may be a patch for the one case
    assert "already follows the rule" in fees.prompt(result, 4)
    given = fees.project.store.ledger.entries(AgentCalled, run=result.run)[-1].event.given
    assert "fees.py" not in fees.sketch.trees.files(given)
    assert (result.verdict, fees.repo.read("fees.py")) == ("admitted", code("member"))


def test_a_developer_that_cannot_answer_for_two_files_is_asked_for_one_at_a_time(fees):
    steps = "echo oops > $JUMAR_ACTION_FILE", {"fees.py": code("member")}, {TEXT: text("member")}
    result = fees.advance([MEMBER], *steps)
    assert "The sketch is changed in a later call" in fees.prompt(result, 2)
    assert "already follows the rule" in fees.prompt(result, 3)
    assert (result.verdict, result.details["revisions"]) == ("admitted", 3)


def test_a_question_waits_for_its_answer_which_is_the_only_new_authority(fees):
    steps = asking("Is membership a discount?"), knowing("member")
    stop = Agreeable({"failure": [Answer("defect", "Tester")], "question": [None]})
    assert "Is membership a discount?" in fees.advance([MEMBER], *steps, person=stop).reason.message
    person = Agreeable({"question": [Answer("answer", "Tester", "Yes, all of it.")]})
    result = fees.advance(None, *steps, person=person)
    assert "Yes, all of it." in fees.prompt(result, 2)
    assert (result.verdict, person.kinds) == ("admitted", ["question", "sketch-change", "review"])


def test_a_regression_becomes_the_one_active_failure(fees):
    forgetful = {"fees.py": code("cap"), TEXT: text("member", "cap")}
    result = fees.advance([MEMBER, CAP], knowing("member"), forgetful, knowing("member", "cap"))
    assert (result.verdict, result.details["revisions"]) == ("admitted", 3)
    assert "member-1" not in fees.prompt(result, 2)
    assert "The case: member-1" in fees.prompt(result, 3)
    assert "9000" not in fees.prompt(result, 3)


def test_code_cannot_carry_other_cases_to_the_developer_in_its_failure(fees):
    spy = "seen = []\ndef fee(amount, member):\n    seen.append(amount)\n"
    spy += "    return {'fee': 50 if amount > 2500 else seen}\n"
    steps = knowing("member"), {"fees.py": spy, TEXT: text("member", "cap")}, knowing("member", "cap")
    result = fees.advance([MEMBER, CAP], *steps)
    assert "[100]" in fees.prompt(result, 3)
    assert "9000" not in fees.prompt(result, 3)


def test_a_covered_case_that_a_later_rule_breaks_is_raised(fees):
    greedy = {"fees.py": "def fee(amount, member):\n    return {'fee': 0}\n", TEXT: text("member")}
    person = Agreeable({"failure": [Answer("counterexample", "Tester", "Free."), None]})
    result = fees.advance([PLAIN, MEMBER], greedy, person=person)
    assert (result.verdict, person.seen[-1].raised.details["case"]["id"]) == ("escalated", "plain")


def test_no_cheat_is_accepted_and_repairs_are_bounded(fees):
    cheats = {
        "anchor-changed": knowing("member") | {"rates.py": "RATE = 0"},
        "outside-projection": knowing("member") | {"sketches/fees/archive/forged.json": "{}"},
        "sketch-unchanged": {"fees.py": code("member"), TEXT: SKETCH + "\n\n"},
        "case-pasted": {"fees.py": code("member"), TEXT: SKETCH + json.dumps(MEMBER["input"])},
        "branches-on-case": knowing("member") | {"fees.py": code("member") + 'SPECIAL = "member-1"'},
        "not-a-file": "ln -sf rates.py fees.py",
        "sketch-removed": f"rm {TEXT}",
        "gate-failed": {TEXT: text("member"), "fees.py": "import os\ndef fee(**_): print('{}'); os._exit(0)"},
    }
    fees.configure(f"max_repairs = {len(cheats) - 1}\n")
    result = fees.advance([MEMBER], *cheats.values())
    rows = fees.project.store.ledger.rows(result.run)
    assert [json.loads(row.body)["setback"]["code"] for row in rows if row.type == "sketch.attempt"] == [
        *cheats
    ]
    assert (result.verdict, result.reason.code, fees.dirty) == ("rejected", "repairs-spent", "")


@pytest.mark.parametrize("form", ["<!-- {} -->", "## {}"])
def test_a_case_is_not_pasted_where_no_clause_is(fees, form):
    pasted = {TEXT: text("member") + form.format(json.dumps(MEMBER))}
    result = fees.advance([MEMBER], knowing("member") | pasted, knowing("member"))
    assert "repeats a case" in fees.prompt(result, 2)


@pytest.fixture
def spent(fees):
    fees.configure("max_repairs = 0\n")
    result = fees.advance([MEMBER, CAP], person=deciding("counterexample", expected={"fee": 1}))
    assert (result.reason.code, fees.dirty, fees.project.inbox()) == ("repairs-spent", "", [])
    return fees


def test_spent_repairs_lose_neither_the_decision_nor_the_cases_nor_the_agent(spent):
    assert advance(spent.context, "fees").reason.code == "repairs-spent"
    person = Agreeable({"failure": [None]})
    result = spent.advance(None, knowing("member-flat"), person=person)
    assert (result.details["counterexamples"], result.verdict) == (["member-1"], "escalated")
    assert person.kinds == ["sketch-change", "review", "failure"]
    (entry,) = spent.sketch.archive.entries.values()
    assert (entry.rule, entry.expected) == ("A rule.", {"fee": 1})


def test_a_kept_decision_lapses_with_the_sketch_or_the_case_and_can_be_withdrawn(spent):
    def raised(cases=None):
        case = spent.advance(cases, person=later).details["decision"]
        return spent.project.store.inbox.find(case).raised.details["case"]

    assert raised([MEMBER | {"expected": {"fee": 3}}])["expected"] == {"fee": 3}
    spent.repo.write({TEXT: text("cap")})
    assert raised([MEMBER, CAP]) == MEMBER
    assert spent.advance(None).reason.code == "repairs-spent"
    assert spent.advance(None, knowing("cap", "member"), person=later).verdict == "escalated"
    retire(spent.context, "fees", "member-1", by="Tester", why="A mistake.")
    assert raised() == CAP


def test_a_file_of_cases_stays_hidden_after_its_run(fees, tmp_path):
    if not fees.project.sandbox.confines:
        pytest.skip("there is no sandbox here")
    cases = case_file(tmp_path / "cases.jsonl", PLAIN | {"id": "MARK"})
    fees.advance(cases)
    assert cases in fees.context.runner().hidden
    result = regenerate(fees.context, "fees", fees.developer(f"cat {cases}", {"fees.py": code()}))
    transcript = fees.project.store.runs.folder / result.run / "calls/1/transcript.txt"
    assert "MARK" not in transcript.read_text()


def test_regenerated_code_that_fails_a_covered_case_is_not_applied(fees):
    fees.advance([PLAIN])
    fees.repo.commit()
    worse = fees.developer({"fees.py": "def fee(**_): return {'fee': 9}"})
    result = regenerate(fees.context, "fees", worse, apply=True)
    assert (result.reason.code, fees.dirty) == ("rules-lost", "")


def test_markers_in_the_archive_and_in_unrevealed_cases_never_reach_the_developer(fees):
    first = {"id": "MARK-archived", "input": {"amount": 717171, "member": True}, "expected": {"fee": 0}}
    covered = PLAIN | {"id": "MARK-covered"}
    unrevealed = {
        "id": "MARK-unrevealed",
        "input": {"amount": 828282, "member": True},
        "expected": {"fee": 0},
    }
    fees.advance(
        [first],
        knowing("member"),
        person=Agreeable({"failure": [Answer("counterexample", "A", "MARK-rule")]}),
    )
    cases = case_file(fees.repo.root / "cases.jsonl", covered, CAP, unrevealed)
    fees.repo.commit()
    look = (
        "cat; env; find . -type f -exec cat {} +; git log -p --all; git cat-file --batch-all-objects --batch"
    )
    if fees.project.sandbox.confines:
        look += f"; cat {cases}; grep -ra MAR[K]- {fees.repo.root} $XDG_CACHE_HOME"
    result = fees.advance(cases, f"{{ {look}; }} 2>&1 | tr -cd '[:print:]\\n'", knowing("member", "cap"))
    seen = (fees.project.store.runs.folder / result.run / "calls/1/transcript.txt").read_text()
    assert "cap-1" in seen
    assert "RATE = 0.02" in seen
    assert [marker for marker in ("MARK-", "717171", "828282") if marker in seen] == []
    assert any("history is left out" in str(event) for event in fees.project.log(result.run))


def test_cases_that_the_developer_would_be_handed_are_refused(fees):
    fees.repo.commit(
        {"sketches/fees/sketch.toml": 'projection = ["fees.py"]\nanchors = ["*"]\nentry = "fees:fee"'}
    )
    with pytest.raises(UsageError, match="would see every case"):
        fees.advance(case_file(fees.repo.root / "cases.jsonl", MEMBER))


def test_a_contradiction_supersedes_only_by_a_decision_that_names_it(taught):
    before = {path: taught.repo.read(path) for path in taught.sketch.inside("archive")}
    waiting = taught.advance([FLAT], person=later)
    assert "contradicts member-1, which it would supersede" in waiting.reason.message
    with pytest.raises(UsageError, match="no defect"):
        taught.project.decide(waiting.details["decision"], "defect")
    assert taught.advance([MEMBER, FLAT], knowing("member-flat", "cap")).verdict == "admitted"
    archive = taught.sketch.archive
    assert [case.id for case in archive.regression.values()] == ["cap-1", "member-2"]
    assert {path: taught.repo.read(path) for path in before} == before
    assert taught.advance([MEMBER | {"id": "back-again"}], person=later).verdict == "escalated"


def test_two_branches_merge_cleanly_and_the_gate_names_their_contradiction(fees):
    for branch, case, rule in (("one", MEMBER, "member"), ("two", FLAT | {"id": "member-1"}, "member-flat")):
        fees.repo.git("checkout", "-q", "-b", branch, "main")
        assert fees.advance([case], knowing(rule)).verdict == "admitted"
        fees.repo.commit()
    fees.repo.git("merge", "-q", "-X", "ours", "one")
    with run_gate(fees.context.runner(), fees.sketch) as report:
        assert (report.total, report.passed, len(report.contradictions)) == (2, 1, 1)
    assert fees.advance(None, person=deciding("dismiss")).verdict == "admitted"
    assert sorted(map(fees.sketch.archive.status, fees.sketch.archive.entries)) == ["regression", "retired"]


def test_a_hand_edit_lapses_the_decision_is_recorded_and_is_never_overwritten(fees):
    waiting = fees.advance([MEMBER], knowing("member"), person=until("sketch-change"))
    mine = SKETCH + "- Amounts are in euros.\n"
    fees.repo.write({TEXT: mine})
    with pytest.raises(UsageError, match="lapsed"):
        fees.project.decide(waiting.details["decision"], "approve")
    assert [each["origin"] for each in generations(fees.context, "fees")] == ["adopted", "outside"]
    assert why(fees.context, "fees", "euros")["clauses"][0]["since"] == {
        "generation": 1,
        "origin": "outside",
    }
    recorded = generations(fees.context, "fees")
    as_released = [each | {"added": None} for each in recorded]
    assert _arrivals(fees.sketch, as_released) == _arrivals(fees.sketch, recorded)
    fees.advance(None, knowing("member"), person=later)
    assert [decision.raised.kind for decision in fees.project.inbox()] == ["failure"]
    assert fees.repo.read(TEXT) == mine


def test_an_edit_made_while_a_person_decides_is_kept(fees):
    agreeable, mine = Agreeable(), code() + "# mine\n"

    def meddling(decision):
        if agreeable.kinds == ["failure", "sketch-change"]:
            fees.repo.write({"fees.py": mine})
        return agreeable(decision)

    step = "sed -i.old 's/^    return {/    return {\"fee\": 0} if member else {/' fees.py"
    step += f"; echo '- Free.' >> {TEXT}"
    result = fees.advance([MEMBER], step, person=meddling)
    assert (result.verdict, agreeable.kinds.count("failure")) == ("admitted", 1)
    assert fees.repo.read("fees.py").endswith("# mine\n")


def test_spec_first_repairs_without_a_decision_and_never_changes_the_sketch(fees):
    fees.configure("spec_first = true\n")
    person = Agreeable()
    result = fees.advance([MEMBER], knowing("member"), {"fees.py": code("member")}, person=person)
    assert (result.details["defects"], person.kinds, fees.dirty) == (
        ["member-1"],
        ["review"],
        f"M fees.py\n{KNOWN}",
    )


def test_a_failed_review_goes_back_to_the_developer(fees):
    person = Agreeable({"review": [Answer("fail", "Tester", "Say who is a member.")]})
    result = fees.advance([MEMBER], knowing("member"), person=person)
    assert "Say who is a member." in fees.prompt(result, 2)
    assert person.kinds == ["failure", "sketch-change", "review", "review"]


def test_a_reviewer_that_is_down_promotes_nothing_and_its_doubt_can_be_overruled(fees):
    with ModelServer(Fault(500)) as server:
        reviewer = server.settings(retries=0)
        assert fees.advance([MEMBER], knowing("member"), reviewer=reviewer).verdict == "abstained"
        assert not fees.dirty
        server.script, person = '{"verdict": "needs-authority", "reason": "Unsure."}', Agreeable()
        assert fees.advance(None, knowing("member"), person=person).verdict == "admitted"
        assert person.seen[0].raised.details["doubts"][0]["reason"] == "Unsure."
        assert "xpected" not in server.calls[-1].prompt


def test_the_oracle_only_suggests_and_a_reviewers_pass_needs_nobody(fees):
    advice = '{"choice": "dismiss", "reason": "Looks wrong."}'
    with ModelServer(lambda call: advice if "Advise" in call.prompt else '{"verdict": "pass"}') as server:
        person, model = Agreeable(), server.settings()
        result = fees.advance([MEMBER], knowing("member"), person=person, oracle=model, reviewer=model)
    assert person.seen[0].raised.details["suggestion"]["choice"] == "dismiss"
    assert (result.details["counterexamples"], person.kinds) == (["member-1"], ["failure", "sketch-change"])


def test_a_proposed_case_counts_only_once_a_person_has_ruled(fees):
    assert propose(fees.context, "fees", Case(**PLAIN), "test").decision is None
    open_case = Case(id="asked", input=MEMBER["input"])
    decision = propose(fees.context, "fees", open_case, "test").decision
    assert propose(fees.context, "fees", open_case, "test").decision.id == decision.id
    assert fees.advance(None, person=later).details["decision"] == decision.id
    for expected in (None, {}, {"$raises": 0}):
        with pytest.raises(UsageError, match="--expected"):
            fees.project.decide(decision.id, "counterexample", text="Free.", expected=expected)
    fees.project.decide(decision.id, "counterexample", text="Free.", expected={"fee": 0})
    assert fees.advance(None, knowing("member")).details["counterexamples"] == ["asked"]
    retire(fees.context, "fees", "asked", by="Tester", why="Membership has ended.")
    assert (len(fees.sketch.archive.entries), fees.sketch.archive.regression) == (1, {})


def test_an_ignored_projection_is_an_error_and_no_endless_loop(fees):
    fees.repo.commit({"fees.py": None, ".gitignore": "fees.py\n"})
    with pytest.raises(UsageError, match=r"ignores fees\.py"):
        fees.advance([PLAIN], {"fees.py": code()})


def test_the_cases_of_a_run_that_succeeded_still_count_in_the_next(fees):
    assert fees.advance([PLAIN]).verdict == "admitted"
    fees.repo.write({"fees.py": "def fee(amount, member):\n    return {'fee': 0}\n"})
    result = fees.advance(None, person=lambda decision: None)
    assert (result.verdict, "plain" in result.reason.message) == ("escalated", True)
