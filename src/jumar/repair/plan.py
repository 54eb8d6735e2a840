"""All that a `run` or a `verify` was asked to do, fixed at its start."""

from pathlib import Path

from jumar.admission.rules import AcceptanceCriteria
from jumar.config import (
    AgentSettings,
    CheckSettings,
    Config,
    EnvironmentSettings,
    GoalKind,
    RunSettings,
    SandboxName,
    SuiteSettings,
)
from jumar.findings.finding import Finding, Policy
from jumar.repair.kinds.wording import is_only_upkeep, kind_of_prefix, widest
from jumar.runs.lifecycle import Plan

_FROM_CONFIG = ("checks", "sandbox", "suite", "run")


class RepairPlan(Plan):
    goal: str
    checkout: Path  # linked worktrees share one ledger
    start: str
    head: str | None = None  # the commit that slots have as HEAD. By default, the checkout's at each session
    checks: list[CheckSettings]
    sandbox: SandboxName = "auto"
    environment: EnvironmentSettings = EnvironmentSettings()
    suite: SuiteSettings = SuiteSettings()
    run: RunSettings = RunSettings()
    agent: AgentSettings = AgentSettings()
    has_challenger: bool = False
    challenger: AgentSettings | None = None  # by default, a fresh call of `agent`
    candidate: str | None = None  # for `verify`: the one tree to judge, with no agent and no goal to prove
    stated_goal: str = ""  # for `verify`: what the change is for, which may explain a finding away
    risks: list[str] = []
    looks_for_findings: bool = False  # as no run of the first release does, and no study's trajectory
    time_limit: float | None = None  # the seconds into the run by which a search for findings must end
    judges_by_kind: bool = False  # as no run of the first two releases does, and no study's trajectory
    guessed_kind: GoalKind | None = None  # counts as a prefix of the goal does
    # For `revise`. `start` stays that of the chain's first run, so the whole chain is judged and delivered.
    revises: str | None = None  # the run before this one
    continues_from: str | None = None  # that run's tree
    last_admitted: str | None = None  # the chain's newest admitted tree, whose tests are guarded too
    approved_findings: list[Finding] = []  # those that held that tree, and so need no second approval
    requests: list[str] = []  # what each `revise` asked for. The goal ends with them
    certifies: str | None = None  # for `certify`: the run whose tree, `continues_from`, is judged as it is

    @classmethod
    def of(cls, config: Config, **fields: object) -> "RepairPlan":
        """Return a new plan with the checks and settings of `config`, and `fields` over them."""
        configured = {field: getattr(config, field) for field in _FROM_CONFIG}
        configured["environment"] = config.guarded_environment
        return cls.model_validate(configured | {"judges_by_kind": True} | fields)

    def in_environment_of(self, config: Config) -> "RepairPlan":
        """Take the sandbox and environment that `config` sets, which the user may have mended since."""
        mended = config.model_fields_set & {"sandbox", "environment"}
        settings = {"sandbox": config.sandbox, "environment": config.guarded_environment}
        return self.model_copy(update={field: settings[field] for field in mended})

    @property
    def first_tree(self) -> str:
        """The tree that the agent is given first."""
        return self.continues_from or self.start

    @property
    def suggested_kinds(self) -> list[GoalKind]:
        """The kinds that the goal's words suggest. A request with no prefix keeps the goal's kind."""
        requested = filter(None, map(kind_of_prefix, self.requests))
        prefixed = widest([kind_of_prefix(self.goal), *requested]) if self.judges_by_kind else None
        kinds = [prefixed, self.guessed_kind]
        if self.guessed_kind == "docs" and not prefixed:  # a new page comes with its settings
            kinds.append("chore")
        if self.guessed_kind and is_only_upkeep(self.goal):  # as when a new linter makes the code follow
            kinds.append("refactor")
        return list(dict.fromkeys(filter(None, kinds)))

    @property
    def criteria(self) -> AcceptanceCriteria:
        needs_proof = bool(self.run.kind) or (self.candidate is None and not self.is_refactor)
        return AcceptanceCriteria(needs_proof, self.run.must_pass, self.run.reruns)

    @property
    def is_refactor(self) -> bool:
        return self.run.refactor or self.same_behaviour

    @property
    def same_behaviour(self) -> bool:
        return self.run.same_behaviour or self.run.kind == "refactor"

    def of_kind(self, kind: GoalKind) -> "RepairPlan":
        """Return the plan as it would be with `--kind`."""
        return self.model_copy(update={"run": self.run.model_copy(update={"kind": kind})})

    @property
    def policy(self) -> Policy:
        hold = frozenset(self.run.hold)
        return Policy(
            goal=self.stated_goal if self.candidate else self.goal,
            by_default="default" in hold,
            hold=hold - {"default", "none"},
            same_behaviour=self.same_behaviour and "none" not in hold,
            refactor=self.is_refactor,
            look_for=frozenset(self.run.look_for),
            seconds=self.run.findings_seconds,
            unconfined=self.run.unconfined_findings,
        )
