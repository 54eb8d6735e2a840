"""What Jumar needs to know about a test runner. A runner overrides only what applies to it."""

from collections.abc import Iterable, Mapping, Sequence, Set
from pathlib import Path
from typing import NamedTuple

from jumar.runners import events
from jumar.runners.invocation import Invocation, Paths
from jumar.runners.tree import DetectedCheck, ProjectTree

PROBES = Path(__file__).with_name("probes")
SETTING_VALUE = r"""["']?\s*[:=]\s*(\[[^\]]*\]|\([^)]*\)|.*)"""  # follows a key in a config file
KeyPattern = tuple[str, ...]  # one regular expression for each level of a manifest's keys


class Cache(NamedTuple):
    """A download or build cache that checks may write to."""

    path: str  # a relative one starts at the user's cache folder
    variable: str = ""  # moves the cache, so that Jumar can supply one where the user has none
    must_write: bool = False  # the tool fails where it can only read the cache


class TestRunner:
    """Detects, instruments and reads one runner. Attributes of type `str`, but for names, are regexes."""

    __test__ = False  # tells pytest that this is no test class
    name: str

    # Detecting

    needed_ignored_files: Sequence[str] = ()  # which `init` tells Jumar to copy from the checkout
    watch_options: Mapping[str, str] = {}  # by program: what keeps a package script from ending

    def detect(self, tree: ProjectTree) -> Iterable[DetectedCheck]:
        """Return a check for each folder whose tests this runner can run. Run nothing."""
        return ()

    # Instrumenting

    command = ""  # how a command that starts it begins; if one gives no results, the check fails
    no_test_options: Sequence[str] = ()  # with one of these, that command runs no test
    missing_program = ""  # a line of output whose one group names a program that is not installed
    missing_package = ""  # the same for a package that the tests import, anywhere in a line
    failed_download = ""  # a part of a line, which says that a dependency is out of reach
    programs: Sequence[str] = ()  # each gets a shim on PATH, which first sources the probe `PROGRAM.sh`
    probes: Mapping[str, Path] = {}  # the files that run inside a check, by their path in the probes' folder

    def instrument(self, probes: Path, results: Path) -> Mapping[str, str]:
        """Return the text to put in front of each variable's value, so that the check loads the probes."""
        return {}

    def rewrite(self, line: str, probes: Path) -> str:
        """Return a check's shell line, changed where it would undo `instrument`."""
        return line

    def started_by(self, line: str, script: Path) -> str | None:
        """Return the runner that a command starts, where its words do not say. `script` is its last word."""
        return None

    # Reading

    results_file = "events"  # what the probe writes in the folder that it claims
    volatile_names: Mapping[str, str] = {}  # parts of test names that differ between runs, and a fixed text

    def read(self, folder: Path, paths: Paths) -> Invocation:
        """Return what the probe wrote in `folder`. Raise ValueError or OSError if that is unreadable."""
        return events.read(folder, paths)

    def read_unprobed(self, results: Path, paths: Paths) -> list[Invocation]:
        """Return what the runner wrote under `results` where the probe could not reach it."""
        return []

    # The suite: what a candidate may not weaken

    test_files = ""  # names
    support_files = ""  # names of helpers and snapshots
    config_files = ""  # names of files that change how tests run
    config_paths = ""  # the same, for files that are known by the end of their path
    config_tables: Mapping[str, str] = {}  # by the name of a shared manifest: its own table there
    config_variables = ""  # how the names of variables that configure it begin
    modules: Sequence[str] = ()  # Python modules that it imports, which a new file could shadow
    test_mode_checks: Mapping[str, str] = {}  # by a file's suffix: how code asks whether it is under test

    def manifest_keys(self, tools: Set[str]) -> Mapping[str, Sequence[KeyPattern]]:
        """Return, by a manifest's name, the other keys that change how tests run. The checks run `tools`."""
        return {}

    def setup_files(self, name: str, text: str) -> Iterable[str]:
        """Return the settings that name what the config file `name` makes it load before the tests."""
        return ()

    # The toolchain: what its processes need

    dependency_files: Sequence[str] = ()  # list dependencies that the toolchain fetches as it runs
    dropped_variables = ""  # never inherited from Jumar's own environment
    cache_entries: Sequence[str] = ()  # caches inside a folder of dependencies, which are not copied
    build_folders: Mapping[str, str] = {}  # by a manifest at the root: a folder that outlasts a check

    def variables(self, given: Mapping[str, str]) -> Mapping[str, str]:
        """Return the variables that keep one tree's cached results from serving another tree."""
        return {}

    def caches(self, inherited: Mapping[str, str]) -> Iterable[Cache]:
        """Return the caches that all trees can share, given Jumar's own variables."""
        return ()

    def prune_build(self, folder: Path) -> None:
        """Remove from one of `build_folders` whatever could be stale for another tree."""
