"""Reads what the module of a user's domain declares: its fields, its tools and its options."""

import inspect
import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any, get_origin, get_type_hints, is_typeddict

from pydantic import TypeAdapter, ValidationError

from jumar.errors import UsageError, explain
from jumar.evolve.domains.field_types import TypedField
from jumar.evolve.domains.layout import LAYOUT_OPTIONS, Layout
from jumar.records.paths import FieldPath


class Declarations:
    """Each method raises `UsageError` for a declaration or an option that is wrong."""

    def __init__(self, name: str, module: ModuleType) -> None:
        self._name, self._module = name, module

    def configure(self, given: Mapping[str, str]) -> list[Path]:
        """Call the module's `configure` with the options, if it has one. Return those that are files."""
        configure = getattr(self._module, "configure", None)
        is_own = inspect.isfunction(configure) and configure.__module__ == self._module.__name__
        parameters = inspect.signature(configure).parameters if configure and is_own else {}
        options = {}
        for name, text in given.items():
            if name.replace("-", "_") not in parameters:
                known = ", ".join([*parameters, *LAYOUT_OPTIONS])
                problem = f"The domain {self._name} has no option {name!r}. It has: {known}."
                raise UsageError("bad-option", problem)
            options[name.replace("-", "_")] = _from_environment(name, text)
        if not (configure and is_own):
            return []
        for name, parameter in parameters.items():
            if parameter.default is parameter.empty and name not in options:
                raise UsageError("bad-option", f"The domain {self._name} needs --option {name}=VALUE.")
        values = _typed_options(configure, options)
        configure(**values)
        return [value.resolve() for value in values.values() if isinstance(value, Path) and value.is_file()]

    def layout(self) -> Layout:
        types: dict[str, TypedField] = {}
        fields, gold, evidence = (self._fields(each, types) for each in ("FIELDS", "GOLD", "EVIDENCE"))
        self._require(bool(fields), "list in FIELDS what a harness may see of a task, its text first")
        is_gold = (path.is_within(each) for path in fields.values() for each in gold.values())
        self._require(
            not (fields.keys() & gold.keys() or any(is_gold)), "name no field in both FIELDS and GOLD"
        )
        self._require(hasattr(self._module, "grade") == bool(gold), "have both GOLD and grade, or neither")
        masks = getattr(self._module, "MASK_FIELDS", [])
        self._require(_lists_strings(masks), "list strings in MASK_FIELDS")
        return Layout(fields, gold, evidence, types, masks)

    def tools(self) -> dict[str, Callable[..., Any]]:
        functions = getattr(self._module, "TOOLS", [])
        listed = isinstance(functions, list | tuple) and all(map(inspect.isfunction, functions))
        self._require(listed, "list functions in TOOLS")
        tools = {function.__name__: function for function in functions}
        self._require("llm" not in tools, "have no tool named `llm`, which is the model's")
        return tools

    def wants_json(self) -> bool:
        """Say whether `check` or `grade` annotates its answer as a JSON value that is not text."""
        for function in (getattr(self._module, name, None) for name in ("check", "grade")):
            if inspect.isfunction(function):
                with suppress(NameError, IndexError):
                    hint = get_type_hints(function).get(list(inspect.signature(function).parameters)[1])
                    if (get_origin(hint) or hint) in (dict, list, int, float, bool) or is_typeddict(hint):
                        return True
        return False

    def _fields(self, constant: str, types: dict[str, TypedField]) -> dict[str, FieldPath]:
        """Return the paths that a constant gives, by name, and add their types to `types`."""
        declared = getattr(self._module, constant, [])
        described: dict[str, Any] = declared if isinstance(declared, dict) else {}
        keys = list(declared) if isinstance(declared, dict) else declared
        self._require(_lists_strings(keys), f"list strings in {constant}")
        paths: dict[str, FieldPath] = {}
        for key in dict.fromkeys(keys):
            about = described.get(key, ())
            parts = about if isinstance(about, tuple) else (about,)
            places, annotations = ([p for p in parts if isinstance(p, str) == kind] for kind in (True, False))
            self._require(
                max(len(places), len(annotations)) < 2, f"give {key} a path, a type, or one of each"
            )
            path = FieldPath.of(places[0] if places else key)
            name = key if places or (constant == "EVIDENCE") else path.name
            example = f'{constant} = {{"NAME": "{key}", ...}}'
            self._require(name not in paths, f"tell apart its two fields named {name}, as in {example}")
            paths[name] = path
            if annotations and constant != "EVIDENCE":
                types[name] = TypedField(name, annotations[0])
        return paths

    def _require(self, holds: bool, requirement: str) -> None:
        if not holds:
            raise UsageError("bad-domain", f"The domain {self._name} should {requirement}.")


def _lists_strings(value: object) -> bool:
    return isinstance(value, list | tuple) and all(isinstance(each, str) for each in value)


def _from_environment(name: str, text: str) -> str:
    if text.startswith("env:") and text[4:] not in os.environ:
        raise UsageError("bad-option", f"The variable {text[4:]}, which the option {name} names, is not set.")
    return os.environ[text[4:]] if text.startswith("env:") else text


def _typed_options(function: Callable[..., Any], options: Mapping[str, str]) -> dict[str, Any]:
    """Return every parameter's value. An option takes the type of its annotation, or else of its default."""
    hints, values = get_type_hints(function, include_extras=True), {}
    for name, parameter in inspect.signature(function).parameters.items():
        default = values[name] = parameter.default
        if name in options:
            plain = next((each for each in (bool, int, float, Path) if isinstance(default, each)), str)
            try:
                values[name] = TypeAdapter(hints.get(name, plain)).validate_python(options[name])
            except ValidationError as error:
                raise UsageError("bad-option", f"The option {name}: {explain(error)}.") from None
    return values
