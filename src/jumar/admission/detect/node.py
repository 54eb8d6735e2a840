"""The JavaScript parts of a repository: which script, and which package manager."""

import json
import re
from typing import Any

from jumar.admission.detect.tree import DetectedCheck, ProjectTree, contains, upwards

_LOCKS = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "package-lock.json": "npm"}
_SCRIPTS = ("test", "test:ci", "test:run", "test:unit")
_PLACEHOLDER = re.compile(r"\s*(echo\b[^&;|]*((&&|;) *exit \d)?|exit \d|true|)\s*")
_WATCH = re.compile(r" --watch(All)?(=true)?(?= |$)|(?<=vitest) (watch|dev|-w|--ui)\b|(?<=mocha) -w\b")
_TEST_FILE = re.compile(r"(?:[._-]test|(?:^|/)test(?:[-/].*)?)\.[cm]?js$")
_FILES_SAMPLED = 50


def parts(tree: ProjectTree) -> list[DetectedCheck]:
    folders = sorted({".", *tree.folders_with("package.json")}, key=lambda name: (name != ".", name))
    tests = tree.group(filter(_TEST_FILE.search, tree.files), folders)
    found: list[DetectedCheck] = []
    workspaces: list[str] = []
    for folder in folders:
        if any(contains(workspace, folder) for workspace in workspaces):
            continue
        manifest = _manifest(tree, folder)
        run = _script(tree, folder, manifest) or _bare_runner(tree, folder, manifest, tests.get(folder, []))
        if run:
            watches_outside_ci = "react-scripts test" in str(manifest.get("scripts"))
            found.append(DetectedCheck("node", folder, run, {"CI": "true"} if watches_outside_ci else {}))
            if "workspaces" in manifest or tree.has(folder, "pnpm-workspace.yaml", "lerna.json"):
                workspaces.append(folder)
    return found


def _manifest(tree: ProjectTree, folder: str) -> dict[str, Any]:
    try:
        manifest = json.loads(tree.read(folder, "package.json"))
    except (ValueError, RecursionError):  # it names no script; npm will say what is wrong with it
        return {}
    return manifest if isinstance(manifest, dict) else {}


def _script(tree: ProjectTree, folder: str, manifest: dict[str, Any]) -> str | None:
    scripts = manifest.get("scripts")
    if not isinstance(scripts, dict):
        return None
    real = {
        name: str(scripts[name])
        for name in _SCRIPTS
        if not _PLACEHOLDER.fullmatch(str(scripts.get(name, "")))
    }
    for name, line in real.items():
        if not _WATCH.search(line):
            manager = _manager(tree, folder)
            return f"{manager} test" if name == "test" else f"{manager} run {name}"
    for line in real.values():
        if line.startswith(("jest", "vitest", "mocha", "node ")):
            return ("" if line.startswith("node ") else "npx --no -- ") + _WATCH.sub("", line)
    return None


def _manager(tree: ProjectTree, folder: str) -> str:
    for above in upwards(folder):
        declared = str(_manifest(tree, above).get("packageManager")).partition("@")[0]
        if declared in _LOCKS.values():
            return declared
        for lock, manager in _LOCKS.items():
            if tree.has(above, lock):
                return manager
    return "npm"


def _bare_runner(tree: ProjectTree, folder: str, manifest: dict[str, Any], tests: list[str]) -> str | None:
    if "node:test" in tree.read(folder, *tests[:_FILES_SAMPLED]):
        return "node --test"
    tools = manifest.get("devDependencies")
    if isinstance(tools, dict) and "workspaces" not in manifest:
        for runner, command in (("vitest", "vitest run"), ("jest", "jest")):
            if runner in tools:
                return f"npx --no -- {command}"
    return None
