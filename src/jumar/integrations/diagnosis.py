"""What works on this machine and in this repository, and how to fix what does not."""

import os
import re
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from jumar.agents import open_program, survey_agents
from jumar.agents.access import probe_reach
from jumar.agents.protocol import Request
from jumar.config import CONFIG_FILE, CheckSettings, Config, ModelSettings, shell_line
from jumar.errors import JumarError
from jumar.folders import cache_folder
from jumar.integrations.settings import HOSTS, SettingsFile
from jumar.models import Query, open_model
from jumar.models.codex import is_codex
from jumar.models.endpoint import PROVIDERS, resolve
from jumar.project import Project
from jumar.repair.planning import with_checks
from jumar.sandbox import choose_sandbox, sandbox_problems
from jumar.workspace.execution import EnvironmentFactory
from jumar.workspace.git import Git

_EXTRAS = {"acp": "acp", "cluster": "distributed", "mcp": "mcp", "postgres": "psycopg", "study": "matplotlib"}
_CALL_SECONDS = 120
_PROGRAM_FOLDERS = (".venv/bin", "venv/bin", "node_modules/.bin")
_SHELL_WORD = re.compile(r"cd|exec|export|set|source|\.|if|for|while|case|exit|!|:|.*[$`(){};&|<>*~].*")
_SANDBOX_FIXES = {
    "bubblewrap": "On Linux, install the package bubblewrap and allow user namespaces.",
    "landlock": "It needs a recent Linux kernel with Landlock turned on.",
}


@dataclass(frozen=True)
class Diagnosis:
    area: str
    name: str
    works: bool | None  # None: it cannot be told without trying
    detail: str
    fix: str = ""


def diagnose(*, call_models: bool) -> Iterator[Diagnosis]:
    config, checkout = Config(), None
    try:
        yield Diagnosis("tool", "git", True, Git(Path.cwd()).line("version"))
        with Project.open() as project:
            config, checkout = project.config, project.root if project.checkout else None
            yield from _repository(project, config)
    except JumarError as error:
        subject = {"missing-program": ("tool", "git"), "bad-config": ("project", CONFIG_FILE)}
        yield Diagnosis(*subject.get(error.reason.code, ("project", "repository")), False, str(error))
    yield from _sandboxes(config)
    yield from _agents(config, checkout, call_models)
    yield from _models(config, call_models)
    for extra, module in _EXTRAS.items():
        fix = "" if find_spec(module) else f'Install Jumar with it, as in `pip install ".[{extra}]"`.'
        yield Diagnosis("extra", extra, not fix, "not installed" if fix else "installed", fix)


def _repository(project: Project, config: Config) -> Iterator[Diagnosis]:
    if project.checkout is None:
        fix = "`run`, `verify` and `sketch` need one: `git init`."
        yield Diagnosis("project", "repository", False, "not in a git repository", fix)
        return
    yield Diagnosis("project", "repository", True, str(project.root))
    if not (project.root / CONFIG_FILE).exists():
        yield Diagnosis(
            "project", CONFIG_FILE, None, "none, so the checks are detected", "`jumar init` writes it."
        )
    elif project.checkout.git.optional_line("rev-parse", "--verify", "-q", f"HEAD:{CONFIG_FILE}"):
        yield Diagnosis("project", CONFIG_FILE, True, "valid")
    else:
        yield Diagnosis(
            "project", CONFIG_FILE, True, "valid, not committed", "Commit it, so that `verify` uses it."
        )
    with project.trees.in_use():
        checks = with_checks(config, project.checkout, project.checkout.snapshot(), (), None).checks
    if not checks:
        yield Diagnosis("check", "any", False, "none is known", "Name one: `jumar init --check CMD`.")
    for check in checks:
        yield _check(project, check, set_up=config.environment.setup is not None)
    for name, host in HOSTS.items():
        try:
            if SettingsFile.read(project.root, host).installed:
                yield Diagnosis("hook", name, True, f"in {host.file}")
        except JumarError as error:
            yield Diagnosis("hook", name, False, str(error))


def _check(project: Project, check: CheckSettings, *, set_up: bool) -> Diagnosis:
    """Look for the first program of the check's command, without running the check."""
    folder, line = project.root / check.directory, shell_line(check.run)
    if not folder.is_dir():
        return Diagnosis(
            "check", check.name, False, f"there is no folder {check.directory}", "Fix `directory`."
        )
    try:
        program, *rest = [word for word in shlex.split(line) if not re.match(r"\w+=", word)]
    except ValueError:
        program, rest = ":", []
    if _SHELL_WORD.fullmatch(program):
        return Diagnosis("check", check.name, None, line, "`jumar verify` tries it.")
    local = [str(base / name) for base in (folder, project.root) for name in _PROGRAM_FOLDERS]
    search = os.pathsep.join([*local, check.env.get("PATH") or os.environ.get("PATH", os.defpath)])
    found = shutil.which(folder / program) if "/" in program else shutil.which(program, path=search)
    missing = program if found is None else _missing_runner(project, str(found), rest)
    if missing and set_up:
        return Diagnosis(
            "check", check.name, None, f"`setup` must install {missing}", "`jumar verify` tries it."
        )
    if missing:
        fix = f"Install {missing}, or activate the environment that has it."
        return Diagnosis("check", check.name, False, f"{missing} is not installed", fix)
    return Diagnosis("check", check.name, True, f"{line} ({found})")


def _missing_runner(project: Project, python: str, arguments: list[str]) -> str | None:
    if not Path(python).name.startswith("python") or arguments[:2] not in (["-m", "pytest"], ["-m", "tox"]):
        return None
    program = Path(python).parent.resolve() / Path(python).name
    inside = program.is_relative_to(project.root)
    if inside and not project.repository.git.run("ls-files", "--others", "--", str(program)):
        return None  # it came with a commit or a submodule, and is not run outside a sandbox
    asking = f"import importlib.util, sys; sys.exit(not importlib.util.find_spec('{arguments[1]}'))"
    done = subprocess.run([program, "-c", asking], cwd="/", stdin=subprocess.DEVNULL, capture_output=True)
    return arguments[1] if done.returncode else None


def _sandboxes(config: Config) -> Iterator[Diagnosis]:
    try:
        chosen = choose_sandbox(config.sandbox).name
    except JumarError as error:
        chosen = ""
        yield Diagnosis("sandbox", "chosen", False, str(error))
    for name, problem in sandbox_problems().items():
        notes = [
            "in use" if name == chosen else "available",
            *(["confines nothing"] if name == "process" else []),
        ]
        fix = _SANDBOX_FIXES.get(name, "") if problem else ""
        yield Diagnosis("sandbox", name, problem is None, problem or "; ".join(notes), fix)


def _agents(config: Config, checkout: Path | None, call: bool) -> Iterator[Diagnosis]:
    try:
        statuses = survey_agents(config.agents)
    except JumarError as error:
        yield Diagnosis("project", CONFIG_FILE, False, str(error))
        return
    for status in statuses:
        if not status.program:
            yield Diagnosis("agent", status.name, False, "not installed", status.fix)
            continue
        try:
            yield _agent(config, checkout, status.name, status.program, call)
        except JumarError as error:
            yield Diagnosis("agent", status.name, False, f"{status.program}: {error}")


def _agent(config: Config, checkout: Path | None, name: str, program: str, call: bool) -> Diagnosis:
    """Look at an installed agent from inside the sandbox, in an empty workspace."""
    settings = config.agent.model_copy(update={"name": name})
    factory = EnvironmentFactory(choose_sandbox(config.sandbox), config.guarded_environment, checkout, [])
    cache_folder().mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="doctor-", dir=cache_folder()) as home:
        (files := Path(home, "work")).mkdir()
        with factory.open(files, Path(home), with_dependencies=False, for_agent=True) as environment:
            agent = open_program(settings.model_copy(update={"timeout": _CALL_SECONDS}), config.agents)
            reach = probe_reach(agent.definition, program, environment)
            if not (call and name == config.agent.name and reach.works is not False):
                return Diagnosis("agent", name, reach.works, f"{program}, {reach.detail}", reach.fix)
            failure = agent.call(
                Request("doctor", "judge", 1, "Change nothing, and say OK."), environment
            ).failure
    return Diagnosis("agent", name, not failure, f"{program}, {reach.detail}. {failure or 'It answers.'}")


def _models(config: Config, call: bool) -> Iterator[Diagnosis]:
    for role in ("agent", "reviewer", "oracle", "runtime", "solver"):
        settings: ModelSettings | None = getattr(config, role)
        if settings and settings.model:
            try:
                yield _model(role, settings, call)
            except JumarError as error:
                yield Diagnosis("model", role, False, str(error))
    for name, provider in PROVIDERS.items():
        if variable := next(filter(os.environ.get, provider.key_variables), None):
            yield Diagnosis("key", name, True, f"{variable} is set")
        else:
            yield Diagnosis(
                "key", name, False, "not set", f"For its models, set {provider.key_variables[0]}."
            )


def _model(role: str, settings: ModelSettings, call: bool) -> Diagnosis:
    where = f"{settings.model} on the Codex login"
    if not is_codex(settings):
        endpoint = resolve(settings, os.environ)
        where = f"{endpoint.model} at {endpoint.address}"
        if endpoint.needs_key and not endpoint.key:
            return Diagnosis("model", role, False, f"{where} has no key", f"Set {endpoint.key_variable}.")
    if not call:
        return Diagnosis("model", role, None, where, "`jumar doctor --call-models` tries it.")
    no_waiting = {"retries": 0, "wait_for_quota": None, "request_timeout": min(settings.request_timeout, 60)}
    open_model(settings.model_copy(update=no_waiting), None).complete(Query("Say OK.", max_tokens=16))
    return Diagnosis("model", role, True, f"{where} answers")
