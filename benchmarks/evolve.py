"""What an evaluation costs when the model and the agent take no time, against GEPA in the same run.

pip install gepa; python benchmarks/evolve.py [--tasks 10] [--evaluations 500 5000]

"A sandboxed evaluation" is `evolve score`: the fork, broker, cache, meter, trace and grade.
"The whole loop" is `evolve run`, which adds a workspace and new namespaces for each candidate. GEPA's time is
that of its whole loop. Both use one thread, save their state, and call the model and the proposer as plain
functions. GEPA has its defaults, with --tasks tasks to validate on; Jumar has that many in a batch.
CPU time is the whole machine's, as a sandbox does not report its own. So the machine must be idle.
"""

import argparse
import hashlib
import itertools
import json
import math
import os
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import gepa
import psutil

from jumar.agents.protocol import Choose, Reply
from jumar.config import AgentSettings, ModelSettings
from jumar.evolve import method
from jumar.evolve.events import Evaluated, HarnessProposed
from jumar.evolve.plan import EvolvePlan, ScoringJob
from jumar.models import Completion
from jumar.models.client import HttpModel
from jumar.project import Project
from jumar.runs import lifecycle
from jumar.sandbox import choose_sandbox
from jumar.usage import Usage

DOMAIN = 'FIELDS = ["question"]\nGOLD = ["gold"]\ndef grade(task, answer): return answer == task.gold\n'
HARNESS = "def solve(task, tools):\n    return tools.llm(task.question, system='Advice {}.')\n"
CANDIDATES = 10  # in a batch: the incumbent, and three branches of three rounds


def questions(count):
    return [f"Which word goes with number {number}?" for number in range(count)]


def reply(system, question):
    """Right for half of the pairs, in no pattern."""
    return "yes" if hashlib.sha256(f"{system}{question}".encode()).digest()[0] % 2 else "no"


class InstantAgent:
    name = "instant"

    def call(self, request, environment):
        if request.role == "judge":
            return Reply(Choose(candidate=max(path.stem for path in environment.files.glob("candidates/*"))))
        (environment.files / "harness.py").write_text(HARNESS.format(request.revision))
        return Reply(None)


def job_in(folder, tasks):
    lines = (json.dumps({"question": question, "gold": "yes"}) for question in questions(tasks))
    (folder / "tasks.jsonl").write_text("\n".join(lines))
    (folder / "domain.py").write_text(DOMAIN)
    (folder / "harness.py").write_text(HARNESS.format(0))
    files = {"domain": str(folder / "domain.py"), "harness": str(folder / "harness.py")}
    solver = ModelSettings(model="instant", base_url="http://127.0.0.1/never-called")
    return {**files, "tasks": folder / "tasks.jsonl", "solver": solver, "workers": 1}


def evaluations_of(folder, work):
    with (
        patch.object(HttpModel, "complete", lambda _, q: Completion(reply(q.system, q.prompt), Usage(1))),
        patch.object(Project, "agent", lambda *_: InstantAgent()),
        Project.open(folder) as project,
    ):
        result = work(project)
        journal = project.store.runs.journal(result.run)
        evaluated = journal.read(Evaluated)
        assert result.verdict == "admitted", result.reason
        assert not any(event.faults for event in evaluated)
        return sum(event.tasks for event in evaluated), len(journal.read(HarnessProposed))


def run_score(folder, tasks, evaluations):
    job = ScoringJob(**job_in(folder, evaluations))
    return evaluations_of(folder, lambda project: lifecycle.start(project, method.SCORE, job))


def run_loop(folder, tasks, evaluations):
    batches = math.ceil(evaluations / (tasks * CANDIDATES))
    plan = EvolvePlan(
        **job_in(folder, batches * tasks), agent=AgentSettings(), batch_size=tasks, round_trip=False
    )
    return evaluations_of(folder, lambda project: method.evolve(project, plan))


def run_gepa(folder, tasks, evaluations):
    calls, proposals = itertools.count(), itertools.count(1)

    def task_lm(messages):
        next(calls)
        return reply(messages[0]["content"], messages[-1]["content"])

    gepa.optimize(
        seed_candidate={"system": "Advice 0."},
        trainset=[{"input": text, "additional_context": {}, "answer": "yes"} for text in questions(tasks)],
        task_lm=task_lm,
        reflection_lm=lambda prompt: f"```\nAdvice {next(proposals)}.\n```",
        max_metric_calls=evaluations,
        run_dir=str(folder),
        logger=SimpleNamespace(log=lambda message: None),
    )
    return next(calls), next(proposals) - 1


def clocks():
    cpu = psutil.cpu_times()
    return time.perf_counter(), cpu.user + cpu.nice + cpu.system


def measure(run, tasks, evaluations):
    """Milliseconds for each evaluation, by the clock and of CPU, and evaluations for each proposal."""
    with tempfile.TemporaryDirectory() as folder:
        (work := Path(folder, "work")).mkdir()
        with patch.dict(os.environ, XDG_CACHE_HOME=f"{folder}/cache", XDG_CONFIG_HOME=f"{folder}/config"):
            began = clocks()
            done, proposals = run(work, tasks, evaluations)
            wall, cpu = ((now - then) / done * 1000 for now, then in zip(clocks(), began, strict=True))
            return wall, cpu, f"{done / proposals:.1f}" if proposals else ""


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=10)
    parser.add_argument("--evaluations", type=int, nargs="+", default=[500, 5000])
    given = parser.parse_args()
    print(f"Sandbox {choose_sandbox().name}, load {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")
    for run in (run_loop, run_gepa):
        measure(run, 3, 20)  # imports and templates are paid for once
    print("| Evaluations | What | Each, ms | Against GEPA | CPU, ms | Evaluations a proposal |")
    print("|---" * 6 + "|")
    arms = {"GEPA": run_gepa, "A sandboxed evaluation": run_score, "The whole loop": run_loop}
    for evaluations in given.evaluations:
        found = {name: measure(run, given.tasks, evaluations) for name, run in arms.items()}
        for name, (wall, cpu, each) in found.items():
            ratio = wall / found["GEPA"][0]
            print(f"| {evaluations:,} | {name} | {wall:.2f} | {ratio:.2f} | {cpu:.2f} | {each} |", flush=True)
