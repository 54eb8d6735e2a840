"""All that a run was asked to do, fixed at its start."""

from pathlib import Path

from pydantic import BaseModel, ConfigDict

from jumar.admission.rules import AcceptanceCriteria
from jumar.config import (
    AgentSettings,
    CheckSettings,
    Config,
    EnvironmentSettings,
    RunSettings,
    SandboxName,
    SuiteSettings,
)


class Plan(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    goal: str
    checkout: Path  # linked worktrees share one ledger
    start: str
    checks: list[CheckSettings]
    sandbox: SandboxName = "auto"
    environment: EnvironmentSettings = EnvironmentSettings()
    suite: SuiteSettings = SuiteSettings()
    run: RunSettings = RunSettings()
    agent: AgentSettings = AgentSettings()
    candidate: str | None = None  # for `verify`: the one tree to judge, with no agent and no goal to prove
    risks: list[str] = []

    @classmethod
    def of(cls, goal: str, checkout: Path, start: str, config: Config) -> "Plan":
        taken = {
            field: getattr(config, field) for field in ("checks", "sandbox", "environment", "suite", "run")
        }
        return cls(goal=goal, checkout=checkout, start=start, **taken)

    def in_environment_of(self, config: Config) -> "Plan":
        """On a resume the user may have mended the environment. What counts as done stays as it was."""
        mended = config.model_fields_set & {"sandbox", "environment"}
        return self.model_copy(update={field: getattr(config, field) for field in mended})

    @property
    def criteria(self) -> AcceptanceCriteria:
        needs_proof = self.candidate is None and not self.run.refactor
        return AcceptanceCriteria(needs_proof, self.run.must_pass, self.run.reruns)
