"""An open page stays true, in a real browser, while a scripted agent is started, stopped and killed."""

import json
import os
import signal
from urllib.parse import urlsplit

from playwright.sync_api import expect

from jumar import AgentSettings, Project
from jumar.store import RunStarted
from jumar.workspace.notices import Notice
from support import quick
from support.contrast import assert_readable

# It waits, fails as a CLI does, or works and reports its cost, as the file `mood` says.
AGENT = """case $(cat {mood}) in
  slow) echo 'step: Reading the tests'; sleep 600 ;;
  quota) echo 'fatal: You have exceeded your quota'; exit 1 ;;
  login) echo 'fatal: Not logged in'; exit 1 ;;
  *) {fix}; grep -q 'Add notes' "$JUMAR_PROMPT_FILE" && echo noted > notes
     echo '{{"tokens": 1200, "dollars": 0.25}}' ;;
esac"""
CONFIG = """
[agent]
name = "scripted"
[agents.scripted]
run = {run}
[agents.scripted.output]
progress = ['^step: (.*)']
error = ['^fatal: (.*)']
input_tokens = ["tokens"]
dollars = ["dollars"]
"""


def test_a_run_is_started_stopped_killed_revised_and_applied(repo, console, page, tmp_path):
    mood = tmp_path / "mood"
    mood.write_text("slow")
    run = json.dumps(AGENT.format(mood=mood, fix=quick.FIX))
    repo.commit(quick.RED | {"jumar.toml": quick.FAST_CONFIG + CONFIG.format(run=run)})
    page.goto(console(repo.root))
    state, button = page.locator("#state"), lambda name: page.get_by_role("button", name=name)
    page.get_by_role("link", name="Start a run").click()
    page.get_by_label("What should the agent achieve?").fill("Make a right")
    page.reload()
    expect(page.get_by_label("What should the agent achieve?")).to_have_value("Make a right")
    assert_readable(page)
    button("Start").dblclick()
    expect(page.locator("#progress")).to_contain_text("Reading the tests")
    assert_readable(page)
    assert page.evaluate("localStorage.length") == 0  # the draft has served
    button("Stop").click()
    expect(state).to_contain_text("interrupted")

    button("Go on").dblclick()
    expect(state).to_contain_text("running")
    with Project.open(repo.root) as project:
        (started,) = project.runs()
        os.kill(project.store.runs.journal(started.id).process(), signal.SIGKILL)
    expect(page.get_by_role("alert")).to_contain_text("killed by signal 9")
    expect(state).to_contain_text("interrupted")

    for fault, cause in (("quota", "exceeded your quota"), ("login", "Not logged in")):
        mood.write_text(fault)
        button("Go on").click()
        expect(state).to_contain_text(cause)
        expect(state).to_contain_text("abstained")
    assert_readable(page)
    mood.write_text("well")
    button("Go on").click()
    expect(page.locator("main")).to_contain_text("1,200 tokens, $0.25")
    expect(page.locator("main .banner:visible")).to_have_count(0)

    page.keyboard.type("a eAdd")  # "a" selects Apply, which a space does not press, and "e" the message
    with Project.open(repo.root) as project, project.store.runs.journal(started.id).locked():
        project.store.ledger.append(started.id, Notice(message="Something else has the run."))
        expect(page.get_by_role("textbox", name="What you had typed")).to_be_focused()
        page.keyboard.type(" no")
    expect(page.locator("#revise textarea")).to_be_focused()
    page.keyboard.type("tes")
    assert repo.read("src/a") == "wrong\n"
    button("Send to the agent").click()
    expect(page.locator(".goal-rest")).to_have_text("Add notes")
    page.get_by_text("Commit it, or make a branch").click()
    button("Make the branch").click()
    expect(page.get_by_role("alert")).to_contain_text("Give the new branch a name")
    assert_readable(page)
    button("Apply").dblclick()
    expect(page.get_by_role("status")).to_contain_text("Wrote 2 files")
    expect(page.locator("#places")).to_have_text("Applied to this work tree.")
    assert (repo.read("src/a"), repo.read("notes")) == ("right\n", "noted\n")
    page.goto(page.url.replace(urlsplit(page.url).path, f"/runs/{started.id}"))
    expect(page.locator("#followers")).to_contain_text("The work went on in run")


def test_an_open_page_warns_of_another_change_and_keeps_its_comment(repo, console, page):
    repo.commit(quick.FAST)
    script = 'echo new | tee src/a > tests/a; grep -q Surprise "$JUMAR_PROMPT_FILE" && touch surprise; true'
    with Project.open(repo.root) as project:
        run = project.run("Change a", AgentSettings(command=script), max_revisions=1).run
        page.goto(console(repo.root).replace("/?", f"/runs/{run}?"))
        page.locator(".line.added .at").first.click()
        page.keyboard.type("A note")
        expect(page.locator("#another-change")).to_be_hidden()
        project.revise("Surprise me", run)
    expect(page.locator("#another-change")).to_be_visible()
    expect(page.locator(".remark textarea")).to_have_value("A note")
    expect(page.locator("#typed")).to_be_hidden()


def test_a_refresh_keeps_ones_place_and_an_old_tab_says_that_it_is_old(repo, console, page):
    repo.commit(quick.FAST)
    with Project.open(repo.root) as project:
        ledger, japanese = project.store.ledger, "料金の計算を直して、" * 30
        for number in range(30):
            ledger.append(f"old{number}", RunStarted(method="run", goal=f"Older goal {number}"))
        ledger.append("japanese", RunStarted(method="verify", goal=f"Fix {japanese}"))
        page.goto(url := console(repo.root))
        expect(page.locator("#run-japanese")).to_contain_text(japanese[:150])
        link = page.get_by_role("link", name="Older goal 3", exact=True)
        link.focus()
        link.select_text()
        place = link.bounding_box()["y"]

        journal = project.store.runs.new_journal()
        with journal.locked():
            journal.record(RunStarted(method="run", goal="Fix https://example.com/" + "a" * 300))
            row = page.locator(f"#run-{journal.run}")
            expect(row).to_contain_text("running")
            expect(row).to_contain_text("Fix https://example.com/aaa")
            expect(link).to_be_focused()
            assert page.evaluate("String(getSelection())") == "Older goal 3"
            assert abs(link.bounding_box()["y"] - place) < 2

            page.get_by_role("searchbox").fill("EXAMPLE.com")
            expect(page.locator("a[data-row]")).to_have_count(1)
            expect(page.get_by_role("searchbox")).to_be_focused()
            console.processes[0].terminate()
            expect(page.get_by_text("The console has stopped")).to_be_visible()
            expect(row).to_contain_text("unknown")
            assert_readable(page)
            console.processes[0].wait()
            url = console(repo.root, "--port", str(urlsplit(url).port))
            expect(page.get_by_text("The console was restarted")).to_be_visible()
            page.goto(url)
            expect(row).to_contain_text("running")
        expect(row).to_contain_text("interrupted")  # with no event
    assert_readable(page)
