"""Judges edits to a suite in process, with real git, runners and sandboxes."""

from contextlib import closing, contextmanager
from dataclasses import replace

from jumar.admission.checks import CommandCheck
from jumar.admission.gate import Gate
from jumar.admission.rules import AcceptanceCriteria
from jumar.config import CheckSettings, EnvironmentSettings, SuiteSettings
from jumar.findings.finding import Policy
from jumar.sandbox import choose_sandbox
from jumar.store import Store
from jumar.suite_edits.refinement import AcceptEdits
from jumar.workspace.checkout import Checkout
from jumar.workspace.workspaces import Workspaces
from support.repos import Repo


class Judge:
    """Assesses many candidates against one start, whose checks run only once."""

    def __init__(self, gate, files):
        self.gate, self.files = gate, files

    def __call__(self, *swaps, may_change=(), seconds=300, **policy):
        """Each swap is a path, a piece of its text, and what replaces it. A piece "" stands for all of it."""
        files = dict(self.files)
        for path, old, new in swaps:
            assert old in files.get(path, "")
            files[path] = files[path].replace(old, new) if old else new
        edits = {path: text and text.encode() for path, text in files.items() if text != self.files.get(path)}
        assessment = self.gate.screen(self.gate.workspaces.trees.edit(self.gate.start, edits))
        return AcceptEdits(replace(Policy(seconds=seconds), **policy), may_change)(self.gate, assessment)


@contextmanager
def judging(folder, files, check="python -m unittest", *, sandbox="auto", needs_proof=False):
    checkout = Checkout.around(Repo.create(folder, files).root)
    start, store = checkout.snapshot(), Store(checkout.store_folder)
    checks = [CommandCheck(CheckSettings(name="tests", run=check))]
    criteria = AcceptanceCriteria(needs_proof=needs_proof, reruns=0)
    workspaces = Workspaces(checkout.trees, checkout, choose_sandbox(sandbox), EnvironmentSettings())
    with closing(store.ledger), workspaces:
        gate = Gate(workspaces, store.runs.journal("edits"), start, checks, SuiteSettings(), criteria)
        yield Judge(gate, files)
