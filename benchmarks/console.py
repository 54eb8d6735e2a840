"""How the console's pages hold up with 10,000 runs and a 5 MB transcript, against 50 runs and 60 kB.

And how long a run's page with 300 changed files takes to open in Chromium.
"""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

from large_repository import git, seconds
from playwright.sync_api import sync_playwright

from jumar import AgentSettings, Project, Result, Verdict
from jumar.store.runs import RunStarted
from jumar.verdict import Reason

FILES = 300
FUNCTION = '''def total_{number}(items, rate=0.2):
    """Return the price of the items, with tax."""
    net = sum(item.price * item.count for item in items if item.kind != "gift")
    if net > {number}:
        net -= discount(net, "bulk")
    return round(net * (1 + rate), 2)


'''
# Each file changes in four places, and two lock files are rewritten.
EDIT = """sed -i '3s/price/cost/; 67s/price/cost/; 131s/price/cost/; 195s/price/cost/' src/*/*.py
seq 20000 > uv.lock; seq 20000 > package-lock.json; touch fixed"""
# From the start of the navigation until the page has loaded and is drawn.
DRAWN = (
    """() => new Promise((done) => requestAnimationFrame(() => setTimeout(() => done(performance.now()))))"""
)


def fill(root, runs, log_bytes):
    root.mkdir()
    git(root, "init")
    with Project.open(root) as project:
        with project.store.ledger.transaction():
            for run in (f"{number:012x}" for number in range(runs)):
                project.store.ledger.append(run, RunStarted(method="run", goal="An earlier run"))
                project.store.ledger.append(
                    run, Result(run=run, verdict=Verdict.ADMITTED, reason=Reason("done", ""))
                )
        agent = AgentSettings(command=f"yes a line of a long log | head -c {log_bytes}; touch fixed")
        return project.run("Print a lot", agent, checks=["test -e fixed"]).run


def page_seconds(root, runs, log_bytes):
    run = fill(root, runs, log_bytes)
    revision = f"/runs/{run}/revisions/1"
    pages = {
        "the newest runs": "/?",
        "the oldest runs": f"/?page={runs // 50}&",
        "a run": f"/runs/{run}?",
        "a revision with its log": f"{revision}?",
        "the end of the log": f"{revision}/transcript?page={log_bytes // 60_000}&",
    }
    with console_in(root) as (base, token):
        fetch = build_opener(ProxyHandler({})).open
        return {
            name: seconds(lambda p=path: fetch(base + p + token).read(), 21) for name, path in pages.items()
        }


@contextmanager
def console_in(root):
    command = [Path(sys.executable).with_name("jumar"), "console", "--no-open"]
    with subprocess.Popen(
        command, cwd=root, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as console:
        try:
            yield console.stdout.readline().strip().split("/?")
        finally:
            console.terminate()


def large_change(root):
    for number in range(FILES - 3):
        path = root / "src" / f"part{number // 20}" / f"prices{number}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(FUNCTION.format(number=number + each) for each in range(30)))
    git(root, "init")
    with Project.open(root) as project:
        agent = AgentSettings(command=EDIT)
        result = project.run("Fix the prices", agent, checks=["test -e fixed"], findings_seconds=0)
    assert len(result.details["changed"]) == FILES
    return result.run


def opening_seconds(root, chromium):
    """Return the time that the page takes when a new console shows it first, and the median after that."""
    run = large_change(root)
    offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    with console_in(root) as (base, token), sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium, args=offline).new_page()
        page.goto(f"{base}/?{token}")
        page.wait_for_timeout(3000)  # Chromium's own start is not the page's
        samples = []
        for _ in range(8):
            page.goto(f"{base}/?{token}", wait_until="networkidle")  # the list, from which a person comes
            page.goto(f"{base}/runs/{run}?{token}")
            samples.append(page.evaluate(DRAWN) / 1000)
            assert page.locator(".file").count() == FILES
    return samples[0], statistics.median(samples[1:])


def main():
    with tempfile.TemporaryDirectory() as scratch:
        os.environ |= {"XDG_CACHE_HOME": f"{scratch}/cache", "XDG_CONFIG_HOME": f"{scratch}/config"}
        small = page_seconds(Path(scratch, "small"), 50, 60_000)
        large = page_seconds(Path(scratch, "large"), 10_000, 5_000_000)
        for name, taken in large.items():
            print(f"{name}: {taken * 1000:.0f} ms, {taken / small[name]:.2f}x the small ledger's")
        if chromium := shutil.which("chromium") or shutil.which("chromium-browser"):
            first, later = opening_seconds(Path(scratch, "change"), chromium)
            print(f"a run with {FILES} changed files, in Chromium: {later:.2f} s, and {first:.2f} s at first")
        else:
            print("A run with many changed files is not timed, since Chromium is not installed.")


if __name__ == "__main__":
    main()
