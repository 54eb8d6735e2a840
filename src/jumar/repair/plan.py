"""All that a `run` or a `verify` was asked to do, fixed at its start."""

from pathlib import Path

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
from jumar.runs.lifecycle import Plan

_FROM_CONFIG = ("checks", "sandbox", "environment", "suite", "run")


class RepairPlan(Plan):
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
    def of(cls, config: Config, **fields: object) -> "RepairPlan":
        """Return a plan with the checks and settings of `config`, and `fields` over them."""
        return cls.model_validate({field: getattr(config, field) for field in _FROM_CONFIG} | fields)

    def in_environment_of(self, config: Config) -> "RepairPlan":
        """Take the sandbox and environment that `config` sets, which the user may have mended since."""
        mended = config.model_fields_set & {"sandbox", "environment"}
        return self.model_copy(update={field: getattr(config, field) for field in mended})

    @property
    def criteria(self) -> AcceptanceCriteria:
        needs_proof = self.candidate is None and not self.run.refactor
        return AcceptanceCriteria(needs_proof, self.run.must_pass, self.run.reruns)
