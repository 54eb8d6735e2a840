"""The starting tree: its files, and where its tests are."""

import re
from collections.abc import Iterable, Mapping
from functools import cache, cached_property

from jumar.admission.suite import conventions as names
from jumar.admission.suite.conventions import join, split, suffix
from jumar.admission.suite.differences import bytes_of
from jumar.workspace.trees import Trees

TESTS_BY_PLACE = re.compile(r"(^|/)(__tests__/.*|tests?/[^/]*\.(rs|[cm]?js))$")


class StartingTree:
    def __init__(self, trees: Trees, tree: str, tests: Iterable[str]) -> None:
        self._trees = trees
        self._contents: dict[str, bytes] = {}
        self.files = trees.files(tree)
        self.folders = {split(path)[0] for path in self.files}
        self.tests = frozenset(tests)
        self.seen = {test.partition("::")[0] for test in self.tests} & self.files.keys()
        unusual = self.fetch(path for path in self.seen if not names.TEST_FILE.fullmatch(split(path)[1]))
        self.doctested = {path for path, content in unusual.items() if b">>>" in content}
        placed = (path for path in self.files if "test" in path and suffix(path) in names.JAVASCRIPT)
        self.test_files = {*self.named(names.TEST_FILE), *self.seen, *filter(self.is_test, placed)}
        self._with_tests = {_nearest_candidate(test) for test in self.test_files if self._stands_alone(test)}
        self.in_test_folder = cache(self._in_test_folder)

    def named(self, pattern: re.Pattern[str]) -> list[str]:
        return [path for path in self.files if pattern.fullmatch(path, path.rfind("/") + 1)]

    def fetch(self, paths: Iterable[str]) -> dict[str, bytes]:
        """Return the contents of many files, with one call to git."""
        wanted = sorted(paths)
        missing = [path for path in wanted if path not in self._contents]
        self._contents.update(zip(missing, self._trees.blobs([self.files[p] for p in missing]), strict=True))
        return {path: self._contents[path] for path in wanted}

    def read(self, path: str) -> bytes:
        return self.fetch([path])[path]

    @cached_property
    def sources(self) -> Mapping[str, bytes]:
        """Return the code of the tests. It is read on first use, since few changes need it."""
        return self.fetch({*self.test_files, *(path for path in self.files if path.endswith("conftest.py"))})

    def tests_mention(self, pattern: str) -> bool:
        return any(map(re.compile(bytes_of(pattern), re.MULTILINE).search, self.sources.values()))

    def is_test(self, path: str) -> bool:
        """Return whether a runner takes tests from it, as opposed to a helper or data."""
        name = split(path)[1]
        by_place = TESTS_BY_PLACE.search(path) and "help" not in name
        return bool(names.TEST_FILE.fullmatch(name) or path in self.seen or by_place)

    def has_tests_under(self, folder: str) -> bool:
        return any(names.is_under(path, folder) for path in self.test_files)

    def is_package(self, folder: str) -> bool:
        return bool(folder) and join(folder, "__init__.py") in self.files

    def has_module(self, folder: str, name: str) -> bool:
        return join(folder, f"{name}.py") in self.files or join(folder, name) in self.folders

    def _in_test_folder(self, folder: str) -> bool:
        if not folder:
            return False
        parent, name = split(folder)
        # In a package, as with `django.test`, the name alone says nothing.
        by_name = not self.is_package(parent) if name == "test" else names.TEST_FOLDER.fullmatch(name)
        return bool(by_name) or folder in self._with_tests or self.in_test_folder(parent)

    def _stands_alone(self, test: str) -> bool:
        """Return whether a test lies apart from its subject, and so marks its folder as one for tests."""
        folder, name = split(test)
        subject = re.sub(r"^test_|[._-](test|spec)(?=\.)", "", name)
        beside = subject != name and join(folder, subject) in self.files
        is_app = name == "tests.py"  # Django's, among the models and views
        return not (beside or is_app or suffix(name) in ("go", "rs") or test in self.doctested)


def _nearest_candidate(test: str) -> str:
    """Return the closest folder above a test that could be named for tests."""
    folder = split(test)[0]
    while folder and not names.MAYBE_TEST_FOLDER.fullmatch(split(folder)[1]):
        folder = split(folder)[0]
    return folder
