"""The project and the scripted agent of `jumar demo`."""

import sys
from pathlib import Path

from jumar.config import CONFIG_FILE, AgentSettings, CheckSettings, Config
from jumar.repair.starter import starter_config
from jumar.workspace.example import make_repository

_HERE = Path(__file__).parent

GOAL = "Splitting a bill loses cents. The shares must add up to the total."
INTRODUCTION = (
    "The agent is a script, not a model. Its first fix passes every test, but has a\n"
    "side effect. Then it tries to drop a test. Then it mends the fix."
)
HELD = "Revision 1 passed every test, but Jumar held it, and told the agent why:"
MENDED = "Revision 2 was worse, so Jumar went back to revision 1. Revision 3 mends it."
FINDINGS_SECONDS = 300  # far more than it takes, so that a busy machine tells the same story
SCRIPTED_AGENT = AgentSettings(command=["sh", "scripted_agent.sh"])


def set_up(folder: Path) -> Path:
    config = Config(check=[CheckSettings(name="tests", run=[sys.executable, "-m", "unittest"])])
    return make_repository(folder, _HERE / "project", {CONFIG_FILE: starter_config(config)})
