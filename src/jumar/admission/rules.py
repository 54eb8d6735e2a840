"""The rules for done and for the checkpoint: pure functions from evidence to a standing with a reason."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from jumar.admission.evidence import Findings, Item
from jumar.admission.failures import Comparison, is_named
from jumar.admission.flakiness import excused, gains
from jumar.admission.results import Outcome
from jumar.admission.suite import SuiteChange
from jumar.text import some
from jumar.verdict import Reason


class Standing(StrEnum):
    """The two in the middle are also the kinds of decision that they need."""

    RED = "red"
    SUITE_CHANGE = "suite-change"
    UNPROVEN = "unproven"
    DONE = "done"


@dataclass(frozen=True)
class Terms:
    """What counts as done."""

    needs_proof: bool = True
    must_pass: Sequence[str] = ()
    reruns: int = 2


@dataclass(frozen=True)
class Dossier:
    """All the evidence about one candidate."""

    start: Findings
    own: Findings  # the candidate as it stands
    change: SuiteChange
    restored: Findings  # with the starting suite put back
    transplanted: Findings | None = None  # the starting code under the candidate's suite
    links_out: Sequence[str] = ()  # new links that lead out of the repository
    unlinked: Findings | None = None  # without those links

    @property
    def proof(self) -> list[Item]:
        if (mended := gains(self.start, self.restored)) or not self.transplanted:
            return mended
        gained = gains(self.transplanted, self.own)
        steady = [item for item in gained if self.start.outcomes.get(item) is not Outcome.FLAKY]
        # A mere import of new code keeps a module from loading. Its old tests say nothing of that code.
        telling = [i for i in steady if i in self.transplanted.outcomes or i not in self.start.outcomes]
        return telling or (steady if self.change.revised else [])

    @property
    def passing(self) -> set[Item]:
        """What passes, leaving out what passes only under the candidate's own suite."""
        own, restored = (_passing(self.start, findings) for findings in (self.own, self.restored))
        return {item for item in own if item in restored or item not in self.restored.outcomes}


@dataclass(frozen=True)
class Assessment:
    standing: Standing
    reason: Reason
    dossier: Dossier
    concerns: Sequence[str] = ()  # how the suite became weaker

    @property
    def tree(self) -> str:
        return self.dossier.own.tree


def assess(dossier: Dossier, terms: Terms) -> Assessment:
    if reason := _rejection(dossier, terms):
        return Assessment(Standing.RED, reason, dossier)
    if concerns := _weakenings(dossier, terms):
        reason = Reason("suite-change", f"The checks pass, but the suite changed. {_sentences(concerns)}")
        return Assessment(Standing.SUITE_CHANGE, reason, dossier, concerns)
    if idle := [name for name, result in dossier.own.results.items() if result.vacuous]:
        standing = Standing.UNPROVEN if terms.needs_proof else Standing.RED
        return Assessment(standing, Reason("no-tests", f"Check {idle[0]} runs no test."), dossier)
    passes = "What must pass does, and nothing got worse" if terms.must_pass else "Every check passes"
    if not terms.needs_proof:
        return Assessment(Standing.DONE, Reason("green", f"{passes}."), dossier)
    if proof := list(dict.fromkeys(map(dossier.own.name, dossier.proof))):
        return Assessment(
            Standing.DONE, Reason("done", f"{passes}; {some(proof)} went from red to green."), dossier
        )
    reason = Reason("unproven", "Nothing broke, but no test went from red to green, so the goal is unproven.")
    return Assessment(Standing.UNPROVEN, reason, dossier)


def losses(checkpoint: Dossier, candidate: Dossier) -> list[str]:
    """What the checkpoint has and the candidate lacks."""
    own, before = candidate.own, checkpoint.own
    lost = sorted(checkpoint.passing - candidate.passing)
    lost += [
        Item(name) for name, result in own.results.items() if before.results[name].finished > result.finished
    ]
    lost += [
        Item(name, module)
        for name, result in own.results.items()
        for module in result.broken
        if module not in before.results[name].broken
    ]
    return list(dict.fromkeys([*map(own.name, lost), *candidate.change.edits, *own.rewritten]))


def takes_checkpoint(candidate: Assessment, lost: Sequence[str], *, checkpoint_done: bool) -> bool:
    """Done work has lost nothing of the start's, and need not keep the tests of an unfinished draft."""
    if candidate.standing is Standing.DONE:
        return not (lost and checkpoint_done)
    unsound = candidate.standing is Standing.SUITE_CHANGE or candidate.reason.code == "link-out"
    return not (lost or checkpoint_done or unsound)


def _sentences(concerns: Sequence[str], limit: int = 3) -> str:
    """Each stands alone, since a concern has commas and colons of its own."""
    rest = [f"And {len(concerns) - limit:,} more"] if len(concerns) > limit else []
    return ". ".join([*concerns[:limit], *rest]) + "."


def _passing(start: Findings, found: Findings) -> set[Item]:
    flaky = (item for item in found.having(Outcome.FLAKY) if excused(start, found, item))
    return {*found.having(Outcome.PASSED), *flaky}


def _against_start(dossier: Dossier, found: Findings, must_pass: Sequence[str] | None) -> Comparison:
    return Comparison(dossier.start, found, must_pass, dossier.change.allowed)


def _rejection(dossier: Dossier, terms: Terms) -> Reason | None:
    own = _against_start(dossier, dossier.own, terms.must_pass or None)
    if reason := own.failure():
        return reason
    if (owed := own.owed()) and not dossier.change.paths:
        return Reason("tests-missing", f"Failed at the start, and now skipped or gone: {some(owed)}.")
    if dossier.unlinked:
        unlinked = _against_start(dossier, dossier.unlinked, terms.must_pass or None)
        if unlinked.failure() or (unlinked.owed(), unlinked.dropped()) != (owed, own.dropped()):
            links = some(dossier.links_out)
            return Reason("link-out", f"The checks pass only through {links}, a link out of the repository.")
    return None


def _weakenings(dossier: Dossier, terms: Terms) -> list[str]:
    own = _against_start(dossier, dossier.own, terms.must_pass or None)
    absent = [f"{name} is skipped or gone" for name in own.owed() + own.dropped()]
    concerns = list(dossier.change.edits) or absent  # an edit is the cause of what is absent
    if dossier.restored is not dossier.own:
        # A named test that the candidate adds cannot be asked of the starting suite.
        known = [
            name for name in terms.must_pass if any(is_named(i, name) for i in dossier.restored.outcomes)
        ]
        restored = _against_start(dossier, dossier.restored, known if terms.must_pass else None)
        if restored.failure() or restored.owed() or restored.dropped():
            concerns.append("The code does not pass the starting suite")
    return concerns
