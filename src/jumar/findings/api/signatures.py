"""Says how one list of parameters accepts less than another."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

IMPLICIT_REST = "arguments"  # JavaScript's, which may take further arguments, but promises none


class Parameter(NamedTuple):
    name: str
    required: bool | None  # None where the language does not say
    by_position: bool = True
    by_name: bool = False


@dataclass
class Signature:
    """The parameters that a caller fills, so without the receiver."""

    parameters: list[Parameter] = field(default_factory=list)
    more_by_position: str = ""  # the parameter that takes any further arguments
    more_by_name: str = ""

    @property
    def positional(self) -> list[str]:
        return [each.name for each in self.parameters if each.by_position]

    @property
    def required(self) -> list[str]:
        """The arguments of the shortest call."""
        return [_argument(each) for each in self.parameters if each.required is not False]

    def add(self, name: str, *, required: bool | None) -> None:
        """Add a parameter that callers cannot name. One that is a pattern, or has no name, is numbered."""
        name = name.strip("_") if name.strip("_").isidentifier() else f"argument{len(self.parameters) + 1}"
        self.parameters.append(Parameter(name, required))

    def call(self, last: Parameter, *, by_name: bool = False) -> list[str]:
        """Return the arguments of a short call that passes that parameter."""
        index = self.parameters.index(last)
        by_name = by_name or not last.by_position
        return [
            _argument(each, by_name=by_name and place >= index)
            for place, each in enumerate(self.parameters)
            if each.required is not False or place == index or (place < index and not by_name)
        ]


class Narrowing(NamedTuple):
    parameter: str
    predicate: str  # completes a sentence whose subject is the function
    arguments: Sequence[str]  # of a call that no longer works
    renamed_to: str = ""


def narrowings(old: Signature, new: Signature) -> Iterator[Narrowing]:
    """Yield each way in which `new` refuses, or misreads, a call that `old` took."""
    successors = {each: _successor(each, old, new) for each in old.parameters}
    for was, now in successors.items():
        if narrowing := _changed(was, now, old, new) if now else _removed(was, old, new):
            yield narrowing
    for now in new.parameters:
        if now.required and now not in successors.values():
            forwarded = old.more_by_position if now.by_position else old.more_by_name
            if not forwarded:  # else callers may have had to pass it all along
                yield Narrowing(now.name, f"has a new required parameter, {now.name}", old.required)
    rests = ((old.more_by_position, new.more_by_position), (old.more_by_name, new.more_by_name))
    for rest, kept in rests:
        spelled_out = len(new.parameters) > len(old.parameters)
        if rest and not (kept or spelled_out or rest == IMPLICIT_REST):
            yield Narrowing(rest.strip("*."), f"no longer takes {rest}", [*old.required, rest])


def _successor(was: Parameter, old: Signature, new: Signature) -> Parameter | None:
    """Return the parameter of the same name, or else the one that took its place."""
    named = {each.name: each for each in new.parameters}
    same_arity = len(old.positional) == len(new.positional)
    only_renamed = not was.by_name and same_arity and set(old.positional) != set(new.positional)
    if was.name in named and not only_renamed:
        return named[was.name]
    place = old.parameters.index(was)
    if was.by_position and place < len(new.positional):
        now = new.parameters[place]
        return now if only_renamed or now.name not in old.positional else None
    return None


def _removed(was: Parameter, old: Signature, new: Signature) -> Narrowing | None:
    if (new.more_by_position or not was.by_position) and (new.more_by_name or not was.by_name):
        return None
    return Narrowing(was.name, f"no longer takes {was.name}", old.call(was))


def _changed(was: Parameter, now: Parameter, old: Signature, new: Signature) -> Narrowing | None:
    name = was.name
    if was.by_name and now.name != name and not new.more_by_name:
        return Narrowing(
            name, f"has renamed its parameter {name} to {now.name}", old.call(was, by_name=True), now.name
        )
    if was.by_name and not (now.by_name or new.more_by_name):
        return Narrowing(name, f"now takes {name} only by position", old.call(was, by_name=True))
    if was.by_position and not (now.by_position or new.more_by_position):
        return Narrowing(name, f"now takes {name} only by keyword", old.call(was))
    if was.by_position and now.by_position and old.parameters.index(was) != new.parameters.index(now):
        return Narrowing(name, f"now takes {name} in another position", old.call(was))
    if now.required and was.required is False:
        return Narrowing(name, f"now requires {name}", old.required)
    return None


def _argument(parameter: Parameter, *, by_name: bool = False) -> str:
    named = parameter.by_name and (by_name or not parameter.by_position)
    return f"{parameter.name}={parameter.name}" if named else parameter.name
