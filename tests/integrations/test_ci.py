import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner
from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from jumar.cli import jumar
from jumar.cli.action import _annotate, approver, base_of
from jumar.errors import UsageError
from jumar.project import Project
from jumar.runs import markdown
from jumar.runs.blocks import Output
from jumar.runs.markdown import block, span
from jumar.verdict import Reason
from jumar.workspace.git import Git
from support.quick import LIBRARY, WITHOUT_REFUND
from support.repos import PROJECT, Repo

ACTION = yaml.safe_load((PROJECT / "action.yml").read_text())
STEPS = {step["id"]: step for step in ACTION["runs"]["steps"]}
AUTHOR, REVIEWER = ({"login": login, "type": "User"} for login in ("author", "reviewer"))
LABELED = {"action": "labeled", "label": {"name": "suite-approved"}, "sender": REVIEWER}
MARKUP = st.lists(st.sampled_from(["`", "```", "\n", "\r", " ", "<img src=x>", "[a](b)", "# ", "~~~", "\\"]))


def program(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed")


@given(MARKUP.map("".join))
@example("\n```\n<img src=x>")
def test_text_in_a_summary_stays_text(text):
    page = MarkdownIt().render(f"- {span(text)}\n\n{block(text)}\n\nend")
    assert re.findall(r"<(\w+)", page) == ["ul", "li", "code", "pre", "code", "p"]


@pytest.mark.parametrize(("mode", "code"), [("shadow", 0), ("warn", 0), ("enforce", 1)])
def test_a_mode_changes_the_exit_code_and_never_the_verdict(repo, tmp_path, monkeypatch, mode, code):
    repo.commit({"src/a": "broken\n", "jumar.toml": '[[check]]\nname = "tests"\nrun = "true"\n'})
    monkeypatch.chdir(repo.root)
    ran = CliRunner().invoke(jumar, f"verify --base=HEAD~ --mode={mode} --summary=../s.md --json")
    assert (ran.exit_code, "Warning" in ran.stderr) == (code, mode == "warn")
    assert json.loads(ran.stdout)["verdict"] == "rejected"
    assert "```text\nsrc/a is broken\n```" in (tmp_path / "s.md").read_text()


def test_in_shadow_mode_not_even_bad_input_breaks_a_build(repo, tmp_path):
    ran = repo.jumar("verify", "--base=nowhere", "--mode=shadow", "--summary", tmp_path / "s.md", "--json")
    assert (ran.code, ran.outcome) == (0, (None, "unknown-ref"))
    assert "unknown-ref" in (tmp_path / "s.md").read_text()
    shutil.rmtree(repo.root / ".git/jumar")
    repo.write({".git/jumar": "a file where the store belongs"})
    assert [repo.jumar("verify", f"--mode={mode}").code for mode in ("shadow", "enforce")] == [0, 4]


@pytest.mark.parametrize(
    ("event", "expected"),
    [
        (LABELED, "reviewer"),
        (LABELED | {"action": "synchronize"}, None),
        (LABELED | {"label": {"name": "bug"}}, None),
        (LABELED | {"sender": AUTHOR}, None),
        (LABELED | {"sender": {"login": "tool[bot]", "type": "Bot"}}, None),
    ],
)
def test_only_another_persons_adding_of_the_label_approves(event, expected):
    assert (
        approver(event | {"pull_request": {"user": AUTHOR}}, "suite-approved", self_approval=False)
        == expected
    )


def run_action(clone, folder, event, **inputs):
    """The action's last step, as a runner starts it. This environment stands in for the installed one."""
    step = STEPS["verify"]
    folder.mkdir()
    (folder / "jumar").symlink_to(sys.prefix)
    (folder / "event").write_text(json.dumps(event))
    defaults = {
        f"${{{{ inputs.{name} }}}}": inputs.get(name, spec["default"])
        for name, spec in ACTION["inputs"].items()
    }
    files = {"GITHUB_EVENT_PATH": "event", "GITHUB_OUTPUT": "output", "GITHUB_STEP_SUMMARY": "summary"}
    env = {name: defaults[value] for name, value in step["env"].items()} | {"RUNNER_TEMP": str(folder)}
    env |= {name: str(folder / file) for name, file in files.items()}
    for file in files.values():
        (folder / file).touch()
    done = subprocess.run(
        ["bash", "-ec", step["run"]], cwd=clone.root, env=os.environ | env, capture_output=True, text=True
    )
    assert done.stderr == ""
    return done, (folder / "output").read_text().split(), (folder / "summary").read_text()


def test_a_pull_requests_change_to_the_suite_waits_for_the_label(repo, tmp_path):
    stale = repo.git("rev-parse", "HEAD")
    repo.git("switch", "-qc", "request")
    repo.commit({"tests/a": "new\n", "src/a": "new\n"})
    head = repo.git("rev-parse", "HEAD")
    repo.git("switch", "-q", "main")
    repo.commit({"tests/b": "moved on\n", "src/b": "moved on\n"})
    repo.git("merge", "-q", "--no-edit", "request")
    repo.git("clone", "-q", "--depth=2", repo.root.as_uri(), tmp_path / "clone")
    clone = Repo(tmp_path / "clone")
    event = {"pull_request": {"user": AUTHOR, "head": {"sha": head}, "base": {"sha": stale}}}

    done, outputs, summary = run_action(clone, tmp_path / "first", event | {"action": "opened"})
    assert (done.returncode, outputs[:2]) == (3, ["verdict=escalated", "reason=suite-change"])
    assert done.stdout.splitlines()[-1].startswith("::error title=Jumar::")
    assert "-right\n+new" in summary
    assert "tests/b" not in summary

    shutil.rmtree(clone.root / ".git/jumar")
    done, outputs, summary = run_action(clone, tmp_path / "second", event | LABELED)
    assert (done.returncode, outputs[:2]) == (0, ["verdict=admitted", "reason=approved"])
    assert "reviewer approved" in summary


@pytest.mark.parametrize(
    ("inputs", "code", "levels"),
    [({}, 0, ["warning"]), ({"hold": "api-removed, weak-test"}, 3, ["error"]), ({"mode": "shadow"}, 0, [])],
)
def test_the_action_annotates_the_line_of_a_finding(repo, tmp_path, inputs, code, levels):
    repo.commit(LIBRARY)
    event = {"before": repo.git("rev-parse", "HEAD")}
    repo.commit(WITHOUT_REFUND)
    done, _, summary = run_action(repo, tmp_path / "job", event, **inputs, **{"findings-seconds": "30"})
    place = "file=price.py,line=2,title=Jumar%3A api-removed"
    annotations = [line for line in done.stdout.splitlines() if "title=Jumar%3A api-removed" in line]
    assert annotations == [f"::{level} {place}::refund is gone, and was public.%0Arefund" for level in levels]
    assert (done.returncode, "refund is gone" in summary) == (code, True)


def test_a_pull_requests_title_and_text_are_the_goal_and_stay_text(repo, tmp_path):
    repo.commit(LIBRARY)
    base = repo.git("rev-parse", "HEAD")
    repo.commit(WITHOUT_REFUND)
    request = {"user": AUTHOR, "head": {"sha": repo.git("rev-parse", "HEAD")}, "base": {"sha": base}}
    request |= {"title": "--mode=shadow $(touch ran) \0\ud800", "body": "Remove refund.\r\n" + "é " * 60_000}
    inputs = {"hold": "api-removed", "findings-seconds": "30"}
    done, outputs, summary = run_action(repo, tmp_path / "job", {"pull_request": request}, **inputs)
    assert "price.py:2: refund is gone, and was public. The goal allows that by naming it." in summary
    assert (done.returncode, outputs[0], repo.git("status", "--porcelain")) == (0, "verdict=admitted", "")


@pytest.mark.parametrize("push", [{"before": "0" * 40}, {"before": "1" * 40, "forced": True}])
def test_a_push_with_no_earlier_commit_is_compared_with_what_it_builds_on(repo, tmp_path, push):
    fork, commits = repo.git("rev-parse", "HEAD"), []
    repo.git("switch", "-qc", "new")
    for _ in range(2):
        repo.commit()
        commits.append({"id": repo.git("rev-parse", "HEAD")})

    def base(depth, *options, **event):
        clone = tmp_path / f"clone{depth}"
        repo.git("clone", "-q", f"--depth={depth}", *options, repo.root.as_uri(), clone)
        return base_of(push | {"repository": {"default_branch": "main"}} | event, Git(clone))

    assert base(9, "--no-single-branch", commits=commits[1:]) == base(3, commits=commits) == fork
    with pytest.raises(UsageError, match="fetch-depth: 0"):
        base(2, commits=commits)
    assert base(8, repository={"default_branch": "new"}, commits=commits) == fork


def test_verify_explains_an_all_zero_base(repo):
    with Project.open(repo.root) as project, pytest.raises(UsageError, match="first push"):
        project.verify(base="0" * 40)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a checkout to another user")
def test_the_action_judges_the_first_push_of_a_checkout_that_another_user_owns(repo, tmp_path):
    repo.git("update-ref", "-d", "HEAD")
    repo.commit()
    for path in [repo.root, *repo.root.rglob("*")]:
        os.lchown(path, 1001, 1001)
    done, outputs, _ = run_action(repo, tmp_path / "job", {"before": "0" * 40})
    assert (done.returncode, outputs[0]) == (0, "verdict=admitted")
    with pytest.raises(UsageError, match=r"safe\.directory"):
        Project.open(repo.root)


@pytest.mark.parametrize(
    ("mode", "own", "code", "said"),
    [
        ("shadow", "", 0, "needs Python 3.11"),
        ("enforce", "", 4, "needs Python 3.11"),
        ("warn", "own", 0, "own"),
    ],
)
def test_the_action_passes_over_an_old_python_and_fails_only_to_enforce(tmp_path, mode, own, code, said):
    for name, script in {"python3": "exit 1", "own": 'test "$2" = -c || ! echo own'}.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    env = {"PATH": str(tmp_path), "ACTION_MODE": mode, "ACTION_PYTHON": "", "ACTION_OWN_PYTHON": own}
    command = [program("bash"), "-eo", "pipefail", "-c", STEPS["install"]["run"]]
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert (done.returncode, said in done.stdout, "::error" in done.stdout) == (code, True, True)
    assert STEPS["python"]["with"]["update-environment"] is False


def test_a_git_that_is_too_old_is_named(repo, tmp_path):
    (tmp_path / "git").write_text("#!/bin/sh\necho git version 2.25.1\n")
    (tmp_path / "git").chmod(0o755)
    ran = repo.jumar("verify", "--json", env={"PATH": str(tmp_path)})
    assert (ran.code, ran.outcome) == (4, ("abstained", "missing-program"))
    assert f"needs git 2.30 or newer, and {tmp_path}/git is version 2.25." in ran.err


def test_no_path_or_message_ends_an_annotation_early(capsys):
    _annotate("notice", "50%: a, b\r\n::error::", file="50%,a::b\n.py")
    assert capsys.readouterr().out == "::notice file=50%25%2Ca%3A%3Ab%0A.py::50%25: a, b%0D%0A::error::\n"


def test_a_checkout_that_is_not_the_pull_request_is_never_admitted(repo, tmp_path):
    """Under `pull_request_target`, the default checkout is the base."""
    request = {"user": AUTHOR, "head": {"sha": "1" * 40}, "base": {"sha": repo.git("rev-parse", "HEAD")}}
    done, outputs, _ = run_action(repo, tmp_path / "job", {"pull_request": request})
    assert (done.returncode, outputs, "neither this pull request's" in done.stdout) == (2, [], True)


def test_no_expression_stands_in_a_script():
    assert [name for name, step in STEPS.items() if "${{" in step.get("run", "")] == []


def test_actionlint_passes_the_documented_workflow(repo):
    workflow = re.search(r"```yaml\n(.*?)```", (PROJECT / "docs/ci.md").read_text(), re.DOTALL)[1]
    workflow, uses = re.subn(r"uses: \S+/jumar@\S+", "uses: ./", workflow)
    assert uses == 1
    shutil.copy(PROJECT / "action.yml", repo.root)
    results = []
    for text in (workflow, workflow.replace("mode:", "mood:")):
        repo.write({".github/workflows/jumar.yml": text})
        done = subprocess.run([program("actionlint")], cwd=repo.root, capture_output=True, text=True)
        results.append((done.returncode, done.stdout))
    assert results[0] == (0, "")
    assert '"mood" is not defined' in results[1][1]


def test_staged_judges_the_index_and_leaves_it_alone(repo):
    repo.write({"src/a": "broken\n"})
    repo.git("add", "src/a")
    repo.write({"src/a": "right\n"})
    index = (repo.root / ".git/index").read_bytes()
    with Project.open(repo.root) as project:
        result = project.verify(staged=True)
    assert (repo.root / ".git/index").read_bytes() == index
    assert (result.verdict, result.tree) == ("rejected", repo.git("write-tree"))


def test_pre_commit_runs_the_hook_on_what_would_be_committed(repo, tmp_path):
    manifest = ".pre-commit-hooks.yaml"
    hooks = Repo.create(tmp_path / "hooks", {manifest: Path(PROJECT, manifest).read_text()})
    source = {"repo": str(hooks.root), "rev": hooks.git("rev-parse", "HEAD"), "hooks": [{"id": "jumar"}]}
    repo.commit({".pre-commit-config.yaml": json.dumps({"repos": [source]}), "tests/c": "right\n"})
    subprocess.run([program("pre-commit"), "install"], cwd=repo.root, check=True, capture_output=True)

    repo.write({"src/c": "right\n"})  # the fix, in a file that was never added
    repo.write({"notes": "x"})
    repo.git("add", "notes")
    refused = subprocess.run(["git", "commit", "-m", "Fix"], cwd=repo.root, capture_output=True, text=True)
    assert refused.returncode == 1
    assert "1 test fails" in refused.stderr
    repo.git("add", "--intent-to-add", "src/c")
    repo.git("commit", "-am", "Fix")  # git gives the hook an index of its own
    assert repo.git("status", "--porcelain") == ""


def test_a_section_that_does_not_fit_is_named_and_the_later_ones_stay():
    blocks = [Output("x" * 500, "Long"), Output("evidence", "Short")]
    text = markdown.page("admitted", Reason("done", "Done."), blocks, limit=100)
    assert ("xxx" in text, "evidence" in text, "no room here for ` Long `" in text) == (False, True, True)
