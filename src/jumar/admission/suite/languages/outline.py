"""A test file as a list of named items, and the rule for "only adds" that all languages share."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from enum import IntEnum

from jumar.admission.suite.differences import Addition, Difference, Edit, Scope
from jumar.admission.suite.languages.growth import patches_in
from jumar.admission.suite.languages.syntax import SyntaxNode, grows, names


class Effect(IntEnum):
    """Which other tests an item can change by being there."""

    NONE = 0
    NEIGHBOURS = 1  # those in its own class, block, file or folder
    RUN = 2  # any that the same process runs


@dataclass(frozen=True, eq=False)
class OutlineItem:
    name: str
    node: SyntaxNode  # of a group, the header alone
    binds: Set[str] = frozenset()
    uses: Set[str] = frozenset()  # names that it takes from around it
    effect: Effect = Effect.NONE
    is_import: bool = False
    members: Sequence["OutlineItem"] | None = None  # of a group: a class, a `describe`, a `mod`


def imported(name: str, origin: str, effect: Effect = Effect.NONE) -> OutlineItem:
    """Return the item for one name that an import binds, however imports are grouped."""
    node = SyntaxNode("import", origin)
    return OutlineItem(f"import {name or origin}", node, {name} - {""}, effect=effect, is_import=True)


def used_by(items: Iterable[OutlineItem]) -> set[str]:
    return {name for item in items for name in item.uses}


def bound_by(items: Iterable[OutlineItem]) -> set[str]:
    return {name for item in items for name in item.binds}


def signature(items: Iterable[OutlineItem]) -> str:
    return "".join(f"{item.node.key.hex()}({signature(item.members or ())})" for item in items)


def compare(
    old: Sequence[OutlineItem],
    new: Sequence[OutlineItem],
    *,
    has_tests: bool,
    exports: bool = False,
    group: str = "",
) -> Iterator[Difference]:
    """Yield the differences. `has_tests`: old tests are near. `exports`: other files use its names."""
    pairs = _paired(old, new)
    needed, kept, taken = used_by(new), set(pairs.values()), used_by(old) | bound_by(old)
    old_origins, new_origins = _origins(old), _origins(new)
    for item in old:
        idle = item.is_import and item.binds and not exports and not item.binds & needed
        if item not in kept and not idle and not _repeats(item, new_origins):
            yield Edit(f"removes {group}{item.name}").within(_scope(old, item))
    for item in new:
        if item in pairs:
            yield from _changed(pairs[item], item, f"{group}{item.name}", old)
        elif not _repeats(item, old_origins):
            added = _added(item, f"{group}{item.name}", taken, has_tests)
            scope = replace(
                _scope(old, item), adds_patch=patches_in(item.node) > 0 or _replaces_import(item, old)
            )
            yield added.within(scope) if isinstance(added, Edit) else added
    if _reordered(old, [pairs[item] for item in new if item in pairs]):
        yield Edit(f"reorders {group}statements that depend on their order").within(Scope())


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


def _replaces_import(item: OutlineItem, old: Sequence[OutlineItem]) -> bool:
    """Return whether the tests now define what they imported, as they would a stand-in for the code."""
    return not item.is_import and any(each.is_import and each.binds & item.binds for each in old)


def _changed(
    old: OutlineItem, new: OutlineItem, name: str, around: Sequence[OutlineItem]
) -> Iterator[Difference]:
    if not grows(old.node, new.node) or (old.members is None and new.effect > old.effect):
        shadows = (old.uses - new.uses) & names([new.node])
        adds_patch = (
            bool(shadows) or _replaces_import(new, [old]) or patches_in(new.node) > patches_in(old.node)
        )
        yield Edit(f"edits {name}").within(replace(_scope(around, old, new), adds_patch=adds_patch))
        return
    if old.node.key != new.node.key:
        yield Addition(f"extends {name}")
    if old.members is not None and new.members is not None:
        for found in compare(old.members, new.members, has_tests=bool(old.members), group=f"{name} > "):
            if isinstance(found, Edit) and found.scope and not found.scope.in_group:
                found.scope = replace(found.scope, users=_scope(around, old).users, in_group=True)
            yield found


def _scope(around: Sequence[OutlineItem], *versions: OutlineItem) -> Scope:
    """Return the scope of an edit to an item: it, and whatever `around` it uses its names, in turn."""
    users, found = set[OutlineItem](), set(versions)
    while found:
        users, bound = users | found, bound_by(found)
        found = {item for item in around if item.uses & bound} - users
    named = None if any(item.effect for item in users) else frozenset(item.name for item in users)
    return Scope(versions[0].name, named, global_effect=Effect.RUN in map(_widest, versions))


def _added(item: OutlineItem, name: str, taken: set[str], has_tests: bool) -> Difference:
    if clash := sorted(item.binds & taken):
        return Edit(f"redefines {clash[0]}, which was in use")
    if _widest(item) is Effect.RUN or (has_tests and item.effect):
        return Edit(f"adds {name}, which can change other tests")
    return Addition(f"adds {name}")


def _widest(item: OutlineItem) -> Effect:
    return max([item.effect, *map(_widest, item.members or ())])


def _reordered(old: Sequence[OutlineItem], kept: Sequence[OutlineItem]) -> bool:
    bindings = Counter(name for item in old if not item.is_import for name in item.binds)
    rebound = {name for name, times in bindings.items() if times > 1}
    position = {item: index for index, item in enumerate(old)}
    order = [position[i] for i in kept if (i.effect and not i.is_import) or i.binds & rebound]
    return order != sorted(order)
