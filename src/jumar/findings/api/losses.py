"""Compares two versions of a module, and says what its users lose."""

import re
from collections.abc import Iterator, Mapping, Sequence, Set
from difflib import SequenceMatcher
from typing import NamedTuple

from jumar.findings.api.signatures import narrowings
from jumar.findings.api.symbols import Access, Member, Symbol
from jumar.findings.source import text_of, walk

ALIKE = 0.7  # the share of its words that a definition keeps when it is renamed
MAX_WORDS = 500  # that are compared

_CONSTRUCTOR = re.compile(r"\.(__init__|__call__|constructor)$")
_BUILT_IN = re.compile(r"__\w+__|constructor|toString")  # the language has its own, or does without


class Loss(NamedTuple):
    path: str
    line: int
    message: str
    example: str
    name: str  # the last word of what is gone, or of the function that accepts less
    parameter: str = ""
    module: str = ""  # the last word of its module, if all of that is gone
    renamed_to: Sequence[str] = ()  # the new names that it may have


class Comparison:
    """Compares modules of one language. What several of them offer is reported once."""

    def __init__(self, separator: str, changed: Set[str]) -> None:
        self.separator, self.changed = separator, changed
        self._compared: set[tuple[Symbol, Symbol]] = set()
        self._gone: set[Symbol] = set()

    def of_module(
        self, name: str, old: Symbol, new: Symbol | None, added: Mapping[str, Symbol]
    ) -> Iterator[Loss]:
        """Yield the losses of a module. If it is gone, it may have become one of the `added` ones."""
        for loss in self._of_members("", old, new or Symbol()):
            if new:
                yield loss
            else:
                was = old.find(loss.name)
                heirs = [_last_word(each) for each, now in added.items() if _alike(was, now.find(loss.name))]
                yield loss._replace(module=_last_word(name), renamed_to=heirs)

    def _of_members(self, owner: str, old: Symbol, new: Symbol) -> Iterator[Loss]:
        for name, was in old.members.items():
            if was.access < Access.PUBLIC:
                continue
            joint = "" if not owner or name.startswith(".") else self.separator
            qualified, now = owner + joint + name, new.members.get(name)
            if now and now.access >= (Access.PUBLIC if was.access is Access.LISTED else Access.REACHABLE):
                yield from self._of_definition(qualified, was.symbol.definition, now.symbol.definition)
            elif now or not (new.may_have(name) or _BUILT_IN.fullmatch(name)):
                yield from self._of_name(qualified, was, now, old, new)

    def _of_name(
        self, name: str, was: Member, now: Member | None, old: Symbol, new: Symbol
    ) -> Iterator[Loss]:
        definition = was.symbol.definition
        if definition in self._gone:
            return
        self._gone.add(definition)
        place = next((each for each in (was.symbol, definition) if each.path in self.changed), was.symbol)
        heirs = [
            _last_word(each)
            for each, (symbol, access) in new.members.items()
            if each not in old.members and access >= Access.PUBLIC and _alike(definition, symbol)
        ]
        subject = "The default export" if name == "default" else name
        message = f"{subject} is no longer public." if now else f"{subject} is gone, and was public."
        yield Loss(place.path, place.line, message, name, _last_word(name), renamed_to=heirs)

    def _of_definition(self, name: str, old: Symbol, new: Symbol) -> Iterator[Loss]:
        if (old, new) in self._compared:
            return
        self._compared.add((old, new))
        name = _CONSTRUCTOR.sub("", name)
        if name == "default" and old.node:
            name = text_of(old.node.child_by_field_name("name")) or name
        for signature in old.signatures if new.signatures else ():
            ways = min((list(narrowings(signature, each)) for each in new.signatures), key=len)
            for way in ways:
                message, call = f"{name} {way.predicate}.", f"{name}({', '.join(way.arguments)})"
                heirs = [way.renamed_to] if way.renamed_to else []
                yield Loss(new.path, new.line, message, call, _last_word(name), way.parameter, "", heirs)
        yield from self._of_members(name, old, new)


def _last_word(name: str) -> str:
    return "".join(re.findall(r"[\w$-]+", name)[-1:])


def _alike(old: Symbol | None, new: Symbol | None) -> bool:
    if not (old and new):
        return False
    words = (_words(old.definition), _words(new.definition))
    return SequenceMatcher(None, *words, autojunk=False).ratio() >= ALIKE


def _words(symbol: Symbol) -> list[str]:
    """Return the names and values in a definition, but for the name that it defines."""
    if not (node := symbol.node):
        return [symbol.path]
    name = text_of(node.child_by_field_name("name") or node.child_by_field_name("left"))
    words = (text_of(each) for each in walk(node) if not (each.named_child_count or each.is_extra))
    return [word for word in words if word != name][:MAX_WORDS]
