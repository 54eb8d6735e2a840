"""Mocha. `node.Node` detects it by a package's test script, and knows its configuration."""

from jumar.runners import node
from jumar.runners.protocol import TestRunner


class Mocha(TestRunner):
    name = "mocha"
    watch_options = {"mocha": r"-w\b"}
    probes = node.probe_files("for-mocha.cjs", "mocha.cjs")
