"""Node's built-in runner, `node --test`."""

from collections.abc import Iterator

from jumar.runners import node
from jumar.runners.protocol import TestRunner
from jumar.runners.tree import FILES_SAMPLED, DetectedCheck, ProjectTree


class NodeTest(TestRunner):
    name = "node"
    command = r"node(?: --\S+)* --test"
    probes = node.probe_files("for-node-test.cjs", "node-test-file.cjs", "node-test-reporter.cjs")
    test_mode_checks = dict.fromkeys(node.SUFFIXES, r"\bNODE_TEST_CONTEXT")
    dropped_variables = "NODE_TEST_CONTEXT"

    def detect(self, tree: ProjectTree) -> Iterator[DetectedCheck]:
        groups = tree.group(r"([._-]test|(^|/)test([-/].*)?)\.[cm]?js$", node.packages(tree))
        for folder, tests in groups.items():
            if "node:test" in tree.read(folder, *tests[:FILES_SAMPLED]):
                yield node.check(tree, folder, "node --test")
