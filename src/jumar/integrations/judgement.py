"""A `verify` for an agent that works in the checkout itself, with only what it may be told."""

from dataclasses import dataclass

from jumar.admission.evidence import Evidence, TreeEvidence
from jumar.config import CONFIG_FILE, Config
from jumar.project import Project
from jumar.repair.briefing import failures_in
from jumar.store.runs import Result
from jumar.text import printable, redact
from jumar.verdict import Verdict


@dataclass(frozen=True)
class Judgement:
    result: Result
    failures: list[tuple[str, str]]


class _Unconfigured(Project):
    """Never reads the work tree's jumar.toml, so that spoiling the file is no way past the checks."""

    @property
    def config(self) -> Config:
        return Config()


def judge(project: Project, start: str | None) -> Judgement:
    """Judge the checkout by the checks of the tree `start`, by default HEAD's."""
    checkout = project.repository
    # The work tree's file counts only where git ignores it, or where neither `start` nor HEAD can say.
    if start:
        settled = any(CONFIG_FILE in project.trees.files(tree) for tree in (start, checkout.snapshot()))
    else:
        settled = bool(checkout.git.optional_line("rev-parse", "--verify", "-q", f"HEAD:{CONFIG_FILE}"))
    with (_Unconfigured if settled else Project)(project.root, checkout) as judging:
        result = judging.verify(base=start)
    return Judgement(result, failures_of(project, result))


def failures_of(project: Project, result: Result) -> list[tuple[str, str]]:
    """What failed on the very tree that a `verify` rejected. Nothing is of a withheld check."""
    gathered = project.store.runs.journal(result.run).read(Evidence)
    own = [evidence for evidence in gathered if evidence.tree == result.tree and evidence.certifying]
    if result.verdict is not Verdict.REJECTED or not own:
        return []
    failures = failures_in(TreeEvidence(own))
    return [(printable(redact(name)), printable(redact(text))) for name, text in failures]
