"""The judge picks from the pool. The burden is on the challenger: whatever goes wrong keeps the incumbent."""

from collections.abc import Sequence
from dataclasses import dataclass

from jumar.agents.protocol import Action, Choose, Keep, Patch
from jumar.evolve.audit import Unfit, source_of
from jumar.evolve.domains import Task
from jumar.evolve.evaluation import Evaluator, HarnessTrial
from jumar.evolve.events import Committed
from jumar.evolve.plan import PROBES, HarnessLimits
from jumar.evolve.pool import MATRIX_FILE, CandidatePool, page
from jumar.evolve.search import AgentBrief, Consult
from jumar.text import printable
from jumar.workspace.trees import Trees

PROBE_FILE = "probe.py"


def ruling(action: Action, pool: Sequence[str]) -> dict[str, object]:
    """The fields of a commit, from the judge's last answer. The incumbent is first in the pool."""
    kept: dict[str, object] = {"candidate": pool[0], "outcome": "kept", "reason": action.reason}
    if isinstance(action, Keep):
        return kept | {"reason": action.reason or "The judge chose no candidate."}
    if not isinstance(action, Choose):
        return kept | {"outcome": "judge-failed", "reason": action.reason or "It chose no candidate."}
    name = action.candidate.strip().removeprefix("candidates/").removesuffix(".py")
    if name not in pool:
        return kept | {
            "outcome": "judge-failed",
            "reason": f"It chose {printable(name[:80])!r}, no candidate.",
        }
    outcome = "kept" if name == pool[0] else "chosen"
    return kept | {"candidate": name, "outcome": outcome, "claimed_score": _share(action.claimed_score)}


def _share(claim: float | None) -> float | None:
    """Judges also claim in percent."""
    if claim is None or not 0 <= claim <= 100:
        return None
    return claim if claim <= 1 else claim / 100


@dataclass(frozen=True)
class Judge:
    evaluator: Evaluator
    consult: Consult
    trees: Trees
    budget: HarnessLimits

    def decide(self, pool: CandidatePool, revision: int) -> Committed:
        """`revision` is that of the last call before the judge's."""
        names = list(pool.sources)
        found: dict[str, str] = {}
        verdict = ruling(Keep(reason="There was no challenger."), names) | {"outcome": "unopposed"}
        while len(names) > 1:
            revision += 1
            [call] = self.consult([self._brief(pool, revision, found)])
            probe = self.trees.read(call.tree, PROBE_FILE) if isinstance(call.action, Patch) else None
            if probe is None or len(found) == PROBES:
                verdict = ruling(call.action, names)
                break
            name = f"probe-{len(found) + 1}"
            found[name] = self._probe(pool, name, probe)
        facts = {"batch": pool.batch, "pool": names, "probes": list(found), "last_revision": revision}
        return Committed.model_validate(facts | verdict)

    def _brief(self, pool: CandidatePool, revision: int, found: dict[str, str]) -> AgentBrief:
        may_probe = len(found) < PROBES
        guide = self.evaluator.domain.guide
        prompt = page(
            "judge", probes=found, may_probe=may_probe, guide=guide, budget=self.budget, **pool.overview()
        )
        reports = {f"traces/{name}.md": report for name, report in found.items()}
        focus = [*reports, MATRIX_FILE, *(f"candidates/{name}.py" for name in pool.sources)]
        return AgentBrief(
            "judge", revision, prompt, pool.tree(reports), focus, [PROBE_FILE] if may_probe else []
        )

    def _probe(self, pool: CandidatePool, name: str, content: bytes) -> str:
        """A probe is run just as a harness is, so it has the domain's tools and no gold."""
        try:
            source = source_of(content)
        except Unfit as problem:
            return f"The probe does not load: {problem}.\n"
        places = {task: place for place, task in enumerate(pool.statements)}

        def answers(task: Task) -> dict[str, object]:
            return {"answers": {who: traces[places[task.id]].answer for who, traces in pool.traces.items()}}

        traces = self.evaluator.evaluate(pool.folder, {name: HarnessTrial(source)}, pool.tasks, extra=answers)
        return pool.report(name, traces[name])
