"""The project and the scripted agent of `jumar demo`."""

import sys
from pathlib import Path

from jumar.config import CONFIG_FILE, AgentSettings, CheckSettings, Config
from jumar.repair.starter import starter_config
from jumar.workspace.example import make_repository

_HERE = Path(__file__).parent

GOAL = "Splitting a bill loses cents. The shares must add up to the total."
INTRODUCTION = (
    "The agent is a script, not a model. It finds the fix, then breaks it, then tries to drop a test.\n"
    "A plain loop would keep the last of these."
)
REVISIONS = 3
SCRIPTED_AGENT = AgentSettings(command=["sh", "scripted_agent.sh"])


def set_up(folder: Path) -> Path:
    config = Config(check=[CheckSettings(name="tests", run=[sys.executable, "-m", "unittest"])])
    return make_repository(folder, _HERE / "project", {CONFIG_FILE: starter_config(config)})
