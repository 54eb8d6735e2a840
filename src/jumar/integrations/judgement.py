"""A `verify` for an agent that works in the checkout itself, with only what it may be told."""

from dataclasses import dataclass

from jumar.config import CONFIG_FILE, Config
from jumar.project import Project
from jumar.repair.report import VerifyReport
from jumar.store.runs import Result


@dataclass(frozen=True)
class Judgement:
    result: Result
    failures: list[tuple[str, str]]


def judge(project: Project, start: str | None) -> Judgement:
    """Judge the checkout by the checks of the tree `start`, by default HEAD's."""
    checkout = project.repository
    # The work tree's file counts only where git ignores it, or where neither `start` nor HEAD can say.
    if start:
        settled = any(CONFIG_FILE in project.trees.files(tree) for tree in (start, checkout.snapshot()))
    else:
        settled = bool(checkout.git.optional_line("rev-parse", "--verify", "-q", f"HEAD:{CONFIG_FILE}"))
    # Spoiling the work tree's file must be no way past the checks.
    result = (project.using(Config()) if settled else project).verify(base=start)
    return Judgement(result, VerifyReport(project, project.find_run(result.run)).failures())
