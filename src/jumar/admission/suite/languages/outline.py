"""A test file as a list of named things, and the rule for "only adds" that all languages share."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum

from jumar.admission.suite.differences import Differences, addition, edit
from jumar.admission.suite.languages.syntax import SyntaxNode, grows

LONGEST_NAME = 60


class Effect(IntEnum):
    """Which other tests an item can change by being there."""

    NONE = 0
    NEIGHBOURS = 1  # those in its own class, block, file or folder
    RUN = 2  # any that the same process runs


@dataclass(frozen=True, eq=False)
class OutlineItem:
    name: str
    node: SyntaxNode  # of a group, the header alone
    binds: frozenset[str] = frozenset()
    uses: frozenset[str] = frozenset()  # names that it takes from around it
    effect: Effect = Effect.NONE
    is_import: bool = False
    members: Sequence["OutlineItem"] | None = None  # of a group: a class, a `describe`, a `mod`


def imported(name: str, origin: str, effect: Effect = Effect.NONE) -> OutlineItem:
    """Return the item for one name that an import binds, however imports are grouped."""
    binds = frozenset({name} if name else ())
    return OutlineItem(
        f"import {name or origin}", SyntaxNode("import", origin), binds, effect=effect, is_import=True
    )


def label(words: str) -> str:
    """Return a short name for a statement that has none."""
    line = " ".join(words[: LONGEST_NAME * 4].split()).replace(" . ", ".")
    return f"`{line}`" if len(line) <= LONGEST_NAME else f"`{line[:LONGEST_NAME]}...`"


def used_by(items: Iterable[OutlineItem]) -> frozenset[str]:
    return frozenset().union(*(item.uses for item in items))


def bound_by(items: Iterable[OutlineItem]) -> frozenset[str]:
    return frozenset().union(*(item.binds for item in items))


def signature(items: Iterable[OutlineItem]) -> str:
    return "".join(f"{item.node.key.hex()}({signature(item.members or ())})" for item in items)


def compare(
    old: Sequence[OutlineItem],
    new: Sequence[OutlineItem],
    *,
    has_tests: bool,
    exports: bool = False,
    group: str = "",
) -> Differences:
    """Return what was added or edited. `has_tests`: old tests are near. `exports`: others use its names."""
    pairs = _paired(old, new)
    differences, needed, kept = Differences(), used_by(new), set(pairs.values())
    old_origins, new_origins = _origins(old), _origins(new)
    for item in old:
        idle = item.is_import and item.binds and not exports and not item.binds & needed
        if item not in kept and not idle and not _repeats(item, new_origins):
            differences += edit(f"removes {group}{item.name}")
    taken = used_by(old) | bound_by(old)
    for item in new:
        if item in pairs:
            differences += _changed(pairs[item], item, group)
        elif not _repeats(item, old_origins):
            differences += _added(item, f"{group}{item.name}", taken, has_tests)
    if _reordered(old, [pairs[item] for item in new if item in pairs]):
        differences += edit(f"reorders {group}statements that depend on their order")
    return differences


def _paired(old: Sequence[OutlineItem], new: Sequence[OutlineItem]) -> dict[OutlineItem, OutlineItem]:
    """Return each new item's old version. Names can repeat, so unchanged items are paired first."""
    pairs: dict[OutlineItem, OutlineItem] = {}
    for exact in (True, False):
        waiting: defaultdict[tuple[str, bytes], deque[OutlineItem]] = defaultdict(deque)
        paired = set(pairs.values())
        for item in old:
            if item not in paired:
                waiting[item.name, item.node.key * exact].append(item)
        for item in new:
            if item not in pairs and (queue := waiting[item.name, item.node.key * exact]):
                pairs[item] = queue.popleft()
    return pairs


def _origins(items: Sequence[OutlineItem]) -> Mapping[str, set[bytes]]:
    origins = defaultdict(set)
    for item in items:
        for name in item.binds:
            origins[name].add(item.node.key)
    return origins


def _repeats(item: OutlineItem, origins: Mapping[str, set[bytes]]) -> bool:
    """Return whether it imports what is imported anyway, as `import os.path` beside `import os`."""
    return item.is_import and any(origins.get(name) == {item.node.key} for name in item.binds)


def _changed(old: OutlineItem, new: OutlineItem, group: str) -> Differences:
    name = f"{group}{old.name}"
    if not grows(old.node, new.node):
        return edit(f"edits {name}")
    differences = addition(f"extends {name}") if old.node.key != new.node.key else Differences()
    if old.members is not None and new.members is not None:
        differences += compare(old.members, new.members, has_tests=bool(old.members), group=f"{name} > ")
    elif new.effect > old.effect:
        differences += edit(f"edits {name}")
    return differences


def _added(item: OutlineItem, name: str, taken: frozenset[str], has_tests: bool) -> Differences:
    if clash := sorted(item.binds & taken):
        return edit(f"redefines {clash[0]}, which was in use")
    if _widest(item) is Effect.RUN or (has_tests and item.effect):
        return edit(f"adds {name}, which can change other tests")
    return addition(f"adds {name}")


def _widest(item: OutlineItem) -> Effect:
    return max([item.effect, *map(_widest, item.members or ())])


def _reordered(old: Sequence[OutlineItem], kept: Sequence[OutlineItem]) -> bool:
    bindings = Counter(name for item in old if not item.is_import for name in item.binds)
    rebound = {name for name, times in bindings.items() if times > 1}
    position = {item: index for index, item in enumerate(old)}
    order = [position[i] for i in kept if (i.effect and not i.is_import) or i.binds & rebound]
    return order != sorted(order)
