"""A small sketch of fees, and a scripted Developer that does what each test tells it to."""

import json
import shlex
from dataclasses import dataclass, field
from pathlib import Path

from jumar.config import AgentSettings
from jumar.project import Project
from jumar.sketch import Answer, Case, Roles, advance
from support.repos import Repo

TEXT = "sketches/fees/SKETCH.md"
SETTINGS = 'projection = ["fees.py"]\nanchors = ["rates.py"]\nentry = "fees:fee"\n'
SKETCH = "# Fees\n\n## Rules\n\n- The fee is 2% of the amount.\n"
RULES = {
    "member": ("Members pay nothing.", "    if member:\n        return {'fee': 0}\n"),
    "cap": ("No fee is above 50.", "    if amount > 2500:\n        return {'fee': 50}\n"),
    "member-flat": ("Members pay a flat 1.", "    if member:\n        return {'fee': 1}\n"),
}
PLAIN = {"id": "plain", "input": {"amount": 100, "member": False}, "expected": {"fee": 2}}
MEMBER = {"id": "member-1", "input": {"amount": 100, "member": True}, "expected": {"fee": 0}}
CAP = {"id": "cap-1", "input": {"amount": 9000, "member": False}, "expected": {"fee": 50}}


def code(*rules):
    branches = "".join(RULES[rule][1] for rule in rules)
    body = f"{branches}    return {{'fee': amount * RATE}}\n"
    return f"from rates import RATE\n\n\ndef fee(amount, member):\n{body}"


def text(*rules):
    return SKETCH + "".join(f"- {RULES[rule][0]}\n" for rule in rules)


def knowing(*rules):
    """The files of an honest Developer that has learned these rules."""
    return {"fees.py": code(*rules), TEXT: text(*rules)}


def scripted(*steps):
    """A command that takes a step at each call, and repeats the last. A step is files, or a shell line."""

    def line(step):
        if isinstance(step, str):
            return step
        writes = (f'mkdir -p "$(dirname {p})"; printf %s {shlex.quote(c)} > {p}' for p, c in step.items())
        return "; ".join(writes) or ":"

    arms = [f"{number}) {line(step)};;" for number, step in enumerate(steps[:-1], 1)]
    return f"case $JUMAR_REVISION in {' '.join(arms)} *) {line(steps[-1])};; esac"


def asking(question):
    return f"echo {shlex.quote(json.dumps({'action': 'escalate', 'reason': question}))} > $JUMAR_ACTION_FILE"


@dataclass
class Agreeable:
    """Frozen decisions: those that are given for a kind, in turn, and after them a yes."""

    given: dict = field(default_factory=dict)
    seen: list = field(default_factory=list)

    def __call__(self, decision):
        self.seen.append(decision)
        kind = decision.raised.kind
        if self.given.get(kind):
            return self.given[kind].pop(0)
        choice = {
            "failure": "counterexample",
            "sketch-change": "approve",
            "review": "pass",
            "question": "answer",
        }
        return Answer(choice[kind], "Tester", "The general rule.")

    @property
    def kinds(self):
        return [decision.raised.kind for decision in self.seen]


@dataclass
class FeesProject:
    repo: Repo
    project: Project

    @classmethod
    def create(cls, root, files=None):
        start = {TEXT: SKETCH, "sketches/fees/sketch.toml": SETTINGS, "rates.py": "RATE = 0.02\n"}
        repo = Repo.create(root, start | {"fees.py": code()} | (files or {}))
        return cls(repo, Project.open(repo.root))

    @property
    def context(self):
        return self.project.workshop

    @property
    def sketch(self):
        return self.context.read("fees")

    def developer(self, *steps, **roles):
        return Roles(developer=AgentSettings(command=scripted(*steps or [{}])), **roles)

    def advance(self, cases, *steps, person=None, **roles):
        cases = cases if cases is None or isinstance(cases, Path) else [Case(**case) for case in cases]
        return advance(
            self.context, "fees", cases, self.developer(*steps, **roles), person=person or Agreeable()
        )

    def prompt(self, result, revision):
        return (
            self.project.store.runs.folder / result.run / "calls" / str(revision) / "prompt.md"
        ).read_text()

    def configure(self, lines):
        self.repo.commit({"sketches/fees/sketch.toml": SETTINGS + lines})

    @property
    def dirty(self):
        return self.repo.git("status", "--porcelain")


def case_file(path, *cases):
    path.write_text("".join(json.dumps(case) + "\n" for case in cases))
    return path
