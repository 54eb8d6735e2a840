"""Node itself: the probe that its runners hook into, and the runners that have no file, such as AVA."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from jumar.runners.protocol import PROBES, SETTING_VALUE, Cache, TestRunner
from jumar.runners.tree import DetectedCheck, ProjectTree, upwards

SUFFIXES = ("js", "jsx", "mjs", "cjs", "ts", "tsx", "mts", "cts")
ANY_SUFFIX = "|".join(SUFFIXES)
_CONFIG = re.compile(rf"\.({ANY_SUFFIX}|json)$|mocha")
CONFIG_ENDING = r"\.(.*\.)?(config|conf|setup|workspace|projects)\..*"  # what follows a runner's name
_SCRIPTS = ("test", "test:ci", "test:run", "test:unit")
LOCKS = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "package-lock.json": "npm"}
_PLACEHOLDER = re.compile(r"\s*(echo\b[^&;|]*((&&|;) *exit \d)?|exit \d|true|)\s*")
_SETUP = re.compile(
    r"\b(?:setupFiles\w*|global(?:Setup|Teardown)|test(?:Environment|Runner|Sequencer|ResultsProcessor)"
    rf"|require|file|reporters|runner|resolver|preset|snapshotSerializers){SETTING_VALUE}"
)
_RECORDER = (
    "recorder.cjs",
    "calls.cjs",
    "current-test.cjs",
    "values.cjs",
    "seeds.cjs",
    "rebuilding.cjs",
    "reverting.cjs",
)


def probe_files(*names: str) -> dict[str, Path]:
    """Return entries of `probes`. Every Node process of a check loads those that are named `for-*`."""
    # Coverage tools leave out whatever is in node_modules.
    return {f"node_modules/{name}": PROBES / "node" / name for name in names}


class Node(TestRunner):
    name = "node"
    missing_package = (
        r"""(?:Cannot find (?:module|package) '|Failed to (?:load url |resolve import "))"""
        r"((?:@[\w.-]+/)?\w[\w.-]*)"
    )
    failed_download = (
        r"^npm (ERR!|error) code (ENOTFOUND|EAI_AGAIN|ENOTCACHED|E(NET|HOST)UNREACH|ECONN\w+|ETIMEDOUT|E401)"
        r"|ERR_PNPM_(META_FETCH_FAIL|NO_OFFLINE_)"
    )
    programs = ("node",)
    probes = probe_files("preload.cjs", "session.cjs", "plan.cjs", "for-linters.cjs", *_RECORDER)
    test_files = rf"((.*[._-])?(test|spec)s?|.*(Test|Spec)|.*\.(cy|test-d)|test[_-].*)\.({ANY_SUFFIX})"
    config_files = (
        r"\.npmrc|\.yarnrc(\.yml)?|bunfig\.toml|node\.config\.json|jasmine\.json"
        rf"|(playwright|cypress|karma|ava){CONFIG_ENDING}|\.(mocharc|c8rc|nycrc|taprc)(\..*)?"
    )
    config_tables = {"package.json": "mocha|ava|tap|c8|nyc|jasmine"}
    config_variables = "NODE_"
    test_mode_checks = dict.fromkeys(SUFFIXES, r"""(NODE_ENV|env\.MODE) *[!=]==? *["']test["']""")
    dropped_variables = "INIT_CWD|npm_config_local_prefix|JUMAR_PLAN"  # a plan turns linters off

    def detect(self, tree: ProjectTree) -> Iterator[DetectedCheck]:
        """Yield each package's test scripts, best first. One that watches is run without that option."""
        from jumar.runners import RUNNERS  # which imports this module

        options = {name: option for runner in RUNNERS for name, option in runner.watch_options.items()}
        watch = " --watch(All)?(=true)?(?= |$)" + "".join(f"|(?<={name}) {o}" for name, o in options.items())
        for folder in packages(tree):
            if not isinstance(scripts := manifest(tree, folder).get("scripts"), dict):
                continue
            lines = {name: str(scripts.get(name, "")) for name in _SCRIPTS}
            for name, line in lines.items():
                if not (_PLACEHOLDER.fullmatch(line) or re.search(watch, line)):
                    task = name if name == "test" else f"run {name}"
                    yield check(tree, folder, f"{package_manager(tree, folder)} {task}")
            for line in lines.values():
                if line.startswith((*options, "node ")):
                    prefix = "" if line.startswith("node ") else "npx --no -- "
                    yield check(tree, folder, prefix + re.sub(watch, "", line))

    def instrument(self, probes: Path, results: Path) -> Mapping[str, str]:
        return {"NODE_OPTIONS": f'--require "{probes}/node_modules/preload.cjs"'}

    def setup_files(self, name: str, text: str) -> Iterable[str]:
        if name == "package.json":  # elsewhere in it, `require` says what the package exports
            text = json.dumps([*map(_parsed(text).get, ("jest", "mocha", "ava"))], indent=1)
        return _SETUP.findall(text.replace("<rootDir>", ".")) if _CONFIG.search(name) else ()

    def caches(self, inherited: Mapping[str, str]) -> Iterable[Cache]:
        yield from (Cache("~/.npm", "npm_config_cache"), Cache("node/corepack", "COREPACK_HOME"))
        yield from (Cache("deno", "DENO_DIR"), Cache("~/.bun/install/cache"), Cache("node-gyp"))
        yield from map(Cache, ("yarn", "~/.yarn/berry", "pnpm", "~/.local/share/pnpm/store"))


class PackageRunner(TestRunner):
    """A runner that is detected in each package that lists it as a development dependency."""

    arguments = ""

    def detect(self, tree: ProjectTree) -> Iterator[DetectedCheck]:
        for folder in packages(tree):
            package = manifest(tree, folder)
            tools = package.get("devDependencies")
            if isinstance(tools, dict) and self.name in tools and "workspaces" not in package:
                yield check(tree, folder, f"npx --no -- {self.name} {self.arguments}".strip())


def packages(tree: ProjectTree) -> list[str]:
    """Return the root, and each folder that has a package.json."""
    return list(dict.fromkeys([".", *tree.folders_with("package.json")]))


def manifest(tree: ProjectTree, folder: str) -> dict[str, Any]:
    """Return the package.json of `folder`. One that is absent or malformed is empty."""
    return _parsed(tree.read(folder, "package.json"))


def check(tree: ProjectTree, folder: str, run: str) -> DetectedCheck:
    """Return the check that runs `run` in a package. That of a workspace stands for its packages."""
    package = manifest(tree, folder)
    watches_outside_ci = "react-scripts test" in str(package.get("scripts"))
    recursive = "workspaces" in package or tree.has(folder, "pnpm-workspace.yaml", "lerna.json")
    return DetectedCheck("node", folder, run, {"CI": "true"} if watches_outside_ci else {}, recursive)


def package_manager(tree: ProjectTree, folder: str) -> str:
    """Return the package manager that the nearest manifest or lock file names."""
    for above in upwards(folder):
        declared = str(manifest(tree, above).get("packageManager")).partition("@")[0]
        if declared in LOCKS.values():
            return declared
        for lock, manager in LOCKS.items():
            if tree.has(above, lock):
                return manager
    return "npm"


def development_tools(text: str) -> set[str]:
    """Return the names of a package.json's development dependencies. A scope stands for its packages."""
    tools = _parsed(text).get("devDependencies")
    return {name.lstrip("@").partition("/")[0] for name in (tools if isinstance(tools, dict) else ())}


def _parsed(text: str) -> dict[str, Any]:
    try:
        document = json.loads(text)
    except (ValueError, RecursionError):
        return {}
    return document if isinstance(document, dict) else {}
