"""Record what an installed release stores and answers, in a folder that is named for its version.

Usage, from tests/:  python -m release.freeze VENV SOURCE
VENV holds the release with its extra `mcp`, and SOURCE is a checkout of it.

Then write that folder's every-field.toml by hand, and read the new files before you commit them.
Never change those of an earlier release.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import threading
import time
from contextlib import suppress
from html import unescape
from pathlib import Path

import psutil
import pytest
from conftest import become_private_user

from release import scenario, snapshot
from release.driver import Driver, answer, get
from support.model_server import ModelServer
from support.repos import Repo

HERE = Path(__file__).parent
# This runs in the release's interpreter. It is the only code here that reads the release's internals.
INTERNALS = """
import importlib, json, pkgutil, jumar
from jumar.console.server import PAGES
from jumar.store.ledger import Event

for module in pkgutil.walk_packages(jumar.__path__, "jumar."):
    if module.name.endswith((".events", ".plan", ".runs", ".checkpoints", ".sessions")):
        importlib.import_module(module.name)

def below(kind):
    return [each for child in kind.__subclasses__() for each in (child, *below(child))]

print(json.dumps({
    "exports": jumar.__all__,
    "routes": {path: ["GET", "POST"] if act else ["GET"] for path, (_, act) in PAGES.items()},
    "events": {kind.type: list(kind.model_fields) for kind in below(Event) if hasattr(kind, "type")},
}))
"""


class Freezer:
    def __init__(self, program):
        self.runs, self.decisions = {}, {}
        self.model_hangs = threading.Event()
        self.driver = Driver(program, snapshot.ORIGIN, ModelServer(self._answer))

    def end(self, name, exit_code, *arguments, **env):
        """Run a command to its end, and return the decision that it waits for."""
        done = self.driver.run(*arguments, "--json", **env)
        assert done.returncode == exit_code, (name, done.stdout, done.stderr)
        result = json.loads(done.stdout)
        self.runs[name], self.decisions[name] = result["run"], result.get("decision")
        return self.decisions[name]

    def decide(self, *arguments):
        self.driver.run("decide", *arguments).check_returncode()

    def hook(self, moment):
        self.driver.run("hook", moment, stdin='{"session_id": "1"}').check_returncode()

    def kill(self, name, *arguments):
        """Run a command until its agent, check or model hangs, and then send it SIGKILL."""
        options = self.driver.options
        options["env"]["HANG"] = "1"
        process = psutil.Popen(
            [self.driver.program, *map(str, arguments)], stdin=subprocess.DEVNULL, **options
        )
        while not (self.model_hangs.is_set() or _sleeps(process)):
            assert process.poll() is None, name
            time.sleep(0.1)
        for each in (process, *process.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                each.kill()
        process.wait()
        self.model_hangs.clear()
        self.runs[name] = [run for run, kind, _ in snapshot.events(snapshot.ORIGIN) if kind == "run.started"][
            -1
        ]

    def _answer(self, call):
        if call.model == "hanging" and "2 plus" in call.prompt:
            self.model_hangs.set()
            self.driver.server.closing.wait()
        return answer(call.prompt)


def _sleeps(process):
    with suppress(psutil.NoSuchProcess):
        return any(child.cmdline() == ["sleep", "600"] for child in process.children(recursive=True))


def crawl(driver):
    """Return the path of every page that the console links to."""
    with driver.console() as client:
        paths = ["/", "/pulse"]
        for path in paths:
            page = get(client, path).raise_for_status()
            for link in re.findall(r'(?:href|src)="(/[^"]*?)[?&](?:amp;)?token=', page.text):
                link = unescape(link)
                if link not in paths:
                    paths.append(link)
    return sorted(paths)


def unlinked_pages(runs):
    """Return pages that the console links to only when a text is long."""
    return [f"/runs/{runs['run-admitted']}/revisions/1/{part}" for part in ("diff", "prompt", "transcript")]


def reason_codes(source):
    page = (source / "docs/reasons.md").read_text()
    cells = (
        re.findall(r"^\| (`.*?) \|", page, re.MULTILINE) + page.split("refused attempt")[1].split("##")[:1]
    )
    return sorted({code for cell in cells for code in re.findall(r"`([a-z-]+)`", cell)})


def write(path, value):
    path.write_text(json.dumps(value, indent=1) + "\n")


def freeze(venv, source):
    program, python, root = venv / "bin/jumar", venv / "bin/python", snapshot.ORIGIN
    folder = HERE / subprocess.check_output([program, "--version"], text=True).split()[-1]
    freezer = Freezer(program)
    with freezer.driver.server:
        scenario.make_runs(freezer, Repo.create(root))
    snapshot.save(root, folder)
    (folder / "signing-key.pub").write_text(freezer.driver.run("key").stdout)
    shown = {name: freezer.driver.json("status", run) for name, run in freezer.runs.items()}
    for run in shown.values():
        del run["runs"], run["pending"]
    write(folder / "runs.json", shown)

    def fresh_copy(server):
        shutil.rmtree(root)
        snapshot.restore(folder, root)
        return Driver(program, root, server)

    with ModelServer(lambda call: answer(call.prompt)) as server:
        played = {}
        for name, commands in scenario.sessions(freezer.runs, freezer.decisions).items():
            played[name] = [step for step, _ in fresh_copy(server).play(commands)]
        write(folder / "sessions.json", played)
        pages, tools = crawl(fresh_copy(server)), fresh_copy(server).mcp(scenario.MCP_CALLS)

    internals = json.loads(subprocess.check_output([python, "-c", INTERNALS]))
    names = [f"jumar.{name}" for name in internals.pop("exports")]
    names += [f"{module}.{name}" for module, listed in scenario.DOCUMENTED.items() for name in listed.split()]
    surface = json.loads(subprocess.check_output([python, HERE / "surface.py", *names]))
    surface |= {
        "names": names,
        "pages": pages + unlinked_pages(freezer.runs),
        "mcp": tools,
        "codes": reason_codes(source),
    }
    write(folder / "surface.json", surface | internals)


if __name__ == "__main__":
    venv, source = (Path(argument).resolve() for argument in sys.argv[1:])
    home = snapshot.ORIGIN.parent
    home.mkdir()
    try:
        become_private_user(home, pytest.MonkeyPatch())
        os.environ |= {"HOME": str(home), "PATH": os.defpath}
        snapshot.install_key(home / "config")
        freeze(venv, source)
    finally:
        shutil.rmtree(home)
