"""Python's unittest."""

from collections.abc import Iterator
from posixpath import basename, dirname

from jumar.runners import python
from jumar.runners.protocol import TestRunner
from jumar.runners.tree import FILES_SAMPLED, DetectedCheck, ProjectTree, upwards


class Unittest(TestRunner):
    name = "unittest"
    command = rf"{python.INTERPRETER} -m unittest"
    probes = python.on_import("unittest", "for_unittest.py")
    modules = ("unittest",)
    test_mode_checks = {"py": python.imported("unittest")}

    def detect(self, tree: ProjectTree) -> Iterator[DetectedCheck]:
        for folder, tests in python.projects(tree).items():
            sources = tree.read(folder, *tests[:FILES_SAMPLED])
            if "TestCase" in sources or "unittest" in sources:
                # By default, unittest looks only for test*.py, and only in packages.
                options = [] if all(basename(t).startswith("test") for t in tests) else ["-p", "*test*.py"]
                folders = (above for test in tests for above in upwards(dirname(test)) if above != ".")
                if outside := [above for above in folders if not tree.has(folder, f"{above}/__init__.py")]:
                    options += ["-s", max(outside, key=outside.count)]
                arguments = ["discover", *options] if options else []
                yield python.check(tree, folder, "-m", "unittest", *arguments)
