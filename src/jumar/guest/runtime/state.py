"""Tell whether a case has left the code exactly as it found it, so that the next one needs no new fork.

That is known only for code that can reach nothing but plain objects and the stateless parts of the standard
library. Any doubt counts as a change, and costs only a fork.
"""

from __future__ import annotations

import builtins
import gc
import sys
from itertools import chain
from operator import is_
from types import BuiltinFunctionType, FunctionType, ModuleType

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

MAX_REFERENCES = 10_000  # past this, to compare them is no quicker than to fork

# Modules whose functions do the same whatever was called before. `decimal` does once its context is reset.
STATELESS = frozenset(
    "__future__ abc base64 binascii bisect builtins cmath collections copy dataclasses datetime decimal "
    "difflib enum fractions functools heapq itertools json math numbers operator re reprlib statistics "
    "string textwrap types typing unicodedata collections_abc".split()
)
# Types written in C whose objects hold nothing that can change, or only references that `gc` lists.
_TRANSPARENT = frozenset(
    "object NoneType ellipsis bool int float complex str bytes range slice tuple frozenset list set dict "
    "cell code function method module type mappingproxy property classmethod staticmethod BaseException "
    "builtin_function_or_method method_descriptor getset_descriptor member_descriptor wrapper_descriptor "
    "classmethod_descriptor GenericAlias UnionType Union Generic TypeVar SimpleNamespace OrderedDict "
    "defaultdict deque _tuplegetter _abc_data partial itemgetter attrgetter Pattern Decimal date time "
    "datetime timedelta timezone tzinfo".split()
)
_HARMLESS_EVENTS = frozenset({"gc.get_referents", "builtins.id", "object.__getattr__"})
_WRITTEN_IN_PYTHON, _IMMUTABLE_TYPE = 1 << 9, 1 << 8
_BOUNDARY = [object()]  # between two objects' references, so that a move from one to the next shows


class State:
    """The objects that a function can reach, and what each of them refers to."""

    def __init__(self, function: object) -> None:
        reached = _reachable(function) if function else None
        self.escaped = reached is None  # whether the code may have touched anything else
        self._objects = [each for one in reached or () for each in (one, _BOUNDARY)]
        self._dicts = [one for one in reached or () if isinstance(one, dict)]
        if self.escaped:
            return
        self._import, builtins.__import__ = builtins.__import__, self._watched_import  # type: ignore[assignment, unused-ignore]
        self._decimal = sys.modules.get("_decimal")
        self._context = self._decimal and self._decimal.getcontext().copy()
        self._references = self._current()
        sys.addaudithook(self._audit)

    def reset(self) -> None:
        """Forget what the server itself did before this fork's first case."""
        self.escaped = not self._objects

    def is_unchanged(self) -> bool:
        if self.escaped:
            return False
        if self._decimal and self._context:
            self._decimal.setcontext(self._context.copy())
        now = self._current()
        return len(now) == len(self._references) and all(map(is_, now, self._references))

    def _current(self) -> list[object]:
        return [*gc.get_referents(*self._objects), *chain.from_iterable(map(dict.keys, self._dicts))]

    def _audit(self, event: str, _: object) -> None:
        if event not in _HARMLESS_EVENTS:  # such as to open a file, or to load a module
            self.escaped = True

    def _watched_import(self, name: str, *rest: Any, **named: Any) -> Any:
        module = self._import(name, *rest, **named)
        if not _is_stateless(getattr(module, "__name__", "")):
            self.escaped = True
        return module


def _reachable(function: object) -> list[object] | None:
    """Return the objects to compare, or None if one of them could change without showing it."""
    found: dict[int, object] = {id(vars(builtins)): vars(builtins)}
    added = [each for name, each in vars(builtins).items() if name not in _BUILT_IN]
    pending, budget = [function, *added], MAX_REFERENCES
    while pending:
        one = pending.pop()
        if id(one) in found or (issubclass(type(one), type) and _is_library_class(one)):
            continue
        if not all(map(_is_transparent, type(one).__mro__)):
            return None
        if type(one) is ModuleType and _is_stateless(one.__name__):
            found[id(vars(one))] = vars(one)  # its names can be set, but what they name is not the code's
            continue
        inner = gc.get_referents(one)
        if type(one) is ModuleType and not getattr(one, "__file__", "").endswith(".py"):
            return None
        if type(one) is FunctionType and _is_stateless(one.__globals__.get("__name__")):
            inner = [each for each in inner if each is not one.__globals__]
        elif type(one) is BuiltinFunctionType:
            inner = [one.__self__]
        elif type(one) is dict and "__spec__" in one:  # a module's names
            inner = [each for name, each in one.items() if name not in ("__spec__", "__loader__")]
        if inner or gc.is_tracked(one) or type(one) is dict:
            found[id(one)] = one
        pending += inner
        if (budget := budget - len(inner)) < 0:
            return None
    return list(found.values())


def _is_stateless(name: object) -> bool:
    """Say whether a module is in `STATELESS`, and is the standard library's and not one named like it."""
    if not isinstance(name, str) or name.lstrip("_").partition(".")[0] not in _NAMES:
        return False
    return name in sys.modules and getattr(sys.modules[name], "__file__", _LIBRARY).startswith(_LIBRARY)


def _is_library_class(kind: Any) -> bool:
    """Say whether a stateless module defines the class. One made for the code does not count."""
    module = kind.__module__
    if not kind.__flags__ & _WRITTEN_IN_PYTHON:
        return module == "builtins" or _is_stateless(module)
    return _is_stateless(module) and getattr(sys.modules[module], kind.__name__, None) is kind


def _is_transparent(kind: type) -> bool:
    if kind.__name__ in _TRANSPARENT and _is_stateless(kind.__module__):
        return True
    # A class statement adds only slots and a dictionary. A type from C has a `__new__` from C, or no `gc`.
    own_new = vars(kind).get("__new__")
    return bool(kind.__flags__ & _WRITTEN_IN_PYTHON) and not (
        kind.__flags__ & _IMMUTABLE_TYPE or isinstance(own_new, BuiltinFunctionType)
    )


_BUILT_IN = {*vars(builtins), "exit", "quit"}
_NAMES = {name.lstrip("_") for name in STATELESS}
_LIBRARY = sys.modules["json"].__path__[0][: -len("json")]
