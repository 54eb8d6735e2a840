"""Django's `manage.py test`. It is built on unittest, whose probe reports its results."""

import re
from collections.abc import Iterator

from jumar.runners import python
from jumar.runners.protocol import TestRunner
from jumar.runners.tree import DetectedCheck, ProjectTree


class Django(TestRunner):
    name = "django"
    command = rf"(?:{python.INTERPRETER} )?(?:manage\.py|django-admin|-m django) test"
    missing_program = r"\S+: No module named '?(django)'?$|ImportError: Couldn't import (Django)\."
    probes = python.on_import("django.test.runner", "for_django.py")
    config_variables = "DJANGO"
    modules = ("django",)
    test_mode_checks = {"py": r"""["']test["'] (not )?in sys\.argv"""}

    def detect(self, tree: ProjectTree) -> Iterator[DetectedCheck]:
        for folder in python.projects(tree):
            uses_pytest = re.search(r"pytest[-_]django|\[pytest]", python.settings(tree, folder))
            if "django" in tree.read(folder, "manage.py").lower() and not uses_pytest:
                yield python.check(tree, folder, "manage.py", "test", "--noinput")
        if tree.has(".", "manage.py"):
            yield python.check(tree, ".", "manage.py", "test", "--noinput", guessed=True)
