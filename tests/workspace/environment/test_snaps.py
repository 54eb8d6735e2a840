"""A folder that is laid out as snapd does it stands in for snaps, which need a daemon."""

import os

import pytest

from jumar import Project
from support.quick import outcome

REFUSAL = "snap-confine is packaged without necessary permissions and cannot continue"


@pytest.fixture
def project(repo, monkeypatch):
    root = repo.root.parent / "snap"

    def script(path, line):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"#!/bin/sh\n{line}\n")
        path.chmod(0o755)

    script(root / "snapd/snap", f"echo {REFUSAL} >&2; exit 1")
    (root / "bin").mkdir()
    for snap, confinement, app in [
        ("lang", "classic", "lang"),
        ("kit", "classic", "run"),
        ("db", "strict", "db"),
    ]:
        script(root / snap / "current/bin" / app, "true")
        script(root / snap / "current/meta/snap.yaml", f"confinement: {confinement}")
        (root / "bin" / (snap if snap == app else f"{snap}.{app}")).symlink_to(root / "snapd/snap")
    (root / "bin/run").symlink_to("kit.run")
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{root}/bin")
    repo.commit({"jumar.toml": f"[environment]\nwritable = ['{root}']\n"})
    with Project.open(repo.root) as project:
        if not project.sandbox.confines:
            pytest.skip("no sandbox works here")
        yield project


def test_a_classic_snap_runs_without_its_launcher(project):
    assert outcome(project.verify(checks=["lang && run && ! db"])) == ("admitted", "green")


@pytest.mark.parametrize("check", ["lang && A=1 db 2>/dev/null", "sh -c db"])
def test_a_launcher_that_cannot_be_avoided_is_named_and_gives_no_verdict(project, check):
    result = project.verify(checks=[check])
    assert outcome(result) == ("abstained", "sandbox-failed")
    assert "through snap's launcher" in result.reason.message
