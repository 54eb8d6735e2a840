"""What Jumar adds to each revision on a large repository, as a multiple of `git status`.

A scripted agent changes three files per call, and the check always fails. The time from one call to the
next is taken from the run's events, less the agent's and the check's own time (each with its sandbox).
"""

import argparse
import itertools
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from jumar import AgentSettings, Project
from jumar.admission.evidence import Evidence
from jumar.agents.calls import AgentCalled
from jumar.store.runs import Note, RunStarted

FILES_PER_FOLDER = 50
AGENT = 'for n in 0 1 2; do echo "# $JUMAR_REVISION" >> src/part0/folder$n/file0.py; done; echo edited'


def git(root, *arguments):
    identity = ["-c", "user.name=Benchmark", "-c", "user.email=benchmark@localhost", "-c", "gc.auto=0"]
    subprocess.run(["git", *identity, *arguments], cwd=root, check=True, capture_output=True)


def seconds(action, times):
    samples = []
    for _ in range(times):
        began = time.perf_counter()
        action()
        samples.append(time.perf_counter() - began)
    return statistics.median(samples)


def make_repository(root, files):
    for number in range(files):
        folder = number // FILES_PER_FOLDER
        path = (
            root / "src" / f"part{folder // 30}" / f"folder{folder}" / f"file{number % FILES_PER_FOLDER}.py"
        )
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"VALUE = {number}\n" * 20)
    git(root, "init")
    git(root, "-c", "core.bigFileThreshold=1", "add", "-A")  # straight into a pack, as after a clone
    git(root, "commit", "-m", "Start")
    time.sleep(1.1)  # git reads the content of files that are as new as its index
    git(root, "status")


def time_revisions(root, revisions):
    """The medians of Jumar's time, of the check's, and of a `git status` that is run in each revision."""
    marks, checks, statuses, not_ours = [], [], [], 0.0

    def watch(news):
        nonlocal not_ours
        if isinstance(news, Evidence):
            checks.append(news.seconds)
            not_ours += news.seconds
        if isinstance(news, Note) and news.text == "edited":  # in the agent's time, when Jumar does nothing
            statuses.append(seconds(lambda: git(root, "status"), 1))
        if isinstance(news, AgentCalled):
            not_ours += news.seconds
            marks.append(time.perf_counter() - not_ours)

    with Project.open(root) as project:
        project.run(
            "Edit", AgentSettings(command=AGENT), checks=["false"], max_revisions=revisions, watch=watch
        )
    ours = [after - before for before, after in itertools.pairwise(marks)]
    return map(statistics.median, (ours, checks, statuses))


def fresh_worktree(root):
    git(root, "worktree", "add", "--detach", root.parent / "fresh")
    git(root, "worktree", "remove", "--force", root.parent / "fresh")


def status_seconds(root, events):
    """`jumar status` over a ledger of this many events, ten to a run."""
    root.mkdir()
    git(root, "init")
    with Project.open(root) as project, project.store.ledger.transaction():
        evidence = Evidence(tree="t", suite="s", execution="e", sandbox="process", results=[])
        for number in range(events):
            event = evidence if number % 10 else RunStarted(method="run", goal="Edit")
            project.store.ledger.append(f"{number // 10:012x}", event)
    command = [Path(sys.executable).with_name("jumar"), "status"]
    return seconds(lambda: subprocess.run(command, cwd=root, check=True, capture_output=True), 9)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, nargs="*", default=[5_000, 50_000])
    parser.add_argument("--revisions", type=int, default=40)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ |= {"XDG_CACHE_HOME": f"{scratch}/cache", "XDG_CONFIG_HOME": f"{scratch}/config"}
        for files in options.files:
            root = Path(scratch, str(files), "repository")
            make_repository(root, files)
            overhead, check, status = time_revisions(root, options.revisions)
            fresh = seconds(lambda root=root: fresh_worktree(root), 1)
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (
                1e6 if sys.platform == "darwin" else 1e3
            )
            print(
                f"{files:,} files: git status {status * 1000:.0f} ms; a revision {overhead * 1000:.0f} ms "
                f"({overhead / status:.1f}x); a fresh worktree {fresh / status:.0f}x; memory {peak:.0f} MB; "
                f"`false` in its sandbox {check * 1000:.0f} ms"
            )
        small, large = (status_seconds(Path(scratch, f"events-{n}"), n) for n in (100, 100_000))
        print(f"jumar status: {small * 1000:.0f} ms with 100 events; {large / small:.2f}x that with 100,000")


if __name__ == "__main__":
    main()
