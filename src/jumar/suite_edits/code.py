"""The candidate's code: which of its lines a set of tests runs, and the mutants of those lines."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Set
from dataclasses import dataclass
from functools import cached_property

from jumar.admission.evidence import TestKey
from jumar.findings.alterations import Edits
from jumar.findings.experiments import Trial
from jumar.findings.mutation import trapped
from jumar.findings.patch import ChangedFile
from jumar.findings.recording import RECORDED_LANGUAGES, RecorderPlan, WatchedFile
from jumar.findings.source import Function, Source, lines_of, text_of
from jumar.suite_edits.affected import module_name

Line = tuple[str, int]
Coverage = defaultdict[Line, set[TestKey]]  # the tests that run each line


@dataclass(frozen=True)
class Code:
    files: Mapping[str, ChangedFile]  # by path; each has only its `after`

    @cached_property
    def plan(self) -> RecorderPlan:
        """The plan that marks every statement in a language with a recorder, and records no call."""
        watched = {
            source.path: WatchedFile(
                functions=[each.name for each in source.functions if _is_expression(each)],
                lines=sorted({first for line in _inside(source) if (first := source.statement_at(line))}),
            )
            for source in self._sources
            if source.language.name in RECORDED_LANGUAGES
        }
        return RecorderPlan(files=watched, calls=0)

    def recorded(self, trial: Trial, tests: Set[TestKey]) -> Coverage:
        """Return the lines that the recorder saw the tests run. What ran outside any test counts for all."""
        coverage: Coverage = defaultdict(set)
        for check, recording in trial.recordings.items():
            for source in self._sources:
                for line in _inside(source):
                    around = (each for each in source.functions_at(line) if _is_expression(each))
                    entered = (recording.entered.get(f"{source.path}::{each.name}", ()) for each in around)
                    hits = recording.hits.get((source.path, source.statement_at(line) or 0), ())
                    seen = {TestKey(check, test) for test in set(hits).union(*entered)}
                    if running := tests if TestKey(check) in seen else seen & tests:
                        coverage[source.path, line] |= running
        return coverage

    def only_imported(self, trial: Trial, test_code: str) -> set[str]:
        """Return the files that ran only outside the tests, and that `test_code` does not name.

        A runner may import every module as it collects, which says nothing of these tests.
        """
        recordings, words = trial.recordings.values(), set(re.findall(r"[\w$-]+", test_code))
        if any(each.spawned or not each.entered for each in recordings):
            return set()
        hit = {path for each in recordings for (path, _), tests in each.hits.items() if tests - {""}}
        hit |= {
            name.partition("::")[0] for each in recordings for name, by in each.entered.items() if by - {""}
        }
        return {
            source.path
            for source in self._sources
            if source.path not in hit
            and source.language.name in RECORDED_LANGUAGES
            and words.isdisjoint(
                [module_name(source.path), *(f.name.partition(".")[0] for f in source.functions)]
            )
        }

    def probed(self, failing: Callable[[Edits], Set[TestKey]], tests: Set[TestKey]) -> Coverage:
        """Return the lines that the tests may run where no recorder sees them.

        Those are the lines of each function that fails a test when it is made to end its process, and all
        lines of a language with no grammar. `failing` returns the tests that some edits to the code fail.
        """
        coverage: Coverage = defaultdict(set)
        for path, file in self.files.items():
            if not file.new:
                coverage |= {(path, line + 1): set(tests) for line in range(len(file.new_lines))}
                continue
            outermost = [each for each in file.new.functions if not each.nested]
            if outermost and failing({path: trapped(file.new, outermost)}):
                for function in outermost:
                    if failed := failing({path: trapped(file.new, [function])}):
                        coverage |= {(path, line): set(failed) for line in function.lines}
        return coverage

    def supporting(self, lines: Collection[Line], test_code: str) -> Iterator[Line]:
        """Yield the lines that ran on import, and that `lines` or the tests rely on.

        Those are the signatures of their functions, and the constants that they name, directly or in turn.
        """
        texts = [test_code]
        for path, line in lines:
            file = self.files[path]
            texts.append(b"".join(file.new_lines[line - 1 : line]).decode(errors="replace"))
            for function in file.new.functions_at(line) if file.new else ():
                for given in function.parameters:
                    texts.append(text_of(given))
                    yield from ((path, number) for number in lines_of(given))
        unnamed = [(source, *constant) for source in self._sources for constant in source.constants]
        while words := set(re.findall(r"[\w$]+", "\n".join(texts))):
            named = [(source, node) for source, name, node in unnamed if name in words]
            unnamed = [each for each in unnamed if each[1] not in words]
            outside = [(s, n) for s, node in named for n in lines_of(node) if not s.functions_at(n)]
            yield from ((source.path, number) for source, number in outside)
            texts = [self.files[s.path].new_lines[n - 1].decode(errors="replace") for s, n in outside]

    @cached_property
    def _sources(self) -> list[Source]:
        return [file.new for file in self.files.values() if file.new]


def _inside(source: Source) -> set[int]:
    return {line for function in source.functions for line in function.lines}


def _is_expression(function: Function) -> bool:
    """Return whether its body is one expression, and so has no statement to mark."""
    return function.body.type not in ("block", "statement_block")
