"""How the console's pages hold up with 10,000 runs and a 5 MB transcript, against 50 runs and 60 kB."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

from large_repository import git, seconds

from jumar import AgentSettings, Project, Result, Verdict
from jumar.store.runs import RunStarted
from jumar.verdict import Reason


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
    command = [Path(sys.executable).with_name("jumar"), "console", "--no-open"]
    with subprocess.Popen(
        command, cwd=root, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as console:
        base, token = console.stdout.readline().strip().split("/?")
        fetch = build_opener(ProxyHandler({})).open
        try:
            return {
                name: seconds(lambda p=path: fetch(base + p + token).read(), 21)
                for name, path in pages.items()
            }
        finally:
            console.terminate()


def main():
    with tempfile.TemporaryDirectory() as scratch:
        os.environ |= {"XDG_CACHE_HOME": f"{scratch}/cache", "XDG_CONFIG_HOME": f"{scratch}/config"}
        small = page_seconds(Path(scratch, "small"), 50, 60_000)
        large = page_seconds(Path(scratch, "large"), 10_000, 5_000_000)
    for name, taken in large.items():
        print(f"{name}: {taken * 1000:.0f} ms, {taken / small[name]:.2f}x the small ledger's")


if __name__ == "__main__":
    main()
