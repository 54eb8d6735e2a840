"""The set-up files and plug-ins that a runner's config names."""

import json
import re
from contextlib import suppress

from jumar.admission.suite.conventions import JAVASCRIPT, STEERING, split, suffix
from jumar.admission.suite.differences import Unreadable, text_of
from jumar.admission.suite.parts import JSON

CONFIG = re.compile(
    rf"conftest\.py|vite\.config\..*|pyproject\.toml|setup\.cfg|tox\.ini|package\.json|(?!.*pth$)({STEERING.pattern})"
)
_VALUE = r"""["']?\s*[:=]\s*(\[[^\]]*\]|\([^)]*\)|.*)"""
PYTEST_PLUGINS = re.compile(rf"""^pytest_plugins{_VALUE}|[\s"']-p[\s"',]+([\w.]+)""", re.MULTILINE)
JAVASCRIPT_SETUP = re.compile(
    r"\b(?:setupFiles\w*|global(?:Setup|Teardown)|test(?:Environment|Runner|Sequencer|ResultsProcessor)"
    rf"|require|file|reporters|runner|resolver|preset|snapshotSerializers){_VALUE}"
)


def named_in(path: str, content: bytes) -> list[str]:
    """Paths and module names, from the config's own folder."""
    name, text = split(path)[1], text_of(content)
    if name == "package.json":  # where `require` also says what the package exports
        text = ""
        with suppress(Unreadable, RecursionError):
            table = JSON.table(content)
            text = json.dumps([table.get(runner) for runner in ("jest", "mocha", "ava")], indent=1)
    is_javascript = suffix(name) in (*JAVASCRIPT, "json") or "mocha" in name
    found = (JAVASCRIPT_SETUP if is_javascript else PYTEST_PLUGINS).finditer(text)
    values = " ".join(value for match in found for value in match.groups("")).replace("<rootDir>", ".")
    # A project that is itself a plug-in loads its own code this way.
    return [word for word in re.findall(r"[\w./-]+", values) if not re.match("_?pytest", word)]
