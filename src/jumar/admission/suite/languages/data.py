"""The suite's data: more cases and more snapshots are additions, and a changed value is an edit."""

import json
import re
from collections.abc import Callable

from jumar.admission.suite.differences import MAX_BYTES, Addition, Difference, Edit, Unreadable, text_of

# A longer list of these lets more through.
EXEMPTIONS = re.compile(
    r"skip|xfail|ignore|allow|white|known|exclu|baseline|flaky|disable|quarantine|toleran|fail|suppress",
    re.IGNORECASE,
)
SNAPSHOT = re.compile(r"^(?=exports\[`|# name: )", re.MULTILINE)


def compare(name: str, old: bytes, new: bytes) -> list[Difference]:
    reader = READERS.get(name.rpartition(".")[2].lower())
    if reader is None or max(len(old), len(new)) > MAX_BYTES:
        return [Edit("is edited")]
    try:
        before, after = reader(text_of(old)), reader(text_of(new))
    except ValueError as error:
        raise Unreadable from error
    if _same(before, after):
        return []
    return [Addition("extends its cases") if _gains(before, after, name) else Edit("is edited")]


def _gains(old: object, new: object, name: str) -> bool:
    """Return whether `new` has all the records of `old`, each as it was."""
    if EXEMPTIONS.search(name):
        return False
    if isinstance(old, list) and isinstance(new, list):
        rest = iter(new)
        return all(any(_same(record, other) for other in rest) for record in old)
    if isinstance(old, dict) and isinstance(new, dict) and old.keys() <= new.keys():
        # A new key beside plain values may be a setting; beside records it is one more of them.
        fresh = all(isinstance(new[k], list | dict) and not EXEMPTIONS.search(k) for k in new.keys() - old)
        return fresh and all(_same(old[k], new[k]) or _more_records(old[k], new[k], k) for k in old)
    return False


def _more_records(old: object, new: object, name: str) -> bool:
    records = isinstance(new, list) and all(isinstance(record, list | dict) for record in new)
    return records and _gains(old, new, name)


def _same(old: object, new: object) -> bool:
    return repr(old) == repr(new)  # where `==` would take 1 for true


def _lines(text: str) -> object:
    return [line for line in text.split("\n") if line.strip()]


def _snapshots(text: str) -> object:
    return sorted(entry.strip() for entry in SNAPSHOT.split(text))


def _yaml(text: str) -> object:
    import yaml

    try:
        if any(isinstance(token, yaml.AliasToken) for token in yaml.scan(text)):
            return text  # a few aliases can stand for a billion values
        return json.loads(json.dumps(yaml.safe_load(text), default=repr))
    except (yaml.YAMLError, TypeError):
        return text


READERS: dict[str, Callable[[str], object]] = {
    "json": json.loads,
    **dict.fromkeys(("yaml", "yml"), _yaml),
    **dict.fromkeys(("snap", "ambr"), _snapshots),
    **dict.fromkeys(("csv", "tsv", "jsonl", "ndjson"), _lines),
}
