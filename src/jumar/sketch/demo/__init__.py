"""The project, the scripted Developer and the scripted decisions of `jumar demo sketch`."""

from pathlib import Path

from jumar.config import AgentSettings
from jumar.sketch.decisions.approvals import Answer
from jumar.sketch.events import Roles
from jumar.store.inbox import Decision
from jumar.workspace.example import make_repository

_HERE = Path(__file__).parent

NAME = "late-fees"
INTRODUCTION = (
    "The Developer is a script, not a model, and the decisions are scripted too.\n"
    "It first tries to patch the one failing case, as agents do."
)


def set_up(folder: Path) -> Path:
    return make_repository(folder, _HERE / "project", {})


def roles() -> Roles:
    return Roles(developer=AgentSettings(command=(_HERE / "developer.sh").read_text()))


def decide(decision: Decision) -> Answer:
    choice = {"failure": "counterexample", "sketch-change": "approve", "review": "pass"}[decision.raised.kind]
    return Answer(choice, "the demo")
