"""What a run is asked to do. The ledger keeps it, so that the run can be resumed."""

import hashlib
import json
import math
import random
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import NonNegativeInt

from jumar.config import AgentSettings, Count, ModelSettings, Seconds, Settings
from jumar.evolve.domains import Task
from jumar.evolve.scoring.policy import Policy
from jumar.evolve.search.margin import Margin
from jumar.guest import Limits
from jumar.guest.protocol import MIB
from jumar.runs.lifecycle import Plan

PROBES = 2  # that a judge may run before it answers
TRIALS = 2  # that a proposer has by default, in a run with unseen tasks
TASKS_PER_JUDGE = 20  # the most unseen tasks that one call of a judge is shown
ROUND_TRIP_CALLS = 2


class HarnessLimits(Settings):
    """What a harness may spend on one task. It is the same for all, so that none can win by spending."""

    calls: Count = 8
    seconds: Seconds = 90
    memory_mib: Count = 2048

    @property
    def limits(self) -> Limits:
        calls, memory = Limits.calls + self.calls, self.memory_mib * MIB
        return Limits(self.seconds, memory, calls=calls, budget={"llm": self.calls}, llm_calls=self.calls)


@dataclass(frozen=True)
class Estimate:
    """Upper bounds on a run's work. The cache, and proposals that change nothing, make it cheaper."""

    tasks: int
    batches: int
    solves: int  # a solve is one harness on one task
    solver_calls: int  # if each solve takes one call
    most_solver_calls: int  # if each spends its whole budget
    agent_calls: int
    unseen: int = 0
    repeated: int = 0  # tasks that are left out of the unseen ones, because they repeat another task


class ScoringJob(Plan):
    """A harness, its tasks and its solver: all that scoring needs."""

    domain: str
    tasks: Path
    limit: Count | None = None
    options: dict[str, str] = {}
    solver: ModelSettings
    harness: str = "bare"  # a starter's name, a file or a folder
    python: Path | None = None  # with the harness's libraries; a folder's is by default its project's
    include: list[str] = []  # patterns of a folder's files to take, although they look like gold
    against: str | None = None  # a second harness, which `evolve score` compares it with
    votes: Count = 1  # how many runs of the harness vote on each answer, in `evolve score`
    budget: HarnessLimits = HarnessLimits()
    workers: Count | None = None
    scheduler: str | None = None
    unconfined: bool = False


class EvolvePlan(ScoringJob):
    agent: AgentSettings
    batch_size: Count = 10
    branches: Count = 3
    rounds: Count = 3
    trials: NonNegativeInt = 0  # that a proposer may run before each proposal
    edit: list[str] = []  # patterns of the files that may change; with none, all may
    round_trip: bool = True
    best_of_n: bool = False
    held_out: Path | None = None
    policy: Policy = Policy()
    unseen: Path | None = None  # tasks to select on, which no proposer sees
    set_aside: Count | None = None  # or else the number of `tasks` to take for that
    replay: NonNegativeInt = 20  # the most tasks of earlier batches that join them
    margin: Margin = Margin()
    learn_from_labels: bool = False
    shuffle: int | None = None  # a seed for the order of the tasks
    control_of: str | None = None  # the run that this one repeats in another order

    @property
    def selects_on_unseen(self) -> bool:
        return bool(self.unseen or self.set_aside)

    def batches(self, tasks: Sequence[Task]) -> list[Sequence[Task]]:
        if self.shuffle is not None:
            tasks = random.Random(self.shuffle).sample(tasks, len(tasks))
        return [tasks[start : start + self.batch_size] for start in range(0, len(tasks), self.batch_size)]

    def estimate(self, tasks: int, held_out: int = 0, unseen: int = 0) -> Estimate:
        batches = math.ceil(tasks / self.batch_size)
        proposals = self.branches * self.rounds
        judged = tasks * (1 + proposals)
        baseline = tasks - min(self.batch_size, tasks)  # on the first batch it is the incumbent
        voted = judged if self.best_of_n else 0
        solves = judged + baseline + held_out * (batches + 1) + voted
        round_trips = judged * ROUND_TRIP_CALLS * self.round_trip
        rolled_back, probed = baseline, tasks * PROBES
        judges = batches
        if unseen:
            replayed = [min(self.replay, done * self.batch_size) for done in range(batches)]
            solves += unseen * (1 + batches * self.branches) + sum(replayed) * (1 + self.branches)
            probed = (unseen * batches + sum(replayed)) * PROBES
            judges = sum(math.ceil((unseen + more) / TASKS_PER_JUDGE) for more in replayed)
        most = (solves + rolled_back + probed) * self.budget.calls + round_trips
        tried = tasks * proposals * self.trials  # each may run a draft and a probe
        most += tried * (2 * self.budget.calls + ROUND_TRIP_CALLS * self.round_trip)
        agent_calls = batches * proposals * (1 + self.trials) + judges * (1 + PROBES)
        return Estimate(tasks, batches, solves, solves + round_trips, most, agent_calls, unseen)


def digest_of(tasks: Sequence[Task]) -> str:
    """Return a hash of the tasks, without their gold."""
    facts = [[task.id, task.statement, dict(task.fields)] for task in tasks]
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()
