"""A repository that holds a run of each method in each state, and a way to ask it for a refusal."""

import json
from dataclasses import dataclass

from release.driver import Driver
from support.repos import Repo


@dataclass
class Shop(Repo):
    driver: Driver
    runs: dict  # by the names in release/scenario.py

    def run(self, name):
        return self.runs[name]["run"]

    def decision(self, name):
        return self.runs[name]["decision"]

    def gives(self, exit_code, code, cause, *arguments, **env):
        """Run a command, and return its JSON.

        Assert its exit code and reason code, that its message holds `cause`, and that it changed none of
        the user's files, branches or staged changes.
        """
        before = self.contents()
        done = self.driver.run(*arguments, "--json", **env)
        result = json.loads(done.stdout)
        assert (done.returncode, result["reason"]["code"]) == (exit_code, code), result["reason"]
        assert str(cause) in result["reason"]["message"]
        assert self.contents() == before
        return result

    def succeeds(self, *arguments, **env):
        done = self.driver.run(*arguments, "--json", **env)
        assert done.returncode == 0, done.stdout + done.stderr
        return json.loads(done.stdout)

    def contents(self):
        git = self.root / ".git"
        paths = [path for path in self.root.rglob("*") if git not in path.parents]
        paths += [git / "HEAD", git / "index", *git.glob("refs/**/*")]
        return {path: path.read_bytes() for path in paths if path.is_file()}
