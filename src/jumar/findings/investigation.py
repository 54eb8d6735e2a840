"""One candidate under search: what is known of it, measured once and shared by every kind of finding."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import islice

from jumar.admission.evidence import TestKey
from jumar.admission.rules import CandidateEvidence
from jumar.findings.alterations import GRACE_SECONDS, QUICK_SECONDS, Alterations, Edits
from jumar.findings.api import is_public
from jumar.findings.experiments import Experiments, Trial
from jumar.findings.finding import Code, Effect, Finding, Policy
from jumar.findings.mutants import Mutant, mutants_in, undoing
from jumar.findings.patch import ChangedFile, Patch
from jumar.findings.recording import RECORDED_LANGUAGES, Call, RecorderPlan, WatchedFile
from jumar.findings.screening import MOST_SCREENED, screened
from jumar.findings.source import Function
from jumar.findings.watching import watched_in
from jumar.runners.invocation import PASSED
from jumar.text import some


@dataclass
class Investigation:
    """Any property or method that runs tests may raise `OutOfTime`."""

    policy: Policy
    evidence: CandidateEvidence
    backported: str  # the tree of the start's code under the candidate's suite
    patch: Patch
    experiments: Experiments
    effects: list[Effect] = field(default_factory=list)
    not_checked: list[str] = field(default_factory=list)
    untested: set[tuple[str, int]] = field(default_factory=set)  # lines that are not worth mutating
    unrun: dict[str, set[int]] = field(default_factory=dict)  # by path: changed lines that no test runs
    needy: set[TestKey] = field(default_factory=set)  # the tests that were seen to fail when confined
    _public: dict[str, bool] = field(default_factory=dict)

    def finding(
        self, code: Code, path: str, line: int, message: str, *, grave: bool, example: str | None = None
    ) -> Finding:
        """Return a finding. One that is `grave` holds by default."""
        holds = self.policy.holds(code, grave=grave)
        return Finding(code=code, path=path, line=line, message=message, holds=holds, example=example)

    def left_out(self, why: str, functions: Collection[str]) -> None:
        """Note what was not checked about those functions, if there are any."""
        if functions:
            self.not_checked.append(f"{why}: {some(sorted({f.partition('::')[2] for f in functions}), 5)}.")

    def versions(self, function: str) -> tuple[Function | None, Function | None]:
        """Return a recorded function as the start has it, and as the candidate does."""
        path, _, name = function.partition("::")
        file = next(file for file in self.recorded_files if file.path == path)
        old, new = (
            next((each for each in source.functions if each.name == name), None) if source else None
            for source in (file.old, file.new)
        )
        return old, new

    def place_of(self, function: str) -> tuple[str, int]:
        """Return the path of a recorded function, and the first changed line in it or in what it uses."""
        path, _, name = function.partition("::")
        return path, next(names[name] for file, names in self._watched.items() if file.path == path)

    def is_public(self, function: str) -> bool:
        if function not in self._public:
            self._public[function] = is_public(self.patch, *function.split("::", 1))
        return self._public[function]

    @cached_property
    def tests(self) -> set[TestKey]:
        """The visible tests that pass on the candidate, and the passing checks that name none."""
        own = self.evidence.own
        passed = (key for key in own.having(PASSED) if key.check in self.experiments.checks)
        return {key for key in passed if key.test or not own.results[key.check].report}

    @cached_property
    def proof(self) -> set[TestKey]:
        """Those of `tests` that are red on the start's code."""
        if self.evidence.backported or self.backported == self.evidence.start.tree:
            return self.tests.intersection(self.evidence.proof)
        fixed = self.tests.intersection(self.evidence.proof)
        return fixed | {key for key in self._added_tests if self._is_red(key)}

    @cached_property
    def proof_sources(self) -> dict[str, bytes]:
        """The candidate's files that hold the tests of `proof`, by path."""
        files = self.patch.trees.files(self.patch.new)
        named = {file_of(key) for key in self.proof}
        if not named <= files.keys():
            named.update(self.evidence.change.paths)
        if any(file.path.endswith((".go", ".rs")) for file in self.patch.product):
            named.update(self._defining(self.proof))
        paths = sorted(named & files.keys())
        return dict(zip(paths, self.patch.trees.blobs([files[path] for path in paths]), strict=True))

    @property
    def recorded_files(self) -> Collection[ChangedFile]:
        """The files with a function to record, in a language that has a recorder."""
        return self._watched.keys()

    @cached_property
    def new_plan(self) -> RecorderPlan:
        """The plan that records the candidate's changed functions, and marks its changed statements."""
        files = {
            file.path: WatchedFile(functions=[*self._watched[file]], lines=sorted(marked_lines(file)))
            for file in self.recorded_files
        }
        return RecorderPlan(files=files)

    @cached_property
    def old_plan(self) -> RecorderPlan:
        """The plan that records the same functions in the start's code."""
        files = {}
        for file in self.recorded_files:
            if file.old:
                known = {function.name for function in file.old.functions}
                inherited = [name for name in _names(file) if name not in known and "." in name]
                kept = [name for name in self._watched[file] if name in known]
                files[file.path] = WatchedFile(functions=kept, inherited=inherited)
        return RecorderPlan(files=files, test_seconds=GRACE_SECONDS + self.check_seconds)

    @property
    def new(self) -> Trial:
        """The candidate's tests, run with the recorder on. It is empty if nothing can be recorded."""
        return self._recorded[0]

    @cached_property
    def old(self) -> Trial:
        """The tests that are new, or reach a changed function, run on the start's code with the recorder."""
        known_red = self.tests.intersection(self.evidence.proof)
        wanted = self._added_tests | known_red | self.entering(self.compared_functions)
        if not wanted:
            return Trial()
        confined = self._recorded[1]
        if confined.results and not confined.timed_out:
            failing = wanted - known_red - confined.passed
            if self.alterations.confinable(failing) == failing:  # so it is not for a service
                return confined
        return self.experiments.run(self.backported, wanted, self.old_plan, confined=False)

    @cached_property
    def baseline_tree(self) -> str:
        """The start's code under the candidate's tests, or under its own where those cannot be loaded.

        A test file that imports a new name fails whole on the start, its unchanged tests with it.
        """
        files = self.patch.trees.files(self.evidence.start.tree)
        edited = {edit.partition(": ")[0] for edit in self.evidence.change.edits}
        broken = {module for result in self.old.results.values() for module in result.broken} - edited
        return self.patch.trees.edit(self.backported, {path: files[path] for path in broken & files.keys()})

    @cached_property
    def baseline(self) -> Trial:
        """The calls of `baseline_tree`, with which the candidate's are compared."""
        tests = self.entering(self.compared_functions)
        if self.baseline_tree == self.backported or not tests:
            return self.old
        return self.experiments.run(self.baseline_tree, tests, self.old_plan, confined=False)

    @property
    def sides(self) -> list[tuple[str, RecorderPlan]]:
        """The two trees whose calls are compared, each with the plan that records it."""
        return [(self.baseline_tree, self.old_plan), (self.patch.new, self.new_plan)]

    @property
    def functions(self) -> list[str]:
        """The changed functions that are recorded, each as "PATH::NAME"."""
        return [f"{file.path}::{name}" for file in self.recorded_files for name in _names(file)]

    @property
    def compared_functions(self) -> list[str]:
        """Those, and the functions through which a changed helper or constant is used."""
        return [f"{file.path}::{name}" for file, names in self._watched.items() for name in names]

    @cached_property
    def fully_recorded(self) -> bool:
        """Whether every test that names itself also passed with the recorder on."""
        return bool(self.new.results) and {key for key in self.tests if key.test} <= self.new.passed

    def entering(self, functions: Iterable[str]) -> set[TestKey]:
        """Return the tests that were seen to run any of the functions. Import time counts for all tests."""
        found = {
            TestKey(check, test)
            for function in functions
            for check, recording in self.new.recordings.items()
            for test in recording.entered.get(function, ())
        }
        whole = {key.check for key in found if not key.test}
        return {key for key in self.tests if key in found or key.check in whole}

    def sees_all_of(self, file: ChangedFile) -> bool:
        """Return whether the recorder saw every use that the tests made of the file's changed functions."""
        recorded = file in self.recorded_files and self.fully_recorded
        return recorded and not self._unseen and bool(self.entering([f"{file.path}::"]))

    def reaching(self, file: ChangedFile, *lines: int) -> set[TestKey]:
        """Return the tests that may run any of the lines: all of them, where the recorder cannot tell."""
        source = file.new if file in self.recorded_files and self.fully_recorded else None
        around = [
            source.functions_at(line) for line in lines if source and source.tokens(range(line, line + 1))
        ]
        if not (around and all(around) and self.entering([f"{file.path}::"])):
            return self.tests
        functions = {f"{file.path}::{each[0].name}" for each in around}
        return self.entering(functions) | self._unseen if functions <= {*self.functions} else self.tests

    def running(self, file: ChangedFile, line: int) -> set[TestKey]:
        """Return those of `reaching` that were not seen to pass the changed statement by."""
        tests, first = self.reaching(file, line), file.new.statement_at(line) if file.new else None
        hits = {
            TestKey(check, test)
            for check, recording in self.new.recordings.items()
            for test in recording.hits.get((file.path, first or 0), ())
        }
        return tests & (hits | self._unseen) if hits and hits <= tests and self.fully_recorded else tests

    def calls(self, trial: Trial) -> Iterable[tuple[TestKey, Call]]:
        """Return each recorded call, after the test that made it."""
        return calls_of(trial)

    @cached_property
    def alterations(self) -> Alterations:
        """Runs tests on altered copies of the candidate."""
        likeliest = set() if self.recorded_files else self.proof  # or else `noticed` has tried them
        return Alterations(self.experiments, self.patch.new, likeliest, self.check_seconds, self.needy)

    @cached_property
    def noticed(self) -> set[Mutant]:
        """Those of the mutants and undone hunks that fail a few likely tests, all tried in one run."""
        undone = (undoing(hunk) for hunk in self.patch.hunks if hunk.functions and hunk.file.new)
        lines = (each for each in [*undone, *self.mutants] if each.place not in self.untested)
        tests = {each: self.running(each.file, each.line) for each in islice(lines, MOST_SCREENED)}
        return screened(self.experiments, self.patch.new, tests, self.proof)

    @cached_property
    def mutants(self) -> list[Mutant]:
        return mutants_in(self.patch)

    def try_proof_on(self, edits: Edits) -> bool | None:
        """Return whether the proof passes with those files changed, or None if it cannot be confined."""
        if self.alterations.confinable(self.proof) != self.proof:
            return None
        return not self.alterations.failing(edits, self.proof)

    @cached_property
    def _recorded(self) -> tuple[Trial, Trial]:
        """The recorded runs of the candidate and, if the suite is slow, of the start's code beside it.

        The second is confined, so that the two share no port and no service.
        """
        checks, experiments = {TestKey(key.check) for key in self.tests}, self.experiments
        if not (self.recorded_files and checks):
            return Trial(), Trial()
        share = experiments.seconds_left * 0.6  # so that a slow suite leaves time for the start's
        runs = [partial(experiments.run, self.patch.new, checks, self.new_plan, confined=False)]
        if self.check_seconds > QUICK_SECONDS and experiments.workspaces.sandbox.confines:
            runs.append(partial(experiments.run, self.backported, checks, self.old_plan, confined=True))
        new, old, *_ = *experiments.each(lambda run: run(timeout=share), runs), Trial()
        if disturbed := sorted(map(str, self.tests & new.failed)):
            self.not_checked.append(f"Not compared, as they fail while being recorded: {some(disturbed)}.")
        return new, old

    @cached_property
    def _watched(self) -> dict[ChangedFile, dict[str, int]]:
        files = (f for f in self.patch.product if f.new and f.new.language.name in RECORDED_LANGUAGES)
        watched = {file: watched_in(file, partial(is_public, self.patch, file.path)) for file in files}
        return {file: names for file, names in watched.items() if names}

    @cached_property
    def _unseen(self) -> set[TestKey]:
        """The tests that may run code where the recorder is not: those that start a process."""
        recordings = self.new.recordings.items()
        spawning = {TestKey(check, test) for check, recording in recordings for test in recording.spawned}
        return {key for key in self.tests if key in spawning or not key.test}

    @cached_property
    def _added_tests(self) -> set[TestKey]:
        """The tests that are new, or whose file has changed."""
        known, changed = self.evidence.start.outcomes, set(self.evidence.change.paths)
        return {key for key in self.tests if key.test and (key not in known or file_of(key) in changed)}

    @property
    def check_seconds(self) -> float:
        return self.evidence.own.executions[0].seconds

    def _defining(self, tests: Iterable[TestKey]) -> list[str]:
        """Return the files that define tests of Go or Rust, whose ids name only a package or a crate."""
        names = {key.test.rpartition("::")[2].partition("/")[0] for key in tests if key.test}
        starts = [f"{keyword} {name}(" for name in names for keyword in ("func", "fn")]
        return self.patch.trees.containing(self.patch.new, starts)

    def _is_red(self, key: TestKey) -> bool:
        result = self.old.results.get(key.check)
        unloaded = bool(result and key.test.startswith(tuple(result.broken)))
        return key in self.old.failed or (unloaded and key not in self.evidence.start.outcomes)


def calls_of(trial: Trial) -> Iterable[tuple[TestKey, Call]]:
    """Yield each recorded call, after the test that made it."""
    for check, recording in trial.recordings.items():
        yield from ((TestKey(check, call.test), call) for call in recording.calls)


def file_of(test: TestKey) -> str:
    return test.test.partition("::")[0]


def marked_lines(file: ChangedFile) -> set[int]:
    """Return the first lines of the statements that the patch changes, inside functions."""
    lines = (line for hunk in file.hunks if hunk.functions for line in hunk.code_lines)
    return {first for line in lines if file.new and (first := file.new.statement_at(line))}


def _names(file: ChangedFile) -> list[str]:
    return list(dict.fromkeys(function.name for function in file.functions))
