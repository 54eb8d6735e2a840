"""Reviewing a patch in a real browser, with scripted agents."""

import json
import sys

from playwright.sync_api import expect

from jumar import AgentSettings, Project
from jumar.workspace.environment.servers import servers_used
from support import quick
from support.contrast import assert_readable

SHOP = '''RATE = 2


def fee(amount):
    """Return the fee."""
    return amount * RATE


def refund(amount):
    return -amount
'''
FIXED = r"sed -i 's/.* RATE$/    if amount > 100:\n        return 0\n& + 1/' shop.py"
TEST = "import unittest, shop\nclass T(unittest.TestCase):\n    def test(self): assert shop.fee(1) == 3\n"
AGENT = """
[agents.scripted]
run = {run}
output = {{ input_tokens = ["read"], output_tokens = ["written"], dollars = ["cost"] }}
"""
USAGE = """echo '{"read": 1200, "written": 300, "cost": 0.25}'"""


def fits_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 700})
    return page.evaluate("document.documentElement.scrollWidth") == 360


def test_findings_stand_on_their_lines_and_comments_go_to_the_agent_as_one_revise(repo, console, page):
    first = f"{FIXED}; sed -i '/def refund/,$d' shop.py; seq 30000 | tee a.lock > package-lock.json"
    mend = "printf 'def refund(amount):\\n    return -amount\\n' >> shop.py"
    script = f"""if grep -q 'Bring it back' "$JUMAR_PROMPT_FILE"; then {mend}; else {first}; fi; {USAGE}"""
    check = f'[[check]]\nname = "tests"\nrun = {json.dumps([sys.executable, "-m", "unittest"])}\n'
    config = f'sandbox = "process"\n{check}[run]\nreruns = 0\n' + AGENT.format(run=json.dumps(script))
    repo.commit({"shop.py": SHOP, "test_shop.py": TEST, "jumar.toml": config, ".gitignore": "*.pyc"})
    with Project.open(repo.root) as project:
        run = project.run(
            "Fix the fee", AgentSettings(name="scripted"), max_revisions=1, findings_seconds=300
        ).run
    page.goto(console(repo.root).replace("/?", f"/runs/{run}?"))
    expect(page.locator("main")).to_contain_text("$0.25")
    expect(page.locator(".file-list a")).to_have_text(["shop.py", "a.lock", "package-lock.json"])
    expect(page.locator(".file[open] b")).to_have_text(["shop.py"])
    expect(page.locator(".line.removed:has(+ .finding.bad)")).to_have_text("def refund(amount):")
    expect(page.locator(".line.unrun ins")).to_have_text(["return 0"])
    expect(page.locator(".added mark")).to_have_text(["+ 1"])
    page.get_by_role("link", name="Show 2 unchanged lines").click()
    expect(page.locator(".line").first).to_have_text("RATE = 2")
    page.get_by_role("link", name="a.lock").click()
    expect(page.get_by_role("link", name="Show 29,500 more lines")).to_be_attached()

    shop = page.locator(".file").first
    shop.locator(".finding.bad").get_by_role("button", name="Ask for a fix").click()
    page.keyboard.type(" Bring it back <b>.")
    shop.get_by_role("button", name="Comment on line 6").focus()
    for key in "Enter ? Escape ArrowDown Shift+Enter End ! Escape ArrowDown Enter Escape".split():
        page.keyboard.press(key)
    page.reload()
    expect(page.get_by_role("textbox", name="Comment on shop.py, lines 6 to 7")).to_have_value("?!")
    expect(page.locator(".remark")).to_have_count(2)
    page.get_by_role("button", name="Ask for changes 2").click()
    page.keyboard.type("Nearly.")
    assert_readable(page)
    assert fits_a_phone(page)
    page.get_by_role("button", name="Send to the agent").click()

    expect(page.locator(".verdict")).to_contain_text("admitted")
    expect(page.locator(".remark, .comments li, .finding.bad")).to_have_count(0)
    page.get_by_role("link", name="Only what changed since your request").click()
    expect(page.locator(".line.added ins")).to_have_text(["def refund(amount):", "return -amount"])
    with Project.open(repo.root) as project:
        assert [each.answer.text for each in project.store.inbox.of_run(run)] == [
            "Nearly.\n\n"
            "On shop.py, lines 6 to 7:\n```diff\n+    if amount > 100:\n+        return 0\n```\n?!\n\n"
            "On shop.py, line 9 before the change:\n```diff\n-def refund(amount):\n```\n"
            "Fix this: refund is gone, and was public. See `refund`. Bring it back <b>."
        ]


def test_attempts_stand_side_by_side_with_the_inputs_on_which_they_differ(repo, console, page):
    repo.commit(quick.FAST)
    script = f"[ $JUMAR_ATTEMPT = 3 ] && exit 7; {quick.FIX}; echo $JUMAR_ATTEMPT | tee src/c > tests/c"
    with Project.open(repo.root) as project:
        run = project.run("Fix a", AgentSettings(command=script), attempts=3, max_revisions=1).run
    page.set_viewport_size({"width": 1400, "height": 900})
    url = console(repo.root).replace("/?", f"/runs/{run}?")
    with servers_used(repo.root) as used:  # an open page is no risk to the checks of a run
        page.goto(url)
    assert not any(server.serves_checkout for server in used)
    states = ["Attempt 1 admitted", "Attempt 2 admitted", "Attempt 3 abstained"]
    expect(page.locator(".attempts thead th")).to_have_text(states)
    answers = ["passes", "fails", "not compared", "fails", "passes", "not compared"]
    expect(page.locator(".differing td")).to_have_text(answers)
    expect(page.locator(".differing th code")).to_have_text(["c (attempt 1's)", "c (attempt 2's)"])
    versions = page.locator(".versions", has_text="src/c")
    expect(versions.locator(".line")).to_have_text(["1", "2"])
    assert len({each.bounding_box()["y"] for each in versions.locator("> *").all()}) == 1
    versions.get_by_role("button", name="Comment on line 1").last.click()
    expect(page.get_by_role("textbox", name="Comment on src/c of attempt 2, line 1")).to_be_focused()
    assert_readable(page)
    assert fits_a_phone(page)
    page.get_by_role("link", name="Compare with attempt 1").first.click()
    expect(page.locator(".line")).to_have_text(["1", "2", "1", "2"])
