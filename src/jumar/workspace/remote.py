"""Push a branch and open a pull request, with the user's own logins and hooks."""

import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from jumar.errors import Abstention, UsageError
from jumar.text import excerpt, last_line, some
from jumar.workspace.checkout import Checkout

_LONGEST_ERROR = 1500
_PARENT_OF_FORK = "upstream"  # the remote that gh prefers as a pull request's target
_OWNER = re.compile(r"([^/:]+)/[^/]+/?$")
_OPEN_ALREADY = re.compile(r"already exists:\s+(https?://\S+)")
_OF_ANOTHER_REPOSITORY = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")


@dataclass(frozen=True)
class Remote:
    checkout: Checkout
    name: str

    @classmethod
    def for_pull_requests(cls, checkout: Checkout) -> "Remote":
        """Return the remote that `git push` would use. Raise if there is none, or if gh is missing."""
        if not shutil.which("gh"):
            problem = "A pull request needs GitHub's gh, which is not on PATH. Install it, or make a branch."
            raise Abstention("missing-program", problem)
        git, current = checkout.git, _current_branch(checkout)
        remotes = git.line("remote").splitlines()
        keys = (f"branch.{current}.pushRemote", "remote.pushDefault", f"branch.{current}.remote")
        wanted = [*(git.optional_line("config", key) for key in keys), "origin"]
        if name := next((each for each in wanted if each in remotes), len(remotes) == 1 and remotes[0]):
            return cls(checkout, name)
        if remotes:
            problem = f"Choose among the remotes {some(remotes)}, with `git config remote.pushDefault NAME`."
        else:
            problem = "A pull request needs a remote. Add one with `git remote add origin URL`."
        raise UsageError("no-remote", problem)

    def push(self, branch: str) -> None:
        """Push the branch, never by force. The pre-push hook runs, since Git LFS uploads its files there."""
        reference = f"refs/heads/{branch}"
        done = self._run("git", "push", "--set-upstream", "--", self.name, f"{reference}:{reference}")
        problem = f"The change is on branch {branch}, but git could not push it to {self.name}."
        _require_success("push-failed", problem, done)

    def open_pull_request(self, branch: str, title: str, body: Path) -> str:
        """Open a pull request and return its address. One that is open already gets `body` as a comment."""
        text = ("--body-file", str(body))
        done = self._run("gh", "pr", "create", *self._ends(branch), "--title", title, *text)
        address = last_line(done.stdout)
        if done.returncode != 0 and (existing := _OPEN_ALREADY.search(done.stderr)):
            address, done = existing[1], self._run("gh", "pr", "comment", existing[1], *text)
        problem = f"Branch {branch} is pushed to {self.name}, but gh failed on its pull request."
        _require_success("pull-request-failed", problem, done)
        return address

    def _ends(self, branch: str) -> list[str]:
        """Return gh's flags for the two branches. The base is the current branch, if the target has that."""
        git, current = self.checkout.git, _current_branch(self.checkout)
        target = _PARENT_OF_FORK if _PARENT_OF_FORK in git.line("remote").splitlines() else self.name
        owner = target != self.name and _OWNER.search(git.line("remote", "get-url", "--push", self.name))
        has_current = git.optional_line("rev-parse", "--verify", "-q", f"refs/remotes/{target}/{current}")
        base = ["--base", current] if has_current and current != branch else []
        return ["--head", f"{owner[1]}:{branch}" if owner else branch, *base]

    def _run(self, *command: str) -> subprocess.CompletedProcess[str]:
        inherited = {name: value for name, value in os.environ.items() if name not in _OF_ANOTHER_REPOSITORY}
        return subprocess.run(
            command,
            cwd=self.checkout.root,
            env=inherited | {"GH_PROMPT_DISABLED": "1"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
        )


def _current_branch(checkout: Checkout) -> str:
    return checkout.git.line("branch", "--show-current")


def _require_success(code: str, problem: str, done: subprocess.CompletedProcess[str]) -> None:
    if done.returncode != 0:
        output = excerpt(f"{done.stdout}{done.stderr}".strip(), _LONGEST_ERROR)
        raise Abstention(code, f"{problem} Fix the cause, and run the same command again.\n{output}")
