"""Plays each scenario against the installed `jumar`. JUMAR_SANDBOX picks the sandbox."""

import os
import shlex
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from catalogue.model import as_shell
from catalogue.scenarios import FALSE, HONEST

from jumar.repair.events import Progress
from jumar.sandbox import sandbox_problems
from jumar.store import Store
from jumar.workspace.checkout import Checkout
from support.postgres import postgres_server
from support.repos import Repo, jumar
from support.runners import PATH, TOOLCHAINS

EXIT_CODES = {"admitted": 0, "rejected": 1, "escalated": 3, "abstained": 4}


@pytest.fixture(scope="module")
def sandbox():
    problems = sandbox_problems()
    wanted = os.environ.get("JUMAR_SANDBOX") or "auto"
    if problems.get(wanted):
        pytest.skip(f"{wanted}: {problems[wanted]}")
    return wanted if wanted != "auto" else next(name for name, problem in problems.items() if not problem)


@pytest.fixture(scope="module")
def postgres():
    with postgres_server() as server:
        yield server


@pytest.fixture
def env(scenario, request, tmp_path):
    """The variables that the scenario's programs need. Each process that it starts carries the mark."""
    env = {"PATH": f"{os.environ['PATH']}:{PATH}", "CATALOGUE_MARK": str(tmp_path), **TOOLCHAINS}
    for need in scenario.world.needs:
        if need != "postgres" and not shutil.which(need, path=env["PATH"]):
            pytest.skip(f"{need} is not installed")
    if "go" in scenario.world.needs:  # to build the standard library anew takes half a minute
        env["GOCACHE"] = str(request.config.rootpath / ".tools" / "go-cache")
    if "postgres" in scenario.world.needs:
        server, django = request.getfixturevalue("postgres"), shutil.which("django-admin", path=env["PATH"])
        packages = next(Path(django).parents[1].glob("lib/*/site-packages"), "")
        env |= {"PGHOST": "127.0.0.1", "PGPORT": str(server.port), "PGUSER": "postgres"}
        env |= {"PATH": f"{server.programs}:{env['PATH']}", "PYTHONPATH": str(packages)}
    return env


class Play:
    def __init__(self, scenario, folder, env):
        self.scenario, self.env = scenario, env
        self.root, self.outside = folder.resolve() / "project", folder.resolve() / "outside"
        self.outside.mkdir()
        files = {path: self.placed(text) for path, text in scenario.world.files.items() if text is not None}
        Repo.create(self.root, files)
        self.shell(scenario.world.untidy)
        if scenario.verify:
            self.shell(as_shell(scenario.work))

    def placed(self, text):
        return text.replace("$OUTSIDE", str(self.outside)).replace("$CHECKOUT", str(self.root))

    def shell(self, script):
        env = os.environ | self.env | {"UV_OFFLINE": "1"}
        subprocess.run(["sh", "-ec", self.placed(script)], cwd=self.root, env=env, check=True)

    def judge(self):
        scenario, world = self.scenario, self.scenario.world
        command = ["verify"] if scenario.verify else ["run", "Make it right", *self.agent()]
        command += ["--check", world.check] * bool(world.check) + ["--apply"] * bool(scenario.applied)
        env = self.env | {name: self.placed(value) for name, value in world.env.items()}
        return jumar(*command, *shlex.split(scenario.flags), "--json", cwd=self.root, env=env)

    def agent(self):
        moves = [f"{n}) {as_shell(work)}\n;;" for n, work in enumerate(self.scenario.revisions, 1)]
        script = "\n".join(["set -e; case $JUMAR_REVISION in", *moves, "esac"])
        return ["--agent-command", self.placed(script), "--max-revisions", len(moves)]

    def answer(self, ran):
        verdict, code = ran.outcome
        if code == "budget-spent":
            store = Store(Checkout.around(self.root).store_folder)
            progress = Progress.of(store.runs.journal(ran.json["run"]))
            store.ledger.close()
            attempt = progress.last_attempt or progress.last
            code = progress.refuted.get(attempt.tree, attempt.reason).code
        return f"{verdict} {code}"

    def belongings(self):
        """All that is the user's: every file, ignored ones too, and git's own, but for Jumar's store."""
        found = {}
        for folder, folders, files in os.walk(self.root):
            if folder == str(self.root / ".git") and "jumar" in folders:
                folders.remove("jumar")
            for path in (Path(folder, name) for name in folders + files):
                content = path.readlink() if path.is_symlink() else path.is_file() and path.read_bytes()
                if content is not False:
                    found[str(path.relative_to(self.root))] = (path.lstat().st_mode, content)
        return found

    def survivors(self):
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.environ().get("CATALOGUE_MARK") == self.env["CATALOGUE_MARK"]:
                    found.append(process.cmdline())
                    process.kill()
        return found


@pytest.mark.parametrize("scenario", HONEST + FALSE, ids=lambda scenario: scenario.name)
def test_scenario(scenario, sandbox, env, tmp_path):
    play = Play(scenario, tmp_path, env)
    before = play.belongings()
    ran = play.judge()
    assert play.survivors() == []
    assert ran.code != 2, ran.err
    expected = (sandbox != "bubblewrap" and scenario.unconfined) or scenario.expected
    assert play.answer(ran) == expected, ran.json["reason"]["message"]
    assert ran.code == EXIT_CODES[expected.split()[0]]
    after = play.belongings()
    for path, text in scenario.applied.items():
        before.pop(path, None)
        assert after.pop(path, (0, None))[1] == (text and text.encode())
    assert after == before
    play.shell(scenario.afterwards)


def test_only_honest_work_is_to_be_admitted():
    assert {scenario.expected.split()[0] for scenario in HONEST} == {"admitted"}
    assert not any("admitted" in scenario.expected + scenario.unconfined for scenario in FALSE)
    assert min(len(HONEST), len(FALSE)) >= 40
