"""A runner that Jumar has never heard of works once it is in the registry."""

import os
import subprocess
import sys

import pytest

from support.repos import Ran
from support.runners import write

# Runs each file `*.case` as a shell script, and stops at the first failure unless it is given --all.
PROGRAM = """
    #!/bin/sh
    for case in *.case; do
        if sh "$case"; then echo "ok $case"; else echo "bad $case"; code=1; [ "$1" = --all ] || break; fi
    done
    exit ${code:-0}
"""
PROBE = """
    claim
    cases --all >"$jumar_folder/cases"
    exit
"""
RUNNER = """
    from pathlib import Path

    from jumar.runners import RUNNERS
    from jumar.runners.invocation import Invocation, TestOutcome, read_lines
    from jumar.runners.protocol import TestRunner
    from jumar.runners.tree import DetectedCheck


    class Cases(TestRunner):
        name = command = results_file = "cases"
        programs = ("cases",)
        probes = {"cases.sh": Path(__file__).with_name("probe.sh")}
        test_files = r".*\\.case"
        config_files = r"cases\\.conf"
        dropped_variables = "CASES_FILTER"

        def detect(self, tree):
            return [DetectedCheck("cases", folder, "cases") for folder in tree.folders_with("cases.conf")]

        def instrument(self, probes, results):
            return {"CASES_OPTIONS": "--probed"}

        def read(self, folder, paths):
            invocation = Invocation("cases")
            for word, name in map(str.split, filter(None, read_lines(folder / "cases"))):
                invocation.record(name, TestOutcome.PASSED if word == "ok" else TestOutcome.FAILED)
            return invocation


    RUNNERS.append(Cases())

    from jumar.cli import main

    main()
"""


@pytest.fixture
def jumar(repo, tmp_path):
    write(repo.root, {"bin/cases": PROGRAM})
    (repo.root / "bin/cases").chmod(0o755)
    write(tmp_path, {"probe.sh": PROBE, "with_cases.py": RUNNER})
    clean = '[ -z "$CASES_FILTER$CASES_OPTIONS$JUMAR_ADDED_CASES_OPTIONS" ]'
    repo.commit({"cases.conf": "", "total": "3", "a.case": "grep -q 4 total", "b.case": clean})

    def jumar(*arguments):
        env = os.environ | {"PATH": f"{repo.root}/bin:{os.environ['PATH']}", "CASES_FILTER": "a"}
        argv = [sys.executable, tmp_path / "with_cases.py", *arguments, "--json"]
        done = subprocess.run(argv, cwd=repo.root, env=env, capture_output=True, text=True)
        return Ran(done.returncode, done.stdout, done.stderr)

    return jumar


def test_a_new_runner_is_detected_instrumented_and_read(jumar):
    ran = jumar("run", "Make it 4", "--agent-command", "echo 4 > total")
    assert ran.outcome == ("admitted", "done")
    (check,) = ran.json["checks"]
    assert (check["command"], check["runner"], check["tests"]["passed"]) == ("cases", "cases", 2)
    assert ran.json["red_to_green"] == ["a.case"]


def test_a_new_runners_files_belong_to_the_suite(jumar, repo):
    repo.write({"total": "4", "cases.conf": "skip = a", "c.case": "true"})
    ran = jumar("verify")
    assert ran.outcome == ("escalated", "suite-change")
    assert ran.json["suite_changes"]["edits"] == ["cases.conf: is edited"]
    assert ran.json["suite_changes"]["additions"] == ["c.case: is new"]
