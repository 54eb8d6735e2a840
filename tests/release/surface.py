"""Print, as JSON, the commands and Python names of the Jumar that this interpreter has installed.

Usage: python surface.py NAME...    where each NAME is a dotted name to describe
"""

import contextlib
import inspect
import io
import json
import pkgutil
import re
import sys
from importlib.metadata import entry_points


def commands(*words):
    """Return the flags, choices and arguments in the help of this command, and of those below it."""
    (main,) = entry_points(group="console_scripts", name="jumar")
    sys.argv = ["jumar", *words, "--help"]
    output = io.StringIO()
    with contextlib.redirect_stdout(output), contextlib.suppress(SystemExit):
        main.load()()
    text, _, below = output.getvalue().partition("\nCommands:\n")
    flags = []
    for names, value in re.findall(r"^  (-[\w-]+(?:, -[\w-]+)*)( \S+)?", text, re.MULTILINE):
        values = value.strip(" []").split("|") if "|" in value else ["VALUE" if value else ""]
        flags += [f"{name} {each}".strip() for name in names.split(", ") for each in values]
    found = {" ".join(["jumar", *words]): flags}
    for name in re.findall(r"^  (\w[\w-]*)", below, re.MULTILINE):
        found |= commands(*words, name)
    return found


def parameters(function):
    """Return the parameters as a signature writes them, with `=` after each one that has a default."""
    bare = [
        each.replace(annotation=each.empty, default=each.empty if each.default is each.empty else ...)
        for each in inspect.signature(function).parameters.values()
    ]
    return str(inspect.Signature(bare)).replace("=Ellipsis", "=")


def describe(name):
    """Return `name` and its public attributes, each with its parameters if it is a function."""
    try:
        value = pkgutil.resolve_name(name)
    except (ImportError, AttributeError):
        return {}
    if not inspect.isclass(value):
        return {name: parameters(value)}
    own = [base for base in value.__mro__ if base.__module__.startswith("jumar")]
    members = {each for base in own for each in (*vars(base), *inspect.get_annotations(base))}
    if inspect.isfunction(value.__init__) and value.__init__.__code__.co_name == "__init__":
        members |= set(re.findall(r"self\.(\w+)(?::[^=\n]+)? = ", _source(value.__init__)))
    found = {name: None}
    for member in sorted(each for each in members if not each.startswith(("_", "model_"))):
        attribute = getattr(value, member, None)
        found[f"{name}.{member}"] = (
            parameters(attribute) if inspect.isroutine(attribute) and callable(attribute) else None
        )
    return found


def _source(function):
    written = "jumar" in function.__code__.co_filename and function.__module__.startswith("jumar")
    return inspect.getsource(function) if written else ""


if __name__ == "__main__":
    names = {key: value for name in sys.argv[1:] for key, value in describe(name).items()}
    print(json.dumps({"commands": commands(), "python": names}))
