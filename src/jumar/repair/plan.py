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
from jumar.findings.finding import Policy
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
    stated_goal: str = ""  # for `verify`: what the change is for, which may explain a finding away
    risks: list[str] = []
    looks_for_findings: bool = False  # as no run of the first release does, and no study's trajectory
    time_limit: float | None = None  # the seconds into the run by which a search for findings must end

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
        needs_proof = self.candidate is None and not self.is_refactor
        return AcceptanceCriteria(needs_proof, self.run.must_pass, self.run.reruns)

    @property
    def is_refactor(self) -> bool:
        return self.run.refactor or self.run.same_behaviour

    @property
    def policy(self) -> Policy:
        hold = frozenset(self.run.hold)
        return Policy(
            goal=self.stated_goal if self.candidate else self.goal,
            by_default="default" in hold,
            hold=hold - {"default", "none"},
            same_behaviour=self.run.same_behaviour and "none" not in hold,
            refactor=self.is_refactor,
            look_for=frozenset(self.run.look_for),
            seconds=self.run.findings_seconds,
            unconfined=self.run.unconfined_findings,
        )
