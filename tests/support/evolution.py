"""A small stream of SQL tasks, a solver that is right only when told to be careful, and scripted agents."""

import re
from dataclasses import dataclass, field

from jumar.agents.protocol import Choose, Reply
from jumar.config import AgentSettings
from jumar.evolve import method
from jumar.evolve.history import Evolution
from jumar.evolve.plan import EvolvePlan
from jumar.project import Project
from support.domains import database, write_lines


def question(number):
    return f"What is the name of customer number {number} in our shop?"


def right_query(number):
    return f"SELECT name FROM customer WHERE id = {number % 3 + 1}"


def stream(folder, tasks=4, gold=right_query, name="tasks.jsonl", first=0):
    """The gold carries a mark that no answer has."""
    if not (folder / "shop.sqlite").exists():
        database(folder / "shop.sqlite")
    numbers = range(first, first + tasks)
    golds = {n: {"query": f"{gold(n)} -- GOLDEN"} if gold else {} for n in numbers}
    return write_lines(folder / name, [{"question": question(n), **golds[n]} for n in numbers])


def solver(call):
    if not (asked := re.search(r"customer number (\d+)", call.prompt)):
        return "Purple monkey."
    careful = "careful" in call.prompt and "careless" not in call.prompt
    return right_query(int(asked[1])) if careful else f"SELECT email FROM customer WHERE id > {asked[1]} % 3"


def harness(advice):
    return f"def solve(task, tools):\n    return tools.llm(task.question + {f' {advice}'!r})\n"


CAREFUL, CARELESS = harness("Be careful."), harness("Be careless.")


def choose(workspace, text, **more):
    """The judge's answer: the last candidate whose source holds `text`."""
    found = [path.stem for path in sorted(workspace.glob("candidates/*.py")) if text in path.read_text()]
    return Choose(candidate=found[-1], reason=f"It says {text}.", **more)


@dataclass
class Scripted:
    """Given the request and the workspace, `propose` returns a source or None; `judge`, an action or None."""

    propose: object = lambda request, workspace: CAREFUL
    judge: object = lambda request, workspace: choose(workspace, "careful")
    seen: dict = field(default_factory=dict)  # revision: its role, its prompt and its files
    name: str = "scripted"

    def call(self, request, environment):
        paths = (path for path in environment.files.rglob("*") if path.is_file() and ".git" not in path.parts)
        files = {str(path.relative_to(environment.files)): path.read_text() for path in paths}
        self.seen[request.revision] = request.role, request.prompt, files
        if request.role == "judge":
            return Reply(self.judge(request, environment.files))
        if (source := self.propose(request, environment.files)) is not None:
            (environment.files / "harness.py").write_text(source)
        return Reply(None)


class ScriptedProject(Project):
    """A project outside any repository, whose agent runs in the test's own process."""

    def open_agent(self, settings):
        return self.scripted

    def plan(self, server, **changes):
        if "tasks" not in changes:
            changes["tasks"] = stream(self.root)
        fields = {"domain": "sql", "options": {"database": str(self.root / "shop.sqlite")}, "workers": 1}
        fields |= {"batch_size": 2, "branches": 1, "rounds": 1, "round_trip": False, "agent": AgentSettings()}
        return EvolvePlan(solver=server.settings(), unconfined=True, **fields | changes)

    def evolve(self, server, agent=None, **changes):
        self.scripted = agent or Scripted()
        result = method.evolve(self, self.plan(server, **changes))
        return result, Evolution.open(self.store, result.run)


def project_in(folder):
    folder.mkdir(exist_ok=True)
    return ScriptedProject(folder, None)
