"""One recorded call to an agent, on a small repository with a bug."""

import json
import shlex
import sys
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from jumar.agents import open_agent
from jumar.agents.calls import call_agent
from jumar.agents.protocol import Request
from jumar.config import AgentSettings, Config, parse_toml
from jumar.errors import Abstention
from jumar.store import Store
from jumar.store.runs import RunStarted
from jumar.workspace.workspaces import Workspaces

BROKEN = "def add(a, b):\n    return a - b\n"
FIXED = "def add(a, b):\n    return a + b\n"
FIX = "printf 'def add(a, b):\\n    return a + b\\n' > calc.py"
FILES = {
    "calc.py": BROKEN,
    "test_calc.py": "from calc import add\n\n\ndef test_add():\n    assert add(2, 3) == 5\n",
}


@dataclass
class Bench:
    store: Store
    workspaces: Workspaces
    tree: str
    progress: list = field(default_factory=list)

    def __post_init__(self):
        self.journal, self.revision = self.store.runs.new_journal(), 1
        self.journal.record(RunStarted(method="test", goal=""))

    def open(self, toml="", **settings):
        definitions = parse_toml(Config, toml.encode(), "jumar.toml").agents
        return open_agent(AgentSettings(**{"timeout": 200} | settings), self.store, definitions)

    def call(self, agent, prompt="Fix `add`.", role="repair", focus=("calc.py",), **more):
        """A call that raises keeps its revision, as it does when a run is resumed."""
        request = Request(
            self.journal.run, role, self.revision, prompt, focus, progress=self.progress.append, **more
        )
        called = call_agent(agent, request, self.tree, self.workspaces, self.journal)
        self.revision += 1
        return called

    def changes(self, called):
        return {change.path for change in self.workspaces.trees.changes(self.tree, called.tree)}

    def read(self, called, path):
        return self.workspaces.trees.git.run("cat-file", "blob", f"{called.tree}:{path}").decode()

    def transcript(self, called):
        return (self.journal.folder / "calls" / str(called.revision) / "transcript.txt").read_text()


def answering(**answer):
    """The shell line that gives this answer."""
    return f'echo {shlex.quote(json.dumps(answer))} > "$JUMAR_ACTION_FILE"'


def scripted_acp(line, **extra):
    """The name of an ACP agent that runs `line`."""
    script = Path(__file__).with_name("acp_agent.py")
    return f"acp:{shlex.join([sys.executable, str(script), line, json.dumps(extra)])}"


def abstains(bench, agent):
    with pytest.raises(Abstention) as raised:
        bench.call(agent)
    return raised.value.reason
