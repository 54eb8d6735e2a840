"""The step that action.yml runs: from GitHub's event to `jumar verify`, and back to GitHub."""

import json
import os
import secrets
import subprocess
import sys
import traceback
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from jumar.errors import JumarError, UsageError
from jumar.findings.finding import Code, Finding
from jumar.text import clip, printable
from jumar.verdict import Verdict
from jumar.workspace.git import Git, is_no_commit

Event = Mapping[str, Any]

_MOST_ANNOTATIONS = 50  # GitHub shows no more for one job
_LONGEST_GOAL = 20_000  # characters: Linux refuses an argument of over 128 KiB
_ADVICE = (Code.UNTESTED_CHANGE, Code.WEAK_TEST)  # findings about the tests, not about what the code does
_IN_MESSAGE = {"%": "%25", "\r": "%0D", "\n": "%0A"}
_IN_PROPERTY = _IN_MESSAGE | {":": "%3A", ",": "%2C"}


def approver(event: Event, label: str, *, self_approval: bool) -> str | None:
    """Return who added the label, if that started this run. A label added earlier approves nothing."""
    if "pull_request" not in event or event.get("action") != "labeled" or event["label"]["name"] != label:
        return None
    sender, author = event["sender"], event["pull_request"]["user"]
    allowed = sender["type"] == "User" and (self_approval or sender["login"] != author["login"])
    return sender["login"] if allowed else None


def base_of(event: Event, git: Git) -> str | None:
    """Return the event's base commit. Raises `UsageError` if the checkout is not the event's code."""
    if "pull_request" not in event:
        return event.get("merge_group", {}).get("base_sha") or _base_of_push(event, git)
    request = event["pull_request"]
    parents = _parents("HEAD", git)
    if parents[1:] == [request["head"]["sha"]]:
        return parents[0]  # what GitHub merged it into, which the event's base can lag behind
    if git.line("rev-parse", "HEAD") != request["head"]["sha"]:
        raise UsageError(
            "bad-usage",
            f"The checkout is neither this pull request's commit {request['head']['sha']} nor its merge. "
            "Run on `pull_request`, and give actions/checkout no `ref`.",
        )
    return git.optional_line("merge-base", "HEAD", request["base"]["sha"]) or str(request["base"]["sha"])


def _base_of_push(event: Event, git: Git) -> str | None:
    """Return the commit before the push. A new or rewritten branch starts where it leaves the default one."""
    before: str | None = event.get("before")
    if not before or not (is_no_commit(before) or (event.get("forced") and not _has(before, git))):
        return before
    head, default = git.line("rev-parse", "HEAD"), event.get("repository", {}).get("default_branch", "HEAD")
    if (fork := git.optional_line("merge-base", head, f"refs/remotes/origin/{default}")) not in (None, head):
        return fork
    first = next((commit["id"] for commit in event.get("commits") or []), head)
    if _has(first, git) and _has(base := next(iter(_parents(first, git)), head), git):
        return base
    problem = (
        "This push has no earlier commit to compare with, and the commit that it builds on was not fetched."
    )
    raise UsageError("unknown-ref", f"{problem} Give actions/checkout `fetch-depth: 0`.")


def _parents(commit: str, git: Git) -> list[str]:
    """Return a commit's parents, even those that a shallow clone lacks."""
    header = git.line("cat-file", "commit", commit).partition("\n\n")[0].splitlines()
    return [line.split()[1] for line in header if line.startswith("parent ")]


def _has(commit: str, git: Git) -> bool:
    return git.attempt("cat-file", "-e", commit).returncode == 0


def goal_of(event: Event) -> str:
    """Return the pull request's title and text, fit to be one argument of a process."""
    request = event.get("pull_request", {})
    return clip(printable("\n\n".join(filter(None, map(request.get, ("title", "body"))))), _LONGEST_GOAL)


def main(environ: Mapping[str, str]) -> int:
    enforcing = environ["ACTION_MODE"] not in ("shadow", "warn")
    try:
        return _step(environ)
    except JumarError as error:
        _annotate("error", str(error))
        return error.exit_code if enforcing else 0
    except Exception as error:  # not even a bug may fail a job that only tries Jumar
        traceback.print_exc()
        _annotate("error", f"Jumar came to no verdict: {error!r}")
        return Verdict.ABSTAINED.exit_code if enforcing else 0


def _trust_checkout(folder: Path) -> None:
    """Let git use a checkout that another user owns, as in a container job, in this step alone."""
    if Path.cwd().stat().st_uid == os.geteuid():
        return
    home = Path.home()
    usual = [Path(os.getenv("XDG_CONFIG_HOME") or home / ".config", "git/config"), home / ".gitconfig"]
    config, git = folder / "jumar.gitconfig", Git(folder)
    config.write_text("[safe]\ndirectory = *\n")  # its submodules too
    for included in [given] if (given := os.getenv("GIT_CONFIG_GLOBAL")) else usual:
        git.run("config", "--file", str(config), "--add", "include.path", str(included))
    os.environ["GIT_CONFIG_GLOBAL"] = str(config)


def _step(environ: Mapping[str, str]) -> int:
    event, mode = json.loads(Path(environ["GITHUB_EVENT_PATH"]).read_bytes()), environ["ACTION_MODE"]
    _trust_checkout(Path(environ["RUNNER_TEMP"]))
    given = environ["ACTION_BASE"]
    # A pull request's checkout is examined even where a base is given.
    own = base_of(event, Git(Path.cwd())) if "pull_request" in event or not given else None
    if not (base := given or own):
        raise UsageError("bad-usage", "This event has no base. Give the input `base`.")
    flags = [f"--base={base}", f"--mode={mode}", f"--summary={environ['GITHUB_STEP_SUMMARY']}"]
    if goal := goal_of(event):
        flags.append(f"--goal={goal}")
    label = environ["ACTION_LABEL"]
    if name := approver(event, label, self_approval=environ["ACTION_SELF_APPROVAL"] == "true"):
        flags.append(f"--approved-by={name}")
    status, result = _verify([*flags, *_findings_flags(environ)])
    outputs = {"verdict": result["verdict"], "reason": result["reason"]["code"], "receipt": result["receipt"]}
    with Path(environ["GITHUB_OUTPUT"]).open("a") as file:
        file.writelines(f"{name}={value or ''}\n" for name, value in outputs.items())
    for finding in result["findings"][:_MOST_ANNOTATIONS] if mode != "shadow" else ():
        _annotate_line(Finding.model_validate(finding), failing=bool(status))
    if result["verdict"] != "admitted" and mode != "shadow":
        waiting = result["verdict"] == "escalated" and label
        advice = f" A reviewer approves by adding the label {label}, anew after each push." if waiting else ""
        _annotate("warning" if mode == "warn" else "error", result["reason"]["message"] + advice)
    return status


def _findings_flags(environ: Mapping[str, str]) -> list[str]:
    flags = [f"--hold={code}" for code in environ.get("ACTION_HOLD", "").replace(",", " ").split()]
    if seconds := environ.get("ACTION_FINDINGS_SECONDS"):
        flags.append(f"--findings-seconds={seconds}")
    if command := environ.get("ACTION_CHALLENGER_COMMAND"):
        flags.append(f"--challenger-command={command}")
    for name in ("same-behaviour", "unconfined-findings", "challenge"):
        given = environ.get(f"ACTION_{name.upper().replace('-', '_')}") or "false"
        if given not in ("true", "false"):
            raise UsageError("bad-usage", f"The input `{name}` should be true or false, not {given!r}.")
        flags += [f"--{name}"] if given == "true" else []
    return flags


def _verify(flags: list[str]) -> tuple[int, dict[str, Any]]:
    """Run `jumar verify` with workflow commands off, since a test's name could be made to look like one."""
    jumar, token = Path(sys.executable).with_name("jumar"), secrets.token_hex(16)
    print(f"::stop-commands::{token}", flush=True)
    with subprocess.Popen([jumar, "verify", "--json", *flags], stdout=subprocess.PIPE, stderr=1) as process:
        printed, _ = process.communicate()
    print(f"\n::{token}::", flush=True)
    return process.returncode, json.loads(printed)


def _annotate_line(finding: Finding, *, failing: bool) -> None:
    level = "notice" if finding.code in _ADVICE and not finding.holds else "warning"
    _annotate(
        "error" if finding.holds and failing else level,
        "\n".join(filter(None, [finding.message, finding.example])),
        file=finding.path,
        line=str(finding.line),
        title=f"Jumar: {finding.code}",
    )


def _annotate(level: str, message: str, **place: str) -> None:
    given = (place or {"title": "Jumar"}).items()
    properties = ",".join(f"{name}={value.translate(str.maketrans(_IN_PROPERTY))}" for name, value in given)
    print(f"::{level} {properties}::{message.translate(str.maketrans(_IN_MESSAGE))}")


if __name__ == "__main__":
    sys.exit(main(os.environ))
