from textwrap import dedent

import pytest

from jumar.admission.suite import Suite
from jumar.config import CheckSettings, SuiteSettings
from jumar.workspace.trees import LINK, TreeEntry, Trees


class Bench:
    """Makes trees from dictionaries. A text that begins with "-> " is a link, and None removes a file."""

    def __init__(self, trees):
        self.trees, self.empty, self.entries, self.starts = trees, trees.empty, {}, {}

    def tree(self, files, base=None):
        return self.trees.edit(base or self.empty, {path: self.entry(text) for path, text in files.items()})

    def entry(self, text):
        if text is not None and text not in self.entries:
            is_link = isinstance(text, str) and text.startswith("-> ")
            content = text if isinstance(text, bytes) else dedent(text).removeprefix("-> ").encode()
            blob = self.trees.git.line("hash-object", "-w", "--stdin", stdin=content)
            self.entries[text] = TreeEntry(LINK if is_link else "100644", blob)
        return self.entries.get(text)

    def suite(self, files, check="pytest", tests=(), **settings):
        self.start = self.starts.get(key := repr(files)) or self.starts.setdefault(key, self.tree(files))
        checks = [CheckSettings(name="tests", run=check)]
        return Suite(self.trees, self.start, checks, SuiteSettings(**settings), tests)

    def compare(self, files, edits, *arguments, **settings):
        suite = self.suite(files, *arguments, **settings)
        self.candidate = self.tree(edits, self.start)
        return suite.compare(self.candidate)

    def outcome(self, *arguments, **settings):
        change = self.compare(*arguments, **settings)
        print(change)
        return "edit" if change.edits else "adds" if change.additions else "same" if change.paths else "code"

    def text(self, tree, path):
        return self.trees.read(tree, path).decode()


@pytest.fixture(scope="session")
def bench(tmp_path_factory):
    return Bench(Trees(tmp_path_factory.mktemp("trees") / "git"))
