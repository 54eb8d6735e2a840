"""The change contract: what a Developer's candidate may not do, whatever the gate says of it."""

import re
from collections.abc import Iterator, Sequence
from enum import StrEnum
from typing import Any

from jumar.records.values import is_text
from jumar.sketch.cases.case import Case, shown
from jumar.sketch.spec.clauses import added_clauses, clauses_of
from jumar.sketch.spec.definition import FOLDER, MAX_SKETCH_BYTES, Sketch
from jumar.verdict import Reason
from jumar.workspace.trees import Change

MIN_QUOTATION = 60  # characters; a rule would not repeat so much of an input by chance

_ID_FIELD = re.compile(r"(.*_)?(id|uuid)|.*[a-z]Id")
_NOISE = re.compile(r"""[\s"'`]""")


class Authority(StrEnum):
    """What the Developer may do to the sketch's text."""

    FIXED = "fixed"
    MAY_CHANGE = "may-change"  # a person has answered a question
    MUST_CHANGE = "must-change"  # a person has approved a counterexample


def forbidden_file_change(sketch: Sketch, changes: Sequence[Change]) -> Reason | None:
    """Return why a file may not change as it did, or None. Files of the project pass, to be dropped."""
    for path, _, new in changes:
        if path in (sketch.text_path, *sketch.helpers) or sketch.settings.is_projection(path):
            if new and not new.is_file:
                return Reason("not-a-file", f"{path} must be a plain file.")
            if path == sketch.text_path and not (new and len(sketch.trees.blob(new)) <= MAX_SKETCH_BYTES):
                return Reason("sketch-removed", f"{path} must not be removed, or grow over 1 MiB.")
            if path == sketch.text_path and new and not is_text(sketch.trees.blob(new)):
                return Reason("bad-sketch", f"{path} must be UTF-8 text.")
        elif path in sketch.anchors:
            return Reason("anchor-changed", f"{path} is an anchor, which must stay as it is.")
        elif path.startswith(f"{FOLDER}/") and "__pycache__" not in path:
            return Reason("outside-projection", f"{path} is not part of the projection.")
    return None


def contract_violation(
    base: Sketch, candidate: Sketch, authority: Authority, cases: Sequence[Case]
) -> Reason | None:
    """Return the first rule of the contract that the candidate's text or code breaks, or None."""
    path, added = base.text_path, " ".join(added_clauses(base.text, candidate.text))
    if authority is Authority.FIXED and candidate.spec_hash != base.spec_hash:
        return Reason("sketch-without-authority", f"No person has approved a change to {path}.")
    if _rules(base.text) and not _rules(candidate.text):
        return Reason("sketch-removed", f"{path} has lost all of its rules. Keep them.")
    if not candidate.has_code:
        return Reason("no-projection", f"Write the projection: {', '.join(base.settings.projection)}.")
    known = set(base.text.split("\n"))
    lines = " ".join(line for line in candidate.text.split("\n") if line not in known)  # comments too
    if any(pastes(added, case) or (pastes(lines, case) and not pastes(base.text, case)) for case in cases):
        return Reason("case-pasted", f"{path} repeats a case. State the general rule instead.")
    known_text = "\n".join([base.text, *base.texts([*base.anchors, *base.projection]).values()])
    for file, code in candidate.texts(candidate.projection).items():
        if name := next((name for case in cases for name in named_in(code, case, known_text)), None):
            return Reason("branches-on-case", f"{file} singles out the case {name!r}. Implement the rule.")
    if authority is Authority.MUST_CHANGE and _rules(candidate.text) == _rules(base.text):
        return Reason("sketch-unchanged", f"A counterexample must change {path}: add its general rule.")
    return None


def _rules(text: str) -> list[str]:
    return [clause.text for clause in clauses_of(text)]


def pastes(text: str, case: Case) -> bool:
    """Say whether the text copies the case. Naming a threshold that the case lies on is not copying."""
    squeezed = _squeezed(text)
    given, approved = (
        [_squeezed(f"{k}:{shown(v)}") for k, v in f.items()] for f in (case.input, case.checked)
    )

    def holds(pairs: list[str]) -> bool:
        return bool(pairs) and all(re.search(rf"{re.escape(pair)}(?!\.?\d)", squeezed) for pair in pairs)

    literal = any(f"{{{pair}" in squeezed for pair in given)
    identified = _is_distinctive(case.id) and case.id in text
    values = [str(value) for _, value in _leaves(case.input)]
    return (
        (holds(given) and (literal or (len(given) > 1 and holds(approved))))
        or (identified and all(value in text.replace(case.id, "") for value in values))
        or any(len(value) >= MIN_QUOTATION and " ".join(value.split()) in text for value in values)
    )


def _squeezed(text: str) -> str:
    return _NOISE.sub("", text).lower().replace("=", ":").replace("none", "null")


def named_in(code: str, case: Case, known_text: str) -> list[str]:
    """Return the case's identifiers that the code quotes, unless `known_text` has them too."""
    texts = [(key, value) for key, value in _leaves(case.input) if isinstance(value, str)]
    names = {value for key, value in texts if _ID_FIELD.fullmatch(key) and not value.isdigit()}
    names |= {case.id} if _is_distinctive(case.id) else set()
    words = {value for key, value in texts if not _ID_FIELD.fullmatch(key)}
    words |= {str(part) for leaf in _leaves(case.checked) for part in leaf} | {key for key, _ in texts}
    return [
        name
        for name in sorted(names - words - {"", *case.input})
        if re.search(rf"""(["'`]){re.escape(name)}\1""", code) and name not in known_text
    ]


def _is_distinctive(name: str) -> bool:
    """Say whether an id is unlikely to occur by chance, as a plain word or number could."""
    return not name.isalpha() and not name.isdigit()


def _leaves(value: Any, key: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _leaves(item, name)
    elif isinstance(value, list):
        for item in value:
            yield from _leaves(item, key)
    else:
        yield key, value
