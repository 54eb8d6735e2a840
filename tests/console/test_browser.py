"""The console in a real browser, with scripted agents."""

from playwright.sync_api import expect

from jumar import Project
from jumar.evolve.events import RolledBack
from jumar.evolve.history import Evolution
from support import quick
from support.contrast import assert_readable
from support.repos import jumar

HOSTILE = "<img src=x onerror=alert(1)><script>alert(1)</script>"


def test_a_run_appears_live_and_is_applied_and_its_text_stays_text(repo, console, page, tmp_path):
    repo.commit(quick.RED)
    page.goto(console(repo.root))
    expect(page.get_by_text("Nothing has run here yet")).to_be_visible()
    with Project.open(repo.root) as project:
        project.run(
            HOSTILE, quick.agent(f"{quick.FIX}; echo '{HOSTILE}' | tee notes", quick.BREAK), min_revisions=2
        )
    page.get_by_role("link", name=HOSTILE).click()
    expect(page.locator("svg circle")).to_have_count(3)
    page.get_by_role("button", name="Apply").click()
    expect(page.get_by_role("status")).to_contain_text("Wrote 2 files")
    assert repo.read("src/a") == "right\n"

    assert_readable(page)
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.goto(f"file://{repo.jumar('report').out.strip()}")
    expect(page.locator(".diff .added", has_text=HOSTILE).first).to_be_visible()
    expect(page.locator("img, script, form, [href], [src]")).to_have_count(0)
    expect(page.locator(".badge.admitted").first).to_have_css("font-weight", "600")


def test_a_harness_is_inspected_and_rolled_back(tmp_path, console, page):
    folder = tmp_path / "demo"
    evolved = jumar("demo", "evolve", "--folder", folder, "--json", cwd=tmp_path).json
    page.goto(console(folder))
    page.locator("a[data-row]").first.click()
    expect(page.locator("dt:text-is('In force') + dd")).to_have_text(evolved["candidate"])
    page.get_by_role("link", name="Batch 1").click()
    page.locator(".matrix td a:visible").first.click()
    expect(page.get_by_role("heading", name="Proxies")).to_be_visible()
    page.go_back()
    page.go_back()
    page.get_by_label("Version").select_option("h0")
    page.get_by_role("button", name="Roll back").dblclick()
    expect(page.locator("dt:text-is('In force') + dd")).to_have_text("h0")
    with Project.open(folder) as project:
        past = Evolution.open(project.store)
        assert past.harness_file.read_text() == past.source("h0")
        assert len(project.store.ledger.entries(RolledBack)) == 1
    assert "Candidates by task" in jumar("report", "-o", "-", cwd=folder).out
