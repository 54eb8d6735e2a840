"""The Developer's workspace: which files it is given, and which of its changes are taken."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from jumar.admission.suite.conventions import CODE, JAVASCRIPT, suffix
from jumar.admission.suite.layout import SuiteLayout
from jumar.admission.suite.start import StartingTree
from jumar.agents.calls import AgentCalled, subject_of
from jumar.sketch.events import WorkspaceGiven
from jumar.sketch.method import SketchRun
from jumar.sketch.spec.definition import FOLDER, Sketch, module_name
from jumar.sketch.spec.statements import Module
from jumar.verdict import Reason
from jumar.workspace.trees import Change, TreeEntry

# These tend to hold cases, or a copy of the code that is being written anew.
_NO_SIBLINGS = re.compile(
    rf"^{FOLDER}/|(^|/)(docs?|examples?|demos?|bench(marks?|es)?|playground|dist|build|node_modules|\.[^/]+)/"
    r"|\.(min|bench)\.\w+$"
)


@dataclass
class DeveloperWorkspace:
    run: SketchRun
    draft: Sketch

    @cached_property
    def anchors(self) -> list[str]:
        """The anchors, without the tests that a folder or a glob takes in."""
        is_named = self.draft.settings.names_anchor
        return [path for path in self.draft.anchors if is_named(path) or not self._is_test(path)]

    def tree(self, paths: Sequence[str], revision: int, *, with_siblings: bool) -> str:
        """Return a tree of the settings and those files of the sketch, by default among their siblings.

        A call keeps the siblings that it was first given. Otherwise any edit to one would repeat the call.
        """
        trees, journal = self.draft.trees, self.run.journal
        own = trees.edit(trees.empty, {p: self.draft.files[p] for p in (self.draft.settings_path, *paths)})
        if given := journal.last(WorkspaceGiven, subject=f"{revision} {own}"):
            return given.tree
        if (call := journal.last(AgentCalled, subject=subject_of(revision))) and call.given == own:
            return own  # an earlier release made the call
        tree = trees.keep(journal.run, trees.edit(own, self._siblings() if with_siblings else {}))
        return journal.record(WorkspaceGiven(about=f"{revision} {own}", tree=tree)).tree

    def unreadable(self, changes: Iterable[Change]) -> Reason | None:
        """Return why the projection's part cannot be taken from a changed file, or None."""
        for path, _, new in changes:
            if path in self.draft.settings.parts and not self._parsed(path, new):
                return Reason("does-not-load", f"{path} is gone, or has a syntax error.")
        return None

    def taken(self, changes: Sequence[Change]) -> tuple[Sketch, list[str]]:
        """Return the draft with the changes to its text and its projection, and what else was changed."""
        draft, dropped = self.draft, list[str]()
        edits: dict[str, bytes | TreeEntry | None] = {}
        for path, _, new in changes:
            if path in draft.settings.parts and (module := self._parsed(path, new)):
                edits[path], left_out = draft.part(path).taken_from(module)
                dropped += [f"{name} in {path}" for name in left_out]
            elif path in (draft.text_path, *draft.helpers) or draft.settings.is_projection(path):
                edits[path] = new
        candidate = draft.edited(edits)
        added = {path: new for path, _, new in changes if new and new.is_file and self._may_add(path)}
        while helpers := _imported(added.keys() - candidate.files.keys(), candidate):
            extended = candidate.edited({path: added[path] for path in helpers})
            candidate = extended.with_helpers([*candidate.helpers, *helpers])
        if draft.helpers:
            candidate = candidate.with_helpers(candidate.helpers)
        others = (path for path, _, _ in changes if path not in edits and path not in candidate.helpers)
        return candidate, [*dropped, *(path for path in others if "__pycache__" not in path)]

    def _parsed(self, path: str, entry: TreeEntry | None) -> Module | None:
        module = Module.of(path, self.draft.trees.blob(entry)) if entry else None
        if module and module.source.root.has_error:  # the grammar may lack something that was there before
            return (
                module if module.is_divisible and self.draft.part(path).module.source.root.has_error else None
            )
        return module

    def _may_add(self, path: str) -> bool:
        """Say whether a file may be a new helper module. It never replaces a file of the user's."""
        is_new = path not in self.draft.trees.files(self.draft.project_tree)
        is_code = suffix(path) in self._suffixes
        return is_new and is_code and self.draft.may_be_helper(path) and not self._is_test(path)

    def _siblings(self) -> dict[str, TreeEntry]:
        """Return the project's other source files in the projection's language, and none of its tests."""
        draft, root, hidden = self.draft, self.run.context.checkout.root, self.run.context.base.hidden
        return {
            path: entry
            for path, entry in draft.trees.files(draft.project_tree).items()
            if suffix(path) in self._suffixes and entry.is_file and path not in draft.files
            if not (_NO_SIBLINGS.search(path) or self._is_test(path))
            if not any(map((root / path).is_relative_to, hidden))
        }

    @cached_property
    def _suffixes(self) -> set[str]:
        own = CODE & {*map(suffix, (*self.draft.projection, *self.draft.settings.projection_paths))}
        return {*own, *(JAVASCRIPT if own.intersection(JAVASCRIPT) else ())}

    def _is_test(self, path: str) -> bool:
        return self._suite.belongs(path)

    @cached_property
    def _suite(self) -> SuiteLayout:
        config = self.run.context.base.config
        start = StartingTree(self.draft.trees, self.draft.found_tree, ())
        return SuiteLayout(start, config.checks, config.suite.model_copy(update={"exclude": []}))


def _imported(paths: set[str], sketch: Sketch) -> list[str]:
    """Return those of the files that the projection imports, with the `__init__.py` of their packages."""
    code = "\n".join(sketch.texts(sketch.projection).values()) if paths else ""
    lines = " ".join(
        re.findall(r"\bimport\s*\([^)]*\)|\b(?:import|from|require)\b[^\n(]*(?:\([^)]*\))?", code)
    )
    words = {*re.findall(r"[\w$-]+", lines)}
    return sorted(path for path in paths if words.issuperset(module_name(path).split(".")))
