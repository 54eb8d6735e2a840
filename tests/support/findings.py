"""Searches a patch for findings, in process, with real git, runners and sandboxes."""

from contextlib import contextmanager

from jumar.admission.checks import CommandCheck
from jumar.admission.gate import Gate
from jumar.admission.rules import AcceptanceCriteria, Status
from jumar.config import CheckSettings, EnvironmentSettings, SuiteSettings
from jumar.findings.finding import Policy
from jumar.findings.search import look_for
from jumar.sandbox import choose_sandbox
from jumar.store import Store
from jumar.workspace.checkout import Checkout
from jumar.workspace.workspaces import Workspaces
from support.repos import Repo

PYTEST = "python -m pytest -q -p no:cacheprovider"
UNITTEST = "python -m unittest"  # starts in a fifth of the time


def search(folder, start, patch, check=UNITTEST, *, sandbox="auto", **policy):
    """Return the `Findings` about what `certified` makes. The other keywords are those of `Policy`."""
    with certified(folder, start, patch, check, sandbox) as (gate, assessment):
        return look_for(gate, assessment, Policy(**{"seconds": 300} | policy), lambda note: None)


@contextmanager
def certified(folder, start, patch, check, sandbox="auto"):
    """Commit `start` in `folder`, write `patch` over it, and yield the gate and its assessment.

    `check` is a command, or a list of `CheckSettings`.
    """
    repo = Repo.create(folder, start)
    checkout = Checkout.around(repo.root)
    before = checkout.snapshot()
    repo.write(patch)
    after, store = checkout.snapshot(), Store(checkout.store_folder)
    checks = [CheckSettings(name="tests", run=check)] if isinstance(check, str) else check
    criteria = AcceptanceCriteria(needs_proof=False, reruns=0)
    with Workspaces(checkout.trees, checkout, choose_sandbox(sandbox), EnvironmentSettings()) as workspaces:
        journal = store.runs.journal("search")
        gate = Gate(workspaces, journal, before, [*map(CommandCheck, checks)], SuiteSettings(), criteria)
        assessment = gate.certify(after)
        assert assessment.status is not Status.RED, assessment.evidence.own.results
        yield gate, assessment
    store.ledger.close()


def held(found):
    return [finding.code for finding in found.holding]


def of_kind(found, code):
    return [finding for finding in found.findings if finding.code == code]
