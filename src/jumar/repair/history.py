"""Choose the git history that the slots of a `run` or a `verify` have."""

from jumar.admission.gate import Gate
from jumar.config import arguments
from jumar.repair.plan import RepairPlan
from jumar.workspace.environment.scripts import examines_uncommitted_change
from jumar.workspace.history import History, has_held
from jumar.workspace.notices import Notice, no_history


def give_history(gate: Gate, plan: RepairPlan, *, replay: bool = False) -> list[Notice]:
    """Give the gate's slots the checkout's history, and return a notice for whatever they cannot see.

    Slots without it have the starting tree as their only commit, so a candidate is still uncommitted.
    In a `replay`, a slot has no commit that is later than the plan's HEAD.
    """
    workspaces, checkout = gate.workspaces, gate.workspaces.checkout
    workspaces.history = History(gate.withheld.removed_from(gate.start))
    if not (checkout and (head := plan.head or checkout.head)):
        return []
    if checkout.git.attempt("cat-file", "-e", head).returncode != 0:
        return [Notice(message=f"Git history is left out, since the run's commit {head[:12]} is gone.")]
    if has_held(checkout, workspaces.environments.paths(plan.environment.hide)):
        return [no_history("the agent and the checks", "what `hide` under [environment] lists")]
    history = workspaces.history_until(head) if replay else History.of(checkout, head)
    if gate.withheld.patterns:
        workspaces.history_by_purpose["withheld"] = history
        return [no_history("the agent and the visible checks", "the withheld files")]
    workspaces.history = history
    is_committed = plan.candidate and history.tree != gate.start
    return [
        Notice(
            message=f"Check {check.name} examines `git diff`, which does not show the part of this change "
            "that is committed. Have it compare with the base, as in `git diff --check origin/main`."
        )
        for check in gate.definitions
        if is_committed and examines_uncommitted_change(arguments(check.run), checkout.root / check.directory)
    ]
