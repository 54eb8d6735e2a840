"""Follows each approved clause through its rewordings to today's sketch, and finds those that are lost.

Each counterexample records the clauses that it added, and those that it reworded or removed. No later one
rewrites that record, so branches merge. A clause that no record explains was written by hand, and only such a
clause can be the rewording of one that is missing.
"""

import shlex
from collections import defaultdict
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property

from jumar.errors import Rejection
from jumar.sketch.spec.archive import Counterexample, Revision
from jumar.sketch.spec.clauses import Clause, added_clauses, clauses_of, conflicts
from jumar.sketch.spec.commits import Commit, dropped_in_merges, first_commits
from jumar.sketch.spec.definition import Sketch
from jumar.sketch.spec.wording import ALIKE, likeness, rewordings, stems
from jumar.text import clip, some

MAX_CONFLICTS = 20  # that are reported
CLOSELY_ALIKE = 0.6  # for an open question, and where the first release kept no record of the other clauses


@dataclass(frozen=True)
class Trace:
    """What became of the clauses of one counterexample."""

    now: list[str]  # as they read today
    lost: list[str]  # as they last read


@dataclass(frozen=True)
class Lineage:
    sketch: Sketch

    @cached_property
    def clauses(self) -> list[Clause]:
        return clauses_of(self.sketch.text)

    @cached_property
    def traces(self) -> dict[str, Trace]:
        """The trace of each counterexample by its key, oldest first."""
        entries = self.sketch.archive.entries
        ages = {key: (entry.generation or 0, entry.approved.at) for key, entry in entries.items()}
        return {key: self._trace(entries[key]) for key in sorted(entries, key=ages.__getitem__)}

    @property
    def unrecorded(self) -> list[str]:
        """The clauses that no `Revision` has seen."""
        return list(dict.fromkeys(each.text for each in self.clauses if each.text not in self._recorded))

    def faults(self) -> dict[str, list[str]]:
        """Return a message for each merge conflict and each lost clause, with its counterexamples' keys."""
        sketch, active = self.sketch, self.sketch.archive.active
        path, found = sketch.text_path, {}
        for lines in conflicts(sketch.text)[:MAX_CONFLICTS]:
            inside = {clause.text for clause in self.clauses if clause.line in lines}
            keys = [key for key in active if inside.intersection(self.traces[key].now)]
            around = f" around the clauses of {some([active[key].id for key in keys], 10)}" if keys else ""
            found[f"{path}:{lines.start}: there are conflict markers{around}. Finish the merge."] = keys
        for key, case in active.items():
            relink = f"jumar sketch relink {sketch.name} {shlex.quote(case.id)}"
            for text in (text for text in self.traces[key].lost if self._is_guarded(text)):
                problem = f'{path} has lost a clause of the counterexample {case.id}: "{clip(text, 300)}"'
                advice = f"If that is on purpose: {relink} (--line N | --removed --text WHY)"
                found[f"{problem}\nPut it back. {advice}"] = [key]
        return found

    def unexplained(self, key: str) -> list[str]:
        """Return the clauses of a counterexample that are gone, with no record of what became of them."""
        entry = self.sketch.archive.entries[key]
        return list(dict.fromkeys(end for text in entry.clauses for end in self._follow(entry, text).lost))

    def notes(self) -> list[str]:
        """Return a message for each clause that is taken to be reworded by hand, unless it only grew."""
        lines = {clause.text: clause.line for clause in self.clauses}
        path = self.sketch.text_path
        return [
            f'{path}:{lines[now[0]]} counts as the new wording of a clause of {case.id}: "{clip(was, 300)}"'
            for key, case in self.sketch.archive.active.items()
            for was in self.unexplained(key)
            if (now := self._by_hand.get(was)) and not stems(was) <= stems(" ".join(now))
        ]

    def require_whole(self) -> None:
        """Raise `Rejection` if the text has a merge conflict, or has lost an approved clause."""
        if faults := self.faults():
            raise Rejection("sketch-damaged", "\n".join(faults))

    def revised(self, text: str, rule: str) -> tuple[list[str], Revision]:
        """Return the clauses that a new counterexample with this rule made in `text`, and their record."""
        old, new = [clause.text for clause in self.clauses], clauses_of(text)
        added = added_clauses(self.sketch.text, text)
        reworded = _changes(old, [clause.text for clause in new], rule)
        former = {now: was for was, wordings in reworded.items() for now in wordings}
        # A clause that was only tidied stays with its first case. One that took in the rule has both.
        own = [now for now in added if (stems(now) - stems(former.get(now, ""))) & stems(rule)]
        own = [now for now in added if now in own or now not in former] or added
        own = list(dict.fromkeys(own))
        questions = [clause.text for clause in new if clause.is_open and clause.text in own]
        return own, Revision(
            found=self.unrecorded,
            reworded=self._by_hand | reworded,
            open=questions if len(questions) < len(own) else [],  # the rule is among them, wherever it stands
        )

    def carried_into(self, draft: Sketch) -> Sketch:
        """Return the draft with its rewordings on record, for a change that adds no counterexample."""
        if draft.text == self.sketch.text:
            return draft
        old, new = ([clause.text for clause in clauses_of(each.text)] for each in (self.sketch, draft))
        changes = self._by_hand | _changes(old, new, "")
        for key, trace in self.traces.items():
            own = {was: changes[was] for was in (*self.unexplained(key), *trace.now) if was in changes}
            if own and (revision := self.sketch.archive.entries[key].revision):
                revision = revision.model_copy(update={"reworded": revision.reworded | own})
                draft = draft.amended([key], revision=revision)
        return draft

    @cached_property
    def _current(self) -> set[str]:
        return {clause.text for clause in self.clauses}

    @cached_property
    def _recorded(self) -> dict[str, None]:
        """Every wording that a `Revision` has seen in the sketch, in order."""
        found: list[str] = []
        for entry in self.sketch.archive.entries.values():
            if revision := entry.revision:
                found += [*entry.clauses, *revision.found]
                found += [now for wordings in revision.reworded.values() for now in wordings]
        return dict.fromkeys(found)

    @cached_property
    def _successors(self) -> dict[str, list[tuple[int, list[str]]]]:
        """What each wording was changed to, and in which generation."""
        found = defaultdict(list)
        for entry in self.sketch.archive.entries.values():
            for was, wordings in entry.revision.reworded.items() if entry.revision else ():
                found[was].append((entry.generation or 0, wordings))
        return dict(found)

    @cached_property
    def _by_hand(self) -> dict[str, list[str]]:
        """Today's wordings of the missing clauses whose change is not on record."""
        others = [text for text in self._recorded if text not in self._successors]
        missing = [text for text in dict.fromkeys([*self._owners, *others]) if text not in self._current]
        recorded = [text for text in missing if text in self._recorded]
        unrecorded = [text for text in missing if text not in self._recorded]
        new = [clause for clause in self.clauses if clause.text not in self._recorded]
        questions, rules = ([each.text for each in new if each.is_open == kind] for kind in (True, False))
        return (
            rewordings(unrecorded, [each.text for each in self.clauses], CLOSELY_ALIKE, self._not_merged_over)
            | rewordings(recorded, questions, CLOSELY_ALIKE, self._may_replace)
            | rewordings(recorded, rules, ALIKE, self._may_replace)
        )

    def _is_guarded(self, text: str) -> bool:
        """Say whether a missing clause is a fault. The first release kept no record of honest removals."""
        return text in self._recorded or bool(self._dropped_for(text))

    def _not_merged_over(self, was: str, now: str) -> bool:
        return all(now not in other.wordings for other in self._dropped_for(was))

    def _dropped_for(self, text: str) -> list[Commit]:
        """Return the other side of each merge that dropped a clause, if it lacked the counterexample."""
        owners = self._owners.get(text, [])
        return [other for gone, other in self._merges if text in gone and other.keys.isdisjoint(owners)]

    @cached_property
    def _merges(self) -> list[tuple[set[str], Commit]]:
        return list(dropped_in_merges(self.sketch))

    def _may_replace(self, was: str, now: str) -> bool:
        """Say no if `now` was first committed beside `was`, or on a branch without its counterexample."""
        commit, owners = self._first_commits.get(now), self._owners.get(was)
        return not commit or not (was in commit.wordings or (owners and commit.keys.isdisjoint(owners)))

    @cached_property
    def _first_commits(self) -> dict[str, Commit]:
        return first_commits(self.sketch, self.unrecorded)

    @cached_property
    def _owners(self) -> dict[str, list[str]]:
        """The keys of the counterexamples that each unexplained clause belongs to."""
        owners = defaultdict(list)
        for key in self.sketch.archive.entries:
            for text in self.unexplained(key):
                owners[text].append(key)
        return dict(owners)

    def _trace(self, entry: Counterexample) -> Trace:
        now, lost = [], []
        for text in entry.clauses:
            recorded = self._follow(entry, text)
            wordings = recorded.now or [new for end in recorded.lost for new in self._by_hand.get(end, [])]
            now += wordings
            if not wordings and not (entry.revision and text in entry.revision.open):
                lost += recorded.lost
        return Trace(now, list(dict.fromkeys(lost)))

    def _follow(self, entry: Counterexample, text: str) -> Trace:
        """Return where the records lead from a clause. One that was removed on purpose leads nowhere."""
        reached, seen, ends, removed = [text], {text}, [], False
        for each in reached:
            changes = [new for age, new in self._successors.get(each, []) if age >= (entry.generation or 0)]
            removed |= [] in changes
            further = list(dict.fromkeys(new for change in changes for new in change if new not in seen))
            ends += [] if further else [each]
            reached += further
            seen.update(further)
        now = [each for each in reached if each in self._current]
        return Trace(now, [] if now or removed else ends)


def _changes(old: list[str], new: list[str], rule: str) -> dict[str, list[str]]:
    """Return the new wordings of each clause that an edit changed. One that it removed has none."""
    before, after = set(old), set(new)
    gone, added = [text for text in old if text not in after], [text for text in new if text not in before]

    def novelty(text: str) -> float:
        return likeness(text, rule) - max((likeness(text, was) for was in gone), default=0)

    # With a clause to spare, one of them states the new rule, and must not pass for a rewording.
    stated = max(reversed(added), key=novelty) if len(added) > len(gone) else None
    found = rewordings(gone, [text for text in added if text != stated])
    taken = {stated, *(now for wordings in found.values() for now in wordings)}
    for _, start, end, new_start, new_end in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        left = [text for text in old[start:end] if text not in after and text not in found]
        right = [text for text in new[new_start:new_end] if text not in before and text not in taken]
        found |= {was: [now] for was, now in zip(left, right, strict=False) if likeness(now, rule) < 0.5}
    found |= rewordings([text for text in gone if text not in found], [stated] if stated else [])
    return {text: found.get(text, []) for text in gone}
