"""Deciding without programming: a case's fields, and a sketch's pages. The Developer is scripted."""

import json
import re
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from playwright.sync_api import expect
from starlette.testclient import TestClient

from jumar import sketch
from jumar.console.fields import ValueForm, plain
from jumar.console.guard import Guard
from jumar.console.outputs import OutputForm
from jumar.console.server import Console
from jumar.console.shapes import shape_of
from jumar.errors import UsageError
from jumar.text import printable
from support.contrast import assert_readable
from support.pages import Reader
from support.sketches import CAP, MEMBER, PLAIN, FeesProject, code, knowing, text

WORDS = st.text(max_size=4) | st.sampled_from(
    ["007", "1,5", "null", "yes", "[]", "#1", "+1", "a.b", '"a"', "#N/A"]
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=8,
)
ORDER = {"zip": "01234", "gift": False, "note": None, "lines": [{"sku": "a", "unit_price": 2.5}]}


@settings(max_examples=150, deadline=None, derandomize=True)
@given(VALUES, VALUES)
def test_a_value_that_is_left_as_shown_is_read_back_exactly(value, other):
    form = ValueForm("v", "Value", shape_of([value, other]))
    shown = {name: printable(each).replace("\r", "\n") for name, each in form.holding(value).texts().items()}
    assert json.dumps(form.sent(shown).value(), sort_keys=True) == json.dumps(value, sort_keys=True)


def test_fields_are_typed_by_the_known_cases_and_a_mistake_is_named_in_plain_words():
    form = ValueForm("v", "Order", shape_of([ORDER]))
    typed = form.holding(ORDER).texts() | {"v.zip": "12345", "v.lines.#3.unit_price": " 4 "}
    lines = [*ORDER["lines"], {"sku": "", "unit_price": 4}]
    added = {"v.+1.name": "coupon", "v.+1.value": "7"}
    assert form.sent(typed | added).value() == ORDER | {"zip": "12345", "lines": lines, "coupon": 7}
    for name, mistake, said in [
        (
            "v.lines.#1.unit_price",
            "cheap",
            "Unit price is cheap, but by the known cases it should be a number",
        ),
        ("v.lines.#1.unit_price", "1,500", "can be read in more than one way"),
        ("v.lines.#1.unit_price", "1e999", "too large"),
        ("v.note", "[" * 100_000, "nested too deeply"),
        ("v.gift", "", "Fill in Gift."),
        ("v.+1.name", "coupon", "needs a name and a value"),
    ]:
        sent = form.sent(typed | {name: mistake})
        with pytest.raises(UsageError, match=said):
            sent.value()
        assert [each.name for each in sent.draw().walk() if each.problem] == [name]
    assert [*map(plain, [2, "2", True, "Yes", None, "", "a b"])] == [
        "2",
        '"2"',
        "Yes",
        '"Yes"',
        "none",
        '""',
        "a b",
    ]


@pytest.mark.parametrize(
    "output",
    [{"fee": 1}, {"$returns": None}, {"$returns": [1]}, {"$returns": {}}, {"$raises": "KeyError: a"}],
)
def test_every_ending_of_a_call_has_fields(output):
    form = OutputForm.blank("expected", shape_of([{"fee": 2}, output]))
    assert (form.output(), form.sent(form.filling(output)).output()) == (None, output)


def test_a_dismissed_case_is_raised_again_and_a_ruling_is_taken_back(tmp_path):
    fees, guard = FeesProject.create(tmp_path), Guard(1234)
    console = Console(fees.project, guard)
    client = TestClient(console.application(), f"http://127.0.0.1:{guard.port}")
    client.params = {"token": guard.token}
    first = sketch.propose(fees.context, "fees", sketch.Case(**MEMBER), "a test").decision.id
    fees.project.decide(first, "dismiss", text="Out of scope.")
    case = {"input.amount": "100", "input.member": "true", "expected-ending": "fields", "action": "raise"}
    raised = client.post("/sketches/fees/playground", data=case | {"expected-fields.fee": "0"})
    (second,) = fees.project.inbox()
    assert (second.id != first, raised.url.path) == (True, f"/inbox/{second.id}")
    assert "has taken this decision back" in client.get(f"/inbox/{first}").text

    for form in (
        {"expected": "{fee"},
        {},
        {"text": "Free.", "tempting": '{"fee": 0}'},
        {"expected-ending": "error"},
    ):
        refused = client.post(raised.url.path, data={"choice": "counterexample"} | form)
        problem = re.search(r'role="alert".*?>(.*?)</p>', refused.text)[1]
        assert (refused.status_code, re.search("--|Expecting|line 1", problem)) == (409, None)
    fees.project.decide(second.id, "defect")
    late = client.post(
        raised.url.path, data=case | {"choice": "dismiss", "expected-fields.fee": "4711", "text": "No!"}
    )
    assert all(part in late.text.partition("What you had typed</h2>\n")[2] for part in ("4711", "No!"))
    assert "Fix the code, for member-1" in client.get("/sketches/fees").text
    again = client.post("/sketches/fees", data={"action": "withdraw", "case": second.id})
    assert [f"/inbox/{each.id}" for each in fees.project.inbox()] == [again.url.path]

    (third,) = fees.project.inbox()
    client.post(again.url.path, data={"choice": "dismiss", "text": "Not our customer."})
    while console.background.under_way(third.run):
        time.sleep(0.1)
    assert [each.file.approved.why for each in fees.sketch.known.having("dismissed")] == ["Not our customer."]


def test_words_that_nobody_typed_are_not_approved_in_advance_by_default(tmp_path):
    fees = FeesProject.create(tmp_path)
    reader = Reader(fees.project)
    for case, is_ticked in ((CAP, True), (MEMBER | {"rule": "Members pay nothing."}, False)):
        raised = sketch.propose(fees.context, "fees", sketch.Case(**case), "a test").decision
        assert ('name="in_advance" value="yes" checked' in reader.get(f"/inbox/{raised.id}")) is is_ticked


def test_what_is_typed_before_the_scripts_load_replaces_its_draft_and_no_other(tmp_path, console, page):
    shop = FeesProject.create(tmp_path / "shop")
    shop.advance([PLAIN, MEMBER | {"expected": {"fee": 1}}], knowing("member"), person=lambda _: None)
    page.goto(console(shop.repo.root))
    page.get_by_role("link", name="member-1 fails").click()
    page.wait_for_load_state()
    fee, rule = page.locator("#expected-output").get_by_label("Fee"), page.get_by_label("The general rule")
    rule.fill("Members pay nothing.")
    fee.fill("5")

    held = []
    page.route("**/drafts.js*", lambda route: held.append(route), times=1)
    page.reload(wait_until="commit")
    fee.fill("77")
    held[0].continue_()
    expect(rule).to_have_value("Members pay nothing.")
    assert fee.input_value() == "77"
    page.reload()
    expect(fee).to_have_value("77")


def test_one_decision_teaches_a_rule_and_nothing_typed_is_lost(tmp_path, console, page):
    shop = FeesProject.create(tmp_path / "shop")
    reworded = knowing("member", "cap")
    shop.advance(
        [PLAIN, MEMBER | {"expected": {"fee": 1}}], knowing("member"), reworded, person=lambda _: None
    )
    shop.repo.commit(
        {"jumar.toml": f"[agent]\ncommand = {json.dumps(shop.developer(reworded).developer.command)}\n"}
    )
    page.goto(console(shop.repo.root))
    page.get_by_role("link", name="member-1 fails").click()
    expect(page.locator("tr.wrong")).to_contain_text("Fee")
    fee, rule = page.locator("#expected-output").get_by_label("Fee"), page.get_by_label("The general rule")
    rule.fill("Members pay nothing.")
    fee.fill("free")
    fee.press("Enter")
    page.reload()
    page.get_by_role("button", name="Add a rule").click()
    expect(page.get_by_role("alert")).to_contain_text("Fee is free, but")
    expect(rule).to_have_value("Members pay nothing.")
    assert_readable(page)

    with page.expect_popup() as opened:
        page.evaluate("void open(location.href)")
    other = opened.value
    other.locator("#expected-output").get_by_label("Fee").fill("77")
    page.bring_to_front()
    fee.fill("0")
    page.get_by_role("button", name="Add a rule").click()
    expect(page.locator("tr.wrong td")).to_have_text(["2.0", "0"])
    expect(page.locator("#work")).to_contain_text("Nothing is left to do")
    assert (shop.repo.read("fees.py"), shop.sketch.text) == (code("member"), text("member"))
    expect(other.locator("#typed")).to_contain_text("77")
    other.close()

    page.get_by_role("link", name="See the sketch").click()
    expect(page.locator("#gate")).to_contain_text("1 of 1 pass")
    page.get_by_role("link", name="Playground").click()
    page.get_by_label("Amount").fill("9000")
    page.get_by_label("Member").select_option("No")
    page.get_by_role("button", name="Run", exact=True).click()
    expect(page.get_by_role("cell", name="180")).to_be_visible()
    page.get_by_role("button", name="Raise as a case").click()
    page.get_by_role("button", name="Use this answer").click()
    expect(fee).to_have_value("180.0")
    (raised,) = shop.project.inbox()
    assert raised.raised.details["case"]["input"] == CAP["input"]
    fee.fill("50")
    rule.fill("Fees stop at 50.")
    page.get_by_role("button", name="Add a rule").click()
    page.get_by_role("link", name="The Developer changes").click()
    expect(page.locator("ins")).to_contain_text("No fee is above 50.")
    assert_readable(page)
    page.keyboard.press("1")
    page.keyboard.press("Enter")
    expect(page.locator("#work")).to_contain_text("Nothing is left to do")
    assert shop.project.find_run(raised.run).result.reason.code == "settled"
